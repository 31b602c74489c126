"""Finds the parts of each line that do not show pavement."""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

USABLE, BLACK, SATURATED, BLANK, FLAT = range(5)
FLAT_SHARE = 0.125  # Of the least texture. Not even sensor noise is left.


@compiled
def _total(pixels: Array, start: int, stop: int) -> int:
    total = np.int32(0)
    for x in range(np.uint64(start), np.uint64(stop)):  # Unsigned, so that it vectorises.
        total = np.int32(total + pixels[x])
    return int(total)


@compiled
def _differences(first: Array, second: Array, out: Array) -> None:
    for x in range(len(first)):
        a, b = first[x], second[x]
        out[x] = max(a, b) - min(a, b)


@compiled
def classify_strips(raw: Array, limits: Array, lag: int, faults: Array) -> None:
    """Grade equal strips of each line into `faults[line, strip]`.

    `limits` holds the lowest mean, the highest mean and the least texture. Texture is the mean
    difference between pixels `lag` apart, across or along the road, whichever is less, so that a
    repeated line has none.
    """
    height, width = raw.shape
    strips = faults.shape[1]
    edges = np.arange(strips + 1) * width // strips
    across, along = np.zeros(width, np.uint8), np.zeros(width, np.uint8)
    for y in range(height):
        line, other = raw[y], y - lag if y >= lag else min(y + lag, height - 1)
        _differences(line[lag:], line, across[lag:])
        _differences(line, raw[other], along)
        for strip in range(strips):
            left, right = edges[strip], edges[strip + 1]
            total, count = np.float32(_total(line, left, right)), np.float32(right - left)
            texture = _total(across, left, right)
            if other != y:
                texture = min(texture, _total(along, left, right))
            if total < limits[0] * count:
                faults[y, strip] = BLACK
            elif total > limits[1] * count:
                faults[y, strip] = SATURATED
            elif np.float32(texture) < limits[2] * count * np.float32(FLAT_SHARE):
                faults[y, strip] = FLAT
            elif np.float32(texture) < limits[2] * count:
                faults[y, strip] = BLANK
            else:
                faults[y, strip] = USABLE
