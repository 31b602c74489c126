"""Measures centrelines in the grey image, drops those that are not cracks, and cuts the rest."""

from dataclasses import replace

import numpy as np

from crackline.core.road import Fragment, Frame, runs
from crackline.detection.centrelines.paths import Paths, pairs_within
from crackline.detection.imaging.layout import own_span_mm
from crackline.detection.imaging.raster import Raster
from crackline.detection.inference.lane import Lane
from crackline.detection.inspection import Inspection
from crackline.detection.measuring.cross_profile import FLOOR, LEFT, RIGHT, WIDTH, Lines
from crackline.detection.measuring.lookalikes import Lookalikes
from crackline.detection.measuring.markings import Paint
from crackline.detection.measuring.tips import MAX_TIP_MM, tipped
from crackline.detection.measuring.twigs import without_false_twigs
from crackline.detection.visibility.grading import Visibility
from crackline_kernels.array import Array

SEALED_STEP_MM = 2  # Across the line. Sealant may be twice as wide as any open crack.
MIN_SEALANT_MM, DARK_BAND_RATIO, NARROW_SHARE = 28, 0.7, 0.7
MIN_JOINT_MM, BESIDE_JOINT_MM = 200, 40
MIN_REMNANT_MM = 60  # Less than this, left over from a lookalike, is more of the same.


def _cracks_among(lines: Lines, false: Array) -> Lines:
    """Return what is left when the `false` vertices are taken out."""
    paths = lines.paths
    if not false.any():
        return lines
    whole = paths.pieces[paths.piece_sums(paths.reduced(np.add, false)) == 0]
    left = lines.parts(~false)
    regrouped = left.paths.regrouped()
    long = regrouped.piece_sums(regrouped.lengths()) >= MIN_REMNANT_MM
    return replace(left, paths=regrouped).only(long | np.isin(left.paths.pieces, whole))


def _without_narrow(sealed: Lines) -> Lines:
    """A dark band that is narrower than sealant is laid is an open crack."""
    if not (paths := sealed.paths):
        return sealed
    dips = sealed.dips
    dark = dips[:, FLOOR] < DARK_BAND_RATIO * np.minimum(dips[:, LEFT], dips[:, RIGHT])
    narrow = paths.piece_sums(paths.reduced(np.add, dark & (dips[:, WIDTH] < MIN_SEALANT_MM)))
    return sealed.only(narrow < NARROW_SHARE * paths.piece_sums(paths.sizes))


def _joints_among(straight: Lines, known: Paths) -> Lines:
    """A short stretch is a joint only where it carries on from one that the lane view found."""
    paths = straight.paths
    beside = np.zeros(len(paths.points), bool)
    beside[pairs_within(paths.points, known.points, BESIDE_JOINT_MM)[0]] = True
    least_mm = np.where(paths.reduced(np.logical_or, beside), MIN_REMNANT_MM, MIN_JOINT_MM)
    return straight.only(paths.lengths() > least_mm)


def _reaching(paths: Paths, start_mm: float, stop_mm: float) -> Paths:
    """Keep the pieces that come near a stretch of road."""
    y_mm = paths.points[:, 1]
    near = (y_mm >= start_mm - MAX_TIP_MM) & (y_mm <= stop_mm + MAX_TIP_MM)
    return paths.parts(paths.spread(paths.piece_sums(paths.reduced(np.add, near)) > 0))[0]


def clip_to_rows(vertices: Array, start_mm: float, stop_mm: float) -> list[Array]:
    """Return the parts of a polyline with y in [start, stop), ending exactly on those limits."""
    for limit in (start_mm, stop_mm):
        side = vertices[:, 1] - limit
        before = np.flatnonzero(side[:-1] * side[1:] < 0)
        if not len(before):
            continue
        share = (side[before] / (side[before] - side[before + 1]))[:, None]
        crossings = vertices[before] + share * (vertices[before + 1] - vertices[before])
        crossings[:, 1] = limit
        vertices = np.insert(vertices, before + 1, crossings, axis=0)
    middles = (vertices[:-1, 1] + vertices[1:, 1]) / 2
    return [vertices[a : b + 1] for a, b in runs((middles >= start_mm) & (middles < stop_mm))]


def _fragments(paths: Paths, span_mm: tuple[float, float]) -> list[Fragment]:
    """The points of these paths carry their widths."""
    if not paths:
        return []
    (start_mm, stop_mm), y_mm = span_mm, paths.points[:, 1]
    least_mm, most_mm = (paths.reduced(each, y_mm) for each in (np.minimum, np.maximum))
    within = (start_mm <= least_mm) & (most_mm < stop_mm)
    outside = (most_mm < start_mm) | (least_mm > stop_mm)
    pieces, polylines = np.unique(paths.pieces, return_inverse=True)[1], paths.split(paths.points)
    return [
        Fragment(piece, part)
        for n, piece in zip(
            np.flatnonzero(~outside).tolist(), pieces[~outside].tolist(), strict=True
        )
        for part in ([polylines[n]] if within[n] else clip_to_rows(polylines[n], *span_mm))
    ]


def _with_widths(lines: Lines) -> Paths:
    return replace(lines.paths, points=lines.vertices())


def measure(
    frame: Frame,
    raster: Raster,
    visibility: Visibility,
    lane: Lane,
    cracks_mm: Paths,
    result: Inspection,
) -> None:
    """Fill in a frame's lines, areas and markings, from what the two views traced."""
    scale = raster.scale
    span_mm = own_span_mm(frame, scale)

    def measured(paths_mm: Paths | None, step_mm: float = 1) -> Lines:
        if not paths_mm:
            return Lines()
        paths_mm = _reaching(paths_mm, *span_mm)
        return Lines.measured(paths_mm, frame, scale, visibility.blur_at(paths_mm.points), step_mm)

    paint = Paint.of(frame, scale, raster.usable_rows)
    result.markings = paint.markings(*span_mm)
    result.areas = lane.outlines(span_mm, frame.pixels.shape[1] * scale.across_mm)
    sealed = _without_narrow(measured(lane.paths_mm.get("sealed"), SEALED_STEP_MM))
    joints, lines = measured(lane.paths_mm.get("joint")), measured(cracks_mm)
    all_joints = _with_widths(joints)
    if lines.paths:
        lookalikes = Lookalikes(frame, raster, visibility, paint, lane, sealed, joints)
        lines = without_false_twigs(lines)
        on_joint = lookalikes.sawn(lines)
        cracks = _cracks_among(lines, lookalikes.along(lines) | on_joint)
        result.fragments = _fragments(
            Paths(*tipped(cracks, frame.pixels), cracks.paths.pieces), span_mm
        )
        if on_joint.any():
            sawn = _with_widths(_joints_among(lines.parts(on_joint), joints.paths))
            all_joints += replace(sawn, pieces=np.arange(len(sawn)))
    result.sealed = _fragments(_with_widths(sealed), span_mm)
    result.joints = _fragments(all_joints, span_mm)
