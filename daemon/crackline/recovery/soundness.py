"""What, if anything, keeps a survey from being finished and whole."""

import sqlite3
from pathlib import Path

from crackline.folders import is_held
from crackline.messages import SurveyEnded, SurveyStarted
from crackline.recording.format import segment_path
from crackline.survey.database import SCAN_FOLDER, SPOOL_FOLDER
from crackline.survey.reader import Summary
from crackline.survey.spool import spooled


def problems_of(survey: Path, database: sqlite3.Connection, summary: Summary) -> list[str]:
    """This reads no frames. `recover --verify` does."""
    problems = []
    (pending,) = database.execute("SELECT count(*) FROM frames WHERE state = 'pending'").fetchone()
    if pending:
        problems.append(f"{summary.pending_m:.3f} m is pending")
    if is_held(survey / SPOOL_FOLDER):
        return problems  # The rest is in motion.
    if summary.outcome == "open":
        problems.append("it was cut short")
    elif unlogged_m := summary.gap_m_by_cause.get("not_logged"):
        problems.append(f"{unlogged_m:.3f} m was never logged")
    if waiting := sum(not isinstance(b, SurveyStarted | SurveyEnded) for b in spooled(survey)):
        problems.append(f"{waiting} messages are still in its spool")
    if (survey / SCAN_FOLDER).exists():  # Results are often kept without any recording.
        sizes = database.execute("SELECT segment, max(stop_byte) FROM locations GROUP BY 1")
        paths = ((segment_path(survey, number), size) for number, size in sizes)
        short = [path for path, size in paths if not path.exists() or path.stat().st_size < size]
        if short:
            problems.append(f"{len(short)} segments are missing or cut, from {short[0].name}")
    return problems
