"""`crackline status` and `crackline log`."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from crackline.cli.common import ConfigOption, JsonOption, configure, stop_on_signal

if TYPE_CHECKING:
    from crackline.survey.reader import Summary

_OUTCOMES = {
    "open": "unfinished: it is still running, or was cut short",
    "stopped": "stopped before the end of its source",
}


def print_summary(
    survey: Path, as_json: bool, figures: dict[str, float] | None = None
) -> "Summary":
    from crackline.survey.database import reading
    from crackline.survey.reader import summarise

    with reading(survey) as database:
        summary = summarise(database)
    if as_json:
        print(json.dumps(asdict(summary) | (figures or {})))
        return summary
    causes = ", ".join(f"{cause} {m:.3f} m" for cause, m in summary.gap_m_by_cause.items())
    rows = {
        "Survey": survey,
        "Source": "SIMULATED: " * summary.simulated + summary.source,
        "State": _OUTCOMES.get(summary.outcome, summary.outcome),
        "Distance": f"{summary.distance_m:.3f} m in {summary.frames} frames",
        "Inspected": f"{summary.inspected_m:.3f} m",
        "Pending": f"{summary.pending_m:.3f} m",
        "Gaps": f"{summary.gap_m:.3f} m" + (f" ({causes})" if causes else ""),
        "Cracks": f"{summary.cracks}, {summary.crack_length_m:.3f} m in all",
    }
    for name, metres in (
        ("Starts at", summary.start_m),
        ("Estimated", summary.estimated_m),
        ("Recorded", summary.recorded_m),
        ("Located", summary.located_m),
    ):
        if metres:
            rows[name] = f"{metres:.3f} m"
    if figures:
        rows["Speed"] = f"{figures['speed_kmh']:.0f} km/h from source to database"
    for name, value in rows.items():
        print(f"{name:<11}{value}")
    return summary


def status(survey: Path, as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Show a survey's ledger and totals."""
    if config:
        configure(config)
    print_summary(survey, as_json)


def log(
    survey: Annotated[Path, typer.Option(metavar="DIR", help="The survey to create.")],
    socket: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Where to listen; DIR/logger.sock if unset.")
    ] = None,
    parent: Annotated[int | None, typer.Option(hidden=True)] = None,
    config: ConfigOption = None,
) -> None:
    """Run the logger, which writes the messages of one survey to its database."""
    stop_on_signal(stop := Event())
    from crackline.logger.service import serve

    if config:
        configure(config)
    if socket is None:
        survey.mkdir(parents=True, exist_ok=True)
        socket = survey / "logger.sock"
    serve(survey, socket, lambda: not stop.is_set() and parent in (None, os.getppid()))
