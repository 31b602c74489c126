"""Writes `report.html`: one file, which needs no network and prints well."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import msgspec
import numpy as np
from markupsafe import Markup

from crackline.core.arrays import within
from crackline.core.road import UNSEEN_CAUSES
from crackline.export.branding import Client
from crackline.export.charts import RATING_CLASSES, sections_per_bar, strip_chart
from crackline.export.findings import LaneFindings, WorstSection
from crackline.export.maps import MAPPED_AREAS, crack_map
from crackline.export.pci import band_name
from crackline.export.pictures import CLOSE_UP_MM, around, pictures
from crackline.export.track import MappedTrack, track_map
from crackline.rating.indices import RATINGS, in_wheel_paths
from crackline.rating.pci.distresses import DISTRESSES
from crackline.rating.rated_lane import Run
from crackline.review.edit_history import history_of
from crackline.review.quality_sample import pool
from crackline.survey.rating_settings import SEVERITIES, TYPES
from crackline.survey.reader import started_of
from crackline_kernels.array import Array

WORST_SHOWN, ROWS_LISTED = 4, 25
MAP_ROW_MM = 20_000.0
WHOLE_MAP_MM, PART_MAP_MM = 200_000.0, 100_000.0  # A longer survey shows its worst stretch.
SPOT_MM = 1000.0
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _day(utc: str) -> str:
    return utc[:10] or "date unknown"


def _day_and_time(utc: str) -> str:
    """A date that came without a time stands at midnight."""
    return _day(utc) if utc[11:16] in ("", "00:00") else f"{_day(utc)} {utc[11:16]} UTC"


_TEMPLATES.filters.update(day=_day, day_and_time=_day_and_time)


@dataclass(frozen=True)
class _Exhibit:
    section: WorstSection
    map: Markup
    pictures: list[Markup]


def _worst_spot(findings: LaneFindings, section: int) -> complex:
    """Return the widest place of the section's most cracked metre of rated lane."""
    run, ends_mm = findings.run, findings.edges_mm[section : section + 2]
    most, spot = 0.0, complex(run.lane.scanned_mm / 2, ends_mm.mean())
    between = partial(run.cracking_between, ends_mm[0], ends_mm[1])
    for cracking in (*between("crack"), *between("sealed")):
        x_mm, y_mm = cracking.middle.real, cracking.middle.imag
        left_mm, right_mm = run.lane.edges_mm(y_mm)
        counts = (left_mm <= x_mm) & (x_mm <= right_mm) & ~within(run.coverage.unrated_mm(), y_mm)
        metre = np.unique(y_mm // SPOT_MM, return_inverse=True)[1]
        opening = np.bincount(metre, cracking.length_mm * cracking.width_mm * counts)
        if opening.max(initial=0) > most:
            widths_mm = cracking.width_mm * counts * (metre == opening.argmax())
            most, spot = opening.max(), cracking.middle[widths_mm.argmax()]
    return spot


def _exhibit(findings: LaneFindings, section: WorstSection) -> _Exhibit:
    number = section.id - findings.first_section
    run, spot = findings.run, _worst_spot(findings, number)
    own_mm = findings.edges_mm[number : number + 2]
    shown_mm = around(own_mm.mean(), MAP_ROW_MM, around(spot.imag, 1.5 * MAP_ROW_MM, run.ends_mm))
    return _Exhibit(section, crack_map(findings, shown_mm, MAP_ROW_MM, own_mm), pictures(run, spot))


def _mapped_mm(findings: LaneFindings) -> Array:
    ends_mm: Array = findings.run.ends_mm
    edges_mm, sums = findings.edges_mm, findings.sums
    if np.ptp(ends_mm) <= WHOLE_MAP_MM:
        return ends_mm
    so_far_m = np.append(0, np.cumsum(sums.lane_crack_m + sums.sealed_m.sum(axis=(1, 2))))
    ahead_m = np.interp(edges_mm + PART_MAP_MM, edges_mm, so_far_m) - so_far_m
    return around(edges_mm[ahead_m.argmax()] + PART_MAP_MM / 2, PART_MAP_MM, ends_mm)


def _crack_maps(findings: LaneFindings, ends_mm: Array) -> Iterator[Markup]:
    for start_mm in np.arange(ends_mm[0], max(ends_mm[1] - 1, ends_mm[0] + 1), MAP_ROW_MM):
        row_mm = np.array([start_mm, min(start_mm + MAP_ROW_MM, ends_mm[1])])
        yield crack_map(findings, row_mm, MAP_ROW_MM)


def _flattened(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False).replace('"', "")


def _provenance(run: Run) -> dict[str, Any]:
    """What the survey itself says of how it was made."""
    survey = msgspec.structs.asdict(started_of(run.database))
    try:
        detection = dict(json.loads(survey["settings_json"])["detection"])
    except (ValueError, LookupError, TypeError):
        detection = {}
    detection.pop("paper" if detection.get("method") == "refined" else "refined", None)
    return survey | {"detection": list(_flattened(detection)), "models": detection.get("models")}


def _origins(run: Run) -> tuple[str, ...]:
    """Earlier releases recorded none, and shipped only the research model."""
    return run.started.model_origins or ("unknown" if _provenance(run)["models"] else "research",)


def _listed_events(findings: LaneFindings) -> list[dict[str, Any]]:
    """Return as many events as the report has room for, those with a problem before any other."""
    table = findings.events
    routine = np.isin(table["remark"], ("", "applied"))
    rows = np.sort(np.argsort(routine, kind="stable")[:ROWS_LISTED])
    return [{name: column[row] for name, column in table.items()} for row in rows]


def _css_string(text: str) -> Markup:
    """Every character is escaped, so that none can end the string or its style sheet."""
    return Markup('"' + "".join(f"\\{ord(character):06x}" for character in text) + '"')


def render(path: Path, template: str, page_title: str, client: Client, **values: object) -> None:
    page = _TEMPLATES.get_template(template).render(
        release=version("crackline"),
        ratings=list(zip(RATINGS, RATING_CLASSES, strict=True)),
        page_title=_css_string(page_title),
        client=client,
        rows_listed=ROWS_LISTED,
        pool=pool,
        band_name=band_name,
        **values,
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def write_report(
    path: Path, findings: LaneFindings, track: MappedTrack, client: Client, links: dict[str, str]
) -> None:
    """`links` gives the address of each other page that it leads to, by its label."""
    run, worst, mapped_mm = findings.run, findings.worst, _mapped_mm(findings)
    longest = sorted(run.missing, key=lambda each: -each.lines)[:ROWS_LISTED]
    main = max(run.parts, key=lambda part: part.stop_mm - part.start_mm).run
    render(
        path,
        "report.html",
        findings.title,
        client,
        links=links,
        findings=findings,
        run=run,
        say=findings.say,
        settings=run.settings,
        summary=run.summary,
        survey=_provenance(main),
        origins={origin for each in run.runs for origin in _origins(each)},
        reviewed=findings.reviewed,
        driven_utc=min(each.driven_utc for each in run.runs),
        rating_settings=list(_flattened(asdict(run.settings))),
        total=findings.sums.pooled(),
        rated=findings.pooled()[0],
        overall=findings.pooled()[1],
        sections_rated=Counter(findings.indices.rating.tolist()),
        unseen_causes=UNSEEN_CAUSES,
        in_wheel_paths=in_wheel_paths,
        types=TYPES,
        distresses=DISTRESSES,
        mapped_areas=MAPPED_AREAS,
        severities=SEVERITIES,
        chainage=lambda y_mm: findings.say.chainage(run.chainage.at_m(y_mm)),
        track_map=track_map([track], worst, findings.say),
        strip_chart=strip_chart(findings),
        sections_per_bar=sections_per_bar(findings),
        worst=worst,
        exhibits=[_exhibit(findings, section) for section in worst[:WORST_SHOWN]],
        close_up_m=CLOSE_UP_MM / 1000,
        mapped_mm=mapped_mm,
        crack_maps=list(_crack_maps(findings, mapped_mm)),
        events=_listed_events(findings),
        gaps=sorted(longest, key=lambda each: each.first_line),
        qualities=findings.qualities,
        edits=[(r.name, edit) for r in run.runs for edit in history_of(r) if not edit.undone_utc],
    )
