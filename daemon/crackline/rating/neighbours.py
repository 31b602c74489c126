"""Which places are near each other, and which things hang together."""

import numpy as np
from scipy.spatial import KDTree

from crackline.core.arrays import changes
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

_APART_MM = 1e6


def ranks(ids: Array) -> Array:
    """Number the ids from 0, in order. They come in long runs, so only those are sorted."""
    begins = changes(ids)
    return np.asarray(np.unique(ids[begins], return_inverse=True)[1][np.cumsum(begins) - 1])


def apart(places: Array, rank: Array) -> Array:
    """Return (x, y) with the cracks moved far apart, so that a search stays within its own."""
    return np.column_stack([places.real + _APART_MM * rank, places.imag])


def tree_of(points: Array) -> KDTree:
    """Each is searched only once, so it is built the quickest way."""
    return KDTree(points, balanced_tree=False, compact_nodes=False)


def nearest(points: Array, among: Array, reach: float) -> tuple[Array, Array]:
    """Return which (x, y) points have one of `among` within reach, and the nearest to each."""
    distance, found = tree_of(among).query(points, distance_upper_bound=reach)
    asking = np.flatnonzero(np.isfinite(distance))
    return asking, found[asking]


def components(count: int, one: Array, other: Array) -> Array:
    """Number so many things by which of them these pairs link, in order of each one's first."""
    return _components(np.arange(count), np.array([one, other], np.int64))


@compiled
def _components(parent: Array, pairs: Array) -> Array:
    for pair in range(pairs.shape[1]):
        one, other = pairs[0, pair], pairs[1, pair]
        while parent[one] != parent[other]:  # Rem's algorithm: no parent comes after its child.
            if parent[one] < parent[other]:
                one, other = other, one
            above = parent[one]
            parent[one], one = parent[other], above
    count = 0
    for thing in range(len(parent)):
        if parent[thing] == thing:
            parent[thing], count = count, count + 1
        else:
            parent[thing] = parent[parent[thing]]
    return parent
