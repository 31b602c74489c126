"""The clock of a survey's stamps, fixes and events."""

import time


class Clock:
    """Starts at the system's time, then runs steadily, so that a step of it changes nothing."""

    def __init__(self) -> None:
        self._offset_ns = time.time_ns() - time.monotonic_ns()

    def now_ns(self) -> int:
        return time.monotonic_ns() + self._offset_ns
