"""Draws what the lane network must find, and the training sets have little of, onto a crop."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial import Voronoi

from crackline_calibration.training.lane.scene import CROP_PX, LABEL_STRIDE, Crop
from crackline_calibration.training.lane.strokes import (
    X,
    Y,
    across,
    blurred,
    cloud,
    heading,
    log_uniform,
    pieces,
    ramp,
    rectangle,
    roughened,
    stroke,
    wander,
)
from crackline_kernels.array import Array


def _level(crop: Crop) -> Array:
    """Return the brightness of the road, without its texture."""
    return cv2.blur(crop.grey, (25, 25))


def _contrast(crop: Crop) -> float:
    """Return the depth of the road's texture, as a share of its brightness."""
    part = crop.grey[::4]
    return float(np.abs(part[:, 3:] - part[:, :-3]).mean() / (part.mean() + 1)) + 0.01


def _is_concrete(crop: Crop) -> bool:
    return bool(crop.truth["concrete"].any())


def add_clean_crack(rng: Generator, crop: Crop) -> None:
    """A crack of 2 to 44 mm, which is straight only in asphalt, where no joint could be."""
    width_px = log_uniform(rng, 0.5, 11) if rng.random() < 0.6 else rng.uniform(6, 11)
    straight = rng.random() < 0.35 and not _is_concrete(crop)
    path = wander(rng, 0 if straight else rng.uniform(0.3, 0.9), width_px * rng.uniform(0.1, 0.5))
    inside = stroke([path], width_px)
    if width_px > 2 and rng.random() < (0.3 if crop.simulated else 0.55):
        inside = roughened(rng, inside, width_px * rng.uniform(0.08, 0.22), 5)
    floor = crop.grey if rng.random() < 0.6 else _level(crop)
    crop.overlay(floor * rng.uniform(0.08, 0.66 if width_px > 2 else 0.45), inside)
    crop.mark("crack", [path])


def add_worn_crack(rng: Generator, crop: Crop) -> None:
    """A broken and soft crack: dark, bright with silt, or with one lip lit and one shaded."""
    width_px, kind = log_uniform(rng, 0.8, 4), rng.random()
    path = wander(rng, rng.uniform(0.35, 1), rng.uniform(0.5, 3))
    inside = roughened(rng, stroke([path], width_px), rng.uniform(0.2, 0.9), 3)
    inside *= np.clip(0.9 + rng.uniform(0.2, 0.6) * cloud(rng, rng.uniform(3, 25)), 0.05, 1.4)
    inside = blurred(inside, rng.uniform(0.3, 1))
    depth = min(_contrast(crop) * rng.uniform(1.8, 5) / width_px**0.4, 0.65)
    if kind < 0.15:
        inside *= -1.3
    elif kind < 0.5:
        aside = (path[-1] - path[0])[::-1] * (1, -1)
        aside *= rng.choice([-1, 1]) * (width_px / 2 + 1.2) / np.hypot(*aside)
        lip = np.roll(inside, np.rint(aside[::-1]).astype(int), (0, 1))
        inside = inside - lip * np.clip(rng.uniform(0.3, 1.3) + 0.7 * cloud(rng, 5), 0, 2)
    crop.grey *= 1 - depth * inside
    crop.mark("crack", [path])


def add_pattern(rng: Generator, crop: Crop) -> None:
    """Alligator cracking, around pieces of 60 to 280 mm."""
    piece_px, size = log_uniform(rng, 15, 70), rng.uniform(0.5, 1.8, 2) * CROP_PX
    size, centre = np.maximum(size, 4 * piece_px), rng.uniform(0.2, 0.8, 2) * CROP_PX
    stretch, span = np.array([1, rng.uniform(1, 1.8)]), 1.6 * CROP_PX
    cells = Voronoi(rng.uniform(-0.2, 0.8, (int((span / piece_px) ** 2), 2)) * span)
    ridges = np.array(cells.ridge_vertices)
    ends = cells.vertices[ridges[(ridges >= 0).all(axis=1)]] * stretch
    within = (np.abs(ends - centre) < size / 2).all(axis=(1, 2))
    ends = ends[within & (rng.random(len(ends)) < rng.uniform(0.8, 1.1))]
    if len(ends) < 15:
        return
    points = ends[:, :1] + np.linspace(0, 1, 6)[:, None] * (ends[:, 1:] - ends[:, :1])
    points[:, 1:-1] += rng.normal(0, piece_px * rng.uniform(0, 0.04), points[:, 1:-1].shape)
    inside = blurred(stroke(list(points), log_uniform(rng, 0.6, 2.5)), rng.uniform(0.3, 0.8))
    inside *= np.clip(1 + rng.uniform(0, 0.35) * cloud(rng, 14), 0.2, 1.3)
    crop.grey *= 1 - min(_contrast(crop) * rng.uniform(3.5, 8), 0.7) * inside
    crop.mark("crack", list(points))
    crop.mark("maybe pattern", [centre + (size / 2 + 12) * [[-1, -1], [1, -1], [1, 1], [-1, 1]]])
    crop.mark("pattern", [cv2.convexHull(ends.reshape(-1, 2).astype(np.float32))[:, 0]])


def add_crazing(rng: Generator, crop: Crop) -> None:
    """Pieces of 18 to 60 mm, whose cracks are too close to trace. Coarse road would hide them."""
    if _contrast(crop) < 0.17:
        inside = rectangle(rng, rng.uniform(120, 700), rng.uniform(200, 900))
        inside = roughened(rng, inside, rng.uniform(0, 10), 25)
        edges = pieces(rng, 4.3 + log_uniform(rng, 0.4, 11))[0]
        crop.grey *= 1 - rng.uniform(0.5, 0.8) * blurred(edges, 0.35) * inside
        crazed = inside[::LABEL_STRIDE, ::LABEL_STRIDE] > 0.5
        crop.weight["crack"][crazed] = 0
        crop.truth["pattern"][crazed] = crop.weight["pattern"][crazed] = 255


def _sealant_grey(
    rng: Generator, crop: Crop, inside: Array, width_px: float
) -> tuple[Array, Array]:
    """Return the look of a band and what is left of it: black, grey, or worn dark or bright."""
    level, kind = _level(crop), rng.random()
    texture = crop.grey - level
    if kind < 0.52:
        # A narrow band that is quite black could not be told from a wide crack.
        tone = rng.uniform(0.08 if width_px > 12 else 0.45, 0.82) * (
            1 + rng.uniform(0, 0.1) * cloud(rng, 45)
        )
        glints = np.maximum(cloud(rng, 2) - 2, 0) * rng.uniform(0, 1) * (rng.random() < 0.4)
        return (level + texture * rng.uniform(0.1, 0.8)) * tone + level * glints, inside
    inside = roughened(rng, inside, rng.uniform(0.5, 2), 5)
    inside *= ramp(0.5 * cloud(rng, rng.uniform(2, 8)) + rng.uniform(0.2, 0.9))
    if kind < 0.74 or width_px < 10:
        return (level + texture * rng.uniform(0.6, 1.6)) * rng.uniform(0.4, 0.72), inside
    glints = np.maximum(cloud(rng, rng.uniform(2, 6)) + 0.5 * cloud(rng, 25) - 0.7, 0)
    tone = rng.uniform(1.08, 1.45) + 0.1 * cloud(rng, 45) + rng.uniform(0.1, 0.7) * glints
    return (level + texture * rng.uniform(0.3, 1.2)) * tone, inside


def add_sealant(rng: Generator, crop: Crop) -> None:
    """Bands of 20 to 100 mm. A hand lays them, so they curve smoothly."""
    width_px = rng.uniform(12 if crop.simulated or rng.random() < 0.5 else 5, 25)
    paths = [
        wander(rng, rng.uniform(0.15 if width_px > 12 else 0.5, 1.5), rng.uniform(8, 24))
        for _ in range(rng.choice([1, 1, 1, 2, 3]))
    ]
    inside = stroke(paths, width_px)
    if width_px > 12:
        inside = roughened(rng, inside, width_px * rng.uniform(0, 0.09), rng.uniform(14, 45))
    else:  # Only its swelling and its soft edges tell a narrow band from an open crack.
        inside = ramp(2 * (blurred(inside, width_px / 2) * (1 + 0.3 * cloud(rng, 14)) - 0.45))
    grey, left = _sealant_grey(rng, crop, inside, width_px)
    crop.truth["crack"][inside[::LABEL_STRIDE, ::LABEL_STRIDE] > 0.5] = 0
    road, crop.grey = crop.grey, crop.grey + (grey - crop.grey) * left
    if rng.random() < 0.25:  # The squeegee leaves a ridge along each edge.
        crop.grey *= 1 - rng.uniform(0.1, 0.35) * (inside - cv2.erode(inside, np.ones((3, 3))))
    if width_px > 12 and rng.random() < 0.2:  # Tyres wear it through along its middle.
        worn = stroke(paths, width_px * rng.uniform(0.2, 0.5)) * ramp(
            cloud(rng, 3) + cloud(rng, 25)
        )
        crop.grey += (road - crop.grey) * worn * rng.uniform(0.3, 0.8)
    if width_px > 10 and rng.random() < 0.15:  # It has opened again, and still counts once.
        split = stroke([paths[0] + rng.normal(0, 0.8, paths[0].shape)], rng.uniform(0.6, 1.5))
        crop.grey *= 1 - rng.uniform(0.3, 0.7) * split
    crop.mark("sealed", paths)


def add_joint(rng: Generator, crop: Crop) -> None:
    if _is_concrete(crop):
        path = wander(rng, 0)[[0, -1]]
        path += (path - path[::-1]) * CROP_PX / np.hypot(*(path[0] - path[1]))
        inside = roughened(rng, stroke([path], log_uniform(rng, 1, 6)), rng.uniform(0, 0.4), 5)
        crop.overlay(crop.grey * rng.uniform(0.2, 0.7), inside)
        crop.mark("joint", [path])


def add_patch(rng: Generator, crop: Crop, other: Array) -> None:
    """A repair, which unlike a shadow has the texture of some `other` road, or a seam."""
    inside = rectangle(rng, rng.uniform(80, 400), rng.uniform(100, 550))
    if rng.random() < 0.55:
        rounded = cv2.blur(inside, (int(rng.integers(30, 120)),) * 2)
        inside = roughened(rng, ramp(40 * (rounded - 0.5)), rng.uniform(2, 14), 80)
    inside = roughened(rng, inside, rng.uniform(0, 1.5), 5)
    texture = other / (cv2.blur(other, (25, 25)) + 1)
    grain = rng.uniform(0.35, 0.75) if rng.random() < 0.7 else 1  # A repair's mix is mostly finer.
    tone = rng.uniform(0.3, 0.92) if rng.random() < 0.8 else rng.uniform(0.92, 1.5)
    level = cv2.resize(cv2.blur(crop.grey[::4, ::4], (35, 35)), (CROP_PX, CROP_PX)) * tone
    level *= 1 + rng.uniform(0, 0.06) * cloud(rng, 45)
    crop.overlay(level * (1 + grain * (texture - 1)), inside, "patch")
    if rng.random() < 0.4 or 0.85 < tone < 1.2 or grain == 1:
        seam = cv2.morphologyEx(inside, cv2.MORPH_GRADIENT, np.ones((2, 2)))
        crop.grey *= 1 - rng.uniform(0.2, 0.6) * seam * ramp(0.5 + 0.5 * cloud(rng, 25))


def _tread(rng: Generator, right: Array, down: Array, out: Array) -> Array:
    """Return a wave of rings, spokes, bars or studs, from the offsets to a cover's middle."""
    pitch, kind, angle = 2 * np.pi / rng.uniform(5, 18), rng.integers(5), heading(rng)
    if kind < 2:
        spokes = np.cos(np.arctan2(down, right) * int(rng.integers(6, 30))) if kind else 1
        return np.asarray(np.cos(out * pitch) * spokes)
    cos, sin = pitch * float(np.cos(angle)), pitch * float(np.sin(angle))
    bars = np.cos(right * cos + down * sin)
    return np.asarray(bars if kind == 2 else bars * np.cos(down * cos - right * sin))


def add_cover(rng: Generator, crop: Crop) -> None:
    """A round or square casting, with a tread, and a gap between it and its frame."""
    radius_px, (x, y) = rng.uniform(20, 115), rng.uniform(0.05, 0.95, 2) * CROP_PX
    right, down = X - float(x), Y - float(y)
    if rng.random() < 0.7:
        out = np.hypot(right, down * rng.uniform(0.92, 1.08))
    else:
        out = np.maximum(np.abs(right), np.abs(down) * rng.uniform(0.8, 1.3))
    tread = _tread(rng, right, down, out) * (out < 0.8 * radius_px)
    grey = 1 + rng.uniform(0.05, 0.4) * np.clip(3 * tread, -1, 1)
    grey += 0.06 * cloud(rng, 1) + 0.08 * cloud(rng, 25)
    for share in (1, rng.uniform(0.8, 0.92)):
        grey *= 1 - rng.uniform(0.2, 0.8) * ramp(rng.uniform(0.5, 2) - abs(out - share * radius_px))
    crop.overlay(
        grey * crop.grey.mean() * rng.uniform(0.5, 1.25), ramp(radius_px + 2 - out), "cover"
    )


def add_marking(rng: Generator, crop: Crop) -> None:
    """Paint, which may be doubled, dashed, worn or split. A split in paint is not a crack."""
    distance, width_px = across(rng), rng.uniform(22, 50) if rng.random() < 0.85 else 100
    if rng.random() < 0.25:
        distance = np.abs(distance) - width_px / 2 - rng.uniform(5, 15)
    inside = ramp(width_px / 2 - np.abs(distance) + rng.uniform(0, 0.6) * cloud(rng, 3))
    if rng.random() < 0.3:
        inside *= ramp(across(rng))
    bare = ramp(2 * (cloud(rng, rng.uniform(1, 5)) + 0.5 * cloud(rng, 25) - rng.uniform(0.8, 4)))
    if rng.random() < 0.4:
        rows = np.cumsum(rng.uniform(5, 30, 30))
        x = np.linspace(0, CROP_PX, 50)
        splits = [
            np.column_stack([x, rng.uniform(a, b) + rng.normal(0, 1.2, 50)])
            for a, b in pairwise(rows)
        ]
        splits += [split[:, ::-1] for split in splits[: rng.choice([0, 30])]]
        bare = np.maximum(bare, stroke(splits, rng.uniform(0.5, 1.5)))
    paint = crop.grey * 0.25 + _level(crop) * rng.uniform(1.15, 2.2)
    crop.overlay(paint + (0.8 * crop.grey - paint) * bare, inside, "marking")
