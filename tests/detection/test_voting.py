"""Tensor voting, against eigenvalues worked out directly."""

import numpy as np
import pytest

from crackline.core.road import Frame
from crackline.detection.centrelines.tokens import Tokens
from crackline.detection.centrelines.voting import (
    DIRECTIONS,
    UNIT,
    Voting,
    ball_field,
    stick_fields,
)
from crackline.detection.settings import PaperSettings
from crackline_kernels import voting
from crackline_kernels.cpu import CpuDevice
from support.helpers import detector, sound_road


@pytest.mark.parametrize("seed", range(5))
def test_ball_votes_give_the_eigenvector_and_eigenvalues(seed):
    rng = np.random.default_rng(seed)
    offsets = np.unique(rng.integers(1, 7, (6, 2)) * rng.choice([-1, 1], (6, 2)), axis=0)
    weights = np.zeros((64, 64), np.uint8)
    weights[tuple((32 + offsets).T)] = 255
    tensor = sum(np.exp(-(d @ d) / 49) * np.outer(d, d) / (d @ d) for d in offsets)
    (small, large), vectors = np.linalg.eigh(tensor)
    weights[32, 32], sticks, count = 255, np.zeros((1, 3), np.int32), np.zeros(1, np.int32)
    tiles = np.int32([[2, 2]])
    voting.ball_vote(weights, tiles, (0, 0, 16), ball_field(7), DIRECTIONS, sticks, count)
    angle = np.pi * sticks[0, 1] / DIRECTIONS
    assert abs(vectors[:, 1] @ [np.sin(angle), np.cos(angle)]) > 0.995
    assert sticks[0, 2] == pytest.approx(255 * (large - small) / (large + small), abs=1.5)


@pytest.mark.parametrize("direction", [0, 5, 8, 16, 27])
def test_a_stick_votes_along_itself(direction):
    down, across, a, b = stick_fields(15)[direction].T
    angle, strength = np.pi * direction / DIRECTIONS, np.hypot(a, b)
    along = np.abs(down * np.sin(angle) + across * np.cos(angle))
    aside = np.abs(down * np.cos(angle) - across * np.sin(angle))
    assert (aside <= along + 1e-6)[strength > 0].all()
    assert strength[aside < 0.5].sum() == pytest.approx(UNIT, rel=0.3)


def test_voting_bridges_a_dashed_line_and_ignores_scattered_tokens():
    canvas = detector().balance(Frame(0, 256, sound_road(256, 256)))
    dashes = [(160, x, 255) for x in range(60, 260) if x % 30 < 20]
    scattered = [(y, x, 255) for y in range(40, 120, 13) for x in range(40, 280, 17)]
    tokens, points = Tokens(canvas, 0), np.int32(dashes + scattered)
    tokens.paint(points, np.int32([len(points)]))
    tiles, settings = (
        tokens.listed(tokens.tiles),
        PaperSettings(ball_sigma_mm=7, stick_sigma_mm=15, min_saliency=0.3),
    )
    tile, *place = np.nonzero(Voting(CpuDevice(), settings, 1).marks(tokens, tiles, 256))
    ridges = 16 * tiles[tile] + np.transpose(place)
    assert set(ridges[:, 0]) == {160}
    assert set(ridges[:, 1]) >= set(range(60, 260))
