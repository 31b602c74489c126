"""Changes to a training crop: drawn cracks, things that are not cracks, and other cameras."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from crackline.core.drawing import coverage, distance_to_path, meander
from crackline_calibration.training.crop import AREA, KNOWN, LINE, Crop, encode
from crackline_kernels.array import Array

WIDEST_CRACK_PX = 46.0


def cloud(rng: Generator, size: int, grain_px: float) -> Array:
    knots = max(round(size / grain_px), 2)
    noise = rng.standard_normal((knots, knots), np.float32)
    return cv2.resize(noise, (size, size), interpolation=cv2.INTER_CUBIC)


@cache
def _noise_bank() -> Array:
    return np.random.default_rng(0).standard_normal((1024, 1024), np.float32)


def _noise(rng: Generator, size: int) -> Array:
    top, left = rng.integers(len(_noise_bank()) - size, size=2)
    return _noise_bank()[top : top + size, left : left + size]


def _heading(rng: Generator) -> float:
    """Roads favour their own two axes."""
    return rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else np.pi / 2 * int(rng.integers(4))


def _across(rng: Generator, size: int) -> Array:
    """Signed distance from a random straight line."""
    heading = _heading(rng)
    x = np.arange(size, dtype=np.float32) - np.float32(rng.uniform(0.1, 0.9) * size)
    return np.asarray(x * np.float32(np.cos(heading)) + x[:, None] * np.float32(np.sin(heading)))


def _darken(crop: Crop, share: Array) -> None:
    crop.grey *= 1 - share


def _distance_to_crack(rng: Generator, size: int, width_px: float, roughness: float) -> Array:
    through, heading = rng.uniform(0.25, 0.75, 2) * size, _heading(rng)
    back = size if rng.random() < 0.65 else rng.uniform(10, 60)
    halves = [
        meander(rng, through, heading + turn, length, roughness)
        for turn, length in ((np.pi, back), (0, size))
    ]
    path = np.vstack([halves[0][::-1], halves[1]])
    if width_px > 4:  # A crack cannot wiggle more finely than it is wide.
        sigma = width_px / 8
        path = cv2.GaussianBlur(path, (1, 0), 0, sigmaY=sigma, borderType=cv2.BORDER_REPLICATE)
    return distance_to_path((size, size), path)


def _label(crop: Crop, to_path: Array, width_px: float) -> None:
    planes = encode(to_path, width_px, to_path - width_px / 2)
    for plane, drawn in zip((LINE, AREA), planes, strict=True):
        np.minimum(crop.labels[..., plane], drawn, out=crop.labels[..., plane])
    crop.labels[..., KNOWN][to_path < width_px / 2 + 4] = 255


def _dusty(rng: Generator, size: int) -> Array:
    """Dust fills a narrow crack here and there."""
    return np.asarray(np.clip(0.9 + 0.5 * cloud(rng, size, rng.uniform(8, 30)), 0.1, 1))


def add_crack(rng: Generator, crop: Crop, narrowest_px: float) -> None:
    grey, size, kind = crop.grey, len(crop.grey), rng.random()
    width = float(np.exp(rng.uniform(np.log(narrowest_px), np.log(WIDEST_CRACK_PX))))
    roughness = 0 if rng.random() < 0.3 else rng.uniform(0.1, 1.0)
    if kind < 0.12:
        width = rng.uniform(25, WIDEST_CRACK_PX)
    elif kind < 0.32:  # Or the networks would take every such line for a joint.
        width, roughness = rng.uniform(6, 16), 0
    to_path, widths = _distance_to_crack(rng, size, width, roughness), np.full_like(grey, width)
    if rng.random() < (0.7 if roughness else 0.4):
        ragged = rng.uniform(0, 0.3)
        widths += ragged * width * cloud(rng, size, 25 + width)
        widths += ragged * min(width, 10) * cloud(rng, size, 5)
    inside = coverage(to_path, np.maximum(widths, 0.5))
    if rng.random() < 0.5:
        inside = cv2.GaussianBlur(inside, (0, 0), rng.uniform(0.4, 0.7 + width / 25))
    if width < 8 and roughness and rng.random() < 0.4:
        inside *= _dusty(rng, size)
    level = rng.uniform(0.05, 0.5 if width < 2.5 else 0.65)
    texture = float(rng.choice([0, rng.random(), 1]))
    floor = level * (texture * grey + (1 - texture) * grey.mean())
    grey += (floor - grey) * inside
    _label(crop, to_path, width)


def add_hairline(rng: Generator, crop: Crop) -> None:
    """It shows only by its length. Like a real one, it does not cross bright stones."""
    grey, size = crop.grey, len(crop.grey)
    to_path = _distance_to_crack(rng, size, 1, rng.uniform(0.5, 1.1))
    inside = cv2.GaussianBlur(coverage(to_path, rng.uniform(1, 1.8)), (3, 3), rng.uniform(0.3, 0.6))
    mean, contrast = grey.mean(), grey.std() + 1
    binder = np.clip(1.2 - (grey - mean) / contrast, 0, 1)
    _darken(
        crop,
        min(rng.uniform(1.3, 2.8) * contrast / mean, 0.6) * inside * binder * _dusty(rng, size),
    )
    _label(crop, to_path, 1)


def add_marking(rng: Generator, crop: Crop) -> None:
    grey, size = crop.grey, len(crop.grey)
    across = _across(rng, size)
    width = rng.uniform(50, 160)
    if rng.random() < 0.25:  # A double line, with a strip of dark road between.
        across = np.abs(across) - width / 2 - rng.uniform(30, 60)
    paint = coverage(np.abs(across) + rng.uniform(0, 1.5) * cloud(rng, size, 5), width)
    if rng.random() < 0.3:
        paint *= _across(rng, size) > 0
    if rng.random() < 0.4:  # Worn.
        paint *= np.clip(cloud(rng, size, rng.uniform(3, 10)) + rng.uniform(0.8, 2.2), 0, 1)
    paint *= np.minimum(crop.labels[..., AREA] * np.float32(0.4), 1) * rng.uniform(0.4, 1)
    grey += (grey.mean() * rng.uniform(1.4, 2.3) - grey) * paint


def add_shadow(rng: Generator, crop: Crop) -> None:
    size, kind = len(crop.grey), rng.random()
    edge = _across(rng, size) + rng.uniform(0, 20) * (rng.random() < 0.5) * cloud(rng, size, 70)
    softness_px = rng.uniform(1, 20)
    if kind < 0.3:  # A pole's.
        edge = rng.uniform(38, 90) - np.abs(edge)
    elif kind < 0.55:  # A tree's.
        edge, softness_px = 25 * cloud(rng, size, rng.uniform(40, 110)), rng.uniform(8, 30)
    _darken(crop, rng.uniform(0.15, 0.65) * np.clip(edge / softness_px + 0.5, 0, 1))


def add_stains(rng: Generator, crop: Crop) -> None:
    stains, long = np.zeros_like(crop.grey), rng.random() < 0.4
    for _ in range(rng.integers(1, 4)):
        radius = rng.uniform(5 if long else 2, 22)
        centre = (int(rng.integers(len(stains))), int(rng.integers(len(stains))))
        axes = (round(radius * rng.uniform(1, 6 if long else 1.7)), round(radius))
        depth = rng.uniform(0.15, 0.45 if long else 0.7)
        cv2.ellipse(stains, centre, axes, np.degrees(_heading(rng)), 0, 360, depth, -1)
    _darken(crop, cv2.GaussianBlur(stains, (0, 0), rng.uniform(2 if long else 0.7, 4)))


def add_tyre_mark(rng: Generator, crop: Crop) -> None:
    across, size = _across(rng, len(crop.grey)), len(crop.grey)
    rubber = np.clip((rng.uniform(15, 110) - np.abs(across)) / rng.uniform(8, 30) + 0.5, 0, 1)
    grooves = np.cos(across * np.float32(2 * np.pi / rng.uniform(20, 50)))
    rubber *= 1 + rng.uniform(0, 0.5) * grooves + 0.15 * cloud(rng, size, 40)
    _darken(crop, rng.uniform(0.08, 0.28) * rubber)


def add_leaves(rng: Generator, crop: Crop) -> None:
    """Each has a sliver of shadow, and hides the crack under it."""
    layer = np.zeros(crop.grey.shape, np.uint8)
    for _ in range(rng.integers(1, 4)):
        centre, angle = rng.integers(len(layer), size=2), rng.uniform(0, 180)
        axes, shadow = rng.integers((20, 10), (60, 35)).tolist(), rng.integers(-4, 5, 2)
        for shift, percent in ((shadow, rng.uniform(25, 60)), (0, rng.uniform(70, 190))):
            cv2.ellipse(layer, (centre + shift).tolist(), axes, angle, 0, 360, percent, -1)
    leaf, mean = layer > 0, crop.grey.mean()
    crop.grey[leaf] = layer[leaf] / 100 * (mean + rng.uniform(0, 0.5) * (crop.grey[leaf] - mean))
    crop.labels[..., KNOWN][leaf & (crop.labels[..., AREA] < 8)] = 0


def add_grooves(rng: Generator, crop: Crop) -> None:
    size, period_px = len(crop.grey), rng.uniform(12, 40)
    across = _across(rng, size) + rng.uniform(0, 2) * cloud(rng, size, 90)
    grooves = coverage(np.abs(across % period_px - period_px / 2), rng.uniform(2, 6))
    _darken(crop, rng.uniform(0.1, 0.32) * grooves * (1 + 0.25 * cloud(rng, size, 30)))


def chippings(rng: Generator, size: int) -> Crop:
    """Return a surface dressing, whose dark gaps join up as a crack does, often with a hairline."""
    stone_px = rng.uniform(6, 18)
    seeds = (rng.random((size, size)) > rng.uniform(0.7, 1.3) / stone_px**2).view(np.uint8)
    out, stones = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5)
    dome = np.sqrt(np.clip(1 - (out / (rng.uniform(0.5, 0.9) * stone_px)) ** 2, 0, 1))
    tones = rng.normal(1, rng.uniform(0.05, 0.2), stones.max() + 1).astype(np.float32)
    grey = rng.uniform(25, 70) + 110 * cv2.GaussianBlur(dome * tones[stones], (0, 0), 0.8)
    crop = Crop(grey, np.full((size, size, 3), 255, np.uint8))
    if rng.random() < 0.6:
        to_path = _distance_to_crack(rng, size, 1, rng.uniform(0, 0.8))
        _darken(crop, rng.uniform(0.4, 0.75) * coverage(to_path, rng.uniform(0.8, 2)))
        _label(crop, to_path, 1)
    crop.grey += rng.uniform(1, 7) * _noise(rng, size)
    return crop


def photograph(rng: Generator, grey: Array, pitch_mm: float) -> Array:
    """Return the crop as some other camera would give it, with pixels of `pitch_mm`."""
    size = len(grey)
    if rng.random() < 0.2:
        grey = cv2.GaussianBlur(grey, (7, 7), rng.uniform(0.2, 1.2), sigmaY=rng.uniform(0.2, 1.2))
    if pitch_mm > 1 and rng.random() < 0.25:  # Or the lens is that soft.
        grey = cv2.GaussianBlur(grey, (0, 0), 0.55 * pitch_mm)
    elif pitch_mm > 1:  # Often only the line pitch is coarse.
        coarse = round(size / pitch_mm), round(size / pitch_mm) if rng.random() < 0.7 else size
        grey = cv2.resize(grey, coarse, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.4:
        grey = cv2.pow(np.maximum(grey, 0), rng.uniform(0.6, 1.4))
    grey = grey * np.float32(128 * rng.uniform(0.6, 1.15) / max(float(grey.mean()), 1e-3))
    if rng.random() < 0.2:  # Diffuse light, or haze.
        grey += (grey.mean() - grey) * rng.uniform(0, 0.65)
    if rng.random() < 0.4:
        grey *= 1 + rng.uniform(0, 0.025) * rng.standard_normal(grey.shape[1], np.float32)
    if rng.random() < 0.25:
        grey += rng.uniform(0, 0.4) * grey.std() * _noise(rng, size)[: len(grey), : grey.shape[1]]
    return cv2.resize(np.asarray(np.clip(grey + 0.5, 0, 255), np.uint8), (size, size))
