"""Finds pattern cracking: patches where cracks enclose adjoining pieces of pavement.

It works on a coarse picture, because a real network is seldom detected without small breaks.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from crackline.core.arrays import ratio
from crackline.rating.holes import Holes
from crackline.rating.outlines import Outlines
from crackline.rating.steps import STEP_MM, Steps
from crackline.survey.rating_settings import RatingSettings
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

PIXEL_MM = 20.0
PAD_PX = 8  # Cracks so far apart do not touch, even when thickened.
MIN_CELL_PX = 4  # With its outline. Anything smaller is a crack going both ways round a stone.
_BRIDGE = np.ones((5, 5), np.uint8)  # Closes breaks of up to 80 mm.
_NARROWEST = np.ones((7, 7), np.uint8)  # A patch under 140 mm wide is one braided crack.
_CRAZED = np.ones((5, 5), np.uint8)  # A square of 100 mm, with a crack in every pixel.
_RIM = np.ones((3, 3), np.uint8)
_CORE = np.ones((len(_BRIDGE) + len(_NARROWEST) - 1,) * 2, np.uint8)  # Erodes as both do in turn.
_DOTS = int(STEP_MM / PIXEL_MM) + 3  # So many draw a step without a break.


@compiled
def _dots(start: Array, stop: Array, pixels: Array) -> None:
    """Fill in the row and the column of evenly spaced dots along each step."""
    for dot in range(_DOTS):
        for step in range(len(start)):
            place = start[step] + dot / (_DOTS - 1) * (stop[step] - start[step])
            pixels[0, dot, step] = math.floor(place.imag * (1 / PIXEL_MM))
            pixels[1, dot, step] = math.floor(place.real * (1 / PIXEL_MM))


@dataclass(frozen=True)
class _Patches:
    """Only the rows near a patch are kept. So each run of them begins and ends with empty ones."""

    rows: Array
    solid: Array  # A picture of those rows.
    numbers: Array  # Likewise, with a number for each solid part.
    patch: Array  # For each number: itself, or 0 if that part is no patch.

    def at(self, row: Array, column: Array, reach_px: int = 0) -> Array:
        """Return the patch that is within reach of each pixel, or 0."""
        kept = self.rows.searchsorted(row).clip(max=len(self.rows) - 1)
        own, patch = np.flatnonzero(self.rows[kept] == row), np.zeros(len(row), int)
        steps, width = np.arange(-reach_px, reach_px + 1), self.numbers.shape[1]
        around = (width * steps[:, None] + steps).reshape(-1, 1) + (width * kept + column)[own]
        patch[own] = self.patch[self.numbers.take(around, mode="clip")].max(axis=0)
        return patch


def _patches(drawn: Array, settings: RatingSettings) -> _Patches | None:
    most_px = 1000 * settings.pattern_max_cell_m / PIXEL_MM + 1
    thick = cv2.dilate(drawn, _BRIDGE)
    bridged = Holes.of(thick)
    small = bridged.sized(0, most_px - len(_BRIDGE) + 1)
    thick.ravel()[bridged.pixels(small)] = 1
    cores = cv2.erode(thick, _CORE)
    near = np.zeros(len(drawn), np.uint8)
    near[np.flatnonzero(cores.view(np.int64) != 0) // (drawn.shape[1] // 8)] = 1
    rows = np.flatnonzero(cv2.dilate(near[None], np.ones((1, 2 * PAD_PX - 1), np.uint8)))
    if not len(rows):
        return None
    count, numbers = cv2.connectedComponents(solid := cv2.dilate(cores[rows], _NARROWEST))
    parts = _Patches(rows, solid, numbers, np.arange(count))

    def pieces(row: Array, column: Array) -> Array:
        return np.bincount(parts.at(row, column), minlength=count)

    # Thickening closes breaks but fills small pieces in, so pieces are counted both ways.
    closed, side = Holes.of(drawn), len(_CRAZED)
    squares = rows % side == 0  # Those that are filled in by pieces too small to show.
    down, across = np.nonzero(cv2.erode(drawn[rows], _CRAZED)[squares, ::side])
    cells = pieces(*closed.centres(closed.sized(MIN_CELL_PX, most_px)))
    cells += pieces(rows[squares][down], side * across)
    enough = np.maximum(cells, pieces(*bridged.centres(small))) >= settings.pattern_min_cells
    return replace(parts, patch=parts.patch * enough)


def _closed_up(row: Array) -> tuple[Array, Array]:
    """Renumber rows, so that sound road takes up no more of the picture than keeps cracks apart.

    Return the rows that are used, and each one's new number.
    """
    used = np.flatnonzero(np.bincount(row.ravel()))
    return used, PAD_PX + np.cumsum(np.diff(used, prepend=0).clip(max=PAD_PX))


def pattern_areas_mm2(steps: Steps, settings: RatingSettings, outlined: Outlines) -> Array:
    """Share each patch's area among its steps by length. Other steps get 0.

    What is `outlined` as pattern is counted already, so neither its area nor its steps take part.
    """
    _dots(steps.start, steps.stop, pixels := np.empty((2, _DOTS, len(steps)), int))
    top, left = pixels.min(axis=(1, 2)) - (0, PAD_PX)
    row, column = pixels[0] - top, pixels[1] - left
    used, new = _closed_up(row)
    renumbered = np.zeros(used[-1] + 1, int)
    renumbered[used] = new
    row, width = renumbered[row], 8 * math.ceil((column.max() + PAD_PX) / 8)
    drawn = np.zeros((new[-1] + PAD_PX, width), np.uint8)
    drawn.ravel()[row * width + column] = 1
    if not (patches := _patches(drawn, settings)):
        return np.zeros(len(steps))
    inside = np.flatnonzero(patches.solid.view(bool))
    # The outermost cracks run down the middle of the outermost pixels, so those count half.
    weights = (1 + cv2.erode(patches.solid, _RIM).take(inside)) * (PIXEL_MM**2 / 2)
    length_mm = steps.length_mm
    if outlined:
        down, across = np.divmod(inside, width)
        true_rows = np.interp(patches.rows, new, used + top)
        centres = across + left + 0.5 + 1j * (true_rows[down] + 0.5)
        weights *= outlined.containing(PIXEL_MM * centres) < 0
        length_mm = length_mm * (outlined.containing(steps.middle) < 0)
    area_mm2 = np.bincount(patches.numbers.take(inside), weights)
    patch = patches.at(row[_DOTS // 2], column[_DOTS // 2], reach_px=1)
    per_mm = ratio(area_mm2, np.bincount(patch, length_mm, len(area_mm2)))
    return np.where((patch > 0) & (length_mm > 0), per_mm[patch] * length_mm, 0)
