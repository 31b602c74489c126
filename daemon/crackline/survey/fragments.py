"""The rows of the `fragments` table: their numbers, their columns and their lengths."""

import sqlite3
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from crackline.core.errors import CracklineError
from crackline.core.optics import Scale
from crackline.messaging.logger_messages import VERTEX, PackedFragment
from crackline_kernels.array import Array

# A fragment's id is its frame's first line times this, plus its place in the frame.
FRAGMENTS_PER_FRAME = 1_000_000
MAX_FRAGMENTS = FRAGMENTS_PER_FRAME // 2  # The rest of the ids are for drawn ones.
MAX_VERTEX_MM = 100_000  # Twice the longest side of any frame.
BATCH_ROWS = 200  # Their vertices stay in the processor's cache.
# One that a reviewer drew has the number of its edit, negated, as its piece.
DETECTED, DRAWN = "piece >= 0", "piece < 0"
# The fragments of every frame that overlaps lines :start to :stop. Ids follow the frames.
FRAGMENTS_ON = (
    f"id < :stop * {FRAGMENTS_PER_FRAME} AND id >= {FRAGMENTS_PER_FRAME} *"
    " (SELECT coalesce(max(first_line), 0) FROM frames WHERE first_line <= :start)"
)


def insert_fragments(
    database: sqlite3.Connection,
    first_number: int,
    frame_line: int,
    crack_ids: Sequence[int],
    fragments: Sequence[PackedFragment],
    scale: Scale,
) -> None:
    sizes = sizes_of([packed.vertices for packed in fragments])
    sizes[:, :2] += frame_line * scale.along_mm
    rows = enumerate(zip(crack_ids, fragments, sizes.tolist(), strict=True), first_number)
    database.executemany(
        "INSERT INTO fragments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (number, frame_line, packed.piece, crack_id, *size, packed.vertices)
            for number, (crack_id, packed, size) in rows
        ),
    )


def sizes_of(blobs: Sequence[bytes]) -> Array:
    """Return a row for each: its least and greatest y, length, mean width and greatest width."""
    counts = np.array(list(map(len, blobs))) // VERTEX.itemsize
    starts = np.cumsum(counts) - counts
    with np.errstate(invalid="ignore"):  # Damage can make any number.
        x, y, widths = np.frombuffer(b"".join(blobs), VERTEX).astype(float, order="F").T
        steps = np.sqrt(np.diff(x, append=0) ** 2 + np.diff(y, append=0) ** 2)
        steps[starts + counts - 1] = 0
        return np.column_stack(
            [
                np.minimum.reduceat(y, starts),
                np.maximum.reduceat(y, starts),
                np.add.reduceat(steps, starts),
                np.add.reduceat(widths, starts) / counts,
                np.maximum.reduceat(widths, starts),
            ]
        )


def _is_packed(blob: object) -> bool:
    size = VERTEX.itemsize
    return isinstance(blob, bytes) and len(blob) >= 2 * size and not len(blob) % size


def misshapen_frames(database: sqlite3.Connection) -> set[int]:
    """Return the frames in which a fragment's vertices no longer give its stored sizes.

    That is how damage shows in a format without checksums.
    """
    rows = database.execute(
        "SELECT frame_line, vertices, CAST(length_mm AS REAL), CAST(mean_width_mm AS REAL),"
        " CAST(max_width_mm AS REAL) FROM fragments"
    )
    frames: set[int] = set()
    while batch := rows.fetchmany(BATCH_ROWS):
        frames.update(row[0] for row in batch if not _is_packed(row[1]))
        if batch := [row for row in batch if _is_packed(row[1])]:
            stored = np.array([row[2:] for row in batch], float)
            same = np.isclose(sizes_of([row[1] for row in batch])[:, 2:], stored, 1e-4, 1e-3)
            frames.update(batch[n][0] for n in np.flatnonzero(~same.all(axis=1)))
    return frames


def vertices_of(blobs: Sequence[bytes], line: int) -> tuple[Array, Array]:
    """Return all the vertices, each measured from its own frame, and how many each blob holds."""
    try:
        vertices = np.frombuffer(b"".join(blobs), VERTEX)
        counts, spare = np.divmod(list(map(len, blobs)), VERTEX.itemsize)
        sound = not spare.any() and counts.min() >= 2
        if sound and -MAX_VERTEX_MM < vertices.min() <= vertices.max() < MAX_VERTEX_MM:
            return vertices, counts
    except (TypeError, ValueError):
        pass
    raise CracklineError(f"the survey is damaged: a fragment after line {line} is unreadable")


def unpack_all(blobs: Sequence[bytes], line: int) -> tuple[Array, Array]:
    """As `vertices_of`, for working on a column at a time."""
    vertices, counts = vertices_of(blobs, line)
    return vertices.astype(float, order="F"), counts


def stretched_length_mm(rows: Iterable[tuple[int, bytes]], factor: float) -> float:
    """Total the length of (frame_line, vertices) rows, on road that is longer by this factor."""
    total_mm, rows = 0.0, iter(rows)
    while batch := list(islice(rows, BATCH_ROWS)):
        vertices, counts = unpack_all([blob for _, blob in batch], batch[0][0])
        steps_mm = np.sqrt(np.diff(vertices[:, 0]) ** 2 + (factor * np.diff(vertices[:, 1])) ** 2)
        total_mm += steps_mm.sum() - steps_mm[np.cumsum(counts)[:-1] - 1].sum()
    return float(total_mm)
