"""Inspects independent image files, and writes their masks and overlays."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from crackline.detection.detector import Detector, Inspection
from crackline.drawing import fragment_mask, overlay
from crackline.errors import CracklineError
from crackline.images import ImageError, read_grey, write_png
from crackline.pieces import cracks_of
from crackline.road import Frame


def _describe(inspection: Inspection, height: int) -> str:
    lost: Counter[str] = Counter()
    for gap in inspection.gaps:
        lost[gap.cause] += gap.lines
    causes = ", ".join(f"{lines} {cause}" for cause, lines in lost.items())
    if lost.total() == height and not inspection.fragments:
        return f"not inspected: every line is a gap ({causes})"
    cracks = len(cracks_of(inspection.fragments))
    length_m = sum(fragment.length_mm for fragment in inspection.fragments) / 1000
    gaps = f"; {lost.total()} of {height} lines are gaps ({causes})" if lost else ""
    return f"{cracks} crack{'' if cracks == 1 else 's'}, {length_m:.3f} m{gaps}"


def _inspect(path: Path, detector: Detector, masks: Path | None, overlays: Path | None) -> str:
    grey = read_grey(path)
    try:
        detector.check_shape(grey.shape)
        inspection = detector.inspect(Frame(0, len(grey), grey))
    except CracklineError as error:
        raise ImageError(path, str(error)) from error
    mask = fragment_mask(inspection.fragments, detector.scale, grey.shape)
    if masks:
        write_png(masks / f"{path.stem}.png", mask)
    if overlays:
        write_png(overlays / f"{path.stem}.png", overlay(grey, mask))
    return f"{path}: {_describe(inspection, len(grey))}"


def inspect_images(
    paths: list[Path], detectors: list[Detector], masks: Path | None, overlays: Path | None
) -> Iterator[str | ImageError]:
    """Yield a line of text for each image in turn, or what is wrong with it."""
    idle: SimpleQueue[Detector] = SimpleQueue()
    for detector in detectors:
        idle.put(detector)

    def work(path: Path) -> str | ImageError:
        detector = idle.get()
        try:
            return _inspect(path, detector, masks, overlays)
        except ImageError as error:
            return error
        finally:
            idle.put(detector)

    with ThreadPoolExecutor(len(detectors)) as pool:
        yield from pool.map(work, paths)
