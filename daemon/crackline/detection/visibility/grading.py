"""Grades each cell of a frame, and turns the grades into gaps and unseen areas."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import get_args

import cv2
import numpy as np

from crackline.core.road import Frame, Gap, UnseenArea, UnseenCause, runs
from crackline.detection.imaging.raster import Raster
from crackline.detection.settings import ImagerySettings
from crackline.detection.visibility.finest import FINEST_PX, NOISE, Symptoms
from crackline.detection.visibility.strips import Strips, strip_count
from crackline.detection.visibility.texture import (
    CELL_MM,
    Texture,
    cell_rows,
    cells_at,
    window_sums,
)
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled
from crackline_kernels.workspace import Device

CAUSES: tuple[UnseenCause, ...] = get_args(UnseenCause)
SEEN, BLACK, SATURATED, BLANK, BLURRED, NOISY = range(1 + len(CAUSES))
# Rows and strips of cells. A fault on the lens is long, and one of the lamp is wide.
WINDOWS = ((5, 1), (1, 7))
MIN_WINDOW_PX = 400  # Of the binned image. Fewer say little about the texture.
SATURATED_SHARE, GLARE_SHARE = 0.2, 0.04  # Of a cell: to hide a crack, and to mimic one.
DEAD_COLUMNS_SHARE = 0.2
MIN_SEEN_SHARE = 0.5  # Of a row. With less, the picture is at fault whatever lies on the road.
FINEST_QUANTILE = 0.8
_AROUND = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Visibility:
    """A grid of cells that are fixed to the road."""

    first_cell: int
    line_cells: Array  # The row of the grid that each of the frame's lines is in.
    edges_mm: Array
    finest_mm: Array
    faults: Array
    beside_glare: Array  # The grey of the road itself where there is glare near, and else 0.
    blur_mm: Array  # For each strip.

    @property
    def shows_road(self) -> bool:
        return bool(((self.faults == SEEN) | (self.faults >= BLURRED)).any())

    def cells_of(self, points_mm: Array) -> Array:
        """Return each point's index into the flattened grids."""
        rows = cells_at(points_mm[:, 1]) - self.first_cell
        strips = cells_at(points_mm[:, 0])
        return np.ravel_multi_index((rows, strips), self.faults.shape, "clip")

    def allowing(self, is_smooth: Callable[[Array], Array]) -> "Visibility":
        """Count cells as seen that lack texture only because of what lies on the road there."""
        seen = self.faults == SEEN
        judged = seen.mean(axis=1, keepdims=True) >= MIN_SEEN_SHARE
        doubted = np.argwhere(judged & ((self.faults == BLURRED) | (self.faults == NOISY)))
        if not len(doubted):
            return self
        centres_mm = np.ascontiguousarray(doubted[:, ::-1] + (0.5, self.first_cell + 0.5)) * CELL_MM
        smooth = tuple(doubted[is_smooth(centres_mm)].T)
        faults, finest_mm = self.faults.copy(), self.finest_mm.copy()
        faults[smooth], finest_mm[smooth] = SEEN, np.median(finest_mm[seen])
        return replace(self, faults=faults, finest_mm=finest_mm)

    def read_at(self, pitch_mm: float) -> "Visibility":
        """Allow for a frame that is read in coarser pixels than its own."""
        return replace(self, finest_mm=np.maximum(self.finest_mm, FINEST_PX * pitch_mm))

    def finest_at(self, points_mm: Array) -> Array:
        return np.asarray(self.finest_mm.take(self.cells_of(points_mm)))

    def blur_at(self, points_mm: Array) -> Array:
        return self.blur_mm.take(cells_at(points_mm[:, 0]), mode="clip")

    def of_frame(
        self, frame: Frame, dead: list[Gap], settings: ImagerySettings
    ) -> tuple[list[Gap], list[UnseenArea], Array]:
        """Return the gaps, unseen areas and finest cracks of a frame's own lines."""
        gaps = frame.own_gaps(dead)
        rows = self.line_cells[frame.lines_before :][: frame.lines].copy()
        for gap in gaps:
            rows[gap.first_line - frame.first_line :][: gap.lines] = -1
        lost = (self.faults != SEEN).mean(axis=1) > settings.max_unusable_width_share
        for start, stop in runs(lost[rows] & (rows >= 0)).tolist():
            counts = np.bincount(self.faults[rows[start] : rows[stop - 1] + 1].ravel())
            cause = CAUSES[int(counts[1:].argmax())]
            gaps.append(Gap(frame.first_line + start, stop - start, cause))
            rows[start:stop] = -1
        gaps.sort(key=lambda gap: gap.first_line)
        return gaps, self._unseen(rows, frame.first_line), self._finest(np.unique(rows[rows >= 0]))

    def _unseen(self, rows: Array, first_line: int) -> list[UnseenArea]:
        """Return rectangles, each as long as its strips keep the same fault."""
        if not self.faults.any():
            return []
        areas, begun = [], dict[tuple[int, int, int], int]()
        for line in [*np.flatnonzero(np.diff(rows, prepend=-2)).tolist(), len(rows)]:
            here = (
                _stretches(self.faults[rows[line]]) if line < len(rows) and rows[line] >= 0 else []
            )
            for left, right, fault in [each for each in begun if each not in here]:
                start = begun.pop((left, right, fault))
                left_mm, right_mm = self.edges_mm[[left, right]].tolist()
                cause = CAUSES[fault - 1]
                areas.append(UnseenArea(first_line + start, line - start, left_mm, right_mm, cause))
            begun = dict.fromkeys(here, line) | begun
        return sorted(areas, key=lambda area: (area.first_line, area.left_mm))

    def _finest(self, rows: Array) -> Array:
        seen = self.faults[rows] == SEEN
        ordered = np.sort(np.where(seen, self.finest_mm[rows], np.nan), axis=0)
        ordered = np.vstack([ordered, np.full(seen.shape[1], np.nan)])
        finest_mm = ordered[
            (FINEST_QUANTILE * seen.sum(axis=0)).astype(int), np.arange(seen.shape[1])
        ]
        strips = np.arange(math.ceil(self.edges_mm[-1] / CELL_MM))
        return np.asarray(finest_mm.take(strips, mode="clip"))


def _stretches(faults: Array) -> list[tuple[int, int, int]]:
    if not faults.any():
        return []
    edges = np.flatnonzero(np.diff(faults, prepend=-1, append=-1)).tolist()
    return [(a, b, int(faults[a])) for a, b in pairwise(edges) if faults[a]]


@compiled
def _cell_means(per_line: Array, usable_rows: Array, line_cells: Array) -> tuple[Array, Array]:
    """Return each cell's mean over its usable lines, and how many those are."""
    means = np.zeros((line_cells[-1] + 1, per_line.shape[1]), np.float32)
    lines = np.zeros((len(means), 1), np.float32)
    for line in range(len(per_line)):
        if usable_rows[line]:
            row = np.uint64(line_cells[line])
            lines[row, 0] += 1
            for strip in range(means.shape[1]):
                means[row, strip] += per_line[line, strip]
    for cell in range(len(means)):
        for strip in range(means.shape[1]):
            means[cell, strip] /= max(lines[cell, 0], np.float32(1))
    return means, lines


def _strip_means(per_column: Array, edges: Array) -> Array:
    sums = np.append(0, np.cumsum(per_column))
    return np.asarray(np.diff(sums[edges]) / np.maximum(np.diff(edges), 1), np.float32)


def _beside(glare: Array, grey: Array) -> Array:
    near = cv2.dilate(glare, _AROUND) > GLARE_SHARE
    if not near.any():
        return np.zeros_like(grey)
    clear = np.maximum(1 - glare, 0.01)
    road = np.where(clear > 0.3, (grey - 255 * glare) / clear, 255).astype(np.float32)
    # Glare brightens more than it saturates, so the darker cells around are the better guide.
    return np.asarray(near * np.maximum(cv2.erode(cv2.medianBlur(road, 3), _AROUND), 1))


def symptoms_in(
    window: tuple[int, int], fine: Texture, binned: Texture, grey: Array
) -> tuple[Symptoms, Array]:
    """Return the symptoms in a window around each cell, and how many binned pixels show them."""
    changes, counts = binned.within(window)
    level = window_sums(grey * binned.counts, window) / counts
    bin_px = binned.pixel_mm2 / fine.pixel_mm2
    return Symptoms.of(fine.within(window)[0], changes, bin_px, level), counts


def textures(
    device: Device, raster: Raster, binned: Raster
) -> Callable[[], tuple[Texture, Texture]]:
    """Start the device on a frame's fine and coarse textures. The result waits for them."""
    line_cells = cell_rows(raster.top_line, len(raster.usable_rows), raster.scale.along_mm)
    cells = range(line_cells[0], line_cells[-1] + 1)
    count = strip_count(raster.scale, raster.pixels.shape[1])
    fine = Texture.start(device, raster, cells, count)
    coarse = fine if binned is raster else Texture.start(device, binned, cells, count)
    return lambda: (fine(), coarse())


def grade(
    strips: Strips, raster: Raster, fine: Texture, coarse: Texture, settings: ImagerySettings
) -> Visibility:
    line_cells = cell_rows(raster.top_line, len(raster.usable_rows), raster.scale.along_mm)
    scale, count, first_cell = raster.scale, len(strips.edges) - 1, int(line_cells[0])
    line_cells -= first_cell
    grey, lines = _cell_means(strips.grey, raster.usable_rows, line_cells)
    grey -= _strip_means(raster.darks, strips.edges)
    finest_mm, faults = np.zeros(grey.shape, np.float32), np.zeros(grey.shape, np.uint8)
    for window in WINDOWS:
        symptoms, pixels = symptoms_in(window, fine, coarse, grey)
        widths_mm = symptoms.widths_mm()
        total_mm = widths_mm.sum(axis=0).max(axis=0)
        worse = (total_mm > finest_mm) & (pixels >= min(MIN_WINDOW_PX, pixels.max()))
        causes = np.where(widths_mm[NOISE, 0] > total_mm / 2, NOISY, BLURRED)
        faults[worse] = np.where(symptoms.blank, BLANK, causes)[worse]
        finest_mm[worse] = total_mm[worse]
    read = (lines > 0) & (finest_mm > 0)
    faults[(finest_mm <= settings.unseen_above_mm) | ~read] = SEEN
    faults[read & (grey < settings.black_below_grey)] = BLACK
    faults[:, _strip_means(~raster.usable_columns, strips.edges) > DEAD_COLUMNS_SHARE] = BLACK
    glare = _cell_means(strips.saturated, raster.usable_rows, line_cells)[0]
    faults[glare > SATURATED_SHARE] = SEEN
    # The texture of a cell that a fault covers in part is that of its other part.
    faults = np.where(faults, faults, cv2.dilate(faults, _AROUND))
    faults[glare > SATURATED_SHARE] = SATURATED
    faults[~read & (faults == SEEN)] = BLANK
    finest_mm = np.maximum(finest_mm, FINEST_PX * max(scale.across_mm, scale.along_mm))
    faults[(finest_mm > settings.unseen_above_mm) & (faults == SEEN)] = BLURRED
    edges_mm = np.append(np.arange(count) * CELL_MM, len(raster.usable_columns) * scale.across_mm)
    return Visibility(
        first_cell, line_cells, edges_mm, finest_mm, faults, _beside(glare, grey), fine.blur_mm()
    )
