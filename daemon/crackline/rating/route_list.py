"""Reads an agency's route list. Each row is a section of a lane, a reference post, or both."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_low

from crackline.errors import CracklineError
from crackline.files import read_limited
from crackline.folders import write_whole
from crackline.rating import spreadsheet
from crackline.rating.listed import ListedLane, ListedSection, RouteList, fits, lane_key
from crackline.road import MAX_CHAINAGE_M, Route

FILE_NAME = "routes.csv"  # Of the imported list, in the folder of surveys.
MAX_BYTES, MAX_TITLE_ROWS = 10_000_000, 50
MIN_UNITLESS_M = 100  # If most lanes are shorter, their figures are not metres.
_HEADINGS = {
    "route": "route|road",
    "direction": "direction|dir",
    "lane": "lane",
    "section": "section",
    "from": "from|start|begin",
    "to": "to|end",
    "post": "post|referencepost|refpost|marker",
    "chainage": "chainage|at|postchainage",
}
_FILLERS = {"name", "id", "no", "number", "code", "ref", "reference", "label", "chainage"}
_FILLERS |= {"in", "of", "travel"}
_UNITS = {"m": "m", "metres": "m", "meters": "m", "km": "km", "kilometres": "km"}
_UNITS |= {"kilometers": "km", "ft": "ft", "feet": "ft", "mi": "mi", "mile": "mi", "miles": "mi"}
_UNITS |= {"mp": "mi", "milepost": "mi"}
_FALLING = ("falling", "decreasing", "descending")
_LENGTHS = ("from", "to", "chainage")

Columns = dict[str, tuple[int, str | None]]  # Each one's place, and the unit in its heading.


@dataclass(frozen=True)
class _Row:
    number: int
    route: Route
    section: ListedSection | None
    post: tuple[str, float] | None


def _columns(cells: list[str]) -> Columns:
    found = defaultdict(list)
    for place, cell in enumerate(cells):
        words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).casefold())
        unit = next((_UNITS[word] for word in words if word in _UNITS), None)
        words = [word for word in words if word not in _UNITS]
        spellings = ("".join(words), "".join(word for word in words if word not in _FILLERS))
        for spelling in spellings:
            if names := [n for n, known in _HEADINGS.items() if re.fullmatch(known, spelling)]:
                if not unit or names[0] in (*_LENGTHS, "post"):  # "Lane km" is no lane's name.
                    rank = (unit is None, "chainage" not in words, "name" in words)
                    found[names[0]].append((rank, place, unit))
                break
    # Of "From" and "From km" the second is the chainage; of "Route name" and "Route", the key.
    return {name: min(candidates)[1:] for name, candidates in found.items()}


def _table(text: str) -> tuple[str, Columns, dict[int, dict[str, str]]]:
    """Return the delimiter, the columns, and each row's cells by their column's name."""
    lacking, needed = "route, from and to", ("route", "from", "to")
    for delimiter in spreadsheet.DELIMITERS:
        rows = spreadsheet.rows_of(text, delimiter)
        for _, headings in islice(rows, MAX_TITLE_ROWS):
            columns = _columns(headings)
            if not (missing := [name for name in needed if name not in columns]):
                return delimiter, columns, dict(_named(rows, headings, columns))
            if len(missing) < len(needed) and len(columns) > 1:
                lacking = " and ".join(missing)
    raise CracklineError(f"no column is headed {lacking}")


def _named(
    rows: Iterator[tuple[int, list[str]]], headings: list[str], columns: Columns
) -> Iterator[tuple[int, dict[str, str]]]:
    for number, cells in rows:
        if any(cells[len(headings) :]):  # As when decimal commas are also the delimiter.
            raise CracklineError(f"row {number}: it has more cells than there are headings")
        texts = {name: "".join(cells[place : place + 1]) for name, (place, _) in columns.items()}
        if cells != headings and any(texts.values()):
            yield number, dict.fromkeys(_HEADINGS, "") | texts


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
    elif not post:
        raise CracklineError("it needs a from and a to that differ, or a post")
    return _Row(number, route, section, post)


def _rows(delimiter: str, columns: Columns, table: dict[int, dict[str, str]]) -> Iterator[_Row]:
    # Each length's column, and its unit. "Post (km)" gives a chainage as well as a name.
    lengths = {name: (name, columns[name][1]) for name in _LENGTHS if name in columns}
    usual, above = next((unit for _, unit in lengths.values() if unit), "m"), Route()
    if "post" in columns and columns["post"][1]:
        lengths.setdefault("chainage", ("post", columns["post"][1]))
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


def parse_route_list(data: bytes) -> RouteList:
    delimiter, columns, table = _table(spreadsheet.text_of(data))
    by_lane, posts = defaultdict(list), defaultdict(list)
    for row in _rows(delimiter, columns, table):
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
    unitless = not (columns["from"][1] or columns["to"][1])
    if unitless and median_low(lane.length_m for lane in lanes) < MIN_UNITLESS_M:
        raise CracklineError(
            'its chainages seem not to be metres; head them as in "From (km)" or "From (m)"'
        )
    return lanes


def _load(path: Path) -> tuple[bytes, RouteList]:
    data = read_limited(path, MAX_BYTES)
    try:
        return data, parse_route_list(data)
    except CracklineError as error:
        raise CracklineError(f"{path}: {error}") from error


@lru_cache(2)
def _read(path: Path, _version: tuple[int, int]) -> RouteList:
    return _load(path)[1]


def read_route_list(path: Path) -> RouteList:
    stat = path.stat()
    return _read(path, (stat.st_ctime_ns, stat.st_size))


def imported_list(*folders: Path | None) -> RouteList:
    """Return the list of the first of these folders of surveys that has one."""
    paths = (folder / FILE_NAME for folder in folders if folder)
    return next((read_route_list(path) for path in paths if path.exists()), ())


def import_list(path: Path, folder: Path) -> RouteList:
    """Only a list that can be read replaces the folder's."""
    data, lanes = _load(path)  # Once, since it may be a pipe.
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / FILE_NAME, data)
    return lanes
