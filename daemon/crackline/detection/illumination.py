"""The illumination profile: the grey level that sound pavement has in each column."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crackline_kernels.array import Array
from crackline_kernels.workspace import Device

BALANCED_GREY = 128.0
# A median this wide follows the lamp, but neither a crack nor a lane marking.
LAMP_MEDIAN_MM = 400
BIN_MM = 8
# A column's own mean counts only this far, which covers a sensor's stripes and spares a crack.
STRIPE_SHARE = 0.06
DEAD_WITHIN_GREY = 3


def _lamp(means: Array, across_mm: float) -> Array:
    starts = np.arange(0, len(means), max(round(BIN_MM / across_mm), 1))
    counts = np.diff(starts, append=len(means))
    reach = LAMP_MEDIAN_MM // BIN_MM // 2
    bins = np.pad(np.add.reduceat(means, starts) / counts, reach + 1, mode="symmetric")
    medians = np.partition(sliding_window_view(bins, 2 * reach + 1), reach)[:, reach]
    # Interpolating would blur a shadow's edge, and leave a dark line beside it. Within the range
    # of the nearest medians, a column's own mean is the better guide.
    nearest = sliding_window_view(medians, 3)
    return np.asarray(np.clip(means, nearest.min(1).repeat(counts), nearest.max(1).repeat(counts)))


def illumination_profile(
    device: Device, raw: Array, usable_rows: Array, across_mm: float, black_grey: float
) -> Array:
    """Return each column's level as float16, as it is stored. A dead or unlit column's is 0."""
    rows = np.flatnonzero(usable_rows).astype(np.int32)
    sums = device.zeros((raw.shape[1],), np.int32)
    device.column_sums(raw, device.upload(rows), sums)
    means = device.download(sums) / max(len(rows), 1)
    lamp = _lamp(means, across_mm)
    live = (means > DEAD_WITHIN_GREY) & (means < 255 - DEAD_WITHIN_GREY) & (lamp >= black_grey)
    levels = np.clip(means, lamp * (1 - STRIPE_SHARE), lamp * (1 + STRIPE_SHARE))
    return np.asarray(levels * live, np.float16)


def column_gains(profile: Array) -> Array:
    return np.asarray(BALANCED_GREY / np.maximum(profile.astype(np.float32), 1), np.float32)
