"""`crackline compare --out`: what became of each crack, and the page that shows it."""

import json
import re
import shutil
from collections import Counter

import numpy as np
import pyogrio
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from crackline.compare.change.delivery import deliver
from crackline.core.road import Gap, Route
from crackline.export.branding import NO_CLIENT
from crackline.survey.rejections import reject_area
from support.browser import chromium
from support.helpers import contents, crackline, crackline_json, save_frames, sound_road, with_crack
from support.made_surveys import (
    box,
    crack,
    exported,
    make_survey,
    opened,
    rows_of,
    straight_track,
)

TYPED = "=1+1 <b id=typed>'\"&amp;"
STARTS = np.random.default_rng(0).uniform((0.6, 1), (1.6, 59), (90, 2))
OLD = np.stack([STARTS, STARTS + np.random.default_rng(1).uniform(-0.4, 0.4, (90, 2))], axis=1)
LINE = ((3, 20), (3, 22))


def drive(folder, cracks=(), sealed=(), right_m=0.0, from_m=0.0, wander_m=0.0, **options):
    """The left half of the road has the same cracks in every drive."""

    def seen(ends, width_mm=3):
        x_m, y_m = np.linspace(*ends, 9).T
        x_m = x_m + right_m + wander_m * np.sin(y_m / 6)
        return crack(*np.column_stack([x_m, y_m - from_m]), width_mm=width_mm)

    options.setdefault("features", [("sealed", seen(ends, 60)) for ends in sealed])
    lines = [seen(each[:2], *each[2:]) for each in (*OLD, *cracks)]
    return make_survey(folder, 60, lines, **options)


def changed(a, b, method=None):
    """Return the metres of each change, and the findings."""
    out, metres = a.with_name("out"), Counter()
    with opened(a) as first, opened(b) as second:
        record = deliver(first, second, out, method, True, NO_CLIENT, lambda _: None).record()
    for row in rows_of(out / "changes.csv"):
        metres[row["change"]] += row["length_m"]
    metres.pop("unchanged", None)
    return dict(metres), record


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    folder, gone, sealed = tmp_path_factory.mktemp("years"), ((3, 30), (3, 34)), ((2, 40), (3, 40))
    route, old_seal, widened = Route(TYPED), ((2.5, 44), (2.5, 46)), ((3, 50), (3, 51.5))
    a = drive(folder / "a", [LINE, gone, sealed, widened], [old_seal], route=route)
    later = [((3, 20), (3, 23)), ((2, 21), (3.5, 21)), ((2.5, 8), (2.5, 10)), (*widened, 9)]
    track = {"track": lambda y_m: straight_track(y_m + 0.7), "day": 365}
    b = drive(folder / "<b>", later, [sealed, old_seal], 0.3, 0.7, 0.1, route=route, **track)
    out = exported(a)
    before = contents(out)
    said = crackline("compare", a, b, "--out", out, "--client", TYPED).stdout
    assert before.items() <= contents(out).items()
    return a, b, out, said


def test_each_change_is_classed_through_a_shift_and_wander(years):
    _, _, out, said = years
    rows = [row for row in rows_of(out / "changes.csv") if row["change"] != "unchanged"]
    assert [(r["change"], r["start_m"], r["length_m"], r["a_width_mm"]) for r in rows] == [
        pytest.approx(each, abs=0.08)
        for each in (
            ("new", 8, 2, None),
            ("new", 21, 1.5, None),
            ("grown", 22, 1, None),
            ("vanished", 30, 4, 3),
            ("sealed", 40, 1, 3),
            ("grown", 50, 1.5, 3),
        )
    ]
    assert rows[0]["route"] == f"'{TYPED}"
    assert "New           3.5 m" in said
    assert not re.search("PASS|FAIL", said)
    sections = rows_of(out / "change_sections.csv")
    assert [row["vanished_m"] for row in sections] == pytest.approx([0, 0, 0, 4, 0, 0], abs=0.06)
    # Only the later run has positions.
    feature = json.loads((out / "changes.geojson").read_bytes())["features"][int(rows[0]["id"]) - 1]
    assert feature["geometry"]["coordinates"][0][0][0] == pytest.approx(
        straight_track(8)[0], abs=1e-6
    )
    styled = pyogrio.raw.read(out / "changes.gpkg", layer="layer_styles", columns=["f_table_name"])
    assert styled[3][0].tolist() == ["changes", "change_sections"]


def test_change_is_a_result_and_not_a_failure(years, tmp_path):
    a, b, _, _ = years
    record = crackline_json("compare", b, a, "--out", tmp_path, "--units", "us")
    assert record["new_ft"] == pytest.approx(4 / 0.3048, abs=0.2)
    assert record["grown_ft"] == pytest.approx(1 / 0.3048, abs=0.2)  # It is open again.
    assert "a is dated before <b>" in record["notes"][0]
    refusal = crackline("compare", a, b, "--out", tmp_path, "--tolerance", 5, code=2).stderr
    assert "nothing passes or fails" in refusal


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_stands_alone_and_keeps_text_as_text(years):
    with chromium() as browser:
        page, requests, complaints = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((years[2] / "changes.html").as_uri())
        assert (len(requests), complaints) == (1, [])
        assert (page.inner_text("h1"), page.inner_text(".client")) == (TYPED, TYPED)
        assert page.locator("#typed, script").count() == 0
        words = page.inner_text("body")
        assert not re.search(r"\b(nan|inf)\b", words)
        assert "Later: <b>, 2028-01-01. It has no picture of this road." in words
        assert page.locator(".years").first.locator(".new[d]").count() == 1
        assert page.locator(".marks").first.is_visible()
        page.uncheck("#overlay")
        assert not page.locator(".marks").first.is_visible()


LACKS = {
    "gap": {"gaps": [Gap(19_000, 4000, "black")]},
    "pending": {"frames": {1: {"state": "pending"}, 2: {"state": "pending"}}},
    "not logged": {"frames": {2: None}},
    "excluded": {"events": [(19, "wet_start"), (23, "wet_end")]},
    "unseen": {"unseen": [(19, 23, 2800, 3200, "blurred")]},
    "beside the image": {"right_m": 0.98},
    "too fine": {"finest_mm": [4.5] * 63},
}


@pytest.mark.parametrize("lack", LACKS)
def test_a_crack_that_the_other_run_could_not_show_is_not_compared(tmp_path, lack):
    full, lacking = drive(tmp_path / "full", [LINE]), drive(tmp_path / "lacking", **LACKS[lack])
    for pair in ((full, lacking), (lacking, full)):
        metres, _ = changed(*pair, "chainage")
        assert list(metres) == ["not compared"]
        rows = rows_of(tmp_path / "out" / "changes.csv")
        (row,) = (row for row in rows if row["offset_m"] > 0.9)
        assert (row["change"], row["length_m"]) == ("not compared", pytest.approx(2))


def test_without_pictures_a_short_difference_is_not_compared(tmp_path):
    a = drive(tmp_path / "a", [LINE, ((3, 30), (3, 30.4))])
    b = drive(tmp_path / "b", [((3, 20), (3, 22.4)), ((3, 40), (3, 40.4)), ((3, 50), (3, 50.8))])
    assert changed(a, b)[0] == pytest.approx({"not compared": 1.2, "new": 0.8}, abs=0.06)


def test_a_section_that_one_run_lacks_has_no_figures(tmp_path):
    changed(drive(tmp_path / "a"), drive(tmp_path / "b", unseen=[(19, 31, 0, 4000, "blank")]))
    row = rows_of(tmp_path / "out" / "change_sections.csv")[2]
    assert (row["compared_percent"], row["new_m"], row["unchanged_m"]) == (0, None, None)


def test_sealant_counts_where_its_own_smoothness_is_graded_as_unseen(tmp_path):
    unseen = [(19, 23, 2800, 3200, "blurred")]
    cracked, sealed = (
        drive(tmp_path / "a", [LINE]),
        drive(tmp_path / "b", [], [LINE], unseen=unseen),
    )
    assert changed(cracked, sealed)[0] == pytest.approx({"sealed": 2})
    for earlier in (drive(tmp_path / "c", unseen=unseen), drive(tmp_path / "d", [], [LINE])):
        assert changed(earlier, sealed)[0] == pytest.approx({"not compared": 2})


def test_what_a_run_did_not_look_for_has_not_changed(tmp_path):
    old, sealed = drive(tmp_path / "old", features=None), drive(tmp_path / "new", sealed=[LINE])
    assert changed(old, sealed)[0] == pytest.approx({"not compared": 2})
    metres, record = changed(sealed, old)
    assert metres == pytest.approx({"not compared": 2})
    assert any("not all inspected for sealant" in note for note in record["notes"])
    crazed = drive(tmp_path / "crazed", features=[("pattern", box(2.5, 19, 1, 4))])
    assert changed(drive(tmp_path / "a", [LINE]), crazed)[0] == pytest.approx({"not compared": 2})


def test_resurfaced_sound_and_concrete_roads_give_results(tmp_path):
    events = [(0, "concrete_start")]
    sound = make_survey(tmp_path / "sound", 60, route=Route("A"), events=events)
    cracked, length_m = (
        drive(tmp_path / "a", route=Route("A")),
        np.hypot(*np.diff(OLD, axis=1).T).sum(),
    )
    metres = changed(cracked, sound)[0]
    assert set(metres) == {"vanished", "not compared"}  # Without pictures, the short ones are not.
    assert sum(metres.values()) == pytest.approx(length_m, abs=0.01)
    assert changed(sound, sound)[0] == {}


@settings(max_examples=4, phases=[Phase.generate])
@given(st.floats(-0.05, 0.35), st.floats(-8, 8), st.floats(0, 0.12))
def test_the_way_a_road_is_driven_changes_nothing(tmp_path_factory, right_m, from_m, wander_m):
    folder = tmp_path_factory.mktemp("driven")
    b = drive(folder / "b", right_m=right_m, from_m=from_m, wander_m=wander_m)
    assert set(changed(drive(folder / "a"), b)[0]) <= {"not compared"}


def test_pictures_tell_a_crack_that_was_missed_from_a_new_one(tmp_path):
    road = with_crack(sound_road(3000).copy(), (200, 300), (240, 1300), 4)
    later = with_crack(np.roll(road, (30, 20), (0, 1)), (550, 1700), (600, 2700), 4)
    for name, pixels in (("a", road), ("b", later)):
        frames = save_frames(tmp_path / f"{name}-frames", pixels, 1500)
        crackline("replay", frames, "--survey", tmp_path / name, "--record")
    reject_area(tmp_path / "a", np.array([(0, 0), (800, 1500)]))
    metres, record = changed(tmp_path / "a", tmp_path / "b", "chainage")
    assert metres == pytest.approx({"new": 1}, abs=0.1)
    assert not any("pictures" in note for note in record["notes"])
    assert (tmp_path / "out" / "changes.html").read_text().count("data:image/jpeg") == 2

    shutil.rmtree(tmp_path / "a" / "scan")
    shutil.rmtree(tmp_path / "a-frames")
    metres, record = changed(tmp_path / "a", tmp_path / "b", "chainage")
    assert metres == pytest.approx({"new": 2}, abs=0.15)
    assert any("could not be checked in both runs' pictures" in note for note in record["notes"])
