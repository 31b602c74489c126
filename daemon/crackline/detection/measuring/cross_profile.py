"""The dip that a crack makes in the grey image, measured across its centreline."""

from dataclasses import dataclass, field

import numpy as np

from crackline.core.optics import Scale
from crackline.core.road import Frame
from crackline.detection.centrelines.paths import Paths
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled, variable

# The columns of a table of dips, which has a row for each vertex. FLOOR is the grey in the dip,
# and LEFT and RIGHT the grey beside it.
WIDTH, FLOOR, LEFT, RIGHT = range(4)
REACH_MM = 44  # Clear of a 40 mm crack, even from somewhat off its centre.
SIDE_MM, SIDE_GAP_MM = 14, 2
AVERAGED_VERTICES = 4  # Each way. Over some 27 mm, no one stone can spoil a profile.
MEDIAN_VERTICES, TANGENT_VERTICES = 6, 3
STONE_MM = 1.5  # A dip carries on past something bright in it that is no wider than this.
HAIRLINE_MM = 1.0
# Of the depth. A higher floor would let a faint crack's dip spread into the binder beside it.
FLOOR_RISE_SHARE = 0.2
FAINT_DEPTH = 0.1  # As a share of the road's grey. Texture alone dips this much.
WIDE_STEP, WIDE_DEPTH = 2.5, 0.35  # A wide dip that is shallower is a stain around the line.
PIXEL_BLUR_PX = 0.55  # What pixels, and interpolating between them, add to the lens's blur.
USUAL_DEPTH_SHARE = 0.65
# The width at half depth of cracks that are 0, 1, 2... standard deviations of the blur wide.
_APPARENT_BLURS = np.array([2.355, 2.45, 2.77, 3.33, 4.11, 5.03, 6.0])


@compiled
def grey_at(pixels: Array, x: float, y: float) -> float:
    """Interpolate between pixel centres. Beyond the image, its edge is repeated."""
    last_row, last_column = len(pixels) - 1, pixels.shape[1] - 1
    x, y = min(max(x, 0.0), last_column), min(max(y, 0.0), last_row)
    left, top = int(x), int(y)
    right, bottom = np.uint64(min(left + 1, last_column)), np.uint64(min(top + 1, last_row))
    column, row, share = np.uint64(left), np.uint64(top), x - left
    upper = pixels[row, column] * (1 - share) + pixels[row, right] * share
    lower = pixels[bottom, column] * (1 - share) + pixels[bottom, right] * share
    return float(upper + (lower - upper) * (y - top))


@compiled
def _add_profile(
    pixels: Array, x: float, y: float, step_x: float, step_y: float, sums: Array, n: int
) -> None:
    """Make `sums[n + 1]` from `sums[n]` and the grey at each step from (x, y), both ways."""
    reach_x, reach_y = REACH_MM * abs(step_x), REACH_MM * abs(step_y)
    if not (
        reach_x < x < pixels.shape[1] - 2 - reach_x and reach_y < y < len(pixels) - 2 - reach_y
    ):
        for k in range(2 * REACH_MM + 1):
            grey = grey_at(pixels, x + (k - REACH_MM) * step_x, y + (k - REACH_MM) * step_y)
            sums[n + 1, k] = sums[n, k] + grey
        return
    # Clear of the edges, 16 bits of fraction do the same in a third of the time.
    across, down = int((x - REACH_MM * step_x) * 2**16), int((y - REACH_MM * step_y) * 2**16)
    right, below, one = round(step_x * 2**16), round(step_y * 2**16), np.uint64(1)
    for k in range(2 * REACH_MM + 1):
        at_x, at_y = across + k * right, down + k * below
        column, row, share = (
            np.uint64(max(at_x, 0) >> 16),
            np.uint64(max(at_y, 0) >> 16),
            at_x & 65535,
        )
        upper = pixels[row, column] * (2**16 - share) + pixels[row, column + one] * share
        lower = (
            pixels[row + one, column] * (2**16 - share) + pixels[row + one, column + one] * share
        )
        sums[n + 1, k] = sums[n, k] + ((upper << 16) + (lower - upper) * (at_y & 65535)) * 2.0**-32


@compiled
def _mean(profile: Array, start: int, stop: int) -> float:
    start, total = min(max(start, 0), len(profile) - 1), 0.0
    stop = min(max(stop, start + 1), len(profile))
    for n in range(np.uint64(start), np.uint64(stop)):
        total += profile[n]
    return total / (stop - start)


@compiled
def _edge(profile: Array, darkest: int, direction: int, floor: float, level: float) -> float:
    """Return where the profile rises through a level for good."""
    at = last = darkest
    excess = 0.0
    while 1 < at < len(profile) - 2 and excess < STONE_MM * (level - floor):
        at += direction
        excess += profile[at] - level
        if excess < 0:
            last, excess = at, 0.0
    rise = max(profile[last + direction] - profile[last], 1e-9)
    return float(last + direction * min(max((level - profile[last]) / rise, 0.0), 1.0))


@compiled
def _fit(profile: Array, dip: Array) -> None:
    """Find the full width at half depth. The floor and the sides depend on it, so repeat."""
    darkest, size = REACH_MM - 2, len(profile)
    for n in range(REACH_MM - 1, REACH_MM + 3):
        darkest = n if profile[n] < profile[darkest] else darkest
    floor, outwards = profile[darkest], variable(1)
    left, right = (
        _mean(profile, variable(0), variable(SIDE_MM)),
        _mean(profile, size - SIDE_MM, size),
    )
    start, stop = REACH_MM - HAIRLINE_MM / 2, REACH_MM + HAIRLINE_MM / 2
    for _ in range(3):
        side = min(left, right)  # The other may be a lane marking.
        if floor >= side:  # A bright or invisible stretch: no more than a hairline can be claimed.
            start, stop = REACH_MM - HAIRLINE_MM / 2, REACH_MM + HAIRLINE_MM / 2
            break
        level = (side + floor) / 2
        start, stop = (
            _edge(profile, darkest, -outwards, floor, level),
            _edge(profile, darkest, outwards, floor, level),
        )
        inset = 1 + (stop - start) / 8
        if stop - start > 2 * inset + 1:
            floor = _mean(profile, int(np.ceil(start + inset)), int(stop - inset) + 1)
            floor = min(floor, profile[darkest] + FLOOR_RISE_SHARE * (side - profile[darkest]))
        before, after = int(start) - SIDE_GAP_MM + 1, int(stop) + SIDE_GAP_MM + 1
        left, right = (
            _mean(profile, before - SIDE_MM, before),
            _mean(profile, after, after + SIDE_MM),
        )
    dip[WIDTH], dip[FLOOR], dip[LEFT], dip[RIGHT] = stop - start, floor, left, right


@compiled
def _unblurred_mm(width_mm: float, depth_share: float, blur_mm: float) -> float:
    """Return the true width of a crack whose blurred dip is this wide at half depth.

    A crack much narrower than the blur has the blur's own width. Only its depth then tells.
    """
    apparent, true = width_mm / blur_mm, 0.0
    if apparent >= _APPARENT_BLURS[-1]:
        return width_mm
    for n in range(1, len(_APPARENT_BLURS)):
        below, above = _APPARENT_BLURS[n - 1], _APPARENT_BLURS[n]
        true += min(max((apparent - below) / (above - below), 0.0), 1.0)
    return float(max(true * blur_mm, width_mm * min(depth_share / USUAL_DEPTH_SHARE, 0.9)))


@compiled
def _profile_sums(pixels: Array, points_px: Array, pitch_mm: Array) -> Array:
    """Return the running sums of the profiles across a path, from its start to each vertex."""
    count = len(points_px)
    sums = np.empty((count + 1, 2 * REACH_MM + 1))
    sums[0] = 0
    for n in range(count):
        ahead, behind = min(n + TANGENT_VERTICES, count - 1), max(n - TANGENT_VERTICES, 0)
        x_mm = (points_px[ahead, 0] - points_px[behind, 0]) * pitch_mm[0]
        y_mm = (points_px[ahead, 1] - points_px[behind, 1]) * pitch_mm[1]
        length_mm = max(np.sqrt(x_mm * x_mm + y_mm * y_mm), 1e-9)
        step_x, step_y = -y_mm / length_mm / pitch_mm[0], x_mm / length_mm / pitch_mm[1]
        _add_profile(pixels, points_px[n, 0], points_px[n, 1], step_x, step_y, sums, n)
    return sums


@compiled
def _depth_share(dip: Array) -> float:
    return float(1 - dip[FLOOR] / max(min(dip[LEFT], dip[RIGHT]), 1.0))


@compiled
def _mean_dip(sums: Array) -> tuple[float, float]:
    """Return the width and the depth of a whole path's mean profile."""
    dip = np.empty(4)
    _fit(sums[len(sums) - 1] / (len(sums) - 1), dip)
    return dip[WIDTH], _depth_share(dip)


@compiled
def _negative(sums: Array) -> Array:
    """Mirror each profile's grey about its mean."""
    mirrored = np.empty_like(sums)
    for n in range(len(sums)):
        mean = _mean(sums[n], variable(0), sums.shape[1])
        for k in range(sums.shape[1]):
            mirrored[n, k] = 2 * mean - sums[n, k]
    return mirrored


@compiled
def _fit_along(sums: Array, pixel_mm: float, blur_mm: Array, step: float, dips: Array) -> None:
    count, profile = len(dips), np.empty(sums.shape[1])
    widths = np.empty(count)
    for n in range(count):
        start, stop = max(n - AVERAGED_VERTICES, 0), min(n + AVERAGED_VERTICES + 1, count)
        for k in range(len(profile)):
            profile[k] = (sums[stop, k] - sums[start, k]) * (1 / (stop - start))
        _fit(profile, dips[n])
        widths[n] = step * dips[n, WIDTH]
    for n in range(count):  # The median of three profiles that share little road.
        a, c = widths[max(n - MEDIAN_VERTICES, 0)], widths[min(n + MEDIAN_VERTICES, count - 1)]
        width_mm = max(min(a, widths[n]), min(max(a, widths[n]), c))
        # No dip is narrower than the blur, whatever the pavement's texture suggests.
        blur = max(min(np.hypot(blur_mm[n], PIXEL_BLUR_PX * pixel_mm), width_mm / 2), 0.01)
        dips[n, WIDTH] = max(_unblurred_mm(width_mm, _depth_share(dips[n]), blur), HAIRLINE_MM)


@compiled
def _fill_dips(
    pixels: Array, points_px: Array, pitch_mm: Array, blur_mm: Array, dips: Array
) -> None:
    """A line that shows no dip may be wider than the profile, or brighter than the road."""
    sums, step = _profile_sums(pixels, points_px, pitch_mm), 1.0
    pixel_mm = (pitch_mm[0] + pitch_mm[1]) / 2
    width_mm, depth = _mean_dip(sums)
    if width_mm > REACH_MM or depth < FAINT_DEPTH:
        wider = _profile_sums(pixels, points_px, pitch_mm / WIDE_STEP)
        steps, wide_depth = _mean_dip(wider)
        if steps * WIDE_STEP > REACH_MM and wide_depth > max(depth, WIDE_DEPTH):
            sums, step, depth = wider, WIDE_STEP, wide_depth
    _fit_along(sums, pixel_mm, blur_mm, step, dips)
    if depth >= FAINT_DEPTH:
        return
    bright = _negative(sums)
    if _mean_dip(bright)[1] > FAINT_DEPTH + max(depth, 0):
        peaks = np.empty_like(dips)
        _fit_along(bright, pixel_mm, blur_mm, step, peaks)
        for n in range(len(dips)):
            dips[n, WIDTH] = peaks[n, WIDTH]


@compiled
def _dips(pixels: Array, points_px: Array, starts: Array, pitch_mm: Array, blur_mm: Array) -> Array:
    dips = np.empty((len(points_px), 4))
    for n in range(len(starts) - 1):
        path = slice(starts[n], starts[n + 1])
        _fill_dips(pixels, points_px[path], pitch_mm[starts[n]], blur_mm[path], dips[path])
    return dips


@dataclass(frozen=True)
class Lines:
    """Paths on the road, in mm. Each point has its place in pixels, a pixel's size, and a dip."""

    paths: Paths = field(default_factory=Paths)
    points_px: Array = field(default_factory=lambda: np.zeros((0, 2)))
    pitch_mm: Array = field(default_factory=lambda: np.zeros((0, 2)))
    dips: Array = field(default_factory=lambda: np.zeros((0, 4)))

    @classmethod
    def measured(
        cls, paths: Paths, frame: Frame, scale: Scale, blur_mm: Array, step_mm: float = 1
    ) -> "Lines":
        """`blur_mm` is the lens's at each vertex. A longer `step_mm` reaches further out."""
        points_px = scale.to_pixels(paths.points, frame.top_line)
        pitch_mm = paths.spread(scale.pitch_mm(paths.means(paths.points[:, 0])))
        dips = _dips(frame.pixels, points_px, paths.starts, pitch_mm / step_mm, blur_mm / step_mm)
        dips[:, WIDTH] *= step_mm
        return cls(paths, points_px, pitch_mm, dips)

    def parts(self, kept: Array) -> "Lines":
        """Keep each run of two or more of these points."""
        if kept.all():
            return self
        paths, points = self.paths.parts(kept)
        return Lines(
            paths,
            *(each.take(points, axis=0) for each in (self.points_px, self.pitch_mm, self.dips)),
        )

    def only(self, kept_paths: Array) -> "Lines":
        return self.parts(self.paths.spread(kept_paths))

    def vertices(self) -> Array:
        """Return (x_mm, y_mm, width_mm) for each point."""
        return np.column_stack([self.paths.points, self.dips[:, WIDTH]])
