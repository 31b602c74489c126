"""What was keyed of the road itself holds for every run, whichever of them it was keyed in."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import numpy as np

from crackline.rating.chainage import Chainage
from crackline.rating.events import EXCLUSION, Stretch
from crackline.rating.run import Run
from crackline.road import POST, Cause, Event, stretch_and_edge

SAME_EVENT_MM = 50_000  # How far apart two operators may key one thing.
_FROM_THE_DAEMON = {*get_args(Cause), "buffers_failing", "camera_back", "resumed", "lossy"}
_OF_A_DRIVE = {*_FROM_THE_DAEMON, POST, EXCLUSION}  # As are the kinds that rating excludes.


def _lasts(run: Run, kind: str) -> bool:
    return stretch_and_edge(kind)[0] not in {*_OF_A_DRIVE, *run.settings.excluded}


def _line_on(course: Chainage, run: Run, line: int) -> int:
    return round(float(course.y_mm(run.chainage.at(np.array([line * run.along_mm])))[0]))


def event_at(run: Run, event: Event, line: int) -> Event:
    """Return a run's event at a line of a course, whose clock is the satellites'."""
    error_ns = round(run.timetable.clock_error_ns)
    return replace(event, line=line, time_ns=event.time_ns and event.time_ns - error_ns)


def _alike(one: Event, other: Event) -> bool:
    """Two notes with different words are two notes."""
    near = one.kind == other.kind and abs(one.line - other.line) <= SAME_EVENT_MM
    return near and (one.detail == other.detail or not (one.detail and other.detail))


def unmatched_events(run: Run, course: Chainage, known: list[Event]) -> Iterator[Event]:
    """Yield a run's events that are not known yet. A known one stands for one of them at most."""
    own = [
        event_at(run, event, _line_on(course, run, event.line))
        for event in run.events
        if _lasts(run, event.kind) and event not in run.remarks
    ]
    pairs = sorted(
        (abs(one.line - other.line), ours, theirs)
        for ours, one in enumerate(own)
        for theirs, other in enumerate(known)
        if _alike(one, other)
    )
    matches: dict[int, int] = {}
    for _, ours, theirs in pairs:
        if theirs not in matches.values():
            matches.setdefault(ours, theirs)
    return (event for number, event in enumerate(own) if number not in matches)


def lasting_stretches(run: Run, course: Chainage) -> Iterator[Stretch]:
    """One that was never closed is a slip of that drive."""
    for each in run.stretches:
        if each.closed and _lasts(run, each.kind):
            first, stop = (_line_on(course, run, n) for n in (each.first_line, each.stop_line))
            yield replace(each, first_line=first, stop_line=stop)
