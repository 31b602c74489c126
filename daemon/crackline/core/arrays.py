"""Operations on runs, intervals and columns, which spare a loop over millions of cracks."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from crackline_kernels.array import Array

_Self = TypeVar("_Self", bound="Columns")


@dataclass(frozen=True)
class Columns:
    """A table whose fields are arrays of one length."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self: _Self, rows: Array | slice) -> _Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def __add__(self: _Self, other: _Self) -> _Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))


def spread(counts: Array) -> tuple[Array, Array]:
    """Give each owner `counts` items. Return each item's owner, and its number within it."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def changes(*keys: Array) -> Array:
    """Flag the first of each run of rows that are equal in every key."""
    first = np.zeros(len(keys[0]), bool)
    first[:1] = True
    for key in keys:
        first[1:] |= key[1:] != key[:-1]
    return first


def ratio(top: Array, bottom: Array) -> Array:
    """Divide, with NaN for "no figure" where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def bin_of(edges: Array, values: Array) -> Array:
    """Return the bin of each value. The outer bins take what lies beyond them."""
    return np.searchsorted(edges[1:-1], values, "right")


def within(intervals: Array, values: Array) -> Array:
    """Flag the values in any of the [start, stop) rows, which may overlap."""
    begun, ended = (np.searchsorted(np.sort(side), values, "right") for side in intervals.T)
    return np.asarray(begun > ended)


def newly_covered(starts: Array, stops: Array) -> Array:
    """Return what each interval adds to the union of them all."""
    order = np.argsort(starts)
    reached = np.maximum.accumulate(np.concatenate([[-np.inf], stops[order]]))[:-1]
    added = np.empty(len(order))
    added[order] = (stops[order] - np.maximum(starts[order], reached)).clip(0)
    return added


def add_at(totals: Array, cell: tuple[Array, ...], values: Array) -> None:
    """As `np.add.at`, which is ten times as slow with several axes as with one."""
    np.add.at(totals.reshape(-1), np.ravel_multi_index(cell, totals.shape), values)


def extended(x: Array, known_x: Array, known_y: Array, slope: float) -> Array:
    """Interpolate, and carry on at this slope past both ends."""
    beyond = x - np.clip(x, known_x[0], known_x[-1])
    return np.asarray(np.interp(x, known_x, known_y) + slope * beyond)
