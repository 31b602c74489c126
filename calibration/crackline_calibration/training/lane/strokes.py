"""Random fields, paths and masks of a crop's size, which the drawings are made from."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from crackline.core.drawing import meander
from crackline_calibration.training.lane.scene import CROP_PX, SHIFT, fixed_point
from crackline_kernels.array import Array

X = np.arange(CROP_PX, dtype=np.float32)
Y = X[:, None]
GRAINS_PX = np.array([1, 2, 3, 5, 8, 14, 25, 45, 80, 150])
_BANK_PX, _PIECE_PX = 2304, 20


@cache
def _bank(grain_px: int) -> Array:
    knots = _BANK_PX // grain_px
    field = np.random.default_rng(grain_px).standard_normal((knots, knots), np.float32)
    return cv2.resize(field, (_BANK_PX, _BANK_PX), interpolation=cv2.INTER_CUBIC)


def cloud(rng: Generator, grain_px: float) -> Array:
    """Return smooth noise of about unit deviation. It is a view, and must not be written to."""
    top, left = rng.integers(_BANK_PX - CROP_PX, size=2)
    bank = _bank(int(GRAINS_PX[np.abs(GRAINS_PX - grain_px).argmin()]))
    return bank[top : top + CROP_PX, left : left + CROP_PX]


@cache
def _pieces() -> Array:
    rng = np.random.default_rng(0)
    seeds = (rng.random((_BANK_PX, _BANK_PX)) > 1 / _PIECE_PX**2).view(np.uint8)
    piece = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[
        1
    ]
    edges = (piece != np.roll(piece, 1, 0)) | (piece != np.roll(piece, 1, 1))
    tones = rng.standard_normal(piece.max() + 1, np.float32)[piece]
    return np.dstack([cv2.dilate(edges.astype(np.float32), np.ones((2, 2))), tones])


def pieces(rng: Generator, piece_px: float) -> tuple[Array, ...]:
    """Return the fine lines between pieces of 4.2 px or more, and a random tone for each piece."""
    side = round(CROP_PX * _PIECE_PX / piece_px)
    top, left = rng.integers(_BANK_PX - side, size=2)
    part = _pieces()[top : top + side, left : left + side]
    return tuple(cv2.split(cv2.resize(part, (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA)))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def blurred(plane: Array, sigma_px: float) -> Array:
    size = 2 * int(2 * sigma_px + 1) + 1
    return cv2.GaussianBlur(plane, (size, size), sigma_px)


def ramp(plane: Array) -> Array:
    """Return a share that passes one half where `plane` passes zero."""
    return np.asarray(np.clip(plane + 0.5, 0, 1), np.float32)


def heading(rng: Generator) -> float:
    """Roads favour their own two axes."""
    if rng.random() < 0.3:
        return rng.uniform(0, 2 * np.pi)
    return np.pi / 2 * int(rng.integers(4)) + rng.normal(0, 0.08) * (rng.random() < 0.7)


def across(rng: Generator) -> Array:
    """Return the signed distance from a random straight line."""
    angle, (x, y) = heading(rng), rng.uniform(0.1, 0.9, 2) * CROP_PX
    return np.asarray(
        (X - float(x)) * float(np.cos(angle)) + (Y - float(y)) * float(np.sin(angle)), np.float32
    )


def wander(rng: Generator, roughness: float, smooth_px: float = 0) -> Array:
    """Return a path that crosses the crop, or ends in it."""
    length_px = 1.5 * CROP_PX if rng.random() < 0.6 else rng.uniform(50, CROP_PX)
    path = meander(rng, np.zeros(2), heading(rng), length_px, roughness)
    if smooth_px:
        sigma = smooth_px / 3
        path = cv2.GaussianBlur(path, (1, 0), 0, sigmaY=sigma, borderType=cv2.BORDER_REPLICATE)
    return np.asarray(path - path[len(path) // 2] + rng.uniform(0.1, 0.9, 2) * CROP_PX)


def stroke(paths: list[Array], width_px: float) -> Array:
    """Return the share of each pixel that the paths cover."""
    fine = np.zeros((2 * CROP_PX,) * 2, np.uint8)
    doubled = fixed_point([2 * path + 0.5 for path in paths])
    cv2.polylines(
        fine, doubled, False, (255,), max(round(2 * width_px - 0.7), 1), cv2.LINE_8, SHIFT
    )
    return cv2.resize(fine, (CROP_PX, CROP_PX), interpolation=cv2.INTER_AREA) * np.float32(1 / 255)


def roughened(rng: Generator, mask: Array, reach_px: float, grain_px: float) -> Array:
    """Return the mask with ragged edges."""
    x, y = (axis + reach_px * cloud(rng, grain_px) for axis in (X, Y))
    return cv2.remap(mask, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def rectangle(rng: Generator, width_px: float, length_px: float) -> Array:
    mask, centre = np.zeros((CROP_PX, CROP_PX), np.uint8), rng.uniform(0.1, 0.9, 2) * CROP_PX
    corners = cv2.boxPoints((centre.tolist(), (width_px, length_px), np.degrees(heading(rng))))
    cv2.fillPoly(mask, fixed_point([corners]), (255,), cv2.LINE_AA, SHIFT)
    return mask * np.float32(1 / 255)
