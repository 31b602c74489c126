"""Divides each of the agency's sections into sample units, and adds up their distresses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from crackline.core.arrays import add_at, bin_of, ratio, spread, within
from crackline.core.road import Kind, LineKind
from crackline.rating.areas import Areas
from crackline.rating.coverage import RATED
from crackline.rating.cuts import Cuts
from crackline.rating.events import CONCRETE
from crackline.rating.indices import Indices, Sums, main_lack
from crackline.rating.outlines import Outlines
from crackline.rating.pci.distresses import DISTRESSES, POTHOLE, pothole_counts, read_distresses
from crackline.rating.pci.score import deducts_of, density_percent, pci_of, steady_pci
from crackline.rating.rated_lane import Found, RatedLane
from crackline.rating.sections import Tally, section_edges_mm, undriven_m, with_breaks
from crackline.survey.rating_settings import MAX_SECTION_M, SEVERITIES
from crackline_kernels.array import Array

# Where one of these was not looked for, a PCI would take it to be absent.
NEEDED: tuple[Kind, ...] = ("sealed", "pattern", "patch", "verge")
LEAST_QUANTITY = 0.005  # Less would be written as 0.
MAX_LARGER = 0.4  # The standard's units are of 225 m2, give or take 90.
MIN_UNIT_MM = 1000.0  # A change of surface so near a section's end does not cut a unit off.
_CODES = [each.code for each in DISTRESSES]
_CRACKING: tuple[LineKind, ...] = ("crack", "sealed")


@dataclass(frozen=True)
class SampleUnits:
    """A PCI is NaN where there is none. A unit without one has no quantities either."""

    edges_mm: Array
    sums: Sums  # Of the road alone, without its cracks.
    lack: Array  # Why a unit has no PCI, or "".
    quantity: Array  # By unit, distress and severity.
    unblocked: Array  # The same, with the cracks between blocks read as lines.
    section_edges_mm: Array
    asphalt_m: Array  # Of each section, with any of it that was not driven.
    min_coverage_percent: float

    def densities_percent(self, quantity: Array) -> Array:
        dimensions = np.array([[each.dimensions] for each in DISTRESSES])
        area_m2 = np.where(self.rated, self.sums.seen_m2, np.inf)
        return density_percent(quantity, dimensions, area_m2[:, None, None])

    @cached_property
    def deducts(self) -> Array:
        return deducts_of(_CODES, self.densities_percent(self.quantity))

    @cached_property
    def listed_pci(self) -> Array:
        return np.where(self.rated, pci_of(self.deducts.reshape(len(self.rated), -1)), np.nan)

    @cached_property
    def pci(self) -> Array:
        """Blocks may deduct less than their cracks did as lines, which must not raise a PCI."""
        readings = map(self.densities_percent, (self.quantity, self.unblocked))
        return np.where(self.rated, np.min([steady_pci(_CODES, r) for r in readings], 0), np.nan)

    @cached_property
    def rated(self) -> Array:
        return np.asarray(self.lack == "")

    @property
    def has_potholes(self) -> Array:
        """Only a reviewer marks them, so a unit without any may never have been looked at."""
        return np.asarray(self.quantity[:, POTHOLE].any(axis=1))

    @cached_property
    def section(self) -> Array:
        return bin_of(self.section_edges_mm, (self.edges_mm[:-1] + self.edges_mm[1:]) / 2)

    def by_section(self, values: Array) -> Array:
        """Add up the values of the units that have a PCI."""
        return np.bincount(self.section, np.where(self.rated, values, 0), len(self.asphalt_m))

    @cached_property
    def section_coverage_percent(self) -> Array:
        """The share of its asphalt that was seen, in units that have a PCI."""
        seen_m = self.by_section(self.sums.length_m * self.sums.coverage_percent / 100)
        return np.asarray(100 * ratio(seen_m, self.asphalt_m))

    @cached_property
    def section_pci(self) -> Array:
        """Units weigh by their whole area, so that hiding part of a bad one does not flatter."""
        enough = self.section_coverage_percent.round(6) >= self.min_coverage_percent
        areas_m2 = self.sums.lane_m2
        return ratio(self.by_section(self.pci * areas_m2), self.by_section(areas_m2) * enough)

    @cached_property
    def overall_pci(self) -> float:
        """That of all the units that have one."""
        areas_m2 = self.sums.lane_m2 * self.rated
        return float(ratio(np.nansum(self.pci * areas_m2), areas_m2.sum()))


def _unit_edges_mm(run: RatedLane, pieces_mm: Array) -> Array:
    """Divide each piece of road equally."""
    width_mm = np.mean(run.lane.right_mm - run.lane.left_mm)
    lengths_mm = np.diff(pieces_mm)
    units = lengths_mm * width_mm / 1e6 / run.settings.sample_unit_m2
    counts = np.ceil(units - MAX_LARGER).astype(int).clip(1)
    piece, number = spread(counts)
    return np.append(pieces_mm[piece] + number * (lengths_mm / counts)[piece], pieces_mm[-1])


class UnitTally:
    """Takes a lane's chunks in turn. Without the agency's limits, the lane is one section."""

    def __init__(self, run: RatedLane) -> None:
        self._run, self._sections_mm = run, section_edges_mm(run, section_m=MAX_SECTION_M)
        self._concrete_mm = run.stretches_mm(CONCRETE)
        pieces_mm = with_breaks(self._sections_mm, self._concrete_mm.ravel(), MIN_UNIT_MM)
        self._road = Tally(run, _unit_edges_mm(run, pieces_mm))
        self._quantity = np.zeros((2, len(self._road.sums), len(DISTRESSES), len(SEVERITIES)))

    def add(self, found: Found, unseen: Areas, counted: dict[LineKind, Array]) -> None:
        """`counted` is the share of each step that is in the lane's figures."""
        grid = self._road.add_unseen(unseen)
        self._road.add_areas(found.outlines.not_pavement(), grid)
        reading = read_distresses(found, self._run.lane)
        cuts = Cuts.of(reading.steps, self._road.edges_mm)
        quantity = reading.quantity * np.concatenate([counted[kind] for kind in _CRACKING])
        for row, totals in enumerate(self._quantity):
            cell = cuts.span, reading.distress[row][cuts.step], reading.severity[row][cuts.step]
            add_at(totals, cell, quantity[row][cuts.step] * cuts.share)
        for distress, severity, outlines in reading.outlines:
            unit, areas_m2 = self._road.measure(outlines, grid)
            self._quantity[..., distress, severity] += np.bincount(
                unit, areas_m2, len(self._road.sums)
            )

    def add_whole(self, areas: Outlines) -> None:
        """Count the potholes among these areas, which are joined across frames."""
        potholes, coverage = areas.of("pothole"), self._run.coverage
        if not potholes:
            return
        left_mm, start_mm, right_mm, stop_mm = shapely.bounds(potholes.shape).T
        y_mm = (start_mm + stop_mm) / 2
        lane_mm = self._run.lane.edges_mm(y_mm)
        counted = (right_mm > lane_mm[0]) & (left_mm < lane_mm[1])
        counted &= coverage.state[bin_of(coverage.edges_mm, y_mm)] == RATED
        severity = self._run.pothole_severities(potholes.feature_id)
        cell = bin_of(self._road.edges_mm, y_mm), severity
        for totals in self._quantity:
            np.add.at(totals[:, POTHOLE], cell, pothole_counts(potholes.shape) * counted)

    def finish(self) -> SampleUnits:
        run, sums, edges_mm = self._run, self._road.sums, self._road.edges_mm
        unassessed = np.any([sums.unassessed(kind) for kind in NEEDED], axis=0)
        lack = np.where(unassessed, "not assessed", "").astype(object)
        lack = np.where(Indices.of(sums, run.settings).rated, lack, main_lack(sums, run.settings))
        counts = (lack == "")[:, None, None] & (self._quantity >= LEAST_QUANTITY)
        middles_mm = (edges_mm[:-1] + edges_mm[1:]) / 2
        lengths_m = sums.length_m * ~within(self._concrete_mm, middles_mm)
        asphalt_m = np.bincount(bin_of(self._sections_mm, middles_mm), lengths_m)
        asphalt_m += undriven_m(run, self._sections_mm) * run.listed.has_limits
        least, (listed, unblocked) = run.settings.min_coverage_percent, self._quantity * counts
        return SampleUnits(
            edges_mm, sums, lack, listed, unblocked, self._sections_mm, asphalt_m, least
        )
