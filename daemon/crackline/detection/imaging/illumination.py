"""The illumination profile: the grey level that sound pavement has in each column."""

from collections.abc import Callable

import cv2
import numpy as np

from crackline.core.optics import FlatField, Scale
from crackline_kernels.array import Array, DeviceArray
from crackline_kernels.compiled import compiled
from crackline_kernels.workspace import Device

BALANCED_GREY = 128.0
# A median this wide follows the lamp, but neither a crack nor a lane marking.
LAMP_MEDIAN_MM = 400
BIN_MM = 8
# A column's own mean counts only this far, which covers a sensor's stripes and spares a crack.
STRIPE_SHARE = 0.06
STRONG_STRIPES_SHARE = 0.025  # The median step between columns. The networks are trained up to it.
DEAD_WITHIN_GREY = 1  # Even the darkest crack is not this black along a whole frame.
# Nor does a crack keep this far below black in the same columns for this long.
COVERED_SHARE, MIN_COVERED_MM = 0.6, 900
DIRT_MM = (5, 21)  # Its least width, and that with both of its edges.


@compiled
def _running_medians(values: Array, size: int) -> Array:
    """Return the median of each `size` values in a row, by keeping them in order."""
    ordered, medians = np.full(size, np.inf), np.empty(len(values) - size + 1)
    for n, value in enumerate(values):
        at, leaving = 0, values[n - size] if n >= size else np.inf
        while at < size - 1 and ordered[at] != leaving:
            at += 1
        while at < size - 1 and ordered[at + 1] < value:
            ordered[at], at = ordered[at + 1], at + 1
        while at and ordered[at - 1] > value:
            ordered[at], at = ordered[at - 1], at - 1
        ordered[at] = value
        medians[max(n - size + 1, 0)] = ordered[size // 2]
    return medians


def _lamp(means: Array, across_mm: float) -> Array:
    starts = np.arange(0, len(means), max(round(BIN_MM / across_mm), 1))
    counts = np.diff(starts, append=len(means))
    reach = LAMP_MEDIAN_MM // BIN_MM // 2
    bins = np.pad(np.add.reduceat(means, starts) / counts, reach + 1, mode="symmetric")
    medians = _running_medians(bins, 2 * reach + 1)
    # Interpolating would blur a shadow's edge, and leave a dark line beside it. Within the range
    # of the nearest medians, a column's own mean is the better guide.
    nearest = np.stack([medians[:-2], medians[1:-1], medians[2:]])
    return np.asarray(np.clip(means, nearest.min(0).repeat(counts), nearest.max(0).repeat(counts)))


def column_sums(device: Device, raw: DeviceArray, rows: Array) -> Callable[[], Array]:
    """Start the device on the sums over some rows. The result waits for it."""
    sums = device.zeros((raw.shape[1],), np.int32)
    device.column_sums(raw, device.table(np.flatnonzero(rows).astype(np.int32)), sums)
    return device.fetch(sums)


class Illumination:
    """Applies the flat field, if there is one, and then balances what unevenness remains."""

    def __init__(self, flat_field: FlatField | None, scale: Scale, black_grey: float) -> None:
        self._across_mm, self._along_mm = scale.across_mm, scale.along_mm
        self._black_grey = black_grey
        self._darks = np.array(flat_field.darks if flat_field else 0, np.float32)
        self._gains = np.array(flat_field.gains if flat_field else 1, np.float32)

    def profile(self, sums: Array, lines: int) -> Array:
        """Return each column's level as float16, as it is stored. A dead or unlit column's is 0."""
        means = sums / max(lines, 1)
        live = (means > DEAD_WITHIN_GREY) & (means < 255 - DEAD_WITHIN_GREY) & (self._gains > 0)
        black = np.pad(means < self._black_grey, 1)
        live &= ~black[1:-1] | black[:-2] | black[2:]  # Nor is a hairline black at all.
        live &= ~self._covered(means, lines)
        means = (means - self._darks) * self._gains
        lamp = _lamp(means, self._across_mm)
        levels = np.clip(means, lamp * (1 - STRIPE_SHARE), lamp * (1 + STRIPE_SHARE))
        return np.asarray(levels * (live & (lamp >= self._black_grey)), np.float16)

    def _covered(self, means: Array, lines: int) -> Array:
        """Return the columns behind dirt on the lens, with its soft edges."""
        black = means < self._black_grey * COVERED_SHARE
        if lines * self._along_mm < MIN_COVERED_MM or not black.any():
            return np.zeros_like(black)
        least, reach = (np.ones((1, round(mm / self._across_mm) | 1), np.uint8) for mm in DIRT_MM)
        return np.asarray(cv2.dilate(cv2.erode(black[None].view(np.uint8), least), reach)[0] > 0)

    def darks_and_gains(self, profile: Array, always: bool) -> tuple[Array, Array]:
        """Return what balances each column: to 128 if `always`, or if the stripes are strong.

        Otherwise the networks' local level does that job. It is fixed to the road, whereas the
        profile's noise would tip faint cracks in or out according to where frames are cut.
        """
        levels, gains = np.maximum(profile.astype(np.float32), 1), self._gains
        steps = np.diff(np.log(levels[profile > 0]))
        if always or (len(steps) and np.median(np.abs(steps)) > STRONG_STRIPES_SHARE):
            gains = gains * BALANCED_GREY / levels
        return np.full(len(profile), self._darks), np.full(len(profile), gains, np.float32)
