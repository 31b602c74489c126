"""Choosing cells, and handing them to the refiner in batches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crackline.detection.centrelines import tokens
from crackline.detection.inference import methods
from crackline.detection.inference.selection import grown, neighbours
from crackline_kernels import tiles as tile_kernels
from crackline_kernels.cpu import CpuDevice
from support.helpers import cracked_road, detector, inspect


def batches(grid, size):
    listed = np.argwhere(grid).astype(np.int32, order="C") + 1
    return [tuple(batch.T - 1) for batch in CpuDevice().batches(listed, size)]


def test_selection_spreads_from_a_seed_only_so_far():
    seeds, fair = np.zeros((2, 5, 20), bool)
    seeds[2, 0] = fair[2] = fair[0, 15] = True
    chosen = grown(seeds, fair, steps=4)
    assert chosen.sum(axis=1).tolist() == [0, 0, 5, 0, 0]


@given(st.integers(0, 999), st.floats(0, 0.7), st.integers(1, 60))
def test_batches_hold_each_tile_once_and_part_no_linked_ones(seed, share, size):
    tiles = np.random.default_rng(seed).random((12, 17)) < share
    seen, links = np.zeros(tiles.shape, int), 0
    for cells in batches(tiles, size):
        seen[cells] += 1
        links += np.count_nonzero(neighbours(cells, tiles.shape) < len(cells[0]))
    np.testing.assert_array_equal(seen, tiles)
    whole = np.count_nonzero(neighbours(np.nonzero(tiles), tiles.shape) < tiles.sum())
    assert links == whole


def test_only_a_patch_past_the_limit_is_cut(monkeypatch):
    monkeypatch.setattr(tile_kernels, "MOST_TILES", 25)
    tiles = np.zeros((9, 10), bool)
    tiles[0] = tiles[2] = tiles[4] = tiles[6:] = True
    assert [len(rows) for rows, _ in batches(tiles, 1000)] == [20, 10, 25, 5]


@pytest.mark.parametrize("change", ["one batch", "lists that are too short"])
def test_the_cracks_do_not_depend_on_how_tiles_are_listed(monkeypatch, change):
    grey = cracked_road(2000)
    expected = inspect(grey).fragments
    if change == "one batch":
        monkeypatch.setattr(CpuDevice, "batches", lambda _, listed, size: [listed][: len(listed)])
    else:
        monkeypatch.setattr(tokens, "ROOMS", range(20, 9999, 20))
        monkeypatch.setattr(methods, "FOLLOWED_GROWTH", 0.5)
    device = detector().workspace.device
    before, found = device.waits, inspect(grey).fragments
    assert (device.waits - before == 3) == (change == "one batch")
    assert len(found) == len(expected) > 2
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one.vertices, other.vertices)
