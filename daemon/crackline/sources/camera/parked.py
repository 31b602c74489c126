"""Takes lines while the vehicle stands still, with the camera running free."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from crackline.calibration import Converter
from crackline.sources.camera.interface import Camera, CameraError
from crackline.sources.camera.settings import CameraSettings
from crackline.sources.camera.setup import set_up
from crackline_kernels.array import Array

PATIENCE_MS = 5000


def capture_lines(camera: Camera, settings: CameraSettings, lines: int) -> Array:
    buffers: list[Array] = []
    with closing(camera):
        set_up(camera, replace(settings, trigger="gnss"), Converter())
        camera.start(settings.buffers, ())
        while sum(map(len, buffers)) < lines:
            grab = camera.grab(PATIENCE_MS)
            if grab is None or grab.pixels is None:
                raise CameraError("the camera's lines did not arrive; run `crackline doctor`")
            buffers.append(grab.pixels)
    return np.vstack(buffers)[:lines]
