"""The totals of a change, for the terminal, for JSON and for the page."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from crackline.compare.change.classes import NOT_COMPARED, Changes
from crackline.compare.comparison import Comparison
from crackline.compare.report import notes_on
from crackline.export.styles import CHANGES
from crackline.export.units import Table, Wording, converted, records
from crackline.rating.indices import RATINGS, Indices
from crackline_kernels.array import Array

COLUMNS = [f"{name.replace(' ', '_')}_m" for name in CHANGES]
NOTABLE_M = 10  # Two runs never start and end at quite the same place.


@dataclass(frozen=True)
class ChangeFindings:
    changes: Changes
    comparison: Comparison
    lengths_m: Array  # By section and change.
    shared: Array  # The share of each section's lane that both runs saw.
    spots_m: dict[tuple[int, int], float]  # By change, and by the number of a short stretch.
    unchecked_m: float  # Changed length that no pictures confirm.

    @property
    def say(self) -> Wording:
        return Wording(self.changes.a.settings.units)

    @property
    def length_m(self) -> float:
        return float(np.ptp(self.comparison.edges_mm) / 1000)

    @property
    def shared_percent(self) -> float:
        return float(100 * np.average(self.shared, weights=np.diff(self.comparison.edges_mm)))

    @cached_property
    def figures_m(self) -> Array:
        """As `lengths_m`, but where no road is shared there is no figure, and not one of zero."""
        known = (self.shared[:, None] > 0) | (self.lengths_m > 0)
        known[:, NOT_COMPARED] = True
        return np.where(known, self.lengths_m, np.nan)

    @property
    def totals_m(self) -> Array:
        return np.where(np.isnan(self.figures_m).all(axis=0), np.nan, self.lengths_m.sum(axis=0))

    @cached_property
    def sections(self) -> Table:
        a, edges_mm = self.changes.a, self.comparison.edges_mm
        table = {
            "length_m": np.diff(edges_mm) / 1000,
            "compared_percent": 100 * self.shared,
            **dict(zip(COLUMNS, self.figures_m.T, strict=True)),
        }
        for name, sums in (("a", self.comparison.a), ("b", self.comparison.b)):
            indices = Indices.of(sums, a.settings)
            table[f"{name}_rating"] = np.array(RATINGS, object)[indices.rating]
            table[f"{name}_hpms_cracking_percent"] = indices.hpms_percent
        middles_m = a.chainage.at((edges_mm[:-1] + edges_mm[1:]) / 2)
        return table | {"agency_section": a.listed.names_at(middles_m)}

    @cached_property
    def notes(self) -> list[str]:
        a, b, say = self.changes.a, self.changes.b, self.say
        beyond_m = {run: np.ptp(run.ends_mm) / 1000 for run in (a, b)}
        beyond_m[a] -= self.length_m
        beyond_m[b] -= self.length_m * self.comparison.alignment.factor
        problem = next((f" ({each.problem})" for each in self.changes.imagery if each.problem), "")
        notes = {
            "One of these runs is simulated. It describes no real road.": (
                a.summary.simulated or b.summary.simulated
            ),
            f"{b.name} is dated before {a.name}. If that is right, give it first.": (
                "" < b.driven_utc[:10] < a.driven_utc[:10]
            ),
            f"{say.distance(self.unchecked_m)} of the change could not be checked in both runs' "
            f"pictures{problem}. Some of it may be faint cracks that one run missed.": (
                self.unchecked_m
            ),
            f"{b.name} was not all inspected for sealant, so a crack that was sealed may be "
            "listed as vanished or as unchanged.": b.unassessed["sealed"],
            **{
                f"{say.distance(m)} of {run.name} lies beyond the other run, and is left out.": m
                > NOTABLE_M
                for run, m in beyond_m.items()
            },
        }
        held = [text.replace("\xa0", " ") for text, holds in notes.items() if holds]
        return held + notes_on(self.comparison, a, b)

    def record(self) -> dict[str, Any]:
        totals = dict(zip(COLUMNS, self.totals_m, strict=True))
        totals |= {"length_m": self.length_m, "compared_percent": self.shared_percent}
        table = converted(
            {name: np.array([value]) for name, value in totals.items()}, self.say.system
        )
        return next(records(table)) | {
            "aligned_by": self.comparison.alignment.method,
            "notes": self.notes,
        }

    def lines(self) -> list[str]:
        say = self.say
        shared = f"both runs saw {say.number(self.shared_percent)}% of its lane"
        rows = {"Road": f"{say.distance(self.length_m)}; {shared}"}
        rows |= {
            name.capitalize(): say.amount(m, "length")
            for name, m in zip(CHANGES, self.totals_m, strict=True)
        }
        return [
            *self.notes,
            *(f"{name:<14}{value}".replace("\xa0", " ") for name, value in rows.items()),
        ]
