"""Trains the networks of a model folder, each from the right starting point."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import nn

from crackline.core.origins import Origin
from crackline.detection.inference.models import Models
from crackline_calibration.model_folder import note_training
from crackline_calibration.training.averaging import average_into
from crackline_calibration.training.fit import Schedule, fit
from crackline_calibration.training.networks import Selector, Tdcnn
from crackline_calibration.training.samples import Sampler
from crackline_calibration.training.saving import load_weights, save
from crackline_calibration.training.tasks import TASKS

TUNING_RATE_SHARE = 0.2
SECOND_ROUND, SECOND_SEED = Schedule(26_000, 0.006), 11  # Of a new refiner's full schedule.


@dataclass(frozen=True)
class Recipe:
    base: Models
    scratch: bool
    transfer: bool
    steps: int | None

    def _tunes(self, name: str) -> bool:
        return not self.scratch and TASKS[name].tuning_steps > 0

    def schedule(self, name: str) -> Schedule:
        task = TASKS[name]
        if self._tunes(name):
            return Schedule(self.steps or task.tuning_steps, TUNING_RATE_SHARE * task.learning_rate)
        return Schedule(self.steps or task.steps, task.learning_rate)

    def _has_second_round(self, name: str) -> bool:
        return name == "refiner" and self.scratch and not self.steps

    def all_steps(self, name: str) -> int:
        return self.schedule(name).steps + self._has_second_round(name) * SECOND_ROUND.steps

    def first_network(self, name: str) -> nn.Module:
        torch.manual_seed(0)
        network = TASKS[name].network()
        if self._tunes(name):
            load_weights(network, self.base.folder, name)
        elif self.transfer and isinstance(network, Tdcnn):
            network.transfer()
        return network

    def _started_from(self, name: str) -> list[Origin]:
        if self._tunes(name):
            return self.base.origins[name]
        return ["imagenet"] if self.transfer and name == "tdcnn" else []

    def train(
        self,
        name: str,
        network: nn.Module,
        sampler: Sampler,
        folder: Path,
        advance: Callable[[float], None],
    ) -> None:
        selector, checkpoint = Selector().eval(), folder / f"{name}.checkpoint"
        if name == "refiner":
            load_weights(selector, folder, "selector")
        fit(TASKS[name], network, selector, sampler, self.schedule(name), checkpoint, advance)
        if self._has_second_round(name):
            earlier, task = copy.deepcopy(network), replace(TASKS[name], seed=SECOND_SEED)
            checkpoint = checkpoint.with_suffix(".second")
            fit(task, network, selector, sampler, SECOND_ROUND, checkpoint, advance)
            average_into(network, earlier, sampler, selector)
        save(network, folder, name)
        note_training(folder, name, self._started_from(name))
