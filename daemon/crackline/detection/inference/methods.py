"""The two methods. Each selects tiles of the canvas, and thresholds them into tokens."""

from collections.abc import Callable
from dataclasses import astuple

import cv2
import numpy as np

from crackline.detection.imaging.canvas import Canvas
from crackline.detection.inference.fixed_point import Selector
from crackline.detection.inference.models import CloseDesign
from crackline.detection.inference.networks import Network
from crackline.detection.inference.selection import GROWN_PX, batches, grown, neighbours, widened
from crackline.detection.settings import PaperSettings, RefinedSettings, ThresholdModel
from crackline_kernels.array import Array, DeviceArray

FOLLOWED_PX = 64  # The further, the more a result depends on where frames are cut.
CONTEXT_TILES = 2
FOLLOW_REACH_PX = 3
# A dark edge and its mirror image look like a crack along the mirror.
MIRROR_CLEARANCE_PX = 3
BLOCK_PX, BLOCK_STEP_PX = 200, 100
EQ2 = ThresholdModel(constant=-2.51, m=1.21, sd=-1.31, tm=6.83)


def tile_scores(canvas: Canvas, selector: Network) -> Array:
    if isinstance(selector, Selector):
        scores = selector.scores(canvas.grey, canvas.contrast)
    else:
        (scores,) = selector.run(canvas.halved())
    return canvas.layout.tile_maxima(canvas.workspace.device.download(scores)[0, 0])


def _tokens(canvas: Canvas, found: tuple[DeviceArray, DeviceArray]) -> Array:
    return canvas.layout.on_road(canvas.fetch_points(*found)(), MIRROR_CLEARANCE_PX)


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

    def threshold(self, canvas: Canvas, scores: Array) -> tuple[Array, Array]:
        """Return the selected tiles' origins, and their tokens."""
        layout, wanted = canvas.layout, self.select(scores)
        done, tokens = np.zeros_like(wanted), np.zeros((0, 3), np.int32)
        # The refiner sees fainter cracks than the selector does, so follow them into further tiles.
        for _ in range(1 + FOLLOWED_PX // (2 * self.tile_px)):
            if done.any():
                # New tiles need the ones behind them, and the nearest of those now knows more.
                wanted = widened(wanted)
                read = wanted | (widened(wanted, CONTEXT_TILES) & done)
                found = layout.in_tiles(self._refine(canvas, read), wanted)
                tokens = layout.in_tiles(tokens, ~wanted)
            else:
                found = self._refine(canvas, wanted)
            tokens = np.concatenate([tokens, found])
            done |= wanted
            lead_weight = 255.0 * self.settings.follow_above
            wanted = layout.tiles_near(found, lead_weight, FOLLOW_REACH_PX) & ~done
            if not wanted.any():
                break
        return layout.origins(done), tokens

    def _refine(self, canvas: Canvas, tiles: Array) -> Array:
        device, design, layout = canvas.workspace.device, self._design, canvas.layout
        found = canvas.points(int(np.count_nonzero(tiles)) * self.tile_px**2)
        size = self._refiner.batch_px // design.window_px**2
        for rows, columns in batches(tiles, size):
            origins = layout.corners(rows, columns)
            windows = canvas.windows(
                device.upload(origins - design.halo_px), (design.window_px,) * 2, 1
            )
            links = device.upload(neighbours((rows, columns), tiles.shape))
            (evidence,), level = self._refiner.run(windows, links), float(self.settings.vote_above)
            device.threshold_evidence(evidence, device.upload(origins), level, *found)
        return _tokens(canvas, found)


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

    def threshold(self, canvas: Canvas, scores: Array) -> tuple[Array, Array]:
        """Return the selected tiles' origins, and their tokens."""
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
        return origins, _tokens(canvas, found)
