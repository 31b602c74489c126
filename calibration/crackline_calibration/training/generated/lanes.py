"""Generated scenes for the lane network, at 4 mm a pixel."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from crackline_calibration.training.augment import cloud
from crackline_calibration.training.generated.roads import FEW, Mix, exposed, road
from crackline_calibration.training.generated.surfaces import blurred, concrete
from crackline_calibration.training.lane.scene import MM_PER_PX, Scene
from crackline_calibration.training.lane.sets import polygons_of
from crackline_kernels.array import Array

SIDE_PX = 544
PATCHED_SHARE, PAINTED_SHARE, SMEARED_SHARE = 0.2, 0.12, 0.45
SOME = (0, 0, 1, 1, 2, 3)
MIXES = (
    Mix(0.7, (0.5, 1.2), (0.6, 1), (0.8, 2.8), (2, 4.6), cracks=SOME, crazed_share=0.22),
    Mix(0.22, (0.45, 1), (0, 0.6), (0.7, 2.4), (2.2, 5), cracks=SOME, crazed_share=0.22),
    Mix(0.08, (0.8, 1.8), (0.6, 1), (1, 3), (2.2, 4.5), (0.6, 1.1), FEW),
)


def _outside(paths: list[Array], mask: Array) -> list[Array]:
    parts = []
    for path in paths:
        columns, rows = np.clip(path, 0, SIDE_PX - 1).astype(int).T
        parts += [part[1:] for part in np.split(path, np.flatnonzero(mask[rows, columns]))]
    return [part for part in parts if len(part) > 1]


def _patched(rng: Generator, scene: Scene) -> Scene:
    """Lay a repair of dark, fine mix, which a roller has streaked and a rake has feathered."""
    half_px = np.exp(rng.uniform(np.log(45), np.log(230))) * np.array([1, rng.uniform(0.7, 2)])
    x, y = np.abs(np.arange(SIDE_PX) - rng.uniform(0.15, 0.85, (2, 1)) * SIDE_PX) / half_px[:, None]
    corner = rng.uniform(2, 8)  # From an oval to a rectangle.
    inside_px = half_px[0] * (1 - (x**corner + y[:, None] ** corner) ** (1 / corner))
    inside_px += rng.uniform(0, 0.15) * half_px[0] * cloud(rng, SIDE_PX, half_px[0])
    feather_px, mask = np.exp(rng.uniform(0, 2.8)), inside_px > 0
    ragged = 0.4 * cloud(rng, SIDE_PX, 3) + 0.4 * cloud(rng, SIDE_PX, 14)
    cover = np.clip(0.5 + inside_px / feather_px + ragged * (abs(inside_px) < 2 * feather_px), 0, 1)
    mix = 1 + rng.uniform(0.03, 0.15) * cloud(rng, SIDE_PX, 1) + 0.04 * cloud(rng, SIDE_PX, 60)
    mix += rng.uniform(0, 0.08) * cloud(rng, SIDE_PX, rng.uniform(8, 30))[0]
    grey = scene.grey + cover * (mix * scene.grey.mean() * rng.uniform(0.2, 0.85) - scene.grey)
    crazed = np.zeros(mask.shape, np.uint8)
    cv2.fillPoly(crazed, [each.astype(np.int32) for each in scene.outlines["pattern"]], (1,))
    outlines = {"pattern": polygons_of(crazed & ~mask), "patch": polygons_of(mask)}
    return Scene(grey, outlines | {"crack": _outside(scene.outlines["crack"], mask)})


def _painted(rng: Generator, scene: Scene) -> Scene:
    """Lay a line or a dash that has flaked badly, which is easily taken for worn sealant."""
    x, y = np.arange(SIDE_PX) - rng.uniform(0.15, 0.85, (2, 1)) * SIDE_PX
    x = x + rng.normal(0, 0.04) * y[:, None]
    inside_px = np.minimum(rng.uniform(10, 25) - abs(x), rng.uniform(60, 500) - abs(y[:, None]))
    flakes = cloud(rng, SIDE_PX, rng.uniform(2, 9)) + 0.6 * cloud(rng, SIDE_PX, 2)
    left = flakes + np.minimum(inside_px / rng.uniform(1, 6), rng.uniform(0.5, 2.2))
    mask, paint = inside_px > 0, scene.grey.mean() * rng.uniform(1.25, 2)
    grey = scene.grey + 0.8 * mask * np.clip(2 * left, 0, 1) * (paint - scene.grey)
    outlines = {"marking": polygons_of(mask), "crack": _outside(scene.outlines["crack"], mask)}
    return Scene(np.clip(grey, 0, 255).astype(np.uint8), scene.outlines | outlines)


def _filmed(rng: Generator, scene: Scene, contrast: float) -> Scene:
    """Vary the texture's depth, or that alone would tell concrete from asphalt."""
    grey: Array = scene.grey.astype(np.float32)
    level = cv2.blur(grey, (25, 25))
    grey = np.minimum(grey, level + rng.choice([0.4, 0.7, 1]) * abs(grey - level))
    if rng.random() < SMEARED_SHARE:  # A long exposure smears the road along its length.
        grey += rng.uniform(0, 0.5) * (grey - level).std() * cloud(rng, SIDE_PX, 1)
        grey += rng.uniform(0.3, 1.8) * (grey - blurred(grey, 1, 0.1))
        grey = blurred(grey, 0.1, rng.uniform(0.7, 1.5))
    grey = level + contrast * (grey - level)
    return replace(scene, grey=np.clip(grey, 0, 255).astype(np.uint8))


def asphalt_scene(number: int) -> Scene:
    rng = np.random.default_rng([3, number])
    scene = road(rng, SIDE_PX, MIXES)
    if rng.random() < PATCHED_SHARE:
        scene = _patched(rng, scene)
    elif rng.random() < PAINTED_SHARE and not scene.outlines["pattern"]:
        scene = _painted(rng, scene)
    return _filmed(rng, scene, rng.uniform(0.35, 1.6))


def concrete_scene(number: int) -> Scene:
    rng = np.random.default_rng([4, number])
    grey = exposed(rng, concrete(rng, SIDE_PX, MM_PER_PX).grey, MIXES[0])
    whole = SIDE_PX * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    contrast = rng.uniform(0.45, 1.3)
    grey = cv2.addWeighted(grey, contrast, cv2.blur(grey, (25, 25)), 1 - contrast, 0)
    scene = Scene(grey, {"concrete": [whole], "crack": []})
    return _painted(rng, scene) if rng.random() < PAINTED_SHARE else scene
