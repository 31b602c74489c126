"""How the grey changes over short distances in each cell, which shows blur and noise.

The pavement's own texture is the test pattern. Noise adds the same change at every distance, so
it drops out of the differences between distances, and blur moves the change to longer ones.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crackline.core.road import FINEST_STRIP_MM
from crackline.detection.imaging.raster import Raster
from crackline.detection.visibility.strips import lag_px, strip_edges
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled
from crackline_kernels.imagery import LAGS
from crackline_kernels.workspace import Device

CELL_MM = FINEST_STRIP_MM
SAMPLE_EVERY_MM = 4
# How the change grows from one lag to two, over its growth from two to four, for a pavement whose
# finest grain is one lag across, under each blur.
_BLUR_LAGS = np.array([4, 3, 2, 1.5, 1, 0.75, 0.5, 0.25, 0])
_CHANGES = -np.expm1(-np.square(LAGS) / (4 * (1 + _BLUR_LAGS[:, None] ** 2)))
_GROWTHS = np.divide(*np.diff(_CHANGES).T)


def cells_at(places_mm: Array) -> Array:
    return np.asarray(np.floor(places_mm / CELL_MM), int)  # `//` is ten times as slow on floats.


def cell_rows(top_line: int, lines: int, along_mm: float) -> Array:
    """Return the row of cells that each line is in. Cells are fixed to the road."""
    return cells_at((np.arange(lines) + (top_line + 0.5)) * along_mm)


@dataclass(frozen=True)
class Texture:
    sums: Array  # Of half the squared change, by direction (across, along), lag and cell.
    counts: Array  # Of the pixels behind each cell's sums.
    pixel_mm2: float

    @classmethod
    def start(
        cls, device: Device, raster: Raster, cells: range, strips: int
    ) -> Callable[[], "Texture"]:
        """Start the device on it. The result waits for it."""
        scale, usable = raster.scale, raster.usable_rows
        across, along = lag_px(scale.across_mm), lag_px(scale.along_mm)
        reach, lines = LAGS[-1] * along, raster.top_line + np.arange(len(usable))
        unusable = np.append(0, np.cumsum(~usable))
        rows = np.flatnonzero(unusable[reach + 1 :] == unusable[: -reach - 1])
        rows = rows[lines[rows] % max(round(SAMPLE_EVERY_MM / scale.along_mm), 1) == 0]
        in_cell = cell_rows(raster.top_line, len(usable), scale.along_mm)[rows] - cells.start
        edges = strip_edges(scale, raster.pixels.shape[1], strips)
        sums = device.zeros((2, len(LAGS), len(cells), strips), np.int32)
        listed = device.table(np.column_stack([rows, in_cell]).astype(np.int32))
        device.cell_changes(raster.pixels, listed, device.table(edges), across, along, sums)
        fetched = device.fetch(sums)

        def finish() -> Texture:
            halves = fetched().astype(np.float32) / 2
            # The last pixels of a line have none to their right.
            short = np.minimum(edges, edges[-1] - across * np.array(LAGS)[:, None])
            halves[0] *= (np.diff(edges) / np.maximum(np.diff(short), 1))[:, None]
            counts = np.outer(np.bincount(in_cell, minlength=len(cells)), np.diff(edges))
            return cls(halves, counts.astype(np.float32), scale.across_mm * scale.along_mm)

        return finish

    def within(self, window: tuple[int, int]) -> tuple[Array, Array]:
        """Return the mean change in a window of cells around each, and the pixels behind it."""
        counts = np.maximum(window_sums(self.counts, window), 1)
        return window_sums(self.sums, window) / counts, counts

    def blur_mm(self) -> Array:
        """Return the standard deviation of the lens's blur in each strip, in its sharper way."""
        one, two, four = np.moveaxis(window_sums(self.sums.sum(axis=2), (1, 3)), 1, 0)
        growth = ((two - one) / np.maximum(four - two, 1e-3 * one + 1e-3)).max(axis=0)
        blur_lags = np.interp(growth, _GROWTHS, _BLUR_LAGS)
        return np.asarray(blur_lags * max(self.pixel_mm2**0.5, 1))


@compiled
def _window_sums(planes: Array, down: int, across: int) -> Array:
    sums, (count, rows, strips) = np.zeros(planes.shape, np.float32), planes.shape
    padded = np.empty(strips + 2 * across, np.float32)
    for n in range(count):
        for row in range(rows):
            padded[:] = 0
            for other in range(max(row - down, 0), min(row + down + 1, rows)):
                for strip in range(strips):
                    padded[np.uint64(across + strip)] += planes[n, np.uint64(other), strip]
            for step in range(2 * across + 1):
                for strip in range(strips):
                    sums[n, row, strip] += padded[step + strip]
    return sums


def window_sums(cells: Array, window: tuple[int, int]) -> Array:
    """Sum (rows, strips) of cells around each, along the last two axes."""
    planes = np.ascontiguousarray(cells, np.float32).reshape(-1, *cells.shape[-2:])
    return _window_sums(planes, window[0] // 2, window[1] // 2).reshape(cells.shape)
