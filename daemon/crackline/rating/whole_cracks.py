"""Finds the separate networks that an engineer would take for one crack."""

import math

import numpy as np
import shapely
from scipy.spatial import KDTree

from crackline.core.arrays import ratio
from crackline.rating.neighbours import components
from crackline.rating.outlines import Outlines
from crackline.rating.steps import Steps
from crackline.survey.rating_settings import RatingSettings
from crackline_kernels.array import Array

MAX_BREAK_ACROSS_MM, MAX_BREAK_ALONG_MM = 200.0, 100.0  # In a transverse crack.
MAX_OVERLAP_MM = 50.0
MIN_CRACKED_SHARE = 0.5  # Of its span, so that a row of specks is not a crack.


def lowest_linked(ids: Array, one: Array, other: Array) -> Array:
    """Return, for each id, the lowest that these pairs of ids link it to."""
    known = np.unique(np.concatenate([ids, one, other]))
    component = components(len(known), *known.searchsorted([one, other]))
    first = np.unique(component, return_index=True)[1]
    return np.asarray(known[first[component[known.searchsorted(ids)]]])


def broken_transverse(
    steps: Steps, leg: Array, wanted: Array, settings: RatingSettings
) -> tuple[Array, Array]:
    """Find the `wanted` legs that lie end to end, and make a transverse crack together.

    Return a flag for each step of those, and two rows of the ids of the networks that meet.
    """
    own = np.flatnonzero(wanted)
    if not len(own):
        return wanted, np.zeros((2, 0), np.int64)
    _, first, part = np.unique(leg[own], return_index=True, return_inverse=True)
    tips = np.append(steps.start[own], steps.stop[own])
    left, right = _ends_across(tips, tips, np.tile(part, 2))
    trees = (KDTree(np.column_stack([at.real, at.imag])) for at in (right, left))
    near = KDTree.sparse_distance_matrix(*trees, MAX_BREAK_ACROSS_MM, output_type="ndarray")
    one, other = near["i"], near["j"]
    gap = left[other] - right[one]
    in_line = (gap.real >= -MAX_OVERLAP_MM) & (np.abs(gap.imag) <= MAX_BREAK_ALONG_MM)
    in_line &= left.real[other] > left.real[one]
    one, other = one[in_line], other[in_line]

    whole = components(len(left), one, other)
    span = np.subtract(*_ends_across(left, right, whole)[::-1])
    length_mm = np.bincount(whole[part], steps.length_mm[own])
    good = np.abs(span.imag) <= math.tan(math.radians(settings.transverse_within_deg)) * span.real
    good &= length_mm >= np.maximum(
        1000 * settings.min_typed_length_m, MIN_CRACKED_SHARE * span.real
    )
    good &= np.bincount(whole) > 1
    joined = np.zeros(len(steps), bool)
    joined[own] = good[whole[part]]
    return joined, steps.crack_id[own[first]][np.array([one, other])[:, good[whole[one]]]]


def _ends_across(lefts: Array, rights: Array, owner: Array) -> tuple[Array, Array]:
    """Return each owner's leftmost and rightmost place."""
    counts = np.bincount(owner)
    stops = np.cumsum(counts)
    left = lefts[np.lexsort([lefts.real, owner])[stops - counts]]
    return left, rights[np.lexsort([rights.real, owner])[stops - 1]]


def in_patterns(steps: Steps, patterns: Outlines) -> tuple[Array, Array, Array, Array]:
    """Return the steps that are in pattern areas and, for each, three things about its area.

    Those are the area's id, the step's share of it by length, and where along the road it ends.
    """
    if not patterns:
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0)
    outline = patterns.containing(steps.middle)
    inside = np.flatnonzero(outline >= 0)
    ids, feature = np.unique(patterns.feature_id, return_inverse=True)
    own, length_mm, end_mm = feature[outline[inside]], steps.length_mm[inside], np.zeros(len(ids))
    np.maximum.at(end_mm, feature, patterns.ends_mm[:, 1])
    area_mm2 = np.bincount(feature, shapely.area(patterns.shape))
    per_mm = ratio(area_mm2, np.bincount(own, length_mm, len(ids)))
    return inside, ids[own], per_mm[own] * length_mm, end_mm[own]
