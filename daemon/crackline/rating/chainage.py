"""Turns distance driven into the route's chainage, corrected at reference posts."""

import re
from dataclasses import dataclass, replace

import numpy as np

from crackline.rating.arrays import extended
from crackline.road import POST, Event, Route
from crackline.survey.settings import METRES_IN, RatingSettings
from crackline_kernels.array import Array

MAX_DRIFT = 0.01  # Ten times the error of a calibrated encoder.
MAX_STRETCH = 0.1  # More than this between two posts is a key pressed twice, or far too late.
_LENGTH = re.compile(r"(-?(?:\d+(?:\.\d*)?|\.\d+))\s*([a-z]*)")
_KM_PLUS_M = re.compile(r"(\d+)\s*\+\s*(\d{3}(?:\.\d+)?)")
_SPELLINGS = {"mile": "mi", "miles": "mi"}


def parse_length_m(text: str, unit: str) -> float | None:
    """Read "12.5", "12,5", "0.1 mi" or "12+500". A bare number is in `unit`."""
    text = text.strip().lower().replace(",", ".")
    if match := _KM_PLUS_M.fullmatch(text):
        return 1000 * float(match[1]) + float(match[2])
    if match := _LENGTH.fullmatch(text):
        metres = METRES_IN.get(_SPELLINGS.get(match[2], match[2]) or unit)
        return float(match[1]) * metres if metres else None
    return None


@dataclass(frozen=True)
class Post:
    """A keyed post. It was applied unless it has a `problem`."""

    event: Event
    chainage_m: float | None
    correction_m: float | None  # Its chainage, less that reckoned from the post before.
    problem: str = ""


@dataclass(frozen=True)
class Chainage:
    """Linear between its anchors, and at the encoder's own scale beyond them."""

    sign: int
    anchors_mm: Array
    anchors_m: Array
    posts: list[Post]

    def at(self, y_mm: Array) -> Array:
        return extended(y_mm, self.anchors_mm, self.anchors_m, self.sign / 1000)

    def at_m(self, y_mm: float) -> float:
        return float(self.at(np.array([y_mm]))[0])

    def y_mm(self, chainage_m: Array) -> Array:
        return extended(self.sign * chainage_m, self.sign * self.anchors_m, self.anchors_mm, 1000)


def _judge(event: Event, expected_m: float, driven_m: float, settings: RatingSettings) -> Post:
    limit_m, spacing_m = settings.post_within_m + MAX_DRIFT * driven_m, settings.post_spacing_m
    if not event.detail.strip():
        post_m, limit_m = round(expected_m / spacing_m) * spacing_m, min(limit_m, spacing_m / 4)
    elif (typed_m := parse_length_m(event.detail, settings.post_unit)) is not None:
        post_m = typed_m
    else:
        return Post(event, None, None, "it is not a chainage")
    plausible = abs(post_m - expected_m) <= limit_m
    problem = "" if plausible else f"{post_m / 1000:g} km is too far from the chainage driven"
    return Post(event, post_m, post_m - expected_m, problem)


def correct_chainage(
    route: Route, events: list[Event], along_mm: float, settings: RatingSettings
) -> Chainage:
    """Anchor chainage at the route's start and at each plausible post. Events come by line."""
    sign, anchors, posts = 1 if route.rising else -1, [(0.0, route.start_m)], list[Post]()
    for event in events:
        if event.kind != POST:
            continue
        y_mm = event.line * along_mm
        driven_m = (y_mm - anchors[-1][0]) / 1000
        post = _judge(event, anchors[-1][1] + sign * driven_m, driven_m, settings)
        if not post.problem and post.chainage_m is not None:
            if abs(post.correction_m or 0) < MAX_STRETCH * driven_m:
                anchors.append((y_mm, post.chainage_m))
            elif all(earlier.problem for earlier in posts):
                anchors = [(y_mm, post.chainage_m)]  # So soon, it is the start that was wrong.
            else:
                post = replace(post, problem="it is too soon after the post before")
        posts.append(post)
    anchors_mm, anchors_m = np.array(anchors).T
    return Chainage(sign, anchors_mm, anchors_m, posts)
