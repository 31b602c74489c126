"""Decides which lines show pavement. The others are gaps, never sound road."""

import cv2
import numpy as np

from crackline.detection.settings import ImagerySettings
from crackline.detection.sharpness import blurred_strips, lag_px
from crackline.optics import Scale
from crackline.road import Cause, Frame, Gap, runs
from crackline_kernels.array import Array
from crackline_kernels.imagery import BLACK, BLANK, FLAT, MOST_STRIP_PX, SATURATED, USABLE
from crackline_kernels.workspace import Device

STRIP_MM = 64
MIN_FAULT_STRIPS = 3  # Wider than a lane marking, which may saturate.
DEAD_WIDTH_SHARE = 0.9
# A lesser fault must outlast the widest crack, which may itself be black.
MIN_PARTIAL_FAULT_MM = 60
MIN_USABLE_MM = 20  # Less road than this between two faults cannot show a crack.
BLURRED = FLAT + 1
_CAUSES: dict[int, Cause] = {
    BLACK: "black",
    SATURATED: "saturated",
    BLANK: "blank",
    FLAT: "blank",
    BLURRED: "blurred",
}


def _unusable_share(faulty: Array) -> Array:
    """Return the share of each line that lies in wide enough runs of faulty strips."""
    if not faulty.any():
        return np.zeros(len(faulty))
    run = np.ones((1, MIN_FAULT_STRIPS if faulty.shape[1] >= MIN_FAULT_STRIPS else 1), np.uint8)
    cores = cv2.erode(faulty.view(np.uint8), run, borderValue=0)
    return np.asarray(np.count_nonzero(cv2.dilate(cores, run), axis=1) / faulty.shape[1])


def judge_lines(
    device: Device, raw: Array, frame: Frame, scale: Scale, settings: ImagerySettings
) -> tuple[Array, list[Gap]]:
    """Return which rows of `frame.pixels` are worth reading, and the gaps in its own lines.

    A line that is blurred, or unusable over part of its width, is a gap and yet is still read.
    """
    height, width = frame.pixels.shape
    limits = (
        settings.black_below_grey,
        settings.saturated_above_grey,
        settings.blank_below_texture_grey,
    )
    strips = max(round(width * scale.across_mm / STRIP_MM), -(-width // MOST_STRIP_PX))
    faults = device.zeros((height, strips), np.uint8)
    lag = lag_px(min(scale.across_mm, scale.along_mm))
    device.classify_strips(raw, device.upload(np.array(limits, np.float32)), lag, faults)
    faults = device.download(faults)

    supplied = np.ones(height, bool)
    for gap in frame.gaps:
        row = gap.first_line - frame.top_line
        supplied[max(row, 0) : max(row + gap.lines, 0)] = False
    lit = (faults == USABLE) | (faults == BLANK)
    unreadable = faults != USABLE
    blurred = blurred_strips(frame, scale, lit & supplied[:, None])
    if blurred.any():
        blurred[blurred.mean(axis=1) <= settings.max_unusable_width_share] = False
        faults[blurred & ~unreadable] = BLURRED
    share = _unusable_share(faults != USABLE) * supplied
    # The floor of a wide crack has little texture too, so a blank line alone is not dead.
    lost = (_unusable_share(~lit) >= DEAD_WIDTH_SHARE) & supplied
    for start, stop in runs(share > settings.max_unusable_width_share):
        lost[start:stop] |= stop - start >= min(MIN_PARTIAL_FAULT_MM / scale.along_mm, height)
    whole = lost & (share >= DEAD_WIDTH_SHARE)
    dead = whole & (unreadable.mean(axis=1) >= DEAD_WIDTH_SHARE) if whole.any() else whole
    for start, stop in runs(~lost):
        between = start > 0 and stop < height
        lost[start:stop] = between and (stop - start) * scale.along_mm < MIN_USABLE_MM

    gaps = []
    for start, stop in runs(lost & supplied).tolist():
        counts = np.bincount(faults[start:stop].ravel(), minlength=len(_CAUSES) + 1)
        cause = _CAUSES[int(counts[1:].argmax()) + 1]
        detail = "" if whole[start:stop].all() else "in part"
        gaps.append(Gap(frame.top_line + start, stop - start, cause, detail))
    return supplied & ~dead, frame.own_gaps(gaps)
