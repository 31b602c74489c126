"""The cabin's page in Chromium, against the real daemon and monitor."""

import io
import signal
import time
from base64 import b64decode
from contextlib import closing, contextmanager

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from browser import CHROMIUM, chromium
from crackline.road import Gap, Route
from faults import FAULTY
from helpers import (
    crackline,
    crackline_json,
    query,
    save_frames,
    sound_road,
    wait_until,
    with_crack,
)
from made_surveys import crack as line_of
from made_surveys import exported, make_survey, rows_of
from rig import Rig

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=60_000)

HOSTILE = '<img src=x onerror="window.hacked=1">../\'&amp;'
COLOURS = {"low": (0x4C, 0xC3, 0xFF), "medium": (0xFF, 0xE9, 0x3D)}
ROAD = sound_road(3000).copy()
CRACKS = {"low": ((150, 400), (300, 1300), 3), "medium": ((700, 1700), (450, 2500), 10)}
for crack in CRACKS.values():
    with_crack(ROAD, *crack)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def opened(browser, url):
    with browser.new_context(viewport={"width": 1024, "height": 600}, has_touch=True) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on(
            "request",
            lambda request: request.url.startswith(url[:20]) or errors.append(request.url),
        )
        page.goto(url)
        yield page
        assert (errors, page.evaluate("window.hacked")) == ([], None)


def picture(page, canvas):
    return pixels_of(page.evaluate("id => document.getElementById(id).toDataURL()", canvas))


def pixels_of(data):
    return np.array(Image.open(io.BytesIO(b64decode(data.partition(",")[2]))).convert("RGB"), int)


def drawn(image, severity):
    return np.argwhere(np.abs(image - COLOURS[severity]).max(axis=2) < 40)


def off_the_crack_mm(image, severity, left_line):
    """Return how far each overlay pixel is from the known crack, and how much of it they span."""
    start, end = (np.array(point, float) for point in CRACKS[severity][:2])
    places = (drawn(image, severity) + 0.5) * 800 / len(image) + (0, left_line)
    places[:, 1] %= len(ROAD)
    along = np.clip((places - start) @ (end - start) / np.sum((end - start) ** 2), 0, 1)
    return np.hypot(*(places - start - along[:, None] * (end - start)).T), np.ptp(along)


def test_a_survey_is_set_up_started_keyed_restarted_and_stopped(browser, tmp_path):
    with closing(Rig(tmp_path, ROAD, 3000, recording={"warn_below_km": 10**9})) as rig:
        rig.start("run", "--wait", command=FAULTY)
        rig.start("monitor")
        with opened(browser, rig.url) as page:
            expect(page.locator("#origin")).to_have_text("simulation")
            page.tap("text=Set-up")
            page.tap("#run-free")
            expect(page.locator("#saturation")).to_contain_text("% saturated")
            assert all(
                float(text) > 1 for text in page.locator("#patches output").all_inner_texts()
            )

            page.keyboard.press("F2")
            page.fill("[name=route]", HOSTILE)
            page.fill("[name=start]", "5000")
            page.select_option("[name=sense]", "falling")
            page.keyboard.press("Enter")
            expect(page.locator("#route")).to_have_text(HOSTILE)
            expect(page.locator("#close-up-caption")).to_contain_text("mm")
            expect(page.locator("#alert-title")).to_contain_text("Disk low")

            # The press is what counts, however long its message takes.
            page.route("**/command", lambda route: (time.sleep(1), route.continue_()), times=1)
            before = rig.progress("line")
            page.keyboard.press("2")
            after = rig.progress("line")
            expect(page.locator("#toast")).to_contain_text("Rail crossing at 4,9")
            page.keyboard.press("F8")
            page.keyboard.type(HOSTILE)
            page.tap("text=Roadworks")
            expect(page.locator("#keys [aria-pressed=true]")).to_contain_text("Roadworks")

            # Parked, the overlays catch up with the road however busy the cores are.
            rig.drive(4)
            for severity in CRACKS:
                wait_until(lambda: stands_on(rig, page, severity))  # noqa: B023
            expect(page.locator("#veil")).to_have_text("No new road")
            (rig.folder / "parked").unlink()

            rig.end("run")
            expect(page.locator("#alert-title")).to_have_text("No signal from the daemon")
            expect(page.locator("#veil")).to_have_text("NO SIGNAL")
            expect(page.locator("#chainage")).to_have_text("\N{EN DASH}")
            rig.start("run", "--wait")
            expect(page.locator("#alert-title")).to_have_text("Resumed after a restart")
            page.keyboard.press("Escape")
            expect(page.locator("#alert-title")).to_contain_text("Disk low")
            rig.processes["monitor"].suspend()
            expect(page.locator("#alert-title")).to_have_text("No signal from the monitor")
            rig.end("monitor")
            rig.start("monitor")
            expect(page.locator("#mode")).to_have_text("Surveying")
            expect(page.locator("#veil")).to_be_hidden()
            expect(page.locator("#keys [aria-pressed=true]")).to_contain_text("Roadworks")

            page.tap("#pause")
            expect(page.locator("#mode")).to_have_text("Paused")
            page.tap("#stop")
            page.tap("text=Keep surveying")
            assert rig.status()["mode"] == "paused"
            page.keyboard.press("F4")
            page.keyboard.press("Enter")
            expect(page.locator("#mode")).to_have_text("Ready")
            page.tap("nav >> text=Review")
            expect(page.locator("#totals")).to_contain_text(HOSTILE)
        assert rig.end("run", signal.SIGTERM) == 0
        assert crackline_json("recover", rig.survey)["route"]["name"] == HOSTILE
        post, works = query(
            rig.survey, "SELECT kind, detail, line FROM events ORDER BY time_ns LIMIT 2"
        )
        assert (post[:2], works[:2]) == (("rail_crossing", ""), ("roadworks_start", HOSTILE))
        assert before - 300 <= post[2] <= min(after + 300, works[2] - 2000)


def stands_on(rig, page, severity):
    """Creep on and park. Return whether this crack is in view, having checked its overlay."""
    (rig.folder / "parked").unlink(missing_ok=True)
    line = rig.progress("line")
    wait_until(lambda: rig.progress("line") > line + 300)
    (rig.folder / "parked").touch()
    # The last frame may stay pending, for want of the road after it. Then this tries again.
    wait_until(lambda: not rig.progress("speed_kmh"))
    expect(page.locator("#veil")).to_have_text("No new road")
    data, left_line = page.eval_on_selector("#road", "road => [road.toDataURL(), road.leftLine]")
    if len(drawn(image := pixels_of(data), severity)) < 150:
        return False
    assert off_the_crack_mm(image, severity, left_line)[0].max() < 12
    return True


def test_review_steps_zooms_rejects_and_undoes(browser, tmp_path):
    with closing(Rig(tmp_path, None, route={"name": "A1", "start_m": 200})) as rig:
        road, survey = np.vstack([ROAD, sound_road(9000)]), rig.surveys / "<b>x&y=#?"
        crackline(
            "replay",
            save_frames(tmp_path / "frames", road),
            "--survey",
            survey,
            "--record",
            "--config",
            rig.config,
        )
        whole = crackline_json("status", survey)
        rig.start("monitor")
        with opened(browser, f"{rig.url}/#review") as page:

            def settled():
                page.wait_for_timeout(100)
                expect(page.locator("#review-road")).to_have_attribute("aria-busy", "false")
                return picture(page, "review-road")

            expect(page.locator("#surveys")).to_contain_text("A1 · <b>x&y=#?")
            distances_mm, share = off_the_crack_mm(settled(), "low", 0)
            assert (distances_mm.max() < 8, share > 0.95) == (True, True)
            for width in ("Low", "Medium"):
                page.keyboard.press("ArrowRight")
                expect(page.locator("#crack-facts")).to_contain_text(width)
            expect(page.locator("#crack-facts")).to_contain_text("From201.")

            # At full resolution, the picture under the overlay is the crack's own dark floor.
            page.click("#zoom-full")
            overlay = drawn(settled(), "medium")
            page.click("#review [data-layer=cracks]")
            bare = settled()[..., 0]
            assert np.percentile(bare[tuple(overlay.T)], 95) < 0.6 * np.median(bare)
            page.click("#review [data-layer=cracks]")

            page.click("#reject")
            expect(page.locator("#totals")).to_contain_text("Rejected1")
            assert not len(drawn(settled(), "medium"))
            status = crackline_json("status", survey)
            assert (status["cracks"], status["rejected_cracks"]) == (whole["cracks"] - 1, 1)
            page.keyboard.press("Delete")
            expect(page.locator("#totals")).to_contain_text("Rejected0")
            assert crackline_json("status", survey) == whole

            page.click("#review-strip")
            assert not len(drawn(settled(), "medium"))
            page.fill("#go-to", "202.1")
            page.keyboard.press("Enter")
            assert len(drawn(settled(), "medium"))
            page.fill("#go-to", "7")
            page.keyboard.press("Enter")
            expect(page.locator("#toast")).to_contain_text("not on this survey")


def test_a_reviewer_corrects_a_survey_and_checks_a_sample(browser, tmp_path):
    with closing(Rig(tmp_path, None, rating={"section_m": 5})) as rig:
        cracks = [line_of((1, 0.5), (1, 2.5)), line_of((2, 0.5), (2, 3.5)), line_of((3, 1), (3, 2))]
        events = [(12, "rail_crossing"), (15, "wet_start")]
        survey = make_survey(rig.surveys / "s", 20, cracks, events=events, route=Route("A1"))
        rig.start("monitor")
        with opened(browser, f"{rig.url}/#review") as page:

            def touch(*points_m):
                """At the survey's start, with the whole lane in view."""
                road = page.locator("#review-road")
                expect(road).to_have_attribute("aria-busy", "false")
                px_per_m = road.bounding_box()["height"] / 4
                for x_m, y_m in points_m:
                    road.click(position={"x": y_m * px_per_m, "y": x_m * px_per_m})

            def submit(button, **fields):
                page.click(button)
                for name, value in fields.items():
                    page.fill(f"dialog[open] [name={name}]", str(value))
                page.keyboard.press("Enter")

            totals, error = page.locator("#totals"), page.locator("dialog[open] .error")
            expect(totals).to_contain_text("Cracks3")
            page.click("#area")
            touch((2.6, 0.5), (3.4, 2.5))
            expect(totals).to_contain_text("Rejected1")
            page.click("#draw")
            touch((0.5, 4), (1.5, 4), (3, 3))
            page.keyboard.press("Backspace")
            page.fill("#drawn-width", "9")
            page.keyboard.press("Enter")
            expect(totals).to_contain_text("Drawn1")
            wait_until(lambda: len(drawn(picture(page, "review-road"), "medium")))
            touch((1, 0.5))
            expect(page.locator("#crack-type")).to_have_value("longitudinal")
            page.select_option("#crack-type", "other")

            submit("#edit-route", route=HOSTILE, start=100, factor=9)
            expect(error).to_contain_text("from 0.5 to 2")
            page.fill("dialog[open] [name=factor]", "1")
            page.keyboard.press("Enter")
            expect(totals).to_contain_text(HOSTILE)
            page.click("#edit-events")
            for text, at_m, button in (("never keyed", 116, "Close"), ("Rail", 111, "Move")):
                row = page.locator("#event-rows li", has_text=text)
                row.locator("input").fill(str(at_m))
                row.get_by_text(button, exact=True).click()
                expect(page.locator("#event-rows")).not_to_contain_text("never keyed")
            expect(page.locator("#event-rows input").first).to_have_value("111")
            page.keyboard.press("Escape")
            submit("#exclude", **{"from": 105, "to": 120})
            expect(totals).to_contain_text("Excluded15 m")
            page.click("#show-log")
            page.click("#log-rows li:has-text('Excluded') button")
            expect(page.locator("#log-rows")).to_contain_text("Undone")
            page.keyboard.press("Escape")
            submit("#exclude", **{"from": 110, "to": 120, "why": HOSTILE})
            expect(totals).to_contain_text("Excluded10 m")

            submit("#sample", size=5)
            page.click("#next-section")
            for count in (1, 2):
                expect(page.locator("#checked")).to_have_text("Checked")
                page.click("#checked")
                expect(page.locator("#quality")).to_contain_text(f"{count} of 2 checked")
            expect(page.locator("#quality")).to_contain_text("precision 83% · recall 83%")
            page.click("#undo")
            expect(page.locator("#quality")).to_contain_text("1 of 2 checked")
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


def test_the_operator_picks_what_is_left_without_typing(browser, tmp_path):
    with closing(Rig(tmp_path, ROAD, 3000)) as rig:
        gap = Gap(20_000, 5000, "black")
        make_survey(rig.surveys / "a", 50, gaps=[gap], route=Route("007", "N", "1"))
        listed = "route;direction;lane;from m;to m\n007;N;1;0;50\n<b>B;S;2;900,5;400"
        (rig.surveys / "routes.csv").write_text(listed)
        rig.start("run", "--wait")
        rig.start("monitor")
        with opened(browser, f"{rig.url}/#routes") as page:
            expect(page.locator("#routes-left")).to_have_text("506 m left, on 2 of 2 lanes")
            page.tap("text=Gap: 20 to 25 m")
            expect(page.locator("#starting [name=start]")).to_have_value("20")
            page.select_option("#listed", index=2)
            page.tap("#starting .primary")
            expect(page.locator("#route")).to_have_text("<b>B · S · lane 2")
        assert rig.status()["route"] == vars(Route("<b>B", "S", "2", 900.5, False))
        crackline("control", "stop", "--config", rig.config)
        rig.await_mode("idle")
        crackline("control", "start", "--next", "--config", rig.config)
        assert rig.status()["route"] == vars(Route("007", "N", "1", 20))
