"""Plays a recorded or simulated source into a new survey."""

import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from pathlib import Path
from threading import Event

from crackline.config import Config
from crackline.core.calibration import Calibration
from crackline.core.clock import DAY_NS, UNDATED_BEFORE_NS, Clock
from crackline.core.drawing import fragment_mask
from crackline.core.errors import CracklineError
from crackline.core.optics import Scale
from crackline.core.road import Fix, Stamp
from crackline.core.signals import Quit, stop_on_signal
from crackline.core.terminal import print_scale, progress
from crackline.gnss.nmea import read_fixes, rollover_ns, warn_of_rollover
from crackline.gnss.odometer import track_lines
from crackline.images import write_png
from crackline.logger.child import logger_for
from crackline.logger.client import OpenSurvey
from crackline.messaging.logger_messages import SurveyOutcome
from crackline.pipeline.threads import Pacing
from crackline.recording.reader import RecordingSource
from crackline.replay.child_monitor import child_monitor
from crackline.replay.index.source import IndexedSource
from crackline.sources import Item, Source, lines_in, playback
from crackline.sources.folder import ImageSource
from crackline.survey import editing
from crackline.survey.cracks import fragments_on
from crackline.survey.database import reading, refuse_existing
from crackline.survey.edits import SetDate
from crackline.survey.reader import span_of
from crackline.surveyd.console import Vehicle
from crackline.surveyd.detector_pool import DetectorPool
from crackline.surveyd.drive import Drive, drive_survey

LATE_LOG_NS = 600 * 10**9  # How long after a recording a log may have been started.


@dataclass(frozen=True)
class Playback:
    """`pace` is km/h, "max" or "recorded"."""

    pace: float | str
    from_m: float = 0
    to_m: float = math.inf
    gnss: Path | None = None

    def items(self, source: Source, scale: Scale, stop: Event) -> tuple[Iterable[Item], int]:
        """Return the stream to survey, and its first line."""
        lines_per_m, index = 1000 / scale.along_mm, isinstance(source, IndexedSource) and source
        timed = isinstance(source, RecordingSource) or (index and index.has_times)
        located = index and index.has_positions
        if self.gnss and located:
            raise CracklineError("the index has positions, so --gnss is not needed")
        start = max(round(self.from_m * lines_per_m), source.first_line)
        end = self.to_m if math.isinf(self.to_m) else round(self.to_m * lines_per_m)
        fixes = _read_log(self.gnss) if self.gnss else None
        if isinstance(source, RecordingSource):
            source.skip_to(start - playback.CONTEXT_LINES)
        if self.pace == "recorded" and not (timed or fixes):
            raise CracklineError(f"{source.description} has no times; give --speed in km/h")
        items: Iterable[Item] = source.items()
        if fixes and timed:
            items = playback.with_fixes(items, _on_own_clock(fixes, source))
        elif fixes:
            items = playback.along_track(items, track_lines(fixes, scale.along_mm))
        if start > source.first_line or not math.isinf(end):
            items = _not_empty(playback.clipped(items, source.first_line, start, end), source)
        if self.pace == "recorded":
            return playback.paced_as_recorded(items, start, end, stop), start
        lines_per_s = None if isinstance(self.pace, str) else scale.lines_per_s(self.pace)
        items = playback.paced(items, lines_per_s, stop)
        stamped = timed or located or fixes
        return items if stamped else playback.stamped(items, start, source.simulated), start


@dataclass(frozen=True)
class Replay:
    source: Source
    playback: Playback
    config: Config
    calibration: Calibration
    record: bool
    date: SetDate | None = None

    def run(
        self,
        folder: Path,
        finished: Callable[[dict[str, float], Event], None],
        monitor: bool,
        config: Path | None,
        open_page: bool,
    ) -> bool:
        """Survey the source into a new folder. Return whether it got to the end."""
        source, settings, quit = self.source, self.config, Quit()
        scale, stop = self.calibration.scale(settings.scale), quit.stop
        refuse_existing(folder)
        items, first_line = self.playback.items(source, scale, stop)
        # Frames may be left for later only where they would be read back unchanged.
        lossless = self.record and settings.recording.lossless
        mode: Pacing = "paced" if lossless and self.playback.pace != "max" else "exact"
        with ExitStack() as stack:
            logger, cabin = stack.enter_context(logger_for(folder)), None
            if monitor:
                recording = replace(settings.recording, enabled=True, reserve_gb=0, warn_below_km=0)
                vehicle = Vehicle(
                    "simulation" if source.simulated else "replay",
                    folder,
                    settings.event_keys,
                    settings.route,
                    recording if self.record else None,
                    source.width_px,
                    scale.along_mm,
                )
                cabin = stack.enter_context(child_monitor(folder, vehicle, config, open_page))
            print_scale(scale, [source.width_px])
            detectors = DetectorPool(settings, self.calibration, source.width_px)
            detectors.clock = Clock(dated=source.simulated)  # Today is not when it was driven.
            stop_on_signal(quit)
            started = detectors.started(source, first_line, settings.route)
            with closing(OpenSurvey(folder, logger, started)) as survey:
                if isinstance(source, ImageSource):
                    source.strip.save(folder)
                survey.wait(0, stop.is_set)
                if cabin:
                    cabin.await_page(stop)
                drive = Drive(source, items, first_line, stop, self.record, mode)
                figures = drive_survey(detectors, survey, drive, cabin.console if cabin else None)
                outcome: SurveyOutcome = "stopped" if stop.is_set() else "complete"
                survey.end(outcome, quit)
            if self.date:
                with editing.editing(folder) as database:
                    editing.record(database, self.date)
            finished(figures, stop)
            whole = not stop.is_set()
            if cabin:
                cabin.linger(quit)
        return whole


def _read_log(path: Path) -> list[Fix]:
    with progress("Reading the GNSS log", path.stat().st_size or None) as advance:
        return read_fixes(path, advance)


def _on_own_clock(fixes: list[Fix], source: Source) -> list[Fix]:
    """Time a log by a recording's clock. Its own first fix, if any, shows how wrong that was."""
    opening = playback.clipped(source.items(), 0, 0, playback.CONTEXT_LINES)
    timed = [item for item in opening if isinstance(item, Stamp | Fix)]
    error_ns = next((each.time_ns - each.utc_ns for each in timed if isinstance(each, Fix)), 0)
    start_ns = timed[0].time_ns - error_ns if timed else 0
    if fixes[0].utc_ns < UNDATED_BEFORE_NS:  # The recording gives the day.
        days = (start_ns + LATE_LOG_NS - fixes[0].utc_ns) // DAY_NS
        fixes = [replace(fix, utc_ns=fix.utc_ns + days * DAY_NS) for fix in fixes]
    # Either the log's receiver or the recording's own may be the one that is behind.
    if (behind_ns := rollover_ns(fixes[0].utc_ns, start_ns)) > 0:
        warn_of_rollover("the --gnss log")
        fixes = [replace(fix, utc_ns=fix.utc_ns + behind_ns) for fix in fixes]
    else:
        start_ns, error_ns = start_ns - behind_ns, error_ns + behind_ns
    if not fixes[0].utc_ns - LATE_LOG_NS <= start_ns <= fixes[-1].utc_ns:
        raise CracklineError(f"the --gnss log does not cover the time of {source.description}")
    return [replace(fix, time_ns=fix.utc_ns + error_ns) for fix in fixes]


def _not_empty(items: Iterable[Item], source: Source) -> Iterable[Item]:
    """Read as far as the first lines, so that a range off the road leaves no empty survey."""
    items, before = iter(items), []
    for item in items:
        before.append(item)
        if lines_in(item):
            return chain(before, items)
    raise CracklineError(f"{source.description} has no road between --from and --to")


def write_masks(source: ImageSource, survey: Path, scale: Scale, folder: Path, stop: Event) -> None:
    """Draw the mask of each file that was surveyed, from the polylines that the survey holds."""
    with reading(survey) as database:
        rows = [r for r in source.strip.rows_on(span_of(database)) if r not in source.unreadable]
        with progress("Drawing masks", len(rows)) as advance:
            for row in takewhile(lambda _: not stop.is_set(), rows):
                lines, shape = row.span, (row.lines, source.width_px)
                mask = fragment_mask(fragments_on(database, lines), scale, shape, lines.start)
                stem = Path(source.strip.name_at(lines.start)).stem
                write_png(folder / f"{stem}.png", source.strip.turned(mask))
                advance(1)
