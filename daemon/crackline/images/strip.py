"""A folder's images laid end to end as one road, and the record of that which a survey keeps."""

import json
import os
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec

from crackline.core.errors import CracklineError
from crackline.core.files import real_path
from crackline.core.folders import write_whole
from crackline.images.grey import GreyReader
from crackline.images.page import ImageError
from crackline.images.seam import side_by_side
from crackline_kernels.array import Array

FILE_NAME = "images.json"
FORMAT_VERSION = 1


class Row(msgspec.Struct, array_like=True):
    """The lines that one image gives, or two side by side.

    A file is its name within the folder and its size in bytes. A half that is missing is None.
    """

    first_line: int
    lines: int
    files: list[tuple[str, int] | None]

    def __hash__(self) -> int:
        return self.first_line

    @property
    def stop_line(self) -> int:
        return self.first_line + self.lines

    @property
    def span(self) -> range:
        return range(self.first_line, self.stop_line)


@dataclass(frozen=True, eq=False)
class ImageStrip:
    """`folders` are where the images may be, the likeliest first. Lines in no row are gaps."""

    folders: list[str]
    widths_px: list[int]  # Of each camera, from the left.
    rows: list[Row]
    overlap_px: int = 0
    flip: bool = False
    mirror: bool = False

    @property
    def width_px(self) -> int:
        return sum(self.widths_px) - self.overlap_px

    @cached_property
    def _first_lines(self) -> list[int]:
        return [row.first_line for row in self.rows]

    def rows_on(self, lines: range) -> list[Row]:
        first, stop = (bisect_right(self._first_lines, n) for n in (lines.start, lines.stop - 1))
        return [row for row in self.rows[max(first - 1, 0) : stop] if row.stop_line > lines.start]

    def camera_at(self, column: float) -> int:
        return min(int(column >= self.widths_px[0] - self.overlap_px / 2), len(self.widths_px) - 1)

    def name_at(self, line: int, column: float = 0) -> str:
        """Return the name of the image that shows a place, or "" in a gap."""
        for row in self.rows_on(range(line, line + 1)):
            files = reversed(row.files) if self.camera_at(column) else row.files
            return next((file[0] for file in files if file), "")
        return ""

    def turned(self, pixels: Array) -> Array:
        """Turn an image to lie as the road does, or turn it back."""
        return pixels[:: -1 if self.flip else 1, :: -1 if self.mirror else 1]

    def _path(self, name: str, size_bytes: int) -> Path:
        """Its size tells an image from another drive's of the same name."""
        paths = [Path(folder, name) for folder in self.folders]
        there = [path for path in paths if os.path.isfile(path)]  # noqa: PTH113 (it never raises)
        if same := [path for path in there if path.stat().st_size == size_bytes]:
            return same[0]
        if there:
            raise ImageError(there[0], "has changed since it was surveyed")
        cure = f"put the folder {Path(self.folders[0]).name} back, or beside the survey"
        raise ImageError(paths[0], f"cannot be found; {cure}")

    def first_lost(self, lines: range) -> ImageError | None:
        """Return what is wrong with the first image of these lines that is gone or changed."""
        try:
            for row in self.rows_on(lines):
                for file in filter(None, row.files):
                    self._path(*file)
        except ImageError as error:
            return error
        return None

    def read(self, row: Row, reader: GreyReader) -> tuple[Array | None, dict[int, ImageError]]:
        """Return a row's lines if any of its images can be read, and the faults by camera."""
        halves, errors = list[Array | None](), {}
        for camera, (file, width_px) in enumerate(zip(row.files, self.widths_px, strict=True)):
            halves.append(None)
            try:
                if file:
                    pixels = reader.read(path := self._path(*file))
                    if pixels.shape[1] != width_px or len(pixels) > row.lines:
                        raise ImageError(path, "has changed since it was surveyed")
                    halves[-1] = self.turned(pixels)
            except ImageError as error:
                errors[camera] = error
        if len(halves) == 1 or all(half is None for half in halves):
            return halves[0], errors
        return side_by_side(halves, (row.lines, self.width_px), self.overlap_px), errors

    def save(self, survey: Path) -> None:
        """The folder is named twice, so that the survey may be moved with it or without it."""
        folder = next(filter(os.path.isdir, self.folders), self.folders[0])
        folders = [os.path.relpath(folder, real_path(survey)), folder]
        stored = msgspec.to_builtins(replace(self, folders=folders))
        # Unlike msgspec, this writes names that are not UTF-8.
        text = json.dumps({"format_version": FORMAT_VERSION, **stored}, separators=(",", ":"))
        write_whole(survey / FILE_NAME, text.encode())

    @classmethod
    def of_survey(cls, survey: Path) -> "ImageStrip | None":
        """Return None if the survey was not made from a folder of images."""
        path = survey / FILE_NAME
        if not path.exists():
            return None
        try:
            stored = json.loads(path.read_bytes())
            if (version := stored["format_version"]) != FORMAT_VERSION:
                raise CracklineError(
                    f"{path} has format {version}; this release reads {FORMAT_VERSION}"
                )
            strip = msgspec.convert(stored, cls)
            relative, absolute = strip.folders
        except (KeyError, TypeError, ValueError, msgspec.ValidationError) as error:
            raise CracklineError(
                f"{path} is damaged; put a copy in its place, or delete it"
            ) from error
        here = real_path(survey)
        folders = (real_path(here / relative), absolute, here.parent / Path(absolute).name)
        return replace(strip, folders=list(dict.fromkeys(map(str, folders))))
