"""Which cells of a frame the refiner reads, and which of them adjoin."""

import cv2
import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.tiles import link_tiles

GROWN_PX = 96  # The further a selection spreads, the more it depends on where frames are cut.
_AROUND = np.ones((3, 3), np.uint8)


def widened(cells: Array, rings: int = 1) -> Array:
    return np.asarray(cv2.dilate(cells.view(np.uint8), _AROUND, iterations=rings).view(bool))


def grown(seeds: Array, fair: Array, steps: int) -> Array:
    """Spread from `seeds` through `fair` cells."""
    chosen = seeds
    for _ in range(steps):
        chosen = chosen | (widened(chosen) & fair)
    return chosen


def neighbours(cells: tuple[Array, ...], shape: tuple[int, ...]) -> Array:
    """Number the listed cells, and return the 3 x 3 around each. One that is absent is the next."""
    tiles = np.column_stack(cells).astype(np.int32) + 1
    links = np.empty((len(tiles), 9), np.int32)
    link_tiles(tiles, 0, np.zeros(np.add(shape, 2), np.int32), np.empty_like(tiles), links)
    return links
