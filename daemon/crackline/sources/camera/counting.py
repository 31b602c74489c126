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
        self._counters, self._failed, self._timed_out = counters, 0, 0
        self._block_id: int | None = None
        self._running: int | None = None
        self._lines = self._balance = 0

    def count_failure(self, timed_out: bool) -> None:
        """A buffer that the camera sent for want of lines holds few of them, or none."""
        self._failed += 1
        self._timed_out += timed_out

    @property
    def failed_lines(self) -> int:
        """The most lines that the buffers which failed since the last good one can have held."""
        return self._failed * self._counters.buffer_lines

    def count(self, grab: Grab, lines: int) -> tuple[int, int]:
        """Return the lines lost before a good buffer, and the missed triggers to spread over it."""
        counters, lost = self._counters, self.failed_lines
        if self._block_id is not None:
            step = grab.block_id - self._block_id
            skipped = (step if step > 0 else step % BLOCK_IDS) - 1
            lost = max(lost, skipped * counters.buffer_lines)
        triggers = grab.chunks.get(counters.triggers_chunk or "", lines)
        missed, running = triggers - lines, grab.chunks.get(counters.running_chunk or "")
        if running is not None and self._running is not None:
            counts, likely = running - self._running, lost - self._timed_out * counters.buffer_lines
            if not counters.triggers_chunk:
                lost, missed = self._settle(
                    self._advance(counts, likely + self._lines), lost, lines
                )
            elif lost:  # They may have been short, or have had missed triggers of their own.
                lost = self._advance(counts, likely + triggers) - triggers
        self._failed = self._timed_out = 0
        self._block_id, self._running, self._lines = grab.block_id, running, lines
        return max(lost, 0), max(missed, 0)

    def _settle(self, advance: int, lost: int, lines: int) -> tuple[int, int]:
        """Account for a count of triggers that is taken as each buffer starts.

        A shortfall is carried forward, so the total is right even if it is taken at the end.
        """
        if advance == 0 and self._lines:  # It is not counting, which leaves the block IDs.
            return lost, 0
        self._balance += advance - self._lines
        extra = max(self._balance, 0)
        self._balance -= extra
        return (extra, 0) if lost or extra > lines else (0, extra)

    def _advance(self, counts: int, expected_lines: int) -> int:
        """Return the lines that a running count stands for, with the likeliest number of wraps."""
        period, lines_per_count = self._counters.running_period, self._counters.lines_per_count
        counts %= period
        counts += period * max(round((expected_lines / lines_per_count - counts) / period), 0)
        lines = counts * lines_per_count
        # Within one pulse, the count of buffers is the finer measure.
        return expected_lines if abs(lines - expected_lines) < lines_per_count else round(lines)
