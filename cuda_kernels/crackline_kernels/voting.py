"""Tensor voting and ridge extraction.

A symmetric tensor is held as (xx - yy, 2xy). That pair's length is the difference of the
eigenvalues, and its angle is twice the curve's direction. Votes are integers, so that their sum
does not depend on their order. Tokens must lie a field's reach inside the arrays.
"""

import math

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled
from crackline_kernels.threshold import append


@compiled
def clear_tiles(origins: Array, size_px: int, votes: Array) -> None:
    """Zero each tile's votes, with the one-pixel rim that `ridge_maxima` reads."""
    for n in range(len(origins)):
        top, left = origins[n]
        for y in range(max(top - 1, 0), min(top + size_px + 1, len(votes))):
            votes[y, left - 1 : left + size_px + 1] = 0


@compiled
def paint_tokens(tokens: Array, scale: int, weights: Array) -> None:
    """Write the tokens' weights (`scale` 1), or rub them out again (0)."""
    for n in range(len(tokens)):
        weights[tokens[n, 0], tokens[n, 1]] = tokens[n, 2] * scale


@compiled
def ball_vote(weights: Array, voters: Array, field: Array, directions: int, sticks: Array) -> None:
    """Give each voter a direction, and its weight times (l1 - l2) / (l1 + l2), in `sticks`.

    `field` holds the planes xx - yy, 2xy and xx + yy of the vote from each neighbour.
    """
    side = field.shape[1]
    patch = np.empty((side, side), np.int32)
    around, planes = patch.reshape(-1), field.reshape(3, -1)
    for n in range(len(voters)):
        top, left = voters[n, 0] - side // 2, voters[n, 1] - side // 2
        for row in range(side):
            line = weights[top + row, left:]
            for x in range(side):
                patch[row, x] = line[x]
        a = b = trace = np.int32(0)
        for k in range(len(around)):
            a = np.int32(a + around[k] * planes[0, k])
            b = np.int32(b + around[k] * planes[1, k])
            trace = np.int32(trace + around[k] * planes[2, k])
        turns = math.atan2(b, a) / (2 * math.pi) + 1
        stickness = math.sqrt(float(a) * a + float(b) * b) / max(float(trace), 1.0)
        sticks[n, 0] = int(turns * directions + 0.5) % directions
        sticks[n, 1] = int(voters[n, 2] * stickness + 0.5)


@compiled
def stick_vote(voters: Array, sticks: Array, fields: Array, votes: Array) -> None:
    """Add each voter's field: `fields[direction]` lists (rows, columns, xx - yy, 2xy)."""
    flat, width = votes.reshape(-1), votes.shape[1]
    for n in range(len(voters)):
        field, strength = fields[sticks[n, 0]], sticks[n, 1]
        centre = voters[n, 0] * width + voters[n, 1]
        for k in range(len(field)):
            at = np.uint64(2 * (centre + field[k, 0] * width + field[k, 1]))
            flat[at] += strength * field[k, 2]
            flat[at + np.uint64(1)] += strength * field[k, 3]


@compiled
def _saliency_squared(votes: Array, y: int, x: int) -> int:
    a, b = int(votes[y, x, 0]), int(votes[y, x, 1])
    return a * a + b * b


@compiled
def ridge_maxima(
    votes: Array,
    weights: Array,
    origins: Array,
    size_px: int,
    least: int,
    ridges: Array,
    count: Array,
) -> None:
    """List the pixels where saliency reaches `least` and peaks across the curve.

    Each keeps its token's weight, or gets 1 where there is no token.
    """
    for n in range(len(origins)):
        top, left = origins[n]
        for y in range(max(top, 1), min(top + size_px, len(votes) - 1)):
            line = votes[y, left:]
            for column in range(size_px):
                a, b = int(line[column, 0]), int(line[column, 1])
                here = a * a + b * b
                if here < least * least:
                    continue
                if abs(a) >= abs(b):
                    dy, dx = (1, 0) if a > 0 else (0, 1)
                else:
                    dy, dx = (1, -1) if b > 0 else (1, 1)
                x = left + column
                before = _saliency_squared(votes, y - dy, x - dx)
                if here > before and here >= _saliency_squared(votes, y + dy, x + dx):
                    append(ridges, count, y, x, max(weights[y, x], 1))
