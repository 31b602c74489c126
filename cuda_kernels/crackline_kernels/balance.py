"""Column balancing, with resampling to the working scale in the same pass."""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled


@compiled
def column_sums(raw: Array, rows: Array, sums: Array) -> None:
    """Add the listed rows to `sums`."""
    for y in rows:
        line = raw[y]
        for x in range(len(sums)):
            sums[x] += line[x]


@compiled
def _runs(columns: Array) -> list[tuple[int, int, bool]]:
    """Split the taps into (start, stop, plain); plain runs are copies, which vectorise."""
    runs = []
    start = 0
    while start < len(columns):
        stop = start + 1
        while (
            stop < len(columns)
            and columns[stop, 0] == columns[stop - 1, 0] + 1
            and columns[stop, 2] == 0
        ):
            stop += 1
        if columns[start, 2] == 0 and stop - start > 1:
            runs.append((start, stop, True))
        elif runs and not runs[-1][2]:
            runs[-1] = (runs[-1][0], stop, False)
        else:
            runs.append((start, stop, False))
        start = stop
    return runs


@compiled
def _grey(value: np.float32) -> np.uint8:
    return np.uint8(np.int32(min(value + np.float32(0.5), np.float32(255))))


@compiled
def _copy(line: Array, runs: list[tuple[int, int, bool]], sources: Array, out: Array) -> None:
    for start, stop, plain in runs:
        source, part = line[sources[start] :], out[start:stop]
        if plain:
            for x in range(len(part)):
                part[x] = source[x]
        else:
            for x in range(start, stop):
                out[x] = line[sources[x]]


@compiled
def balance(
    raw: Array, darks: Array, gains: Array, rows: Array, columns: Array, canvas: Array
) -> None:
    """Fill `canvas` with `raw`, less each column's dark level, times its gain.

    `rows` and `columns` give each canvas row or column its taps: two source indices, and the
    share of the second.
    """
    runs = _runs(columns)
    firsts, seconds = columns[:, 0].astype(np.uint32), columns[:, 1].astype(np.uint32)
    line = np.empty(raw.shape[1], np.float32)
    unchanged = not (darks.any() or (gains != 1).any() or columns[:, 2].any())
    for y in range(len(canvas)):
        upper, lower, share = raw[int(rows[y, 0])], raw[int(rows[y, 1])], rows[y, 2]
        if unchanged and share == 0:
            _copy(upper, runs, firsts, canvas[y])
            continue
        for x in range(len(line)):
            a, b = np.float32(upper[x]), np.float32(lower[x])
            line[x] = max(a + (b - a) * share - darks[x], np.float32(0)) * gains[x]
        for start, stop, plain in runs:
            out = canvas[y, start:stop]
            if plain:
                source = line[firsts[start] :]
                for x in range(len(out)):
                    out[x] = _grey(source[x])
            else:
                for x in range(start, stop):
                    a, b = line[firsts[x]], line[seconds[x]]
                    out[x - start] = _grey(a + (b - a) * columns[x, 2])
