"""Helpers and compiled loops, against one process and against libraries that do the same."""

import csv
import io
import json
import os
import signal
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import psutil
import pytest
import shapely
from scipy.sparse import coo_array, csgraph

from big_survey import write_big_survey
from crackline.compare.comparison import compare
from crackline.core.errors import CracklineError
from crackline.core.helpers import mapped
from crackline.export.layers import Layer
from crackline.export.shapes import Shapes
from crackline.export.writers import Writer, as_text
from crackline.gnss.odometer import WGS84
from crackline.rating import sharing
from crackline.rating.holes import Holes
from crackline.rating.neighbours import components
from crackline.survey import database
from crackline.survey.positions import Track
from support.made_surveys import exported, opened

needs_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    return write_big_survey(tmp_path_factory.mktemp("long") / "s", 0.45)


@needs_cores
def test_helpers_give_the_results_of_one_process(survey, monkeypatch):
    def results():
        files = {p.name: p.read_bytes() for p in exported(survey).glob("*.[ch]*")}
        with opened(survey) as a, opened(survey) as b:
            return sharing.is_shared(a), files, compare(a, b, None, lambda _: None).b.crack_m

    alone, files, crack_m = results()
    monkeypatch.setattr(sharing, "MIN_CHUNKS", 2)
    monkeypatch.setattr("crackline.export.lists.BATCH_ROWS", 300)
    shared, shared_files, shared_m = results()
    assert (alone, shared, "cracks.csv" in files) == (False, True, True)
    assert shared_files == files
    assert np.array_equal(shared_m, crack_m)


def test_a_survey_that_can_still_be_written_is_not_shared(tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "MIN_CHUNKS", 1)
    live = write_big_survey(tmp_path / "s", 0.01)
    with closing(sqlite3.connect(live / database.FILE_NAME)) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        with opened(live) as run:
            assert not sharing.is_shared(run)


@needs_cores
def test_damage_that_helpers_find_is_still_refused(survey, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "CHECKED_APART_BYTES", 0)
    (damaged := tmp_path / database.FILE_NAME).write_bytes((survey / damaged.name).read_bytes())
    with closing(sqlite3.connect(damaged)) as connection, connection:
        connection.execute("UPDATE fragments SET crack_id = 1")
    with database.checked_meanwhile([survey, tmp_path]):
        database._found_sound.clear()
    assert list(database._found_sound) == [survey / damaged.name]
    with pytest.raises(CracklineError, match="is damaged"), opened(tmp_path):
        pass


@pytest.mark.parametrize(
    ("fail", "error"),
    [
        (lambda: 1 / 0, ZeroDivisionError),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), CracklineError),
    ],
)
def test_a_helpers_failure_is_raised_and_no_helper_is_left(fail, error):
    before = psutil.Process().children()
    with mapped(lambda n: fail() if n == 3 else n, range(9), forked=True) as results:
        assert [next(results) for _ in range(3)] == [0, 1, 2]
        with pytest.raises(error):
            next(results)
    assert psutil.Process().children() == before


@pytest.mark.parametrize("seed", range(10))
def test_holes_and_components_are_those_of_opencv_and_scipy(seed):
    rng = np.random.default_rng(seed)
    picture = np.pad(np.uint8(rng.random((40, 30)) < seed / 12), 1)
    _, _, sizes, _ = cv2.connectedComponentsWithStats(1 - picture, connectivity=4)
    holes = Holes.of(picture)
    boxes = np.vstack([holes.corners[::-1], holes.sizes[::-1]]).T
    assert sorted(boxes.tolist()) == sorted(sizes[2:, :4].tolist())
    assert len(holes.pixels(holes.sized(0, 99))) == sizes[2:, 4].sum()
    pairs = rng.integers(60, size=(2, 8 * seed))
    links = coo_array((np.ones(8 * seed), pairs), shape=(60, 60))
    assert np.array_equal(components(60, *pairs), csgraph.connected_components(links, False)[1])


@pytest.mark.parametrize("start", [(8, 50), (179.999, -70), (-100, 0), (30, 89.999)])
def test_places_on_a_long_leg_are_within_a_millimetre_of_the_geodesic(start):
    along_m = np.linspace(0, 1000, 11)
    east, north, _ = WGS84.fwd(*np.transpose([(*start, 50)] * 11), along_m)
    track = Track(along_m[[0, -1]], north[[0, -1]], east[[0, -1]], np.ones(2), np.zeros(2))
    latitude, longitude = track.locate(along_m, 0 * along_m, 0, 0).T[:2]
    assert WGS84.inv(east, north, longitude, latitude)[2].max() < 0.001
    assert np.abs(longitude).max() <= 180


def test_lines_are_encoded_as_shapely_encodes_them():
    degrees = np.random.default_rng(0).uniform(-1, 1, (40, 2)) ** 5 * 180
    degrees[:3] = (-180, 0), (100, -0.5), (10, 99.999999999)
    line = np.arange(40) // 4
    parts = shapely.linestrings(degrees.round(8) + 0.0, indices=line)
    whole = np.full(7, None)
    shapely.multilinestrings(parts, indices=np.arange(10) // 3 * 2, out=whole)
    ours, theirs = Shapes.of_lines(degrees, line, line // 3 * 2, 7), Shapes.of(whole)
    assert ours.wkb.tolist() == theirs.wkb.tolist()
    for one, other in zip(ours.geojson, theirs.geojson, strict=True):
        assert json.loads(one or "null") == json.loads(other or "null")


def test_csv_is_as_the_standard_library_writes_it(tmp_path):
    texts = ["", "a,b", 'say "]\n["', "=1+1", "null", " \r", "back\\slash"]
    numbers = np.array([np.nan, 0, -1.5, 12345678.25, 0.01, 3, np.inf])
    Writer(tmp_path, "metric").append(Layer("t", {"text": np.array(texts, object), "n": numbers}))
    cells = [number if np.isfinite(number) else None for number in numbers.tolist()]
    rows = [("text", "n"), *zip(map(as_text, texts), cells, strict=True)]
    csv.writer(expected := io.StringIO()).writerows(rows)
    assert (tmp_path / "t.csv").read_bytes().decode() == expected.getvalue()
