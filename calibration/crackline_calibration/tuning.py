"""Trains a model folder, and scores it beside the shipped one. Needs the `train` extra."""

from dataclasses import replace
from pathlib import Path

from crackline.core.terminal import progress
from crackline.detection.inference.models import Models
from crackline.detection.settings import OPEN, DetectionSettings
from crackline_calibration import model_folder
from crackline_calibration.evaluation import add_items
from crackline_calibration.scoring import Score
from crackline_calibration.threshold import fit_threshold
from crackline_calibration.training.lane.own import LaneTraining
from crackline_calibration.training.parts import Recipe
from crackline_calibration.training.sets import TrainingSet, sampler_of, split
from crackline_calibration.training.tasks import TASKS

Scores = dict[str, float]


def _scores(held: list[TrainingSet], detection: DetectionSettings) -> Scores:
    score = Score()
    with progress("Scoring", sum(len(entry.items) for entry in held)) as advance:
        for entry in held:
            add_items(score, entry.items, detection, entry.scale, entry.flat_field, advance)
    return score.summary()


def train_model(
    sets: list[TrainingSet],
    held_back: float,
    parts: list[str],
    scratch: bool,
    transfer: bool,
    steps: int | None,
    settings: DetectionSettings,
    out: Path,
) -> tuple[Scores, Scores]:
    """Return the shipped model's scores and the new one's, on the images that are held back."""
    # Whatever can fail comes before the hours of training.
    learnt, held = split(sets, held_back)
    base = Models.load(settings.models)
    recipe = Recipe(base, scratch, transfer, steps)
    networks = {name: recipe.first_network(name) for name in TASKS if name in parts}
    lane = LaneTraining(base, scratch, steps) if "lane" in parts else None
    cracked = [entry for entry in learnt if "crack" in entry.items[0].kinds]
    out.mkdir(parents=True, exist_ok=True)
    fingerprint, threshold = "", None
    if {*parts} - {"lane"}:
        with progress("Reading", sum(len(entry.items) for entry in cracked)) as advance:
            sampler, fingerprint = sampler_of(cracked, out, advance)
    if lane:
        with progress("Reading lanes", sum(len(entry.items) for entry in learnt)) as advance:
            fingerprint += lane.read(learnt, advance)
    if "threshold" in parts:
        imagery, first = settings.imagery, cracked[0]
        threshold = fit_threshold(first.items, first.scale, first.flat_field, imagery)
    detection = replace(
        settings, method="refined" if {"selector", "refiner", "lane"} & {*parts} else "paper"
    )
    shipped = _scores(held, replace(detection, models=OPEN if settings.models == OPEN else None))

    run = {"images or labels": fingerprint, "starting weights": base.sha256}
    if not model_folder.is_finished(out, {**run, "options": (parts, scratch, transfer, steps)}):
        with model_folder.unfinished_folder(out, base, parent=out) as work:
            for name, network in networks.items():
                with progress(f"Training the {name}", recipe.all_steps(name)) as advance:
                    recipe.train(name, network, sampler, work, advance)
            if lane:
                with progress("Training the lane network", lane.steps) as advance:
                    lane.train(work, advance)
            if threshold:
                model_folder.write_threshold(work, threshold)
    return shipped, _scores(held, replace(detection, models=out))
