"""Writes a survey. A frame's ledger entry, gaps and fragments are committed together."""

from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np

from crackline.errors import CracklineError
from crackline.messages import FrameResult, SurveyStarted
from crackline.road import Fix, Note
from crackline.survey.database import FILE_NAME, upgrade, version_of, writing
from crackline.survey.joining import join
from crackline.survey.positions import locate_all
from crackline.survey.reader import scale_of

# A fragment's id is its frame's first line times this, plus its place in the frame.
FRAGMENTS_PER_FRAME = 1_000_000


class SurveyWriter:
    def __init__(self, folder: Path, started: SurveyStarted | None = None) -> None:
        """Begin the survey that `started` describes, or go on with the one that is there."""
        if started:
            folder.mkdir(parents=True, exist_ok=True)
        elif not (folder / FILE_NAME).exists():
            raise CracklineError("the logger expects survey_started, frames, then survey_ended")
        with ExitStack() as stack:
            self._database = stack.enter_context(writing(folder))
            if started:
                self._begin(folder, started)
            self._database.execute("PRAGMA journal_mode = WAL")  # Readers do not hold it up.
            self._scale = scale_of(self._database)
            self._opened = stack.pop_all()

    def _begin(self, folder: Path, started: SurveyStarted) -> None:
        row = msgspec.structs.asdict(started)
        route = row.pop("route")
        with self._database as database:
            if not version_of(database, folder / FILE_NAME):
                upgrade(database, 0)
                self._insert("survey", **row, outcome="open")
                database.execute("DELETE FROM route")
                self._insert("route", **vars(route))
            held = database.execute(f"SELECT {', '.join(row)} FROM survey").fetchone()
            if held != tuple(row.values()):
                raise CracklineError(f"{folder} already holds a survey; give another folder")

    def _insert(self, table: str, verb: str = "INSERT", /, **row: object) -> None:
        places = ", ".join("?" * len(row))
        statement = f"{verb} INTO {table} ({', '.join(row)}) VALUES ({places})"
        self._database.execute(statement, tuple(row.values()))

    def add_frame(self, frame: FrameResult) -> None:
        """Commit a frame. One that is already there changes nothing."""
        first, stop = frame.first_line, frame.first_line + frame.lines
        missed = sum(stamp.missed_lines for stamp in frame.stamps)
        with self._database as database:
            earlier = database.execute(
                "SELECT first_line, first_line + lines FROM frames WHERE first_line < ?"
                " ORDER BY first_line DESC LIMIT 1",
                (stop,),
            ).fetchone()
            if earlier == (first, stop):
                return
            if earlier and earlier[1] > first:
                raise CracklineError(f"lines {first} to {stop} overlap a frame already logged")
            self._insert(
                "frames",
                first_line=first,
                lines=frame.lines,
                state=frame.state,
                recorded=frame.recorded,
                missed_lines=min(missed, frame.lines - sum(gap.lines for gap in frame.gaps)),
                selected_share=frame.selected_share,
                detect_ms=frame.detect_ms,
            )
            if frame.profile:
                self._insert("profiles", first_line=first, levels=frame.profile)
            if frame.location:
                self._insert("locations", first_line=first, **vars(frame.location))
            for marking in frame.markings:
                self._insert("markings", frame_line=first, **vars(marking))
            stamps = ((stamp.time_ns, stamp.line) for stamp in frame.stamps)
            database.executemany("INSERT OR IGNORE INTO stamps VALUES (?, ?)", stamps)
            self._add_gaps(frame)
            self._add_fragments(frame)
            if earlier and earlier[1] == first:
                join(database, earlier[0], first, self._scale)
            join(database, first, stop, self._scale)

    def _add_gaps(self, frame: FrameResult) -> None:
        line = frame.first_line
        for gap in frame.gaps:
            if not line <= gap.first_line <= frame.first_line + frame.lines - gap.lines:
                raise CracklineError("a frame's gaps must lie within it, in order")
            line = gap.first_line + gap.lines
            self._insert("gaps", frame_line=frame.first_line, **vars(gap))

    def _add_fragments(self, frame: FrameResult) -> None:
        crack_of_piece: dict[int, int] = {}
        for number, packed in enumerate(frame.fragments, frame.first_line * FRAGMENTS_PER_FRAME):
            fragment = packed.unpack(frame.first_line, self._scale)
            _, y, widths = fragment.vertices.T
            self._insert(
                "fragments",
                id=number,
                frame_line=frame.first_line,
                piece=packed.piece,
                crack_id=crack_of_piece.setdefault(packed.piece, number),
                start_mm=y.min(),
                end_mm=y.max(),
                length_mm=fragment.length_mm,
                mean_width_mm=np.mean(widths),
                max_width_mm=widths.max(),
                vertices=packed.vertices,
            )

    def add_note(self, note: Note) -> None:
        with self._database:
            table = "fixes" if isinstance(note, Fix) else "events"
            self._insert(table, "INSERT OR IGNORE", **vars(note))

    def end(self, outcome: str) -> None:
        with self._database:
            self._database.execute("UPDATE survey SET outcome = ?", (outcome,))

    def close(self) -> None:
        with self._database:
            locate_all(self._database)
        self._opened.close()
