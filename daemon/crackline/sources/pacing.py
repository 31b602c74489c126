"""Holds a recorded or simulated source to a driving speed."""

import time
from collections.abc import Iterable, Iterator
from threading import Event

from crackline.sources import Buffer, Missing


def paced(buffers: Iterable[Buffer], lines_per_s: float | None, stop: Event) -> Iterator[Buffer]:
    """Yield each buffer when a camera would have finished it, until `stop` is set."""
    started_s, lines = time.monotonic(), 0
    for buffer in buffers:
        lines += buffer.lines if isinstance(buffer, Missing) else len(buffer)
        if stop.wait(started_s + lines / lines_per_s - time.monotonic() if lines_per_s else 0):
            return
        yield buffer
