"""Overlaps the stages on threads: a reader assembles frames for the detectors and the recorder."""

import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Literal, Protocol

import numpy as np

from crackline.core.errors import SetAsideError
from crackline.core.helpers import cores
from crackline.core.road import Frame, Location, Note
from crackline.core.watchdog import Watchdog
from crackline.detection.inspection import Inspection, OnLikely
from crackline.pipeline.assembly import Assembler
from crackline.sources import Item, Missing, Standstill
from crackline_kernels.array import Array
from crackline_kernels.workspace import Workspace

MAX_DEFAULT_WORKERS = 4  # Each takes some 250 MB, and the one reader cannot feed many more.
# How many frames may wait for a stage. Each frame is 72 ms and 9 MB.
SHORT_BACKLOG, LIVE_DETECTION_BACKLOG, RECORDING_BACKLOG = 2, 6, 24
READER_SLOTS = 2  # So that it always finds one free.
LIVE_DETECTION_NICENESS = 10  # Detection can be done later; reading and recording cannot.
MAX_HELD_S = 0.5  # At walking pace a frame is cut short, so that a crash loses little road.
IDLE_POLL_S = 0.2
_log = logging.getLogger(__name__)

# `exact` waits for every stage. `paced` waits for the recorder, and leaves frames pending rather
# than wait for detection. `live` waits for nothing.
Pacing = Literal["exact", "paced", "live"]


class Observer(Protocol):
    """Whoever watches the frames go by. It is called on one thread, which does nothing else."""

    def scanned(self, frame: Frame) -> None:
        """It misses the frames that come while it is behind."""

    def preselected(self, frame: Frame, squares_mm: Array) -> None:
        """Cracks are likely in these squares. The frame comes without its pixels."""

    def inspected(self, frame: Frame, inspection: Inspection) -> None:
        """It misses none, but while it is behind they come without their pixels."""


class Inspector(Protocol):
    @property
    def margin_lines(self) -> int: ...

    @property
    def workspace(self) -> Workspace: ...

    def inspect(self, frame: Frame, on_likely: OnLikely | None = None) -> Inspection | None: ...


class Recorder(Protocol):
    @property
    def faithful(self) -> bool:
        """Whether a frame that it takes now would be read back unchanged."""

    def add_frame(self, frame: Frame, pending: bool) -> Location | None:
        """Return where the frame now is in the recording, if it is."""

    def add_note(self, note: Note) -> None: ...


@dataclass
class ProcessedFrame:
    """What became of a frame. By now its pixels may have been reused."""

    frame: Frame
    inspection: Inspection | None = None
    location: Location | None = None
    failure: str | None = None  # Why it was set aside.

    def inspect_with(
        self, inspector: Inspector, on_likely: OnLikely | None = None
    ) -> "ProcessedFrame":
        try:
            self.inspection = inspector.inspect(self.frame, on_likely)
        except SetAsideError as error:
            self.failure = str(error)
        return self


@dataclass
class _Job:
    result: ProcessedFrame
    slot: Array | None
    stages: set[str]
    pending: bool


def most_slots(detectors: int) -> int:
    """Return the size of a live ring, in which the reader and every stage may be full at once."""
    return READER_SLOTS + detectors + LIVE_DETECTION_BACKLOG + RECORDING_BACKLOG + 2 * SHORT_BACKLOG


def default_workers() -> int:
    return min(cores(), MAX_DEFAULT_WORKERS)


class Pipeline:
    """A stage with a full backlog does not get the frame. Live, nothing waits for the observer."""

    def __init__(
        self,
        detectors: Sequence[Inspector],
        width_px: int,
        frame_lines: int,
        recorder: Recorder | None = None,
        mode: Pacing = "exact",
        watchdog: Watchdog | None = None,
        observer: Observer | None = None,
        ring: Array | None = None,
    ) -> None:
        """`ring` is memory for `most_slots` frames, which the detectors' processes share."""
        self._detectors, self._recorder, self._mode = detectors, recorder, mode
        self._watchdog, self._observer = watchdog or Watchdog(), observer
        self.paused = False  # The chainage goes on, and the road is a gap.
        self._frame_lines, self._margin = frame_lines, detectors[0].margin_lines
        in_flight = len(detectors) + SHORT_BACKLOG if mode == "exact" else RECORDING_BACKLOG
        backlog = LIVE_DETECTION_BACKLOG if mode == "live" else SHORT_BACKLOG
        self._most = {"detector": len(detectors) + backlog}
        self._most |= {"recorder": in_flight} if recorder else {}
        self._most |= {"preview": SHORT_BACKLOG, "overlay": SHORT_BACKLOG} if observer else {}
        self.held: Counter[str] = Counter()  # The frames that each stage has or is due.
        self._unread = threading.Semaphore(in_flight)
        slots = READER_SLOTS + (sum(self._most.values()) if mode == "live" else in_flight)
        shape, device = (frame_lines + 2 * self._margin, width_px), detectors[0].workspace.device
        self._free = list(device.frame_memory((slots, *shape)) if ring is None else ring[:slots])
        for slot in self._free[-(READER_SLOTS + len(detectors) + SHORT_BACKLOG) :]:
            slot.fill(0)  # Or the first frames of road would wait for their pages.
        self._lock, self._abandoned, self._dispatched_s = threading.Lock(), False, 0.0
        self._to_detect: SimpleQueue[_Job | None] = SimpleQueue()
        self._to_view: SimpleQueue[tuple[Callable[[], None], _Job | None, str] | None] = (
            SimpleQueue()
        )
        self._to_record: SimpleQueue[_Job | Note | None] = SimpleQueue()
        self._results: SimpleQueue[ProcessedFrame | Note | Exception | None] = SimpleQueue()
        self.cpu_s: Counter[str] = Counter()

    def run(
        self,
        items: Iterable[Item],
        first_line: int = 0,
        spare_time: Callable[[Inspector], bool] = lambda _: False,
    ) -> Generator[ProcessedFrame | Note, None, None]:
        """Yield each frame as it is finished, and the source's fixes and events.

        A detector with no frame to inspect calls `spare_time`, which says whether it found work.
        """
        work: list[tuple[str, Callable[[], None]]]
        work = [("reader", partial(self._read, items, first_line))]
        work += [("detector", partial(self._detect, each, spare_time)) for each in self._detectors]
        work += [("recorder", partial(self._record, self._recorder))] if self._recorder else []
        work += [("viewer", self._view)] if self._observer else []
        threads = [threading.Thread(target=self._report, args=w, name=w[0]) for w in work]
        for thread in threads:
            thread.start()
        try:
            for _ in threads:
                for result in iter(self._results.get, None):
                    if isinstance(result, Exception):
                        raise result
                    yield result
                    if isinstance(result, ProcessedFrame):
                        self._unread.release()
        finally:
            self._abandoned = True
            self._unread.release()
            for thread in threads:
                thread.join()

    def inspections(self, items: Iterable[Item]) -> Iterator[Inspection]:
        for result in self.run(items):
            if isinstance(result, ProcessedFrame) and result.inspection:
                yield result.inspection

    def record(self, note: Note) -> None:
        """Any thread may add a note to the recording. It is not among the results."""
        if self._recorder:
            self._to_record.put(note)

    def show(self, result: ProcessedFrame) -> None:
        """Tell the observer of a frame whose pixels are not the ring's."""
        if self._observer and result.inspection and result.frame.pixels.size:
            call = partial(self._observer.inspected, result.frame, result.inspection)
            self._to_view.put((call, None, "overlay"))

    def _report(self, name: str, work: Callable[[], None]) -> None:
        failure = None
        try:
            work()
        except Exception as error:
            failure = error
        with self._lock:
            self.cpu_s[name] += time.thread_time()  # type: ignore[assignment]
        self._results.put(failure)

    def _read(self, items: Iterable[Item], first_line: int) -> None:
        assembler = Assembler(self._frame_lines, self._margin, self._free.pop, first_line)
        try:
            for item in assembler.frames(self._promptly(items)):
                if isinstance(item, tuple):
                    self._dispatch(*item)
                else:
                    self._results.put(item)
                    self.record(item)
                if self._abandoned:
                    return
        finally:
            self._to_record.put(None)
            self._to_view.put(None)
            for _ in self._detectors:
                self._to_detect.put(None)

    def _promptly(self, items: Iterable[Item]) -> Iterator[Item]:
        self._dispatched_s = time.monotonic()
        for item in items:
            if self._abandoned:
                return
            if self.paused and isinstance(item, np.ndarray):
                item = Missing(len(item), "paused", "")
            yield item
            if self._mode == "live" and time.monotonic() - self._dispatched_s > MAX_HELD_S:
                yield Standstill()

    def _dispatch(self, frame: Frame, slot: Array | None) -> None:
        if self._mode != "live":
            self._unread.acquire()
        self._dispatched_s = time.monotonic()
        with self._lock:
            stages = {s for s, most in self._most.items() if self.held[s] < most or slot is None}
            stages -= {"overlay"}  # That follows detection.
            # A frame that can be inspected later is not worth making the live view late for.
            safe = self._recorder and self._recorder.faithful and "recorder" in stages
            busy = self.held["detector"] >= len(self._detectors) + SHORT_BACKLOG
            if slot is not None:
                stages -= {"detector"} if safe and busy else set()
                self.held.update(stages)
        job = _Job(
            ProcessedFrame(frame), slot, {"reader", *stages}, pending="detector" not in stages
        )
        if "detector" in stages:
            self._to_detect.put(job)
        if "recorder" in stages:
            self._to_record.put(job)
        if self._observer and "preview" in stages:
            self._to_view.put((partial(self._observer.scanned, frame), job, "preview"))
        self._finish(job, "reader")

    def _finish(self, job: _Job, stage: str) -> None:
        with self._lock:
            job.stages.remove(stage)
            if job.slot is not None and stage in self._most:
                self.held[stage] -= 1
            if not job.stages:
                if job.slot is not None:
                    self._free.append(job.slot)
                self._results.put(job.result)

    def _next_to_detect(self, spare_time: Callable[[], bool]) -> _Job | None:
        while True:
            if not (self._to_detect.empty() and spare_time()):
                with suppress(Empty):
                    return self._to_detect.get(timeout=IDLE_POLL_S)

    def _detect(self, detector: Inspector, spare_time: Callable[[Inspector], bool]) -> None:
        if self._mode != "exact":
            os.nice(LIVE_DETECTION_NICENESS)  # On Linux this changes the calling thread alone.
        try:
            while job := self._next_to_detect(partial(spare_time, detector)):
                if self._observer and job.slot is not None:
                    self._inspect_observed(job, detector, self._observer)
                else:
                    job.result.inspect_with(detector)
                self._finish(job, "detector")
        finally:
            self._to_view.put(None)

    def _inspect_observed(self, job: _Job, detector: Inspector, observer: Observer) -> None:
        frame = job.result.frame
        bare = replace(frame, pixels=frame.pixels[:0])

        def on_likely(squares_mm: Array) -> None:
            self._to_view.put((partial(observer.preselected, bare, squares_mm), None, "overlay"))

        if not (inspection := job.result.inspect_with(detector, on_likely).inspection):
            return
        with self._lock:
            if room := self.held["overlay"] < self._most["overlay"]:
                self.held["overlay"] += 1
                job.stages.add("overlay")
        call = partial(observer.inspected, frame if room else bare, inspection)
        self._to_view.put((call, job if room else None, "overlay"))

    def _view(self) -> None:
        for _ in range(1 + len(self._detectors)):  # The reader and each detector end with a None.
            for call, job, stage in iter(self._to_view.get, None):
                with self._watchdog.watching("viewer"):
                    try:
                        call()
                    except Exception as error:  # No fault in a picture may stop a survey.
                        _log.error("A picture for the cabin failed: %r", error)
                if job:
                    self._finish(job, stage)

    def _record(self, recorder: Recorder) -> None:
        for job in iter(self._to_record.get, None):
            with self._watchdog.watching("recorder"):
                if isinstance(job, _Job):
                    job.result.location = recorder.add_frame(job.result.frame, job.pending)
                    self._finish(job, "recorder")
                else:
                    recorder.add_note(job)
