"""From the lane network's probabilities to areas."""

import numpy as np
import pytest

from crackline.detection.inference.lane import over_level
from crackline.detection.inference.models import LaneDesign
from support.helpers import inspect, length_mm, sound_road, with_crack


@pytest.mark.parametrize("level", [0.05, 0.5, 0.8])
@pytest.mark.parametrize("kind", ["pattern", "patch", "cover", "verge"])
def test_a_sure_area_counts_with_its_fringe_at_any_level_and_a_doubtful_one_does_not(kind, level):
    plane = np.zeros((40, 80), np.float32)
    plane[5:35, 5:35] = plane[5:35, 45:75] = 1.1 * level
    plane[15:25, 15:25] = 0.99
    inside = over_level(kind, plane, level, LaneDesign(4, {}, {}).peak(kind, level)) > 1
    assert inside[8:32, 8:32].all()
    assert not inside[:, 40:].any()


def test_a_change_of_surface_stays_where_it_is():
    plane = np.zeros((200, 100), np.float32)
    plane[120:, 20:] = plane[40:60] = 0.95
    concrete = over_level("concrete", plane, 0.75, 1) > 1
    assert concrete[120:].all()
    assert not concrete[:120].any()


def test_straight_cracks_along_and_across_a_lane_do_not_make_it_concrete():
    road = with_crack(sound_road(2000, 4000), (0, 900), (4000, 910), 8)
    found = inspect(with_crack(road, (1500, 0), (1505, 2000), 8))
    assert found.areas == []
    assert length_mm(found) == pytest.approx(6000, rel=0.03)
