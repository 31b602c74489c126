"""Each CUDA kernel, through its launcher, gives exactly its CPU counterpart's result."""

import cv2
import numpy as np
import pytest

from crackline_kernels.imagery import GREY, SATURATED, TEXTURE, strip_sums

SHAPES = [(1, 1), (2, 257), (33, 31), (129, 515)]
rng = np.random.default_rng(0)


def grey(shape):
    return rng.integers(0, 256, shape, np.uint8)


def ints(values):
    return np.array(values, np.int32)


def empty_list(pixels):
    return np.zeros((pixels, 3), np.int32), ints([0])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("lag", [1, 3])
def test_strip_sums(same, shape, lag):
    raw, edges = grey(shape), ints([0, shape[1] // 5, shape[1]])
    raw[6::7] = raw[6 - lag :: 7][: len(raw[6::7])]
    sums, columns = np.zeros((3, shape[0], 2), np.int32), np.zeros(shape[1], np.int32)
    same("strip_sums", raw, edges, lag, 245, sums, columns)
    strip_sums(raw, edges, lag, 245, sums, columns)
    np.testing.assert_array_equal(columns, raw.sum(axis=0))
    np.testing.assert_array_equal(sums[GREY].sum(axis=1), raw.sum(axis=1))
    np.testing.assert_array_equal(sums[SATURATED].sum(axis=1), (raw > 245).sum(axis=1))
    assert not sums[TEXTURE, 6::7].any()


@pytest.mark.parametrize("shape", [(20, 3), (33, 31), (129, 515)])
def test_cell_changes(same, shape):
    raw, edges, lines = (
        grey(shape),
        ints([0, shape[1] // 3, shape[1]]),
        np.arange(0, shape[0] - 8, 3),
    )
    rows, sums = ints(np.c_[lines, lines // 32]), np.zeros((2, 3, 4, 2), np.int32)
    sums, wide = same("cell_changes", raw, rows, edges, 1, 2, sums), raw.astype(int)
    assert sums[0, 1].sum() == np.square(wide[lines, 2:] - wide[lines, :-2]).sum()
    assert sums[1, 2].sum() == np.square(wide[lines + 8] - wide[lines]).sum()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("down", "across"), [(4, 4), (1, 3), (16, 16)])
def test_bin_pixels(same, shape, down, across):
    raw, height, width = grey(shape), shape[0] // down, shape[1] // across
    binned = same("bin_pixels", raw, down, across, np.zeros((height, width), np.uint8))
    bins = raw[: height * down, : width * across].reshape(height, down, width, across)
    np.testing.assert_allclose(binned, bins.mean(axis=(1, 3)), atol=0.501)


@pytest.mark.parametrize("shape", SHAPES)
def test_column_sums(same, shape):
    raw, rows = grey(shape), np.arange(0, shape[0], 2, dtype=np.int32)
    sums = same("column_sums", raw, rows, np.zeros(shape[1], np.int32))
    np.testing.assert_array_equal(sums, raw[rows].sum(axis=0))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("pitch", [1, 0.37, 2])
def test_balance(same, shape, pitch):
    def taps(size):
        at = np.arange(-5, size + 5, pitch)
        below = np.floor(at)
        return np.float32(np.c_[below % size, (below + 1) % size, at - below])

    raw, gains = grey(shape), np.float32(rng.uniform(0.5, 2, shape[1]))
    rows, columns = taps(shape[0]), taps(shape[1])
    canvas = np.zeros((len(rows), len(columns)), np.uint8)
    canvas = same("balance", raw, np.full(shape[1], 7, np.float32), gains, rows, columns, canvas)
    same("balance", raw, 0 * gains, gains**0, rows, columns, np.zeros_like(canvas))
    if pitch == 1:
        np.testing.assert_allclose(
            canvas[5:-5, 5:-5], np.clip((raw - 7.0) * gains, 0, 255), atol=0.51
        )


@pytest.mark.parametrize("cells", [(1, 1), (3, 5), (2, 17)])
@pytest.mark.parametrize("darkest", [False, True])
def test_cell_moments(same, cells, darkest):
    canvas = grey((32 * cells[0], 32 * cells[1]))
    moments = same("cell_moments", canvas, darkest, np.zeros((*cells, 2), np.int32))
    corner = canvas[-32:, -32:].astype(int)
    if darkest:
        corner = corner.reshape(16, 2, 16, 2).min(axis=(1, 3)).repeat(4)
    assert moments[-1, -1].tolist() == [corner.sum(), (corner**2).sum()]


def test_block_histograms(same):
    origins = ints([[-68, 32], [0, 0], [101, 133]])
    counts = same("block_histograms", grey((160, 288)), origins, 200, np.zeros((3, 256), np.int32))
    assert counts.sum(axis=1).tolist() == [132 * 200, 160 * 200, 59 * 155]


@pytest.mark.parametrize(("step", "size"), [(1, (112, 112)), (1, (7, 33)), (2, (48, 41))])
@pytest.mark.parametrize("darkest", [False, True])
def test_cut_windows(same, step, size, darkest):
    contrast = np.float32(rng.uniform((100, 0.02), (150, 0.1), (3, 5, 2)))
    origins, windows = ints([[-56, 8], [0, 0], [41, 48]]), np.zeros((3, 1, *size), np.float32)
    windows = same("cut_windows", grey((96, 160)), contrast, origins, step, darkest, windows)
    assert (0.5 if darkest and step == 2 else 1) < windows.std() < 6


@pytest.mark.parametrize("cells", [(1, 1), (3, 5)])
def test_dark_plane(same, cells):
    canvas, half = grey((32 * cells[0], 32 * cells[1])), 16 * np.array(cells)
    contrast = np.float32(rng.uniform((40, 0.02), (150, 0.1), (*cells, 2)))
    image = same("dark_plane", canvas, contrast, 3, np.zeros(half + 6, np.uint8))
    plane = np.zeros((1, 1, *half), np.float32)
    plane = same("cut_windows", canvas, contrast, ints([[0, 0]]), 2, True, plane)
    np.testing.assert_array_equal(image, same("to_bytes", plane[0, 0], 3, np.zeros_like(image)))


def test_threshold_grey(same):
    canvas, origins = grey((160, 288)), ints([[-68, 32], [32, 32], [132, 132]])
    arguments = (canvas, origins, 100, np.float32([20, 0, 99.5]), *empty_list(30_000))
    tokens = same("threshold_grey", *arguments, listed=True)
    assert len(tokens) == (canvas[:32, 32:132] < 20).sum() + (canvas[132:, 132:232] < 99.5).sum()


@pytest.mark.parametrize("cells", [(1, 1), (3, 5), (9, 17)])
def test_local_contrast(same, cells):
    canvas = grey((32 * cells[0], 32 * cells[1])) // rng.integers(1, 99, 32 * cells[1], np.uint8)
    moments = same("cell_moments", canvas, True, np.zeros((*cells, 2), np.int32))
    assert same("local_contrast", moments, np.zeros((*cells, 2), np.float32)).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("stride", [1, 2])
def test_threshold_lines(same, shape, stride):
    plane = rng.random(shape, np.float32) ** 9
    arguments = (plane, stride, 0.5, 0.2, *empty_list(4 * plane.size))
    tokens = same("threshold_lines", *arguments, listed=True).reshape(-1, 3)
    enlarged = cv2.blur(plane.repeat(stride, 0).repeat(stride, 1), (2 * stride - 1,) * 2)
    np.testing.assert_array_equal(tokens[:, :2], np.argwhere(enlarged > 0.2))
    np.testing.assert_allclose(tokens[:, 2], (340 * enlarged[enlarged > 0.2]).clip(0, 255), atol=1)
