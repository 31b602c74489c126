"""`crackline compare`: aligning two runs, and judging their difference."""

import json

import numpy as np
import pytest

from crackline.compare.comparison import compare
from crackline.core.errors import CracklineError
from crackline.core.road import Gap, Route
from crackline.gnss.odometer import WGS84
from support.helpers import crackline
from support.made_surveys import crack, make_survey, opened, straight_track


def road(seed=0, count=400, length_m=400):
    """Return each crack's two ends."""
    rng = np.random.default_rng(seed)
    starts = rng.uniform((0.9, 0), (3.1, length_m), (count, 2))
    return np.stack([starts, starts + rng.uniform(-0.45, 0.45, (count, 2))], axis=1)


def drive(folder, ends, from_m=0, length_m=300, factor=1, right_m=0, **options):
    cracks = [crack(*each) for each in (ends + (right_m, -from_m)) * (1, factor)]
    return make_survey(folder, length_m, cracks, frame_mm=50_000, **options)


def compared(a, b, method=None, **settings):
    with opened(a, **settings) as first, opened(b, **settings) as second:
        return compare(first, second, method, lambda _: None)


@pytest.fixture(scope="module")
def a(tmp_path_factory):
    return drive(tmp_path_factory.mktemp("a"), road(), track=straight_track, route=Route("A1"))


@pytest.mark.parametrize(
    ("from_m", "length_m", "factor"), [(37.3, 330, 1.01), (-20, 150, 0.98), (120, 60, 1)]
)
def test_runs_align_by_their_cracks(a, tmp_path, from_m, length_m, factor):
    result = compared(a, drive(tmp_path, road(), from_m, length_m, factor, right_m=0.2))
    a_mm = result.edges_mm
    assert result.alignment.to_b(a_mm) == pytest.approx((a_mm - 1000 * from_m) * factor, abs=100)
    assert result.alignment.factor == pytest.approx(factor, abs=0.001)
    assert result.passes(2)


@pytest.mark.parametrize(("right_m", "painted"), [(0.15, False), (-0.3, False), (0.15, True)])
def test_a_driver_to_one_side_does_not_move_a_kerbs_crack_into_the_lane(tmp_path, right_m, painted):
    kerb = [((x_m, y_m), (x_m, y_m + 9)) for x_m in (0.13, 3.85) for y_m in range(0, 100, 20)]
    ends = np.vstack([road(count=150, length_m=100), kerb])
    paint = [(x_mm, y_mm) for y_mm in range(0, 100_000, 500) for x_mm in (200, 3800)] * painted
    first = drive(tmp_path / "a", ends, length_m=100, markings=paint)
    result = compared(first, drive(tmp_path / "b", ends, 0.6, 100, right_m=right_m))
    assert result.compared_m == pytest.approx(99.4, abs=0.1)
    assert result.passes(1)


def test_cracks_correct_a_gnss_delay_and_new_ones_fail_the_check(a, tmp_path):
    later = np.vstack([road(), road(1, 200)])
    result = compared(a, drive(tmp_path, later, 50, track=lambda y_m: straight_track(y_m + 54)))
    assert result.alignment.to_b(np.array(150_000)) == pytest.approx(100_000, abs=50)
    assert result.change_percent == pytest.approx(50, abs=12)
    assert not result.passes(10)


def test_sparse_cracks_align(tmp_path):
    ends = road(2, 50, 1000)
    runs = drive(tmp_path / "a", ends, 0, 1000), drive(tmp_path / "b", ends, 83, 900, 1.003)
    assert compared(*runs).alignment.to_b(np.array(583_000)) == pytest.approx(501_500, abs=200)


def test_road_that_either_run_missed_is_left_out_of_both(a, tmp_path):
    gaps, events = [Gap(41_000, 1900, "black")], [(100, "wet_start"), (130, "wet_end")]
    result = compared(a, drive(tmp_path, road(), 10, gaps=gaps, events=events))
    assert result.compared_m == pytest.approx(260, abs=0.1)
    assert result.passes(0.5)


@pytest.mark.parametrize("gnss", [True, False])
def test_road_after_the_runs_part_is_not_compared(a, tmp_path, gnss):
    def turning_off(y_m):
        return WGS84.fwd(*straight_track(min(y_m, 150)), 0, max(y_m - 150, 0))[:2]

    ends = np.where(road()[:, :1, 1:] < 150, road(), road(1) * (1, 0.5) + (0, 150))
    result = compared(a, drive(tmp_path, ends, track=turning_off if gnss else None))
    assert result.compared_m == pytest.approx(150, abs=20)


def test_variation_worked_by_hand(tmp_path):
    for name, lengths_m in (("a", (4, 6)), ("b", (5, 8))):
        cracks = [crack((1, 10 * n), (1, 10 * n + m)) for n, m in enumerate(lengths_m)]
        make_survey(tmp_path / name, 20, cracks)
    options = ("compare", tmp_path / "a", tmp_path / "b", "--align", "chainage")
    result = json.loads(crackline(*options, "--json", code=3).stdout)
    assert [row["change_m"] for row in result["sections"]] == [1, 2]
    assert (result["passed"], result["change_percent"]) == (False, 30)
    assert result["variation_percent"] == round(100 * np.sqrt((1 + 4) / 2 / 2) / (23 / 4), 2)
    assert "PASS" in crackline(*options, "--tolerance", "30", "--units", "us").stdout


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({"track": lambda y_m: straight_track(y_m + 62.5)}, "gnss"),
        ({"route": Route("a1", start_m=62.5)}, "chainage"),
    ],
)
def test_a_resurfaced_road_aligns_without_cracks(a, tmp_path, options, method):
    result = compared(a, drive(tmp_path, road(count=0), **options))
    assert result.alignment.method == method
    assert result.alignment.to_b(np.array(100_000)) == pytest.approx(37_500, abs=50)
    assert result.change_percent == pytest.approx(-100)


@pytest.mark.parametrize(
    ("ends", "options", "message"),
    [
        (road(1), {"route": Route("A1")}, "cracks match nowhere"),
        (road(1), {"track": straight_track}, "cracks match nowhere"),
        ((4, 300) - road(), {}, "cracks match nowhere"),
        (road(), {"track": lambda y_m: straight_track(y_m, longitude=9)}, "never come within"),
        (road(), {"track": lambda y_m: straight_track(300 - y_m)}, "different directions"),
        (road(count=0), {"route": Route("A2")}, "keyed as 'A1'"),
        (road(count=0), {"route": Route("A1", start_m=900)}, "no stretch of road in common"),
        (road(count=0), {}, "nothing shows"),
    ],
)
def test_other_roads_are_refused(a, tmp_path, ends, options, message):
    with pytest.raises(CracklineError, match=message):
        compared(a, drive(tmp_path, ends, **options))
