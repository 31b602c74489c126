"""The layers of a network, on features of 8 bits. The results are the same on any processor.

Features are flat arrays in which each place's channels lie together.
"""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled
from crackline_kernels.products import MOST_VECTORS, OUTPUTS, PLACES, block_of
from crackline_kernels.vectors import LANES, clamped, load, spread, store

# Before rounding, no weight and no pair's sum is larger, so a pair's products fit in 16 bits.
MOST_WEIGHT = 126
_block1, _block2, _block3 = (block_of(min(vectors, MOST_VECTORS)) for vectors in (1, 2, 3))
# How a layer steps through its arrays, in elements: the rows; where the source's first row starts,
# its step, and the unit of `starts`; and the target's start and step. Numba is slow to read names.
Walk = tuple[int, int, int, int, int, int]


@compiled
def layer(
    source: Array,
    starts: Array,
    offsets: Array,
    weights: Array,
    biases: Array,
    scales: Array,
    skip: Array,
    target: Array,
    walk: Walk,
    floor: float,
    skip_gain: float,
) -> None:
    """Fill rows of `target` with max((inputs . weights + bias) * scale, floor) + skip * skip_gain.

    The inputs of each column are the four bytes at each of `offsets` from each of `starts[column]`.
    `weights[quad, output]` packs four signed bytes. `skip` is laid out as `target` is, or is empty.
    """
    (columns, taps), outputs = starts.shape, len(biases)
    rows, source_start, source_step, unit, target_start, target_step = walk
    vectors = MOST_VECTORS
    while outputs % (vectors * OUTPUTS):
        vectors -= 1
    sizes = (columns - 1, taps, unit, len(offsets), outputs, len(skip))
    levels = (np.float32(floor), np.float32(skip_gain))
    for row in range(rows):
        for first in range(0, columns, PLACES):
            for output in range(0, outputs, vectors * OUTPUTS):
                written = target_start + row * target_step + output
                addresses = (
                    np.int64(source.ctypes.data) + source_start + row * source_step,
                    np.int64(starts.ctypes.data),
                    np.int64(offsets.ctypes.data),
                    np.int64(weights.ctypes.data) + 4 * output,
                    np.int64(biases.ctypes.data) + 4 * output,
                    np.int64(scales.ctypes.data) + 4 * output,
                    np.int64(skip.ctypes.data) + written,
                    np.int64(target.ctypes.data) + written,
                )
                if vectors == 1:
                    _block1(addresses, (first,) + sizes, levels)
                elif vectors == 2:
                    _block2(addresses, (first,) + sizes, levels)
                else:
                    _block3(addresses, (first,) + sizes, levels)


@compiled
def add_enlarged(fine: Array, coarse: Array, rim: int, terms: Array, out: Array) -> None:
    """Add each place of `coarse` to four of `fine`. All are (row, column, channel) in a rim.

    `terms` has the gain of each and a constant. The channels are a multiple of `LANES`.
    """
    width, channels = fine.shape[1] - 2 * rim, fine.shape[2]
    fine_gain, coarse_gain, constant = spread(terms[0]), spread(terms[1]), spread(terms[2])
    for y in range(len(fine) - 2 * rim):
        for channel in range(0, channels, LANES):
            at = ((rim + y) * fine.shape[1] + rim) * channels + channel
            above = ((rim + y // 2) * coarse.shape[1] + rim) * channels + channel
            for x in range(width // 2):
                added = load(coarse, above + x * channels) * coarse_gain + constant
                for place in (at + 2 * x * channels, at + (2 * x + 1) * channels):
                    store(out, place, clamped(load(fine, place) * fine_gain + added, 0.0, 255.0))


@compiled
def quarter_links(neighbours: Array, links: Array) -> None:
    """From the 3 x 3 tiles around each tile, list the 3 x 3 quarters around each quarter."""
    for n in range(len(links)):
        for tap in range(9):
            down, across = n % 4 // 2 + tap // 3 + 1, n % 2 + tap % 3 + 1
            tile = neighbours[n // 4, down // 2 * 3 + across // 2]
            links[n, tap] = min(4 * tile + down % 2 * 2 + across % 2, len(links))
