"""Reads a survey's frames: their states, their gaps, and where they are in the recording."""

import sqlite3

import numpy as np

from crackline.core.road import Gap, Location
from crackline.survey.reader import FRAMES_ON, FRAMES_WITH_GAPS, as_array
from crackline_kernels.array import Array

EVERY_LINE = range(2**62)


def frames_on(database: sqlite3.Connection, lines: range) -> dict[range, str]:
    """Return the lines and the state of every frame that overlaps these lines, in order."""
    query = f"SELECT first_line, first_line + lines, state FROM frames WHERE {FRAMES_ON} ORDER BY 1"
    rows = database.execute(query, {"start": lines.start, "stop": lines.stop})
    return {range(first, stop): state for first, stop, state in rows}


def gaps_in(database: sqlite3.Connection, lines: range = EVERY_LINE) -> list[Gap]:
    """Return the gaps that begin on these lines, in order."""
    rows = database.execute(
        "SELECT first_line, lines, cause, detail, estimated FROM gaps"
        " WHERE first_line >= ? AND first_line < ? ORDER BY 1",
        (lines.start, lines.stop),
    )
    return [Gap(row[0], row[1], row[2], row[3], bool(row[4])) for row in rows]


def locations_on(database: sqlite3.Connection, lines: range = EVERY_LINE) -> dict[range, Location]:
    """Return where each recorded frame that overlaps these lines is, in order."""
    rows = database.execute(
        "SELECT first_line, first_line + lines, segment, start_byte, stop_byte"
        f" FROM frames JOIN locations USING (first_line) WHERE {FRAMES_ON} ORDER BY 1",
        {"start": lines.start, "stop": lines.stop},
    )
    return {range(first, stop): Location(*place) for first, stop, *place in rows}


def segment_sizes(database: sqlite3.Connection) -> dict[int, int]:
    """Return how many bytes each segment needs to hold its frames."""
    return dict(database.execute("SELECT segment, max(stop_byte) FROM locations GROUP BY 1"))


def pending_frames(database: sqlite3.Connection) -> int:
    return int(
        database.execute("SELECT count(*) FROM frames WHERE state = 'pending'").fetchone()[0]
    )


def frame_states(database: sqlite3.Connection, inspected: int, pending: int, lost: int) -> Array:
    """Return rows of (first line, stop line, state's number, missed lines, lines outside gaps)."""
    rows = database.execute(
        "SELECT first_line, first_line + lines,"
        " CASE state WHEN 'inspected' THEN ? WHEN 'pending' THEN ? ELSE ? END,"
        f" missed_lines, lines - gap_lines FROM {FRAMES_WITH_GAPS} ORDER BY first_line",
        (inspected, pending, lost),
    )
    return as_array(rows, np.int64)


def fragments_by_frame(database: sqlite3.Connection) -> Array:
    """Return rows of each frame's first line, stop line and number of fragments, in order."""
    rows = database.execute(
        "SELECT first_line, first_line + lines,"
        " (SELECT count(*) FROM fragments WHERE frame_line = first_line) FROM frames ORDER BY 1"
    )
    return as_array(rows, np.int64)


def markings_in(database: sqlite3.Connection, lines: range) -> Array:
    """Return the (x_mm, y_mm) of each sighting of paint in the frames that begin on these lines."""
    rows = database.execute(
        "SELECT x_mm, y_mm FROM markings WHERE frame_line >= ? AND frame_line < ?"
        " ORDER BY frame_line, y_mm",
        (lines.start, lines.stop),
    )
    return as_array(rows)
