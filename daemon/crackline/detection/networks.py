"""Runs a network with ONNX Runtime."""

import os
from pathlib import Path
from typing import Protocol

import numpy as np

# ONNX Runtime reads this as it loads. A survey vehicle reports to nobody.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

from crackline.detection.models import INPUT
from crackline.errors import CracklineError
from crackline_kernels.array import Array
from crackline_kernels.cuda import CudaDevice
from crackline_kernels.workspace import Device

CPU_BATCH = 4  # Larger batches fall out of the cache.


class Network(Protocol):
    def run(self, batch: Array) -> Array:
        """Return probabilities for a batch. Both are on the device."""


class OnnxNetwork:
    def __init__(self, path: Path, device: Device, cpu_batch: int = CPU_BATCH) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Each core has a frame of its own.
        options.log_severity_level = 3
        providers = ["CPUExecutionProvider"]
        gpu = "CUDAExecutionProvider"
        self._on_gpu = (
            isinstance(device, CudaDevice) and gpu in onnxruntime.get_available_providers()
        )
        try:
            self._session = onnxruntime.InferenceSession(
                path, options, [gpu, *providers] if self._on_gpu else providers
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise CracklineError(f"{path} cannot be loaded: {error}") from error
        self._device, self._cpu_batch = device, cpu_batch

    def run(self, batch: Array) -> Array:
        inputs = self._device.download(batch)
        size = len(inputs) if self._on_gpu else self._cpu_batch
        outputs = [
            self._session.run(None, {INPUT: inputs[start : start + size]})[0]
            for start in range(0, len(inputs), size)
        ]
        return self._device.upload(np.concatenate(outputs))
