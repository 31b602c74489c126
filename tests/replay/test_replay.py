"""`demo`, `replay` and `status`, as processes."""

import json
import os
import re
import signal
import subprocess

import numpy as np
import pytest
from PIL import Image

from crackline.core.errors import CracklineError
from crackline.images import read_mask
from crackline.survey.database import reading
from support.helpers import (
    background,
    cracked_road,
    crackline,
    crackline_json,
    frames_of,
    query,
    save_frames,
    sound_road,
    survey_of,
    wait_until,
    with_crack,
)
from support.made_surveys import rows_of


@pytest.fixture
def drive(tmp_path):
    return save_frames(tmp_path / "a drive", cracked_road(3300))


def test_images_without_times_are_undated_until_a_date_is_given(tmp_path):
    frames, out = save_frames(tmp_path / "frames", cracked_road(1100)), tmp_path / "out"
    survey = tmp_path / "survey"

    def dates():
        crackline("export", survey, "--out", out)
        driven = re.search("Driven</dt><dd>(.*?)<", (out / "report.html").read_text())[1]
        return driven, {row["utc"] and row["utc"][:10] for row in rows_of(out / "cracks.csv")}

    crackline("replay", frames, "--survey", survey, "--date", "2019-05-31")
    assert dates() == ("2019-05-31", {"2019-05-31"})
    crackline("edit", survey, "--undo", "last")
    assert dates() == ("date unknown", {None})
    assert "1980" in crackline("edit", survey, "--date", "0019-05-31", code=1).stderr


def test_the_demo_finds_the_cracks_that_it_drew(tmp_path):
    output = crackline("demo", "--seconds", 1, cwd=tmp_path).stdout
    (survey,) = (tmp_path / "surveys").iterdir()
    status = crackline_json("status", survey)
    drawn_m = float(output.split("drew ")[1].split()[0])
    assert "SIMULATED" in output
    assert (status["simulated"], status["inspected_m"]) == (True, 27.778)
    assert status["crack_length_m"] == pytest.approx(drawn_m, rel=0.07)
    assert [status["features"][kind] for kind in ("sealed", "patch", "cover", "pattern")] == [1] * 4


def test_a_replay_equals_the_detector_alone(drive, tmp_path):
    survey, masks = tmp_path / "survey?#'", tmp_path / "masks"
    summary = crackline_json("replay", drive, "--survey", survey, "--masks", masks)
    expected = survey_of(frames_of([cracked_road(3300)], 2000, 800), tmp_path / "direct")
    assert crackline_json("status", survey).items() < summary.items()
    assert [summary[key] for key in ("frames", "distance_m", "inspected_m")] == [2, 3.3, 3.3]
    assert (summary["pending_m"], summary["gap_m"], summary["outcome"]) == (0, 0, "complete")
    assert query(survey, "SELECT * FROM fragments") == query(
        tmp_path / "direct", "SELECT * FROM fragments"
    )
    mask = np.vstack([read_mask(masks / f"frame{n}.png") for n in range(7)])
    assert mask.shape == (3300, 800)
    assert mask.sum() == pytest.approx(1000 * expected.crack_length_m, rel=0.2)
    assert cracked_road(3300)[mask].mean() < 60


def test_bad_frames_become_gaps_and_the_rest_is_kept(drive, tmp_path):
    (drive / "frame1.pgm").write_bytes((drive / "frame1.pgm").read_bytes()[:9999])
    Image.new("L", (640, 480)).save(drive / "frame2.pgm")
    Image.new("L", (800, 500)).save(drive / "frame4.pgm")
    (drive / "frame5.pgm").unlink()
    result = crackline("replay", drive, "--survey", tmp_path / "survey", "--json")
    assert "frame1.pgm: cannot be read: image file is truncated" in result.stderr
    assert "differ in width: 5 of 800 px, 1 of 640 px" in result.stderr
    assert "frame2.pgm: is 640 px wide, but the other frames are 800" in result.stderr
    assert json.loads(result.stdout)["inspected_m"] == 1.3
    assert query(tmp_path / "survey", "SELECT first_line, lines, cause FROM gaps") == [
        (500, 500, "unreadable"),
        (1000, 500, "wrong_size"),
        (2000, 500, "black"),
        (2500, 500, "missing"),
    ]


@pytest.mark.parametrize(("width_px", "mm_per_px"), [(2048, 2), (4096, 1), (8192, 0.5)])
def test_a_sensor_of_any_usual_width_is_read_to_its_edge(tmp_path, width_px, mm_per_px):
    road = np.tile(sound_road(600, 512), width_px // 512)
    with_crack(road, (width_px - 100, 50), (width_px - 100, 550))
    options = ("--survey", tmp_path / "survey", "--mm-per-px", mm_per_px)
    summary = crackline_json("replay", save_frames(tmp_path / "road", road), *options)
    assert summary["inspected_m"] == pytest.approx(0.6 * mm_per_px)
    assert summary["crack_length_m"] == pytest.approx(0.5 * mm_per_px, rel=0.05)


@pytest.mark.parametrize("name", ["Straße é".encode(), "Straße é".encode("cp1252")])
def test_a_path_may_have_accents_in_any_encoding(tmp_path, name):
    drive = save_frames(tmp_path / os.fsdecode(name), sound_road(800), 200)
    (drive / "frame1.pgm").unlink()
    summary = crackline_json("replay", drive, "--survey", drive / "survey")
    assert summary["gap_m_by_cause"] == {"missing": 0.2}


def test_the_assumed_scale_is_told_beside_the_results(tmp_path):
    drive = save_frames(tmp_path / "drive", sound_road(200, 400))
    told = "Assuming a scale of 2 mm a pixel: 400 px span 0.80 m of road."
    replayed = crackline("replay", drive, "--survey", tmp_path / "s", "--mm-per-px", 2, "--json")
    assert (told in replayed.stderr, json.loads(replayed.stdout)["distance_m"]) == (True, 0.4)
    save_frames(drive, sound_road(200, 600), name="wider.png")
    assert "1 mm a pixel: 400 to 600 px span 0.40 to 0.60 m" in crackline("detect", drive).stderr


def test_an_existing_survey_is_left_alone(drive, tmp_path):
    (tmp_path / "survey.sqlite").write_text("mine")
    result = crackline("replay", drive, "--survey", tmp_path, code=1)
    assert "already holds a survey" in result.stderr
    assert (tmp_path / "survey.sqlite").read_text() == "mine"
    assert "cannot be read" in crackline("status", tmp_path, code=3).stderr


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--speed", "fast"], 2, "fast is not max, recorded or a speed"),
        (["--speed", "0"], 2, "0 is not max, recorded or a speed"),
        (["--mm-per-px", "nan"], 2, "nan is not from 0.25 to 8"),
        (["--config", "absent.yaml"], 1, "absent.yaml: No such file"),
        (["--masks", "a drive"], 1, "also an input"),
        (["--masks", "a drive/frame0.pgm"], 1, "is not a folder"),
        (["--survey", "a drive"], 1, "is also the source"),
        (["--survey", "a drive/frame0.pgm/x"], 1, "cannot write the survey"),
    ],
)
def test_a_mistake_gets_a_message(drive, tmp_path, options, code, message):
    result = crackline("replay", drive, "--survey", "s", *options, code=code, cwd=tmp_path)
    assert message in result.stderr
    assert not (tmp_path / "s").exists()


def logged_frames(survey):
    try:
        with reading(survey) as database:
            return database.execute("SELECT count(*) FROM frames").fetchone()[0]
    except CracklineError:
        return 0


@pytest.mark.parametrize(
    ("number", "outcome"), [(signal.SIGINT, "stopped"), (signal.SIGKILL, "open")]
)
def test_an_interrupted_drive_says_so_and_leaves_no_logger(tmp_path, number, outcome):
    with background(
        "demo", "--seconds", 1000, "--survey", tmp_path, stdout=subprocess.PIPE
    ) as process:
        wait_until(lambda: logged_frames(tmp_path))
        process.send_signal(number)
        process.communicate(timeout=60)  # The logger shares the pipe, so it has gone too.
    status = crackline_json("status", tmp_path, code=3 * (outcome == "open"))
    assert status["outcome"] == outcome
    assert status["inspected_m"] + status["gap_m"] == pytest.approx(status["distance_m"])


def test_speed_holds_a_replay_back(drive, tmp_path):
    assert crackline_json("replay", drive, "--survey", tmp_path, "--speed", 10)["speed_kmh"] <= 10
