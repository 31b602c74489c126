"""Divides the road and its cracking among sections and zones."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from crackline.core.arrays import Columns, add_at, bin_of, changes, newly_covered, within
from crackline.core.errors import CracklineError
from crackline.core.progress import Advance
from crackline.core.road import AREA_KINDS, FEATURE_KINDS, UNSEEN_CAUSES, Kind, LineKind
from crackline.rating.areas import Areas, strips_of, unseen_areas
from crackline.rating.classification import TypedSteps
from crackline.rating.coverage import GAP, PENDING, RATED, Coverage
from crackline.rating.cuts import Cuts, PlacedCuts
from crackline.rating.indices import FINEST_BINS_MM, WHEEL_PATHS, ZONES, Sums, in_wheel_paths
from crackline.rating.outlines import Outlines
from crackline.rating.rated_lane import Found, RatedLane
from crackline.rating.unseen_grid import UnseenGrid
from crackline.survey.rating_settings import SEVERITIES, TYPES
from crackline_kernels.array import Array

MAX_SECTIONS = 250_000  # Their sums take three kilobytes each.
SLIVER_M = 0.0005  # Less than this past a multiple is rounding, not another section.
SLIVER_MM = 0.5  # So little of a wheel path's width hides nothing.
MIN_IN_PATH_MM = 50.0  # An outline is no more exact than this.


def section_edges_mm(run: RatedLane, agency_limits: bool = True, section_m: float = 0) -> Array:
    """Sections end at the agency's limits, and elsewhere at whole multiples of chainage."""
    sign, section_m = run.chainage.sign, section_m or run.settings.section_m
    start_m, stop_m = sign * run.chainage.at(run.ends_mm)
    if (stop_m - start_m) / section_m > MAX_SECTIONS:
        raise CracklineError(
            f"sections of {section_m:g} m would be more than {MAX_SECTIONS:,}; make them longer"
        )
    first, last = (start_m + SLIVER_M) / section_m, (stop_m - SLIVER_M) / section_m
    multiples_m = section_m * np.arange(math.ceil(first), math.floor(last) + 1)
    listed_m = np.sort(sign * run.listed.limits_m)
    if not (agency_limits and run.listed.has_limits):  # Only the ends of the listed road count.
        limits_m, counts = np.unique(listed_m, return_counts=True)
        listed_m = limits_m[counts == 1, None].repeat(2, axis=1)
    multiples_m = multiples_m[~within(listed_m + (-SLIVER_M, SLIVER_M), multiples_m)]
    limits_m = listed_m[(start_m + SLIVER_M < listed_m) & (listed_m < stop_m - SLIVER_M)]
    inner_mm = run.chainage.y_mm(sign * np.union1d(multiples_m, limits_m))
    if len(off_mm := run.off_route_mm):  # Road off the route has sections of its own.
        off_mm = off_mm[(off_mm > run.ends_mm[0] + 1) & (off_mm < run.ends_mm[1] - 1)]
        inner_mm = np.union1d(inner_mm[~within(off_mm[:, None] + (-1, 1), inner_mm)], off_mm)
    return np.insert(run.ends_mm, 1, inner_mm)


def with_breaks(edges_mm: Array, breaks_mm: Array, least_mm: float) -> Array:
    """Add those breaks to the edges which leave no section shorter than `least_mm`."""
    breaks_mm = np.sort(breaks_mm[(breaks_mm > edges_mm[0]) & (breaks_mm < edges_mm[-1])])
    breaks_mm = breaks_mm[~within(edges_mm[:, None] + (-least_mm, least_mm), breaks_mm)]
    return np.union1d(edges_mm, breaks_mm[np.diff(breaks_mm, prepend=-np.inf) >= least_mm])


def undriven_m(run: RatedLane, edges_mm: Array) -> Array:
    """Return what each section lacks of the agency's. Only the first and the last can lack any."""
    lacking_m, edges_m = np.zeros(len(edges_mm) - 1), run.chainage.at(edges_mm)
    for number, ends_m in ((0, edges_m[:2]), (-1, edges_m[-2:])):
        for listed in run.listed.sections:
            if listed.low_m < ends_m.mean() < listed.high_m:
                lacking_m[number] = listed.high_m - listed.low_m - np.ptp(ends_m)
    return lacking_m * (lacking_m > 2 * SLIVER_M)


@dataclass(frozen=True)
class _Cracked(Columns):
    """Lengths of wheel path that are cracked. They may overlap."""

    zone: Array
    span: Array
    start_mm: Array
    stop_mm: Array
    width_mm: Array


_NOT_CRACKED = _Cracked(*(np.zeros(0, kind) for kind in (int, int, float, float, float)))


class Tally:
    """Adds up consecutive sections that begin and end anywhere, a chunk of cracking at a time."""

    def __init__(self, run: RatedLane, edges_mm: Array, coverage: Coverage | None = None) -> None:
        self._run, self.edges_mm = run, edges_mm
        self._spans = (coverage or run.coverage).cut_at(edges_mm)
        starts_mm = self._spans.edges_mm[:-1]
        self._section = bin_of(edges_mm, starts_mm)
        self._inside = (starts_mm >= edges_mm[0]) & (starts_mm < edges_mm[-1])
        self._rated = (self._spans.state == RATED) * self._spans.scanned * self._inside
        self.sums = self._road()
        # Where each section's unseen road of each cause starts and stops.
        self.unseen_start_mm = np.full(self.sums.unseen_m2.shape[:2], np.inf)
        self.unseen_stop_mm = -self.unseen_start_mm

    def _road(self) -> Sums:
        spans, lane, count = self._spans, self._run.lane, len(self.edges_mm) - 1

        def by_section(values: Array) -> Array:
            return np.bincount(self._section, values * self._inside, count)

        def integral(at_knots: Array) -> Array:
            between = np.diff(lane.y_mm) * (at_knots[1:] + at_knots[:-1]) / 2
            so_far: Array = np.interp(spans.edges_mm, lane.y_mm, np.append(0, np.cumsum(between)))
            return np.diff(so_far)

        def unassessed_m(kind: Kind) -> Array:
            if not len(ends_mm := self._run.unassessed_mm(kind)):
                return np.zeros(len(spans.state))
            so_far_mm = np.append(0, np.cumsum(np.diff(ends_mm))).repeat(2)[1:-1]
            lengths_mm: Array = np.diff(np.interp(spans.edges_mm, ends_mm.ravel(), so_far_mm))
            return np.asarray(lengths_mm / 1000 * (spans.state < PENDING))

        length_m = np.diff(spans.edges_mm) / 1000
        shares = [(spans.state == state) * spans.scanned for state in range(GAP)]
        shares.append(1 - np.sum(shares, axis=0))
        lane_m2 = integral(lane.right_mm - lane.left_mm) / 1e6
        zones_mm = lane.zone_edges_mm(lane.y_mm)
        rated_zone_m2, imaged_zone_m2 = (
            np.column_stack(
                [by_section(integral(mm) / 1e6 * shares[RATED]) for mm in np.diff(edges).T]
            )
            for edges in (zones_mm, zones_mm.clip(0, lane.scanned_mm))
        )
        shape = (count, len(TYPES), ZONES, len(SEVERITIES))
        return Sums(
            np.column_stack([by_section(length_m * share) for share in shares]),
            by_section(integral(np.minimum(lane.lines_seen, 1)) / 1000),
            by_section(lane_m2),
            rated_zone_m2,
            imaged_zone_m2,
            np.zeros((count, len(UNSEEN_CAUSES), ZONES)),
            by_section(integral(self._imaged(zones_mm).mean(axis=1)) / 1000 * shares[RATED]),
            np.zeros(count),
            np.zeros((count, len(FINEST_BINS_MM))),
            *np.zeros((2, *shape)),
            *np.zeros((6, count)),
            *(np.zeros((count, len(kinds), ZONES)) for kinds in (TYPES, AREA_KINDS)),
            *[np.column_stack([by_section(unassessed_m(kind)) for kind in FEATURE_KINDS])],
        )

    def _imaged(self, zone_edges_mm: Array) -> Array:
        """Flag, in each row, the wheel paths that are wholly in the image."""
        outside_mm = np.abs(zone_edges_mm - zone_edges_mm.clip(0, self._run.lane.scanned_mm))
        return np.asarray(np.maximum(outside_mm[:, :-1], outside_mm[:, 1:]) < SLIVER_MM)[
            :, WHEEL_PATHS
        ]

    def add_unseen(self, areas: Areas) -> UnseenGrid | None:
        """Count a chunk's unseen areas. Return them as a grid, if there are any."""
        if not areas:
            return None
        lane, sums = self._run.lane, self.sums
        grid = UnseenGrid(areas, self._spans.edges_mm)
        starts_mm, stops_mm = grid.y_mm[:-1], grid.y_mm[1:]
        span = bin_of(self._spans.edges_mm, starts_mm)
        section, length_m = self._section[span], np.diff(grid.y_mm) / 1000 * self._rated[span]
        zone_edges_mm = lane.zone_edges_mm((starts_mm + stops_mm) / 2)
        widths_mm = grid.widths_mm(zone_edges_mm.clip(0, lane.scanned_mm))
        first = np.flatnonzero(changes(section))
        areas_m2 = widths_mm * (length_m / 1000)[:, None, None]
        sums.unseen_m2[section[first]] += np.add.reduceat(areas_m2, first)
        obscured = widths_mm.sum(axis=1)[:, WHEEL_PATHS] > SLIVER_MM
        obscured &= self._imaged(zone_edges_mm)
        np.add.at(sums.obscured_paths_m, section, length_m * obscured.mean(axis=1))
        row, cause = np.nonzero(areas_m2.sum(axis=2) > 1e-9)
        np.minimum.at(self.unseen_start_mm, (section[row], cause), starts_mm[row])
        np.maximum.at(self.unseen_stop_mm, (section[row], cause), stops_mm[row])
        return grid

    def add_seen(self, areas: Areas) -> None:
        """Count the finest cracks that a chunk's wheel paths would show."""
        if not areas:
            return
        areas, span = areas.cut_at(self._spans.edges_mm)
        edges_mm = self._run.lane.zone_edges_mm(areas.middle_mm)
        widths_mm = np.diff(edges_mm.clip(areas.left_mm[:, None], areas.right_mm[:, None]))
        areas_m2 = in_wheel_paths(widths_mm) * (areas.stop_mm - areas.start_mm) / 1e6
        finest = np.searchsorted(FINEST_BINS_MM[:-1], areas.value.round(2))
        add_at(self.sums.finest_m2, (self._section[span], finest), areas_m2 * self._rated[span])

    def _place(
        self, steps: TypedSteps, grid: UnseenGrid | None, not_pavement: Outlines
    ) -> PlacedCuts:
        cuts = Cuts.of(steps, self._spans.edges_mm)
        if not (inside := self._inside[cuts.span]).all():
            cuts = cuts[inside]
        middle = (cuts.start + cuts.stop) / 2
        rated = (self._spans.state[cuts.span] == RATED) & (not_pavement.containing(middle) < 0)
        if grid:
            rated &= ~grid.hides(middle)
        edges_mm = self._run.lane.zone_edges_mm(middle.imag)
        crossings, length_m = cuts.crossings(edges_mm), steps.length_mm[cuts.step] / 1000
        in_zone = np.abs(np.diff(crossings, axis=1)) * cuts.share[:, None]
        return PlacedCuts(
            cuts, self._section[cuts.span], length_m, rated, edges_mm, crossings, in_zone
        )

    def _add_cracks(self, cracking: TypedSteps, placed: PlacedCuts) -> None:
        sums, cuts, section, length_m = self.sums, placed.cuts, placed.section, placed.length_m
        in_lane, rated = placed.counted.sum(axis=1), placed.rated
        np.add.at(sums.set_aside_m, section, length_m * cuts.share * ~rated)
        np.add.at(sums.outside_lane_m, section, length_m * (cuts.share * rated - in_lane).clip(0))
        area_mm2 = cracking.area_mm2 * ~cracking.in_pattern_area
        np.add.at(sums.pattern_m2, section, area_mm2[cuts.step] * in_lane / 1e6)
        placed.add_to(sums.crack_m, cracking.type, cracking.severity, np.ones(len(cracking)))
        placed.add_to(sums.opening_m_mm, cracking.type, cracking.severity, cracking.width_mm)

    def _cracked_by(self, steps: TypedSteps, placed: PlacedCuts, zone: int) -> _Cracked:
        cuts, counts = placed.cuts, np.array([t in self._run.settings.hpms_types for t in TYPES])
        cut = np.flatnonzero((placed.counted[:, zone] > 0) & counts[steps.type[cuts.step]])
        start_mm, rise_mm = cuts.start.imag[cut], (cuts.stop.imag - cuts.start.imag)[cut]
        one_mm, other_mm = (start_mm + rise_mm * placed.crossings[cut, zone + n] for n in (0, 1))
        left_mm, right_mm = placed.zone_edges_mm.T[zone : zone + 2]
        ends_mm = np.minimum(one_mm, other_mm), np.maximum(one_mm, other_mm)
        return _Cracked(
            np.full(len(cut), zone), cuts.span[cut], *ends_mm, (right_mm - left_mm)[cut]
        )

    def _place_areas(
        self, outlines: Outlines, grid: UnseenGrid | None
    ) -> tuple[Areas, Array, Array, Array]:
        """Return their strips, and each one's span, edges of zones and counted width by zone."""
        areas, span = strips_of(outlines).cut_at(self._spans.edges_mm)
        lane = self._run.lane
        edges_mm, share = lane.zone_edges_mm(areas.middle_mm), self._rated[span]
        sides_mm = np.clip([areas.left_mm, areas.right_mm], 0, lane.scanned_mm)
        within_mm = edges_mm.clip(*sides_mm[..., None])
        widths_mm = np.diff(within_mm) * share[:, None]
        if grid:
            middles = (within_mm[:, 1:] + within_mm[:, :-1]) / 2 + 1j * areas.middle_mm[:, None]
            widths_mm *= ~grid.hides(middles)
        return areas, span, edges_mm, widths_mm

    def measure(self, outlines: Outlines, grid: UnseenGrid | None) -> tuple[Array, Array]:
        """Return the section and the counted square metres of each strip of these outlines."""
        areas, span, _, widths_mm = self._place_areas(outlines, grid)
        return self._section[span], widths_mm.sum(axis=1) * (areas.stop_mm - areas.start_mm) / 1e6

    def add_areas(self, outlines: Outlines, grid: UnseenGrid | None) -> _Cracked:
        """Count the part of each that is in the lane, on road that is rated and seen."""
        if not outlines:
            return _NOT_CRACKED
        areas, span, edges_mm, widths_mm = self._place_areas(outlines, grid)
        section, kind = self._section[span], areas.value.astype(int)
        areas_m2 = widths_mm * (areas.stop_mm - areas.start_mm)[:, None] / 1e6
        np.add.at(self.sums.area_m2, (section, kind), areas_m2)
        pattern = kind == AREA_KINDS.index("pattern")
        np.add.at(self.sums.pattern_m2, section, areas_m2.sum(axis=1) * pattern)
        pattern &= "pattern" in self._run.settings.hpms_types
        strip, path = np.nonzero((widths_mm[:, WHEEL_PATHS] > MIN_IN_PATH_MM) & pattern[:, None])
        zone, own = np.take(WHEEL_PATHS, path), areas[strip]
        return _Cracked(
            zone, span[strip], own.start_mm, own.stop_mm, np.diff(edges_mm)[strip, zone]
        )

    def add(self, found: Found, unseen: Areas) -> dict[LineKind, Array]:
        """Count a chunk. Return the share of each step that went into the lane's figures."""
        grid, not_pavement = self.add_unseen(unseen), found.outlines.not_pavement()
        lines = {kind: steps for kind, steps in found.lines.items() if steps}
        placed = {kind: self._place(each, grid, not_pavement) for kind, each in lines.items()}
        if joints := placed.get("joint"):  # Most are in concrete, which is not rated.
            inspected = self._spans.state[joints.cuts.span] < PENDING
            placed["joint"] = joints = replace(joints, rated=inspected)
            length_m = joints.length_m * joints.counted.sum(axis=1)
            np.add.at(self.sums.joint_m, joints.section, length_m)
        if sealed := placed.get("sealed"):
            cell = sealed.section, lines["sealed"].type[sealed.cuts.step]
            np.add.at(self.sums.sealed_m, cell, sealed.length_m[:, None] * sealed.counted)
        if cracks := placed.get("crack"):
            self._add_cracks(lines["crack"], cracks)

        areas = found.outlines.of("pattern", "patch", "pothole") + not_pavement
        by_areas = self.add_areas(areas, grid)
        for path in WHEEL_PATHS:  # Cracks side by side crack a wheel path only once.
            own = by_areas[by_areas.zone == path]
            for kind in (kind for kind in placed if kind != "joint"):
                own += self._cracked_by(lines[kind], placed[kind], path)
            # Its area shrinks with missed triggers, as the lane's does.
            width_mm = own.width_mm * self._spans.scanned[own.span]
            area_m2 = newly_covered(own.start_mm, own.stop_mm) * width_mm / 1e6
            np.add.at(self.sums.wheel_path_m2, self._section[own.span], area_m2)
        return {kind: np.zeros(0) for kind in found.lines} | {
            kind: np.bincount(each.cuts.step, each.counted.sum(axis=1), len(lines[kind]))
            for kind, each in placed.items()
        }


def sum_sections(
    run: RatedLane,
    edges_mm: Array,
    coverage: Coverage | None = None,
    advance: Advance = lambda _: None,
    unseen_on: Callable[[RatedLane, Array], Areas] = unseen_areas,
) -> Sums:
    tally = Tally(run, edges_mm, coverage)
    for chunk in run.chunks(advance):
        tally.add(run.found(chunk), unseen_on(run, run.ends_of(chunk)))
    return tally.sums
