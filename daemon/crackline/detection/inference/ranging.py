"""The picture that sets the range of each layer's bytes.

It is made of whole numbers alone, so that every computer finds the same ranges.
"""

from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crackline.detection.inference.models import CloseDesign
from crackline.detection.inference.selection import neighbours
from crackline_kernels.array import Array
from crackline_kernels.blocks import CLIP_CONTRASTS, DARK_FROM, DARK_TO, REST_SHARE

SIDE_PX, ROAD_GREY, GRAIN_GREY = 256, 128, 10


@cache
def ranging_picture() -> Array:
    """Return grainy road with light and dark patches, and lines of many widths and directions."""
    rng = np.random.RandomState(0)  # Its numbers stay the same in every release of NumPy.
    road = np.full((SIDE_PX, SIDE_PX), ROAD_GREY, np.uint8)
    road[160:, :48], road[:64, 176:] = 225, 40
    for width_px, grey in [(1, 50), (2, 50), (1, 90), (3, 30), (8, 30), (2, 220)] * 3:
        start, end = rng.randint(0, SIDE_PX, (2, 2)).tolist()
        cv2.line(road, start, end, (grey,), width_px)
    grain = rng.randint(-GRAIN_GREY, GRAIN_GREY + 1, (3, SIDE_PX, SIDE_PX)).sum(axis=0)
    return np.asarray(road + grain * road // ROAD_GREY).clip(0, 255).astype(np.uint8)


def _contrasts() -> Array:
    grey = ranging_picture().astype(np.float32)
    return np.asarray(((grey - ROAD_GREY) / GRAIN_GREY).clip(-CLIP_CONTRASTS, CLIP_CONTRASTS))


def ranging_plane() -> Array:
    """Return it as the selector's input."""
    return np.asarray(REST_SHARE * _contrasts() + _contrasts().clip(DARK_FROM, DARK_TO) - DARK_TO)


def ranging_tiles() -> tuple[Array, Array]:
    """Return it as the refiner's inputs."""
    design = CloseDesign()
    windows = sliding_window_view(_contrasts(), (design.window_px,) * 2)
    tiles = windows[:: design.tile_px, :: design.tile_px]
    every = np.ones(tiles.shape[:2], bool)
    return tiles[every][:, None], neighbours(np.nonzero(every), every.shape)
