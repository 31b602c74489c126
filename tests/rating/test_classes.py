"""Sealed cracks, joints, areas and concrete, from a survey to its ratings and files."""

import json
import re

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from crackline.core.road import Route
from crackline.gnss.odometer import WGS84
from crackline.rating import rated_lane
from crackline.rating.areas import strips_of
from crackline.rating.outlines import Outlines
from crackline.survey.editing import editing, record
from crackline.survey.edits import AddEvent, SetFactor
from crackline.survey.rejections import draw_area
from support.helpers import crackline, crackline_json
from support.made_surveys import (
    box,
    crack,
    cracks_of,
    exported,
    make_survey,
    mesh,
    rows_of,
    straight_track,
)

IN_PATH = crack((1.1, 0), (1.1, 10))  # The wheel paths are 0.625 to 1.625 and 2.375 to 3.375 m.


def column(out, name, table="sections"):
    return [row[name] for row in rows_of(out / f"{table}.csv")]


def sealed(*points_m):
    return "sealed", crack(*points_m, width_mm=60)


def test_sealing_a_lane_leaves_its_hpms_cracking_and_takes_it_out_of_psci(tmp_path):
    across = [sealed((0.2, y), (3.8, y)) for y in (31, 34, 37)]
    features = [sealed((1.1, 10), (1.1, 30)), *across, ("joint", crack((1.1, 40), (1.1, 50)))]
    beside = crack((1.4, 20), (1.4, 30))
    out = exported(make_survey(tmp_path / "a", 50, [IN_PATH, beside], features=features))
    assert column(out, "hpms_cracking_percent") == [28, 28, 28, 0, 0]
    assert column(out, "rating") == ["poor", "poor", "poor", "fair", "good"]
    assert [psci == 100 for psci in column(out, "psci")] == [False, True, False, True, True]
    assert column(out, "sealed_m") == [0, 10, 10, 10.8, 0]
    assert column(out, "crack_length_m") == [10, 0, 10, 0, 0]
    assert column(out, "length_m", "cracks") == [10, 10]
    assert column(out, "length_m", "sealed") == [20, 3.6, 3.6, 3.6]
    assert (column(out, "joint_m")[-1], column(out, "type", "joints")) == (10, ["longitudinal"])


def test_a_section_is_not_good_with_sealing_that_would_be_fair_in_a_wheel_path(tmp_path):
    features = [sealed((0.2, 5), (3.8, 5)), sealed((2, 12), (2, 14)), sealed((2, 22), (2, 23))]
    out = exported(make_survey(tmp_path / "a", 30, features=features))
    assert column(out, "rating") == ["fair", "fair", "good"]


def test_a_pattern_area_is_one_row_and_counts_by_its_area(tmp_path, monkeypatch):
    monkeypatch.setattr(rated_lane, "CHUNK_MM", 10_000)
    scraps = [crack((0.9, y), (1, y + 0.1)) for y in range(3, 23, 2)]
    features = [("pattern", box(0.7, 2, 0.8, 22)), ("pattern", box(2.5, 32, 0.5, 4))]
    out = exported(make_survey(tmp_path / "a", 40, scraps, features=features, frame_mm=2000))
    assert column(out, "pattern_area_m2") == [6.4, 8, 3.2, 2]
    assert column(out, "hpms_cracking_percent") == [22, 28, 11, 11]
    (row,) = rows_of(out / "cracks.csv")
    assert (row["type"], row["area_m2"]) == ("pattern", pytest.approx(17.6, rel=0.1))
    assert "All 10 cracks" in (out / "report.html").read_text()


def test_a_pattern_area_and_the_geometric_rule_count_shared_road_once(tmp_path):
    sides, area_m2 = mesh(1, 2, 4, 12)
    survey = make_survey(tmp_path / "a", 10, [sides], features=[("pattern", box(0.9, 4, 1.2, 3))])
    ((kind, _, found_m2),) = cracks_of(survey)
    assert (kind, found_m2) == ("pattern", pytest.approx(area_m2 * 2 / 3 + 3.6, rel=0.05))
    assert column(exported(survey), "pattern_area_m2") == [pytest.approx(found_m2, abs=0.01)]


def test_an_outline_within_the_geometric_rule_s_patch_adds_nothing(tmp_path):
    sides, _ = mesh(1, 2, 4, 12)
    alone, both = (
        cracks_of(make_survey(tmp_path / name, 10, [sides], features=features))[0][2]
        for name, features in (("a", []), ("b", [("pattern", box(1.1, 2.1, 0.8, 2.8))]))
    )
    assert both == pytest.approx(alone, rel=0.01)


def test_a_transverse_crack_with_short_breaks_is_one_row(tmp_path):
    broken = [crack((x, 2 + x / 10), (x + 0.25, 2.025 + x / 10)) for x in np.arange(0.3, 3.4, 0.4)]
    apart = [crack((0.3, 5), (1.3, 5)), crack((2, 5), (3, 5)), crack((3.1, 5.3), (3.7, 5.3))]
    stairs = [crack((x, 7 + x / 2), (x + 0.15, 7.075 + x / 2)) for x in np.arange(0.3, 1, 0.25)]
    found = cracks_of(make_survey(tmp_path / "a", 10, broken + apart + stairs, features=[]))
    rows = [(kind, round(length_m, 1)) for kind, length_m, _ in found]
    assert rows == [("transverse", m) for m in (2, 1, 1, 0.6)] + [("other", 0.2)] * 3


def test_patches_are_joined_and_mapped_and_covers_and_verge_are_not_rated_area(tmp_path):
    features = [("patch", box(1, 7, 1.5, 5)), ("cover", box(0.8, 22, 0.6, 0.6))]
    features += [("verge", box(3.5, 20, 0.5, 10)), ("verge", box(2, 30, 2, 10))]
    cracks = [crack((1.1, 22.1), (1.1, 22.5)), crack((2, 8), (2, 9))]
    survey = make_survey(
        tmp_path / "a", 40, cracks, features=features, frame_mm=2000, track=straight_track
    )
    draw_area(survey, shapely.get_coordinates(box(2, 1.9, 0.3, 0.2)), "pothole")
    out = exported(survey)
    assert column(out, "patch_area_m2") == [4.5, 3, 0, 0]
    assert column(out, "pothole_area_m2") == [0.06, None, None, None]
    assert column(out, "rated_area_m2") == [36, 36, 32.64, 18]
    assert column(out, "coverage_percent") == [100] * 4
    assert column(out, "not_rated_because") == [None, None, None, "verge"]
    assert (column(out, "lane_crack_m")[0], column(out, "set_aside_crack_m")[2]) == (1, 0.4)
    areas = json.loads((out / "areas.geojson").read_text())["features"]
    rows = [(each["properties"]["kind"], each["properties"]["area_m2"]) for each in areas]
    assert rows == [("pothole", 0.06), ("patch", 7.5), ("verge", 25), ("cover", 0.36)]
    (patch,) = shapely.geometry.shape(areas[1]["geometry"]).geoms
    assert (WGS84.geometry_area_perimeter(patch)[0]) == pytest.approx(7.5, rel=0.01)
    assert 'class="area patch-area"' in (out / "report.html").read_text()


def test_a_cover_on_unseen_road_is_left_out_once_and_the_factor_stretches_areas(tmp_path):
    features = [("cover", box(1.7, 2, 0.5, 1)), ("patch", box(1, 6, 1, 2))]
    survey = make_survey(
        tmp_path / "a", 10, features=features, unseen=[(2, 3, 1700, 2200, "black")]
    )
    with editing(survey) as database:
        record(database, SetFactor(1.5))
    out = exported(survey, section_m=15)
    assert (column(out, "rated_area_m2"), column(out, "patch_area_m2")) == ([53.25], [3])
    assert crackline_json("status", survey)["area_m2_by_kind"]["patch"] == 3


@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 3000)), min_size=3, max_size=8))
def test_strips_have_the_area_of_any_outline(corners):
    shape = shapely.make_valid(shapely.Polygon(corners), method="structure", keep_collapsed=False)
    outlines = Outlines(*np.zeros((3, 1), int), np.array([shape]))[np.array([shape.area > 0])]
    strips = strips_of(outlines)
    area_mm2 = ((strips.stop_mm - strips.start_mm) * (strips.right_mm - strips.left_mm)).sum()
    assert area_mm2 == pytest.approx(shape.area, abs=12.5 * shape.length)


def test_concrete_is_recognised_smoothed_and_overruled_either_way(tmp_path):
    slabs = [("concrete", box(0, y, 4, m)) for y, m in ((4, 2), (20, 14), (36, 24))]
    keys = [(70, "concrete_start"), (80, "concrete_end")]
    survey = make_survey(tmp_path / "a", 80, features=slabs, events=keys, frame_mm=2000)
    assert crackline_json("status", survey)["recognised_concrete_m"] == 40
    assert column(exported(survey), "concrete_m") == [0, 0, 10, 10, 10, 10, 0, 10]
    crackline("edit", survey, "--add", "asphalt_start", 50, "--close", "asphalt", 60)
    with editing(survey) as database:
        record(database, AddEvent("asphalt_start", 75_000))
    out = exported(survey)
    assert column(out, "concrete_m") == [0, 0, 10, 10, 10, 0, 0, 5]
    assert column(out, "not_rated_because")[1:3] == [None, "concrete"]
    assert column(out, "detail", "stretches") == ["recognised", None, None, None]


def test_a_kind_that_was_not_assessed_has_no_figure(tmp_path):
    frames = {1: {"assessed": []}, 2: {"assessed": ["sealed"]}}
    out = exported(make_survey(tmp_path / "a", 30, features=[], frames=frames))
    assert (column(out, "sealed_m"), column(out, "patch_area_m2")) == (
        [0, None, 0],
        [0, None, None],
    )
    first, second, third = (set(text.split()) for text in column(out, "not_assessed"))
    assert (first, second - third) == ({"pothole"}, {"sealed"})
    report = (out / "report.html").read_text()
    assert "not known to be absent: sealed, joint" in report
    assert re.search(r"Patches</span>.*Not assessed", report)


def test_a_redrive_brings_its_own_features_and_a_key_holds_for_every_run(tmp_path):
    features = [
        sealed((1.1, 5), (1.1, 15)),
        ("patch", box(2, 8, 1, 4)),
        ("concrete", box(0, 20, 4, 10)),
    ]
    keys = [(20, "asphalt_start"), (30, "asphalt_end")]
    first = make_survey(
        tmp_path / "a", 30, features=features, events=keys, route=Route("A1"), frame_mm=2000
    )
    later = [
        sealed((1.1, 0), (1.1, 5)),
        ("patch", box(2, 0, 1, 3)),
        ("concrete", box(0, 10, 4, 10)),
    ]
    out = exported(
        first,
        make_survey(
            tmp_path / "b", 20, features=later, route=Route("A1", start_m=10), day=1, frame_mm=2000
        ),
    )
    assert (column(out, "length_m", "sealed"), column(out, "patch_area_m2")) == ([10], [2, 3, 0])
    assert (column(out, "concrete_m"), column(out, "not_assessed")) == ([0] * 3, ["pothole"] * 3)


def test_compare_finds_the_road_by_its_seals_and_says_what_was_sealed(tmp_path):
    rng = np.random.default_rng(0)
    lines = [crack((x, y), (x + 0.2, y + 1)) for x, y in rng.uniform((0.5, 0), (3.3, 78), (60, 2))]
    a = make_survey(tmp_path / "a", 80, lines)
    b = make_survey(tmp_path / "b", 80, features=[("sealed", each) for each in lines])
    record = crackline_json("compare", a, b, code=3)
    assert (record["aligned_by"], record["a_sealed_m"], record["b_crack_m"]) == ("cracks", None, 0)
    assert record["b_sealed_m"] == pytest.approx(record["a_crack_m"], abs=0.01)
    assert "Only one run assessed these" in record["notes"][0]
    assert "not assessed in A, 200" in crackline("compare", a, b, "--units", "us", code=3).stdout
