"""Draws augmented crops from labelled sets, and keeps a pool of them to take views of."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from crackline_calibration.training import augment
from crackline_calibration.training.crop import KNOWN, Crop
from crackline_calibration.training.examples import Example
from crackline_kernels.array import Array

CROP_PX = 288
PAPER_SCALES = (0.9, 0.95, 1.0, 1.05, 1.1)
ON_CRACK_SHARE, ON_LURE_SHARE, DRAWN_SHARE, HAIRLINE_SHARE = 0.6, 0.25, 0.16, 0.1
# The only joints are in coarse images, so the networks would take blur for the sign of one.
COARSE_SHARE, COARSE_DRAWN_SHARE = 0.22, 0.75
CHIPPINGS_SHARE = 0.04
POOL_CROPS = 1024
_LOOKALIKES = (
    (augment.add_marking, 0.06),
    (augment.add_stains, 0.1),
    (augment.add_tyre_mark, 0.04),
    (augment.add_leaves, 0.04),
    (augment.add_grooves, 0.02),
)


@dataclass(frozen=True)
class CropSource:
    """A set's examples, and its share of the crops."""

    examples: list[Example]
    share: float


def _centre(rng: Generator, example: Example) -> Array:
    draw = rng.random()
    on_crack = draw < ON_CRACK_SHARE and len(example.cracks)
    places = example.cracks if on_crack else example.lures
    if len(places) and draw < ON_CRACK_SHARE + ON_LURE_SHARE:
        centre = places[rng.integers(len(places))] + rng.uniform(-0.3, 0.3, 2) * CROP_PX
    else:
        centre = rng.uniform(0, 1, 2) * example.grey.shape[::-1]
    # Mirrored road is what the detector sees at an edge, but it needs little of that.
    extent = np.array(example.grey.shape[::-1])
    rim = np.minimum(0.36 * CROP_PX, extent / 2)
    return np.asarray(np.rint(np.clip(centre, rim, extent - rim)))


class Sampler:
    def __init__(self, sources: list[CropSource]) -> None:
        self._sources = sources
        shares = np.array([source.share for source in sources])
        self._shares = shares / shares.sum()

    def _cut(self, rng: Generator) -> Crop:
        examples = self._sources[rng.choice(len(self._sources), p=self._shares)].examples
        example = examples[rng.integers(len(examples))]
        turn: Array = np.eye(2, 3)  # Unturned pixels stay sharp, as the camera gives them.
        if rng.random() < 0.7:
            scale = rng.choice(PAPER_SCALES) * (rng.uniform(0.75, 1.5) if rng.random() < 0.3 else 1)
            turn[:] = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), scale)
            turn[:, :2] += rng.normal(0, 0.06, (2, 2))
        # OpenCV warps nothing that is over 32,767 pixels a side.
        centre = _centre(rng, example).astype(int)
        left, top = corner = np.maximum(centre - 2 * CROP_PX, 0)
        near = np.s_[top : top + 4 * CROP_PX, left : left + 4 * CROP_PX]
        turn[:, 2] = CROP_PX // 2 - turn[:, :2] @ (centre - corner)
        grey, labels = (
            cv2.warpAffine(
                plane[near], turn, (CROP_PX,) * 2, flags=way, borderMode=cv2.BORDER_REFLECT
            )
            for plane, way in ((example.grey, cv2.INTER_CUBIC), (example.labels, cv2.INTER_LINEAR))
        )
        return Crop(grey.astype(np.float32), labels)

    def draw(self, rng: Generator) -> Crop:
        if rng.random() < CHIPPINGS_SHARE:
            crop = augment.chippings(rng, CROP_PX)
            return Crop(augment.photograph(rng, crop.grey, 1), crop.labels)
        crop = self._cut(rng)
        if rng.random() < 0.15:  # The edge of a patch, where one surface meets another.
            other = self._cut(rng)
            part = np.s_[rng.integers(CROP_PX) :, rng.integers(CROP_PX) * rng.integers(2) :]
            gain = crop.grey.mean() / max(other.grey.mean(), 1) * rng.uniform(0.85, 1.15)
            crop.grey[part], crop.labels[part] = other.grey[part] * gain, other.labels[part]
        for add, share in _LOOKALIKES:
            if rng.random() < share:
                add(rng, crop)
        pitch_mm = rng.choice([1.5, 2, 2, 3, 4, 4]) if rng.random() < COARSE_SHARE else 1
        if rng.random() < (DRAWN_SHARE if pitch_mm == 1 else COARSE_DRAWN_SHARE):
            augment.add_crack(rng, crop, narrowest_px=max(1, 0.7 * pitch_mm))
        if pitch_mm == 1 and rng.random() < HAIRLINE_SHARE:
            augment.add_hairline(rng, crop)
        if rng.random() < 0.12:
            augment.add_shadow(rng, crop)
        if pitch_mm > 2:  # A hairline may no longer show, so the labels count for less.
            crop.labels[..., KNOWN] //= 2
        return Crop(augment.photograph(rng, crop.grey, pitch_mm), crop.labels)


class Pool:
    """Drawing a crop takes longer than learning from it, so each is used in several turns.

    What the pool holds depends only on how far it has moved, so a resumed run is the same.
    """

    def __init__(self, sampler: Sampler, seed: int) -> None:
        self._sampler, self._seed, self._drawn = sampler, seed, 0
        self._crops: deque[Crop] = deque(maxlen=POOL_CROPS)

    def move_to(self, drawn: int) -> None:
        for number in range(max(self._drawn, drawn - POOL_CROPS), drawn):
            self._crops.append(self._sampler.draw(np.random.default_rng([self._seed, number])))
        self._drawn = drawn

    def take(self, rng: Generator) -> Crop:
        crop = self._crops[rng.integers(len(self._crops))]
        planes = [crop.grey, crop.labels]
        if rng.random() < 0.5:
            planes = [cv2.transpose(plane) for plane in planes]
        if (axis := int(rng.integers(-1, 3))) < 2:
            planes = [cv2.flip(plane, axis) for plane in planes]
        return Crop(*planes)
