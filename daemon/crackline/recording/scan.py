"""Reads any stretch of a survey's recording, through the locations in its database."""

import sqlite3
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from crackline.recording.format import RecordedFrame, segment_path
from crackline.recording.segment import pixels_of, read_entries
from crackline.road import Frame, Gap, Location
from crackline.survey.reader import FRAMES_ON, span_of
from crackline_kernels.array import Array

CACHED_FRAMES = 4  # A frame and its neighbours.


class Scan:
    def __init__(self, survey: Path) -> None:
        self._survey = survey
        self._read = lru_cache(CACHED_FRAMES)(self._read_frame)

    def _read_frame(self, first_line: int, location: Location) -> tuple[Array, list[Gap]] | None:
        with suppress(FileNotFoundError):
            path = segment_path(self._survey, location.segment)
            entry = next(read_entries(path, location.start_byte), None)
            frame = entry.message if entry else None
            if isinstance(frame, RecordedFrame) and frame.first_line == first_line:
                return pixels_of(frame), frame.gaps
        return None

    def frame(self, database: sqlite3.Connection, own: range, margin_lines: int = 0) -> Frame:
        """Return these lines between margins. What the recording lacks is a `not_recorded` gap."""
        (width_px,) = database.execute("SELECT width_px FROM survey").fetchone()
        span = span_of(database)
        top = min(max(own.start - margin_lines, span.start), own.start)
        end = max(min(own.stop + margin_lines, span.stop), own.stop)
        pixels, gaps, line = np.zeros((end - top, width_px), np.uint8), list[Gap](), top
        for first, lines, *location in database.execute(
            "SELECT first_line, lines, segment, start_byte, stop_byte"
            f" FROM frames JOIN locations USING (first_line) WHERE {FRAMES_ON} ORDER BY 1",
            {"start": top, "stop": end},
        ).fetchall():
            if found := self._read(first, Location(*location)):
                gaps += [Gap(line, first - line, "not_recorded")] * (first > line) + found[1]
                part = found[0][max(top - first, 0) : end - first]
                pixels[max(first - top, 0) :][: len(part)] = part
                line = first + lines
        gaps += [Gap(line, end - line, "not_recorded")] * (end > line)
        whole = Frame(top, end - top, pixels, 0, tuple(gaps))
        return replace(
            whole,
            first_line=own.start,
            lines=len(own),
            lines_before=own.start - top,
            gaps=tuple(whole.own_gaps()),
        )
