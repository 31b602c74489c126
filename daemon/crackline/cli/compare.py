"""`crackline compare`."""

import json
import signal
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from crackline.cli.common import FAULTED_EXIT_CODE, ConfigOption, JsonOption, configure, number
from crackline.cli.export import (
    ClientOption,
    LogoOption,
    SectionOption,
    UnitsOption,
    rating_settings,
)
from crackline.cli.routes import RoutesOption, UnitOption, route_list
from crackline.core.terminal import printable, progress


class Align(str, Enum):
    cracks = "cracks"
    gnss = "gnss"
    chainage = "chainage"


def compare(
    a: Annotated[Path, typer.Argument(help="The reference run, whose sections are used.")],
    b: Annotated[Path, typer.Argument(help="The run to check against it.")],
    tolerance: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="What passes; 10 if unset.")
    ] = None,
    align: Annotated[Align | None, typer.Option(help="The first that works if unset.")] = None,
    section: SectionOption = None,
    units: UnitsOption = None,
    routes: RoutesOption = None,
    unit: UnitOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write what changed from A to a later B.")
    ] = None,
    client: ClientOption = "",
    logo: LogoOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Compare two runs of one road. The exit status is 3 if they differ by too much.

    With --out, list each crack's change since the earlier run, A. Nothing then passes or fails.
    """
    if out and tolerance is not None:
        raise typer.BadParameter("with --out, nothing passes or fails", param_hint="--tolerance")
    if not out and (client or logo):
        raise typer.BadParameter("only --out writes a page", param_hint="--client or --logo")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it, too, tidies up.
    from crackline.survey.database import checked_meanwhile, folder_of

    with checked_meanwhile(pair := [folder_of(a), folder_of(b)]):
        from crackline.compare import comparison, report
        from crackline.compare.alignment import AlignBy
        from crackline.compare.change import delivery
        from crackline.export.branding import Client

        configured = configure(config)
    settings, recipient = rating_settings(configured, section, units), Client.of(client, logo)
    listed = route_list(routes, pair, configured, unit)
    method: AlignBy | None = align.value if align else None
    if tolerance is not None:
        settings = replace(settings, tolerance_percent=number(tolerance, 0, 1000, "--tolerance"))
    with progress("Comparing", 1) as advance, report.opened(pair, settings, listed) as runs:
        (first, second), by_agency = runs, section is None
        if out:
            found = delivery.deliver(first, second, out, method, by_agency, recipient, advance)
            record = found.record()
            page = typer.format_filename(out / delivery.PAGE)
            lines = [*map(printable, found.lines()), f"The page is {page}"]
        else:
            compared = comparison.compare(first, second, method, advance, by_agency)
            record = report.record(compared, first, second)
            lines = [report.text(record, settings.units)]
    print(json.dumps(record) if as_json else "\n".join(lines))
    raise typer.Exit(0 if out or record["passed"] else FAULTED_EXIT_CODE)
