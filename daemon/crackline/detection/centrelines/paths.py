"""All of a frame's polylines in one array, so that the work on them needs no loop in Python."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

STRAIGHTNESS = 0.96  # A straight path's chord, over its length.


@compiled
def _least_connected(ends: Array) -> Array:
    """Return, for each junction, the lowest that it is connected to by these pairs."""
    roots = np.arange(ends.size)
    for n in range(len(ends)):
        a, b = ends[n, 0], ends[n, 1]
        while roots[a] != roots[b]:
            if roots[a] < roots[b]:
                a, b = b, a
            above, roots[a] = roots[a], roots[b]
            a = above
    for n in range(len(roots)):
        roots[n] = roots[roots[n]]
    return roots


@compiled
def _lengths(points: Array, starts: Array) -> Array:
    lengths = np.zeros(len(starts) - 1)
    for n in range(len(lengths)):
        for k in range(starts[n], starts[n + 1] - 1):
            x, y = points[k + 1, 0] - points[k, 0], points[k + 1, 1] - points[k, 1]
            lengths[n] += np.sqrt(x * x + y * y)
    return lengths


@compiled
def _runs(kept: Array, starts: Array, least_points: int) -> tuple[Array, Array, Array]:
    """Return the points in long enough runs, where each run starts among those, and its path."""
    points, firsts = np.empty(len(kept), np.int64), np.zeros(len(kept) + 1, np.int64)
    paths, count, end = np.empty(len(kept), np.int64), 0, 0
    for path in range(len(starts) - 1):
        for point in range(starts[path], starts[path + 1] + 1):
            if point < starts[path + 1] and kept[point]:
                points[end], end = point, end + 1
            elif end - firsts[count] >= least_points:
                paths[count], firsts[count + 1], count = path, end, count + 1
            else:
                end = firsts[count]
    return points[:end], firsts[: count + 1], paths[:count]


@dataclass(frozen=True)
class Paths:
    """Each path is unbranched. Those that meet have an end in common, and are of one piece."""

    points: Array = field(default_factory=lambda: np.zeros((0, 2)))
    starts: Array = field(default_factory=lambda: np.zeros(1, int))  # And where the last stops.
    pieces: Array = field(default_factory=lambda: np.zeros(0, int))  # For each path.

    def __len__(self) -> int:
        return len(self.pieces)

    def __add__(self, other: "Paths") -> "Paths":
        return Paths(
            np.concatenate([self.points, other.points]),
            np.concatenate([self.starts[:-1], other.starts + len(self.points)]),
            np.concatenate([self.pieces, other.pieces + self.pieces.max(initial=-1) + 1]),
        )

    def split(self, values: Array) -> list[Array]:
        """Cut a table with a row for each point into one for each path."""
        return [values[start:stop] for start, stop in pairwise(self.starts.tolist())]

    @cached_property
    def sizes(self) -> Array:
        return np.asarray(self.starts[1:] - self.starts[:-1])

    def spread(self, values: Array) -> Array:
        """Give each point the value of its path."""
        return values.repeat(self.sizes, axis=0)

    def reduced(self, operation: np.ufunc, values: Array) -> Array:
        """Reduce the values of each path's points to one."""
        return operation.reduceat(values, self.starts[:-1])

    def means(self, values: Array) -> Array:
        return np.asarray(self.reduced(np.add, values) / self.sizes)

    def piece_sums(self, values: Array) -> Array:
        """Give each path the sum of a value over the paths of its piece."""
        return np.asarray(np.bincount(self.pieces, values)[self.pieces])

    def lengths(self) -> Array:
        return _lengths(self.points, self.starts)

    @cached_property
    def _ends(self) -> Array:
        """Number the places where paths end, and return each path's first and last."""
        ends = self.points[np.column_stack([self.starts[:-1], self.starts[1:] - 1])]
        return np.unique(ends.view(complex).ravel(), return_inverse=True)[1].reshape(-1, 2)

    def straight(self) -> Array:
        chords = self.points[self.starts[1:] - 1] - self.points[self.starts[:-1]]
        return np.asarray(np.hypot(chords[:, 0], chords[:, 1]) > STRAIGHTNESS * self.lengths())

    def free_ends(self) -> Array:
        """Return whether each path's first and last point is one that no other path meets."""
        return np.asarray(np.bincount(self._ends.ravel())[self._ends] == 1)

    def regrouped(self) -> "Paths":
        """Number the pieces anew, by which paths still meet."""
        return replace(self, pieces=_least_connected(self._ends)[self._ends[:, 0]])

    def parts(self, kept: Array, least_points: int = 2) -> tuple["Paths", Array]:
        """Return each run of kept points as a path, and which points those are."""
        points, starts, paths = _runs(kept, self.starts, least_points)
        return Paths(self.points.take(points, axis=0), starts, self.pieces[paths]), points


def ranges(starts: Array, sizes: Array) -> Array:
    """Return `sizes[n]` numbers from each `starts[n]`, all in a row."""
    return np.asarray((starts - np.cumsum(sizes) + sizes).repeat(sizes) + np.arange(sizes.sum()))


def pairs_within(points: Array, others: Array, distance: float) -> tuple[Array, Array]:
    """Return the indices of each of `points` and each of `others` that lie this close."""
    # Sorted by band and then along it, the others near a point are in three short runs.
    band = 4 * distance + np.ptp(np.concatenate([points[:, 1], others[:, 1], [0]]))
    keys, other_keys = (
        np.floor(each[:, 0] / distance) * band + each[:, 1] for each in (points, others)
    )
    order = np.argsort(other_keys)
    middles = (keys[:, None] + (-band, 0, band)).ravel()
    starts, stops = np.searchsorted(other_keys[order], [middles - distance, middles + distance])
    first = (np.arange(len(middles)) // 3).repeat(stops - starts)
    second = order[ranges(starts, stops - starts)]
    close = np.abs(points.view(complex)[first, 0] - others.view(complex)[second, 0]) < distance
    return first[close], second[close]
