"""`crackline routes`, and how other commands find the route list."""

import json
import sys
from dataclasses import asdict
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crackline.cli.common import ConfigOption, JsonOption, configure
from crackline.core.errors import CracklineError
from crackline.core.terminal import counted, printable, progress

if TYPE_CHECKING:
    from crackline.config import Config
    from crackline.core.road import Route
    from crackline.redrives.route_progress import ListProgress
    from crackline.routes.listed_lanes import RouteList

app = typer.Typer(
    help="Import the agency's route list, and see what is left.", no_args_is_help=True
)

RoutesOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A route list or a centreline; the imported one if unset."),
]
RouteOption = Annotated[str | None, typer.Option(metavar="NAME")]
DirectionOption = Annotated[str | None, typer.Option(metavar="TEXT")]
LaneOption = Annotated[str | None, typer.Option(metavar="TEXT")]
ChainageOption = Annotated[str | None, typer.Option(metavar="AT", help="That of its start.")]
RisingOption = Annotated[bool | None, typer.Option("--rising/--falling", help="Its chainage.")]


class ChainageUnit(str, Enum):
    m = "m"
    km = "km"
    ft = "ft"
    mi = "mi"


UnitOption = Annotated[
    ChainageUnit | None, typer.Option(help="Of the file's chainages, if it names none.")
]


def chainage_m(text: str) -> float:
    from crackline.core.lengths import parse_length_m

    if (metres := parse_length_m(text, "m")) is None:
        raise typer.BadParameter(f"{text} is not a chainage, such as 1250, 1.25km or 0.8mi")
    return metres


def _warn(warning: str) -> None:
    print(f"crackline: {printable(warning)}.", file=sys.stderr)


def route_list(
    file: Path | None, surveys: list[Path], config: "Config", unit: ChainageUnit | None = None
) -> "RouteList":
    from crackline.core.files import real_path
    from crackline.routes.route_list import imported_list, load_route_list

    if file:
        return load_route_list(file, unit and unit.value, _warn)[1]
    if unit:
        raise typer.BadParameter("it needs --routes", param_hint="--unit")
    return imported_list(*(real_path(survey).parent for survey in surveys), config.surveys)


def _progress(config: "Config", routes: "RouteList", surveys: list[Path]) -> "ListProgress":
    from crackline.redrives.route_progress import progress_of

    with progress("Counting", len(surveys)) as advance:
        return progress_of(routes, surveys, config.rating, advance)


def _progress_on_list(
    config: "Config", file: Path | None, paths: list[Path], unit: ChainageUnit | None = None
) -> "ListProgress":
    from crackline.survey.database import surveys_in
    from crackline.survey_folders import surveys_among

    surveys = surveys_among(paths) or surveys_in(config.surveys)
    if not (routes := route_list(file, surveys, config, unit)):
        raise CracklineError(f"{config.surveys} has no route list; see `crackline routes import`")
    return _progress(config, routes, surveys)


def next_route(config: "Config", name: str, direction: str, lane: str) -> "Route":
    return _progress_on_list(config, None, []).next_route(name, direction, lane)


def _print(so_far: "ListProgress") -> None:
    for lane in so_far.lanes:
        pending = f", {lane.pending_m:,.0f} m of it pending" * (lane.pending_m > 0)
        print(
            f"{printable(lane.route.title)}: {lane.route.start_m:,.1f} to {lane.end_m:,.1f} m; "
            f"{lane.done_m:,.0f} of {lane.length_m:,.0f} m done{pending}"
        )
        for left in lane.left if lane.surveys else ():
            print(f"  {left.reason} from {left.start_m:,.1f} to {left.end_m:,.1f} m")
    for reason in so_far.uncounted:
        print(f"Not counted: {printable(reason)}")


@app.command("import")
def import_(file: Path, unit: UnitOption = None, config: ConfigOption = None) -> None:
    """Check a CSV route list or a centreline, and put it in `surveys` in place of any other."""
    from crackline.routes.route_list import import_list
    from crackline.survey.database import surveys_in

    settings = configure(config)
    lanes = import_list(file, settings.surveys, unit and unit.value, _warn)
    _print(_progress(settings, lanes, surveys_in(settings.surveys)))
    sections = sum(len(lane.sections) for lane in lanes if lane.has_limits)
    posts = sum(len(lane.posts) for lane in lanes)
    parts = f"{counted(sections, 'section')} and {counted(posts, 'post')}"
    print(f"Imported {counted(len(lanes), 'lane')}, with {parts}.")


@app.command()
def show(
    surveys: Annotated[
        list[Path] | None, typer.Argument(help="Surveys, or folders of them; `surveys` if unset.")
    ] = None,
    routes: RoutesOption = None,
    unit: UnitOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Print what is done, undriven, unseen or has gaps, on each lane."""
    so_far = _progress_on_list(configure(config), routes, surveys or [], unit)
    if as_json:
        print(json.dumps(asdict(so_far)))
    else:
        _print(so_far)
