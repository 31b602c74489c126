"""The columns of the tables of change, and their geometry."""

import numpy as np

from crackline.compare.change.classes import GROWN, ChangedSteps, Changes
from crackline.core.arrays import changes, ratio
from crackline.export.layers import Layer, Layers
from crackline.export.shapes import Shapes
from crackline.export.styles import CHANGES
from crackline.export.units import Table
from crackline_kernels.array import Array


class ChangeLayers(Layers):
    """Chainage is A's. So are positions, unless only B has any."""

    def __init__(self, found: Changes) -> None:
        super().__init__(found.a)
        self._found, self._theirs = found, Layers(found.b) if not found.a.locator else None

    def where(self, y_mm: Array, x_mm: Array | None = None) -> Table:
        table = super().where(y_mm, x_mm)
        if self._theirs:
            there = self._found.registration.to_b(
                1j * y_mm + (self._run.lane.centre_mm(y_mm) if x_mm is None else x_mm)
            )
            theirs = self._theirs.where(there.imag, there.real)
            table |= {
                name: theirs[name] for name in ("latitude", "longitude", "fix_quality", "bridged")
            }
        del table["utc"], table["image"]  # Each run has its own.
        return table

    def _lines(self, x_mm: Array, y_mm: Array, line: Array, row: Array, rows: int) -> Shapes:
        if not self._theirs:
            return super()._lines(x_mm, y_mm, line, row, rows)
        there = self._found.registration.to_b(x_mm + 1j * y_mm)
        return self._theirs._lines(there.real, there.imag, line, row, rows)

    def changes(self, steps: ChangedSteps, first_id: int) -> Layer:
        """A row is what one crack has of one change."""
        widened = (steps.change == GROWN) & np.isfinite(steps.width_before_mm)
        keys = np.array([widened, steps.change, steps.of_b, steps.crack_id])
        by_row = np.lexsort(keys)
        steps, begins = steps[by_row], changes(*keys[:, by_row])
        first, row = np.flatnonzero(begins), np.cumsum(begins) - 1

        def mean_mm(widths_mm: Array) -> Array:
            weights = steps.length_mm * np.isfinite(widths_mm)
            return ratio(
                np.bincount(row, weights * np.nan_to_num(widths_mm)), np.bincount(row, weights)
            )

        near = np.where(steps.start.imag <= steps.stop.imag, steps.start, steps.stop)
        start = near[np.lexsort([near.imag, row])[first]]
        end_mm = np.maximum.reduceat(np.maximum(steps.start.imag, steps.stop.imag), first)
        open_mm, order = np.where(steps.sealed, np.nan, steps.width_mm), np.argsort(start.imag)
        table = {
            "change": np.array(CHANGES, object)[steps.change[first]],
            "kind": np.array(["crack", "sealed"], object)[steps.sealed[first].astype(int)],
            **self.from_to(start.imag, end_mm),
            "length_m": np.bincount(row, steps.length_mm) / 1000,
            "a_width_mm": mean_mm(np.where(steps.of_b, steps.width_before_mm, open_mm)),
            "b_width_mm": mean_mm(np.where(steps.of_b, open_mm, np.nan)),
            "offset_m": mean_mm(self._run.lane.right_of_centre_mm(steps.middle)) / 1000,
            "crack_id": steps.crack_id[first],
            "survey": np.array([self._found.a.name, self._found.b.name], object)[
                steps.of_b[first].astype(int)
            ],
            **self.where(start.imag, start.real),
        }
        table = {"id": first_id + np.arange(len(first))} | {
            name: column[order] for name, column in table.items()
        }
        breaks = np.flatnonzero(begins | (np.abs(steps.start - np.roll(steps.stop, 1)) > 1))
        places = np.insert(steps.stop, breaks, steps.start[breaks])
        line = np.repeat(np.arange(len(breaks)), np.diff(breaks, append=len(steps)) + 1)
        geometry = self._lines(places.real, places.imag, line, row[breaks][line], len(first))
        return Layer("changes", table, geometry[order])

    def change_sections(self, edges_mm: Array, figures: Table) -> Layer:
        start_mm, end_mm = edges_mm[:-1], edges_mm[1:]
        table = {"id": 1 + np.arange(len(start_mm)), **self.from_to(start_mm, end_mm), **figures}
        return self.along_road("change_sections", table, start_mm, end_mm)
