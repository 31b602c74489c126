"""Thresholding. A token is a candidate crack pixel: (row, column, weight from 1 to 255).

Tokens end up painted on a canvas of weights, but only in its clear `rows` and `columns`.
"""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled
from crackline_kernels.tile_rows import TILE_PX, copy_over, lowest, over
from crackline_kernels.tiles import WANTED, Road

COUNTING_WEIGHT = 170
LEAD_PX = 3  # A crack that comes this near to a tile is followed into it.
MOST_SPECK_PX = 500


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
def threshold_lines(
    plane: Array, stride: int, level: float, faint: float, tokens: Array, count: Array
) -> None:
    """List the pixels whose probability exceeds `faint`, weighted so that `level` just counts.

    A `plane` with a `stride` of 2 is enlarged as it is read.
    """
    height, width = plane.shape
    least, scale = np.float32(faint), np.float32(COUNTING_WEIGHT) / np.float32(level)
    share = np.float32(stride - 1) / np.float32(3)
    mixed, near = np.empty(width + 2, np.float32), np.zeros(-(-width // 8), np.uint64)
    flags = near.view(np.uint8)  # So that eight are passed over at a time.
    for y in range(height * stride):
        row, other = y // stride, min(max(y // stride + y % 2 * 2 - 1, 0), height - 1)
        for x in range(width):
            mixed[x + 1] = plane[row, x] + (plane[other, x] - plane[row, x]) * share
        mixed[0], mixed[-1] = mixed[1], mixed[-2]
        for x in range(width):
            flags[x] = (mixed[x] > least) | (mixed[x + 1] > least) | (mixed[x + 2] > least)
        for word in range(len(near)):
            for x in range(8 * word, min(8 * word + 8, width) if near[word] else 0):
                for side in range(stride):
                    probability = mixed[x + 1] + (mixed[x + 2 * side] - mixed[x + 1]) * share
                    if probability > least:
                        weight = min(int(probability * scale), 255)
                        append(tokens, count, y, x * stride + side, weight)


@compiled
def paint_tokens(
    tokens: Array,
    count: Array,
    rows: Array,
    columns: Array,
    road: Road,
    weights: Array,
    near: Array,
) -> None:
    """Paint a list of tokens, and set `near` for the tiles that they touch and those around."""
    top, bottom, left, right = road
    last, reach = (0, 0, 0, 0), TILE_PX + 1
    for n in range(count[0]):
        y, x = tokens[n, 0], tokens[n, 1]
        if not (rows[y] and columns[x]):
            continue
        weights[y, x] = tokens[n, 2]
        box = (
            max(y - reach, top) // TILE_PX,
            min(y + reach, bottom - 1) // TILE_PX,
            max(x - reach, left) // TILE_PX,
            min(x + reach, right - 1) // TILE_PX,
        )
        if box != last:
            for row in range(box[0], box[1] + 1):
                for column in range(box[2], box[3] + 1):
                    near[row, column] = 1
            last = box


@compiled
def paint_evidence(
    evidence: Array,
    tiles: Array,
    roles: Array,
    rows: Array,
    columns: Array,
    level: float,
    lead_weight: int,
    weights: Array,
    done: Array,
    leads: Array,
) -> None:
    """Paint each wanted tile anew, where its `evidence[n, 0]`, from 0 to 1, exceeds the level.

    The tile is then done. Its neighbours become leads if a token of `lead_weight` is near them.
    """
    least, tile = np.float32(level), np.empty(TILE_PX**2, np.uint8)
    flat, edge = evidence.reshape(-1, TILE_PX**2), 2**LEAD_PX - 1
    for n in range(len(tiles)):
        row, column = tiles[n, 0], tiles[n, 1]
        if roles[row, column] != WANTED:
            continue
        for k in range(len(tile)):
            weight = np.int32(flat[n, k] * np.float32(254)) + np.int32(1)
            tile[k] = weight if flat[n, k] > least else 0
        hidden = ~over(columns, column * TILE_PX, 0) & (2**TILE_PX - 1)
        while hidden:
            tile[lowest(hidden) :: TILE_PX], hidden = 0, hidden & (hidden - 1)
        upper = whole = lower = 0
        for y in range(TILE_PX):
            at = (row * TILE_PX + y) * weights.shape[1] + column * TILE_PX
            copy_over(weights, at, tile, y * TILE_PX, 0 if rows[row * TILE_PX + y] else 255)
            strong = over(weights, at, lead_weight - 1)
            whole |= strong
            upper |= strong if y < LEAD_PX else 0
            lower |= strong if y >= TILE_PX - LEAD_PX else 0
        done[row, column] = 1
        for down, strong in enumerate((upper, whole, lower)):
            for across, near in enumerate((strong & edge, strong, strong >> TILE_PX - LEAD_PX)):
                leads[row + down - 1, column + across - 1] |= near != 0


@compiled
def remove_specks(tiles: Array, least_px: int, weights: Array) -> None:
    """Rub out each connected piece of under `least_px`, which is `MOST_SPECK_PX` at most.

    Only a pixel with no neighbour before it need be looked into, since each piece has one.
    """
    width, flat = weights.shape[1], weights.reshape(-1)
    piece, saved = np.empty(MOST_SPECK_PX + 9, np.int64), np.empty(MOST_SPECK_PX + 9, np.uint8)
    for n in range(len(tiles)):
        for y in range(TILE_PX):
            start = (tiles[n, 0] * TILE_PX + y) * width + tiles[n, 1] * TILE_PX
            firsts = over(flat, start, 0)
            for step in (1, width - 1, width, width + 1):
                firsts &= ~over(flat, start - step, 0)
            while firsts:
                piece[0], firsts = start + lowest(firsts), firsts & (firsts - 1)
                saved[0], flat[piece[0]] = flat[piece[0]], 0
                at, size = 0, 1
                while at < size < least_px:
                    corner, around = piece[at] - width - 1, 0
                    for down in range(3):
                        around |= (over(flat, corner + down * width, 0) & 7) << 4 * down
                    while around:
                        pixel = np.uint64(
                            corner + (lowest(around) >> 2) * width + lowest(around) % 4
                        )
                        piece[size], saved[size], flat[pixel] = pixel, flat[pixel], 0
                        size, around = size + 1, around & (around - 1)
                    at += 1
                for k in range(size if size >= least_px else 0):
                    flat[np.uint64(piece[k])] = saved[k]
