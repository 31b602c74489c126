"""`crackline export`."""

import signal
import sys
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crackline.cli.common import ConfigOption, configure, number
from crackline.cli.routes import RoutesOption, UnitOption, route_list
from crackline.core.terminal import printable, progress

if TYPE_CHECKING:
    from crackline.config import Config
    from crackline.survey.rating_settings import RatingSettings


class Units(str, Enum):
    metric = "metric"
    us = "us"


SectionOption = Annotated[
    str | None,
    typer.Option(
        metavar="LENGTH", help="Such as 100m or 0.1mi; the agency's limits, or 10 m, if unset."
    ),
]
UnitsOption = Annotated[Units | None, typer.Option(help="metric if unset.")]
ClientOption = Annotated[str, typer.Option(metavar="NAME", help="Whom the pages are for.")]
LogoOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A picture for the head of each page.")
]


def rating_settings(config: "Config", section: str | None, units: Units | None) -> "RatingSettings":
    from crackline.core.lengths import parse_length_m
    from crackline.survey.rating_settings import MAX_SECTION_M, MIN_SECTION_M

    settings = config.rating
    if section is not None:
        section_m = parse_length_m(section, "m") or 0
        if not MIN_SECTION_M <= section_m <= MAX_SECTION_M:
            wanted = f"a length from {MIN_SECTION_M} to {MAX_SECTION_M:,} m, in m, km, ft or mi"
            raise typer.BadParameter(f"{section} is not {wanted}", param_hint="--section")
        settings = replace(settings, section_m=section_m)
    return replace(settings, units=units.value) if units else settings


def export(
    surveys: Annotated[list[Path], typer.Argument(help="Surveys, or folders of surveys.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="An earlier export there is replaced.")],
    section: SectionOption = None,
    units: UnitsOption = None,
    routes: RoutesOption = None,
    unit: UnitOption = None,
    hpms: Annotated[
        int | None,
        typer.Option(metavar="FIPS", min=1, max=99, help="Also write hpms.csv, for this state."),
    ] = None,
    client: ClientOption = "",
    logo: LogoOption = None,
    with_viewer: Annotated[
        bool, typer.Option("--viewer", help="Also write the road's pictures, with a page for them.")
    ] = False,
    viewer_mm_per_px: Annotated[
        float, typer.Option(metavar="X", help="The scale of those pictures, from 1 to 20.")
    ] = 4,
    config: ConfigOption = None,
) -> None:
    """Write cracks and sections as tables, map layers and a report.

    A stretch that was driven twice comes from the latest run that inspected it.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it, too, tidies up.
    from crackline.survey.database import checked_meanwhile
    from crackline.survey_folders import surveys_among

    with checked_meanwhile(surveys := surveys_among(surveys)):
        from crackline.export import delivery
        from crackline.export.branding import Client
        from crackline.export.hpms import HPMS, Submission
        from crackline.export.viewer import INDEX, Viewer

        configured = configure(config)
    settings = rating_settings(configured, section, units)
    listed = route_list(routes, surveys, configured, unit)
    recipient, mm_per_px = (
        Client.of(client, logo),
        number(viewer_mm_per_px, 1, 20, "--viewer-mm-per-px"),
    )
    viewer = Viewer(mm_per_px) if with_viewer else None
    submission = Submission(hpms) if hpms else None
    with progress("Exporting", 1) as advance:
        lanes, warnings = delivery.export(
            surveys,
            out,
            settings,
            listed,
            section is None,
            advance,
            client=recipient,
            viewer=viewer,
            hpms=submission,
        )
    warnings += viewer.warnings if viewer else []
    warnings += submission.warnings if submission else []
    for warning in warnings:
        print(f"crackline: {printable(warning)}.", file=sys.stderr)
    for lane in lanes:
        title = f"{printable(lane.route.title) or 'Unnamed route'}: " * (len(lanes) > 1)
        for warning in lane.warnings:
            print(f"crackline: {title}{printable(warning)}", file=sys.stderr)
        print(title + lane.headline)
    print(f"The report is {typer.format_filename(out / delivery.REPORT)}")
    if submission:
        print(f"{typer.format_filename(out / HPMS)} has {submission.rows:,} rows")
    if viewer:
        print(f"The viewer is {typer.format_filename(out / INDEX)}; {viewer.size}")
