"""Frames that hang or kill detection are set aside, and the survey goes on."""

import os
import signal
import time
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from threading import Event
from types import SimpleNamespace
from unittest.mock import patch

import psutil
import pytest

from crackline.core.errors import SetAsideError
from crackline.core.optics import Scale
from crackline.core.road import Frame
from crackline.detection.backend import Backend
from crackline.detection.detector import Detector
from crackline.detection.settings import DetectionSettings
from crackline.messaging.logger_messages import FrameResult
from crackline.pipeline.workers import Worker, WorkerSetup, shared_lines
from crackline.reprocessing.recipe import Recipe
from crackline.reprocessing.rerun import reprocess_survey
from crackline.reprocessing.worker_cache import WorkerCache
from support.helpers import (
    cracked_road,
    crackline,
    crackline_json,
    query,
    save_frames,
    wait_until,
    write_survey,
)
from support.rig import FAULTY, Rig

ROAD = cracked_road(4000)
CRACKS = "SELECT * FROM fragments ORDER BY id"


def die():
    signal.raise_signal(signal.SIGKILL)


def hang():
    time.sleep(1000)


def spin():
    sum(range(10**12))  # It never lets another thread run.


def fail():
    raise ValueError("a fault in tracing")


def failing(faults, inspect=Detector.inspect):
    def faulty(detector, frame, on_likely=None):
        faults.get(frame.first_line, float)()
        return inspect(detector, frame, on_likely)

    return faulty


def inject(faults):
    Detector.inspect = failing(faults)


def test_replay_and_recover_set_frames_aside_and_a_later_recover_inspects_them(tmp_path):
    (config := tmp_path / "config.yaml").write_text("frame_lines: 500\nworkers: 2\nhang_s: 2")
    replay = ("replay", save_frames(tmp_path / "road", ROAD), "--config", config, "--survey")
    crackline(*replay, tmp_path / "calm")
    faults = partial(inject, {500: hang, 1500: die, 3000: fail})
    run = crackline(*replay, survey := tmp_path / "a", "--record", first=faults)
    assert "Set aside  1.500 m" in run.stdout
    assert query(survey, "SELECT first_line, cause, detail FROM gaps") == [
        (500, "detection_failed", "it took over 2 s"),
        (1500, "detection_failed", "the detector's process died"),
        (3000, "detection_failed", "ValueError('a fault in tracing')"),
    ]
    status = crackline_json("recover", survey, first=partial(inject, {1500: die}))
    assert (status["inspected_m"], status["gap_m_by_cause"]) == (3.5, {"detection_failed": 0.5})
    assert not (survey / "spool").exists()
    assert crackline_json("recover", survey)["inspected_m"] == 4
    assert query(survey, CRACKS) == query(tmp_path / "calm", CRACKS)


def test_reprocess_sets_a_frame_aside_and_tries_again_those_that_were(tmp_path):
    (config := tmp_path / "config.yaml").write_text("frame_lines: 500\nworkers: 1")
    options = ("--survey", tmp_path / "a", "--record", "--config", config)
    road = save_frames(tmp_path / "road", ROAD[:1500])
    crackline("replay", road, *options, first=partial(inject, {500: die}))
    recipe = Recipe.of(DetectionSettings())
    cache = WorkerCache(recipe, None)
    # The jobs run in this process, where the fault can be planted.
    cluster = SimpleNamespace(
        recipe=recipe, run=lambda jobs, take: [take(job(cache)) for job in jobs]
    )
    with (
        patch.object(Detector, "inspect", failing({1000: die})),
        patch.object(WorkerCache, "_model_folder", lambda _: None),
    ):
        reprocess_survey(tmp_path / "a", tmp_path / "b", cluster, lambda *_: nullcontext(float))
    gaps = query(tmp_path / "b", "SELECT first_line, lines, cause FROM gaps")
    assert gaps == [(1000, 500, "detection_failed")]


def test_a_live_run_over_road_that_kills_detection_ends_by_itself_with_its_true_distance(tmp_path):
    with closing(Rig(tmp_path, forked=True)) as rig:
        (tmp_path / "kill-every-detector").touch()
        assert rig.start("run", "--seconds", 2, command=FAULTY).wait(120) == 0
        status = crackline_json("status", rig.survey)
    assert status["gap_m_by_cause"] == {"detection_failed": status["distance_m"]}
    assert 0 < status["recorded_m"] == status["distance_m"]
    assert query(rig.survey, "SELECT * FROM events WHERE kind = 'resumed'") == []


@pytest.fixture
def gpu_worker(monkeypatch):
    """Its GPU is the CPU, with faults of its own."""
    make = Backend.detector

    def build(everywhere, on_gpu):
        def detector(backend, *optics):
            made = make(replace(backend, name="cpu"), *optics)
            faults = everywhere | ({} if backend.name == "cpu" else on_gpu)
            made.inspect = partial(failing(faults), made)
            return made

        monkeypatch.setattr(Backend, "detector", detector)
        setup = WorkerSetup(DetectionSettings(device="cpu"), Scale(), None, 500, 800, 60)
        troubles = []
        worker = Worker(setup, setup.warm_up(), on_trouble=troubles.append)
        worker.start(replace(worker.choose_backend()[0], name="cuda"))
        worker.troubles = troubles
        return worker

    return build


def test_the_gpu_is_given_up_only_for_its_own_failure_and_the_overlay_stays(gpu_worker):
    worker, shown = gpu_worker({1: fail}, {2: die}), []
    with pytest.raises(SetAsideError, match="tracing"):
        worker.inspect(Frame(1, 500, ROAD[:500]))
    assert (worker.backend.name, "gpu" in worker.troubles) == ("cuda", False)
    assert worker.inspect(Frame(2, 1000, ROAD[:1000]), shown.append).fragments
    assert (worker.backend.name, worker.troubles[-1], len(shown)) == ("cpu", "gpu", 1)


def test_a_frame_in_the_ring_is_read_where_it_lies_and_others_are_copied(monkeypatch):
    def mark(detector, frame, on_likely=None):
        frame.pixels[0, 0] = 7
        return frame.pixels.copy()

    setup = WorkerSetup(DetectionSettings(device="cpu"), Scale(), None, 500, 800, 60)
    monkeypatch.setattr(Detector, "inspect", mark)
    worker = Worker(setup, 0, ring=(ring := shared_lines(3, 500, 800)))
    worker.start(worker.choose_backend()[0])
    ring[:] = ROAD[:1500].reshape(ring.shape)
    for pixels, shared in ((ring[1, 20:300], True), (ring[2, ::2], False), (ROAD[:9] + 0, False)):
        assert (worker.inspect(Frame(0, len(pixels), pixels))[1:] == pixels[1:]).all()
        assert (pixels[0, 0] == 7) == shared


def test_a_survey_names_each_backend_that_inspected_it(tmp_path):
    names = ("cpu", "cuda+tensorrt, cpu", "", "cpu")
    write_survey(tmp_path, [FrameResult(n, 1, [], [], backend=b) for n, b in enumerate(names)])
    assert query(tmp_path, "SELECT backend FROM survey") == [("cpu, cuda+tensorrt",)]


def test_stopping_does_not_wait_for_a_hung_frame_and_leaves_no_process(gpu_worker):
    others = set(psutil.Process(os.getpid()).children(recursive=True))
    worker, stop = gpu_worker({1: spin}, {}), Event()
    ours = set(psutil.Process(os.getpid()).children(recursive=True)) - others
    worker.give_up_on(stop)
    stop.set()
    assert worker.inspect(Frame(0, 500, ROAD[:500]))
    assert (worker.inspect(Frame(1, 500, ROAD[:500])), worker.troubles) == (None, [])
    del worker
    wait_until(lambda: ours and not any(process.is_running() for process in ours))
