"""Where lines come from. Live and recorded sources share this interface."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from crackline.road import Cause
from crackline_kernels.array import Array


@dataclass(frozen=True)
class Missing:
    """Stands in for lines that the source lost, so that those after them stay in place."""

    lines: int
    cause: Cause
    detail: str


Buffer = Array | Missing


class Source(Protocol):
    description: str
    simulated: bool
    width_px: int
    expected_lines: int

    def buffers(self) -> Iterator[Buffer]:
        """Yield consecutive 8-bit lines, any number at a time. Each lasts until the next."""
