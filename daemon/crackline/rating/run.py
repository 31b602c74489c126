"""One run along a road: a survey opened for rating, whose cracks are read a chunk at a time."""

import sqlite3
from collections.abc import Callable, Iterator

import numpy as np

from crackline.errors import CracklineError
from crackline.rating.chainage import chainage_of
from crackline.rating.classifying import Cracking, classify
from crackline.rating.coverage import read_coverage
from crackline.rating.events import pair_stretches, read_events
from crackline.rating.lane import track_lane
from crackline.rating.steps import read_steps
from crackline.survey.positions import Locator, Timetable
from crackline.survey.reader import route_of, scale_of, span_of
from crackline.survey.settings import RatingSettings
from crackline_kernels.array import Array

CHUNK_MM = 200_000.0
MARGIN_MM = 6000.0  # The context that a type needs: more than the largest piece of a pattern.

Advance = Callable[[float], None]  # Is told each further share of the work that is done.


class Run:
    def __init__(self, database: sqlite3.Connection, settings: RatingSettings, name: str) -> None:
        self.database, self.settings, self.name = database, settings, name
        if not database.execute("SELECT 1 FROM survey, route, frames LIMIT 1").fetchone():
            raise CracklineError(f"{name} has no road in it yet")
        self.route, self.span = route_of(database), span_of(database)
        self.along_mm = scale_of(database).along_mm
        self.ends_mm = np.array([self.span.start, self.span.stop]) * self.along_mm
        self.events = read_events(database)
        self.stretches, self.remarks = pair_stretches(self.events, self.span)
        self.chainage = chainage_of(database, settings)
        self.coverage, self.missing = read_coverage(database, self.stretches, settings.excluded)
        self.lane = track_lane(database, settings.zones, self.span)
        self.locator, self.timetable = Locator.read(database), Timetable.read(database)
        chunks = database.execute(
            "SELECT min(first_line), max(first_line + lines) FROM frames"
            " GROUP BY first_line / ? ORDER BY 1",
            (round(CHUNK_MM / self.along_mm),),
        )
        self._chunks = [range(*lines) for lines in chunks]

    def locate(self, y_mm: Array, x_mm: Array | None = None) -> Array:
        """Return rows as `Track.locate` does, on the lane's centre unless x is given."""
        if self.locator is None:
            return np.full((len(y_mm), 5), np.nan)
        return self.locator.locate(self.lane.centre_mm(y_mm) if x_mm is None else x_mm, y_mm)

    def chunks(self, advance: Advance) -> Iterator[range]:
        """Yield the lines of whole frames, in order."""
        for lines in self._chunks:
            yield lines
            advance(1 / len(self._chunks))

    def cracking(self, chunk: range) -> Cracking:
        margin = round(MARGIN_MM / self.along_mm)
        steps = read_steps(self.database, range(chunk.start - margin, chunk.stop + margin))
        own = (steps.frame_line >= chunk.start) & (steps.frame_line < chunk.stop)
        return classify(steps, self.settings)[own]

    def cracking_between(self, start_mm: float, stop_mm: float) -> Iterator[Cracking]:
        """Yield the cracking of any stretch, typed just as it is for the sections."""
        for chunk in self._chunks:
            if chunk.start * self.along_mm < stop_mm and chunk.stop * self.along_mm > start_mm:
                cracking = self.cracking(chunk)
                y_mm = cracking.middle.imag
                yield cracking[(y_mm >= start_mm) & (y_mm <= stop_mm)]
