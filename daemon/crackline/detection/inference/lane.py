"""The lane view: what the lane network makes of a whole frame, at about 4 mm a pixel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crackline.core.road import Area, AreaKind, LineKind
from crackline.detection.centrelines.paths import Paths, pairs_within
from crackline.detection.centrelines.tokens import Tokens
from crackline.detection.imaging.canvas import Canvas
from crackline.detection.imaging.layout import PAD_PX, Layout
from crackline.detection.imaging.raster import Raster
from crackline.detection.inference.methods import MIRROR_CLEARANCE_PX
from crackline.detection.inference.models import LaneDesign
from crackline.detection.inference.networks import Network
from crackline.detection.settings import RefinedSettings, Surface
from crackline.detection.view import View
from crackline_kernels.array import Array
from crackline_kernels.tile_rows import TILE_PX
from crackline_kernels.workspace import Device, Workspace

# In the view's own pixels. Votes bridge the breaks in a long crack, so that it is one piece.
TRACING = RefinedSettings(
    ball_sigma_mm=8, stick_sigma_mm=20, min_saliency=0.27, closing_mm=1, min_branch_mm=20
)
MIN_EVIDENCE_PX, MIN_SURE_PX = 30, 20
FAINT_SHARE = 0.4  # Of the probability that counts. Fainter evidence only takes part in voting.
# The close view is the better judge of sharp imagery, so there the lane view must be sure.
SHARP_FINEST_MM, SURE_CRACK = (1.05, 1.3), 0.8
BESIDE_SEAL_MM = 130
SMOOTHING_CELLS: dict[AreaKind, int] = {"pattern": 5, "patch": 5, "cover": 5}
SURFACE_CELLS = 65  # Along the road: about two metres.
SOME_CRACK, SURE_PATTERN = 0.25, 0.85  # Probabilities.
_PIECE = np.ones((25, 25), np.uint8)  # About 200 mm, in quarters of the areas' cells.
SLAB_MM = 3000  # The least side of one.
OUTLINE_MM, STRAY_MM = 8, 12  # An outline's step, and how far it may stray to have few vertices.
MIN_AREA_MM2: dict[AreaKind, float] = {
    "pattern": 0.15e6,
    "patch": 0.1e6,
    "cover": 0.015e6,
    "marking": 0.01e6,
    "verge": 0.2e6,
    "concrete": 0.5e6,
}


def _contours(mask: Array) -> Sequence[Array]:
    return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _surface(plane: Array) -> Array:
    """A lane is of one surface from side to side. Medians pass over the road near a straight crack,
    which the network may take for the concrete beside a joint.
    """
    rows = np.pad(np.median(plane, axis=1), SURFACE_CELLS // 2, "median")
    along = np.median(sliding_window_view(rows, SURFACE_CELLS), axis=1, keepdims=True)
    return np.repeat(along, plane.shape[1], axis=1)


def _among_cracks(pattern: Array, crack: Array, sure: float) -> Array:
    """A pattern's probability fades out over some decimetres, but it ends at its outermost cracks.

    Crazing is too fine to show any, so what is `sure` to be a pattern stays.
    """
    pattern = cv2.resize(pattern, None, fx=4, fy=4)
    lines = cv2.resize(crack, pattern.shape[::-1], interpolation=cv2.INTER_AREA) > SOME_CRACK
    among = cv2.morphologyEx(lines.view(np.uint8), cv2.MORPH_CLOSE, _PIECE) > 0
    return np.asarray(pattern * (among | (pattern > sure)))


def over_level(kind: AreaKind, plane: Array, level: float, peak: float) -> Array:
    """Return probabilities over the one that counts, so that they pass 1 only inside an area."""
    over: Array = plane / level
    if over.max() > 1:
        if kind == "concrete":
            return _surface(over)
        over = cv2.blur(over, (SMOOTHING_CELLS.get(kind, 1),) * 2)
        inside = over > 1
        areas_of: Array = cv2.connectedComponents(inside.view(np.uint8))[1]
        over[inside & ~np.isin(areas_of, areas_of[over > peak / level])] = 1
    return over


@dataclass(frozen=True)
class Lane:
    """Probabilities on the lane's canvas, and the paths of each kind of line, in millimetres."""

    layout: Layout
    crack: Array
    areas: dict[AreaKind, Array]  # Over the probability that counts, in cells of several pixels.
    paths_mm: dict[LineKind, Paths]

    def on_surface(self, surface: Surface) -> "Lane":
        """Overrule the network if the user states the surface. Only concrete has sawn joints."""
        areas, joints = self.areas, self.paths_mm.get("joint", Paths())
        if surface != "auto":
            areas = areas | {"concrete": np.full((2, 2), 2.0 * (surface == "concrete"), np.float32)}
        elif "concrete" in areas and areas["concrete"].max() > 1 and self._is_finer_than_slabs():
            areas = areas | {"concrete": np.zeros((2, 2), np.float32)}
        if not joints:
            return replace(self, areas=areas)
        concrete = self.at(areas.get("concrete", np.zeros((2, 2))), joints.points)
        sawn = joints.spread(joints.means(concrete) > 1)
        cracks = self.paths_mm["crack"] + joints.parts(~sawn)[0]
        lines = dict(self.paths_mm)
        lines["crack"], lines["joint"] = cracks, joints.parts(sawn)[0]
        return replace(self, areas=areas, paths_mm=lines)

    def _is_finer_than_slabs(self) -> bool:
        """The network takes any grid of straight lines for joints, and so blocks for concrete."""
        lines = self.paths_mm["crack"] + self.paths_mm.get("joint", Paths())
        along_mm, across_mm = self.layout.pitch_mm * (np.array(self.layout.shape) - 2 * PAD_PX)
        most_mm = along_mm * (1 + across_mm / SLAB_MM) + across_mm * (1 + along_mm / SLAB_MM)
        return bool(lines) and lines.lengths()[lines.straight()].sum() > most_mm

    def at(self, plane: Array, points_mm: Array) -> Array:
        """Look points up in a plane of any stride that covers the canvas."""
        places = (self.layout.to_canvas(points_mm) + 0.5) * len(plane) / self.layout.shape[0]
        cells = np.ravel_multi_index(tuple(places.astype(int).T), plane.shape, "clip")
        return np.asarray(plane.take(cells))

    def guides(self, finest_at: Callable[[Array], Array]) -> Paths:
        """Return the cracks that may add to the close view's."""
        cracks = self.paths_mm["crack"]
        if not cracks:
            return cracks
        needed = np.interp(cracks.means(finest_at(cracks.points)), SHARP_FINEST_MM, (SURE_CRACK, 0))
        return cracks.parts(
            cracks.spread(cracks.means(self.at(self.crack, cracks.points)) >= needed)
        )[0]

    def smooth_at(self, points_mm: Array) -> Array:
        """Return which points are on or beside paint, a cover or a seal, which are smooth."""
        found, reach = np.zeros(len(points_mm), bool), np.ones((7, 7), np.uint8)
        for kind, plane in self.areas.items():
            if kind in ("marking", "cover"):
                found |= self.at(cv2.dilate(plane, reach), points_mm) > 1
        if sealed := self.paths_mm.get("sealed"):
            found[pairs_within(points_mm, sealed.points, BESIDE_SEAL_MM)[0]] = True
        return found

    def outlines(self, span_mm: tuple[float, float], width_mm: float) -> list[Area]:
        """Return the areas, cut to a stretch of road."""
        found, corner_mm = [], self.layout.to_mm(np.array([[-0.5, -0.5]]))[0]
        size = [side * self.layout.pitch_mm // OUTLINE_MM for side in self.layout.shape[::-1]]
        start, stop = (round((mm - corner_mm[1]) / OUTLINE_MM) for mm in span_mm)
        left, right = (round((mm - corner_mm[0]) / OUTLINE_MM) for mm in (0, width_mm))
        for kind, plane in self.areas.items():
            if start >= stop or not (plane > 1).any():
                continue
            inside: Array = (cv2.resize(plane, size)[:, left:right] > 1).view(np.uint8)
            # Its size is judged with the margins, or a frame's edge would leave a scrap out.
            for contour in _contours(inside):
                cells = cv2.contourArea(contour) + cv2.arcLength(contour, True) / 2 + 1
                if cells * OUTLINE_MM**2 < MIN_AREA_MM2[kind]:
                    cv2.fillPoly(inside, [contour], (0,))
            own = inside[start:stop]
            for contour in _contours(own):
                corners = cv2.approxPolyDP(contour, STRAY_MM / OUTLINE_MM, True)[:, 0]
                if len(corners) > 2:  # The outermost cells reach the edges of the road.
                    shares = corners / np.maximum(np.subtract(own.shape[::-1], 1), 1)
                    extent_mm = (width_mm, span_mm[1] - span_mm[0])
                    found.append(Area(kind, shares * extent_mm + (0, span_mm[0])))
        return found


class LaneView:
    """Use it on the active device."""

    def __init__(self, design: LaneDesign, network: Network, device: Device) -> None:
        self._design, self._network = design, network
        settings = replace(TRACING, min_evidence_mm=MIN_EVIDENCE_PX, min_sure_mm=MIN_SURE_PX)
        self._view, self._workspace = View(settings, device), Workspace(device)

    def canvas(self, binned: Raster) -> Canvas:
        return Canvas.balanced(self._workspace, binned, self._design.pitch_mm, TILE_PX, True)

    def look(self, canvas: Canvas, sharp: bool = False) -> Callable[[], Lane]:
        """Start the device on a frame. The result waits for it, and traces what it found.

        Only `sharp` imagery is sure to show a pattern's outermost cracks, which are its finest.
        """
        design, device, shape = self._design, canvas.workspace.device, canvas.layout.shape
        lines, areas = self._network.run(canvas.grey.reshape((1, 1, *shape)))
        lines = lines.reshape(lines.shape[1:])
        planes = {k: lines[n : n + 1].reshape(lines.shape[1:]) for n, k in enumerate(design.lines)}
        tokens, marks = Tokens(canvas, MIRROR_CLEARANCE_PX // 2), {}
        for kind, level in design.lines.items():
            if level:
                found = canvas.points(shape[0] * shape[1])
                stride = shape[0] // lines.shape[1]
                device.threshold_lines(planes[kind], stride, level, FAINT_SHARE * level, *found)
                tokens.paint(*found)
                marks[kind] = self._view.marks(tokens)
        crack, cells = device.fetch(planes["crack"]), device.fetch(areas)

        def finish() -> Lane:
            paths_mm = {kind: Paths() for kind in design.lines}
            paths_mm |= {kind: self._view.paths_mm(canvas, each()) for kind, each in marks.items()}
            cracked, over = crack(), self._over_levels(cells()[0])
            if sharp and (level := design.areas.get("pattern")) and over["pattern"].max() > 1:
                over["pattern"] = _among_cracks(over["pattern"], cracked, SURE_PATTERN / level)
            return Lane(canvas.layout, cracked, over, paths_mm)

        return finish

    def _over_levels(self, areas: Array) -> dict[AreaKind, Array]:
        levels = zip(self._design.areas.items(), areas, strict=True)
        return {
            kind: over_level(kind, plane, level, self._design.peak(kind, level))
            for (kind, level), plane in levels
            if level
        }
