"""`crackline edit`. Places are chainage as it stands, after the edits before them."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crackline.cli.common import ConfigOption, DateOption, JsonOption, configure
from crackline.cli.routes import (
    ChainageOption,
    DirectionOption,
    LaneOption,
    RisingOption,
    RouteOption,
    chainage_m,
    route_list,
)
from crackline.core.terminal import printable

if TYPE_CHECKING:
    from crackline.core.road import Event
    from crackline.rating.rated_lane import Run
    from crackline.review.edit_history import HistoryRow

Pair = tuple[str, str] | None


def _edit_number(text: str, option: str) -> int | None:
    if not (text == "last" or (text.isdecimal() and len(text) < 20)):
        raise typer.BadParameter(f"{text} is neither a number nor last", param_hint=option)
    return None if text == "last" else int(text)


def _entry_text(entry: "HistoryRow") -> str:
    place = " to ".join(f"{m:,.3f}" for m in (entry.start_m, entry.end_m) if m is not None)
    parts = (entry.action, place and f"{place} m", entry.note, entry.undone_utc and "UNDONE")
    return printable(f"{entry.id:>4}  {entry.made_utc[:16]}  {'; '.join(filter(None, parts))}")


def _print(run: "Run", only: list[int], remarks_before: "dict[Event, str]", as_json: bool) -> None:
    """After edits, print `only` those, and the events that they made a difference to."""
    from crackline.review.edit_history import history_of, remarks_of, start_remark

    entries = [entry for entry in history_of(run) if entry.id in only or not only]
    events = [(run.chainage.at_m(event.line * run.along_mm), event) for event in run.events]
    if as_json:
        rows = [{"kind": e.kind, "chainage_m": round(m, 3), "detail": e.detail} for m, e in events]
        print(json.dumps({"edits": list(map(asdict, entries)), "events": rows}))
        return
    if not only:
        print("Events" if events else "No events")
    remarks = remarks_of(run)
    for at_m, event in events:
        if not only or remarks.get(event) != remarks_before.get(event):
            remark = remarks.get(event, "")
            print(printable(f"{at_m:>14,.3f} m  {event.kind}  {event.detail}  {remark}".rstrip()))
    if not only:
        print("Edits" if entries else "No edits")
    for entry in entries:
        print(_entry_text(entry))
    if remark := start_remark(run):
        print(remark)


def edit(
    survey: Path,
    route: RouteOption = None,
    direction: DirectionOption = None,
    lane: LaneOption = None,
    chainage: ChainageOption = None,
    rising: RisingOption = None,
    date: DateOption = None,
    factor: Annotated[
        float | None, typer.Option(metavar="X", help="True metres for each that was measured.")
    ] = None,
    move: Annotated[
        tuple[str, str, str] | None, typer.Option(metavar="KIND FROM TO", help="Move an event.")
    ] = None,
    add: Annotated[Pair, typer.Option(metavar="KIND AT", help="Add an event.")] = None,
    close: Annotated[Pair, typer.Option(metavar="KIND AT", help="End an open stretch.")] = None,
    remove: Annotated[Pair, typer.Option(metavar="KIND AT", help="Remove an event.")] = None,
    exclude: Annotated[Pair, typer.Option(metavar="FROM TO", help="Make it missing data.")] = None,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the log.")] = "",
    undo: Annotated[str | None, typer.Option(metavar="N|last", help="Undo an edit.")] = None,
    redo: Annotated[str | None, typer.Option(metavar="N|last", help="Put one back.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Correct a survey, or without options list its events and edits.

    A chainage is in metres, or as in 1.25km or 0.8mi.
    """
    from crackline.review.corrections import Corrections, Place
    from crackline.survey import editing, edits
    from crackline.survey.database import folder_of, reading

    def at(text: str) -> Place:
        return Place(text, chainage_m(text))

    turns = [
        (turn, _edit_number(text, option))
        for turn, text, option in ((editing.undo, undo, "--undo"), (editing.redo, redo, "--redo"))
        if text is not None
    ]
    settings, survey = configure(config), folder_of(survey)
    start_m = None if chainage is None else chainage_m(chainage)
    corrections = Corrections(survey, settings.rating, route_list(None, [survey], settings), note)
    new_route = edits.SetRoute(route, direction, lane, start_m, rising)
    others = date, move, add, close, remove, exclude, turns
    if new_route.changes() or factor is not None or any(others):
        with corrections.editing() as database:
            corrections.made += [turn(database, number) for turn, number in turns]
            if new_route.changes():
                corrections.record(new_route)
            if date:
                corrections.record(edits.SetDate(date.date()))
            if factor is not None:
                corrections.record(edits.SetFactor(factor))
            if move:
                corrections.move_event(move[0], at(move[1]), at(move[2]))
            if remove:
                corrections.remove_event(remove[0], at(remove[1]))
            if add:
                corrections.add_event(add[0], at(add[1]), settings.event_keys)
            if close:
                corrections.close_stretch(close[0], at(close[1]))
            if exclude:
                corrections.exclude(*map(at, exclude))
    with reading(survey) as database:
        _print(corrections.run_of(database), corrections.made, corrections.remarks_before, as_json)
