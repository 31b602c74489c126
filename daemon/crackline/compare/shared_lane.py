"""Lays two runs' lanes on the same strip of road, where paint does not do so already.

Without paint, a lane is a fixed part of the image, so it moves with the driver's line.
"""

from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from crackline.compare.alignment import Alignment
from crackline.core.arrays import add_at, ratio
from crackline.rating.lane_edges import LaneEdges
from crackline.rating.rated_lane import Run
from crackline.rating.sharing import in_order
from crackline_kernels.array import Array

ROW_MM, WINDOW_ROWS = 500.0, 20  # A row is longer than the error of the alignment.
BIN_MM, BINS, REACH_BINS = 25.0, 320, 40
MIN_CORRELATION, MAX_RIVAL, PEAK_BINS = 0.4, 0.85, 4
MAX_JUMP_MM = 150.0  # From the windows on either side. More is a chance match.


def _detail(run: Run, alignment: Alignment | None, ends_mm: Array) -> Array:
    """Return how the cracking changes across the road, by A's rows and from the image's centre."""
    first, stop = (alignment.to_b(ends_mm) if alignment else ends_mm) / run.along_mm
    lines = range(int(first), int(stop) + 1)
    steps = run.steps(lines) + run.steps(lines, "sealed")
    x_mm, y_mm = steps.middle.real - run.lane.scanned_mm / 2, steps.middle.imag
    row = np.floor(((alignment.to_a(y_mm) if alignment else y_mm) - ends_mm[0]) / ROW_MM)
    column = np.floor(x_mm / BIN_MM) + BINS // 2
    grid = np.zeros((WINDOW_ROWS * int(np.ceil(np.ptp(ends_mm) / ROW_MM / WINDOW_ROWS)), BINS))
    own = (row >= 0) & (row < len(grid)) & (column >= 0) & (column < BINS)
    add_at(grid, (row[own].astype(int), column[own].astype(int)), steps.length_mm[own])
    level = np.sqrt(grid, dtype=np.float32)
    fine, broad = (cv2.GaussianBlur(level, (0, 1), bins) for bins in (1, 4))
    return np.asarray(fine - broad).reshape(-1, WINDOW_ROWS, BINS)


def _matches(a: Run, b: Run, alignment: Alignment, ends_mm: Array) -> Array:
    """Return two rows: the middle of each window that matches, and how far right A has it."""
    ours, theirs = _detail(a, None, ends_mm), _detail(b, alignment, ends_mm)
    shifts = np.arange(-REACH_BINS, REACH_BINS + 1)
    products = np.fft.irfft((np.fft.rfft(ours) * np.fft.rfft(theirs).conj()).sum(axis=1))
    energies = np.square(ours).sum(axis=(1, 2)) * np.square(theirs).sum(axis=(1, 2))
    scores = np.nan_to_num(ratio(products[:, shifts], np.sqrt(energies)[:, None]))
    best, peak = shifts[scores.argmax(axis=1)], scores.max(axis=1)
    rival = (scores * (np.abs(shifts - best[:, None]) > PEAK_BINS)).max(axis=1)
    window = np.flatnonzero((peak >= MIN_CORRELATION) & (rival <= MAX_RIVAL * peak))
    right_mm = BIN_MM * best[window] + (a.lane.scanned_mm - b.lane.scanned_mm) / 2
    return np.array([ends_mm[0] + (window + 0.5) * WINDOW_ROWS * ROW_MM, right_mm])


def _painted(lane: LaneEdges, y_mm: Array) -> Array:
    return np.asarray(np.interp(y_mm, lane.y_mm, lane.lines_seen) > 0.5)


def _shared(own: LaneEdges, other: LaneEdges, there_mm: Array, right_mm: Array) -> LaneEdges:
    """A painted lane holds for both runs. Otherwise they have what their two lanes share."""
    theirs = np.array(other.edges_mm(there_mm)) + right_mm
    overlap = np.maximum(own.left_mm, theirs[0]), np.minimum(own.right_mm, theirs[1])
    edges_mm = np.select(
        [own.lines_seen > 0, _painted(other, there_mm)],
        [np.array([own.left_mm, own.right_mm]), theirs],
        np.array(overlap),
    )
    return replace(own, left_mm=edges_mm[0], right_mm=edges_mm[1])


def shared_lanes(a: Run, b: Run, alignment: Alignment) -> tuple[LaneEdges, LaneEdges]:
    """Only cracks can show how far apart the drivers were, so without any the lanes stand."""
    in_b_mm, in_a_mm = alignment.to_b(a.lane.y_mm), alignment.to_a(b.lane.y_mm)
    unpainted_mm = a.lane.y_mm[(a.lane.lines_seen == 0) | ~_painted(b.lane, in_b_mm)]
    edges_mm = [*(chunk.start * a.along_mm for chunk in a.chunk_lines), a.ends_mm[1]]
    stretches = [np.array(e) for e in pairwise(edges_mm) if np.ptp(unpainted_mm.searchsorted(e))]
    if alignment.method != "cracks" or not stretches:
        return a.lane, b.lane
    found = in_order((a, b), lambda ends_mm: _matches(a, b, alignment, ends_mm), stretches)
    y_mm, right_mm = np.hstack([matches for _, matches in found])
    if not len(y_mm):
        return a.lane, b.lane
    around = np.pad(right_mm, 1, "reflect")
    usual_mm = np.median([around[:-2], right_mm, around[2:]], axis=0)
    right_mm = np.where(np.abs(right_mm - usual_mm) <= MAX_JUMP_MM, right_mm, usual_mm)
    return (
        _shared(a.lane, b.lane, in_b_mm, np.interp(a.lane.y_mm, y_mm, right_mm)),
        _shared(b.lane, a.lane, in_a_mm, -np.interp(in_a_mm, y_mm, right_mm)),
    )
