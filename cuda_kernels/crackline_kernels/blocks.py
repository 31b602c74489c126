"""Block statistics, and the contrast-normalised windows that the networks read."""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled
from crackline_kernels.features import PLANE_STEPS, ZERO
from crackline_kernels.vectors import LANES, clamped, load, prefetch, spread, store

CELL_PX = 32
CLIP_CONTRASTS = 6.0
# Bright stones make most of a road's contrast, and a small network cannot learn to look past them.
# So the `darkest` reading stretches this range of contrasts, and keeps little of the rest.
DARK_FROM, DARK_TO, REST_SHARE = -2.2, -0.5, 0.06
_RAMP = np.arange(LANES, dtype=np.float32) / CELL_PX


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
def _halve(canvas: Array, y: int, left: int, darkest: bool, out: Array) -> None:
    line, below = canvas[y, left:], canvas[y + 1, left:]
    if darkest:
        _darkest_of_fours(line, below, out)
    else:
        for x in range(len(out)):
            out[x] = (line[2 * x] + line[2 * x + 1] + below[2 * x] + below[2 * x + 1] + 2) >> 2


@compiled
def _position(pixel: int, step: int) -> tuple[int, np.float32]:
    """Return the last cell whose centre is before a pixel, and the share of the way to the next."""
    halves = 2 * pixel + step - CELL_PX
    return halves // (2 * CELL_PX), np.float32(halves % (2 * CELL_PX)) / np.float32(2 * CELL_PX)


@compiled
def _across(contrast: Array, row: int, column: int, shares: Array) -> tuple[Array, Array]:
    """Return the level and the gain along a row of cells, up to two cells on from `column`."""
    row, level, gain = min(max(row, 0), len(contrast) - 1), spread(0.0), spread(0.0)
    for n in range(3):
        cell = min(max(column + n, 0), contrast.shape[1] - 1)
        rising, falling = shares + spread(1 - n), spread(n + 1) - shares
        weight = clamped(rising, 0.0, 1.0) * clamped(falling, 0.0, 1.0)
        level = level + weight * spread(contrast[np.uint64(row), np.uint64(cell), 0])
        gain = gain + weight * spread(contrast[np.uint64(row), np.uint64(cell), 1])
    return level, gain


@compiled
def _cut(
    canvas: Array, contrast: Array, origins: Array, step: int, darkest: bool, rim: int, out: Array
) -> None:
    """Fill each `out[n, 0]` inside its rim, by the rows that lie between two rows of cells."""
    height, width = out.shape[2] - 2 * rim, out.shape[3] - 2 * rim
    halved, ys = np.empty((CELL_PX // 2, width), np.uint8), np.empty(CELL_PX, np.int64)
    ramp, wide = load(_RAMP, 0) * spread(step), canvas.shape[1]
    for n in range(len(origins)):
        top, left, row = origins[n, 0], origins[n, 1], 0
        # What is read next: the rows below a wide window, or else the next window.
        following, ahead = min(n + 1, len(origins) - 1), CELL_PX * wide
        if following > n:
            ahead = (origins[following, 0] - top) * wide + origins[following, 1] - left
        while row < height:
            y = min(max(top + row * step, 0), len(canvas) - step)
            cell_row, rows = _position(y, step)[0], 0
            while rows < min(height - row, CELL_PX // step):
                ys[rows] = y = min(max(top + (row + rows) * step, 0), len(canvas) - step)
                if _position(y, step)[0] != cell_row:
                    break
                if step == 2:
                    _halve(canvas, y, left, darkest, halved[rows])
                rows += 1
            for start in range(0, width, LANES):
                x = min(start, width - LANES)
                column, share = _position(left + x * step, step)
                shares = ramp + spread(share)
                level, gain = _across(contrast, cell_row, column, shares)
                next_level, next_gain = _across(contrast, cell_row + 1, column, shares)
                rise, growth = next_level - level, next_gain - gain
                for k in range(rows):
                    at = ys[k] * wide + left + x * step
                    prefetch(canvas, at + ahead + (wide if step == 2 and start & LANES else 0))
                    grey = load(halved, k * width + x) if step == 2 else load(canvas, at)
                    down = spread(_position(ys[k], step)[1])
                    value = (grey - (level + rise * down)) * (gain + growth * down)
                    value = clamped(value, -CLIP_CONTRASTS, CLIP_CONTRASTS)
                    if darkest and step == 2:
                        dark = clamped(value, DARK_FROM, DARK_TO) - spread(DARK_TO)
                        value = spread(REST_SHARE) * value + dark
                    if out.itemsize == 1:
                        value = value * spread(PLANE_STEPS) + spread(ZERO + 0.5)
                    store(out, (n * out.shape[2] + rim + row + k) * out.shape[3] + rim + x, value)
            row += rows


def cut_windows(
    canvas: Array, contrast: Array, origins: Array, step: int, darkest: bool, windows: Array
) -> None:
    """Fill `windows[n, 0]` with (grey - level) * gain, at full (`step` 1) or half (2) resolution.

    Halving takes the mean of four pixels, or the `darkest`, which keeps a hairline. `contrast`
    holds each cell's level and gain. Rows off the canvas repeat its edge; columns must be on it.
    """
    if windows.shape[3] < LANES:
        raise ValueError(f"a window must be at least {LANES} px wide")
    _cut(np.ascontiguousarray(canvas), contrast, origins, step, darkest, 0, windows)


def dark_plane(canvas: Array, contrast: Array, rim: int, image: Array) -> None:
    """Fill what is inside the rim of `image` with the canvas's darkest half, in bytes."""
    _cut(canvas, contrast, np.zeros((1, 2), np.int32), 2, True, rim, image[None, None])
