"""Gives frames and cracks their place on the Earth, from the stamps and the fixes."""

import sqlite3
from dataclasses import dataclass

import numpy as np

from crackline.gnss.odometer import WGS84
from crackline.messages import PackedFragment
from crackline.survey.reader import scale_of
from crackline_kernels.array import Array

MIN_SPACING_M = 2.0  # Closer fixes would turn their noise into a heading.
MIN_SPEED_M_S = 0.5  # While the lines stand still, the vehicle may be reversing.
OUTAGE_INTERVALS, MAX_INTERVAL_S = 2.5, 5.0
# Road that is much longer than the straight line across an outage has a bend that no fix saw.
MAX_DETOUR_SHARE, MAX_DETOUR_M = 0.02, 5.0


@dataclass(frozen=True)
class Track:
    """The antenna's path, as straight legs between fixes of known chainage."""

    chainage_m: Array
    latitude: Array
    longitude: Array
    quality: Array
    outages: Array  # How many came before each fix.

    @classmethod
    def read(cls, database: sqlite3.Connection, antenna_ahead_m: float) -> "Track | None":
        stamps = np.array(
            database.execute("SELECT time_ns, line FROM stamps ORDER BY 1").fetchall()
        )
        columns = "time_ns, latitude, longitude, quality"
        fixes = np.array(database.execute(f"SELECT {columns} FROM fixes ORDER BY 1").fetchall())
        if len(stamps) < 2 or len(fixes) < 2:
            return None
        stamp_s, fix_s = (
            (rows[:, 0].astype(float) - stamps[0, 0]) / 1e9 for rows in (stamps, fixes)
        )
        stamp_m = stamps[:, 1] * scale_of(database).along_mm / 1000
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

    def locate(
        self, chainage_m: Array, right_m: Array, max_bridge_m: float, reach_m: float
    ) -> Array:
        """Return rows of (latitude, longitude, heading, quality, bridged); NaN where unknown.

        The first and last legs are carried on by their own length plus `reach_m`, as bridged.
        """
        leg = (np.searchsorted(self.chainage_m, chainage_m) - 1).clip(0, len(self.chainage_m) - 2)
        start = (self.longitude[leg], self.latitude[leg])
        bearing, _, chord_m = WGS84.inv(*start, self.longitude[leg + 1], self.latitude[leg + 1])
        leg_m, along_m = np.diff(self.chainage_m)[leg], chainage_m - self.chainage_m[leg]
        longitude, latitude, back = WGS84.fwd(*start, bearing, along_m * chord_m / leg_m)
        longitude, latitude, _ = WGS84.fwd(longitude, latitude, back + 270, right_m)
        outage, beyond_m = np.diff(self.outages)[leg] > 0, np.maximum(-along_m, along_m - leg_m)
        straight = np.abs(leg_m - chord_m) <= MAX_DETOUR_SHARE * leg_m + MAX_DETOUR_M
        bridgeable = straight & (leg_m <= max_bridge_m) & (beyond_m <= 0)
        known = np.where(outage, bridgeable, beyond_m <= leg_m + reach_m)
        quality = np.where(along_m < leg_m / 2, self.quality[leg], self.quality[leg + 1])
        rows = np.column_stack(
            [latitude, longitude, (back + 180) % 360, quality, outage | ~straight | (beyond_m > 0)]
        )
        return np.where(known[:, None], rows, np.nan)


def locate_all(database: sqlite3.Connection) -> None:
    """Work out the position of each frame's centre, and of each crack's earliest point."""
    width_px, ahead_m, right_m, max_bridge_m = database.execute(
        "SELECT width_px, antenna_ahead_m, antenna_right_m, max_bridge_m FROM survey"
    ).fetchone()
    track, scale = Track.read(database, ahead_m), scale_of(database)
    if track is None:
        return
    centre_mm = width_px * scale.across_mm / 2
    frames = {
        first: (centre_mm, (first + lines / 2) * scale.along_mm)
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
        offsets_m = (x_mm - centre_mm) / 1000 - right_m
        rows = track.locate(y_mm / 1000, offsets_m, max_bridge_m, abs(ahead_m)).tolist()
        database.executemany(
            f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?, ?, ?)",
            ((key, *row) for key, row in zip(places_mm, rows, strict=True) if not np.isnan(row[0])),
        )
