"""Tells a sawn joint from a crack: it is straight, square to the road, and in concrete."""

import cv2
import numpy as np

from crackline.detection.markings import cell_means
from crackline.optics import Scale
from crackline_kernels.array import Array
from crackline_kernels.balance import column_sums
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


def _grooves(strokes: Array, pitch_mm: float) -> float:
    """Return how much each stroke's grey differs from that of the one a groove further on."""
    lag = max(round(GROOVE_MM / pitch_mm), 1)
    changes = np.abs(strokes[lag:] - strokes[:-lag]).ravel()
    # The median takes no notice of a joint or a crack.
    return float(np.partition(changes, len(changes) // 2)[len(changes) // 2])


def is_brushed(pixels: Array, scale: Scale, row: int) -> bool:
    """Whether the road around a row has the grooves across it that concrete is finished with."""
    reach = round(BAND_MM / scale.along_mm)
    band = pixels[max(row - reach, 0) : max(row + reach, 0)]
    lines, columns = (round(STROKE_MM / mm) for mm in (scale.along_mm, scale.across_mm))
    if len(band) < lines or band.shape[1] < columns:
        return False
    rows = np.arange(len(band), dtype=np.int32)
    across = cell_means(band, rows, np.arange(0, band.shape[1] + 1, columns))
    # Lines that are finer than the columns have more grain, which would pass for grooves.
    across = cv2.blur(across, (1, max(round(scale.across_mm / scale.along_mm), 1)))
    along = np.zeros((len(band) // lines, band.shape[1]), np.int32)
    for n, sums in enumerate(along):
        column_sums(band, rows[n * lines :][:lines], sums)
    along_grey = _grooves(along.T, scale.across_mm) / lines
    return _grooves(across, scale.along_mm) > MIN_BRUSHING * along_grey
