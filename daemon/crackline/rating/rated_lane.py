"""What is rated: one lane of road, whose cracks are read a chunk at a time.

It is one survey (`Run`), or parts of several laid end to end (`StitchedLane`).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from crackline.core.arrays import changes, within
from crackline.core.errors import CracklineError
from crackline.core.folders import name_of
from crackline.core.progress import Advance
from crackline.core.road import LINE_KINDS, Event, Kind, LineKind, Route
from crackline.rating.chainage import Chainage, correct_chainage
from crackline.rating.classification import TypedSteps, classify
from crackline.rating.coverage import Coverage, Uninspected, read_coverage
from crackline.rating.events import (
    OFF_ROUTE,
    Stretch,
    one_surface,
    read_stretches,
    recognised_stretches,
)
from crackline.rating.lane_edges import LaneEdges, track_lane
from crackline.rating.outlines import Outlines, read_outlines
from crackline.rating.placement import chainage_of, placement_of, stretches_off
from crackline.rating.steps import Steps, read_steps
from crackline.routes.listed_lanes import ListedLane, RouteList, has_centreline, listed_as
from crackline.survey import Database
from crackline.survey.assessments import any_assessed, unassessed_lines
from crackline.survey.edits import edited_events
from crackline.survey.features import pothole_severities
from crackline.survey.frames import fragments_by_frame
from crackline.survey.positions import Locator, Timetable
from crackline.survey.rating_settings import RatingSettings
from crackline.survey.reader import (
    Summary,
    along_mm_of,
    estimated_gaps,
    has_road,
    route_of,
    span_of,
    started_of,
    summarise,
)
from crackline_kernels.array import Array

CHUNK_MM, CHUNK_FRAGMENTS = 200_000.0, 250_000  # The second bounds the memory on crazed road.
MARGIN_MM = 6000.0  # The context that a type needs: more than the largest piece of a pattern.
CACHED_CHUNKS = 4  # A report comes back to the worst road again and again.


@dataclass(frozen=True)
class Part:
    """A stretch of a run, which lies `shift_mm` further along the lane than along the run."""

    run: "Run"
    start_mm: float
    stop_mm: float
    shift_mm: float = 0

    def line(self, run_lines: Array | int) -> Array:
        """Return the millimetre of the lane for a run's line, or for this part's nearer end."""
        y_mm = np.clip(run_lines * self.run.along_mm, self.start_mm, self.stop_mm)
        return np.asarray(np.rint(y_mm + self.shift_mm).astype(np.int64))


def cut_to_parts(
    parts: list[Part], spans_of: Callable[["Run"], list[tuple[int, int]]]
) -> Iterator[tuple["Run", int, range]]:
    """Cut each run's spans of lines to its parts. Yield each cut's run, its span and its place."""
    spans = {run: np.reshape(spans_of(run), (-1, 2)) for run in {part.run for part in parts}}
    for part in parts:
        lines = part.line(spans[part.run])
        for number in np.flatnonzero(lines[:, 0] < lines[:, 1]).tolist():
            yield part.run, number, range(*lines[number].tolist())


@dataclass(frozen=True)
class Found:
    """What a chunk's own frames hold."""

    lines: dict[LineKind, TypedSteps]
    outlines: Outlines
    beyond: Array  # The middles of the open and sealed steps just outside it.


class RatedLane(ABC):
    settings: RatingSettings
    route: Route
    listed: ListedLane
    span: range
    along_mm: float
    ends_mm: Array
    events: list[Event]
    stretches: list[Stretch]
    remarks: dict[Event, str]
    chainage: Chainage
    coverage: Coverage
    missing: list[Uninspected]
    parts: list[Part]
    offered: list["Run"]  # Every run of the lane, even one that has no part.

    @cached_property
    @abstractmethod
    def chunk_lines(self) -> list[range]:
        """The lines of whole frames, in order."""

    @cached_property
    @abstractmethod
    def lane(self) -> LaneEdges: ...

    @cached_property
    @abstractmethod
    def timetable(self) -> Timetable: ...

    @cached_property
    @abstractmethod
    def summary(self) -> Summary: ...

    @abstractmethod
    def locate(self, y_mm: Array, x_mm: Array | None = None) -> Array:
        """Return rows as `Track.locate` does, on the lane's centre unless x is given."""

    @abstractmethod
    def steps(self, lines: range, kind: LineKind = "crack") -> Steps:
        """Return the lines of a kind in every frame that overlaps these lines."""

    @abstractmethod
    def outlines(self, lines: range) -> Outlines:
        """Return the areas in every frame that overlaps these lines."""

    @cached_property
    def bridges_breaks(self) -> bool:
        """A survey that was inspected for open cracks alone keeps the rows that it always had."""
        return any(any_assessed(run.database) for run in self.runs)

    def unassessed_mm(self, kind: Kind) -> Array:
        """Return the start and stop of each inspected stretch where a kind was not looked for."""
        cut = cut_to_parts(self.parts, lambda run: run.unassessed[kind])
        return np.reshape([(mm.start, mm.stop) for _, _, mm in cut], (-1, 2))

    @cached_property
    def runs(self) -> list["Run"]:
        return list(dict.fromkeys(part.run for part in self.parts))

    @cached_property
    def off_route_mm(self) -> Array:
        """The start and stop of each stretch whose chainage is not the route's."""
        return self.stretches_mm(OFF_ROUTE)

    def stretches_mm(self, *kinds: str) -> Array:
        lines = [(s.first_line, s.stop_line) for s in self.stretches if s.kind in kinds]
        return np.asarray(np.reshape(lines, (-1, 2)) * self.along_mm)

    def all_remarks(self) -> dict[Event, str]:
        """Return `remarks`, and how each post was treated."""
        return self.remarks | {
            post.event: f"not applied: {post.problem}" if post.problem else "applied"
            for post in self.chainage.posts
        }

    def sources_of(self, crack_ids: Array) -> tuple[Array, Array]:
        """Return each crack's id in its own survey, and which of `runs` that is."""
        return crack_ids // len(self.runs), crack_ids % len(self.runs)

    def pothole_severities(self, feature_ids: Array) -> Array:
        """Return the severity that a reviewer gave each, as an index into `SEVERITIES`."""
        sources = zip(*self.sources_of(feature_ids), strict=True)
        return np.array([self.runs[run].potholes[own] for own, run in sources], int)

    def chunks(self, advance: Advance) -> Iterator[range]:
        for lines in self.chunk_lines:
            yield lines
            advance(1 / len(self.chunk_lines))

    def ends_of(self, chunk: range) -> Array:
        return np.multiply([chunk.start, chunk.stop], self.along_mm)

    def found(self, chunk: range) -> Found:
        return _found(self, chunk)

    def cracking_between(
        self, start_mm: float, stop_mm: float, kind: LineKind = "crack"
    ) -> Iterator[TypedSteps]:
        """Yield the lines of any stretch, typed just as they are for the sections."""
        for chunk in self.chunk_lines:
            if chunk.start * self.along_mm < stop_mm and chunk.stop * self.along_mm > start_mm:
                cracking = self.found(chunk).lines[kind]
                y_mm = cracking.middle.imag
                yield cracking[(y_mm >= start_mm) & (y_mm <= stop_mm)]


class Run(RatedLane):
    """One drive along a road: a survey with its edits, which is a rated lane of one part."""

    def __init__(
        self,
        database: Database,
        settings: RatingSettings,
        folder: Path,
        routes: RouteList = (),
        name: str = "",
    ) -> None:
        self.database, self.settings, self.folder = database, settings, folder
        self.name = name or name_of(folder.absolute())
        if not has_road(database):
            raise CracklineError(f"{self.name} has no road in it yet")
        self.route, self.span = route_of(database), span_of(database)
        self.listed, self.along_mm = listed_as(routes, self.route), along_mm_of(database)
        self.ends_mm = np.array([self.span.start, self.span.stop]) * self.along_mm
        self.started = started_of(database)
        self.parts, self.offered = [Part(self, *self.ends_mm)], [self]
        self.events = edited_events(database)[0]
        keyed, self.remarks = read_stretches(database, self.events)
        self.stretches = one_surface(keyed + recognised_stretches(database))
        estimated, posts = estimated_gaps(database), self.listed.posts
        self.chainage = correct_chainage(
            self.route, self.events, self.along_mm, settings, estimated, posts
        )
        self.placement, self.has_centreline = placement_of(database, routes), has_centreline(routes)
        if placed := self.placement:
            self.route, self.listed, self.chainage = placed.route, placed.lane, chainage_of(placed)
            self.stretches += stretches_off(placed, self.along_mm)
            self.stretches.sort(key=lambda stretch: stretch.first_line)
        self.coverage, self.missing = read_coverage(database, self.stretches, settings.excluded)

    @cached_property
    def chunk_lines(self) -> list[range]:
        first, stop, fragments = fragments_by_frame(self.database).T
        stretch = first // round(CHUNK_MM / self.along_mm)
        before = np.cumsum(fragments) - fragments
        before -= before[stretch.searchsorted(stretch)]
        begins = changes(stretch, before // CHUNK_FRAGMENTS)
        return list(map(range, first[begins].tolist(), stop[np.roll(begins, -1)].tolist()))

    @cached_property
    def lane(self) -> LaneEdges:
        return track_lane(self.database, self.settings.zones, self.span)

    @cached_property
    def potholes(self) -> dict[int, int]:
        return pothole_severities(self.database)

    @cached_property
    def locator(self) -> Locator | None:
        return Locator.read(self.database)

    @cached_property
    def timetable(self) -> Timetable:
        return Timetable.read(self.database)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.database)

    @cached_property
    def driven_utc(self) -> str:
        """It is empty if the drive is undated, as a replay of bare images is."""
        return str(self.timetable.utc_at(np.array([self.span.start]))[0])

    def locate(self, y_mm: Array, x_mm: Array | None = None) -> Array:
        if self.locator is None:
            return np.full((len(y_mm), 5), np.nan)
        return self.locator.locate(self.lane.centre_mm(y_mm) if x_mm is None else x_mm, y_mm)

    @cached_property
    def unassessed(self) -> dict[Kind, list[tuple[int, int]]]:
        return unassessed_lines(self.database)

    def steps(self, lines: range, kind: LineKind = "crack") -> Steps:
        return read_steps(self.database, lines, kind)

    def outlines(self, lines: range) -> Outlines:
        return read_outlines(self.database, lines)


@lru_cache(CACHED_CHUNKS)
def _found(lane: RatedLane, chunk: range) -> Found:
    margin = round(MARGIN_MM / lane.along_mm)
    around = range(chunk.start - margin, chunk.stop + margin)
    outlines, lines, beyond = lane.outlines(around), {}, []
    for kind in LINE_KINDS:
        steps = lane.steps(around, kind)
        first, stop = steps.frame_line.searchsorted([chunk.start, chunk.stop])
        lines[kind] = classify(steps, lane.settings, outlines, lane.bridges_breaks)[first:stop]
        if kind != "joint":
            beyond += [steps[:first].middle, steps[stop:].middle]
    own = (outlines.frame_line >= chunk.start) & (outlines.frame_line < chunk.stop)
    middle = np.concatenate(beyond)
    return Found(lines, outlines[own], middle[~within(lane.ends_of(chunk)[None], middle.imag)])
