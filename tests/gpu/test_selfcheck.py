"""A GPU is used only if it agrees with the CPU."""

import sys

import pytest

from crackline.benchmark import __main__ as visit
from crackline.benchmark import report
from crackline.core.errors import CracklineError
from crackline.detection.backend import choose_backend
from crackline.detection.settings import DetectionSettings
from crackline.simulation import SimulatedRoad
from crackline_kernels.cuda import CudaDevice


def test_a_working_gpu_is_chosen_unasked(emulated, whole_frame):
    assert choose_backend(DetectionSettings()).name == "cuda"


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("evidence[i] * 254.0f", "evidence[i] * 54.0f"),
        ("atomicAdd(sums + x, sum)", "atomicAdd(sums + x, sum / 2)"),
        ("pair[1] = to_byte(CONTRAST_GAIN", "pair[0] = to_byte(CONTRAST_GAIN"),
        ("stick[0] = pixel;", "stick[0] = pixel - 9;"),
        ("along += forwards * forwards", "along += forwards * forwards / 2"),
        ("int* links, int count", "float* links, int count"),
    ],
)
def test_a_faulty_kernel_is_caught_loudly(emulated, monkeypatch, caplog, right, wrong):
    module = emulated.RawModule
    monkeypatch.setattr(
        emulated, "RawModule", lambda code, options: module(code.replace(right, wrong), options)
    )
    assert choose_backend(DetectionSettings()).name == "cpu"
    assert "GPU FAILED ITS SELF-CHECK" in caplog.text


def test_a_graph_that_does_not_run_is_caught(emulated, monkeypatch):
    monkeypatch.setattr(CudaDevice, "recorded", lambda *_: lambda: None)
    assert choose_backend(DetectionSettings()).name == "cpu"


def test_the_visit_times_a_backend_that_fails_and_says_so(emulated, monkeypatch, capsys):
    monkeypatch.setattr(visit, "self_check", lambda _: "it differs")
    monkeypatch.setattr(visit, "SimulatedRoad", lambda: SimulatedRoad(256, cracks_per_m2=9))
    monkeypatch.setattr(visit, "default_workers", lambda: 1)
    monkeypatch.setattr(visit, "FRAMES", 1)
    monkeypatch.setattr(visit, "FRAME_LINES", 200)
    monkeypatch.setattr(report.baselines, "_ms_per_input", lambda *_: 1)
    assert not visit.main()
    gpu, cpu = capsys.readouterr().out.strip().split("\n\n")
    assert "Self-check of cuda: FAILED: it differs" in gpu
    for part in (gpu, cpu):
        assert "strip_sums" in part
        assert "frames/s" in part


def test_without_a_gpu_auto_is_quiet_and_insisting_is_an_error(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert choose_backend(DetectionSettings()).name == "cpu"
    assert not caplog.text
    with pytest.raises(CracklineError, match="CuPy cannot be imported"):
        choose_backend(DetectionSettings(device="gpu"))
