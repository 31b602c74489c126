"""Reads fragments as short straight steps, which keep their true length and width."""

import sqlite3
from dataclasses import dataclass

import numpy as np

from crackline.errors import CracklineError
from crackline.messages import PackedFragment
from crackline.optics import Scale
from crackline.rating.arrays import Columns, spread
from crackline.survey.reader import scale_of
from crackline_kernels.array import Array

STEP_MM = 50.0
MAX_VERTEX_MM = 100_000  # Twice the longest side of any frame.


@dataclass(frozen=True)
class Steps(Columns):
    """Each fragment's steps are consecutive. Places are x_mm + 1j * y_mm."""

    fragment: Array
    frame_line: Array
    crack_id: Array
    start: Array
    stop: Array
    length_mm: Array  # Along the crack, so more than from start to stop.
    width_mm: Array
    max_width_mm: Array

    @property
    def middle(self) -> Array:
        return np.asarray((self.start + self.stop) / 2)


def read_steps(database: sqlite3.Connection, lines: range) -> Steps:
    """Return the cracking of every frame that overlaps these lines, but for what was rejected."""
    rows = database.execute(
        "SELECT frame_line, crack_id, vertices FROM kept_fragments"
        " WHERE frame_line < ? AND frame_line >="
        " (SELECT coalesce(max(first_line), 0) FROM frames WHERE first_line <= ?)"
        " ORDER BY frame_line, id",
        (lines.stop, lines.start),
    ).fetchall()
    if not rows:
        kinds = (int, int, int, complex, complex, float, float, float)
        return Steps(*(np.zeros(0, kind) for kind in kinds))
    frame_lines, crack_ids, blobs = zip(*rows, strict=True)
    vertices, counts = _unpack(blobs, frame_lines[0])
    x, y, width = np.ascontiguousarray(vertices.T)
    last = np.cumsum(counts) - 1
    first = last - counts + 1

    # All fragments lie on one axis of length, 1 mm apart, so that one interpolation cuts them all.
    lengths = np.sqrt(np.diff(x) ** 2 + np.diff(y) ** 2)
    lengths[last[:-1]] = 1
    along = np.concatenate([[0], np.cumsum(lengths)])
    opening = np.concatenate([[0], np.cumsum(lengths * (width[1:] + width[:-1]) / 2)])
    whole_mm = along[last] - along[first]
    parts = np.ceil(whole_mm / STEP_MM - 1e-6).astype(int)
    fragment, number = spread(parts)
    length_mm = whole_mm[fragment] / parts[fragment]
    begin = along[first][fragment] + number * length_mm
    end = np.minimum(begin + length_mm, along[last][fragment])

    frame_line = np.array(frame_lines)[fragment]
    frame_mm = frame_line * scale_of(database).along_mm
    start, stop = (
        np.interp(at, along, x) + 1j * (np.interp(at, along, y) + frame_mm) for at in (begin, end)
    )
    width_mm = (np.interp(end, along, opening) - np.interp(begin, along, opening)) / length_mm
    widest = np.maximum(
        np.maximum.reduceat(width, np.searchsorted(along, begin, "right") - 1),
        width[np.searchsorted(along, end)],
    )
    crack_id = np.array(crack_ids)[fragment]
    return Steps(fragment, frame_line, crack_id, start, stop, length_mm, width_mm, widest)


def _unpack(blobs: tuple[bytes, ...], line: int) -> tuple[Array, Array]:
    """Return all the vertices, each measured from its own frame, and how many each blob holds."""
    try:
        joined = b"".join(blobs)
        vertices = PackedFragment(0, joined).unpack(0, Scale()).vertices
        counts, spare = np.divmod(list(map(len, blobs)), len(joined) // len(vertices))
        if not spare.any() and counts.min() >= 2 and np.abs(vertices).max() < MAX_VERTEX_MM:
            return vertices, counts
    except (TypeError, ValueError):
        pass
    raise CracklineError(f"the survey is damaged: a fragment after line {line} is unreadable")
