"""What a frame would cost without pre-selection, and on the paper's schedule. One core each."""

import time
from pathlib import Path

import numpy as np

from crackline.detection.geometry import HALO_PX
from crackline.detection.methods import BLOCK_PX, BLOCK_STEP_PX
from crackline.detection.models import Models, model_path
from crackline.detection.networks import OnnxNetwork
from crackline_kernels.cpu import CpuDevice

ALEXNET = Path(__file__).with_name("alexnet.onnx")
SAMPLED_BLOCKS = 32
DENSE_TILE_PX = 400  # Large enough to waste little on halos, small enough for the cache.


def _ms_per_input(path: Path, inputs: int, shape: tuple[int, ...], batch: int) -> float:
    network = OnnxNetwork(path, CpuDevice(), batch)
    pixels = np.random.default_rng(0).standard_normal((batch, *shape), np.float32)
    network.run(pixels)
    runs, started_s = -(-inputs // batch), time.perf_counter()
    for _ in range(runs):
        network.run(pixels)
    return 1000 * (time.perf_counter() - started_s) / (runs * batch)


def paper_blocks(length_mm: float, width_mm: float) -> int:
    down, across = (max(side - BLOCK_PX, 0) // BLOCK_STEP_PX + 1 for side in (length_mm, width_mm))
    return int(down * across)


def alexnet_ms(blocks: int) -> float:
    return blocks * _ms_per_input(ALEXNET, SAMPLED_BLOCKS, (3, 227, 227), batch=16)


def dense_refiner_ms(models: Models, area_mm2: float) -> float:
    tiles, side = area_mm2 / DENSE_TILE_PX**2, DENSE_TILE_PX + 2 * HALO_PX
    path = model_path(models.folder, "refiner")
    return tiles * _ms_per_input(path, max(round(tiles), 1), (1, side, side), batch=1)
