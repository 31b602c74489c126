"""How cracks are rated; `config.yaml` explains each setting."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from crackline.core.lengths import METRES_IN
from crackline_kernels.array import Array

CrackType = Literal["longitudinal", "transverse", "pattern", "other"]
TYPES: tuple[CrackType, ...] = get_args(CrackType)
SEVERITIES = ("low", "medium", "high")
MIN_SECTION_M, MAX_SECTION_M = 0.1, 10_000_000
ASTM_BANDS_MM = (10.0, 75.0)
_BANDS_MM = {"ltpp": (6.0, 19.0), "astm": ASTM_BANDS_MM}


def band_of_width(limits_mm: tuple[float, ...], widths_mm: Array) -> Array:
    # Widths are reported to 0.01 mm, and one that reads as a band's limit is within the band.
    return np.asarray(np.searchsorted(limits_mm, widths_mm.round(2)))


def _between(default: float, least: float, most: float) -> float:
    return field(default=default, metadata={"ge": least, "le": most})


@dataclass(frozen=True)
class ZoneSettings:
    lane_width_m: float = _between(3.6, 2, 6)
    lane_right_m: float = _between(0.0, -3, 3)
    wheel_path_width_m: float = _between(1.0, 0.1, 2)
    wheel_path_offset_m: float = _between(0.875, 0.1, 2)
    follow_markings: bool = True

    def __post_init__(self) -> None:
        if self.wheel_path_width_m > 2 * self.wheel_path_offset_m:
            raise ValueError("the wheel paths overlap: their offset is under half their width")

    def zone_edges_mm(self, left_mm: float, right_mm: float) -> list[float]:
        """Return the six edges of the five zones, for a lane between these two edges."""
        return list(self.zone_edges_along(np.array([left_mm]), np.array([right_mm]))[0].tolist())

    def zone_edges_along(self, left_mm: Array, right_mm: Array) -> Array:
        """Return a row of six edges for each pair of the lane's edges."""
        half_m = self.wheel_path_width_m / 2
        inner, outer = (1000 * (self.wheel_path_offset_m + side) for side in (-half_m, half_m))
        offsets_mm = np.array([-np.inf, -outer, -inner, inner, outer, np.inf])[:, None]
        # NumPy is quick only along a long axis, so the places come last in memory.
        edges_mm = np.maximum((left_mm + right_mm) / 2 + offsets_mm, left_mm)
        return np.asarray(np.minimum(edges_mm, right_mm).T)

    def lane_edges_mm(self, scanned_mm: float) -> tuple[float, float]:
        """Return the configured lane's edges, from the image's left edge."""
        centre_mm = scanned_mm / 2 + 1000 * self.lane_right_m
        return centre_mm - 500 * self.lane_width_m, centre_mm + 500 * self.lane_width_m


@dataclass(frozen=True)
class RatingSettings:
    severity: Literal["ltpp", "astm"] | tuple[float, float] = "ltpp"
    units: Literal["metric", "us"] = "metric"
    section_m: float = _between(10.0, MIN_SECTION_M, MAX_SECTION_M)
    min_coverage_percent: float = _between(80.0, 1, 100)
    max_unseen_percent: float = _between(5.0, 0, 100)
    excluded: tuple[str, ...] = ("roadworks", "wet", "lane_deviation")
    min_typed_length_m: float = _between(0.3, 0.05, 2)
    longitudinal_within_deg: float = _between(20.0, 0, 45)
    transverse_within_deg: float = _between(20.0, 0, 45)
    pattern_min_cells: int = field(default=3, metadata={"ge": 1, "le": 20})
    pattern_max_cell_m: float = _between(1.0, 0.2, 4)
    hpms_types: tuple[CrackType, ...] = ("longitudinal", "pattern", "other")
    hpms_percent: tuple[float, float] = (5.0, 20.0)
    sealed_lane_m_m2: float = _between(0.05, 0.001, 1000)
    slab_crack_m: float = _between(1.0, 0.05, 10)
    sample_unit_m2: float = _between(225.0, 50, 1000)
    sealing_bands_mm: tuple[float, ...] = (3.0, 6.0, 12.0, 19.0)
    psci_decay: float = _between(0.45, 0.01, 10)
    post_unit: Literal["km", "mi", "m", "ft"] = "km"
    post_spacing_m: float | None = field(default=None, metadata={"ge": 10, "le": 100_000})
    post_within_m: float = _between(50.0, 0, 10_000)
    tolerance_percent: float = _between(10.0, 0, 1000)
    zones: ZoneSettings = ZoneSettings()

    def __post_init__(self) -> None:
        if not 0 < self.bands_mm[0] < self.bands_mm[1]:
            raise ValueError("severity needs two rising widths above 0")
        if not 0 < self.hpms_percent[0] < self.hpms_percent[1]:
            raise ValueError("hpms_percent needs two rising percentages above 0")
        if not all(np.diff([0, *self.sealing_bands_mm, np.inf]) > 0):
            raise ValueError("sealing_bands_mm needs rising widths above 0")

    @property
    def bands_mm(self) -> tuple[float, float]:
        """The widest crack of low severity, and of medium."""
        return _BANDS_MM[self.severity] if isinstance(self.severity, str) else self.severity

    @property
    def usual_post_spacing_m(self) -> float:
        return self.post_spacing_m or METRES_IN["mi" if self.post_unit in ("mi", "ft") else "km"]

    def severity_of(self, width_mm: float) -> int:
        """Return an index into `SEVERITIES`."""
        return int(self.severities_of(np.array(width_mm)))

    def severities_of(self, widths_mm: Array) -> Array:
        return band_of_width(self.bands_mm, widths_mm)
