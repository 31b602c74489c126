"""Block statistics, and the contrast-normalised windows that the networks read."""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

CELL_PX = 32
CLIP_CONTRASTS = 6.0


@compiled
def cell_moments(canvas: Array, moments: Array) -> None:
    """Add each cell's grey levels and their squares to `moments[row, column]`."""
    width = canvas.shape[1]
    for row in range(len(moments)):
        sums, squares = np.zeros(width, np.int32), np.zeros(width, np.int32)
        for y in range(row * CELL_PX, (row + 1) * CELL_PX):
            line = canvas[y]
            for x in range(width):
                sums[x] += line[x]
                squares[x] += np.uint16(line[x] * line[x])
        for x in range(width):
            moments[row, x // CELL_PX, 0] += sums[x]
            moments[row, x // CELL_PX, 1] += squares[x]


@compiled
def block_histograms(canvas: Array, origins: Array, size_px: int, histograms: Array) -> None:
    """Count the grey levels of each square, as far as it lies on the canvas."""
    for n in range(len(origins)):
        top, left = origins[n]
        for line in canvas[max(top, 0) : top + size_px, max(left, 0) : left + size_px]:
            for grey in line:
                histograms[n, grey] += 1


@compiled
def _between_cells(pixel: int, step: int, cells: int) -> tuple[int, int, np.float32]:
    position = np.float32(2 * pixel + step - CELL_PX) / np.float32(2 * CELL_PX)
    position = min(max(position, np.float32(0)), np.float32(cells - 1))
    first = int(position)
    return first, min(first + 1, cells - 1), position - np.float32(first)


@compiled
def _spread(contrast: Array, left: int, step: int, out: Array) -> None:
    """Interpolate one row of cells to pixels."""
    for x in range(out.shape[1]):
        first, second, share = _between_cells(left + x * step, step, len(contrast))
        for kind in range(2):
            a, b = contrast[first, kind], contrast[second, kind]
            out[kind, x] = a + (b - a) * share


@compiled
def cut_windows(canvas: Array, contrast: Array, origins: Array, step: int, windows: Array) -> None:
    """Fill `windows[n, 0]` with (grey - level) * gain, at full (`step` 1) or half (2) resolution.

    `contrast` holds each cell's level and gain. Rows beyond the canvas repeat its edge; columns
    must lie on it.
    """
    height, width = windows.shape[2:]
    upper, lower = np.empty((2, width), np.float32), np.empty((2, width), np.float32)
    limit = np.float32(CLIP_CONTRASTS)
    for n in range(len(origins)):
        top, left = origins[n]
        spread = -1
        for row in range(height):
            y = min(max(top + row * step, 0), len(canvas) - step)
            first, second, share = _between_cells(y, step, len(contrast))
            if first != spread:
                _spread(contrast[first], left, step, upper)
                _spread(contrast[second], left, step, lower)
                spread = first
            out, line, below = windows[n, 0, row], canvas[y, left:], canvas[y + step - 1, left:]
            if step == 1:
                for x in range(width):
                    out[x] = line[x]
            else:
                for x in range(width):
                    four = np.int32(line[2 * x] + line[2 * x + 1] + below[2 * x] + below[2 * x + 1])
                    out[x] = np.float32(four) * np.float32(0.25)
            for x in range(width):
                level = upper[0, x] + (lower[0, x] - upper[0, x]) * share
                gain = upper[1, x] + (lower[1, x] - upper[1, x]) * share
                out[x] = min(max((out[x] - level) * gain, -limit), limit)
