"""Tracks the lane from sightings of painted lines, so that zones stay put as the driver wanders."""

from dataclasses import dataclass

import numpy as np

from crackline.core.arrays import changes
from crackline.survey import Database
from crackline.survey.frames import markings_in
from crackline.survey.rating_settings import ZoneSettings
from crackline.survey.reader import factor_of, scale_of, width_px_of
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

KNOT_MM = 1000.0
MAX_MISSED_MM, MAX_UNPAINTED_MM = 1300.0, 20_000.0  # Within a dash, and between two.
# How far a line may move sideways between sightings: noise, plus a driver's wander.
NOISE_MM, MAX_DRIFT, MAX_SHIFT_MM = 40.0, 0.04, 450.0
MIN_LINE_MM = 10_000.0  # Longer than an arrow or a letter.
HOLD_MM = 10_000.0  # A line holds its place this far past its last paint.
WIDTH_HOLDS_MM = 200_000.0  # A measured width serves this far where only one line shows.
MAX_WANDER = 0.5  # Of half the lane. A line further than this from its place is another lane's.
MAX_WIDTH_ERROR = 0.3  # Of the configured width. Lines that differ by more are not one lane's.


@dataclass(frozen=True)
class LaneEdges:
    """The lane's edges, from the image's left edge, at knots along the road."""

    zones: ZoneSettings
    scanned_mm: float
    y_mm: Array
    left_mm: Array
    right_mm: Array
    lines_seen: Array  # 2, 1, or 0 where it is the configured lane.

    def edges_mm(self, y_mm: Array) -> tuple[Array, Array]:
        return np.interp(y_mm, self.y_mm, self.left_mm), np.interp(y_mm, self.y_mm, self.right_mm)

    def zone_edges_mm(self, y_mm: Array) -> Array:
        """Return a row of the five zones' six edges for each place."""
        return self.zones.zone_edges_along(*self.edges_mm(y_mm))

    def centre_mm(self, y_mm: Array) -> Array:
        return np.asarray(np.add(*self.edges_mm(y_mm)) / 2)

    def right_of_centre_mm(self, places: Array) -> Array:
        return np.asarray(places.real - self.centre_mm(places.imag))


@compiled
def _link(firsts: Array, lasts: Array, max_gap_mm: float, going: Array, begun_by: Array) -> None:
    """Join each paint to the nearest that it could be a continuation of. They come by first y.

    Fill in the paint that each one's line begins with. `going` is room for the unfinished lines.
    """
    count = 0
    for paint in range(len(firsts)):
        best, best_mm, kept = -1, MAX_SHIFT_MM, 0
        for other in going[:count]:
            gap_mm = firsts[paint].imag - lasts[other].imag
            shift_mm = abs(firsts[paint].real - lasts[other].real)
            if gap_mm <= max_gap_mm:
                if gap_mm > 0 and shift_mm <= min(NOISE_MM + MAX_DRIFT * gap_mm, best_mm):
                    best, best_mm = kept, shift_mm
                going[kept], kept = other, kept + 1
        if best < 0:
            begun_by[paint], going[kept], count = paint, paint, kept + 1
        else:
            begun_by[paint], going[best], count = begun_by[going[best]], paint, kept


def _linked(places: Array, begins: Array, max_gap_mm: float) -> tuple[Array, Array]:
    """Join sightings into dashes, or dashes into lines. `begins` flags each one's first place."""
    firsts, lasts = places[begins], places[np.roll(begins, -1)]
    going, begun_by = np.empty((2, len(firsts)), int)
    _link(firsts, lasts, max_gap_mm, going, begun_by)
    line = begun_by[np.cumsum(begins) - 1]
    order = np.argsort(line, kind="stable")
    return places[order], changes(line[order])


def _painted_lines(sightings: Array, least_mm: float) -> list[Array]:
    """Places are x_mm + 1j * y_mm."""
    if not len(sightings):
        return []
    places, begins = _linked(sightings, np.ones(len(sightings), bool), MAX_MISSED_MM)
    in_dash = ~(begins & np.roll(begins, -1))
    places, begins = _linked(places[in_dash], begins[in_dash], MAX_UNPAINTED_MM)
    lines = np.split(places, np.flatnonzero(begins))[1:]
    return [line for line in lines if (line[-1] - line[0]).imag >= least_mm]


def _innermost(lines: list[Array], y_mm: Array, centre_mm: float, half_mm: float) -> Array:
    """Return how far the nearest line is to the left, and to the right; infinite for none."""
    painted, held = np.full((2, 2, len(y_mm)), np.inf)
    for line in lines:
        for reach, past_mm in ((painted, 0), (held, HOLD_MM)):
            ends_mm = line[0].imag - past_mm, line[-1].imag + past_mm
            knots = slice(*np.searchsorted(y_mm, ends_mm))
            right_mm = np.interp(y_mm[knots], line.imag, line.real) - centre_mm
            sides = np.array([-right_mm, right_mm])
            sides[np.abs(sides - half_mm) > MAX_WANDER * half_mm] = np.inf
            reach[:, knots] = np.minimum(reach[:, knots], sides)
    return np.asarray(np.where(np.isfinite(painted), painted, held))


def _widths_mm(y_mm: Array, measured_mm: Array, configured_mm: float) -> Array:
    known = np.isfinite(measured_mm)
    if not known.any():
        return np.full(len(y_mm), configured_mm)
    nearest = np.rint(np.interp(y_mm, y_mm[known], np.arange(known.sum()))).astype(int)
    near = np.abs(y_mm[known][nearest] - y_mm) <= WIDTH_HOLDS_MM
    return np.where(near, measured_mm[known][nearest], configured_mm)


def track_lane(database: Database, zones: ZoneSettings, lines: range) -> LaneEdges:
    """Return the lane over these lines, from their own markings. Give 30 m or more."""
    scale, factor = scale_of(database), factor_of(database)
    scanned_mm = width_px_of(database) * scale.across_mm
    start_mm, stop_mm = (line * scale.along_mm * factor for line in (lines.start, lines.stop))
    y_mm = np.arange(start_mm, stop_mm + KNOT_MM, KNOT_MM)
    centre_mm, half_mm = sum(zones.lane_edges_mm(scanned_mm)) / 2, 500 * zones.lane_width_m
    sightings = markings_in(database, lines if zones.follow_markings else range(0))
    sightings = sightings[:, 0] + 1j * factor * sightings[:, 1]
    painted = _painted_lines(sightings, min(MIN_LINE_MM, (stop_mm - start_mm) / 2))
    reach_mm = _innermost(painted, y_mm, centre_mm, half_mm)

    # Of two lines that cannot both be this lane's, believe the one nearer its expected place.
    doubtful = np.flatnonzero(np.abs(reach_mm.sum(axis=0) / (2 * half_mm) - 1) > MAX_WIDTH_ERROR)
    reach_mm[np.abs(reach_mm[:, doubtful] - half_mm).argmax(axis=0), doubtful] = np.inf
    seen = np.isfinite(reach_mm)
    width_mm = _widths_mm(y_mm, reach_mm.sum(axis=0), 2 * half_mm)
    left_mm, right_mm = np.select(
        [seen, seen[::-1]], [reach_mm, width_mm - reach_mm[::-1]], half_mm
    )
    return LaneEdges(
        zones, scanned_mm, y_mm, centre_mm - left_mm, centre_mm + right_mm, seen.sum(axis=0)
    )
