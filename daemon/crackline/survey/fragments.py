"""The rows of the `fragments` table: their numbers, their columns and their lengths."""

import sqlite3
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from crackline.errors import CracklineError
from crackline.messages import VERTEX, PackedFragment
from crackline.optics import Scale
from crackline_kernels.array import Array

# A fragment's id is its frame's first line times this, plus its place in the frame.
FRAGMENTS_PER_FRAME = 1_000_000
MAX_VERTEX_MM = 100_000  # Twice the longest side of any frame.
BATCH_ROWS = 200  # Their vertices stay in the processor's cache.
# One that a reviewer drew has the number of its edit, negated, as its piece.
DETECTED, DRAWN = "piece >= 0", "piece < 0"


def insert_fragment(
    database: sqlite3.Connection,
    number: int,
    frame_line: int,
    crack_id: int,
    packed: PackedFragment,
    scale: Scale,
) -> None:
    fragment = packed.unpack(frame_line, scale)
    _, y, widths = fragment.vertices.T
    sizes = (y.min(), y.max(), fragment.length_mm, np.mean(widths), widths.max())
    database.execute(
        "INSERT INTO fragments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (number, frame_line, packed.piece, crack_id, *sizes, packed.vertices),
    )


def unpack_all(blobs: Sequence[bytes], line: int) -> tuple[Array, Array]:
    """Return all the vertices, each measured from its own frame, and how many each blob holds."""
    try:
        vertices = np.frombuffer(b"".join(blobs), VERTEX)
        counts, spare = np.divmod(list(map(len, blobs)), VERTEX.itemsize)
        if not spare.any() and counts.min() >= 2 and np.abs(vertices).max() < MAX_VERTEX_MM:
            return vertices.astype(float, order="F"), counts  # They are used a column at a time.
    except (TypeError, ValueError):
        pass
    raise CracklineError(f"the survey is damaged: a fragment after line {line} is unreadable")


def stretched_length_mm(rows: Iterable[tuple[int, bytes]], factor: float) -> float:
    """Total the length of (frame_line, vertices) rows, on road that is longer by this factor."""
    total_mm, rows = 0.0, iter(rows)
    while batch := list(islice(rows, BATCH_ROWS)):
        vertices, counts = unpack_all([blob for _, blob in batch], batch[0][0])
        steps_mm = np.sqrt(np.diff(vertices[:, 0]) ** 2 + (factor * np.diff(vertices[:, 1])) ** 2)
        total_mm += steps_mm.sum() - steps_mm[np.cumsum(counts)[:-1] - 1].sum()
    return float(total_mm)
