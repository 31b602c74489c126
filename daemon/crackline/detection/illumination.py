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


def illumination_profile(device: Device, raw: Array, usable_rows: Array, across_mm: float) -> Array:
    """Return each column's level as float16, as it is stored; a dead column's is 0."""
    rows = np.flatnonzero(usable_rows).astype(np.int32)
    sums = device.zeros((raw.shape[1],), np.int32)
    device.column_sums(raw, device.upload(rows), sums)
    means = device.download(sums) / max(len(rows), 1)
    live = np.flatnonzero((means > DEAD_WITHIN_GREY) & (means < 255 - DEAD_WITHIN_GREY))
    profile = np.zeros(len(means), np.float16)
    if len(live):
        starts = np.arange(0, len(live), max(round(BIN_MM / across_mm), 1))
        counts = np.diff(starts, append=len(live))
        reach = LAMP_MEDIAN_MM // BIN_MM // 2
        bins = np.pad(np.add.reduceat(means[live], starts) / counts, reach, mode="symmetric")
        medians = np.partition(sliding_window_view(bins, 2 * reach + 1), reach)[:, reach]
        lamp = np.interp(np.arange(len(live)), starts + counts / 2, medians)
        profile[live] = np.clip(means[live], lamp * (1 - STRIPE_SHARE), lamp * (1 + STRIPE_SHARE))
    return profile


def column_gains(profile: Array) -> Array:
    return np.asarray(BALANCED_GREY / np.maximum(profile.astype(np.float32), 1), np.float32)
