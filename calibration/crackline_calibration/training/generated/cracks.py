"""Cracks as they grow in asphalt: around its stones, with branches, breaks, lips and silt."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from crackline.core.drawing import meander
from crackline_calibration.training.augment import cloud
from crackline_calibration.training.generated.surfaces import Surface, blurred
from crackline_kernels.array import Array

FINE, SHIFT = 3, 4  # Cracks are drawn three times as large, at sixteenths of a pixel.


def _around_stones(path: Array, stones: Array, grain_px: float) -> Array:
    """Slide each vertex downhill, off the stones and into the binder."""
    hills = blurred(stones, 0.5 + 0.7 * grain_px)
    slopes = np.dstack([np.gradient(hills, axis=axis) for axis in (1, 0)])
    for _ in range(3):
        columns, rows = np.clip(np.rint(path), 0, len(stones) - 1).astype(int).T
        path = path - np.clip(4 * grain_px**2 * slopes[rows, columns], -grain_px, grain_px) / 2
    return path


def crack_paths(rng: Generator, surface: Surface, grain_px: float) -> list[Array]:
    """Return a crack, and then its branches."""
    size, roughness = len(surface.grey), rng.uniform(0.35, 0.95)
    heading = np.pi / 2 * int(rng.integers(4)) + rng.normal(0, rng.choice([0.08, 0.6]))
    stretch = max(grain_px / 1.6, 1)  # Coarse stones make for wide bends.
    length_px = size * (1.6 if rng.random() < 0.6 else rng.uniform(0.25, 1))
    trunk = stretch * meander(rng, np.zeros(2), heading, length_px / stretch, roughness)
    paths = [trunk - trunk[len(trunk) // 2] + rng.uniform(0.15, 0.85, 2) * size]
    for _ in range(rng.choice([0, 0, 1, 2, 4])):
        start, turn = paths[0][rng.integers(len(trunk))], rng.uniform(0.3, 1.7)
        if rng.random() < 0.35:  # It runs beside the crack, and need not meet it.
            start, turn = start + rng.normal(0, 25, 2), np.pi * rng.integers(2)
        turn *= rng.choice([-1, 1])
        branch = meander(rng, np.zeros(2), heading + turn, rng.uniform(35, 220), roughness)
        paths.append(start + stretch * branch)
    jagged_px = rng.uniform(0.25, 0.6) * grain_px
    paths = [path + rng.normal(0, jagged_px, path.shape) for path in paths]
    return [_around_stones(path, surface.stones, grain_px) for path in paths]


def _drift(rng: Generator, count: int, steps: float) -> Array:
    """Return smooth noise along a path."""
    knots = rng.standard_normal(int(count / steps) + 2)
    return np.interp(np.arange(count) / steps, np.arange(len(knots)), knots)


def crazing(rng: Generator, size: int) -> tuple[list[Array], Array]:
    """Return alligator cracking, and its outline: cracks side by side, and the rungs between."""
    piece_px, step_px = np.exp(rng.uniform(np.log(12), np.log(55))), 3
    steps, piece = int(rng.uniform(0.45, 1.3) * size / step_px), piece_px / step_px
    along, sway = step_px * np.arange(steps), rng.uniform(0, 20) * _drift(rng, steps, 60)
    rails, paths = [], []
    for number in range(rng.integers(4, min(size / piece_px, 18))):
        bends = 0.3 * _drift(rng, steps, 1.3 * piece) + 0.08 * _drift(rng, steps, piece / 3)
        rails.append(np.column_stack([sway + piece_px * (number + bends), along]))
    rung_steps, whole = piece * rng.uniform(1.1, 3.5), rng.uniform(0.7, 1)
    for left, right in pairwise(rails):
        for start in rng.integers(steps, size=round(steps / rung_steps)):
            end = right[int(np.clip(start + rng.normal(0, 0.6 * piece), 0, steps - 1))]
            rung = np.linspace(left[start], end, 3 + int(1.3 * piece))
            bow = np.sin(np.linspace(0, np.pi, len(rung))) * _drift(rng, len(rung), piece / 2)
            paths.append(rung + np.outer(bow, (0, 0.12 * piece_px)))
    for rail in rails:
        paths += np.array_split(rail, max(round(steps / piece / 4), 1))
    angle = rng.uniform(0, 180) if rng.random() < 0.2 else rng.normal(0, 6)
    turn = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2]
    shift = rng.uniform(0.25, 0.75, 2) * size - np.mean(rails, axis=(0, 1)) @ turn
    kept = [path + rng.normal(0, 0.6, path.shape) for path in paths if rng.random() < whole]
    outline = np.vstack([rails[0] - (6, 0), rails[-1][::-1] + (6, 0)])
    return [path @ turn + shift for path in kept], outline @ turn + shift


def _opening(rng: Generator, paths: list[Array], size: int, width_px: float) -> Array:
    """Return how open each pixel is. A crack narrows, closes, and loses a stone here and there."""
    fine = np.zeros((FINE * size,) * 2, np.uint8)
    ragged, broken = rng.uniform(0.15, 0.5), rng.uniform(0.1, 0.45)
    for number, path in reversed(list(enumerate(paths))):
        count = len(path) - 1
        swell = ragged * _drift(rng, count, 1.5) + 0.22 * _drift(rng, count, 25)
        widths = FINE * width_px * np.exp(swell) * (rng.uniform(0.65, 1) if number else 1)
        depths = 0.75 + broken * _drift(rng, count, rng.uniform(1, 4)) + 0.4 * swell
        points = np.rint((FINE * (path + 0.5) - 0.5) * 2**SHIFT).astype(int).tolist()
        for n, (width, depth) in enumerate(zip(widths, depths.clip(0.05, 1), strict=True)):
            thickness = max(round(width - 0.6), 1)
            cv2.line(fine, points[n], points[n + 1], (255 * depth,), thickness, cv2.LINE_8, SHIFT)
    return cv2.resize(fine, (size, size), interpolation=cv2.INTER_AREA) * np.float32(1 / 255)


def cracked(
    rng: Generator, grey: Array, paths: list[Array], width_px: float, plainness: float
) -> Array:
    """`plainness` is the crack's depth in units of the dark part of the road's own texture."""
    size, kind = len(grey), rng.random()
    opening = _opening(rng, paths, size, width_px)
    # Stones jut into it, so that it is a string of dark beads more than a line.
    beads = cloud(rng, size, 1 + width_px) * rng.uniform(0.15, 0.6)
    opening = np.clip(blurred(opening, rng.uniform(0.1, 0.4) + width_px / 5) * (1 + beads), 0, 1.15)
    median, dark = np.quantile(grey[::5, ::5], [0.5, 0.08]).tolist()
    depth = min(plainness * (median - dark), 0.9 * median)
    if kind < 0.2:  # Dust or damp along it.
        halo = blurred(opening, width_px * rng.uniform(1, 3) + rng.choice([0, 0, 4]))
        halo *= np.maximum(1 + 0.6 * cloud(rng, size, 20), 0) / (halo.max() + 1e-6)
        grey = grey + rng.uniform(-0.5, 1.1) * depth * halo
    elif kind < 0.45:  # The lamp catches one lip.
        angle = rng.uniform(0, 2 * np.pi)
        shift = np.rint((0.8 * width_px + 0.8) * np.array([np.cos(angle), np.sin(angle)]))
        lip = blurred(np.roll(opening, shift.astype(int), (0, 1)), 0.4 * width_px)
        grey = grey + depth * lip * np.maximum(rng.uniform(0.2, 1) + cloud(rng, size, 12) / 2, 0)
    floor: Array | float = median - depth
    if 0.42 < kind < 0.5:  # Silt fills most of it.
        floor = median + 1.8 * depth * np.clip(0.9 + cloud(rng, size, 30), -0.5, 1.2)
    floor += rng.uniform(0.1, 0.7) * np.minimum(grey - median, depth / 2)
    return np.asarray(grey + (floor - grey) * opening, np.float32)
