"""Writes layers as CSV, GeoJSON and GeoPackage, a batch of rows at a time."""

import csv
import os
import re
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np
import pyogrio
import shapely

from crackline.errors import CracklineError
from crackline.export.layers import Layer
from crackline.export.units import Table, converted, records
from crackline_kernels.array import Array

GEOPACKAGE = "survey.gpkg"
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
# Where the list separator is a semicolon, a spreadsheet starts a new cell there too.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")


@lru_cache(256)
def _as_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return _FORMULA.sub(r"\1'", _CONTROL.sub(" ", text))


def _append_csv(path: Path, table: Table, first: bool) -> None:
    columns, plain = [], True
    for values in table.values():
        columns.append(values.tolist())
        if values.dtype == object:
            columns[-1] = list(map(_as_text, columns[-1]))
            plain &= all(map(str.isascii, columns[-1]))
    # Excel needs a byte-order mark to read accents, but scripts trip on one, so it is there only
    # when needed. Users' text is either in every row or in a table of one batch.
    encoding = "utf-8-sig" if first and not plain else "utf-8"
    with path.open("a", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        writer.writerows([list(table)] * first)
        writer.writerows(zip(*columns, strict=True))


def _features(table: Table, geometry: Array) -> bytes:
    return b",\n".join(
        msgspec.json.encode(
            {"type": "Feature", "properties": row, "geometry": shape and msgspec.Raw(shape)}
        )
        for row, shape in zip(records(table), shapely.to_geojson(geometry), strict=True)
    )


def _append_geopackage(folder: Path, layer: Layer, table: Table, first: bool) -> None:
    # pyogrio reads a path as an address, in which "!" names a member of an archive.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        pyogrio.raw.write(
            f"/proc/self/fd/{descriptor}/{GEOPACKAGE}",
            shapely.to_wkb(layer.geometry),
            [np.ma.getdata(values) for values in table.values()],
            list(table),
            [np.ma.getmaskarray(values) for values in table.values()],
            layer=layer.name,
            driver="GPKG",
            geometry_type=layer.geometry_type,
            crs="EPSG:4326",
            append=not first,
            dataset_options={"VERSION": "1.2"},  # Older GIS programs warn of anything newer.
        )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise CracklineError(f"{GEOPACKAGE} failed ({error}); is the disk full?") from error
    finally:
        os.close(descriptor)


class Writer:
    """Only a layer's first batch may be empty."""

    def __init__(self, folder: Path, units: str) -> None:
        self._folder, self._units = folder, units
        self._begun: set[str] = set()
        self._maps: list[Path] = []

    def append(self, layer: Layer) -> None:
        table, first = converted(layer.table, self._units), layer.name not in self._begun
        self._begun.add(layer.name)
        _append_csv(self._folder / f"{layer.name}.csv", table, first)
        if layer.geometry is None:
            return
        path = self._folder / f"{layer.name}.geojson"
        self._maps += [path] * first
        with path.open("ab") as file:
            file.write(b'{"type":"FeatureCollection","features":[\n' if first else b",\n")
            file.write(_features(table, layer.geometry))
        _append_geopackage(self._folder, layer, table, first)

    def finish(self) -> None:
        for path in self._maps:
            with path.open("ab") as file:
                file.write(b"\n]}\n")
