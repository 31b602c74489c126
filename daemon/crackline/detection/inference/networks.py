"""Runs a network with ONNX Runtime."""

import os
from pathlib import Path
from typing import Any, Protocol

# ONNX Runtime reads this as it loads. A survey vehicle reports to nobody.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime

from crackline.core.errors import CracklineError
from crackline.detection.inference.models import INPUTS
from crackline_kernels.array import DeviceArray
from crackline_kernels.cuda import CudaDevice
from crackline_kernels.workspace import Device, Workspace

CPU_BATCH_PX = 250_000  # Larger batches fall out of a CPU's cache.
GPU_PROVIDER, GPU_MEMORY = "CUDAExecutionProvider", "cuda"


class Network(Protocol):
    def run(self, *inputs: DeviceArray) -> list[DeviceArray]:
        """Return the probabilities for a batch. All are on the device, until the next run."""


class OnnxNetwork:
    def __init__(self, path: Path, device: Device) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Each core has a frame of its own.
        options.enable_mem_pattern = False  # It would keep a plan for every size of batch.
        options.log_severity_level = 4  # Errors are raised, so they need no logging.
        providers: list[Any] = ["CPUExecutionProvider"]
        if isinstance(device, CudaDevice) and GPU_PROVIDER in onnxruntime.get_available_providers():
            # On our own stream, it reads its inputs only when our kernels have written them.
            providers.insert(0, (GPU_PROVIDER, {"user_compute_stream": str(device.stream.ptr)}))
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise CracklineError(f"{path} cannot be loaded: {error}") from error
        self._path, self._device, self._workspace = path, device, Workspace(device)
        # It may have fallen back to the CPU by itself.
        self._on_gpu = len(providers) > 1 and GPU_PROVIDER in self._session.get_providers()
        self._output_shapes: dict[tuple[int, ...], list[tuple[int, ...]]] = {}

    def run(self, *inputs: DeviceArray) -> list[DeviceArray]:
        try:
            return self._run_in_place(inputs) if self._on_gpu else self._run_on_host(inputs)
        except Exception as error:  # Mostly for want of memory.
            raise CracklineError(f"{self._path} cannot be run: {error}") from error

    def _run_on_host(self, inputs: tuple[DeviceArray, ...]) -> list[DeviceArray]:
        feeds = dict(zip(INPUTS, map(self._device.download, inputs), strict=False))
        return list(map(self._device.upload, self._session.run(None, feeds)))

    def _run_in_place(self, inputs: tuple[DeviceArray, ...]) -> list[DeviceArray]:
        def place(array: DeviceArray) -> tuple[object, ...]:
            return GPU_MEMORY, 0, array.dtype.type, array.shape, self._device.address(array)

        binding, names = self._session.io_binding(), [o.name for o in self._session.get_outputs()]
        for name, array in zip(INPUTS, inputs, strict=False):
            binding.bind_input(name, *place(array))
        if inputs[0].shape not in self._output_shapes:  # Only a run in its own memory tells them.
            for name in names:
                binding.bind_output(name, GPU_MEMORY)
            self._session.run_with_iobinding(binding)
            self._output_shapes[inputs[0].shape] = [tuple(o.shape()) for o in binding.get_outputs()]
        outputs = []
        for name, shape in zip(names, self._output_shapes[inputs[0].shape], strict=True):
            outputs.append(self._workspace.array(name, shape, np.float32))
            binding.bind_output(name, *place(outputs[-1]))
        self._session.run_with_iobinding(binding)
        return outputs
