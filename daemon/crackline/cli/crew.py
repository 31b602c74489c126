"""Readies the detectors, and says what a survey made with them is begun with."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from importlib.metadata import version

import cv2

from crackline.cabin.feed import Alert
from crackline.calibration import Calibration
from crackline.cli.common import progress
from crackline.clock import Clock
from crackline.config import Config, stored_config
from crackline.detection.backend import choose_backend
from crackline.detection.selfcheck import built_in_frame
from crackline.messages import SurveyStarted
from crackline.optics import Scale
from crackline.pipeline import default_workers
from crackline.road import Route
from crackline.sources import Source
from crackline.watchdog import Watchdog
from crackline.workers import Worker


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
        cv2.setNumThreads(1)  # Each core has a frame of its own.
        self.watchdog, self.clock = watchdog or Watchdog(), Clock()
        self.scale = calibration.scale(config.scale)
        with progress("Preparing detection, which is slow the first time", None):
            self.backend = choose_backend(config.detection)
            self.backend.detector(Scale()).inspect(built_in_frame())  # This compiles the kernels.
        optics = (self.scale, calibration.flat_field)
        cpu = replace(self.backend, name="cpu", half=False)
        on_cpu = partial(cpu.detector, *optics) if cpu != self.backend else None
        failed = self._failed if alert else None
        self.workers = [
            Worker(self.backend.detector(*optics), self.watchdog, on_cpu, failed)
            for _ in range(config.workers or default_workers())
        ]
        for worker in self.workers:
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
