"""Says which vertices of a centreline lie on something that only looks like a crack."""

import cv2
import numpy as np

from crackline.core.drawing import draw_paths
from crackline.core.road import Frame
from crackline.detection.centrelines.paths import Paths
from crackline.detection.imaging.raster import Raster
from crackline.detection.inference.lane import Lane
from crackline.detection.measuring.covers import on_covers
from crackline.detection.measuring.cross_profile import FLOOR, LEFT, RIGHT, Lines
from crackline.detection.measuring.joints import sawn
from crackline.detection.measuring.markings import CELL_MM, Paint
from crackline.detection.measuring.streaks import streak_depths
from crackline.detection.visibility.grading import BLACK, BLANK, Visibility
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

REACH_VERTICES = 8  # Each way. A verdict rests on some 50 mm of centreline.
CRACK_RATIO = 0.7  # Against bare road. A crack beside glare is at least this dark.
# At a step one side is this much darker than the other, and the line hardly darker than that.
STEP_RATIO, STEP_FLOOR_RATIO = 0.67, 0.85
STREAK_ALLOWANCE = 0.12  # A line this much deeper than a streak is a crack under it.
MIN_SEAL_MM, BESIDE_BAND_MM = 50, 16
DOUBTED = 0.2  # On paint or a patch's edge, the lane view must give a crack this much.
PLAIN_CRACK_RATIO = 0.45  # Against bare road. A line this dark is not doubted.
LITTER_SIDE_RATIO, MAX_LITTER_MM = 1.12, 300
MAX_STREAK_BLUR_MM = 3.5
# The networks see mirrored road past the image's edge, which makes a dip of a step this near it.
EDGE_MM = 12
# A crack is followed into paint or a shadow's edge, as long as it is only crossing.
MAX_CROSSING_ALONG_MM, MAX_CROSSING_MM = 80, 400
MAX_FAULTY_SHARE = 0.4  # A line that is at faults for more than this is not merely crossing them.


@compiled
def _by_grey(
    points_mm: Array, points_px: Array, dips: Array, bounds: Array, width_mm: float, streaks: Array
) -> Array:
    """Return which vertices are on a step such as a shadow's edge, or on a streak.

    `bounds` says where each one's path starts and stops.
    """
    found = np.empty(len(dips), np.bool_)
    for n in range(len(dips)):
        start, stop = (
            max(n - REACH_VERTICES, bounds[n, 0]),
            min(n + REACH_VERTICES + 1, bounds[n, 1]),
        )
        floor = left = right = 0.0
        for k in range(start, stop):
            floor, left, right = (
                floor + dips[k, FLOOR],
                left + dips[k, LEFT],
                right + dips[k, RIGHT],
            )
        floor, left, right = floor / (stop - start), left / (stop - start), right / (stop - start)
        darker, brighter = min(left, right), max(left, right)
        streak = streaks[min(max(int(points_px[n, 0] + 0.5), 0), len(streaks) - 1)]
        at_edge = min(points_mm[n, 0], width_mm - points_mm[n, 0]) < EDGE_MM
        found[n] = (
            (darker < STEP_RATIO * brighter and floor > STEP_FLOOR_RATIO * darker)
            or (at_edge and floor > STEP_FLOOR_RATIO * darker)
            or (streak > 0 and floor > (1 - streak - STREAK_ALLOWANCE) * darker)
        )
    return found


def _without_crossings(found: Array, paths: Paths) -> Array:
    if not found.any():
        return found
    runs, points = paths.parts(found & ~paths.spread(paths.reduced(np.logical_and, found)), 1)
    along_mm = runs.reduced(np.maximum, runs.points[:, 1]) - runs.reduced(
        np.minimum, runs.points[:, 1]
    )
    crossing = (along_mm < MAX_CROSSING_ALONG_MM) & (runs.lengths() < MAX_CROSSING_MM)
    found[points[runs.spread(crossing)]] = False
    return found


def _bands(lane: Lane, lines: Lines, least_mm: float) -> Array:
    """Return a mask of the lane's canvas that covers these lines, and a little beside them."""
    mask = np.zeros(lane.layout.shape, np.uint8)
    for vertices in lines.paths.split(lines.vertices()):
        width_mm = max(float(np.median(vertices[:, 2])), least_mm) + 2 * BESIDE_BAND_MM
        path = lane.layout.to_canvas(vertices)[:, ::-1]
        draw_paths(mask, [path], (1,), round(width_mm / lane.layout.pitch_mm))
    return mask


def _litter(lines: Lines, doubted: Array) -> Array:
    """Return which vertices are on the shadow of a leaf: short, and brighter on one side."""
    paths, sides = lines.paths, lines.dips[:, [LEFT, RIGHT]] + 1
    uneven = np.abs(paths.means(np.log(sides[:, 0] / sides[:, 1]))) > np.log(LITTER_SIDE_RATIO)
    short = paths.piece_sums(paths.lengths()) < MAX_LITTER_MM
    return paths.spread(uneven & short & doubted)


class Lookalikes:
    """What one frame holds that is not an open crack."""

    def __init__(
        self,
        frame: Frame,
        raster: Raster,
        visibility: Visibility,
        paint: Paint,
        lane: Lane,
        sealed: Lines,
        joints: Lines,
    ) -> None:
        across_mm, width_px = raster.scale.across_mm, frame.pixels.shape[1]
        self._frame, self._scale, self._visibility, self._lane = (
            frame,
            raster.scale,
            visibility,
            lane,
        )
        self._road_grey = paint.road.mean(axis=0)
        # Where the road is blurred too, a soft line is no sign of a streak.
        sharp = visibility.blur_at(np.arange(width_px)[:, None] * across_mm) < MAX_STREAK_BLUR_MM
        self._width_mm = float(width_px * across_mm)
        self._streaks = streak_depths(frame.pixels, raster.usable_rows, across_mm) * sharp
        self._bands = _bands(lane, sealed, MIN_SEAL_MM) | _bands(lane, joints, 0)
        self._has_concrete = "concrete" in lane.areas and lane.areas["concrete"].max() > 1
        rim = np.ones((3, 3), np.uint8)
        self._off_road = [
            cv2.dilate(plane, rim) if kind == "cover" else plane
            for kind, plane in lane.areas.items()
            if kind in ("cover", "verge") and (plane > 1).any()
        ]
        self._doubtful = [
            cv2.dilate(plane, rim) * (kind == "marking" or cv2.erode(plane, rim, iterations=2) < 1)
            for kind, plane in lane.areas.items()
            if kind in ("marking", "patch") and (plane > 1).any()
        ]

    def along(self, lines: Lines) -> Array:
        lane, paths, points_mm = self._lane, lines.paths, lines.paths.points
        bounds = paths.spread(np.column_stack([paths.starts[:-1], paths.starts[1:]]))
        found = _by_grey(
            points_mm, lines.points_px, lines.dips, bounds, self._width_mm, self._streaks
        )
        taken = self._at_fault(lines) | (lane.at(self._bands, points_mm) > 0)
        crack = lane.at(lane.crack, points_mm)
        road = self._road_grey.take((points_mm[:, 0] // CELL_MM).astype(int), mode="clip")
        doubted_pale = (crack < DOUBTED) & (lines.dips[:, FLOOR] > PLAIN_CRACK_RATIO * road)
        for plane in self._doubtful:
            found |= (lane.at(plane, points_mm) > 1) & doubted_pale
        found = _without_crossings(found | taken, paths)
        found |= taken & paths.spread(paths.means(taken) > MAX_FAULTY_SHARE)
        doubted_paths = paths.means(crack) < DOUBTED
        found |= self._grooves(paths, doubted_paths) | _litter(lines, doubted_paths)
        found |= on_covers(paths, self._frame, self._scale)
        for plane in self._off_road:
            found |= lane.at(plane, points_mm) > 1
        return found

    def sawn(self, lines: Lines) -> Array:
        """Return which vertices are on a joint that the lane view missed."""
        lane, points_mm = self._lane, lines.paths.points
        if not self._has_concrete:
            return np.zeros(len(points_mm), bool)
        found = sawn(points_mm, lines.paths.starts) & (
            lane.at(lane.areas["concrete"], points_mm) > 1
        )
        return np.asarray(found & (lane.at(self._bands, points_mm) == 0))

    def _grooves(self, paths: Paths, doubted: Array) -> Array:
        """Return which vertices are on lines in concrete that only the close view believes in."""
        lane, points_mm = self._lane, paths.points
        if not self._has_concrete:
            return np.zeros(len(points_mm), bool)
        return np.asarray(
            paths.spread(paths.straight() & doubted)
            & (lane.at(lane.areas["concrete"], points_mm) > 1)
        )

    def _at_fault(self, lines: Lines) -> Array:
        """Return which vertices are on imagery that shows nothing, or on road between glare."""
        cells = self._visibility.cells_of(lines.paths.points)
        road = self._visibility.beside_glare.take(cells)
        empty = np.isin(self._visibility.faults.take(cells), (BLACK, BLANK))
        return np.asarray(empty | ((road > 0) & (lines.dips[:, FLOOR] > CRACK_RATIO * road)))
