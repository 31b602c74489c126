"""Block statistics, and the contrast-normalised windows that the networks read."""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

CELL_PX = 32
CLIP_CONTRASTS = 6.0
# Bright stones make most of a road's contrast, and a small network cannot learn to look past them.
# So the `darkest` reading stretches this range of contrasts, and keeps little of the rest.
DARK_FROM, DARK_TO, REST_SHARE = -2.2, -0.5, 0.06


@compiled
def _darkest_of_fours(line: Array, below: Array, out: Array) -> None:
    for x in range(len(out)):
        out[x] = min(min(line[2 * x], below[2 * x]), min(line[2 * x + 1], below[2 * x + 1]))


@compiled
def cell_moments(canvas: Array, darkest: bool, moments: Array) -> None:
    """Add each cell's grey levels and their squares to `moments[row, column]`.

    If `darkest`, the darkest of each 2 x 2 pixels stands for all four.
    """
    step = 2 if darkest else 1
    width, cell = canvas.shape[1] // step, CELL_PX // step
    halved = np.empty(width, np.uint8)
    for row in range(len(moments)):
        sums, squares = np.zeros(width, np.int32), np.zeros(width, np.int32)
        for y in range(row * CELL_PX, (row + 1) * CELL_PX, step):
            line = canvas[y]
            if darkest:
                _darkest_of_fours(line, canvas[y + 1], halved)
                line = halved
            for x in range(width):
                sums[x] += line[x]
                squares[x] += np.uint16(line[x] * line[x])
        for column in range(moments.shape[1]):
            part = slice(column * cell, (column + 1) * cell)
            moments[row, column, 0] += step * step * sums[part].sum()
            moments[row, column, 1] += step * step * squares[part].sum()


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
def _spread(contrast: Array, row: int, cells: Array, shares: Array, out: Array) -> None:
    """Interpolate one row of cells to pixels."""
    for kind in range(2):
        for x in range(len(shares)):
            a, b = contrast[row, cells[x, 0], kind], contrast[row, cells[x, 1], kind]
            out[kind, x] = a + (b - a) * shares[x]


@compiled
def cut_windows(
    canvas: Array, contrast: Array, origins: Array, step: int, darkest: bool, windows: Array
) -> None:
    """Fill `windows[n, 0]` with (grey - level) * gain, at full (`step` 1) or half (2) resolution.

    Halving takes the mean of four pixels, or the `darkest`, which keeps a hairline. `contrast`
    holds each cell's level and gain. Rows off the canvas repeat its edge; columns must be on it.
    """
    height, width = windows.shape[2:]
    upper, lower = np.empty((2, width), np.float32), np.empty((2, width), np.float32)
    cells, shares = np.empty((width, 2), np.uint32), np.empty(width, np.float32)
    halved, limit = np.empty(width, np.uint8), np.float32(CLIP_CONTRASTS)
    low, high, rest = np.float32(DARK_FROM), np.float32(DARK_TO), np.float32(REST_SHARE)
    for n in range(len(origins)):
        top, left = origins[n, 0], np.uint64(origins[n, 1])
        for x in range(width):
            between = _between_cells(origins[n, 1] + x * step, step, contrast.shape[1])
            cells[x, 0], cells[x, 1], shares[x] = between
        spread = -1
        for row in range(height):
            y = min(max(top + row * step, 0), len(canvas) - step)
            first, second, share = _between_cells(y, step, len(contrast))
            if first != spread:
                _spread(contrast, first, cells, shares, upper)
                _spread(contrast, second, cells, shares, lower)
                spread = first
            if step == 1:  # Without slices, which would cost more than a short row does.
                for x in range(width):
                    windows[n, 0, row, x] = canvas[y, left + np.uint64(x)]
            elif darkest:
                _darkest_of_fours(canvas[y, left:], canvas[y + 1, left:], halved)
                for x in range(width):
                    windows[n, 0, row, x] = halved[x]
            else:
                line, below = canvas[y, left:], canvas[y + 1, left:]
                for x in range(width):
                    four = np.int32(line[2 * x] + line[2 * x + 1] + below[2 * x] + below[2 * x + 1])
                    windows[n, 0, row, x] = np.float32(four) * np.float32(0.25)
            for x in range(width):
                level = upper[0, x] + (lower[0, x] - upper[0, x]) * share
                gain = upper[1, x] + (lower[1, x] - upper[1, x]) * share
                value = min(max((windows[n, 0, row, x] - level) * gain, -limit), limit)
                dark = min(max(value, low), high) - high
                windows[n, 0, row, x] = rest * value + dark if darkest and step == 2 else value
