"""Cuts steps at the ends of sections, and finds the share of each that is in each zone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crackline.core.arrays import Columns
from crackline.rating.classification import TypedSteps
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

_NUDGE_MM = 1e-4  # A crack exactly on an edge belongs to what begins there.


@compiled
def _find_spans(start: Array, stop: Array, edges_mm: Array, spans: Array) -> None:
    """Fill in each step's first and last span. Each is sought from the last, which is near."""
    span = 0
    for step in range(len(start)):
        low_mm = min(start[step].imag, stop[step].imag) + _NUDGE_MM
        high_mm = max(start[step].imag, stop[step].imag) - _NUDGE_MM
        while span > 0 and edges_mm[span] > low_mm:
            span -= 1
        for end, y_mm in ((0, low_mm), (1, high_mm)):
            while span < len(edges_mm) - 2 and edges_mm[span + 1] <= y_mm:
                span += 1
            spans[end, step] = span


@compiled
def _cut(start: Array, stop: Array, edges_mm: Array, spans: Array, cuts: tuple[Array, ...]) -> None:
    steps, own_spans, shares, starts, stops = cuts
    cut = 0
    for step in range(len(start)):
        near, move = start[step], stop[step] - start[step]
        if move.imag < 0:
            near, move = stop[step], -move
        begin, last = 0.0, spans[1, step]
        for span in range(spans[0, step], last + 1):
            end = 1.0 if span == last else (edges_mm[span + 1] - near.imag) / move.imag
            steps[cut], own_spans[cut], shares[cut] = step, span, end - begin
            starts[cut], stops[cut] = near + begin * move, near + end * move
            begin, cut = end, cut + 1


@dataclass(frozen=True)
class Cuts(Columns):
    """Steps, cut wherever a section or a state of coverage ends."""

    step: Array
    span: Array
    share: Array  # Of its step.
    start: Array
    stop: Array

    @classmethod
    def of(cls, cracking: TypedSteps, edges_mm: Array) -> "Cuts":
        start, stop, edges_mm = cracking.start, cracking.stop, np.ascontiguousarray(edges_mm, float)
        _find_spans(start, stop, edges_mm, spans := np.empty((2, len(start)), int))
        count = len(start) + (spans[1] - spans[0]).sum()
        cuts = tuple(np.empty(count, kind) for kind in (int, int, float, complex, complex))
        _cut(start, stop, edges_mm, spans, cuts)
        return cls(*cuts)

    def crossings(self, zone_edges_mm: Array) -> Array:
        """Return how far each cut has gone, from 0 to 1, as it meets each edge of the zones."""
        across_mm = (self.stop - self.start).real
        across_mm = np.where(np.abs(across_mm) < _NUDGE_MM**2, _NUDGE_MM**2, across_mm)
        ahead_mm = zone_edges_mm - _NUDGE_MM - self.start.real[:, None]
        return np.asarray((ahead_mm / across_mm[:, None]).clip(0, 1))


@dataclass(frozen=True)
class PlacedCuts:
    """The cuts of some steps, each in its section."""

    cuts: Cuts
    section: Array
    length_m: Array  # Of its whole step.
    rated: Array
    zone_edges_mm: Array
    crossings: Array
    in_zone: Array  # The share of its step in each zone, whether or not that is rated.

    @cached_property
    def counted(self) -> Array:
        return np.asarray(self.in_zone * self.rated[:, None])

    def add_to(self, totals: Array, kind: Array, severity: Array, per_m: Array) -> None:
        """Add up what is counted, by section, type, zone and severity. The rest are by step."""
        step = self.cuts.step
        amount = self.length_m * per_m[step] * self.rated
        _add(totals, self.section, kind[step], severity[step], amount, self.in_zone.T.ravel())


@compiled
def _add(
    totals: Array, section: Array, kind: Array, severity: Array, amount: Array, in_zone: Array
) -> None:
    for zone in range(totals.shape[2]):
        for cut in range(len(section)):
            share = in_zone[zone * len(section) + cut]
            if share > 0:
                totals[section[cut], kind[cut], zone, severity[cut]] += amount[cut] * share
