"""Makes, undoes and redoes edits, as the survey's one writer. What was acquired stays as it is."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

import msgspec

from crackline.core.errors import CracklineError
from crackline.core.folders import is_held
from crackline.core.road import EVENT_KIND, MAX_TEXT, stretch_and_edge
from crackline.survey.database import SPOOL_FOLDER, is_begun, writing
from crackline.survey.edits import (
    MAX_FACTOR,
    MIN_FACTOR,
    AddEvent,
    CheckSection,
    Draw,
    Edit,
    Erase,
    EventEdit,
    Exclude,
    MoveEvent,
    SetFactor,
    SetRoute,
    StretchEdit,
    edited_events,
    edits_of,
    in_words,
    log_of,
)
from crackline.survey.reader import factor_of, route_of, span_of, started_of
from crackline.survey.verdicts import apply_to_frame

Trace = tuple[int, bytes]  # A frame's first line, and vertices packed as a fragment's are.


@contextmanager
def editing(survey: Path) -> Iterator[sqlite3.Connection]:
    """All the edits that are made within it are committed together, or none."""
    if survey.is_dir() and is_held(survey / SPOOL_FOLDER):
        raise CracklineError(
            f"{survey.name} is still being surveyed or inspected; edit it when that is done"
        )
    if not is_begun(survey):
        raise CracklineError(f"{survey} is not a survey")
    try:
        with writing(survey) as database, database:
            yield database
    except sqlite3.Error as error:
        reason = str(error).replace("database is locked", "it is being read, as by an export")
        raise CracklineError(f"cannot write the survey {survey}: {reason}") from error


def _now_utc() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def _check_event(database: sqlite3.Connection, edit: EventEdit) -> None:
    events, span = edited_events(database)[0], span_of(database)
    stretch, edge = stretch_and_edge(edit.kind)
    own = [event for event in events if (event.kind, event.line) == (edit.kind, edit.line)]
    if isinstance(edit, AddEvent):
        if not re.fullmatch(EVENT_KIND, stretch):
            raise CracklineError(
                "an event's name takes up to 40 small letters (a to z) and digits, a letter first"
            )
    elif not own:
        raise CracklineError(f"there is no {in_words(edit.kind)} there")
    if not isinstance(edit, AddEvent | MoveEvent):
        return
    to_line = edit.to_line if isinstance(edit, MoveEvent) else edit.line
    if not span.start <= to_line <= span.stop:
        raise CracklineError("that place is not on this survey")
    edges = [e for e in events if edge and stretch_and_edge(e.kind)[0] == stretch]
    stretch = in_words(stretch)
    if isinstance(edit, MoveEvent):
        low, high = sorted((edit.line, to_line))
        if any(low <= event.line <= high and event.line != edit.line for event in edges):
            raise CracklineError(f"that would take it past another start or end of {stretch}")
    elif edge == "end":
        before = [stretch_and_edge(event.kind)[1] for event in edges if event.line < to_line]
        if before[-1:] != ["start"]:
            raise CracklineError(f"no {stretch} stretch is open there")


def _check(database: sqlite3.Connection, edit: Edit) -> None:
    if isinstance(edit, SetFactor) and not MIN_FACTOR <= edit.factor <= MAX_FACTOR:
        raise CracklineError(f"the distance factor must be from {MIN_FACTOR:g} to {MAX_FACTOR:g}")
    if isinstance(edit, SetRoute):
        edit.applied_to(route_of(database))  # This refuses a route that cannot be.
    if isinstance(edit, EventEdit):
        _check_event(database, edit)
    if isinstance(edit, StretchEdit):
        span = span_of(database)
        if not max(span.start, edit.first_line) < min(span.stop, edit.stop_line):
            raise CracklineError("that stretch is empty, or is not on this survey")


def changes_nothing(database: sqlite3.Connection, edit: Edit) -> bool:
    """Return whether an edit only repeats what stands, as a form that is sent twice does."""
    match edit:
        case AddEvent():
            return any(
                (event.kind, event.line, event.detail) == (edit.kind, edit.line, edit.detail)
                for event in edited_events(database)[0]
            )
        case MoveEvent():
            return edit.line == edit.to_line
        case Exclude():
            return edit in edits_of(database, Exclude)
        case CheckSection():  # After another model's inspection, a section is worth checking again.
            model = started_of(database).model_sha256
            return any(
                (e.edit, e.model_sha256) == (edit, model) for e in log_of(database, CheckSection)
            )
        case SetRoute():
            return edit.changes().items() <= vars(route_of(database)).items()
    return isinstance(edit, SetFactor) and edit.factor == factor_of(database)


def _apply(database: sqlite3.Connection, number: int, step: str) -> None:
    database.execute("INSERT INTO edit_steps VALUES (NULL, ?, ?)", (number, step))
    query = "SELECT DISTINCT frame_line FROM traces WHERE edit_id = ?"
    for (frame_line,) in database.execute(query, (number,)).fetchall():
        apply_to_frame(database, frame_line)


def record(
    database: sqlite3.Connection, edit: Edit, note: str = "", traces: Sequence[Trace] = ()
) -> int:
    """Check, log and apply an edit. Return its number."""
    if len(note) > MAX_TEXT:
        raise CracklineError(f"a note takes {MAX_TEXT} characters")
    _check(database, edit)
    try:
        number = database.execute(
            "INSERT INTO edits SELECT NULL, ?, ?, ?, model_sha256, ?, NULL FROM survey",
            (edit.__struct_config__.tag, msgspec.json.encode(edit).decode(), note, _now_utc()),
        ).lastrowid
    except UnicodeEncodeError as error:
        raise CracklineError("that text is not valid Unicode") from error
    assert number
    database.executemany("INSERT INTO traces VALUES (?, ?, ?)", ((number, *t) for t in traces))
    _apply(database, number, "made")
    return number


def _last_stepped(database: sqlite3.Connection, condition: str) -> int | None:
    row = database.execute(
        "SELECT id FROM edits"
        " LEFT JOIN (SELECT edit_id, max(id) AS last FROM edit_steps GROUP BY 1)"
        f" ON edit_id = id WHERE {condition} ORDER BY last DESC, id DESC LIMIT 1"
    ).fetchone()
    return row[0] if row else None


def next_to_undo(database: sqlite3.Connection) -> int | None:
    """Return the edit that was last made or redone, of those that stand."""
    return _last_stepped(database, "undone_utc IS NULL")


def next_to_redo(database: sqlite3.Connection) -> int | None:
    """Return the edit that was last undone, unless another has been made since."""
    made = "SELECT coalesce(max(id), 0) FROM edit_steps WHERE step = 'made'"
    return _last_stepped(database, f"undone_utc IS NOT NULL AND last > ({made})")


def _stranded(database: sqlite3.Connection) -> set[int]:
    """Return the standing edits that find no event to change, or no drawing to erase."""
    drawings = {each.id for each in log_of(database, Draw)}
    stranded = set(edited_events(database)[1])
    for each in log_of(database, Erase, Draw):
        if isinstance(each.edit, Erase | Draw) and each.edit.drawing:
            if each.edit.drawing not in drawings:
                stranded.add(each.id)
            drawings.discard(each.edit.drawing)
    return stranded


def _turn(database: sqlite3.Connection, number: int, step: Literal["undone", "redone"]) -> int:
    stranded, undoing = _stranded(database), step == "undone"
    if not database.execute(
        "UPDATE edits SET undone_utc = ? WHERE id = ? AND (undone_utc IS NULL) = ?",
        (_now_utc() if undoing else None, min(number, 2**62), undoing),
    ).rowcount:
        state = "is undone already" if undoing else "is not undone"
        raise CracklineError(f"there is no edit {number}, or it {state}")
    if number in (dependent := _stranded(database) - stranded):
        raise CracklineError(f"what edit {number} changed is no longer there")
    if dependent:
        raise CracklineError(f"edit {max(dependent)} changes the same thing; undo that first")
    _apply(database, number, step)
    return number


def undo(database: sqlite3.Connection, number: int | None) -> int:
    """Undo this edit, or with None the last thing done. It stays in the log."""
    if number is None and (number := next_to_undo(database)) is None:
        raise CracklineError("there is no edit to undo")
    return _turn(database, number, "undone")


def redo(database: sqlite3.Connection, number: int | None) -> int:
    """Put back this edit, or with None the last that was undone."""
    if number is None and (number := next_to_redo(database)) is None:
        raise CracklineError("there is no edit to redo")
    return _turn(database, number, "redone")
