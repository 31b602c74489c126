"""What `crackline export` gives an agency: PCI, HPMS rows and lengths to seal."""

import csv
import json

import numpy as np
import pytest

from crackline.core.clock import DAY_NS
from crackline.core.road import Gap, Route
from crackline.survey.rejections import draw_area
from support.browser import CHROMIUM, chromium
from support.helpers import crackline
from support.made_surveys import (
    START_NS,
    box,
    crack,
    exported,
    make_survey,
    mesh,
    rows_of,
    straight_track,
)

MILE_M = 1609.344
SECTION = "=1+1 <b id=typed>"


def hpms_of(*surveys, options=(), code=0):
    out = surveys[0].with_name("out")
    done = crackline("export", *surveys, "--out", out, "--hpms", "09", *options, code=code)
    if code:
        return out.exists(), done.stderr
    with (out / "hpms.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="|")), done.stderr


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def spans(rows):
    return [
        (float(row["BeginPoint"]), float(row["EndPoint"]), int(row["ValueNumeric"])) for row in rows
    ]


def square(x_m, y_m, side_m):
    return 1000 * (np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * side_m + (x_m, y_m))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Five sections of 125 m: cracked, half lost, half concrete, partly unseen and half driven."""
    folder = tmp_path_factory.mktemp("agency")
    names = enumerate([SECTION, "lost", "concrete", "unseen", "undriven"])
    rows = (f"A,{name},{125 * n},{125 * n + 125}\n" for n, name in names)
    (folder / "routes.csv").write_text("route,section,from m,to m\n" + "".join(rows))
    along = [(10, 40, 2), (100, 140, 8), (150, 155, 25), (260, 300, 8), (385, 415, 2)]
    cracks = [crack((1, start), (1, stop), width_mm=mm) for start, stop, mm in along]
    cracks += [mesh(2, 70, 4, 4)[0], crack((3, 80), (3, 82)), crack((0.1, 5), (0.1, 9))]
    survey = make_survey(
        folder / "s",
        562.5,
        cracks,
        features=[
            ("sealed", crack((3, 90), (3, 95), width_mm=60)),
            ("pattern", box(2.5, 79, 1, 4)),
        ],
        gaps=[Gap(190_000, 60_000, "black")],
        events=[(250, "concrete_start"), (312.5, "concrete_end")],
        unseen=[(420, 422.5, 0, 4000, "blurred")],
        route=Route("A"),
    )
    draw_area(survey, square(2, 339.9, 0.3), "pothole", 0)
    draw_area(survey, square(2, 350, 1), "pothole", 2)
    crackline("export", survey, "--out", folder / "out", "--routes", folder / "routes.csv")
    return folder / "out"


def test_only_asphalt_that_was_seen_has_a_pci(out):
    units = rows_of(out / "pci.csv")
    assert [row["not_rated_because"] for row in units] == [None] * 3 + ["gap", "concrete"] + [
        None
    ] * 4
    assert columns(units[3:5], "pci", "band", "codes_covered") == [(None, "not rated", None)] * 2
    assert columns(units[-1:], "pci", "band", "area_m2") == [(100, "good", 225)]
    assert [row["codes_covered"] for row in units[5:7]] == ["1 3 7 10 11 13", "1 3 7 10 11"]
    # 30 m in 225 m2 is 4.06% in feet. The same crack is denser where less was seen.
    assert units[0]["pci"] == 90
    assert units[6]["pci"] < 89.9

    sections = rows_of(out / "pci_sections.csv")
    means = [np.mean([units[n]["pci"] for n in own]) for own in ([0, 1], [5], [6, 7])]
    expected = [means[0], None, *means[1:], None]
    assert [row["pci"] for row in sections] == pytest.approx(expected, abs=0.1)
    assert [row["coverage_percent"] for row in sections] == [100, 50, 100, 98, 50]


def test_distresses_are_listed_for_the_units_that_have_a_pci(out):
    rows = rows_of(out / "distresses.csv")
    assert columns(rows, "sample_unit", "code", "severity", "quantity", "quantity_unit") == [
        (1, 10, "L", 30, "m"),
        (2, 1, "L", 4, "m2"),
        (2, 1, "M", pytest.approx(1, abs=0.1), "m2"),
        (2, 10, "L", 30, "m"),
        (3, 10, "L", 15, "m"),
        (3, 10, "M", 5, "m"),
        (6, 13, "L", 1, "count"),
        (6, 13, "H", 2, "count"),
        (7, 10, "L", 30, "m"),
    ]
    assert rows[0]["agency_section"] == f"'{SECTION}"
    severities = [row["severity"] for row in rows_of(out / "areas.csv")]
    assert severities == [None, "low", "high"]


def test_the_tender_has_open_cracks_outside_patterns(out):
    rows = rows_of(out / "sealing.csv")
    bands = [(0, 3), (3, 6), (6, 12), (12, 19), (19, None)]
    assert columns(rows, "width_over_mm", "width_to_mm") == bands * 5
    assert np.reshape([row["length_m"] for row in rows], (5, 5)).tolist() == [
        [30, 0, 25, 0, 0],
        [0, 0, 15, 0, 5],
        [0, 0, 0, 0, 0],
        [30, 0, 0, 0, 0],
        [0, 0, 0, 0, 0],
    ]
    assert [row["coverage_percent"] for row in rows[::5]] == [100, 52, 50, 98, 50]


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_the_report_leads_with_pci_by_section(out):
    with chromium() as browser:
        page = browser.new_page()
        page.goto((out / "report.html").as_uri())
        assert page.locator(".tiles dt").first.inner_text() == "PCI"
        assert page.locator("h2").first.inner_text().endswith("(PCI)")
        cells = [row.split("\t") for row in page.locator("#pci tbody tr").all_inner_texts()]
        assert [(row[0], row[2]) for row in cells] == [
            (row["agency_section"].lstrip("'"), f"{row['pci']:.1f}" if row["pci"] else "\u2013")
            for row in rows_of(out / "pci_sections.csv")
        ]
        for words in ("upper bound", "block cracking (3)", "(concrete)", "(gap)"):
            assert words in page.locator("#pci").inner_text()
        assert page.locator("#sealing .sum td").last.inner_text() == "105.0"
        assert not page.locator("#typed").count()


def test_road_that_was_not_assessed_has_no_pci_and_unseen_road_no_length(tmp_path):
    old = {n: {"assessed": []} for n in (12, 13)}
    survey = make_survey(
        tmp_path / "s",
        250,
        [crack((1, 10), (1, 10 + 30.48)), crack((1, 120), (1, 130))],
        features=[("patch", box(2, 5, 0.3048, 3.048))],
        frames=old | {22: None, 23: None},
    )
    crackline("export", survey, "--out", out := tmp_path / "out", "--units", "us")
    lacks = [row["not_rated_because"] for row in rows_of(out / "pci.csv")]
    assert lacks == [None, "not assessed", "not assessed", "gap"]
    rows = rows_of(out / "distresses.csv")
    assert columns(rows, "quantity", "quantity_unit") == [(100, "ft"), (10, "ft2")]
    unknown = {row["section"] for row in rows_of(out / "sealing.csv") if row["length_ft"] is None}
    assert unknown == {23, 24}
    assert "reprocess" in (out / "report.html").read_text()
    assert not (out / "hpms.csv").exists()


def test_hpms_rows_are_tenths_broken_at_bridges_and_surfaces(tmp_path):
    """Driven down the milepoints from 2.05. Each distance is in thousandths of a mile."""

    def m(thousandths):
        return thousandths * MILE_M / 1000

    joints_m = np.arange(m(250), m(450), 5)
    # The second tenth of concrete shows too few of its joints.
    shown_m = np.delete(joints_m, np.s_[34::3])
    features = [("joint", crack((0.1, y), (3.9, y + 0.5))) for y in shown_m]
    features += [("joint", crack((3.7, m(250)), (3.7, m(450))))]
    features += [("sealed", crack((1, m(50)), (1, m(104))))]
    cracks = [crack((0.5, y + 2), (3.5, y + 2)) for y in (*joints_m[[1, 2, 9]], joints_m[2] + 1)]
    cracks += [crack((0.1, joints_m[5] + 0.03), (3.9, joints_m[5] + 0.53))]  # It is the joint.
    cracks += [crack((1, joints_m[7] + 2), (1.4, joints_m[7] + 2))]  # It is too short.
    events = [(m(170), "bridge_start"), (m(190), "bridge_end")]
    events += [(m(250), "concrete_start"), (m(450), "concrete_end")]
    survey = make_survey(
        tmp_path / "s",
        m(650),
        cracks,
        features=features,
        events=events,
        gaps=[Gap(round(1000 * m(460)), 50_000, "black")],
        route=Route("R7|=1,@A\n", start_m=2.05 * MILE_M, rising=False),
    )
    rows, warnings = hpms_of(survey)
    assert spans(rows) == [
        (1.4, 1.5, 0),
        (1.7, 1.8, 9),  # 3 of 32 slabs.
        (1.8, 1.86, 0),
        (1.86, 1.88, 0),
        (1.88, 1.9, 0),
        (1.9, 2, 15),  # 54% of one wheel path, which is 1 m of 3.6.
        (2, 2.05, 0),
    ]
    assert rows[3] == {
        "BeginDate": "12/31/2027",
        "StateID": "9",
        "RouteID": "R7|'=1,'@A",
        "BeginPoint": "1.86",
        "EndPoint": "1.88",
        "DataItem": "CRACKING_PERCENT",
        "ValueNumeric": "0",
        "ValueText": "",
        "ValueDate": "1/2027",
        "Comments": "bridge",
    }
    assert "too little of it was seen" in warnings
    assert "slabs cannot be told" in warnings


def test_hpms_rows_of_an_undated_drive_have_no_date_until_it_is_given(tmp_path):
    in_1970 = -(START_NS // DAY_NS)
    survey = make_survey(tmp_path / "s", 20, features=[], route=Route("R7"), day=in_1970)
    rows, warnings = hpms_of(survey)
    assert columns(rows, "BeginDate", "ValueDate") == [("", "")]
    assert "--date" in warnings
    crackline("edit", survey, "--date", "2019-05-31")
    assert columns(hpms_of(survey)[0], "BeginDate", "ValueDate") == [("12/31/2019", "5/2019")]


def test_hpms_rows_follow_a_centreline(tmp_path):
    def segment(from_m, to_m, surface):
        fields = {"ROUTE": "US 1", "SURFACETYPE": surface}
        fields |= {"ROUTEFROM": 7 + from_m / MILE_M, "ROUTETO": 7 + to_m / MILE_M}
        line = {"type": "LineString", "coordinates": [straight_track(y) for y in (from_m, to_m)]}
        return {"type": "Feature", "properties": fields, "geometry": line}

    segments = [segment(0, 100, 6), segment(100, 200, 6), segment(200, 300, 2)]
    line = tmp_path / "line.geojson"
    line.write_text(json.dumps({"type": "FeatureCollection", "features": segments}))
    survey = make_survey(tmp_path / "s", 500, features=[], track=straight_track)
    rows, warnings = hpms_of(survey, options=("--routes", line))
    assert spans(rows) == [(7, 7.1, 0), (7.1, 7.124, 0), (7.124, 7.186, 0)]
    assert "off the route" in warnings
    assert hpms_of(survey)[0] == []


def test_hpms_gets_one_figure_for_each_milepoint(tmp_path):
    north, south, second = (
        make_survey(tmp_path / f"{way}{lane}", 20, route=Route("R7", way, lane))
        for way, lane in (("NB", "1"), ("SB", "1"), ("NB", "2"))
    )
    written, message = hpms_of(north, second, code=1)
    assert not written
    assert "HPMS takes one lane" in message
    rows, _ = hpms_of(north, south)
    assert [row["RouteID"] for row in rows] == ["R7NB", "R7SB"]
    assert "sealed cracks not assessed" in rows[0]["Comments"]


def test_a_lane_that_was_driven_again_has_the_pci_of_its_parts(tmp_path):
    first, again = (
        make_survey(tmp_path / str(day), metres, features=[], route=Route("A", start_m=at), day=day)
        for day, (at, metres) in enumerate([(0, 125), (62.5, 62.5)])
    )
    for survey, y_m, severity in ((first, 10, 2), (first, 70, 1), (again, 10, 0)):
        draw_area(survey, square(2, y_m, 0.3), "pothole", severity)
    rows = rows_of(exported(first, again) / "distresses.csv")
    assert columns(rows, "sample_unit", "severity", "quantity") == [(1, "H", 1), (2, "L", 1)]
