"""Reads a survey's events, and pairs those that begin and end a stretch."""

import sqlite3
from dataclasses import dataclass, replace

from crackline.road import Event, stretch_and_edge

CONCRETE = "concrete"


@dataclass(frozen=True)
class Stretch:
    kind: str
    first_line: int
    stop_line: int
    detail: str
    closed: bool


def read_events(database: sqlite3.Connection) -> list[Event]:
    rows = database.execute("SELECT time_ns, line, kind, detail FROM events ORDER BY line, time_ns")
    return [Event(*row) for row in rows]


def pair_stretches(events: list[Event], span: range) -> tuple[list[Stretch], dict[Event, str]]:
    """Return the stretches, cut to the survey, and what is amiss with any event of one."""
    begun: dict[str, Event] = {}
    stretches, remarks = [], {}
    for event in events:
        kind, edge = stretch_and_edge(event.kind)
        if edge == "start" and begun.setdefault(kind, event) is not event:
            remarks[event] = "not applied: the stretch had already begun"
        elif edge == "end" and (start := begun.pop(kind, None)):
            stretches.append(Stretch(kind, start.line, event.line, start.detail, closed=True))
        elif edge == "end":
            remarks[event] = "not applied: no start was keyed"
    for kind, start in begun.items():
        stretches.append(Stretch(kind, start.line, span.stop, start.detail, closed=False))
        remarks[start] = "never closed, so it runs to the survey's end"
    inside = [
        replace(s, first_line=max(s.first_line, span.start), stop_line=min(s.stop_line, span.stop))
        for s in sorted(stretches, key=lambda stretch: stretch.first_line)
    ]
    return [stretch for stretch in inside if stretch.first_line < stretch.stop_line], remarks
