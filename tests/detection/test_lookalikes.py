"""Markings are sighted, and what only looks like a crack is not reported as one."""

import cv2
import numpy as np
import pytest

from crackline.core.drawing import meander
from crackline.core.optics import Scale
from crackline.core.road import Frame
from crackline.detection.backend import choose_backend
from crackline.detection.settings import DetectionSettings
from crackline.simulation import SimulatedCrack, paint_crack
from support.helpers import detector, frames_of, inspect, length_mm, sound_road, with_crack


def painted(road, left, width_mm=120, rows=np.s_[:]):
    road[rows, left : left + width_mm] = road[rows, left : left + width_mm] // 4 + 170
    return road


def brushed(road):
    grooves = np.random.default_rng(0).normal(0, 5, (len(road) // 2, 8)).astype(np.float32)
    return np.uint8(np.clip(road + cv2.resize(grooves, road.shape[::-1]), 0, 255))


@pytest.mark.parametrize("mm_per_px", [1, 4])
@pytest.mark.parametrize(("left", "width_mm"), [(60, 100), (307, 150), (413, 300)])
def test_a_marking_is_sighted_every_half_metre(left, width_mm, mm_per_px):
    road = painted(sound_road(1000, 1000), left, width_mm)
    road = cv2.resize(road, (1000 // mm_per_px,) * 2, interpolation=cv2.INTER_AREA)
    found = [(m.x_mm, m.y_mm, m.width_mm) for m in inspect(road, mm_per_px=mm_per_px).markings]
    expected = [(left + width_mm / 2, y_mm, width_mm) for y_mm in (250, 750)]
    np.testing.assert_allclose(found, expected, atol=6)


def test_a_dash_is_sighted_alike_wherever_frames_are_cut():
    road = painted(sound_road(3000), 300, rows=np.s_[1000:2000])
    whole, cut = (
        [m for frame in frames_of([road], lines, 800) for m in detector().inspect(frame).markings]
        for lines in (3000, 417)
    )
    assert [marking.y_mm for marking in whole] == [1250, 1750]
    assert cut == whole


def test_stones_shadows_and_a_bright_lamp_are_not_markings():
    road = sound_road(500, 2000) * (0.7 + 0.5 * np.exp(-(np.linspace(-7, 3, 2000) ** 2)))
    road[:, 300:700] *= 0.5
    cv2.circle(road, (1800, 250), 45, 240, -1)
    assert inspect(np.uint8(np.clip(road, 0, 255))).markings == []


def test_the_shadows_of_leaves_are_not_cracks():
    road, rng = sound_road(1000, 1000), np.random.default_rng(0)
    for centre in np.mgrid[150:1000:230, 150:1000:230].reshape(2, -1).T:
        axes, angle = rng.integers((35, 18), (55, 30)).tolist(), rng.uniform(0, 180)
        for shift, grey in ((3, 45), (0, rng.uniform(140, 190))):
            cv2.ellipse(road, (centre + shift).tolist(), axes, angle, 0, 360, grey, -1)
    assert inspect(road).fragments == []


def test_a_split_in_paint_is_not_a_crack():
    road = cv2.line(painted(sound_road(), 300, 150), (370, 100), (385, 700), 100, 4)
    assert inspect(road).fragments == []


def test_the_road_between_two_markings_is_not_a_crack():
    assert inspect(painted(painted(sound_road(), 250), 395)).fragments == []


@pytest.mark.parametrize("ends", [[(100, 380), (700, 420)], [(268, 100), (272, 700)]])
def test_a_crack_across_or_beside_a_marking_is_whole(ends):
    (fragment,) = inspect(with_crack(painted(sound_road(), 300), *ends, 4)).fragments
    assert fragment.length_mm == pytest.approx(600, rel=0.03)


def test_a_sawn_joint_in_concrete_is_not_a_crack_but_a_crack_across_it_is():
    road = with_crack(brushed(sound_road()), (0, 400), (800, 410), 8)
    path = meander(np.random.default_rng(0), np.array([300.0, 100]), np.pi / 2, 600, 0.7)
    paint_crack(road, SimulatedCrack(path, 4))
    stated = choose_backend(DetectionSettings(device="cpu", surface="concrete")).detector(Scale())
    found = stated.inspect(Frame(0, 800, road))
    assert length_mm(found) == pytest.approx(600, rel=0.1)
    assert sum(joint.length_mm for joint in found.joints) > 600


@pytest.mark.parametrize(
    ("surface", "finish", "mm"), [("concrete", np.copy, 0), ("asphalt", brushed, 800)]
)
def test_a_stated_surface_decides_what_a_straight_line_is(surface, finish, mm):
    road = with_crack(finish(sound_road()), (400, 0), (410, 800), 8)
    stated = choose_backend(DetectionSettings(device="cpu", surface=surface)).detector(Scale())
    assert length_mm(stated.inspect(Frame(0, 800, road))) == pytest.approx(mm, rel=0.03)


@pytest.mark.parametrize("frame_lines", [900, 250])
def test_a_manhole_is_not_a_crack(frame_lines):
    road = sound_road(900)
    inside = np.hypot(*(np.indices(road.shape) - [[[450]], [[400]]])) < 300
    road[inside] = road[inside] // 2 + 30
    cv2.circle(road, (400, 450), 300, 25, 8)
    for frame in frames_of([road], frame_lines, 800):
        assert detector().inspect(frame).fragments == []


@pytest.mark.parametrize(("sigma_mm", "depth"), [(1, 0.25), (2, 0.3), (4, 0.6)])
def test_a_lens_streak_is_not_a_crack_but_a_crack_across_it_is(sigma_mm, depth):
    streak = 1 - depth * np.exp(-0.5 * ((np.arange(800) - 400.3) / sigma_mm) ** 2)
    road = np.uint8(with_crack(sound_road(), (100, 380), (700, 420)) * streak)
    result = inspect(road)
    assert len({fragment.piece for fragment in result.fragments}) == 1
    assert length_mm(result) == pytest.approx(601, rel=0.05)


@pytest.mark.parametrize(("width_mm", "wander_mm"), [(6, 3), (10, 4), (14, 7)])
def test_a_long_crack_that_weaves_by_less_than_its_width_is_no_streak(width_mm, wander_mm):
    road, y = sound_road(2300), np.arange(-20, 2320, 5.0)
    paint_crack(road, SimulatedCrack(np.c_[400 + wander_mm * np.sin(y / 23), y], width_mm))
    assert length_mm(inspect(road)) == pytest.approx(2300, rel=0.04)


@pytest.mark.parametrize("beside", ["paint", "another"])
def test_a_crescent_crack_is_no_manhole(beside):
    road, turn = sound_road(), np.radians(np.arange(-55, 56))
    radii_mm = [300] if beside == "paint" else [300, 250]
    if beside == "paint":
        painted(road, 530)
    for radius_mm in radii_mm:
        paint_crack(
            road, SimulatedCrack(radius_mm * np.c_[np.cos(turn), np.sin(turn)] + (200, 400), 4)
        )
    assert length_mm(inspect(road)) == pytest.approx(np.ptp(turn) * sum(radii_mm), rel=0.1)


@pytest.mark.parametrize("block_mm", [400, 600, 1000])
def test_block_cracking_in_asphalt_is_not_taken_for_slabs(block_mm):
    road, places = sound_road(2000, 2000), range(200, 2000, block_mm)
    for at in places:
        with_crack(with_crack(road, (0, at), (2000, at + 9), 5), (at, 0), (at + 9, 2000), 5)
    found = inspect(road)
    assert length_mm(found) == pytest.approx(4000 * len(places), rel=0.05)
    assert "concrete" not in {area.kind for area in found.areas}
