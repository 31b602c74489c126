"""Geometry in the two forms that it is written in."""

import struct
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from crackline.core.arrays import Columns, changes
from crackline.export.units import DEGREE_DECIMALS
from crackline_kernels.array import Array
from crackline_kernels.compiled import compiled

_WKB_HEAD, _LINE, _LINES = struct.Struct("<BII").pack, 2, 5
_POINT_BYTES, _MOST_POINT_CHARACTERS = 16, 2 * (DEGREE_DECIMALS + 5) + 4
_ZERO, _MINUS, _POINT, _COMMA, _OPEN, _CLOSE = b"0-.,[]"
_DEGREE = 10**DEGREE_DECIMALS


@compiled
def _print_points(units: Array, text: Array, starts: Array) -> None:
    """Write `[x,y],` for each pair of whole units of the last decimal, and note where it starts."""
    at = 0
    for point in range(len(units)):
        starts[point] = at
        for axis in range(2):
            value = abs(units[point, axis])
            text[at], text[at + 1] = _COMMA if axis else _OPEN, _MINUS
            at += 1 + (units[point, axis] < 0)
            dot = at + 1 + (value >= 10 * _DEGREE) + (value >= 100 * _DEGREE)
            text[dot] = _POINT
            for place in range(dot + DEGREE_DECIMALS, at - 1, -1):
                if place != dot:
                    value, text[place] = value // 10, _ZERO + value % 10
            at = dot + DEGREE_DECIMALS + 1
            while at > dot + 2 and text[at - 1] == _ZERO:
                at -= 1
        text[at], text[at + 1] = _CLOSE, _COMMA
        at += 2
    starts[len(units)] = at


def _spans(edges: Array) -> list[tuple[int, int]]:
    return list(pairwise(edges.tolist()))


@dataclass(frozen=True)
class Shapes(Columns):
    """None is a row without a position."""

    wkb: Array
    geojson: Array

    @classmethod
    def of(cls, geometry: Array) -> "Shapes":
        return cls(shapely.to_wkb(geometry), shapely.to_geojson(geometry))

    @classmethod
    def of_lines(cls, degrees: Array, line: Array, row: Array, rows: int) -> "Shapes":
        """Give each row its lines, from their points. Shapely takes four times as long."""
        edges = np.append(np.flatnonzero(changes(line)), len(line))
        units = np.ascontiguousarray(np.rint(degrees * _DEGREE), np.int64)
        room = np.empty(_MOST_POINT_CHARACTERS * len(units), np.uint8)
        _print_points(units, room, starts := np.empty(len(units) + 1, np.int64))
        text, points = room[: starts[-1]].tobytes(), (units / _DEGREE).astype("<f8").tobytes()
        printed = [text[start : stop - 1] for start, stop in _spans(starts[edges])]
        packed = [
            _WKB_HEAD(1, _LINE, stop - first) + points[_POINT_BYTES * first : _POINT_BYTES * stop]
            for first, stop in _spans(edges)
        ]
        begins = np.flatnonzero(changes(row := row[edges[:-1]]))
        own, (wkb, geojson) = _spans(np.append(begins, len(row))), np.full((2, rows), None)
        wkb[row[begins]] = np.array(
            [_WKB_HEAD(1, _LINES, b - a) + b"".join(packed[a:b]) for a, b in own], object
        )
        form = b'{"type":"MultiLineString","coordinates":[[%b]]}'
        geojson[row[begins]] = np.array([form % b"],[".join(printed[a:b]) for a, b in own], object)
        return cls(wkb, geojson)
