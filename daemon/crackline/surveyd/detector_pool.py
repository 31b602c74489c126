"""Readies the detectors, and says what a survey made with them is begun with."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timezone
from importlib.metadata import version
from threading import Event

from crackline.config import Config, stored_config
from crackline.core.calibration import Calibration
from crackline.core.clock import Clock
from crackline.core.road import Route
from crackline.core.terminal import progress
from crackline.core.watchdog import Watchdog
from crackline.messaging.feed import Alert
from crackline.messaging.logger_messages import SurveyStarted
from crackline.pipeline.threads import default_workers, most_slots
from crackline.pipeline.workers import Trouble, Worker, WorkerSetup, shared_lines, start_all
from crackline.sources import Source

_PREPARING = "Preparing detection, which is slow the first time"
_CARRY_ON = "Carry on. If it recurs, report the log."
_ALERTS: dict[Trouble, Alert] = {
    "failed": Alert("detector", False, "Detection failed on a frame", _CARRY_ON),
    "set_aside": Alert(
        "set_aside",
        False,
        "A frame was set aside",
        "Carry on. It is a gap, and can be tried again.",
    ),
    "gpu": Alert(
        "gpu_failed",
        False,
        "The GPU failed",
        "Carry on; the CPU has taken over. Restart at the next stop.",
    ),
}


class DetectorPool:
    """Everything that is ready before the road starts. It serves one survey after another."""

    def __init__(
        self,
        config: Config,
        calibration: Calibration,
        width_px: int,
        watchdog: Watchdog | None = None,
        alert: Callable[[Alert], None] = lambda _: None,
    ) -> None:
        """`alert` tells the operator when detection fails."""
        self.config, self.calibration = config, calibration
        self.watchdog, self.clock = watchdog or Watchdog(), Clock()
        self.scale = calibration.scale(config.scale)
        optics, shape = (self.scale, calibration.flat_field), (config.frame_lines, width_px)
        setup = WorkerSetup(config.detection, *optics, *shape, config.hang_s)
        with progress(_PREPARING, None):
            margin_lines = setup.warm_up()
        count = config.workers or default_workers()
        self.ring = shared_lines(most_slots(count), config.frame_lines + 2 * margin_lines, width_px)
        self.workers = [
            Worker(setup, margin_lines, self.watchdog, lambda why: alert(_ALERTS[why]), self.ring)
            for _ in range(count)
        ]
        with progress(_PREPARING, None):
            self.why_gpu_is_idle = start_all(self.workers)
        self.backend = self.workers[0].backend

    @property
    def backends(self) -> str:
        """Name those in use now. A GPU may have been given up since the start."""
        return ", ".join(dict.fromkeys(worker.backend.name for worker in self.workers))

    @property
    def cpu_s(self) -> float:
        return sum(worker.cpu_s for worker in self.workers)

    def give_up_on(self, stop: Event) -> None:
        for worker in self.workers:
            worker.give_up_on(stop)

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
            backend=self.backends,
            release=version("crackline"),
            first_line=first_line,
            calibration_json=self.calibration.encode(),
            doctor_json=doctor_json,
            antenna_ahead_m=gnss.antenna_ahead_m,
            antenna_right_m=gnss.antenna_right_m,
            max_bridge_m=gnss.max_bridge_m,
            route=route,
            model_origins=self.backend.models.all_origins,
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
