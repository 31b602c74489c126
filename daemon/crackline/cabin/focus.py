"""A figure to focus the lens by, from how the pavement's grey changes across the line.

Detection's finest visible crack cannot serve, as it follows the light as much as a slight blur.
"""

import numpy as np

from crackline.detection.visibility.strips import lag_px
from crackline_kernels.array import Array
from crackline_kernels.imagery import LAGS

MIN_SHARPNESS = 0.3  # A blur of about 3 mm. A wide lens is nearly that soft at its sides.
# The coarse change counts between these shares of the grey. Below, there is no texture to judge
# by; above, the stones are large, and fine detail that strong is enough.
COARSE_SHARES = (0.03, 0.09)
SAMPLING_ERROR_SHARE = 0.1  # Of the change over 1 mm. A smaller difference may be chance.


def sharpness(patch: Array, across_mm: float) -> float:
    """Return how much the grey's squared change grows from 1 to 2 mm, over that from 2 to 4 mm.

    It takes little notice of brightness or of sensor noise. Sharp pavement at 1 mm a pixel gives
    from 1.5 to 10, and it falls to 0.25 and below as the focus is lost.
    """
    grey, lags = patch.astype(np.float32), lag_px(across_mm) * np.array(LAGS)
    if grey.shape[1] <= lags[-1]:
        return 0.0
    one, two, four = (np.square(grey[:, lag:] - grey[:, :-lag]).mean() for lag in lags)
    least, most = ((share * max(grey.mean(), 1)) ** 2 for share in COARSE_SHARES)
    return float(
        max(two - one, 0) / max(np.clip(four - two, least, most), SAMPLING_ERROR_SHARE * one)
    )
