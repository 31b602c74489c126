"""The three networks. Each reads contrast-normalised grey levels and returns logits."""

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from crackline_calibration.training.layers import Link, Residual, convolution, dense, head

IMAGENET_MODEL = "timm/resnet18.a1_in1k"
# Around each quarter of a cell, the cell that each neighbouring quarter is in, and which it is.
_AROUND = np.indices((2, 2, 3, 3)).reshape(2, 2, -1).sum(axis=0) - 1
_CELLS = torch.tensor((_AROUND[0] // 2 + 1) * 3 + _AROUND[1] // 2 + 1)
_QUARTERS = torch.tensor(_AROUND[0] % 2 * 2 + _AROUND[1] % 2, dtype=torch.int32)


class Selector(nn.Sequential):
    """Reads a half-resolution frame and scores each 16 mm cell of it."""

    def __init__(self) -> None:
        super().__init__(
            convolution(1, 8, size=4, stride=2),
            convolution(8, 16, stride=2),
            convolution(16, 16, stride=2),
            Residual(convolution(16, 16)),
            Residual(convolution(16, 16, dilation=2)),
            head(nn.Conv2d(16, 1, 1)),
        )


class Refiner(nn.Module):
    """A U-Net that marks centrelines, on a list of 16 mm cells rather than on an image.

    Each cell is read alone down to 4 mm. At 8 and 16 mm it is linked to the cells beside it, so
    it sees some 100 mm along a crack without paying for the sound road on either side.
    """

    def __init__(self) -> None:
        super().__init__()
        self.down4 = nn.Sequential(
            convolution(2, 16, size=6, stride=2, padded=False),
            convolution(16, 32, size=4, stride=2, padded=False),
        )
        self.down8, self.before8 = dense(4 * 32, 48), Link(48)
        self.down16 = dense(4 * 48, 64)
        self.links16 = nn.ModuleList(Link(64) for _ in range(4))
        self.up8, self.after8 = nn.Linear(64, 4 * 48), Link(48)
        self.up4 = nn.Linear(48, 4 * 32)
        self.pixels = nn.Sequential(dense(32, 32), head(nn.Linear(32, 16)))

    def forward(self, grey: Tensor, neighbours: Tensor) -> Tensor:
        # One plane shows only the darks, which a first convolution could not pick out by itself.
        planes = torch.cat([2 * grey.clamp(-2.2, -0.3) + 0.6, 0.3 * grey], dim=1)
        at4 = self.down4(planes.contiguous(memory_format=torch.channels_last))
        at4 = at4.permute(0, 2, 3, 1).reshape(-1, 2, 2, 64).transpose(1, 2).reshape(-1, 4 * 32)
        absent = 4 * neighbours[-1:, 4:5] + 4
        quarters = torch.minimum(4 * neighbours.index_select(1, _CELLS) + _QUARTERS, absent)
        quarters = quarters.view(-1, 9)
        at8 = self.before8(self.down8(at4), quarters)
        at16 = self.down16(at8.view(-1, 4 * 48))
        for link in self.links16:
            at16 = link(at16, neighbours)
        at8 = self.after8(at8 + self.up8(at16).view(-1, 48), quarters)
        logits: Tensor = self.pixels((at4 + self.up4(at8)).view(-1, 32))
        logits = logits.view(-1, 2, 2, 32).transpose(1, 2)
        return logits.reshape(-1, 4, 4, 4).transpose(1, 2).reshape(-1, 1, 16, 16)


class _BasicBlock(nn.Module):
    """ResNet's basic block, with the names that its published weights use."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1, _ = convolution(inputs, outputs, stride=stride)
        self.conv2, self.bn2, _ = convolution(outputs, outputs)
        self.downsample = (
            convolution(inputs, outputs, 1, stride)[:2] if stride > 1 else nn.Identity()
        )

    def forward(self, features: Tensor) -> Tensor:
        branch = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu()))
        return functional.relu(branch + self.downsample(features))


class Tdcnn(nn.Module):
    """The paper's pre-selector: ResNet-18's first layers, then two new fully connected ones.

    Those two are 1 x 1 convolutions, so that it reads and scores a frame just as `Selector` does.
    """

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1, _ = convolution(1, 64, size=7, stride=2)
        self.layer1 = nn.Sequential(_BasicBlock(64, 64), _BasicBlock(64, 64))
        self.layer2 = nn.Sequential(_BasicBlock(64, 128))
        self.classifier = nn.Sequential(convolution(128, 64, size=1), head(nn.Conv2d(64, 1, 1)))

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
