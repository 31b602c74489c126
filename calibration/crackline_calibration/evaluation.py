"""Runs a detector over labelled images and scores it, stage by stage."""

from pathlib import Path

import numpy as np

from crackline.detection.detector import Detector
from crackline.detection.geometry import Layout
from crackline.detection.methods import Paper, block_maxima, tile_scores
from crackline.drawing import fragment_mask
from crackline.images import read_grey, read_mask
from crackline.optics import Scale
from crackline.road import Frame
from crackline_calibration.scoring import Score
from crackline_kernels.array import Array


def cracked_tiles(label: Array, layout: Layout, scale: Scale) -> Array:
    """Return which tiles of a lone image hold a labelled pixel."""
    tiles = np.zeros((len(layout.rows.tile_edges) - 1, len(layout.columns.tile_edges) - 1), bool)
    places_mm = (np.argwhere(label) + 0.5) * (scale.along_mm, scale.across_mm)
    tiles[tuple((places_mm // layout.tile_px).astype(int).T)] = True
    return tiles


def add_image(score: Score, detector: Detector, image: Path, mask: Path) -> None:
    grey, label = read_grey(image), read_mask(mask)
    detector.check_width(grey.shape[1])
    frame, method, scale = Frame(0, len(grey), grey), detector.method, detector.scale
    score.add(label, fragment_mask(detector.inspect(frame).fragments, scale, grey.shape))
    with detector.workspace.device.active():
        _, canvas = detector.balance(frame)
        if canvas is not None:
            cracked = cracked_tiles(label, canvas.layout, scale)
            blocks = block_maxima(cracked) if isinstance(method, Paper) else cracked
            score.add_blocks(blocks, method.select(tile_scores(canvas, method.selector)))
