"""Assembles frames, with their margins, from buffers of any height."""

from collections.abc import Callable, Iterable, Iterator

from crackline.road import Frame, Gap
from crackline.sources import Buffer, Missing
from crackline_kernels.array import Array


class Assembler:
    """Fills slots of `frame_lines + 2 * margin_lines` rows, which `take_slot` supplies.

    Each frame comes with its slot, which is the receiver's until it gives the slot back.
    """

    def __init__(self, frame_lines: int, margin_lines: int, take_slot: Callable[[], Array]) -> None:
        self._frame_lines, self._margin, self._take_slot = frame_lines, margin_lines, take_slot
        self._slot = take_slot()
        self._first = self._top = self._end = 0  # The frame's first line; the slot's; one past.
        self._gaps: list[Gap] = []

    def frames(self, buffers: Iterable[Buffer]) -> Iterator[tuple[Frame, Array]]:
        for buffer in buffers:
            lines, done = buffer.lines if isinstance(buffer, Missing) else len(buffer), 0
            if isinstance(buffer, Missing):
                self._gaps.append(Gap(self._end, lines, buffer.cause, buffer.detail))
            while done < lines:
                full = self._first + self._frame_lines + self._margin
                count, row = min(lines - done, full - self._end), self._end - self._top
                part = 0 if isinstance(buffer, Missing) else buffer[done : done + count]
                self._slot[row : row + count] = part
                done, self._end = done + count, self._end + count
                if self._end == full:
                    yield self._hand_over()
        while self._first < self._end:
            yield self._hand_over()

    def _hand_over(self) -> tuple[Frame, Array]:
        slot, pixels = self._slot, self._slot[: self._end - self._top]
        lines = min(self._frame_lines, self._end - self._first)
        frame = Frame(self._first, lines, pixels, self._first - self._top, tuple(self._gaps))
        self._first += lines
        top = max(self._first - self._margin, 0)
        self._slot = self._take_slot()
        self._slot[: self._end - top] = pixels[top - self._top :]
        self._top = top
        self._gaps = [gap for gap in self._gaps if gap.first_line + gap.lines > top]
        return frame, slot
