"""Writes `hpms.csv`, in the layout of a state's submission to FHWA."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from crackline.core.arrays import within
from crackline.core.errors import CracklineError
from crackline.core.lengths import METRES_IN
from crackline.core.road import Route
from crackline.export.units import Wording
from crackline.export.writers import as_text
from crackline.rating.hpms import HpmsSections
from crackline.rating.rated_lane import RatedLane

HPMS = "hpms.csv"
HEADINGS = (
    "BeginDate|StateID|RouteID|BeginPoint|EndPoint|DataItem|ValueNumeric|ValueText|ValueDate"
    "|Comments"
)
MILE_DECIMALS = 3


@dataclass(frozen=True, order=True)
class _Row:
    begin_mi: float
    end_mi: float
    percent: int
    utc: str
    comments: str


def _comments(section: HpmsSections, cut_short: bool) -> str:
    slabs = f"{section.cracked_slabs[0]} of {section.slabs[0]} slabs cracked"
    comments = {
        "bridge": section.on_bridge[0],
        f"jointed concrete with {slabs}": section.on_concrete[0],
        "sealed cracks not assessed": section.sealed_unassessed[0],
        "the survey starts or ends here": cut_short,
    }
    return "; ".join(text for text, holds in comments.items() if holds)


def _overlap(rows: list[_Row], others: list[_Row]) -> bool:
    one, other = (
        np.reshape([(r.begin_mi, r.end_mi) for r in each], (-1, 2)) for each in (rows, others)
    )
    return bool(within(one, other[:, 0]).any() or within(other, one[:, 0]).any())


class Submission:
    """Takes each lane of a delivery in turn."""

    def __init__(self, state: int) -> None:
        """`state` is its FIPS code."""
        self._state, self._lanes = state, list[tuple[Route, list[_Row]]]()
        self.warnings: list[str] = []

    @property
    def rows(self) -> int:
        return sum(len(rows) for _, rows in self._lanes)

    def add(self, run: RatedLane, sections: HpmsSections) -> None:
        if not run.route.name:
            self.warnings.append(
                f"{run.runs[0].name} has no rows in {HPMS}, since it has no route: "
                "give it one with `crackline edit`, or give a centreline with --routes"
            )
            return
        ends_mm = np.array([sections.start_mm, sections.stop_mm])
        ends_mi = np.sort(run.chainage.at(ends_mm) / METRES_IN["mi"], axis=0).round(MILE_DECIMALS)
        ends_mi, middles_mm = ends_mi + 0.0, ends_mm.mean(axis=0)  # Not -0.0.
        placed = ~within(run.off_route_mm, middles_mm) & (ends_mi[0] >= 0)
        if run.listed.sections:
            placed &= within(run.listed.limits_m, run.chainage.at(middles_mm))
        rated, utc = np.isfinite(sections.percent), run.timetable.utc_at(middles_mm / run.along_mm)
        short = np.isin(ends_mm, run.ends_mm).any(axis=0) & (np.ptp(ends_mi, axis=0) < 0.0995)
        rows = [
            _Row(
                ends_mi[0, n],
                ends_mi[1, n],
                int(sections.percent[n]),
                str(utc[n]),
                _comments(sections[n : n + 1], short[n]),
            )
            for n in np.flatnonzero(placed & rated & (ends_mi[0] < ends_mi[1]))
        ]
        self._lanes.append((run.route, sorted(rows)))
        left_out = {
            "it is off the route, or before milepoint 0": ~placed,
            "too little of it was seen": placed & ~rated & ~sections.on_concrete,
            "it is concrete whose slabs cannot be told": placed & ~rated & sections.on_concrete,
        }
        say, lengths_m = Wording(run.settings.units), np.ptp(ends_mm, axis=0) / 1000
        self.warnings += [
            f"{say.distance(lengths_m[own].sum())} of {run.route.title} has no row in {HPMS}, "
            f"since {cause}".replace("\xa0", " ")
            for cause, own in left_out.items()
            if own.any()
        ]

    def _rows_by_route(self) -> dict[str, list[_Row]]:
        """HPMS takes one figure for each milepoint of a route, so carriageways need two names."""
        both_ways, by_name = set[str](), defaultdict(list)
        for route, rows in self._lanes:
            by_name[route.name].append((route, rows))
        for lanes in by_name.values():
            for (route, rows), (other, others) in combinations(lanes, 2):
                if not _overlap(rows, others):
                    continue
                if route.direction.casefold() == other.direction.casefold():
                    raise CracklineError(
                        f"HPMS takes one lane of a road, but {route.title} and {other.title} "
                        "share milepoints; with --hpms, give the surveys of only one of them"
                    )
                both_ways.add(route.name)
        self.warnings += [
            f"Both ways of {name} share milepoints, so each RouteID in {HPMS} ends in its direction"
            for name in sorted(both_ways)
        ]
        by_id = defaultdict[str, list[_Row]](list)
        for route, rows in self._lanes:
            by_id[route.name + route.direction * (route.name in both_ways)] += rows
        return by_id

    def finish(self, folder: Path) -> None:
        with (folder / HPMS).open("w", encoding="utf-8", errors="replace", newline="") as file:
            writer = csv.writer(file, delimiter="|")
            writer.writerow(HEADINGS.split("|"))
            for name, rows in self._rows_by_route().items():
                route_id = as_text(" ".join(name.splitlines()), separators=",;|")
                for row in sorted(rows):
                    year, month = row.utc[:4], row.utc[5:7].lstrip("0")
                    place = self._state, route_id, f"{row.begin_mi:.9g}", f"{row.end_mi:.9g}"
                    value = "CRACKING_PERCENT", row.percent, "", year and f"{month}/{year}"
                    writer.writerow([year and f"12/31/{year}", *place, *value, row.comments])
