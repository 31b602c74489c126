"""A survey's log of edits, in words and at today's chainage, and what its posts did."""

import math
from dataclasses import dataclass

import numpy as np

from crackline.core.road import Event, Kind
from crackline.core.terminal import counted
from crackline.rating.chainage import Post
from crackline.rating.rated_lane import Run
from crackline.survey import edits
from crackline.survey.rating_settings import SEVERITIES

_ROUTE_WORDS = {"name": "route", "start_m": "starting chainage"}
_STRETCH_WORDS = {
    edits.Exclude: "Excluded a stretch",
    edits.CheckSection: "Checked a section of the sample",
    edits.Erase: "Erased a drawing",
}
_VERBS = {edits.Reject: "Rejected", edits.Restore: "Restored", edits.Draw: "Drew"}


@dataclass(frozen=True)
class HistoryRow:
    id: int
    action: str
    start_m: float | None
    end_m: float | None
    note: str
    made_utc: str
    undone_utc: str | None


def _route_words(name: str, value: object) -> str:
    if name == "rising":
        return f"chainage to {'rising' if value else 'falling'}"
    shown = f"{value:,.10g} m" if name == "start_m" else f'"{value}"'
    return f"{_ROUTE_WORDS.get(name, name)} to {shown}"


def _noun(edit: edits.Reject | edits.Restore | edits.Draw) -> str:
    if isinstance(edit, edits.Draw) and edit.severity is not None:
        return f"{edits.NOUNS[edit.kind]} of {SEVERITIES[edit.severity]} severity"
    return edits.NOUNS[edit.kind]


def _kinds_words(kinds: tuple[Kind, ...]) -> str:
    if set(kinds) == set(edits.EDITABLE_KINDS):
        return ", with all that is in it"
    nouns = " and ".join(edits.NOUNS[kind] for kind in kinds)
    return "" if kinds == ("crack",) else f", for each {nouns} in it"


def _described(edit: edits.Edit) -> tuple[str, int | None, int | None]:
    """Return what was done, from which line and to which."""
    match edit:
        case edits.SetRoute():
            changes = ", ".join(_route_words(*change) for change in edit.changes().items())
            return f"Set the {changes}", None, None
        case edits.SetFactor():
            return f"Set the distance factor to {edit.factor:.10g}", None, None
        case edits.SetDate():
            return f"Set the date of the drive to {edit.day}", None, None
        case edits.Sample():
            sections = counted(len(edit.sections), "section")
            return f"Sampled {sections} with seed {edit.seed}", None, None
        case edits.AddEvent():
            return f"Added {edits.in_words(edit.kind)}", edit.line, None
        case edits.MoveEvent():
            return f"Moved {edits.in_words(edit.kind)}", edit.line, edit.to_line
        case edits.RemoveEvent():
            return f"Removed {edits.in_words(edit.kind)}", edit.line, None
        case edits.Draw(replaces="pothole", severity=int(severity)):
            action = f"Changed a pothole to {SEVERITIES[severity]} severity"
            return action, edit.first_line, edit.stop_line
        case edits.Draw(replaces=str(was)):
            action = f"Changed a {edits.NOUNS[was]} to a {_noun(edit)}"
            return action, edit.first_line, edit.stop_line
        case edits.Reject() | edits.Restore() | edits.Draw():
            return f"{_VERBS[type(edit)]} a {_noun(edit)}", edit.first_line, edit.stop_line
        case edits.RejectArea():
            return f"Rejected an area{_kinds_words(edit.kinds)}", edit.first_line, edit.stop_line
        case edits.Retype():
            return f"Typed a crack as {edit.crack_type}", edit.first_line, edit.stop_line
    return _STRETCH_WORDS[type(edit)], edit.first_line, edit.stop_line


def history_of(run: Run) -> list[HistoryRow]:
    log = edits.log_of(run.database)
    described = [_described(each.edit) for each in log]
    lines = np.array([ends for _, *ends in described], float).reshape(-1, 2)  # None is NaN.
    places_m = run.chainage.at(lines * run.along_mm).tolist()
    entries, standing = [], {each.id for each in log if not each.undone_utc}
    overruled = {
        area: f"the {_noun(each.edit)} that edit {each.id} restored"
        for each in log
        if isinstance(each.edit, edits.Restore) and each.id in standing
        for area in standing.intersection(each.edit.areas)
    }
    for each, (action, *_), place_m in zip(log, described, places_m, strict=True):
        start_m, end_m = (None if math.isnan(m) else round(m, 3) for m in place_m)
        if each.id in overruled:
            action += f", less {overruled[each.id]}"
        entries.append(
            HistoryRow(each.id, action, start_m, end_m, each.note, each.made_utc, each.undone_utc)
        )
    return entries


def _start_setter(run: Run) -> Post | None:
    """Return the post that showed the starting chainage to be wrong, and took its place."""
    applied = (post for post in run.chainage.posts if not post.problem)
    return next(applied, None) if run.chainage.anchors_mm[0] else None


def remarks_of(run: Run) -> dict[Event, str]:
    """Return what is amiss with any event, and what each post did to the chainage."""
    remarks, setter = run.all_remarks(), _start_setter(run)
    for post in run.chainage.posts:
        if not post.problem:
            moved = "the whole survey" if post is setter else "the chainage here"
            remarks[post.event] += f": it moves {moved} by {post.correction_m:+,.1f} m"
    return remarks


def start_remark(run: Run) -> str:
    """Say so if the starting chainage has no effect."""
    if not (post := _start_setter(run)):
        return ""
    return (
        f"The starting chainage is not used: the post at {post.chainage_m:,.1f} m starts the "
        f"survey at {run.chainage.at_m(0):,.1f} m. Move or remove that post to change it."
    )
