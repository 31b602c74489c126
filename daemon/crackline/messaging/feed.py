"""What the daemon publishes, as JSON. Places are in lines along the road and columns across it."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from crackline.core.event_keys import EventKey
from crackline.core.road import Cause, Fix, Gap, Kind, Route

Mode = Literal["idle", "starting", "surveying", "paused", "stopping", "set_up", "examining"]


@dataclass(frozen=True)
class Alert:
    kind: str
    critical: bool
    title: str
    action: str


@dataclass(frozen=True)
class Geometry:
    width_px: int
    across_mm: float
    along_mm: float
    zone_columns: list[float]
    bands_mm: tuple[float, float]

    @property
    def line_mm(self) -> tuple[float, float]:
        """A line's size across the road, and along it."""
        return self.width_px * self.across_mm, self.along_mm


@dataclass(frozen=True)
class Outline:
    """A fragment or an area: `points` are line, column, line, column, where a pixel's centre is
    whole. Only an open crack has a severity.
    """

    severity: int | None
    points: list[float]
    kind: Kind = "crack"


@dataclass(frozen=True)
class Unseen:
    """Road that could not be seen. A block is line, column, lines, columns."""

    cause: Cause
    blocks: list[list[float]]


@dataclass(frozen=True)
class Sighting:
    """What one frame holds of a crack. Its place is that of a point in its middle."""

    chainage_m: float
    across_m: float  # From the image's left edge.
    length_m: float
    width_mm: float
    severity: int


@dataclass(frozen=True)
class FeatureSighting:
    """What one frame holds of a feature. A line has no area, nor an area a length."""

    kind: Kind
    chainage_m: float
    across_m: float
    length_m: float | None
    area_m2: float | None


@dataclass(frozen=True)
class Mark:
    line: int
    kind: str
    detail: str


@dataclass(frozen=True)
class Strip:
    """Density is m per m2 of the road that was seen, and None where none was.

    `unseen` is the share of a bin's inspected area that could not be seen.
    """

    first_line: int
    lines: int
    density: list[float | None]
    pending: list[bool]
    gap: list[bool]
    unseen: list[float]


@dataclass(frozen=True)
class Progress:
    survey: str
    route: Route
    geometry: Geometry
    line: int
    chainage_m: float
    to_end_m: float | None  # Of the lane on the route list. It is negative past the end.
    chainage: list[tuple[float, float]]  # At these lines, and linear between and beyond them.
    speed_kmh: float
    inspected_m: float
    pending_m: float
    gap_m: float
    unseen_m2: float
    backlog_frames: int
    unlogged_messages: int
    grey: float | None
    exposure_us: float | None
    stretches: list[str]
    marks: list[Mark]
    strip: Strip
    track: list[tuple[float, float]]  # Latitude and longitude.


@dataclass(frozen=True)
class Fitness:
    """The outcome of the last vehicle check, and the checks that had it."""

    verdict: Literal["ok", "warn", "fail"]
    names: list[str]
    checked_utc: str


class Status(msgspec.Struct, tag="status"):
    """`at_s` is on the computer's monotonic clock. `origin` says what is not a real road, now.

    Between surveys, `route` starts where the last one ended.
    """

    at_s: float
    mode: Mode
    origin: Literal["live", "simulation", "replay"]
    takes_orders: bool
    alerts: list[Alert]
    keys: tuple[EventKey, ...]
    notes: tuple[str, ...]
    route: Route
    top_speed_kmh: float | None
    disk_km: float | None
    fix: Fix | None
    refused_messages: int
    catching_up: str | None
    checks: list[dict[str, str]]
    fitness: Fitness | None
    progress: Progress | None


class Preview(msgspec.Struct, tag="preview"):
    """A frame's own lines, shrunk. `scanned_s` is when its last line was, on the status's clock."""

    first_line: int
    lines: int
    scanned_s: float
    jpeg: bytes
    gaps: list[Gap]


class Likely(msgspec.Struct, tag="likely"):
    """A provisional overlay: the blocks that the pre-selector takes to be cracked."""

    first_line: int
    blocks: list[list[float]]


class Overlay(msgspec.Struct, tag="overlay"):
    """An inspected frame. A block is line, column, lines, columns.

    `cracks` are the open ones, and `assessed` lists the kinds of feature that were looked for.
    """

    first_line: int
    lines: int
    cracks: list[Sighting]
    outlines: list[Outline]
    blocks: list[list[float]]
    gaps: list[Gap]
    unseen: list[Unseen]
    features: list[FeatureSighting]
    assessed: list[Kind]


class CloseUp(msgspec.Struct, tag="close_up"):
    line: int
    column: int
    jpeg: bytes
    outlines: list[Outline]
    crack: Sighting


class SetUpPicture(msgspec.Struct, tag="set_up"):
    """Patches, sharpness and faults are from the left, the centre and the right."""

    profile: list[int]
    saturated_share: float
    patches: list[bytes]
    sharpness: list[float]
    faults: list[str]
    min_sharpness: float
    target_grey: float
