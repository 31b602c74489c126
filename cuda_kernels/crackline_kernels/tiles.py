"""Lists of a canvas's tiles, made on the device so that the host need not wait to see them.

A list holds (row, column) of the grid. A GPU's has a fixed length, and is padded with (0, 0),
which is never on the road. `road` is the road's (top, bottom, left, right) on the canvas.
"""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled
from crackline_kernels.tile_rows import TILE_PX, lowest, over

Road = tuple[int, int, int, int]
CONTEXT, WANTED = 1, 2  # Why a tile is read: for its neighbours' sake, or for its own evidence.
CONTEXT_TILES = 2
MOST_TILES = 16_384  # Bounds a CPU's memory, at the cost of cutting a patch of over 4 m2.


@compiled
def list_tiles(grid: Array, tiles: Array, count: Array) -> None:
    """Count the tiles that are not zero, and list as many as there is room for.

    The grid's last rows are off the road, so its last few tiles are not looked at.
    """
    found = 0
    for start in range(0, grid.size - TILE_PX + 1, TILE_PX):
        bits = over(grid, start, 0)
        while bits:
            if found < len(tiles):
                tiles[found, 0], tiles[found, 1] = divmod(start + lowest(bits), grid.shape[1])
            found, bits = found + 1, bits & (bits - 1)
    count[0] = found


@compiled
def link_tiles(tiles: Array, halo_px: int, numbers: Array, origins: Array, links: Array) -> None:
    """Give each tile its window's corner, and the places in the list of the 3 x 3 around it.

    One that is absent gets the list's length. `numbers` is a grid of zeros, and is left so.
    """
    for n in range(len(tiles)):
        numbers[tiles[n, 0], tiles[n, 1]] = len(tiles) - n
    for n in range(len(tiles)):
        row, column = tiles[n, 0], tiles[n, 1]
        origins[n, 0], origins[n, 1] = row * TILE_PX - halo_px, column * TILE_PX - halo_px
        for tap in range(9):
            links[n, tap] = len(tiles) - numbers[row + tap // 3 - 1, column + tap % 3 - 1]
    for n in range(len(tiles)):
        numbers[tiles[n, 0], tiles[n, 1]] = 0


@compiled
def follow(leads: Array, done: Array, road: Road, roles: Array) -> None:
    """Want the tiles around each lead that is not done, and read the done ones behind those.

    New tiles need the ones behind them, and the nearest of those now knows more.
    """
    top, bottom, left, right = road
    roles[:], reach = 0, 1 + CONTEXT_TILES
    for start in range(0, leads.size - TILE_PX + 1, TILE_PX):
        bits = over(leads, start, 0) & ~over(done, start, 0)
        while bits:
            (row, column), bits = divmod(start + lowest(bits), leads.shape[1]), bits & (bits - 1)
            for y in range(max(row - reach, 0), min(row + reach + 1, len(roles))):
                for x in range(max(column - reach, 0), min(column + reach + 1, roles.shape[1])):
                    on_road = top // TILE_PX <= y <= (bottom - 1) // TILE_PX and (
                        left // TILE_PX <= x <= (right - 1) // TILE_PX
                    )
                    wanted = on_road and max(abs(y - row), abs(x - column)) <= 1
                    roles[y, x] = max(roles[y, x], WANTED if wanted else CONTEXT * done[y, x])


@compiled
def in_batches(tiles: Array, size: int, most: int) -> tuple[Array, list[int]]:
    """Return the tiles in another order, and where to cut that into about `size` at a time.

    Tiles that touch stay together, unless they are more than `most`.
    """
    waiting = np.zeros((tiles[:, 0].max() + 2, tiles[:, 1].max() + 2), np.bool_)
    for n in range(len(tiles)):
        waiting[tiles[n, 0], tiles[n, 1]] = True
    ordered, cuts, end = np.empty_like(tiles), [0], 0
    for seed in range(len(tiles)):
        first = at = end
        row, column, reach = tiles[seed, 0], tiles[seed, 1], 0
        while True:
            for y in range(row - reach, row + reach + 1):
                for x in range(column - reach, column + reach + 1):
                    if waiting[y, x]:
                        waiting[y, x], ordered[end, 0], ordered[end, 1], end = False, y, x, end + 1
            if at == end:
                break
            row, column, reach, at = ordered[at, 0], ordered[at, 1], 1, at + 1
        while end - cuts[-1] > most:
            cuts.append(first if first > cuts[-1] else cuts[-1] + most)
        if end > cuts[-1] and (end - cuts[-1] >= size or end == len(tiles)):
            cuts.append(end)
    return ordered, cuts
