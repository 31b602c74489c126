"""The columns of each exported table, and its geometry in WGS 84."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from operator import add

import numpy as np
import shapely

from crackline.core.arrays import changes, spread, within
from crackline.core.road import AREA_KINDS, FEATURE_KINDS, UNSEEN_CAUSES
from crackline.export.shapes import Shapes
from crackline.export.source_images import SourceImages
from crackline.export.units import DEGREE_DECIMALS, Table
from crackline.rating.coverage import EXCLUDED, GAP, ON_CONCRETE, PENDING, RATED
from crackline.rating.crack_list import CrackTable
from crackline.rating.indices import (
    FEATURE_COLUMNS,
    RATINGS,
    ZONES,
    Indices,
    Sums,
    in_wheel_paths,
    main_lack,
)
from crackline.rating.outlines import Outlines
from crackline.rating.rated_lane import RatedLane
from crackline.rating.sections import Tally
from crackline.review.edit_history import history_of
from crackline.survey.rating_settings import SEVERITIES, TYPES
from crackline_kernels.array import Array

CENTRELINE_EVERY_MM = 5000.0
_OF_A_FEATURE = {"crack_id": "feature_id", "lane_crack_m": "in_lane_m"}


@dataclass(frozen=True)
class Layer:
    """A metric table."""

    name: str
    table: Table
    geometry: Shapes | None = None
    geometry_type: str = "MultiLineString"

    @classmethod
    def joined(cls, parts: Sequence["Layer"]) -> "Layer":
        """The parts are of one layer, which has geometry."""
        names = parts[0].table
        table: Table = {name: np.ma.hstack([p.table[name] for p in parts]) for name in names}
        geometry = reduce(add, (part.geometry for part in parts if part.geometry is not None))
        return replace(parts[0], table=table, geometry=geometry)


def named(names: tuple[str, ...], indices: Array) -> Array:
    return np.asarray(np.array(names, object)[indices])


def _column(rows: list[object], kind: type = object) -> Array:
    return np.array(rows, kind)


def _whole(values: Array) -> Array:
    return np.ma.array(np.nan_to_num(values).astype(np.int32), mask=np.isnan(values))


def _unassessed(sums: Sums) -> Array:
    flags = np.transpose([sums.unassessed(kind) for kind in FEATURE_KINDS]).tolist()
    return _column([" ".join(compress(FEATURE_KINDS, row)) for row in flags])


class Layers:
    def __init__(self, run: RatedLane) -> None:
        self._run, self._images = run, SourceImages(run)

    def _off_route(self, y_mm: Array) -> Array:
        return within(self._run.off_route_mm, y_mm)

    def road(self, y_mm: Array) -> Table:
        route, off = self._run.route, self._off_route(y_mm)
        texts = {"route": route.name, "direction": route.direction, "lane": route.lane}
        return {name: np.where(off, "", np.array(text, object)) for name, text in texts.items()}

    def where(self, y_mm: Array, x_mm: Array | None = None) -> Table:
        """The columns that every record ends with. A place is on the lane's centre unless given."""
        located = self._run.locate(y_mm, x_mm).round(DEGREE_DECIMALS)
        return self.road(y_mm) | {
            "latitude": located[:, 0],
            "longitude": located[:, 1],
            "fix_quality": _whole(located[:, 3]),
            "bridged": _whole(located[:, 4]),
            "utc": self._run.timetable.utc_at(y_mm / self._run.along_mm).astype(object),
            "image": self._images.names_at(y_mm, x_mm),
        }

    def from_to(self, start_mm: Array, end_mm: Array) -> Table:
        at, if_on_route = self._run.chainage.at, np.where(self._off_route(start_mm), np.nan, 1)
        return {"start_m": at(start_mm) * if_on_route, "end_m": at(end_mm) * if_on_route}

    def _lines(self, x_mm: Array, y_mm: Array, line: Array, row: Array, rows: int) -> Shapes:
        """Return each row's lines, from their vertices, less the parts that have no position."""
        latitude, longitude = self._run.locate(y_mm, x_mm).T[:2]
        part = np.cumsum(changes(line, known := np.isfinite(latitude)))
        kept = known & (np.bincount(part)[part] > 1)
        degrees = np.column_stack([longitude[kept], latitude[kept]])
        return Shapes.of_lines(degrees, part[kept], row[kept], rows)

    def along_road(self, name: str, table: Table, start_mm: Array, end_mm: Array) -> Layer:
        parts = np.ceil((end_mm - start_mm) / CENTRELINE_EVERY_MM).astype(int).clip(1)
        row, number = spread(parts + 1)
        y_mm = start_mm[row] + number * ((end_mm - start_mm) / parts)[row]
        geometry = self._lines(self._run.lane.centre_mm(y_mm), y_mm, row, row, len(parts))
        return Layer(name, table | self.where(start_mm), geometry)

    def lines(self, name: str, cracks: CrackTable, first_id: int) -> Layer:
        """Return the layer of cracks, or one of sealed cracks or joints."""
        width_mm, zone = cracks.opening_mm2 / cracks.length_mm, cracks.zone_mm.argmax(axis=1)
        crack_id, source = self._run.sources_of(cracks.crack_id)
        table = {
            "id": first_id + np.arange(len(cracks)),
            "type": named(TYPES, cracks.type),
            **self.from_to(cracks.start_mm, cracks.end_mm),
            "length_m": cracks.length_mm / 1000,
            "mean_width_mm": width_mm,
            "max_width_mm": cracks.max_width_mm,
            "severity": named(SEVERITIES, self._run.settings.severities_of(width_mm)),
            "area_m2": np.where(cracks.area_mm2 > 0, cracks.area_mm2 / 1e6, np.nan),
            "zone": _whole(np.where(zone > 0, zone, np.nan)),
            "offset_m": cracks.offset_mm2 / cracks.length_mm / 1000,
            "lane_crack_m": cracks.counted_mm / 1000,
            "crack_id": crack_id,
            "survey": named(tuple(run.name for run in self._run.runs), source),
            **self.where(cracks.start_mm, cracks.start_x_mm),
        }
        if name != "cracks":  # Their widths are of no opening.
            del table["severity"], table["area_m2"]
            table = {_OF_A_FEATURE.get(column, column): values for column, values in table.items()}
        places, counts = cracks.places()
        drawn, row = ~np.isnan(places.real), np.repeat(np.arange(len(cracks)), counts)
        places, line = places[drawn], np.cumsum(~drawn)[drawn]
        geometry = self._lines(places.real, places.imag, line, row[drawn], len(cracks))
        return Layer(name, table, geometry)

    def _polygons(self, shapes: Array) -> Array:
        """One that lacks a position anywhere has no geometry."""
        parts, row = shapely.get_parts(
            shapely.segmentize(shapes, CENTRELINE_EVERY_MM), return_index=True
        )
        points, part = shapely.get_coordinates(parts, return_index=True)
        located = self._run.locate(points[:, 1], points[:, 0])[:, 1::-1].round(DEGREE_DECIMALS)
        known = ~np.isin(row, row[part[np.isnan(located[:, 0])]])
        placed = shapely.orient_polygons(
            shapely.set_coordinates(parts[known], located[known[part]])
        )
        geometry = np.full(len(shapes), None)
        if known.any():
            shapely.multipolygons(placed, indices=row[known], out=geometry)
        return geometry

    def areas(self, areas: Outlines, first_id: int) -> Layer:
        left_mm, start_mm, right_mm, end_mm = shapely.bounds(areas.shape).T
        centre = shapely.get_coordinates(shapely.centroid(areas.shape)) @ (1, 1j)
        feature_id, source = self._run.sources_of(areas.feature_id)
        severity, pothole = np.full(len(areas), -1), areas.kind == AREA_KINDS.index("pothole")
        severity[pothole] = self._run.pothole_severities(areas.feature_id[pothole])
        table = {
            "id": first_id + np.arange(len(areas)),
            "kind": named(AREA_KINDS, areas.kind),
            **self.from_to(start_mm, end_mm),
            "area_m2": shapely.area(areas.shape) / 1e6,
            "severity": named((*SEVERITIES, ""), severity),
            "length_m": (end_mm - start_mm) / 1000,
            "width_m": (right_mm - left_mm) / 1000,
            "offset_m": self._run.lane.right_of_centre_mm(centre) / 1000,
            "feature_id": feature_id,
            "survey": named(tuple(run.name for run in self._run.runs), source),
            **self.where(start_mm, centre.real),
        }
        return Layer("areas", table, Shapes.of(self._polygons(areas.shape)), "MultiPolygon")

    def sections(self, sums: Sums, edges_mm: Array, first_id: int) -> Layer:
        indices, road_m = Indices.of(sums, self._run.settings), sums.road_m.T
        inspected_m = road_m[RATED] + road_m[EXCLUDED] + road_m[ON_CONCRETE]
        tracked_percent = (100 * sums.tracked_m / sums.length_m).round(2)
        # Where nothing was seen there is no figure, and that is not a figure of zero.
        if_seen = np.where(sums.seen_m2 > 0, 1, np.nan)
        if_inspected = np.where(inspected_m + sums.all_crack_m > 0, 1, np.nan)
        lacks = main_lack(sums, self._run.settings)
        source = np.add(tracked_percent > 0, tracked_percent == 100, dtype=int)
        table = {
            "id": first_id + np.arange(len(sums)),
            **self.from_to(edges_mm[:-1], edges_mm[1:]),
            "length_m": sums.length_m,
            "rating": named(RATINGS, indices.rating),
            "not_rated_because": np.where(indices.rated, "", lacks),
            "hpms_cracking_percent": indices.hpms_percent,
            "density_m_m2": indices.density_m_m2,
            "pscm": indices.pscm,
            "psci": indices.psci,
            "coverage_percent": sums.coverage_percent,
            "inspected_percent": 100 * inspected_m / sums.length_m,
            "inspected_m": inspected_m,
            "pending_m": road_m[PENDING],
            "gap_m": road_m[GAP],
            "excluded_m": road_m[EXCLUDED],
            "concrete_m": road_m[ON_CONCRETE],
            "rated_area_m2": sums.seen_m2,
            "lane_width_m": sums.lane_m2 / sums.length_m,
            "lane_source": named(("configured", "mixed", "markings"), source),
            "lane_tracked_percent": tracked_percent,
            "crack_length_m": sums.all_crack_m * if_inspected,
            "lane_crack_m": sums.lane_crack_m * if_seen,
            "outside_lane_crack_m": sums.outside_lane_m * if_seen,
            "set_aside_crack_m": sums.set_aside_m * if_inspected,
            "mean_width_mm": sums.by()[1],
            "pattern_area_m2": sums.pattern_m2 * if_seen,
        }
        zones = [f"zone{n + 1}" for n in range(ZONES)]
        for axis, names in enumerate((TYPES, zones, SEVERITIES), 1):
            lengths_m, widths_mm = sums.by(axis)
            if names is zones:
                lengths_m = np.where(sums.seen_zone_m2 + lengths_m > 0, lengths_m, np.nan)
            for name, length_m, width_mm in zip(names, lengths_m.T, widths_mm.T, strict=True):
                table |= {f"{name}_m": length_m * if_seen, f"{name}_width_mm": width_mm}
        table["agency_section"] = self._run.listed.names_at((table["start_m"] + table["end_m"]) / 2)
        table |= {
            "hpms_unrounded_percent": indices.hpms_unrounded_percent,
            "finest_crack_mm": sums.finest_crack_mm,
            "unseen_area_m2": sums.unseen_m2.sum(axis=(1, 2)),
            "wheel_paths_unseen_percent": sums.paths_unseen_percent,
            "wheel_paths_coverage_percent": sums.paths_coverage_percent,
            **{column: sums.amount_of(kind) for kind, column in FEATURE_COLUMNS.items()},
            "not_assessed": _unassessed(sums),
        }
        return self.along_road("sections", table, edges_mm[:-1], edges_mm[1:])

    def section_details(self, sums: Sums, edges_mm: Array, first_id: int) -> Layer:
        section, kind, zone, severity = cell = np.nonzero(sums.crack_m > 1e-6)
        table = {
            "section": first_id + section,
            **self.from_to(edges_mm[section], edges_mm[section + 1]),
            "type": named(TYPES, kind),
            "zone": zone + 1,
            "severity": named(SEVERITIES, severity),
            "length_m": sums.crack_m[cell],
            "mean_width_mm": sums.opening_m_mm[cell] / sums.crack_m[cell],
            **self.road(edges_mm[section]),
            "image": self._images.names_at(edges_mm[section]),
        }
        return Layer("section_details", table)

    def events(self) -> Layer:
        run = self._run
        y_mm = _column([event.line for event in run.events], float) * run.along_mm
        remarks = run.all_remarks()
        corrections_m = {
            post.event: post.correction_m for post in run.chainage.posts if not post.problem
        }
        times_ns = _column([event.time_ns for event in run.events], float)
        table = {
            "kind": _column([event.kind for event in run.events]),
            "chainage_m": self.from_to(y_mm, y_mm)["start_m"],
            "detail": _column([event.detail for event in run.events]),
            "remark": _column([remarks.get(event, "") for event in run.events]),
            "correction_m": _column([corrections_m.get(event) for event in run.events], float),
            **self.where(y_mm),
        }
        keyed = times_ns > 0  # One that an edit added has the time of its place.
        table["utc"][keyed] = run.timetable.utc_of(times_ns[keyed])
        points = np.asarray(shapely.points(table["longitude"], table["latitude"]))
        points[np.isnan(table["latitude"])] = None
        return Layer("events", table, Shapes.of(points), "Point")

    def stretches(self) -> Layer:
        run, stretches = self._run, self._run.stretches
        lines = [(each.first_line, each.stop_line) for each in stretches]
        start_mm, end_mm = np.reshape(lines, (-1, 2)).T * run.along_mm
        aside: list[object] = [each.is_set_aside(run.settings.excluded) for each in stretches]
        table = {
            "kind": _column([each.kind for each in stretches]),
            **self.from_to(start_mm, end_mm),
            "length_m": (end_mm - start_mm) / 1000,
            "set_aside": _column(aside, np.int32),
            "closed": _column([each.closed for each in stretches], np.int32),
            "detail": _column([each.detail for each in stretches]),
        }
        return self.along_road("stretches", table, start_mm, end_mm)

    def gaps(self) -> Layer:
        missing = self._run.missing
        lines = [(each.first_line, each.stop_line, each.lines) for each in missing]
        start_mm, end_mm, length_mm = np.reshape(lines, (-1, 3)).T * self._run.along_mm
        table = {
            "cause": _column([each.cause for each in missing]),
            **self.from_to(start_mm, end_mm),
            "length_m": length_mm / 1000,
            "estimated": _column([each.estimated for each in missing], np.int32),
            "detail": _column([each.detail for each in missing]),
        }
        return self.along_road("gaps", table, start_mm, end_mm)

    def unseen(self, tally: Tally, first_section: int) -> Layer:
        section, cause = cell = np.nonzero(np.isfinite(tally.unseen_start_mm))
        start_mm, end_mm = tally.unseen_start_mm[cell], tally.unseen_stop_mm[cell]
        zones_m2 = tally.sums.unseen_m2[cell]
        table = {
            "section": first_section + section,
            "cause": named(UNSEEN_CAUSES, cause),
            **self.from_to(start_mm, end_mm),
            "area_m2": zones_m2.sum(axis=1),
            "wheel_path_m2": in_wheel_paths(zones_m2),
            **{f"zone{n + 1}_m2": zones_m2[:, n] for n in range(ZONES)},
        }
        return self.along_road("unseen", table, start_mm, end_mm)

    def runs(self) -> Layer:
        parts = self._run.parts
        start_mm, end_mm = np.transpose(
            [np.add((p.start_mm, p.stop_mm), p.shift_mm) for p in parts]
        )
        table = {
            "survey": _column([part.run.name for part in parts]),
            **self.from_to(start_mm, end_mm),
            "length_m": (end_mm - start_mm) / 1000,
        }
        return Layer("runs", table | self.where(start_mm))

    def edits(self) -> Layer:
        rows = [(run.name, entry) for run in self._run.runs for entry in history_of(run)]
        table = {
            "survey": _column([name for name, _ in rows]),
            "id": _column([entry.id for _, entry in rows], int),
            "action": _column([entry.action for _, entry in rows]),
            "start_m": _column([entry.start_m for _, entry in rows], float),
            "end_m": _column([entry.end_m for _, entry in rows], float),
            "note": _column([entry.note for _, entry in rows]),
            "made_utc": _column([entry.made_utc for _, entry in rows]),
            "undone_utc": _column([entry.undone_utc or "" for _, entry in rows]),
        }
        return Layer("edits", table | self.road(np.full(len(rows), np.nan)))
