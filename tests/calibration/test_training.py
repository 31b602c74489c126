"""`train`, and the model folders that it reads and writes."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from crackline.cli import app
from crackline.core.drawing import draw_paths
from crackline.core.errors import CracklineError
from crackline.core.optics import Scale
from crackline.core.road import Frame
from crackline.detection.backend import choose_backend
from crackline.detection.inference.models import (
    NETWORKS,
    SHIPPED,
    Models,
    model_files,
)
from crackline.detection.settings import DetectionSettings
from crackline.images import write_png
from crackline_calibration.labels import Labelled, open_set
from support.helpers import crackline, inspect, labelled_set, length_mm, sound_road, with_crack


@pytest.fixture
def labelled(tmp_path):
    return labelled_set(tmp_path / "set")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def format_2(tmp_path):
    """A folder as release 0.4.0 wrote it."""
    without = shutil.ignore_patterns("lane.*", "open")
    folder = shutil.copytree(SHIPPED, tmp_path / "format2", ignore=without)
    threshold = json.loads((folder / "model.json").read_text())["threshold"]
    manifest = {"format_version": 2, "threshold": threshold, "from_shipped": ["selector"]}
    (folder / "model.json").write_text(json.dumps(manifest))
    return folder


def trained(*arguments):
    """Run `train` in this process, which has loaded PyTorch already, and return what it prints."""
    result = CliRunner().invoke(app, ["train", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def changed(folder):
    pairs = zip(model_files(folder), model_files(SHIPPED), strict=True)
    return {own.name.split(".")[0] for own, old in pairs if own.read_bytes() != old.read_bytes()}


def test_a_model_of_format_2_runs_beside_the_shipped_lane_network(format_2):
    detector = choose_backend(DetectionSettings(device="cpu", models=format_2)).detector(Scale())
    grey = with_crack(sound_road(), (100, 100), (580, 460))
    assert length_mm(detector.inspect(Frame(0, len(grey), grey))) == length_mm(inspect(grey)) > 580
    assert Models.load(format_2).parts_from("research") == ["lane", "selector"]


def test_a_model_of_another_format_is_refused(format_2):
    (format_2 / "model.json").write_text('{"format_version": 1}')
    with pytest.raises(CracklineError, match="has model format 1"):
        Models.load(format_2)


def test_tuning_keeps_what_the_model_knew_and_compares_it(torch, labelled, tmp_path):
    own = tmp_path / "own"
    printed = crackline("train", labelled, "--out", own, "--steps", 4).stdout
    shipped_f1, new_f1 = map(float, printed.split("F1 at 6 px")[1].split()[:2])
    assert "Held-back images: 1" in printed
    assert min(shipped_f1, new_f1) > 0.95
    assert "For research only" in printed
    assert changed(own) == {"model", "selector", "refiner"}  # The manifest notes their origins.
    (tmp_path / "config.yaml").write_text("detection: {models: own}")
    result = crackline("detect", labelled / "images", "--config", tmp_path / "config.yaml")
    assert result.stdout.count(": 1 crack,") == 4

    write_png(labelled / "masks" / "0.png", np.zeros((500, 520), np.uint8))
    write_png(labelled / "masks" / "1.png", np.zeros((500, 520), np.uint8))
    before = Models.load(own).sha256
    with pytest.raises(CracklineError, match="holds a run with other images or labels"):
        trained(labelled, "--out", own, "--steps", 4)
    assert Models.load(own).sha256 == before
    (own / "training.json").unlink()
    with pytest.raises(CracklineError, match="is not empty"):
        trained(labelled, "--out", own)


def test_training_from_scratch_owes_nothing_to_the_shipped_weights(torch, labelled, format_2):
    own, config = format_2.with_name("own"), format_2.with_name("config.yaml")
    config.write_text("detection: {models: format2}")
    options = ("--scratch", "--no-transfer", "--held-back", 0, "--steps", 2, "--config", config)
    printed = trained(labelled, "--out", own, *options)
    assert changed(own) == {"model", *NETWORKS}
    assert Models.load(own).all_origins == ("own",)
    assert "For research only" not in printed
    assert {"joint", "verge", "concrete"}.isdisjoint(Models.load(own).lane.assessed)
    assert not Models.load(own).lane.peaks
    assert Models.load(own).threshold.constant != 0


def test_a_set_of_other_classes_tunes_the_lane_network_alone_and_is_scored(torch, tmp_path):
    band = np.column_stack([400 + 90 * np.sin(np.arange(0, 8, 0.2)), np.linspace(0, 1000, 40)])
    shapes = [
        {"label": "sealed", "shape_type": "linestrip", "points": band.tolist()},
        {"label": "patch", "shape_type": "rectangle", "points": [[700, 100], [900, 300]]},
    ]
    for name in "ab":
        grey, sealant = sound_road(1000, 1000).copy(), np.zeros((1000, 1000), np.uint8)
        draw_paths(sealant, [band], (1,), 70)
        grey[sealant > 0] //= 2
        write_png(tmp_path / "set" / f"{name}.png", grey)
        (tmp_path / "set" / f"{name}.json").write_text(json.dumps({"shapes": shapes}))
    score = json.loads(crackline("evaluate", tmp_path / "set").stdout)
    assert (score["images"], score["patch_recall"], "f1_6px" in score) == (2, 0, False)
    assert score["sealed_f1"] > 0.9

    printed = trained(tmp_path / "set", "--out", tmp_path / "own", "--steps", 2)
    assert changed(tmp_path / "own") - {"model"} == {"lane"}
    assert min(map(float, printed.split("F1 of sealed")[1].split()[:2])) > 0.9
    assert Models.load(tmp_path / "own").lane == Models.load().lane


def test_a_set_without_cracks_is_refused(torch, labelled, tmp_path):
    for mask in (labelled / "masks").iterdir():
        write_png(mask, np.zeros((500, 520), np.uint8))
    with pytest.raises(CracklineError, match="no labelled crack"):
        trained(labelled, "--out", tmp_path / "own")
    assert not list(tmp_path.glob("own/*"))


def test_a_group_is_held_back_whole_and_never_learnt_from(torch):
    from crackline_calibration.training.sets import TrainingSet, split

    def sides(*sets):
        parts = split([TrainingSet(items, Scale()) for items in sets], 0.15)
        return [{item.group for entry in side for item in entry.items} for side in parts]

    items = [Labelled(f"{n}", f"group {n // 3}", None) for n in range(60)]
    learnt, held = sides(items)
    assert (len(learnt), len(held)) == (17, 3)
    assert sides(items[::-1]) == [learnt, held]
    assert not set.intersection(*sides(items, [i for i in items if i.group in learnt][:9]))
    assert sides(items[:3]) == [{"group 0"}, set()]


def test_interrupted_training_resumes_exactly(torch, labelled, tmp_path, monkeypatch):
    from crackline_calibration.model_folder import unfinished_folder
    from crackline_calibration.training import parts, sets

    sampler, _ = sets.sampler_of([sets.TrainingSet(open_set(labelled), Scale())], tmp_path, float)
    recipe = parts.Recipe(Models.load(), scratch=False, transfer=False, steps=4)

    def train(folder, advance):
        folder.mkdir(exist_ok=True)
        with unfinished_folder(folder, recipe.base, folder) as work:
            recipe.train("refiner", recipe.first_network("refiner"), sampler, work, advance)
        return (folder / "refiner.onnx").read_bytes()

    def until_a_checkpoint(_):
        if any(tmp_path.glob("broken/*/refiner.checkpoint")):
            raise InterruptedError

    monkeypatch.setattr("crackline_calibration.training.descent.CHECKPOINT_STEPS", 2)
    with pytest.raises(InterruptedError):
        train(tmp_path / "broken", until_a_checkpoint)
    with pytest.raises(CracklineError, match="not a complete model folder"):
        Models.load(tmp_path / "broken")
    advanced = []
    assert train(tmp_path / "broken", advanced.append) == train(tmp_path / "whole", float)
    assert advanced == [2, 1, 1]


def test_a_new_refiner_is_the_mean_of_two_rounds(torch, labelled, tmp_path, monkeypatch):
    from crackline_calibration.training import averaging, parts, sets

    monkeypatch.setitem(parts.TASKS, "refiner", replace(parts.TASKS["refiner"], steps=2))
    monkeypatch.setattr(parts, "SECOND_ROUND", replace(parts.SECOND_ROUND, steps=3))
    monkeypatch.setattr(averaging, "BATCHES", 1)
    sampler, _ = sets.sampler_of([sets.TrainingSet(open_set(labelled), Scale())], tmp_path, float)
    recipe = parts.Recipe(Models.load(), scratch=True, transfer=False, steps=None)
    folder, advanced = shutil.copytree(SHIPPED, tmp_path / "own"), []
    recipe.train(
        "refiner", network := recipe.first_network("refiner"), sampler, folder, advanced.append
    )
    ends = [torch.load(folder / f"refiner.{end}")[1][0] for end in ("checkpoint", "second")]
    first, second = (end["up4.weight"] for end in ends)
    assert sum(advanced) == recipe.all_steps("refiner") == 5
    assert not torch.equal(first, second)
    torch.testing.assert_close(network.up4.weight.data, (first + second) / 2)


def test_a_link_is_a_convolution_with_the_right_gradient(torch):
    from crackline.detection.inference.selection import neighbours
    from crackline_calibration.training.layers import Link

    torch.manual_seed(0)
    cells = np.random.default_rng(0).random((7, 9)) < 0.5
    link, image = Link(3), torch.randn(3, 7, 9, requires_grad=True)
    weight, mask = link.layer[0].weight, torch.from_numpy(cells)
    kernel = weight.view(3, 3, 3, 3).permute(0, 3, 1, 2)
    dense = torch.nn.functional.conv2d(image * mask, kernel, padding=1)[:, mask].T
    expected = image[:, mask].T + link.layer[1](dense).relu()
    found = link(image[:, mask].T, torch.from_numpy(neighbours(np.nonzero(cells), cells.shape)))
    torch.testing.assert_close(found, expected)
    gradients = [torch.autograd.grad(y.square().sum(), (image, weight)) for y in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
