"""Cuts centrelines to a frame's own lines, and measures their width in the grey image."""

import numpy as np

from crackline.optics import Scale
from crackline.road import Fragment, Frame, runs
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

PROFILE_REACH_MM = 44
SURROUND_FROM_MM = 28  # Clear of a 40 mm crack, even from somewhat off its centre.
VERTICES_PER_WIDTH = 4


def clip_to_rows(points_mm: Array, start_mm: float, stop_mm: float) -> list[Array]:
    """Return the parts of a polyline with y in [start, stop), ending exactly on those limits."""
    y = points_mm[:, 1]
    if start_mm <= y.min() and y.max() < stop_mm:
        return [points_mm]
    for limit in (start_mm, stop_mm):
        side = points_mm[:, 1] - limit
        before = np.flatnonzero(side[:-1] * side[1:] < 0)
        share = (side[before] / (side[before] - side[before + 1]))[:, None]
        crossings = points_mm[before] + share * (points_mm[before + 1] - points_mm[before])
        crossings[:, 1] = limit
        points_mm = np.insert(points_mm, before + 1, crossings, axis=0)
    middles = (points_mm[:-1, 1] + points_mm[1:, 1]) / 2
    return [points_mm[a : b + 1] for a, b in runs((middles >= start_mm) & (middles < stop_mm))]


@compiled
def _edge_mm(profile: Array, darkest: int, direction: int, level: float) -> float:
    """Return how far from its darkest point the profile rises through a level."""
    at = darkest
    while 0 < at < len(profile) - 1 and profile[at + direction] < level:
        at += direction
    if not 0 < at < len(profile) - 1:
        return float(abs(at - darkest))
    return float(
        abs(at - darkest) + (level - profile[at]) / (profile[at + direction] - profile[at])
    )


@compiled
def _width_mm(pixels: Array, centre: Array, along: Array, across: Array) -> float:
    """Return the dip's full width at half its depth. `along` and `across` are 1 mm, in pixels."""
    reach = PROFILE_REACH_MM
    profile = np.zeros(2 * reach + 1)
    for n in range(len(profile)):
        for shift in range(-2, 3):
            x = centre[0] + (n - reach) * across[0] + shift * along[0] + 0.5
            y = centre[1] + (n - reach) * across[1] + shift * along[1] + 0.5
            row, column = min(max(int(y), 0), len(pixels) - 1), max(int(x), 0)
            profile[n] += pixels[row, min(column, pixels.shape[1] - 1)]
    outer = reach - SURROUND_FROM_MM
    # The darker side, because the other may be a lane marking.
    surround = min(profile[:outer].mean(), profile[-outer:].mean())
    darkest = reach - 2 + int(profile[reach - 2 : reach + 3].argmin())
    if profile[darkest] >= surround:
        return 1.0  # A bright or invisible stretch: no more than a hairline can be claimed.
    level = (surround + profile[darkest]) / 2
    return _edge_mm(profile, darkest, -1, level) + _edge_mm(profile, darkest, 1, level)


@compiled
def _widths_mm(pixels: Array, points_px: Array, pitch_mm: Array) -> Array:
    last = len(points_px) - 1
    at = np.arange(min(VERTICES_PER_WIDTH, last) // 2, last + 1, VERTICES_PER_WIDTH)
    widths = np.empty(len(at))
    for n in range(len(at)):
        vertex = int(at[n])
        tangent = (points_px[min(vertex + 2, last)] - points_px[max(vertex - 2, 0)]) * pitch_mm
        tangent /= max(np.hypot(tangent[0], tangent[1]), 1e-9)
        normal = np.array([-tangent[1], tangent[0]])
        widths[n] = _width_mm(pixels, points_px[vertex], tangent / pitch_mm, normal / pitch_mm)
    result = np.empty(last + 1)
    for vertex in range(last + 1):  # The median of three, since one stone can spoil a profile.
        n = min(vertex // VERTICES_PER_WIDTH, len(at) - 1)
        a, b, c = widths[max(n - 1, 0)], widths[n], widths[min(n + 1, len(at) - 1)]
        result[vertex] = max(min(a, b), min(max(a, b), c))
    return result


def fragments_of(pieces_mm: list[list[Array]], frame: Frame, scale: Scale) -> list[Fragment]:
    start_mm = frame.first_line * scale.along_mm
    stop_mm = (frame.first_line + frame.lines) * scale.along_mm
    fragments = []
    for piece, polylines in enumerate(pieces_mm):
        for polyline in polylines:
            for part in clip_to_rows(polyline, start_mm, stop_mm):
                points_px = np.ascontiguousarray(scale.to_pixels(part, frame.top_line))
                # A lens may change the scale across the line.
                columns = scale.to_columns(part[:, 0].mean() + np.array([-0.5, 0.5]))
                pitch_mm = np.array([1 / (columns[1] - columns[0]), scale.along_mm])
                widths = _widths_mm(frame.pixels, points_px, pitch_mm)
                fragments.append(Fragment(piece, np.column_stack([part, widths])))
    return fragments
