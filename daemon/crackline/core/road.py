"""What the parts hand to each other: frames, fragments, gaps, stamps, fixes and events."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Final, Literal, cast, get_args

import numpy as np

from crackline_kernels.array import Array

POST = "reference_post"  # The kind of event that corrects chainage.
EVENT_KIND = r"[a-z][a-z0-9_]{0,39}"
MAX_TEXT = 200
MAX_CHAINAGE_M = 10_000_000

Cause = Literal[
    "black",
    "saturated",
    "blank",
    "blurred",
    "noisy",
    "missing",
    "unreadable",
    "wrong_size",
    "lost_buffers",
    "missed_triggers",
    "camera_away",
    "no_trigger",
    "no_fix",
    "misread_reverse",
    "overload",
    "not_recorded",
    "paused",
    "restart",
    "crash",
    "damaged",
    "detection_failed",
]
SET_ASIDE: Cause = "detection_failed"  # Of a frame that hung or killed detection twice.


@dataclass(frozen=True)
class Gap:
    """Lines whose road was not seen. They are `estimated` if no counter gave their number."""

    first_line: int
    lines: int
    cause: Cause
    detail: str = ""
    estimated: bool = False

    @property
    def stop_line(self) -> int:
        return self.first_line + self.lines


UnseenCause = Literal["black", "saturated", "blank", "blurred", "noisy"]
NO_IMAGE: Final = "missing"  # From one of two cameras. Only the source can tell that from black.
UNSEEN_CAUSES: tuple[Cause, ...] = (*get_args(UnseenCause), NO_IMAGE)
UNSEEN_ABOVE_MM = 5.0  # Road is unseen where a crack of this width would be missed.


@dataclass(frozen=True)
class UnseenArea:
    """A rectangle of road that was scanned, but whose imagery would hide a crack.

    Those of a frame lie within its own lines, and overlap neither each other nor its gaps.
    `left_mm` and `right_mm` are from the image's left edge, as a fragment's x is.
    """

    first_line: int
    lines: int
    left_mm: float
    right_mm: float
    cause: Cause

    @property
    def stop_line(self) -> int:
        return self.first_line + self.lines


# A frame's `finest_mm` has a value for each strip of this width, from the image's left edge: the
# narrowest crack that the strip's seen road would show, or NaN if none of it was seen.
FINEST_STRIP_MM = 64


@dataclass(frozen=True)
class Stamp:
    """The lines before `line` had been scanned by `time_ns`.

    Of those since the last stamp, `missed_lines` were never scanned but filled in, here and there.
    """

    line: int
    time_ns: int
    missed_lines: int = 0


@dataclass(frozen=True)
class Fix:
    """A GNSS position. `time_ns` is on the stamps' clock, and `utc_ns` on the satellites'."""

    time_ns: int
    utc_ns: int
    latitude: float
    longitude: float
    quality: int
    speed_m_s: float | None = None
    course_deg: float | None = None
    satellites: int | None = None
    hdop: float | None = None


@dataclass(frozen=True)
class Event:
    time_ns: int
    line: int
    kind: str
    detail: str = ""


Note = Fix | Event
Edge = Literal["start", "end"]


def kind_of_edge(stretch: str, edge: Edge) -> str:
    """A stretch is stored as two events, such as `bridge_start` and `bridge_end`."""
    return f"{stretch}_{edge}"


def stretch_and_edge(kind: str) -> tuple[str, Edge | None]:
    """Undo `kind_of_edge`. An event at a point keeps its kind, and has no edge."""
    stretch, _, edge = kind.rpartition("_")
    if stretch and edge in get_args(Edge):
        return stretch, cast(Edge, edge)
    return kind, None


@dataclass(frozen=True)
class Route:
    """The road under survey. Its chainage is `start_m` at line 0."""

    name: str = ""
    direction: str = ""
    lane: str = ""
    start_m: float = 0.0
    rising: bool = True

    def __post_init__(self) -> None:
        if max(map(len, (self.name, self.direction, self.lane))) > MAX_TEXT:
            raise ValueError(f"a route's name, direction and lane take {MAX_TEXT} characters each")
        if not abs(self.start_m) <= MAX_CHAINAGE_M:
            raise ValueError(f"the starting chainage must be within {MAX_CHAINAGE_M:,} m")

    def starting_at(self, chainage_m: float) -> "Route":
        """Return it from where a survey ended, to the millimetre and within the limits."""
        start_m = min(max(round(chainage_m, 3), -MAX_CHAINAGE_M), MAX_CHAINAGE_M)
        return replace(self, start_m=start_m)

    @property
    def title(self) -> str:
        return ", ".join(
            filter(None, (self.name, self.direction, self.lane and f"lane {self.lane}"))
        )


@dataclass(frozen=True)
class Location:
    """Where a frame is in the recording."""

    segment: int
    start_byte: int
    stop_byte: int


@dataclass(frozen=True)
class Marking:
    """A sighting of a painted line: its centre, placed as a fragment's vertices are."""

    x_mm: float
    y_mm: float
    width_mm: float


@dataclass(frozen=True)
class Frame:
    """A frame's own `lines`, held in `pixels` between margins of its neighbours' lines.

    `gaps` lists the lines that the source could not supply. Deep in a gap, `pixels` has no rows.
    """

    first_line: int
    lines: int
    pixels: Array
    lines_before: int = 0
    gaps: tuple[Gap, ...] = ()
    stamps: tuple[Stamp, ...] = ()

    @property
    def top_line(self) -> int:
        return self.first_line - self.lines_before

    def own_gaps(self, more: Iterable[Gap] = ()) -> list[Gap]:
        """Return its gaps and any more, in order, and cut to its own lines."""
        own = []
        for gap in sorted([*self.gaps, *more], key=lambda gap: gap.first_line):
            first = max(gap.first_line, self.first_line)
            stop = min(gap.stop_line, self.first_line + self.lines)
            if first < stop:
                own.append(replace(gap, first_line=first, lines=stop - first))
        return own


@dataclass(frozen=True)
class Fragment:
    """An unbranched part of a crack within one frame.

    Each vertex is (x_mm from the image's left edge, y_mm from the survey's start, width_mm).
    The fragments of a frame that are connected to each other share a `piece` number.
    """

    piece: int
    vertices: Array

    @property
    def length_mm(self) -> float:
        return path_length(self.vertices[:, :2])


LineKind = Literal["crack", "sealed", "joint"]
AreaKind = Literal["pattern", "patch", "cover", "marking", "verge", "concrete", "pothole"]
Kind = LineKind | AreaKind
LINE_KINDS: tuple[LineKind, ...] = get_args(LineKind)
AREA_KINDS: tuple[AreaKind, ...] = get_args(AreaKind)
# A feature is anything on the road but an open crack.
FEATURE_KINDS: tuple[Kind, ...] = (*LINE_KINDS[1:], *AREA_KINDS)


@dataclass(frozen=True)
class Area:
    """The part of something on the road that lies within one frame's own lines.

    Each vertex of its outline is (x_mm, y_mm), placed as a fragment's are. The outline has no
    holes, and may touch or cross itself where the area is only a few millimetres wide.
    """

    kind: AreaKind
    outline: Array


def path_length(points: Array) -> float:
    steps = points[1:] - points[:-1]
    return float(np.hypot(steps[:, 0], steps[:, 1]).sum())


def runs(flags: Array) -> Array:
    """Return (start, stop) for each run of true values."""
    padded = np.concatenate([[False], flags, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def speed_kmh(distance_m: float, duration_s: float) -> float:
    return 3.6 * distance_m / duration_s
