"""Prints a layer's result for the largest inputs and weights, on the processor Numba is told of."""

import sys

import numpy as np

from crackline_kernels.layers import layer


def one_layer():
    rng = np.random.default_rng(0)
    source = rng.choice(np.uint8([0, 3, 130, 255]), (11, 8))
    pairs = np.int8([[64, 64], [-64, -64], [127, 1], [-127, 127], [5, -9]])
    weights = rng.choice(pairs, (2, 48, 2)).reshape(2, -1).view(np.int32)
    starts, offsets = np.arange(11, dtype=np.int32)[:, None], np.int32([0, 4])
    terms = np.full(48, 60_000, np.int32), np.full(48, 1 / 512, np.float32)
    skip, out = rng.integers(0, 256, (2, 11 * 48), np.uint8)
    layer(
        source.ravel(), starts, offsets, weights, *terms, skip, out, (1, 0, 0, 8, 0, 0), 9.0, 0.25
    )
    return out


if __name__ == "__main__":
    sys.stdout.buffer.write(one_layer().tobytes())
