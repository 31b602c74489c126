"""Lines that show no pavement are gaps, and never cracks."""

import cv2
import numpy as np
import pytest

from crackline.detection.backend import choose_backend
from crackline.detection.settings import DetectionSettings
from crackline.detection.sharpness import MIN_SHARPNESS, sharpness
from crackline.optics import FlatField, Scale
from crackline.road import Frame, Gap
from helpers import detector, frames_of, inspect, length_mm, sound_road, with_crack

NOISE = np.random.default_rng(0).normal(0, 1, (800, 800))


@pytest.mark.parametrize(
    ("grey", "cause"),
    [
        (0 * NOISE, "black"),
        (5 + 2 * NOISE, "black"),
        (255 + 0 * NOISE, "saturated"),
        (254 + 4 * NOISE, "saturated"),
        (128 + 0 * NOISE, "blank"),
        (np.linspace(60, 160, 800) + 5 * NOISE[0] + 1.5 * NOISE, "blank"),
    ],
)
def test_a_frame_without_pavement_is_a_gap(grey, cause):
    result = inspect(np.clip(grey, 0, 255).astype(np.uint8))
    assert (result.gaps, result.fragments) == ([Gap(0, 800, cause)], [])


@pytest.mark.parametrize("method", ["refined", "paper"])
@pytest.mark.parametrize(("grey", "cause"), [(0, "black"), (40, "blank"), (255, "saturated")])
@pytest.mark.parametrize(("first", "lines"), [(0, 4), (400, 1), (400, 3), (300, 150), (790, 10)])
def test_dead_lines_are_gaps_and_not_cracks(method, grey, cause, first, lines):
    road = sound_road()
    road[first : first + lines] = grey
    result = inspect(road, method=method)
    assert (result.gaps, result.fragments) == ([Gap(first, lines, cause)], [])


def test_a_repeated_line_is_a_gap():
    road = sound_road()
    road[301:400] = road[300]
    result = inspect(road)
    assert (result.gaps, result.fragments) == ([Gap(301, 99, "blank")], [])


def test_dead_columns_are_not_cracks():
    road = sound_road()
    road[:, 300:302], road[:, 500] = 0, 255
    assert inspect(road).fragments == []


def test_a_crack_carries_on_across_a_few_dead_lines():
    road = with_crack(sound_road(), (380, 100), (420, 700))
    road[400:402] = 0
    assert len({fragment.piece for fragment in inspect(road).fragments}) == 1


def test_a_partly_covered_lens_is_a_gap_but_the_rest_is_read():
    road = with_crack(sound_road(width_px=2000), (1500, 100), (1600, 700))
    road[:, :600] = 4
    result = inspect(road)
    assert result.gaps == [Gap(0, 800, "black", "in part")]
    assert length_mm(result) == pytest.approx(608, rel=0.06)


@pytest.mark.parametrize("edge", [400, 403, 405])
def test_a_shadow_along_the_road_is_not_a_crack(edge):
    road = sound_road()
    road[:, :edge] //= 3
    assert inspect(road).fragments == []


@pytest.mark.parametrize(("grey", "cause"), [(0, "black"), (255, "saturated")])
@pytest.mark.parametrize("left", [1010, 1130])
def test_a_wide_band_is_a_gap_wherever_it_lies(grey, cause, left):
    road = sound_road(300, 4000)
    road[:, left : left + 600] = grey
    assert inspect(road).gaps == [Gap(0, 300, cause, "in part")]


def test_a_frame_no_brighter_than_its_dark_level_is_a_gap():
    dim = choose_backend(DetectionSettings()).detector(Scale(), FlatField([12] * 800, [1] * 800))
    assert dim.inspect(Frame(0, 800, np.uint8(16 + 3 * NOISE))).gaps == [Gap(0, 800, "black")]


def test_a_straight_crack_that_is_nearly_black_is_not_a_dead_column():
    road = sound_road()
    road[:, 400:420] = 2
    assert length_mm(inspect(road)) == pytest.approx(800, rel=0.02)


def test_a_dark_crack_across_the_whole_lane_is_not_dead_lines():
    road = sound_road()
    road[400:420] //= 7
    result = inspect(road)
    assert (result.gaps, length_mm(result)) == ([], pytest.approx(800, rel=0.02))


def test_a_saturated_marking_and_a_black_crack_are_not_gaps():
    road = sound_road(width_px=4000)
    road[:, 250:400], road[:, 3600:3750], road[400:440, 1000:3000] = 255, 255, 0
    result = inspect(road)
    assert result.gaps == []
    assert length_mm(result) == pytest.approx(2000, rel=0.03)


def test_the_profile_follows_the_lamp_and_its_stripes():
    road = sound_road(2000)
    balanced = road.mean(axis=0) / inspect(road).profile * 128
    assert np.median(np.abs(balanced - 128)) < 0.2


def defocused(road, sigma_mm, noise_grey=3):
    noise = np.random.default_rng(1).normal(0, noise_grey, road.shape)
    return np.uint8(cv2.GaussianBlur(road.astype(np.float32), (0, 0), sigma_mm) + noise)


@pytest.mark.parametrize("sigma_mm", [2, 4, 12])
def test_road_out_of_focus_is_a_gap_in_spite_of_sensor_noise(sigma_mm):
    assert inspect(defocused(sound_road(), sigma_mm)).gaps == [Gap(0, 800, "blurred")]


def test_a_wide_crack_in_blurred_road_is_still_reported():
    result = inspect(defocused(with_crack(sound_road(), (380, 100), (420, 700), 12), 2))
    assert result.gaps == [Gap(0, 800, "blurred")]
    assert length_mm(result) == pytest.approx(601, rel=0.03)


@pytest.mark.parametrize("light", [1, 0.4])
@pytest.mark.parametrize("left", [0, 1130])
def test_mud_or_a_drop_on_the_lens_is_a_gap(light, left):
    road, band = sound_road(300, 4000), np.s_[:, left : left + 600]
    road[band] = defocused(road[band] * light, 4)
    assert inspect(road).gaps == [Gap(0, 300, "blurred", "in part")]


def test_a_blurred_stretch_is_the_same_gap_wherever_frames_are_cut():
    road = sound_road(1500)
    road[500:1000] = defocused(road[500:1000], 3)
    (whole,) = inspect(road).gaps
    gaps = [gap for frame in frames_of([road], 377, 800) for gap in detector().inspect(frame).gaps]
    assert (whole.first_line, whole.lines) == pytest.approx((500, 500), abs=64)
    assert (gaps[0].first_line, sum(gap.lines for gap in gaps)) == (whole.first_line, whole.lines)


def test_sharpness_falls_with_focus_but_not_with_light():
    patch = sound_road()[:256, 300:556]
    values = [sharpness(defocused(patch, sigma_mm, 2), 1) for sigma_mm in (0.1, 0.7, 1.5, 3)]
    assert values == sorted(values, reverse=True)
    assert values[0] > MIN_SHARPNESS > values[2]
    assert sharpness(patch // 2, 1) == pytest.approx(sharpness(patch, 1), rel=0.2)
