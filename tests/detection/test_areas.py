"""From the lane network's probabilities to areas."""

import numpy as np
import pytest

from crackline.detection.inference.lane import over_level


@pytest.mark.parametrize("level", [0.05, 0.5, 0.8])
@pytest.mark.parametrize("kind", ["pattern", "patch", "cover", "verge"])
def test_a_sure_area_counts_with_its_fringe_at_any_level_and_a_doubtful_one_does_not(kind, level):
    plane = np.zeros((40, 80), np.float32)
    plane[5:35, 5:35] = plane[5:35, 45:75] = 1.1 * level
    plane[15:25, 15:25] = 0.99
    inside = over_level(kind, plane, level) > 1
    assert inside[8:32, 8:32].all()
    assert not inside[:, 40:].any()
