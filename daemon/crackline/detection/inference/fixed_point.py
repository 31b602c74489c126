"""The selector, the refiner and the lane network, run by our own kernels on either device.

Each follows its namesake in `crackline_calibration.training`, and takes its weights from the ONNX
file. A result is valid until its network runs again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from crackline.detection.inference.layers import (
    LOGITS,
    RIM,
    Coding,
    Convolution,
    Dense,
    Features,
    Images,
    Link,
    Sum,
    TileConvolution,
)
from crackline.detection.inference.models import SHIPPED, Models, model_path
from crackline.detection.inference.networks import Network, OnnxNetwork
from crackline.detection.inference.ranging import ranging_picture, ranging_plane, ranging_tiles
from crackline.detection.inference.weights import Weights, read_weights
from crackline_kernels.array import DeviceArray
from crackline_kernels.features import PAIR_STEPS, PLANE_STEPS, ZERO
from crackline_kernels.replay import Replay
from crackline_kernels.tones import CELL_PX, CONTRAST_STEPS, DETAIL_STEPS, TONE_STEPS
from crackline_kernels.workspace import Device, Workspace

# In cells, or in four of them: the reach of the level, of the contrast, and of the broad level.
LEVEL_REACH, CONTRAST_REACH, BROAD_REACH = 4, 6, 6
_PLANE, _PAIRS, _DETAIL, _TONES = (
    Coding(1 / steps, ZERO) for steps in (PLANE_STEPS, PAIR_STEPS, DETAIL_STEPS, TONE_STEPS)
)
_SIGMOID = (1 / (1 + np.exp((LOGITS.zero - np.arange(256)) * LOGITS.step))).astype(np.float32)


class _Network(ABC):
    def __init__(self, device: Device) -> None:
        self._device, self._workspace = device, Workspace(device)
        self._sigmoid, self._picks = device.upload(_SIGMOID), dict[tuple[str, int], DeviceArray]()
        self._replay = Replay[list[DeviceArray]](device)

    def run(self, *inputs: DeviceArray) -> list[DeviceArray]:
        return self._replay(self._run, *inputs)

    @abstractmethod
    def _run(self, *inputs: DeviceArray) -> list[DeviceArray]: ...

    def _floats(self, name: str, *shape: int) -> DeviceArray:
        return self._workspace.array(name, shape, np.float32)

    def _planes(self, name: str, image: Features, out: DeviceArray) -> DeviceArray:
        """Fill `out` with probabilities. Where it is finer, channels stand for places."""
        (planes, height, width), logits = out.shape, image.values
        rows, wide, channels = len(logits) - 2 * RIM, *logits.shape[1:]
        if (name, width) not in self._picks:
            fine = height // rows
            plane, down, column, across = np.indices((planes, fine, width // fine, fine))
            picks = (RIM * (wide + 1) + column) * channels + (plane * fine + down) * fine + across
            table = picks.reshape(planes, -1).astype(np.int32)
            self._picks[name, width] = self._device.upload(table)
        flat, by_row = logits.reshape((-1,)), out.reshape((planes, rows, -1))
        picks = self._picks[name, width]
        self._device.probabilities(flat, wide * channels, picks, self._sigmoid, by_row)
        return out


class Selector(_Network):
    def __init__(self, device: Device, weights: dict[str, Weights]) -> None:
        super().__init__(device)
        self._input = Images(device)
        self._down = [Convolution(device, weights[_nested("network", n, 0)]) for n in range(3)]
        self._residuals = [
            Convolution(device, weights[_nested("network", n, 0, 0)]) for n in (3, 4)
        ]
        self._head = Convolution(device, weights["network.5"], False, LOGITS)
        self.run(device.upload(ranging_plane()[None, None]))

    def _run(self, *inputs: DeviceArray) -> list[DeviceArray]:
        height, width = inputs[0].shape[2:]
        image = self._input.of(height, width, 1, _PLANE)
        self._device.to_bytes(inputs[0].reshape((height, width)), RIM, _flat(image))
        return [self._scores(image)]

    def scores(self, canvas: DeviceArray, contrast: DeviceArray) -> DeviceArray:
        """Give what `run` would for a canvas's darkest half, without making that in floats."""
        return self._replay(self._run_on_canvas, canvas, contrast)[0]

    def _run_on_canvas(self, canvas: DeviceArray, contrast: DeviceArray) -> list[DeviceArray]:
        image = self._input.of(len(canvas) // 2, canvas.shape[1] // 2, 1, _PLANE)
        self._device.dark_plane(canvas, contrast, RIM, _flat(image))
        return [self._scores(image)]

    def _scores(self, image: Features) -> DeviceArray:
        for layer in self._down:
            image = layer(image)
        for layer in self._residuals:
            image = layer(image, skip=image)
        scores = self._floats("scores", 1, *(side - 2 * RIM for side in image.values.shape[:2]))
        return self._planes("scores", self._head(image), scores).reshape((1, *scores.shape))


class Refiner(_Network):
    def __init__(self, device: Device, weights: dict[str, Weights]) -> None:
        super().__init__(device)
        every = np.indices((10, 10)).reshape(2, -1).T
        by_quarter = np.indices((2, 2, 2, 2)).reshape(2, 2, -1).T @ (2, 1)
        self._down2 = TileConvolution(device, weights[_nested("down4", 0, 0)], 24, every)
        self._down4 = TileConvolution(device, weights[_nested("down4", 1, 0)], 10, by_quarter)
        self._down8, self._down16 = (
            Dense(device, weights[_nested(name, 0)]) for name in ("down8", "down16")
        )
        names = ["before8", *(f"links16.{n}" for n in range(4)), "after8"]
        self._before8, *self._links16, self._after8 = (
            Link(device, weights[f"{name}/layer/layer.0"]) for name in names
        )
        self._up8, self._up4 = (Dense(device, weights[name], False) for name in ("up8", "up4"))
        self._head = Dense(device, weights["pixels/pixels.1"], False, LOGITS)
        self._pixels = Dense(device, weights[_nested("pixels", 0, 0)])
        # Logits come by quarter, then by 4 x 4 pixels, and then by pixel.
        order = np.arange(256, dtype=np.int32).reshape(2, 2, 2, 2, 4, 4).transpose(0, 2, 4, 1, 3, 5)
        self._order = device.upload(order.reshape(1, -1))
        self.run(*map(device.upload, ranging_tiles()))

    def _run(self, *inputs: DeviceArray) -> list[DeviceArray]:
        (windows, neighbours), device, array = inputs, self._device, self._workspace.array
        count = len(windows)
        pairs = array("pairs", (2 * windows.size,), np.uint8)
        quarters = array("quarters", (4 * count, 9), np.int32)
        device.dark_pairs(windows.reshape((-1,)), pairs)
        device.quarter_links(neighbours, quarters)
        at4 = self._down4(self._down2(Features(pairs, _PAIRS)))
        at8 = self._before8(self._down8(at4), quarters)
        at16 = self._down16(at8)
        for link in self._links16:
            at16 = link(at16, neighbours)
        at8 = self._after8(self._up8(at16, skip=at8), quarters)
        logits = self._head(self._pixels(self._up4(at8, skip=at4)))
        evidence = self._floats("evidence", 1, count, 256)
        device.probabilities(logits.values, 256, self._order, self._sigmoid, evidence)
        return [evidence.reshape((count, 1, 16, 16))]


class LaneNetwork(_Network):
    """Its lines are left at a stride of 2."""

    def __init__(self, device: Device, weights: dict[str, Weights]) -> None:
        super().__init__(device)

        def rectified(name: str, *numbers: int) -> Convolution:
            return Convolution(device, weights[_nested(name, *numbers, 0)])

        self._detail, self._tones, self._classes = (
            Images(device),
            Images(device),
            len(weights["areas"].biases),
        )
        self._down4, self._down8 = rectified("down4"), rectified("down8")
        self._before8, self._after8 = rectified("before8", 0), rectified("after8", 0)
        self._down16, self._before16 = rectified("down16", 0), rectified("down16", 1, 0)
        self._down32, self._up32 = rectified("down32", 0), rectified("down32", 4)
        self._residuals32 = [rectified("down32", n, 0) for n in (1, 2, 3)]
        self._after16, self._after4 = rectified("after16"), rectified("after4")
        self._areas16, self._areas8 = rectified("areas16"), rectified("areas8")
        finer = weights["tone"].factors * (1, TONE_STEPS / CONTRAST_STEPS)
        self._tone = Convolution(device, replace(weights["tone"], factors=finer), False)
        self._skip4, self._up4 = (Convolution(device, weights[n], False) for n in ("skip4", "up4"))
        self._lines, self._joints, self._areas = (
            Convolution(device, weights[name], False, LOGITS)
            for name in ("lines", "joints", "areas")
        )
        self._sum16, self._areas_sum8, self._sum8 = Sum(device), Sum(device), Sum(device)
        self._sum4 = Sum(device, relu=True)
        self.run(device.upload(ranging_picture()[None, None]))

    def _normalised(self, grey: DeviceArray) -> tuple[Features, Features]:
        device, (rows, columns) = self._device, (side // CELL_PX for side in grey.shape)
        cells, level, rough, contrast, broad = (
            self._floats(name, rows, columns)
            for name in ("cells", "level", "rough", "contrast", "broad")
        )
        inverse = self._floats("inverse", 2 * rows, 2 * columns)
        coarse = self._floats("coarse", rows // 4, columns // 4)
        detail = self._detail.of(len(grey), grey.shape[1], 1, _DETAIL)
        tones = self._tones.of(rows, columns, 2, _TONES)
        device.root_means(grey, cells)
        device.box_means(cells, LEVEL_REACH, level)
        device.blend(level, True, inverse)
        device.roughness(grey, inverse, rough)
        device.box_means(rough, CONTRAST_REACH, contrast)
        device.detail(grey, inverse, contrast, RIM, _flat(detail))
        device.box_means(cells, BROAD_REACH, coarse)
        device.blend(coarse, False, broad)
        device.tone(cells, broad, contrast, RIM, tones.values)
        return detail, tones

    def _run(self, *inputs: DeviceArray) -> list[DeviceArray]:
        height, width = inputs[0].shape[2:]
        detail, tones = self._normalised(inputs[0].reshape((height, width)))
        at4, tone = self._down4(detail), self._tone(tones)
        at8 = self._down8(at4, skip=tone)
        skip4, at8 = self._skip4(at4), self._before8(at8, skip=at8)
        at16 = self._down16(at8)
        at16 = self._before16(at16, skip=at16)
        at32 = self._down32(at16)
        for layer in self._residuals32:
            at32 = layer(at32, skip=at32)
        at16 = self._sum16(at16, self._up32(at32))
        logits = self._areas(self._areas8(self._areas_sum8(at8, self._areas16(at16))))
        at8 = self._sum8(at8, self._after16(at16))
        at8 = self._after8(at8, skip=at8)
        at4 = self._after4(self._sum4(skip4, self._up4(at8)))

        cells, lines = (height // 8, width // 8), self._floats("lines", 3, height // 2, width // 2)
        self._planes("lines", self._lines(at4), lines[:2])
        joints = self._planes("joints", self._joints(at8), self._floats("joints", 1, *cells))
        self._device.split_joints(lines, joints.reshape(cells))
        areas = self._planes("areas", logits, self._floats("areas", self._classes, *cells))
        return [each.reshape((1, *each.shape)) for each in (lines, areas)]


def _flat(image: Features) -> DeviceArray:
    """Return an image of one channel as a plane."""
    return image.values.reshape(image.values.shape[:2])


def _nested(name: str, *numbers: int) -> str:
    """Return what PyTorch's exporter calls a layer inside sequences, such as `a/a.1/a.1.0`."""
    paths = (".".join(map(str, (name, *numbers[:depth]))) for depth in range(len(numbers) + 1))
    return "/".join(path for path in paths if path != "network")


def fixed_point_network(name: str, path: Path, device: Device) -> Network | None:
    """Return None for a network with other layers than the shipped one has, and for the paper's."""
    designs: dict[str, Callable[[Device, dict[str, Weights]], Network]]
    designs = {"selector": Selector, "refiner": Refiner, "lane": LaneNetwork}
    if name not in designs:
        return None
    weights, shipped = read_weights(path), read_weights(model_path(SHIPPED, name, half=True))
    # The kernels check no bounds, so the layers must be exactly those that they were written for.
    forms = [{key: layer.form for key, layer in each.items()} for each in (weights, shipped)]
    return designs[name](device, weights) if forms[0] == forms[1] else None


def load_network(models: Models, name: str, device: Device) -> Network:
    """Use our kernels if they know the network's layers, and else ONNX Runtime."""
    own = fixed_point_network(name, models.path(name, half=True), device)
    return own or OnnxNetwork(models.path(name), device)
