"""Morphology and tracing, against OpenCV and geometry."""

from dataclasses import astuple, replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crackline.core.road import path_length
from crackline.detection.centrelines import thinning
from crackline.detection.centrelines.tokens import Marks
from crackline.detection.centrelines.tracing import Tracer, disc
from crackline.detection.measuring.fragments import clip_to_rows
from crackline.detection.settings import RefinedSettings
from support import helpers  # noqa: F401  (seeds Hypothesis)

SIDE = 256


def blobs(seed):
    mask = np.zeros((SIDE, SIDE), np.uint8)
    noise = np.random.default_rng(seed).random((60, 60))
    mask[40:100, 40:100] = cv2.blur(noise, (seed % 4 + 1,) * 2) > 0.53
    return mask


def marks_of(mask):
    weights = 255 * mask.reshape(SIDE // 16, 16, -1, 16).swapaxes(1, 2)
    marked = weights.any(axis=(2, 3))
    return Marks(np.argwhere(marked).astype(np.int32, order="C"), weights[marked])


def pasted(mask):
    canvas, planes = np.zeros(SIDE**2, np.uint8), np.zeros((thinning.PLANES, SIDE**2 // 64), int)
    return canvas, SIDE, planes, thinning.paste(canvas, SIDE, planes, *marks_of(mask))


def topology(mask):
    return cv2.connectedComponents(mask)[0], cv2.connectedComponents(1 - mask, connectivity=4)[0]


@given(st.integers(0, 10_000))
def test_thinning_keeps_pieces_and_holes(seed):
    mask = blobs(seed)
    canvas, *rest = pasted(mask)
    left = thinning.thin(canvas, *rest)
    assert topology(canvas.reshape(SIDE, SIDE) // 255) == topology(mask)
    assert sorted(left) == np.flatnonzero(canvas).tolist()
    for y, x in np.argwhere(canvas.reshape(SIDE, SIDE))[
        ::9
    ]:  # Nothing more can go, but for the ends.
        around = canvas.reshape(SIDE, SIDE)[y - 1 : y + 2, x - 1 : x + 2] // 255
        around[1, 1] = 0
        enclosed = around.flat[1::2].all()
        assert around.sum() < 2 or enclosed or cv2.connectedComponents(around)[0] > 2


@given(st.integers(0, 10_000), st.floats(0, 6))
def test_closing_matches_opencv(seed, radius_px):
    mask, round_ = blobs(seed), np.hypot(*np.mgrid[-6:7, -6:7]) <= radius_px + 0.5
    canvas, *rest = pasted(mask)
    thinning.close(canvas, *rest, disc(radius_px))
    expected = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.uint8(round_))
    np.testing.assert_array_equal(canvas.reshape(SIDE, SIDE), expected + 254 * mask)


@given(st.integers(0, 10_000))
def test_tracing_ignores_the_order_of_tiles_and_what_came_before(seed):
    marks, tracer = marks_of(blobs(seed)), Tracer(RefinedSettings(), 0)
    backwards = Marks(*(each[::-1].copy() for each in marks))
    first, second = (tracer.centrelines(each, (SIDE, SIDE)) for each in (marks, backwards))
    np.testing.assert_equal(astuple(first), astuple(second))


@pytest.mark.parametrize("degrees", range(0, 180, 7))
def test_a_digital_line_has_its_true_length(degrees):
    half = np.rint(100 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]))
    mask = np.zeros((SIDE, SIDE), np.uint8)
    cv2.line(mask, np.int32(128 - half).tolist(), np.int32(128 + half).tolist(), 1)
    paths = Tracer(RefinedSettings(), 0).centrelines(marks_of(mask), mask.shape)
    assert paths.lengths().item() == pytest.approx(2 * np.hypot(*half), rel=0.005)


def test_twigs_and_short_pieces_go():
    mask = np.zeros((SIDE, SIDE), np.uint8)
    mask[100, 50:200] = mask[92:100, 120] = mask[150, 50:89] = 1
    settings = replace(RefinedSettings(), min_length_mm=40)
    paths = Tracer(settings, 0).centrelines(marks_of(mask), mask.shape)
    assert paths.lengths().item() == pytest.approx(149, abs=1)


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 29)), min_size=2, max_size=12))
def test_clipping_shares_out_the_whole_length(vertices):
    line = np.array(vertices, float)
    parts = [part for start in (0, 10, 20) for part in clip_to_rows(line, start, start + 10)]
    assert sum(map(path_length, parts)) == pytest.approx(path_length(line))
