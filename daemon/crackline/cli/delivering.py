"""`crackline export` and `crackline compare`."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crackline.cli.common import (
    FAULTED_EXIT_CODE,
    ConfigOption,
    JsonOption,
    configure,
    number,
    progress,
)

if TYPE_CHECKING:
    from crackline.rating.run import Run
    from crackline.survey.settings import RatingSettings


class Units(str, Enum):
    metric = "metric"
    us = "us"


class Align(str, Enum):
    cracks = "cracks"
    gnss = "gnss"
    chainage = "chainage"


SectionOption = Annotated[
    str | None,
    typer.Option(
        metavar="LENGTH", help="Such as 100m or 0.1mi, or a number of metres; 10 if unset."
    ),
]
UnitsOption = Annotated[Units | None, typer.Option(help="metric if unset.")]


def _settings(config: Path | None, section: str | None, units: Units | None) -> "RatingSettings":
    from crackline.rating.chainage import parse_length_m
    from crackline.survey.settings import MAX_SECTION_M, MIN_SECTION_M

    settings = configure(config).rating
    if section is not None:
        section_m = parse_length_m(section, "m") or 0
        if not MIN_SECTION_M <= section_m <= MAX_SECTION_M:
            wanted = f"a length from {MIN_SECTION_M} to {MAX_SECTION_M:,} m, in m, km, ft or mi"
            raise typer.BadParameter(f"{section} is not {wanted}", param_hint="--section")
        settings = replace(settings, section_m=section_m)
    return replace(settings, units=units.value) if units else settings


@contextmanager
def _opened(survey: Path, settings: "RatingSettings") -> Iterator["Run"]:
    from crackline.rating.run import Run
    from crackline.survey.database import reading

    with reading(survey) as database:
        yield Run(database, settings, typer.format_filename(survey))


def export(
    survey: Path,
    out: Annotated[Path, typer.Option(metavar="DIR", help="An earlier export there is replaced.")],
    section: SectionOption = None,
    units: UnitsOption = None,
    config: ConfigOption = None,
) -> None:
    """Write a survey's cracks and sections as tables, map layers and a report."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it, too, tidies up.
    from crackline.export import delivery
    from crackline.recording.scan import Scan
    from crackline.survey.database import FILE_NAME

    settings = _settings(config, section, units)
    scan = Scan(survey.parent if survey.name == FILE_NAME else survey)
    with progress("Exporting", 1) as advance, _opened(survey, settings) as run:
        findings = delivery.export(run, scan, out, advance)
    for warning in findings.warnings:
        print(f"crackline: {warning}", file=sys.stderr)
    print(findings.headline)
    print(f"The report is {typer.format_filename(out / delivery.REPORT)}")


def compare(
    a: Annotated[Path, typer.Argument(help="The reference run, whose sections are used.")],
    b: Annotated[Path, typer.Argument(help="The run to check against it.")],
    tolerance: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="What passes; 10 if unset.")
    ] = None,
    align: Annotated[Align | None, typer.Option(help="The first that works if unset.")] = None,
    section: SectionOption = None,
    units: UnitsOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Compare two runs of one road. The exit status is 3 if they differ by too much."""
    from crackline.export import changes
    from crackline.rating import comparing

    settings = _settings(config, section, units)
    if tolerance is not None:
        settings = replace(settings, tolerance_percent=number(tolerance, 0, 1000, "--tolerance"))
    with (
        progress("Comparing", 1) as advance,
        _opened(a, settings) as first,
        _opened(b, settings) as second,
    ):
        comparison = comparing.compare(first, second, align.value if align else None, advance)
        record = changes.record(comparison, first, second)
    print(json.dumps(record) if as_json else changes.text(record, settings.units))
    raise typer.Exit(0 if record["passed"] else FAULTED_EXIT_CODE)
