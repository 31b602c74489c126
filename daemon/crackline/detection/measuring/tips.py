"""Puts the tip of a distinct crack where its darkness ends.

The refiner carries a centreline on into any dark binder beyond the tip, or doubts its last few
centimetres. A faint crack keeps its traced tip, since its grey says less than the refiner does.
"""

import numpy as np

from crackline.detection.centrelines.paths import ranges
from crackline.detection.measuring.cross_profile import FLOOR, LEFT, RIGHT, WIDTH, Lines, grey_at
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

# Vertices are some 3 mm apart. Together these stay within a frame's margin.
TAIL_VERTICES, BODY_VERTICES = 20, 14
SHORTEST_TIPPED_VERTICES = BODY_VERTICES + 2
MIN_DEPTH_SHARE = 0.3  # Of the grey beside the crack.
MAX_UNEVEN_SHARE = 0.3  # The floor's standard deviation, as a share of the depth.
SHOULDER_SHARE = 0.35  # Of the width, from the centreline.
# How far the middle of a round end reaches past its shoulders, as a share of the width.
ROUND_LEAD_SHARE = 0.5 - (0.25 - SHOULDER_SHARE**2) ** 0.5
MAX_TIP_MM = 40  # How far a tip may be moved outwards.
STEP_MM = 0.5


@compiled
def _grey_across(
    pixels: Array, pitch_mm: Array, at: complex, ahead: complex, offsets_mm: Array
) -> float:
    total = 0.0
    for offset_mm in offsets_mm:
        point = at + 1j * ahead * offset_mm
        total += grey_at(pixels, point.real / pitch_mm[0], point.imag / pitch_mm[1])
    return total / len(offsets_mm)


@compiled
def _dark_mm(
    pixels: Array,
    pitch_mm: Array,
    start: complex,
    ahead: complex,
    offsets_mm: Array,
    level: float,
    reach_mm: float,
) -> float:
    """Return how far ahead the grey stays below a level, on the whole."""
    total = best = found_mm = 0.0
    for step in range(int(reach_mm / STEP_MM)):
        at = start + ahead * (step + 0.5) * STEP_MM
        total += level - _grey_across(pixels, pitch_mm, at, ahead, offsets_mm)
        if total > best:
            best, found_mm = total, (step + 1) * STEP_MM
    return found_mm


@compiled
def _median(values: Array) -> float:
    """For a few values. Numba takes seconds to compile NumPy's."""
    for value in values:
        below = above = 0
        for other in values:
            below, above = below + (other < value), above + (other > value)
        if max(below, above) <= len(values) // 2:
            break
    return float(value)


@compiled
def _direction(step: complex) -> complex:
    return step / max(abs(step), 1e-9)


@compiled
def _find_tip(pixels: Array, points_px: Array, pitch_mm: Array, dips: Array) -> tuple[int, complex]:
    """Return the last vertex to keep, and the step in mm from it to the tip, as x + iy.

    The tip of a round end is the centre of its curve, and that of a square end is its edge.
    """
    last = len(points_px) - 1
    first = max(last - TAIL_VERTICES - BODY_VERTICES, 0)
    if last - first < SHORTEST_TIPPED_VERTICES:
        return last, 0j
    body, path = dips[first : first + BODY_VERTICES], np.empty(last + 1, np.complex128)
    for n in range(last + 1):
        path[n] = complex(points_px[n, 0] * pitch_mm[0], points_px[n, 1] * pitch_mm[1])
    width_mm, floor = _median(body[:, WIDTH]), _median(body[:, FLOOR])
    side = min(_median(body[:, LEFT]), _median(body[:, RIGHT]))
    level, shoulder_mm = (side + floor) / 2, SHOULDER_SHARE * width_mm
    across_mm = np.arange(2 * int(shoulder_mm) + 1) - float(int(shoulder_mm))
    darkness = np.empty(last - first)
    for n in range(first + 1, last + 1):
        ahead = _direction(path[min(n + 1, last)] - path[n - 1])
        darkness[n - first - 1] = level - _grey_across(pixels, pitch_mm, path[n], ahead, across_mm)
    depth = side - floor
    if depth < MIN_DEPTH_SHARE * side or darkness[:BODY_VERTICES].std() > MAX_UNEVEN_SHARE * depth:
        return last, 0j

    # The centreline may veer within a width of the end, so go on straight from before there.
    dark, back = first + 1 + int(darkness.cumsum().argmax()), 1 + int(width_mm / 6)
    kept = max(dark - back, 1)
    start, ahead = path[kept], _direction(path[kept] - path[max(kept - 1 - back, 0)])
    reach_mm = abs(path[dark] - start) + max(width_mm + 3, MAX_TIP_MM)
    middle, shoulders = across_mm / 3, np.array([-1.0, -0.9, 0.9, 1.0]) * shoulder_mm
    middle_mm = _dark_mm(pixels, pitch_mm, start, ahead, middle, level, reach_mm)
    end = start + ahead * middle_mm
    inside = (
        0 <= end.real <= (pixels.shape[1] - 1) * pitch_mm[0]
        and 0 <= end.imag <= (len(pixels) - 1) * pitch_mm[1]
    )
    if middle_mm > reach_mm - 1 or not inside:  # It runs into something dark, or off the image.
        return last, 0j
    lead_mm = middle_mm - _dark_mm(pixels, pitch_mm, start, ahead, shoulders, level, reach_mm)
    tip_mm = middle_mm - min(max(lead_mm / ROUND_LEAD_SHARE, 0.0), width_mm) / 2
    return kept, ahead * max(tip_mm, 0.0)


@compiled
def _tips(
    pixels: Array, points_px: Array, pitch_mm: Array, dips: Array, ends: Array, inwards: Array
) -> tuple[Array, Array]:
    """Return how many vertices to drop at each end, and the step on to its tip.

    `inwards` is the signed number of vertices from an end to its path's other end.
    """
    dropped, steps_mm = np.empty(len(ends), np.int64), np.empty(len(ends), np.complex128)
    for n in range(len(ends)):
        last = min(abs(inwards[n]), TAIL_VERTICES + BODY_VERTICES)
        tail_px, tail = np.empty((last + 1, 2)), np.empty((last + 1, 4))
        for k in range(last + 1):
            source = ends[n] + (last - k if inwards[n] > 0 else k - last)
            tail_px[k, 0], tail_px[k, 1] = points_px[source, 0], points_px[source, 1]
            for column in range(4):
                tail[k, column] = dips[source, column]
        kept, steps_mm[n] = _find_tip(pixels, tail_px, pitch_mm[ends[n]], tail)
        dropped[n] = last - kept
    return dropped, steps_mm


def tipped(lines: Lines, pixels: Array) -> tuple[Array, Array]:
    """Return the vertices with each free end moved to the crack's tip, and where paths start."""
    paths = lines.paths
    ends = np.column_stack([paths.starts[:-1], paths.starts[1:] - 1])
    inwards = ends[:, ::-1] - ends
    free = paths.free_ends() & (paths.sizes > SHORTEST_TIPPED_VERTICES)[:, None]
    dropped, steps_mm = np.zeros_like(ends), np.zeros(ends.shape, complex)
    dropped[free], steps_mm[free] = _tips(
        pixels, lines.points_px, lines.pitch_mm, lines.dips, ends[free], inwards[free]
    )
    nothing_left = dropped.sum(axis=1) >= paths.sizes - 1
    dropped[nothing_left] = steps_mm[nothing_left] = 0
    # A tip is a copy of the last vertex that is kept, moved on by its step.
    ends, added = ends + dropped * (1, -1), steps_mm != 0
    sizes = ends[:, 1] - ends[:, 0] + 1 + added.sum(axis=1)
    sources = ranges(ends[:, 0] - added[:, 0], sizes).clip(*ends.repeat(sizes, axis=0).T)
    vertices, starts = lines.vertices()[sources], np.append(0, np.cumsum(sizes))
    tips = np.column_stack([starts[:-1], starts[1:] - 1])
    vertices[tips, 0] += steps_mm.real
    vertices[tips, 1] += steps_mm.imag
    return vertices, starts
