"""Tells from the names of a drive's files which frames are missing."""

import logging
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from crackline.images import ImageError
from crackline.images.names import whole_numbered

MAX_MISSING_FILES = 10_000
_TIME_OF_DAY = re.compile(
    r"(?<!\d)(?P<date>(?:20\d|2)\d\D?[01]\d\D?[0-3]\d\D?)?"
    r"(?P<minute>(?:[01]\d|2[0-3])(?P<mark>[-_.:]?)[0-5]\d)(?P=mark)[0-5]\d(?:\.?\d{3})?(?!\d)"
)
_UNIX_TIME = re.compile(r"(?<!\d)1[5-9]\d{8}(?:\.?(?:\d{3})+)?(?!\d)")
_log = logging.getLogger(__name__)


def _hold_times_of_day(stems: list[str]) -> bool:
    """A counter of six digits can pass for HHMMSS, until it skips 60 to 99 as a clock does."""
    times = [time for stem in stems if (time := _TIME_OF_DAY.search(stem))]
    if len(times) < len(stems):
        return False
    minutes = {time["minute"] for time in times}
    steps: dict[bool, set[int]] = {True: set(), False: set()}  # By whether the minute turns.
    for pair in pairwise(times):
        before, after = (int(re.sub(r"\D", "", time[0])) for time in pair)
        steps[pair[0]["minute"] != pair[1]["minute"]].add(after - before)
    if steps[True] & steps[False]:  # A clock's digits jump further when it does.
        return False
    # Each likeness to a counter calls for one more skip: having no date, and starting at zero.
    skips = (not times[0]["date"]) + min(minutes).startswith("00")
    return skips < len(minutes) < len(stems)


def _counter(stems: list[str]) -> tuple[int, ...]:
    """Return the first number, other than a time, that rises from each name to the next."""
    if all(map(_UNIX_TIME.search, stems)):
        stems = [_UNIX_TIME.sub("", stem, count=1) for stem in stems]
    elif _hold_times_of_day(stems):
        stems = [_TIME_OF_DAY.sub("", stem, count=1) for stem in stems]
    fields = zip(*(map(int, re.findall(r"\d+", stem)) for stem in stems), strict=False)
    return next((field for field in fields if all(a < b for a, b in pairwise(field))), ())


def _named_alike(paths: list[Path]) -> list[Path]:
    forms = {path: re.sub(r"\d+", "0", path.stem.casefold()) for path in paths}
    usual = Counter(forms.values()).most_common(1)[0][0]
    if odd := [path for path in paths if forms[path] != usual]:
        _log.warning(
            "%d named unlike the rest, such as %s, will be taken as road too.", len(odd), odd[0]
        )
    return [path for path in paths if forms[path] == usual]


def missing_before(paths: list[Path]) -> dict[Path, int]:
    """Count the numbers skipped before each file, where the names count in even steps."""
    if len(alike := _named_alike(paths)) < 2:
        return {}
    counter = _counter(list(whole_numbered(alike).values()))
    steps = {path: b - a for path, (a, b) in zip(alike[1:], pairwise(counter), strict=False)}
    unit = min(steps.values(), default=1)
    if not steps or any(step % unit for step in steps.values()):
        _log.warning(
            "The names in %s are times, or do not count evenly, so a missing frame would not show.",
            paths[0].parent,
        )
        return {}
    missing = {path: step // unit - 1 for path, step in steps.items() if step > unit}
    full_range = counter[0] <= 1 and re.fullmatch("9{3,}", str(counter[-1]))
    for path, files in missing.items():
        if full_range and files > len(paths):
            cure = "renumber those that were taken after it"
            raise ImageError(path, f"seems to come before the counter wrapped to zero; {cure}")
        if files > MAX_MISSING_FILES:
            raise ImageError(
                path, f"follows a jump of over {MAX_MISSING_FILES:,} numbers; is it of this drive?"
            )
    return missing
