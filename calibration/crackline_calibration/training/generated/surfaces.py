"""Sound asphalt and concrete. Sizes are in pixels, so the same road serves at any scale."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from crackline_calibration.training.augment import cloud
from crackline_kernels.array import Array


@dataclass(frozen=True)
class Surface:
    grey: Array  # About 1 on average.
    stones: Array  # High on the stones, which a crack goes around.


def blurred(plane: Array, sigma_px: float, along_px: float = 0) -> Array:
    return cv2.GaussianBlur(plane, (0, 0), sigma_px, sigmaY=along_px)


def _standard(plane: Array) -> Array:
    mean, deviation = (float(each[0, 0]) for each in cv2.meanStdDev(plane))
    return (plane - mean) / (deviation + 1e-6)


def _stones(
    rng: Generator, size: int, radius_px: float, spacing_px: float
) -> tuple[Array, Array, Array]:
    """Return cover, height and a tone from 0 to 1, of ellipses that crowd each other."""
    bare = np.ones((size, size), np.uint8)
    bare.flat[rng.integers(size**2, size=int((size / spacing_px) ** 2) + 1)] = 0
    nearest = cv2.distanceTransformWithLabels(bare, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    centres = np.argwhere(bare == 0)
    count = len(centres)
    angle, long = rng.uniform(0, np.pi, count), np.exp(rng.uniform(0, 0.45, count))
    stones = np.column_stack(
        [
            centres + rng.uniform(-0.5, 0.5, (count, 2)),
            *(turn(angle) * stretch for stretch in (long, 1 / long) for turn in (np.cos, np.sin)),
            radius_px * np.exp(rng.normal(0, 0.3, count)),
            rng.random(count),
        ]
    )
    numbers: Array = nearest[1] - 1
    y, x, a, b, c, d, radius, tone = stones.T.astype(np.float32).take(numbers, axis=1)
    places = np.arange(size, dtype=np.float32)
    y, x = places[:, None] - y, places - x
    depth = radius - cv2.magnitude(a * x + b * y, c * y - d * x)
    if radius_px > 2:
        depth += 0.15 * radius_px * cloud(rng, size, radius_px)
    return np.clip(depth + 0.5, 0, 1), np.sqrt(np.maximum(depth, 0) * radius), tone


def _lit(rng: Generator, height: Array, grain_px: float, strength: float) -> Array:
    """Return the shading: hollows are dark, and a lamp to one side lights one face of a stone."""
    height, angle = blurred(height, 0.4 + 0.2 * grain_px), rng.uniform(0, 2 * np.pi)
    across, along = cv2.Sobel(height, -1, 1, 0), cv2.Sobel(height, -1, 0, 1)
    slope = across * float(np.cos(angle)) + along * float(np.sin(angle))
    hollows = _standard(height - blurred(height, 1 + 1.5 * grain_px))
    hollows = np.minimum(hollows, rng.uniform(0, 2))
    side = rng.uniform(0, 0.8)
    return np.asarray(np.exp(strength * _standard(side * _standard(slope) + (1 - side) * hollows)))


def asphalt(rng: Generator, size: int, grain_px: float, relief: float) -> Surface:
    """`relief` runs from 0, for pale chips in smooth binder, to 1, for a rough and even black."""
    binder = _standard(cloud(rng, size, rng.uniform(1, 1.3 + grain_px)))
    grey = 1 + rng.uniform(0.06, 0.14) * min(0.7 + relief, 1) * binder
    height = 0.35 * grain_px * cloud(rng, size, 1.5 + 2.5 * grain_px)
    stones, paleness = np.zeros_like(grey), rng.uniform(0.6, 1.3) * (1.08 - relief)
    for share, spacing, pale in ((0.6, (1.8, 3), 0.5), (1, (3, 5.5), 0.9), (1.6, (7, 20), 0.9)):
        radius_px = share * grain_px
        cover, dome, tone = _stones(rng, size, radius_px, grain_px * rng.uniform(*spacing))
        tone = 1 + paleness * pale * (tone ** rng.uniform(0.6, 1.8 + relief) - 0.15 * relief)
        grey += (tone + 0.7 * (grey - 1) * (1 - stones) - grey) * cover
        height, stones = np.maximum(height, dome), np.maximum(stones, cover)
    if rng.random() < 0.15 + 0.7 * relief:  # Voids, and places where a stone has come out.
        voids = cloud(rng, size, 1 + grain_px * rng.uniform(0.7, 2.5)) - rng.uniform(1.1, 2.3)
        voids += rng.uniform(0, 0.4) * cloud(rng, size, rng.uniform(30, 150))
        grey *= 1 - rng.uniform(0.15, 0.6) * np.clip(1.5 * voids, 0, 1) * (1 - stones)
    grey *= _lit(rng, height, grain_px, 0.015 + relief * rng.uniform(0.08, 0.22))
    if rng.random() < relief:  # Glints.
        glints = cloud(rng, size, 1 + 0.7 * grain_px) - rng.uniform(1.9, 2.8)
        grey += np.maximum(glints, 0) * rng.uniform(0.5, 2.5)
    # Wear comes in patches.
    worn = np.exp(rng.uniform(0, 0.2) * cloud(rng, size, rng.uniform(25, 200)))
    return Surface(1 + (grey / grey.mean() - 1) * worn, stones)


def _grooves(rng: Generator, size: int, mm_per_px: float) -> Array:
    """Return the depth of a brush's uneven marks, or of a tine's or a saw's even grooves."""
    fine = 4  # Steps of the cross-section in a pixel.
    spacing_mm, uneven = np.exp(rng.uniform(np.log(7), np.log(36))), rng.uniform(0, 0.5)
    places = np.cumsum(spacing_mm * np.exp(rng.normal(0, uneven, size * 4))) * fine / mm_per_px
    places = places[places < 2 * size * fine].astype(int)
    section: Array = np.zeros((2 * size * fine, 1), np.float32)
    section[places, 0] = np.exp(rng.normal(0, 0.1 + 0.6 * uneven, len(places)))
    if rng.random() < 0.3:  # The tool leaves a plain strip between its passes.
        section[np.arange(len(section)) % rng.integers(600, 1500) < rng.integers(100, 400)] = 0
    width = fine * max(min(rng.uniform(1.2, 6), spacing_mm / 3) / mm_per_px, 1)
    section = blurred(section, 0.4 * width) * width
    section -= rng.uniform(-0.1, 0.7) * np.roll(section, round(width) * rng.choice([-1, 1]))
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)], p=[0.8, 0.1, 0.1])
    cos, sin = (float(turn(angle + rng.normal(0, 0.02))) for turn in (np.cos, np.sin))
    x = np.arange(size, dtype=np.float32) - size / 2
    across, along = size + cos * x[:, None] + sin * x, size + cos * x - sin * x[:, None]
    across += uneven * rng.uniform(0, 5) / mm_per_px * cloud(rng, size, rng.uniform(40, 200))
    # Each groove fades and deepens by itself along its length.
    breaks = np.exp(rng.uniform(0.15, 0.6) * rng.standard_normal((2 * size,) * 2, np.float32))
    along *= mm_per_px / rng.uniform(4, 40)
    return np.asarray(
        cv2.remap(section, 0 * across, fine * across, cv2.INTER_LINEAR)
        * cv2.remap(breaks, along, across * min(mm_per_px / 4, 1), cv2.INTER_LINEAR)
    )


def concrete(rng: Generator, size: int, mm_per_px: float) -> Surface:
    """Mortar with pits and a few bare stones. Wheels wear its grooves away in strips."""
    grain_px = max(rng.uniform(1, 3) / mm_per_px, 0.5)
    sand = sum(rng.uniform(0.2, 1) * cloud(rng, size, 1 + n * grain_px) for n in (0, 1, 3))
    stones, _, tone = _stones(rng, size, 1.2 * grain_px, grain_px * rng.uniform(4, 14))
    pits = np.maximum(cloud(rng, size, 1 + 2 * grain_px) - rng.uniform(1.5, 3), 0)
    strips = cloud(rng, size, rng.uniform(250, 600) / mm_per_px)[0]
    unworn = np.clip(0.8 + rng.uniform(0, 0.8) * strips, 0.1, 1.3)
    marks = rng.uniform(1.2, 7) * (rng.uniform(0, 0.7) - _grooves(rng, size, mm_per_px))
    texture = _standard(np.asarray(sand)) * (0.6 + 0.5 * unworn) + unworn * marks - 3 * pits
    texture += stones * (rng.uniform(3, 12) * tone**4 - rng.uniform(0, 1.5) - texture / 2)
    return Surface(np.exp(rng.uniform(0.025, 0.09) * texture), stones)


def weathered(rng: Generator, grey: Array) -> Array:
    """Add the blotches of dirt, and the strips that wheels and pavers leave along a lane."""
    size = len(grey)
    tone = sum(rng.uniform(0, 0.2) ** 2 * cloud(rng, size, grain) for grain in (8, 25, 90))
    for across_px in (6, 20, 70):
        knots = rng.standard_normal((3, size // across_px + 2), np.float32)
        strips = cv2.resize(knots, (size, size), interpolation=cv2.INTER_CUBIC)
        tone += rng.uniform(0, 0.004) * across_px**0.75 * strips
    return np.asarray(grey * np.exp(tone * min(6 * float(grey.std()), 1)))
