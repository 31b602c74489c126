"""One frame through the pipeline: balance, pre-select, refine, threshold, vote, trace, measure."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from crackline.detection.canvas import Canvas
from crackline.detection.geometry import Layout
from crackline.detection.illumination import illumination_profile
from crackline.detection.imagery import judge_lines
from crackline.detection.measuring import fragments_of
from crackline.detection.methods import Paper, Refined, tile_scores
from crackline.detection.models import Models
from crackline.detection.networks import Network
from crackline.detection.settings import DetectionSettings
from crackline.detection.tracing import Tracer
from crackline.detection.voting import Voting
from crackline.errors import CracklineError
from crackline.road import Fragment, Frame, Gap, Scale
from crackline_kernels.array import Array
from crackline_kernels.workspace import Device, Workspace

MAX_FRAME_MM2 = 100_000_000  # The kernels index with 32 bits, and a canvas takes 16 bytes a pixel.
MAX_SIDE_MM = 50_000


@dataclass
class Inspection:
    """What one frame showed."""

    first_line: int
    lines: int
    gaps: list[Gap]
    profile: Array
    fragments: list[Fragment] = field(default_factory=list)
    selected_share: float = 0.0
    stage_ms: dict[str, float] = field(default_factory=dict)


class _Stopwatch:
    def __init__(self) -> None:
        self.stage_ms: dict[str, float] = {}
        self._last_s = time.perf_counter()

    def lap(self, stage: str) -> None:
        started_s, self._last_s = self._last_s, time.perf_counter()
        self.stage_ms[stage] = 1000 * (self._last_s - started_s)


def _check_size(shape: tuple[int, ...], scale: Scale) -> None:
    length_mm, width_mm = shape[0] * scale.along_mm, shape[1] * scale.across_mm
    if length_mm * width_mm > MAX_FRAME_MM2 or max(length_mm, width_mm) > MAX_SIDE_MM:
        raise CracklineError(
            f"{width_mm / 1000:g} x {length_mm / 1000:g} m of road at once is past the limit of "
            f"{MAX_FRAME_MM2 / 1e6:g} m2, or of {MAX_SIDE_MM / 1000:g} m a side"
        )


def balance(
    workspace: Workspace, frame: Frame, scale: Scale, settings: DetectionSettings, tile_px: int
) -> tuple[Inspection, Canvas | None]:
    """Judge and balance a frame. There is no canvas if nothing in it can be seen."""
    _check_size(frame.pixels.shape, scale)
    device = workspace.device
    raw = device.upload(frame.pixels)
    rows, gaps = judge_lines(device, raw, frame, scale, settings.imagery)
    black_grey = settings.imagery.black_below_grey
    profile = illumination_profile(device, raw, rows, scale.across_mm, black_grey)
    result = Inspection(frame.first_line, frame.lines, gaps, profile)
    if not profile.any():
        return result, None
    layout = Layout.of(frame, scale, rows, profile > 0, tile_px)
    return result, Canvas.balanced(workspace, raw, profile, layout)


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
    ) -> None:
        self.settings, self.scale, self.workspace = settings, scale, Workspace(device)
        with device.active():
            self.method = (
                Refined(settings.refined, load)
                if settings.method == "refined"
                else Paper(settings.paper, models.threshold, load)
            )
            own, stride = self.method.settings, self.method.voter_stride
            self._voting = Voting(device, own.ball_sigma_mm, own.stick_sigma_mm, stride)
        self._tracer = Tracer(own, self.method.min_evidence_mm)

    @property
    def margin_lines(self) -> int:
        """How many of each neighbour's lines a frame needs."""
        return math.ceil(self.method.margin_mm / self.scale.along_mm)

    def check_frames(self, frame_lines: int, width_px: int) -> None:
        """Refuse frames that would be too large with their margins."""
        _check_size((frame_lines + 2 * self.margin_lines, width_px), self.scale)

    def inspect(self, frame: Frame) -> Inspection:
        watch, method = _Stopwatch(), self.method
        with self.workspace.device.active():
            result, canvas = balance(
                self.workspace, frame, self.scale, self.settings, method.tile_px
            )
            result.stage_ms = watch.stage_ms
            watch.lap("balance")
            if canvas is None:
                return result
            scores = tile_scores(canvas, method.selector)
            watch.lap("pre-select")
            origins, tokens = method.threshold(canvas, scores)
            result.selected_share = len(origins) / scores.size
            watch.lap("refine and threshold")
            points = self._crack_points(canvas, origins, tokens)
            watch.lap("vote")
        pieces = self._tracer.centrelines(points, canvas.layout.shape)
        watch.lap("trace")
        pieces_mm = [[canvas.layout.to_mm(line) for line in piece] for piece in pieces]
        result.fragments = fragments_of(pieces_mm, frame, self.scale)
        watch.lap("measure")
        return result

    def _crack_points(self, canvas: Canvas, origins: Array, tokens: Array) -> Array:
        settings, trusted = self.method.settings, self.method.trusted_weight
        tokens = self._tracer.without_specks(tokens, canvas.layout.shape)
        if not settings.voting:
            return np.asarray(tokens[tokens[:, 2] >= min(trusted, 255)])
        ridges = self._voting.ridges(canvas, origins, tokens, settings.min_saliency)
        return np.concatenate([ridges, tokens[tokens[:, 2] >= trusted]])
