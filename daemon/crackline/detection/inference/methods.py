"""The two methods. Each selects tiles of the canvas, and thresholds them into tokens."""

import math
from collections.abc import Callable
from dataclasses import astuple

import cv2
import numpy as np

from crackline.detection.centrelines.tokens import Marks, Tokens
from crackline.detection.imaging.canvas import Canvas
from crackline.detection.inference.fixed_point import Selector
from crackline.detection.inference.models import CloseDesign
from crackline.detection.inference.networks import CPU_BATCH_PX, Network
from crackline.detection.inference.selection import GROWN_PX, grown
from crackline.detection.settings import PaperSettings, RefinedSettings, ThresholdModel
from crackline.detection.view import View
from crackline_kernels.array import Array, DeviceArray
from crackline_kernels.tiles import WANTED

FOLLOWED_PX = 64  # The further, the more a result depends on where frames are cut.
FOLLOWED_GROWTH = 1.5  # Following seldom multiplies the selected tiles by more.
# A dark edge and its mirror image look like a crack along the mirror.
MIRROR_CLEARANCE_PX = 3
BLOCK_PX, BLOCK_STEP_PX = 200, 100
EQ2 = ThresholdModel(constant=-2.51, m=1.21, sd=-1.31, tm=6.83)
# Waits for the device, and returns the origins of the tiles that were read, and their marks.
Reading = Callable[[], tuple[Array, Marks]]


def tile_scores(canvas: Canvas, selector: Network) -> Array:
    if isinstance(selector, Selector):
        scores = selector.scores(canvas.grey, canvas.contrast)
    else:
        (scores,) = selector.run(canvas.halved())
    return canvas.layout.tile_maxima(canvas.workspace.device.download(scores)[0, 0])


class Refined:
    balances = False  # Only against strong stripes.
    # Longer than the least crack, plus the context that the networks read.
    margin_mm = 128

    def __init__(
        self, settings: RefinedSettings, design: CloseDesign, load: Callable[[str], Network]
    ) -> None:
        self.settings, self._design = settings, design
        self.tile_px = design.tile_px
        self.selector, self._refiner = load("selector"), load("refiner")

    def select(self, scores: Array) -> Array:
        seeds, fair = scores >= self.settings.select_above, scores >= self.settings.select_row_above
        return grown(seeds, fair, GROWN_PX // self.tile_px)

    def read(self, view: View, canvas: Canvas, scores: Array, most_tiles: int = 0) -> Reading:
        """Start the device on the selected tiles. It starts again if its lists are too short."""
        wanted, device, layout = self.select(scores), canvas.workspace.device, canvas.layout
        most_tiles = max(most_tiles, math.ceil(FOLLOWED_GROWTH * np.count_nonzero(wanted)))
        tokens = Tokens(canvas, MIRROR_CLEARANCE_PX, most_tiles)
        first = np.zeros(tokens.tiles.shape, np.uint8)
        top, left = (axis.tile_edges[0] // self.tile_px for axis in (layout.rows, layout.columns))
        first[top : top + len(wanted), left : left + wanted.shape[1]] = wanted * np.uint8(WANTED)
        roles, leads = device.upload(first), device.zeros(first.shape, np.uint8)
        # The refiner sees fainter cracks than the selector does, so follow them into further tiles.
        for turn in range(1 + FOLLOWED_PX // (2 * self.tile_px) if most_tiles else 0):
            if turn:
                device.follow(leads, tokens.tiles, tokens.road, roles)
            self._refine(tokens, roles, leads)
        started = view.marks(tokens)

        def finish() -> tuple[Array, Marks]:
            if (most := max(int(count()[0]) for count in tokens.counts)) > tokens.room:
                tokens.weights.fill(0)
                return self.read(view, canvas, scores, most)()
            marks = started()
            return marks.tiles * self.tile_px, marks

        return finish

    def _refine(self, tokens: Tokens, roles: DeviceArray, leads: DeviceArray) -> None:
        canvas, design, settings = tokens.canvas, self._design, self.settings
        device, array = canvas.workspace.device, canvas.workspace.array
        numbers = array("numbers", roles.shape, np.int32)
        clear = tokens.clear_rows, tokens.clear_columns
        levels = float(settings.vote_above), math.ceil(255 * settings.follow_above)
        size = CPU_BATCH_PX // design.window_px**2
        for tiles in device.batches(tokens.listed(roles), size):
            origins = array("origins", (len(tiles), 2), np.int32)
            links = array("links", (len(tiles), 9), np.int32)
            device.link_tiles(tiles, design.halo_px, numbers, origins, links)
            windows = canvas.windows(origins, (design.window_px,) * 2, 1)
            (evidence,) = self._refiner.run(windows, links)
            painted = tokens.weights, tokens.tiles, leads
            device.paint_evidence(evidence, tiles, roles, *clear, *levels, *painted)


def block_statistics(histograms: Array) -> Array:
    """Return each block's M, SD, SM, TM and UF.

    Variance in SM, and the third moment, are divided by 255 squared, as the paper's source does.
    """
    share = histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1)
    mean = (share * np.arange(256)).sum(axis=1)
    deviation = np.arange(256) - mean[:, None]
    variance, third = ((share * deviation**power).sum(axis=1) for power in (2, 3))
    smoothness = 1 - 1 / (1 + variance / 255**2)
    uniformity = (share**2).sum(axis=1)
    return np.column_stack([mean, np.sqrt(variance), smoothness, third / 255**2, uniformity])


def _fours(grid: Array) -> Array:
    """Stack each 2 x 2 group: a block's tiles or, on a padded grid, a tile's blocks."""
    return np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]])


def block_maxima(tiles: Array) -> Array:
    return np.asarray(_fours(tiles).max(axis=0))


class Paper:
    tile_px = BLOCK_STEP_PX
    balances = True
    margin_mm = 400  # Three blocks in a row.

    def __init__(
        self, settings: PaperSettings, refitted: ThresholdModel, load: Callable[[str], Network]
    ) -> None:
        self.settings = settings
        self.selector = load("tdcnn")
        self._coefficients = np.array(astuple(EQ2 if settings.threshold == "eq2" else refitted))

    def select(self, scores: Array) -> Array:
        """Return the crack blocks, without the regions that are too small."""
        cracked = block_maxima(scores) >= self.settings.select_above
        if not cracked.any():
            return cracked
        regions: Array = cv2.connectedComponents(cracked.astype(np.uint8))[1]
        sizes = np.bincount(regions.ravel())
        return np.asarray(cracked & (sizes[regions] >= self.settings.min_region_blocks))

    def read(self, view: View, canvas: Canvas, scores: Array) -> Reading:
        """Start the device on the selected tiles."""
        device, blocks = canvas.workspace.device, self.select(scores)
        statistics = block_statistics(canvas.histograms(canvas.layout.origins(blocks), BLOCK_PX))
        levels = np.zeros(blocks.shape)
        levels[blocks] = self._coefficients[0] + statistics @ self._coefficients[1:]
        # Blocks overlap, so a tile takes the mean threshold of those that cover it.
        total, covering = (_fours(np.pad(grid, 1)).sum(axis=0) for grid in (levels, blocks))
        tiles = covering > 0
        origins, tile_levels = canvas.layout.origins(tiles), total[tiles] / covering[tiles]
        found = canvas.points(len(origins) * self.tile_px**2)
        on_device = device.upload(tile_levels.astype(np.float32))
        device.threshold_grey(canvas.grey, device.upload(origins), self.tile_px, on_device, *found)
        tokens = Tokens(canvas, MIRROR_CLEARANCE_PX)
        tokens.paint(*found)
        marks = view.marks(tokens)
        return lambda: (origins, marks())
