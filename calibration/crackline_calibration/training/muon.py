"""Momentum with orthogonalised updates (Muon), which suits small networks on a short budget."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def _orthogonalised(update: Tensor) -> Tensor:
    matrix = update.flatten(1)
    matrix = matrix / (matrix.square().sum().sqrt() + 1e-7)
    for _ in range(5):  # Newton-Schulz, with the coefficients that torch.optim.Muon uses.
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (-4.775 * gram + 2.0315 * gram @ gram) @ matrix
    return matrix.reshape(update.shape)


class Muon(torch.optim.Optimizer):
    """PyTorch's own takes no convolution weights, and works in bfloat16, which CPUs emulate."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        with torch.no_grad():
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.05)
                update = _orthogonalised(weight.grad.lerp(momentum, 0.95))
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])
