"""Runs a network with TensorRT 10 or 11, building its FP16 engine on first use."""

import hashlib
import logging
import os
import threading
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from crackline.core.errors import CracklineError
from crackline.detection.inference.models import INPUTS, outputs_of
from crackline_kernels.array import DeviceArray
from crackline_kernels.cuda import CudaDevice
from crackline_kernels.replay import Replay
from crackline_kernels.workspace import Workspace


class Shapes(NamedTuple):
    """The inputs that an engine accepts, and the one that it is tuned for."""

    smallest: tuple[int, ...]
    usual: tuple[int, ...]
    largest: tuple[int, ...]


@cache
def _logger(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given, so that one must outlive all else."""
    return trt.Logger(trt.Logger.WARNING)


def build_plan(trt: ModuleType, onnx: Path, shapes: Shapes) -> bytes:
    builder = trt.Builder(_logger(trt))
    # Version 11 has no FP16 flag: a strongly typed network takes its precision from the file.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, _logger(trt))
    if not parser.parse(onnx.read_bytes()):
        causes = "; ".join(str(parser.get_error(n)) for n in range(parser.num_errors))
        raise CracklineError(f"TensorRT cannot parse {onnx}: {causes}")
    profile = builder.create_optimization_profile()
    profile.set_shape(INPUTS[0], *shapes)
    if network.num_inputs > 1:
        profile.set_shape(INPUTS[1], *((shape[0], 9) for shape in shapes))
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise CracklineError(f"TensorRT cannot build an engine from {onnx}")
    return bytes(plan)


def engine_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "crackline"


class TensorRtNetwork:
    def __init__(self, trt: ModuleType, onnx: Path, shapes: Shapes, device: CudaDevice) -> None:
        self._trt, self._onnx, self._device = trt, onnx, device
        self._outputs = outputs_of(onnx.name.partition(".")[0])
        self._runtime = trt.Runtime(_logger(trt))
        self._workspace, self._replay = Workspace(device), Replay[list[DeviceArray]](device)
        self._load(shapes)

    def _load(self, shapes: Shapes) -> None:
        # An engine holds only for one model, one TensorRT release and one kind of GPU.
        key = repr((shapes, self._trt.__version__, self._device.name)).encode()
        digest = hashlib.sha256(self._onnx.read_bytes() + key).hexdigest()
        path = engine_cache() / f"{self._onnx.stem}.{digest[:16]}.engine"
        engine = self._runtime.deserialize_cuda_engine(path.read_bytes()) if path.exists() else None
        if engine is None:
            logging.getLogger(__name__).warning("Building %s, which may take minutes.", path)
            plan = build_plan(self._trt, self._onnx, shapes)
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{threading.get_native_id()}.partial")
            partial.write_bytes(plan)
            partial.replace(path)
            engine = self._runtime.deserialize_cuda_engine(plan)
        context = None if engine is None else engine.create_execution_context()
        if context is None:
            raise CracklineError(f"TensorRT cannot load {path}")
        self._context, self._engine, self._shapes = context, engine, shapes

    def run(self, *inputs: DeviceArray) -> list[DeviceArray]:
        """Each input must start its allocation, since TensorRT needs 256-byte alignment."""
        # TensorRT must have run once at a shape before it is captured, as `Replay` ensures.
        return self._replay(self._run, *inputs)

    def _run(self, *inputs: DeviceArray) -> list[DeviceArray]:
        sizes = list(zip(inputs[0].shape, self._shapes.largest, strict=True))
        if any(size > most for size, most in sizes):
            # Frames vary by a few rows, and none of them should cost another build.
            largest = tuple(
                most if size <= most else (size // 256 + 2) * 256 for size, most in sizes
            )
            self._load(self._shapes._replace(largest=largest))
        context = self._context
        for name, array in zip(INPUTS, inputs, strict=False):
            if not (
                context.set_input_shape(name, array.shape)
                and context.set_tensor_address(name, self._device.address(array))
            ):
                raise CracklineError(f"TensorRT refuses an input of {array.shape} for {self._onnx}")
        outputs, placed = [], True
        for name in self._outputs:
            shape = tuple(context.get_tensor_shape(name))
            outputs.append(self._workspace.array(name, shape, np.float32))
            placed &= context.set_tensor_address(name, self._device.address(outputs[-1]))
        if not (placed and context.execute_async_v3(self._device.stream.ptr)):
            raise CracklineError(f"TensorRT failed to run {self._onnx}")
        return outputs
