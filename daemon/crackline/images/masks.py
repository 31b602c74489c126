"""Reads which pixels a mask marks."""

from pathlib import Path

import numpy as np

from crackline.images.files import ImageError, only_page, opened
from crackline_kernels.array import Array

_FAINTEST_JPEG_MARK = 32  # Marks below this level are lost among the compression's ripples.


def _above_ripples(grey: Array, path: Path) -> Array:
    if 0 < grey.max() < _FAINTEST_JPEG_MARK:
        raise ImageError(path, "is too faint a mask to survive JPEG; save it as PNG")
    return np.asarray(grey > grey.max() // 2)


def _painted(rgba: Array) -> Array:
    """Any colour but black is a mark. On a mostly clear layer with no other colour, black is."""
    visible, coloured = rgba[..., 3] > 0, rgba[..., :3].any(axis=2)
    if not visible.any():  # An alpha that was never filled in, or a layer with nothing on it.
        return np.asarray(coloured & (coloured.mean() < 0.5))
    coloured &= visible
    return np.asarray(coloured if coloured.any() or visible.mean() >= 0.5 else visible)


def read_mask(path: Path, embedded: bytes | None = None) -> Array:
    """Non-zero is marked. JPEG leaves ripples beside a mark, so there it takes half the peak."""
    with opened(path, embedded) as image:
        if image.format == "JPEG":
            return _above_ripples(only_page(image, path), path)
        # A palette that is all black leaves only its indices to tell marks by.
        indexed = image.mode == "P" and image.palette and not any(image.palette.palette)
        pixels = only_page(image, path, "P" if indexed else "RGBA")
    return _painted(pixels) if pixels.ndim == 3 else pixels > 0
