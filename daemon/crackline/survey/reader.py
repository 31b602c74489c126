"""Reads a survey's totals and fragments."""

import sqlite3
from dataclasses import dataclass

from crackline.messages import PackedFragment
from crackline.road import Fragment, Scale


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
    source: str
    simulated: bool
    outcome: str


def scale_of(database: sqlite3.Connection) -> Scale:
    return Scale(*database.execute("SELECT across_mm, along_mm FROM survey").fetchone())


def summarise(database: sqlite3.Connection) -> Summary:
    along_mm = scale_of(database).along_mm

    def metres(lines: int) -> float:
        return round(lines * along_mm / 1000, 6)

    about = database.execute("SELECT source, simulated, outcome FROM survey").fetchone()
    frames, logged, end = database.execute(
        "SELECT count(*), total(lines), coalesce(max(first_line + lines), 0) FROM frames"
    ).fetchone()
    seen = dict(
        database.execute(
            "SELECT state, sum(lines) - total(lost) FROM frames LEFT JOIN"
            " (SELECT frame_line, sum(lines) AS lost FROM gaps GROUP BY frame_line)"
            " ON frame_line = first_line GROUP BY state"
        )
    )
    gaps = dict(database.execute("SELECT cause, sum(lines) FROM gaps GROUP BY cause"))
    if logged < end:  # Frames finish out of order, so a crash can leave a hole.
        gaps["not_logged"] = end - logged
    cracks, length_mm = database.execute(
        "SELECT count(DISTINCT crack_id), total(length_mm) FROM fragments"
    ).fetchone()
    return Summary(
        frames=frames,
        distance_m=metres(end),
        inspected_m=metres(seen.get("inspected", 0)),
        pending_m=metres(seen.get("pending", 0)),
        gap_m=metres(sum(gaps.values())),
        cracks=cracks,
        crack_length_m=round(length_mm / 1000, 3),
        gap_m_by_cause={cause: metres(lines) for cause, lines in gaps.items()},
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
