"""Lays B's cracks on A's to a few centimetres, following each driver's wander.

Each short window of road scores every shift by the length of crack that it matches. The shifts
that are chosen match the most in all, at a cost for each change from one window to the next.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from crackline.compare.alignment import Alignment
from crackline.core.arrays import add_at
from crackline.core.progress import Advance
from crackline.rating.rated_lane import Run
from crackline.rating.sharing import in_order
from crackline.rating.steps import Steps
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

CELL_MM, NEAR_MM = 25.0, 70.0
WINDOW_CELLS, BLOCK_WINDOWS, CONTEXT_WINDOWS = 80, 50, 8
ACROSS_CELLS = 40  # How far a driver's line may differ.
ALONG_CELLS, UNCONFIRMED_ALONG_CELLS = 20, 240  # The second is the error of GNSS or chainage.
COST_PER_MM = 1.0  # A change of shift must match this much more crack, if the windows adjoin.
MIN_MATCHED_MM = 100.0


@dataclass(frozen=True)
class Registration:
    """Maps places, which are x_mm + 1j * y_mm, between the runs."""

    alignment: Alignment
    knots_mm: Array  # Along A.
    shifts_mm: Array  # What to add to an aligned place of B.

    def _shift(self, y_mm: Array) -> Array:
        return np.asarray(np.interp(y_mm, self.knots_mm, self.shifts_mm))

    def to_a(self, places: Array) -> Array:
        aligned = places.real + 1j * self.alignment.to_a(places.imag)
        return np.asarray(aligned + self._shift(aligned.imag))

    def to_b(self, places: Array) -> Array:
        aligned = places - self._shift(places.imag - self._shift(places.imag).imag)
        return np.asarray(aligned.real + 1j * self.alignment.to_b(aligned.imag))

    def along_a(self, b_mm: Array) -> Array:
        return self.to_a(1j * b_mm).imag

    def along_b(self, a_mm: Array) -> Array:
        return self.to_b(1j * a_mm).imag

    def moved(self, steps: Steps) -> Steps:
        return replace(steps, start=self.to_a(steps.start), stop=self.to_a(steps.stop))


def steps_on(run: Run, ends_mm: Array) -> tuple[Steps, Steps]:
    """Return the open and the sealed cracks of every frame that overlaps a stretch."""
    lines = range(math.floor(ends_mm[0] / run.along_mm), math.ceil(ends_mm[1] / run.along_mm))
    return run.steps(lines), run.steps(lines, "sealed")


def _by_lane(a: Run, b: Run, alignment: Alignment) -> Registration:
    """Where both runs saw the lane's paint, it shows how far apart they drove."""
    a_mm, b_mm = a.lane.y_mm, alignment.to_b(a.lane.y_mm)
    both = (a.lane.lines_seen > 0) & (np.interp(b_mm, b.lane.y_mm, b.lane.lines_seen) >= 1)
    if not both.any():
        return Registration(
            alignment, a_mm[:1], np.array([a.lane.scanned_mm - b.lane.scanned_mm]) / 2
        )
    return Registration(
        alignment, a_mm[both], (a.lane.centre_mm(a_mm) - b.lane.centre_mm(b_mm))[both]
    )


def _lengths(steps: Steps, corner: complex, shape: tuple[int, int]) -> Array:
    """Return the length of crack in each cell of a grid."""
    places = np.concatenate([steps.start + (steps.stop - steps.start) * at for at in (0.25, 0.75)])
    cells = (places - corner) / CELL_MM
    row, column = np.floor([cells.imag, cells.real]).astype(int)
    inside = (row >= 0) & (row < shape[0]) & (column >= 0) & (column < shape[1])
    grid = np.zeros(shape, np.float32)
    add_at(
        grid, (row[inside], column[inside]), np.tile(steps.length_mm / 2, 2)[inside].astype("f4")
    )
    return grid


@compiled
def _correlate(near: Array, lengths: Array, scores: Array) -> None:
    """Few cells hold any crack, so adding up their shares is quicker than a transform."""
    for row in range(lengths.shape[0]):
        for column in range(lengths.shape[1]):
            length_mm = lengths[row, column]
            if length_mm > 0:
                for ahead in range(scores.shape[0]):
                    totals, nearness = scores[ahead], near[row + ahead, column:]
                    for aside in range(len(totals)):
                        totals[aside] += length_mm * nearness[aside]


def _scores(
    a: Run, b: Run, rough: Registration, start_mm: float, windows: int, along: int
) -> Iterator[tuple[int, Array]]:
    """Yield each window that could match, with the length that it matches at each shift."""
    rows, columns = windows * WINDOW_CELLS, math.ceil(a.lane.scanned_mm / CELL_MM)
    ends_mm = start_mm + CELL_MM * np.array([-along, rows + along])
    (a_open, a_sealed), (b_open, b_sealed) = (
        steps_on(a, ends_mm),
        steps_on(b, rough.along_b(ends_mm)),
    )
    theirs = _lengths(rough.moved(b_open + b_sealed), 1j * start_mm, (rows, columns))
    corner, shape = (
        complex(-ACROSS_CELLS * CELL_MM, ends_mm[0]),
        (rows + 2 * along, columns + 2 * ACROSS_CELLS),
    )
    sound = (_lengths(a_open + a_sealed, corner, shape) == 0).astype(np.uint8)
    for window, top in enumerate(range(0, rows, WINDOW_CELLS)):
        own, ours = theirs[top : top + WINDOW_CELLS], sound[top : top + WINDOW_CELLS + 2 * along]
        if own.sum() >= MIN_MATCHED_MM and not ours.all():
            near = (1 - cv2.distanceTransform(ours, cv2.DIST_L2, 3) * (CELL_MM / NEAR_MM)).clip(0)
            _correlate(near, own, scores := np.zeros((2 * along + 1, 2 * ACROSS_CELLS + 1), "f4"))
            yield window, scores


@compiled
def _spread_down(totals: Array, cost: float) -> None:
    """Give each row the best of any row's total, less the cost of moving from there."""
    for row in range(1, len(totals)):
        for column in range(totals.shape[1]):
            totals[row, column] = max(totals[row, column], totals[row - 1, column] - cost)
    for row in range(len(totals) - 2, -1, -1):
        for column in range(totals.shape[1]):
            totals[row, column] = max(totals[row, column], totals[row + 1, column] - cost)


def _best_within_reach(totals: Array, cost: float) -> Array:
    for _ in range(2):
        _spread_down(totals := totals.T.copy(), cost)
    return totals


def _best_shifts(scored: list[tuple[int, Array]], along: int) -> Iterator[tuple[int, complex]]:
    """Yield the shift of each window that matches, last first, by Viterbi's algorithm."""
    rows, columns = np.ogrid[-along : along + 1, -ACROSS_CELLS : ACROSS_CELLS + 1]
    # Wander is a random walk, so a change costs less after a longer way.
    gaps = [later - earlier for (earlier, _), (later, _) in pairwise(scored)]
    costs = [
        COST_PER_MM * CELL_MM / math.sqrt(gap) for gap in (BLOCK_WINDOWS, *gaps, BLOCK_WINDOWS)
    ]
    total, totals = -costs[0] * (np.abs(rows) + np.abs(columns)).astype(np.float32), []
    for (_, scores), cost in zip(scored, costs[1:], strict=False):
        totals.append(total + scores)
        total = _best_within_reach(totals[-1], cost)
    row = column = 0
    for (window, scores), total, cost in zip(scored[::-1], totals[::-1], costs[::-1], strict=False):
        reached = total - cost * (np.abs(rows - row) + np.abs(columns - column))
        best = np.unravel_index(reached.argmax(), reached.shape)
        row, column = int(best[0]) - along, int(best[1]) - ACROSS_CELLS
        if scores[best] >= MIN_MATCHED_MM:
            yield window, CELL_MM * complex(column, row)


def register(
    a: Run, b: Run, alignment: Alignment, ends_mm: Array, advance: Advance
) -> Registration:
    rough, window_mm = _by_lane(a, b, alignment), WINDOW_CELLS * CELL_MM
    along = ALONG_CELLS if alignment.method == "cracks" else UNCONFIRMED_ALONG_CELLS

    def block(first: int) -> dict[float, complex]:
        start_mm = ends_mm[0] + (first - CONTEXT_WINDOWS) * window_mm
        scored = list(_scores(a, b, rough, start_mm, BLOCK_WINDOWS + 2 * CONTEXT_WINDOWS, along))
        return {
            start_mm + (window + 0.5) * window_mm: shift_mm
            for window, shift_mm in _best_shifts(scored, along)
            if 0 <= window - CONTEXT_WINDOWS < BLOCK_WINDOWS
        }

    found: dict[float, complex] = {}
    firsts = range(0, math.ceil(np.ptp(ends_mm) / window_mm), BLOCK_WINDOWS)
    for _, shifts in in_order((a, b), block, firsts, advance):
        found.update(shifts)
    if not found:
        return rough
    matched_mm = sorted(found)
    knots_mm = np.union1d(rough.knots_mm, matched_mm)
    shifts_mm = np.interp(knots_mm, matched_mm, [found[at_mm] for at_mm in matched_mm])
    shifts_mm += np.interp(knots_mm, rough.knots_mm, rough.shifts_mm)
    return Registration(alignment, knots_mm, shifts_mm)
