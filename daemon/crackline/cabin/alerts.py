"""Turns readings into alerts, most severe first. Each says what the operator should do."""

from collections.abc import Iterator
from dataclasses import dataclass

from crackline.cabin.blind_spots import BlindSpot
from crackline.cabin.focus import MIN_SHARPNESS
from crackline.messaging.feed import Alert, Fitness

STALLED_S = 2.5
NEARLY_TOP_SHARE = 0.95
DARK_BELOW_GREY, SATURATED_ABOVE_SHARE = 35, 0.2
MAX_DRIFT_SHARE = 0.02
LOGGER_AWAY_S = 3.0
_CAMERA = {
    "camera_away": ("Camera lost", "Stop when it is safe. Check the camera's cable and power."),
    "buffers_failing": ("Camera data is failing", "Stop when it is safe. Check its cable."),
    "no_trigger": ("No lines while moving", "Unless reversing, stop and check the encoder."),
    "no_fix": ("Not scanning: no GNSS fix", "Stop when it is safe, and wait for a fix."),
}
_DARK = "Too dark", "Check that the light is on and the lens is uncovered."
_BRIGHT = "Too bright", "Close the aperture, or lower the gain."
_SOFT = "Out of focus", "Stop. Clean the lens, then focus it in the set-up view."
MOSTLY_SHARE = 0.6  # More of the lane than this is not a spot, but the whole picture.
_WHOLLY_UNSEEN = {
    "black": _DARK,
    "noisy": ("Too little light", "Stop. Check the light, and open the aperture."),
    "saturated": _BRIGHT,
    "blurred": _SOFT,
    "blank": ("Nothing to see", "Stop. Check that the lens is uncovered, clean and in focus."),
    "missing": ("No image", "Check the index and the images."),
}
_PARTLY_UNSEEN = {
    "black": "Stop. Clean mud off the lens and the light",
    "blank": "Stop. Clean mud off the lens",
    "blurred": "Stop. Wipe the lens and check its focus. It is blurred",
    "noisy": "Stop. Clean the lens and check the lamps. There is too little light",
    "saturated": "Shade the line from the sun, or lower the gain. There is glare",
    "missing": "Check the index and the images. One is missing",
}


@dataclass
class Readings:
    """What is None is unknown, or does not apply."""

    camera_trouble: str | None = None
    restarting: bool = False
    reader_idle_s: float = 0
    unsaved: str | None = None
    refusal: str | None = None
    losing_road: bool = False
    recording_problem: str | None = None
    speed_kmh: float = 0
    top_speed_kmh: float | None = None
    grey: float | None = None
    saturated_share: float | None = None
    sharpness: float | None = None
    streak_mm: float | None = None
    blind_spot: BlindSpot | None = None
    drift_share: float = 0
    without_fix: bool = False
    low_disk_km: float | None = None
    logger_silent_s: float = 0
    behind: bool = False
    to_end_m: float | None = None
    fitness: Fitness | None = None


def _road_at_stake(now: Readings) -> Iterator[tuple[str, str, str]]:
    if now.camera_trouble:
        yield ("camera", *_CAMERA[now.camera_trouble])
    elif now.restarting:
        action = "Stop when it is safe. The survey was cut short, and goes on by itself if it can."
        yield "restarting", "Restarting: no road is scanned", action
    elif now.reader_idle_s > STALLED_S:
        yield "stalled", "Acquisition has stalled", "Stop when it is safe. It restarts by itself."
    if now.unsaved:
        yield (
            "unsaved",
            "Results cannot be saved",
            f"Pull over and free the disk, leaving this running ({now.unsaved}).",
        )
    if now.losing_road:
        yield "losing", "Road is being lost", "Slow down. Drive the gaps again."
    if now.grey is not None and now.grey < DARK_BELOW_GREY:
        yield "dark", *_DARK
    elif (now.saturated_share or 0) > SATURATED_ABOVE_SHARE:
        yield "saturated", *_BRIGHT
    elif (spot := now.blind_spot) and spot.share > MOSTLY_SHARE:
        yield "unseen", *_WHOLLY_UNSEEN[spot.cause]
    elif spot:
        action = f"{_PARTLY_UNSEEN[spot.cause]} {spot.across_mm / 1000:.1f} m from the left."
        yield "unseen", "Part of the lane is unseen", action
    elif now.sharpness is not None and now.sharpness < MIN_SHARPNESS:
        yield "focus", *_SOFT
    if now.recording_problem:
        action = f"Slow down, and make room on the disk ({now.recording_problem})."
        yield "recording", "Recording has stopped", action


def _warnings(now: Readings) -> Iterator[tuple[str, str, str]]:
    if now.top_speed_kmh and now.speed_kmh >= NEARLY_TOP_SHARE * now.top_speed_kmh:
        action = f"Ease off. The camera misses lines above {now.top_speed_kmh:.0f} km/h."
        yield "speed", "Nearly too fast", action
    if now.to_end_m is not None and now.to_end_m < 0:
        yield "end", "Past the end of the route", "Press Stop when it is safe."
    if now.streak_mm is not None:
        action = (
            f"Clean the lens and the light. A streak is {now.streak_mm / 1000:.1f} m from the left."
        )
        yield "lens", "Dirty lens", action
    if abs(now.drift_share) > MAX_DRIFT_SHARE:
        title = f"Encoder and GNSS differ by {now.drift_share:+.1%}"
        yield "drift", title, "Check the encoder and the tyre, then calibrate the distance."
    if now.without_fix:
        yield "fix", "No GNSS fix", "Carry on; chainage is kept. If it lasts, check the antenna."
    if now.low_disk_km is not None:
        title = f"Disk low: {now.low_disk_km:.1f} km left"
        yield "disk", title, "Move finished surveys off the disk at the next stop."
    if now.refusal:
        yield "refusal", "The logger refused a result", f"Report this ({now.refusal})."
    if now.logger_silent_s > LOGGER_AWAY_S:
        yield (
            "logger",
            "Logger away",
            "Carry on; results wait on the disk. If it lasts, restart it.",
        )
    if now.behind:
        yield (
            "behind",
            "Detection is behind",
            "Carry on. The road is recorded, and inspected later.",
        )
    if now.fitness and now.fitness.verdict == "fail":
        action = f"Put it right, and run the check again: {', '.join(now.fitness.names)}."
        yield "unfit", "The vehicle failed its check", action


def alerts_of(readings: Readings, notices: list[Alert]) -> list[Alert]:
    """Notices tell of something that has happened. They come before mere warnings."""
    return [
        *(Alert(kind, True, *texts) for kind, *texts in _road_at_stake(readings)),
        *notices,
        *(Alert(kind, False, *texts) for kind, *texts in _warnings(readings)),
    ]
