"""Wires a source through detection and recording to the logger."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import partial
from importlib.metadata import version
from threading import Event
from typing import ParamSpec

from crackline import road
from crackline.cabin.console import Console
from crackline.cabin.feed import Alert
from crackline.cabin.journey import Journey
from crackline.cabin.outlines import geometry_of
from crackline.cabin.pictures import Pictures
from crackline.cabin.underway import Underway
from crackline.calibration import Calibration
from crackline.cli.common import progress
from crackline.clock import Clock
from crackline.config import Config, stored_config
from crackline.detection.backend import choose_backend
from crackline.detection.selfcheck import built_in_frame
from crackline.logger.client import OpenSurvey
from crackline.messages import FrameResult, PackedFragment, SurveyStarted, message_of
from crackline.optics import Scale
from crackline.pipeline import Mode, Outcome, Pipeline, default_workers
from crackline.recording.writer import SegmentWriter
from crackline.recovery.catching_up import CatchUp
from crackline.road import Gap, Route, speed_kmh
from crackline.sources import Item, Source
from crackline.sources.camera.source import CameraSource
from crackline.watchdog import Watchdog
from crackline.workers import Worker

_Arguments = ParamSpec("_Arguments")
_log = logging.getLogger(__name__)


def frame_message(outcome: Outcome, scale: Scale) -> FrameResult:
    frame, inspection, first = outcome.frame, outcome.inspection, outcome.frame.first_line
    message = FrameResult(first, frame.lines, frame.own_gaps(), [], stamps=list(frame.stamps))
    message.location, message.recorded = outcome.location, outcome.location is not None
    if inspection:
        message.gaps = inspection.gaps
        message.fragments = [PackedFragment.of(each, first, scale) for each in inspection.fragments]
        message.profile = inspection.profile.astype("<f2").tobytes()
        message.markings = inspection.markings
        message.selected_share = inspection.selected_share
        message.detect_ms = sum(inspection.stage_ms.values())
    elif outcome.location:
        message.state = "pending"
    else:
        estimated = any(gap.estimated for gap in message.gaps)
        detail = "neither inspected nor recorded in time"
        message.state = "lost"
        message.gaps = [Gap(first, frame.lines, "overload", detail, estimated)]
    return message


def _harmless(show: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
    """No fault in a picture for the cabin may stop a survey."""

    def guarded(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> None:
        try:
            show(*arguments, **options)
        except Exception as error:
            _log.error("A picture for the cabin failed: %r", error)

    return guarded


@dataclass(frozen=True)
class Drive:
    """`items` come from `source`, start at `first_line`, and end once `stop` is set."""

    source: Source
    items: Iterable[Item]
    first_line: int
    stop: Event
    record: bool
    mode: Mode = "exact"


class Crew:
    """Everything that is ready before the road starts. It serves one survey after another."""

    def __init__(
        self,
        config: Config,
        calibration: Calibration,
        width_px: int,
        watchdog: Watchdog | None = None,
        alert: Callable[[Alert], None] | None = None,
    ) -> None:
        """With `alert` to tell the operator, a failure of detection does not end a survey."""
        self.config, self.calibration, self._alert = config, calibration, alert
        self.watchdog, self.clock = watchdog or Watchdog(), Clock()
        self.backend, self.scale = choose_backend(config.detection), calibration.scale(config.scale)
        # This compiles the kernels before the road starts.
        self.backend.detector(Scale()).inspect(built_in_frame())
        optics, cpu = (self.scale, calibration.flat_field), replace(self.backend, name="cpu")
        on_cpu = partial(cpu.detector, *optics) if cpu != self.backend else None
        failed = self._failed if alert else None
        self._workers = [
            Worker(self.backend.detector(*optics), self.watchdog, on_cpu, failed)
            for _ in range(config.workers or default_workers())
        ]
        for worker in self._workers:
            worker.detector.prepare(config.frame_lines, width_px)

    def _failed(self, on_gpu: bool) -> None:
        title, action = (
            ("The GPU failed", "Carry on; the CPU has taken over. Restart at the next stop.")
            if on_gpu
            else ("Detection failed on a frame", "Carry on. If it recurs, report the log.")
        )
        if self._alert:
            self._alert(Alert("detector", False, title, action))

    def started(
        self, source: Source, first_line: int, route: Route, doctor_json: str | None = None
    ) -> SurveyStarted:
        gnss = self.config.gnss
        return SurveyStarted(
            started_utc=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            source=source.description.encode(errors="backslashreplace").decode(),
            simulated=source.simulated,
            width_px=source.width_px,
            across_mm=self.scale.across_mm,
            along_mm=self.scale.along_mm,
            settings_json=self.config.model_dump_json(exclude={"monitor"}),  # It holds the token.
            model_sha256=self.backend.models.sha256,
            backend=self.backend.name,
            release=version("crackline"),
            first_line=first_line,
            calibration_json=self.calibration.encode(),
            doctor_json=doctor_json,
            antenna_ahead_m=gnss.antenna_ahead_m,
            antenna_right_m=gnss.antenna_right_m,
            max_bridge_m=gnss.max_bridge_m,
            route=route,
        )

    def difference_from(self, was: SurveyStarted, width_px: int) -> str | None:
        """A survey keeps to the geometry and the detector that it began with."""
        here = (width_px, self.scale.across_mm, self.scale.along_mm, self.calibration.encode())
        if here != (was.width_px, was.across_mm, was.along_mm, was.calibration_json):
            return "the calibration has changed"
        if self.backend.models.sha256 != was.model_sha256:
            return "the model has changed"
        detection = stored_config(was.settings_json).detection
        now = replace(self.config.detection, device=detection.device, models=detection.models)
        return None if now == detection else "the detection settings have changed"

    def _catch_up(self, survey: OpenSurvey) -> CatchUp:
        unsaid = [] if self.config.recording.lossless else ["Pending road is inspected from JPEG"]

        def report(outcome: Outcome) -> None:
            survey.send(frame_message(outcome, self.scale))
            with suppress(IndexError):
                _log.warning("%s, so its cracks may differ slightly.", detail := unsaid.pop())
                event = road.Event(self.clock.now_ns(), outcome.frame.first_line, "lossy", detail)
                survey.send(message_of(event))

        return CatchUp(survey, report)

    def _watched(self, items: Iterable[Item]) -> Iterator[Item]:
        """A parked camera yields a standstill each second, so this is fed by real progress."""
        with self.watchdog.watching("reader") as progressed:
            for item in items:
                progressed()
                yield item

    def drive(
        self, survey: OpenSurvey, drive: Drive, console: Console | None = None
    ) -> dict[str, float]:
        """Survey a road. Return the speed, and each thread's CPU cost per frame."""
        config, started, live = self.config, survey.started, drive.mode == "live"
        items = self._watched(drive.items) if live else drive.items
        with ExitStack() as stack:
            recorder = None
            if drive.record:
                recorder = SegmentWriter(
                    survey.folder,
                    started,
                    config.frame_lines,
                    config.recording,
                    live,
                    drive.first_line,
                )
                stack.callback(recorder.close)
            pipeline = Pipeline(
                self._workers, started.width_px, config.frame_lines, recorder, drive.mode
            )
            catch_up = self._catch_up(survey)
            catch_up.leave_earlier_frames()
            pipeline.spare_time, pipeline.watchdog = catch_up.step, self.watchdog
            underway = None
            if console:
                underway = self._show(console, survey, drive, pipeline, recorder)
                items = underway.journey.follow(items)
                stack.callback(setattr, console, "mode", "stopping")
            advance = stack.enter_context(progress("Surveying", drive.source.expected_lines))
            started_s, lines = time.perf_counter(), 0
            for result in stack.enter_context(closing(pipeline.run(items, drive.first_line))):
                if isinstance(result, Outcome):
                    survey.send(message := frame_message(result, self.scale))
                    if underway:
                        underway.note(message)
                    lines += result.frame.lines
                    advance(result.frame.lines)
                else:
                    survey.send(message_of(result))
                if not live:
                    survey.wait(give_up=drive.stop.is_set)
        if not live:
            self.inspect_pending(survey, drive.stop)
            survey.wait(0, drive.stop.is_set)
        speed = speed_kmh(lines * self.scale.along_mm / 1000, time.perf_counter() - started_s)
        frames = max(lines / config.frame_lines, 1)
        costs = {
            f"{name}_core_ms": round(1000 * s / frames, 1) for name, s in pipeline.cpu_s.items()
        }
        return {"speed_kmh": round(speed, 1), **costs}

    def _show(
        self,
        console: Console,
        survey: OpenSurvey,
        drive: Drive,
        pipeline: Pipeline,
        recorder: SegmentWriter | None,
    ) -> Underway:
        started, rating = survey.started, self.config.rating
        camera = drive.source if isinstance(drive.source, CameraSource) else None
        journey = Journey(survey, drive.first_line, self.clock, camera is not None, rating)
        pictures = Pictures(console.publisher, self.scale, rating, journey)
        pipeline.viewer = _harmless(pictures.preview)
        for worker in self._workers:
            worker.watcher = _harmless(pictures.overlay)
            worker.detector.on_likely = _harmless(pictures.likely)
        geometry = geometry_of(started.width_px, self.scale, rating)
        console.underway = Underway(
            survey, geometry, journey, pictures, pipeline, recorder, camera, drive.stop
        )
        console.mode = "surveying"
        return console.underway

    def inspect_pending(self, survey: OpenSurvey, stop: Event) -> str | None:
        """Catch up, now that the road has ended. Return why any frames were left, if known."""
        if not survey.ledger.pending_frames or not survey.wait(0, stop.is_set):
            return None
        catch_up = self._catch_up(survey)
        catch_up.road_ended = True
        with progress("Catching up", survey.ledger.pending_frames) as advance:

            def work(worker: Worker) -> None:
                while not stop.is_set() and catch_up.step(worker):
                    advance(1)
                    survey.wait(give_up=stop.is_set)

            with ThreadPoolExecutor(len(self._workers)) as pool:
                list(pool.map(work, self._workers))
        return catch_up.problem
