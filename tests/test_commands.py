"""`detect`, `evaluate`, `bench` and `train`, as processes."""

import json

import numpy as np
import pytest
from PIL import Image

from crackline.benchmark.baselines import ALEXNET, paper_blocks
from crackline.detection.models import SHIPPED, Models, model_files
from crackline.drawing import draw_paths
from crackline.images import read_mask, write_png
from crackline_calibration.scoring import Score
from helpers import crackline, crackline_json, save_frames, sound_road, with_crack


@pytest.fixture
def labelled(tmp_path):
    for n in range(4):
        ends, mask = np.array([(50, 100 + 30 * n), (470, 400.0)]), np.zeros((500, 520), np.uint8)
        draw_paths(mask, [ends], (1,), 1)
        grey = with_crack(sound_road(500, 520), *ends, width_mm=2 + n)
        write_png(tmp_path / "set" / "images" / f"{n}.png", grey)
        write_png(tmp_path / "set" / "masks" / f"{n}.png", mask)
    return tmp_path / "set"


@pytest.mark.parametrize("method", ["refined", "paper"])
def test_evaluate_scores_what_detect_writes(labelled, tmp_path, method):
    outputs = ("--masks", tmp_path / "m", "--overlays", tmp_path / "o")
    result = crackline("detect", labelled / "images", *outputs, "--method", method)
    score = Score()
    for n in range(4):
        score.add(
            read_mask(labelled / "masks" / f"{n}.png"), read_mask(tmp_path / "m" / f"{n}.png")
        )
    evaluated = json.loads(crackline("evaluate", labelled, "--method", method).stdout)
    assert len(result.stdout.splitlines()) == 4
    assert Image.open(tmp_path / "o" / "0.png").size == (520, 500)
    assert evaluated["f1_2px"] == score.summary()["f1_2px"]
    assert evaluated["recall_2px"] > 0.9
    assert evaluated["block_recall"] > 0.8


def test_detect_names_bad_images_and_does_the_rest(labelled, tmp_path):
    (labelled / "images" / "1.png").write_text("not an image")
    Image.new("L", (300, 200)).save(labelled / "images" / "2.png")
    result = crackline("detect", labelled / "images", "absent.png", "--masks", tmp_path, code=1)
    assert "1.png: is empty, damaged, or not an image" in result.stderr
    assert "absent.png: cannot be read: No such file" in result.stderr
    assert "2.png: not inspected: every line is a gap (200 black)" in result.stdout
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == ["0", "2", "3"]


def test_detect_overwrites_no_input_and_no_other_result(labelled, tmp_path):
    images = labelled / "images"
    assert "also an input" in crackline("detect", images, "--masks", images, code=1).stderr
    clash = crackline("detect", images, labelled / "masks", "--masks", tmp_path, code=1)
    assert "share a name" in clash.stderr


def test_the_score_of_a_worked_example():
    label, prediction = np.zeros((2, 300, 300), bool)
    label[50, 100:200] = prediction[51, 100:130] = prediction[54, 140:160] = True
    prediction[250, 100:150] = True
    score = Score()
    score.add(label, prediction)
    summary = score.summary()
    assert (summary["precision_2px"], summary["precision_6px"]) == (0.3, 0.5)
    assert (summary["recall_2px"], summary["pieces_per_crack"]) == (0.31, 2)


def test_bench_reports_stages_and_baselines(tmp_path):
    report = crackline_json("bench", save_frames(tmp_path, sound_road(4000), 2000))
    assert report["frames"] == 2
    assert report["frame_ms"] == pytest.approx(sum(report["stage_ms"].values()))
    assert min(report["alexnet_ms"], report["dense_refiner_ms"], report["speed_kmh"]) > 0
    assert paper_blocks(2000, 4000) == 741


def test_the_alexnet_file_is_its_source_text():
    parser = pytest.importorskip("onnx.parser")
    model = parser.parse_model(ALEXNET.with_suffix(".onnxtxt").read_text())
    assert model.SerializeToString() == ALEXNET.read_bytes()


def test_the_shipped_models_are_under_10_mb():
    assert sum(path.stat().st_size for path in model_files(SHIPPED)) < 10e6


def test_train_writes_a_model_that_detect_can_use(labelled, tmp_path):
    pytest.importorskip("torch")
    crackline("train", labelled, "--out", tmp_path / "own", "--steps", 3, "--no-transfer")
    for own, shipped in zip(model_files(tmp_path / "own"), model_files(SHIPPED), strict=True):
        assert own.read_bytes() != shipped.read_bytes()
    assert Models.load(tmp_path / "own").threshold.constant != 0
    (tmp_path / "config.yaml").write_text("detection: {models: own}")
    result = crackline("detect", labelled / "images", "--config", tmp_path / "config.yaml")
    assert len(result.stdout.splitlines()) == 4


def test_interrupted_training_resumes_exactly(labelled, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    from crackline_calibration.training import fit
    from crackline_calibration.training.samples import LabelledSet, Sampler

    def train(folder, advance):
        folder.mkdir(exist_ok=True)
        fit.fit("selector", Sampler([LabelledSet(labelled)]), folder, 6, False, advance)
        return (folder / "selector.onnx").read_bytes()

    def until_a_checkpoint(_):
        if (tmp_path / "broken" / "selector.checkpoint").exists():
            raise InterruptedError

    monkeypatch.setattr(fit, "CHECKPOINT_STEPS", 3)
    with pytest.raises(InterruptedError):
        train(tmp_path / "broken", until_a_checkpoint)
    advanced = []
    assert train(tmp_path / "broken", advanced.append) == train(tmp_path / "whole", float)
    assert advanced == [3, 1, 1, 1]
