"""Turns labelled sets into what a sampler draws from, holding some of each back."""

import hashlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from crackline.errors import CracklineError
from crackline.optics import Scale
from crackline_calibration.labels import Labelled
from crackline_calibration.training.examples import Example, prepare
from crackline_calibration.training.samples import Sampler, Source

MOST_HELD_GROUPS = 100  # More would slow the comparison, and hardly steady it.


@dataclass(frozen=True)
class TrainingSet:
    items: list[Labelled]
    scale: Scale  # For the items that have none of their own.
    share: float = 1.0

    def split(self, held_share: float) -> tuple["TrainingSet", "TrainingSet"]:
        """Return what to learn from, and what to hold back. Names alone decide which is which."""
        groups = sorted(
            {item.group for item in self.items},
            key=lambda group: hashlib.sha256(group.encode(errors="replace")).digest(),
        )
        count = min(int(np.ceil(held_share * len(groups))), len(groups) - 1, MOST_HELD_GROUPS)
        held = set(groups[:count])
        learnt, kept = ([i for i in self.items if (i.group in held) == b] for b in (False, True))
        return replace(self, items=learnt), replace(self, items=kept)


def _examples(
    entry: TrainingSet, scratch: Path, advance: Callable[[float], None]
) -> tuple[list[Example], int]:
    """Return examples that are mapped from a file, so a set may outgrow memory, and their CRC."""
    listed, checksum = [], 0
    with TemporaryFile(dir=scratch) as file:
        for item in entry.items:
            if example := prepare(item.read(), item.scale or entry.scale):
                listed.append((file.tell(), example.grey.shape, example.cracks, example.lures))
                for plane in (example.grey.tobytes(), example.labels.tobytes()):
                    file.write(plane)
                    checksum = zlib.crc32(plane, checksum)
            advance(1)
        if not listed:
            raise CracklineError(f"the set of {entry.items[0].name} shows no labelled road")
        file.flush()
        mapped = np.memmap(file, np.uint8, "r")
    return [
        Example(
            np.ndarray((rows, columns), np.uint8, mapped, start),
            np.ndarray((rows, columns, 3), np.uint8, mapped, start + rows * columns),
            *places,
        )
        for start, (rows, columns), *places in listed
    ], checksum


def sampler_of(
    sets: list[TrainingSet], scratch: Path, advance: Callable[[float], None]
) -> tuple[Sampler, str]:
    """Return a sampler, and a fingerprint of all that it draws from."""
    sources, checksums = [], []
    for entry in sets:
        examples, checksum = _examples(entry, scratch, advance)
        sources.append(Source(examples, entry.share))
        checksums.append((checksum, entry.share))
    if not any(len(example.cracks) for source in sources for example in source.examples):
        raise CracklineError(
            "the images to learn from have no labelled crack, so the model would learn to find "
            "none; add a set that has some"
        )
    return Sampler(sources), repr(checksums)
