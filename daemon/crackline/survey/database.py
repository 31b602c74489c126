"""Creates and opens `survey.sqlite`."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crackline.errors import CracklineError

FILE_NAME = "survey.sqlite"
SCAN_FOLDER = "scan"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"CRKL", "big")


def _exists(folder: Path) -> CracklineError:
    return CracklineError(f"{folder} already holds a survey; give another folder")


def refuse_existing(folder: Path) -> None:
    """Fail early. `create` is what settles a race."""
    if os.path.lexists(folder / FILE_NAME) or any(folder.glob(f"{SCAN_FOLDER}/*.mcap")):
        raise _exists(folder)


def create(folder: Path) -> sqlite3.Connection:
    """Return a new database, inside the open transaction that makes its tables."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        (folder / FILE_NAME).touch(exist_ok=False)
    except FileExistsError as error:
        raise _exists(folder) from error
    database = sqlite3.connect(folder / FILE_NAME)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN;"
        f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        + Path(__file__).with_name("schema.sql").read_text()
    )
    return database


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """Open a survey as it stands at this moment, even while it is being written."""
    path = folder if folder.name == FILE_NAME else folder / FILE_NAME
    if not path.is_file():
        raise CracklineError(f"{folder} is not a survey: it has no {FILE_NAME}")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("BEGIN")
            if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise CracklineError(f"{path} is not a crackline survey")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version != FORMAT_VERSION:
                raise CracklineError(
                    f"{path} has survey format {version}; this release reads {FORMAT_VERSION}"
                )
            yield database
    except sqlite3.Error as error:
        raise CracklineError(f"{path} cannot be read: {error}") from error
