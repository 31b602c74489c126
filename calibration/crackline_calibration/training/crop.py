"""A square of road with its labels, as it passes through augmentation."""

from dataclasses import dataclass

import numpy as np

from crackline_kernels.array import Array

# The planes of `labels`. Distances are bytes, since every crop is warped and turned several times.
LINE, AREA, KNOWN = range(3)
LINE_STEPS_PER_PX = 16
LINE_ZERO_PX = 2.5  # The most that a wide crack's band is widened by.


def encode(to_centre_px: Array, width_px: float | Array, to_edge_px: Array) -> tuple[Array, Array]:
    """Return the LINE and AREA planes. A wide crack's centre is less sure, so its band is wider."""
    allowance_px = np.clip(np.float32(width_px) / 10 - 0.5, 0, LINE_ZERO_PX)
    line = (np.minimum(to_centre_px, 99) - allowance_px + LINE_ZERO_PX) * LINE_STEPS_PER_PX + 0.5
    return np.minimum(line, 255).astype(np.uint8), np.clip(to_edge_px, 0, 255).astype(np.uint8)


@dataclass
class Crop:
    grey: Array
    labels: Array
