"""Closing and thinning, 64 pixels at a time, and only where something is marked.

`marks` is a flattened canvas of weights. A plane holds a bit for each of its pixels, in words that
are cells of 8 x 8, with the top left pixel as the lowest bit. Marks stay three cells from the edge.
"""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled, variable
from crackline_kernels.tile_rows import TILE_PX, copy_over, lowest, over

# The rows of `planes`, which has a column for each cell and starts blank. MARKED mirrors `marks`,
# and DUE says for how many more passes a cell is in the QUEUE. SPARE is left blank after each use.
MARKED, DUE, SPARE, QUEUE = range(PLANES := 4)
SIDES = 4
# Weak pixels are peeled first, so that the centreline ends up on the strongest evidence.
LEVELS = (96, 176, 255)
_FIRST_COLUMN = 0x0101010101010101


@compiled
def _corner(cell: int, width: int) -> int:
    row, column = divmod(np.uint32(cell), np.uint32(width // 8))
    return 8 * (int(np.int64(row)) * width + int(np.int64(column)))


@compiled
def cell_of(pixel: int, width: int) -> int:
    row, column = divmod(np.uint32(pixel), np.uint32(width))
    return int(np.int64(row)) // 8 * (width // 8) + int(np.int64(column)) // 8


@compiled
def _packed(marks: Array, width: int, corner: int, level: int) -> int:
    """Return the bits of a cell's marks that are over a level."""
    bits = 0
    for y in range(8):
        bits |= (over(marks, corner + y * width, level) & 255) << 8 * y
    return bits


@compiled
def _write(marks: Array, width: int, corner: int, bits: int, weight: int) -> None:
    while bits:
        place, bits = lowest(bits), bits & (bits - 1)
        marks[np.uint64(corner + (place >> 3) * width + (place & 7))] = weight


@compiled
def _across(plane: Array, cell: int, px: int) -> int:
    """Return the 8 x 8 pixels that start up to 8 to the right of a cell's corner."""
    first = (255 >> px) * _FIRST_COLUMN
    return int(plane[np.uint64(cell)] >> px & first | plane[np.uint64(cell + 1)] << 8 - px & ~first)


@compiled
def _down(upper: int, lower: int, px: int) -> int:
    """Return the 8 x 8 pixels that start from 1 to 7 below the corner of `upper`."""
    return upper >> 8 * px & (1 << 64 - 8 * px) - 1 | lower << 64 - 8 * px


@compiled
def _column(plane: Array, cell: int, cells_across: int, px: int) -> tuple[int, int, int]:
    """Return a cell, and those above and below it, from so many pixels to the right."""
    first, px = cell - (px < 0), px % 8
    return (
        _across(plane, first - cells_across, px),
        _across(plane, first, px),
        _across(plane, first + cells_across, px),
    )


@compiled
def _dilated(plane: Array, cell: int, cells_across: int, disc: Array, flip: int) -> int:
    """`disc` is how far each of its columns reaches up and down. A `flip` of -1 erodes."""
    bits = 0
    for n in range(len(disc)):
        above, here, below = _column(plane, cell, cells_across, n - len(disc) // 2)
        above, here, below = above ^ flip, here ^ flip, below ^ flip
        bits |= here
        for px in range(1, disc[n] + 1):
            bits |= _down(above, here, 8 - px) | _down(here, below, px)
    return bits ^ flip


@compiled
def _removable(plane: Array, cell: int, cells_across: int, side: int) -> int:
    """Return the pixels that are bare on one side, and can go without cutting or shortening."""
    above, left, below = _column(plane, cell, cells_across, -1)
    nw, w, sw = _down(above, left, 7), left, _down(left, below, 1)
    above, here, below = _column(plane, cell, cells_across, 0)
    n, s = _down(above, here, 7), _down(here, below, 1)
    above, right, below = _column(plane, cell, cells_across, 1)
    ne, e, se = _down(above, right, 7), right, _down(right, below, 1)
    # Going round the neighbours, there must be just one step from blank to marked.
    a, b, c, d = ~e & (se | s), ~s & (sw | w), ~w & (nw | n), ~n & (ne | e)
    one_step = (a ^ b) & ~(c | d) | (c ^ d) & ~(a | b)
    one = two = 0
    for neighbour in (e, se, s, sw, w, nw, n, ne):
        one, two = one | neighbour, two | one & neighbour
    return here & one_step & two & ~(n, s, w, e)[side]


@compiled
def _queue_around(planes: Array, cell: int, cells_across: int, peelable: int, count: int) -> int:
    """Make the 3 x 3 cells due, if they have any `peelable` bits. Return the queue's length."""
    for row in (cell - cells_across, cell, cell + cells_across):
        for each in (np.uint64(row - 1), np.uint64(row), np.uint64(row + 1)):
            worth = planes[np.uint64(peelable), each] != 0
            planes[QUEUE, np.uint64(count)] = each
            count += worth & (planes[DUE, each] == 0)
            planes[DUE, each] = max(planes[DUE, each], SIDES * worth)
    return count


@compiled
def _peel(marks: Array, width: int, planes: Array, peelable: int, count: int) -> None:
    """Peel the queued cells one side at a time, until no side of any has changed."""
    plane, side, across = planes[MARKED], 0, width // 8
    changed, doomed = np.empty(0, np.int64), np.empty(0, np.int64)
    while count:
        if count > len(changed):
            changed, doomed = np.empty(2 * count, np.int64), np.empty(2 * count, np.int64)
        kept = changes = 0
        for n in range(count):  # Without branches, which a processor could not foresee here.
            cell = planes[QUEUE, n]
            bits = (
                _removable(plane, cell, across, side) & planes[np.uint64(peelable), np.uint64(cell)]
            )
            changed[np.uint64(changes)], doomed[np.uint64(changes)] = cell, bits
            changes += bits != 0
            due = planes[DUE, np.uint64(cell)] = planes[DUE, np.uint64(cell)] - 1
            planes[QUEUE, np.uint64(kept)] = cell
            kept += due > 0
        count, side = kept, (side + 1) % SIDES
        for n in range(changes):
            cell = changed[n]
            plane[cell] &= ~doomed[n]
            planes[peelable, cell] &= ~doomed[n]
            _write(marks, width, _corner(cell, width), doomed[n], 0)
        for n in range(changes):
            count = _queue_around(planes, changed[n], across, peelable, count)


@compiled
def paste(marks: Array, width: int, planes: Array, tiles: Array, weights: Array) -> Array:
    """Put tiles of weights on the blank canvas, and return the cells that they mark."""
    cells, count = np.empty(4 * len(tiles), np.int64), 0
    for n in range(len(tiles)):
        corner = (tiles[n, 0] * width + tiles[n, 1]) * TILE_PX
        for y in range(TILE_PX):
            copy_over(marks, corner + y * width, weights, (n * TILE_PX + y) * TILE_PX, 0)
        for y in range(0, TILE_PX, 8):
            for x in range(0, TILE_PX, 8):
                cell = cells[count] = cell_of(corner + y * width + x, width)
                planes[MARKED, cell] = _packed(marks, width, corner + y * width + x, 0)
                count += planes[MARKED, cell] != 0
    return cells[:count]


@compiled
def close(marks: Array, width: int, planes: Array, cells: Array, disc: Array) -> Array:
    """Close with a disc, marking what that adds with 1. Return the cells that are marked now."""
    plane, grown, across = planes[MARKED], planes[SPARE], width // 8
    near, count = np.empty(9 * len(cells) + 1, np.int64), 0
    for cell in cells:
        for row in (cell - across, cell, cell + across):
            for each in (np.uint64(row - 1), np.uint64(row), np.uint64(row + 1)):
                near[np.uint64(count)] = each
                count += planes[DUE, each] == 0
                planes[DUE, each] = 1
    for cell in near[:count]:
        grown[cell], planes[DUE, cell] = _dilated(plane, cell, across, disc, variable(0)), 0
    marked, found = np.empty(count + 1, np.int64), 0
    for cell in near[:count]:
        if grown[cell]:
            closed = _dilated(grown, cell, across, disc, variable(-1))
            _write(marks, width, _corner(cell, width), closed & ~plane[cell], 1)
            plane[cell], marked[found] = closed, cell
            found += closed != 0
    for cell in near[:count]:
        grown[cell] = 0
    return marked[:found]


@compiled
def thin(marks: Array, width: int, planes: Array, cells: Array) -> Array:
    """Thin the marked cells to lines one pixel wide, and return those pixels."""
    for level in LEVELS:
        count = 0
        for cell in cells:
            weak = planes[MARKED, cell] & ~_packed(marks, width, _corner(cell, width), level)
            planes[SPARE, cell], planes[QUEUE, count] = weak, cell
            planes[DUE, cell] = SIDES * (weak != 0)
            count += weak != 0
        _peel(marks, width, planes, variable(SPARE), count)
    pixels, count = np.empty(64 * len(cells), np.int64), 0
    for cell in cells:
        corner, bits, planes[SPARE, cell] = _corner(cell, width), planes[MARKED, cell], 0
        while bits:
            pixels[count] = corner + (lowest(bits) >> 3) * width + (lowest(bits) & 7)
            count, bits = count + 1, bits & (bits - 1)
    return pixels[:count]


@compiled
def thin_again(marks: Array, width: int, planes: Array, changed: Array) -> None:
    """Thin around these pixels, whose marks have been added or rubbed out since the last time."""
    cells, count = np.empty(len(changed), np.int64), 0
    for pixel in changed:
        cell = cell_of(pixel, width)
        if not count or cells[count - 1] != cell:
            planes[MARKED, cell] = _packed(marks, width, _corner(cell, width), 0)
            cells[count], count = cell, count + 1
    queued = 0
    for cell in cells[:count]:
        queued = _queue_around(planes, cell, width // 8, variable(MARKED), queued)
    _peel(marks, width, planes, variable(MARKED), queued)


@compiled
def rub_out(marks: Array, width: int, planes: Array, pixels: Array) -> None:
    """Leave the canvas blank, given all of its marked pixels."""
    for pixel in pixels:
        marks[pixel] = planes[MARKED, cell_of(pixel, width)] = 0
