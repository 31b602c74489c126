"""One frame through detection: what can be seen, two views of it, one set of measured cracks."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from crackline.core.errors import CracklineError
from crackline.core.optics import FlatField, LensScale, Scale
from crackline.core.road import Frame, Gap
from crackline.detection.centrelines.paths import Paths
from crackline.detection.imaging.banding import evened, line_gains
from crackline.detection.imaging.canvas import Canvas
from crackline.detection.imaging.illumination import Illumination, column_sums
from crackline.detection.imaging.layout import own_span_mm
from crackline.detection.imaging.raster import Raster
from crackline.detection.inference.lane import Lane, LaneView
from crackline.detection.inference.methods import Paper, Refined, tile_scores
from crackline.detection.inference.models import Models
from crackline.detection.inference.networks import Network
from crackline.detection.inspection import Inspection, OnLikely, Selection
from crackline.detection.measuring.fragments import measure
from crackline.detection.settings import DetectionSettings
from crackline.detection.view import View
from crackline.detection.visibility.grading import Visibility, grade, textures
from crackline.detection.visibility.strips import Strips, dead_lines
from crackline.detection.visibility.texture import Texture
from crackline.simulation import SimulatedRoad
from crackline_kernels.array import Array
from crackline_kernels.workspace import Device, Workspace

MAX_FRAME_MM2 = 100_000_000  # The kernels index with 32 bits, and a canvas takes 16 bytes a pixel.
MAX_SIDE_MM = 50_000
CLOSE_PITCH_MM = 1
# Coarser or softer imagery holds no hairlines, so the close view reads it at the lane view's scale.
MAX_CLOSE_PIXEL_MM, MAX_CLOSE_FINEST_MM = 2.8, 2.8
LANE_MARGIN_MM = 256
WARM_UP_PX = 750


@dataclass(frozen=True)
class _Corrected:
    """A frame with the lamp's bands evened out, on the host and on the device."""

    frame: Frame
    strips: Strips
    raster: Raster
    binned: Raster
    textures: Callable[[], tuple[Texture, Texture]]
    dead: list[Gap]
    profile: Array


class _Stopwatch:
    def __init__(self) -> None:
        self.stage_ms: dict[str, float] = {}
        self._last_s = time.perf_counter()

    def lap(self, stage: str) -> None:
        started_s, self._last_s = self._last_s, time.perf_counter()
        self.stage_ms[stage] = self.stage_ms.get(stage, 0) + 1000 * (self._last_s - started_s)


@cache
def _warm_up_road() -> Array:
    """It must pass for cracked road, or a warm-up would not reach the later stages."""
    return SimulatedRoad(WARM_UP_PX, cracks_per_m2=2).lines(0, 2 * WARM_UP_PX)


def _check_size(shape: tuple[int, ...], scale: Scale) -> None:
    length_mm, width_mm = shape[0] * scale.along_mm, shape[1] * scale.across_mm
    if length_mm * width_mm > MAX_FRAME_MM2 or max(length_mm, width_mm) > MAX_SIDE_MM:
        raise CracklineError(
            f"{width_mm / 1000:g} x {length_mm / 1000:g} m of road at once is past the limit of "
            f"{MAX_FRAME_MM2 / 1e6:g} m2, or of {MAX_SIDE_MM / 1000:g} m a side; "
            "give it to `replay`, with a `frame_lines` that fits"
        )


class Detector:
    """Keeps buffers between frames but no state, so frames may come in any order.

    Give each thread its own.
    """

    def __init__(
        self,
        settings: DetectionSettings,
        scale: Scale,
        models: Models,
        device: Device,
        load: Callable[[str], Network],
        flat_field: FlatField | None = None,
    ) -> None:
        self._calibrated_px = {len(flat_field.gains)} if flat_field else set()
        self._calibrated_px |= {len(scale.edges_mm) - 1} if isinstance(scale, LensScale) else set()
        black_grey = settings.imagery.black_below_grey
        self._illumination = Illumination(flat_field, scale, black_grey)
        self.settings, self.scale, self.workspace = settings, scale, Workspace(device)
        self._lane_pitch_mm, self._assessed = models.lane.pitch_mm, models.lane.assessed
        coarse = math.sqrt(scale.across_mm * scale.along_mm) > MAX_CLOSE_PIXEL_MM
        self._coarse = coarse and settings.method == "refined"
        with device.active():
            self.method = (
                Refined(settings.refined, models.close, load)
                if settings.method == "refined"
                else Paper(settings.paper, models.threshold, load)
            )
            self._view = View(self.method.settings, device)
            self._lane = LaneView(models.lane, load("lane"), device)

    @property
    def margin_lines(self) -> int:
        """How many of each neighbour's lines a frame needs."""
        return math.ceil(max(self.method.margin_mm, LANE_MARGIN_MM) / self.scale.along_mm)

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Refuse too much road, and lines that the calibration was not made for."""
        if others := self._calibrated_px - {shape[1]}:
            raise CracklineError(
                f"the lines are {shape[1]} px wide, but the calibration is for {others.pop()}"
            )
        _check_size(shape, self.scale)

    def prepare(self, frame_lines: int, width_px: int) -> None:
        """Refuse frames that cannot work, and size buffers and engines before the road starts."""
        shape = (frame_lines + 2 * self.margin_lines, width_px)
        self.check_shape(shape)
        patch = _warm_up_road()
        rows, columns = (np.arange(px) % side for px, side in zip(shape, patch.shape, strict=True))
        self.inspect(Frame(0, shape[0], patch.take(rows, axis=0).take(columns, axis=1)))

    def _corrected(self, frame: Frame) -> _Corrected:
        _check_size(frame.pixels.shape, self.scale)
        device, scale, limits = self.workspace.device, self.scale, self.settings.imagery
        # Numba would compile every kernel again for read-only pixels, such as Pillow gives.
        frame = replace(frame, pixels=np.require(frame.pixels, requirements="W"))
        raw = device.upload(frame.pixels)
        summed = Strips.start(device, raw, scale, limits)
        # As a rule all lines can be read as they are, and then one wait serves all of this.
        raster = Raster(raw, frame.top_line, scale, np.ones(len(raw), bool))
        binned = raster.binned(self.workspace, self._lane_pitch_mm)
        texture, strips = textures(device, raster, binned), summed()
        rows, dead = dead_lines(strips, frame, scale, limits)
        evening = line_gains(strips.grey, rows, scale.along_mm, raw.shape[1] * scale.across_mm)
        if evening is not None:
            frame = replace(frame, pixels=evened(frame.pixels, evening))
            raw = device.upload(frame.pixels)
        sums = strips.column_sums
        if evening is not None or not rows.all():
            raster = replace(raster, pixels=raw, usable_rows=rows)
            binned = raster.binned(self.workspace, self._lane_pitch_mm)
            texture, sums = textures(device, raster, binned), column_sums(device, raw, rows)()
        profile = self._illumination.profile(sums, int(rows.sum()))
        darks, gains = self._illumination.darks_and_gains(profile, self.method.balances)
        raster = replace(raster, usable_columns=profile > 0, darks=darks, gains=gains)
        binned = raster.binned(self.workspace, self._lane_pitch_mm, binned.pixels)
        return _Corrected(frame, strips, raster, binned, texture, dead, profile)

    def _close_canvas(self, raster: Raster) -> Canvas:
        darkest = isinstance(self.method, Refined)
        return Canvas.balanced(self.workspace, raster, CLOSE_PITCH_MM, self.method.tile_px, darkest)

    def balance(self, frame: Frame) -> Canvas | None:
        """Return a frame at 1 mm a pixel, on the active device. A blind frame gets nothing."""
        if not frame.pixels.size or (raster := self._corrected(frame).raster).is_blind:
            return None
        return self._close_canvas(raster)

    def lane_view(self, frame: Frame) -> Lane:
        """Return what the lane network alone makes of a frame that is not blind."""
        with self.workspace.device.active():
            return self._lane.look(self._lane.canvas(self._corrected(frame).binned))()

    def inspect(self, frame: Frame, on_likely: OnLikely | None = None) -> Inspection:
        if not frame.pixels.size:
            return Inspection(frame.own_gaps(), np.zeros(0, np.float16))
        watch, device = _Stopwatch(), self.workspace.device
        with device.active():
            corrected = self._corrected(frame)
            result = Inspection(
                [], corrected.profile, assessed=self._assessed, stage_ms=watch.stage_ms
            )
            visibility = self._look(corrected, result, watch, on_likely)
        seen = visibility.of_frame(corrected.frame, corrected.dead, self.settings.imagery)
        result.gaps, result.unseen, result.finest_mm = seen
        watch.lap("visibility")
        return result

    def _look(
        self,
        corrected: _Corrected,
        result: Inspection,
        watch: _Stopwatch,
        on_likely: OnLikely | None,
    ) -> Visibility:
        """The device is waited for twice more: for the scores, and for the marks."""
        frame, raster, binned = corrected.frame, corrected.raster, corrected.binned
        visibility = grade(corrected.strips, raster, *corrected.textures(), self.settings.imagery)
        method, view = self.method, self._view
        (start_mm, stop_mm), margin_mm = own_span_mm(frame, self.scale), method.margin_mm
        near = binned if self._coarse else raster.cut_to(start_mm - margin_mm, stop_mm + margin_mm)
        if binned.is_blind or near.is_blind or not visibility.shows_road:
            return visibility
        soft = isinstance(method, Refined) and np.median(visibility.finest_mm) > MAX_CLOSE_FINEST_MM
        watch.lap("visibility")
        canvas = self._lane.canvas(binned)
        looked = self._lane.look(canvas, sharp=not (self._coarse or soft))
        watch.lap("lane view")
        if not self._coarse:
            if soft:
                visibility = visibility.read_at(self._lane_pitch_mm)
            else:
                canvas = self._close_canvas(near)
        scores = tile_scores(canvas, method.selector)
        watch.lap("pre-select")
        if on_likely:
            likely = canvas.layout.origins(scores >= method.settings.select_above)
            on_likely(canvas.layout.squares_mm(likely))
        reading = method.read(view, canvas, scores)
        watch.lap("refine and vote")
        lane = looked().on_surface(self.settings.surface)
        visibility = visibility.allowing(lane.smooth_at)
        watch.lap("lane view")
        guides_mm = lane.guides(visibility.finest_at) if isinstance(method, Refined) else Paths()
        origins, marks = reading()
        result.selection = Selection(canvas.layout, scores, origins)
        watch.lap("refine and vote")
        cracks_mm = view.paths_mm(canvas, marks, guides_mm)
        watch.lap("trace")
        measure(frame, raster, visibility, lane, cracks_mm, result)
        watch.lap("measure")
        return visibility
