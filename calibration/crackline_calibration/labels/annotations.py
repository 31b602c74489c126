"""What LabelMe and COCO share: their files, the rule for names, and drawing their shapes."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Annotated, TypeVar

import cv2
import msgspec
import numpy as np

from crackline.errors import CracklineError
from crackline.files import check_size
from crackline.images import ImageError, read_grey
from crackline_calibration.labels.labelled import Picture
from crackline_kernels.array import Array

MAX_BYTES = 1_000_000_000  # Twice the whole of COCO.
Coordinate = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
_NOT_CRACK = re.compile(r"(?<![a-z])(no|non|not|un)[^a-z]*crack")
_Document = TypeVar("_Document")
_log = logging.getLogger(__name__)


def _text(path: Path) -> str:
    check_size(path, MAX_BYTES)
    return path.read_text("utf-8-sig", "replace")


def keys_of(path: Path) -> set[str]:
    """Return a JSON file's top-level keys, which tell what wrote it."""
    try:
        return set(msgspec.json.decode(_text(path), type=dict[str, msgspec.Raw]))
    except msgspec.ValidationError:
        return set()
    except (msgspec.DecodeError, RecursionError) as error:
        raise CracklineError(f"{path} is damaged, or is not JSON in UTF-8: {error}") from error


def load(path: Path, kind: type[_Document], form: str) -> _Document:
    try:
        return msgspec.json.decode(_text(path), type=kind, strict=False)
    except msgspec.DecodeError as error:
        raise CracklineError(f"{path} is not valid {form}: {error}") from error


def means_crack(name: str) -> bool:
    return "crack" in name.casefold() and not _NOT_CRACK.search(name.casefold())


def check_labels(origin: Path, traced: set[str], boxed: set[str]) -> None:
    """Refuse a set whose cracks would all pass for sound road, from the names that it uses."""
    others = ", ".join(repr(name) for name in sorted(traced | boxed) if not means_crack(name))
    if any(map(means_crack, traced)):
        if others:
            _log.warning("In %s, these labels count as sound road: %s", origin, others)
    elif any(map(means_crack, boxed)):
        raise CracklineError(
            f"{origin} marks its cracks only with boxes; trace them as lines, polygons or masks"
        )
    elif others:
        raise CracklineError(
            f"no label in {origin} means crack; a name needs 'crack' in it, and it has: {others}"
        )


def find_image(file: Path, written: str, folders: Sequence[Path]) -> Path:
    """A path may have been written on Windows, and before the set was moved."""
    path = PureWindowsPath(written)
    for part in (path.as_posix(), path.name):
        for folder in folders:
            if (folder / part).is_file():
                return folder / part
    raise CracklineError(f"{file} names the image {written}, which is not there")


def _pixels(points: Sequence[object]) -> Array:
    """These tools put whole numbers at the corners of pixels."""
    return np.asarray(np.floor(np.array(points, float)), np.int32).reshape(-1, 2)


class Sheet:
    """An image as the tools show it, with the cracks that are drawn on it. Points are (x, y)."""

    def __init__(
        self, image: Path, height: int | None, width: int | None, embedded: bytes | None = None
    ) -> None:
        self.grey = read_grey(image, embedded)
        rows, columns = self.grey.shape
        if height and width and (height, width) != (rows, columns):
            raise ImageError(
                image, f"is {columns} x {rows}, but was labelled at {width} x {height}"
            )
        self._crack, self._boxed = np.zeros((2, rows, columns), np.uint8)

    def line(self, points: Sequence[object]) -> None:
        cv2.polylines(self._crack, [_pixels(points)], False, (1,))

    def polygon(self, points: Sequence[object]) -> None:
        cv2.fillPoly(self._crack, [_pixels(points)], (1,))

    def patch(self, mask: Array, left: int = 0, top: int = 0) -> None:
        mask = mask[max(-top, 0) :, max(-left, 0) :]
        under = self._crack[max(top, 0) :, max(left, 0) :][: mask.shape[0], : mask.shape[1]]
        under |= mask[: under.shape[0], : under.shape[1]]

    def box(self, points: Sequence[object]) -> None:
        """A box says that there is a crack, but not where, so nothing in it is known."""
        cv2.rectangle(self._boxed, cv2.boundingRect(_pixels(points)), (1,), cv2.FILLED)

    def picture(self) -> Picture:
        crack = self._crack > 0
        return Picture(self.grey, crack, (self._boxed == 0) | crack if self._boxed.any() else None)
