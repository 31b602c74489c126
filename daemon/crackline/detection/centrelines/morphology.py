"""Morphology on the pixels of thinned lines, whose cost follows the cracks and not the frame.

`marks` is a flattened canvas that is non-zero at the listed pixels. Pixels are indices into it,
and stay clear of its edge.
"""

from heapq import heappop, heappush

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

# For each ring of neighbours: how many there are, and which is the first.
_COUNTS = np.array([bits.bit_count() for bits in range(256)], np.uint8)
_FIRSTS = np.array([max((bits & -bits).bit_length() - 1, 0) for bits in range(256)], np.uint8)


@compiled
def ring(width: int) -> Array:
    """Return the steps to the eight neighbours, clockwise from the right."""
    return np.array([1, width + 1, width, width - 1, -1, -width - 1, -width, -width + 1])


@compiled
def _marked(marks: Array, pixel: int) -> int:
    """An unsigned index spares Numba's check for one that counts from the end."""
    return int(np.int64(marks[np.uint64(pixel)] != 0))


@compiled
def _around(marks: Array, width: int, pixel: int) -> int:
    """Return a bit for each marked neighbour, in the order of `ring`."""
    below, above = pixel + width, pixel - width
    return (
        _marked(marks, pixel + 1)
        | _marked(marks, below + 1) << 1
        | _marked(marks, below) << 2
        | _marked(marks, below - 1) << 3
        | _marked(marks, pixel - 1) << 4
        | _marked(marks, above - 1) << 5
        | _marked(marks, above) << 6
        | _marked(marks, above + 1) << 7
    )


@compiled
def label_pieces(marks: Array, width: int, pixels: Array) -> tuple[Array, Array]:
    """Return the marked pixels, grouped by connected piece, and where each piece starts."""
    steps, values = ring(width), np.empty(len(pixels), np.uint8)
    grouped, starts, end = np.empty_like(pixels), [0], 0
    for seed in pixels:
        if not _marked(marks, seed):
            continue
        values[end], marks[seed], grouped[end] = marks[seed], 0, seed
        at, end = end, end + 1
        while at < end:
            bits = _around(marks, width, grouped[at])
            while bits:
                pixel, bits = np.uint64(grouped[at] + steps[_FIRSTS[bits]]), bits & (bits - 1)
                values[end], marks[pixel], grouped[end] = marks[pixel], 0, pixel
                end += 1
            at += 1
        starts.append(end)
    for n in range(end):
        marks[grouped[n]] = values[n]
    return grouped[:end], np.array(starts)


@compiled
def neighbours(marks: Array, width: int, pixel: int) -> int:
    return int(_COUNTS[np.uint8(_around(marks, width, pixel))])


@compiled
def trim_ends(marks: Array, width: int, pixels: Array, below: int) -> Array:
    """Eat back each free end for as long as its marks are below a level. Return what went."""
    steps, gone, count = ring(width), np.empty_like(pixels), 0
    for pixel in pixels:
        while 0 < marks[pixel] < below and neighbours(marks, width, pixel) == 1:
            marks[pixel], gone[count], count = 0, pixel, count + 1
            pixel += steps[_FIRSTS[_around(marks, width, pixel)]]
    return gone[:count]


@compiled
def _walk(marks: Array, steps: Array, start: int, direction: int, path: Array, end: int) -> int:
    """Append the pixels from `start`, leaving it in a direction, to the next end or junction."""
    pixel, width, path[end] = start, steps[2], start
    while True:
        pixel, end = pixel + steps[np.uint8(direction)], end + 1
        path[np.uint64(end)] = pixel
        onwards = np.uint8(_around(marks, width, pixel) & ~(1 << (direction ^ 4)))
        if pixel == start or _COUNTS[onwards] != 1:
            return end + 1
        direction = int(np.int64(_FIRSTS[onwards]))


@compiled
def chains(marks: Array, width: int, pixels: Array) -> tuple[Array, Array]:
    """Cut one thinned piece at its junctions. Return the chains in a row, and where each starts."""
    steps, count, on_ring = ring(width), 0, 0
    # A pixel is in eight chains at most, and one more chain is walked than is kept.
    path, starts = np.empty(9 * len(pixels) + 1, np.int64), np.zeros(4 * len(pixels) + 1, np.int64)
    for pixel in pixels:
        bits = _around(marks, width, pixel) * _marked(marks, pixel)
        if _COUNTS[np.uint8(bits)] == 2:
            on_ring, bits = on_ring or pixel, 0
        while bits:
            direction, bits = int(np.int64(_FIRSTS[bits])), bits & (bits - 1)
            end = _walk(marks, steps, pixel, direction, path, starts[count])
            # Each chain is walked from both of its ends; keep one of the two.
            if (pixel, pixel + steps[direction]) <= (path[end - 1], path[end - 2]):
                starts[count + 1], count = end, count + 1
    if on_ring and not count:  # A ring has no end or junction.
        direction = int(np.int64(_FIRSTS[_around(marks, width, on_ring)]))
        starts[1], count = _walk(marks, steps, on_ring, direction, path, starts[0]), 1
    return path, starts[: count + 1]


@compiled
def prune(marks: Array, width: int, path: Array, starts: Array, min_px: float) -> Array:
    """Rub out short twigs, and one side of each small loop, given the chains. Return what went.

    Only the shortest chain at a junction goes, so that a forked tip keeps its longer prong.
    """
    steps, doomed, count = ring(width), np.empty(starts[-1], np.int64), 0
    short = [(0, 0)][:0]
    for n in range(len(starts) - 1):
        if starts[n + 1] - starts[n] - 1 < 2 * min_px:
            heappush(short, (starts[n + 1] - starts[n] - 1, n))
    touched, routes = {-1}, {(-1, -1)}
    while short:
        size, n = heappop(short)
        first, last = path[starts[n]], path[starts[n + 1] - 1]
        free_first = neighbours(marks, width, first) == 1
        free_last = neighbours(marks, width, last) == 1
        route = (min(first, last), max(first, last))
        twig = free_first != free_last and size < min_px
        loop = size > 1 and (first == last or route in routes)
        routes.add(route)
        if (twig or loop) and first not in touched and last not in touched:
            for k in range(starts[n] + (not free_first), starts[n + 1] - (not free_last)):
                doomed[count], count = path[k], count + 1
            for end in (first, last):
                touched.add(end)
                for step in steps:
                    if marks[end + step]:
                        touched.add(end + step)
    for pixel in doomed[:count]:
        marks[pixel] = 0
    return doomed[:count]
