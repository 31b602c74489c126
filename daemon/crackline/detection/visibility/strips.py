"""Each line's sums in strips across the road, and the lines that they show to be dead."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crackline.core.optics import Scale
from crackline.core.road import FINEST_STRIP_MM, Cause, Frame, Gap, runs
from crackline.detection.settings import ImagerySettings
from crackline_kernels.array import Array, DeviceArray
from crackline_kernels.imagery import GREY, SATURATED, TEXTURE
from crackline_kernels.workspace import Device

DEAD_WIDTH_SHARE = 0.9
DYING_WIDTH_SHARE = 0.4  # Noise lifts some of the lines in a dead stretch over the limits.
MIN_USABLE_MM = 20  # Less road than this between two faults cannot show a crack.


def lag_px(mm_per_px: float) -> int:
    """Texture is judged over a millimetre, or over a pixel if that is more."""
    return max(round(1 / mm_per_px), 1)


def strip_count(scale: Scale, width_px: int) -> int:
    return max(round(width_px * scale.across_mm / FINEST_STRIP_MM), 1)


def strip_edges(scale: Scale, width_px: int, strips: int) -> Array:
    """Return the column where each strip begins, and where the last ends. It takes any sliver."""
    edges = np.rint(scale.to_columns(np.arange(strips) * float(FINEST_STRIP_MM)) + 0.5)
    return np.append(edges.clip(0, width_px), width_px).astype(np.int32)


@dataclass(frozen=True)
class Strips:
    """Means for each line and strip."""

    edges: Array
    grey: Array
    texture: Array
    saturated: Array  # The share of the pixels.
    column_sums: Array  # Over all of the lines.

    @classmethod
    def start(
        cls, device: Device, raw: DeviceArray, scale: Scale, settings: ImagerySettings
    ) -> Callable[[], "Strips"]:
        """Start the device on them. The result waits for it."""
        height, width = raw.shape
        edges = strip_edges(scale, width, strip_count(scale, width))
        sums = device.zeros((3, height, len(edges) - 1), np.int32)
        columns = device.zeros((width,), np.int32)
        lag, bright = lag_px(min(scale.across_mm, scale.along_mm)), settings.saturated_above_grey
        device.strip_sums(raw, device.table(edges), lag, int(bright), sums, columns)
        by_strip, by_column = device.fetch(sums), device.fetch(columns)

        def finish() -> Strips:
            means = by_strip().astype(np.float32)
            means /= np.maximum(np.diff(edges), 1).astype(np.float32)
            return cls(edges, means[GREY], means[TEXTURE], means[SATURATED], by_column())

        return finish


def dead_lines(
    strips: Strips, frame: Frame, scale: Scale, settings: ImagerySettings
) -> tuple[Array, list[Gap]]:
    """Return which rows of `frame.pixels` are worth reading, and the gaps among those supplied."""
    supplied = np.ones(len(strips.grey), bool)
    for gap in frame.gaps:
        row = gap.first_line - frame.top_line
        supplied[max(row, 0) : max(row + gap.lines, 0)] = False
    black = strips.grey < settings.black_below_grey
    saturated = strips.grey > settings.saturated_above_grey
    faulty = black | saturated | (strips.texture < settings.blank_below_texture_grey)
    if not faulty.any():
        return supplied, []
    share = np.count_nonzero(faulty, axis=1) / faulty.shape[1]
    dead = supplied & (share >= DEAD_WIDTH_SHARE)
    for start, stop in runs(share >= DYING_WIDTH_SHARE) if dead.any() else ():
        dead[start:stop] |= dead[start:stop].mean() > 1 - DEAD_WIDTH_SHARE
    for start, stop in runs(~dead):
        between = start > 0 and stop < len(dead)
        dead[start:stop] = between and (stop - start) * scale.along_mm < MIN_USABLE_MM
    gaps = []
    for start, stop in runs(dead & supplied).tolist():
        counts: dict[Cause, int] = {
            "black": int(black[start:stop].sum()),
            "saturated": int(saturated[start:stop].sum()),
        }
        counts["blank"] = int(faulty[start:stop].sum()) - sum(counts.values())
        gaps.append(Gap(frame.top_line + start, stop - start, max(counts, key=counts.__getitem__)))
    return supplied & ~dead, gaps
