"""The canvas: a frame at the scale of one view, on a grid that is fixed to the road.

Because the grid ignores frame boundaries, a place gets the same cells and tiles in any frame.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from crackline.core.optics import Scale
from crackline.core.road import Frame
from crackline.detection.imaging.raster import Raster
from crackline_kernels.array import Array
from crackline_kernels.blocks import CELL_PX
from crackline_kernels.compiled import compiled
from crackline_kernels.tiles import Road

SCORE_PX = 16  # The square behind one score of a pre-selector.
PAD_PX = CELL_PX  # Mirrored road around the canvas: room for the halo and for votes.
SHOWN_BLOCK_MM = 64
# Pixels this close to a view's are taken whole, because interpolating would blur a hairline.
NEAREST_WITHIN_SHARE = 0.05


def own_span_mm(frame: Frame, scale: Scale) -> tuple[float, float]:
    """Return where a frame's own lines start and stop."""
    return frame.first_line * scale.along_mm, (frame.first_line + frame.lines) * scale.along_mm


@dataclass(frozen=True)
class Axis:
    """One direction of the canvas."""

    origin_px: int  # From the start of the road, or from the image's left edge.
    taps: Array  # Where each canvas pixel comes from: two source indices and the second's share.
    real: Array  # Whether each canvas pixel shows its own road rather than mirrored road.
    tile_edges: Array

    @property
    def road(self) -> tuple[int, int]:
        """Return where the real road starts and stops, with any dead lines between."""
        return int(self.real.argmax()), len(self.real) - int(self.real[::-1].argmax())

    def clear(self, clearance_px: int) -> Array:
        """Return 1 for each pixel that is at least so far from any mirrored road, and else 0."""
        box = np.ones((1, 2 * clearance_px + 1), np.uint8)
        return np.asarray(cv2.erode(self.real[None].view(np.uint8), box)[0])


@compiled
def _mirrored(index: int, good: Array, before: Array) -> int:
    """Replace an unusable index by mirroring the nearest `good` ones, which leaves no false edge.

    `before` counts the good indices that are below each.
    """
    rank = min(before[min(max(index, 0), len(before) - 1)], len(good) - 1)
    if good[rank] == index:
        return index
    if rank and abs(good[rank - 1] - index) < abs(good[rank] - index):
        rank -= 1
    period = max(2 * len(good) - 2, 1)
    rank = (rank + good[rank] - index) % period
    return int(good[min(rank, period - rank)])


@compiled
def _taps(positions: Array, whole: bool, usable: Array) -> tuple[Array, Array]:
    """Return an axis's `taps` and `real`, from where each pixel is in the source."""
    good, before, count = np.empty(len(usable), np.int64), np.empty(len(usable) + 1, np.int64), 0
    for index in range(len(usable)):
        before[index], good[count] = count, index
        count += usable[index]
    before[-1], good = count, good[:count]
    taps, real = np.empty((len(positions), 3), np.float32), np.empty(len(positions), np.bool_)
    for n in range(len(positions)):
        nearest = math.floor(positions[n] + 0.5)
        below = nearest if whole else math.floor(positions[n])
        taps[n, 0], taps[n, 1] = _mirrored(below, good, before), _mirrored(below + 1, good, before)
        taps[n, 2] = 0 if whole else positions[n] - below
        real[n] = (
            PAD_PX <= n < len(real) - PAD_PX and 0 <= nearest < len(usable) and usable[nearest]
        )
    return taps, real


def _axis(
    span_px: tuple[float, float],
    to_source: Callable[[Array], Array],
    usable: Array,
    tile_px: int,
    whole_tiles: bool,
) -> Axis:
    start, stop = span_px
    edges = np.arange(math.floor(start / tile_px), math.ceil(stop / tile_px) + 1) * tile_px
    origin = math.floor(start / CELL_PX) * CELL_PX - PAD_PX
    # Frames of one length get one shape, wherever they start, so that launches can be replayed.
    # That takes a spare cell, which a single picture, starting at 0, has no use for.
    cells = math.ceil(round(stop - start, 3) / CELL_PX) + (start != 0)
    end = PAD_PX + (
        math.ceil(edges[-1] / CELL_PX) * CELL_PX
        if whole_tiles
        else origin + PAD_PX + cells * CELL_PX
    )
    whole = bool(abs((stop - start) / len(usable) - 1) < NEAREST_WITHIN_SHARE)
    taps, real = _taps(to_source(np.arange(origin + 0.5, end)), whole, usable)
    return Axis(origin, taps, real, edges - origin)


@dataclass(frozen=True)
class Layout:
    rows: Axis
    columns: Axis
    tile_px: int
    pitch_mm: int

    @classmethod
    def of(cls, raster: Raster, pitch_mm: int, tile_px: int) -> "Layout":
        scale, rows, columns = raster.scale, raster.usable_rows, raster.usable_columns
        top, line_px = raster.top_line, scale.along_mm / pitch_mm
        down = (top * line_px, (top + len(rows)) * line_px)
        across = (0, len(columns) * scale.across_mm / pitch_mm)
        return cls(
            _axis(down, lambda y: y / line_px - 0.5 - top, rows, tile_px, whole_tiles=False),
            _axis(across, lambda x: scale.to_columns(x * pitch_mm), columns, tile_px, True),
            tile_px,
            pitch_mm,
        )

    @property
    def _axes(self) -> tuple[Axis, Axis]:
        return self.rows, self.columns

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.taps), len(self.columns.taps)

    @property
    def tiles_shape(self) -> tuple[int, int]:
        return len(self.rows.tile_edges) - 1, len(self.columns.tile_edges) - 1

    @property
    def road(self) -> Road:
        return self.rows.road + self.columns.road

    def tile_maxima(self, scores: Array) -> Array:
        """Reduce a pre-selector's scores to the highest in each tile."""
        for dimension, axis in enumerate(self._axes):
            edges = np.maximum(np.rint(axis.tile_edges / SCORE_PX).astype(int), 0)
            inside = scores[: edges[-1]] if dimension == 0 else scores[:, : edges[-1]]
            if self.tile_px == SCORE_PX:  # A tile for each score, so there is nothing to reduce.
                scores = inside[edges[0] :] if dimension == 0 else inside[:, edges[0] :]
            else:
                scores = np.maximum.reduceat(inside, edges[:-1], axis=dimension)
        return scores

    def origins(self, chosen: Array) -> Array:
        """Return the (row, column) on the canvas of each chosen tile's corner."""
        down, across = np.nonzero(chosen)
        corners = [self.rows.tile_edges[down], self.columns.tile_edges[across]]
        return np.column_stack(corners).astype(np.int32)

    def tiles_of(self, points: Array) -> tuple[Array, Array]:
        """Return the index of the tile that each point is in."""
        top, left = self.rows.tile_edges[0], self.columns.tile_edges[0]
        return (points[:, 0] - top) // self.tile_px, (points[:, 1] - left) // self.tile_px

    def squares_mm(self, origins: Array) -> Array:
        """Return the blocks that hold these tiles, to show to a person: (x_mm, y_mm, side_mm)."""
        side_mm = max(self.tile_px * self.pitch_mm, SHOWN_BLOCK_MM)
        blocks, most = (self.to_mm(origins) // side_mm).astype(np.int64), self.shape[1]
        rows, columns = np.divmod(np.unique(blocks @ (1, most)), most)
        return np.asarray(np.column_stack([columns, rows, np.ones_like(rows)]) * side_mm, float)

    def to_mm(self, points: Array) -> Array:
        """Turn (row, column) into (x_mm, y_mm)."""
        corner = (self.columns.origin_px + 0.5, self.rows.origin_px + 0.5)
        return np.ascontiguousarray((points[:, 1::-1] + corner) * self.pitch_mm)

    def to_canvas(self, points_mm: Array) -> Array:
        """Undo `to_mm`."""
        corner = (self.rows.origin_px + 0.5, self.columns.origin_px + 0.5)
        return np.ascontiguousarray(points_mm[:, 1::-1] / self.pitch_mm - corner)
