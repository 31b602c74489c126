"""The open model: choosing it, its terms, its generated road and its recipe."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from crackline.config import load_config, stored_config
from crackline.core.drawing import draw_paths, meander
from crackline.core.errors import CracklineError
from crackline.core.optics import Scale
from crackline.core.road import Frame
from crackline.detection.backend import choose_backend
from crackline.detection.inference.models import OPEN_FOLDER, Models
from crackline.detection.settings import DetectionSettings
from crackline_calibration import model_folder
from support.helpers import cracked_road, crackline, crackline_json, labelled_set, save_frames


@pytest.mark.parametrize("written", ["open", "./open"])
def test_a_folder_called_open_needs_a_path(tmp_path, monkeypatch, written):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text(f"detection: {{models: {written}}}")
    stored = stored_config(load_config(Path("config.yaml")).model_dump_json())
    assert stored.detection.models == ("open" if written == "open" else tmp_path / "open")


def test_its_survey_is_free_of_research_terms_and_claims_no_patches(tmp_path):
    survey, config = tmp_path / "survey", tmp_path / "config.yaml"
    config.write_text("detection: {models: open}")
    road = save_frames(tmp_path / "road", cracked_road(1500))
    summary = crackline_json("replay", road, "--survey", survey, "--config", config)
    assert summary["cracks"] > 0
    assert summary["not_assessed_m_by_kind"]["patch"] == summary["inspected_m"] == 1.5
    crackline("export", survey, "--out", tmp_path / "out")
    report = (tmp_path / "out" / "report.html").read_text()
    assert ("MIT licence" in report, "research" in report) == (True, False)


def test_its_terms_and_notice_follow_it_into_a_tuned_model(tmp_path):
    base = Models.load("open")
    with model_folder.unfinished_folder(tmp_path / "own", base, tmp_path) as draft:
        model_folder.note_training(draft, "refiner", base.origins["refiner"])
    assert Models.load(tmp_path / "own").all_origins == ("open", "own")
    assert "Feng Guo" in (tmp_path / "own" / model_folder.NOTICE).read_text()


def test_a_folder_cannot_disown_a_borrowed_network_or_leave_its_origins_out(tmp_path):
    manifest = shutil.copytree(OPEN_FOLDER, tmp_path / "own") / "model.json"
    was = json.loads(manifest.read_text())
    manifest.write_text(json.dumps(was | {"borrowed": ["lane"]}))
    assert Models.load(manifest.parent).parts_from("research") == ["lane"]
    manifest.write_text(json.dumps(was | {"origins": was["origins"] | {"lane": []}}))
    with pytest.raises(CracklineError, match="the lane's origins"):
        Models.load(manifest.parent)


@pytest.fixture(scope="module")
def inspect():
    backend = choose_backend(DetectionSettings(models="open", device="cpu"))
    return lambda grey, mm: backend.detector(Scale(mm, mm)).inspect(Frame(0, len(grey), grey))


@pytest.mark.parametrize("mm_per_px", [1, 2])
@pytest.mark.parametrize("spacing_mm", [12, 25])
def test_grooved_concrete_is_recognised_and_only_its_crack_is_reported(
    inspect, mm_per_px, spacing_mm
):
    """Drawn here, and not by the generator that the model learnt from."""
    rng, side = np.random.default_rng(0), 1200
    road = 130 + 22 * cv2.GaussianBlur(rng.standard_normal((side, side)), (0, 0), 0.9)
    for y in np.cumsum(rng.uniform(0.7, 1.3, side // spacing_mm) * spacing_mm):
        groove = np.abs(np.arange(side)[:, None] - y - 0.02 * np.arange(side)) < 1.5
        road[groove] *= rng.uniform(0.75, 0.9)
    crack = meander(rng, np.array([500.0, 200.0]), 1.4, 800, 0.6)
    draw_paths(road, [crack], (60,), 3)
    grey = cv2.resize(road, (side // mm_per_px,) * 2, interpolation=cv2.INTER_AREA)
    found = inspect(grey.astype(np.uint8), mm_per_px)
    vertices = np.vstack([fragment.vertices[:, :2] for fragment in found.fragments])
    assert KDTree(crack).query(vertices)[0].max() < 40
    assert np.mean(KDTree(vertices).query(crack)[0] < 20) > 0.9
    assert [area.kind for area in found.areas] == ["concrete"]


def test_little_of_coarse_asphalt_at_the_side_of_the_lens_is_refined(inspect):
    noise = np.random.default_rng(0).standard_normal((800, 800))
    stones = cv2.GaussianBlur(noise, (0, 0), 3, sigmaY=1.5)
    found = inspect((110 + 14 * stones / stones.std()).astype(np.uint8), 1)
    assert len(found.selection.origins) < 0.05 * found.selection.scores.size


def test_a_generated_patch_hides_the_labels_of_the_cracks_under_it(monkeypatch):
    from crackline_calibration.training.generated import lanes

    monkeypatch.setattr(lanes, "PATCHED_SHARE", 1)
    outlines = lanes.asphalt_scene(5).outlines
    points, patch = np.vstack(outlines["crack"]), outlines["patch"][0]
    depths_px = [cv2.pointPolygonTest(patch, point.tolist(), True) for point in points]
    assert -5 < max(depths_px) < 2


def test_generated_cracks_repeat_and_lie_under_their_labels():
    from crackline_calibration.training.generated import roads

    items = roads.close_set(10)
    pictures = [item.read() for item in items]
    assert np.array_equal(items[3].read().grey, pictures[3].grey)
    shades = [(each.grey / cv2.blur(each.grey, (21, 21)))[each.crack] for each in pictures]
    assert np.median(np.concatenate(shades)) < 0.85


def test_the_recipe_loads_no_weights_and_no_other_images(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    from crackline_calibration.training import networks, open_model
    from crackline_calibration.training.lane import sets

    monkeypatch.setattr(open_model, "CLOSE_STEPS", dict.fromkeys(open_model.TASKS, 1))
    for count in ("PICTURES", "LANE_STEPS", "ASPHALT_SCENES", "CONCRETE_SCENES"):
        monkeypatch.setattr(open_model, count, 1)
    for owner, name in (
        (networks.Tdcnn, "transfer"),
        (networks.nn.Module, "load_state_dict"),
        (sets, "OUTLINES"),
    ):
        monkeypatch.setattr(owner, name, None)
    open_model.train(labelled_set(tmp_path / "set"), tmp_path / "out")
    made = Models.load(tmp_path / "out")
    assert (made.all_origins, made.lane) == (("open",), Models.load("open").lane)
    for folder in (OPEN_FOLDER, OPEN_FOLDER.parent):
        shipped = {path.read_bytes() for path in Models.load(folder).files.values()}
        assert not shipped & {path.read_bytes() for path in made.files.values()}
