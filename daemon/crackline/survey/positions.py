"""Gives frames and cracks their place on the Earth, from the stamps and the fixes."""

import sqlite3
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crackline.core.clock import DAY_NS, UNDATED_BEFORE_NS
from crackline.gnss.odometer import WGS84
from crackline.messaging.logger_messages import PackedFragment
from crackline.survey.edits import SetDate, edits_of
from crackline.survey.reader import along_mm_of, as_array, factor_of, scale_of
from crackline_kernels.array import Array

MIN_SPACING_M = 2.0  # Closer fixes would turn their noise into a heading.
MIN_SPEED_M_S = 0.5  # While the lines stand still, the vehicle may be reversing.
OUTAGE_INTERVALS, MAX_INTERVAL_S = 2.5, 5.0
# Road that is much longer than the straight line across an outage has a bend that no fix saw.
MAX_DETOUR_SHARE, MAX_DETOUR_M = 0.02, 5.0
ROUNDING_M = 0.001
MAX_TURN_DEG = 45  # A sharper turn at one fix is a corner, not a curve.


def _table(database: sqlite3.Connection, table: str, *columns: str) -> Array:
    rows = database.execute(f"SELECT {', '.join(columns)} FROM {table} ORDER BY 1")
    return as_array(rows)


@dataclass(frozen=True)
class Track:
    """The antenna's path, as legs between fixes of known chainage."""

    chainage_m: Array
    latitude: Array
    longitude: Array
    quality: Array
    outages: Array  # How many came before each fix.

    @classmethod
    def read(cls, database: sqlite3.Connection, antenna_ahead_m: float) -> "Track | None":
        stamps = _table(database, "stamps", "time_ns", "line")
        fixes = _table(database, "fixes", "time_ns", "latitude", "longitude", "quality")
        if len(stamps) < 2 or len(fixes) < 2:
            return None
        stamp_s, fix_s = ((rows[:, 0] - stamps[0, 0]) / 1e9 for rows in (stamps, fixes))
        stamp_m = stamps[:, 1] * along_mm_of(database) / 1000
        intervals_s = np.diff(fix_s, prepend=fix_s[0])
        longest_s = min(OUTAGE_INTERVALS * np.median(intervals_s[1:]), MAX_INTERVAL_S)
        after = np.searchsorted(stamp_s, fix_s).clip(1, len(stamps) - 1)
        moving = np.diff(stamp_m)[after - 1] >= MIN_SPEED_M_S * np.diff(stamp_s)[after - 1]
        chainage_m = np.interp(fix_s, stamp_s, stamp_m) + antenna_ahead_m
        kept: list[int] = []
        for n in np.flatnonzero(moving & (fix_s >= stamp_s[0]) & (fix_s <= stamp_s[-1])).tolist():
            if not kept or chainage_m[n] - chainage_m[kept[-1]] >= MIN_SPACING_M:
                kept.append(n)
        if len(kept) < 2:
            return None
        latitude, longitude, quality = fixes[kept, 1:].T
        outages = np.cumsum(intervals_s > longest_s)[kept]
        return cls(chainage_m[kept], latitude, longitude, quality, outages)

    @cached_property
    def _legs(self) -> tuple[Array, Array, Array]:
        """Each leg's bearing, chord, and curvature to the right in radians a metre.

        At one fix a second, a straight leg would cut 0.2 m inside a curve of 500 m radius.
        """
        east, north = self.longitude, self.latitude
        bearing, back, chord_m = WGS84.inv(east[:-1], north[:-1], east[1:], north[1:])
        if len(bearing) < 2:
            return bearing, chord_m, np.zeros(1)
        turn_deg = (bearing[1:] - back[:-1]) % 360 - 180
        smooth = (self.outages[2:] == self.outages[:-2]) & (np.abs(turn_deg) <= MAX_TURN_DEG)
        around_m = (self.chainage_m[2:] - self.chainage_m[:-2]) / 2
        at_fix = np.pad(np.radians(turn_deg) * smooth / around_m, 1, "edge")
        # A leg bends only as far as both its ends agree, so that one stray fix bends none.
        curvature = np.median([at_fix[:-1], at_fix[1:], np.zeros(len(bearing))], axis=0)
        return bearing, chord_m, curvature

    @cached_property
    def _axes(self) -> Array:
        """For each leg: the sine and cosine of its latitude and of its bearing, and two radii."""
        north, bearing = np.radians([self.latitude[:-1], self._legs[0]])
        flattened = 1 - WGS84.es * np.sin(north) ** 2
        across_m = WGS84.a / np.sqrt(flattened)
        angles = np.sin(north), np.cos(north), np.sin(bearing), np.cos(bearing)
        return np.array([*angles, across_m, across_m * (1 - WGS84.es) / flattened])

    def _beside(self, leg: Array, ahead_m: Array, aside_m: Array) -> tuple[Array, Array]:
        """Return latitudes and longitudes, by tilting the vertical at each leg's start.

        That is within a millimetre of the geodesic after a kilometre, and five times as quick.
        """
        sine, cosine, to_east, to_north, across_m, meridian_m = self._axes.take(leg, axis=1)
        east = (ahead_m * to_east + aside_m * to_north) / across_m
        north = (ahead_m * to_north - aside_m * to_east) / meridian_m
        out, up = cosine - north * sine, sine + north * cosine
        longitude = self.longitude[leg] + np.degrees(np.arctan2(east, out))
        latitude = np.degrees(np.arctan2(up, np.sqrt(out**2 + east**2)))
        return latitude, longitude - 360 * np.rint(longitude / 360)

    def locate(
        self, chainage_m: Array, right_m: Array, max_bridge_m: float, reach_m: float
    ) -> Array:
        """Return rows of (latitude, longitude, heading, quality, bridged); NaN where unknown.

        The first and last legs are carried on by their own length plus `reach_m`, as bridged.
        """
        leg = (np.searchsorted(self.chainage_m, chainage_m) - 1).clip(0, len(self.chainage_m) - 2)
        bearing, chord_m, curvature = (column[leg] for column in self._legs)
        along_m = chainage_m - self.chainage_m[leg]
        leg_m = self.chainage_m[leg + 1] - self.chainage_m[leg]
        turn = curvature * (along_m - leg_m / 2)
        ahead_m = along_m * chord_m / leg_m - right_m * np.sin(turn)
        aside_m = right_m * np.cos(turn) - curvature * along_m * (leg_m - along_m) / 2
        latitude, longitude = self._beside(leg, ahead_m, aside_m)
        heading = bearing + np.degrees(turn)
        heading -= 360 * np.floor(heading / 360)
        outage = self.outages[leg + 1] > self.outages[leg]
        beyond_m = np.maximum(-along_m, along_m - leg_m)
        straight = np.abs(leg_m - chord_m) <= MAX_DETOUR_SHARE * leg_m + MAX_DETOUR_M
        bridgeable = straight & (leg_m <= max_bridge_m) & (beyond_m <= 0)
        known = np.where(outage, bridgeable, beyond_m <= leg_m + reach_m + ROUNDING_M)
        quality = np.where(along_m < leg_m / 2, self.quality[leg], self.quality[leg + 1])
        bridged = outage | ~straight | (beyond_m > 0)
        columns = np.array([latitude, longitude, heading, quality, bridged])
        columns[:, ~known] = np.nan
        return columns.T


@dataclass(frozen=True)
class Locator:
    """Places points of the image on the Earth."""

    track: Track
    centre_mm: float
    antenna_ahead_m: float
    antenna_right_m: float
    max_bridge_m: float

    @classmethod
    def read(cls, database: sqlite3.Connection) -> "Locator | None":
        centre_mm, ahead_m, right_m, max_bridge_m = database.execute(
            "SELECT width_px * across_mm / 2, antenna_ahead_m, antenna_right_m, max_bridge_m"
            " FROM survey"
        ).fetchone()
        track = Track.read(database, ahead_m)
        return cls(track, centre_mm, ahead_m, right_m, max_bridge_m) if track else None

    def locate(self, x_mm: Array, y_mm: Array) -> Array:
        """Return rows as `Track.locate` does."""
        right_m = (x_mm - self.centre_mm) / 1000 - self.antenna_right_m
        return self.track.locate(y_mm / 1000, right_m, self.max_bridge_m, abs(self.antenna_ahead_m))


@dataclass(frozen=True)
class Timetable:
    """When each line was reached: by the satellites' time if there are fixes, else the system's."""

    lines: Array
    times_ns: Array
    clock_error_ns: float

    @classmethod
    def read(cls, database: sqlite3.Connection) -> "Timetable":
        times_ns, lines = _table(database, "stamps", "time_ns", "line").T.copy()
        errors_ns = _table(database, "fixes", "time_ns", "time_ns - utc_ns")[:, 1]
        error_ns = float(np.median(errors_ns)) if len(errors_ns) else 0
        if len(lines) and (dates := edits_of(database, SetDate)):
            day = np.datetime64(dates[-1].day).astype(int)
            error_ns += ((times_ns[0] - error_ns) // DAY_NS - day) * DAY_NS
        return cls(lines, times_ns, error_ns)

    def utc_at(self, lines: Array) -> Array:
        if not len(self.lines):
            return np.full(len(lines), "")
        return self.utc_of(np.interp(lines, self.lines, self.times_ns))

    def utc_of(self, times_ns: Array) -> Array:
        seconds = np.rint((times_ns - self.clock_error_ns) / 1e9).astype(np.int64)
        text = np.datetime_as_string(seconds.astype("datetime64[s]"), timezone="UTC")
        return np.where(seconds * 1e9 < UNDATED_BEFORE_NS, "", text)


def locate_all(database: sqlite3.Connection) -> None:
    """Work out the position of each frame's centre, and of each crack's earliest point."""
    locator, scale = Locator.read(database), scale_of(database)
    if locator is None:
        return
    frames = {
        first: (locator.centre_mm, (first + lines / 2) * scale.along_mm)
        for first, lines in database.execute("SELECT first_line, lines FROM frames")
    }
    cracks = {}
    for crack_id, line, packed, _ in database.execute(
        "SELECT crack_id, frame_line, vertices, min(start_mm) FROM fragments GROUP BY crack_id"
    ):
        vertices = PackedFragment(0, packed).unpack(line, scale).vertices
        cracks[crack_id] = tuple(vertices[vertices[:, 1].argmin(), :2])
    for table, places_mm in (("frame_positions", frames), ("crack_positions", cracks)):
        x_mm, y_mm = np.reshape(list(places_mm.values()), (-1, 2)).T
        rows = locator.locate(x_mm, y_mm * factor_of(database)).tolist()
        database.executemany(
            f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?, ?, ?)",
            ((key, *row) for key, row in zip(places_mm, rows, strict=True) if not np.isnan(row[0])),
        )
