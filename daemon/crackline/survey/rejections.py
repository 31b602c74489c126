"""A reviewer's rejection of a false crack. The detection itself stays, so it can be undone."""

import sqlite3
from datetime import datetime, timezone
from pathlib import Path

from crackline.errors import CracklineError
from crackline.folders import is_held
from crackline.survey.database import SPOOL_FOLDER, writing


def set_rejected(survey: Path, crack_id: int, rejected: bool) -> None:
    """It holds for the fragments that the reviewer saw, not for any that are joined on later."""
    if is_held(survey / SPOOL_FOLDER):
        raise CracklineError(f"{survey.name} is still being surveyed or inspected")
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    crack = "FROM fragments WHERE crack_id = :crack"
    change = (
        f"INSERT OR IGNORE INTO rejections SELECT id, :now {crack}"
        if rejected
        else f"DELETE FROM rejections WHERE fragment_id IN (SELECT id {crack})"
    )
    try:
        with writing(survey) as database, database:
            database.execute(change, {"crack": crack_id, "now": now})
    except sqlite3.Error as error:
        raise CracklineError(f"cannot write the survey {survey}: {error}") from error
