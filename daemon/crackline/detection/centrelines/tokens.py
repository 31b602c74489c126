"""The candidate crack pixels of a canvas, which stay on the device until voting has had them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from crackline.detection.imaging.canvas import Canvas
from crackline_kernels.array import Array, DeviceArray
from crackline_kernels.tile_rows import TILE_PX

# The lengths of a GPU's lists of tiles. They are few, so that its engines seldom change shape.
ROOMS = (640, 2560, 10_240, 40_960)


class Marks(NamedTuple):
    """What comes back from the device: tiles as (row, column), and their pixels' weights."""

    tiles: Array
    weights: Array


class Tokens:
    """`weights` must be left blank. `tiles` is a grid that is set where they may not be."""

    def __init__(self, canvas: Canvas, clearance_px: int, most_tiles: int | None = None) -> None:
        """Tokens that are within `clearance_px` of mirrored road are left out."""
        self.canvas, self._device, layout = canvas, canvas.workspace.device, canvas.layout
        (height, width), self.road = layout.shape, layout.road
        # An odd number of tiles across keeps the rows of each out of one cache set.
        self.weights = canvas.workspace.array("weights", (height, width + TILE_PX), np.uint8)
        self.tiles = self._device.zeros((height // TILE_PX, width // TILE_PX), np.uint8)
        self.clear_rows = self._device.table(layout.rows.clear(clearance_px))
        self.clear_columns = self._device.table(layout.columns.clear(clearance_px))
        rooms = [room for room in ROOMS if most_tiles is not None and room >= most_tiles]
        self.room = min([*rooms, self.tiles.size])
        self.counts: list[Callable[[], Array]] = []  # How many tiles were meant for each list.

    def paint(self, points: DeviceArray, count: DeviceArray) -> None:
        """Start anew with a list of tokens, and the tiles around them."""
        clear = self.clear_rows, self.clear_columns
        self.tiles.fill(0)
        self._device.paint_tokens(points, count, *clear, self.road, self.weights, self.tiles)

    def listed(self, grid: DeviceArray) -> DeviceArray:
        """Return as many of a grid's tiles as there is room for, without waiting for the device."""
        count = self._device.zeros((1,), np.int32)
        tiles = self._device.listed(grid, self.room, count)
        self.counts.append(self._device.fetch(count))
        return tiles
