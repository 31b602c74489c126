"""The ZeroMQ link to the logger. It is a Unix socket, so it never leaves the computer."""

import os
from collections.abc import Callable
from pathlib import Path

import zmq

from crackline import messages
from crackline.errors import CracklineError
from crackline.messages import Body, Reply

WINDOW_MESSAGES = 32  # Unacknowledged messages; this bounds memory at both ends.
POLL_MS = 200
PATIENCE_S = 60


def _socket(kind: int, linger_ms: int) -> zmq.Socket[bytes]:
    socket: zmq.Socket[bytes] = zmq.Context().socket(kind)
    socket.setsockopt(zmq.LINGER, linger_ms)
    socket.setsockopt(zmq.MAXMSGSIZE, messages.MAX_BYTES)
    socket.setsockopt(zmq.RECONNECT_IVL, 20)
    return socket


class Sender:
    """Sends to the logger, and fails if it refuses a message, exits or stays silent."""

    def __init__(self, path: Path, logger_alive: Callable[[], bool]) -> None:
        self._socket, self._logger_alive = _socket(zmq.DEALER, 0), logger_alive
        try:
            self._socket.connect(f"ipc://{path}")
        except zmq.ZMQError as error:
            raise CracklineError(f"cannot connect to {path}: {error}") from error
        self._sent = self._acknowledged = 0

    def send(self, body: Body) -> None:
        self._sent += 1
        self._socket.send(messages.encode(self._sent, body))
        self.wait(WINDOW_MESSAGES)

    def wait(self, outstanding: int = 0) -> None:
        """Return once all but `outstanding` messages are committed."""
        polls = 0  # Counted rather than timed, so that a suspended computer has not waited.
        while self._sent - self._acknowledged > outstanding or self._socket.poll(0):
            alive = self._logger_alive()
            if self._socket.poll(POLL_MS):
                reply, polls = messages.decode(self._socket.recv()).body, 0
                if isinstance(reply, Reply) and reply.error:
                    raise CracklineError(reply.error)
                self._acknowledged += 1
            elif not alive:
                raise CracklineError("the logger exited; the survey keeps what it had committed")
            elif (polls := polls + 1) * POLL_MS >= PATIENCE_S * 1000:
                raise CracklineError(f"the logger has not answered for {PATIENCE_S} s")

    def close(self) -> None:
        self._socket.context.destroy()


class Receiver:
    def __init__(self, path: Path) -> None:
        if os.path.lexists(path):  # ZeroMQ would delete it.
            raise CracklineError(f"{path} exists; remove it if no logger is using it")
        self._path, self._socket = path, _socket(zmq.ROUTER, 1000)
        mask = os.umask(0o117)  # Only our user and group may write to a survey.
        try:
            self._socket.bind(f"ipc://{path}")
        except zmq.ZMQError as error:
            raise CracklineError(f"cannot listen on {path}: {error}") from error
        finally:
            os.umask(mask)

    def serve_one(self, handle: Callable[[Body], None]) -> None:
        """Wait briefly for a message, and reply once `handle` has returned or refused it."""
        if not self._socket.poll(POLL_MS):
            return
        peer, *parts = self._socket.recv_multipart()
        sequence, reply = 0, Reply()
        try:
            message = messages.decode(parts[0])
            sequence = message.sequence
            handle(message.body)
        except CracklineError as error:
            reply = Reply(str(error))
        self._socket.send_multipart([peer, messages.encode(sequence, reply)])

    def close(self) -> None:
        self._socket.context.destroy()
        self._path.unlink(missing_ok=True)
