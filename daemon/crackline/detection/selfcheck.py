"""Compares two detectors on a built-in frame."""

from dataclasses import replace

import cv2
import numpy as np

from crackline.core.drawing import fragment_mask
from crackline.core.optics import Scale
from crackline.core.road import Fragment, Frame
from crackline.detection.detector import Detector
from crackline.simulation import SimulatedRoad
from crackline_kernels.array import Array

# Our kernels round the networks' features to bytes, and TensorRT does not.
LENGTH_TOLERANCE, LENGTH_TOLERANCE_MM = 0.04, 50
PLACE_TOLERANCE_PX, LANE_PLACE_TOLERANCE_PX = 2, 6
# The mean error of an area, as shares of the probability that counts and of its own mean.
AREA_TOLERANCE, AREA_OWN_TOLERANCE = 0.03, 0.2
MIN_MATCHED_SHARE = 0.96


def _mottled(rng: np.random.Generator, shape: tuple[int, ...], *grains: tuple[int, float]) -> Array:
    """Return a texture about 1, from the size in pixels and the contrast of each of its grains."""
    texture = np.zeros(shape, np.float32)
    for size_px, contrast in grains:
        noise = rng.standard_normal([side // size_px for side in shape], np.float32)
        texture += contrast * cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return np.exp(texture)


def built_in_frame() -> Frame:
    """Every class, drawn: asphalt beside a verge, and then concrete. It has faults, too."""
    rng, pixels = np.random.default_rng(0), SimulatedRoad(1600, cracks_per_m2=0).lines(0, 1700)
    pixels[520:920, 870:1220] = pixels[520:920, 870:1220] // 2 + 12  # A patch.
    cv2.rectangle(pixels, (870, 520), (1220, 920), (25,), 10)
    cv2.circle(pixels, (1080, 300), 150, (70,), -1)  # A cover.
    for radius in (150, 110, 70):
        cv2.circle(pixels, (1080, 300), radius, (25,), 8)
    along = np.arange(0, 1000, 20)
    sealant = np.column_stack([780 + 25 * np.sin(along / 70), along]).astype(np.int32)
    cv2.polylines(pixels, [sealant], False, (30,), 60)
    corners = np.mgrid[220:700:150, 160:800:150].T + rng.integers(-35, 35, (5, 4, 2))
    mesh = [np.array(line, np.int32) for line in (*corners, *corners.swapaxes(0, 1))]
    cv2.polylines(pixels, mesh, False, (30,), 4)  # Pattern cracking.
    concrete, verge = pixels[1000:], pixels[:1200, 1280:]
    concrete[:] = 150 * _mottled(rng, concrete.shape, (2, 0.04), (5, 0.03), (50, 0.02))
    verge[:] = np.minimum(50 * _mottled(rng, verge.shape, (5, 0.2), (16, 0.4), (64, 0.4)), 240)
    concrete[400:408] //= 2  # A joint.
    pixels[900:1000, 160:290] = 255
    pixels[100:104] = 0
    return Frame(0, len(pixels), pixels)


def _lines_differ(
    kind: str, expected: list[Fragment], found: list[Fragment], frame: Frame
) -> str | None:
    want_mm, got_mm = (sum(f.length_mm for f in each) for each in (expected, found))
    if abs(got_mm - want_mm) > max(LENGTH_TOLERANCE * want_mm, LENGTH_TOLERANCE_MM):
        return f"it finds {got_mm:.0f} mm of {kind} line where the CPU finds {want_mm:.0f} mm"
    want, got = (fragment_mask(each, Scale(), frame.pixels.shape) for each in (expected, found))
    reach_px = PLACE_TOLERANCE_PX if kind == "crack" else LANE_PLACE_TOLERANCE_PX
    near = cv2.dilate(want, np.ones((2 * reach_px + 1,) * 2, np.uint8))
    if np.count_nonzero(got & near) < MIN_MATCHED_SHARE * np.count_nonzero(got):
        return f"it finds {kind} lines in other places than the CPU does"
    return None


def disagreement(reference: Detector, candidate: Detector) -> str | None:
    """Return how the candidate's result differs, or None if it is the same for every class."""
    frame = built_in_frame()
    expected, found = reference.inspect(frame), candidate.inspect(frame)
    if found.gaps != expected.gaps or not np.array_equal(found.profile, expected.profile):
        return "it judges the frame's lines or illumination differently"
    # Probabilities test the class of an area whether or not the network finds one here. This run
    # is replayed, and it reads other pixels so that what the first one left cannot pass.
    mirrored = replace(frame, pixels=frame.pixels[:, ::-1].copy())
    want, got = (each.lane_view(mirrored).areas for each in (reference, candidate))
    for area in want:
        error = np.abs(got[area] - want[area]).mean()
        if not error <= AREA_TOLERANCE + AREA_OWN_TOLERANCE * want[area].mean():
            return f"it gives other probabilities of {area} than the CPU does"
    if not np.array_equal(found.finest_mm, expected.finest_mm, equal_nan=True):
        return "it judges the frame's sharpness differently"
    differences = (
        _lines_differ(kind, lines, found.lines[kind], frame)
        for kind, lines in expected.lines.items()
    )
    return next(filter(None, differences), None)
