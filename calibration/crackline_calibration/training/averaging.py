"""Averages the refiners that two rounds of training end with, which beats either of them."""

import torch
from torch import nn

from crackline_calibration.training.samples import Sampler
from crackline_calibration.training.tasks import drawn_batches

BATCHES = 60


@torch.no_grad()
def average_into(
    refiner: nn.Module, earlier: nn.Module, sampler: Sampler, selector: nn.Module
) -> None:
    for weight, other in zip(refiner.parameters(), earlier.parameters(), strict=True):
        weight.lerp_(other, 0.5)
    # The mean of two networks has statistics of its own. `update_bn` takes only one input.
    for layer in refiner.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.reset_running_stats()
            layer.momentum = None
    for batch in drawn_batches(sampler, selector, BATCHES):
        refiner(*map(torch.from_numpy, batch))
