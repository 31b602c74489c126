"""Labelled road at 4 mm a pixel, and the square of it that passes through augmentation."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from crackline_kernels.array import Array

MM_PER_PX = 4
LINES = ("crack", "sealed", "joint")
AREAS = ("pattern", "patch", "cover", "marking", "verge", "concrete")
CLASSES = LINES + AREAS
CROP_PX = 448  # A smaller crop seldom shows both sides of a patch.
LABEL_STRIDE = 2
CROWDED_WEIGHT = 100  # Of 255. The teacher misses some of the cracks in a network of them.
SHIFT = 4  # OpenCV draws at sixteenths of a pixel.


@dataclass
class Scene:
    """An image, and its (x, y) outlines by label.

    Besides the classes there are `faint` lines, which may be cracks, `crowded` areas, where cracks
    may be missing, and areas such as `maybe patch`, where that class is left out of the loss.
    """

    grey: Array
    outlines: dict[str, list[Array]]
    simulated: bool = False


Sets = list[tuple[float, list[Scene]]]  # Each with its share of the crops.


def fixed_point(paths: list[Array], stride: int = 1) -> list[Array]:
    return [(((path + 0.5) / stride - 0.5) * 2**SHIFT).astype(np.int32) for path in paths]


def _planes(value: int) -> dict[str, Array]:
    side = CROP_PX // LABEL_STRIDE
    return {name: np.full((side, side), value, np.uint8) for name in CLASSES}


@dataclass
class Crop:
    """For each class, `truth` and its `weight` in the loss run from 0 to 255."""

    grey: Array
    simulated: bool = False
    truth: dict[str, Array] = field(default_factory=lambda: _planes(0))
    weight: dict[str, Array] = field(default_factory=lambda: _planes(255))

    def mark(self, label: str, outlines: list[Array]) -> None:
        paths, name = fixed_point(outlines, LABEL_STRIDE), label.removeprefix("maybe ")
        if label == "faint":
            cv2.polylines(self.weight["crack"], paths, False, (0,), 5, cv2.LINE_8, SHIFT)
        elif label in LINES:
            # The middle of a band of sealant is less sure than that of a crack.
            width = 2 if label == "sealed" else 1
            cv2.polylines(self.truth[label], paths, False, (255,), width, cv2.LINE_AA, SHIFT)
            cv2.polylines(self.weight[label], paths, False, (90,), width + 2, cv2.LINE_8, SHIFT)
            cv2.polylines(self.weight[label], paths, False, (255,), width, cv2.LINE_8, SHIFT)
        else:
            if label == "crowded":
                fills = [(self.weight["crack"], CROWDED_WEIGHT)]
            elif label == name:
                fills = [(self.truth[name], 255), (self.weight[name], 255)]
            else:
                fills = [(self.weight[name], 0)]
            for plane, value in fills:
                for path in paths:  # One at a time, or overlaps would be holes.
                    cv2.fillPoly(plane, [path], (value,), cv2.LINE_8, SHIFT)

    def overlay(self, grey: Array | float, cover: Array, name: str | None = None) -> None:
        """Lay something on the road, which hides what was labelled there."""
        self.grey += (grey - self.grey) * cover
        hidden = cover[::LABEL_STRIDE, ::LABEL_STRIDE] > 0.5
        for line in LINES:
            self.truth[line][hidden] = 0
        if name:
            self.truth["pattern"][hidden] = 0
            self.truth[name][hidden] = self.weight[name][hidden] = 255


def _view(rng: Generator, scene: Scene) -> Array:
    """Return the affine map from a scene to a crop, which is often centred near a label."""
    size = np.array(scene.grey.shape[::-1])
    turn = np.diag(rng.choice([-1.0, 1.0], 2))[:: -1 if rng.random() < 0.25 else 1]
    if rng.random() < 0.65:  # The rest keep their pixels as sharp as they came.
        angle = rng.uniform(-180, 180) if rng.random() < 0.2 else rng.normal(0, 4)
        zoom = np.exp(rng.uniform(-0.25, 0.3) + rng.normal(0, 0.08, 2))
        turn = cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2] @ turn * zoom
    centre = rng.uniform(-0.05, 1.05, 2) * size
    present = [name for name in CLASSES if scene.outlines.get(name)]
    if present and rng.random() < 0.55:
        outlines = scene.outlines[present[rng.integers(len(present))]]
        outline = outlines[rng.integers(len(outlines))]
        ends = outline[rng.integers(len(outline), size=2)]
        centre = ends[0] + rng.random() * (ends[1] - ends[0]) + rng.normal(0, CROP_PX / 5, 2)
    reach = np.minimum(np.abs(np.linalg.inv(turn)).sum(axis=1) * CROP_PX / 2, size / 2)
    centre = np.clip(centre, reach - 8, size - reach + 8).round()
    return np.column_stack([turn, CROP_PX / 2 - turn @ centre])


def cut(rng: Generator, scene: Scene) -> Crop:
    view, size = _view(rng, scene), (CROP_PX, CROP_PX)
    grey = cv2.warpAffine(scene.grey, view, size, borderMode=cv2.BORDER_REFLECT)
    crop = Crop(grey.astype(np.float32), scene.simulated)
    # What is doubtful comes first, so that what is sure is drawn over it.
    for label in sorted(scene.outlines, key=lambda label: (label in CLASSES, label != "crowded")):
        if outlines := scene.outlines[label]:
            points = np.concatenate(outlines) @ view[:, :2].T + view[:, 2]
            starts = np.cumsum([0, *map(len, outlines)])
            low, high = (end.reduceat(points, starts[:-1]) for end in (np.minimum, np.maximum))
            seen = np.flatnonzero(((high > 0) & (low < CROP_PX)).all(axis=1))
            crop.mark(label, [points[starts[n] : starts[n + 1]] for n in seen])
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * scene.grey.shape[::-1]
    inside = np.zeros_like(crop.weight["crack"])
    border = fixed_point([corners @ view[:, :2].T + view[:, 2]], LABEL_STRIDE)
    cv2.fillPoly(inside, border, (255,), cv2.LINE_8, SHIFT)
    for weight in crop.weight.values():
        weight &= inside
    return crop
