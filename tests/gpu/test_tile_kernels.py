"""The kernels between the networks and the tracer give exactly their CPU counterparts' results."""

import cv2
import numpy as np
import pytest

from crackline.detection.centrelines.voting import DIRECTIONS, ball_field, stick_runs
from crackline.detection.inference.selection import widened
from crackline_kernels.cuda import CudaDevice
from crackline_kernels.tiles import CONTEXT, WANTED

SHAPE, GRID, ROAD = (160, 208), (10, 12), (35, 120, 32, 150)
ON_ROAD = np.pad(np.ones((6, 8), bool), 2)
ROWS, COLUMNS = np.zeros(160, np.uint8), np.zeros(192, np.uint8)
ROWS[38:60] = ROWS[70:117] = COLUMNS[35:90] = COLUMNS[93:147] = 1
CLEAR = np.pad(np.outer(ROWS, COLUMNS), ((0, 0), (0, 16))) > 0
rng = np.random.default_rng(0)


def some(share):
    return (rng.random(GRID) < share) & ON_ROAD


def listed(grid):
    return np.argwhere(grid).astype(np.int32, order="C")


def counter(count=0):
    return np.int32([count])


def tiles_near(pixels, reach_px):
    near = cv2.dilate(np.uint8(pixels[:, :192]), np.ones((2 * reach_px + 1,) * 2, np.uint8))
    return near.reshape(10, 16, 12, 16).any(axis=(1, 3))


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_list_tiles(same, share):
    grid, room = some(share), np.zeros((48, 2), np.int32)
    found = same("list_tiles", np.uint8(grid), room, counter(), listed=True)
    assert found.tolist() == listed(grid).tolist()
    assert same("list_tiles", np.uint8(grid), room[:0], counter()) == grid.sum()


def test_link_tiles(same):
    tiles, numbers = rng.permutation(listed(some(0.6))), np.zeros(GRID, np.int32)
    links = same("link_tiles", tiles, 4, numbers, 0 * tiles, np.zeros((len(tiles), 9), np.int32))
    places = {tuple(tile): n for n, tile in enumerate(tiles)}
    steps = np.argwhere(np.ones((3, 3))) - 1
    assert links.tolist() == [[places.get(tuple(t + s), len(tiles)) for s in steps] for t in tiles]


def test_padding_links_to_itself_alone(cuda):
    device = CudaDevice()
    with device.active():
        grid = device.upload(np.uint8(ON_ROAD))
        tiles = device.listed(grid, 50, device.zeros((1,), np.int32))
        origins, links = (device.empty((50, size), np.int32) for size in (2, 9))
        device.link_tiles(tiles, 4, device.zeros(GRID, np.int32), origins, links)
        origins, links = device.download(origins), device.download(links)
    assert links[-1].tolist() == [50] * 4 + [49] + [50] * 4
    assert not np.isin(links[:48], (48, 49)).any()
    assert origins.min() == 0


@pytest.mark.parametrize("share", [0, 0.1, 0.5])
def test_follow(same, share):
    leads, done = some(share), some(0.5)
    roles = same("follow", np.uint8(leads), np.uint8(done), ROAD, np.ones(GRID, np.uint8))
    wanted = widened(leads & ~done) & ON_ROAD
    np.testing.assert_array_equal(roles == WANTED, wanted)
    np.testing.assert_array_equal(roles == CONTEXT, widened(wanted, 2) & done & ~wanted)


@pytest.mark.parametrize("count", [0, 3, 700])
def test_paint_tokens(same, count):
    places = np.unravel_index(rng.choice(160 * 192, 700, replace=False), (160, 192))
    tokens, painted = np.int32(np.column_stack([*places, places[0] + 1])), np.zeros(SHAPE, bool)
    blank = np.zeros(SHAPE, np.uint8), np.zeros(GRID, np.uint8)
    near = same("paint_tokens", tokens, counter(count), ROWS, COLUMNS, ROAD, *blank)
    painted[tuple(tokens[:count, :2].T)] = True
    np.testing.assert_array_equal(near, tiles_near(painted & CLEAR, 17) & ON_ROAD)


@pytest.mark.parametrize("lead_weight", [115, 253])
def test_paint_evidence(same, lead_weight):
    roles, evidence = np.uint8(rng.integers(0, 3, GRID) * ON_ROAD), rng.random(SHAPE, np.float32)
    by_tile = evidence[:, :192].reshape(10, 16, 12, 16).swapaxes(1, 2)[roles > 0][:, None]
    blank = np.ones(SHAPE, np.uint8), np.zeros(GRID, np.uint8), np.zeros(GRID, np.uint8)
    leads = same(
        "paint_evidence", by_tile, listed(roles), roles, ROWS, COLUMNS, 0.3, lead_weight, *blank
    )
    wanted = np.pad(np.kron(roles == WANTED, np.ones((16, 16), bool)), ((0, 0), (0, 16)))
    strong = wanted & CLEAR & (254 * evidence + 1 >= lead_weight)
    np.testing.assert_array_equal(leads, tiles_near(strong, 3))


@pytest.mark.parametrize("least_px", [0, 8, 30, 500])
@pytest.mark.parametrize("blur_px", [1, 3])
def test_remove_specks(same, least_px, blur_px):
    mask = np.uint8(cv2.blur(rng.random(SHAPE), (blur_px,) * 2) > 0.5 + 0.1 / blur_px) * CLEAR
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(mask)
    weights = mask * rng.integers(1, 256, SHAPE, np.uint8)
    kept = same("remove_specks", listed(ON_ROAD), least_px, weights)
    np.testing.assert_array_equal(kept, weights * (sizes[:, 4] >= least_px)[labels])


@pytest.mark.parametrize(("share", "grid"), [(0, (0, 0, 1)), (0.03, (0, 0, 1)), (0.2, (2, 1, 3))])
def test_voting(same, share, grid):
    weights = rng.integers(1, 256, SHAPE, np.uint8) * (rng.random(SHAPE) < share) * CLEAR
    tiles, (top, left, stride) = listed(ON_ROAD), grid
    room, field = np.zeros((48 * (-16 // stride) ** 2, 3), np.int32), ball_field(12 / stride)
    sticks = same(
        "ball_vote", weights, tiles, grid, field, DIRECTIONS, room, counter(), listed=True
    )
    sticks = np.int32(sticks).reshape(-1, 3)
    assert len(sticks) == np.count_nonzero(weights[top::stride, left::stride])
    votes = same("clear_tiles", tiles, np.ones((*SHAPE, 2), np.int32))
    assert np.count_nonzero(votes == 0) == 2 * 98 * 130
    votes = same("stick_vote", sticks, counter(len(sticks)), stick_runs(20), votes)
    marks = same(
        "take_marks", votes, tiles, ROAD, 500, 128, weights, np.ones((48, 16, 16), np.uint8)
    )
    assert np.count_nonzero(marks >= 128) == np.count_nonzero(weights >= 128)
    assert (marks == 1).any() == (share > 0)
