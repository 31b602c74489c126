"""Options and behaviour that commands share."""

import logging
import math
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crackline.core.errors import CracklineError, FatalError, explained, install_command
from crackline.core.folders import name_of
from crackline.core.progress import Progress
from crackline.core.terminal import progress

if TYPE_CHECKING:
    from crackline.config import Config

FAULTED_EXIT_CODE = 3  # The command worked, and found fault with a survey. 1 and 2 are errors.
STOPPED_EXIT_CODE = 130


class Method(str, Enum):
    refined = "refined"
    paper = "paper"


ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Settings, as in config.yaml.")
]
MethodOption = Annotated[
    Method | None, typer.Option(help="The detection method; refined if unset.")
]
ScaleOption = Annotated[
    float | None, typer.Option(metavar="X", help="The imagery's scale, from 0.25 to 8; 1 if unset.")
]
MasksOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write each image's centrelines as <stem>.png.")
]
NewSurveyOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A new folder under surveys/ if unset.")
]
CrackLabelOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A label that means crack, though it lacks that word."),
]
WidthOption = Annotated[
    int | None, typer.Option(metavar="PX", min=1, max=100_000, help="The width of raw lines.")
]
PixelFormatOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="That of raw lines, such as Mono12Packed; Mono8 if unset."),
]
DateOption = Annotated[
    datetime | None,
    typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="The day that it was driven."),
]
SurveysArgument = Annotated[list[Path], typer.Argument(metavar="SURVEY...")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def configure(
    path: Path | None, method: Method | None = None, mm_per_px: float | None = None
) -> "Config":
    """Load the settings, with the command line's options on top."""
    from crackline.config import load_config

    config = load_config(path)
    if method is not None:
        detection = replace(config.detection, method=method.value)
        config = config.model_copy(update={"detection": detection})
    with option_errors("--mm-per-px"):
        return config if mm_per_px is None else config.at_scale(mm_per_px)


@contextmanager
def option_errors(option: str) -> Iterator[None]:
    try:
        yield
    except CracklineError as error:
        raise typer.BadParameter(str(error), param_hint=option) from error


def point_out_config(given: Path | None) -> None:
    """Forgetting `--config` would silently give every length at the wrong scale."""
    from crackline.config import Config, load_config

    with suppress(CracklineError, OSError):
        # A path in a file is made absolute, so the default folder has two spellings.
        defaults = (Config(), Config(surveys=Config().surveys.absolute()))
        if given is None and load_config(Path("config.yaml")) not in defaults:
            logging.warning("config.yaml is not read unless you give --config config.yaml.")


def number(text: str | float, least: float, most: float, option: str, wanted: str = "") -> float:
    """Typer's own ranges let nan through."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not least <= value <= most:
        wanted = wanted or f"from {least} to {most}"
        raise typer.BadParameter(f"{text} is not {wanted}", param_hint=option)
    return value


@contextmanager
def needing_extra(extra: str, work: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise CracklineError(f"{work} needs {error.name}; run: {install_command(extra)}") from error


def for_each(
    surveys: list[Path], parent: Path, work: Callable[[Path, Path, Progress], None]
) -> None:
    """Take each to a folder of its name. Carry on past one that fails, and exit with 1."""
    from crackline.routes import route_list
    from crackline.survey.database import FILE_NAME
    from crackline.survey_folders import carry_route_list, targets_of

    targets = targets_of(surveys, parent)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it, too, tidies up.
    failures, carried = 0, set[Path]()
    for number, (survey, target) in enumerate(targets.items(), 1):
        which = f"{name_of(target)} ({number} of {len(targets)})"
        try:
            if not (survey / FILE_NAME).is_file():
                raise CracklineError(f"{survey} is not a survey: it has no {FILE_NAME}")
            listed = survey.resolve().parent / route_list.FILE_NAME
            work(survey, target, _labelled(which))
            if listed not in carried and listed.exists():
                carry_route_list(listed, target.parent / listed.name)
                carried.add(listed)
        except FatalError:
            raise
        except (CracklineError, OSError) as error:
            typer.echo(f"crackline: {explained(error)}", err=True)
            failures += 1
    if failures and len(targets) > 1:
        raise CracklineError(f"{failures} of the {len(targets)} surveys are not done")
    if failures:
        raise typer.Exit(1)


def _labelled(which: str) -> Progress:
    from rich.markup import escape

    return lambda doing, total: progress(f"{doing} {escape(which)}", total)
