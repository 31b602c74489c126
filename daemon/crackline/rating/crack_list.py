"""Lists cracks: each is what one network has of one type, over one unbroken stretch of road.

So a longitudinal crack is one entry however far it runs, and each transverse branch is another.
The networks in one pattern area, or along one transverse crack, count as one.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from crackline.core.arrays import Columns, changes
from crackline.rating.classification import LONGITUDINAL, TypedSteps
from crackline.rating.indices import ZONES
from crackline.rating.lane_edges import LaneEdges
from crackline.rating.neighbours import apart, components, ranks, tree_of
from crackline_kernels.array import Array

MAX_BREAK_MM = 100.0
# A crack of more polylines ends with its chunk. It would be sorted again with every chunk to come,
# and be too large a shape for a map.
MAX_OPEN_ROWS = 20_000
_PLACE_BYTES = np.dtype(complex).itemsize


@dataclass(frozen=True)
class CrackTable(Columns):
    crack_id: Array
    type: Array
    whole: Array
    start_mm: Array
    start_x_mm: Array
    end_mm: Array
    reach_mm: Array  # What starts before this carries the entry on.
    max_width_mm: Array
    tips: Array  # Its first place and its last.
    lines: Array  # Bytes: the places along its polylines, with a NaN after each polyline.
    length_mm: Array
    opening_mm2: Array  # Length times width.
    area_mm2: Array
    counted_mm: Array  # The length that is in the lane's figures.
    offset_mm2: Array  # Length times distance to the right of the lane's centre.
    zone_mm: Array  # Length outside the lane, and then in zones 1 to 5.

    def places(self) -> tuple[Array, Array]:
        """Return all of `lines` as x_mm + 1j * y_mm, and how many of those each entry has."""
        sizes = np.fromiter(map(len, self.lines), int, len(self))
        return np.frombuffer(b"".join(self.lines), complex), sizes // _PLACE_BYTES

    def joined(self, begins: Array) -> "CrackTable":
        """Make one entry of each run of entries."""
        first, group = np.flatnonzero(begins), np.cumsum(begins)
        places, counts = self.places()
        added = (self.length_mm, self.opening_mm2, self.area_mm2, self.counted_mm, self.offset_mm2)
        return CrackTable(
            self.crack_id[first],
            self.type[first],
            self.whole[first],
            *_starts(self.start_mm, self.start_x_mm, first, group - 1),
            np.maximum.reduceat(self.end_mm, first),
            np.maximum.reduceat(self.reach_mm, first),
            np.maximum.reduceat(self.max_width_mm, first),
            np.column_stack([self.tips[first, 0], self.tips[np.roll(begins, -1), 1]]),
            _packed(places, np.add.reduceat(counts, first)),
            *(np.add.reduceat(column, first) for column in (*added, self.zone_mm)),
        )


def _starts(y_mm: Array, x_mm: Array, first: Array, run: Array) -> tuple[Array, Array]:
    """Return each run's least y, and the x of its first place that has it."""
    start_mm = np.minimum.reduceat(y_mm, first)
    earliest = np.flatnonzero(y_mm == start_mm[run])
    return start_mm, x_mm[earliest[changes(run[earliest])]]


def _packed(places: Array, counts: Array) -> Array:
    whole, stops = places.tobytes(), (_PLACE_BYTES * np.cumsum(counts)).tolist()
    return np.array([whole[start:stop] for start, stop in pairwise([0, *stops])], object)


def _rows_of(cracking: TypedSteps, counted: Array, lane: LaneEdges) -> CrackTable:
    """Return an entry for each run of steps that have a fragment and a type in common."""
    start, stop, length_mm = cracking.start, cracking.stop, cracking.length_mm
    begins, middle = changes(cracking.fragment, cracking.type), cracking.middle
    first, row = np.flatnonzero(begins), np.cumsum(begins) - 1
    counts = np.diff(first, append=len(cracking))
    places = np.full(len(cracking) + 2 * len(first), complex(np.nan, np.nan))
    places[first + 2 * np.arange(len(first))] = start[first]
    places[np.arange(len(cracking)) + 2 * row + 1] = stop

    near = np.where(start.imag <= stop.imag, start, stop)
    end_mm = np.maximum.reduceat(np.maximum(start.imag, stop.imag), first)
    edges_mm = lane.zone_edges_mm(middle.imag)
    zone = (edges_mm <= middle.real[:, None]).sum(axis=1)
    zone_mm = np.bincount(row * (ZONES + 2) + zone, length_mm, len(first) * (ZONES + 2))
    zone_mm = zone_mm.reshape(-1, ZONES + 2)
    zone_mm[:, 0] += zone_mm[:, -1]
    offset_mm = middle.real - (edges_mm[:, 0] + edges_mm[:, -1]) / 2
    added = [length_mm, length_mm * cracking.width_mm, cracking.area_mm2]
    added += [length_mm * counted, length_mm * offset_mm]
    return CrackTable(
        cracking.crack_id[first],
        cracking.type[first],
        cracking.whole[first],
        *_starts(near.imag, near.real, first, row),
        end_mm,
        np.maximum(end_mm + MAX_BREAK_MM, np.maximum.reduceat(cracking.reach_mm, first)),
        np.maximum.reduceat(cracking.max_width_mm, first),
        np.column_stack([start[first], stop[first + counts - 1]]),
        _packed(places, counts + 2),
        *[*(np.add.reduceat(column, first) for column in added), zone_mm[:, :-1]],
    )


def _lines_apart(rows: CrackTable) -> Array:
    """Number the longitudinal polylines by which of them meet. Cracks side by side are not one."""
    line, along = np.zeros(len(rows), int), np.flatnonzero(rows.type == LONGITUDINAL)
    if len(along):
        places = apart(rows.tips[along].ravel(), ranks(rows.crack_id[along]).repeat(2))
        one, other = tree_of(places).query_pairs(MAX_BREAK_MM, output_type="ndarray").T // 2
        line[along] = components(len(along), one, other)
    return line


class CrackList:
    """Takes chunks in order, and holds back only the cracks that may go on into the next."""

    def __init__(self, lane: LaneEdges) -> None:
        self._lane = lane
        self._open: CrackTable | None = None

    def add(self, cracking: TypedSteps, counted: Array, next_mm: float) -> CrackTable:
        """Return the cracks that are now whole. `next_mm` is infinite for the last chunk."""
        if not cracking and self._open is not None and not self._open:
            return self._open
        rows = _rows_of(cracking, counted, self._lane)
        rows = self._open + rows if self._open else rows
        if not rows:
            self._open = rows
            return rows
        line = _lines_apart(rows)
        order = np.lexsort([rows.start_mm, line, rows.type, rows.whole])
        rows, line = rows[order], line[order]
        # Set end to end, the networks' types are all searched for breaks in one pass.
        apart_mm = rows.reach_mm.max() - rows.start_mm.min() + MAX_BREAK_MM
        shift_mm = apart_mm * np.cumsum(changes(rows.whole, rows.type, line))
        reached_mm = np.maximum.accumulate(rows.reach_mm + shift_mm)
        begins = rows.start_mm + shift_mm > np.append(-np.inf, reached_mm[:-1])
        reach_mm = np.maximum.reduceat(rows.reach_mm, np.flatnonzero(begins))
        crack = np.cumsum(begins) - 1
        whole = ((reach_mm < next_mm) | (np.bincount(crack) > MAX_OPEN_ROWS))[crack]
        self._open, rows, begins = rows[~whole], rows[whole], begins[whole]
        cracks = rows.joined(begins)
        return cracks[np.argsort(cracks.start_mm, kind="stable")]
