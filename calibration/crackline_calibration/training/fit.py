"""The training loop, and export to ONNX."""

import copy
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from crackline.detection.models import INPUT, OUTPUT, Models, model_files, model_path
from crackline_calibration.training.muon import Muon
from crackline_calibration.training.networks import Tdcnn
from crackline_calibration.training.samples import Sampler
from crackline_calibration.training.tasks import TASKS

CHECKPOINT_STEPS = 500
ADAM_RATE_SHARE = 0.3


class _Probability(nn.Module):
    """Float32 in and out, whatever precision the network inside works in."""

    def __init__(self, network: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self.dtype = copy.deepcopy(network).to(dtype), dtype

    def forward(self, grey: Tensor) -> Tensor:
        return torch.sigmoid(self.network(grey.to(self.dtype))).float()


def export(network: nn.Module, folder: Path, name: str) -> None:
    """Write the network twice, since TensorRT takes its precision from the file."""
    for half, dtype in ((False, torch.float32), (True, torch.float16)):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Notices about the exporter, not about the network.
            torch.onnx.export(
                _Probability(network, dtype).eval(),
                (torch.zeros(1, 1, 112, 112),),
                model_path(folder, name, half),
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_axes={
                    INPUT: {0: "n", 2: "height", 3: "width"},
                    OUTPUT: {0: "n", 2: "rows", 3: "columns"},
                },
                opset_version=17,
                dynamo=False,
            )


def start_folder(folder: Path, base: Models) -> None:
    """Make a new folder a copy of `base`, so that it is complete whichever parts are trained."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in model_files(base.folder):
        if not (folder / path.name).exists():
            shutil.copyfile(path, folder / path.name)


def fit(
    name: str,
    sampler: Sampler,
    folder: Path,
    steps: int,
    transfer: bool,
    advance: Callable[[float], None],
) -> None:
    """Train one network into `folder`, carrying on from a checkpoint there if there is one."""
    task = TASKS[name]
    torch.set_num_threads(1)  # These networks are too small to gain from more.
    torch.manual_seed(0)
    network = task.network()
    if transfer and isinstance(network, Tdcnn):
        network.transfer()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    free = [weight for weight in network.parameters() if weight.requires_grad]
    optimisers = {
        1.0: Muon([w for w in free if w.ndim == 4 and len(w) > 4], 0, weight_decay=0.02),
        ADAM_RATE_SHARE: torch.optim.Adam([w for w in free if w.ndim < 4 or len(w) <= 4]),
    }
    parts: list[nn.Module | torch.optim.Optimizer] = [network, *optimisers.values()]
    checkpoint, done = folder / f"{name}.checkpoint", 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    advance(done)
    for step in range(done + 1, steps + 1):
        rate = task.learning_rate * min(step / 50, 1, 1.25 * (1 - step / steps) + 0.005)
        # Seeding by step makes a resumed run the same as an unbroken one.
        inputs, distances = task.batch(sampler, np.random.default_rng(step))
        loss = task.loss(network(inputs), distances)
        network.zero_grad()
        torch.autograd.backward(loss)
        for share, optimiser in optimisers.items():
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()
        advance(1)
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            partial = checkpoint.with_suffix(".partial")
            torch.save((step, [part.state_dict() for part in parts]), partial)
            partial.replace(checkpoint)
    export(network, folder, name)
