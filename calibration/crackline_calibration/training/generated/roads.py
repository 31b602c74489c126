"""Whole generated pictures, with the paths of their cracks."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from crackline.core.drawing import draw_paths
from crackline_calibration.labels import Labelled, Picture
from crackline_calibration.training.generated.cracks import crack_paths, cracked, crazing
from crackline_calibration.training.generated.surfaces import asphalt, blurred, concrete, weathered
from crackline_calibration.training.lane.scene import Scene
from crackline_kernels.array import Array

CLOSE_PX = 384


@dataclass(frozen=True)
class Mix:
    """A kind of road as some camera sees it. Each pair is a range to draw from."""

    share: float
    grain_px: tuple[float, float]
    relief: tuple[float, float] | None  # None for concrete.
    crack_px: tuple[float, float]
    plainness: tuple[float, float]
    softness_px: tuple[float, float] = (0.33, 0.62)
    cracks: tuple[int, ...] = (0, 1, 1, 1, 2, 2)
    crazed_share: float = 0
    jpeg_share: float = 0.4


FEW, MANY = (0, 0, 0, 1, 1), (1, 1, 2, 2, 3)
# Faint cracks on coarse road would teach the selector to pass all of it, so only fine road has any.
CLOSE_MIXES = (
    Mix(0.46, (0.9, 1.5), (0, 0.15), (0.75, 1.7), (1.2, 2.8), cracks=MANY, jpeg_share=0),  # Chips.
    Mix(0.06, (0.8, 2), (0.1, 0.7), (1, 3), (1.6, 4)),
    Mix(0.14, (0.6, 1.3), (0.55, 1), (0.7, 2), (1.4, 3.2), crazed_share=0.1),  # At 4 mm a pixel.
    Mix(0.09, (1.6, 4), (0.7, 1), (2, 7), (2, 4.2), (0.5, 1.2), FEW),  # Coarse, under a lamp.
    Mix(0.1, (1.6, 4.5), (0.6, 1), (3, 8), (2.4, 4.6), (1, 2.6), FEW),  # At the side of the lens.
    Mix(0.03, (2, 5), (0, 0.5), (1, 3), (2.2, 4.5)),  # A dressing of chippings.
    Mix(0.12, (1, 2), None, (1.2, 7), (2, 6), (0.3, 1.1), FEW),
)


def exposed(rng: Generator, grey: Array, mix: Mix) -> Array:
    """Return the road through a lens that may be softer one way, on a noisy sensor."""
    softness_px = rng.uniform(*mix.softness_px)
    across_px, along_px = softness_px * np.exp(rng.normal(0, min(softness_px / 4, 0.3), 2))
    grey = blurred(weathered(rng, grey), across_px, along_px)
    grey += rng.uniform(0, 0.2) * grey.std() * rng.standard_normal(grey.shape, np.float32)
    grey = np.asarray(np.clip(grey * rng.uniform(70, 125), 0, 255), np.uint8)
    if rng.random() < mix.jpeg_share:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 90))]
        grey = np.asarray(cv2.imdecode(cv2.imencode(".jpg", grey, quality)[1], 0))
    return grey


def road(rng: Generator, size: int, mixes: tuple[Mix, ...]) -> Scene:
    mix = mixes[rng.choice(len(mixes), p=[each.share for each in mixes])]
    grain_px = rng.uniform(*mix.grain_px)
    if mix.relief:
        surface = asphalt(rng, size, grain_px, rng.uniform(*mix.relief))
    else:
        surface = concrete(rng, size, 1)
    grey, paths, patterns = surface.grey, [], []
    cracks = [crack_paths(rng, surface, grain_px) for _ in range(rng.choice(mix.cracks))]
    if rng.random() < mix.crazed_share:
        network, outline = crazing(rng, size)
        cracks, patterns = [network, *cracks[:1]], [outline]
    for crack in cracks:
        paths += crack
        width_px = float(np.exp(rng.uniform(*np.log(mix.crack_px))))
        grey = cracked(rng, grey, crack, width_px, rng.uniform(*mix.plainness))
    return Scene(exposed(rng, grey, mix), {"crack": paths, "pattern": patterns})


def _close_picture(number: int) -> Picture:
    scene = road(np.random.default_rng([2, number]), CLOSE_PX, CLOSE_MIXES)
    lines = np.zeros_like(scene.grey)
    draw_paths(lines, scene.outlines["crack"], (1,), 1)
    return Picture(scene.grey, lines > 0)


def close_set(count: int) -> list[Labelled]:
    """Return pictures at 1 mm a pixel, the same ones each time."""
    return [
        Labelled(f"generated {n}", f"generated {n}", partial(_close_picture, n))
        for n in range(count)
    ]
