"""`crackline export`: its files, their safety, and the report."""

import json
import re
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest
import shapely

from big_survey import write_big_survey, write_crazed_survey
from crackline.core.errors import CracklineError
from crackline.core.road import Gap, Route
from crackline.export import delivery
from crackline.export.folder import MANIFEST, STAGING
from crackline.gnss.odometer import WGS84
from crackline.routes.route_list import parse_route_list
from crackline.survey.editing import editing, record
from crackline.survey.edits import SetFactor
from crackline.survey.rating_settings import ZoneSettings
from crackline.survey.rejections import draw_crack, set_rejected
from drawn_types import draw_network
from support.browser import chromium
from support.helpers import (
    background,
    crackline,
    crackline_json,
    query,
    save_frames,
    sound_road,
    wait_until,
    with_crack,
)
from support.made_surveys import (
    crack,
    cracks_of,
    exported,
    make_survey,
    mesh,
    rows_of,
    straight_track,
)

NAME, NOTE = '=1+1 "Côte" <b id=typed>', "@SUM(A1);-2\n</td><script>document.title = 1</script>"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def change(survey, statement):
    with closing(sqlite3.connect(survey / "survey.sqlite")) as database, database:
        database.execute(statement)


def features(out, name):
    return json.loads((out / f"{name}.geojson").read_bytes())["features"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """The export of a drive due east, with a crack 1 m to the left and one 1.5 m to the right."""
    survey = make_survey(
        tmp_path_factory.mktemp("east") / "s",
        50,
        [crack((1, 12), (1, 14)), crack((3.5, 31), (3.5, 32))],
        events=[(5, "note", NOTE), (20, "wet_start"), (24, "wet_end"), (30, "camera_away")],
        gaps=[Gap(40_000, 3000, "black")],
        track=straight_track,
        route=Route(NAME, "+", "-1"),
    )
    return exported(survey)


def test_replayed_imagery_gives_types_and_pictures(tmp_path):
    road = with_crack(sound_road(2400, 1200), (200, 100), (230, 1200), 4)
    with_crack(road, (215, 650), (1000, 700), 12)
    with_crack(road, (600, 900), (1000, 1250), 25)
    centre, rng = np.array([600, 1850]), np.random.default_rng(0)
    area_m2, _ = draw_network(road, rng, centre, (1000, 1000), (200, 200))
    paths = {"wheel_path_width_m": 0.5, "wheel_path_offset_m": 0.3}  # Within this narrow image.
    frames, survey, out = save_frames(tmp_path / "f", road, 800), tmp_path / "s", tmp_path / "o"
    status = crackline_json("replay", frames, "--survey", survey, "--record")
    (tmp_path / "c.yaml").write_text(f"rating: {{min_coverage_percent: 30, zones: {paths}}}")
    crackline(
        "export", survey, "--out", out, "--section", "0.002km", "--config", tmp_path / "c.yaml"
    )
    rows = rows_of(out / "cracks.csv")
    assert [(row["type"], row["severity"]) for row in rows] == [
        ("longitudinal", "low"),
        ("transverse", "medium"),
        ("other", "high"),
        ("pattern", "low"),
    ]
    assert 0.95 < rows[3]["area_m2"] / area_m2 < 1.15  # Its outline lies just outside the cracks.
    assert sum(row["length_m"] for row in rows) == pytest.approx(status["crack_length_m"], abs=1e-3)
    assert [row["end_m"] for row in rows_of(out / "sections.csv")] == [2, 2.4]
    assert all(each["geometry"] is None for each in features(out, "cracks"))
    report = (out / "report.html").read_text()
    assert report.count("data:image/jpeg") == 4
    for words in (query(survey, "SELECT model_sha256 FROM survey")[0][0], "refined.select_above"):
        assert words in report

    shutil.rmtree(survey / "scan")
    shutil.rmtree(frames)
    report = (
        exported(survey, min_coverage_percent=30, zones=ZoneSettings(**paths)) / "report.html"
    ).read_text()
    assert "there are no pictures" in report


@needs("ogrinfo")
@pytest.mark.parametrize("file", ["survey.gpkg", "cracks.geojson"])
def test_ogrinfo_finds_cracks_on_their_own_side(out, file):
    shown = subprocess.run(["ogrinfo", "-ro", "-al", out / file], capture_output=True, text=True)
    assert (shown.returncode, shown.stderr) == (0, "")
    assert 'ID["EPSG",4326]' in shown.stdout
    assert NAME in shown.stdout
    left, right = shapely.from_wkt(re.findall("MULTILINESTRING .*", shown.stdout)[:2])
    for line, y_m, north_m in ((left, 12, 1), (right, 31, -1.5)):
        place = WGS84.fwd(*straight_track(y_m), 0, north_m)[:2]
        assert WGS84.inv(*place, *shapely.get_coordinates(line)[0])[2] < 0.01
    counts = list(map(int, re.findall(r"Feature Count: (\d+)", shown.stdout)))
    assert sorted(counts) == ([1, 1, 1, 2, 4, 5, 6] if file == "survey.gpkg" else [2])


def test_positions_hold_on_a_curve_with_the_antenna_offset(tmp_path):
    def circle(y_m, right_m=0):
        return WGS84.fwd(8, 50, np.degrees(y_m / 200), 200 - right_m)[:2]  # Turning right.

    cracks = [crack((0.5, y_m), (0.5, y_m + 1)) for y_m in (15, 40, 65)]
    offsets = {"antenna_ahead_m": 2, "antenna_right_m": 0.5}
    survey = make_survey(tmp_path / "s", 100, cracks, track=lambda y: circle(y + 2, 0.5), **offsets)
    for row in rows_of(exported(survey) / "cracks.csv"):
        assert WGS84.inv(*circle(row["start_m"], -1.5), row["longitude"], row["latitude"])[2] < 0.02


def test_users_text_stays_text(out):
    assert (out / "events.csv").read_bytes().startswith("\ufeffkind,".encode())
    row, typed = rows_of(out / "events.csv")[0], features(out, "events")[0]["properties"]
    assert (row["route"], row["direction"], row["lane"]) == (f"'{NAME}", "'+", "'-1")
    assert row["detail"].startswith("'@SUM(A1);'-2\n")
    assert (typed["route"], typed["detail"], typed["utc"]) == (NAME, NOTE, "2027-01-01T00:00:00Z")


@needs("chromium")
def test_the_report_stands_alone_in_a_browser(out):
    with chromium() as browser:
        page, requests, complaints = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((out / "report.html").as_uri())
        assert (len(requests), complaints) == (1, [])
        assert page.inner_text("h1") == NAME
        assert page.locator("#typed, script").count() == 0
        words = page.inner_text("body")
        assert not re.search(r"\b(nan|inf)\b", words)
        for phrase in ("Track", "unconfirmed", "Sealed cracks", "research and evaluation only"):
            assert phrase in words


def test_rejected_fragments_are_left_out_and_counted(tmp_path):
    survey = make_survey(tmp_path / "s", 10, [crack((1, 1), (1, 3)), crack((3, 1), (3, 4))])
    set_rejected(survey, 0, True)
    out = exported(survey)
    assert [row["length_m"] for row in rows_of(out / "cracks.csv")] == [3]
    assert "left out: 1 fragment</td><td>2.0<" in (out / "report.html").read_text()
    draw_crack(survey, np.array([(2000, 5000), (2000, 9000)]), 3)
    with editing(survey) as database:
        record(database, SetFactor(1.5))
    report = (exported(survey) / "report.html").read_text()
    assert "left out: 1 fragment</td><td>3.0<" in report
    assert "and included</td><td>6.0<" in report


@pytest.mark.parametrize("gaps", [[], [Gap(0, 1, "black")]], ids=["sound", "all gap"])
def test_a_millimetre_of_road_with_no_cracks_exports(tmp_path, gaps):
    out = exported(make_survey(tmp_path / "s", 0.001, gaps=gaps))
    assert (out / "cracks.csv").read_text().startswith("id,type,start_m,end_m,length_m,")
    assert features(out, "cracks") == []
    assert not re.search(r"\b(nan|inf)\b", (out / "report.html").read_text())


def test_batches_make_no_difference(tmp_path, monkeypatch):
    survey = write_big_survey(tmp_path / "s", 0.5)
    for module in ("delivery", "lists"):
        monkeypatch.setattr(f"crackline.export.{module}.BATCH_ROWS", 30)
    batched = contents(exported(survey))
    monkeypatch.undo()
    out = exported(survey)
    for name in ("sections.csv", "section_details.csv", "sections.geojson", "cracks.csv"):
        assert (out / name).read_bytes() == batched[name]
    total_m = sum(each["properties"]["length_m"] for each in features(out, "cracks"))
    assert total_m == pytest.approx(
        query(survey, "SELECT sum(length_m) FROM cracks")[0][0], abs=0.01
    )


def test_crazed_road_is_taken_in_bounded_chunks_and_gives_a_small_report(tmp_path, monkeypatch):
    survey = write_crazed_survey(tmp_path / "s", 10, 120)
    out = exported(survey)
    (whole,), sections = rows_of(out / "cracks.csv"), rows_of(out / "sections.csv")
    assert (whole["type"], whole["area_m2"]) == ("pattern", pytest.approx(40, rel=0.06))
    assert (out / "report.html").stat().st_size < 100_000
    monkeypatch.setattr("crackline.rating.rated_lane.CHUNK_FRAGMENTS", 3000)
    monkeypatch.setattr("crackline.rating.crack_list.MAX_OPEN_ROWS", 2000)
    rows = rows_of(exported(survey) / "cracks.csv")
    assert len(rows) == 3
    assert sum(row["length_m"] for row in rows) == pytest.approx(whole["length_m"], abs=0.001)
    assert rows_of(out / "sections.csv") == [pytest.approx(row, abs=0.1) for row in sections]


def test_crazing_too_fine_to_show_its_pieces_is_pattern_cracking(tmp_path):
    patch, area_m2 = mesh(1, 1, 30, 30, cell_m=0.015)
    ((kind, _, found_m2),) = cracks_of(make_survey(tmp_path, 2, [patch]))
    assert (kind, found_m2) == ("pattern", pytest.approx(area_m2, rel=0.1))


def test_the_report_counts_only_driven_road_and_rated_cracks(tmp_path):
    network = crack((1, 1), (1, 4)) + crack((1, 2), (3, 2))
    cracks, gaps = [network, crack((1, 11), (1, 13))], [Gap(15_000, 5000, "black")]
    first = make_survey(tmp_path / "a", 20, cracks, gaps=gaps, route=Route("A"))
    later = make_survey(tmp_path / "b", 10, route=Route("A", start_m=500))
    other = make_survey(tmp_path / "c", 10, route=Route("B"))
    result = crackline("export", first, later, other, "--out", out := tmp_path / "o")
    assert "A: 30 m in 51 sections" in result.stdout
    lane, overview = (
        " ".join(re.sub("<[^>]*>", " ", (out / name).read_text()).split())
        for name in ("report-1.html", "report.html")
    )
    for words in ("Surveyed 30 m 83.3% inspected", "5 m in rated sections; 2 m in unrated"):
        assert words in lane
    for words in ("All 2 cracks", "into 3 rows"):
        assert words in lane
    for words in ("Surveyed 40 m", "5 m in rated sections, and 2 m in others"):
        assert words in overview


def test_an_export_says_when_it_drops_most_of_a_run(tmp_path):
    left = make_survey(tmp_path / "left", 11, [crack((1, 1), (1, 10.9))], route=Route("A"))
    right = make_survey(tmp_path / "right", 10, route=Route("A"), day=1)
    said = crackline("export", left, right, "--out", tmp_path / "o").stderr
    assert "replace 10 m of the 11 m that left inspected" in said
    assert "it has 9.9 m in all" in said


@needs("chromium")
def test_a_section_has_one_name_in_every_file_and_page(tmp_path):
    routes = parse_route_list(b"route,section,from m,to m\nA,a1,0,20\nB,b1,0,10\nB,b2,10,20")
    surveys = [
        make_survey(tmp_path / str(m), 30, [crack((1, 11), (1, m))], route=route, track=track)
        for m, route, track in (
            (13, Route("A"), None),
            (19, Route("B", '"</style>'), straight_track),
        )
    ]
    out = exported(*surveys, routes=routes)
    row = rows_of(out / "sections.csv")[3]
    assert (row["id"], row["agency_section"], row["rating"]) == (4, "b2", "poor")
    with chromium() as browser:
        page = browser.new_page()
        page.goto((out / "report.html").as_uri())
        worst, other = page.locator("#worst tr").all_inner_texts()[1:]
        assert ("4 (b2)" in worst, "1 (a1)" in other) == (True, True)
        assert f"{row['latitude']:.5f}, {row['longitude']:.5f}" in worst
        assert page.locator("circle.mark").count() == 1
        page.click("#worst a")
        assert page.inner_text(".exhibit h3").startswith("Section 4 (b2)")
        assert not page.locator(".settings").first.is_visible()
        footer = page.evaluate("[...document.styleSheets[0].cssRules].at(-1).cssText")
        assert 'B, \\"</style>' in footer
        page.click("text=All lanes")
        assert page.inner_text("h1") == "Delivery of 2 lanes"


def test_only_an_exports_own_files_are_replaced_and_only_on_success(tmp_path):
    survey = make_survey(tmp_path / "Côte done!", 10, [crack((1, 1), (1, 3))])
    out = exported(survey)
    (out / "notes.txt").write_text("mine")
    (out / STAGING).mkdir()
    exported(survey, units="us")
    before = contents(out)
    assert set(before) == {*delivery.FILES, MANIFEST, "notes.txt"}
    assert b"length_ft" in before["cracks.csv"]

    change(survey, "UPDATE fragments SET vertices = x'00'")
    with pytest.raises(CracklineError, match="is damaged"):
        exported(survey)
    assert contents(out) == before
    (out / "sections.csv").write_text("edited")
    shutil.rmtree(survey)
    make_survey(survey, 10)
    with pytest.raises(
        CracklineError, match=r"sections\.csv is not from an export, or was changed"
    ):
        exported(survey)


def test_an_interrupted_export_leaves_nothing(tmp_path):
    survey, out = write_big_survey(tmp_path / "s", 1), tmp_path / "o"
    with background("export", survey, "--out", out, "--section", "0.1") as process:
        wait_until((out / STAGING / "cracks.csv").exists)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130
    assert not out.exists()


def test_a_loop_of_links_and_an_emptied_database_are_no_surveys(tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)
    assert "not a survey" in crackline("export", loop, "--out", tmp_path / "o", code=1).stderr
    with editing(survey := make_survey(tmp_path / "s", 1)) as database:
        database.execute("DELETE FROM survey")
    assert "not a crackline survey" in crackline("status", survey, code=1).stderr


def test_bad_input_is_named(tmp_path):
    with pytest.raises(CracklineError, match="no road in it"):
        exported(make_survey(tmp_path / "empty", 0))
    with pytest.raises(CracklineError, match="make them longer"):
        exported(make_survey(tmp_path / "long", 30_000, frame_mm=10**7), section_m=0.1)
    (tmp_path / "long-out").touch()
    with pytest.raises(CracklineError, match="is not a folder"):
        exported(tmp_path / "long")
    result = crackline("export", tmp_path, "--out", tmp_path / "o", "--section", "ten", code=2)
    assert "ten is not a length" in result.stderr
