"""Makes and undoes edits, as the survey's one writer. What was acquired stays as it is."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path

import msgspec

from crackline.errors import CracklineError
from crackline.folders import is_held
from crackline.road import EVENT_KIND, MAX_TEXT, stretch_and_edge
from crackline.survey.database import SPOOL_FOLDER, is_begun, writing
from crackline.survey.edits import (
    MAX_FACTOR,
    MIN_FACTOR,
    AddEvent,
    Edit,
    EventEdit,
    MoveEvent,
    SetFactor,
    SetRoute,
    StretchEdit,
    edited_events,
)
from crackline.survey.reader import route_of, span_of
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
            raise CracklineError("a kind is up to 40 small letters, digits and underscores")
    elif not own:
        raise CracklineError(f"there is no {edit.kind} there")
    if not isinstance(edit, AddEvent | MoveEvent):
        return
    to_line = edit.to_line if isinstance(edit, MoveEvent) else edit.line
    if not span.start <= to_line <= span.stop:
        raise CracklineError("that place is not on this survey")
    edges = [e for e in events if edge and stretch_and_edge(e.kind)[0] == stretch]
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
        try:
            edit.applied_to(route_of(database))
        except ValueError as error:
            raise CracklineError(str(error)) from error
    if isinstance(edit, EventEdit):
        _check_event(database, edit)
    if isinstance(edit, StretchEdit):
        span = span_of(database)
        if not max(span.start, edit.first_line) < min(span.stop, edit.stop_line):
            raise CracklineError("that stretch is empty, or is not on this survey")


def _apply(database: sqlite3.Connection, number: int) -> None:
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
    _apply(database, number)
    return number


def undo(database: sqlite3.Connection, number: int | None) -> int:
    """Undo this edit, or with None the latest that stands. It stays in the log."""
    standing = [n for (n,) in database.execute("SELECT id FROM edits WHERE undone_utc IS NULL")]
    if number is None and not standing:
        raise CracklineError("there is no edit to undo")
    number = max(standing) if number is None else number
    if number not in standing:
        raise CracklineError(f"there is no edit {number}, or it is undone already")
    stranded = set(edited_events(database)[1])
    database.execute("UPDATE edits SET undone_utc = ? WHERE id = ?", (_now_utc(), number))
    if dependent := set(edited_events(database)[1]) - stranded:
        raise CracklineError(f"edit {max(dependent)} changes the same event; undo that first")
    _apply(database, number)
    return number
