"""Tensor voting and ridge extraction, in listed tiles.

A symmetric tensor is held as (xx - yy, 2xy). That pair's length is the difference of the
eigenvalues, and its angle is twice the curve's direction. Votes are integers, so that their sum
does not depend on their order. Tiles must lie a field's reach inside the arrays.
"""

import math

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled
from crackline_kernels.tile_rows import (
    TILE_PX,
    add_scaled,
    copy_over,
    dot,
    long_pairs,
    lowest,
    over,
)
from crackline_kernels.tiles import Road

Grid = tuple[int, int, int]  # The first row and column that vote, and the stride to the next.


@compiled
def clear_tiles(tiles: Array, votes: Array) -> None:
    """Zero each tile's votes, with the one-pixel rim that `take_marks` reads."""
    pairs, width = votes.reshape(-1).view(np.int64), votes.shape[1]
    for n in range(len(tiles)):
        corner = (tiles[n, 0] * TILE_PX - 1) * width + tiles[n, 1] * TILE_PX - 1
        for y in range(TILE_PX + 2):
            for x in range(TILE_PX + 2):
                pairs[np.uint64(corner + y * width + x)] = 0


@compiled
def ball_vote(
    weights: Array,
    tiles: Array,
    grid: Grid,
    field: Array,
    directions: int,
    sticks: Array,
    count: Array,
) -> None:
    """List each token on the grid: its pixel, direction, and weight times (l1 - l2) / (l1 + l2).

    `field` holds the planes xx - yy, 2xy and xx + yy of the vote from each neighbour. Zeros pad
    its rows to whole vectors.
    """
    (side, padded), width, (top, left, stride) = field.shape[1:], weights.shape[1], grid
    flat, found, comb = weights.reshape(-1), count[0], 0
    for x in range(0, TILE_PX, stride):
        comb |= 1 << x
    for n in range(len(tiles)):
        y0, x0 = tiles[n, 0] * TILE_PX, tiles[n, 1] * TILE_PX
        columns = comb << (left - x0) % stride
        for y in range(y0 + (top - y0) % stride, y0 + TILE_PX, stride):
            voters = over(flat, y * width + x0, 0) & columns
            while voters:
                sticks[found, 0] = y * width + x0 + lowest(voters)
                found, voters = found + 1, voters & (voters - 1)
    for n in range(count[0], found):
        corner = sticks[n, 0] - side // 2 * (width + 1)
        a = b = trace = 0
        for x in range(0, padded, 2 * TILE_PX):
            a += dot(flat, corner + x, width, field, x, padded, side)
            b += dot(flat, corner + x, width, field, side * padded + x, padded, side)
            trace += dot(flat, corner + x, width, field, 2 * side * padded + x, padded, side)
        turns = math.atan2(b, a) / (2 * math.pi) + 1
        stickness = math.sqrt(float(a) * a + float(b) * b) / max(float(trace), 1.0)
        sticks[n, 1] = int(turns * directions + 0.5) % directions
        sticks[n, 2] = int(flat[sticks[n, 0]] * stickness + 0.5)
    count[0] = found


@compiled
def stick_vote(sticks: Array, count: Array, fields: Array, votes: Array) -> None:
    """Add each voter's field.

    Each entry of `fields[direction]` is a run of pixels: the row and column of its first, and then
    (xx - yy, 2xy) for each.
    """
    (entries, size), width = fields.shape[1:], votes.shape[1]
    steps = np.empty(fields.shape[:2], np.int32)
    for direction in range(len(fields)):
        for k in range(entries):
            steps[direction, k] = 2 * (fields[direction, k, 0] * width + fields[direction, k, 1])
    for n in range(count[0]):
        centre, heading, strength = 2 * sticks[n, 0], np.uint32(sticks[n, 1]), sticks[n, 2]
        for k in range(entries):
            entry = (heading * entries + k) * size + 2
            add_scaled(votes, centre + steps[heading, k], fields, entry, strength)


@compiled
def _saliency_squared(flat: Array, pixel: int) -> int:
    a, b = int(flat[np.uint64(2 * pixel)]), int(flat[np.uint64(2 * pixel + 1)])
    return a * a + b * b


@compiled
def take_marks(
    votes: Array, tiles: Array, road: Road, least: int, trusted: int, weights: Array, marks: Array
) -> None:
    """Fill `marks[n]` with a tile's `trusted` weights and its ridges, and rub its weights out.

    A ridge is where saliency reaches `least` and peaks across the curve. Each of its pixels keeps
    its token's weight, or gets 1 where there is no token.
    """
    flat, width, (top, bottom, left, right) = votes.reshape(-1), votes.shape[1], road
    # By whether the curve is nearer a diagonal than an axis, and by which of the two it is nearer.
    across = np.array([[1, width], [width + 1, width - 1]])
    salient = np.empty(TILE_PX**2, np.int64)
    for n in range(len(tiles)):
        y0, x0, found = tiles[n, 0] * TILE_PX, tiles[n, 1] * TILE_PX, 0
        columns = (1 << min(max(right - x0, 0), TILE_PX)) - 1 & -1 << min(
            max(left - x0, 0), TILE_PX
        )
        for y in range(TILE_PX):
            start = (y0 + y) * width + x0
            copy_over(marks, (n * TILE_PX + y) * TILE_PX, weights, start, trusted - 1)
            bits = long_pairs(flat, 2 * start, least) & ~over(weights, start, trusted - 1)
            bits &= columns if top <= y0 + y < bottom else 0
            while bits:
                salient[found] = y * TILE_PX + lowest(bits)
                found, bits = found + 1, bits & (bits - 1)
        for k in range(found):
            y, x = salient[k] // TILE_PX % TILE_PX, salient[k] % TILE_PX
            pixel = (y0 + y) * width + x0 + x
            a, b = flat[np.uint64(2 * pixel)], flat[np.uint64(2 * pixel + 1)]
            diagonal, here = abs(a) < abs(b), _saliency_squared(flat, pixel)
            step = across[np.uint8(diagonal), np.uint8((b if diagonal else a) > 0)]
            before, after = (
                _saliency_squared(flat, pixel - step),
                _saliency_squared(flat, pixel + step),
            )
            weight = weights[np.uint64(y0 + y), np.uint64(x0 + x)]
            marks[n, y, x] = max(weight, 1) * ((here > before) & (here >= after))
        for y in range(y0, y0 + TILE_PX):
            copy_over(weights, y * width + x0, weights, y * width + x0, 255)
