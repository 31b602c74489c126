"""Reads areas, such as patches, as polygons. Each is the part of its feature in one frame."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from crackline.core.arrays import Columns, spread
from crackline.core.road import AREA_KINDS, AreaKind
from crackline.survey import Database
from crackline.survey.features import features_on, shapes_of
from crackline.survey.fragments import MAX_VERTEX_MM
from crackline.survey.reader import along_mm_of, factor_of
from crackline_kernels.array import Array

NOT_PAVEMENT: tuple[AreaKind, ...] = ("cover", "verge")
OUTLINED = tuple(kind for kind in AREA_KINDS if kind != "concrete")  # That is a stretch.


@dataclass(frozen=True)
class Outlines(Columns):
    frame_line: Array
    feature_id: Array
    kind: Array  # An index into AREA_KINDS.
    shape: Array  # Shapely geometries in (x_mm, y_mm).

    @property
    def ends_mm(self) -> Array:
        return np.asarray(shapely.bounds(self.shape)[:, 1::2])

    def of(self, *kinds: AreaKind) -> "Outlines":
        return self[np.array([kind in kinds for kind in AREA_KINDS])[self.kind]]

    def between(self, start_mm: float, stop_mm: float, shift_mm: float = 0) -> "Outlines":
        """Cut them to a stretch, and then move them along the road."""
        if not self:
            return self
        shapes, (starts_mm, stops_mm) = self.shape.copy(), self.ends_mm.T
        stretch = shapely.box(-MAX_VERTEX_MM, start_mm, MAX_VERTEX_MM, stop_mm)
        cut = (starts_mm < start_mm) | (stops_mm > stop_mm)
        shapes[cut] = shapely.buffer(shapely.intersection(shapes[cut], stretch), 0)  # Only areas.
        moved = shapely.transform(shapes, lambda points: points + (0, shift_mm))
        return replace(self, shape=moved)[shapely.area(shapes) > 0]

    def containing(self, places: Array) -> Array:
        """Return an outline that each x + 1j * y is in, or -1."""
        outline_of = np.full(len(places), -1)
        if self:
            order = np.argsort(places.imag)
            first, stop = np.searchsorted(places.imag[order], self.ends_mm + (0, 1e-6)).T
            outline, number = spread(stop - first)
            near = order[first[outline] + number]
            shapely.prepare(self.shape)
            inside = shapely.intersects_xy(
                self.shape[outline], places.real[near], places.imag[near]
            )
            outline_of[near[inside]] = outline[inside]
        return outline_of

    def not_pavement(self) -> "Outlines":
        """Return the covers and the verge, which then do not overlap."""
        covers, verge = map(self.of, NOT_PAVEMENT)
        if not verge:
            return covers
        for cover, other in shapely.STRtree(verge.shape).query(covers.shape, "intersects").T:
            verge.shape[other] = verge.shape[other].difference(covers.shape[cover])
        return covers + verge[shapely.area(verge.shape) > 0]


NO_OUTLINES = Outlines(*(np.zeros(0, kind) for kind in (np.int64, np.int64, np.int64, object)))


def read_outlines(database: Database, lines: range) -> Outlines:
    """Return the areas of every frame that overlaps these lines."""
    if not (rows := features_on(database, lines, OUTLINED)):
        return NO_OUTLINES
    frame_lines, blobs, ids, kinds, *_ = zip(*rows, strict=True)
    frame_mm = np.array(frame_lines) * along_mm_of(database)
    shapes = shapes_of(kinds, blobs, frame_mm, factor_of(database))
    numbers = np.array(list(map(AREA_KINDS.index, kinds)))
    return Outlines(np.array(frame_lines), np.array(ids), numbers, shapes)[shapely.area(shapes) > 0]
