"""Lines up two runs of one road: by their cracks where it can, else by GNSS or by chainage."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from crackline.compare.correlation import MAX_FACTOR_ERROR, Signature, match
from crackline.core.arrays import extended
from crackline.core.errors import CracklineError
from crackline.core.progress import Advance
from crackline.core.road import runs
from crackline.gnss.odometer import WGS84
from crackline.rating.neighbours import nearest
from crackline.rating.rated_lane import Run
from crackline.rating.sharing import both
from crackline_kernels.array import Array

AlignBy = Literal["cracks", "gnss", "chainage"]
NEAR_M, MAX_TURN_DEG = 15.0, 45.0  # Two tracks are on one carriageway, going the same way.
PLACES_EVERY_MM, MAX_PLACES = 1000.0, 100_000
GNSS_KNOT_MM = 200_000.0  # Fixes are averaged over this much road.
METRES_PER_DEGREE = 111_200.0  # Close enough to find neighbours.


@dataclass(frozen=True)
class Alignment:
    """Places that are the same road in each run."""

    method: AlignBy
    a_mm: Array
    b_mm: Array
    apart_mm: Array = field(default_factory=lambda: np.zeros((0, 2)))  # Where B left A's road.

    @cached_property
    def factor(self) -> float:
        """The distance that B measured, for each metre of A's."""
        if len(self.a_mm) < 2:
            return 1.0
        return float(np.polyfit(self.a_mm, self.b_mm, 1)[0])

    def to_b(self, a_mm: Array) -> Array:
        return extended(a_mm, self.a_mm, self.b_mm, self.factor)

    def to_a(self, b_mm: Array) -> Array:
        return extended(b_mm, self.b_mm, self.a_mm, 1 / self.factor)


def _along(run: Run) -> Array:
    start_mm, stop_mm = run.ends_mm
    return np.arange(start_mm, stop_mm, max(PLACES_EVERY_MM, (stop_mm - start_mm) / MAX_PLACES))


def _places(run: Run, y_mm: Array) -> Array:
    """Return rows of (y_mm, latitude, longitude, heading)."""
    return np.column_stack([y_mm, run.locate(y_mm)[:, :3]])


def _by_gnss(a: Run, b: Run) -> Alignment | None:
    """Return None if either has no positions, and refuse tracks that do not run together."""
    ours, theirs = (_places(run, _along(run)) for run in (a, b))
    ours, theirs = (places[np.isfinite(places[:, 1])] for places in (ours, theirs))
    if not len(ours) or not len(theirs):
        return None
    east = np.cos(np.radians(ours[:, 1].mean()))
    ours_m, theirs_m = (METRES_PER_DEGREE * p[:, 2:0:-1] * (east, 1) for p in (ours, theirs))
    asking, found = nearest(ours_m, theirs_m, NEAR_M)
    if not len(asking):
        raise _not_one_road(a, b, f"their tracks never come within {NEAR_M:g} m")
    turn_deg = (ours[asking, 3] - theirs[found, 3] + 180) % 360 - 180
    asking, found = (each[np.abs(turn_deg) <= MAX_TURN_DEG] for each in (asking, found))
    if not len(asking):
        raise _not_one_road(a, b, "where their tracks meet, they run in different directions")
    heading, apart_m = np.radians(theirs[found, 3]), ours_m[asking] - theirs_m[found]
    ahead_m = apart_m[:, 0] * np.sin(heading) + apart_m[:, 1] * np.cos(heading)
    a_mm, b_mm = ours[asking, 0], theirs[found, 0] + 1000 * ahead_m
    groups = np.array_split(np.arange(len(a_mm)), min(np.ptp(a_mm) // GNSS_KNOT_MM + 1, len(a_mm)))
    knots_mm = np.array([np.median(a_mm[group]) for group in groups])
    offsets_mm = np.array([np.median((b_mm - a_mm)[group]) for group in groups])
    return Alignment("gnss", knots_mm, knots_mm + offsets_mm)


def _off_track_mm(a: Run, b: Run, alignment: Alignment) -> Array:
    """Return the stretches of A along which GNSS puts B somewhere else."""
    y_mm, latitude, longitude, _ = _places(a, _along(a)).T
    theirs = _places(b, alignment.to_b(y_mm))
    off = WGS84.inv(longitude, latitude, theirs[:, 2], theirs[:, 1])[2] > NEAR_M
    if alignment.method == "cracks":  # They are better evidence than fixes.
        off &= (y_mm < alignment.a_mm[0]) | (y_mm > alignment.a_mm[-1])
    return np.asarray(np.append(y_mm, a.ends_mm[1])[runs(off)])


def _by_chainage(a: Run, b: Run) -> Alignment:
    if a.route.rising != b.route.rising:
        raise _not_one_road(a, b, "chainage rises in one and falls in the other")
    anchors_m = np.union1d(a.chainage.anchors_m, b.chainage.anchors_m)[:: a.chainage.sign]
    return Alignment("chainage", a.chainage.y_mm(anchors_m), b.chainage.y_mm(anchors_m))


def _not_one_road(a: Run, b: Run, reason: str) -> CracklineError:
    return CracklineError(f"{a.name} and {b.name} are not runs of the same road: {reason}")


def _steady(a: Run, b: Run, by_gnss: Alignment | None) -> Alignment:
    if by_gnss is None:
        raise CracklineError(f"{a.name} and {b.name} do not both have GNSS positions")
    slack_mm = MAX_FACTOR_ERROR * np.diff(by_gnss.a_mm) + 1000 * NEAR_M
    if (np.abs(np.diff(by_gnss.b_mm - by_gnss.a_mm)) > slack_mm).any():
        raise _not_one_road(a, b, "their tracks part and meet again")
    return replace(by_gnss, apart_mm=_off_track_mm(a, b, by_gnss))


def align(a: Run, b: Run, method: AlignBy | None, advance: Advance) -> Alignment:
    """Use this method, or with None the best that there is evidence for."""
    if method == "chainage":
        return _by_chainage(a, b)
    by_gnss = None if method == "cracks" else _by_gnss(a, b)
    if method == "gnss":
        return _steady(a, b, by_gnss)
    ours, theirs = both(Signature.of, a, b, advance)
    if (knots_mm := match(ours, theirs)) is not None:
        found = Alignment("cracks", *knots_mm)
        if by_gnss:
            return replace(found, apart_mm=_off_track_mm(a, b, found))
        # Without fixes, only cracks that stop matching can show that the runs have parted.
        start_mm, stop_mm = found.to_a(b.ends_mm).clip(*a.ends_mm)
        tails_mm = np.array([(start_mm, found.a_mm[0]), (found.a_mm[-1], stop_mm)])
        apart = [ours.telling(mm) and theirs.telling(found.to_b(mm)) for mm in tails_mm]
        return replace(found, apart_mm=tails_mm[apart])
    if method == "cracks" or (ours.telling(a.ends_mm) and theirs.telling(b.ends_mm)):
        raise _not_one_road(
            a,
            b,
            "their cracks match nowhere. They may be different lanes or directions. "
            "If the road was resurfaced, give --align gnss or --align chainage",
        )
    names = [(run.route.name, run.route.direction, run.route.lane) for run in (a, b)]
    for one, other in zip(*names, strict=True):
        if one and other and one.strip().casefold() != other.strip().casefold():
            raise _not_one_road(a, b, f"one is keyed as {one!r} and the other as {other!r}")
    if by_gnss:
        return _steady(a, b, by_gnss)
    if a.route.name and b.route.name:
        return _by_chainage(a, b)
    raise CracklineError(
        f"nothing shows that {a.name} and {b.name} are the same road: too few cracks match, and "
        "they do not both have GNSS or a route name. If they are, give --align chainage"
    )
