"""`crackline demo`, `crackline replay` and `crackline bench`."""

import json
import math
from dataclasses import asdict
from datetime import datetime
from itertools import count, islice
from pathlib import Path
from typing import Annotated

import typer

from crackline.cli.common import (
    ConfigOption,
    JsonOption,
    MasksOption,
    MethodOption,
    ScaleOption,
    configure,
    refuse_overwriting,
)
from crackline.cli.surveys import print_summary

DEMO_KMH = 100
MIN_KMH = 0.1
STOPPED_EXIT_CODE = 130


def _number(text: str | float, least: float, most: float, option: str, wanted: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        raise typer.BadParameter(f"{text} is not {wanted}", param_hint=option)
    return number


def _new_demo_folder() -> Path:
    name = f"demo-{datetime.now():%Y%m%d-%H%M%S}"
    folders = (Path("surveys", f"{name}-{n}" if n > 1 else name) for n in count(1))
    return next(folder for folder in folders if not folder.exists())


def demo(
    seconds: Annotated[float, typer.Option(metavar="N", help="How long to drive.")] = 5,
    survey: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder under surveys/ if unset.")
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Drive a simulated road at 100 km/h through the whole system."""
    from crackline.cli.surveying import run_survey
    from crackline.road import Scale, speed_kmh
    from crackline.simulation import SimulatedRoad
    from crackline.sources.simulated import SimulatedSource

    seconds = _number(seconds, 0.1, 86_400, "--seconds", "from 0.1 to 86400")
    settings = configure(config).model_copy(update={"scale": Scale()})
    survey = survey or _new_demo_folder()
    road, lines = SimulatedRoad(), round(DEMO_KMH / speed_kmh(0.001, seconds))
    speed, complete = run_survey(SimulatedSource(road, lines), survey, settings, DEMO_KMH)
    print_summary(survey, as_json, speed)
    if not complete:
        raise typer.Exit(STOPPED_EXIT_CODE)
    if not as_json:
        print(f"The simulation drew {road.crack_length_mm(lines) / 1000:.3f} m of cracks.")


def replay(
    source: Annotated[Path, typer.Argument(help="A folder of consecutive frames.")],
    survey: Annotated[Path, typer.Option(metavar="DIR", help="The survey to create.")],
    speed: Annotated[str, typer.Option(metavar="KMH|max", help="The pace to hold to.")] = "max",
    masks: MasksOption = None,
    method: MethodOption = None,
    mm_per_px: ScaleOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Survey recorded frames as one continuous road."""
    from crackline.cli.surveying import run_survey, write_masks
    from crackline.images import by_stem
    from crackline.sources.folder import FolderSource

    wanted = f"max or a speed of {MIN_KMH} km/h or more"
    pace_kmh = None if speed == "max" else _number(speed, MIN_KMH, math.inf, "--speed", wanted)
    settings = configure(config, method, mm_per_px)
    frames = FolderSource(source)
    by_stem(frames.paths)  # The same frame in two formats would count its road twice.
    refuse_overwriting(frames.paths, masks)
    reached_kmh, complete = run_survey(frames, survey, settings, pace_kmh)
    if masks and complete:
        write_masks(frames, survey, masks)
    print_summary(survey, as_json, reached_kmh)
    if not complete:
        raise typer.Exit(STOPPED_EXIT_CODE)


def bench(
    source: Annotated[
        Path | None, typer.Argument(help="A folder of frames; the simulated road if unset.")
    ] = None,
    frames: Annotated[int, typer.Option(min=1, max=500, help="The most frames to time.")] = 50,
    method: MethodOption = None,
    mm_per_px: ScaleOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Time each stage of detection, beside two baselines."""
    from crackline.benchmark.report import measure
    from crackline.detection.backend import choose_backend
    from crackline.pipeline import default_workers
    from crackline.simulation import SimulatedRoad
    from crackline.sources.folder import FolderSource
    from crackline.sources.simulated import SimulatedSource

    settings = configure(config, method, mm_per_px)
    lines = frames * settings.frame_lines
    road = FolderSource(source) if source else SimulatedSource(SimulatedRoad(), lines)
    report = measure(
        choose_backend(settings.detection),
        settings.scale,
        list(islice(road.buffers(), frames if source else None)),
        road.description,
        (settings.frame_lines, road.width_px),
        settings.workers or default_workers(),
    )
    print(json.dumps(asdict(report)) if as_json else report.text())
