"""How long work reports on itself, without knowing what shows it."""

from collections.abc import Callable
from contextlib import AbstractContextManager

Advance = Callable[[float], None]  # Is told each amount that has been done.
Progress = Callable[[str, float], AbstractContextManager[Advance]]  # Takes a label and the total.
