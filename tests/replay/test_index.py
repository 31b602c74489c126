"""An archive of images with an index: reading it, and what becomes of it in a delivery."""

import shutil
import threading
from datetime import datetime, timezone

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crackline.core.errors import CracklineError
from crackline.core.optics import Scale
from crackline.core.road import Event, Fix, Route
from crackline.gnss.odometer import WGS84
from crackline.images.seam import side_by_side
from crackline.recording.pictures import RoadPictures
from crackline.replay.index.source import IndexedSource, IndexOptions
from crackline.replay.runner import Playback
from crackline.sources import Missing
from crackline.sources.folder import AS_STORED
from crackline.survey.database import reading
from support.helpers import crackline, crackline_json, nmea_track, sound_road, with_crack
from support.made_surveys import exported, rows_of

NAMES = ["q.png", "B 2.png", "sub/é.png", "a.png"]
NOON_NS = int(datetime(2026, 6, 30, 12, tzinfo=timezone.utc).timestamp()) * 10**9


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.ascontiguousarray(pixels)).save(path)


@pytest.fixture(scope="module")
def road():
    """A crack across the middle, one along the road, and one along the middle itself."""
    grey = with_crack(sound_road(2400, 2000), (600, 250), (1400, 350))
    return with_crack(with_crack(grey, (200, 700), (250, 1500)), (990, 1300), (1010, 2200))


@pytest.fixture(scope="module")
def surveyed(road, tmp_path_factory):
    """Frames of unequal height, upside down and reversed, whose names give no order."""
    job, rows = tmp_path_factory.mktemp("job"), ["Image;Chainage (km);Lat;Lon;Time"]
    for name, first, stop in zip(NAMES, (0, 600, 1100, 1800), (600, 1100, 1800, 2400), strict=True):
        save(job / "images" / name, road[first:stop][::-1, ::-1])
        east, north, _ = WGS84.fwd(8, 50, 90, first / 1000)
        figures = f"{12 - first / 1e6:.4f};{north:.9f};{east:.9f}".replace(".", ",")
        rows.append(f"{name};{figures};30.06.2026 12:00:0{first // 1000}")
    (job / "index.csv").write_text("\r\n".join(rows), "cp1252")
    zones = "{lane_width_m: 2, wheel_path_width_m: 0.5, wheel_path_offset_m: 0.5}"
    (job / "narrow.yaml").write_text(f"rating: {{zones: {zones}}}")
    options = "--index index.csv --flip --mirror --route B42 --lane 1 --masks masks --survey survey"
    return job, crackline_json("replay", "images", *options.split(), cwd=job)


def picture(survey, lines):
    with reading(survey) as database:
        pictures = RoadPictures(survey)
        return pictures.frame(database, lines), pictures.lost_images(database, lines)


def test_an_indexed_archive_is_delivered_with_its_names_and_pictures(surveyed, road):
    job, summary = surveyed
    assert summary["inspected_m"] == 2.4
    assert summary["crack_length_m"] == pytest.approx(2.51, rel=0.05)
    assert summary["route"] == vars(Route("B42", "", "1", 12_000, rising=False))
    np.testing.assert_array_equal(
        picture(job / "survey", range(500, 1900))[0].pixels, road[500:1900]
    )
    crackline("export", "survey", "--out", "out", "--config", "narrow.yaml", cwd=job)
    out = job / "out"
    cracks = rows_of(out / "cracks.csv")
    assert [row["image"] for row in cracks] == NAMES[:3]
    assert [row["start_m"] for row in cracks] == pytest.approx(
        [11999.75, 11999.3, 11998.7], abs=0.03
    )
    assert cracks[0]["utc"] == "2026-06-30T12:00:00Z"
    assert "data:image/jpeg" in (out / "report.html").read_text()
    assert sum(path.stat().st_size for path in (job / "survey").iterdir()) < road.size / 10
    mask = np.array(Image.open(job / "masks" / "q.png")) > 0
    assert np.array(Image.open(job / "images" / "q.png"))[mask].mean() < 60


def test_pictures_are_found_after_a_move_and_their_loss_is_told(surveyed, road, tmp_path):
    job, lines = surveyed[0], range(0, 700)
    alone = shutil.copytree(job / "survey", tmp_path / "far" / "alone")
    np.testing.assert_array_equal(picture(alone, lines)[0].pixels, road[:700])
    moved = job.rename(tmp_path / "moved")
    try:
        np.testing.assert_array_equal(picture(moved / "survey", lines)[0].pixels, road[:700])
        frame, lost = picture(alone, lines)
        assert [gap.lines for gap in frame.gaps] == [700]
        assert "q.png: cannot be found" in lost
        options = "--out", tmp_path / "out", "--config", moved / "narrow.yaml"
        assert "cannot be found" in crackline("export", alone, *options).stderr
        assert rows_of(tmp_path / "out" / "cracks.csv")[0]["image"] == "q.png"
        save(tmp_path / "far" / "images" / "q.png", sound_road(600, 1000))  # Another drive's.
        assert "has changed" in picture(alone, lines)[1]
    finally:
        moved.rename(job)


def test_two_cameras_make_one_lane_and_a_missing_half_is_unseen(surveyed, road, tmp_path):
    road, rows = np.vstack([road, sound_road(1800, 2000)]), ["image,right"]
    for n, frame in enumerate(np.split(road, 7)):
        save(tmp_path / "images" / f"l{n}.png", frame[:, :1050])
        save(tmp_path / "images" / f"r{n}.png", (frame[:, 950:] * 0.6).astype(np.uint8))
        rows.append(f"l{n}.png,r{n}.png")
    (tmp_path / "images" / "r5.png").unlink()
    cut_short = tmp_path / "images" / "l6.png"
    cut_short.write_bytes(cut_short.read_bytes()[:9000])
    (tmp_path / "index.csv").write_text("\n".join(rows))
    options = ["--index", "index.csv", "--overlap-mm", "100", "--survey", "survey"]
    summary = crackline_json("replay", "images", *options, cwd=tmp_path)
    assert summary["cracks"] == 3
    assert summary["crack_length_m"] == pytest.approx(surveyed[1]["crack_length_m"], rel=0.02)
    assert 2 * 0.95 * 0.6 <= summary["unseen_m2"] < 2 * 0.85
    out = exported(tmp_path / "survey")
    assert {row["cause"] for row in rows_of(out / "unseen.csv")} == {"missing"}
    images = [row["image"] for row in rows_of(out / "cracks.csv")]
    assert images[:2] == ["l0.png", "l1.png"]


@pytest.mark.parametrize(("overlap_mm", "warned"), [(400, False), (0, True), (480, True)])
def test_an_overlap_that_the_images_contradict_is_pointed_out(tmp_path, caplog, overlap_mm, warned):
    save(tmp_path / "l.png", sound_road(200, 500)[:, :300])
    save(tmp_path / "r.png", sound_road(200, 500)[:, 200:] // 2)
    opened(tmp_path, "left,right\nl.png,r.png", overlap_mm=overlap_mm)
    assert ("overlap by 400 mm" in caplog.text) == warned


@given(st.integers(0, 40), st.floats(0.4, 2))
def test_a_seam_shows_no_step_whatever_the_cameras_brightness(overlap_px, gain):
    halves = [np.full((8, 200), grey, np.uint8) for grey in (100, round(100 * gain))]
    lane = side_by_side(halves, (8, 400 - overlap_px), overlap_px)
    assert np.abs(np.diff(lane.astype(int))).max() <= 3


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Images of 8 m, at 4 mm a line."""
    folder = tmp_path_factory.mktemp("images")
    for n in range(12):
        save(folder / f"{n}.pgm", np.zeros((2000, 4), np.uint8))
    return folder


def opened(folder, text, **options):
    (folder / "index.csv").write_text(text)
    return IndexedSource(
        folder, IndexOptions(folder / "index.csv", **options), AS_STORED, Scale(4, 4)
    )


def listed(heading, cell, numbers=range(12)):
    return "\n".join([f"image,{heading}", *(f"{n}.pgm,{cell(n)}" for n in numbers)])


def position(metres):
    return "{1:.8f},{0:.8f}".format(*WGS84.fwd(8, 50, 0, metres))


def items(source, kind):
    return [item for item in source.items() if isinstance(item, kind)]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [("chainage", lambda n: 900 - 8 * n), ("lat,lon", lambda n: position(8 * n))],
)
def test_an_image_that_the_index_skips_is_a_gap(folder, heading, cell):
    source = opened(folder, listed(heading, cell, [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11]))
    assert [(gap.lines, gap.cause) for gap in items(source, Missing)] == [(2000, "missing")]
    assert source.strip.name_at(12_000) == "6.pgm"


def test_a_stray_or_repeated_position_makes_no_gap(folder):
    metres = [0, 0, 16, 16, 32, 900, 48, 48, 64, 64, 80, 80]
    source = opened(folder, listed("lat,lon", lambda n: position(metres[n])))
    assert (items(source, Missing), len(items(source, Fix))) == ([], 6)


def test_chainage_that_drifts_from_the_images_is_kept_as_posts(folder):
    source = opened(folder, listed("chainage", lambda n: 100 + 8 * n + 0.2 * max(n - 5, 0)))
    posts = [(post.line, post.detail) for post in items(source, Event)]
    assert posts[-1] == (22_000, "189.200 m")
    assert not items(opened(folder, listed("chainage ft", lambda n: round(8 * n / 0.3048))), Event)


@pytest.mark.parametrize(
    "time",
    [
        "2026-06-30T14:00:00+02:00",
        "6/30/2026 12:00 PM",
        "30/06/2026 12:00:00",
        "2026:06:30 12:00:00",
        "1782820800",
        "1782820800000",
        "20260630120000",
        "46203.5",
    ],
)
def test_a_time_is_read_in_any_usual_form(folder, time):
    (fix,) = items(opened(folder, f'image,lat,long,time\n0,50°30\'N,8.25 W,"{time}"'), Fix)
    assert (fix.utc_ns, fix.latitude, fix.longitude) == (NOON_NS, 50.5, -8.25)


def test_titles_totals_and_another_computers_paths_are_understood(folder):
    text = "Images\n\nNo;File name;Chainage\n;;(ft)\n1;D:\\van\\3.PGM;0\n2;1;26,25\n;Total;26,25\n"
    source = opened(folder, text)
    assert [source.strip.name_at(line) for line in (0, 2000, 4000)] == ["3.pgm", "1.pgm", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2", "no column is headed image"),
        ("image\n", "lists no images"),
        ("image\nx.png", "row 2 of .*x.png is not in"),
        ("image\n0.pgm\n1.pgm\n0.pgm", "row 4: 0.pgm is listed in row 2 too"),
        ("image,chainage\n0.pgm,0\n1.pgm,ten", "row 3: ten is not a chainage"),
        (listed("chainage", lambda n: 8 * n - 30 * (n == 4)), "row 6: its chainage turns back"),
        (listed("chainage", lambda n: 32 * n), "--mm-per-px, which would be 16"),
        (listed("chainage", lambda n: 0.008 * n), "any --unit"),
        ("image,lat,lon\n0.pgm,95,8", "row 2: 95 is not a latitude"),
        ("image,lat,lon\n0.pgm,50,", "row 2: it needs both"),
        ("image,time\n0.pgm,01/02/2026 10:00", "row 2: .* its day or its month first"),
        ("image,time\n0.pgm,2026-01-02 10:00 CST", "row 2: .* is not a time"),
        ("image,time\n0.pgm,10:00:02\n1.pgm,10:00:01", "row 3: its time is before row 2's"),
        ("image,right\n0.pgm,1.pgm", "give --overlap-mm"),
    ],
)
def test_a_bad_index_is_refused_with_its_row_and_cause(folder, text, message):
    with pytest.raises(CracklineError, match=f"index.csv: .*{message}"):
        opened(folder, text)


def test_a_gnss_log_is_matched_to_an_index_by_its_times(folder, tmp_path):
    (log := tmp_path / "log").write_text(nmea_track(30, start_s=0))
    source = opened(folder, listed("time", lambda n: f"2026-12-31T00:00:{10 + 0.32 * n:.2f}Z"))
    played, _ = Playback("max", gnss=log).items(source, Scale(4, 4), threading.Event())
    fixes = [item for item in played if isinstance(item, Fix)]
    assert [fix.utc_ns // 10**9 % 60 for fix in fixes] == [11, 12, 13]
