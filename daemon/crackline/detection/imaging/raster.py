"""A frame's pixels on the device, with where they lie on the road and which can be read."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from crackline.core.optics import Scale
from crackline_kernels.array import Array, DeviceArray
from crackline_kernels.workspace import Workspace

_NEARLY = 1.05  # A pixel of 1.02 mm is binned as one of 1 mm is.


@dataclass(frozen=True)
class Raster:
    """A column's balanced grey is (grey - dark) * gain. Those are empty until they are known."""

    pixels: DeviceArray
    top_line: int
    scale: Scale
    usable_rows: Array
    usable_columns: Array = field(default_factory=lambda: np.zeros(0, bool))
    darks: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    gains: Array = field(default_factory=lambda: np.zeros(0, np.float32))

    def cut_to(self, start_mm: float, stop_mm: float) -> "Raster":
        along_mm = self.scale.along_mm
        start = max(math.floor(start_mm / along_mm + 1e-6) - self.top_line, 0)
        rows = slice(start, math.ceil(stop_mm / along_mm - 1e-6) - self.top_line)
        return replace(
            self,
            pixels=self.pixels[rows],
            top_line=self.top_line + start,
            usable_rows=self.usable_rows[rows],
        )

    def binned(
        self, workspace: Workspace, pitch_mm: float, pixels: DeviceArray | None = None
    ) -> "Raster":
        """Average whole pixels into ones of up to `pitch_mm`, on a grid fixed to the road.

        Give the binned `pixels` if an earlier call has made them.
        """
        down, across = (
            max(int(_NEARLY * pitch_mm / mm), 1)
            for mm in (self.scale.along_mm, self.scale.across_mm)
        )
        if down == across == 1:
            return self
        first = -self.top_line % down
        height = max(len(self.usable_rows) - first, 0) // down
        width = self.pixels.shape[1] // across
        if pixels is None:
            pixels = workspace.array("binned", (height, width), self.pixels.dtype)
            workspace.device.bin_pixels(self.pixels[first:], down, across, pixels)
        usable, darks, gains = (
            columns[: width * across].reshape(-1, across).T.copy()  # Long rows reduce faster.
            for columns in (self.usable_columns, self.darks, self.gains)
        )
        return Raster(
            pixels,
            (self.top_line + first) // down,
            self.scale.binned(down, across),
            self.usable_rows[first:][: height * down].reshape(height, down).min(axis=1),
            usable.min(axis=0),
            darks.sum(axis=0) / across,
            gains.sum(axis=0) / across,
        )

    @property
    def is_blind(self) -> bool:
        return not (self.usable_rows.any() and self.usable_columns.any())
