"""Into and out of the bytes that `layers` works in."""

import numpy as np

from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

ZERO = 128  # The byte that stands for 0 in every input.
PLANE_STEPS, PAIR_STEPS = 60.0, 32.0  # To a unit of the selector's input, and of the refiner's.
# The refiner's first plane shows only this range of contrasts, and its second shows all, faintly.
DARKS_FROM, DARKS_TO, FAINT_SHARE = -2.2, -0.3, 0.3


@compiled
def byte(value: np.float32, steps: float) -> np.uint8:
    coded = value * np.float32(steps) + np.float32(ZERO + 0.5)
    return np.uint8(np.int32(min(max(coded, np.float32(0)), np.float32(255))))


@compiled
def to_bytes(plane: Array, rim: int, image: Array) -> None:
    """Fill what is inside the rim of `image` with the selector's input."""
    for y in range(len(plane)):
        line, out = plane[y], image[rim + y, rim:]
        for x in range(len(line)):
            out[x] = byte(line[x], PLANE_STEPS)


@compiled
def dark_pairs(windows: Array, pairs: Array) -> None:
    """Give each pixel the refiner's two channels. Both arrays are flat."""
    low, high, both = np.float32(DARKS_FROM), np.float32(DARKS_TO), pairs.view(np.uint16)
    for n in range(len(windows)):
        dark = byte(min(max(windows[n], low), high) - high, 2 * PAIR_STEPS)
        both[n] = dark + 256 * byte(windows[n], FAINT_SHARE * PAIR_STEPS)


@compiled
def probabilities(logits: Array, step: int, picks: Array, sigmoid: Array, out: Array) -> None:
    """Fill `out[plane, row, n]` from the logit at `picks[plane, n]` past `row` steps.

    `sigmoid` is indexed by a logit's byte.
    """
    for row in range(out.shape[1]):
        line = logits[row * step :]
        for plane in range(len(out)):
            for n in range(out.shape[2]):
                out[plane, row, n] = sigmoid[line[np.uint32(picks[plane, n])]]


@compiled
def split_joints(lines: Array, joints: Array) -> None:
    """Move the share of `lines[0]` that is joint into `lines[2]`. `joints` is 4 times coarser."""
    for y in range(lines.shape[1]):
        shares, cracks, out = joints[y // 4], lines[0, y], lines[2, y]
        for x in range(len(out)):
            out[x] = cracks[x] * shares[np.uint64(x) >> np.uint64(2)]
            cracks[x] -= out[x]
