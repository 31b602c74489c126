"""Works out what a recorded source is, and which settings it brings."""

from dataclasses import replace
from pathlib import Path

from crackline.config import Config
from crackline.core.calibration import Calibration
from crackline.core.errors import CracklineError
from crackline.core.optics import Scale
from crackline.core.road import Route
from crackline.images import SUFFIXES
from crackline.recording.reader import RecordingSource
from crackline.replay.index.source import IndexedSource, IndexOptions
from crackline.sources import Source
from crackline.sources.folder import AS_STORED, FolderSource, Turn
from crackline.sources.raw import RawSource
from crackline.sources.stacks import TiffSource
from crackline.survey.database import FILE_NAME, SCAN_FOLDER, reading
from crackline.survey.edits import SetRoute
from crackline.survey.reader import span_of

SAME_START_M = 1.0


def _span(survey: Path) -> range | None:
    try:
        with reading(survey) as database:
            return span_of(database)
    except CracklineError:
        return None  # Segments describe themselves, so they outlive their database.


def open_source(
    path: Path,
    width_px: int | None,
    pixel_format: str | None = None,
    frame_step: float | None = None,
    turn: Turn = AS_STORED,
) -> Source:
    path.stat()  # Names a path that is not there.
    if path.is_dir():
        if segments := sorted((path / SCAN_FOLDER).glob("[!.]*.mcap")):
            return RecordingSource(segments, str(path.resolve()), _span(path))
        if segments := sorted(path.glob("[!.]*.mcap")):
            return RecordingSource(segments, str(path.resolve()))
        if (path / FILE_NAME).exists():
            raise CracklineError(f"the survey {path} has no recording to replay")
        return FolderSource(path, frame_step, turn)
    if path.suffix.lower() == ".mcap":
        return RecordingSource([path], str(path.resolve()))
    if path.suffix.lower() in SUFFIXES:
        return TiffSource(path)
    if width_px is None:
        raise CracklineError(
            f"{path} is not a survey's folder, a folder of frames, a segment or a TIFF; "
            "if it holds raw lines, give their --width and --pixel-format"
        )
    return RawSource(path, width_px, pixel_format)


def open_indexed(
    folder: Path, options: IndexOptions, turn: Turn, config: Config
) -> tuple[IndexedSource, Config]:
    """An index's positions are the camera's own, not an antenna's."""
    if not folder.is_dir():
        raise CracklineError(f"--index needs a folder of images, and {folder} is not one")
    scale = Calibration.load(config.calibration).scale(config.scale)
    given = options.scale_given or scale != Scale()
    source = IndexedSource(folder, replace(options, scale_given=given), turn, scale)
    if not source.has_positions:
        return source, config
    gnss = replace(config.gnss, antenna_ahead_m=0, antenna_right_m=0)
    return source, config.model_copy(update={"gnss": gnss})


def keyed(source: Source, config: Config, options: SetRoute) -> Config:
    """Put the command line's route, and an index's chainage, on top of the settings' route."""
    route = options.applied_to(config.route)
    if isinstance(source, IndexedSource):
        route = source.chainage_on(route)
        if options.rising not in (None, route.rising):
            raise CracklineError(f"the index's chainage {'rises' if route.rising else 'falls'}")
        if options.start_m is not None and abs(options.start_m - route.start_m) > SAME_START_M:
            start = f"the index starts at {route.start_m:,.3f} m"
            raise CracklineError(f"{start}; leave out --chainage, or the index's chainage")
    return config.model_copy(update={"route": route})


def settings_for(source: Source, config: Config, own_scale: bool) -> tuple[Config, Calibration]:
    """A recording brings its vehicle's geometry, unless the user gives a scale or a calibration."""
    calibration = Calibration.load(config.calibration)
    if not isinstance(source, RecordingSource):
        return config, calibration
    was = source.header.survey
    gnss = replace(
        config.gnss, antenna_ahead_m=was.antenna_ahead_m, antenna_right_m=was.antenna_right_m
    )
    changes: dict[str, object] = {"frame_lines": source.header.frame_lines, "gnss": gnss}
    if config.route == Route():
        changes["route"] = was.route
    if not own_scale:
        changes["scale"] = Scale(was.across_mm, was.along_mm)
        if not config.calibration:
            calibration = Calibration.stored(was.calibration_json, source.description)
    return config.model_copy(update=changes), calibration
