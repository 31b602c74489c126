"""Our TensorRT code, as far as it can be tried without a GPU."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from crackline.core.errors import CracklineError
from crackline.detection.backend import choose_backend, engine_shapes
from crackline.detection.inference.engines import Shapes, TensorRtNetwork, build_plan, engine_cache
from crackline.detection.inference.models import NETWORKS, SHIPPED, CloseDesign, model_path
from crackline.detection.settings import DetectionSettings
from crackline_kernels.cuda import CudaDevice

SELECTOR = model_path(SHIPPED, "selector", half=True)
SMALL = Shapes((1, 1, 32, 32), (1, 1, 32, 32), (1, 1, 64, 64))
# What the bindings call the parameter that each of our Python types may be given to.
ACCEPTS = {
    "bytes": "Buffer|buffer",
    "int": "int|SupportsInt",
    "tuple": "Dims|tuple",
    "Logger": "ILogger",
}


def builds(trt):
    return sum(name == "build_serialized_network" for _, name, _ in trt.calls)


def run_selector(trt, side=32):
    device = CudaDevice()
    network = TensorRtNetwork(trt, SELECTOR, SMALL, device)
    return network.run(device.zeros((1, 1, side, side), np.float32))[0]


@pytest.mark.parametrize("name", NETWORKS)
def test_the_real_builder_takes_the_shipped_model(name):
    real = pytest.importorskip("tensorrt_rtx")
    shapes = engine_shapes(name, CloseDesign())
    assert len(build_plan(real, model_path(SHIPPED, name, half=True), shapes)) > 10_000


def test_the_real_parser_names_a_bad_file(tmp_path):
    real = pytest.importorskip("tensorrt_rtx")
    (tmp_path / "bad.onnx").write_bytes(SELECTOR.read_bytes()[:999])
    with pytest.raises(CracklineError, match=r"cannot parse .*bad\.onnx"):
        build_plan(real, tmp_path / "bad.onnx", SMALL)


def test_fp16_networks_pass_the_self_check(trt, whole_frame):
    assert choose_backend(DetectionSettings(device="gpu")).name == "cuda+tensorrt"


def test_if_tensorrt_fails_the_kernels_still_run_on_the_gpu(trt, monkeypatch, caplog):
    monkeypatch.setattr(trt.Builder, "build_serialized_network", lambda *_: None)
    assert choose_backend(DetectionSettings()).name == "cuda"
    assert "cannot build an engine" in caplog.text


def test_an_engine_is_built_once_and_again_if_damaged(trt):
    before = builds(trt)
    run_selector(trt)
    run_selector(trt)
    assert builds(trt) == before + 1
    (engine,) = engine_cache().iterdir()
    engine.write_bytes(b"damaged")
    run_selector(trt)
    assert builds(trt) == before + 2


def test_a_larger_input_gets_a_larger_engine(trt):
    assert run_selector(trt, side=96).shape == (1, 1, 12, 12)


def real_bindings(major, scratch):
    """Import the bindings against libraries that only define the names that they link to."""
    folder = Path(__file__).parents[2] / "build" / f"tensorrt-{major}"
    if not folder.exists():
        pytest.skip(".ci/run downloads the TensorRT bindings")
    extension = folder / "tensorrt_bindings" / "tensorrt.so"
    undefined = subprocess.check_output(["nm", "-D", "--undefined-only", extension], text=True)
    names = re.findall(r" U ((?:create|get|init)[A-Z]\w+)$", undefined, re.MULTILINE)
    source = "".join(f"long {name}() {{ return 0; }}" for name in names)
    for library in ("nvinfer", "nvinfer_plugin", "nvonnxparser"):
        command = [
            "g++",
            "-shared",
            "-fPIC",
            "-o",
            scratch / f"lib{library}.so.{major}",
            "-xc",
            "-",
        ]
        subprocess.run(command, input=source, text=True, check=True)
    environment = {**os.environ, "PYTHONPATH": str(folder), "LD_LIBRARY_PATH": str(scratch)}
    script = Path(__file__).with_name("describe_bindings.py")
    return json.loads(subprocess.check_output([sys.executable, script], env=environment))


def fits(signature, types):
    parameters = re.split(r", (?=\w+: )", signature)[1:]
    required = sum(" = " not in parameter for parameter in parameters)
    return required <= len(types) <= len(parameters) and all(
        re.search(ACCEPTS.get(kind, kind), parameter.split(": ", 1)[1])
        for kind, parameter in zip(types, parameters, strict=False)
    )


@pytest.mark.parametrize("major", [10, 11])
def test_our_calls_match_the_real_bindings(trt, tmp_path, major):
    real = real_bindings(major, tmp_path)
    run_selector(trt)
    with pytest.raises(CracklineError):
        build_plan(trt, SHIPPED / "model.json", SMALL)
    assert real["version"].startswith(f"{major}.")
    for name in (
        "Logger.WARNING",
        "NetworkDefinitionCreationFlag.STRONGLY_TYPED",
        "OnnxParser.num_errors",
        "INetworkDefinition.num_inputs",
    ):
        assert name in real["names"]
    assert len({(owner, name) for owner, name, _ in trt.calls}) == 18
    for owner, name, types in trt.calls:
        signatures = re.findall(rf"{name}\((self: .*)\) ->", real["names"][f"{owner}.{name}"])
        assert any(fits(signature, types) for signature in signatures), (name, types, signatures)
