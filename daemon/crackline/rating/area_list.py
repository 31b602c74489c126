"""Lists areas: each is one patch, cover or the like, joined across frames."""

from dataclasses import replace

import numpy as np
import shapely

from crackline.core.arrays import changes
from crackline.rating.outlines import NO_OUTLINES, Outlines

GRID_MM = 0.1  # The two sides of a frame's boundary differ by rounding.
NEAR_END_MM = 50.0


class AreaList:
    """Takes chunks in order. An area is held back for one at most, as a verge may never end."""

    def __init__(self) -> None:
        self._open = NO_OUTLINES

    def add(self, outlines: Outlines, next_mm: float) -> Outlines:
        """Return the areas that are now whole. `next_mm` is infinite for the last chunk."""
        if not (outlines or self._open):
            return outlines
        going_on = outlines.feature_id[outlines.ends_mm[:, 1] >= next_mm - NEAR_END_MM]
        held = np.isin(outlines.feature_id, np.setdiff1d(going_on, self._open.feature_id))
        parts, self._open = self._open + outlines[~held], outlines[held]
        parts = parts[np.argsort(parts.feature_id, kind="stable")]
        first = np.flatnonzero(changes(parts.feature_id))
        shapes = parts.shape[first]
        for number, own in enumerate(np.split(parts.shape, first)[1:]):
            if len(own) > 1:
                shapes[number] = shapely.union_all(own, grid_size=GRID_MM)
        areas = replace(parts[first], shape=shapes)[shapely.area(shapes) > 0]
        return areas[np.argsort(areas.ends_mm[:, 0], kind="stable")]
