"""Creates, upgrades and opens `survey.sqlite`."""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import product
from pathlib import Path

from crackline.core.errors import CracklineError, NotYetError
from crackline.core.folders import Lock
from crackline.core.helpers import cores, mapped
from crackline.survey import checksums, write_ahead_log

FILE_NAME = "survey.sqlite"
DOCTOR_REPORT, LOGGER_SOCKET = "doctor.json", "logger.sock"  # These lie beside the surveys.
SCAN_FOLDER = "scan"
SPOOL_FOLDER = "spool"
ORIGIN_FILE = "reprocessed.json"
FORMAT_VERSION = 4
READ_SINCE = 3  # An earlier format has to be upgraded first.
APPLICATION_ID = int.from_bytes(b"CRKL", "big")
LOG_SUFFIXES = ("-wal", "-journal")  # Without these, a database may not be whole.
CHECKED_APART_BYTES = 20_000_000  # Less is checked sooner than a helper starts.
# What SQLite says when it cannot get at a file, whatever is in it.
_OBSTACLES = ("locked", "unable to open", "readonly", "disk is full", "disk I/O", "interrupted")
# The state of each file that this process has found sound, so that a monitor checks it only once.
_found_sound: dict[Path, list[tuple[int, ...]]] = {}


class DamagedError(NotYetError):
    def __init__(self, path: Path, damage: object) -> None:
        super().__init__(f"{path} is damaged: {damage}; `crackline recover` repairs it")


def folder_of(survey: Path) -> Path:
    """A survey may be named by its database too."""
    return survey.parent if survey.name == FILE_NAME else survey


def surveys_in(folder: Path) -> list[Path]:
    return sorted(path.parent for path in folder.glob(f"[!.]*/{FILE_NAME}"))


def is_started(folder: Path) -> bool:
    """Return whether a folder holds any of a survey, if only imagery or a spool."""
    parts = (f"{SCAN_FOLDER}/*.mcap", f"{SPOOL_FOLDER}/*.sqlite")
    return os.path.lexists(folder / FILE_NAME) or any(any(folder.glob(part)) for part in parts)


def refuse_existing(folder: Path) -> None:
    if is_started(folder):
        raise CracklineError(f"{folder} already holds a survey; give another folder")


def version_of(database: sqlite3.Connection, path: Path) -> int:
    """Return a survey's format, or 0 for a database that is still empty."""
    if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return 0
    if database.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise CracklineError(f"{path} is not a crackline survey")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if not 1 <= version <= FORMAT_VERSION:
        raise CracklineError(
            f"{path} has survey format {version}; this release reads up to {FORMAT_VERSION}"
        )
    return int(version)


def steps_between(version: int, wanted: int = FORMAT_VERSION) -> str:
    schema = Path(__file__).with_name("schema")
    return "".join((schema / f"{n}.sql").read_text() for n in range(version + 1, wanted + 1))


def upgrade(database: sqlite3.Connection, version: int) -> None:
    """Bring a database to the current format, in a transaction that is left open."""
    database.executescript(
        f"BEGIN; PRAGMA application_id = {APPLICATION_ID};"
        f"PRAGMA user_version = {FORMAT_VERSION}; {steps_between(version)}"
    )
    checksums.store_afresh(database)


def leave_plain(database: sqlite3.Connection) -> None:
    """One plain file opens even from read-only media. While a reader is in, the log stays."""
    with suppress(sqlite3.OperationalError):
        database.executescript("PRAGMA busy_timeout = 500; PRAGMA journal_mode = DELETE;")


def created(path: Path) -> Path:
    """Leave a new database's mode to the umask. SQLite would never let the group write to it."""
    with suppress(OSError):  # It is there already, or SQLite will say why it cannot be.
        path.touch(exist_ok=False)
    return path


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Tell a database that is damaged from one that cannot be read just now."""
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if any(obstacle in str(error) for obstacle in _OBSTACLES):
            raise NotYetError(f"{path} cannot be read: {error}") from error
        raise DamagedError(path, "it cannot be read as a database") from error


def _state_of(path: Path) -> list[tuple[int, ...]]:
    states: list[tuple[int, ...]] = []
    for suffix in ("", *LOG_SUFFIXES):
        with suppress(FileNotFoundError):
            found = Path(f"{path}{suffix}").stat()
            states += [(found.st_ino, found.st_size, found.st_ctime_ns)] * bool(found.st_size)
    return states


def refuse_damaged_log(path: Path) -> None:
    if write_ahead_log.is_damaged(path):
        raise DamagedError(path, "its log, the -wal file, breaks off before its last commits")


def _refuse_damaged(database: sqlite3.Connection, path: Path, version: int) -> None:
    if _found_sound.get(path) != (state := _state_of(path)):
        refuse_damaged_log(path)
        if damage := checksums.find_damage(database, version):
            raise DamagedError(path, damage)
        _found_sound[path] = state


@contextmanager
def writing(folder: Path, check: bool = True) -> Iterator[sqlite3.Connection]:
    """Open a survey as its one writer. An older format is upgraded; a new file is left empty."""
    path = folder / FILE_NAME
    with (
        closing(Lock(folder, f"{folder} is being written by another process")),
        closing(sqlite3.connect(created(path))) as database,
    ):
        with naming_damage(path):
            version = version_of(database, path)
            outdated = 0 < version < FORMAT_VERSION
            if checked := outdated or (check and version):  # An upgrade vouches for every row.
                _refuse_damaged(database, path, version)
        database.execute("PRAGMA synchronous = FULL")
        if outdated:
            with database:
                upgrade(database, version)
        if version:
            checksums.keep_up(database)
        yield database
        leave_plain(database)
        if checked:
            _found_sound[path] = _state_of(path)


def _first_read(path: Path, mode: str) -> sqlite3.Connection:
    """It is then that SQLite takes in a log, or rolls back a commit that was cut short."""
    database = sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True)
    try:
        database.execute("BEGIN").execute("PRAGMA schema_version").fetchone()
    except sqlite3.Error:
        database.close()
        raise
    return database


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a database as it was last committed, even if its writer was killed."""
    with ExitStack() as stack:
        try:
            database = _first_read(path, "ro")
        except sqlite3.OperationalError as error:
            if "locked" in str(error):
                raise
            # Clearing up after a writer takes writing, so on read-only media it is done in a copy.
            if not all(os.access(each, os.W_OK) for each in (path, path.parent)):
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crackline-")))
                for each in filter(Path.exists, (Path(f"{path}{s}") for s in ("", *LOG_SUFFIXES))):
                    shutil.copyfile(each, folder / each.name)
                path = folder / path.name
            database = _first_read(path, "rw")
        yield stack.enter_context(closing(database))


def format_of(folder: Path) -> int:
    """Return 0 if there is no database, or if a crash left one that has no tables yet."""
    path = folder / FILE_NAME
    if not path.exists():
        return 0
    with naming_damage(path), read_only(path) as database:
        return version_of(database, path)


def is_begun(folder: Path) -> bool:
    return format_of(folder) > 0


@contextmanager
def reading(folder: Path, check: bool = True) -> Iterator[sqlite3.Connection]:
    """Open a survey as it stands at this moment, even while it is being written.

    The `check` for damage reads all of it. Only what reports no figures may go without.
    """
    path = folder_of(folder) / FILE_NAME
    if not path.is_file():
        raise CracklineError(f"{folder} is not a survey: it has no {FILE_NAME}")
    with naming_damage(path), read_only(path) as database:
        if not (version := version_of(database, path)):
            raise CracklineError(
                f"{path} is not a crackline survey: it is empty. "
                "If there is a recording, `crackline recover` makes it again"
            )
        if check:
            _refuse_damaged(database, path, version)
        if not database.execute("SELECT 1 FROM survey").fetchone():
            raise CracklineError(f"{path} is not a crackline survey")
        if version < READ_SINCE:
            raise CracklineError(
                f"{path} has survey format {version}; `crackline recover` upgrades it"
            )
        if version < FORMAT_VERSION:  # It lacks only new tables, so gigabytes need not be copied.
            steps = re.sub("CREATE (TABLE|VIEW)", r"CREATE TEMP \1", steps_between(version))
            database.executescript(f"BEGIN; {steps}")
        yield database


def is_held_still(database: sqlite3.Connection) -> bool:
    """Whether this reader keeps all writers out. While there is a log, it does not."""
    return bool(database.execute("PRAGMA journal_mode").fetchone() != ("wal",))


@contextmanager
def checked_meanwhile(folders: list[Path]) -> Iterator[None]:
    """Check long surveys on other cores. What is amiss is left for `reading` to find and tell."""

    def is_sound(task: tuple[checksums.Check, Path]) -> bool:
        with suppress(CracklineError, OSError, *checksums.READ_ERRORS):
            check, path = task
            refuse_damaged_log(path)
            with read_only(path) as database:
                return not check(database, version_of(database, path))
        return False

    paths = (folder_of(folder) / FILE_NAME for folder in folders)
    states = {path: _state_of(path) for path in paths if path.is_file()}
    long = sum(path.stat().st_size for path in states) >= CHECKED_APART_BYTES and cores() > 1
    tasks = list(product(checksums.CHECKS, states)) * long
    with mapped(is_sound, tasks, forked=True) as verdicts:
        yield
        unsound = {path for (_, path), sound in zip(tasks, verdicts, strict=True) if not sound}
    _found_sound.update({path: states[path] for _, path in tasks if path not in unsound})


def refuse_finished(folder: Path) -> None:
    """Only a survey that was cut short, or that has work left, takes more messages."""
    if is_begun(folder) and not (folder / SPOOL_FOLDER).exists():
        with reading(folder, check=False) as database:
            if database.execute("SELECT outcome FROM survey").fetchone() != ("open",):
                refuse_existing(folder)
