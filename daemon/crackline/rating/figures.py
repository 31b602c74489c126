"""The sums of each section, and the figures and ratings that follow from them."""

from dataclasses import dataclass

import numpy as np

from crackline.rating.arrays import Columns, ratio
from crackline.survey.settings import RatingSettings
from crackline_kernels.array import Array

RATINGS = ("good", "fair", "poor", "not rated")
GOOD, FAIR, POOR, NOT_RATED = range(len(RATINGS))
ZONES = 5
WHEEL_PATHS = (1, 3)  # Zones 2 and 4.
MIN_WHEEL_PATH_SHARE = 0.95


@dataclass(frozen=True)
class Sums(Columns):
    """One row for each section. Every column adds up, so sections can be pooled."""

    road_m: Array  # By state: rated, excluded, on concrete, pending and gap.
    tracked_m: Array  # Where markings gave the lane.
    lane_m2: Array
    rated_zone_m2: Array  # Each zone on rated road,
    seen_zone_m2: Array  # and the part of that within the image.
    crack_m: Array  # In the lane on rated road, by type, zone and severity.
    opening_m_mm: Array  # Length times width, likewise.
    pattern_m2: Array
    wheel_path_m2: Array  # Cracked wheel-path length times the wheel path's width.
    outside_lane_m: Array
    set_aside_m: Array  # Cracking on road that is not rated.
    undriven_m: Array  # What the agency's section has beyond the ends of the road that was driven.

    def pooled(self, every: int | None = None, where: Array | None = None) -> "Sums":
        """Add up each so many sections, or all of them, leaving out those not in `where`."""
        starts = np.arange(0, len(self), every or len(self))
        kept = np.ones(len(self), bool) if where is None else where
        return Sums(*(np.add.reduceat((c.T * kept).T, starts) for c in vars(self).values()))

    @property
    def length_m(self) -> Array:
        return np.asarray(self.road_m.sum(axis=1))

    @property
    def rated_lane_m2(self) -> Array:
        return np.asarray(self.rated_zone_m2.sum(axis=1))

    @property
    def seen_m2(self) -> Array:
        return np.asarray(self.seen_zone_m2.sum(axis=1))

    @property
    def lane_crack_m(self) -> Array:
        return np.asarray(self.crack_m.sum(axis=(1, 2, 3)))

    @property
    def all_crack_m(self) -> Array:
        return np.asarray(self.lane_crack_m + self.outside_lane_m + self.set_aside_m)

    @property
    def coverage_percent(self) -> Array:
        driven = ratio(self.length_m, self.length_m + self.undriven_m)
        return np.asarray(100 * ratio(self.seen_m2, self.lane_m2) * driven)

    def by(self, *axes: int) -> tuple[Array, Array]:
        """Return lengths and mean widths by type (1), zone (2) or severity (3)."""
        others = tuple({1, 2, 3} - set(axes))
        length_m = self.crack_m.sum(axis=others)
        return length_m, ratio(self.opening_m_mm.sum(axis=others), length_m)


@dataclass(frozen=True)
class Indices(Columns):
    """NaN, and NOT_RATED, where too little of the lane was seen."""

    density_m_m2: Array
    pscm: Array
    psci: Array
    hpms_percent: Array
    rating: Array

    @classmethod
    def of(cls, sums: Sums, settings: RatingSettings) -> "Indices":
        enough = sums.coverage_percent.round(6) >= settings.min_coverage_percent
        paths = (m2[:, WHEEL_PATHS].sum(axis=1) for m2 in (sums.seen_zone_m2, sums.rated_zone_m2))
        enough &= (
            ratio(*paths) >= MIN_WHEEL_PATH_SHARE
        )  # What is off the image would count as sound.
        seen_m2 = sums.seen_m2 * enough
        pscm = 100 * ratio(sums.opening_m_mm.sum(axis=(1, 2, 3)) / 1000, seen_m2)
        # Rounded as it is reported, so that a rating never contradicts the figure beside it.
        percent = (100 * ratio(sums.wheel_path_m2, sums.rated_lane_m2 * enough)).round(2)
        fair, poor = settings.hpms_percent
        rating = np.select(
            [~enough, percent < fair, percent <= poor], [NOT_RATED, GOOD, FAIR], POOR
        )
        psci = 100 * np.exp(-settings.psci_decay * pscm)
        return cls(ratio(sums.lane_crack_m, seen_m2), pscm, psci, percent, rating)

    @property
    def rated(self) -> Array:
        return np.asarray(self.rating != NOT_RATED)
