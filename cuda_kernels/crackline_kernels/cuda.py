"""A CUDA GPU as a device: CuPy memory, one stream, and a launcher for each kernel."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from crackline_kernels.array import Array, DeviceArray
from crackline_kernels.device import BaseDevice
from crackline_kernels.layers import Walk
from crackline_kernels.tile_rows import TILE_PX
from crackline_kernels.tiles import Road
from crackline_kernels.voting import Grid

SOURCES = sorted(Path(__file__).parent.glob("*.cu"))
# Without fused multiply-add the kernels round as the CPU does. They wait on memory in any case.
COMPILE_OPTIONS = ("--std=c++17", "--fmad=false")
_BLOCK_THREADS = 256
_SHARING_THREADS = 65_536  # For a list whose length only the device knows.
_ROW_SHARES = 64
_OUTPUTS_PER_THREAD = 8


class CudaDevice(BaseDevice):
    """Use it inside `active()`, from one thread at a time. Its arrays are CuPy's."""

    def __init__(self) -> None:
        super().__init__()
        self._cupy = import_module("cupy")
        gpu = self._cupy.cuda.runtime.getDeviceProperties(self._cupy.cuda.runtime.getDevice())
        self.name: str = gpu["name"].decode()
        self.stream = self._cupy.cuda.Stream(non_blocking=True)
        self._modules = {
            path.stem: self._cupy.RawModule(code=path.read_text(), options=COMPILE_OPTIONS)
            for path in SOURCES
        }
        self._kernels: dict[str, Any] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        with self.stream:
            yield
            self.stream.synchronize()  # The next frame may come from another thread.

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return cast(DeviceArray, self._cupy.empty(shape, dtype))

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return cast(DeviceArray, self._cupy.zeros(shape, dtype))

    def _pinned(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """Return host memory that the GPU reaches without a staging copy. CuPy pools it."""
        size = math.prod(shape)
        memory = self._cupy.cuda.alloc_pinned_memory(max(size, 1) * np.dtype(dtype).itemsize)
        return np.frombuffer(memory, dtype, size).reshape(shape)

    def frame_memory(self, shape: tuple[int, ...]) -> Array:
        return self._pinned(shape, np.uint8)

    def listed(self, grid: DeviceArray, room: int, count: DeviceArray) -> DeviceArray:
        """The list is padded to its room, so that the host need not wait for the count."""
        found = self.zeros((room, 2), np.int32)
        self.list_tiles(grid, found, count)
        return found

    def batches(self, listed: DeviceArray, size: int) -> list[DeviceArray]:
        """The host cannot see which tiles touch, so they all go at once."""
        return [listed]

    def _to_device(self, array: Array) -> DeviceArray:
        copy = self._cupy.empty(array.shape, array.dtype)
        copy.set(array, self.stream)
        return cast(DeviceArray, copy)

    def _start_to_host(self, array: DeviceArray) -> Array:
        copy = self._pinned(array.shape, array.dtype)
        self._cupy.asnumpy(array, self.stream, out=copy, blocking=False)
        return copy

    def _wait(self) -> None:
        self.stream.synchronize()

    @property
    def can_replay(self) -> bool:
        """A graph's kernels cannot be timed one by one."""
        return self.kernel_s is None

    def recorded(self, work: Callable[[], None]) -> Callable[[], None]:
        """Capture what `work` asks of the stream, without running it. The result runs it."""
        self.stream.begin_capture()
        try:
            work()
        finally:
            graph = self.stream.end_capture()
        return partial(self._run, "graph", graph.launch, self.stream)

    def address(self, array: Any) -> int:
        return int(array.data.ptr)

    def _launch(self, name: str, threads: int, *arguments: DeviceArray | int | np.float32) -> None:
        if threads == 0:
            return
        if name not in self._kernels:
            module, function = name.split(".")
            self._kernels[name] = self._modules[module].get_function(function)
        # CuPy would pass a Python int as 64 bits.
        values = tuple(np.int32(value) if isinstance(value, int) else value for value in arguments)
        grid = (-(-threads // _BLOCK_THREADS),)
        self._run(name.partition(".")[2], self._kernels[name], grid, (_BLOCK_THREADS,), values)

    def strip_sums(
        self,
        raw: DeviceArray,
        edges: DeviceArray,
        lag: int,
        bright: int,
        sums: DeviceArray,
        columns: DeviceArray,
    ) -> None:
        self.column_sums(raw, self.table(np.arange(len(raw), dtype=np.int32)), columns)
        strips = sums.shape[2]
        sizes = (*raw.shape, strips, lag, bright)
        self._launch("imagery.strip_sums", len(raw) * strips, raw, edges, sums, *sizes)

    def cell_changes(
        self,
        pixels: DeviceArray,
        rows: DeviceArray,
        edges: DeviceArray,
        lag_across: int,
        lag_along: int,
        sums: DeviceArray,
    ) -> None:
        arrays, threads = (pixels, rows, edges, sums), len(rows) * sums.shape[3]
        sizes = (len(rows), pixels.shape[1], *sums.shape[2:], lag_across, lag_along)
        self._launch("imagery.cell_changes", threads, *arrays, *sizes)

    def bin_pixels(self, raw: DeviceArray, down: int, across: int, binned: DeviceArray) -> None:
        sizes = (raw.shape[1], *binned.shape, down, across)
        self._launch("imagery.bin_pixels", binned.size, raw, binned, *sizes)

    def column_sums(self, raw: DeviceArray, rows: DeviceArray, sums: DeviceArray) -> None:
        sizes = (len(rows), len(sums), _ROW_SHARES)
        self._launch("balance.column_sums", len(sums) * _ROW_SHARES, raw, rows, sums, *sizes)

    def balance(
        self,
        raw: DeviceArray,
        darks: DeviceArray,
        gains: DeviceArray,
        rows: DeviceArray,
        columns: DeviceArray,
        canvas: DeviceArray,
    ) -> None:
        arrays = (raw, darks, gains, rows, columns, canvas)
        self._launch("balance.balance", canvas.size, *arrays, raw.shape[1], *canvas.shape)

    def cell_moments(self, canvas: DeviceArray, darkest: bool, moments: DeviceArray) -> None:
        height, across = len(canvas), moments.shape[1]
        sizes = (height, across, darkest)
        self._launch("blocks.cell_moments", height * across, canvas, moments, *sizes)

    def local_contrast(self, moments: DeviceArray, contrast: DeviceArray) -> None:
        for name in ("contrast.local_levels", "contrast.local_gains"):
            self._launch(name, moments.size // 2, moments, contrast, *moments.shape[:2])

    def block_histograms(
        self, canvas: DeviceArray, origins: DeviceArray, size_px: int, histograms: DeviceArray
    ) -> None:
        threads, sizes = len(origins) * size_px, (len(origins), size_px, *canvas.shape)
        self._launch("blocks.block_histograms", threads, canvas, origins, histograms, *sizes)

    def cut_windows(
        self,
        canvas: DeviceArray,
        contrast: DeviceArray,
        origins: DeviceArray,
        step: int,
        darkest: bool,
        windows: DeviceArray,
    ) -> None:
        sizes = (len(origins), *windows.shape[2:], step, *canvas.shape, darkest)
        self._launch("blocks.cut_windows", windows.size, canvas, contrast, origins, windows, *sizes)

    def dark_plane(
        self, canvas: DeviceArray, contrast: DeviceArray, rim: int, image: DeviceArray
    ) -> None:
        arrays = (canvas, contrast, image)
        self._launch("blocks.dark_plane", canvas.size // 4, *arrays, *canvas.shape, rim)

    def threshold_grey(
        self,
        canvas: DeviceArray,
        origins: DeviceArray,
        size_px: int,
        levels: DeviceArray,
        tokens: DeviceArray,
        count: DeviceArray,
    ) -> None:
        arrays = (canvas, origins, levels, tokens, count)
        sizes = (len(origins), size_px, *canvas.shape)
        self._launch("threshold.threshold_grey", len(origins) * size_px**2, *arrays, *sizes)

    def threshold_lines(
        self,
        plane: DeviceArray,
        stride: int,
        level: float,
        faint: float,
        tokens: DeviceArray,
        count: DeviceArray,
    ) -> None:
        arrays, sizes = (plane, tokens, count), (*plane.shape, stride)
        levels, threads = (np.float32(level), np.float32(faint)), plane.size * stride**2
        self._launch("threshold.threshold_lines", threads, *arrays, *sizes, *levels)

    def layer(
        self,
        source: DeviceArray,
        starts: DeviceArray,
        offsets: DeviceArray,
        weights: DeviceArray,
        biases: DeviceArray,
        scales: DeviceArray,
        skip: DeviceArray,
        target: DeviceArray,
        walk: Walk,
        floor: float,
        skip_gain: float,
    ) -> None:
        arrays = (source, starts, offsets, weights, biases, scales, skip, target)
        sizes = (*walk, *starts.shape, len(offsets), len(biases), len(skip))
        threads = walk[0] * len(starts) * len(biases) // _OUTPUTS_PER_THREAD
        levels = np.float32(floor), np.float32(skip_gain)
        self._launch("layers.layer", threads, *arrays, *sizes, *levels)

    def add_enlarged(
        self, fine: DeviceArray, coarse: DeviceArray, rim: int, terms: DeviceArray, out: DeviceArray
    ) -> None:
        sizes = (len(fine) - 2 * rim, fine.shape[1] - 2 * rim, fine.shape[2])
        self._launch("layers.add_enlarged", math.prod(sizes), fine, coarse, terms, out, *sizes, rim)

    def quarter_links(self, neighbours: DeviceArray, links: DeviceArray) -> None:
        self._launch("layers.quarter_links", links.size, neighbours, links, len(links))

    def to_bytes(self, plane: DeviceArray, rim: int, image: DeviceArray) -> None:
        self._launch("features.to_bytes", plane.size, plane, image, *plane.shape, rim)

    def dark_pairs(self, windows: DeviceArray, pairs: DeviceArray) -> None:
        self._launch("features.dark_pairs", windows.size, windows, pairs, windows.size)

    def probabilities(
        self,
        logits: DeviceArray,
        step: int,
        picks: DeviceArray,
        sigmoid: DeviceArray,
        out: DeviceArray,
    ) -> None:
        arrays = (logits, picks, sigmoid, out)
        self._launch("features.probabilities", out.size, *arrays, *out.shape, step)

    def split_joints(self, lines: DeviceArray, joints: DeviceArray) -> None:
        self._launch("features.split_joints", lines.size // 3, lines, joints, *lines.shape[1:])

    def root_means(self, grey: DeviceArray, cells: DeviceArray) -> None:
        self._launch("tones.root_means", cells.size, grey, cells, *cells.shape)

    def box_means(self, plane: DeviceArray, reach: int, means: DeviceArray) -> None:
        sizes = (*means.shape, len(plane) // len(means), reach)
        self._launch("tones.box_means", means.size, plane, means, *sizes)

    def blend(self, plane: DeviceArray, inverts: bool, enlarged: DeviceArray) -> None:
        sizes = (*plane.shape, len(enlarged) // len(plane), inverts)
        self._launch("tones.blend", enlarged.size, plane, enlarged, *sizes)

    def roughness(self, grey: DeviceArray, inverse: DeviceArray, cells: DeviceArray) -> None:
        self._launch("tones.roughness", cells.size, grey, inverse, cells, *cells.shape)

    def detail(
        self,
        grey: DeviceArray,
        inverse: DeviceArray,
        contrast: DeviceArray,
        rim: int,
        image: DeviceArray,
    ) -> None:
        self._launch("tones.detail", grey.size, grey, inverse, contrast, image, *grey.shape, rim)

    def tone(
        self,
        cells: DeviceArray,
        broad: DeviceArray,
        contrast: DeviceArray,
        rim: int,
        image: DeviceArray,
    ) -> None:
        self._launch("tones.tone", cells.size, cells, broad, contrast, image, *cells.shape, rim)

    def paint_tokens(
        self,
        tokens: DeviceArray,
        count: DeviceArray,
        rows: DeviceArray,
        columns: DeviceArray,
        road: Road,
        weights: DeviceArray,
        near: DeviceArray,
    ) -> None:
        arrays = (tokens, count, rows, columns, weights, near)
        sizes = (*road, weights.shape[1], near.shape[1])
        self._launch("threshold.paint_tokens", _SHARING_THREADS, *arrays, *sizes)

    def paint_evidence(
        self,
        evidence: DeviceArray,
        tiles: DeviceArray,
        roles: DeviceArray,
        rows: DeviceArray,
        columns: DeviceArray,
        level: float,
        lead_weight: int,
        weights: DeviceArray,
        done: DeviceArray,
        leads: DeviceArray,
    ) -> None:
        arrays = (evidence, tiles, roles, rows, columns, weights, done, leads)
        sizes = (len(tiles), weights.shape[1], done.shape[1], lead_weight, np.float32(level))
        self._launch("threshold.paint_evidence", evidence.size, *arrays, *sizes)

    def remove_specks(self, tiles: DeviceArray, least_px: int, weights: DeviceArray) -> None:
        sizes = (len(tiles), least_px, weights.shape[1])
        self._launch("threshold.remove_specks", len(tiles) * TILE_PX**2, tiles, weights, *sizes)

    def list_tiles(self, grid: DeviceArray, tiles: DeviceArray, count: DeviceArray) -> None:
        self._launch("tiles.list_tiles", grid.size, grid, tiles, count, *grid.shape, len(tiles))

    def link_tiles(
        self,
        tiles: DeviceArray,
        halo_px: int,
        numbers: DeviceArray,
        origins: DeviceArray,
        links: DeviceArray,
    ) -> None:
        sizes = (len(tiles), numbers.shape[1])
        self._launch("tiles.number_tiles", len(tiles), tiles, numbers, *sizes, 1)
        self._launch(
            "tiles.link_tiles", links.size, tiles, numbers, origins, links, *sizes, halo_px
        )
        self._launch("tiles.number_tiles", len(tiles), tiles, numbers, *sizes, 0)

    def follow(self, leads: DeviceArray, done: DeviceArray, road: Road, roles: DeviceArray) -> None:
        self._launch("tiles.follow", roles.size, leads, done, roles, *roles.shape, *road)

    def clear_tiles(self, tiles: DeviceArray, votes: DeviceArray) -> None:
        threads = len(tiles) * (TILE_PX + 2) ** 2
        self._launch("voting.clear_tiles", threads, tiles, votes, len(tiles), votes.shape[1])

    def ball_vote(
        self,
        weights: DeviceArray,
        tiles: DeviceArray,
        grid: Grid,
        field: DeviceArray,
        directions: int,
        sticks: DeviceArray,
        count: DeviceArray,
    ) -> None:
        sizes = (len(tiles), *grid, *field.shape[1:], directions, weights.shape[1])
        self._launch("voting.ball_vote", len(sticks), weights, tiles, field, sticks, count, *sizes)

    def stick_vote(
        self, sticks: DeviceArray, count: DeviceArray, fields: DeviceArray, votes: DeviceArray
    ) -> None:
        sizes = (fields.shape[1], votes.shape[1])
        self._launch("voting.stick_vote", _SHARING_THREADS, sticks, count, fields, votes, *sizes)

    def take_marks(
        self,
        votes: DeviceArray,
        tiles: DeviceArray,
        road: Road,
        least: int,
        trusted: int,
        weights: DeviceArray,
        marks: DeviceArray,
    ) -> None:
        sizes = (len(tiles), *road, least, trusted, weights.shape[1])
        self._launch("voting.take_marks", marks.size, votes, tiles, weights, marks, *sizes)
