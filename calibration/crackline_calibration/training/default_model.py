"""The default model's close view: python -m crackline_calibration.training.default_model DATA OUT.

`make train` runs this, and then trains the lane network into the same folder.
"""

import argparse
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from crackline.core.drawing import draw_paths
from crackline.core.optics import Scale
from crackline.detection.inference.models import PARTS, read_manifest
from crackline.detection.settings import DetectionSettings
from crackline_calibration.labels import Labelled, Picture, open_set
from crackline_calibration.model_folder import refuse_taken, write_manifest
from crackline_calibration.training.command_line import run_recipe
from crackline_calibration.training.lane.scene import Scene
from crackline_calibration.training.lane.sets import outlined
from crackline_calibration.training.sets import TrainingSet
from crackline_calibration.tuning import train_model

# Each set's share of the crops, and the millimetres a pixel at which it is read.
MASK_SETS = {
    "crackls315": (0.6, 1.0),
    "cracktree260": (0.08, 1.0),
    "crack500": (0.04, 0.5),
    "nha12d": (0.11, 2.0),
    "cracksc": (0.04, 1.0),
    "uav_crackx": (0.02, 1.0),
}
# The close view reads coarse or soft imagery at 4 mm, as the lanes' outlines are drawn.
LANE_SETS = {"dsps22": (0.085, 4), "vans": (0.025, 1)}
DOUBTFUL_LINES, DOUBTFUL_AREAS = ("faint", "sealed", "joint"), ("crowded", "maybe crack", "verge")
DOUBT_PX = 13


def lane_picture(scene: Scene) -> Picture:
    """Covers, paint, patches and shadows stay known, as real examples of what is no crack."""
    crack, doubt = np.zeros((2, *scene.grey.shape), np.uint8)
    draw_paths(crack, scene.outlines.get("crack", []), (1,), 1)
    for label in DOUBTFUL_LINES:
        draw_paths(doubt, scene.outlines.get(label, []), (1,), DOUBT_PX)
    for label in DOUBTFUL_AREAS:
        for outline in scene.outlines.get(label, []):
            cv2.fillPoly(doubt, [outline.astype(np.int32)], (1,))
    return Picture(scene.grey, crack > 0, (doubt == 0) | (cv2.dilate(crack, np.ones((7, 7))) > 0))


def training_sets(data: Path) -> list[TrainingSet]:
    sets = [
        TrainingSet(open_set(data / "train" / name), Scale.square(mm_per_px), share=share)
        for name, (share, mm_per_px) in MASK_SETS.items()
    ]
    for name, (share, mm_per_px) in LANE_SETS.items():
        scenes = enumerate(outlined(data, f"train/{name}", mm_per_px))
        items = [Labelled(f"{name} {n}", name, partial(lane_picture, each)) for n, each in scenes]
        sets.append(TrainingSet(items, Scale.square(1), share=share))
    return sets


def train(data: Path, out: Path, steps: int | None = None) -> None:
    """Train the default model's close view from nothing. A run that was broken off carries on."""
    refuse_taken(out, resuming=True)
    parts = [part for part in PARTS if part != "lane"]
    train_model(training_sets(data), 0, parts, True, True, steps, DetectionSettings(), out)
    origins = {part: ["imagenet"] * (part == "tdcnn") + ["research"] for part in PARTS}
    write_manifest(out, read_manifest(out) | {"origins": origins})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=train.__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds `train`")
    parser.add_argument("out", type=Path, help="the model folder to write")
    parser.add_argument("--steps", type=int, help="for each network; the full schedule if unset")
    run_recipe(parser, train)
