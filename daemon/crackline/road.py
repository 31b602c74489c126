"""What the parts hand to each other: frames, fragments and the stretches of the ledger."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from crackline_kernels.array import Array

Cause = Literal["black", "saturated", "blank", "missing", "unreadable", "wrong_size"]
MIN_MM_PER_PX, MAX_MM_PER_PX = 0.25, 8
_SCALE_BOUNDS = {"ge": MIN_MM_PER_PX, "le": MAX_MM_PER_PX}


@dataclass(frozen=True)
class Scale:
    """The road under one pixel."""

    across_mm: float = field(default=1.0, metadata=_SCALE_BOUNDS)
    along_mm: float = field(default=1.0, metadata=_SCALE_BOUNDS)

    def to_pixels(self, points_mm: Array, first_line: int = 0) -> Array:
        """Return (column, row) on an image that starts at `first_line`; centres are whole."""
        return np.asarray(points_mm / (self.across_mm, self.along_mm) - (0.5, first_line + 0.5))


@dataclass(frozen=True)
class Gap:
    """Lines whose road was not seen."""

    first_line: int
    lines: int
    cause: Cause
    detail: str = ""


@dataclass(frozen=True)
class Frame:
    """A frame's own `lines`, held in `pixels` between margins of its neighbours' lines.

    `gaps` lists the lines of `pixels` that the source could not supply. They may hold anything.
    """

    first_line: int
    lines: int
    pixels: Array
    lines_before: int = 0
    gaps: tuple[Gap, ...] = ()

    @property
    def top_line(self) -> int:
        return self.first_line - self.lines_before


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


def path_length(points: Array) -> float:
    return float(np.hypot(*np.diff(points, axis=0).T).sum())


def runs(flags: Array) -> Array:
    """Return (start, stop) for each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def speed_kmh(distance_m: float, duration_s: float) -> float:
    return 3.6 * distance_m / duration_s
