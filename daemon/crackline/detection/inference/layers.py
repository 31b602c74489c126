"""A network's layers, on features of 8 bits.

A layer fits its bytes to the range of the first results that it gives, so each network begins by
reading the picture in `ranging`. A result is valid until its layer runs again.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crackline.detection.inference.weights import Weights
from crackline_kernels.array import Array, DeviceArray
from crackline_kernels.layers import Walk
from crackline_kernels.vectors import LANES
from crackline_kernels.workspace import Device, Workspace

RIM = 3  # Zeros around an image, as far as the most dilated layer reads.
# Road may excite a layer more than that picture does, the more so where it gives few places.
# So the range has room to spare, and is twice what was seen if that was at so few places.
DOUBLED_AT_PLACES = 64
LEAST_SCALE = 2**-16  # Of a byte, to a unit of a sum. Any finer, a bias could overflow.


class Coding(NamedTuple):
    """A byte stands for (byte - zero) * step."""

    step: float
    zero: int

    @classmethod
    def spanning(cls, least: float, most: float) -> "Coding":
        step = (most - least) / 255
        return cls(step, round(-least / step))


LOGITS = Coding(1 / 16, 128)
_WIDEST = Coding(8.0, 128)


class Features(NamedTuple):
    values: DeviceArray
    coding: Coding


def _fitted(device: Device, run: Callable[[Coding], Features], places: int) -> Coding:
    """Close in on the range of a layer's results, from one that is far too wide."""

    def span(coding: Coding) -> tuple[float, float]:
        values = device.download(run(coding).values)
        least, most = min(int(values.min()), coding.zero), max(int(values.max()), coding.zero)
        return (least - coding.zero) * coding.step, (most + 1 - coding.zero) * coding.step

    least, most = span(_WIDEST)
    least, most = span(Coding.spanning(least - _WIDEST.step, most))
    spare = 1 + DOUBLED_AT_PLACES / places
    return Coding.spanning(spare * least, spare * most)


class Images:
    """Keeps an image of features from frame to frame: (row, column, channel) in a rim of zeros."""

    def __init__(self, device: Device) -> None:
        self._workspace, self._form = Workspace(device), (0, 0, 0)
        self._height = self._most_height = 0

    def of(self, height: int, width: int, channels: int, coding: Coding) -> Features:
        shape, form = (height + 2 * RIM, width + 2 * RIM, channels), (width, channels, coding.zero)
        image = self._workspace.array("image", shape, np.uint8, blank=False)
        if form != self._form or height > self._most_height:
            image.fill(coding.zero)
            self._form, self._most_height = form, height
        elif height != self._height:
            image[-RIM:].fill(coding.zero)
        self._height = height
        return Features(image, coding)


class _Layer:
    def __init__(
        self, device: Device, weights: Weights, relu: bool, coding: Coding | None = None
    ) -> None:
        self._device, self._weights, self._relu = device, weights.padded(), relu
        self._outputs, self._coding = len(self._weights.biases), coding
        self._rounded_for: Coding | None = None

    def _offsets(self, width: int) -> DeviceArray:
        """Return where each four inputs are, from the first, in an image this wide."""
        weights = self._weights
        down, across, channel = np.indices(weights.factors.shape[1:]).reshape(3, -1)[:, ::4]
        places = (down * width + across) * weights.dilation
        return self._device.upload((places * weights.factors.shape[3] + channel).astype(np.int32))

    def _round(self, source: Coding, skip: Coding, out: Coding) -> None:
        whole, steps = self._weights.rounded(LEAST_SCALE * out.step / source.step)
        scales, skip_gain = steps * source.step / out.step, skip.step / out.step
        zero = out.zero - skip.zero * skip_gain + 0.5  # The kernels round down.
        biases = (self._weights.biases / out.step + zero) / scales - source.zero * whole.sum(axis=1)
        upload, quads = self._device.upload, whole.astype(np.int8).view(np.int32).T
        terms = upload(np.rint(biases).astype(np.int32)), upload(scales.astype(np.float32))
        self._factors = (upload(quads), *terms)
        self._levels, self._rounded_for = (zero if self._relu else -np.inf, skip_gain), out

    def _run(
        self,
        source: Features,
        tables: tuple[DeviceArray, DeviceArray],
        walk: Walk,
        skip: Features | None,
        room: Callable[[Coding], Features],
    ) -> Features:
        def run(coding: Coding) -> Features:
            if coding != self._rounded_for:
                self._round(source.coding, skip.coding if skip else Coding(0, 0), coding)
            out = room(coding)
            read, written = source.values.reshape((-1,)), out.values.reshape((-1,))
            added = skip.values.reshape((-1,)) if skip else written[:0]
            self._device.layer(read, *tables, *self._factors, added, written, walk, *self._levels)
            return out

        self._coding = self._coding or _fitted(self._device, run, walk[0] * len(tables[0]))
        return run(self._coding)


class Convolution(_Layer):
    def __init__(
        self, device: Device, weights: Weights, relu: bool = True, coding: Coding | None = None
    ) -> None:
        self._together = 2 if 2 * len(weights.biases) == LANES and relu else 1
        super().__init__(device, weights.paired() if self._together == 2 else weights, relu, coding)
        self._images, self._width = Images(device), 0

    def __call__(self, image: Features, skip: Features | None = None) -> Features:
        stride, (high, wide, inputs) = self._weights.stride, image.values.shape
        height, width = (high - 2 * RIM) // stride, (wide - 2 * RIM) // stride
        if width != self._width:
            starts = stride * np.arange(0, width, self._together, dtype=np.int32)[:, None]
            self._tables, self._width = (self._device.upload(starts), self._offsets(wide)), width
        channels = self._outputs // self._together
        first, row = (RIM - self._weights.padding) * (wide + 1), (width + 2 * RIM) * channels
        walk = (height, first * inputs, stride * wide * inputs, inputs, RIM * (row + channels), row)
        room = partial(self._images.of, height, width, channels)
        return self._run(image, self._tables, walk, skip, room)


class Sum:
    """Adds each place of a coarse image to four of a fine one."""

    def __init__(self, device: Device, relu: bool = False) -> None:
        self._device, self._relu, self._images = device, relu, Images(device)
        self._coding: Coding | None = None

    def __call__(self, fine: Features, coarse: Features) -> Features:
        high, wide, channels = fine.values.shape
        height, width = high - 2 * RIM, wide - 2 * RIM

        def run(coding: Coding) -> Features:
            out = self._images.of(height, width, channels, coding)
            if not self._coding:
                steps, zeros = np.transpose([fine.coding, coarse.coding])
                gains = steps / coding.step
                terms = np.append(gains, coding.zero + 0.5 - (gains * zeros).sum())
                self._terms = self._device.upload(terms.astype(np.float32))
            self._device.add_enlarged(fine.values, coarse.values, RIM, self._terms, out.values)
            return out

        if not self._coding:
            step, zero = _fitted(self._device, run, height * width)
            # No byte is less than 0, which is all that a rectifier needs.
            out = run(Coding(step * (1 - zero / 255), 0) if self._relu else Coding(step, zero))
            self._coding = out.coding
        return run(self._coding)


class _ListLayer(_Layer):
    """It works on a list of places."""

    def __init__(
        self, device: Device, weights: Weights, relu: bool, coding: Coding | None = None
    ) -> None:
        super().__init__(device, weights, relu, coding)
        self._workspace = Workspace(device)

    def _list(self, size: int, coding: Coding) -> Features:
        """Return room for a list. The zeros after it stand for any neighbour that is absent."""
        room = self._workspace.array("list", (size + self._outputs,), np.uint8)
        room[size:].fill(coding.zero)
        return Features(room[:size], coding)


class TileConvolution(_ListLayer):
    """An unpadded convolution of each square tile, at the listed (row, column) of its result."""

    def __init__(self, device: Device, weights: Weights, side: int, places: Array) -> None:
        super().__init__(device, weights, relu=True)
        starts = (weights.stride * places @ (side, 1)).astype(np.int32)[:, None]
        self._tables = device.upload(starts), self._offsets(side)
        self._inputs = weights.factors.shape[3]
        self._steps = side**2 * self._inputs, len(places) * self._outputs

    def __call__(self, tiles: Features) -> Features:
        read, written = self._steps
        count = tiles.values.size // read
        walk = (count, 0, read, self._inputs, 0, written)
        return self._run(tiles, self._tables, walk, None, partial(self._list, count * written))


class Dense(_ListLayer):
    def __init__(
        self, device: Device, weights: Weights, relu: bool = True, coding: Coding | None = None
    ) -> None:
        super().__init__(device, weights, relu, coding)
        self._quad_offsets, self._inputs = self._offsets(1), weights.factors.shape[3]
        self._starts = device.zeros((0, 1), np.int32)

    def __call__(self, features: Features, skip: Features | None = None) -> Features:
        count = features.values.size // self._inputs
        if count > len(self._starts):
            self._starts = self._device.upload(np.arange(2 * count, dtype=np.int32)[:, None])
        tables, walk = (self._starts[:count], self._quad_offsets), (1, 0, 0, self._inputs, 0, 0)
        return self._run(features, tables, walk, skip, partial(self._list, count * self._outputs))


class Link(_ListLayer):
    """A residual 3 x 3 convolution over the result of a `Dense` layer or of another link."""

    def __init__(self, device: Device, weights: Weights) -> None:
        by_place = weights.factors.reshape(len(weights.biases), 3, 3, -1)
        super().__init__(device, replace(weights, factors=by_place), relu=True)
        self._quad_offsets = device.upload(np.arange(0, self._outputs, 4, dtype=np.int32))

    def __call__(self, features: Features, neighbours: DeviceArray) -> Features:
        tables, walk = (neighbours, self._quad_offsets), (1, 0, 0, self._outputs, 0, 0)
        room = partial(self._list, features.values.size)
        return self._run(features, tables, walk, features, room)
