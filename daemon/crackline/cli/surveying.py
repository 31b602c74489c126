"""Wires a source through detection and recording to the logger."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path

from crackline.bus import Sender
from crackline.calibration import Calibration
from crackline.cli.common import progress
from crackline.config import Config
from crackline.detection.backend import Backend, choose_backend
from crackline.detection.detector import Detector
from crackline.detection.selfcheck import built_in_frame
from crackline.logger.child import logger_for
from crackline.messages import (
    Body,
    EventOccurred,
    FixReceived,
    FrameResult,
    PackedFragment,
    SurveyEnded,
    SurveyStarted,
)
from crackline.optics import Scale
from crackline.pipeline import Outcome, Pipeline, default_workers
from crackline.recording.writer import SegmentWriter
from crackline.road import Fix, Gap, Note, speed_kmh
from crackline.sources import Item, Source
from crackline.survey.database import refuse_existing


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


def _message(result: Outcome | Note, scale: Scale) -> Body:
    if isinstance(result, Outcome):
        return frame_message(result, scale)
    return FixReceived(result) if isinstance(result, Fix) else EventOccurred(result)


@dataclass
class Surveyor:
    """Everything that is ready before the road starts."""

    survey: Path
    config: Config
    calibration: Calibration
    backend: Backend
    detectors: list[Detector]
    logger: Sender
    doctor_json: str | None = None

    @property
    def scale(self) -> Scale:
        return self.detectors[0].scale

    def _started(self, source: Source, first_line: int) -> SurveyStarted:
        gnss = self.config.gnss
        return SurveyStarted(
            started_utc=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            source=source.description.encode(errors="backslashreplace").decode(),
            simulated=source.simulated,
            width_px=source.width_px,
            across_mm=self.scale.across_mm,
            along_mm=self.scale.along_mm,
            settings_json=self.config.model_dump_json(),
            model_sha256=self.backend.models.sha256,
            backend=self.backend.name,
            release=version("crackline"),
            first_line=first_line,
            calibration_json=self.calibration.encode(),
            doctor_json=self.doctor_json,
            antenna_ahead_m=gnss.antenna_ahead_m,
            antenna_right_m=gnss.antenna_right_m,
            max_bridge_m=gnss.max_bridge_m,
            route=self.config.route,
        )

    def drive(
        self,
        source: Source,
        items: Iterable[Item],
        first_line: int,
        record: bool,
        live: bool = False,
    ) -> dict[str, float]:
        """Survey `items`, which come from `source`. Return the speed, and CPU cost per frame."""
        config, started = self.config, self._started(source, first_line)
        for detector in self.detectors:
            detector.prepare(config.frame_lines, source.width_px)
        self.logger.send(started)
        self.logger.wait()
        with ExitStack() as stack:
            recorder = None
            if record:
                recorder = SegmentWriter(
                    self.survey, started, config.frame_lines, config.recording, live
                )
                stack.callback(recorder.close)
            pipeline = Pipeline(self.detectors, source.width_px, config.frame_lines, recorder, live)
            advance = stack.enter_context(progress("Surveying", source.expected_lines))
            started_s, lines = time.perf_counter(), 0
            for result in stack.enter_context(closing(pipeline.run(items, first_line))):
                self.logger.send(_message(result, self.scale))
                if isinstance(result, Outcome):
                    lines += result.frame.lines
                    advance(result.frame.lines)
        self.logger.wait()
        speed = speed_kmh(lines * self.scale.along_mm / 1000, time.perf_counter() - started_s)
        frames = max(lines / config.frame_lines, 1)
        costs = {
            f"{name}_core_ms": round(1000 * s / frames, 1) for name, s in pipeline.cpu_s.items()
        }
        return {"speed_kmh": round(speed, 1), **costs}

    def end(self, complete: bool) -> None:
        self.logger.send(SurveyEnded("complete" if complete else "stopped"))
        self.logger.wait()


@contextmanager
def surveyor(
    survey: Path, config: Config, calibration: Calibration, socket: Path | None = None
) -> Iterator[Surveyor]:
    refuse_existing(survey)
    with logger_for(survey, socket) as logger:
        backend, scale = choose_backend(config.detection), calibration.scale(config.scale)
        # This compiles the kernels before the road starts.
        backend.detector(Scale()).inspect(built_in_frame())
        workers = config.workers or default_workers()
        detectors = [backend.detector(scale, calibration.flat_field) for _ in range(workers)]
        yield Surveyor(survey, config, calibration, backend, detectors, logger)
