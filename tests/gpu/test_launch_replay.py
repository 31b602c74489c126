"""Replayed launches give what fresh ones do, and ONNX Runtime works in the device's memory."""

import cv2
import numpy as np
import pytest

from crackline.core.optics import Scale
from crackline.core.road import Frame
from crackline.detection.backend import choose_backend
from crackline.detection.inference import networks
from crackline.detection.inference.models import SHIPPED, model_path
from crackline.detection.settings import DetectionSettings
from crackline.simulation import SimulatedRoad
from crackline_kernels.cpu import CpuDevice
from crackline_kernels.cuda import CudaDevice
from crackline_kernels.replay import Replay


def check_replay(device):
    calls, rng = [], np.random.default_rng(0)
    with device.active():
        replay, out = Replay(device), device.zeros((1, 1), np.uint8)
        frames = [device.zeros((2, 2), np.uint8) for _ in range(2)]

        def mean(frame):
            calls.append(frame)
            device.bin_pixels(frame, 2, 2, out)
            return out

        for n in (0, 0, 0, 0, 1, 0, 0, 0):
            frames[n].fill(grey := int(rng.integers(256)))
            assert device.download(replay(mean, frames[n])) == grey
    assert len(calls) == 5


def test_a_cpu_replays_while_the_inputs_stay_in_place():
    check_replay(CpuDevice())


def test_a_gpu_replays_while_the_inputs_stay_in_place(cuda):
    check_replay(CudaDevice())


def test_a_drive_keeps_its_shapes_and_a_soft_frame_is_selected_once(monkeypatch):
    detector = choose_backend(DetectionSettings(device="cpu")).detector(Scale())
    pixels, shapes = SimulatedRoad(800).lines(0, 1012), []
    balance = detector.workspace.device.balance

    def noted(*arguments):
        shapes.append(arguments[-1].shape)
        balance(*arguments)

    monkeypatch.setattr(detector.workspace.device, "balance", noted)
    for first_line in range(500, 4000, 500):
        detector.inspect(Frame(first_line, 500, pixels, 256))
    assert shapes == shapes[:2] * 7
    soft = detector.inspect(Frame(500, 500, cv2.GaussianBlur(pixels, (0, 0), 4), 256))
    assert soft.selection.layout.pitch_mm == 4
    assert shapes[14:] == shapes[:1]


@pytest.mark.filterwarnings("ignore:Duplicate provider")
def test_onnx_runtime_reads_and_writes_in_place(emulated, monkeypatch):
    """Emulated device memory is the host's, so the CPU's provider can stand in for CUDA's."""
    path, device = model_path(SHIPPED, "lane"), CudaDevice()
    reference = networks.OnnxNetwork(path, CpuDevice())
    monkeypatch.setattr(networks, "GPU_PROVIDER", "CPUExecutionProvider")
    monkeypatch.setattr(networks, "GPU_MEMORY", "cpu")
    network = networks.OnnxNetwork(path, device)
    for first_line, lines in ((0, 64), (64, 64), (0, 96)):
        grey = SimulatedRoad(64).lines(first_line, lines)[None, None]
        on_device = device.upload(grey)
        copies = device.uploads, device.waits
        found = network.run(on_device)
        assert (device.uploads, device.waits) == copies
        np.testing.assert_equal(list(map(device.download, found)), reference.run(grey))
