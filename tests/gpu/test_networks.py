"""Our fixed-point networks give what the ONNX files do, and the same integers on either device."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from numba.core.codegen import get_host_cpu_features
from one_layer import one_layer

from crackline.core.errors import CracklineError
from crackline.detection.inference.fixed_point import fixed_point_network
from crackline.detection.inference.models import SHIPPED, model_path
from crackline.detection.inference.networks import OnnxNetwork
from crackline.detection.inference.selection import neighbours
from crackline.detection.inference.weights import Weights
from crackline.simulation import SimulatedRoad
from crackline_kernels.cpu import CpuDevice
from crackline_kernels.cuda import CudaDevice

NAMES = ["selector", "refiner", "lane"]
ROAD = cv2.line(SimulatedRoad(width_px=896).lines(0, 640), (0, 30), (895, 500), 35, 5)
SIZES = [(5, 7), (3, 7), (4, 7), (1, 1), (5, 3)]  # In turn, so that each finds used buffers.


def inputs(name, rows, columns):
    if name == "lane":
        grey = cv2.resize(ROAD, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        return [grey[None, None, : 32 * rows, : 32 * columns].copy()]
    levels = np.float32((ROAD - ROAD.mean()) / ROAD.std()).clip(-6, 6)
    if name == "selector":
        darkest = levels.reshape(320, 2, -1, 2).min(axis=(1, 3))[: 64 * rows, : 64 * columns]
        return [(0.06 * darkest + darkest.clip(-2.2, -0.5) + 0.5)[None, None]]
    tiles = np.random.default_rng(rows).random((5 * rows, 5 * columns)) < 0.8
    windows = [levels[None, 16 * y :, 16 * x :][:, :24, :24] for y, x in np.argwhere(tiles)]
    return [np.array(windows), neighbours(np.nonzero(tiles), tiles.shape)]


def results(name, device):
    with device.active():
        network = fixed_point_network(name, model_path(SHIPPED, name, half=True), device)
        return [
            [device.download(out).copy() for out in network.run(*map(device.upload, arrays))]
            for arrays in (inputs(name, *size) for size in SIZES)
        ]


def assert_alike(actual, expected):
    """Rounding to bytes shows only where a network is in doubt."""
    errors, doubt = actual - expected, expected * (1 - expected)
    assert np.abs(errors).max() < 0.3
    assert np.abs(errors).sum() < 0.2 * doubt.sum() + 0.001 * errors.size + 0.02


@pytest.mark.parametrize("name", NAMES)
def test_a_network_gives_the_probabilities_of_its_file(name):
    reference = OnnxNetwork(model_path(SHIPPED, name, half=True), CpuDevice())
    found = results(name, CpuDevice())
    assert found[0][0].max() > 0.5
    for size, outputs in zip(SIZES, found, strict=True):
        for actual, expected in zip(outputs, reference.run(*inputs(name, *size)), strict=True):
            if actual.shape != expected.shape:  # The file enlarges its lines, and dims their rim.
                planes = actual[0].repeat(2, axis=1).repeat(2, axis=2)
                actual = np.array([cv2.blur(each, (3, 3), borderType=0) for each in planes])[None]
            assert_alike(actual, expected)


@pytest.mark.parametrize("name", NAMES)
def test_cuda_gives_exactly_the_same(cuda, name):
    np.testing.assert_equal(results(name, CudaDevice()), results(name, CpuDevice()))


@pytest.mark.parametrize("factor", [1 / 8, 8])
def test_a_network_with_smaller_or_larger_features_is_as_exact(tmp_path, factor):
    model = onnx.load(path := model_path(SHIPPED, "selector", half=True))
    stored = {each.name: each for each in model.graph.initializer}
    first, second, *_ = (node.input for node in model.graph.node if node.op_type == "Conv")
    for name, gain in ((first[1], factor), (first[2], factor), (second[1], 1 / factor)):
        stored[name].raw_data = (onnx.numpy_helper.to_array(stored[name]) * gain).tobytes()
    onnx.save(model, tmp_path / "scaled.onnx")
    selector = fixed_point_network("selector", tmp_path / "scaled.onnx", CpuDevice())
    plane = inputs("selector", 5, 7)
    assert_alike(*selector.run(*plane), *OnnxNetwork(path, CpuDevice()).run(*plane))


@pytest.mark.parametrize("seed", range(20))
def test_rounded_weights_cannot_overflow_a_pair_and_keep_each_channels_sum(seed):
    rng = np.random.default_rng(seed)
    factors = rng.normal(seed % 3 - 1, rng.choice([1e-9, 0.01, 1]), (16, 3, 3, 8))
    whole, steps = Weights(factors, np.zeros(16), 1, 1, 1).rounded(1e-6)
    assert np.abs(whole).max() <= 127
    assert 255 * np.abs(whole.reshape(16, -1, 2).sum(axis=2)).max() < 2**15
    errors = whole.reshape(factors.shape) - factors / steps[:, None, None, None]
    assert np.abs(errors.sum(axis=(1, 2))).max() <= 1


@pytest.mark.parametrize("features", ["+avx2", ""])
def test_an_older_processor_gives_the_same_bytes(features):
    if "+avx2" not in get_host_cpu_features():
        pytest.skip("needs AVX2")
    older = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, Path(__file__).with_name("one_layer.py")]
    printed = subprocess.run(command, env=os.environ | older, capture_output=True, check=True)
    assert printed.stdout == one_layer().tobytes()


def test_a_network_with_other_layers_is_left_to_onnx_runtime(tmp_path):
    model = onnx.load(model_path(SHIPPED, "selector", half=True))
    first = next(node for node in model.graph.node if node.op_type == "Conv")
    next(each for each in first.attribute if each.name == "dilations").ints[:] = [4, 4]
    onnx.save(model, tmp_path / "other.onnx")
    assert fixed_point_network("selector", tmp_path / "other.onnx", CpuDevice()) is None


def test_weights_that_are_not_numbers_are_refused(tmp_path):
    model = onnx.load(model_path(SHIPPED, "selector", half=True))
    weights = model.graph.initializer[0]
    weights.raw_data = np.float16("nan").tobytes() + weights.raw_data[2:]
    onnx.save(model, tmp_path / "bad.onnx")
    with pytest.raises(CracklineError, match="not numbers"):
        fixed_point_network("selector", tmp_path / "bad.onnx", CpuDevice())
