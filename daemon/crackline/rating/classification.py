"""Gives each step of a crack its type, following AASHTO R 85, and its severity."""

from dataclasses import dataclass

import numpy as np
import shapely

from crackline.core.arrays import changes
from crackline.rating.legs import find_legs
from crackline.rating.neighbours import apart, nearest, ranks
from crackline.rating.outlines import NO_OUTLINES, Outlines
from crackline.rating.patterns import pattern_areas_mm2
from crackline.rating.steps import NOT_GIVEN, Steps
from crackline.rating.whole_cracks import broken_transverse, in_patterns, lowest_linked
from crackline.survey.rating_settings import TYPES, RatingSettings
from crackline_kernels.array import Array

LONGITUDINAL, TRANSVERSE, PATTERN, OTHER = range(len(TYPES))
# Severity follows a long crack's width, but not the noise of single measurements.
SEVERITY_OVER_MM = 1000.0
_SLACK = 1e-3  # Vertices are 32-bit, and a crack exactly at a limit is within it.


@dataclass(frozen=True)
class TypedSteps(Steps):
    type: Array  # An index into TYPES.
    local_width_mm: Array  # The mean over a metre or so, which gives its severity.
    severity: Array  # An index into SEVERITIES.
    area_mm2: Array  # Its share of a patch of pattern cracking.
    in_pattern_area: Array  # Then sections count the area by its outline, and not by its steps.
    whole: Array  # Steps of one type that share this are one crack, unless it breaks off.
    reach_mm: Array  # It does not break off before this.


def _by_direction(chords: Array, settings: RatingSettings) -> Array:
    turn_deg = np.degrees(np.arctan2(np.abs(chords.real), np.abs(chords.imag)))
    along = turn_deg <= settings.longitudinal_within_deg + _SLACK
    across = 90 - turn_deg <= settings.transverse_within_deg + _SLACK
    return np.select([along, across], [LONGITUDINAL, TRANSVERSE], OTHER)


def _adopt(steps: Steps, types: Array, leg: Array, short: Array, reach_mm: float) -> None:
    """Give a short branch or jog the type of the nearest longer part of the same crack."""
    crack = ranks(steps.crack_id)
    mixed = ((np.bincount(crack, short) > 0) & (np.bincount(crack, ~short) > 0))[crack]
    orphans, parents = np.flatnonzero(short & mixed), np.flatnonzero(~short & mixed)
    if not len(orphans):
        return
    _, first, sibling = np.unique(leg[orphans], return_index=True, return_inverse=True)
    places = apart(steps.middle, crack)
    asking, found = nearest(places[orphans[first]], places[parents], reach_mm)
    adopted = np.full(len(first), OTHER)
    adopted[asking] = types[parents[found]]
    types[orphans] = adopted[sibling]


def _overrule(steps: Steps, types: Array, area_mm2: Array) -> None:
    """Give steps a reviewer's type. What becomes pattern cracking has the area of its outline."""
    changed = np.flatnonzero((steps.given_type != NOT_GIVEN) & (steps.given_type != types))
    types[changed], area_mm2[changed] = steps.given_type[changed], 0
    for crack_id in np.unique(steps.crack_id[changed[types[changed] == PATTERN]]):
        own = (steps.crack_id == crack_id) & (steps.given_type == PATTERN)
        ends = np.append(steps.start[own], steps.stop[own])
        outline = shapely.MultiPoint(np.column_stack([ends.real, ends.imag])).convex_hull
        area_mm2[own] = outline.area * steps.length_mm[own] / steps.length_mm[own].sum()


def _local_widths_mm(length_mm: Array, width_mm: Array, leg: Array) -> Array:
    """Return mean widths over equal parts of each leg. The steps are in order along their legs."""
    leg_mm = np.bincount(leg, length_mm)
    along_mm = np.cumsum(length_mm) - length_mm / 2 - (np.cumsum(leg_mm) - leg_mm)[leg]
    part_mm = leg_mm / np.ceil(leg_mm / SEVERITY_OVER_MM - _SLACK).clip(1)
    part = np.cumsum(changes(leg, np.floor(along_mm / part_mm[leg]))) - 1
    means_mm = np.bincount(part, length_mm * width_mm) / np.bincount(part, length_mm)
    return np.asarray(means_mm[part])


def classify(
    steps: Steps, settings: RatingSettings, outlines: Outlines = NO_OUTLINES, bridge: bool = False
) -> TypedSteps:
    """Types near the ends of what is given lack their context, so give a margin.

    With `bridge`, a transverse crack is followed across short breaks.
    """
    if not len(steps):
        none, no_mm = np.zeros(0, int), np.zeros(0)
        return TypedSteps(*(*vars(steps).values(), none, no_mm, none, no_mm, none > 0, none, no_mm))
    order, leg_in_order, chords = find_legs(steps)
    leg, width_mm = np.empty(len(steps), int), np.empty(len(steps))
    leg[order] = leg_in_order
    width_mm[order] = _local_widths_mm(steps.length_mm[order], steps.width_mm[order], leg_in_order)

    patterns, least_mm = outlines.of("pattern"), 1000 * settings.min_typed_length_m
    area_mm2 = pattern_areas_mm2(steps, settings, patterns)
    inside, area_ids, shares_mm2, ends_mm = in_patterns(steps, patterns)
    outlined, reach_mm = np.zeros(len(steps), bool), np.zeros(len(steps))
    outlined[inside], area_mm2[inside], reach_mm[inside] = True, shares_mm2, ends_mm
    free = area_mm2 == 0
    short_leg = np.bincount(leg, steps.length_mm * free) < least_mm - _SLACK
    of_leg = np.where(short_leg, OTHER, _by_direction(chords, settings))
    short, types = free & short_leg[leg], np.where(free, of_leg[leg], PATTERN)
    scraps = short & (np.abs(chords.real) >= np.abs(chords.imag))[leg]
    joined, pairs = broken_transverse(
        steps, leg, (scraps | (types == TRANSVERSE)) & bridge, settings
    )
    types[joined] = TRANSVERSE
    _adopt(steps, types, leg, short & ~joined, 2 * least_mm)
    _overrule(steps, types, area_mm2)

    whole = steps.crack_id.copy()
    # An area's id comes before any crack's, since it is the same wherever a chunk begins.
    to_areas = np.array([steps.crack_id[inside], area_ids - 2**62])
    for kind, links in ((TRANSVERSE, pairs), (PATTERN, to_areas)):
        if links.size:
            whole[types == kind] = lowest_linked(whole[types == kind], *links)
    reach_mm *= types == PATTERN
    typed = (types, width_mm, settings.severities_of(width_mm), area_mm2, outlined, whole, reach_mm)
    return TypedSteps(*[*vars(steps).values(), *typed])
