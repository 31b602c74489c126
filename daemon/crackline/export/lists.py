"""Writes a lane's lines and areas as they become whole, in batches, while the rest is rated."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from operator import add
from typing import Any

from crackline.core.arrays import Columns
from crackline.core.helpers import Helper, helper
from crackline.export.layers import Layers
from crackline.export.writers import Writer
from crackline.rating.rated_lane import RatedLane
from crackline.rating.sharing import is_shared, reopening

BATCH_ROWS, BATCH_MM = 10_000, 10e6  # One row of pattern cracking may hold kilometres of lines.
_Batch = tuple[str, list[Any]]


class Lists:
    """Holds rows back until there are enough to write. A layer without any still has its files."""

    def __init__(self, writing: Helper[_Batch, Writer], writer: Writer) -> None:
        self._writing, self._writer, self._busy = writing, writer, False
        self._held, self._sizes = dict[str, list[Columns]](), dict[str, float]()

    def add(self, name: str, rows: Columns, length_mm: float, last: bool) -> None:
        held = self._held.setdefault(name, [])
        if rows or not held:
            held.append(rows)
        size = max(len(rows) / BATCH_ROWS, length_mm / BATCH_MM)
        self._sizes[name] = self._sizes.get(name, 0) + size
        if self._sizes[name] >= 1 or last:
            self.wait()
            self._writing.submit((name, self._held.pop(name)))
            self._sizes[name], self._busy = 0, True

    def wait(self) -> None:
        """Learn what has been written."""
        if self._busy:
            vars(self._writer).update(vars(self._writing.result()))
            self._busy = False


@contextmanager
def lists(run: RatedLane, layers: Layers, writer: Writer) -> Iterator[Lists]:
    """Nothing else may use the writer meanwhile."""

    def write(batch: _Batch) -> Writer:
        name, rows, first_id = batch[0], reduce(add, batch[1]), writer.rows[batch[0]] + 1
        writer.append(
            layers.areas(rows, first_id) if name == "areas" else layers.lines(name, rows, first_id)
        )
        return writer

    with helper(reopening(write, run), is_shared(run)) as writing:
        yield (held := Lists(writing, writer))
        held.wait()
