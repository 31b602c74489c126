"""A balanced frame on the device, from which the networks' inputs are cut."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crackline.detection.imaging.layout import Layout
from crackline.detection.imaging.raster import Raster
from crackline_kernels.array import Array, DeviceArray
from crackline_kernels.blocks import CELL_PX
from crackline_kernels.workspace import Workspace


@dataclass(frozen=True)
class Canvas:
    """`grey` is valid until its workspace balances another frame."""

    workspace: Workspace
    layout: Layout
    grey: DeviceArray
    darkest: bool

    @classmethod
    def balanced(
        cls, workspace: Workspace, raster: Raster, pitch_mm: int, tile_px: int, darkest: bool
    ) -> "Canvas":
        device, layout = workspace.device, Layout.of(raster, pitch_mm, tile_px)
        grey = workspace.array("canvas", layout.shape, np.uint8)
        rows, columns = device.table(layout.rows.taps), device.table(layout.columns.taps)
        darks, gains = device.table(raster.darks), device.table(raster.gains)
        device.balance(raster.pixels, darks, gains, rows, columns, grey)
        return cls(workspace, layout, grey, darkest)

    @cached_property
    def contrast(self) -> DeviceArray:
        """Return each cell's (level, gain)."""
        device, shape = self.workspace.device, (*(px // CELL_PX for px in self.layout.shape), 2)
        moments, contrast = (
            device.zeros(shape, np.int32),
            self.workspace.array("contrast", shape, np.float32),
        )
        device.cell_moments(self.grey, self.darkest, moments)
        device.local_contrast(moments, contrast)
        return contrast

    def windows(self, origins: DeviceArray, shape_px: tuple[int, int], step: int) -> DeviceArray:
        """Return a batch for a network, from origins on the device. The next call spoils it."""
        device = self.workspace.device
        shape = (len(origins), 1, shape_px[0] // step, shape_px[1] // step)
        windows = self.workspace.array("windows", shape, np.float32)
        device.cut_windows(self.grey, self.contrast, origins, step, self.darkest, windows)
        return windows

    def on_host(self) -> Array:
        return self.workspace.device.download(self.grey)

    def halved(self) -> DeviceArray:
        """Return the canvas at half its size, as a pre-selector reads it."""
        origin = self.workspace.device.table(np.zeros((1, 2), np.int32))
        return self.windows(origin, self.layout.shape, 2)

    def histograms(self, origins: Array, size_px: int) -> Array:
        device = self.workspace.device
        histograms = device.zeros((len(origins), 256), np.int32)
        device.block_histograms(self.grey, device.upload(origins), size_px, histograms)
        return device.download(histograms)

    def points(self, most: int) -> tuple[DeviceArray, DeviceArray]:
        """Return an empty list with room for so many points, and its counter."""
        room = self.workspace.array("points", (most, 3), np.int32, blank=False)
        return room, self.workspace.device.zeros((1,), np.int32)
