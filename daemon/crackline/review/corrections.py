"""Places corrections by chainage as it stands, after the edits before them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crackline.core.errors import CracklineError
from crackline.core.event_keys import EventKey
from crackline.core.road import Event, kind_of_edge
from crackline.rating.rated_lane import Run
from crackline.review.edit_history import remarks_of
from crackline.review.event_kinds import refuse_unknown
from crackline.routes.listed_lanes import RouteList
from crackline.survey import Database, editing, edits
from crackline.survey.rating_settings import RatingSettings

EVENT_WITHIN_M = 50.0


class Place(NamedTuple):
    as_typed: str
    chainage_m: float


def _line(run: Run, place: Place) -> int:
    line = run.chainage.y_mm(np.array([place.chainage_m]))[0] / run.along_mm
    if not run.span.start - 1 <= line <= run.span.stop + 1:
        start_m, end_m = run.chainage.at(run.ends_mm)
        raise CracklineError(
            f"{place.as_typed} is not on this survey, which is from {start_m:.3f} to {end_m:.3f} m"
        )
    return int(np.clip(round(line), run.span.start, run.span.stop))


def _event_line(run: Run, kind: str, near: Place) -> int:
    lines = [event.line for event in run.events if event.kind == kind]
    apart_m = {n: abs(run.chainage.at_m(n * run.along_mm) - near.chainage_m) for n in lines}
    if min(apart_m.values(), default=np.inf) > EVENT_WITHIN_M:
        raise CracklineError(
            f"there is no {kind} within {EVENT_WITHIN_M:g} m of {near.as_typed}; "
            "`crackline edit SURVEY` lists the events"
        )
    return min(lines, key=lambda line: apart_m[line])


class Corrections:
    """Those that are made within one `editing` are kept together or not at all."""

    def __init__(self, survey: Path, rating: RatingSettings, routes: RouteList, note: str) -> None:
        self._survey, self._rating, self._routes, self._note = survey, rating, routes, note
        self.made: list[int] = []
        self.remarks_before: dict[Event, str] = {}

    def run_of(self, database: Database) -> Run:
        return Run(database, self._rating, self._survey, self._routes)

    @contextmanager
    def editing(self) -> Iterator[Database]:
        with editing.editing(self._survey) as self._database:
            self.remarks_before = remarks_of(self.run_of(self._database))
            yield self._database

    def record(self, edit: edits.Edit) -> None:
        self.made.append(editing.record(self._database, edit, self._note))

    def move_event(self, kind: str, near: Place, to: Place) -> None:
        run = self.run_of(self._database)
        self.record(edits.MoveEvent(kind, _event_line(run, kind, near), _line(run, to)))

    def remove_event(self, kind: str, near: Place) -> None:
        self.record(edits.RemoveEvent(kind, _event_line(self.run_of(self._database), kind, near)))

    def add_event(self, kind: str, at: Place, keys: Iterable[EventKey]) -> None:
        refuse_unknown(self._database, kind, self._rating.excluded, keys)
        self.record(edits.AddEvent(kind, _line(self.run_of(self._database), at), self._note))

    def close_stretch(self, kind: str, at: Place) -> None:
        line = _line(self.run_of(self._database), at)
        self.record(edits.AddEvent(kind_of_edge(kind, "end"), line))

    def exclude(self, *ends: Place) -> None:
        run = self.run_of(self._database)
        self.record(edits.Exclude(*sorted(_line(run, end) for end in ends)))
