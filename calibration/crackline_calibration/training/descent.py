"""What every training loop does at each step: compute, descend, and keep a checkpoint."""

import io
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor, nn

from crackline.core.folders import write_whole
from crackline_calibration.training.muon import Muon

CHECKPOINT_STEPS = 500
ADAM_RATE_SHARE = 0.3
WEIGHT_DECAY = 0.03
WARM_UP_STEPS = 50
_HAS_BFLOAT16 = get_host_cpu_features().get("avx512bf16", False)


def quick_precision() -> torch.autocast:
    """Compute in bfloat16, unless the processor would have to emulate it."""
    return torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16)


class Descent:
    """Muon moves the hidden layers' filters, and Adam the rest, with any that are in `heads`."""

    def __init__(self, network: nn.Module, heads: Collection[str] = ()) -> None:
        torch.set_num_threads(1)  # These networks are too small to gain from more.
        self._network = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        free = {name: each for name, each in network.named_parameters() if each.requires_grad}
        filters = [name for name, each in free.items() if each.ndim > 1 and len(each) > 4]
        self._optimisers = {
            1.0: Muon([free.pop(name) for name in filters if name not in heads], 0, WEIGHT_DECAY),
            ADAM_RATE_SHARE: torch.optim.Adam(free.values(), fused=True),
        }

    def steps_left(
        self, steps: int, checkpoint: Path, advance: Callable[[float], None]
    ) -> Iterator[int]:
        """Carry on from any checkpoint, and yield each step to come, saving on the way."""
        parts, done = [self._network, *self._optimisers.values()], 0
        if checkpoint.exists():
            done, states = torch.load(checkpoint)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
        advance(done)
        for step in range(done + 1, steps + 1):
            yield step
            advance(1)
            if step % CHECKPOINT_STEPS == 0 or step == steps:
                saved = io.BytesIO()
                torch.save((step, [part.state_dict() for part in parts]), saved)
                write_whole(checkpoint, saved.getvalue())

    def step(self, loss: Tensor, rate: float, longest_gradient: float | None = None) -> None:
        self._network.zero_grad()
        torch.autograd.backward(loss)
        if longest_gradient:
            nn.utils.clip_grad_norm_(self._network.parameters(), longest_gradient)
        for share, optimiser in self._optimisers.items():
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()
