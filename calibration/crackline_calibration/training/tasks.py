"""What each network learns from: its batches and its loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from crackline.detection.geometry import HALO_PX, SCORE_PX
from crackline_calibration.training.networks import Refiner, Selector, Tdcnn
from crackline_calibration.training.samples import Mix, Sampler, normalised


def refiner_loss(logits: Tensor, distance_px: Tensor) -> Tensor:
    target = (2.5 - distance_px[..., HALO_PX:-HALO_PX, HALO_PX:-HALO_PX]).clamp(0, 1)
    evidence = logits.sigmoid()
    dice = (2 * (evidence * target).sum() + 1) / (evidence.sum() + target.sum() + 1)
    return 4 * functional.binary_cross_entropy_with_logits(logits, target) + 1 - dice


def selector_loss(logits: Tensor, distance_px: Tensor) -> Tensor:
    """Judge each square, and each group of them by its highest score, as selection does."""
    nearest = -functional.max_pool2d(-distance_px, SCORE_PX)
    loss = torch.zeros(())
    for group in (1, 4):
        score, near = functional.max_pool2d(logits, group), -functional.max_pool2d(-nearest, group)
        cracked = near < 1
        # Selecting the square beside a crack is neither right nor wrong.
        weight = 2.0 * cracked + (near > 8)
        error = functional.binary_cross_entropy_with_logits(score, cracked.float(), weight)
        loss = loss + error * (3 if group == 1 else 1)
    return loss


@dataclass(frozen=True)
class Task:
    network: Callable[[], nn.Module]
    loss: Callable[[Tensor, Tensor], Tensor]
    steps: int
    learning_rate: float
    crop_px: int
    step_px: int
    mix: Mix
    batch_size: int = 16

    def batch(self, sampler: Sampler, rng: Generator) -> tuple[Tensor, Tensor]:
        drawn_px = 192  # Six cells, so that local contrast has its usual surroundings.
        middle = slice((drawn_px - self.crop_px) // 2, (drawn_px + self.crop_px) // 2)
        crops = [sampler.draw(rng, drawn_px, self.mix) for _ in range(self.batch_size)]
        inputs = np.stack([normalised(grey, self.crop_px, self.step_px) for grey, _ in crops])
        distances = np.stack([distance[None, middle, middle] for _, distance in crops])
        return torch.from_numpy(inputs), torch.from_numpy(distances)


TASKS = {
    "refiner": Task(Refiner, refiner_loss, 45_000, 0.01, 144, 1, Mix(0.55, 0.165, 0.2)),
    # With fewer straight cracks it takes them for joints, and the refiner never sees them.
    "selector": Task(Selector, selector_loss, 36_000, 0.01, 192, 2, Mix(0.45, 0.28, 0.65)),
    "tdcnn": Task(Tdcnn, selector_loss, 3_500, 0.004, 192, 2, Mix(0.45, 0.135, 0.2)),
}
