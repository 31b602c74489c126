"""The training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from crackline_calibration.training.descent import WARM_UP_STEPS, Descent
from crackline_calibration.training.samples import POOL_CROPS, Pool, Sampler
from crackline_calibration.training.tasks import VIEWS, Task, View


@dataclass(frozen=True)
class Schedule:
    steps: int
    top_rate: float

    def rate(self, step: int) -> float:
        return self.top_rate * min(step / WARM_UP_STEPS, 1, 1.25 * (1 - step / self.steps) + 0.005)


def fit(
    task: Task,
    network: nn.Module,
    selector: nn.Module,
    sampler: Sampler,
    schedule: Schedule,
    checkpoint: Path,
    advance: Callable[[float], None],
) -> None:
    """Train a network, carrying on from its checkpoint if there is one."""
    selector.eval().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    descent, pool = Descent(network), Pool(sampler, task.seed)
    for step in descent.steps_left(schedule.steps, checkpoint, advance):
        # Seeding by step makes a resumed run the same as an unbroken one.
        rng = np.random.default_rng(step)
        pool.move_to(min(POOL_CROPS, VIEWS * schedule.steps) + task.new_crops * step)
        views = [View(pool.take(rng), rng, task.darkest) for _ in range(VIEWS)]
        descent.step(task.loss(network, views, selector, rng), schedule.rate(step))
