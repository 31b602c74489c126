"""Reads fragments as short straight steps, which keep their true length and width."""

import math
from dataclasses import dataclass, replace

import numpy as np

from crackline.core.arrays import Columns, changes
from crackline.core.road import LineKind
from crackline.survey import Database
from crackline.survey.cracks import Polyline, polylines_on
from crackline.survey.features import features_on
from crackline.survey.fragments import vertices_of
from crackline.survey.rating_settings import TYPES
from crackline.survey.reader import along_mm_of, factor_of
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

STEP_MM = 50.0
NOT_GIVEN = -1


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
    given_type: Array  # A reviewer's index into TYPES, or NOT_GIVEN.

    @property
    def middle(self) -> Array:
        return np.asarray((self.start + self.stop) / 2)

    def between(self, start_mm: float, stop_mm: float) -> "Steps":
        """Return what lies from one distance up to another, cut exactly there."""
        move, y_mm = self.stop - self.start, self.start.imag
        rise_mm = np.where(np.abs(move.imag) < 1e-9, 1e-9, move.imag)
        shares = (np.array([[start_mm], [stop_mm]]) - y_mm) / rise_mm
        begin, end = np.sort(shares.clip(0, 1), axis=0)
        kept = np.flatnonzero(end - begin > 1e-6)
        cut = replace(
            self,
            start=self.start + begin * move,
            stop=self.start + end * move,
            length_mm=self.length_mm * (end - begin),
        )[kept]
        # A fragment that leaves and comes back is two.
        begins = changes(cut.fragment, kept - np.arange(len(kept))) | (begin[kept] > 0)
        return replace(cut, fragment=np.cumsum(begins))


NO_STEPS = Steps(
    *(np.zeros(0, kind) for kind in (int, int, int, complex, complex, float, float, float, int))
)


def read_steps(database: Database, lines: range, kind: LineKind = "crack") -> Steps:
    """Return the lines of a kind in every frame that overlaps these lines."""
    if kind == "crack":
        return steps_of(database, polylines_on(database, lines))
    return steps_of(database, [(*each[:3], None) for each in features_on(database, lines, [kind])])


@compiled
def _measured(vertices: Array, stops: Array, factor: float) -> Array:
    """Return how far along its fragment each vertex is."""
    along_mm, first = np.empty(len(vertices)), 0
    for n in range(1, len(vertices)):
        across = np.float64(vertices[n, 0]) - vertices[n - 1, 0]
        ahead = factor * vertices[n, 1] - factor * vertices[n - 1, 1]
        along_mm[n] = math.sqrt(across * across + ahead * ahead)
    for stop in stops:
        along_mm[first] = so_far_mm = 0.0
        for n in range(first + 1, stop):
            so_far_mm += along_mm[n]
            along_mm[n] = so_far_mm
        first = stop
    return along_mm


@compiled
def _cut(
    vertices: Array, stops: Array, along_mm: Array, parts: Array, ends: Array, widths_mm: Array
) -> None:
    """Cut each fragment into equal parts. Fill in their two ends, and mean and greatest widths."""
    step = n = 0
    for fragment in range(len(stops)):
        last = stops[fragment] - 1
        length_mm = along_mm[last] / parts[fragment]
        place, before_mm2 = complex(np.float64(vertices[n, 0]), np.float64(vertices[n, 1])), 0.0
        for part in range(parts[fragment]):
            end_mm = min((part + 1) * length_mm, along_mm[last])
            opening_mm2, widest = -before_mm2, vertices[n, 2]
            while True:  # Up to the segment that the step ends on.
                segment_mm = along_mm[n + 1] - along_mm[n]
                segment_mm2 = segment_mm * (np.float64(vertices[n, 2]) + vertices[n + 1, 2]) / 2
                widest = max(widest, vertices[n + 1, 2])
                if along_mm[n + 1] >= end_mm:
                    break
                opening_mm2 += segment_mm2
                n += 1
            share = (end_mm - along_mm[n]) / segment_mm
            x_mm = vertices[n, 0] + share * (np.float64(vertices[n + 1, 0]) - vertices[n, 0])
            y_mm = vertices[n, 1] + share * (np.float64(vertices[n + 1, 1]) - vertices[n, 1])
            ends[0, step], place, before_mm2 = place, complex(x_mm, y_mm), share * segment_mm2
            ends[1, step] = place
            widths_mm[0, step], widths_mm[1, step] = (opening_mm2 + before_mm2) / length_mm, widest
            step += 1
            if along_mm[n + 1] == end_mm:
                n, before_mm2 = n + 1, 0.0
        n = last + 1


def steps_of(database: Database, rows: list[Polyline]) -> Steps:
    if not rows:
        return NO_STEPS
    frame_lines, blobs, crack_ids, types = zip(*rows, strict=True)
    (vertices, counts), factor = vertices_of(blobs, frame_lines[0]), float(factor_of(database))
    stops = np.cumsum(counts)
    along_mm = _measured(vertices, stops, factor)
    whole_mm = along_mm[stops - 1]
    parts = np.ceil(whole_mm / STEP_MM - 1e-6).astype(int)
    fragment = np.repeat(np.arange(len(parts)), parts)
    ends, widths_mm = np.empty((2, len(fragment)), complex), np.empty((2, len(fragment)))
    _cut(vertices, stops, along_mm, parts, ends, widths_mm)

    given = [TYPES.index(name) if name else NOT_GIVEN for name in types]
    frame_line, crack_id, given_type = np.repeat([frame_lines, crack_ids, given], parts, axis=1)
    ends.imag = ends.imag * factor + frame_line * along_mm_of(database)
    length_mm = np.repeat(whole_mm / parts.clip(1), parts)
    return Steps(*(fragment, frame_line, crack_id, *ends, length_mm, *widths_mm, given_type))
