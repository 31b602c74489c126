"""The way from a canvas's tokens to its centrelines."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from crackline.detection.centrelines.paths import Paths
from crackline.detection.centrelines.tokens import Marks, Tokens
from crackline.detection.centrelines.tracing import Tracer
from crackline.detection.centrelines.voting import Voting
from crackline.detection.imaging.canvas import Canvas
from crackline.detection.settings import PaperSettings, RefinedSettings
from crackline_kernels.threshold import MOST_SPECK_PX
from crackline_kernels.workspace import Device


class View:
    """Its settings count in the canvas's pixels. Use it on the active device."""

    def __init__(self, settings: RefinedSettings | PaperSettings, device: Device) -> None:
        self._settings, self._device = settings, device
        if isinstance(settings, RefinedSettings):
            # Strong evidence places a centreline better than voting does, so voting only adds.
            self._trusted_weight, voter_stride = round(255 * settings.crack_above), 3
            self._tracer = Tracer(settings, settings.min_evidence_mm, settings.min_sure_mm)
        else:
            self._trusted_weight, voter_stride = 255 + settings.voting, 1  # Only ridges count.
            self._tracer = Tracer(settings, 0)
        self._voting = Voting(device, settings, voter_stride)

    def marks(self, tokens: Tokens) -> Callable[[], Marks]:
        """Start the device on the specks and the votes. The result waits for it."""
        device, tiles = self._device, tokens.listed(tokens.tiles)
        if not len(tiles):
            return lambda: Marks(np.zeros((0, 2), np.int32), np.zeros((0, 0, 0), np.uint8))
        least_px = min(math.ceil(self._settings.min_speck_mm2), MOST_SPECK_PX)
        device.remove_specks(tiles, least_px, tokens.weights)
        marks = self._voting.marks(tokens, tiles, self._trusted_weight)
        count, fetched = tokens.counts[-1], (device.fetch(tiles), device.fetch(marks))
        return lambda: Marks(*(each()[: count()[0]] for each in fetched))

    def paths_mm(self, canvas: Canvas, marks: Marks, guides_mm: Paths | None = None) -> Paths:
        """Trace the marks, filling in from the paths that another view found."""
        layout = canvas.layout
        guides = guides_mm and replace(guides_mm, points=layout.to_canvas(guides_mm.points))
        paths = self._tracer.centrelines(marks, layout.shape, guides, layout.pitch_mm)
        return replace(paths, points=layout.to_mm(paths.points))
