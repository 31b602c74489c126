"""Trains the lane network."""

from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from crackline.core.progress import Advance
from crackline_calibration.training.descent import WARM_UP_STEPS, Descent, quick_precision
from crackline_calibration.training.lane.network import LaneNetwork, normalised
from crackline_calibration.training.lane.samples import draw
from crackline_calibration.training.lane.scene import Sets
from crackline_kernels.array import Array

BATCH, NEW_CROPS = 4, 2  # Drawing a crop costs as much as learning from it, so each is used again.
POOL_CROPS = 400
LINE_IMPORTANCE = torch.tensor([2.5, 1.0])
AREA_IMPORTANCE = torch.tensor([0.4, 0.6, 0.4, 0.25, 0.2, 0.35])
JOINT_IMPORTANCE = torch.tensor([0.3])
TOP_RATE, COOLING_SHARE, TUNING_RATE_SHARE = 0.008, 0.5, 0.15
# Of the steps, at the end. They normalise as detection does, because the statistics of so small a
# batch give away what is in it, above all concrete.
SETTLING_SHARE, MIN_UNSETTLED_STEPS = 0.2, 100


def _loss(logits: Tensor, labels: Tensor, rarity: float, miss_cost: float) -> Tensor:
    """Return each class's cross-entropy, scaled up for its `rarity`, plus its Dice loss."""
    logits, over = logits.float().contiguous(), (0, 2, 3)
    truth, weight = (labels / 255).unbind(1)
    weight = weight * (1 + (miss_cost - 1) * truth)
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, weight, reduction="none")
    found, slack = logits.sigmoid() * weight, truth[:, 0].numel() / (100 * rarity)
    both, each = (found * truth).sum(over), (found + truth * weight).sum(over)
    return rarity * entropy.mean(over) + 1 - (2 * both + slack) / (each + slack)


def _batch(rng: Generator, examples: list[tuple[Array, ...]]) -> list[Tensor]:
    flips = [np.s_[..., ::down, ::right] for down, right in rng.choice([1, -1], (len(examples), 2))]
    return [
        torch.from_numpy(np.stack([part[flip] for part, flip in zip(parts, flips, strict=True)]))
        for parts in zip(*examples, strict=True)
    ]


def _pad(network: LaneNetwork, mode: Literal["reflect", "zeros"]) -> None:
    """The coarsest layers see past a crop's edges, where a frame mostly has more road."""
    for layer in network.down32.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.padding_mode = mode


def _rate(step: int, steps: int) -> float:
    return TOP_RATE * min(step / WARM_UP_STEPS, 1, (1 - step / steps) / COOLING_SHARE + 0.005)


def fit(
    sets: Sets,
    steps: int,
    checkpoint: Path,
    advance: Advance,
    start: LaneNetwork | None = None,
) -> LaneNetwork:
    """Train a new network, or gently tune `start`, carrying on from its checkpoint."""
    torch.manual_seed(0)
    network = start or LaneNetwork()
    descent = Descent(network, heads=("lines.weight", "areas.weight", "joints.weight"))
    gentleness = TUNING_RATE_SHARE if start else 1
    pool: dict[int, tuple[Array, ...]] = {}
    for step in descent.steps_left(steps, checkpoint, advance):
        # Seeding by number makes a resumed run the same as an unbroken one.
        rng, newest = np.random.default_rng(step), BATCH + NEW_CROPS * step
        numbers = [*range(newest - NEW_CROPS, newest)]
        numbers += rng.integers(max(newest - POOL_CROPS, 0), numbers[0], BATCH - NEW_CROPS).tolist()
        pool = {number: pool[number] for number in pool if number >= newest - POOL_CROPS}
        pool |= {n: draw(np.random.default_rng([1, n]), sets) for n in numbers if n not in pool}
        grey, true_lines, true_areas, true_joints = _batch(
            rng, [pool[number] for number in numbers]
        )
        inputs = normalised(grey)
        network.train(step <= max((1 - SETTLING_SHARE) * steps, MIN_UNSETTLED_STEPS))
        _pad(network, "reflect" if step % 3 else "zeros")
        with quick_precision():
            lines, areas, joints = network(*inputs)
        loss = _loss(lines, true_lines, rarity=12, miss_cost=2) @ LINE_IMPORTANCE
        loss += _loss(areas, true_areas, rarity=3, miss_cost=1) @ AREA_IMPORTANCE
        loss += _loss(joints, true_joints, rarity=30, miss_cost=1) @ JOINT_IMPORTANCE
        descent.step(loss, _rate(step, steps) * gentleness, longest_gradient=2)
    _pad(network, "zeros")
    return network
