"""Finds the pieces of a picture's background that its lines enclose.

A picture of cracks is nearly empty, so this works on runs of background, and not on pixels.
"""

from dataclasses import dataclass

import numpy as np

from crackline.core.arrays import spread
from crackline.rating.neighbours import components
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled


@compiled
def _find_edges(flat: Array, words: Array, edges: Array) -> int:
    """Note where each run of background begins and ends. Pass over empty pixels eight at a time."""
    edges[0], count, before = 0, 1, 0
    for word in range(len(words)):
        if words[word] or before:
            for pixel in range(8 * word, 8 * word + 8):
                edges[count] = pixel
                count, before = count + (flat[pixel] != before), flat[pixel]
    edges[count] = len(flat)
    return count + 1


@compiled
def _touching(edges: Array, width: int) -> Array:
    """Return two rows: each run, and a run that is directly above a part of it."""
    pairs, count, run, above = np.empty((2, len(edges)), np.int64), 0, 0, 0
    while 2 * run < len(edges):
        start, stop = edges[2 * run] - width, edges[2 * run + 1] - width
        if max(start, edges[2 * above]) < min(stop, edges[2 * above + 1]):
            pairs[0, count], pairs[1, count] = run, above
            count += 1
        if stop < edges[2 * above + 1]:
            run += 1
        else:
            above += 1
    return pairs[:, :count]


@dataclass(frozen=True)
class Holes:
    starts: Array  # Of each run, in the flattened picture.
    stops: Array
    hole: Array  # Of each run.
    corners: Array  # Two rows: the row and the column of each hole's first pixel on each axis.
    sizes: Array  # Likewise.

    @classmethod
    def of(cls, picture: Array) -> "Holes":
        """The picture's width is a multiple of 8, and its rim is empty.

        So a run may go on from one row into the next.
        """
        flat, width = picture.ravel(), picture.shape[1]
        edges = np.empty(2 * np.count_nonzero(flat) + 3, np.int64)
        edges = edges[: _find_edges(flat, flat.view(np.int64), edges)]
        piece = components(len(edges) // 2, *_touching(edges, width))
        inner = np.flatnonzero(piece)
        starts, stops, hole = edges[2 * inner], edges[2 * inner + 1], piece[inner] - 1
        (row, column), count = np.divmod(starts, width), piece.max()
        corners, ends = np.full((2, count), flat.size), np.zeros((2, count), int)
        for axis, (low, size) in enumerate(((row, 1), (column, stops - starts))):
            np.minimum.at(corners[axis], hole, low)
            np.maximum.at(ends[axis], hole, low + size)
        return cls(starts, stops, hole, corners, ends - corners)

    def sized(self, least_px: int, most_px: float) -> Array:
        """Flag those whose sides, with their outlines, are within these limits."""
        return np.asarray(((self.sizes + 2 >= least_px) & (self.sizes + 2 <= most_px)).all(axis=0))

    def centres(self, wanted: Array) -> Array:
        return np.asarray((self.corners + self.sizes // 2)[:, wanted])

    def pixels(self, wanted: Array) -> Array:
        own = wanted[self.hole]
        run, number = spread((self.stops - self.starts)[own])
        return np.asarray(self.starts[own][run] + number)
