"""Checks of the computer, and of the GNSS receiver."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import cv2

from crackline.clock import Clock
from crackline.config import Config
from crackline.detection.backend import choose_backend, gpu_absence
from crackline.doctor.check import Check, judge
from crackline.errors import CracklineError
from crackline.gnss.receiver import Receiver
from crackline.gnss.settings import GnssSettings
from crackline.optics import Scale
from crackline.pipeline import Pipeline, default_workers
from crackline.road import speed_kmh
from crackline.simulation import SimulatedRoad

RECEIVE_BUFFER = Path("/proc/sys/net/core/rmem_max")
MIN_RECEIVE_BYTES = 2**24  # 150 ms of the stream.
DISK_TRIAL_MB, DISK_MARGIN, MIN_DISK_KM = 256, 1.3, 10
GNSS_PATIENCE_S = 5
TRIAL_FRAMES = 12


def socket_buffers() -> Check:
    size = int(RECEIVE_BUFFER.read_text())
    advice = f"Run: sudo sysctl -w net.core.rmem_max={MIN_RECEIVE_BYTES}"
    return judge("socket buffers", size >= MIN_RECEIVE_BYTES, f"{size:,} bytes", advice)


def disk_speed(folder: Path, needed_bytes_per_s: float) -> Check:
    advice = "Set `surveys` to a folder on a faster disk, or record as JPEG."
    megabyte, started_s = os.urandom(10**6), time.perf_counter()
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.writelines([megabyte] * DISK_TRIAL_MB)
            file.flush()
            os.fsync(file.fileno())
            mb_s, needed = (
                DISK_TRIAL_MB / (time.perf_counter() - started_s),
                needed_bytes_per_s / 1e6,
            )
    except OSError as error:
        return Check(
            "disk speed", "fail", f"{folder}: {error.strerror}", "Free or mount that disk."
        )
    finding = f"{mb_s:.0f} MB/s; raw frames come at {needed:.0f}"
    return judge("disk speed", mb_s >= DISK_MARGIN * needed, finding, advice)


def disk_space(folder: Path, bytes_per_km: float) -> Check:
    km = shutil.disk_usage(folder).free / bytes_per_km
    advice = f"Move finished surveys out of {folder}."
    return judge("disk space", km >= MIN_DISK_KM, f"{km:.1f} km of raw frames", advice)


def gnss(settings: GnssSettings, needed: bool, running: Receiver | None = None) -> Check:
    if not settings.source:
        advice = "Set gnss.source, or cracks will have chainage but no position."
        return Check("GNSS", "fail" if needed else "warn", "no receiver is set", advice)
    advice = "Check gnss.source and gnss.baud, and that the antenna sees the sky."
    try:
        with nullcontext(running) if running else Receiver(settings, Clock()) as receiver:
            for _ in range(GNSS_PATIENCE_S * 10):
                time.sleep(0.1)
                if fix := receiver.current():
                    place = f"{fix.latitude:.5f}, {fix.longitude:.5f}, quality {fix.quality}"
                    advice = "That is a file; set gnss.source to the receiver."
                    return judge("GNSS", not receiver.simulated, place, advice, "warn")
            return Check(
                "GNSS", "fail", receiver.problem or f"no fix in {GNSS_PATIENCE_S} s", advice
            )
    except CracklineError as error:
        return Check("GNSS", "fail", str(error), advice)


def detection(config: Config, scale: Scale) -> Iterator[Check]:
    advice = "Check the NVIDIA driver and the gpu extra, then run `make gpu-check`."
    try:
        backend = choose_backend(config.detection)
    except CracklineError as error:
        yield Check("detection", "fail", str(error), f"Check the detection settings. {advice}")
        return
    if absence := "detection.device is cpu" if config.detection.device == "cpu" else gpu_absence():
        yield Check("GPU", "skip", f"the CPU does the work: {absence}")
    else:
        yield judge("GPU", backend.name != "cpu", f"detection runs on {backend.name}", advice)
    width_px, lines = config.camera.width_px, config.frame_lines
    road, length_mm = (
        SimulatedRoad(round(width_px * scale.across_mm)),
        round(lines * scale.along_mm),
    )
    frames = [
        cv2.resize(road.lines(n * length_mm, length_mm), (width_px, lines))
        for n in range(TRIAL_FRAMES)
    ]
    detectors = [backend.detector(scale) for _ in range(config.workers or default_workers())]
    list(Pipeline(detectors, width_px, lines).inspections(frames[:4]))  # To warm up.
    pipeline, started_s = Pipeline(detectors, width_px, lines), time.perf_counter()
    inspected = len(list(pipeline.inspections(frames)))
    kmh = speed_kmh(inspected * length_mm / 1000, time.perf_counter() - started_s)
    yield judge(
        "detection speed",
        kmh >= config.survey_speed_kmh,
        f"{kmh:.0f} km/h on simulated road",
        "Some frames will be pending: replay the survey afterwards, or add cores or a GPU.",
        "warn" if config.recording.enabled else "fail",
    )
