"""Spreads work over the cores, in forked copies of this process that share all it has loaded."""

import gc
import os
import pickle
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Generic, TypeVar, cast

import numpy as np

from crackline.core.errors import CracklineError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
MOST_HELPERS = 4  # The process that takes their results keeps up with no more.
_STOPS = {signal.SIGINT, signal.SIGTERM}


def cores() -> int:
    return len(os.sched_getaffinity(0))


def keep_freed_memory() -> None:
    """Having freed a block this large, glibc keeps smaller ones for reuse.

    It would otherwise hand them back after each chunk, and have the kernel clear them again.
    """
    np.empty(30_000_000, np.uint8)


class _Connection:
    """Large arrays go straight to the socket and back, with no copy on the way."""

    def __init__(self, end: socket.socket) -> None:
        self._end, self._file = end, end.makefile("rb")
        self.close = self._file.close

    def write(self, data: bytes | pickle.PickleBuffer) -> None:
        self._end.sendall(pickle.PickleBuffer(data).raw())

    def send(self, value: object) -> None:
        pickle.dump(value, self, pickle.HIGHEST_PROTOCOL)

    def recv(self) -> Any:
        return pickle.load(self._file)


def _serve(connection: _Connection, work: Callable[[Any], object]) -> None:
    gc.freeze()  # What the owner has open must not be closed from here.
    while True:
        item = connection.recv()
        try:
            answer: tuple[object, Exception | None] = work(item), None
        except CracklineError as error:  # Not all of its subclasses can be pickled.
            answer = None, CracklineError(str(error))
        except Exception as error:
            answer = None, error
        connection.send(answer)


class Helper(Generic[_Item, _Result]):
    """Does `work` on one item at a time. Without a connection, it does so in this process."""

    def __init__(self, work: Callable[[_Item], _Result], connection: _Connection | None) -> None:
        self._work, self._connection = work, connection

    def submit(self, item: _Item) -> None:
        """The result of the item before must have been taken."""
        self._item = item
        if self._connection:
            with _naming_loss():
                self._connection.send(item)

    def result(self) -> _Result:
        if not self._connection:
            return self._work(self._item)
        with _naming_loss():
            result, error = self._connection.recv()
        if error:
            raise error
        return cast(_Result, result)


@contextmanager
def _naming_loss() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, pickle.UnpicklingError) as error:
        raise CracklineError("a helper process was killed; did the memory run out?") from error


@contextmanager
def helper(work: Callable[[_Item], _Result], forked: bool) -> Iterator[Helper[_Item, _Result]]:
    """A forked one ends with this context, or with this process, and leaves Ctrl-C to it."""
    if not forked:
        yield Helper(work, None)
        return
    ours, theirs = socket.socketpair()
    with ours, ExitStack() as stack:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        try:
            if not (pid := os.fork()):
                try:
                    ours.close()
                    _serve(_Connection(theirs), work)
                finally:
                    os._exit(0)
            stack.callback(os.waitpid, pid, 0)
            stack.callback(os.kill, pid, signal.SIGKILL)
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield Helper(work, stack.enter_context(closing(_Connection(ours))))


@contextmanager
def mapped(
    work: Callable[[_Item], _Result], items: Sequence[_Item], forked: bool
) -> Iterator[Iterator[_Result]]:
    """Yield the results, in order. Each helper works one item ahead, which bounds the memory."""
    count = min(cores(), MOST_HELPERS, len(items)) if forked else 1

    def results() -> Iterator[_Result]:
        for number in range(len(items)):
            result = helpers[number % count].result()
            if number + count < len(items):
                helpers[number % count].submit(number + count)
            yield result

    def do(number: int) -> _Result:
        return work(items[number])

    with ExitStack() as stack:
        helpers = [stack.enter_context(helper(do, forked)) for _ in range(count)]
        for number, each in enumerate(helpers):
            each.submit(number)
        yield results()
