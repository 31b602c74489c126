"""`crackline evaluate` and `crackline train`."""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from crackline.cli.common import (
    ConfigOption,
    MethodOption,
    ScaleOption,
    configure,
    progress,
    square_scale,
)
from crackline.errors import CracklineError


class Part(str, Enum):
    selector = "selector"
    refiner = "refiner"
    tdcnn = "tdcnn"
    threshold = "threshold"


def evaluate(
    labelled: Annotated[Path, typer.Argument(help="A folder with images/ and masks/.")],
    method: MethodOption = None,
    mm_per_px: ScaleOption = None,
    config: ConfigOption = None,
) -> None:
    """Score detection against labelled images, and print JSON."""
    from crackline.calibration import Calibration
    from crackline.detection.backend import choose_backend
    from crackline.images import labelled_pairs
    from crackline_calibration.evaluation import add_image
    from crackline_calibration.scoring import Score

    settings, pairs = configure(config, method, mm_per_px), labelled_pairs(labelled)
    calibration, score = Calibration.load(settings.calibration), Score()
    scale = calibration.scale(settings.scale)
    detector = choose_backend(settings.detection).detector(scale, calibration.flat_field)
    with progress("Evaluating", len(pairs)) as advance:
        for image, mask in pairs:
            add_image(score, detector, image, mask)
            advance(1)
    print(json.dumps(score.summary()))


def _one_each(values: list[float] | None, sets: int, default: float, option: str) -> list[float]:
    if values and (len(values) != sets or not all(0 < value < 1e6 for value in values)):
        raise typer.BadParameter("give a positive number for each set", param_hint=option)
    return values or [default] * sets


def train(
    sets: Annotated[
        list[Path], typer.Argument(metavar="SET...", help="Folders with images/ and masks/.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write or resume.")],
    share: Annotated[
        list[float] | None, typer.Option(help="Once per set: its share of the crops.")
    ] = None,
    mm_per_px: Annotated[list[float] | None, typer.Option(help="Once per set: its scale.")] = None,
    only: Annotated[
        list[Part] | None, typer.Option(help="Train these parts, and copy the others.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Steps per network; the full schedule if unset.")
    ] = None,
    transfer: Annotated[bool, typer.Option(help="Start the T-DCNN from ImageNet.")] = True,
    config: ConfigOption = None,
) -> None:
    """Train the networks, and fit the paper's threshold model to the first set."""
    try:
        from crackline_calibration.threshold import fit_threshold
        from crackline_calibration.training.fit import fit, start_folder
        from crackline_calibration.training.samples import LabelledSet, Sampler
        from crackline_calibration.training.tasks import TASKS
    except ModuleNotFoundError as error:
        install = "in a checkout, run: pip install '.[train]'"
        raise CracklineError(f"training needs {error.name}; {install}") from error
    from crackline.detection.models import Models, write_manifest
    from crackline.images import labelled_pairs

    settings, parts = configure(config), only or list(Part)
    shares = _one_each(share, len(sets), 1, "--share")
    pitches = _one_each(mm_per_px, len(sets), settings.scale.across_mm, "--mm-per-px")
    scales = [square_scale(pitch) for pitch in pitches]
    sampler = Sampler([LabelledSet(*entry) for entry in zip(sets, shares, pitches, strict=True)])
    start_folder(out, Models.load(settings.detection.models))
    for name, task in TASKS.items():
        if name in parts:
            with progress(f"Training the {name}", steps or task.steps) as advance:
                fit(name, sampler, out, steps or task.steps, transfer, advance)
    if Part.threshold in parts:
        write_manifest(out, fit_threshold(labelled_pairs(sets[0]), scales[0]))
    print(f"Wrote {out}. Use it by setting detection.models to that folder.")
