"""Divides cracks into legs: stretches that hold one direction, through junctions and frames."""

import numpy as np

from crackline.core.arrays import changes, spread
from crackline.rating.neighbours import apart, ranks, tree_of
from crackline.rating.steps import Steps
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

MEET_WITHIN_MM = 10.0  # A junction is a few pixels wide, and so is a join between frames.
HEADING_STEPS = 3
SPUR_MM = 100.0
MAX_MEANDER_MM = 200.0  # A crack that strays further from a straight line has turned.


@compiled
def _pair(pairs: Array, partner: Array) -> None:
    """Take each pair in turn whose ends are both still free."""
    for pair in range(pairs.shape[1]):
        one, other = pairs[0, pair], pairs[1, pair]
        if partner[one] < 0 and partner[other] < 0:
            partner[one], partner[other] = other, one


def _partners(steps: Steps, first: Array, last: Array) -> Array:
    """Return the end that each end carries on into, or -1. Fragment n has ends 2n and 2n + 1."""
    reach = np.minimum(last - first, HEADING_STEPS - 1)
    tips = np.column_stack([steps.start[first], steps.stop[last]]).ravel()
    inner = np.column_stack([steps.stop[first + reach], steps.start[last - reach]]).ravel()
    tree = tree_of(apart(tips, ranks(steps.crack_id[first]).repeat(2)))
    pairs = tree.query_pairs(MEET_WITHIN_MM, p=np.inf, output_type="ndarray").T
    one, other = pairs[:, pairs[0] // 2 < pairs[1] // 2]

    meets = np.bincount(np.concatenate([one, other]), minlength=len(tips)).reshape(-1, 2) > 0
    spur = ~meets.all(axis=1) & (np.add.reduceat(steps.length_mm, first) < SPUR_MM)
    heading = np.angle(tips - inner)
    # The straightest way through a junction wins, unless it only leads up a short dead end.
    cost = np.cos(heading[one] - heading[other]) + spur[one // 2] + spur[other // 2]
    cost += np.abs(tips[one] - tips[other]) / (4 * MEET_WITHIN_MM)
    order, partner = np.lexsort([one * len(tips) + other, cost]), np.full(len(tips), -1)
    _pair(np.array([one[order], other[order]]), partner)
    return partner


@compiled
def _walk(partner: Array, origins: Array, seen: Array, entries: Array, paths: Array) -> None:
    """Fill in the ends by which the fragments are entered, path by path, and the path of each."""
    visit = 0
    for path in range(len(origins)):
        end = origins[path]
        while end >= 0 and not seen[end // 2]:
            seen[end // 2], entries[visit], paths[visit] = True, end, path
            end, visit = partner[end ^ 1], visit + 1


@compiled
def _mark_turns(starts: Array, stops: Array, begins_path: Array, corners: Array) -> None:
    """Add to the corners the steps at which a path turns, by Douglas and Peucker's method."""
    first = 0
    while first < len(starts):
        stop = first + 1
        while stop < len(starts) and not corners[stop]:
            stop += 1
        goes_on = stop < len(starts) and not begins_path[stop]
        chord = (starts[stop] if goes_on else stops[stop - 1]) - starts[first]
        chord_mm2 = max(chord.real**2 + chord.imag**2, 1e-12)
        furthest, most_mm2 = first, MAX_MEANDER_MM**2
        for step in range(first + 1, stop):
            away = starts[step] - starts[first]
            share = (away.real * chord.real + away.imag * chord.imag) / chord_mm2
            away -= chord * min(max(share, 0.0), 1.0)
            if away.real**2 + away.imag**2 > most_mm2:
                furthest, most_mm2 = step, away.real**2 + away.imag**2
        if furthest == first:
            first = stop
        else:
            corners[furthest] = True


def find_legs(steps: Steps) -> tuple[Array, Array, Array]:
    """Return the steps' order along their legs, the leg of each in that order, and each chord."""
    first = np.flatnonzero(changes(steps.fragment))
    last = np.append(first[1:], len(steps)) - 1
    partner, (entries, paths) = _partners(steps, first, last), np.empty((2, len(first)), int)
    # Rings have no loose end to start from.
    origins = np.append(np.flatnonzero(partner < 0), np.arange(0, len(partner), 2))
    _walk(partner, origins, np.zeros(len(first), bool), entries, paths)
    visit, number = spread((last - first + 1)[entries // 2])
    fragment, backwards = (entries // 2)[visit], (entries % 2 == 1)[visit]
    order = np.where(backwards, last[fragment] - number, first[fragment] + number)
    start, stop, begins_path = steps.start[order], steps.stop[order], changes(paths[visit])
    starts, stops = np.where(backwards, stop, start), np.where(backwards, start, stop)
    _mark_turns(starts, stops, begins_path, corners := begins_path.copy())
    return order, np.cumsum(corners) - 1, stops[np.roll(corners, -1)] - starts[corners]
