"""A survey's `spool/` folder: the messages that the logger has not acknowledged yet.

It exists for as long as a survey has work left, and whoever works on the survey locks it.
"""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from crackline.errors import CracklineError
from crackline.folders import Lock, sync_folder
from crackline.messages import Body, Outcome, SurveyStarted, decode
from crackline.survey.database import SPOOL_FOLDER, leave_plain, read_only

FORMAT_VERSION = 1
FILE_NAME = "messages.sqlite"


class Custody(msgspec.Struct):
    """What the next process needs, to take a survey over."""

    started: SurveyStarted
    live: bool = False
    outcome: Outcome | None = None
    parked: bool = False
    # The last sign of life, by the survey's clock, the system's, and the one since boot.
    alive_ns: int = 0
    system_ns: int = 0
    monotonic_ns: int = 0
    boot_id: str = ""
    format_version: int = FORMAT_VERSION


def _rows(survey: Path, table: str) -> Iterator[bytes]:
    path = survey / SPOOL_FOLDER / FILE_NAME
    try:
        if path.exists():
            with closing(read_only(path)) as database:
                if database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                    yield from (row[1] for row in database.execute(f"SELECT * FROM {table}"))
    except sqlite3.Error as error:
        raise CracklineError(f"{path} cannot be read: {error}") from error


def custody_of(survey: Path) -> Custody | None:
    for data in _rows(survey, "custody"):
        if (version := msgspec.json.decode(data)["format_version"]) != FORMAT_VERSION:
            raise CracklineError(
                f"{survey} has spool format {version}; this release reads {FORMAT_VERSION}"
            )
        return msgspec.json.decode(data, type=Custody)
    return None


def spooled(survey: Path) -> Iterator[Body]:
    return (decode(data).body for data in _rows(survey, "messages"))


class Spool:
    """One thread at a time may use it."""

    def __init__(self, survey: Path) -> None:
        self._folder = survey / SPOOL_FOLDER
        self._folder.mkdir(parents=True, exist_ok=True)
        self._lock = Lock(self._folder, f"{survey} is in use by another crackline")
        try:
            self._database = sqlite3.connect(self._folder / FILE_NAME, check_same_thread=False)
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; BEGIN;"
                "CREATE TABLE IF NOT EXISTS custody (id INTEGER PRIMARY KEY, json BLOB);"
                "CREATE TABLE IF NOT EXISTS messages (sequence INTEGER PRIMARY KEY, data BLOB);"
                "COMMIT;"
            )
            for folder in (survey, survey.parent):
                sync_folder(folder)
        except (sqlite3.Error, OSError):
            self._lock.close()
            raise

    def sequences(self) -> list[int]:
        return [n for (n,) in self._database.execute("SELECT sequence FROM messages ORDER BY 1")]

    def message(self, sequence: int) -> bytes:
        query = "SELECT data FROM messages WHERE sequence = ?"
        return bytes(self._database.execute(query, (sequence,)).fetchone()[0])

    def commit(self, custody: Custody, added: dict[int, bytes], settled: Iterable[int]) -> None:
        with self._database as database:
            database.executemany("DELETE FROM messages WHERE sequence = ?", zip(settled))
            database.executemany("INSERT OR REPLACE INTO messages VALUES (?, ?)", added.items())
            row = (msgspec.json.encode(custody),)
            database.execute("INSERT OR REPLACE INTO custody VALUES (0, ?)", row)

    def close(self, remove: bool = False) -> None:
        leave_plain(self._database)
        self._database.close()
        if remove:
            shutil.rmtree(self._folder)
        self._lock.close()
