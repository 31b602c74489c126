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
    data = page.evaluate("id => document.getElementById(id).toDataURL()", canvas)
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
    with closing(Rig(tmp_path, ROAD, 3000)) as rig:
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
            expect(page.locator("#alert-title")).to_have_text("Nearly too fast")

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

            # Parked, the road stands still, and its right edge is the last whole frame's end.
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
            expect(page.locator("#alert-title")).to_have_text("Nearly too fast")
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
    page.wait_for_timeout(500)
    expect(page.locator("#veil")).to_have_text("No new road")
    image = picture(page, "road")
    if len(drawn(image, severity)) < 150:
        return False
    left_line = rig.progress("line") - 128 - image.shape[1] * 800 / len(image)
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
