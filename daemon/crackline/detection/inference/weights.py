"""The weights of an ONNX file, and their rounding to the bytes that our own kernels multiply."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx

from crackline.core.errors import CracklineError
from crackline_kernels.array import Array
from crackline_kernels.layers import MOST_WEIGHT
from crackline_kernels.vectors import LANES


@dataclass(frozen=True)
class Weights:
    factors: Array  # By output, row, column and input. A dense layer has one row and one column.
    biases: Array
    stride: int
    dilation: int
    padding: int

    @property
    def form(self) -> tuple[int, ...]:
        return (*self.factors.shape, self.stride, self.dilation, self.padding)

    def paired(self) -> "Weights":
        """Return a layer that computes two adjacent places at once, to fill a vector."""
        pads = (0, self.stride), (self.stride, 0)
        both = [np.pad(self.factors, ((0, 0), (0, 0), pad, (0, 0))) for pad in pads]
        return replace(self, factors=np.concatenate(both), biases=np.tile(self.biases, 2))

    def padded(self) -> "Weights":
        """Add zeros, so that the outputs fill vectors, and each row of inputs fills fours."""
        outputs, _, columns, inputs = self.factors.shape
        spare, wider = (0, -outputs % LANES), (0, -(columns * inputs) % 4 // inputs)
        factors = np.pad(self.factors, (spare, (0, 0), wider, (0, 0)))
        return replace(self, factors=factors, biases=np.pad(self.biases, spare))

    def rounded(self, least_step: float) -> tuple[Array, Array]:
        """Return whole numbers by output and input, and what 1 stands for in each output."""
        factors = self.factors.reshape(len(self.biases), -1)
        pairs = factors.reshape(len(factors), -1, 2)
        largest = np.maximum(np.abs(pairs.sum(axis=2)).max(axis=1), np.abs(factors).max(axis=1))
        steps = np.maximum(largest / MOST_WEIGHT, least_step)
        # Each error is carried into the next weight for that channel, so that on even road the
        # errors cancel. Else they would shift the probabilities of whole areas.
        by_channel = self.factors.transpose(0, 3, 1, 2)
        totals = np.rint(by_channel.reshape(factors.shape).cumsum(axis=1) / steps[:, None])
        whole = np.diff(totals, prepend=0).reshape(by_channel.shape).transpose(0, 2, 3, 1)
        return whole.reshape(factors.shape), steps


def read_weights(path: Path) -> dict[str, Weights]:
    """Return the convolutions and dense layers, by the name of the module that they came from."""
    try:
        graph = onnx.load(path).graph
    except Exception as error:  # Protobuf's errors share no narrower base with the system's.
        raise CracklineError(f"{path} cannot be loaded: {error}") from error
    stored, found = {each.name: each for each in graph.initializer}, {}
    for node in graph.node:
        tensors = [stored[name] for name in node.input[1:] if name in stored]
        if node.op_type in ("Conv", "Gemm") and len(tensors) == 2:
            factors, biases = (onnx.numpy_helper.to_array(each).astype(float) for each in tensors)
            if not (np.isfinite(factors).all() and np.isfinite(biases).all()):
                raise CracklineError(f"{path} cannot be loaded: some weights are not numbers")
            steps = {each.name: each.ints[0] for each in node.attribute if each.ints}
            found[node.name.removeprefix("/network/").rpartition("/")[0]] = Weights(
                factors.transpose(0, 2, 3, 1) if factors.ndim == 4 else factors[:, None, None],
                biases,
                steps.get("strides", 1),
                steps.get("dilations", 1),
                steps.get("pads", 0),
            )
    return found
