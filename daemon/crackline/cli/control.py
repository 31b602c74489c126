"""`crackline control`: the cabin's controls, on the command line."""

import json
import time
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from crackline.cli.common import ConfigOption, JsonOption, configure
from crackline.cli.routes import (
    ChainageOption,
    DirectionOption,
    LaneOption,
    RisingOption,
    RouteOption,
    chainage_m,
    next_route,
)
from crackline.core.errors import CracklineError
from crackline.core.terminal import printable

app = typer.Typer(help="Start, pause or stop a survey, and key events.", no_args_is_help=True)


class Edge(str, Enum):
    start = "start"
    end = "end"


def _entered_s() -> float:
    """Return when this command was entered. The vehicle covers metres while Python starts.

    The process's age would include whatever a script had waited for before it became this command.
    """
    return time.monotonic() - time.process_time()


def _ask(config: Path | None, name: str, at_s: float | None = None, **fields: Any) -> str:
    import msgspec

    from crackline.messaging import bus
    from crackline.messaging.commands import PATIENCE_S, Command

    settings = configure(config)
    try:
        wanted = {"type": name, "at_s": at_s or time.monotonic(), **fields}
        command = msgspec.json.decode(msgspec.json.encode(wanted), type=Command)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise CracklineError(str(error)) from error
    socket = bus.socket_folder(settings.sockets, settings.surveys) / bus.CONTROL
    return bus.request(socket, command, PATIENCE_S)


@app.command()
def start(
    route: RouteOption = None,
    direction: DirectionOption = None,
    lane: LaneOption = None,
    chainage: ChainageOption = None,
    rising: RisingOption = None,
    next_listed: Annotated[
        bool, typer.Option("--next", help="Take the route list's first undriven road or gap.")
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Start a survey, where its lane was left unless --chainage is given.

    The rest comes from the `route` setting, or with --next from the route list.
    """
    from crackline.survey.edits import SetRoute
    from crackline.surveyd.next_start import already_driven, where_left

    start_m, settings = None if chainage is None else chainage_m(chainage), configure(config)
    given = SetRoute(route, direction, lane, start_m, rising)
    listed = next_route(settings, route or "", direction or "", lane or "") if next_listed else None
    wanted = given.applied_to(listed or settings.route)
    if chainage is None and not listed:
        asked, wanted = wanted, where_left(wanted, settings, either_way=rising is None)
        if wanted != asked:
            print(f"Going on from {wanted.start_m:,.1f} m, where this lane was left.")
    if driven := already_driven(wanted, settings):
        typer.echo(f"crackline: {printable(driven.warning)}", err=True)
    print(_ask(config, "start", route=wanted))


@app.command()
def pause(config: ConfigOption = None) -> None:
    """Keep the chainage going, but list the road as a gap."""
    print(_ask(config, "pause", paused=True))


@app.command()
def resume(config: ConfigOption = None) -> None:
    """End a pause."""
    print(_ask(config, "pause", paused=False))


@app.command()
def stop(config: ConfigOption = None) -> None:
    """Stop the survey."""
    print(_ask(config, "stop"))


@app.command()
def event(
    kind: Annotated[str, typer.Argument(help="A kind from the `event_keys` setting.")],
    edge: Annotated[Edge | None, typer.Argument(help="A stretch toggles without it.")] = None,
    note: Annotated[str, typer.Option(metavar="TEXT")] = "",
    config: ConfigOption = None,
) -> None:
    """Key an event at the chainage where this command was entered."""
    print(_ask(config, "key", _entered_s(), kind=kind, detail=note, edge=edge))


@app.command()
def show(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Print the instruments and the alerts."""
    report = _ask(config, "report")
    if as_json:
        print(report)
        return
    status = json.loads(report)
    print(f"{status['mode'].replace('_', ' ').capitalize()} ({status['origin']})")
    if now := status["progress"]:
        print(f"{now['survey']} at {now['chainage_m']:,.1f} m and {now['speed_kmh']:.0f} km/h")
        print(
            "{inspected_m:.0f} m inspected, {pending_m:.0f} pending, {gap_m:.0f} lost".format(**now)
        )
    for alert in status["alerts"]:
        print(f"{alert['title']}. {alert['action']}")
