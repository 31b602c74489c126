"""Finds manhole and valve covers: a true circle with something other than road inside it."""

import numpy as np

from crackline.optics import Scale
from crackline.road import Frame, path_length
from crackline_kernels.array import Array

MIN_RADIUS_MM, MAX_RADIUS_MM = 75, 500
MIN_ARC_DEG = 80  # As much as shows in a frame's margin.
MAX_STRAY_MM, MAX_STRAY_SHARE = 1.0, 0.012  # From the circle: a fixed part, and one of its radius.
BESIDE_MM = np.arange(24, 70, 3.0)
OTHER_GREY_RATIO, OTHER_TEXTURE_RATIO = 1.15, 1.4
RIM_MM = 40


def _circle(points: Array) -> tuple[complex, float]:
    """Return the centre and radius that fit points best, all as x + iy."""
    offsets = points - points.mean()
    terms = np.column_stack([2 * offsets.real, 2 * offsets.imag, np.ones(len(points))])
    x, y, rest = np.linalg.lstsq(terms, np.abs(offsets) ** 2, rcond=None)[0]
    return points.mean() + complex(x, y), float(np.sqrt(rest + x * x + y * y))


def _surface(points: Array, frame: Frame, scale: Scale) -> Array:
    """Return the mean grey at some points, and its spread as a share of that."""
    points_px = scale.to_pixels(np.column_stack([points.real, points.imag]), frame.top_line)
    columns, rows = np.rint(points_px).astype(int).T
    grey = (
        frame.pixels.take(np.ravel_multi_index((rows, columns), frame.pixels.shape, "clip")) + 1.0
    )
    return np.array([grey.mean(), (grey.std() + 1) / grey.mean()])


def cover_of(polyline_mm: Array, frame: Frame, scale: Scale) -> tuple[complex, float] | None:
    """If a polyline is a cover's rim, return the centre and the radius that takes in its frame."""
    length_mm, least_rad = path_length(polyline_mm), np.radians(MIN_ARC_DEG)
    points = polyline_mm[:, 0] + 1j * polyline_mm[:, 1]
    # An arc is longer than its chord by a known share, which spares most cracks the fit.
    chord_mm = length_mm * np.sinc(least_rad / 2 / np.pi)
    if length_mm < MIN_RADIUS_MM * least_rad or abs(points[-1] - points[0]) > chord_mm:
        return None
    centre, radius_mm = _circle(points)
    outwards = points - centre
    if (
        not MIN_RADIUS_MM <= radius_mm <= MAX_RADIUS_MM
        or np.ptp(np.unwrap(np.angle(outwards))) < least_rad
        or np.abs(outwards).std() > MAX_STRAY_MM + MAX_STRAY_SHARE * radius_mm
    ):
        return None
    beside = np.outer(outwards / np.abs(outwards), BESIDE_MM)
    inside, outside = (
        _surface((points[:, None] + s * beside).ravel(), frame, scale) for s in (-1, 1)
    )
    ratios = np.maximum(inside / outside, outside / inside)
    return (
        (centre, radius_mm + RIM_MM)
        if (ratios > (OTHER_GREY_RATIO, OTHER_TEXTURE_RATIO)).any()
        else None
    )
