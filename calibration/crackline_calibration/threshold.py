"""Fits the paper's linear threshold (Eq. 1) by LASSO. Needs the `train` extra."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import StandardScaler

from crackline.detection.backend import choose_backend
from crackline.detection.detector import Detector
from crackline.detection.geometry import PAD_PX
from crackline.detection.methods import BLOCK_PX, block_maxima, block_statistics
from crackline.detection.settings import DetectionSettings, PaperSettings, ThresholdModel
from crackline.errors import CracklineError
from crackline.images import read_grey, read_mask
from crackline.optics import Scale
from crackline.road import Frame
from crackline_calibration.evaluation import cracked_tiles
from crackline_kernels.array import Array

# The paper tries 30 either side of the mean. Coarser surfaces have their best well below that.
OFFSETS_GREY = range(-70, 31, 2)
TOLERANCE_PX = 6
MIN_LABEL_PX = 50
MIN_BLOCKS = 20


def best_threshold(grey: Array, label: Array) -> float | None:
    """Return the threshold with the highest F1 once specks are gone, if any finds the crack."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * TOLERANCE_PX + 1,) * 2)
    near_label = cv2.dilate(label.astype(np.uint8), disc) > 0
    best_f1, best = 0.0, None
    for threshold in grey.mean() + np.array(OFFSETS_GREY):
        dark = (grey < threshold).astype(np.uint8)
        _, pieces, sizes, _ = cv2.connectedComponentsWithStats(dark)
        dark &= (sizes[:, cv2.CC_STAT_AREA] >= PaperSettings().min_speck_mm2)[pieces]
        if dark.mean() > 0.3:
            break
        if (dark[near_label]).any():
            precision, recall = near_label[dark > 0].mean(), cv2.dilate(dark, disc)[label].mean()
            f1 = 2 * precision * recall / (precision + recall)
            if f1 > best_f1:
                best_f1, best = f1, float(threshold)
    return best


def _blocks(image: Path, mask: Path, detector: Detector) -> Iterator[tuple[Array, float]]:
    grey, label = read_grey(image), read_mask(mask)
    scale, (_, canvas) = detector.scale, detector.balance(Frame(0, len(grey), grey))
    if canvas is None:
        return
    origins = canvas.layout.origins(block_maxima(cracked_tiles(label, canvas.layout, scale)))
    statistics = block_statistics(canvas.histograms(origins, BLOCK_PX))
    scaled = cv2.resize(label.astype(np.float32), None, fx=scale.across_mm, fy=scale.along_mm) > 0.3
    for (top, left), row in zip(origins, statistics, strict=True):
        marked = scaled[top - PAD_PX :, left - PAD_PX :][:BLOCK_PX, :BLOCK_PX]
        if marked.sum() >= MIN_LABEL_PX:
            block = canvas.grey[top : top + len(marked), left : left + marked.shape[1]]
            if (threshold := best_threshold(block, marked)) is not None:
                yield row, threshold


def fit_threshold(pairs: Iterable[tuple[Path, Path]], scale: Scale) -> ThresholdModel:
    detector = choose_backend(DetectionSettings(method="paper", device="cpu")).detector(scale)
    blocks = [block for image, mask in pairs for block in _blocks(image, mask, detector)]
    if len(blocks) < MIN_BLOCKS:
        raise CracklineError(
            f"the threshold model needs {MIN_BLOCKS} cracked blocks; the images have {len(blocks)}"
        )
    statistics, thresholds = (np.array(column) for column in zip(*blocks, strict=True))
    scaler = StandardScaler().fit(statistics)
    standard = scaler.transform(statistics)
    lasso = LassoCV(cv=5, max_iter=100_000, eps=0.02).fit(standard, thresholds)
    weights = lasso.coef_ / scaler.scale_
    constant = lasso.intercept_ - weights @ scaler.mean_
    return ThresholdModel(*(round(float(value), 4) + 0.0 for value in (constant, *weights)))
