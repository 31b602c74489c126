"""Detection's settings; `config.yaml` explains each.

They are plain dataclasses so that detection runs without pydantic, which reads the bounds here.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, Literal

from crackline.core.road import UNSEEN_ABOVE_MM

Method = Literal["refined", "paper"]
Surface = Literal["auto", "asphalt", "concrete"]
OPEN: Final = "open"
ModelChoice = Literal["open"] | Path | None  # The open model, a folder, or the default model.


def _between(default: float, least: float, most: float) -> float:
    return field(default=default, metadata={"ge": least, "le": most})


@dataclass(frozen=True)
class ImagerySettings:
    black_below_grey: float = _between(10, 0, 100)
    saturated_above_grey: float = _between(245, 150, 255)
    blank_below_texture_grey: float = _between(0.3, 0, 20)
    unseen_above_mm: float = _between(UNSEEN_ABOVE_MM, 1, 20)
    max_unusable_width_share: float = _between(0.9, 0, 0.9)


@dataclass(frozen=True)
class RefinedSettings:
    select_above: float = _between(0.7, 0, 1)
    select_row_above: float = _between(0.08, 0, 1)
    follow_above: float = _between(0.3, 0.02, 1)
    vote_above: float = _between(0.2, 0.02, 1)
    crack_above: float = _between(0.5, 0.02, 1)
    min_speck_mm2: float = _between(8, 0, 500)
    voting: bool = True
    ball_sigma_mm: float = _between(7, 2, 12)
    stick_sigma_mm: float = _between(16, 3, 20)
    min_saliency: float = _between(0.36, 0.05, 20)
    closing_mm: float = _between(2, 0, 6)
    min_branch_mm: float = _between(12, 0, 100)
    min_length_mm: float = _between(30, 0, 100)
    min_evidence_mm: float = _between(32, 0, 100)
    min_sure_mm: float = _between(55, 0, 100)


@dataclass(frozen=True)
class ThresholdModel:
    """The paper's Eq. 1: a block's threshold, from its grey-level statistics."""

    constant: float = 0.0
    m: float = 0.0
    sd: float = 0.0
    sm: float = 0.0
    tm: float = 0.0
    uf: float = 0.0


@dataclass(frozen=True)
class PaperSettings:
    select_above: float = _between(0.8, 0, 1)
    min_region_blocks: int = field(default=3, metadata={"ge": 1, "le": 9})
    threshold: Literal["refitted", "eq2"] = "refitted"
    min_speck_mm2: float = _between(30, 0, 500)
    voting: bool = True
    ball_sigma_mm: float = _between(10, 2, 12)
    stick_sigma_mm: float = _between(18, 3, 20)
    min_saliency: float = _between(0.18, 0.05, 20)
    closing_mm: float = _between(3, 0, 6)
    min_branch_mm: float = _between(20, 0, 100)
    min_length_mm: float = _between(40, 0, 100)


@dataclass(frozen=True)
class DetectionSettings:
    method: Method = "refined"
    device: Literal["auto", "cpu", "gpu"] = "auto"
    models: ModelChoice = None
    surface: Surface = "auto"
    imagery: ImagerySettings = ImagerySettings()
    refined: RefinedSettings = RefinedSettings()
    paper: PaperSettings = PaperSettings()
