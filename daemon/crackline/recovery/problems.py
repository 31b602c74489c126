"""What, if anything, keeps a survey from being finished and whole."""

from pathlib import Path

from crackline.core.folders import is_held
from crackline.core.terminal import counted
from crackline.messaging.logger_messages import SurveyEnded, SurveyStarted
from crackline.recording.format import segment_path
from crackline.survey import Database
from crackline.survey.database import SCAN_FOLDER, SPOOL_FOLDER
from crackline.survey.frames import pending_frames, segment_sizes
from crackline.survey.reader import Summary
from crackline.survey.spool import resume_state_of, spooled


def pending_road(database: Database, summary: Summary) -> list[str]:
    return [f"{summary.pending_m:.3f} m is pending"] if pending_frames(database) else []


def loose_ends(survey: Path, summary: Summary) -> list[str]:
    """Why the database of a survey that nobody is working on may lack some of what was acquired."""
    problems = []
    resume_state_of(survey)  # This names a spool that is damaged.
    if summary.outcome == "open":
        problems.append("it was cut short")
    elif unlogged_m := summary.gap_m_by_cause.get("not_logged"):
        problems.append(f"{unlogged_m:.3f} m was never logged")
    if waiting := sum(not isinstance(b, SurveyStarted | SurveyEnded) for b in spooled(survey)):
        problems.append(f"its spool still holds {counted(waiting, 'message')}")
    return problems


def problems_of(survey: Path, database: Database, summary: Summary) -> list[str]:
    """This reads no frames. `recover --verify` does."""
    problems = pending_road(database, summary)
    if is_held(survey / SPOOL_FOLDER):
        return problems  # The rest is in motion.
    problems += loose_ends(survey, summary)
    if (survey / SCAN_FOLDER).exists():  # Results are often kept without any recording.
        sizes = segment_sizes(database).items()
        paths = ((segment_path(survey, number), size) for number, size in sizes)
        short = [path for path, size in paths if not path.exists() or path.stat().st_size < size]
        if short:
            problems.append(
                f"{len(short)} of its segments, from {short[0].name}, must be put back whole "
                "or given up with --accept-loss"
            )
    return problems
