"""The checks of `crackline doctor`."""

import json
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from pathlib import Path

from crackline.calibration import Calibration
from crackline.config import Config
from crackline.doctor import camera, computer
from crackline.doctor.check import Check
from crackline.errors import CracklineError
from crackline.gnss.receiver import Receiver
from crackline.sources.camera.interface import Camera

REPORT_FILE = "doctor.json"
SPEED_TOLERANCE = 0.002  # A calibrated line pitch is never exactly the nominal one.


def examine(
    config: Config, open_camera: Callable[[], Camera], gnss: Receiver | None = None
) -> Iterator[Check]:
    """A daemon gives its own receiver, since two cannot share a serial port."""
    try:
        calibration = Calibration.load(config.calibration)
    except (CracklineError, OSError) as error:
        calibration = Calibration()
        yield Check("calibration", "fail", str(error), "Run `crackline calibrate` to make it.")
    scale = calibration.scale(config.scale)
    lines_per_s = (1 - SPEED_TOLERANCE) * scale.lines_per_s(config.survey_speed_kmh)
    yield from camera.examine(config.camera, calibration, lines_per_s, scale, open_camera)
    if not config.camera.emulator:
        yield computer.socket_buffers()
    if config.recording.enabled:
        yield computer.disk_speed(config.surveys, config.camera.width_px * lines_per_s)
        yield computer.disk_space(config.surveys, config.camera.width_px * 1e6 / scale.along_mm)
    yield computer.gnss(config.gnss, config.camera.trigger == "gnss", gnss)
    yield from computer.detection(config, scale)


def save_report(surveys: Path, checks: list[Check]) -> str:
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    report = json.dumps({"checked_utc": now, "checks": [vars(check) for check in checks]})
    (surveys / REPORT_FILE).write_text(report)
    return report


def last_report(surveys: Path) -> str | None:
    path = surveys / REPORT_FILE
    return path.read_text() if path.exists() else None
