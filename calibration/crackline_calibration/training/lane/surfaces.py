"""Draws surfaces that the training sets have little of onto a crop."""

import cv2
import numpy as np
from numpy.random import Generator

from crackline_calibration.training.lane.scene import CROP_PX, LABEL_STRIDE, Crop
from crackline_calibration.training.lane.strokes import (
    X,
    Y,
    blurred,
    cloud,
    log_uniform,
    pieces,
    ramp,
)
from crackline_kernels.array import Array

BESIDE_SEAM_PX = 14  # The verge starts this far out, so that an open seam is still on the road.


def _mortar(rng: Generator) -> Array:
    """Return the texture of smooth concrete: sand, mottling, pits and the marks of a broom."""
    broom = cv2.blur(cloud(rng, rng.uniform(1, 3)), (15, 1) if rng.random() < 0.7 else (1, 15))
    texture = 1 + rng.uniform(0.008, 0.03) * cloud(rng, 1) + rng.uniform(0, 0.07) * broom
    for grain_px in (5, 14, 45):
        texture += rng.uniform(0.003, 0.025) * cloud(rng, grain_px)
    pits = np.clip(cloud(rng, rng.uniform(1, 3)) - rng.uniform(2.2, 3), 0, 0.6)
    return np.asarray(texture * (1 - pits))


def lay_smooth_concrete(rng: Generator) -> Crop:
    crop = Crop(_mortar(rng) * rng.uniform(100, 190))
    crop.truth["concrete"][:] = 255
    return crop


def add_chippings(rng: Generator, crop: Crop) -> None:
    """A surface dressing. Unlike the pieces of crazing, each stone has a tone of its own."""
    if crop.truth["concrete"].any():
        return
    gaps, tones = pieces(rng, rng.uniform(4.3, 6))
    stones = np.exp(rng.uniform(0.12, 0.3) * tones) * (1 - rng.uniform(0, 0.8) * blurred(gaps, 0.6))
    crop.grey *= stones
    for name in ("crack", "pattern"):  # What was faint can no longer be seen.
        crop.weight[name][crop.truth[name] > 0] = 0


def add_gutter(rng: Generator, crop: Crop) -> None:
    """A concrete gutter at the side of an asphalt road, then its kerb, and then grass."""
    if crop.truth["concrete"].any() or crop.truth["verge"].any():
        return
    out = X - (CROP_PX - rng.uniform(25, 150)) + rng.normal(0, 0.02) * (Y - CROP_PX / 2)
    out = out + rng.uniform(0, 1.2) * cloud(rng, 5)
    level, kerb_px = float(crop.grey.mean()), rng.uniform(75, 130)
    grey = level * rng.uniform(1.05, 1.8) * _mortar(rng)
    grey *= 1 - rng.uniform(0.2, 0.7) * ramp((rng.uniform(2, 8) - np.abs(out - kerb_px)) / 4)
    grey *= 1 - rng.uniform(0.2, 0.6) * ramp(1 - np.abs(Y - rng.uniform(0, 2 * CROP_PX)))
    grass = level * np.exp(0.35 * cloud(rng, 2) + 0.3 * cloud(rng, 8) - rng.uniform(0, 0.8))
    grey += (grass - grey) * ramp(out - kerb_px - 35)
    crop.overlay(grey, ramp(out))
    seam = ramp(log_uniform(rng, 0.3, 2.5) + 0.5 * cloud(rng, 8) - np.abs(out))
    crop.grey *= 1 - rng.uniform(0, 0.7) * seam
    out = out[::LABEL_STRIDE, ::LABEL_STRIDE]
    for name, truth in crop.truth.items():
        truth[out > 0] = 255 * (name == "verge")
    crop.weight["verge"][out > 0] = 255 * (out[out > 0] > BESIDE_SEAM_PX)
    crop.weight["crack"][np.abs(out) < 5] = 0  # A seam may be tight or open.
