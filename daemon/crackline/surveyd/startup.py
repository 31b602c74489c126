"""Opens the console, the detectors and the GNSS receiver, and hands them to the daemon."""

import logging
import math
from contextlib import closing
from pathlib import Path

from crackline.config import Config
from crackline.core.calibration import Calibration
from crackline.core.errors import CracklineError
from crackline.core.road import speed_kmh
from crackline.core.signals import Quit, stop_on_signal
from crackline.core.systemd import log_as_service
from crackline.core.watchdog import Watchdog
from crackline.gnss.receiver import Receiver
from crackline.messaging.bus import socket_folder
from crackline.messaging.feed import Alert
from crackline.surveyd.console import Console, Vehicle
from crackline.surveyd.daemon import Daemon, RunOptions
from crackline.surveyd.detector_pool import DetectorPool
from crackline.surveyd.hang_restart import after_a_hang, guarded


def run_daemon(settings: Config, options: RunOptions) -> None:
    camera, calibration = settings.camera, Calibration.load(settings.calibration)
    camera.require_a_choice()
    if camera.trigger == "gnss" and not settings.gnss.source:
        raise CracklineError("camera.trigger is gnss, so gnss.source must be set")
    if options.wait:
        settings.surveys.mkdir(parents=True, exist_ok=True)
    log_as_service()
    along_mm, watchdog, quit = calibration.scale(settings.scale).along_mm, Watchdog(), Quit()
    gnss_is_a_file = Path(settings.gnss.source or "").is_file()
    # The emulator has no vehicle to keep up with.
    top_speed_kmh = speed_kmh(camera.line_rate_hz * along_mm / 1000, 1)
    vehicle = Vehicle(
        "simulation" if camera.emulator or gnss_is_a_file else "live",
        settings.surveys,
        settings.event_keys,
        settings.route,
        settings.recording,
        camera.width_px,
        along_mm,
        top_speed_kmh=None if camera.emulator else top_speed_kmh,
        takes_orders=not options.single,
        notes=settings.preset_notes,
    )
    sockets = socket_folder(settings.sockets, settings.surveys)
    restarting = options.cut_short(settings.surveys) is not None
    with closing(Console(sockets, vehicle, watchdog, restarting)) as console:
        detectors = DetectorPool(settings, calibration, camera.width_px, watchdog, console.notify)
        if reason := detectors.why_gpu_is_idle:
            logging.warning("The networks run on the CPU, and not on the GPU: %s", reason)
            action = "Carry on, but detection may fall behind. Run the morning check when parked."
            console.notify(Alert("gpu", False, "The GPU is not in use", action), math.inf)
        if hung := after_a_hang():
            console.notify(hung)
        stop_on_signal(quit)
        with (
            Receiver(settings.gnss, detectors.clock) as gnss,
            guarded(watchdog, settings.hang_s, quit),
        ):
            console.gnss = gnss if settings.gnss.source else None
            Daemon(options, detectors, console, gnss, quit).serve()
