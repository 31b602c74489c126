"""The open cracks that could be sealed: those outside pattern areas, by section and width."""

import numpy as np

from crackline.core.arrays import add_at
from crackline.rating.classification import PATTERN, TypedSteps
from crackline.rating.cuts import Cuts
from crackline.survey.rating_settings import band_of_width
from crackline_kernels.array import Array


class SealingTally:
    def __init__(self, edges_mm: Array, bands_mm: tuple[float, ...]) -> None:
        self._edges_mm, self._bands_mm = edges_mm, bands_mm
        self.length_m = np.zeros((len(edges_mm) - 1, len(bands_mm) + 1))

    def add(self, cracking: TypedSteps, counted: Array) -> None:
        """`counted` is the share of each step that is in the lane's figures."""
        cuts = Cuts.of(cracking, self._edges_mm)
        length_m = cracking.length_mm / 1000 * counted * (cracking.type != PATTERN)
        band = band_of_width(self._bands_mm, cracking.local_width_mm)
        add_at(self.length_m, (cuts.span, band[cuts.step]), length_m[cuts.step] * cuts.share)
