"""The CPU as a device: its memory is the host's, and its kernels are the Numba ones."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from crackline_kernels import (
    balance,
    blocks,
    contrast,
    features,
    imagery,
    layers,
    threshold,
    tiles,
    tones,
    voting,
)
from crackline_kernels.array import Array, DeviceArray
from crackline_kernels.device import BaseDevice


def _kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Its arguments are checked against the CUDA launcher of the same name."""

    def launch(device: "CpuDevice", *arguments: object) -> None:
        if device._recording is None:
            device._run(function.__name__, function, *arguments)
        else:
            device._recording.append((function.__name__, function, *arguments))

    return launch


class CpuDevice(BaseDevice):
    strip_sums = _kernel(imagery.strip_sums)
    cell_changes = _kernel(imagery.cell_changes)
    bin_pixels = _kernel(imagery.bin_pixels)
    column_sums = _kernel(balance.column_sums)
    balance = _kernel(balance.balance)
    cell_moments = _kernel(blocks.cell_moments)
    local_contrast = _kernel(contrast.local_contrast)
    block_histograms = _kernel(blocks.block_histograms)
    cut_windows = _kernel(blocks.cut_windows)
    dark_plane = _kernel(blocks.dark_plane)
    threshold_grey = _kernel(threshold.threshold_grey)
    threshold_lines = _kernel(threshold.threshold_lines)
    paint_tokens = _kernel(threshold.paint_tokens)
    paint_evidence = _kernel(threshold.paint_evidence)
    remove_specks = _kernel(threshold.remove_specks)
    list_tiles = _kernel(tiles.list_tiles)
    link_tiles = _kernel(tiles.link_tiles)
    follow = _kernel(tiles.follow)
    layer = _kernel(layers.layer)
    add_enlarged = _kernel(layers.add_enlarged)
    quarter_links = _kernel(layers.quarter_links)
    to_bytes = _kernel(features.to_bytes)
    dark_pairs = _kernel(features.dark_pairs)
    probabilities = _kernel(features.probabilities)
    split_joints = _kernel(features.split_joints)
    root_means = _kernel(tones.root_means)
    box_means = _kernel(tones.box_means)
    blend = _kernel(tones.blend)
    roughness = _kernel(tones.roughness)
    detail = _kernel(tones.detail)
    tone = _kernel(tones.tone)
    clear_tiles = _kernel(voting.clear_tiles)
    ball_vote = _kernel(voting.ball_vote)
    stick_vote = _kernel(voting.stick_vote)
    take_marks = _kernel(voting.take_marks)

    can_replay = True
    _recording: list[tuple[object, ...]] | None = None

    def recorded(self, work: Callable[[], None]) -> Callable[[], None]:
        """Note the launches that `work` makes, without running them. The result runs them."""
        launches: list[Any] = []
        self._recording = launches
        try:
            work()
        finally:
            self._recording = None

        def replay() -> None:
            for launch in launches:
                self._run(*launch)

        return replay

    def address(self, array: Any) -> int:
        return int(array.__array_interface__["data"][0])

    def active(self) -> AbstractContextManager[object]:
        return nullcontext()

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return self._to_device(np.empty(shape, dtype))

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        # Unlike `np.zeros` it touches the pages, or the first frames of road would wait for them.
        return self._to_device(np.full(shape, 0, dtype))

    def frame_memory(self, shape: tuple[int, ...]) -> Array:
        return np.zeros(shape, np.uint8)

    def listed(self, grid: DeviceArray, room: int, count: DeviceArray) -> DeviceArray:
        """A CPU can see its own count, so its list needs no padding."""
        found = self.empty((room, 2), np.int32)
        self.list_tiles(grid, found, count)
        return found[: cast(Array, count)[0]]

    def batches(self, listed: DeviceArray, size: int) -> list[DeviceArray]:
        """Cut a list into about `size` tiles at a time, whose features stay in the cache."""
        if len(listed) <= (size := min(size, tiles.MOST_TILES)):
            return [listed] if len(listed) else []
        ordered, cuts = tiles.in_batches(cast(Array, listed), size, tiles.MOST_TILES)
        return [self._to_device(ordered[start:stop]) for start, stop in pairwise(cuts)]

    def _to_device(self, array: Array) -> DeviceArray:
        return cast(DeviceArray, array)

    def _start_to_host(self, array: DeviceArray) -> Array:
        return cast(Array, array)

    def _wait(self) -> None:
        """A kernel has finished when it returns."""
