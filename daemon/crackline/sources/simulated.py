"""The simulated road as a source."""

from collections.abc import Iterator

from crackline.simulation import SimulatedRoad
from crackline.sources import Item

BUFFER_LINES = 1000


class SimulatedSource:
    description = "a generated road"
    simulated, first_line = True, 0

    def __init__(self, road: SimulatedRoad, lines: int) -> None:
        self._road, self.width_px, self._lines = road, road.width_px, lines
        self.expected_lines: int | None = lines

    def items(self) -> Iterator[Item]:
        for first in range(0, self._lines, BUFFER_LINES):
            yield self._road.lines(first, min(BUFFER_LINES, self._lines - first))
