"""Finds the parts of each line that do not show pavement."""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

USABLE, BLACK, SATURATED, BLANK = range(4)


@compiled
def _total(pixels: Array) -> int:
    total = np.int32(0)
    for x in range(len(pixels)):
        total = np.int32(total + pixels[x])
    return int(total)


@compiled
def _difference(first: Array, second: Array) -> int:
    total = np.int32(0)
    for x in range(len(first)):
        total = np.int32(total + abs(np.int32(np.int32(first[x]) - np.int32(second[x]))))
    return int(total)


@compiled
def classify_strips(raw: Array, limits: Array, lag: int, faults: Array) -> None:
    """Grade equal strips of each line into `faults[line, strip]`.

    `limits` holds the lowest mean, the highest mean and the least texture. Texture is the mean
    difference between pixels `lag` apart, across or along the road, whichever is less, so that a
    repeated line has none.
    """
    height, width = raw.shape
    strips = faults.shape[1]
    for y in range(height):
        other = y - lag if y >= lag else min(y + lag, height - 1)
        for strip in range(strips):
            left, right = strip * width // strips, (strip + 1) * width // strips
            pixels, count = raw[y, left:right], np.float32(right - left)
            total = np.float32(_total(pixels))
            texture = _difference(pixels[lag:], pixels[:-lag])
            if other != y:
                texture = min(texture, _difference(pixels, raw[other, left:right]))
            if total < limits[0] * count:
                faults[y, strip] = BLACK
            elif total > limits[1] * count:
                faults[y, strip] = SATURATED
            elif np.float32(texture) < limits[2] * count:
                faults[y, strip] = BLANK
            else:
                faults[y, strip] = USABLE
