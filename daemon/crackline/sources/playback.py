"""Changes to a recorded or simulated stream: its range, its pace and its stamps."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from threading import Event

import numpy as np

from crackline.core.clock import Clock
from crackline.core.road import Fix, Stamp
from crackline.sources import Item, Missing, lines_in

CONTEXT_LINES = 100_000  # Enough road to hold a fix.
BUFFER_LINES = 250


def clipped(items: Iterable[Item], line: int, start: int, stop: float) -> Iterator[Item]:
    """Keep lines `start` to `stop` of a stream that begins at `line`.

    Stamps and fixes on either side stay, since positions are interpolated between them.
    """
    beyond = 0
    for item in items:
        count = lines_in(item)
        skipped, end = max(start - line, 0), int(min(stop - line, count))
        line += count
        if isinstance(item, np.ndarray) and skipped < end:
            yield item[skipped:end]
        elif isinstance(item, Missing) and skipped < end:
            yield replace(item, lines=end - skipped)
        elif isinstance(item, Stamp):
            yield item if start < item.line <= stop else replace(item, missed_lines=0)
        elif not isinstance(item, np.ndarray | Missing):
            yield item
            beyond = CONTEXT_LINES if isinstance(item, Fix) else beyond
        if line >= stop + beyond:
            return


def _buffered(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, np.ndarray):
            yield from np.split(item, range(BUFFER_LINES, len(item), BUFFER_LINES))
        else:
            yield item


def paced(items: Iterable[Item], lines_per_s: float | None, stop: Event) -> Iterator[Item]:
    """Yield lines when a camera would have finished them, until `stop` is set."""
    started_s, lines = time.monotonic(), 0
    for item in _buffered(items) if lines_per_s else items:
        lines += lines_in(item)
        if stop.wait(started_s + lines / lines_per_s - time.monotonic() if lines_per_s else 0):
            return
        yield item


def paced_as_recorded(items: Iterable[Item], start: int, end: float, stop: Event) -> Iterator[Item]:
    offset_s = None
    for item in items:
        if isinstance(item, Stamp) and start <= item.line <= end:
            offset_s = offset_s or time.monotonic() - item.time_ns / 1e9
            stop.wait(item.time_ns / 1e9 + offset_s - time.monotonic())
        if stop.is_set():
            return
        yield item


def stamped(items: Iterable[Item], line: int, dated: bool) -> Iterator[Item]:
    """Stamp lines that have no time of their own with the time when they are read."""
    clock = Clock(dated)
    for item in items:
        line += lines_in(item)
        yield Stamp(line, clock.now_ns())
        yield item


def along_track(items: Iterable[Item], track: list[tuple[int, Fix]]) -> Iterator[Item]:
    """Stamp lines that have no time from a track of (line, fix), one fix ahead of them."""
    remaining, line, reached = iter(track), 0, -1
    for item in items:
        line += lines_in(item)
        while reached < line and (point := next(remaining, None)):
            reached, fix = point
            yield from (Stamp(reached, fix.time_ns), fix)
        yield item
    if reached < line:
        logging.getLogger(__name__).warning(
            "The GNSS log ends %d lines before the road does, so those have no position.",
            line - reached,
        )


def with_fixes(items: Iterable[Item], fixes: list[Fix]) -> Iterator[Item]:
    """Put other fixes, on the same clock as a recording's stamps, in place of its own."""
    remaining, begun = iter(fixes), False
    fix = next(remaining, None)
    for item in items:
        if isinstance(item, Stamp):
            while fix and fix.time_ns <= item.time_ns:
                if begun:
                    yield fix
                fix = next(remaining, None)
            begun = True
        if not isinstance(item, Fix):
            yield item
