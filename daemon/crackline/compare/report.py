"""Presents a comparison of two runs, as a record for JSON and as text."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from crackline.compare.comparison import Comparison
from crackline.core.arrays import ratio
from crackline.core.road import FEATURE_KINDS
from crackline.export.units import UNITS, Wording, converted, records
from crackline.rating.indices import FEATURE_COLUMNS, RATINGS, Indices
from crackline.rating.rated_lane import Run
from crackline.rating.sharing import read_ahead
from crackline.redrives.run_headers import names_of
from crackline.routes.listed_lanes import RouteList
from crackline.survey.database import reading
from crackline.survey.rating_settings import TYPES, RatingSettings

_TOTALLED = {"sealed_m": "Sealed", "pattern_area_m2": "Pattern", "patch_area_m2": "Patches"}


def notes_on(comparison: Comparison, a: Run, b: Run) -> list[str]:
    """Say what else, besides the road, could make the runs differ."""
    notes = [
        f"{run.name} is unfinished or has pending road, which is not compared."
        for run in (a, b)
        if run.summary.outcome == "open" or run.summary.pending_m
    ]
    if a.started.model_sha256 != b.started.model_sha256:
        notes.append("The runs were inspected with different models.")
    if differing := [
        kind
        for kind in FEATURE_KINDS
        if (comparison.a.unassessed(kind) != comparison.b.unassessed(kind))[
            comparison.compared
        ].any()
    ]:
        notes.append(
            f"Only one run assessed these, on some or all of the road: {', '.join(differing)}."
        )
    if min(run.tracked_m.sum() / run.length_m.sum() for run in (comparison.a, comparison.b)) < 0.5:
        notes.append("The lane is mostly not tracked, so the driver's line affects what is in it.")
    if (
        apart_m := np.diff(comparison.alignment.apart_mm.clip(*comparison.edges_mm[[0, -1]])).sum()
        / 1000
    ):
        apart = Wording(a.settings.units).distance(apart_m)
        notes.append(f"For {apart} the runs seem to be on different roads, and are not compared.")
    if comparison.alignment.method != "cracks":
        notes.append("No cracks confirm the alignment. Sections may be some metres apart.")
    return notes


def record(comparison: Comparison, a: Run, b: Run) -> dict[str, Any]:
    settings, edges_mm, alignment = a.settings, comparison.edges_mm, comparison.alignment
    if_compared = np.where(comparison.compared, 1, np.nan)
    a_m, b_m = (run.lane_crack_m * if_compared for run in (comparison.a, comparison.b))
    sections = {
        "start_m": a.chainage.at(edges_mm[:-1]),
        "end_m": a.chainage.at(edges_mm[1:]),
        "b_start_m": b.chainage.at(alignment.to_b(edges_mm[:-1])),
        "compared": comparison.compared,
        "a_crack_m": a_m,
        "b_crack_m": b_m,
        "change_m": b_m - a_m,
        "change_percent": 100 * ratio(b_m - a_m, a_m),
    }
    for name, sums in (("a", comparison.a), ("b", comparison.b)):
        indices = Indices.of(sums, settings)
        sections[f"{name}_mean_width_mm"] = sums.by()[1] * if_compared
        sections[f"{name}_hpms_cracking_percent"] = indices.hpms_percent
        sections[f"{name}_hpms_unrounded_percent"] = indices.hpms_unrounded_percent
        sections[f"{name}_psci"] = indices.psci
        sections[f"{name}_rating"] = np.array(RATINGS)[indices.rating]
        sections[f"{name}_pattern_area_m2"] = sums.pattern_m2 * if_compared
        for kind, column in FEATURE_COLUMNS.items():
            sections[f"{name}_{column}"] = sums.amount_of(kind) * if_compared
    by_type_m = (comparison.b.by(1)[0] - comparison.a.by(1)[0]).T * if_compared
    sections |= {f"{name}_change_m": each for name, each in zip(TYPES, by_type_m, strict=True)}
    totals = {
        "change_percent": comparison.change_percent,
        "variation_percent": comparison.variation_percent,
        "compared_m": comparison.compared_m,
        "a_crack_m": comparison.totals_m[0],
        "b_crack_m": comparison.totals_m[1],
        "offset_m": (alignment.to_a(b.ends_mm)[0] - a.ends_mm[0]) / 1000,
    }
    for column in _TOTALLED:
        for name in (f"a_{column}", f"b_{column}"):
            totals[name] = sections[name][comparison.compared].sum()
    return {
        "passed": comparison.passes(settings.tolerance_percent),
        "tolerance_percent": settings.tolerance_percent,
        **next(
            records(converted({name: np.array([v]) for name, v in totals.items()}, settings.units))
        ),
        "aligned_by": alignment.method,
        "distance_factor": round(alignment.factor, 5),
        "notes": notes_on(comparison, a, b),
        "sections": list(records(converted(sections, settings.units))),
    }


def _feature_rows(record: dict[str, Any], units: str) -> dict[str, str]:
    rows = {}
    for column, heading in _TOTALLED.items():
        (name,) = converted({column: np.zeros(0)}, units)
        a, b, unit = record[f"a_{name}"], record[f"b_{name}"], name.rpartition("_")[2]
        if a or b:
            a, b = ("not assessed" if each is None else f"{each:.2f} {unit}" for each in (a, b))
            rows[heading] = f"{a} in A, {b} in B"
    return rows


def text(record: dict[str, Any], units: str) -> str:
    at, unit = (UNITS[units][kind].suffix for kind in ("chainage", "length"))
    columns = {
        f"start_{at}": (f"From {at}", ".3f"),
        f"end_{at}": (f"To {at}", ".3f"),
        f"a_crack_{unit}": (f"A {unit}", ".2f"),
        f"b_crack_{unit}": (f"B {unit}", ".2f"),
        f"change_{unit}": (f"Change {unit}", "+.2f"),
        "change_percent": ("Change %", "+.1f"),
        "a_rating": ("A", ""),
        "b_rating": ("B", ""),
    }
    rows = [[heading for heading, _ in columns.values()]] + [
        ["-" if row[key] is None else format(row[key], form) for key, (_, form) in columns.items()]
        for row in record["sections"]
    ]
    compared = sum(row["compared"] for row in record["sections"])
    totals = {
        "Aligned": f"by {record['aligned_by']}; B starts {record[f'offset_{unit}']:+.2f} {unit}"
        f" from A, and measures distance {100 * (record['distance_factor'] - 1):+.2f}% against it",
        "Compared": f"{record[f'compared_{unit}']:.1f} {unit}"
        f" in {compared} of {len(record['sections'])} sections",
        "Cracking": f"{record[f'a_crack_{unit}']:.2f} {unit} in A,"
        f" {record[f'b_crack_{unit}']:.2f} {unit} in B",
        **_feature_rows(record, units),
        "Change": f"{record['change_percent']:+.2f}%",
        "Variation": f"{record['variation_percent']:.2f}% between the runs, by section",
        "Result": f"{'PASS' if record['passed'] else 'FAIL'}"
        f" at a tolerance of {record['tolerance_percent']:g}%",
    }
    lines = ["".join(f"{cell:>11}" for cell in row) for row in rows]
    lines += ["", *record["notes"], *(f"{name:<11}{value}" for name, value in totals.items())]
    return "\n".join(lines)


@contextmanager
def opened(pair: list[Path], settings: RatingSettings, routes: RouteList) -> Iterator[list[Run]]:
    names = names_of(pair)
    with ExitStack() as stack:
        runs = [Run(stack.enter_context(reading(s)), settings, s, routes, names[s]) for s in pair]
        read_ahead(runs)
        yield runs
