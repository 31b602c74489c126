"""Follows the vehicle along a survey: its line, chainage, speed and track."""

import threading
import time
from bisect import bisect_left
from collections import deque

import numpy as np

from crackline.core.clock import Clock
from crackline.core.road import POST, Event, Fix, Stamp
from crackline.gnss.odometer import STALE_S, Odometer
from crackline.logger.client import OpenSurvey
from crackline.messaging.logger_messages import EventOccurred
from crackline.rating.chainage import Chainage, correct_chainage
from crackline.routes.listed_lanes import ListedLane, listed_as
from crackline.routes.route_list import usable_list
from crackline.sources import Item, Missing, lines_in
from crackline.sources.camera.line_placement import STRAY_M
from crackline.survey.edits import in_words
from crackline.survey.rating_settings import RatingSettings

KEPT_BUFFERS = 4000  # Half a minute at full speed.
SPEED_WINDOW_S, STANDSTILL_S = 1.0, 1.2
TRACK_POINTS, TRACK_SPACING_M = 200, 10.0
DRIFT_WINDOW_M = 500.0


def listed_lane_of(survey: OpenSurvey) -> ListedLane:
    return listed_as(usable_list(survey.folder.parent), survey.started.route)


def chainage_of(survey: OpenSurvey, rating: RatingSettings) -> Chainage:
    started, ledger, posts = survey.started, survey.ledger, listed_lane_of(survey).posts
    return correct_chainage(
        started.route, ledger.posts, started.along_mm, rating, ledger.estimated, posts
    )


class VehicleTracker:
    def __init__(
        self, survey: OpenSurvey, first_line: int, clock: Clock, live: bool, rating: RatingSettings
    ) -> None:
        self._survey, self._clock, self._live = survey, clock, live
        self._listed = listed_lane_of(survey)
        self._rating, self.chainage = rating, chainage_of(survey, rating)
        self._metres_per_line = survey.started.along_mm / 1000
        self.line = first_line
        # When lines were reached, and how many of them were counted rather than estimated.
        self._passed: deque[tuple[float, int, int]] = deque(maxlen=KEPT_BUFFERS)
        self._counted, self._lock = 0, threading.Lock()
        self._stamped_s: float | None = None
        self._odometer, self._drift_from = Odometer(), deque[tuple[float, int]]()
        self._scanning_at: tuple[int, float] | None = None  # A line, and the odometer there.
        self._tracked_m = -TRACK_SPACING_M
        self.track: deque[tuple[float, float]] = deque(maxlen=TRACK_POINTS)
        self.drift_share = 0.0  # By how much the encoder's distance exceeds that of GNSS.
        self.fix: Fix | None = None

    def add(self, item: Item) -> None:
        if isinstance(item, Stamp) and self._live:  # Buffers may have queued since.
            self._stamped_s = (item.time_ns - self._clock.offset_ns) / 1e9
        elif isinstance(item, Fix):
            self._add_fix(item)
        elif lines := lines_in(item):
            self.line += lines
            if isinstance(item, Missing) and item.estimated:
                self._drift_from.clear()
            else:
                self._counted += lines
                passed_s = self._stamped_s or time.monotonic()
                with self._lock:
                    self._passed.append((passed_s, self.line, self._counted))

    def _add_fix(self, fix: Fix) -> None:
        if self.fix and fix.time_ns - self.fix.time_ns > STALE_S * 1e9:
            self._drift_from.clear()
        self.fix, marks = fix, self._drift_from
        self._odometer.add(fix)
        distance_m = self._odometer.distance_m(fix.time_ns) or 0
        if self._scanning_at is None or self._scanning_at[0] != self.line:
            self._scanning_at = (self.line, distance_m)
        if abs(distance_m - self._tracked_m) >= TRACK_SPACING_M:
            self._tracked_m = distance_m
            self.track.append((round(fix.latitude, 6), round(fix.longitude, 6)))
            if marks and distance_m < marks[-1][0]:  # Reversing scans no lines.
                marks.clear()
            marks.append((distance_m, self.line))
            while distance_m - marks[0][0] >= DRIFT_WINDOW_M:
                from_m, from_line = marks.popleft()
                scanned_m = (self.line - from_line) * self._metres_per_line
                self.drift_share = scanned_m / (distance_m - from_m) - 1

    def _between(self, value: float, known: int, wanted: int) -> float | None:
        """Interpolate one column of `_passed` from another."""
        with self._lock:
            at = bisect_left(self._passed, value, key=lambda row: row[known])
            rows = [self._passed[n] for n in (at - 1, at) if 0 <= n < len(self._passed)]
        columns = list(zip(*rows, strict=True))
        return float(np.interp(value, columns[known], columns[wanted])) if rows else None

    def scanned_s(self, line: int) -> float:
        return self._between(line, 1, 0) or time.monotonic()

    def speed_kmh(self) -> float:
        with self._lock:
            if len(self._passed) < 2 or time.monotonic() - self._passed[-1][0] > STANDSTILL_S:
                return 0
            last_s, _, counted = self._passed[-1]
            from_s = max(last_s - SPEED_WINDOW_S, self._passed[0][0])
        lines = counted - (self._between(from_s, 0, 2) or 0)
        return 3.6 * lines * self._metres_per_line / max(last_s - from_s, 1e-3)

    def unscanned_lines(self, at_s: float) -> int:
        """Return how far GNSS has the vehicle past its last line, if the camera has stopped."""
        distance_m = self._odometer.distance_m(round(at_s * 1e9) + self._clock.offset_ns)
        line, from_m = self._scanning_at or (None, 0)
        if (
            not self._live
            or distance_m is None
            or line != self.line
            or distance_m - from_m < STRAY_M
        ):
            return 0
        return round((distance_m - from_m) / self._metres_per_line) if not self.speed_kmh() else 0

    def chainage_m(self, line: float) -> float:
        return self.chainage.at_m(1000 * line * self._metres_per_line)

    def to_end_m(self) -> float | None:
        """Of the lane on the route list. It is negative past the end."""
        if not self._listed.sections:
            return None
        ahead_m = self.chainage.sign * (self._listed.limits_m - self.chainage_m(self.line))
        return float(ahead_m.max())

    def key(self, kind: str, detail: str, at_s: float) -> tuple[Event, str, bool]:
        """Store an event where the vehicle was at a time.

        Also return what to tell the operator, and whether it is a post that was not applied.
        """
        scanned, beyond = self._between(at_s, 0, 1), self.unscanned_lines(at_s)
        line = (self.line if scanned is None else round(scanned)) + beyond
        time_ns = round(min(at_s, time.monotonic()) * 1e9) + self._clock.offset_ns
        self._survey.send(EventOccurred(event := Event(time_ns, line, kind, detail)))
        remarks, problem = ["estimated from GNSS"] * bool(beyond), None
        if kind == POST:
            self.chainage = chainage_of(self._survey, self._rating)
            post = next(post for post in self.chainage.posts if post.event == event)
            problem, change_m = post.problem, post.correction_m
            remarks.append(
                f"NOT APPLIED: {problem}" if problem else f"corrected by {change_m:+.1f} m"
            )
        place = f"{in_words(kind).capitalize()} at {self.chainage_m(line):,.1f} m"
        return event, ", ".join([place, *remarks]), bool(problem)
