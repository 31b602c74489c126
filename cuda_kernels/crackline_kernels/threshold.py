"""Thresholding. A token is a candidate crack pixel: (row, column, weight from 1 to 255)."""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled


@compiled
def append(points: Array, count: Array, y: int, x: int, value: int) -> None:
    points[count[0], 0], points[count[0], 1], points[count[0], 2] = y, x, value
    count[0] += 1


@compiled
def threshold_grey(
    canvas: Array, origins: Array, size_px: int, levels: Array, tokens: Array, count: Array
) -> None:
    """List the pixels of each tile that are darker than its level."""
    for n in range(len(origins)):
        top, left = origins[n]
        for y in range(max(top, 0), min(top + size_px, len(canvas))):
            for x in range(left, left + size_px):
                if canvas[y, x] < levels[n]:
                    append(tokens, count, y, x, 255)


@compiled
def threshold_evidence(
    evidence: Array, origins: Array, level: float, tokens: Array, count: Array
) -> None:
    """List the pixels whose `evidence[n, 0]`, from 0 to 1, exceeds the level."""
    least = np.float32(level)
    for n in range(len(origins)):
        for y in range(evidence.shape[2]):
            line = evidence[n, 0, y]
            for x in range(len(line)):
                if line[x] > least:
                    weight = int(line[x] * np.float32(254)) + 1
                    append(tokens, count, origins[n, 0] + y, origins[n, 1] + x, weight)
