"""Fits the paper's linear threshold (Eq. 1) by LASSO. Needs the `train` extra."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import StandardScaler

from crackline.core.errors import CracklineError
from crackline.core.optics import FlatField, Scale
from crackline.core.road import Frame
from crackline.core.terminal import progress
from crackline.detection.detector import Detector
from crackline.detection.imaging.layout import PAD_PX
from crackline.detection.inference.methods import BLOCK_PX, block_maxima, block_statistics
from crackline.detection.inference.models import Models
from crackline.detection.settings import (
    DetectionSettings,
    ImagerySettings,
    PaperSettings,
    ThresholdModel,
)
from crackline_calibration.evaluation import add_items, cracked_tiles
from crackline_calibration.labels import Labelled, Picture
from crackline_calibration.labels.detectors import with_detectors
from crackline_calibration.model_folder import refuse_taken, unfinished_folder, write_threshold
from crackline_calibration.scoring import Score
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


def _in_mm(mask: Array, scale: Scale) -> Array:
    """Return a mask at 1 mm a pixel, straightened as the lens needs."""
    even = cv2.resize(mask.astype(np.float32), None, fx=scale.across_mm, fy=scale.along_mm) > 0.3
    columns = (scale.to_columns(np.arange(even.shape[1]) + 0.5) + 0.5) * scale.across_mm
    return np.asarray(even.take(columns.astype(int), axis=1, mode="clip"))


def _blocks(picture: Picture, detector: Detector) -> Iterator[tuple[Array, float]]:
    grey, label = picture.grey, picture.crack
    scale, canvas = detector.scale, detector.balance(Frame(0, len(grey), grey))
    if canvas is None:
        return
    origins = canvas.layout.origins(block_maxima(cracked_tiles(label, canvas.layout, scale)))
    statistics = block_statistics(canvas.histograms(origins, BLOCK_PX))
    scaled = _in_mm(label, scale)
    unknown = np.zeros_like(scaled) if picture.known is None else _in_mm(~picture.known, scale)
    for (top, left), row in zip(origins, statistics, strict=True):
        square = tuple(slice(edge - PAD_PX, edge - PAD_PX + BLOCK_PX) for edge in (top, left))
        marked = scaled[square]
        if marked.sum() >= MIN_LABEL_PX and not unknown[square].any():
            block = canvas.on_host()[top : top + len(marked), left : left + marked.shape[1]]
            if (threshold := best_threshold(block, marked)) is not None:
                yield row, threshold


def fit_threshold(
    items: Iterable[Labelled],
    scale: Scale,
    flat_field: FlatField | None = None,
    imagery: ImagerySettings | None = None,
) -> ThresholdModel:
    """`scale` and `flat_field` are for the items with no scale of their own."""
    settings = DetectionSettings("paper", "cpu", imagery=imagery or ImagerySettings())
    pairs = with_detectors(items, settings, scale, flat_field)
    blocks = [block for picture, detector in pairs for block in _blocks(picture, detector)]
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


def refit_threshold(
    items: list[Labelled],
    scale: Scale,
    flat_field: FlatField | None,
    before: DetectionSettings,
    out: Path,
) -> dict[str, dict[str, float]]:
    """Write a model folder with a new threshold. Return the scores before and after."""
    scores = {"before": Score(), "after": Score()}
    refuse_taken(out, resuming=False)
    with (
        TemporaryDirectory() as private,
        unfinished_folder(out, Models.load(before.models), Path(private)) as draft,
        progress("Fitting and scoring", 3 * len(items)) as advance,
    ):

        def counted() -> Iterator[Labelled]:
            for item in items:
                yield item
                advance(1)

        write_threshold(draft, fit_threshold(counted(), scale, flat_field, before.imagery))
        after = replace(before, models=draft, paper=replace(before.paper, threshold="refitted"))
        for score, detection in zip(scores.values(), (before, after), strict=True):
            add_items(score, items, detection, scale, flat_field, advance)
    return {when: score.summary() for when, score in scores.items()}
