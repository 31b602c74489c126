"""How cracks are rated; `config.yaml` explains each setting."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Literal

SEVERITIES = ("low", "medium", "high")
_BANDS_MM = {"ltpp": (6.0, 19.0), "astm": (10.0, 75.0)}


@dataclass(frozen=True)
class ZoneSettings:
    lane_width_m: float = field(default=3.6, metadata={"ge": 2, "le": 6})
    lane_right_m: float = field(default=0.0, metadata={"ge": -3, "le": 3})
    wheel_path_width_m: float = field(default=1.0, metadata={"ge": 0.1, "le": 2})
    wheel_path_offset_m: float = field(default=0.875, metadata={"ge": 0.1, "le": 2})

    def zone_edges_mm(self, left_mm: float, right_mm: float) -> list[float]:
        """Return the six edges of the five zones, for a lane between these two edges."""
        centre_mm, half_m = (left_mm + right_mm) / 2, self.wheel_path_width_m / 2
        inner, outer = (1000 * (self.wheel_path_offset_m + side) for side in (-half_m, half_m))
        paths = (centre_mm + offset_mm for offset_mm in (-outer, -inner, inner, outer))
        return [left_mm, *(min(max(x_mm, left_mm), right_mm) for x_mm in paths), right_mm]

    def lane_edges_mm(self, scanned_mm: float) -> tuple[float, float]:
        """Return the configured lane's edges, from the image's left edge."""
        centre_mm = scanned_mm / 2 + 1000 * self.lane_right_m
        return centre_mm - 500 * self.lane_width_m, centre_mm + 500 * self.lane_width_m


@dataclass(frozen=True)
class RatingSettings:
    severity: Literal["ltpp", "astm"] | tuple[float, float] = "ltpp"
    zones: ZoneSettings = ZoneSettings()

    def __post_init__(self) -> None:
        if not 0 < self.bands_mm[0] < self.bands_mm[1]:
            raise ValueError("severity needs two rising widths above 0")

    @property
    def bands_mm(self) -> tuple[float, float]:
        """The widest crack of low severity, and of medium."""
        return _BANDS_MM[self.severity] if isinstance(self.severity, str) else self.severity

    def severity_of(self, width_mm: float) -> int:
        """Return an index into `SEVERITIES`."""
        return bisect_left(self.bands_mm, width_mm)
