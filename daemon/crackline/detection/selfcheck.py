"""Compares two detectors on a built-in frame."""

import cv2
import numpy as np

from crackline.core.drawing import fragment_mask
from crackline.core.optics import Scale
from crackline.core.road import Fragment, Frame
from crackline.detection.detector import Detector
from crackline.simulation import SimulatedRoad

# Our kernels round the networks' features to bytes, and TensorRT does not.
LENGTH_TOLERANCE, LENGTH_TOLERANCE_MM = 0.04, 50
PLACE_TOLERANCE_PX, LANE_PLACE_TOLERANCE_PX = 2, 6
AREA_TOLERANCE = 0.03  # The mean error, over the probability that counts.
MIN_MATCHED_SHARE = 0.96


def built_in_frame() -> Frame:
    """Drawn cracks, paint, a patch, a cover, sealant, a joint, glare and dead lines."""
    pixels = SimulatedRoad(width_px=1280, cracks_per_m2=4).lines(0, 1000)
    pixels[560:, 820:] = pixels[560:, 820:] // 2 + 12
    cv2.circle(pixels, (1080, 300), 150, (70,), -1)
    for radius in (150, 110, 70):
        cv2.circle(pixels, (1080, 300), radius, (25,), 8)
    along = np.arange(0, 1000, 20)
    sealant = np.column_stack([700 + 25 * np.sin(along / 70), along]).astype(np.int32)
    cv2.polylines(pixels, [sealant], False, (30,), 60)
    pixels[800:806, 160:660] //= 3
    pixels[900:, 160:290] = 255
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
    # Probabilities test the class of an area whether or not the network finds one here.
    want, got = (each.lane_view(frame).areas for each in (reference, candidate))
    for area in want:
        if not np.abs(got[area] - want[area]).mean() <= AREA_TOLERANCE:
            return f"it gives other probabilities of {area} than the CPU does"
    if not np.array_equal(found.finest_mm, expected.finest_mm, equal_nan=True):
        return "it judges the frame's sharpness differently"
    differences = (
        _lines_differ(kind, lines, found.lines[kind], frame)
        for kind, lines in expected.lines.items()
    )
    return next(filter(None, differences), None)
