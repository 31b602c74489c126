"""The lane network's inputs: each pixel against the road near it, and each cell against more.

Sums are taken down and then across, in the order that the CUDA kernels take them.
"""

import math

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled
from crackline_kernels.features import byte

CELL_PX = 8
DARK_GREY = 4.0  # Keeps black from being all noise.
LEAST_CONTRAST, MOST_CONTRAST = 0.008, 0.12
MOST_DETAIL = 6.0
DETAIL_STEPS, TONE_STEPS, CONTRAST_STEPS = 21.0, 12.0, 48.0  # Of a byte, to a unit.
TONE_GAIN, CONTRAST_GAIN = 8.0, 20.0


@compiled
def _root(grey: np.uint8) -> np.float32:
    return np.float32(np.sqrt(np.float32(grey) + np.float32(DARK_GREY)))


@compiled
def _total(values: Array, start: int, stop: int) -> np.float32:
    total = np.float32(0)
    for n in range(np.uint64(start), np.uint64(stop)):
        total += values[n]
    return total


@compiled
def root_means(grey: Array, cells: Array) -> None:
    """Fill `cells` with the mean square root of their grey."""
    sums = np.empty(grey.shape[1], np.float32)
    for row in range(len(cells)):
        sums[:] = 0
        for y in range(row * CELL_PX, (row + 1) * CELL_PX):
            for x in range(len(sums)):
                sums[x] += _root(grey[y, x])
        for x in range(cells.shape[1]):
            cells[row, x] = _total(sums, x * CELL_PX, (x + 1) * CELL_PX) / np.float32(CELL_PX**2)


@compiled
def box_means(plane: Array, reach: int, means: Array) -> None:
    """Average `plane` within `reach` of each cell of `means`, which may be coarser."""
    step, sums = len(plane) // len(means), np.empty(plane.shape[1], np.float32)
    for row in range(len(means)):
        top, bottom = max(row - reach, 0) * step, min((row + reach + 1) * step, len(plane))
        sums[:] = 0
        for y in range(top, bottom):
            for x in range(len(sums)):
                sums[x] += plane[y, x]
        for x in range(means.shape[1]):
            left, right = max(x - reach, 0) * step, min((x + reach + 1) * step, len(sums))
            means[row, x] = _total(sums, left, right) / np.float32((bottom - top) * (right - left))


@compiled
def _between(at: int, per_step: np.float32, size: int) -> tuple[int, int, np.float32]:
    position = max((np.float32(at) + np.float32(0.5)) * per_step - np.float32(0.5), np.float32(0))
    first = int(position)
    return first, min(first + 1, size - 1), position - np.float32(first)


@compiled
def blend(plane: Array, inverts: bool, enlarged: Array) -> None:
    """Enlarge `plane`, or its reciprocal, bilinearly."""
    per_step = np.float32(len(plane)) / np.float32(len(enlarged))
    wide = np.empty((len(plane), enlarged.shape[1]), np.float32)
    for x in range(wide.shape[1]):
        left, right, share = _between(x, per_step, plane.shape[1])
        for y in range(len(plane)):
            a, b = plane[y, np.uint64(left)], plane[y, np.uint64(right)]
            if inverts:
                a, b = np.float32(1) / a, np.float32(1) / b
            wide[y, x] = a + (b - a) * share
    for y in range(len(enlarged)):
        top, bottom, share = _between(y, per_step, len(plane))
        upper, lower = wide[top], wide[bottom]
        for x in range(len(upper)):
            enlarged[y, x] = upper[x] + (lower[x] - upper[x]) * share


@compiled
def _repeat(values: Array, out: Array) -> None:
    times = len(out) // len(values)
    for copy in range(times):
        for n in range(len(values)):
            out[np.uint64(n * times + copy)] = values[n]


@compiled
def roughness(grey: Array, inverse: Array, cells: Array) -> None:
    """Fill `cells` with their mean detail. `inverse` is one over the level of each 4 x 4 pixels."""
    half, one, most = CELL_PX // 2, np.float32(1), np.float32(MOST_CONTRAST)
    sums, scales = np.empty((2, grey.shape[1] // 2), np.float32)
    for row in range(len(cells)):
        sums[:] = 0
        for y in range(row * CELL_PX, (row + 1) * CELL_PX, 2):
            if y % 4 == 0:
                _repeat(inverse[y // 4], scales)
            for x in range(len(sums)):
                sums[x] += min(abs(_root(grey[y, 2 * x]) * scales[x] - one), most)
        for x in range(cells.shape[1]):
            cells[row, x] = _total(sums, x * half, (x + 1) * half) / np.float32(half**2)


@compiled
def detail(grey: Array, inverse: Array, contrast: Array, rim: int, image: Array) -> None:
    """Fill what is inside the rim of `image` with each pixel's detail, over its cell's contrast."""
    one, most = np.float32(1), np.float32(MOST_DETAIL)
    scales, gains = np.empty((2, grey.shape[1]), np.float32)
    for y in range(len(grey)):
        if y % 4 == 0:
            _repeat(inverse[y // 4], scales)
        if y % CELL_PX == 0:
            _repeat(contrast[y // CELL_PX], gains)
            for x in range(len(gains)):
                gains[x] = one / (gains[x] + np.float32(LEAST_CONTRAST))
        out = image[rim + y, rim:]
        for x in range(len(scales)):
            value = (_root(grey[y, x]) * scales[x] - one) * gains[x]
            out[x] = byte(min(max(value, -most), most), DETAIL_STEPS)


@compiled
def tone(cells: Array, broad: Array, contrast: Array, rim: int, image: Array) -> None:
    """Fill the two channels inside the rim of `image`: each cell's level, and its contrast."""
    for y in range(len(cells)):
        for x in range(cells.shape[1]):
            level = TONE_GAIN * math.log(np.float64(cells[y, x] / broad[y, x]))
            rough = np.float32(CONTRAST_GAIN) * (contrast[y, x] + np.float32(LEAST_CONTRAST))
            image[rim + y, rim + x, 0] = byte(np.float32(level), TONE_STEPS)
            image[rim + y, rim + x, 1] = byte(rough, CONTRAST_STEPS)
