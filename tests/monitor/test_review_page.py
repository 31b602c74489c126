"""The review page in Chromium, against the real monitor."""

import os
import random
import re
from contextlib import closing
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect

from crackline.core.road import Gap, Route, UnseenArea
from crackline.survey.database import reading
from crackline.survey.reader import summarise
from support.browser import CHROMIUM
from support.helpers import (
    COMMAND,
    contents,
    crackline,
    crackline_json,
    query,
    save_frames,
    sound_road,
)
from support.made_surveys import box, exported, make_survey, rows_of
from support.made_surveys import crack as line_of
from support.pages import HOSTILE, ROAD, browser, drawn, off_the_crack_mm, opened, picture
from support.rig import Rig

__all__ = ["browser"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
CRACKS = [line_of((1, 0.5), (1, 2.5)), line_of((2, 0.5), (2, 3.5)), line_of((3, 1), (3, 2))]
FEATURES = [
    ("sealed", line_of((0.5, 5), (3.5, 5), width_mm=60)),
    ("patch", box(0.5, 6, 2, 3)),
    ("cover", box(1, 7, 0.6, 0.6)),
    ("joint", line_of((0.5, 9.5), (3.5, 9.5))),
]
WITHOUT_ROOT_S_POWERS = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
PAST_THE_RIGHT_EDGE = """[...document.querySelectorAll("body *")]
    .filter((each) => each.getBoundingClientRect().right > innerWidth)
    .map((each) => each.outerHTML)"""


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """Its monitor is given one survey, which is read-only and has pending and unseen road."""
    settings = {"route": {"name": "A1", "start_m": 200}, "rating": {"section_m": 5}}
    with closing(Rig(tmp_path_factory.mktemp("review"), None, **settings)) as rig:
        frames = {
            0: {
                "unseen": [UnseenArea(line, 64, 1280, 1920, "black") for line in range(0, 3968, 64)]
            },
            1: {"state": "pending", "recorded": True},
        }
        rig.archived = make_survey(
            rig.folder / "disc" / "old", 20, CRACKS, frames=frames, frame_mm=4000
        )
        for path in (rig.archived / "survey.sqlite", rig.archived):
            path.chmod(0o555)
        rig.start("monitor", rig.archived, command=[*WITHOUT_ROOT_S_POWERS, *COMMAND])
        yield rig
        rig.archived.chmod(0o755)


def address(rig, survey):
    return f"{rig.url}/#review?{urlencode({'survey': survey.name})}"


def settled(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    expect(page.locator("#review-road")).to_have_attribute("aria-busy", "false")
    return picture(page, "review-road")


def press(page, button, **options):
    """Another key comes first, or the page would take a quick second press for a bounce."""
    page.keyboard.press("Shift")
    page.click(button, **options)


def touch(page, *points_m):
    """At the survey's start, with the whole lane in view."""
    road = page.locator("#review-road")
    expect(road).to_have_attribute("aria-busy", "false")
    px_per_m = road.bounding_box()["height"] / 4
    for x_m, y_m in points_m:
        road.tap(position={"x": y_m * px_per_m, "y": x_m * px_per_m})


def fill_in(page, button, **fields):
    press(page, button)
    for name, value in fields.items():
        page.fill(f"dialog[open] [name={name}]", str(value))


def submit(page, button, **fields):
    fill_in(page, button, **fields)
    page.keyboard.press("Enter")


def test_review_steps_zooms_rejects_and_checks_a_sample(browser, rig):
    road, survey = np.vstack([ROAD, sound_road(9000)]), rig.surveys / "<b>x&y=#?"
    frames = save_frames(rig.folder / "frames", road)
    crackline("replay", frames, "--survey", survey, "--record", "--config", rig.config)
    whole = crackline_json("status", survey)
    with opened(browser, address(rig, survey)) as page:
        expect(page.locator("#surveys")).to_contain_text("A1 · 200 to 212 m · ")
        distances_mm, share = off_the_crack_mm(settled(page), "low", 0)
        assert (distances_mm.max() < 8, share > 0.95) == (True, True)
        for width in ("Low", "Medium"):
            page.keyboard.press("ArrowRight")
            expect(page.locator("#chosen-facts")).to_contain_text(width)
        expect(page.locator("#chosen-facts")).to_contain_text("From201.")

        # At full resolution, the picture under the overlay is the crack's own dark floor.
        page.click("#zoom-full")
        overlay = drawn(settled(page), "medium")
        page.click("#review [data-layer=cracks]")
        bare = settled(page)[..., 0]
        assert np.percentile(bare[tuple(overlay.T)], 95) < 0.6 * np.median(bare)
        page.click("#review [data-layer=cracks]")

        page.click("#reject")
        expect(page.locator("#totals")).to_contain_text("Rejected1")
        assert not len(drawn(settled(page), "medium"))
        status = crackline_json("status", survey)
        assert (status["cracks"], status["rejected_cracks"]) == (whole["cracks"] - 1, 1)
        page.keyboard.press("Delete")
        expect(page.locator("#totals")).to_contain_text("Rejected0")
        assert crackline_json("status", survey) == whole

        page.click("#review-strip")
        assert not len(drawn(settled(page), "medium"))
        page.fill("#go-to", "0.2021")
        with page.expect_response("**/place?*"):
            page.keyboard.press("Enter")
        expect(page.locator("#go-to")).not_to_be_focused()
        assert len(drawn(settled(page), "medium"))
        page.fill("#go-to", "7")
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_contain_text("not on this survey")

        page.fill("#go-to", "209")
        page.keyboard.press("Enter")
        expect(page).to_have_url(re.compile("line=9000"))
        page.reload()
        assert not len(drawn(settled(page), "medium"))
        page.click("#next")
        expect(page.locator("#toast")).to_have_text("Nothing after this.")

        submit(page, "#sample", size=1)
        expect(page.locator("#checked")).to_be_visible()
        presses = 0
        while settled(page).size and page.inner_text("#checked") == "See the rest":
            press(page, "#checked")
            presses += 1
        assert (presses > 0, page.inner_text("#quality")[:14]) == (True, "0 of 1 checked")
        press(page, "#checked")
        expect(page.locator("#quality")).to_contain_text("1 of 1 checked")


def test_a_read_only_survey_with_pending_road_opens_on_any_screen(browser, rig):
    before = contents(rig.archived)
    with opened(browser, rig.url) as page:
        for fact in ("Pending4.0 m", "Unseen2.5 m²", "Cracks3"):
            expect(page.locator("#totals")).to_contain_text(fact)
        hatched = drawn(image := settled(page), "unseen") * 4000 / len(image)
        assert np.percentile(hatched, (0, 100), axis=0).ravel() == pytest.approx(
            (1280, 0, 1920, 3968), abs=60
        )
        assert len(drawn(picture(page, "review-strip"), "unseen"))
        expect(page.locator("#alert")).to_be_hidden()
        expect(page.locator("#review-legend")).to_contain_text("Not assessed: sealed crack, joint")
        touch(page, (1, 0.5))
        page.select_option("#crack-type", "other")
        expect(page.locator("#toast.failed")).to_contain_text("annot write")
        expect(page.locator("#crack-type")).to_have_value("longitudinal")
        for width, height in ((1300, 800), (390, 800)):
            page.set_viewport_size({"width": width, "height": height})
            expect(page.locator("#review-legend >> text=Unseen")).to_be_in_viewport(ratio=1)
            for view in ("Live", "Routes", "Set-up", "Review"):
                page.click(f"nav >> text={view}")
                assert page.evaluate(PAST_THE_RIGHT_EDGE) == []
    assert contents(rig.archived) == before


def test_a_reviewer_corrects_a_survey(browser, rig):
    events = [(12, "rail_crossing"), (15, "wet_start")]
    survey = make_survey(rig.surveys / "s", 20, CRACKS, events=events, route=Route("A1"))
    with opened(browser, address(rig, survey)) as page:
        totals, error = page.locator("#totals"), page.locator("dialog[open] .error")
        expect(totals).to_contain_text("Cracks3")
        page.click("#area")
        touch(page, (2.6, 0.5), (3.4, 2.5))
        expect(totals).to_contain_text("Rejected1")
        touch(page, (2, 0.5))
        expect(page.locator("#reject")).to_be_enabled()
        page.click("#draw")
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_contain_text("needs two points")
        touch(page, (0.5, 4), (1.5, 4), (3, 3))
        page.keyboard.press("Delete")
        page.fill("#drawn-width", "900")
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_contain_text("width must be")
        page.fill("#drawn-width", "9")
        page.keyboard.press("Enter")
        expect(totals).to_contain_text("Drawn1")
        assert len(drawn(settled(page), "medium"))
        touch(page, (1, 0.5))
        expect(page.locator("#crack-type")).to_have_value("longitudinal")
        page.select_option("#crack-type", "other")

        submit(page, "#edit-route", route=HOSTILE, start=100, factor=9)
        expect(error).to_contain_text("from 0.5 to 2")
        page.fill("dialog[open] [name=factor]", "1")
        page.keyboard.press("Enter")
        expect(totals).to_contain_text(HOSTILE)
        page.click("#edit-events")
        for text, at_m in (("never keyed", 116), ("Rail", 111)):
            page.locator("#event-rows li", has_text=text).locator("input").fill(str(at_m))
            page.keyboard.press("Enter")
            expect(page.locator("#event-rows")).not_to_contain_text("never keyed")
        expect(page.locator("#undo")).to_have_attribute("title", "Moved rail crossing")
        for name, value in (("kind", "Reference post"), ("at", "102"), ("detail", "9")):
            page.fill(f"#eventing [name={name}]", value)
        page.keyboard.press("Enter")
        expect(error).to_contain_text("Reference post 9 is not applied: 9 km is too far")
        page.locator("#event-rows li", has_text="not applied").get_by_text("Remove").dblclick()
        expect(page.locator("#event-rows li")).to_have_count(3)
        page.keyboard.press("Escape")
        submit(page, "#exclude", **{"from": 105, "to": 120})
        expect(totals).to_contain_text("Excluded15 m")
        page.click("#show-log")
        page.dblclick("#log-rows li:has-text('Excluded') button")
        expect(page.locator("#log-rows")).to_contain_text("Undone")
        page.keyboard.press("Escape")
        submit(page, "#exclude", **{"from": 110, "to": 120, "why": HOSTILE})
        expect(totals).to_contain_text("Excluded10 m")

        submit(page, "#sample", size=5)
        expect(page.locator("#checked")).to_have_text("Checked")
        page.click("#checked")
        expect(page.locator("#toast.failed")).to_contain_text("has no picture")
        expect(page.locator("#quality")).to_contain_text("0 of 2 checked")
    out = exported(survey)
    rows = [
        (r["type"], r["start_m"], r["length_m"], r["severity"]) for r in rows_of(out / "cracks.csv")
    ]
    assert rows == [
        ("other", 100.5, 2, "low"),
        ("longitudinal", 100.5, 3, "low"),
        pytest.approx(("transverse", 104, 1, "medium"), abs=0.03),
    ]
    assert [row["chainage_m"] for row in rows_of(out / "events.csv")] == [111, 115, 116]
    assert [row["not_rated_because"] for row in rows_of(out / "sections.csv")] == [None, "excluded"]
    assert "<img src=x" not in (out / "report.html").read_text()


def idle(page):
    expect(page.locator("#review")).to_have_attribute("aria-busy", "false")


def test_every_class_is_reviewed_by_touch(browser, rig):
    survey = make_survey(rig.surveys / "classes", 20, CRACKS[:1], features=FEATURES, frame_mm=4000)
    with opened(browser, address(rig, survey)) as page:
        totals, facts, kind = map(page.locator, ("#totals", "#chosen-facts", "#kind"))

        def tap(button):
            page.keyboard.press("Shift")
            page.tap(button)
            idle(page)

        expect(totals).to_contain_text("Sealed1 · 3.0 mJoints1 · 3.0 mPatches1 · 6.0 m²Covers1")
        expect(page.locator("#review-legend em")).to_have_text("Not assessed: pothole")
        image = settled(page)
        sealed_m, patch_m = (drawn(image, each) * 4 / len(image) for each in ("sealed", "patch"))
        assert np.median(sealed_m, axis=0) == pytest.approx((2, 5), abs=0.05)
        inside = (np.abs(patch_m - (1.5, 7.5)) < (0.9, 1.4)).all(axis=1)
        assert (len(patch_m) > 300, inside.any()) == (True, False)  # Its frames leave no seam.

        for place, expected in (((1.3, 7.3), "cover"), ((2, 8.3), "patch"), ((2, 5), "sealed")):
            touch(page, place)
            expect(kind).to_have_value(expected)
        kind.select_option("crack")
        expect(page.locator("#crack-type")).to_have_value("transverse")
        expect(facts).to_contain_text("Length3.00 m")
        touch(page, (3.3, 3), (2, 5))
        expect(page.locator("#reject")).to_contain_text("Erase")
        tap("#undo")
        touch(page, (2, 8.3))
        expect(facts).to_contain_text("Area6.00 m²")
        tap("#reject")
        expect(totals).not_to_contain_text("Patches")
        tap("#reject")

        page.select_option("#only", "cover")
        tap("#area")
        touch(page, (0.2, 4.5), (3, 9.2))
        expect(totals).to_have_text(re.compile("Sealed1.*Patches1 · 6.0 m²$"))
        tap("#draw")
        page.select_option("#drawn-kind", "pothole high")
        touch(page, (3, 3))
        tap("#sketching .primary")
        expect(page.locator("#toast.failed")).to_contain_text("needs two opposite corners")
        touch(page, (3.5, 4.5))
        page.dblclick("#sketching .primary")
        expect(totals).to_contain_text("Potholes1 · 0.")
        assert len(drawn(settled(page), "pothole"))
        touch(page, (3.2, 3.7))
        expect(facts).to_contain_text("SeverityHigh")
        kind.select_option("pothole low")
        expect(facts).to_contain_text("SeverityLow")

        page.select_option("#only", "")
        for expected in ("sealed", "patch", "cover", "joint"):
            tap("#next")
            expect(kind).to_have_value(expected)
        page.select_option("#only", "pothole")
        tap("#previous")
        expect(kind).to_have_value("pothole low")
        tap("#previous")
        expect(page.locator("#toast")).to_have_text("No pothole before this.")
        assert page.evaluate(PAST_THE_RIGHT_EDGE) == []
    assert [edit["action"] for edit in crackline_json("edit", survey)["edits"]] == [
        "Changed a sealed crack to a crack",
        "Rejected a patch",
        "Restored a patch",
        "Rejected an area, for each cover in it",
        "Drew a pothole of high severity",
        "Changed a pothole to low severity",
    ]


def test_any_run_of_edits_leaves_the_page_the_log_and_the_export_in_agreement(browser, rig):
    gaps, chance = [Gap(3600, 400, "black")], random.Random(4)
    features = [
        ("sealed", line_of((0.2, 0.7), (3.8, 0.7), width_mm=50)),
        ("patch", box(1.5, 1.2, 1, 1)),
        ("cover", box(0.2, 2, 0.6, 0.6)),
    ]
    survey = make_survey(rig.surveys / "random", 10, CRACKS, features=features, gaps=gaps)
    history, undone = [], []  # What the survey held before each edit, and before each undo.

    def held():
        with reading(survey) as database:
            summary = summarise(database)
        standing = query(survey, "SELECT id FROM edits WHERE undone_utc IS NULL")
        return summary, standing, query(survey, "SELECT * FROM given_types")

    def place():
        return chance.choice((0.5, 1, 2, 3)), chance.choice((0.5, 1, 2, 3.5, 3.8))

    with opened(browser, address(rig, survey)) as page:

        def choose(select):
            options = page.locator(f"{select} option:not(:checked, [hidden])")
            page.select_option(
                select, chance.choice(options.evaluate_all("all => all.map(o => o.value)"))
            )

        def act(name, clicks):
            if name == "area":
                press(page, "#area")
                touch(page, place(), place())
            elif name in ("line", "draw"):
                press(page, "#draw")
                page.select_option("#drawn-kind", "crack")
                if name == "draw":
                    choose("#drawn-kind")
                touch(page, place(), place())
                press(page, "#sketching .primary", click_count=clicks)
            elif name in ("reject", "retype", "class"):
                page.select_option("#only", "crack" if name == "retype" else "")
                for _ in range(chance.randint(1, 3 if name == "retype" else 5)):
                    page.keyboard.press("ArrowRight")
                    idle(page)
                if name == "reject" and page.is_enabled("#reject"):
                    press(page, "#reject", click_count=clicks)
                elif page.is_enabled(select := "#kind" if name == "class" else "#crack-type"):
                    choose(select)
            elif name == "exclude":
                fill_in(page, "#exclude", **{"from": 9, "to": chance.choice((9.5, 10, 99))})
                press(page, "#excluding .primary", click_count=clicks)
            elif name == "reload":
                page.reload()
            else:
                press(page, f"#{name}", click_count=clicks)
            idle(page)
            page.keyboard.press("Escape")
            page.click("#review-strip", position={"x": 0, "y": 9})

        idle(page)
        names = ["draw", "area", "reject", "class", "undo"] * 3 + [
            "line",
            "retype",
            "exclude",
            "reload",
            "undo",
            "redo",
            "redo",
        ] * 2
        for name in chance.sample(names, len(names)):
            before = held()
            act(name, clicks=chance.randint(1, 2))
            summary, standing, _ = after = held()
            if name in ("undo", "redo"):
                source, sink = (history, undone) if name == "undo" else (undone, history)
                sink += [before] * bool(source)
                assert after == (source.pop() if source else before)
            elif after != before:
                assert len(standing) == len(before[1]) + 1
                history, undone = [*history, before], []
            facts = f"Cracks{summary.cracks}Their length{summary.crack_length_m:.1f} m"
            expect(page.locator("#totals")).to_contain_text(facts)
            shown = page.text_content("#totals")
            for kind, name in (("sealed", "Sealed"), ("patch", "Patches"), ("pothole", "Potholes")):
                count = re.search(rf"{name}(\d+)", shown)
                assert int(count[1] if count else 0) == (summary.features[kind] or 0)
        press(page, "#show-log")
        expect(page.locator("#log-rows li:not(:has-text('Undone'))")).to_have_count(len(standing))
    status, out = crackline_json("status", survey), exported(survey)
    exported_m = sum(row["length_m"] for row in rows_of(out / "cracks.csv"))
    assert exported_m == pytest.approx(status["crack_length_m"], abs=0.005)
    assert len([row for row in rows_of(out / "edits.csv") if not row["undone_utc"]]) == len(
        standing
    )
    for kind, area_m2 in status["area_m2_by_kind"].items():
        own = [row["area_m2"] for row in rows_of(out / "areas.csv") if kind in row.values()]
        assert sum(own) == pytest.approx(area_m2 or 0, abs=0.005)
    assert len(query(survey, "SELECT * FROM edits")) > 6
