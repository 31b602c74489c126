"""Tells a sawn joint from a crack: it is straight, square to the road, and in concrete."""

import numpy as np

from crackline.optics import Scale
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

REACH_VERTICES = 32  # Some 100 mm each way, which is within a frame's margin.
# The centrelines of real cracks stray further than this from a line, in the mean square.
MAX_STRAY_MM = 1.15
MAX_SKEW_DEG = 10
BAND_MM, STROKE_MM, GROOVE_MM = 96, 64, 4
# Brushed concrete gives 1.15 to 1.6, and asphalt 0.8 to 1.1.
MIN_BRUSHING = 1.15


@compiled
def sawn(points_mm: Array) -> Array:
    """Return which vertices lie on a straight line along or across the road."""
    count = len(points_mm)
    found, sums = np.zeros(count, np.bool_), np.zeros((count + 1, 5))
    for n in range(count):
        x, y = points_mm[n, 0] - points_mm[0, 0], points_mm[n, 1] - points_mm[0, 1]
        for k, term in enumerate((x, y, x * x, y * y, x * y)):
            sums[n + 1, k] = sums[n, k] + term
    for n in range(count if count > REACH_VERTICES else 0):
        start, stop = max(n - REACH_VERTICES, 0), min(n + REACH_VERTICES + 1, count)
        x, y, xx, yy, xy = (sums[stop] - sums[start]) / (stop - start)
        xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
        stray_mm2 = (xx + yy - np.hypot(xx - yy, 2 * xy)) / 2
        skew_deg = np.degrees(np.arctan2(abs(2 * xy), abs(xx - yy))) / 2
        found[n] = stray_mm2 < MAX_STRAY_MM**2 and skew_deg < MAX_SKEW_DEG
    return found


def _grooves(grey: Array, stroke_px: int, lag_px: int) -> float:
    """Return how much short strokes along the rows differ from those a few rows on."""
    strokes = grey[:, : grey.shape[1] // stroke_px * stroke_px].reshape(len(grey), -1, stroke_px)
    means = strokes.mean(axis=2, dtype=np.float32)
    # The median takes no notice of a joint or a crack.
    return float(np.median(np.abs(means[lag_px:] - means[:-lag_px])))


def is_brushed(pixels: Array, scale: Scale, row: int) -> bool:
    """Whether the road around a row has the grooves across it that concrete is finished with."""
    reach = round(BAND_MM / scale.along_mm)
    band = pixels[max(row - reach, 0) : row + reach]
    stroke_px = [round(STROKE_MM / mm) for mm in (scale.along_mm, scale.across_mm)]
    lag_px = [max(round(GROOVE_MM / mm), 1) for mm in (scale.along_mm, scale.across_mm)]
    if len(band) < stroke_px[0] or band.shape[1] < stroke_px[1]:
        return False
    across = _grooves(band, stroke_px[1], lag_px[0])
    return across > MIN_BRUSHING * _grooves(band.T, stroke_px[0], lag_px[1])
