"""Finds a survey's stretches: those between two events, and those that an edit excludes."""

from dataclasses import dataclass, replace

from crackline.core.road import Event, stretch_and_edge
from crackline.survey import Database
from crackline.survey.assessments import recognised_concrete
from crackline.survey.edits import Exclude, log_of
from crackline.survey.reader import scale_of, span_of, width_px_of

CONCRETE, ASPHALT = "concrete", "asphalt"
EXCLUSION = "excluded"  # The kind of a stretch that an edit excludes.
OFF_ROUTE = "off_route"  # That of a stretch which is not on the centreline that its survey is on.


@dataclass(frozen=True)
class Stretch:
    kind: str
    first_line: int
    stop_line: int
    detail: str
    closed: bool
    recognised: bool = False  # Detection found it, and nobody keyed it.

    def is_set_aside(self, excluded: tuple[str, ...]) -> bool:
        return self.kind in (*excluded, EXCLUSION, OFF_ROUTE, CONCRETE)


def one_surface(stretches: list[Stretch]) -> list[Stretch]:
    """Cut the stretches of concrete and asphalt so that none overlap. Return all, in order.

    One that was keyed overrules one that was recognised, and one that was keyed before it.
    """
    surfaces = [each for each in stretches if each.kind in (CONCRETE, ASPHALT)]
    keyed = sorted((each for each in surfaces if not each.recognised), key=lambda s: s.first_line)
    settled = [each for each in stretches if each.kind not in (CONCRETE, ASPHALT)]
    ranked = [(each, keyed) for each in surfaces if each.recognised]
    ranked += [(each, keyed[n + 1 :]) for n, each in enumerate(keyed)]
    for each, overruling in ranked:
        line = each.first_line
        for other in overruling:
            if other.first_line < each.stop_line:
                settled.append(
                    replace(each, first_line=line, stop_line=other.first_line, closed=True)
                )
                line = max(line, other.stop_line)
        settled.append(replace(each, first_line=line))
    left = (each for each in settled if each.first_line < each.stop_line)
    return sorted(left, key=lambda stretch: stretch.first_line)


def recognised_stretches(database: Database) -> list[Stretch]:
    found = recognised_concrete(database, scale_of(database), width_px_of(database))
    return [Stretch(CONCRETE, lines.start, lines.stop, "recognised", True, True) for lines in found]


def read_stretches(
    database: Database, events: list[Event]
) -> tuple[list[Stretch], dict[Event, str]]:
    """Return the stretches, cut to the survey, and what is amiss with any event of one."""
    begun: dict[str, Event] = {}
    span, remarks = span_of(database), {}
    stretches = [
        Stretch(EXCLUSION, each.edit.first_line, each.edit.stop_line, each.note, closed=True)
        for each in log_of(database, Exclude)
        if isinstance(each.edit, Exclude)
    ]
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
