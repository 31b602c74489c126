import shutil
import sys
from importlib.machinery import ModuleSpec

import emulated_cupy
import emulated_tensorrt
import pytest

from crackline.detection.backend import gpu_absence


@pytest.fixture
def emulated(monkeypatch):
    if not shutil.which("g++"):
        pytest.skip("running the .cu files on the CPU needs g++")
    monkeypatch.setitem(sys.modules, "cupy", emulated_cupy)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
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
