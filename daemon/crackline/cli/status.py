"""`crackline status`."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from crackline.cli.common import (
    FAULTED_EXIT_CODE,
    ConfigOption,
    JsonOption,
    configure,
)
from crackline.core.terminal import counted, printable

if TYPE_CHECKING:
    from crackline.survey.reader import Summary

_ALWAYS_SHOWN = ("sealed", "pattern", "patch")
_OUTCOMES = {
    "open": "unfinished: it is still running, or was cut short",
    "stopped": "stopped before the end of its source",
    "interrupted": "closed after a crash",
}


def print_summary(
    survey: Path, as_json: bool, figures: dict[str, float] | None = None
) -> tuple["Summary", list[str]]:
    """Return what was printed: the totals, and the problems."""
    from crackline.core.road import SET_ASIDE, Route
    from crackline.recovery.problems import problems_of
    from crackline.survey.database import reading
    from crackline.survey.reader import summarise

    with reading(survey) as database:
        summary = summarise(database)
        problems = problems_of(survey.parent if survey.is_file() else survey, database, summary)
    if as_json:
        print(json.dumps(asdict(summary) | {"problems": problems} | (figures or {})), flush=True)
        return summary, problems
    causes = ", ".join(f"{cause} {m:.3f} m" for cause, m in summary.gap_m_by_cause.items())
    unseen = ", ".join(f"{cause} {m2:.3f} m2" for cause, m2 in summary.unseen_m2_by_cause.items())
    rows = {
        "Survey": survey,
        "Source": "SIMULATED: " * summary.simulated + summary.source,
        "State": _OUTCOMES.get(summary.outcome, summary.outcome),
        "Distance": f"{summary.distance_m:.3f} m in {counted(summary.frames, 'frame')}",
        "Inspected": f"{summary.inspected_m:.3f} m",
        "Pending": f"{summary.pending_m:.3f} m",
        "Gaps": f"{summary.gap_m:.3f} m" + (f" ({causes})" if causes else ""),
        "Area": f"{math.floor(10 * summary.inspected_area_percent) / 10:g}% inspected; "
        f"{summary.unseen_m2:.3f} m2 unseen" + (f" ({unseen})" if unseen else ""),
        "Cracks": f"{summary.cracks}, {summary.crack_length_m:.3f} m in all",
    }
    for sizes, unit in ((summary.length_m_by_kind, "m"), (summary.area_m2_by_kind, "m2")):
        for kind, size in sizes.items():
            if size is not None and (size or kind in _ALWAYS_SHOWN):
                rows[kind.capitalize()] = f"{summary.features[kind]}, {size:.3f} {unit} in all"
    if summary.recognised_concrete_m:
        rows["Concrete"] = f"{summary.recognised_concrete_m:.3f} m was recognised"
    unassessed = summary.not_assessed_m_by_kind
    if summary.inspected_m and unassessed:
        rows["Unassessed"] = "; ".join(
            f"{', '.join(kind for kind in unassessed if unassessed[kind] == m)} on {m:.3f} m"
            for m in dict.fromkeys(unassessed.values())
        )
    if summary.route != Route():
        route = summary.route
        start = f"{'rising' if route.rising else 'falling'} from {route.start_m:,.1f} m"
        rows["Route"] = ", ".join(filter(None, (route.name, route.direction, route.lane, start)))
    if summary.rejected_cracks:
        rows["Rejected"] = f"{summary.rejected_cracks} more cracks, in review"
    if summary.drawn_cracks:
        rows["Drawn"] = f"{summary.drawn_cracks} of the cracks, in review"
    if summary.distance_factor != 1:
        rows["Factor"] = f"{summary.distance_factor:.10g} true metres for each that was measured"
    for name, metres in (
        ("Excluded", summary.excluded_m),
        ("Starts at", summary.start_m),
        ("Estimated", summary.estimated_m),
        ("Recorded", summary.recorded_m),
        ("Located", summary.located_m),
    ):
        if metres:
            rows[name] = f"{metres:.3f} m"
    if set_aside_m := summary.gap_m_by_cause.get(SET_ASIDE):
        again = "`recover` and `reprocess` try what was recorded again"
        rows["Set aside"] = f"{set_aside_m:.3f} m on which detection failed; {again}"
    if figures:
        rows["Speed"] = f"{figures['speed_kmh']:.0f} km/h from source to database"
    if problems:
        rows["Not whole"] = f"{'; '.join(problems)}. `crackline recover` sees to that."
    for name, value in rows.items():
        print(f"{name:<11}{printable(value)}", flush=True)
    return summary, problems


def exit_if_unfinished(survey: Path, as_json: bool) -> None:
    from crackline.survey.database import SPOOL_FOLDER, DamagedError, is_begun

    try:
        if (survey / SPOOL_FOLDER).is_dir() and not is_begun(survey):
            refusal = f"{survey} has not been logged; `crackline recover` does it."
        elif print_summary(survey, as_json)[1]:
            raise typer.Exit(FAULTED_EXIT_CODE)
        else:
            return
    except DamagedError as error:
        refusal = str(error)
    if as_json:
        print(json.dumps({"problems": [refusal]}))
    typer.echo(f"crackline: {refusal}", err=True)
    raise typer.Exit(FAULTED_EXIT_CODE)


def status(survey: Path, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Show a survey's ledger and totals. Exit with 3 if anything is pending or damaged."""
    if config:
        configure(config)
    exit_if_unfinished(survey, as_json)
