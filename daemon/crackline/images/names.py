"""Finds a folder's images, and tells them apart by name."""

import logging
import re
from pathlib import Path

from crackline.errors import CracklineError

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm")
_UNREAD_SUFFIXES = (".avif", ".dng", ".gif", ".heic", ".heif", ".jp2", ".jxl", ".pnm", ".webp")
_log = logging.getLogger(__name__)


def _natural_order(path: Path) -> list[str | int]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if n % 2 else part for n, part in enumerate(parts)]


def list_images(folder: Path) -> list[Path]:
    """Return a folder's images, `frame2` before `frame10`."""
    paths, kinds = sorted(p for p in folder.iterdir() if p.name[0] != "."), ", ".join(SUFFIXES)
    images = [path for path in paths if path.suffix.lower() in SUFFIXES]
    if not images:
        raise CracklineError(f"{folder} holds no images ({kinds}); subfolders are not searched")
    if unread := [path for path in paths if path.suffix.lower() in _UNREAD_SUFFIXES]:
        _log.warning("Left out %d such as %s: only %s are read.", len(unread), unread[0], kinds)
    return sorted(images, key=_natural_order)


def by_stem(paths: list[Path]) -> dict[str, Path]:
    """Key images by stem, which names their masks and so must be unique."""
    found: dict[str, Path] = {}
    for path in paths:
        if (other := found.setdefault(path.stem, path)) != path:
            cure = "rename one" if other.parent == path.parent else "take one folder at a time"
            raise CracklineError(f"{other} and {path} share a name; {cure}")
    return found
