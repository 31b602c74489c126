"""Changes to a training crop: drawn cracks, things that are not cracks, and other cameras."""

import cv2
import numpy as np
from numpy.random import Generator

from crackline.drawing import coverage, distance_to_path, meander
from crackline_kernels.array import Array

WIDEST_CRACK_PX = 46.0


def band_allowance_px(width_px: float | Array) -> Array:
    """How much wider the target band is for a wide crack, whose centre is less certain."""
    return np.asarray(np.clip(np.asarray(width_px) / 10 - 0.5, 0, 2.5))


def _cloud(rng: Generator, size: int, grain_px: float) -> Array:
    knots = max(round(size / grain_px), 2)
    noise = rng.standard_normal((knots, knots), np.float32)
    return cv2.resize(noise, (size, size), interpolation=cv2.INTER_CUBIC)


def _heading(rng: Generator) -> float:
    """Roads favour their own two axes."""
    return rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else np.pi / 2 * int(rng.integers(4))


def _across(rng: Generator, size: int) -> Array:
    """Signed distance from a random straight line."""
    heading = _heading(rng)
    x = np.arange(size, dtype=np.float32) - np.float32(rng.uniform(0.1, 0.9) * size)
    return np.asarray(x * np.cos(heading) + x[:, None] * np.sin(heading), np.float32)


def add_crack(rng: Generator, grey: Array, distance: Array, straight_share: float) -> None:
    size = len(grey)
    width = float(np.exp(rng.uniform(0, np.log(WIDEST_CRACK_PX))))
    if rng.random() < 0.2:
        width = rng.uniform(25, WIDEST_CRACK_PX)
    roughness = 0 if rng.random() < straight_share else rng.uniform(0.2, 1.0)
    through, heading = rng.uniform(0.25, 0.75, 2) * size, _heading(rng)
    back = size if rng.random() < 0.75 else 10
    halves = [
        meander(rng, through, heading + turn, length, roughness)
        for turn, length in ((np.pi, back), (0, size))
    ]
    path = np.vstack([halves[0][::-1], halves[1]])
    if width > 4:  # A crack cannot wiggle more finely than it is wide.
        path = cv2.GaussianBlur(path, (1, 0), 0, sigmaY=width / 8, borderType=cv2.BORDER_REPLICATE)
    to_path = distance_to_path(grey.shape, path)
    ragged = rng.uniform(0, 0.3) * (rng.random() < 0.75)
    widths = width * (1 + ragged * _cloud(rng, size, 25 + width))
    widths += ragged * min(width, 10) * _cloud(rng, size, 5)
    inside = coverage(to_path, np.maximum(widths, 0.5))
    if rng.random() < 0.5:
        inside = cv2.GaussianBlur(inside, (0, 0), rng.uniform(0.4, 0.7 + width / 25))
    level = rng.uniform(0.05, 0.45 if width < 2.5 else 0.65)
    texture = rng.choice([0, rng.random(), 1])
    floor = level * (texture * grey + (1 - texture) * grey.mean())
    grey += (floor - grey) * inside
    np.minimum(distance, to_path - band_allowance_px(width), out=distance)


def add_marking(rng: Generator, grey: Array, distance: Array) -> None:
    size = len(grey)
    edge = np.abs(_across(rng, size)) + rng.uniform(0, 1.5) * _cloud(rng, size, 5)
    paint = coverage(edge, rng.uniform(50, 160))
    if rng.random() < 0.3:
        paint *= _across(rng, size) > 0
    paint *= np.clip(distance / 3 - 1, 0, 1) * rng.uniform(0.4, 1)
    grey += (grey.mean() * rng.uniform(1.4, 2.3) - grey) * paint


def add_shadow(rng: Generator, grey: Array) -> None:
    size = len(grey)
    edge = _across(rng, size) + rng.uniform(0, 20) * (rng.random() < 0.5) * _cloud(rng, size, 70)
    if rng.random() < 0.3:
        edge = rng.uniform(45, 90) - np.abs(edge)
    grey *= 1 - rng.uniform(0.15, 0.65) * np.clip(edge / rng.uniform(1, 20) + 0.5, 0, 1)


def add_stains(rng: Generator, grey: Array) -> None:
    stains = np.zeros_like(grey)
    for _ in range(rng.integers(1, 4)):
        radius = rng.uniform(2, 22)
        centre = (int(rng.integers(len(grey))), int(rng.integers(len(grey))))
        axes = (round(radius), round(radius * rng.uniform(1, 1.7)))
        cv2.ellipse(stains, centre, axes, rng.uniform(0, 180), 0, 360, rng.uniform(0.2, 0.7), -1)
    grey *= 1 - cv2.GaussianBlur(stains, (0, 0), rng.uniform(0.7, 3))


def photograph(rng: Generator, grey: Array) -> Array:
    """Return the crop as some other camera would give it, after balancing."""
    size = len(grey)
    if rng.random() < 0.2:
        grey = cv2.GaussianBlur(grey, (5, 5), rng.uniform(0.2, 1.1), sigmaY=rng.uniform(0.2, 1.1))
    if rng.random() < 0.08:
        coarse = cv2.resize(grey, (size // 2, size // 2), interpolation=cv2.INTER_AREA)
        grey = cv2.resize(coarse, (size, size))
    if rng.random() < 0.4:
        grey = cv2.pow(np.maximum(grey, 0), rng.uniform(0.6, 1.4))
    grey = grey * np.float32(128 * rng.uniform(0.8, 1.15) / max(float(grey.mean()), 1e-3))
    if rng.random() < 0.4:
        grey *= 1 + rng.uniform(0, 0.025) * rng.standard_normal(size, np.float32)
    if rng.random() < 0.25:
        grey += rng.uniform(0, 0.4) * grey.std() * rng.standard_normal(grey.shape, np.float32)
    return np.asarray(np.clip(grey + 0.5, 0, 255), np.uint8)
