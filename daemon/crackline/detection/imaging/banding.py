"""Finds the bands that a flickering or pulsed lamp lays across the road, and evens them out.

A straight transverse crack darkens whole lines too. It is told from the lamp by being deep, and
by not repeating.
"""

import cv2
import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

BLOCKS = 12  # Across the lane. A band is in all of them.
LEVEL_MM = 500  # Slower changes do not look like cracks, and the networks allow for them.
MIN_BANDING = 0.025  # As a share of the grey, as are all depths here.
SIGNIFICANT_SIGMAS = 4
REPEATS = 4  # Each way.
MIN_REPEATING_SHARE = 0.45  # Of the variance.
# A dip this deep is a crack, unless it repeats more closely than straight cracks ever do.
CRACK_DEPTH, MIN_CRACK_SPACING_MM = 0.5, 400
# No real crack is this faint and yet keeps to the same lines across a lane this wide.
LONE_DEPTHS, MAX_LONE_MM, MIN_LANE_MM = (0.12, 0.38), 32, 1500
EVEN_SHARE = 0.6  # A band's depth where it is faintest, over its median depth.


def _changes(grey: Array, along_mm: float) -> Array:
    """Return each line's log grey against its surroundings, in blocks, from least to most."""
    blocks = cv2.resize(grey, (min(BLOCKS, grey.shape[1]), len(grey)), interpolation=cv2.INTER_AREA)
    logs = np.log(blocks + 1)
    # OpenCV is far quicker at a long window along rows than down columns.
    window = (round(LEVEL_MM / along_mm) | 1, 1)
    level = cv2.blur(cv2.transpose(logs), window, borderType=cv2.BORDER_REFLECT).T
    return np.sort(logs - level, axis=1)


def _period(change: Array) -> float | None:
    """Return the lines after which the changes repeat best, if they do so three times or more."""
    count, deep = len(change), change.min() / 3
    # A lone crack must not drown the repeats.
    change = np.maximum(change, min(np.partition(change, count // 50)[count // 50], deep))
    size = cv2.getOptimalDFTSize(2 * count)
    power = np.abs(np.fft.rfft(change - change.mean(), size)) ** 2
    likeness = np.fft.irfft(power, size)[: count // 2]
    unlike = np.flatnonzero(likeness < 0)
    if not len(unlike) or unlike[0] >= len(likeness) - 2:
        return None
    lag = int(unlike[0] + likeness[unlike[0] : -1].argmax())
    before, peak, after = likeness[lag - 1 : lag + 2]
    if peak < MIN_REPEATING_SHARE * likeness[0] or 2 * peak <= before + after:
        return None
    return lag + float(np.clip((after - before) / (2 * (2 * peak - before - after)), -1, 1))


def _repeated(change: Array, period: float) -> Array:
    """Return what each line has in common with those a whole number of periods away."""
    lines = np.arange(len(change))
    shifts = period * np.arange(-REPEATS, REPEATS + 1)
    others = np.sort([np.interp(lines + s, lines, change, np.inf, np.inf) for s in shifts], axis=0)
    return np.asarray(others[np.isfinite(others).sum(axis=0) // 2, lines], np.float32)


def _lone_bands(changes: Array, along_mm: float) -> Array:
    """Return the depth of the faint, narrow dips that are in every block, and 0 elsewhere."""
    span = np.ones((round(MAX_LONE_MM / along_mm) | 1, 1), np.uint8)
    change = changes[:, changes.shape[1] // 2, None]
    level = cv2.morphologyEx(change, cv2.MORPH_CLOSE, span)
    dips, faintest = change - level, changes[:, -2, None] - level
    shallow, deep = np.log(1 - np.array(LONE_DEPTHS))
    lone = (dips < shallow) & (cv2.erode(dips, span) > deep) & (faintest < EVEN_SHARE * dips)
    return np.asarray((dips * lone)[:, 0])


def line_gains(grey: Array, usable_rows: Array, along_mm: float, width_mm: float) -> Array | None:
    """Return what evens out each line, from the grey of its strips. Even lines get None."""
    if not usable_rows.any() or grey.shape[1] < BLOCKS // 2:
        return None
    if not usable_rows.all():
        grey = np.where(usable_rows[:, None], grey, grey[usable_rows].mean(axis=0))
    changes = _changes(grey, along_mm)
    blocks = changes.shape[1]
    change = (changes[:, blocks // 2] + changes[:, (blocks - 1) // 2]) / 2
    change -= (middle := np.median(change))
    # What the pavement's own texture leaves in the median of the blocks.
    chance = np.median(changes[:, 3 * blocks // 4] - changes[:, blocks // 4]) / np.sqrt(blocks)
    least = max(MIN_BANDING, SIGNIFICANT_SIGMAS * chance)
    if np.abs(change).max() < 2 * least:
        return None
    expected = np.zeros_like(change)
    if period := _period(change):
        expected = _repeated(change, period)
        if period * along_mm > MIN_CRACK_SPACING_MM and expected.min() < np.log(1 - CRACK_DEPTH):
            expected[:] = 0
    jitter = 1.5 * np.median(np.abs(change - expected))
    near = cv2.erode(expected[:, None], np.ones((5, 1), np.uint8))[
        :, 0
    ]  # Edges fall between lines.
    lamp = change > near - SIGNIFICANT_SIGMAS * max(jitter, chance)
    lamp &= max(np.abs(expected).max(), 2 * jitter) > least
    bands = np.where(lamp, change, expected)
    if width_mm >= MIN_LANE_MM:
        bands += _lone_bands(changes - middle - bands[:, None], along_mm)
    return np.asarray(np.exp(-bands), np.float32) if bands.any() else None


@compiled
def evened(pixels: Array, gains: Array) -> Array:
    result = np.empty_like(pixels)
    for y in range(len(pixels)):
        line, out, gain = pixels[y], result[y], gains[y]
        for x in range(len(line)):
            out[x] = np.int32(min(np.float32(line[x]) * gain + np.float32(0.5), np.float32(255)))
    return result
