"""The clock of a survey's stamps, fixes and events."""

import time
from functools import cache
from pathlib import Path

MAX_DRIFT = 2e-4  # Between two quartz clocks.
MAX_DELAY_NS = 15 * 10**9  # Any more, and it is the device's clock that has been reset.

DAY_NS = 86_400 * 10**9
UNDATED_BEFORE_NS = 365 * DAY_NS  # GGA sentences have no date, so their days count from 1970.


class Clock:
    """Starts at the system's time, then runs steadily, so that a step of it changes nothing."""

    def __init__(self, dated: bool = True) -> None:
        """Without a date it counts from 1970, though not from 0, which stands for no time."""
        self.set(time.time_ns() if dated else 10**9)

    def set(self, now_ns: int) -> None:
        self.offset_ns = now_ns - time.monotonic_ns()

    def now_ns(self) -> int:
        return time.monotonic_ns() + self.offset_ns


@cache
def boot_id() -> str:
    """While this stays the same, monotonic times can be compared between processes."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class ForeignClock:
    """Turns a device's own times into ours, whatever delayed its messages on the way.

    The message that was delayed least shows the difference between the clocks best.
    """

    def __init__(self) -> None:
        self._offset_ns: int | None = None
        self._last_ns = 0

    def time_ns(self, device_ns: int, arrived_ns: int) -> int:
        offset_ns = arrived_ns - device_ns
        if self._offset_ns is not None and offset_ns - self._offset_ns < MAX_DELAY_NS:
            drift_ns = round(MAX_DRIFT * max(device_ns - self._last_ns, 0))
            offset_ns = min(offset_ns, self._offset_ns + drift_ns)
        self._offset_ns, self._last_ns = offset_ns, device_ns
        return device_ns + offset_ns
