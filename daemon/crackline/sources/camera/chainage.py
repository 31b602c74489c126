"""Lays a camera's buffers along the road at a constant pitch, with gaps of the right length."""

import math
from collections.abc import Iterator

import cv2

from crackline.gnss.odometer import Odometer
from crackline.road import Cause, Stamp
from crackline.sources import Item, Missing
from crackline_kernels.array import Array

MAX_STRETCH = 2  # Beyond this, missed triggers are a stretch of road and not scattered lines.
MIN_UNTRIGGERED_M = 10.0  # GNSS drifts by less than this during a stop.
SPEED_WINDOW_NS = 500_000_000


class Chainage:
    def __init__(self, along_mm: float, odometer: Odometer) -> None:
        self._along_mm, self._odometer = along_mm, odometer
        self.line = 0
        self._break: Cause | None = None  # Why the next lines will not follow on from the last.
        self._time_ns: int | None = None
        self._gnss_mark: tuple[float, int] | None = None  # The odometer, and the line, at one time.
        self._speed_mark, self._lines_per_ns = (0, 0), 0.0
        self._ahead_lines = 0.0  # When running free: how far past `line` the vehicle is.

    def interrupt(self, cause: Cause) -> None:
        """Say that the counters will not tell how far the vehicle goes from here."""
        if self._break in (None, "no_trigger"):
            self._break = cause
        if cause == "no_trigger":
            self._lines_per_ns = 0

    def triggered(self, pixels: Array, lost: int, missed: int, time_ns: int) -> Iterator[Item]:
        """Place a buffer that the encoder triggered."""
        yield from self.close_break(time_ns, lost + len(pixels) + missed)
        yield from self._place(pixels, lost, len(pixels) + missed, time_ns)

    def free_running(
        self, pixels: Array, lost: int, rate_hz: float, time_ns: int
    ) -> Iterator[Item]:
        """Place a buffer by GNSS speed. After reversing, nothing is placed until new road."""
        speed_m_s = self._odometer.speed_m_s(time_ns)
        if speed_m_s is None:
            self.interrupt("no_fix")
            return
        pitch = speed_m_s * 1000 / self._along_mm / rate_hz
        yield from self.close_break(time_ns, round((lost + len(pixels)) * pitch))
        spans = []
        for lines in (lost, len(pixels)):
            self._ahead_lines += lines * pitch
            spans.append(max(math.floor(self._ahead_lines), 0))
            self._ahead_lines -= spans[-1]
        new_rows = math.ceil((spans[1] + 1) / pitch) if spans[1] else 0
        yield from self._place(pixels[-new_rows:], spans[0], spans[1], time_ns)

    def close_break(self, time_ns: int, counted_lines: int = 0) -> Iterator[Item]:
        """Yield the gap that a break has left, less the lines that have been counted since."""
        cause, self._break = self._break, None
        if cause is None or self._time_ns is None:
            return
        now_m = self._odometer.distance_m(time_ns)
        if now_m is not None and self._gnss_mark:
            mark_m, mark_line = self._gnss_mark
            lines, basis = (
                (now_m - mark_m) * 1000 / self._along_mm - (self.line - mark_line),
                "GNSS",
            )
        else:
            lines, basis = (time_ns - self._time_ns) * self._lines_per_ns, "the last speed; no GNSS"
        lines -= counted_lines
        if cause != "no_trigger" or lines * self._along_mm > 1000 * MIN_UNTRIGGERED_M:
            # Even if the vehicle seems not to have moved, the break is listed.
            missing = Missing(max(round(lines), 1), cause, f"length from {basis}", estimated=True)
            self.line, self._ahead_lines = self.line + missing.lines, 0
            yield missing

    def _place(self, pixels: Array, lost: int, span: int, time_ns: int) -> Iterator[Item]:
        """Spread `pixels` over `span` lines, after `lost` ones."""
        scanned = span <= MAX_STRETCH * len(pixels)
        if lost or span:
            self.line += lost + span
            yield Stamp(self.line, time_ns, max(span - len(pixels), 0) if scanned else 0)
        if lost:
            yield Missing(lost, "lost_buffers", "the camera's buffers failed or never arrived")
        if not scanned:
            yield Missing(span, "missed_triggers", "far too fast for the camera")
        elif span:
            yield pixels if span == len(pixels) else cv2.resize(pixels, (pixels.shape[1], span))
        self._time_ns = time_ns
        if (distance_m := self._odometer.distance_m(time_ns)) is not None:
            self._gnss_mark = (distance_m, self.line)
        mark_ns, mark_line = self._speed_mark
        if time_ns - mark_ns >= SPEED_WINDOW_NS:
            self._lines_per_ns = (self.line - mark_line) / (time_ns - mark_ns)
            self._speed_mark = (time_ns, self.line)
