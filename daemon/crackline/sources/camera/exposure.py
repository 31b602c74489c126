"""Holds the image's brightness as the surface changes."""

import numpy as np

from crackline.sources.camera.interface import Camera
from crackline.sources.camera.nodes import set_node
from crackline.sources.camera.settings import CameraSettings
from crackline_kernels.array import Array

INTERVAL_LINES = 1000  # Longer than the camera takes to act, or the control would overshoot.
DEAD_BAND_SHARE = 0.08
MAX_STEP_SHARE = 0.08  # A larger step between two lines starts to look like an edge on the road.


class ExposureControl:
    def __init__(self, camera: Camera, node: str, settings: CameraSettings) -> None:
        self._camera, self._node, self._target = camera, node, settings.target_grey
        shortest_us, longest_us = camera.limits(node)
        self._range_us = (shortest_us, min(longest_us, settings.max_exposure_us))
        self.exposure_us, self._lines = float(camera.get(node)), 0

    def follow(self, pixels: Array) -> None:
        self._lines += len(pixels)
        if self._lines < INTERVAL_LINES:
            return
        self._lines = 0
        # The median takes no notice of lane markings.
        wanted = self._target / max(float(np.median(pixels[::16, ::16])), 1)
        if abs(wanted - 1) > DEAD_BAND_SHARE:
            step = np.clip(wanted, 1 - MAX_STEP_SHARE, 1 + MAX_STEP_SHARE)
            exposure_us = float(np.clip(self.exposure_us * step, *self._range_us))
            if exposure_us != self.exposure_us:
                set_node(self._camera, self._node, exposure_us)
                self.exposure_us = exposure_us
