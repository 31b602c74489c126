"""Trains the lane network of a model folder on a user's own labelled sets."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch

from crackline.core.optics import Scale
from crackline.core.progress import Advance
from crackline.detection.inference.models import Models
from crackline_calibration.labels import Picture
from crackline_calibration.model_folder import note_lane_levels, note_training
from crackline_calibration.scoring import thinned
from crackline_calibration.training.lane.fit import fit
from crackline_calibration.training.lane.network import COARSEST_PX, LaneNetwork, Probabilities
from crackline_calibration.training.lane.recipe import CHECKPOINT, STEPS
from crackline_calibration.training.lane.saving import NAME, save
from crackline_calibration.training.lane.scene import CLASSES, LINES, MM_PER_PX, Scene, Sets
from crackline_calibration.training.lane.sets import paths_of, polygons_of
from crackline_calibration.training.saving import load_weights
from crackline_calibration.training.sets import TrainingSet
from crackline_kernels.array import Array

TUNING_STEPS = 2000
NEW_LEVEL = 0.5
NEED_LABELS = {"joint", "verge", "concrete"}  # Drawings alone teach too little of these.
LONGEST_SCENE_PX = 2048


def _predicted(network: LaneNetwork, grey: Array) -> dict[str, Array]:
    rows, columns = grey.shape
    padded = np.pad(grey, [(0, -side % COARSEST_PX) for side in grey.shape], "symmetric")
    with torch.no_grad():
        outputs = Probabilities(network, torch.float32).eval()(torch.from_numpy(padded)[None, None])
    planes = [cv2.resize(plane, padded.shape[::-1]) for out in outputs for plane in out[0].numpy()]
    return {name: each[:rows, :columns] > 0.5 for name, each in zip(CLASSES, planes, strict=True)}


def scenes_of(
    picture: Picture, scale: Scale, has_cracks: bool, teacher: LaneNetwork | None
) -> Iterator[Scene]:
    """A class that the set does not label is taken from `teacher`, so that it is not forgotten."""
    size = np.multiply(picture.grey.shape[::-1], (scale.across_mm, scale.along_mm)) / MM_PER_PX
    shape = np.maximum(size.round(), 1).astype(int).tolist()

    def reduced(plane: Array) -> Array:
        return cv2.resize(plane, shape, interpolation=cv2.INTER_AREA)

    given: dict[str, Array] = dict([*picture.features.items()])
    given |= {"crack": picture.crack} if has_cracks else {}
    masks = {
        name: reduced(given[name].view(np.uint8) * 255) > (20 if name in LINES else 127)
        for name in CLASSES
        if name in given
    }
    if picture.known is not None:
        unknown = reduced(picture.known.view(np.uint8) * 255) < 128
        masks |= {f"maybe {name}": unknown for name in LINES}
    grey = reduced(picture.grey)
    for top in range(0, len(grey), LONGEST_SCENE_PX):
        rows = slice(top, top + LONGEST_SCENE_PX)
        own = _predicted(teacher, grey[rows]) if teacher else {}
        own |= {label: mask[rows] for label, mask in masks.items()}
        if "crack" not in own:
            own["maybe crack"] = np.ones(grey[rows].shape, bool)
        outlines = {
            label: paths_of(thinned(mask)) if label in LINES else polygons_of(mask)
            for label, mask in own.items()
        }
        yield Scene(grey[rows], outlines)


class LaneTraining:
    """Whatever can fail happens as it is made, before any training."""

    def __init__(self, base: Models, scratch: bool, steps: int | None) -> None:
        self._base, self._start = base, None if scratch else LaneNetwork()
        if self._start:
            load_weights(self._start, base.path(NAME).parent, NAME)
        self.steps = steps or (STEPS if scratch else TUNING_STEPS)
        self._sets: Sets = []
        self._labelled: set[str] = set()

    def read(self, sets: list[TrainingSet], advance: Advance) -> str:
        """Return a fingerprint of the images and their labels."""
        checksum = 0
        for entry in sets:
            scenes: list[Scene] = []
            for item in entry.items:
                picture, scale = entry.read(item), item.scale or entry.scale
                scenes += scenes_of(picture, scale, "crack" in item.kinds, self._start)
                for plane in (picture.grey, picture.crack, *picture.features.values()):
                    checksum = zlib.crc32(plane.tobytes(), checksum)
                self._labelled |= {kind for kind, mask in picture.features.items() if mask.any()}
                advance(1)
            self._sets.append((entry.share, scenes))
        return repr((checksum, [entry.share for entry in sets]))

    def _levels(self) -> dict[str, float | None]:
        """A class that the network has not been taught is not assessed."""
        design = self._base.lane
        was: dict[str, float | None] = dict([*design.lines.items(), *design.areas.items()])
        if not self._start:
            was = {name: None if name in NEED_LABELS else NEW_LEVEL for name in CLASSES}
        return was | {name: was[name] or NEW_LEVEL for name in CLASSES if name in self._labelled}

    def train(self, folder: Path, advance: Advance) -> None:
        save(fit(self._sets, self.steps, folder / CHECKPOINT, advance, self._start), folder)
        note_lane_levels(folder, self._levels())
        note_training(folder, NAME, self._base.origins[NAME] if self._start else ())
