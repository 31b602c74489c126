"""Lays a reviewer's edits, which are shapes on the road, over whatever cracks were detected there.

It fills `rejections` and `given_types`, and adds drawn cracks to `fragments`. All three can be made
again from the edits, so those hold for frames that are inspected later, or with another model.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import shapely

from crackline.messages import VERTEX, PackedFragment
from crackline.road import Fragment, runs
from crackline.survey.edits import Draw, Edit, Reject, RejectArea, Restore, Retype, decode
from crackline.survey.fragments import DRAWN, FRAGMENTS_PER_FRAME, insert_fragment
from crackline.survey.reader import scale_of
from crackline_kernels.array import Array

SAME_CRACK_MM = 15.0  # How far apart two models may trace one crack,
DRAWN_WITHIN_MM = 30.0  # and a hand and a model.
CROSSING_MM = 100.0  # A drawn crack that is near another for less than this only meets it.
DRAWN_STEP_MM = 10.0
FIRST_DRAWN = FRAGMENTS_PER_FRAME // 2  # Drawn fragments are numbered after any detected one.


@dataclass(frozen=True)
class _Verdict:
    """What one edit has in one frame."""

    id: int
    edit: Edit
    made_utc: str
    traces: list[bytes]


def _vertices(blob: bytes) -> Array:
    return np.frombuffer(blob, VERTEX).astype(float)


def _lines(blobs: Iterable[bytes]) -> list[shapely.LineString]:
    return [shapely.LineString(_vertices(blob)[:, :2]) for blob in blobs]


def _touched(verdict: _Verdict, fragments: dict[int, bytes]) -> list[int]:
    """Return the fragments that the reviewer saw or, failing those, that lie mostly on them."""
    if set(verdict.traces) <= set(fragments.values()):
        return [number for number, blob in fragments.items() if blob in verdict.traces]
    traced = shapely.MultiLineString(_lines(verdict.traces))
    area = traced.envelope if isinstance(verdict.edit, RejectArea) else traced.buffer(SAME_CRACK_MM)
    return [
        number
        for number, line in zip(fragments, _lines(fragments.values()), strict=True)
        if line.intersection(area).length > line.length / 2
    ]


def _missed(trace: bytes, known: Iterable[bytes]) -> Iterator[Array]:
    """Yield the parts of a drawn line that follow no known crack, so that none counts twice."""
    (line,), width_mm = _lines([trace]), _vertices(trace)[0, 2]
    points = shapely.get_coordinates(line.segmentize(DRAWN_STEP_MM))
    middles = shapely.points((points[1:] + points[:-1]) / 2)
    others = shapely.MultiLineString(_lines(known))
    near = np.asarray(shapely.dwithin(middles, others, DRAWN_WITHIN_MM))
    for start, stop in runs(near):
        near[start:stop] = (stop - start) * DRAWN_STEP_MM > CROSSING_MM or stop - start == len(near)
    for start, stop in runs(~near):
        yield np.insert(points[start : stop + 1], 2, width_mm, axis=1)


def _verdicts_on(database: sqlite3.Connection, frame_line: int) -> list[_Verdict]:
    rows = database.execute(
        "SELECT id, json, made_utc, vertices FROM traces JOIN edits ON id = edit_id"
        " WHERE frame_line = ? AND undone_utc IS NULL ORDER BY id",
        (frame_line,),
    )
    return [
        _Verdict(number, decode(text), made_utc, [row[3] for row in traces])
        for (number, text, made_utc), traces in groupby(rows, lambda row: row[:3])
    ]


def _fragments(database: sqlite3.Connection, table: str, frame_line: int) -> dict[int, bytes]:
    query = f"SELECT id, vertices FROM {table} WHERE frame_line = ?"
    return dict(database.execute(query, (frame_line,)))


def _add_drawn(database: sqlite3.Connection, frame_line: int, drawings: list[_Verdict]) -> None:
    scale, number = scale_of(database), frame_line * FRAGMENTS_PER_FRAME + FIRST_DRAWN
    for drawing in drawings:
        query = "SELECT min(frame_line) FROM traces WHERE edit_id = ?"
        (begins,) = database.execute(query, (drawing.id,)).fetchone()
        crack_id = begins * FRAGMENTS_PER_FRAME + FIRST_DRAWN + drawing.id % FIRST_DRAWN
        known = _fragments(database, "kept_fragments", frame_line).values()
        for part in (part for trace in drawing.traces for part in _missed(trace, known)):
            packed = PackedFragment.of(Fragment(-drawing.id, part), 0, scale)
            insert_fragment(database, number := number + 1, frame_line, crack_id, packed, scale)


def apply_to_frame(database: sqlite3.Connection, frame_line: int) -> None:
    ids = (frame_line * FRAGMENTS_PER_FRAME, (frame_line + 1) * FRAGMENTS_PER_FRAME - 1)
    for table in ("rejections", "given_types"):
        database.execute(f"DELETE FROM {table} WHERE fragment_id BETWEEN ? AND ?", ids)
    database.execute(f"DELETE FROM fragments WHERE id BETWEEN ? AND ? AND {DRAWN}", ids)

    verdicts = _verdicts_on(database, frame_line)
    detected, rejected = _fragments(database, "fragments", frame_line), dict[int, str | None]()
    for each in verdicts:
        if isinstance(each.edit, Reject | RejectArea | Restore):
            since = None if isinstance(each.edit, Restore) else each.made_utc
            rejected |= dict.fromkeys(_touched(each, detected), since)
    database.executemany(
        "INSERT INTO rejections VALUES (?, ?)", (row for row in rejected.items() if row[1])
    )
    _add_drawn(database, frame_line, [each for each in verdicts if isinstance(each.edit, Draw)])
    for each in verdicts:
        if isinstance(each.edit, Retype):
            numbers = _touched(each, _fragments(database, "fragments", frame_line))
            rows = [(number, each.edit.crack_type) for number in numbers]
            database.executemany("INSERT OR REPLACE INTO given_types VALUES (?, ?)", rows)


def apply_verdicts(database: sqlite3.Connection) -> None:
    """This also reaches frames that get no new result, as those that were lost."""
    for (frame_line,) in database.execute("SELECT DISTINCT frame_line FROM traces").fetchall():
        apply_to_frame(database, frame_line)
