"""Reads what was found on the road as the standard's distresses, each thing as only one of them.

A patch comes first, then an outlined pattern, then blocks, then other pattern cracking. What is
left is measured by its length.
"""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from crackline.core.arrays import ratio
from crackline.rating.classification import PATTERN, TRANSVERSE, TypedSteps
from crackline.rating.lane_edges import LaneEdges
from crackline.rating.outlines import Outlines
from crackline.rating.pci.blocks import find_blocks
from crackline.rating.rated_lane import Found
from crackline.survey.rating_settings import ASTM_BANDS_MM, band_of_width
from crackline_kernels.array import Array


@dataclass(frozen=True)
class Distress:
    code: int
    name: str
    kind: str  # Of its quantity.

    @property
    def dimensions(self) -> int:
        return ("count", "length", "area").index(self.kind)


DISTRESSES = (
    Distress(1, "alligator cracking", "area"),
    Distress(3, "block cracking", "area"),
    Distress(7, "edge cracking", "length"),
    Distress(10, "longitudinal and transverse cracking", "length"),
    Distress(11, "patching", "area"),
    Distress(13, "potholes", "count"),
)
ALLIGATOR, BLOCK, EDGE, LINEAR, PATCH, POTHOLE = range(len(DISTRESSES))
LOW, MEDIUM, HIGH = range(3)
EDGE_WITHIN_MM = 600.0
# The standard describes an area's severity in words. These stand in for them: for medium and for
# high, the least metres of crack in each square metre, and the least severity of those cracks.
NETWORK_M_M2 = 3.0  # As in closed pieces of two thirds of a metre.
_AREA_RULES = {
    ALLIGATOR: ((NETWORK_M_M2, LOW), (NETWORK_M_M2, MEDIUM)),
    BLOCK: ((0.3, MEDIUM), (0.3, HIGH)),
    PATCH: ((0.5, LOW), (NETWORK_M_M2, LOW)),
}
POTHOLE_MM2 = 0.5e6  # A large one counts once for each of these.


@dataclass(frozen=True)
class Reading:
    """A chunk's open and sealed steps, and the outlines that are measured as they stand."""

    steps: TypedSteps
    # These have two rows. The second reads the cracks between blocks as lines.
    distress: Array
    severity: Array
    quantity: Array  # Metres or square metres; 0 within one of the outlines.
    outlines: list[tuple[int, int, Outlines]]  # Each with its distress and its severity.


def _area_severities(
    distress: int, area_of: Array, length_mm: Array, severity: Array, areas_mm2: Array
) -> Array:
    """`area_of` gives each length's area, or -1. More cracking never makes an area less severe."""
    severities = np.full(len(areas_mm2), LOW)
    for level, (least_m_m2, least) in enumerate(_AREA_RULES[distress], MEDIUM):
        own = (area_of >= 0) & (severity >= least)
        total_mm = np.bincount(area_of[own], length_mm[own], len(areas_mm2))
        severities[1000 * total_mm >= least_m_m2 * areas_mm2] = level
    return severities


def _outside(patterns: Outlines, patches: Outlines) -> tuple[Outlines, Array]:
    """Return the patterns less the patches, and how much of each patch is patterned."""
    shapes, shared_mm2 = patterns.shape.copy(), np.zeros(len(patches))
    for pattern, patch in shapely.STRtree(patches.shape).query(shapes, "intersects").T:
        rest = shapes[pattern].difference(patches.shape[patch])
        shared_mm2[patch] += shapes[pattern].area - rest.area
        shapes[pattern] = rest
    return replace(patterns, shape=shapes)[shapely.area(shapes) > 0], shared_mm2


def _by_severity(
    distress: int, outlines: Outlines, severities: Array
) -> list[tuple[int, int, Outlines]]:
    return [(distress, each, outlines[severities == each]) for each in np.unique(severities)]


def _outlined(
    found: Found, steps: TypedSteps, severity: Array
) -> tuple[list[tuple[int, int, Outlines]], Array]:
    """Return the patches and the outlined patterns, and flag the steps that are in either."""
    if not found.outlines.of("patch", "pattern"):
        return [], steps.in_pattern_area
    patches, middle = found.outlines.of("patch"), steps.middle
    patterns, patterned_mm2 = _outside(found.outlines.of("pattern"), patches)
    patch_of, pattern_of = patches.containing(middle), patterns.containing(middle)
    # A pattern in a patch is a network there, whether or not its cracks were traced.
    of_patches = _area_severities(
        PATCH,
        np.append(patch_of, np.arange(len(patches))),
        np.append(steps.length_mm, patterned_mm2 * NETWORK_M_M2 / 1000),
        np.append(severity, np.full(len(patches), LOW)),
        shapely.area(patches.shape),
    )
    of_patterns = _area_severities(
        ALLIGATOR, pattern_of, steps.length_mm, severity, shapely.area(patterns.shape)
    )
    outlines = _by_severity(PATCH, patches, of_patches)
    outlines += _by_severity(ALLIGATOR, patterns, of_patterns)
    return outlines, (patch_of >= 0) | steps.in_pattern_area


def read_distresses(found: Found, lane: LaneEdges) -> Reading:
    steps = found.lines["crack"] + found.lines["sealed"]
    is_open, middle = np.arange(len(steps)) < len(found.lines["crack"]), steps.middle
    severity = band_of_width(ASTM_BANDS_MM, steps.local_width_mm) * is_open
    outlines, outlined = _outlined(found, steps, severity)

    verge = found.outlines.of("verge")
    by_verge = replace(verge, shape=shapely.buffer(verge.shape, EDGE_WITHIN_MM))
    at_edge = (by_verge.containing(middle) >= 0) & (steps.type != TRANSVERSE)
    distress, quantity = np.where(at_edge, EDGE, LINEAR), steps.length_mm / 1000 * ~outlined
    as_lines = distress.copy(), severity.copy(), quantity.copy()

    patterned = is_open & (steps.type == PATTERN)
    free = ~outlined & ~(patterned & (steps.given_type == PATTERN))
    block_of, free_count = np.full(len(steps), -1), free.sum()
    numbers, blocks_mm2 = find_blocks(np.append(middle[free], found.beyond), lane)
    block_of[free] = numbers[:free_count]
    own, all_steps = (
        np.bincount(n + 1, None, len(blocks_mm2) + 1)[1:] for n in (block_of, numbers)
    )
    blocks_mm2 = blocks_mm2 * own / all_steps.clip(1)  # The chunk's share of each.

    patterned &= ~outlined & (block_of < 0)
    mesh_of = np.full(len(steps), -1)
    mesh_of[patterned] = np.unique(steps.whole[patterned], return_inverse=True)[1]
    meshes_mm2 = np.bincount(mesh_of[patterned], steps.area_mm2[patterned])
    for kind, area_of, areas_mm2 in (
        (BLOCK, block_of, blocks_mm2),
        (ALLIGATOR, mesh_of, meshes_mm2),
    ):
        severities = _area_severities(kind, area_of, steps.length_mm, severity, areas_mm2)
        inside = area_of >= 0
        area, length_mm = area_of[inside], steps.length_mm[inside]
        per_mm = ratio(areas_mm2, np.bincount(area, length_mm, len(areas_mm2)))
        distress[inside], severity[inside] = kind, severities[area]
        quantity[inside] = per_mm[area] * length_mm / 1e6
    distress, severity, quantity = (
        np.array([read, np.where(block_of >= 0, as_line, read)])
        for read, as_line in zip((distress, severity, quantity), as_lines, strict=True)
    )
    return Reading(steps, distress, severity, quantity, outlines)


def pothole_counts(shapes: Array) -> Array:
    """Return how many potholes each counts as."""
    return np.asarray(np.maximum(shapely.area(shapes) / POTHOLE_MM2, 1))
