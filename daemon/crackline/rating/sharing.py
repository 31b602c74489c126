"""Shares the work on a long lane among the cores. The results are those of one process."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from typing import TypeVar

import cv2

from crackline.core.helpers import cores, helper, keep_freed_memory, mapped
from crackline.core.progress import Advance
from crackline.rating.rated_lane import RatedLane, Run
from crackline.survey.database import is_held_still, reading

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
MIN_CHUNKS = 8  # With fewer, starting the helpers takes as long as they save.
_SLOW_TO_READ = (("summary", "unassessed"), ("locator", "timetable"))


def is_shared(*lanes: RatedLane) -> bool:
    """A helper reads for itself, so it would see more of a survey that is still being written."""
    long = sum(len(lane.chunk_lines) for lane in lanes) >= MIN_CHUNKS
    still = all(is_held_still(run.database) for lane in lanes for run in lane.offered)
    if shared := long and still and cores() > 1:
        cv2.setNumThreads(0)  # Its threads would not survive a fork.
    return shared


def reopening(work: Callable[[_Item], _Result], *lanes: RatedLane) -> Callable[[_Item], _Result]:
    """Give work its own connections if it is done in a helper, as SQLite's cannot be forked."""
    owner, opened, done = os.getpid(), ExitStack(), set[Run]()

    def reopened(item: _Item) -> _Result:
        if os.getpid() != owner:
            for run in {run for lane in lanes for run in lane.offered} - done:
                run.database = opened.enter_context(reading(run.folder, check=False))
                done.add(run)
        return work(item)

    return reopened


def read_ahead(runs: Sequence[Run]) -> None:
    """Read side by side what would otherwise be read in turn, as each is first needed."""
    keep_freed_memory()
    if not is_shared(*runs):
        return

    def read(names: tuple[str, ...]) -> list[dict[str, object]]:
        return [{name: getattr(run, name) for name in names} for run in runs]

    with mapped(reopening(read, *runs), _SLOW_TO_READ, forked=True) as results:
        for run in runs:
            _ = run.lane  # Here, so that later helpers find Numba loaded.
        for values in results:
            for run, own in zip(runs, values, strict=True):
                vars(run).update(own)


def in_order(
    lanes: Sequence[RatedLane],
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    advance: Advance = lambda _: None,
) -> Generator[tuple[_Item, _Result], None, None]:
    """Yield each item with its result. The first is done here, so that helpers find code loaded."""
    for own, shared in ((items[:1], False), (items[1:], is_shared(*lanes))):
        with mapped(reopening(work, *lanes), own, shared) as results:
            for each in zip(own, results, strict=True):
                yield each
                advance(1 / len(items))


def both(
    work: Callable[[Run, Advance], _Result], a: Run, b: Run, advance: Advance
) -> tuple[_Result, _Result]:
    """Do the same work on two runs, side by side where that is worth while."""
    shared = is_shared(a, b)

    def share(done: float) -> None:
        advance(done if shared else done / 2)

    def theirs(_: None) -> _Result:
        return work(b, (lambda _: None) if shared else share)

    with helper(reopening(theirs, a, b), shared) as other:
        other.submit(None)
        return work(a, share), other.result()
