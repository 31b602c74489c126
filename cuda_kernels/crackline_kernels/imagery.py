"""Sums that show what imagery can be seen in, and its reduction to a coarser scale."""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled
from crackline_kernels.vectors import BYTES, LANES, count_above, distance, load, prefetch, store

GREY, TEXTURE, SATURATED = range(3)  # The planes that `strip_sums` fills.
LAGS = (1, 2, 4)  # Each is twice the last.


@compiled
def strip_sums(
    raw: Array, edges: Array, lag: int, bright: int, sums: Array, columns: Array
) -> None:
    """Fill `sums[plane, line, strip]` for the strips between `edges`, and add lines to `columns`.

    Texture is the difference between pixels `lag` apart, across or along the road, whichever is
    less, so that a repeated line has none. Pixels above `bright` are saturated.
    """
    (height, width), flat, black = raw.shape, raw.reshape(-1), np.zeros(BYTES, np.uint8)
    # The last rows are read from a copy, which has room for a whole vector at its end.
    copied = max(len(flat) - (2 * lag + 2) * width - BYTES - lag, 0)
    end = np.zeros(len(flat) - copied + lag + BYTES, np.uint8)
    for n in range(len(flat) - copied):
        end[n] = flat[copied + n]
    for y in range(height):
        other = y - lag if y >= lag else min(y + lag, height - 1)
        pixels, first = (end, copied) if min(y, other) * width >= copied else (flat, 0)
        line, above = y * width - first, other * width - first
        for x in range(width):
            columns[x] += raw[y, x]
        for strip in range(len(edges) - 1):
            grey = across = along = over = 0
            for x in range(edges[strip], edges[strip + 1], BYTES):
                prefetch(raw, (y + 2) * width + x)
                prefetch(raw, (y + 2) * width + x + BYTES // 2)
                count = min(edges[strip + 1] - x, BYTES)
                inner = max(min(count, width - lag - x), 0)  # The last have none to their right.
                grey += distance(pixels, line + x, black, 0, count)
                across += distance(pixels, line + x, pixels, line + x + lag, inner)
                along += distance(pixels, line + x, pixels, above + x, count)
                over += count_above(pixels, line + x, bright, count)
            sums[GREY, y, strip], sums[SATURATED, y, strip] = grey, over
            sums[TEXTURE, y, strip] = across if other == y else min(across, along)


@compiled
def cell_changes(
    pixels: Array, rows: Array, edges: Array, lag_across: int, lag_along: int, sums: Array
) -> None:
    """Add up the grey's squared change over each of `LAGS`, across and along the road.

    `rows` lists (row, its row of cells) in order, and each has the longest lag's rows below it.
    `sums` is indexed by direction, lag, row of cells and strip.
    """
    width, lags = pixels.shape[1], len(LAGS)
    whole = max(width - LAGS[-1] * lag_across, 0) // LANES * LANES
    totals = np.zeros((2, lags, width), np.float32)  # Exact, as a cell has under 258 rows.
    for n in range(len(rows)):
        y, cell = rows[n, 0], rows[n, 1]
        for x in range(0, whole, LANES):
            at = y * width + x
            grey = load(pixels, at)
            for k in range(lags):
                sideways = load(pixels, at + (lag_across << k)) - grey
                forwards = load(pixels, at + (lag_along << k) * width) - grey
                across, along = k * width + x, (lags + k) * width + x
                store(totals, across, load(totals, across) + sideways * sideways)
                store(totals, along, load(totals, along) + forwards * forwards)
        for k in range(lags):
            for x in range(whole, width):
                here, right = np.float32(pixels[y, x]), x + (lag_across << k)
                totals[0, k, x] += (pixels[y, right] - here) ** 2 if right < width else 0
                totals[1, k, x] += (pixels[y + (lag_along << k), x] - here) ** 2
        if n + 1 == len(rows) or rows[n + 1, 1] != cell:
            for way in range(2):
                for k in range(lags):
                    line = totals[way, k]
                    for strip in range(len(edges) - 1):
                        total = np.int32(0)
                        for x in range(np.uint64(edges[strip]), np.uint64(edges[strip + 1])):
                            total = np.int32(total + np.int32(line[x]))
                        sums[way, k, cell, strip] += total
            totals[:] = 0


@compiled
def bin_pixels(raw: Array, down: int, across: int, binned: Array) -> None:
    """Fill `binned` with the rounded mean of each `down` x `across` pixels."""
    width, share = binned.shape[1], np.float32(1) / np.float32(down * across)
    sums, totals = np.empty(raw.shape[1], np.uint16), np.empty(width, np.uint16)
    for y in range(len(binned)):
        sums[:] = 0
        for line in range(y * down, (y + 1) * down):
            for x in range(len(sums)):
                sums[x] += raw[line, x]
        if across == 4:  # The usual case. Only a constant step is vectorised.
            for x in range(width):
                totals[x] = sums[4 * x] + sums[4 * x + 1] + sums[4 * x + 2] + sums[4 * x + 3]
        else:
            totals[:] = 0
            for first in range(across):
                for x in range(width):
                    totals[x] += sums[np.uint64(across * x + first)]
        for x in range(width):
            binned[y, x] = np.int32(np.float32(totals[x]) * share + np.float32(0.5))
