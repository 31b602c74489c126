"""Finds the parts of each line that do not show pavement."""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

USABLE, BLACK, SATURATED, BLANK, FLAT = range(5)
MOST_STRIP_PX = 256  # So that 16 bits hold its sums, which is twice as fast.
FLAT_SHARE = 0.125  # Of the least texture. Not even sensor noise is left.


@compiled
def _totals(
    line: Array, beside: Array, other: Array, start: int, stop: int
) -> tuple[int, int, int]:
    """Return the sum of some pixels, and of their differences from each of two more lines."""
    total = across = along = np.uint16(0)
    for x in range(np.uint64(start), np.uint64(stop)):  # Unsigned, so that it vectorises.
        here, left, above = line[x], beside[x], other[x]
        total = np.uint16(total + here)
        across = np.uint16(across + np.uint8(max(here, left) - min(here, left)))
        along = np.uint16(along + np.uint8(max(here, above) - min(here, above)))
    return int(np.int64(total)), int(np.int64(across)), int(np.int64(along))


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
    for y in range(height):
        other = y - lag if y >= lag else min(y + lag, height - 1)
        line, above = raw[y], raw[other]
        rest, above_rest = line[lag:], above[lag:]
        for strip in range(strips):
            left, right = edges[strip], edges[strip + 1]
            grey, across, along = _totals(
                rest, line, above_rest, max(left - lag, 0), max(right - lag, 0)
            )
            if left < lag:  # The first pixels have none to their left.
                first = _totals(line, line, above, left, min(lag, right))
                grey, along = grey + first[0], along + first[2]
            total, count = np.float32(grey), np.float32(right - left)
            texture = across if other == y else min(across, along)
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
