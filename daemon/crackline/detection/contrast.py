"""The local level and contrast that every network's input is measured against."""

import cv2
import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.blocks import CELL_PX

# Keeps sensor noise on a featureless surface from being stretched into texture.
CONTRAST_FLOOR_GREY = 4.0


def local_contrast(moments: Array) -> Array:
    """Return each cell's (level, gain).

    They are medians over five cells each way, so that a 40 mm crack does not dim itself.
    """
    mean = moments[..., 0] / CELL_PX**2
    variance = np.maximum(moments[..., 1] / CELL_PX**2 - mean**2, 0)
    gain = 1 / np.sqrt(variance + CONTRAST_FLOOR_GREY**2)
    return np.dstack([cv2.medianBlur(plane.astype(np.float32), 5) for plane in (mean, gain)])
