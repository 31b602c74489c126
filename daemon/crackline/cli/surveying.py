"""Wires a source through detection to a logger of its own."""

import time
from contextlib import closing
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path

from crackline.cli.common import progress, stop_on_signal
from crackline.config import Config
from crackline.detection.backend import choose_backend
from crackline.detection.detector import Inspection
from crackline.detection.selfcheck import built_in_frame
from crackline.drawing import fragment_mask
from crackline.images import write_png
from crackline.logger.child import own_logger
from crackline.messages import FrameInspected, PackedFragment, SurveyEnded, SurveyStarted
from crackline.pipeline import default_workers, inspect_all
from crackline.road import Scale, speed_kmh
from crackline.sources import Source
from crackline.sources.folder import FolderSource
from crackline.sources.pacing import paced
from crackline.survey.database import reading, refuse_existing
from crackline.survey.reader import fragments_on, scale_of


def frame_message(inspection: Inspection, scale: Scale) -> FrameInspected:
    first = inspection.first_line
    return FrameInspected(
        first_line=first,
        lines=inspection.lines,
        gaps=inspection.gaps,
        fragments=[PackedFragment.of(fragment, first, scale) for fragment in inspection.fragments],
        profile=inspection.profile.astype("<f2").tobytes(),
        selected_share=inspection.selected_share,
        detect_ms=sum(inspection.stage_ms.values()),
    )


def run_survey(
    source: Source, survey: Path, config: Config, pace_kmh: float | None
) -> tuple[float, bool]:
    """Return the speed reached, and whether the whole source was read."""
    refuse_existing(survey)
    scale = config.scale
    with own_logger(survey) as logger:
        backend = choose_backend(config.detection)
        detectors = [backend.detector(scale) for _ in range(config.workers or default_workers())]
        detectors[0].check_frames(config.frame_lines, source.width_px)
        detectors[0].inspect(built_in_frame(scale))  # Compiles the kernels before the road starts.
        stop = stop_on_signal()
        logger.send(
            SurveyStarted(
                started_utc=datetime.now(timezone.utc).isoformat(timespec="seconds"),
                source=source.description,
                simulated=source.simulated,
                width_px=source.width_px,
                across_mm=scale.across_mm,
                along_mm=scale.along_mm,
                settings_json=config.model_dump_json(),
                model_sha256=backend.models.sha256,
                backend=backend.name,
                release=version("crackline"),
            )
        )
        logger.wait()
        lines_per_s = pace_kmh and pace_kmh / speed_kmh(scale.along_mm / 1000, 1)
        buffers = paced(source.buffers(), lines_per_s, stop)
        started_s, lines = time.perf_counter(), 0
        with (
            progress("Surveying", source.expected_lines) as advance,
            closing(
                inspect_all(buffers, source.width_px, config.frame_lines, detectors)
            ) as results,
        ):
            for inspection in results:
                logger.send(frame_message(inspection, scale))
                lines += inspection.lines
                advance(inspection.lines)
        complete = not stop.is_set()
        logger.send(SurveyEnded("complete" if complete else "stopped"))
        logger.wait()
        return speed_kmh(lines * scale.along_mm / 1000, time.perf_counter() - started_s), complete


def write_masks(source: FolderSource, survey: Path, folder: Path) -> None:
    """Draw each file's mask from the polylines that the survey holds."""
    with reading(survey) as database, progress("Drawing masks", len(source.spans)) as advance:
        scale = scale_of(database)
        for path, lines in source.spans.items():
            shape = (len(lines), source.width_px)
            mask = fragment_mask(fragments_on(database, lines), scale, shape, lines.start)
            write_png(folder / f"{path.stem}.png", mask)
            advance(1)
