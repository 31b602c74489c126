"""Inspects independent image files, and writes their masks, overlays and labels."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue

from msgspec.structs import replace

from crackline.config import Config
from crackline.core.cracks import cracks_of
from crackline.core.drawing import fragment_mask
from crackline.core.errors import CracklineError
from crackline.core.optics import Scale
from crackline.core.road import Frame
from crackline.core.terminal import counted
from crackline.detection.backend import choose_backend
from crackline.detection.detector import Detector
from crackline.detection.inspection import Inspection
from crackline.detection.overlay import overlay
from crackline.images import ImageError, read_grey, write_png
from crackline.pipeline.threads import default_workers
from crackline_calibration.labels.findings import labels_path, refuse_replacing, write_findings
from crackline_calibration.labels.labelled import group_of
from crackline_calibration.labels.labelme import Origin


@dataclass(frozen=True)
class Outputs:
    masks: Path | None
    overlays: Path | None
    labels: Path | None


def _describe(inspection: Inspection, scale: Scale, height: int, width: int) -> str:
    lost: Counter[str] = Counter()
    for gap in inspection.gaps:
        lost[gap.cause] += gap.lines
    causes = ", ".join(f"{lines} {cause}" for cause, lines in lost.items())
    if lost.total() == height and not inspection.fragments:
        return f"not inspected: every line is a gap ({causes})"
    cracks = len(cracks_of(inspection.fragments))
    length_m = sum(fragment.length_mm for fragment in inspection.fragments) / 1000
    text = f"{counted(cracks, 'crack')}, {length_m:.3f} m"
    for name, fragments in (("sealed", inspection.sealed), ("of joint", inspection.joints)):
        if fragments:
            text += f"; {sum(each.length_mm for each in fragments) / 1000:.3f} m {name}"
    if kinds := sorted({area.kind for area in inspection.areas} - {"marking"}):
        text += f"; areas of {', '.join(kinds)}"
    if lost:
        text += f"; {lost.total()} of {height} lines are gaps ({causes})"
    if unseen := inspection.unseen:
        share = sum(a.lines * (a.right_mm - a.left_mm) for a in unseen) / scale.across_mm
        why = ", ".join(sorted({area.cause for area in unseen}))
        text += f"; {share / (height * width):.1%} of the area is unseen ({why})"
    return text


def _inspect(path: Path, detector: Detector, outputs: Outputs, origin: Origin) -> str:
    grey, scale = read_grey(path), detector.scale
    try:
        detector.check_shape(grey.shape)
        found = detector.inspect(Frame(0, len(grey), grey))
    except CracklineError as error:
        raise ImageError(path, str(error)) from error
    if outputs.masks:
        mask = fragment_mask(found.fragments, scale, grey.shape)
        write_png(outputs.masks / f"{path.stem}.png", mask)
    if outputs.overlays:
        write_png(outputs.overlays / f"{path.stem}.png", overlay(grey, found, scale))
    if outputs.labels:
        origin = replace(origin, group=group_of(path))
        write_findings(labels_path(outputs.labels, path), path, grey.shape, found, scale, origin)
    return f"{path}: {_describe(found, scale, *grey.shape)}"


def inspect_images(
    paths: list[Path], config: Config, outputs: Outputs
) -> Iterator[str | ImageError]:
    """Yield a line of text for each image in turn, or what is wrong with it."""
    if outputs.labels:
        for path in paths:
            refuse_replacing(labels_path(outputs.labels, path))
    idle: SimpleQueue[Detector] = SimpleQueue()
    (scale, flat_field), backend = config.optics(), choose_backend(config.detection)
    for _ in range(min(config.workers or default_workers(), len(paths))):
        idle.put(backend.detector(scale, flat_field))
    # Labels give no scale where the images need the configuration's own.
    plain = scale.across_mm == scale.along_mm and not config.calibration
    origin = Origin(backend.models.sha256, scale.across_mm if plain else None, "")

    def work(path: Path) -> str | ImageError:
        detector = idle.get()
        try:
            return _inspect(path, detector, outputs, origin)
        except ImageError as error:
            return error
        finally:
            idle.put(detector)

    with ThreadPoolExecutor(idle.qsize()) as pool:
        yield from pool.map(work, paths)
