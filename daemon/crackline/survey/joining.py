"""Joins fragments into cracks across frame boundaries, whatever order the frames come in.

A crack's id is the lowest id among its fragments. Nothing is held between frames, so a crack may
run for kilometres.
"""

import sqlite3

import numpy as np

from crackline.messages import PackedFragment
from crackline.optics import Scale
from crackline.survey.fragments import DETECTED
from crackline_kernels.array import Array

# Each side traced the crossing for itself, so the two may differ by a few pixels.
JOIN_WITHIN_MM = 6.0


def _near_boundary(
    database: sqlite3.Connection, frame_line: int, boundary_mm: float, scale: Scale
) -> tuple[Array, Array]:
    """Return a frame's vertices close to a boundary, as x + iy, and their cracks."""
    rows = database.execute(
        "SELECT crack_id, vertices FROM fragments"
        f" WHERE frame_line = ? AND start_mm <= ? AND end_mm >= ? AND {DETECTED}",
        (frame_line, boundary_mm + JOIN_WITHIN_MM, boundary_mm - JOIN_WITHIN_MM),
    )
    places, cracks = [], []
    for crack_id, vertices in rows:
        x, y, _ = PackedFragment(0, vertices).unpack(frame_line, scale).vertices.T
        near = (x + 1j * y)[np.abs(y - boundary_mm) <= JOIN_WITHIN_MM].tolist()
        places += near
        cracks += [crack_id] * len(near)
    return np.array(places, complex), np.array(cracks, np.int64)


def join(database: sqlite3.Connection, earlier_line: int, later_line: int, scale: Scale) -> None:
    """Merge the cracks that meet between two consecutive frames."""
    (above, above_cracks), (below, below_cracks) = (
        _near_boundary(database, line, later_line * scale.along_mm, scale)
        for line in (earlier_line, later_line)
    )
    merged_into: dict[int, int] = {}

    def current(crack_id: int) -> int:
        while crack_id in merged_into:
            crack_id = merged_into[crack_id]
        return crack_id

    for place, crack in zip(above, above_cracks.tolist(), strict=True):
        for other in below_cracks[np.abs(below - place) <= JOIN_WITHIN_MM].tolist():
            kept, dropped = sorted((current(crack), current(other)))
            if kept != dropped:
                merged_into[dropped] = kept
                relabel = "UPDATE fragments SET crack_id = ? WHERE crack_id = ?"
                database.execute(relabel, (kept, dropped))
