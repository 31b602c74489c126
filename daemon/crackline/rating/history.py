"""A survey's log of edits, in words and at today's chainage."""

from dataclasses import dataclass

from crackline.rating.run import Run
from crackline.survey import edits

_ROUTE_WORDS = {"name": "route", "start_m": "starting chainage"}
_STRETCH_WORDS = {
    edits.Exclude: "Excluded a stretch",
    edits.Check: "Checked a section of the sample",
    edits.Reject: "Rejected a crack",
    edits.Restore: "Restored a crack",
    edits.RejectArea: "Rejected an area",
    edits.Draw: "Drew a crack",
}


@dataclass(frozen=True)
class Entry:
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
    shown = f"{value:.10g} m" if name == "start_m" else f'"{value}"'
    return f"{_ROUTE_WORDS.get(name, name)} to {shown}"


def _described(edit: edits.Edit) -> tuple[str, int | None, int | None]:
    """Return what was done, from which line and to which."""
    match edit:
        case edits.SetRoute():
            changes = ", ".join(_route_words(*change) for change in edit.changes().items())
            return f"Set the {changes}", None, None
        case edits.SetFactor():
            return f"Set the distance factor to {edit.factor:.10g}", None, None
        case edits.Sample():
            return f"Sampled {len(edit.sections)} sections with seed {edit.seed}", None, None
        case edits.AddEvent():
            return f"Added {edit.kind}", edit.line, None
        case edits.MoveEvent():
            return f"Moved {edit.kind}", edit.line, edit.to_line
        case edits.RemoveEvent():
            return f"Removed {edit.kind}", edit.line, None
        case edits.Retype():
            return f"Typed a crack as {edit.crack_type}", edit.first_line, edit.stop_line
    return _STRETCH_WORDS[type(edit)], edit.first_line, edit.stop_line


def history_of(run: Run) -> list[Entry]:
    def chainage_m(line: int | None) -> float | None:
        return None if line is None else round(run.chainage.at_m(line * run.along_mm), 3)

    entries = []
    for each in edits.log_of(run.database):
        action, first, stop = _described(each.edit)
        place_m = chainage_m(first), chainage_m(stop)
        entries.append(Entry(each.id, action, *place_m, each.note, each.made_utc, each.undone_utc))
    return entries
