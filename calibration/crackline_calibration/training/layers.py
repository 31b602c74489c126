"""The layers that the networks share."""

from typing import Any

import torch
from torch import Tensor, nn

RARE_LOGIT = -3.0  # Cracks are rare; starting there saves the first steps.


def convolution(
    inputs: int,
    outputs: int,
    size: int = 3,
    stride: int = 1,
    dilation: int = 1,
    padded: bool = True,
) -> nn.Sequential:
    padding = dilation * (size - 1) // 2 if padded else 0
    weights = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(weights, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def dense(inputs: int, outputs: int) -> nn.Sequential:
    weights = nn.Linear(inputs, outputs, bias=False)
    return nn.Sequential(weights, nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


def head(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    assert layer.bias is not None
    nn.init.constant_(layer.bias, RARE_LOGIT)
    return layer


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        branch: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return features + branch


def _gathered(features: Tensor, neighbours: Tensor) -> Tensor:
    width = int(features.shape[1])
    padded = torch.cat([features, torch.zeros(1, width, dtype=features.dtype)])
    return torch.embedding(padded, neighbours).view(-1, 9 * width)


class _Linking(torch.autograd.Function):
    """Adjoining is mutual, so the gradient is a gather too, which is far faster than a scatter."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, neighbours: Tensor) -> Tensor:
        gathered, weight = _gathered(features, neighbours), weight.to(features.dtype)
        context.save_for_backward(gathered, weight, neighbours)
        return gathered @ weight.T

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (gradient,), (gathered, weight, neighbours) = gradients, context.saved_tensors
        mirrored = weight.view(len(weight), 9, -1).flip(1).transpose(0, 1).flatten(0, 1)
        return _gathered(gradient, neighbours) @ mirrored, gradient.T @ gathered, None


class Link(nn.Module):
    """A residual 3 x 3 convolution over a list of places. An absent neighbour counts as zeros."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = dense(9 * width, width)

    def forward(self, features: Tensor, neighbours: Tensor) -> Tensor:
        if self.training:
            linked = _Linking.apply(features, self.layer[0].weight, neighbours)  # type: ignore[no-untyped-call]
            branch: Tensor = self.layer[1](linked).relu_()
        else:
            branch = self.layer(_gathered(features, neighbours))
        return torch.add(features, branch)
