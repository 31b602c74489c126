"""Lengths and widths of drawn cracks on simulated pavement."""

import numpy as np
import pytest

from crackline.core.drawing import meander
from crackline.core.optics import Scale
from crackline.core.road import Frame
from crackline.detection.centrelines.paths import Paths
from crackline.detection.measuring.cross_profile import Lines
from drawn_cracks import PENS, DrawnCrack
from support.helpers import inspect, length_mm, sound_road, with_crack


@pytest.mark.parametrize("pen", PENS)
@pytest.mark.parametrize("width_mm", [2, 4, 7, 18, 40])
@pytest.mark.parametrize("floor_share", [0.2, 0.55])
def test_a_short_crack_has_its_true_length_and_width(pen, width_mm, floor_share):
    rng = np.random.default_rng([PENS.index(pen), width_mm, round(100 * floor_share)])
    heading, roughness = rng.uniform(0, np.pi), 0.5 * (width_mm < 10 and pen != "cv2.line")
    path = meander(rng, np.zeros(2), heading, 300, roughness)
    path = path if roughness else np.rint(path[[0, -1]])
    crack = DrawnCrack(path - np.rint(path.mean(axis=0)) + 224.5, width_mm, floor_share, pen)
    road = sound_road(448, 448)
    crack.draw(road)
    (fragment,) = inspect(road).fragments
    # A pale crack's tip may run on some 15 mm into dark binder.
    tolerance = 0.05 if floor_share > 0.5 else 0.03
    assert fragment.length_mm == pytest.approx(crack.length_mm, rel=tolerance)
    assert fragment.vertices[:, 2].mean() == pytest.approx(crack.width_mm, rel=0.1, abs=0.5)


def test_width_follows_a_crack_that_widens():
    road = with_crack(sound_road(600, 400), (200, 50), (210, 300), 3)
    (fragment,) = inspect(with_crack(road, (210, 300), (220, 550), 14)).fragments
    y_mm, width_mm = fragment.vertices[:, 1:].T
    assert width_mm[y_mm < 270] == pytest.approx(3, abs=0.7)
    assert width_mm[y_mm > 330] == pytest.approx(14, abs=1)


def test_a_scrap_counts_only_near_a_longer_crack():
    scrap = with_crack(sound_road(400, 400), (200, 180), (245, 195))
    assert inspect(scrap).fragments == []
    assert length_mm(inspect(with_crack(scrap, (160, 50), (160, 350)))) == pytest.approx(
        347, abs=12
    )


@pytest.mark.parametrize(
    ("width_mm", "floor_share"), [(6, 1.6), (20, 1.4), (55, 0.3), (80, 0.3), (120, 0.5)]
)
def test_a_bright_or_very_wide_line_has_its_true_width(width_mm, floor_share):
    path_mm = np.linspace((200.0, 150.0), (300.0, 450.0), 100)
    road = sound_road(600, 512)
    DrawnCrack(path_mm[[0, -1]], width_mm, floor_share, "square").draw(road)
    paths = Paths(path_mm, np.array([0, len(path_mm)]), np.array([0]))

    lines = Lines.measured(paths, Frame(0, len(road), road), Scale(), np.full(len(path_mm), 0.5))

    assert np.median(lines.vertices()[:, 2]) == pytest.approx(width_mm, rel=0.1)
