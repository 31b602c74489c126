"""Finds damage that SQLite does not notice, such as a sector of zeros among a crack's vertices.

A checksum is the sum of its rows' CRCs. A write adds or takes away only the CRC of the row that it
changes, so it costs the same in any survey, and never makes a damaged row pass for sound.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from zlib import crc32

from msgspec.msgpack import encode

from crackline.survey.fragments import misshapen_frames
from crackline.survey.tables import PARTS

CHECKSUMMED_SINCE = 4  # The first format that has them.
# SQLite quotes damaged text in its errors, and takes a damaged length at its word.
READ_ERRORS = (sqlite3.DatabaseError, UnicodeDecodeError, MemoryError)
_WITH_TEXT = {"survey", "route", "gaps", "events", "edits"}
Key = tuple[str, int]
Check = Callable[[sqlite3.Connection, int], str | None]


def keyed_tables() -> Iterator[tuple[str, str, str]]:
    """Yield each table between its part and the SQL for its key."""
    for part, tables in PARTS.items():
        for table, key in tables.items():
            yield part, table, f"CAST({key} AS INTEGER)"


def computed(database: sqlite3.Connection) -> Counter[Key]:
    """Return the checksums of the rows as they are now."""
    checksums = Counter[Key]()
    for part, table, key in keyed_tables():
        for row in database.execute(f"SELECT {key}, * FROM {table}"):
            checksums[part, row[0]] += crc32(encode(row[1:]))
    return checksums


def store_afresh(database: sqlite3.Connection) -> None:
    """Vouch for every row as it is."""
    rows = [(*key, checksum) for key, checksum in computed(database).items()]
    database.execute("DELETE FROM checksums")
    database.executemany("INSERT INTO checksums VALUES (?, ?, ?)", rows)


def keep_up(database: sqlite3.Connection) -> None:
    """Have every write through this connection bring its checksum up to date."""
    database.create_function("crc", -1, lambda *row: crc32(encode(row)))
    database.execute("PRAGMA recursive_triggers = ON")  # Or REPLACE would delete unnoticed.
    database.execute("PRAGMA temp_store = MEMORY")
    for part, table, key in keyed_tables():
        columns = ", ".join(row[1] for row in database.execute(f"PRAGMA table_info({table})"))
        for when, row, sign in (
            ("AFTER INSERT", "new", "+"),
            ("BEFORE UPDATE", "old", "-"),
            ("AFTER UPDATE", "new", "+"),
            ("BEFORE DELETE", "old", "-"),
        ):
            # The row is read back, since storing a value can change its type.
            database.execute(
                f'CREATE TEMP TRIGGER "{when} {table}" {when} ON {table} BEGIN'
                f" INSERT INTO checksums SELECT '{part}', {key}, {sign}crc({columns})"
                f" FROM {table} WHERE rowid = {row}.rowid"
                " ON CONFLICT (part, key) DO UPDATE SET checksum = checksum + excluded.checksum;"
                " END"
            )


def is_well_formed(database: sqlite3.Connection, table: str | None = None) -> bool:
    """SQLite's own check. It also covers the indexes, from which totals are read."""
    try:
        return bool(database.execute(f"PRAGMA integrity_check({table or 1})").fetchone() == ("ok",))
    except READ_ERRORS:
        return False


def illegible_tables(database: sqlite3.Connection, tables: Iterable[str]) -> set[str]:
    """Return those whose text is not UTF-8, or whose JSON is not JSON."""
    illegible = set()
    for table in _WITH_TEXT.intersection(tables):
        try:
            rows = database.execute(f"SELECT * FROM {table}")
            columns = [n for n, column in enumerate(rows.description) if column[0].endswith("json")]
            for row in rows:
                for n in columns:
                    json.loads(row[n] or "null")
        except (*READ_ERRORS, ValueError, TypeError):
            illegible.add(table)
    return illegible


def damaged_structure(database: sqlite3.Connection, _version: int) -> str | None:
    return None if is_well_formed(database) else "a table or an index is malformed"


def damaged_rows(database: sqlite3.Connection, version: int) -> str | None:
    if version < CHECKSUMMED_SINCE:
        names = database.execute("SELECT name FROM sqlite_master").fetchall()
        if illegible_tables(database, (name for (name,) in names)):
            return "some of its text is unreadable"
        return "some cracks have changed shape" if misshapen_frames(database) else None
    stored = dict(database.execute("SELECT part, sum(checksum) FROM checksums GROUP BY part"))
    for part, tables in PARTS.items():
        rows = (database.execute(f"SELECT * FROM {table}") for table in tables)
        if sum(sum(map(crc32, map(encode, each))) for each in rows) != stored.get(part, 0):
            return f"the checksums of its {part} rows do not match"
    return None


CHECKS: tuple[Check, ...] = (damaged_structure, damaged_rows)  # Each reads the whole file.


def find_damage(database: sqlite3.Connection, version: int) -> str | None:
    """Return what is damaged, if anything is."""
    return next(filter(None, (check(database, version) for check in CHECKS)), None)
