"""Compares two runs section by section, over only the road that both of them saw and rated."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial

import numpy as np

from crackline.compare.alignment import AlignBy, Alignment, align
from crackline.compare.shared_lane import shared_lanes
from crackline.core.errors import CracklineError
from crackline.core.progress import Advance
from crackline.rating.areas import Areas, off_image_areas, unseen_areas
from crackline.rating.coverage import EXCLUDED
from crackline.rating.indices import Indices, Sums
from crackline.rating.rated_lane import RatedLane, Run
from crackline.rating.sections import section_edges_mm, sum_sections
from crackline.rating.sharing import both
from crackline_kernels.array import Array

# Percentages are of at least this much crack a metre of road. Otherwise one hairline more or
# less would fail a sound road.
FLOOR_M_PER_M = 0.05
MIN_END_SHARE = 0.5  # A shorter piece of a section, at either end, says little.
SIDE_STEP_MM = 16  # Moved areas share their sides, so that their grid stays small.
_Mapping = Callable[[Array], Array]  # From distances along one run to those along the other.


@dataclass(frozen=True)
class Comparison:
    """A's sections, with each run's sums on them."""

    alignment: Alignment
    edges_mm: Array
    a: Sums
    b: Sums
    compared: Array  # Whether both rated the section.

    @property
    def compared_m(self) -> float:
        return float(self.a.length_m[self.compared].sum())

    @property
    def totals_m(self) -> tuple[float, float]:
        a_m, b_m = (float(run.lane_crack_m[self.compared].sum()) for run in (self.a, self.b))
        return a_m, b_m

    @property
    def change_percent(self) -> float:
        a_m, b_m = self.totals_m
        return 100 * (b_m - a_m) / max(a_m, FLOOR_M_PER_M * self.compared_m)

    @property
    def variation_percent(self) -> float:
        """The standard deviation between the runs, pooled over sections, against the mean."""
        changes_m = (self.b.lane_crack_m - self.a.lane_crack_m)[self.compared]
        mean_m = max(sum(self.totals_m) / 2, FLOOR_M_PER_M * self.compared_m) / len(changes_m)
        return float(100 * np.sqrt(np.mean(changes_m**2) / 2) / mean_m)

    def passes(self, tolerance_percent: float) -> bool:
        return round(max(abs(self.change_percent), self.variation_percent), 2) <= tolerance_percent


def shared_edges_mm(a: Run, b: Run, alignment: Alignment, agency_limits: bool) -> Array:
    start_mm, stop_mm = alignment.to_a(b.ends_mm).clip(*a.ends_mm)
    edges_mm = np.unique(section_edges_mm(a, agency_limits).clip(start_mm, stop_mm))
    if len(edges_mm) < 2:
        raise CracklineError(f"{a.name} and {b.name} have no stretch of road in common")
    return edges_mm


def _without_short_ends(edges_mm: Array, section_m: float) -> Array:
    lengths_mm = np.diff(edges_mm)
    usual_mm = min(lengths_mm.max(), 1000 * section_m)
    whole = np.flatnonzero(lengths_mm >= MIN_END_SHARE * usual_mm)
    return edges_mm[whole[0] : whole[-1] + 2]


def _unseen_by_either(
    other: Run, there: _Mapping, back: _Mapping, run: RatedLane, ends_mm: Array
) -> Areas:
    """Return a run's unseen areas, and the places in its lane that the other did not see."""
    theirs = unseen_areas(other, there(ends_mm)) + off_image_areas(other, there(ends_mm))
    shift_mm = run.lane.centre_mm(back(theirs.middle_mm)) - other.lane.centre_mm(theirs.middle_mm)
    sides_mm = (np.array([theirs.left_mm, theirs.right_mm]) + shift_mm) / SIDE_STEP_MM
    left_mm, right_mm = SIDE_STEP_MM * sides_mm.round()
    moved = Areas(back(theirs.start_mm), back(theirs.stop_mm), left_mm, right_mm, theirs.value)
    return unseen_areas(run, ends_mm) + moved.between(*ends_mm)


def sum_both(a: Run, b: Run, alignment: Alignment, edges_mm: Array, advance: Advance) -> Comparison:
    unshared_mm = np.vstack([alignment.to_a(b.coverage.unrated_mm()), alignment.apart_mm])
    in_a = a.coverage.setting_aside(unshared_mm, EXCLUDED)
    in_b = b.coverage.setting_aside(alignment.to_b(in_a.unrated_mm()), EXCLUDED)
    lanes = shared_lanes(a, b, alignment)

    def sums(run: Run, advance: Advance) -> Sums:
        first, second, to_a, to_b = copy(a), copy(b), alignment.to_a, alignment.to_b
        first.lane, second.lane = lanes
        if run is a:
            unseen = partial(_unseen_by_either, second, to_b, to_a)
            return sum_sections(first, edges_mm, in_a, advance, unseen)
        unseen = partial(_unseen_by_either, first, to_a, to_b)
        return sum_sections(second, to_b(edges_mm), in_b, advance, unseen)

    a_sums, b_sums = both(sums, a, b, advance)
    compared = Indices.of(a_sums, a.settings).rated & Indices.of(b_sums, b.settings).rated
    return Comparison(alignment, edges_mm, a_sums, b_sums, compared)


def compare(
    a: Run, b: Run, method: AlignBy | None, advance: Advance, agency_limits: bool = True
) -> Comparison:
    alignment = align(a, b, method, lambda share: advance(share / 2))
    edges_mm = shared_edges_mm(a, b, alignment, agency_limits)
    edges_mm = _without_short_ends(edges_mm, a.settings.section_m)
    comparison = sum_both(a, b, alignment, edges_mm, lambda share: advance(share / 2))
    if not comparison.compared.any():
        raise CracklineError(f"{a.name} and {b.name} have no section that both cover well enough")
    return comparison
