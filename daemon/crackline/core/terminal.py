"""What long work shows on a terminal, beside its results."""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crackline.core.optics import Scale


def print_scale(scale: "Scale", widths_px: Collection[int]) -> None:
    """A wrong scale shows in the width of road. Standard output is left to the results."""
    if not widths_px:
        return
    ends_px = sorted({min(widths_px), max(widths_px)})
    pitch = f"{scale.across_mm:.4g} mm a pixel"
    if scale.along_mm != scale.across_mm:
        pitch += f" across the road and {scale.along_mm:.4g} along it"
    pixels = " to ".join(map(str, ends_px))
    metres = " to ".join(f"{px * scale.across_mm / 1000:.2f}" for px in ends_px)
    print(f"Assuming a scale of {pitch}: {pixels} px span {metres} m of road.", file=sys.stderr)


def _in_background() -> bool:
    """A job that was started with `&` must not draw over what is being typed."""
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) != os.getpgrp()
    except OSError:
        return False


@contextmanager
def progress(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar, which only a terminal is shown."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal or _in_background(),
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(value: object) -> str:
    """Users' text must not steer the terminal."""
    return "".join(c if c.isprintable() else "?" for c in str(value))
