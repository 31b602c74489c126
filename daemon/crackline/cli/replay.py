"""`crackline replay`."""

import math
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from crackline.cli.common import (
    STOPPED_EXIT_CODE,
    ConfigOption,
    DateOption,
    JsonOption,
    MasksOption,
    MethodOption,
    PixelFormatOption,
    ScaleOption,
    WidthOption,
    configure,
    number,
    point_out_config,
)
from crackline.cli.routes import (
    ChainageOption,
    DirectionOption,
    LaneOption,
    RisingOption,
    RouteOption,
    UnitOption,
    chainage_m,
)
from crackline.cli.status import print_summary
from crackline.core.errors import CracklineError
from crackline.core.files import real_path, refuse_overwriting

MIN_KMH = 0.1


def replay(
    source: Annotated[
        Path, typer.Argument(help="A survey, a segment, a folder of frames, a TIFF or raw lines.")
    ],
    survey: Annotated[Path, typer.Option(metavar="DIR", help="The survey to create.")],
    speed: Annotated[str, typer.Option(metavar="KMH|max|recorded", help="The pace.")] = "max",
    from_m: Annotated[
        float, typer.Option("--from", metavar="M", help="Metres from its start.")
    ] = 0,
    to_m: Annotated[float | None, typer.Option("--to", metavar="M", help="Likewise.")] = None,
    record: Annotated[bool, typer.Option("--record", help="Record the frames too.")] = False,
    gnss: Annotated[Path | None, typer.Option(metavar="FILE", help="An NMEA log.")] = None,
    monitor: Annotated[bool, typer.Option("--monitor", help="Show it on the monitor.")] = False,
    width: WidthOption = None,
    pixel_format: PixelFormatOption = None,
    frame_step: Annotated[
        float | None,
        typer.Option(
            metavar="N",
            help="What each frame adds to the number in its name; 0 if none is missing.",
        ),
    ] = None,
    index: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV of each image, with its chainage, place or time."),
    ] = None,
    unit: UnitOption = None,
    overlap_mm: Annotated[
        float | None, typer.Option(metavar="MM", help="What both of an index's cameras see.")
    ] = None,
    flip: Annotated[bool, typer.Option("--flip", help="The frames join at the top.")] = False,
    mirror: Annotated[bool, typer.Option("--mirror", help="Their left is the right.")] = False,
    route: RouteOption = None,
    direction: DirectionOption = None,
    lane: LaneOption = None,
    chainage: ChainageOption = None,
    rising: RisingOption = None,
    date: DateOption = None,
    masks: MasksOption = None,
    method: MethodOption = None,
    mm_per_px: ScaleOption = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Survey recorded frames as one continuous road."""
    from crackline.core.road import MAX_CHAINAGE_M
    from crackline.replay.index.source import IndexOptions
    from crackline.replay.runner import Playback, Replay, write_masks
    from crackline.replay.source import keyed, open_indexed, open_source, settings_for
    from crackline.sources import Source
    from crackline.sources.folder import ImageSource, Turn
    from crackline.survey.edits import SetDate, SetRoute

    wanted = f"max, recorded or a speed of {MIN_KMH} km/h or more"
    pace = speed if speed in ("max", "recorded") else number(speed, MIN_KMH, 1e9, "--speed", wanted)
    from_m = number(from_m, 0, MAX_CHAINAGE_M, "--from")
    to_m = math.inf if to_m is None else number(to_m, from_m, MAX_CHAINAGE_M, "--to")
    frame_step = None if frame_step is None else number(frame_step, 0, 10**18, "--frame-step")
    settings = configure(config, method, mm_per_px)
    overlap_mm = None if overlap_mm is None else number(overlap_mm, 0, 100_000, "--overlap-mm")
    start_m, turn = None if chainage is None else chainage_m(chainage), Turn(flip, mirror)
    dated = SetDate(date.date()) if date else None
    road: Source
    if index:
        if frame_step is not None:
            raise typer.BadParameter("the index gives the order", param_hint="--frame-step")
        options = IndexOptions(index, unit and unit.value, overlap_mm, mm_per_px is not None)
        road, settings = open_indexed(source, options, turn, settings)
    elif unit or overlap_mm is not None:
        raise typer.BadParameter(
            "it needs --index", param_hint="--unit" if unit else "--overlap-mm"
        )
    else:
        road = open_source(source, width, pixel_format, frame_step, turn)
    point_out_config(config)
    if real_path(survey) == real_path(source):  # Frames would then pass for a survey.
        raise CracklineError(f"{survey} is also the source; give the survey a folder of its own")
    if not isinstance(road, ImageSource):
        if masks or flip or mirror:
            option = "--masks" if masks else "--flip" if flip else "--mirror"
            raise CracklineError(f"{option} needs a folder of frames")
    elif masks:
        road.refuse_masks()
        refuse_overwriting(road.paths, masks)
    settings, calibration = settings_for(road, settings, own_scale=mm_per_px is not None)
    settings = keyed(road, settings, SetRoute(route, direction, lane, start_m, rising))

    def finished(figures: dict[str, float], stop: Event) -> None:
        if masks and isinstance(road, ImageSource) and not stop.is_set():
            write_masks(road, survey, calibration.scale(settings.scale), masks, stop)
        print_summary(survey, as_json, figures)

    replay = Replay(road, Playback(pace, from_m, to_m, gnss), settings, calibration, record, dated)
    if not replay.run(survey, finished, monitor, config, open_page=not as_json):
        raise typer.Exit(STOPPED_EXIT_CODE)
