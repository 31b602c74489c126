"""How well focused the pavement is, from how its grey changes across the line."""

import cv2
import numpy as np

from crackline.detection.markings import PAINT_RATIO
from crackline.optics import Scale
from crackline.road import Frame
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

MIN_SHARPNESS = 0.55  # A Gaussian blur of 1.2 mm, past which hairline cracks are lost.
# The coarse change counts between these shares of the grey. Below, there is no texture to judge
# by; above, the stones are large, and fine detail that strong is enough.
COARSE_SHARES = (0.015, 0.09)
SAMPLING_ERROR_SHARE = 0.1  # Of the change over 1 mm. A smaller difference may be chance.
MAX_NOISE_GREY = 4  # Grain that is stronger than a sensor's noise is the road's.
ROW_MM, SAMPLE_EVERY_MM = 32, 8
WINDOW_CELLS = (4, 5)  # No longer than a margin.


@compiled
def _add_strip(line: Array, start: int, stop: int, lag: int, sums: Array) -> None:
    grey = one = two = four = np.int32(0)
    near, further, furthest = line[lag:], line[2 * lag :], line[4 * lag :]
    for x in range(np.uint64(start), np.uint64(stop)):  # Unsigned, so that it vectorises.
        here = np.int16(line[x])
        a, b, c = (
            np.int16(near[x] - here),
            np.int16(further[x] - here),
            np.int16(furthest[x] - here),
        )
        grey, one = np.int32(grey + here), np.int32(one + a * a)
        two, four = np.int32(two + b * b), np.int32(four + c * c)
    sums[0] += stop - start
    for k, total in enumerate((grey, one, two, four)):
        sums[k + 1] += total


@compiled
def _cell_sums(pixels: Array, rows: Array, cells: Array, lit: Array, lag: int) -> Array:
    """Return each cell's count of pixels, their grey, and its squared change over 1, 2, 4 lags."""
    width, strips = pixels.shape[1], lit.shape[1]
    sums, edges = np.zeros((cells[-1] + 1, strips, 5)), np.arange(strips + 1) * width // strips
    edges = np.minimum(edges, max(width - 4 * lag, 0))
    for n in range(len(rows)):
        line = pixels[rows[n]]
        for strip in range(strips):
            if lit[n, strip]:
                _add_strip(line, edges[strip], edges[strip + 1], lag, sums[cells[n], strip])
    return sums


def lag_px(mm_per_px: float) -> int:
    """Texture is judged over a millimetre, or over a pixel if that is more."""
    return max(round(1 / mm_per_px), 1)


def _sharpness(sums: Array) -> Array:
    grey, one, two, four = np.moveaxis(sums[..., 1:] / np.maximum(sums[..., :1], 1), -1, 0)
    # Noise adds the same at every lag, so it drops out of the differences.
    grain = np.maximum((4 * one - two) / 3 - 2 * MAX_NOISE_GREY**2, 0)
    least, most = ((share * np.maximum(grey, 1)) ** 2 for share in COARSE_SHARES)
    coarse = np.maximum(np.clip(four - two, least, most), SAMPLING_ERROR_SHARE * one)
    return np.asarray(np.maximum(two - one + grain / 2, 0) / coarse)


def sharpness(patch: Array, across_mm: float) -> float:
    """Return how much the grey's squared change grows from 1 to 2 mm, over that from 2 to 4 mm.

    It takes little notice of brightness or of sensor noise. Sharp pavement at 1 mm a pixel gives
    from 1.5 to 10, and it falls to 0.25 and below as the focus is lost.
    """
    rows = np.arange(len(patch))
    lit = np.ones((len(patch), 1), bool)
    sums = _cell_sums(np.ascontiguousarray(patch, np.uint8), rows, 0 * rows, lit, lag_px(across_mm))
    return float(_sharpness(sums)[0, 0])


def _windows(cells: Array) -> Array:
    down, across = WINDOW_CELLS
    rows = np.asarray(sum(cells[n : len(cells) + 1 - down + n] for n in range(down)))
    return np.asarray(sum(rows[:, n : cells.shape[1] + 1 - across + n] for n in range(across)))


def blurred_strips(frame: Frame, scale: Scale, lit: Array) -> Array:
    """Return which strips of each line are out of focus, judging by those that are `lit`."""
    lines = frame.top_line + np.arange(len(lit))
    cells = (lines * scale.along_mm // ROW_MM).astype(int)  # Fixed to the road.
    cells -= cells[0]
    rows = np.flatnonzero(lines % max(round(SAMPLE_EVERY_MM / scale.along_mm), 1) == 0)
    down, across = WINDOW_CELLS
    if not len(rows) or cells[rows[-1]] + 1 < down or lit.shape[1] < across:
        return np.zeros(lit.shape, bool)
    sums = _cell_sums(frame.pixels, rows, cells[rows], lit[rows], lag_px(scale.across_mm))
    grey = sums[..., 1] / np.maximum(sums[..., 0], 1)
    # Paint and kerbs are smooth even in focus.
    unfit = (grey == 0) | (grey > PAINT_RATIO * np.median(grey, axis=1, keepdims=True))
    soft = (_sharpness(_windows(sums)) < MIN_SHARPNESS) & (_windows(unfit) == 0)
    # Every cell of a soft window counts, or a blurred patch would lose its rim.
    soft = np.pad(soft, ((0, down), (0, across - 1))).view(np.uint8)
    soft = cv2.dilate(soft, np.ones(WINDOW_CELLS, np.uint8), anchor=(across - 1, down - 1))
    return np.asarray(soft.view(bool)[cells])
