"""Draws what is not distress onto a crop, and shows it as other cameras would."""

import cv2
import numpy as np
from numpy.random import Generator

from crackline_calibration.training.lane.scene import CROP_PX, LABEL_STRIDE, Crop
from crackline_calibration.training.lane.strokes import (
    X,
    Y,
    across,
    blurred,
    cloud,
    log_uniform,
    ramp,
    roughened,
    stroke,
    wander,
)
from crackline_kernels.array import Array


def _doubt(crop: Crop, hidden: Array) -> None:
    """Expect nothing where it cannot be seen."""
    where = hidden[::LABEL_STRIDE, ::LABEL_STRIDE] > 0.5
    for name, truth in crop.truth.items():
        crop.weight[name][where & (truth > 0)] = 0


def add_shadow(rng: Generator, crop: Crop) -> None:
    edge, kind, softness_px = across(rng), rng.random(), log_uniform(rng, 0.7, 12)
    if kind < 0.3:  # A pole's or a cable's.
        half_px = log_uniform(rng, 4, 45)
        edge, softness_px = half_px - np.abs(edge), max(softness_px, 70 / half_px)
    elif kind < 0.55:  # A tree's.
        edge = 15 * cloud(rng, rng.uniform(14, 80)) + rng.uniform(0, 5) * cloud(rng, 8)
        softness_px += 3
    elif kind < 0.7:  # A vehicle's.
        edge = np.minimum(edge, across(rng))
    crop.grey *= 1 - rng.uniform(0.15, 0.65) * ramp(edge / softness_px)


def add_dust(rng: Generator, crop: Crop) -> None:
    """A straight, pale strip, such as the dust beside a wheel path, which is not sealant."""
    inside = rng.uniform(8, 40) - np.abs(across(rng)) + rng.uniform(0, 2) * cloud(rng, 14)
    strip = ramp(inside / rng.uniform(1, 5))
    crop.grey *= 1 + strip * (rng.uniform(0.1, 0.45) + 0.06 * cloud(rng, rng.uniform(5, 45)))
    crop.weight["marking"][strip[::LABEL_STRIDE, ::LABEL_STRIDE] > 0] = 0


def add_leaves(rng: Generator, crop: Crop) -> None:
    """Leaves and litter, each with a sliver of shadow."""
    layer, level = np.zeros((CROP_PX, CROP_PX, 2), np.uint8), float(crop.grey.mean())
    for _ in range(int(log_uniform(rng, 2, 45))):
        centre, angle = rng.integers(CROP_PX, size=2), rng.uniform(0, 180)
        axes = rng.integers((5, 2), (16, 9)).tolist()
        for shift, percent in ((1, 40), (0, rng.uniform(40, 200))):
            cv2.ellipse(layer, (centre + shift).tolist(), axes, angle, 0, 360, (percent, 255), -1)
    tone, inside = cv2.split(blurred(layer.astype(np.float32), 0.5))
    crop.overlay(tone * (2.55 * level) / (inside + 1), inside / 255)


def add_stains(rng: Generator, crop: Crop) -> None:
    """Oil, damp or dust: in blots, or in a trail of them along a wheel path."""
    field = cloud(rng, rng.uniform(5, 45)) + 0.4 * cloud(rng, 3) - rng.uniform(1.2, 2.4)
    if rng.random() < 0.4:
        field += 2 - np.abs(X - rng.uniform(0, CROP_PX)) / rng.uniform(12, 30)
    crop.grey *= 1 - rng.uniform(-0.4, 0.6) * ramp(field * rng.uniform(0.7, 4))


def add_tyre_mark(rng: Generator, crop: Crop) -> None:
    rubber = stroke([wander(rng, rng.uniform(0, 0.3), 40)], rng.uniform(25, 55))
    rubber = cv2.blur(roughened(rng, rubber, 1, 5), (int(rng.integers(5, 20)),) * 2)
    crop.grey *= 1 - rng.uniform(0.1, 0.35) * rubber


def add_grooves(rng: Generator, crop: Crop) -> None:
    """Tining or milling. Either surface may have it."""
    period_px = log_uniform(rng, 3, 14)
    distance = across(rng) + rng.uniform(0, 1.2) * cloud(rng, 45)
    grooves = ramp(2 * (np.cos(distance * (2 * np.pi / period_px)) - rng.uniform(0, 0.7)))
    grooves *= ramp(rng.uniform(0, 0.4) * cloud(rng, rng.uniform(8, 80)) + 0.3)
    crop.grey *= 1 - rng.uniform(0.1, 0.5) * grooves


def add_streaks(rng: Generator, crop: Crop) -> None:
    """Dirt on the lens or the lamp, which keeps to its columns."""
    gains = np.ones_like(X)
    for _ in range(rng.integers(1, 6)):
        width_px, depth = log_uniform(rng, 0.5, 25), rng.uniform(-0.25, 0.38)
        depth *= 2 if width_px > 12 else 1
        gains *= 1 - depth * np.exp(-(((X - rng.uniform(0, CROP_PX)) / width_px) ** 2))
    crop.grey *= gains


def add_flicker(rng: Generator, crop: Crop) -> None:
    """A lamp that ripples or pulses, or an exposure that steps."""
    period_px, kind = log_uniform(rng, 2.5, rng.choice([20, 90])), rng.random()
    phase = (Y / period_px + rng.random()) % 1
    if kind < 0.45:
        crop.grey *= 1 + rng.uniform(0.05, 0.35) * np.sin(2 * np.pi * phase)
    elif kind < 0.8:
        crop.grey *= 1 - rng.uniform(0.1, 0.5) * ramp(log_uniform(rng, 0.6, 5) - phase * period_px)
    else:
        crop.grey *= 1 - rng.uniform(0.1, 0.5) * (rng.uniform(0, CROP_PX) < Y)


def add_glare(rng: Generator, crop: Crop) -> None:
    glare = ramp(rng.uniform(2, 8) * (cloud(rng, rng.uniform(25, 150)) - rng.uniform(0.3, 1.5)))
    crop.grey += 220 * glare
    _doubt(crop, glare)


def add_blind_band(rng: Generator, crop: Crop) -> None:
    """Mud on the lens, the lamp's end, or lost lines."""
    axis = X if rng.random() < 0.7 else Y
    inside = log_uniform(rng, 16, 400) - np.abs(axis - rng.uniform(0, CROP_PX))
    band = np.broadcast_to(ramp(inside / rng.uniform(1, 6)), crop.grey.shape)
    crop.grey += (rng.uniform(0, 12) - crop.grey) * band
    _doubt(crop, band)


def photograph(rng: Generator, grey: Array) -> Array:
    """Return the crop as some other camera would give it."""
    grey = np.maximum(grey, 0)
    if rng.random() < 0.3:
        grey = cv2.GaussianBlur(grey, (7, 7), rng.uniform(0.3, 1.3), sigmaY=rng.uniform(0.3, 1.3))
    elif rng.random() < 0.2:
        grey = np.maximum(grey + rng.uniform(0.3, 1.2) * (grey - blurred(grey, 1)), 0)
    if rng.random() < 0.06:  # Haze, which must not make asphalt pass for smooth concrete.
        grey = grey + rng.uniform(0.4, 0.75) * (float(grey.mean()) - grey)
    if rng.random() < 0.25:  # Coarser stones.
        grey *= 1 + rng.uniform(0.01, 0.07) * cloud(rng, rng.uniform(1, 4))
    if rng.random() < 0.15:  # Stones that glint.
        grey *= 1 + np.maximum(cloud(rng, 2) - rng.uniform(2, 2.8), 0) * rng.uniform(1, 3)
    if rng.random() < 0.5:  # Vignetting, and a striped lamp.
        lamp = np.exp(rng.uniform(0, 0.3) * cloud(rng, 150)[0] + rng.normal(0, 0.4) * X / CROP_PX)
        for grain_px in (1, 5, 25):
            lamp *= 1 + rng.uniform(0, 0.22) ** 2 * cloud(rng, grain_px)[0]
        grey *= lamp
    if rng.random() < 0.6:
        mean = float(grey.mean()) + 1
        curved = cv2.pow(np.maximum(grey, 0) / mean, log_uniform(rng, 0.55, 1.6))
        grey = curved * log_uniform(rng, 25, 200)
    if rng.random() < 0.3:
        grey += rng.uniform(0, 0.04) * float(grey.mean()) * cloud(rng, 1)
    return np.asarray(np.rint(np.clip(grey, 0, 255)), np.float32)
