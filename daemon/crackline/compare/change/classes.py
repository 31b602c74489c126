"""Says of each step of crack whether it is new, grown, sealed, unchanged or vanished."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import shapely

from crackline.compare.change.evidence import likeness
from crackline.compare.change.registration import Registration, steps_on
from crackline.compare.change.shared_view import SharedView, finest_mm
from crackline.core.arrays import changes, ratio, within
from crackline.export.imagery import Imagery
from crackline.export.styles import CHANGES
from crackline.rating.neighbours import components, tree_of
from crackline.rating.rated_lane import Run
from crackline.rating.steps import Steps
from crackline_kernels.array import Array

NEW, GROWN, SEALED, UNCHANGED, VANISHED, NOT_COMPARED = range(len(CHANGES))
CHANGED = (NEW, GROWN, SEALED, VANISHED)
JOINED_MM = 150.0
MIN_CHANGE_MM = 150.0  # A crack's end is found further on or further back by less than this.
MIN_UNPICTURED_MM = 700.0  # Most of what one pass finds and the next misses is shorter.
MIN_LIKENESS = 0.5
MIN_WIDENING_MM, MIN_WIDENING_PX, MIN_WIDENING_SHARE, MIN_WIDENED_MM = 3.0, 2.0, 0.5, 300.0
CONTEXT_MM = 4000.0
NEIGHBOURS = 6


class _Limits(NamedTuple):
    apart_mm: float
    ahead_mm: float  # The part of that which is along the crack.
    turn_deg: float


SAME = _Limits(70, 35, 60)  # Steps of the two runs that are this alike are one crack.
CONTINUES = _Limits(JOINED_MM, JOINED_MM, 45)
TOUCHES = _Limits(JOINED_MM, JOINED_MM, 180)


@dataclass(frozen=True)
class ChangedSteps(Steps):
    """In A's places. They are B's steps, and those of A that B lacks."""

    change: Array  # An index into CHANGES.
    of_b: Array
    sealed: Array
    pictured: Array  # Whether both runs' pictures were consulted.
    width_before_mm: Array  # NaN if A had no open crack there.


def _points(places: Array) -> Array:
    return np.column_stack([places.real, places.imag])


def _headings(steps: Steps) -> Array:
    """Return each step's direction over its neighbours too, as a complex number of size 1."""
    number = np.arange(len(steps))
    before, after = (
        np.where(steps.fragment[other] == steps.fragment, other, number)
        for other in ((number + offset).clip(0, len(steps) - 1) for offset in (-1, 1))
    )
    return np.asarray(np.exp(1j * np.angle(steps.stop[after] - steps.start[before])))


def _counterparts(steps: Steps, among: Steps, limits: _Limits = SAME) -> Array:
    """Return for each step the nearest of `among` that is within these limits, or -1."""
    if not steps or not among:
        return np.full(len(steps), -1)
    distance, near = tree_of(_points(among.middle)).query(
        _points(steps.middle), NEIGHBOURS, distance_upper_bound=limits.apart_mm
    )
    near, heading = near.clip(max=len(among) - 1), _headings(steps)[:, None]
    ahead_mm = np.abs(((among.middle[near] - steps.middle[:, None]) / heading).real)
    turn_deg = np.degrees(np.arccos(np.abs((_headings(among)[near] / heading).real).clip(max=1)))
    alike = np.isfinite(distance) & (ahead_mm <= limits.ahead_mm) & (turn_deg <= limits.turn_deg)
    return np.where(alike.any(axis=1), near[np.arange(len(steps)), alike.argmax(axis=1)], -1)


def _any_in(group: Array, flags: Array) -> Array:
    return np.asarray(np.bincount(group, flags)[group] > 0)


def _groups(steps: Steps) -> Array:
    """Number the steps by which of them hang together."""
    if not steps:
        return np.zeros(0, int)
    points = _points(steps.middle)
    distance, near = tree_of(points).query(points, NEIGHBOURS, distance_upper_bound=JOINED_MM)
    one, which = np.nonzero(np.isfinite(distance))
    return components(len(steps), one, near[one, which])


def _slight(steps: Steps, differs: Array) -> Array:
    """Flag the differences that are short, and lie against crack that is the same in both runs."""
    own, slight = steps[differs], np.zeros(len(steps), bool)
    group = _groups(own)
    touches = _any_in(group, _counterparts(own, steps[~differs], TOUCHES) >= 0)
    slight[differs] = touches & (np.bincount(group, own.length_mm)[group] < MIN_CHANGE_MM)
    return slight


def _mean_by_fragment(steps: Steps, values: Array, counts: Array) -> Array:
    fragment, weights = np.cumsum(changes(steps.fragment)), steps.length_mm * counts
    sums = np.bincount(fragment, weights * np.nan_to_num(values)), np.bincount(fragment, weights)
    return np.asarray(ratio(*sums)[fragment])


def _in_pattern_area(run: Run, places: Array) -> Array:
    inside = np.zeros(len(places), bool)
    if len(places):
        lines = (np.array([places.imag.min(), places.imag.max()]) / run.along_mm).astype(int)
        tree = shapely.STRtree(run.outlines(range(lines[0], lines[1] + 1)).of("pattern").shape)
        inside[tree.query(shapely.points(_points(places)), "intersects")[0]] = True
    return inside


class Changes:
    def __init__(self, a: Run, b: Run, registration: Registration) -> None:
        self.a, self.b, self.registration = a, b, registration
        self.view, self.imagery = SharedView(a, b, registration), (Imagery(a), Imagery(b))
        self._unassessed_mm = {run: run.unassessed_mm("sealed") for run in (a, b)}

    def _judged(
        self, steps: Steps, of_b: bool, sealed: bool, differs: Array, change: int
    ) -> ChangedSteps:
        """Give this change to the steps that differ, unless something else explains them.

        They come in their own run's places.
        """
        registration, (own, other) = self.registration, self.imagery[:: -1 if of_b else 1]
        other_run, to_other = (self.a, registration.to_a) if of_b else (self.b, registration.to_b)
        moved, there = registration.moved(steps) if of_b else steps, to_other(steps.middle)
        hidden, alike = self.view.hides(moved.middle), np.full(len(steps), np.nan)
        differs = differs & ~_slight(steps, differs)
        unseen = hidden.copy()
        if change == SEALED:  # Sealant is so smooth that it may itself be graded as unseen.
            hidden[differs] = self.view.hides(moved.middle[differs], in_b_too=False)
        alike[differs & ~hidden] = likeness(steps[differs & ~hidden], own, other, to_other)
        differs &= ~(alike >= MIN_LIKENESS)
        differs &= ~_slight(steps, differs)
        hidden |= unseen & ~differs
        width_mm = _mean_by_fragment(steps, steps.width_mm, differs)
        hidden[differs] |= width_mm[differs] < finest_mm(other_run, there[differs])
        # Without a picture, only what the other run looked for can be said to be absent.
        blind = differs & np.isnan(alike) & (change != SEALED)
        hidden[blind] |= _in_pattern_area(other_run, there[blind])
        # Without pictures, a short difference may well be only in what was detected.
        group = _groups(steps[differs])
        short = np.bincount(group, steps.length_mm[differs])[group] < MIN_UNPICTURED_MM
        hidden[differs] |= short & np.isnan(alike[differs])
        if sealed:
            hidden |= differs & np.isnan(alike) & within(self._unassessed_mm[other_run], there.imag)
        return ChangedSteps(
            **vars(moved),
            change=np.select([hidden, differs], [NOT_COMPARED, change], UNCHANGED),
            of_b=np.full(len(steps), of_b),
            sealed=np.full(len(steps), sealed),
            pictured=np.isfinite(alike),
            width_before_mm=np.full(len(steps), np.nan),
        )

    def _widened(self, steps: ChangedSteps) -> Array:
        kept = (steps.change == UNCHANGED) & np.isfinite(steps.width_before_mm)
        before_mm, now_mm = (
            _mean_by_fragment(steps, mm, kept) for mm in (steps.width_before_mm, steps.width_mm)
        )
        least_mm = max(
            MIN_WIDENING_MM, *(MIN_WIDENING_PX * each.mm_per_px for each in self.imagery)
        )
        fragment = np.cumsum(changes(steps.fragment))
        long = np.bincount(fragment, steps.length_mm * kept)[fragment] >= MIN_WIDENED_MM
        return np.asarray(
            kept
            & long
            & (now_mm - before_mm >= np.maximum(least_mm, MIN_WIDENING_SHARE * before_mm))
        )

    def between(self, ends_mm: Array) -> ChangedSteps:
        registration, around_mm = self.registration, ends_mm + (-CONTEXT_MM, CONTEXT_MM)
        a_open, a_sealed = steps_on(self.a, around_mm)
        b_open, b_sealed = steps_on(self.b, registration.along_b(around_mm))
        now_open, now_sealed = registration.moved(b_open), registration.moved(b_sealed)

        before = _counterparts(now_open, a_open)
        cracks = self._judged(b_open, True, False, before < 0, NEW)
        cracks = replace(cracks, width_before_mm=np.append(a_open.width_mm, np.nan)[before])
        seals = self._judged(b_sealed, True, True, _counterparts(now_sealed, a_sealed) < 0, SEALED)
        seals = replace(
            seals,
            width_before_mm=np.append(a_open.width_mm, np.nan)[_counterparts(now_sealed, a_open)],
        )

        added, continues = now_open[before < 0], np.zeros(len(cracks), bool)
        at_old = _counterparts(added, a_open + a_sealed, CONTINUES) >= 0
        continues[before < 0] = _any_in(_groups(added), at_old)
        cracks.change[continues & (cracks.change == NEW)] = GROWN
        cracks.change[self._widened(cracks)] = GROWN

        found = cracks + seals
        for sealed, steps in ((False, a_open), (True, a_sealed)):
            gone = _counterparts(steps, now_open + now_sealed) < 0
            found += self._judged(steps, False, sealed, gone, VANISHED)[
                gone & ~_slight(steps, gone)
            ]
        return cut(found, ends_mm)


def cut(steps: ChangedSteps, ends_mm: Array) -> ChangedSteps:
    y_mm = steps.middle.imag
    return steps[(y_mm >= ends_mm[0]) & (y_mm < ends_mm[1])]
