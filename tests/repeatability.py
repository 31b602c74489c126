"""Replays one road twice, as two runs would see it, and prints how its sections' lengths vary.

Usage: repeatability.py FOLDER_OF_FRAMES [SHIFT_MM]. The frames are at 1 mm a pixel. The second run
is shifted sideways and has a fifth less light, and each run has its own sensor noise.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from crackline.sources.folder import FolderSource
from drawn_cracks import fragments_by_crack
from helpers import crackline

SECTION_MM = 10_000
NOISE_GREY = 2


def section_lengths_mm(drive, shift_mm, second):
    """Return the cracking in each whole section, on the road that both runs saw."""
    rng, left, lines = np.random.default_rng(int(second)), shift_mm * second, 0
    with tempfile.TemporaryDirectory() as name:
        frames, survey = Path(name) / "frames", Path(name) / "survey"
        frames.mkdir()
        for number, road in enumerate(FolderSource(drive).items()):
            width, lines = road.shape[1] - shift_mm, lines + len(road)
            seen = road[:, left : left + width] * np.float32(0.8 if second else 1)
            seen += NOISE_GREY * rng.standard_normal(seen.shape, np.float32)
            cv2.imwrite(str(frames / f"{number}.pgm"), np.uint8(np.clip(seen + 0.5, 0, 255)))
        crackline("replay", frames, "--survey", survey, "--speed", "max")
        lengths_mm = np.zeros(lines // SECTION_MM + 1)
        for fragments in fragments_by_crack(survey).values():
            for vertices in fragments:
                x, y = (vertices[1:, :2] + vertices[:-1, :2]).T / 2
                shared = (x + left >= shift_mm) & (x + left < width)
                steps_mm = np.hypot(*np.diff(vertices[:, :2], axis=0).T)
                np.add.at(lengths_mm, np.int64(y // SECTION_MM), steps_mm * shared)
    return lengths_mm[:-1]


def main(drive, shift_mm="200"):
    first, second = (section_lengths_mm(Path(drive), int(shift_mm), run) for run in (False, True))
    percent = 200 * (second - first) / np.maximum(first + second, 1)
    for row in zip(first / 1000, second / 1000, percent, strict=True):
        print("{:8.2f} m {:8.2f} m {:+6.1f}%".format(*row))
    print(f"difference: mean {np.abs(percent).mean():.1f}%, worst {np.abs(percent).max():.1f}%")


if __name__ == "__main__":
    main(*sys.argv[1:])
