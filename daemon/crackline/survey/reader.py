"""Reads a survey's totals and fragments."""

import sqlite3
from dataclasses import dataclass

from crackline.messages import PackedFragment
from crackline.optics import Scale
from crackline.road import Fragment, Route


@dataclass(frozen=True)
class Summary:
    """The ledger balances: distance_m is inspected_m + pending_m + gap_m."""

    frames: int
    distance_m: float
    inspected_m: float
    pending_m: float
    gap_m: float
    cracks: int
    crack_length_m: float
    gap_m_by_cause: dict[str, float]
    estimated_m: float
    start_m: float
    recorded_m: float
    located_m: float
    source: str
    simulated: bool
    outcome: str


def scale_of(database: sqlite3.Connection) -> Scale:
    return Scale(*database.execute("SELECT across_mm, along_mm FROM survey").fetchone())


def route_of(database: sqlite3.Connection) -> Route:
    name, direction, lane, start_m, rising = database.execute("SELECT * FROM route").fetchone()
    return Route(name, direction, lane, start_m, bool(rising))


def span_of(database: sqlite3.Connection) -> range:
    """Return the lines that the survey covers."""
    (first,) = database.execute("SELECT first_line FROM survey").fetchone()
    (stop,) = database.execute("SELECT max(first_line + lines) FROM frames").fetchone()
    return range(first, stop or first)


def summarise(database: sqlite3.Connection) -> Summary:
    along_mm, span = scale_of(database).along_mm, span_of(database)

    def metres(lines: float) -> float:
        return round(lines * along_mm / 1000, 6)

    def total(expression: str, rest: str) -> float:
        return float(database.execute(f"SELECT total({expression}) FROM {rest}").fetchone()[0])

    about = database.execute("SELECT source, simulated, outcome FROM survey").fetchone()
    seen = dict(
        database.execute(
            "SELECT state, sum(lines - missed_lines) - total(lost) FROM frames LEFT JOIN"
            " (SELECT frame_line, sum(lines) AS lost FROM gaps GROUP BY frame_line)"
            " ON frame_line = first_line GROUP BY state"
        )
    )
    gaps = dict(database.execute("SELECT cause, sum(lines) FROM gaps GROUP BY cause"))
    gaps["missed_triggers"] = gaps.get("missed_triggers", 0) + total("missed_lines", "frames")
    # Frames finish out of order, so a crash can leave a hole.
    gaps["not_logged"] = len(span) - total("lines", "frames")
    cracks, length_mm = database.execute(
        "SELECT count(DISTINCT crack_id), total(length_mm) FROM kept_fragments"
    ).fetchone()
    return Summary(
        frames=int(total("1", "frames")),
        distance_m=metres(len(span)),
        inspected_m=metres(seen.get("inspected", 0)),
        pending_m=metres(seen.get("pending", 0)),
        gap_m=metres(sum(gaps.values())),
        cracks=cracks,
        crack_length_m=round(length_mm / 1000, 3),
        gap_m_by_cause={cause: metres(lines) for cause, lines in gaps.items() if lines},
        estimated_m=metres(total("lines", "gaps WHERE estimated")),
        start_m=metres(span.start),
        recorded_m=metres(total("lines", "frames WHERE recorded")),
        located_m=metres(total("lines", "frames JOIN frame_positions USING (first_line)")),
        source=about[0],
        simulated=bool(about[1]),
        outcome=about[2],
    )


def fragments_on(database: sqlite3.Connection, lines: range) -> list[Fragment]:
    """Return the fragments of every frame that overlaps these lines."""
    scale = scale_of(database)
    rows = database.execute(
        "SELECT frame_line, piece, vertices FROM fragments WHERE frame_line < ? AND frame_line >="
        " (SELECT coalesce(max(first_line), 0) FROM frames WHERE first_line <= ?) ORDER BY id",
        (lines.stop, lines.start),
    )
    return [PackedFragment(piece, packed).unpack(line, scale) for line, piece, packed in rows]
