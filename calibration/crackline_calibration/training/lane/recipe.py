"""The sets that the lane network learns from, and the run that makes its weights."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from crackline.core.progress import Advance
from crackline_calibration.training.lane.fit import fit
from crackline_calibration.training.lane.saving import save
from crackline_calibration.training.lane.scene import Scene
from crackline_calibration.training.lane.sets import (
    line_scan_mosaics,
    mosaics,
    outlined,
    simulated,
)

STEPS = 24_000
CHECKPOINT = "lane.checkpoint"


def _streets_with(label: str, data: Path) -> list[Scene]:
    return [scene for scene in outlined(data, "train/dsps22", 4) if label in scene.outlines]


_UNLABELLED = ("pattern", "marking", "sealed", "concrete")
# Each set's weight among those chosen, and how it is read from the folder of `train` and `look`.
# Mask sets are read at the scale at which their cracks are plain, which need not be the true one.
SETS: dict[str, tuple[float, Callable[[Path], list[Scene]]]] = {
    "dsps22": (0.29, lambda data: outlined(data, "train/dsps22", 4)),
    "dsps22-sealed": (0.05, partial(_streets_with, "sealed")),
    "dsps22-patches": (0.08, partial(_streets_with, "patch")),
    "dsps22-covers": (0.05, partial(_streets_with, "cover")),
    "vans": (0.14, lambda data: outlined(data, "train/vans", 1)),
    "nha12d-asphalt": (0.05, lambda data: outlined(data, "train/nha12d/images/APVD", 2)),
    "nha12d-concrete": (0.075, lambda data: outlined(data, "train/nha12d/images/CPVD", 2)),
    "lanzhou": (0.03, lambda data: outlined(data, "look/vans/lanzhou", 1)),
    "cqu": (0.02, lambda data: outlined(data, "look/vans/cqu", 2.4)),
    "grooved": (0.01, lambda data: outlined(data, "look/vans/grooved", 1)),
    "crackls315": (0.09, lambda data: line_scan_mosaics(data / "train/crackls315")),
    "cracktree260": (0.025, lambda data: mosaics(data / "train/cracktree260", 1.6, "pattern")),
    "cracksc": (0.02, lambda data: mosaics(data / "train/cracksc", 2.4, "pattern")),
    "crack500": (0.015, lambda data: mosaics(data / "train/crack500", 0.8, "pattern", "concrete")),
    "uav_crackx": (0.015, lambda data: mosaics(data / "train/uav_crackx", 2.5, *_UNLABELLED)),
    "simulated": (0.05, lambda _: simulated()),
}


def train(data: Path, out: Path, names: Collection[str], steps: int, advance: Advance) -> None:
    """Train on the named sets and write the network into `out`. A broken run carries on."""
    sets = [(SETS[name][0], SETS[name][1](data)) for name in names]
    out.mkdir(parents=True, exist_ok=True)
    save(fit(sets, steps, out / CHECKPOINT, advance), out)
    (out / CHECKPOINT).unlink()
