"""Which events may be added to a survey. One of any other kind would look right and do nothing."""

import json
from collections.abc import Iterable

from crackline.core.errors import CracklineError
from crackline.core.event_keys import DEFAULT_KEYS, EventKey
from crackline.core.road import kind_of_edge, stretch_and_edge
from crackline.survey import Database
from crackline.survey.edits import edited_events
from crackline.survey.reader import started_of


def refuse_unknown(
    database: Database, kind: str, excluded: Iterable[str], keys: Iterable[EventKey] = ()
) -> None:
    """Allow the usual kinds, these, those of the vehicle's own keys, and any that it has."""
    stored = json.loads(started_of(database).settings_json).get("event_keys", ())
    keyed = [*map(vars, (*DEFAULT_KEYS, *keys)), *stored]
    stretches = {*excluded, *(key["kind"] for key in keyed if key["stretch"])}
    known = {key["kind"] for key in keyed} - stretches
    known |= {kind_of_edge(each, "start") for each in stretches}
    if kind in stretches:
        start = kind_of_edge(kind, "start")
        raise CracklineError(f"{kind} is a stretch: add {start}, and then close it")
    ends_one = stretch_and_edge(kind)[1] == "end"  # That is refused unless its stretch is open.
    if not (ends_one or kind in known or any(kind == e.kind for e in edited_events(database)[0])):
        raise CracklineError(f"{kind} is no kind of event; they are {', '.join(sorted(known))}")
