"""Draws training examples: a crop of some scene, with things added, through some camera."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from crackline_calibration.training.lane import distress, lookalikes, surfaces
from crackline_calibration.training.lane.scene import (
    AREAS,
    CROP_PX,
    LABEL_STRIDE,
    Crop,
    Scene,
    Sets,
    cut,
)
from crackline_kernels.array import Array

Drawing = Callable[[Generator, Crop], None]

AREA_STRIDE = 8
PATCH_CHANCE, PATCH_TRIES = 0.13, 4
SMOOTH_CONCRETE_CHANCE = 0.02
LONE_DENSITY = 20  # Of 255: the truth around one winding crack.
# Each with its chance, in the order in which they lie on the road.
DISTRESS = (
    (surfaces.add_chippings, 0.02),
    (lookalikes.add_grooves, 0.06),
    (distress.add_crazing, 0.03),
    (distress.add_pattern, 0.035),
    (distress.add_joint, 0.4),
    (distress.add_worn_crack, 0.42),
    (distress.add_clean_crack, 0.38),
    (distress.add_sealant, 0.28),
)
OVERLAYS = (
    (lookalikes.add_dust, 0.04),
    (distress.add_marking, 0.12),
    (distress.add_cover, 0.03),
    (surfaces.add_gutter, 0.05),
    (lookalikes.add_stains, 0.16),
    (lookalikes.add_tyre_mark, 0.04),
    (lookalikes.add_leaves, 0.08),
    (lookalikes.add_shadow, 0.14),
    (lookalikes.add_streaks, 0.15),
    (lookalikes.add_flicker, 0.14),
    (lookalikes.add_glare, 0.04),
    (lookalikes.add_blind_band, 0.03),
)


def _set(rng: Generator, sets: Sets) -> list[Scene]:
    shares = np.array([share for share, _ in sets])
    return sets[rng.choice(len(sets), p=shares / shares.sum())][1]


def _road(rng: Generator, sets: Sets) -> Crop:
    """Return a crop of some scene, which may be patched with sound road from the same camera."""
    if rng.random() < SMOOTH_CONCRETE_CHANCE:
        return surfaces.lay_smooth_concrete(rng)
    scenes = _set(rng, sets)
    crops = (cut(rng, scenes[rng.integers(len(scenes))]) for _ in range(1 + PATCH_TRIES))
    crop = next(crops)
    if rng.random() >= PATCH_CHANCE or crop.truth["concrete"].any():
        return crop
    if sound := next((each for each in crops if not np.any([*each.truth.values()])), None):
        distress.add_patch(rng, crop, sound.grey)
    return crop


def _add(rng: Generator, crop: Crop, drawings: Sequence[tuple[Drawing, float]]) -> None:
    for drawing, chance in drawings:
        if rng.random() < chance:
            drawing(rng, crop)


def _add_distress(rng: Generator, crop: Crop) -> None:
    """Draw on the road, but not on its covers or its verge."""
    before, spared = crop.grey.copy(), np.maximum(crop.truth["cover"], crop.truth["verge"])
    _add(rng, crop, DISTRESS)
    if spared.any():
        cover = cv2.resize(spared, None, fx=LABEL_STRIDE, fy=LABEL_STRIDE)
        crop.overlay(before, cover * np.float32(1 / 255))
        crop.truth["pattern"] &= ~spared


def _cells(plane: Array) -> Array:
    return cv2.resize(plane, (CROP_PX // AREA_STRIDE,) * 2, interpolation=cv2.INTER_AREA)


def _labels(crop: Crop) -> tuple[Array, Array, Array]:
    truth, weight = crop.truth, crop.weight
    # A metre of a lone crack counts for more than a metre of the many in a pattern.
    density = cv2.blur(truth["crack"], (31, 31)).astype(np.float32) / LONE_DENSITY
    sure = np.minimum(weight["crack"] / np.maximum(density, 1), weight["joint"]).astype(np.uint8)
    opened = np.maximum(truth["crack"], truth["joint"])
    lines = [[opened, truth["sealed"]], [sure, weight["sealed"]]]
    on_cover = truth["cover"] > 0  # Only the road around a cover may be a patch.
    truth["patch"][on_cover], weight["patch"][on_cover] = 0, 255
    areas = [[_cells(planes[name]) for name in AREAS] for planes in (truth, weight)]
    joint, crack = (cv2.dilate(_cells(truth[name]), np.ones((3, 3))) for name in ("joint", "crack"))
    joints = [[np.uint8(255) * (joint > crack)], [np.maximum(joint, crack) // 2]]
    return np.array(lines), np.array(areas), np.array(joints)


def draw(rng: Generator, sets: Sets) -> tuple[Array, ...]:
    """Return grey levels, and then truth and weight for each of the network's outputs."""
    crop = _road(rng, sets)
    _add_distress(rng, crop)
    _add(rng, crop, OVERLAYS)
    return lookalikes.photograph(rng, crop.grey)[None], *_labels(crop)
