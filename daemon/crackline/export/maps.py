"""Crack maps, which are seen along the lane."""

import math
from collections.abc import Callable
from functools import reduce
from itertools import product
from operator import add

import numpy as np
import shapely
from markupsafe import Markup

from crackline.core.arrays import changes
from crackline.core.road import AreaKind, LineKind
from crackline.export import svg
from crackline.export.findings import RatedSections
from crackline.rating.areas import Areas, unseen_areas
from crackline.rating.classification import TypedSteps
from crackline.rating.indices import WHEEL_PATHS
from crackline.rating.rated_lane import RatedLane
from crackline.rating.steps import STEP_MM, Steps
from crackline.survey.rating_settings import SEVERITIES, TYPES
from crackline_kernels.array import Array

ROW_MARGIN = 16
MAPPED_AREAS: tuple[AreaKind, ...] = (
    "verge",
    "patch",
    "pattern",
    "cover",
    "pothole",
)  # From below.
# Cracking of more steps than this is shaded, cell by cell. Its lines would merge, and be megabytes.
MAX_DRAWN_STEPS, SHADED_CELL_MM = 4000, 200.0


def cracking_on(run: RatedLane, ends_mm: Array, kind: LineKind = "crack") -> TypedSteps | None:
    """Return None for a stretch that has no frames."""
    parts = list(run.cracking_between(ends_mm[0] - STEP_MM, ends_mm[1] + STEP_MM, kind))
    return reduce(add, parts) if parts else None


def _shaded(css: str, places_mm: Array, per_mm: float) -> Markup:
    """Fill the cells that hold any of these places, with a box for each run along the road."""
    across, along = (mm // SHADED_CELL_MM for mm in (places_mm.imag, places_mm.real))
    cells = np.unique(across + 1j * along)
    begins = changes(cells.real, cells.imag - np.arange(len(cells)))
    size = per_mm * SHADED_CELL_MM
    first, last = size * cells[begins], size * (cells[np.roll(begins, -1)] + 1 + 1j)
    return svg.boxes(f"{css} shaded", first.imag, last.imag, first.real, last.real)


def draw_cracking(css: str, cracking: Steps, start_mm: float, per_mm: float) -> Markup:
    """Draw with travel to the right, and the driver's left on top."""
    start, stop = (at.imag - start_mm + 1j * at.real for at in (cracking.start, cracking.stop))
    if len(cracking) > MAX_DRAWN_STEPS:
        return _shaded(css, (start + stop) / 2, per_mm)
    first = np.flatnonzero(np.abs(start - np.append(np.inf, stop[:-1])) > 0.1)
    places = per_mm * np.insert(stop, first, start[first])
    return svg.path(css, np.split(places, first + np.arange(len(first)))[1:])


def draw_features(run: RatedLane, ends_mm: Array, per_mm: float) -> list[Markup]:
    """Draw a stretch's areas, joints and sealed cracks, placed as `draw_cracking` places cracks."""
    lines = range(math.floor(ends_mm[0] / run.along_mm), math.ceil(ends_mm[1] / run.along_mm))
    outlines, drawn = run.outlines(lines).between(ends_mm[0], ends_mm[1], -ends_mm[0]), []
    for kind in MAPPED_AREAS:
        if own := outlines.of(kind):
            whole = shapely.union_all(own.shape, grid_size=1).simplify(0.25 / per_mm)
            rings = shapely.get_rings(shapely.get_parts(whole))
            paths = [shapely.get_coordinates(ring) @ (1j * per_mm, per_mm) for ring in rings]
            drawn.append(svg.path(f"area {kind}-area", paths))
    for line_kind in ("joint", "sealed"):
        if steps := cracking_on(run, ends_mm, line_kind):
            drawn.append(draw_cracking(f"crack {line_kind}", steps, ends_mm[0], per_mm))
    return drawn


def unseen_boxes(css: str, run: RatedLane, ends_mm: Array, per_mm: float) -> Markup:
    """Draw a stretch's unseen areas, placed as `draw_cracking` places its cracks."""
    return draw_areas(css, unseen_areas(run, ends_mm), ends_mm, per_mm)


def draw_areas(css: str, areas: Areas, ends_mm: Array, per_mm: float) -> Markup:
    along_mm = areas.start_mm - ends_mm[0], areas.stop_mm - ends_mm[0]
    return svg.boxes(css, *(per_mm * mm for mm in (*along_mm, areas.left_mm, areas.right_mm)))


def _draw_found(run: RatedLane, ends_mm: Array, per_mm: float) -> list[Markup]:
    drawn = [unseen_boxes("hatched", run, ends_mm, per_mm), *draw_features(run, ends_mm, per_mm)]
    if cracking := cracking_on(run, ends_mm):
        for (kind, name), (severity, level) in product(enumerate(TYPES), enumerate(SEVERITIES)):
            if (alike := (cracking.type == kind) & (cracking.severity == severity)).any():
                css = f"crack {name} {level}"
                drawn.append(draw_cracking(css, cracking[alike], ends_mm[0], per_mm))
    left, right = (run.coverage.unrated_mm().clip(*ends_mm).T - ends_mm[0]) * per_mm
    unrated = left[right > left], right[right > left], 0, run.lane.scanned_mm * per_mm
    return [svg.boxes("hatched", *unrated), *drawn]


def crack_map(
    findings: RatedSections,
    ends_mm: Array,
    row_mm: float,
    framed_mm: Array | None = None,
    draw: Callable[[RatedLane, Array, float], list[Markup]] = _draw_found,
) -> Markup:
    """Draw a stretch to scale, on a row that has room for `row_mm` of road."""
    run, (start_mm, stop_mm) = findings.run, ends_mm
    per_mm = (svg.WIDTH - 2 * ROW_MARGIN) / row_mm
    width, height = (stop_mm - start_mm) * per_mm, run.lane.scanned_mm * per_mm
    y_mm = np.linspace(start_mm, stop_mm, 21)
    edges = per_mm * ((y_mm - start_mm)[:, None] + 1j * run.lane.zone_edges_mm(y_mm)).T
    paths = [np.append(edges[zone], edges[zone + 1][::-1]) for zone in WHEEL_PATHS]
    road = [svg.boxes("panel", 0, width, 0, height), svg.path("wheel-path", paths)]
    road.append(svg.path("lane-edge", edges[[0, -1]]))
    road += draw(run, ends_mm, per_mm)
    if framed_mm is not None and np.ptp(framed_mm) < row_mm:
        road.append(svg.boxes("section", *(framed_mm - start_mm) * per_mm, 0.5, height - 0.5))
    parts = [svg.tag("svg", "", Markup().join(road), x=ROW_MARGIN, width=width, height=height)]
    most = max(round(10 * (stop_mm - start_mm) / row_mm), 1)
    for at_mm, label in svg.chainage_ticks(run, ends_mm, most, findings.say):
        x = ROW_MARGIN + (at_mm - start_mm) * per_mm
        parts.append(svg.line("post", complex(x, height), complex(x, height + 4)))
        parts.append(svg.text(label, x, height + 14, "middle small"))
    return svg.figure(parts, height + 20, "Crack map")
