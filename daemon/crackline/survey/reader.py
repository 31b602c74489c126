"""Reads a survey's totals and description, as its edits have corrected them."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import cast

import msgspec
import numpy as np

from crackline.core.optics import Scale
from crackline.core.road import AREA_KINDS, FEATURE_KINDS, LINE_KINDS, Fix, Kind, Route
from crackline.messaging.logger_messages import SurveyOutcome, SurveyStarted
from crackline.survey.assessments import recognised_concrete, unassessed_shares
from crackline.survey.edits import Exclude, SetFactor, SetRoute, edits_of
from crackline.survey.features import feature_totals
from crackline.survey.fragments import DRAWN, stretched_length_mm
from crackline_kernels.array import Array

# The frames that overlap lines :start to :stop, found without a scan.
FRAMES_ON = (
    "first_line < :stop AND first_line + lines > :start AND first_line >="
    " (SELECT coalesce(max(first_line), 0) FROM frames WHERE first_line <= :start)"
)
# A table of the frames, each with the number of its lines that are in gaps.
FRAMES_WITH_GAPS = """(
    SELECT first_line, lines, state, coalesce(lost, 0) AS gap_lines,
        min(missed_lines, lines - coalesce(lost, 0)) AS missed_lines
    FROM frames LEFT JOIN (SELECT frame_line, sum(lines) AS lost FROM gaps GROUP BY 1)
        ON frame_line = first_line)"""
FRAME_TALLIES = f"""
    SELECT *, (SELECT total(length_mm) FROM kept_fragments WHERE frame_line = first_line),
        (SELECT total(area.lines * (right_mm - left_mm)) FROM unseen_areas AS area
            WHERE frame_line = frame.first_line),
        (SELECT recorded FROM frames WHERE first_line = frame.first_line)
    FROM {FRAMES_WITH_GAPS} AS frame ORDER BY first_line"""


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
    route: Route
    rejected_cracks: int
    drawn_cracks: int
    excluded_m: float
    distance_factor: float
    unseen_m2: float  # Within the inspected metres.
    unseen_m2_by_cause: dict[str, float]
    inspected_area_percent: float  # Of all the road, less what is pending, a gap or unseen.
    # Each is None if none was found, and not all of the road was inspected for its kind.
    features: dict[Kind, int | None]
    length_m_by_kind: dict[Kind, float | None]
    area_m2_by_kind: dict[Kind, float | None]
    not_assessed_m_by_kind: dict[Kind, float]  # Within the inspected metres.
    recognised_concrete_m: float | None


def as_array(rows: sqlite3.Cursor, kind: type = float) -> Array:
    return np.fromiter(chain.from_iterable(rows), kind).reshape(-1, len(rows.description))


def scale_of(database: sqlite3.Connection) -> Scale:
    """Return the scale as it was measured, which is that of the stored millimetres."""
    return Scale(*database.execute("SELECT across_mm, along_mm FROM survey").fetchone())


def factor_of(database: sqlite3.Connection) -> float:
    return next((edit.factor for edit in reversed(edits_of(database, SetFactor))), 1.0)


def along_mm_of(database: sqlite3.Connection) -> float:
    """Return the true length of a line."""
    return scale_of(database).along_mm * factor_of(database)


def _keyed_route(database: sqlite3.Connection) -> Route:
    name, direction, lane, start_m, rising = database.execute("SELECT * FROM route").fetchone()
    return Route(name, direction, lane, start_m, bool(rising))


def route_of(database: sqlite3.Connection) -> Route:
    route = _keyed_route(database)
    for edit in edits_of(database, SetRoute):
        route = edit.applied_to(route)
    return route


def started_of(database: sqlite3.Connection) -> SurveyStarted:
    """Return the message that began the survey, which no edit changes."""
    rows = database.execute("SELECT * FROM survey")
    row = dict(zip((column[0] for column in rows.description), rows.fetchone(), strict=True))
    origins = database.execute("SELECT origin FROM model_origins ORDER BY origin")
    row["model_origins"] = [origin for (origin,) in origins]
    return msgspec.convert(row | {"route": _keyed_route(database)}, SurveyStarted, strict=False)


def outcome_of(database: sqlite3.Connection) -> SurveyOutcome | None:
    """Return how the survey ended, if it has."""
    (outcome,) = database.execute("SELECT nullif(outcome, 'open') FROM survey").fetchone()
    return cast(SurveyOutcome | None, outcome)


def identity_of(database: sqlite3.Connection) -> str:
    """Return what no recovery, upgrade or edit changes. A reprocessed copy has another model."""
    about = "started_utc, source, first_line, model_sha256, settings_json"
    query = f"SELECT {about}, (SELECT min(time_ns) FROM stamps) FROM survey"
    return repr(database.execute(query).fetchone())


def has_road(database: sqlite3.Connection) -> bool:
    return bool(database.execute("SELECT 1 FROM survey, route, frames LIMIT 1").fetchone())


def width_px_of(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT width_px FROM survey").fetchone()[0])


def span_of(database: sqlite3.Connection) -> range:
    """Return the lines that the survey covers."""
    (first,) = database.execute("SELECT first_line FROM survey").fetchone()
    (stop,) = database.execute("SELECT max(first_line) + lines FROM frames").fetchone()
    return range(first, stop or first)


def _unseen_line_mm(database: sqlite3.Connection) -> dict[str, float]:
    """Return lines times width, by cause. Missed lines are scattered, and are gaps already."""
    query = f"""
        SELECT cause, total(area * (1 - 1.0 * missed_lines / (lines - gap_lines)))
        FROM {FRAMES_WITH_GAPS} JOIN (
            SELECT frame_line, cause, total(lines * (right_mm - left_mm)) AS area
            FROM unseen_areas GROUP BY 1, 2
        ) ON frame_line = first_line GROUP BY cause"""
    return dict(database.execute(query))


def summarise(database: sqlite3.Connection) -> Summary:
    along_mm, span, factor = along_mm_of(database), span_of(database), factor_of(database)

    def metres(lines: float) -> float:
        return round(lines * along_mm / 1000, 6)

    def total(expression: str, rest: str) -> float:
        return float(database.execute(f"SELECT total({expression}) FROM {rest}").fetchone()[0])

    about = database.execute("SELECT source, simulated, outcome FROM survey").fetchone()
    seen = dict(
        database.execute(
            "SELECT state, sum(lines - missed_lines - gap_lines)"
            f" FROM {FRAMES_WITH_GAPS} GROUP BY state"
        )
    )
    gaps = dict(database.execute("SELECT cause, sum(lines) FROM gaps GROUP BY cause"))
    missed = total("missed_lines", FRAMES_WITH_GAPS)
    gaps["missed_triggers"] = gaps.get("missed_triggers", 0) + missed
    # Frames finish out of order, so a crash can leave a hole.
    gaps["not_logged"] = len(span) - total("lines", "frames")
    cracks, length_mm = database.execute(
        "SELECT count(DISTINCT crack_id), total(length_mm) FROM kept_fragments"
    ).fetchone()
    if factor != 1:
        shapes = database.execute("SELECT frame_line, vertices FROM kept_fragments")
        length_mm = stretched_length_mm(shapes, factor)
    unseen = _unseen_line_mm(database)
    width_mm = total("width_px * across_mm", "survey")
    seen_lines = max(seen.get("inspected", 0) - sum(unseen.values()) / width_mm, 0)
    excluded = joined(edit.lines for edit in edits_of(database, Exclude))
    traced = "frame_line IN (SELECT frame_line FROM traces)"
    drawn = f"SELECT DISTINCT crack_id FROM fragments WHERE {traced} AND {DRAWN}"
    rejected = "SELECT DISTINCT crack_id FROM rejections CROSS JOIN fragments ON id = fragment_id"
    unassessed, found = unassessed_shares(database), feature_totals(database, factor)
    totals = {
        kind: found.get(kind, (None, None) if unassessed[kind] else (0, 0.0))
        for kind in FEATURE_KINDS
        if kind != "concrete"
    }
    concrete = sum(
        map(len, recognised_concrete(database, scale_of(database), width_px_of(database)))
    )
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
        route=route_of(database),
        rejected_cracks=int(total("1", f"({rejected})")),
        drawn_cracks=int(total("1", f"({drawn})")),
        excluded_m=metres(sum(min(e.stop, span.stop) - max(e.start, span.start) for e in excluded)),
        distance_factor=factor,
        unseen_m2=metres(sum(unseen.values()) / 1000),
        unseen_m2_by_cause={cause: metres(area / 1000) for cause, area in unseen.items()},
        inspected_area_percent=round(100 * seen_lines / max(len(span), 1), 4),
        features={kind: count for kind, (count, _) in totals.items()},
        length_m_by_kind={kind: m for kind, (_, m) in totals.items() if kind in LINE_KINDS},
        area_m2_by_kind={kind: m2 for kind, (_, m2) in totals.items() if kind in AREA_KINDS},
        not_assessed_m_by_kind={
            kind: metres(share * seen.get("inspected", 0))
            for kind, share in unassessed.items()
            if share
        },
        recognised_concrete_m=metres(concrete) if concrete or not unassessed["concrete"] else None,
    )


def joined(spans: Iterable[range]) -> list[range]:
    """Sort stretches of lines, and rejoin those that the frames' boundaries cut."""
    whole: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if whole and span.start <= whole[-1].stop:
            span = range(whole[-1].start, max(whole.pop().stop, span.stop))
        whole.append(span)
    return whole


def estimated_gaps(database: sqlite3.Connection) -> list[range]:
    rows = database.execute("SELECT first_line, first_line + lines FROM gaps WHERE estimated")
    return joined(range(*row) for row in rows)


def fix_before(database: sqlite3.Connection, time_ns: int = 2**63 - 1) -> Fix | None:
    query = "SELECT * FROM fixes WHERE time_ns <= ? ORDER BY time_ns DESC LIMIT 1"
    return next((Fix(*row) for row in database.execute(query, (time_ns,))), None)
