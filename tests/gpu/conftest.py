import shutil
import sys
from functools import cache
from importlib.machinery import ModuleSpec

import emulated_cupy
import emulated_tensorrt
import numpy as np
import pytest

from crackline.core.road import Frame
from crackline.detection import selfcheck
from crackline.detection.backend import gpu_absence
from crackline.detection.centrelines import tokens
from crackline.detection.selfcheck import built_in_frame
from crackline_kernels.cpu import CpuDevice
from crackline_kernels.cuda import CudaDevice


@cache
def _corner():
    return built_in_frame().pixels[:512, :900]


@pytest.fixture
def whole_frame():
    """Without this, an emulated self-check reads only a corner of the frame, to save time."""


@pytest.fixture
def emulated(request, monkeypatch):
    if not shutil.which("g++"):
        pytest.skip("running the .cu files on the CPU needs g++")
    monkeypatch.setitem(sys.modules, "cupy", emulated_cupy)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    # A GPU pays little for padding its lists, but one core would.
    monkeypatch.setattr(tokens, "ROOMS", range(50, 5000, 50))
    if "whole_frame" not in request.fixturenames:
        monkeypatch.setattr(selfcheck, "built_in_frame", lambda: Frame(0, 512, _corner().copy()))
    return emulated_cupy


@pytest.fixture
def trt(emulated, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "tensorrt", emulated_tensorrt)
    monkeypatch.setattr(emulated_tensorrt, "__spec__", ModuleSpec("tensorrt", None))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return emulated_tensorrt


@pytest.fixture(params=["emulated", "reversed", pytest.param("real", marks=pytest.mark.gpu)])
def cuda(request, monkeypatch):
    """Make CuPy the emulation, with threads in either order, or a real GPU."""
    if request.param != "real":
        emulation = request.getfixturevalue("emulated")
        monkeypatch.setattr(emulation, "reversed_threads", request.param == "reversed")
    elif absence := gpu_absence():
        (pytest.fail if request.config.option.require_gpu else pytest.skip)(absence)


@pytest.fixture
def same(cuda):
    def run(device, kernel, arguments):
        with device.active():
            held = [device.upload(a.copy()) if isinstance(a, np.ndarray) else a for a in arguments]
            getattr(device, kernel)(*held)
            return [device.download(a) for a in held if hasattr(a, "shape")]

    def compare(kernel, *arguments, listed=False):
        """Return the last array or, if the last two are a list and its count, the sorted list."""
        results = [run(device, kernel, arguments) for device in (CpuDevice(), CudaDevice())]
        if listed:
            results = [[np.array(sorted(r[-2][: r[-1][0]].tolist()))] for r in results]
        for expected, actual in zip(*results, strict=True):
            np.testing.assert_array_equal(actual, expected)
        return results[0][-1]

    return compare
