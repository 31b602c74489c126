"""Draws augmented crops, with their distance to the nearest centreline, from labelled sets."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from skimage.morphology import skeletonize

from crackline.detection.contrast import local_contrast
from crackline.images import labelled_pairs, read_grey, read_mask
from crackline_calibration.training import augment
from crackline_kernels.array import Array
from crackline_kernels.blocks import CELL_PX, cell_moments, cut_windows

PAPER_SCALES = (0.9, 0.95, 1.0, 1.05, 1.1)
FAR_PX = 100.0
BLACK_GREY = 10


@dataclass(frozen=True)
class LabelledSet:
    """A folder with `images/` and `masks/`, and its share of the crops."""

    folder: Path
    share: float = 1.0
    mm_per_px: float = 1.0


@dataclass(frozen=True)
class Mix:
    """The shares of crops that are cut at a labelled crack, and that get a drawn one."""

    on_crack: float
    drawn: float
    straight: float  # Of the drawn cracks.


@dataclass(frozen=True)
class Example:
    grey: Array
    distance_px: Array
    centreline: Array


def _load(image: Path, mask: Path, mm_per_px: float) -> Example:
    grey, marked = read_grey(image), read_mask(mask).astype(np.uint8)
    # The detector never shows black lines to a network, and mirrored they would look like a crack.
    lit = np.ix_(grey.mean(axis=1) > BLACK_GREY, grey.mean(axis=0) > BLACK_GREY)
    grey, marked = grey[lit], marked[lit]
    if mm_per_px != 1:
        shrink = cv2.INTER_AREA if mm_per_px < 1 else cv2.INTER_CUBIC
        grey = cv2.resize(grey, None, fx=mm_per_px, fy=mm_per_px, interpolation=shrink)
        scaled = cv2.resize(marked * 255, grey.shape[::-1], interpolation=shrink)
        marked = (cv2.GaussianBlur(scaled, (0, 0), 1) > 60).astype(np.uint8)
    line = skeletonize(marked > 0)  # type: ignore[no-untyped-call]
    distance = cv2.distanceTransform((~line).astype(np.uint8), cv2.DIST_L2, 5)
    widths = 2 * cv2.dilate(cv2.distanceTransform(marked, cv2.DIST_L2, 3), np.ones((7, 7)))
    distance = np.minimum(distance - augment.band_allowance_px(widths), FAR_PX)
    return Example(grey, distance.astype(np.float32), np.argwhere(line)[:, ::-1])


def normalised(grey: Array, size_px: int, step: int) -> Array:
    """Return the middle of a square crop exactly as the detector would hand it to a network."""
    cells = len(grey) // CELL_PX
    moments = np.zeros((cells, cells, 2), np.int32)
    cell_moments(grey, moments)
    window = np.empty((1, 1, size_px // step, size_px // step), np.float32)
    origin = np.full((1, 2), (len(grey) - size_px) // 2, np.int32)
    cut_windows(grey, local_contrast(moments), origin, step, window)
    return np.asarray(window[0])


class Sampler:
    def __init__(self, sets: list[LabelledSet]) -> None:
        self._sets = [
            [_load(image, mask, entry.mm_per_px) for image, mask in labelled_pairs(entry.folder)]
            for entry in sets
        ]
        shares = np.array([entry.share for entry in sets])
        self._shares = shares / shares.sum()

    def _cut(self, rng: Generator, size_px: int, on_crack: float) -> tuple[Array, Array]:
        examples = self._sets[rng.choice(len(self._sets), p=self._shares)]
        example = examples[rng.integers(len(examples))]
        extent = np.array(example.grey.shape[::-1])
        centre = rng.uniform(0, 1, 2) * extent
        if len(example.centreline) and rng.random() < on_crack:
            centre = rng.choice(example.centreline) + rng.uniform(-0.25, 0.25, 2) * size_px
        # Whole quarter turns keep the pixels sharp, as the camera gives them.
        angle, scale = 90.0 * int(rng.integers(4)), 1.0
        if rng.random() < 0.6:
            angle, scale = rng.uniform(0, 360), rng.choice(PAPER_SCALES)
            if rng.random() < 0.25:
                scale *= rng.uniform(0.75, 1.5)
        turn = cv2.getRotationMatrix2D((0, 0), angle, scale)
        turn[0] *= rng.choice([1, -1])
        turn[:, 2] = size_px // 2 - turn[:, :2] @ np.rint(centre)
        grey, distance = (
            cv2.warpAffine(plane, turn, (size_px,) * 2, flags=flags, borderMode=cv2.BORDER_REFLECT)
            for plane, flags in (
                (example.grey, cv2.INTER_CUBIC),
                (example.distance_px, cv2.INTER_LINEAR),
            )
        )
        return grey.astype(np.float32), distance * np.float32(scale)

    def draw(self, rng: Generator, size_px: int, mix: Mix) -> tuple[Array, Array]:
        """Return a square crop, and each pixel's distance from the band that it should mark."""
        grey, distance = self._cut(rng, size_px, mix.on_crack)
        if rng.random() < 0.12:  # The edge of a patch, where one surface meets another.
            other, other_distance = self._cut(rng, size_px, mix.on_crack)
            part = np.s_[rng.integers(size_px) :, rng.integers(size_px) * rng.integers(2) :]
            grey[part] = other[part] * grey.mean() / max(other.mean(), 1) * rng.uniform(0.9, 1.1)
            distance[part] = other_distance[part]
        if rng.random() < 0.06:
            augment.add_marking(rng, grey, distance)
        if rng.random() < 0.08:
            augment.add_stains(rng, grey)
        if rng.random() < mix.drawn:
            augment.add_crack(rng, grey, distance, mix.straight)
        if rng.random() < 0.1:
            augment.add_shadow(rng, grey)
        return augment.photograph(rng, grey), distance
