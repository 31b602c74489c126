"""The simulated road as a source."""

from collections.abc import Iterator

from crackline.simulation import SimulatedRoad
from crackline.sources import Buffer

BUFFER_LINES = 1000


class SimulatedSource:
    description = "simulated road"
    simulated = True

    def __init__(self, road: SimulatedRoad, lines: int) -> None:
        self._road, self.width_px, self.expected_lines = road, road.width_px, lines

    def buffers(self) -> Iterator[Buffer]:
        for first in range(0, self.expected_lines, BUFFER_LINES):
            yield self._road.lines(first, min(BUFFER_LINES, self.expected_lines - first))
