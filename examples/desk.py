"""Makes a folder that stands in for a survey vehicle, for a day's work without a camera.

Usage: python examples/desk.py FOLDER

It holds generated road for Basler's camera emulator, the images that a crew would take to
calibrate, and a config.yaml.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from crackline.images import write_png
from crackline.simulation import SimulatedRoad

LANE_MM, ROAD_MM, BUFFER_MM = 4000, 20_000, 500
WIDTH_PX, BUFFER_LINES = 2048, 250
CONFIG = f"""\
calibration: calibration.json
sockets: sockets
survey_speed_kmh: 36
frame_lines: 1000
route: {{name: A1, direction: North, lane: 1, start_m: 12000}}
scale: {{across_mm: 2, along_mm: 2}}
camera: {{emulator: true, emulator_images: road, width_px: {WIDTH_PX}, line_rate_hz: 5000}}
"""


def main(folder: Path) -> None:
    road = SimulatedRoad(LANE_MM)
    for number in range(ROAD_MM // BUFFER_MM):
        lines = road.lines(number * BUFFER_MM, BUFFER_MM)
        seen = cv2.resize(lines, (WIDTH_PX, BUFFER_LINES), interpolation=cv2.INTER_AREA)
        write_png(folder / "road" / f"{number:03}.png", seen)

    lamp = 190 - 60 * np.linspace(-1, 1, LANE_MM) ** 2
    bars = np.where(abs(np.arange(LANE_MM) % 100 - 50) < 10, 0.2, 1)
    for name, across in {"dark": 0 * lamp, "bright": lamp, "bars": bars * lamp}.items():
        line = cv2.resize(across[None], (WIDTH_PX, 1), interpolation=cv2.INTER_AREA)
        noise = np.random.default_rng(0).normal(5, 1, (BUFFER_LINES, WIDTH_PX))
        write_png(folder / f"{name}.png", (line + noise).astype(np.uint8))

    (folder / "config.yaml").write_text(CONFIG)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if Path(sys.argv[1]).exists():
        sys.exit(f"{sys.argv[1]} exists; name a new folder")
    main(Path(sys.argv[1]))
