"""The three networks. Each reads contrast-normalised grey levels and returns logits."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

IMAGENET_MODEL = "timm/resnet18.a1_in1k"


def _layer(
    inputs: int,
    outputs: int,
    size: int = 3,
    stride: int = 1,
    dilation: int = 1,
    padded: bool = True,
) -> nn.Sequential:
    padding = dilation * (size - 1) // 2 if padded else 0
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _head(inputs: int, outputs: int, size: int) -> nn.Conv2d:
    head = nn.Conv2d(inputs, outputs, size, padding=size // 2)
    assert head.bias is not None
    nn.init.constant_(head.bias, -3.0)  # Cracks are rare; starting there saves the first steps.
    return head


def _trim(features: Tensor, border: int) -> Tensor:
    return features[..., border:-border, border:-border]


def _double(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class Selector(nn.Sequential):
    """Reads a half-resolution frame and scores each 16 mm square of it."""

    def __init__(self) -> None:
        super().__init__(
            _layer(1, 16, size=4, stride=2),
            _layer(16, 16, size=3, stride=2),
            _layer(16, 24, size=3, stride=2),
            _layer(24, 24),
            _layer(24, 24),
            _head(24, 1, size=1),
        )


class Refiner(nn.Module):
    """A U-Net that marks centrelines. Its decoder skips the 24 px rim, which is only context."""

    def __init__(self) -> None:
        super().__init__()
        self.down2 = _layer(1, 16, size=6, stride=2)
        self.down4 = _layer(16, 24, stride=2)
        self.down8 = _layer(24, 32, stride=2)
        self.context = nn.ModuleList(
            [_layer(32, 32), _layer(32, 32, dilation=2), _layer(32, 32, padded=False)]
        )
        self.narrow4, self.up4 = nn.Conv2d(32, 24, 1), _layer(24, 24, padded=False)
        self.narrow2, self.up2 = nn.Conv2d(24, 16, 1), _layer(16, 16, padded=False)
        self.head = _head(16, 4, size=1)

    def forward(self, grey: Tensor) -> Tensor:
        at2 = self.down2(grey)
        at4 = self.down4(at2)
        at8 = self.down8(at4)
        at8 = at8 + self.context[0](at8)
        at8 = at8 + self.context[1](at8)
        at8 = _trim(at8, 2) + self.context[2](_trim(at8, 1))
        at4 = self.up4(_trim(at4, 4) + _double(self.narrow4(at8)))
        at2 = self.up2(_trim(at2, 11) + _trim(_double(self.narrow2(at4)), 1))
        return functional.pixel_shuffle(self.head(at2), 2)


class _Residual(nn.Module):
    """ResNet's basic block, with the names that its published weights use."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1, _ = _layer(inputs, outputs, stride=stride)
        self.conv2, self.bn2, _ = _layer(outputs, outputs)
        self.downsample = _layer(inputs, outputs, 1, stride)[:2] if stride > 1 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        branch = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu()))
        return functional.relu(branch + self.downsample(features))


class Tdcnn(nn.Module):
    """The paper's pre-selector: ResNet-18's first layers, then two new fully connected ones.

    Those two are 1 x 1 convolutions, so that it reads and scores a frame just as `Selector` does.
    """

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1, _ = _layer(1, 64, size=7, stride=2)
        self.layer1 = nn.Sequential(_Residual(64, 64), _Residual(64, 64))
        self.layer2 = nn.Sequential(_Residual(64, 128))
        self.classifier = nn.Sequential(_layer(128, 64, size=1), _head(64, 1, size=1))

    def transfer(self) -> None:
        """Take every convolution from ImageNet, and freeze the first."""
        weights = load_file(hf_hub_download(IMAGENET_MODEL, "model.safetensors"))
        weights["conv1.weight"] = weights["conv1.weight"].sum(1, keepdim=True)  # Grey is R = G = B.
        state = self.state_dict()
        for name, own in state.items():
            weight = weights.get(name, own)
            # The published filters are so large that our steps would hardly move them. Batch
            # normalisation follows each, so their size means nothing.
            state[name] = weight * own.norm() / weight.norm() if own.ndim == 4 else weight
        self.load_state_dict(state)
        self.conv1.requires_grad_(False)

    def forward(self, grey: Tensor) -> Tensor:
        features = functional.max_pool2d(torch.relu(self.bn1(self.conv1(grey))), 3, 2, 1)
        logits: Tensor = self.classifier(self.layer2(self.layer1(features)))
        return logits
