"""From marked pixels to centrelines. It runs on the host, for both devices."""

import math
from functools import cache

import numpy as np

from crackline.detection.centrelines.merging import fill_points
from crackline.detection.centrelines.morphology import chains, label_pieces, prune, trim_ends
from crackline.detection.centrelines.paths import Paths, pairs_within
from crackline.detection.centrelines.thinning import PLANES, close, paste, rub_out, thin, thin_again
from crackline.detection.centrelines.tokens import Marks
from crackline.detection.settings import PaperSettings, RefinedSettings
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

TIP_WEIGHT = 160  # Of 255. The refiner's evidence fades out some millimetres past a tip.
PRUNING_ROUNDS = 4
SMOOTHING_SIGMA_PX = 1.5  # Irons out the pixel staircase, whose length depends on direction.
VERTEX_SPACING_PX = 3
SURE_WEIGHT = 240
AMPLE_EVIDENCE_MM = 110  # Enough for a crack that is faint throughout, and within a margin.
COMPANY_PX, COMPANY_EVERY_VERTICES = 64, 4
_SMOOTHING = np.exp(-0.5 * (np.arange(int(3 * SMOOTHING_SIGMA_PX) + 1) / SMOOTHING_SIGMA_PX) ** 2)


@compiled
def _polyline(chain: Array, width: int, vertices: Array) -> tuple[int, float]:
    """Write smoothed (row, column) vertices, and return their number and the length.

    The ends stay put, so that branches still meet.
    """
    last, length = len(chain) - 1, 0.0
    segments = -(-last // VERTEX_SPACING_PX)
    for n in range(segments + 1):
        centre = round(n * last / segments)
        reach, total, y, x = min(centre, last - centre, len(_SMOOTHING) - 1), 0.0, 0.0, 0.0
        for offset in range(-reach, reach + 1):
            weight, pixel = _SMOOTHING[abs(offset)], np.uint32(chain[centre + offset])
            y += weight * (pixel // np.uint32(width))
            x += weight * (pixel % np.uint32(width))
            total += weight
        vertices[n, 0], vertices[n, 1] = y / total, x / total
        if n:
            length += math.hypot(y / total - vertices[n - 1, 0], x / total - vertices[n - 1, 1])
    return segments + 1, length


@compiled
def _trace(
    marks: Array, width: int, planes: Array, pixels: Array, least_px: float, min_branch_px: float
) -> tuple[Array, Array, Array, Array]:
    """Prune each piece of `least_px` or more, and return the three arrays of its `Paths`.

    The fourth holds each piece's length: as it is, weighted by evidence, and where that is sure.
    """
    pixels, bounds = label_pieces(marks, width, pixels)
    # A pixel ends four chains at most, and a chain of two pixels has two vertices.
    points, lengths = np.empty((4 * len(pixels), 2)), np.zeros((len(bounds) - 1, 3))
    starts, pieces = np.zeros(2 * len(pixels) + 1, np.int64), np.empty(2 * len(pixels), np.int64)
    count = 0
    for number in range(len(lengths)):
        piece = pixels[bounds[number] : bounds[number + 1]]
        if len(piece) < least_px:
            continue
        (path, firsts), length = chains(marks, width, piece), 0.0
        for _ in range(PRUNING_ROUNDS):
            gone = prune(marks, width, path, firsts, min_branch_px)
            if not len(gone):
                break
            thin_again(marks, width, planes, gone)
            path, firsts = chains(marks, width, piece)
        for n in range(len(firsts) - 1):
            size, part = _polyline(path[firsts[n] : firsts[n + 1]], width, points[starts[count] :])
            starts[count + 1], pieces[count] = starts[count] + size, number
            count, length = count + 1, length + part
        size = evidence = sure = 0
        for pixel in piece:
            mark = marks[np.uint64(pixel)]
            size, evidence, sure = size + (mark > 0), evidence + mark, sure + (mark >= SURE_WEIGHT)
        lengths[number, 0], lengths[number, 1] = length, length / size * evidence / 255
        lengths[number, 2] = length / size * sure
    return points[: starts[count]], starts[: count + 1], pieces[:count], lengths


@compiled
def _mark(marks: Array, width: int, points: Array) -> Array:
    """Return each pixel that this adds, once."""
    pixels, count = np.empty(len(points), np.int64), 0
    for n in range(len(points)):
        pixels[count] = pixel = points[n, 0] * width + points[n, 1]
        count += marks[pixel] == 0
        marks[pixel] = points[n, 2]
    return pixels[:count]


@cache
def disc(radius_px: float) -> Array:
    """Return how far each of its columns reaches up and down."""
    reach = int(radius_px + 0.5)
    return np.asarray(np.sqrt((radius_px + 0.5) ** 2 - np.arange(-reach, reach + 1) ** 2), np.int64)


class Tracer:
    def __init__(
        self,
        settings: RefinedSettings | PaperSettings,
        min_evidence_mm: float,
        min_sure_mm: float = 0,
    ) -> None:
        self._settings = settings
        self._min_evidence_mm, self._min_sure_mm = min_evidence_mm, min_sure_mm
        self._marks, self._planes = np.zeros(0, np.uint8), np.zeros((PLANES, 0), np.int64)

    def _blank(self, size: int) -> tuple[Array, Array]:
        """Lend out a blank canvas, and its planes. The caller rubs out what it adds."""
        if size > len(self._marks):  # Sizes vary a little, so leave some to spare.
            self._marks = np.full(size + size // 8, 0, np.uint8)
            self._planes = np.full((PLANES, len(self._marks) // 64), 0, np.int64)
        return self._marks[:size], self._planes

    def centrelines(
        self, found: Marks, shape: tuple[int, int], guides: Paths | None = None, pitch_mm: int = 1
    ) -> Paths:
        """Return paths of (row, column).

        `guides` are the paths that a coarser view found. They fill in what the marks lack.
        """
        if not (len(found.tiles) or guides):
            return Paths()
        settings, width, (marks, planes) = self._settings, shape[1], self._blank(math.prod(shape))
        cells = paste(marks, width, planes, found.tiles, found.weights)
        cells = close(marks, width, planes, cells, disc(settings.closing_mm))
        pixels = thin(marks, width, planes, cells)
        pixels.sort()  # This hides the order in which a GPU listed the tiles.
        # Votes carry on past a crack's tip. They may bridge a break, but not lengthen it.
        thin_again(marks, width, planes, trim_ends(marks, width, pixels, TIP_WEIGHT))
        if guides:
            filled = _mark(marks, width, fill_points(marks.reshape(shape), guides, pitch_mm))
            thin_again(marks, width, planes, filled)
            pixels = np.sort(np.concatenate([pixels, filled]))
        least_px = max(settings.min_length_mm, 2) / math.sqrt(2)
        traced = _trace(marks, width, planes, pixels, least_px, float(settings.min_branch_mm))
        rub_out(marks, width, planes, pixels)
        return self._likely(Paths(*traced[:3]), traced[3])

    def _likely(self, paths: Paths, lengths: Array) -> Paths:
        """Doubtful pieces come and go from run to run. Those near a sure one are mostly real."""
        length_mm, evidence_mm, sure_mm = lengths[paths.pieces].T
        fair = (length_mm >= self._settings.min_length_mm) & (evidence_mm >= self._min_evidence_mm)
        kept = fair & ((sure_mm >= self._min_sure_mm) | (evidence_mm >= AMPLE_EVIDENCE_MM))
        if (fair & ~kept).any():
            asking, company = (
                np.flatnonzero(paths.spread(each))[::COMPANY_EVERY_VERTICES]
                for each in (fair & ~kept, kept)
            )
            near = pairs_within(paths.points[asking], paths.points[company], COMPANY_PX)[0]
            kept |= np.isin(paths.pieces, paths.spread(paths.pieces)[asking[near]])
        return paths.parts(paths.spread(kept))[0]
