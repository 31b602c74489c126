"""Works out from a camera's counters how much road lies in each buffer, and before it."""

from dataclasses import dataclass

from crackline.sources.camera.interface import Grab

BLOCK_IDS = 65_535  # GigE counts from 1 to this and skips 0, unless extended IDs are on.


@dataclass(frozen=True)
class Counters:
    """What a camera can report: the triggers since the last buffer, or a running count."""

    buffer_lines: int
    triggers_chunk: str | None = None
    running_chunk: str | None = None
    running_period: int = 0
    lines_per_count: float = 1

    @property
    def chunks(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.triggers_chunk, self.running_chunk)))


class LineCounter:
    """Follows one connection; a camera's counters start afresh with the next."""

    def __init__(self, counters: Counters) -> None:
        self._counters, self._failed = counters, 0
        self._block_id: int | None = None
        self._running: int | None = None

    def count_failure(self) -> None:
        self._failed += 1

    @property
    def failed_lines(self) -> int:
        """The lines in the buffers that have failed since the last good one."""
        return self._failed * self._counters.buffer_lines

    def count(self, grab: Grab, lines: int) -> tuple[int, int]:
        """Return the lines lost before a good buffer, and the triggers missed within it."""
        counters, lost = self._counters, self.failed_lines
        if self._block_id is not None:
            step = grab.block_id - self._block_id
            skipped = (step if step > 0 else step % BLOCK_IDS) - 1
            lost = max(lost, skipped * counters.buffer_lines)
        triggers = grab.chunks.get(counters.triggers_chunk or "", lines)
        running = grab.chunks.get(counters.running_chunk or "")
        if running is not None and self._running is not None:
            advance = self._advance(running - self._running, lost + triggers)
            if lost:  # Lost buffers may have been short, or have had missed triggers of their own.
                lost = max(advance - triggers, 0)
            elif not counters.triggers_chunk:
                triggers = advance
        self._failed, self._block_id, self._running = 0, grab.block_id, running
        return lost, max(triggers - lines, 0)

    def _advance(self, counts: int, expected_lines: int) -> int:
        """Return the lines that a running count stands for, with the likeliest number of wraps."""
        period, lines_per_count = self._counters.running_period, self._counters.lines_per_count
        counts %= period
        counts += period * max(round((expected_lines / lines_per_count - counts) / period), 0)
        lines = counts * lines_per_count
        # Within one pulse, the count of buffers is the finer measure.
        return expected_lines if abs(lines - expected_lines) < lines_per_count else round(lines)
