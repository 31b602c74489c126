"""`crackline reprocess`."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from crackline.cli.common import (
    ConfigOption,
    JsonOption,
    MethodOption,
    SurveysArgument,
    configure,
    for_each,
    needing_extra,
)
from crackline.cli.status import print_summary
from crackline.core.progress import Progress
from crackline.detection.settings import OPEN


def reprocess(
    surveys: SurveysArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Each result is DIR/<its name>.")],
    models: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="A folder or `open`, as in detection.models."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler; local if unset.")
    ] = None,
    method: MethodOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Inspect recorded surveys with another model, into new folders. Run it again to resume."""
    from crackline.core.helpers import cores
    from crackline.reprocessing.recipe import Recipe

    with needing_extra("reprocess", "reprocessing"):
        from crackline.reprocessing.cluster import Cluster
        from crackline.reprocessing.rerun import reprocess_survey

    settings = configure(config, method)
    if settings.calibration:
        logging.warning("Each survey keeps its own calibration; the configured one is not used.")
    detection = settings.detection
    if models:
        detection = replace(detection, models=OPEN if models == OPEN else Path(models))
    recipe = Recipe.of(detection, settings.hang_s)
    cluster = Cluster(recipe, scheduler, settings.workers or cores())

    def work(survey: Path, result: Path, progress: Progress) -> None:
        reprocess_survey(survey, result, cluster, progress)
        print_summary(result, as_json)

    with closing(cluster):
        for_each(surveys, out, work)
