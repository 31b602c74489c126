"""The styles that QGIS gives a GeoPackage's layers when it opens them, in the pages' colours."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from crackline.export.maps import MAPPED_AREAS
from crackline.export.units import Table
from crackline.rating.indices import RATINGS
from crackline.rating.pci.score import BANDS
from crackline.survey.rating_settings import TYPES

STYLES_TABLE = "layer_styles"
CHANGES = ("new", "grown", "sealed", "unchanged", "vanished", "not compared")


@dataclass(frozen=True)
class Style:
    """A colour for each value of a column. Any other value, and a layer without any, is grey."""

    width_mm: float  # On paper.
    column: str = ""
    values: tuple[str, ...] = ()
    line: str = "solid"
    colour_of: str = "{}"  # The class in report.css, given the value.


PLAIN = Style(0.6)
STYLES = {
    "cracks": Style(0.5, "type", TYPES),
    "pci": Style(1.8, "band", BANDS, colour_of="pci-{}"),
    "sections": Style(1.8, "rating", RATINGS),
    "sealed": Style(0.9, colour_of="sealed"),
    "joints": Style(0.4, colour_of="joint"),
    "areas": Style(0.3, "kind", MAPPED_AREAS, colour_of="{}-area"),
    "changes": Style(0.6, "change", CHANGES),
    "change_sections": Style(1.8, "b_rating", RATINGS),
    "events": Style(2.6),
    "stretches": Style(1.0),
    "gaps": Style(1.0, line="dash"),
    "unseen": Style(1.0, line="dot"),
}
GREY = "#586573"


@cache
def _colours() -> dict[str, str]:
    """Return the colour that the report's style sheet gives each class."""
    sheet = (Path(__file__).with_name("templates") / "report.css").read_text(encoding="utf-8")
    return dict(re.findall(r"(?:^|} )\.([\w-]+) { --colour: (#\w+);", sheet, re.MULTILINE))


def _symbol(parent: Element, name: str, style: Style, geometry_type: str, colour: str) -> None:
    rgb, size = ",".join(map(str, bytes.fromhex(colour[1:]))), str(style.width_mm)
    if geometry_type.endswith("Point"):
        kind, drawer, options = "marker", "SimpleMarker", {"color": f"{rgb},255", "size": size}
    elif geometry_type.endswith("Polygon"):
        kind, drawer = "fill", "SimpleFill"
        options = {"color": f"{rgb},110", "outline_color": f"{rgb},255"}
    else:
        kind, drawer = "line", "SimpleLine"
        options = {"line_color": f"{rgb},255", "line_width": size, "line_style": style.line}
        options["capstyle"] = "flat"
    symbol = SubElement(parent, "symbol", name=name, type=kind, alpha="1", clip_to_extent="1")
    layer = SubElement(symbol, "layer", {"class": drawer, "enabled": "1"})
    listed = SubElement(layer, "Option", type="Map")
    for key, value in options.items():
        SubElement(listed, "Option", name=key, value=value, type="QString")


def _qml(style: Style, geometry_type: str) -> str:
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    kind = "categorizedSymbol" if style.column else "singleSymbol"
    renderer = SubElement(root, "renderer-v2", type=kind, attr=style.column)
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for number, value in enumerate((*style.values, "")):  # To QGIS, "" is any other value.
        label = value.capitalize()
        SubElement(
            categories, "category", symbol=str(number), value=value, label=label, render="true"
        )
        colour = _colours().get(style.colour_of.format(value).replace(" ", "-"), GREY)
        _symbol(symbols, str(number), style, geometry_type, colour)
    return tostring(root, "unicode")


def styles_table(geometry_types: dict[str, str]) -> Table:
    """Return QGIS's own table of styles, for these layers."""
    names, count = list(geometry_types), len(geometry_types)
    texts = {
        "f_table_catalog": [""] * count,
        "f_table_schema": [""] * count,
        "f_table_name": names,
        "f_geometry_column": ["geom"] * count,
        "styleName": names,
        "styleQML": [_qml(STYLES.get(name, PLAIN), geometry_types[name]) for name in names],
        **{name: [""] * count for name in ("styleSLD", "description", "owner", "ui")},
    }
    return {name: np.array(column, object) for name, column in texts.items()} | {
        "useAsDefault": np.ones(count, bool),
        "update_time": np.ma.array(np.zeros(count, "datetime64[ms]"), mask=True),
    }
