"""Chooses the GPU or the CPU, and makes detectors on it."""

import logging
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Literal

from crackline.core.errors import CracklineError, install_command
from crackline.core.optics import FlatField, Scale
from crackline.detection.centrelines.tokens import ROOMS
from crackline.detection.detector import Detector
from crackline.detection.inference.engines import Shapes, TensorRtNetwork
from crackline.detection.inference.fixed_point import load_network
from crackline.detection.inference.models import CloseDesign, Models
from crackline.detection.inference.networks import Network
from crackline.detection.selfcheck import disagreement
from crackline.detection.settings import DetectionSettings
from crackline_kernels.cpu import CpuDevice
from crackline_kernels.cuda import CudaDevice

_WHOLE_FRAME = Shapes((1, 1, 32, 32), (1, 1, 1184, 2032), (1, 1, 1536, 4224))
_WHOLE_LANE = Shapes((1, 1, 32, 32), (1, 1, 736, 1088), (1, 1, 2304, 1344))
_log = logging.getLogger(__name__)


def engine_shapes(network: str, design: CloseDesign) -> Shapes:
    if network == "lane":
        return _WHOLE_LANE
    if network != "refiner":
        return _WHOLE_FRAME
    side_px = design.window_px
    return Shapes(*((tiles, 1, side_px, side_px) for tiles in (1, ROOMS[1], ROOMS[-1])))


@dataclass(frozen=True)
class Backend:
    name: Literal["cpu", "cuda", "cuda+tensorrt"]
    settings: DetectionSettings
    models: Models

    def detector(self, scale: Scale, flat_field: FlatField | None = None) -> Detector:
        device = CpuDevice() if self.name == "cpu" else CudaDevice()

        def load(network: str) -> Network:
            if self.name == "cuda+tensorrt" and isinstance(device, CudaDevice):
                trt, path = import_module("tensorrt"), self.models.path(network, half=True)
                return TensorRtNetwork(trt, path, engine_shapes(network, self.models.close), device)
            return load_network(self.models, network, device)

        return Detector(self.settings, scale, self.models, device, load, flat_field)


def gpu_absence() -> str | None:
    """Return why there is no GPU to use, or None if there is one."""
    try:
        devices = import_module("cupy").cuda.runtime.getDeviceCount()
    except ImportError as error:
        return f"CuPy cannot be imported ({error}); run: {install_command('gpu')}"
    except RuntimeError as error:
        return f"CUDA is not available ({error})"
    return None if devices else "CUDA finds no GPU"


def gpu_backends(cpu: Backend) -> list[Backend]:
    """Return those whose libraries are installed, the fastest first."""
    fastest = [replace(cpu, name="cuda+tensorrt")] if find_spec("tensorrt") else []
    return [*fastest, replace(cpu, name="cuda")]


def self_check(gpu: Backend) -> str | None:
    """Return how a backend fails on the built-in frame, or None if it agrees with the CPU."""
    reference = replace(gpu, name="cpu").detector(Scale())
    try:
        return disagreement(reference, gpu.detector(Scale()))
    except Exception as error:  # CuPy, NVRTC and TensorRT each raise their own kinds.
        return f"{type(error).__name__}: {error}"


def choose_backend(settings: DetectionSettings) -> Backend:
    """Use the fastest backend that finds the CPU's cracks in a built-in frame."""
    cpu = Backend("cpu", settings, Models.load(settings.models))
    if settings.device == "cpu":
        return cpu
    problem = gpu_absence()
    if problem is None:
        for gpu in gpu_backends(cpu):
            if (problem := self_check(gpu)) is None:
                return gpu
            _log.error("THE GPU FAILED ITS SELF-CHECK with %s: %s", gpu.name, problem)
    if settings.device == "gpu":
        raise CracklineError(f"detection.device is gpu, but the GPU cannot be used: {problem}")
    if find_spec("cupy"):  # Whoever installed it expects a GPU.
        _log.warning("The CPU does the work, because the GPU cannot be used: %s", problem)
    return cpu
