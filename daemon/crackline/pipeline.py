"""Overlaps the stages: a reader thread assembles frames, and a thread per detector inspects."""

import os
from collections.abc import Callable, Generator, Iterable
from queue import SimpleQueue
from threading import Event, Thread

from crackline.assembly import Assembler
from crackline.detection.detector import Detector, Inspection
from crackline.road import Frame
from crackline.sources import Buffer
from crackline_kernels.array import Array

MAX_DEFAULT_WORKERS = 4  # Each takes some 250 MB, and the one reader cannot feed many more.
SPARE_SLOTS = 3  # One being filled, one for its overlap, and one ready for the next free worker.


class _AbandonedError(Exception):
    """Unwinds the reader once nobody wants its frames."""


def default_workers() -> int:
    return min(len(os.sched_getaffinity(0)), MAX_DEFAULT_WORKERS)


def inspect_all(
    buffers: Iterable[Buffer], width_px: int, frame_lines: int, detectors: list[Detector]
) -> Generator[Inspection, None, None]:
    """Yield each frame's inspection, in the order that they finish.

    The ring of slots is allocated once. A slot is free again only when its result has been
    taken, so a slow consumer holds the reader back rather than filling memory.
    """
    margin = detectors[0].margin_lines
    shape = (frame_lines + 2 * margin, width_px)
    free: SimpleQueue[Array | None] = SimpleQueue()
    ready: SimpleQueue[tuple[Frame, Array] | None] = SimpleQueue()
    results: SimpleQueue[tuple[Inspection, Array] | Exception | None] = SimpleQueue()
    abandoned = Event()
    for _ in range(len(detectors) + SPARE_SLOTS):
        free.put(detectors[0].workspace.device.frame_memory(shape))

    def take_slot() -> Array:
        slot = free.get()
        if slot is None or abandoned.is_set():
            raise _AbandonedError
        return slot

    def read() -> None:
        try:
            for item in Assembler(frame_lines, margin, take_slot).frames(buffers):
                ready.put(item)
        finally:
            for _ in detectors:
                ready.put(None)

    def inspect(detector: Detector) -> None:
        for frame, slot in iter(ready.get, None):
            results.put((detector.inspect(frame), slot))

    def reporting(work: Callable[..., None], *arguments: Detector) -> None:
        try:
            work(*arguments)
            results.put(None)
        except Exception as error:
            results.put(error)

    threads = [Thread(target=reporting, args=(read,), name="reader")]
    threads += [
        Thread(target=reporting, args=(inspect, each), name="detector") for each in detectors
    ]
    for thread in threads:
        thread.start()
    try:
        for _ in threads:
            for result in iter(results.get, None):
                if isinstance(result, Exception):
                    raise result
                yield result[0]
                free.put(result[1])
    finally:
        abandoned.set()
        free.put(None)
        for thread in threads:
            thread.join()
