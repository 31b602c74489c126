"""Judges the camera's picture: its brightness, its focus, and dirt on its lens."""

from collections import deque

import cv2
import numpy as np

from crackline.cabin.alerts import DARK_BELOW_GREY, SATURATED_ABOVE_SHARE
from crackline.cabin.focus import MIN_SHARPNESS, sharpness
from crackline.cabin.outlines import jpeg_of
from crackline.core.optics import Scale
from crackline.messaging.feed import SetUpPicture
from crackline_kernels.array import Array

PATCH_PX, PROFILE_POINTS = 256, 500
SATURATED_GREY = 250
JUDGED_FRAMES = 9  # The median of these, so that a bridge's shadow raises no alert.
MIN_JUDGED_LINES = 32
MIN_SPREAD_GREY = 3  # Pavement varies by more than this across the line, however soft it is.
# No crack keeps to one column for this long, since the vehicle wanders.
STREAK_M, STREAK_DIP_SHARE, STREAK_SURROUND_COLUMNS = 200.0, 0.1, 151


def _patches(pixels: Array) -> list[Array]:
    """Return pavement from the left, the centre and the right."""
    spare_px = max(pixels.shape[1] - PATCH_PX, 0)
    return [pixels[:PATCH_PX, round(spare_px * at) :][:, :PATCH_PX] for at in (0.12, 0.5, 0.88)]


def _fault(patch: Array, focus: float) -> str:
    """Focus comes last, since it cannot be judged in the dark or the glare."""
    if np.median(patch) < DARK_BELOW_GREY:
        return "too dark"
    if np.mean(patch >= SATURATED_GREY) > SATURATED_ABOVE_SHARE:
        return "too bright"
    if patch.std(axis=1).mean() < MIN_SPREAD_GREY:
        return "blank"
    return "blurred" if focus < MIN_SHARPNESS else ""


def set_up_picture(pixels: Array, scale: Scale, target_grey: float) -> SetUpPicture:
    profile = cv2.resize(pixels, (PROFILE_POINTS, 1), interpolation=cv2.INTER_AREA)
    patches = _patches(pixels)
    focus = [sharpness(patch, scale.across_mm) for patch in patches]
    return SetUpPicture(
        profile[0].tolist(),
        float(np.mean(pixels[::4] >= SATURATED_GREY)),
        [jpeg_of(patch) for patch in patches],
        focus,
        list(map(_fault, patches, focus)),
        MIN_SHARPNESS,
        target_grey,
    )


class ImageQuality:
    """Its readings are None until there is enough to judge by."""

    def __init__(self, scale: Scale) -> None:
        self._scale, self._lasted_m = scale, np.zeros(1)
        self._samples: deque[Array] = deque(maxlen=JUDGED_FRAMES)
        self.grey: float | None = None
        self.saturated_share: float | None = None
        self.sharpness: float | None = None
        self.streak_mm: float | None = None  # From the image's left edge.

    def judge(self, pixels: Array, preview: Array) -> None:
        if len(pixels) < MIN_JUDGED_LINES:
            return
        sparse = pixels[::32, ::32]
        focus = [sharpness(patch[::2], self._scale.across_mm) for patch in _patches(pixels)]
        self._samples.append(np.r_[np.median(sparse), np.mean(sparse >= SATURATED_GREY), focus])
        if len(self._samples) > JUDGED_FRAMES // 3:
            self.grey, self.saturated_share, *focus = np.median(self._samples, axis=0).tolist()
            self.sharpness = max(focus)  # Detection says if only a part is too soft.
        profile = cv2.resize(preview, (preview.shape[1], 1), interpolation=cv2.INTER_AREA)
        dark = (
            profile[0]
            < (1 - STREAK_DIP_SHARE) * cv2.medianBlur(profile, STREAK_SURROUND_COLUMNS)[0]
        )
        self._lasted_m = dark * (self._lasted_m + len(pixels) * self._scale.along_mm / 1000)
        worst = int(self._lasted_m.argmax())
        place_mm = (worst + 0.5) / len(dark) * pixels.shape[1] * self._scale.across_mm
        self.streak_mm = place_mm if self._lasted_m[worst] >= STREAK_M else None
