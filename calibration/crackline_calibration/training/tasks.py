"""What each network learns from: its batches and its loss."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from crackline.detection.imaging.layout import SCORE_PX
from crackline.detection.inference.models import CloseDesign
from crackline.detection.inference.selection import GROWN_PX, grown, neighbours, widened
from crackline_calibration.training.crop import (
    AREA,
    KNOWN,
    LINE,
    LINE_STEPS_PER_PX,
    LINE_ZERO_PX,
    Crop,
)
from crackline_calibration.training.descent import quick_precision
from crackline_calibration.training.networks import Refiner, Selector, Tdcnn
from crackline_calibration.training.samples import CROP_PX, Sampler
from crackline_kernels.array import Array
from crackline_kernels.blocks import CELL_PX, cell_moments, cut_windows
from crackline_kernels.contrast import local_contrast

VIEW_CELLS = 16
VIEW_PX = VIEW_CELLS * SCORE_PX
BATCH_STEP_CELLS = 64
BAND_RADIUS_PX = 2.0
CRACKED_WITHIN_PX, SOUND_BEYOND_PX = 2, 9  # Selecting a cell between is neither right nor wrong.


class View:
    """Whole cells of a crop, on a grid at a random offset, read just as the detector reads."""

    def __init__(self, crop: Crop, rng: Generator, darkest: bool) -> None:
        self._grey, self._darkest = crop.grey, darkest
        self._corner = (CROP_PX - VIEW_PX) // 2 + rng.integers(-SCORE_PX // 2, SCORE_PX // 2, 2)
        moments = np.zeros((CROP_PX // CELL_PX,) * 2 + (2,), np.int32)
        cell_moments(crop.grey, darkest, moments)
        self._contrast = np.empty(moments.shape, np.float32)
        local_contrast(moments, self._contrast)
        self.labels = crop.labels[self._corner[0] :, self._corner[1] :][:VIEW_PX, :VIEW_PX]

    def windows(self, origins: Array, size_px: int, step: int) -> Array:
        windows = np.empty((len(origins), 1, size_px // step, size_px // step), np.float32)
        origins = (origins + self._corner).astype(np.int32)
        cut_windows(self._grey, self._contrast, origins, step, self._darkest, windows)
        return windows

    def nearest_crack_px(self) -> Array:
        """For each cell, from its nearest pixel."""
        rows = np.ascontiguousarray(self.labels[..., AREA]).reshape(VIEW_CELLS, SCORE_PX, -1)
        return np.asarray(rows.min(axis=1).reshape(VIEW_CELLS, VIEW_CELLS, -1).min(axis=2))

    def known_share(self) -> Array:
        known = np.ascontiguousarray(self.labels[..., KNOWN])
        return cv2.resize(known, (VIEW_CELLS, VIEW_CELLS), interpolation=cv2.INTER_AREA) / 255


def _logits(network: nn.Module, *inputs: Tensor) -> Tensor:
    with quick_precision():
        logits: Tensor = network(*inputs)
    return logits.float()


def _scores(selector: nn.Module, views: list[View]) -> Tensor:
    halved = [view.windows(np.zeros((1, 2)), VIEW_PX, 2) for view in views]
    return _logits(selector, torch.from_numpy(np.concatenate(halved)))


def selector_loss(network: nn.Module, views: list[View], *_: object) -> Tensor:
    """Judge each cell, and each group of them by its highest score, as seeds are judged."""
    logits, loss = _scores(network, views), torch.zeros(())
    nearest_px, known = (
        torch.from_numpy(np.stack([measure(view)[None] for view in views])).float()
        for measure in (View.nearest_crack_px, View.known_share)
    )
    for group, importance in ((1, 3), (4, 1)):
        near_px, sure = (-functional.max_pool2d(-plane, group) for plane in (nearest_px, known))
        cracked = near_px <= CRACKED_WITHIN_PX
        weight = importance * (2.0 * cracked + (near_px > SOUND_BEYOND_PX)) * sure
        score = functional.max_pool2d(logits, group)
        loss = loss + functional.binary_cross_entropy_with_logits(score, cracked.float(), weight)
    return loss


def _chosen(logits: Array, rng: Generator) -> Array:
    """Select by scores alone, or the selection's shape would give the labels away."""
    fair = rng.uniform(-3.4, -0.3)
    # One cell at random keeps a batch from being empty.
    seeds = (logits > fair + rng.uniform(0, 2.5)) | (logits == rng.choice(logits.ravel()))
    chosen = grown(seeds, logits > fair, GROWN_PX // SCORE_PX)
    # Following a crack reads the cells around it too.
    return np.asarray(chosen | widened(chosen & (logits > fair + rng.uniform(1, 9))))


def refiner_batch(
    views: list[View], selector: nn.Module, rng: Generator
) -> tuple[Array, Array, Array]:
    """Return the windows, links and labels of the cells that the selector passes.

    Those are the cracks and the hardest sound road.
    """
    with torch.no_grad():
        masks = np.array([_chosen(each[0], rng) for each in _scores(selector, views).numpy()])
    # The bfloat16 kernels are built anew for each size of batch, so there are few sizes.
    masks.flat[rng.permutation(np.flatnonzero(~masks))[: -masks.sum() % BATCH_STEP_CELLS]] = True
    windows, labels = [], []
    for view, mask in zip(views, masks, strict=True):
        origins = np.argwhere(mask) * SCORE_PX - CloseDesign().halo_px
        windows.append(view.windows(origins, CloseDesign().window_px, 1))
        labels.append(view.labels.reshape(*(VIEW_CELLS, SCORE_PX) * 2, 3).swapaxes(1, 2)[mask])
    apart = np.vstack([np.pad(mask, ((0, 1), (0, 0))) for mask in masks])
    links = neighbours(np.nonzero(apart), apart.shape)
    return np.concatenate(windows), links, np.concatenate(labels)


def drawn_batches(sampler: Sampler, selector: nn.Module, count: int) -> Iterator[tuple[Array, ...]]:
    """Yield the refiner's inputs for new crops, the same ones each time."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        views = [View(sampler.draw(rng), rng, darkest=True) for _ in range(VIEWS)]
        yield refiner_batch(views, selector, rng)[:2]


def refiner_loss(
    network: nn.Module, views: list[View], selector: nn.Module, rng: Generator
) -> Tensor:
    windows, links, planes = map(torch.from_numpy, refiner_batch(views, selector, rng))
    logits = _logits(network, windows, links)[:, 0]
    distance_px, known = (
        planes[..., LINE] / LINE_STEPS_PER_PX - LINE_ZERO_PX,
        planes[..., KNOWN] / 255,
    )
    target = (BAND_RADIUS_PX + 0.5 - distance_px).clamp(0, 1)
    evidence = logits.sigmoid() * known
    dice: Tensor = (2 * (evidence * target).sum() + 1) / (
        evidence.sum() + (target * known).sum() + 1
    )
    return 4 * functional.binary_cross_entropy_with_logits(logits, target, known) + 1 - dice


@dataclass(frozen=True)
class Task:
    network: Callable[[], nn.Module]
    loss: Callable[[nn.Module, list[View], nn.Module, Generator], Tensor]
    steps: int
    tuning_steps: int  # 0 for a network that always starts anew.
    learning_rate: float
    new_crops: int  # Drawn for each step of `VIEWS`.
    seed: int
    darkest: bool = True


VIEWS = 8
# In this order, since the refiner learns on what the selector passes.
TASKS = {
    "selector": Task(Selector, selector_loss, 90_000, 3_000, 0.012, new_crops=1, seed=0),
    "refiner": Task(Refiner, refiner_loss, 38_000, 2_000, 0.01, new_crops=2, seed=1),
    "tdcnn": Task(Tdcnn, selector_loss, 3_500, 0, 0.004, new_crops=4, seed=2, darkest=False),
}
