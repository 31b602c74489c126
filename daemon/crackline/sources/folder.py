"""A folder of consecutive frames."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crackline.core.errors import CracklineError
from crackline.core.optics import Scale
from crackline.core.road import NO_IMAGE, UnseenArea
from crackline.images import GreyReader, by_stem, list_images
from crackline.images.strip import ImageStrip, Row
from crackline.sources import Item, Missing, depth_sample, report_missing
from crackline.sources.frame_files import FrameFiles, measure_frames
from crackline.sources.numbering import missing_before


@dataclass(frozen=True)
class Turn:
    """What is done to each image, so that its first row is the earliest and its left the left."""

    flip: bool = False
    mirror: bool = False


AS_STORED = Turn()


class ImageSource:
    """These frames of a folder, with these gaps among them."""

    simulated, first_line = False, 0

    def __init__(
        self,
        folder: Path,
        widths_px: list[int],
        pieces: Sequence[FrameFiles | Missing],
        turn: Turn,
        overlap_px: int = 0,
    ) -> None:
        self.description, self._pieces, line = str(folder.resolve()), list[Row | Missing](), 0
        for each in pieces:
            row = each if isinstance(each, Missing) else Row(line, each.lines, each.files)
            self._pieces.append(row)
            line += each.lines
        rows = [each for each in self._pieces if isinstance(each, Row)]
        self.strip = ImageStrip([self.description], widths_px, rows, overlap_px, **vars(turn))
        self.width_px = self.strip.width_px
        self.expected_lines: int | None = line
        self.unreadable: set[Row] = set()  # Of those that have been reached.
        self._unread_halves: set[tuple[Row, int]] = set()
        self.paths = [folder / file[0] for row in rows for file in row.files if file]

    def refuse_masks(self) -> None:
        """A mask takes the name of its one image."""
        if len(self.strip.widths_px) > 1:
            raise CracklineError("--masks needs the frames of one camera")
        by_stem(self.paths)

    def with_true_cause(self, area: UnseenArea, scale: Scale) -> UnseenArea:
        """Detection sees only black where a camera's image is missing."""
        line = area.first_line + area.lines // 2
        camera = self.strip.camera_at((area.left_mm + area.right_mm) / 2 / scale.across_mm)
        rows = self.strip.rows_on(range(line, line + 1))
        missing = any(not row.files[camera] or (row, camera) in self._unread_halves for row in rows)
        return replace(area, cause=NO_IMAGE) if missing else area

    def items(self) -> Iterator[Item]:
        reader, rows = GreyReader(), self.strip.rows
        first, step = depth_sample(len(rows))
        for row in rows[first::step]:
            self.strip.read(row, reader)  # The replay reports any fault on reaching it.
        for piece in self._pieces:
            if isinstance(piece, Missing):
                gap = report_missing(piece.lines, piece.cause, piece.detail)
                yield replace(gap, estimated=piece.estimated)
                continue
            pixels, errors = self.strip.read(piece, reader)
            if pixels is None:
                self.unreadable.add(piece)
                yield report_missing(piece.lines, "unreadable", str(errors[min(errors)]))
                continue
            self._unread_halves |= {(piece, camera) for camera in errors}
            for error in errors.values():
                logging.getLogger(__name__).warning("%s. That half of the lane is unseen.", error)
            yield np.ascontiguousarray(pixels)


class FolderSource(ImageSource):
    """All of a folder's images, in natural name order."""

    def __init__(
        self, folder: Path, frame_step: float | None = None, turn: Turn = AS_STORED
    ) -> None:
        paths = list_images(folder)
        by_stem(paths)  # The same frame in two formats would count its road twice.
        widths_px, usual_lines, frames = measure_frames(folder, [paths])
        missing, pieces = missing_before(paths, frame_step), list[FrameFiles | Missing]()
        for path, frame in zip(paths, frames, strict=True):
            if files := missing.get(path):
                detail = f"{files} missing from the numbers before {path}"
                pieces.append(Missing(files * usual_lines, "missing", detail))
            pieces.append(frame)
        super().__init__(folder, widths_px, pieces, turn)
        self.paths = paths
