"""PCI: its arithmetic, and which distress each thing on the road is."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from crackline.rating.areas import unseen_areas
from crackline.rating.pci.charts import DEDUCTS
from crackline.rating.pci.distresses import DISTRESSES
from crackline.rating.pci.sample_units import UnitTally
from crackline.rating.pci.score import BANDS, band_of, deduct, density_percent, pci_of
from crackline.rating.sections import Tally
from support.made_surveys import box, crack, make_survey, mesh, opened

FOOT_M = 0.3048
CURVES = [(code, severity) for code in DEDUCTS for severity in range(3)]


def units_of(survey):
    with opened(survey) as run:
        whole, units = Tally(run, run.ends_mm), UnitTally(run)
        for chunk in run.chunk_lines:
            found, unseen = run.found(chunk), unseen_areas(run, run.ends_of(chunk))
            units.add(found, unseen, whole.add(found, unseen))
        return units.finish()


def quantities_of(survey):
    total = units_of(survey).quantity.sum(axis=0)
    return {f"{DISTRESSES[d].code}{'LMH'[s]}": total[d, s] for d, s in np.argwhere(total)}


def grid(from_m, side_m, across, along, width_mm=3):
    xs, ys = 0.5 + side_m * np.arange(across + 1), from_m + side_m * np.arange(along + 1)
    lines = [((x, ys[0]), (x, ys[-1])) for x in xs] + [((xs[0], y), (xs[-1], y)) for y in ys]
    return [crack(*line, width_mm=width_mm) for line in lines]


def test_the_standard_s_worked_example():
    # Code, severity, quantity in feet, its dimensions, and the deduct that the standard reads.
    unit = [(1, 0, 13, 2, 7.9), (1, 2, 14, 2, 23.4), (7, 0, 130, 1, 7.5), (8, 1, 143, 1, 25.1)]
    unit += [(11, 2, 22, 2, 17.9), (13, 0, 1, 0, 11.2), (15, 0, 21, 2, 6.9), (19, 0, 250, 2, 5.3)]
    deducts = [
        deduct(code, severity, density_percent(feet * FOOT_M**power, power, 2500 * FOOT_M**2))
        for code, severity, feet, power, _ in unit
    ]
    assert deducts == pytest.approx([row[-1] for row in unit], abs=1.1)
    assert pci_of(np.array([deducts])) == pytest.approx([49], abs=1)


def test_small_deducts_add_up_and_bands_start_at_their_limits():
    assert pci_of(np.array([[0, 0, 0], [30, 1.5, 2]])) == pytest.approx([100, 66.5])
    bands = band_of(np.array([100, 84.96, 84.9, 55, 9.9, 0, np.nan]))
    expected = ["good", "good", "satisfactory", "fair", "failed", "failed", "not rated"]
    assert [BANDS[n] for n in bands] == expected


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.dictionaries(st.sampled_from(CURVES), st.floats(-3, 2), max_size=14))
@example({(1, 2): 1.4, (10, 1): 1.4, (11, 1): 1.5, (3, 2): 1.5})
def test_more_of_any_distress_never_raises_a_pci(log_densities):
    more = np.append(0, np.logspace(-3, 2.2, 60))
    densities = np.zeros((len(CURVES), len(more), len(CURVES)))
    densities += [10 ** log_densities.get(curve, -np.inf) for curve in CURVES]
    densities += np.eye(len(CURVES))[:, None] * more[:, None]
    deducts = np.stack([deduct(*curve, densities[..., n]) for n, curve in enumerate(CURVES)], -1)
    pci = pci_of(deducts.reshape(-1, len(CURVES))).reshape(len(CURVES), -1)
    assert np.diff(pci).max() <= 1e-9


def test_a_worse_severity_does_not_raise_a_pci(tmp_path):
    """From unit to unit one more area's cracks are wide, until all are of one severity."""

    def network(y_m):
        return mesh(0.5, y_m, 5, 12, 0.45)[0]

    cracks = [
        [line + (0, 0, 12 * (area < unit)) for line in network(62.5 * unit + 10 * area + 5)]
        for unit in range(5)
        for area in range(4)
    ]
    units = units_of(make_survey(tmp_path / "s", 62.5 * 5, cracks, features=[]))
    assert np.diff(units.listed_pci).max() > 1
    assert np.diff(units.pci).max() < 0.05
    assert units.pci[[0, -1]] == pytest.approx(units.listed_pci[[0, -1]])


@pytest.mark.parametrize("seed", range(2))
def test_more_damage_on_the_road_never_raises_its_pci(tmp_path, seed):
    """Each sample unit has the damage of the one before it, and one thing more."""
    rng, count, cracks, features = np.random.default_rng(seed), 14, [], []
    for first in range(1, count):
        kind, width_mm, size = rng.integers(6), rng.choice([3, 15]), rng.uniform(0.5, 1)
        for y in 62.5 * np.arange(first, count) + 4 * first:
            if kind < 2:
                ends = ((1, y), (1, y + 3 * size)) if kind else ((0.5, y), (3.5 * size, y))
                cracks.append(crack(*ends, width_mm=width_mm))
            elif kind == 2:
                cracks.append(mesh(1, y, 3, 3)[0])
            elif kind == 3:
                cracks += grid(y, 1.4, 2, 2, width_mm)
            else:
                features.append((("patch", "pattern")[kind - 4], box(1, y, size, 3)))
    pci = units_of(make_survey(tmp_path / "s", 62.5 * count, cracks, features=features)).pci
    assert pci[0] == 100
    assert pci[-1] < 80
    assert np.diff(pci).max() < 0.05


@pytest.mark.parametrize(("side_m", "across", "width_mm"), [(1.2, 2, 3), (0.7, 4, 15)])
def test_cracks_that_close_into_blocks_do_not_raise_a_pci(tmp_path, side_m, across, width_mm):
    """Each unit has the same transverse cracks, and one more longitudinal one."""
    cracks = []
    for unit in range(across + 2):
        lines = grid(62.5 * unit + 10, side_m, across, 6, width_mm)
        cracks += lines[:unit] + lines[across + 1 :]
    units = units_of(make_survey(tmp_path / "s", 62.5 * (across + 2), cracks, features=[]))
    assert np.diff(units.listed_pci).max() > 1
    assert np.diff(units.pci).max() <= 0


NETWORK, NETWORK_M2 = mesh(1, 20, 6, 8)
WIDE_NETWORK = [line + (0, 0, 12) for line in NETWORK]
ALONG = crack((1, 10), (1, 14))
SHAPES = {
    "by width": (
        [ALONG, crack((0.5, 30), (3.5, 30), width_mm=11), crack((2, 40), (2, 42), width_mm=80)],
        [],
        {"10L": 4, "10M": 3, "10H": 2},
    ),
    "a seal is low": ([], [("sealed", crack((1, 10), (1, 14), width_mm=90))], {"10L": 4}),
    "a joint is nothing": ([], [("joint", ALONG)], {}),
    "outside the lane": ([crack((0.1, 10), (0.1, 14))], [("patch", box(3.8, 5, 0.2, 3))], {}),
    "a network": ([NETWORK], [], {"1M": NETWORK_M2}),
    "a wide network": ([WIDE_NETWORK], [], {"1H": NETWORK_M2}),
    "few links": ([ALONG], [("pattern", box(0.5, 9, 1, 6))], {"1L": 6}),
    "an outlined network": ([NETWORK], [("pattern", box(0.9, 19.9, 1.7, 2.2))], {"1M": 3.74}),
    "blocks": (grid(10, 1.5, 2, 6), [], {"3L": 27}),
    "small blocks": (grid(10, 0.75, 4, 6, 12), [], {"3M": 13.5}),
    "sealed blocks": ([], [("sealed", line) for line in grid(10, 1.5, 2, 6, 50)], {"3L": 27}),
    "blocks in two chunks": (grid(195.2, 1.5, 2, 6), [], {"3L": 27}),
    "rungs are not blocks": (
        [crack((0.2, y), (3.8, y)) for y in range(10, 20, 2)],
        [],
        {"10L": 18},
    ),
    "by the verge": (
        [crack((3.3, 10), (3.3, 15)), crack((2.9, 20), (2.9, 22)), crack((2.7, 5), (3.7, 5))],
        [("verge", box(3.7, 0, 0.3, 30))],
        {"7L": 5, "10L": 3},
    ),
    "a sound patch": ([], [("patch", box(1, 8, 2, 4))], {"11L": 8}),
    "a cracked patch": ([ALONG], [("patch", box(0.5, 10, 1, 4))], {"11M": 4}),
    "a pattern over a patch": (
        [],
        [("patch", box(1, 12, 1, 2)), ("pattern", box(1, 12, 1, 5))],
        {"11H": 2, "1L": 3},
    ),
}


@pytest.mark.parametrize(("cracks", "features", "expected"), SHAPES.values(), ids=SHAPES)
def test_each_thing_is_one_distress(tmp_path, cracks, features, expected):
    survey = make_survey(tmp_path / "s", 220, cracks, features=features)
    assert quantities_of(survey) == pytest.approx(expected, rel=0.06)
