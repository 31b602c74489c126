"""The survey that is being driven, as the operator controls it and the instruments read it."""

import time
from collections import deque
from dataclasses import dataclass, field
from threading import Event

from crackline.cabin.alerts import Readings
from crackline.cabin.blind_spots import BlindSpots
from crackline.cabin.outlines import knots_of
from crackline.core.event_keys import PAUSED
from crackline.core.folders import name_of
from crackline.core.road import kind_of_edge, speed_kmh
from crackline.logger.client import OpenSurvey
from crackline.messaging.feed import Geometry, Mark, Progress
from crackline.messaging.logger_messages import FrameResult, Reply
from crackline.pipeline.threads import Pipeline
from crackline.recording.writer import SegmentWriter
from crackline.sources.camera.source import CameraSource
from crackline.survey.strip import strip_of
from crackline.surveyd.live_view import LiveView
from crackline.surveyd.vehicle_tracker import VehicleTracker

STRIP_BINS, STRIP_BIN_M = 100, 4.0
RECENT_KNOTS, RECENT_READINGS = 8, 10
LATELY_S, SECURE_S = 5.0, 2.0


@dataclass
class ActiveSurvey:
    survey: OpenSurvey
    geometry: Geometry
    tracker: VehicleTracker
    view: LiveView
    pipeline: Pipeline
    recorder: SegmentWriter | None
    camera: CameraSource | None
    stop: Event
    _speeds_kmh: deque[float] = field(default_factory=lambda: deque(maxlen=RECENT_READINGS))
    _skipped_s: float = -LATELY_S
    _lost_s: float = -LATELY_S

    def __post_init__(self) -> None:
        self._blind_spots = BlindSpots(self.geometry)
        self.pipeline.paused = PAUSED in self.survey.ledger.open_stretches()

    def key(self, kind: str, detail: str, at_s: float) -> Reply:
        """Store an event. Return what to tell the operator."""
        event, said, refused = self.tracker.key(kind, detail, at_s)
        self.pipeline.record(event)
        secure = self.survey.outbox.secure(SECURE_S)
        said += "." if secure else ", but not on the disk yet."
        return Reply(detail=said, doubtful=refused or not secure)

    def pause(self, paused: bool) -> None:
        if paused != self.pipeline.paused:
            self.pipeline.paused = paused
            self.key(kind_of_edge(PAUSED, "start" if paused else "end"), "", time.monotonic())

    def note(self, result: FrameResult) -> None:
        self._blind_spots.note(result)
        if result.state == "pending":
            self._skipped_s = time.monotonic()
        elif result.state == "lost":
            self._lost_s = time.monotonic()

    def read(self, readings: Readings) -> None:
        outbox, quality, now_s = self.survey.outbox, self.view.quality, time.monotonic()
        readings.unsaved = outbox.unsaved
        readings.to_end_m = self.tracker.to_end_m()
        readings.refusal = outbox.refusal
        readings.logger_silent_s = outbox.silent_s
        readings.losing_road = now_s - self._lost_s < LATELY_S
        readings.behind = now_s - self._skipped_s < LATELY_S
        readings.recording_problem = self.recorder.problem if self.recorder else None
        # The highest of late, so that the alert does not flicker at its threshold.
        self._speeds_kmh.append(self.tracker.speed_kmh())
        readings.speed_kmh = max(self._speeds_kmh.copy())
        if not self.pipeline.paused:
            readings.grey, readings.saturated_share = quality.grey, quality.saturated_share
            readings.sharpness, readings.streak_mm = quality.sharpness, quality.streak_mm
            readings.blind_spot = self._blind_spots.lasting
        if self.camera:
            readings.camera_trouble = self.camera.trouble
            readings.drift_share = self.tracker.drift_share
            if readings.top_speed_kmh:
                readings.top_speed_kmh = speed_kmh(self.camera.top_line_rate_hz * self._line_m, 1)

    @property
    def _line_m(self) -> float:
        return self.geometry.along_mm / 1000

    def progress(self) -> Progress:
        ledger, route, line_m = self.survey.ledger, self.survey.started.route, self._line_m
        # Bins keep to the road, so that the strip scrolls and does not shimmer.
        bin_lines, line = round(STRIP_BIN_M / line_m), self.tracker.line
        stop = (line // bin_lines + 1) * bin_lines
        span = range(stop - STRIP_BINS * bin_lines, stop)
        return Progress(
            survey=name_of(self.survey.folder),
            route=route,
            geometry=self.geometry,
            line=line,
            chainage_m=self.tracker.chainage_m(
                line + self.tracker.unscanned_lines(time.monotonic())
            ),
            to_end_m=self.tracker.to_end_m(),
            chainage=knots_of(self.tracker.chainage, self.geometry.along_mm)[-RECENT_KNOTS:],
            speed_kmh=round(self.tracker.speed_kmh(), 1),
            inspected_m=ledger.lines["inspected"] * line_m,
            pending_m=ledger.lines["pending"] * line_m,
            gap_m=ledger.lines["gap"] * line_m,
            unseen_m2=ledger.unseen_line_mm / 1000 * line_m,
            backlog_frames=self.pipeline.held["detector"] + ledger.pending_frames,
            unlogged_messages=self.survey.outbox.waiting,
            grey=self.view.quality.grey,
            exposure_us=self.camera.exposure_us if self.camera else None,
            stretches=ledger.open_stretches(),
            marks=[Mark(e.line, e.kind, e.detail) for e in list(ledger.events) if e.line in span],
            strip=strip_of(ledger.recent(), span, STRIP_BINS, self.geometry.line_mm),
            track=list(self.tracker.track),
        )
