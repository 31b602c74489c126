"""Writes layers as CSV, GeoJSON and GeoPackage, a batch of rows at a time."""

import codecs
import os
import re
import shutil
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import nanoarrow
import numpy as np
import pyogrio

from crackline.core.errors import CracklineError
from crackline.export.layers import Layer
from crackline.export.shapes import Shapes
from crackline.export.styles import STYLES_TABLE, styles_table
from crackline.export.units import Table, converted
from crackline_kernels.array import Array

GEOPACKAGE = "survey.gpkg"
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_QUOTED, _EMPTY = re.compile(r'[,"\r\n]'), msgspec.Raw(b"")
_ARROW_TYPES = {
    "bool": nanoarrow.bool_(),
    "int32": nanoarrow.int32(),
    "int64": nanoarrow.int64(),
    "float64": nanoarrow.float64(),
    "datetime64[ms]": nanoarrow.timestamp("ms"),
}


@lru_cache(256)
def as_text(text: str, separators: str = ";") -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula.

    It may start a new cell at any of `separators`, whichever is the file's own.
    """
    formula = rf"(^|[{separators}\t\r\n])(?=[\s\"]*[=+\-@])"
    return re.sub(formula, r"\1'", _CONTROL.sub(" ", text))


def _quoted(text: str) -> bytes:
    text = as_text(text)
    return ('"{}"'.format(text.replace('"', '""')) if _QUOTED.search(text) else text).encode()


def _append_csv(path: Path, table: Table, first: bool) -> bool:
    """Return whether these rows are plain ASCII.

    A row is a JSON array without its brackets. msgspec writes numbers ten times as fast as `csv`.
    """
    columns = []
    for values in table.values():
        if values.dtype == object:
            raw = {text: msgspec.Raw(_quoted(text)) for text in set(values.tolist())}
            columns.append(list(map(raw.__getitem__, values.tolist())))
        elif np.ma.is_masked(values):
            columns.append([_EMPTY if cell is None else cell for cell in values.tolist()])
        else:
            columns.append(np.asarray(values).tolist())
    lines = [row[1:-1] for row in map(msgspec.json.encode, zip(*columns, strict=True))]
    text = b"\r\n".join([*[",".join(table).encode()] * first, *lines, b""])
    with path.open("ab") as file:
        file.write(text)
    return text.isascii()


def _mark_as_utf8(path: Path) -> None:
    """Excel needs a byte-order mark to read accents. Scripts trip on one, so others get none."""
    with path.open("rb") as rows:
        path.unlink()
        with path.open("wb") as file:
            file.write(codecs.BOM_UTF8)
            shutil.copyfileobj(rows, file)


class _Feature(msgspec.Struct, tag="Feature", gc=False):
    properties: msgspec.Struct
    geometry: msgspec.Raw


def _features(table: Table, geometry: Shapes) -> bytes:
    properties = msgspec.defstruct("Properties", list(table), gc=False)
    rows = map(properties, *(values.tolist() for values in table.values()))
    shapes = (msgspec.Raw(shape or "null") for shape in geometry.geojson)
    return b",\n".join(map(msgspec.json.encode, map(_Feature, rows, shapes)))


def _arrow(values: Array) -> Any:
    if values.dtype == object:
        return nanoarrow.c_array(values.tolist(), nanoarrow.string())
    known = np.packbits(~np.ma.getmaskarray(values), bitorder="little")
    values = np.ascontiguousarray(np.ma.getdata(values))
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values.view("u1")
    return nanoarrow.c_array_from_buffers(
        _ARROW_TYPES[values.dtype.name], len(values), [known, data]
    )


def _append_geopackage(path: Path, layer: Layer, first: bool) -> None:
    """The layer's table is written as it is. One without geometry becomes a plain table."""
    columns, mapped = {name: _arrow(values) for name, values in layer.table.items()}, {}
    if layer.geometry is not None:
        columns["geom"] = nanoarrow.c_array(layer.geometry.wkb.tolist(), nanoarrow.binary())
        mapped = {"geometry_name": "geom", "geometry_type": layer.geometry_type, "crs": "EPSG:4326"}
    schema = nanoarrow.struct({name: column.schema for name, column in columns.items()})
    count = len(next(iter(layer.table.values())))
    rows = nanoarrow.c_array_from_buffers(schema, count, [None], children=columns.values())
    # pyogrio reads a path as an address, in which "!" names a member of an archive.
    descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        pyogrio.raw.write_arrow(
            nanoarrow.c_array_stream(rows),
            f"/proc/self/fd/{descriptor}/{path.name}",
            layer=layer.name,
            driver="GPKG",
            **mapped,
            append=not first,
            dataset_options={"VERSION": "1.2"},  # Older GIS programs warn of anything newer.
        )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise CracklineError(f"{path.name} failed ({error}); is the disk full?") from error
    finally:
        os.close(descriptor)


class Writer:
    def __init__(self, folder: Path, units: str, geopackage: str = GEOPACKAGE) -> None:
        self._folder, self._units, self._geopackage = folder, units, folder / geopackage
        self._packaged: dict[str, str] = {}  # The type of each layer that has rows.
        self.rows = Counter[str]()  # Of each layer that is begun.
        self._maps: list[Path] = []
        self._accented: set[Path] = set()

    def append(self, layer: Layer) -> None:
        table, first = converted(layer.table, self._units), layer.name not in self.rows
        rows, before = len(next(iter(table.values()))), self.rows[layer.name]
        self.rows[layer.name] += rows
        if not _append_csv(path := self._folder / f"{layer.name}.csv", table, first):
            self._accented.add(path)
        if layer.geometry is None or not (rows or first):
            return
        path = self._folder / f"{layer.name}.geojson"
        self._maps += [path] * first
        with path.open("ab") as file:
            file.write(
                b'{"type":"FeatureCollection","features":[\n' * first + b",\n" * bool(before)
            )
            file.write(_features(table, layer.geometry))
        if rows:
            _append_geopackage(self._geopackage, replace(layer, table=table), not before)
            self._packaged[layer.name] = layer.geometry_type

    def finish(self) -> None:
        styles = Layer(STYLES_TABLE, styles_table(self._packaged))
        _append_geopackage(self._geopackage, styles, True)
        for path in self._maps:
            with path.open("ab") as file:
                file.write(b"\n]}\n")
        for path in self._accented:
            _mark_as_utf8(path)
