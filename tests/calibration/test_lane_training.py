"""Training the lane network, on simulated road and drawings alone."""

import json
import lzma

import cv2
import numpy as np
import onnxruntime
import pytest

from crackline.core.errors import CracklineError
from crackline_calibration.training.lane import samples, sets, surfaces
from crackline_calibration.training.lane.scene import CLASSES, CROP_PX, Crop, Scene, cut

torch = pytest.importorskip("torch")

from crackline_calibration.training.default_model import lane_picture  # noqa: E402
from crackline_calibration.training.lane import fit, recipe, saving  # noqa: E402


@pytest.fixture(scope="module")
def scene():
    """Grey road with one black line, which is labelled."""
    grey = np.random.default_rng(0).integers(100, 120, (400, 400), np.uint8)
    grey[:, 149:152] = 0
    return Scene(grey, {"crack": [np.array([[150, 0], [150, 399]])]})


def test_labels_stay_on_their_pixels_however_a_crop_is_cut(scene):
    under_labels = []
    for seed in range(20):
        crop = cut(np.random.default_rng(seed), scene)
        labelled = (crop.truth["crack"] > 127) & (crop.weight["crack"] > 0)
        halved = crop.grey.reshape(CROP_PX // 2, 2, -1, 2).mean(axis=(1, 3))
        under_labels.extend(halved[labelled])
    assert np.quantile(under_labels, 0.9) < 70


DRAWINGS = [each for each, _ in samples.DISTRESS + samples.OVERLAYS]


@pytest.mark.parametrize("drawing", [each for each in DRAWINGS if each is not surfaces.add_gutter])
def test_a_drawing_shows_and_only_distress_is_labelled(drawing):
    shown = labelled = False
    for seed in range(6):
        crop = Crop(np.full((CROP_PX, CROP_PX), 100, np.float32))
        crop.truth["concrete"][:] = 255 * (seed % 2)
        drawing(np.random.default_rng(seed), crop)
        assert np.isfinite(crop.grey).all()
        shown |= np.ptp(crop.grey) > 2
        labelled |= any(crop.truth[name].any() for name in CLASSES if name != "concrete")
    assert shown
    assert labelled == drawing.__module__.endswith("distress")


def test_a_gutter_is_verge_and_hides_the_distress_under_it():
    crop = Crop(np.full((CROP_PX, CROP_PX), 100, np.float32))
    crop.truth["pattern"][:] = 255
    surfaces.add_gutter(np.random.default_rng(0), crop)
    verge = crop.truth["verge"] > 0
    assert verge[:, -1].all()
    assert not verge[:, :70].any()
    assert np.array_equal(crop.truth["pattern"] == 0, verge)


def test_a_mask_with_holes_is_redrawn_from_its_polygons():
    mask = cv2.resize(np.random.default_rng(0).random((9, 9)), (90, 90)) > 0.35
    redrawn = np.zeros(mask.shape, np.uint8)
    for polygon in sets.polygons_of(mask):
        cv2.fillPoly(redrawn, [polygon], (1,))
    assert np.mean(redrawn != mask) < 0.01


def test_the_kept_outlines_are_of_known_classes_and_none_is_of_validation():
    outlines = json.loads(lzma.decompress(sets.OUTLINES.read_bytes()))
    assert {name.split("/")[0] for name in outlines} == {"train", "look"}
    labels = {label.removeprefix("maybe ") for shapes in outlines.values() for label in shapes}
    assert labels == {*CLASSES, "faint", "crowded"}


@pytest.mark.parametrize("name", ["vans", "cracksc"])
def test_a_missing_set_is_named(tmp_path, name):
    with pytest.raises(CracklineError, match=name):
        recipe.train(tmp_path, tmp_path / "out", [name], 1, lambda _: None)


def test_a_broken_run_ends_as_a_whole_one_does_and_exports(scene, tmp_path, monkeypatch):
    monkeypatch.setattr("crackline_calibration.training.descent.CHECKPOINT_STEPS", 1)
    monkeypatch.setattr(fit, "MIN_UNSETTLED_STEPS", 1)
    road, told = [(1.0, [scene])], []

    def break_off(done):
        told.append(done)
        if sum(told) == 2:
            raise KeyboardInterrupt

    whole = fit.fit(road, 2, tmp_path / "whole", lambda _: None)
    with pytest.raises(KeyboardInterrupt):
        fit.fit(road, 2, tmp_path / "broken", break_off)
    resumed = fit.fit(road, 2, tmp_path / "broken", lambda _: None)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)

    saving.save(whole, tmp_path)
    grey = scene.grey[None, None, :96, :224]
    full, half = (
        onnxruntime.InferenceSession(tmp_path / name).run(["lines", "areas"], {"grey": grey})
        for name in ("lane.onnx", "lane.fp16.onnx")
    )
    assert [each.shape for each in full] == [(1, 3, 96, 224), (1, 6, 12, 28)]
    for exact, rounded in zip(full, half, strict=True):
        np.testing.assert_allclose(rounded, exact, atol=0.01)


def test_the_close_view_learns_a_cover_as_sound_and_nothing_from_what_is_doubtful(scene):
    square = np.array([[0, 0], [60, 0], [60, 60], [0, 60]])
    outlines = {"cover": [square], "crowded": [square + 120], "faint": [square + 300]}
    picture = lane_picture(Scene(scene.grey, scene.outlines | outlines))
    assert picture.crack[:, 150].all()
    assert picture.crack.sum() == 400
    assert picture.known[:, 150].all()
    assert picture.known[:61, :61].all()
    assert not picture.known[130, 130]
    assert not picture.known[300, 330]
