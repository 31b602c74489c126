"""Says which vertices of a centreline lie on something that only looks like a crack."""

import numpy as np

from crackline.detection.covers import cover_of
from crackline.detection.dips import FLOOR, LEFT, RIGHT, Line
from crackline.detection.joints import BAND_MM, is_brushed, sawn
from crackline.detection.markings import Paint
from crackline.detection.settings import Surface
from crackline.detection.streaks import streak_depths
from crackline.optics import Scale
from crackline.road import Frame, path_length, runs
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

REACH_VERTICES = 8  # Each way. A verdict rests on some 50 mm of centreline.
# Against bare road: a side this bright is paint, and a crack at paint is at least this dark.
PAINT_RATIO, CRACK_RATIO = 1.35, 0.7
# At a step one side is this much darker than the other, and the line hardly darker than that.
STEP_RATIO, STEP_FLOOR_RATIO = 0.67, 0.85
STREAK_ALLOWANCE = 0.12  # A line this much deeper than a streak is a crack under it.
# The networks see mirrored road past the image's edge, which makes a dip of a step this near it.
EDGE_MM = 12
# A crack is followed into paint or a shadow's edge, as long as it is only crossing.
MAX_CROSSING_ALONG_MM, MAX_CROSSING_MM = 80, 400


@compiled
def _by_grey(dips: Array, road: Array, streaks: Array, at_edge: Array) -> Array:
    """Return which vertices are on paint, on a step such as a shadow's edge, or on a streak."""
    found = np.empty(len(dips), np.bool_)
    for n in range(len(dips)):
        near = dips[max(n - REACH_VERTICES, 0) : n + REACH_VERTICES + 1]
        floor, left, right = near[:, FLOOR].mean(), near[:, LEFT].mean(), near[:, RIGHT].mean()
        darker, brighter = min(left, right), max(left, right)
        found[n] = (
            (brighter > PAINT_RATIO * road[n] > 0 and floor > CRACK_RATIO * road[n])
            or (darker < STEP_RATIO * brighter and floor > STEP_FLOOR_RATIO * darker)
            or (at_edge[n] and floor > STEP_FLOOR_RATIO * darker)
            or (streaks[n] > 0 and floor > (1 - streaks[n] - STREAK_ALLOWANCE) * darker)
        )
    return found


def _without_crossings(found: Array, points_mm: Array) -> Array:
    if found.any() and not found.all():
        for start, stop in runs(found):
            part = points_mm[start:stop]
            if np.ptp(part[:, 1]) < MAX_CROSSING_ALONG_MM and path_length(part) < MAX_CROSSING_MM:
                found[start:stop] = False
    return found


class Lookalikes:
    """What one frame holds that is not a crack. `polylines_mm` are all of its centrelines."""

    def __init__(
        self,
        frame: Frame,
        scale: Scale,
        usable_rows: Array,
        paint: Paint,
        surface: Surface,
        polylines_mm: list[Array],
    ) -> None:
        self._frame, self._scale, self._paint, self._surface = frame, scale, paint, surface
        self._streaks = streak_depths(frame.pixels, usable_rows, scale.across_mm)
        self._covers = [cover for each in polylines_mm if (cover := cover_of(each, frame, scale))]
        self._brushed: dict[int, bool] = {}

    def along(self, line: Line) -> Array:
        streaks = self._streaks.take(np.rint(line.points_px[:, 0]).astype(int), mode="clip")
        half_mm = len(self._streaks) * self._scale.across_mm / 2
        at_edge = np.abs(line.points_mm[:, 0] - half_mm) > half_mm - EDGE_MM
        found = _by_grey(line.dips, self._paint.road_beside(line.points_mm), streaks, at_edge)
        found = _without_crossings(found, line.points_mm)
        if self._surface != "asphalt" and (straight := sawn(line.points_mm)).any():
            found[straight] |= self._in_concrete(line.points_mm[straight, 1])
        for centre, radius_mm in self._covers:
            found |= np.abs(line.points_mm @ (1, 1j) - centre) < radius_mm
        return found

    def _in_concrete(self, y_mm: Array) -> Array | bool:
        if self._surface == "concrete":
            return True
        bands, which = np.unique((y_mm // BAND_MM).astype(int), return_inverse=True)
        for band in set(bands.tolist()) - set(self._brushed):
            row = round((band + 0.5) * BAND_MM / self._scale.along_mm) - self._frame.top_line
            self._brushed[band] = is_brushed(self._frame.pixels, self._scale, row)
        return np.array([self._brushed[band] for band in bands.tolist()])[which]
