"""Road that cannot be seen is a gap or an unseen area, and never a crack."""

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from crackline.cabin.focus import MIN_SHARPNESS, sharpness
from crackline.core.optics import FlatField, Scale
from crackline.core.road import Frame, Gap, UnseenArea
from crackline.detection.backend import choose_backend
from crackline.detection.settings import DetectionSettings
from support.helpers import detector, frames_of, inspect, length_mm, sound_road, with_crack

NOISE = np.random.default_rng(0).normal(0, 1, (800, 800))


def hidden(result, road):
    mask = np.zeros(road.shape, bool)
    for gap in result.gaps:
        mask[gap.first_line : gap.stop_line] = True
    for area in result.unseen:
        part = mask[area.first_line : area.stop_line, int(area.left_mm) : int(area.right_mm)]
        assert not part.any()
        part[:] = True
    return mask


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


def test_a_partly_covered_lens_is_unseen_but_the_rest_is_read():
    road = with_crack(sound_road(width_px=2000), (1500, 100), (1600, 700))
    road[:, :600] = 4
    result = inspect(road)
    assert (result.gaps, result.unseen) == ([], [UnseenArea(0, 800, 0, 704, "black")])
    assert length_mm(result) == pytest.approx(608, rel=0.06)


@pytest.mark.parametrize("edge", [400, 403, 405])
def test_a_shadow_along_the_road_is_not_a_crack(edge):
    road = sound_road()
    road[:, :edge] //= 3
    assert inspect(road).fragments == []


@pytest.mark.parametrize(("grey", "cause"), [(0, "black"), (255, "saturated")])
@pytest.mark.parametrize("left", [1010, 1130])
def test_a_wide_band_is_unseen_wherever_it_lies(grey, cause, left):
    road = sound_road(300, 2000)
    road[:, left : left + 600] = grey
    result = inspect(road)
    assert {area.cause for area in result.unseen} == {cause}
    assert hidden(result, road)[:, left + 16 : left + 584].all()
    assert (hidden(result, road).mean() < 0.42, result.fragments) == (True, [])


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
    blurred = cv2.GaussianBlur(road.astype(np.float32), (0, 0), sigma_mm)
    return np.uint8(np.clip(blurred + noise, 0, 255))


@pytest.mark.parametrize("noise_grey", [1, 8])
def test_road_far_out_of_focus_is_a_gap_in_spite_of_sensor_noise(noise_grey):
    (gap,) = inspect(defocused(sound_road(), 9, noise_grey)).gaps
    assert (gap.lines, gap.cause in ("blurred", "blank")) == (800, True)


def test_the_finest_crack_grows_as_hairlines_are_lost():
    road = with_crack(sound_road(), (380, 100), (420, 700), 1)
    sharp, soft, softer = (inspect(defocused(road, mm, 2)) for mm in (0.1, 2.5, 4))
    assert (length_mm(sharp) > 500, length_mm(softer)) == (True, 0)
    finest_mm = [np.median(each.finest_mm) for each in (sharp, soft, softer)]
    assert finest_mm[0] < 1.3 < 1.6 < finest_mm[1] < finest_mm[2] < 5


@pytest.mark.parametrize("light", [1, 0.4])
@pytest.mark.parametrize("left", [0, 1130])
def test_a_drop_on_the_lens_is_unseen(light, left):
    road, band = sound_road(400, 2000), np.s_[:, left : left + 400]
    road[band] = defocused(road[band] * light, 8)
    result = inspect(road)
    assert (result.gaps, result.fragments) == ([], [])
    assert hidden(result, road)[band].mean() > 0.95
    assert hidden(result, road).mean() < 0.35


def test_a_blurred_stretch_is_the_same_gap_wherever_frames_are_cut():
    road = sound_road(1500)
    road[500:1000] = defocused(road[500:1000], 9)
    (whole,) = inspect(road).gaps
    gaps = [gap for frame in frames_of([road], 377, 800) for gap in detector().inspect(frame).gaps]
    assert (whole.first_line, whole.stop_line) == pytest.approx((500, 1000), abs=96)
    assert (gaps[0].first_line, sum(gap.lines for gap in gaps)) == (whole.first_line, whole.lines)


@settings(max_examples=25)
@given(
    sigma_mm=st.floats(0.1, 10),
    light=st.floats(0.05, 1),
    noise_grey=st.floats(0.5, 15),
    across=st.booleans(),
)
def test_a_6_mm_crack_is_found_or_its_road_is_not_seen(sigma_mm, light, noise_grey, across):
    ends = np.array([(280, 20), (360, 620)])
    road = with_crack(sound_road(640, 640), *(ends[:, ::-1] if across else ends), 6)
    result = inspect(defocused(road * light, sigma_mm, noise_grey))
    assert length_mm(result) > 0.7 * 605 or hidden(result, road).mean() > 0.05


@settings(max_examples=20)
@given(grey=st.sampled_from([0, 25, 60, 128, 255]), noise_grey=st.floats(0, 30))
@example(grey=60, noise_grey=0.35)
def test_noise_never_turns_a_gap_into_inspected_road(grey, noise_grey):
    road = sound_road()
    road[300:500] = np.clip(grey + noise_grey * NOISE[:200], 0, 255)
    result = inspect(road)
    assert (hidden(result, road)[324:476].all(), result.fragments) == (True, [])


@pytest.mark.parametrize(("above_sigmas", "size_mm"), [(0, 12), (0.4, 32), (1.2, 12)])
def test_glare_is_unseen_and_the_road_between_is_no_crack(above_sigmas, size_mm):
    field = cv2.GaussianBlur(NOISE, (0, 0), size_mm)
    glare = np.clip(6 * (field / field.std() - above_sigmas), 0, 1)
    result = inspect(np.uint8(np.minimum(sound_road() + 220 * glare, 255)))
    assert hidden(result, glare).mean() > 0.5 * glare.mean()
    assert length_mm(result) < 100


LINES = np.arange(2000)[:, None]


@pytest.mark.parametrize(
    "lamp",
    [
        1 + 0.3 * np.sin(LINES / 2.2),
        1 + 0.15 * np.sin(LINES / 15),
        1 - 0.3 * (LINES % 139 < 6),
        1 - 0.6 * (LINES % 277.8 < 10),
        1 - 0.3 * (abs(LINES - 500) < 3),
        1 + 0.1 * NOISE[:, :3].reshape(-1, 1)[:2000],
    ],
    ids=["fast", "slow", "pulsed", "deep", "once", "unsteady"],
)
def test_a_lamps_bands_are_no_cracks_but_a_straight_crack_among_them_is(lamp):
    road = sound_road(2000, 1600) * 0.7
    road[1020:1026] *= 0.35
    result = inspect(np.uint8(np.minimum(road * lamp, 255)))
    assert (result.gaps, length_mm(result)) == ([], pytest.approx(1600, rel=0.08))


@pytest.mark.parametrize("width_mm", [1, 2, 4])
def test_the_lenses_blur_is_taken_out_of_widths(width_mm):
    road = defocused(with_crack(sound_road(500, 500), (50, 80), (450, 400), width_mm), 0.9, 1)
    (fragment,) = inspect(road).fragments
    assert fragment.vertices[:, 2].mean() == pytest.approx(width_mm, abs=0.5)


def test_sharpness_falls_with_focus_but_not_with_light():
    patch = sound_road()[:256, 300:556]
    values = [sharpness(defocused(patch, sigma_mm, 2), 1) for sigma_mm in (0.1, 0.7, 1.5, 4)]
    assert values == sorted(values, reverse=True)
    assert values[0] > MIN_SHARPNESS > values[3]
    assert sharpness(patch // 2, 1) == pytest.approx(sharpness(patch, 1), rel=0.2)
