"""What can be edited in a survey, and its log of edits. Places are lines, never crack numbers."""

import sqlite3
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Any, TypeVar

import msgspec

from crackline.core.errors import CracklineError
from crackline.core.road import AREA_KINDS, LINE_KINDS, MAX_TEXT, Event, Kind, Route
from crackline.messaging.logger_messages import Line
from crackline.survey.rating_settings import SEVERITIES, CrackType

MIN_FACTOR, MAX_FACTOR = 0.5, 2.0
YEARS = range(1980, 2200)
Text = Annotated[str, msgspec.Meta(max_length=MAX_TEXT)]
Severity = Annotated[int, msgspec.Meta(ge=0, lt=len(SEVERITIES))]
NOUNS: dict[Kind, str] = {kind: kind for kind in (*LINE_KINDS, *AREA_KINDS)} | {
    "sealed": "sealed crack",
    "pattern": "pattern area",
}
EDITABLE_KINDS = tuple(kind for kind in NOUNS if kind != "concrete")  # That is a stretch.


class _Edit(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class SetRoute(_Edit, tag="route"):
    """What is None stays as it was."""

    name: str | None = None
    direction: str | None = None
    lane: str | None = None
    start_m: float | None = None
    rising: bool | None = None

    def changes(self) -> dict[str, Any]:
        return {k: v for k, v in msgspec.structs.asdict(self).items() if v is not None}

    def applied_to(self, route: Route) -> Route:
        try:
            return replace(route, **self.changes())
        except ValueError as error:
            raise CracklineError(str(error)) from error


class SetFactor(_Edit, tag="factor"):
    """True metres for each metre that the vehicle measured."""

    factor: float


class SetDate(_Edit, tag="date"):
    """The day, in UTC, on which the drive began."""

    day: date

    def __post_init__(self) -> None:
        if self.day.year not in YEARS:
            raise CracklineError(f"the date must be in the years {YEARS[0]} to {YEARS[-1]}")


class EventEdit(_Edit):
    kind: Text
    line: Line


class AddEvent(EventEdit, tag="add_event"):
    detail: Text = ""


class MoveEvent(EventEdit, tag="move_event"):
    to_line: Line


class RemoveEvent(EventEdit, tag="remove_event"):
    pass


class StretchEdit(_Edit):
    first_line: Line
    stop_line: Line

    @property
    def lines(self) -> range:
        return range(self.first_line, self.stop_line)


class Exclude(StretchEdit, tag="exclude"):
    pass


class CheckSection(StretchEdit, tag="check"):
    """A reviewer has corrected all of this section of the sample."""


class Reject(StretchEdit, tag="reject"):
    """This edit and the next five have their shapes in the `traces` table."""

    kind: Kind = "crack"


class Restore(StretchEdit, tag="restore"):
    """`areas` are the edits that had rejected it with an area, and which this overrules."""

    areas: tuple[int, ...] = ()
    kind: Kind = "crack"


class RejectArea(StretchEdit, tag="reject_area"):
    kinds: tuple[Kind, ...] = ("crack",)


class Draw(StretchEdit, tag="draw"):
    """To change a kind is to draw the same shape in place of the old.

    It `replaces` what was detected of that kind, or else an earlier `drawing`. Only a pothole has a
    `severity`, since a picture does not show its depth.
    """

    kind: Kind = "crack"
    replaces: Kind | None = None
    drawing: int | None = None
    severity: Severity | None = None


class Erase(StretchEdit, tag="erase"):
    drawing: int


class Retype(StretchEdit, tag="retype"):
    """The type of a drawn crack goes when its `drawing` does."""

    crack_type: CrackType
    drawing: int | None = None


class Sample(_Edit, tag="sample"):
    """Each section is its first line and its stop line. They come in the order drawn."""

    seed: int
    sections: list[tuple[int, int]]


Correction = SetRoute | SetFactor | SetDate | AddEvent | MoveEvent | RemoveEvent | Exclude
Edit = Correction | Reject | Restore | RejectArea | Draw | Erase | Retype | Sample | CheckSection
_Kind = TypeVar("_Kind", bound=_Edit)
_DECODER = msgspec.json.Decoder(Edit)


@dataclass(frozen=True)
class Logged:
    id: int
    edit: Edit
    note: str
    model_sha256: str  # Of the results that the editor saw.
    made_utc: str
    undone_utc: str | None


def in_words(kind: str) -> str:
    return kind.replace("_", " ")


def decode(text: str) -> Edit:
    try:
        edit: Edit = _DECODER.decode(text)
    except msgspec.DecodeError as error:
        raise CracklineError(f"the survey is damaged: an edit is unreadable: {error}") from error
    return edit


def log_of(database: sqlite3.Connection, *kinds: type[_Edit]) -> list[Logged]:
    """Return, in order, the standing edits of these kinds; or without kinds, the whole log."""
    tags = [kind.__struct_config__.tag for kind in kinds]
    only = f"WHERE undone_utc IS NULL AND type IN ({', '.join('?' * len(tags))})" if tags else ""
    rows = database.execute(
        f"SELECT id, json, note, model_sha256, made_utc, undone_utc FROM edits {only} ORDER BY id",
        tags,
    )
    return [Logged(number, decode(text), *rest) for number, text, *rest in rows]


def edits_of(database: sqlite3.Connection, kind: type[_Kind]) -> list[_Kind]:
    return [each.edit for each in log_of(database, kind) if isinstance(each.edit, kind)]


def edited_events(database: sqlite3.Connection) -> tuple[list[Event], list[int]]:
    """Return the events in order along the road, and the edits that found no event to change.

    An event that was added has no time, which is written as 0.
    """
    rows = database.execute("SELECT time_ns, line, kind, detail FROM events ORDER BY time_ns")
    events, stranded = [Event(*row) for row in rows], []
    for logged in log_of(database, AddEvent, MoveEvent, RemoveEvent):
        edit = logged.edit
        assert isinstance(edit, EventEdit)
        found = next((e for e in events if (e.kind, e.line) == (edit.kind, edit.line)), None)
        if isinstance(edit, AddEvent):
            events.append(Event(0, edit.line, edit.kind, edit.detail))
        elif found is None:
            stranded.append(logged.id)
        else:
            events.remove(found)
            if isinstance(edit, MoveEvent):
                events.append(replace(found, line=edit.to_line))
    return sorted(events, key=lambda event: event.line), stranded
