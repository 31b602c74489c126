"""Reads what a survey's imagery could show: its unseen areas, and its finest visible cracks."""

import sqlite3
from collections.abc import Iterator

import numpy as np

from crackline.core.road import UNSEEN_CAUSES, UnseenArea
from crackline.survey.reader import FRAMES_ON, as_array
from crackline_kernels.array import Array


def unseen_on(database: sqlite3.Connection, lines: range) -> list[UnseenArea]:
    """Return the unseen areas of every frame that overlaps these lines."""
    rows = database.execute(
        "SELECT first_line, lines, left_mm, right_mm, cause FROM unseen_areas"
        f" WHERE frame_line IN (SELECT first_line FROM frames WHERE {FRAMES_ON}) ORDER BY 1, 3",
        {"start": lines.start, "stop": lines.stop},
    )
    return [UnseenArea(*row) for row in rows]


def has_unseen(database: sqlite3.Connection) -> bool:
    return bool(database.execute("SELECT 1 FROM unseen_areas LIMIT 1").fetchone())


def unseen_rows(
    database: sqlite3.Connection, lines: range, across_mm: tuple[float, float]
) -> Array:
    """As `unseen_on`, for long stretches, and only the areas that reach into `across_mm`.

    Each row is the first line, the stop line, the two sides and an index into `UNSEEN_CAUSES`.
    """
    causes = " ".join(f"WHEN '{cause}' THEN {n}" for n, cause in enumerate(UNSEEN_CAUSES))
    rows = database.execute(
        f"SELECT first_line, first_line + lines, left_mm, right_mm, CASE cause {causes} END"
        f" FROM unseen_areas WHERE frame_line IN (SELECT first_line FROM frames WHERE {FRAMES_ON})"
        " AND right_mm > :left AND left_mm < :right",
        {"start": lines.start, "stop": lines.stop, "left": across_mm[0], "right": across_mm[1]},
    )
    return as_array(rows)


def finest_on(database: sqlite3.Connection, lines: range) -> Iterator[tuple[range, Array]]:
    """Yield the lines and the `finest_mm` of every frame that overlaps these lines."""
    rows = database.execute(
        "SELECT first_line, lines, finest_mm FROM frames JOIN visibility USING (first_line)"
        f" WHERE {FRAMES_ON} ORDER BY 1",
        {"start": lines.start, "stop": lines.stop},
    )
    for first, count, finest_mm in rows:
        yield range(first, first + count), np.frombuffer(finest_mm, "<f2")
