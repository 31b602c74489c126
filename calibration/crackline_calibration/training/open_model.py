"""The open model's recipe: python -m crackline_calibration.training.open_model CRACKSC OUT.

It learns from that one folder and from generated road, and starts from no weights.
"""

import argparse
import copy
import shutil
from dataclasses import asdict
from pathlib import Path

import torch

from crackline.core.optics import Scale
from crackline.core.terminal import progress
from crackline.detection.inference.models import (
    FORMAT_VERSION,
    OPEN_FOLDER,
    PARTS,
    CloseDesign,
    model_path,
)
from crackline_calibration.labels import Labelled, open_set
from crackline_calibration.model_folder import NOTICE, refuse_taken, write_manifest
from crackline_calibration.threshold import fit_threshold
from crackline_calibration.training.command_line import run_recipe
from crackline_calibration.training.fit import Schedule, fit
from crackline_calibration.training.generated import lanes, roads
from crackline_calibration.training.lane import fit as lane_fit
from crackline_calibration.training.lane import saving as lane_saving
from crackline_calibration.training.lane.scene import AREAS, LINES, MM_PER_PX, Sets
from crackline_calibration.training.lane.sets import mosaics, simulated
from crackline_calibration.training.saving import save
from crackline_calibration.training.sets import TrainingSet, sampler_of
from crackline_calibration.training.tasks import TASKS

# CrackSC's stones and cracks span about as many pixels as a line-scan camera's do at 1 mm.
SCALE = Scale(1.0, 1.0)
PICTURES, CRACKSC_SHARE = 2_000, 0.22
CLOSE_STEPS = {"selector": 24_000, "refiner": 11_000, "tdcnn": 300}
LANE_STEPS, ASPHALT_SCENES, CONCRETE_SCENES = 6_500, 550, 100
THRESHOLD_IMAGES = 40
# The probability that counts. The classes that are not here are not assessed.
LEVELS = {
    "crack": 0.35,
    "sealed": 0.15,
    "joint": 0.8,
    "pattern": 0.2,
    "marking": 0.4,
    "concrete": 0.45,
}


def train_close_view(cracksc: list[Labelled], work: Path, out: Path) -> None:
    shares = ((cracksc, CRACKSC_SHARE), (roads.close_set(PICTURES), 1 - CRACKSC_SHARE))
    sets = [TrainingSet(items, SCALE, share=share) for items, share in shares]
    with progress("Generating", len(cracksc) + PICTURES) as advance:
        sampler, _ = sampler_of(sets, work, advance)
    networks = {}
    for name, task in TASKS.items():
        torch.manual_seed(0)
        networks[name], schedule = task.network(), Schedule(CLOSE_STEPS[name], task.learning_rate)
        selector, checkpoint = copy.deepcopy(networks["selector"]), work / f"{name}.checkpoint"
        with progress(f"Training the {name}", schedule.steps) as advance:
            fit(task, networks[name], selector, sampler, schedule, checkpoint, advance)
        save(networks[name], out, name)


def lane_sets(cracksc: Path) -> Sets:
    return [
        (0.7, [lanes.asphalt_scene(n) for n in range(ASPHALT_SCENES)]),
        (0.12, [lanes.concrete_scene(n) for n in range(CONCRETE_SCENES)]),
        (0.15, [scene for mm in (2.4, 3.2) for scene in mosaics(cracksc, mm, "pattern")]),
        (0.03, simulated()),
    ]


def describe(cracksc: list[Labelled], out: Path) -> None:
    """Write the licence, and then the manifest, which makes the folder a model."""
    threshold = fit_threshold(cracksc[:THRESHOLD_IMAGES], SCALE)
    lines, areas = ({name: LEVELS.get(name) for name in names} for names in (LINES, AREAS))
    lane = {"pitch_mm": MM_PER_PX, "lines": lines, "areas": areas}
    (out / NOTICE).write_bytes((OPEN_FOLDER / NOTICE).read_bytes())
    manifest = {
        "format_version": FORMAT_VERSION,
        "networks": {"refiner": asdict(CloseDesign()), "lane": lane},
        "threshold": asdict(threshold),
        "origins": {part: ["open"] for part in PARTS},
    }
    write_manifest(out, manifest)


def train(cracksc: Path, out: Path) -> None:
    """Train the open model from nothing. A run that was broken off carries on."""
    items, work = open_set(cracksc), out / "checkpoints"
    if not work.exists():
        refuse_taken(out, resuming=False)
    work.mkdir(parents=True, exist_ok=True)
    if not model_path(out, list(TASKS)[-1], True).exists():  # The last file of that stage.
        train_close_view(items, work, out)
    with progress("Training the lane network", LANE_STEPS) as advance:
        lane = lane_fit.fit(lane_sets(cracksc), LANE_STEPS, work / "lane.checkpoint", advance)
    lane_saving.save(lane, out)
    describe(items, out)
    shutil.rmtree(work)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=train.__doc__)
    parser.add_argument("cracksc", type=Path, help="CrackSC's folder, with images/ and masks/")
    parser.add_argument("out", type=Path, help="the model folder to write")
    run_recipe(parser, train)
