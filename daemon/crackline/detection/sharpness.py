"""How well focused a patch of pavement is."""

import numpy as np

from crackline_kernels.array import Array

MIN_SHARPNESS = 0.33
COARSE_LAGS = 4


def sharpness(patch: Array, across_mm: float) -> float:
    """Return the grey's change over 1 mm as a share of its change over 4 mm.

    It takes no notice of brightness or contrast, and tends to 0.25 as the focus is lost.
    """
    grey, lag_px = patch.astype(np.float32), max(round(1 / across_mm), 1)
    fine, coarse = (
        np.abs(grey[:, lag:] - grey[:, :-lag]).mean() for lag in (lag_px, COARSE_LAGS * lag_px)
    )
    return float(fine / max(coarse, 1e-3))
