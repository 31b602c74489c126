"""Overlaps the stages on threads: a reader assembles frames for the detectors and the recorder."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from queue import SimpleQueue
from typing import Protocol

from crackline.assembly import Assembler
from crackline.detection.detector import Detector, Inspection
from crackline.road import Frame, Location, Note
from crackline.sources import Item
from crackline_kernels.array import Array

MAX_DEFAULT_WORKERS = 4  # Each takes some 250 MB, and the one reader cannot feed many more.
# How many frames may wait for a stage. Each frame is 72 ms and 9 MB.
REPLAY_BACKLOG, LIVE_DETECTION_BACKLOG, LIVE_RECORDING_BACKLOG = 2, 6, 24
LIVE_DETECTION_NICENESS = 10  # Detection can be done later; reading and recording cannot.


class Recorder(Protocol):
    def add_frame(self, frame: Frame, pending: bool) -> Location | None:
        """Return where the frame now is in the recording, if it is."""

    def add_note(self, note: Note) -> None: ...


@dataclass
class Outcome:
    """What became of a frame. By now its pixels may have been reused."""

    frame: Frame
    inspection: Inspection | None = None
    location: Location | None = None


@dataclass
class _Job:
    outcome: Outcome
    slot: Array | None
    stages: set[str]
    pending: bool


def default_workers() -> int:
    return min(len(os.sched_getaffinity(0)), MAX_DEFAULT_WORKERS)


class Pipeline:
    """A replay waits for every stage, so it repeats exactly. A `live` reader waits for nothing:
    a stage with a full backlog does not get the frame.
    """

    def __init__(
        self,
        detectors: list[Detector],
        width_px: int,
        frame_lines: int,
        recorder: Recorder | None = None,
        live: bool = False,
    ) -> None:
        self._detectors, self._recorder, self._live = detectors, recorder, live
        self._frame_lines, self._margin = frame_lines, detectors[0].margin_lines
        in_flight = len(detectors) + REPLAY_BACKLOG
        self._room = {"detector": len(detectors) + LIVE_DETECTION_BACKLOG if live else in_flight}
        if recorder:
            self._room["recorder"] = LIVE_RECORDING_BACKLOG if live else in_flight
        self._unread = threading.Semaphore(in_flight)
        # The ring is allocated once. Two slots are the reader's, so it always finds one free.
        slots = 2 + (sum(self._room.values()) if live else in_flight)
        shape, device = (frame_lines + 2 * self._margin, width_px), detectors[0].workspace.device
        self._free = [device.frame_memory(shape) for _ in range(slots)]
        self._lock, self._abandoned = threading.Lock(), False
        self._to_detect: SimpleQueue[_Job | None] = SimpleQueue()
        self._to_record: SimpleQueue[_Job | Note | None] = SimpleQueue()
        self._results: SimpleQueue[Outcome | Note | Exception | None] = SimpleQueue()
        self.cpu_s: Counter[str] = Counter()

    def run(
        self, items: Iterable[Item], first_line: int = 0
    ) -> Generator[Outcome | Note, None, None]:
        """Yield each frame's outcome as it is finished, and the source's fixes and events."""
        work = [("reader", partial(self._read, items, first_line))]
        work += [("detector", partial(self._detect, detector)) for detector in self._detectors]
        work += [("recorder", partial(self._record, self._recorder))] if self._recorder else []
        threads = [threading.Thread(target=self._report, args=w, name=w[0]) for w in work]
        for thread in threads:
            thread.start()
        try:
            for _ in threads:
                for result in iter(self._results.get, None):
                    if isinstance(result, Exception):
                        raise result
                    yield result
                    if isinstance(result, Outcome):
                        self._unread.release()
        finally:
            self._abandoned = True
            self._unread.release()
            for thread in threads:
                thread.join()

    def inspections(self, items: Iterable[Item]) -> Iterator[Inspection]:
        for result in self.run(items):
            if isinstance(result, Outcome) and result.inspection:
                yield result.inspection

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
            for item in assembler.frames(takewhile(lambda _: not self._abandoned, items)):
                if isinstance(item, tuple):
                    self._dispatch(*item)
                else:
                    self._results.put(item)
                    if self._recorder:
                        self._to_record.put(item)
                if self._abandoned:
                    return
        finally:
            self._to_record.put(None)
            for _ in self._detectors:
                self._to_detect.put(None)

    def _dispatch(self, frame: Frame, slot: Array | None) -> None:
        if not self._live:
            self._unread.acquire()
        with self._lock:
            stages = {stage for stage, room in self._room.items() if room or slot is None}
            for stage in stages:
                self._room[stage] -= slot is not None
        job = _Job(Outcome(frame), slot, {"reader", *stages}, pending="detector" not in stages)
        if "detector" in stages:
            self._to_detect.put(job)
        if "recorder" in stages:
            self._to_record.put(job)
        self._finish(job, "reader")

    def _finish(self, job: _Job, stage: str) -> None:
        with self._lock:
            job.stages.remove(stage)
            if job.slot is not None and stage in self._room:
                self._room[stage] += 1
            if not job.stages:
                if job.slot is not None:
                    self._free.append(job.slot)
                self._results.put(job.outcome)

    def _detect(self, detector: Detector) -> None:
        if self._live:
            os.nice(LIVE_DETECTION_NICENESS)  # On Linux this changes the calling thread alone.
        for job in iter(self._to_detect.get, None):
            job.outcome.inspection = detector.inspect(job.outcome.frame)
            self._finish(job, "detector")

    def _record(self, recorder: Recorder) -> None:
        for job in iter(self._to_record.get, None):
            if isinstance(job, _Job):
                job.outcome.location = recorder.add_frame(job.outcome.frame, job.pending)
                self._finish(job, "recorder")
            else:
                recorder.add_note(job)
