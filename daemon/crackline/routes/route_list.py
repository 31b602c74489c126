"""Reads an agency's route list. Each row is a section of a lane, a reference post, or both."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, pairwise, zip_longest
from pathlib import Path
from statistics import median_low

from crackline.core.errors import CracklineError
from crackline.core.files import check_size, read_limited
from crackline.core.folders import write_whole
from crackline.core.lengths import METRES_IN
from crackline.core.road import MAX_CHAINAGE_M, Route
from crackline.routes import centreline, gis_file, spreadsheet
from crackline.routes.centreline_file import read_centreline
from crackline.routes.headings import HEADINGS, LENGTHS, Column, columns_of, is_unit
from crackline.routes.listed_lanes import (
    ListedLane,
    ListedSection,
    RouteList,
    fits,
    has_centreline,
    lane_key,
)

FILE_NAME = "routes.csv"  # Of the imported list, in the folder of surveys.
MAX_BYTES, MAX_TITLE_ROWS = 10_000_000, 50
MIN_UNITLESS_M = 100  # If most lanes are shorter, their figures are not metres.
_FALLING = ("falling", "decreasing", "descending")
_TOTAL = re.compile(
    r"\b((grand|sub)\W?)?(totals?|sum)\b( (of|for|length|km|miles)\b)?", re.IGNORECASE
)
# The first line of a list whose headings name no unit may give it, as Excel's "sep=" does.
_UNIT_LINE = re.compile(rf'"?unit=({"|".join(METRES_IN)})\b')

Columns = dict[str, Column]
Warn = Callable[[str], object]


@dataclass(frozen=True)
class _Row:
    number: int
    route: Route
    section: ListedSection | None
    post: tuple[str, float] | None


def _table(text: str) -> tuple[str, Columns, dict[int, dict[str, str]]]:
    """Return the delimiter, the columns, and each row's cells by their column's name."""
    lacking = needed = ["route", "from", "to"]
    for delimiter in spreadsheet.DELIMITERS:
        rows = spreadsheet.rows_of(text, delimiter)
        for _, headings in islice(rows, MAX_TITLE_ROWS):
            columns = columns_of(headings)
            if not (missing := [name for name in needed if name not in columns]):
                return delimiter, *_below(headings, list(rows))
            if len(missing) <= len(lacking) and len(headings) > 1:
                lacking = missing
    *others, last = lacking
    raise CracklineError(f"no column is headed {', '.join(others)}{' and ' * bool(others)}{last}")


def _below(
    headings: list[str], rows: list[tuple[int, list[str]]]
) -> tuple[Columns, dict[int, dict[str, str]]]:
    """A row of nothing but units is the headings' second line."""
    columns = columns_of(headings)
    if rows and all(map(is_unit, filter(None, rows[0][1]))):
        pairs = zip_longest(headings, rows.pop(0)[1], fillvalue="")
        columns |= columns_of([" ".join(pair) for pair in pairs])
    return columns, dict(_named(rows, headings, columns))


def _named(
    rows: list[tuple[int, list[str]]], headings: list[str], columns: Columns
) -> Iterator[tuple[int, dict[str, str]]]:
    for number, cells in rows:
        if any(cells[len(headings) :]):  # As when decimal commas are also the delimiter.
            raise CracklineError(f"row {number}: it has more cells than there are headings")
        texts = {name: "".join(cells[c.place : c.place + 1]) for name, c in columns.items()}
        texts |= {name: "" for name in LENGTHS if not spreadsheet.is_figure(texts.get(name, ""))}
        if cells != headings and any(texts.values()):
            yield number, dict.fromkeys(HEADINGS, "") | texts | {"first": next(filter(None, cells))}


def _totals(table: dict[int, dict[str, str]]) -> list[int]:
    """Return the rows that are labelled "Total", or as the total of a route above them."""
    totals, above = [], {""}
    for number, texts in table.items():
        labels = (texts[name] for name in ("first", "route", "direction", "lane", "section"))
        rests = (_TOTAL.sub("", label).strip(" :") for label in labels if _TOTAL.search(label))
        if any(rest in above for rest in rests):
            totals.append(number)
        above.add(texts["route"])
    return totals


def _warn_of(numbers: list[int], why: str, warn: Warn) -> None:
    if numbers:
        warn(f"rows left out {why}: {spreadsheet.some(numbers)}")


def _usual_unit(columns: Columns, given: str | None) -> str | None:
    """Return the unit of the lengths whose own heading names none."""
    named = [unit for name in LENGTHS if name in columns and (unit := columns[name].unit)]
    if given and columns["from"].unit not in (None, given):
        raise CracklineError(f"its headings are in {columns['from'].unit}, not {given}")
    return given or next(iter(named), columns["from"].customary_unit)


def _row(number: int, texts: dict[str, str], metres: dict[str, float], above: Route) -> _Row:
    if any(abs(value) > MAX_CHAINAGE_M for value in metres.values()):
        raise CracklineError(f"a chainage must be within {MAX_CHAINAGE_M:,} m")
    route = Route(texts["route"], texts["direction"], texts["lane"])
    if not route.name:  # A merged cell is saved in its first row only.
        route = Route(above.name, route.direction or above.direction, route.lane or above.lane)
    if not route.name:
        raise CracklineError("it has no route")
    section = post = None
    if texts["post"] or "chainage" in metres:
        if (at_m := metres.get("chainage", metres.get("from"))) is None:
            raise CracklineError(f"post {texts['post']} has no chainage")
        post = (texts["post"], at_m)
    if "from" in metres and "to" in metres and metres["from"] != metres["to"]:
        low_m, high_m = sorted((metres["from"], metres["to"]))
        section = ListedSection(low_m, high_m, texts["section"])
        rising = metres["from"] < metres["to"] and route.direction.casefold() not in _FALLING
        route = Route(route.name, route.direction, route.lane, rising=rising)
    elif not post and ("from" in metres) != ("to" in metres):
        raise CracklineError("it needs a from and a to, or a post")
    return _Row(number, route, section, post)


def _rows(
    delimiter: str, columns: Columns, table: dict[int, dict[str, str]], usual: str
) -> Iterator[_Row]:
    # Each length's column, and its unit. "Post (km)" gives a chainage as well as a name.
    lengths = {name: (name, columns[name].unit) for name in LENGTHS if name in columns}
    if "post" in columns and columns["post"].unit:
        lengths.setdefault("chainage", ("post", columns["post"].unit))
    above = Route()
    figures = (texts[column] for texts in table.values() for column, _ in lengths.values())
    decimal = spreadsheet.decimal_mark(figures, delimiter)
    for number, texts in table.items():
        try:
            metres = {
                name: round(spreadsheet.length_m(texts[column], unit or usual, decimal), 6)
                for name, (column, unit) in lengths.items()
                if texts[column]
            }
            row = _row(number, texts, metres, above)
        except (CracklineError, ValueError) as error:
            raise CracklineError(f"row {number}: {error}") from error
        above = row.route
        yield row


def _lane(rows: list[_Row], posts: list[_Row]) -> ListedLane:
    """A post with no direction or no lane belongs to each of its route's."""
    route = rows[0].route
    sections = sorted((row.section, row.number) for row in rows if row.section)
    for (one, number), (other, other_number) in pairwise(sections):
        if other.low_m < one.high_m:
            raise CracklineError(f"rows {number} and {other_number} overlap on {route.name}")
    start_m = sections[0][0].low_m if route.rising else sections[-1][0].high_m
    own = {row.post for row in posts if row.post and fits(row.route, route)}
    return ListedLane(
        replace(route, start_m=start_m), tuple(each for each, _ in sections), tuple(sorted(own))
    )


def parse_route_list(
    data: bytes, unit: str | None = None, warn: Warn = lambda _: None
) -> RouteList:
    """`unit` is that of chainages whose headings name none."""
    text = spreadsheet.text_of(data)
    delimiter, columns, table = _table(text)
    if not unit and (line := _UNIT_LINE.match(text)):
        unit = line[1]
    usual, totals = _usual_unit(columns, unit), _totals(table)
    for number in totals:
        del table[number]
    by_lane, posts = defaultdict(list), defaultdict(list)
    rows = list(_rows(delimiter, columns, table, usual or "m"))
    for row in rows:
        if row.section:
            by_lane[lane_key(row.route)].append(row)
        if row.post:
            posts[lane_key(row.route)[0]].append(row)
    lanes = tuple(_lane(rows, posts[key[0]]) for key, rows in by_lane.items())
    if not lanes:
        raise CracklineError("it lists no routes")
    if strays := posts.keys() - {name for name, *_ in by_lane}:
        number = min(posts[name][0].number for name in strays)
        raise CracklineError(f"row {number}: that post's route has no from and to")
    if not (unit or columns["from"].customary_unit or columns["from"].unit or columns["to"].unit):
        if median_low(lane.length_m for lane in lanes) < MIN_UNITLESS_M:
            raise CracklineError(
                'its chainages seem not to be metres; head them as in "From (km)", '
                "or import it with --unit"
            )
        if not usual:
            warn("its headings name no unit, so bare figures are metres; --unit gives another")
    _warn_of(totals, "as totals", warn)
    _warn_of([r.number for r in rows if not (r.section or r.post)], "for having no length", warn)
    return lanes


def load_route_list(
    path: Path, unit: str | None = None, warn: Warn = lambda _: None
) -> tuple[bytes, RouteList]:
    """Return a file's bytes and its lanes. It is a table, or a centreline in any of its forms."""

    def warn_of_file(warning: str) -> None:
        warn(f"{path}: {warning}")

    data = read_limited(path, gis_file.MAX_BYTES)
    kept, drawn = data.startswith(centreline.FIRST_LINE.encode()), gis_file.is_gis_file(path, data)
    if not (kept or drawn):
        check_size(path, MAX_BYTES, len(data))
    try:
        if kept:
            return data, centreline.decode(data)
        if drawn:
            return data, read_centreline(path, data, unit, warn_of_file)
        return data, parse_route_list(data, unit, warn_of_file)
    except CracklineError as error:
        raise CracklineError(f"{path}: {error}") from error


@lru_cache(2)
def _read(path: Path, _version: tuple[int, int]) -> RouteList:
    return load_route_list(path)[1]


def read_route_list(path: Path) -> RouteList:
    stat = path.stat()
    return _read(path, (stat.st_ctime_ns, stat.st_size))


def imported_list(*folders: Path | None) -> RouteList:
    """Return the list of the first of these folders of surveys that has one."""
    paths = (folder / FILE_NAME for folder in folders if folder)
    return next((read_route_list(path) for path in paths if path.exists()), ())


def usable_list(*folders: Path | None) -> RouteList:
    """A faulty list must not bar a survey. Whatever needs the list says what is wrong with it."""
    with suppress(CracklineError, OSError):
        return imported_list(*folders)
    return ()


def import_list(
    path: Path, folder: Path, unit: str | None = None, warn: Warn = lambda _: None
) -> RouteList:
    """Only a list that can be read replaces the folder's."""
    data, lanes = load_route_list(path, unit, warn)  # Once, since it may be a pipe.
    if has_centreline(lanes):
        data = centreline.encode(lanes)
    elif unit:
        data = f"unit={unit}\n{spreadsheet.text_of(data)}".encode()
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / FILE_NAME, data)
    return lanes
