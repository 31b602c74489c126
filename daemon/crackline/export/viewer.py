"""Writes the viewer: a folder that shows the road in a browser, from disk, with no server.

A page that is opened from disk may load pictures and scripts, but no other files. So each stretch
of crack maps is a script, which hands them to the page.
"""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from crackline.core.progress import Advance
from crackline.core.road import Kind
from crackline.export import charts, maps, svg
from crackline.export.branding import Client
from crackline.export.findings import LaneFindings
from crackline.export.imagery import Imagery
from crackline.export.report import render
from crackline.export.track import MappedTrack, places_on_map, track_map
from crackline.rating.coverage import GAP
from crackline.rating.sharing import in_order
from crackline.survey.rating_settings import TYPES
from crackline_kernels.array import Array

FOLDER = "viewer"
INDEX = f"{FOLDER}/index.html"
SCRIPT = Path(__file__).with_name("templates") / "viewer.js"
TILE_MM, TILES_PER_SCRIPT = 10_000.0, 20
MIN_TILE_MM = 1.0


def viewer_pages(lanes: int) -> list[str]:
    return [INDEX, *(f"{FOLDER}/lane-{number}.html" for number in range(2, lanes + 1))]


def _listed(values: Array, decimals: int) -> list[Any]:
    """JSON has no NaN."""
    return list(np.ma.masked_invalid(np.asarray(values, float).round(decimals)).tolist())


def _tile_edges_mm(ends_mm: Array) -> Array:
    inner_mm = np.arange(ends_mm[0] + TILE_MM, ends_mm[1] - MIN_TILE_MM, TILE_MM)
    return np.concatenate([ends_mm[:1], inner_mm, ends_mm[1:]])


def _sections(findings: LaneFindings) -> dict[str, list[Any]]:
    run, edges_mm, indices = findings.run, findings.edges_mm, findings.indices
    length_m = np.where(findings.sums.seen_m2 > 0, findings.sums.lane_crack_m, np.nan)
    return {
        "edges_mm": _listed(edges_mm, 0),
        "name": run.listed.names_at(run.chainage.at((edges_mm[:-1] + edges_mm[1:]) / 2)).tolist(),
        "rating": indices.rating.tolist(),
        "hpms_percent": _listed(indices.hpms_percent, 0),
        "psci": _listed(indices.psci, 1),
        "cracking": _listed(length_m / findings.say.unit("length").size, 1),
        "coverage_percent": _listed(findings.sums.coverage_percent, 0),
    }


def _lane(findings: LaneFindings, track: MappedTrack, folder: str) -> dict[str, Any]:
    """Return all that the page's script needs to know before it loads any tile."""
    run, say = findings.run, findings.say
    knots_mm = np.union1d(run.ends_mm, run.chainage.anchors_mm.clip(*run.ends_mm))
    places = places_on_map(track) if track.known.sum() > 1 else np.zeros(0, complex)
    return {
        "folder": folder,
        "ends_mm": run.ends_mm.tolist(),
        "width_mm": run.lane.scanned_mm,
        "tile_mm": TILE_MM,
        "tiles": len(_tile_edges_mm(run.ends_mm)) - 1,
        "tiles_per_script": TILES_PER_SCRIPT,
        "figure_width": svg.WIDTH,
        "map_margin": maps.ROW_MARGIN,
        "chart": [charts.LEFT, charts.RIGHT],
        "knots_mm": knots_mm.tolist(),
        "chainage": (run.chainage.at(knots_mm) / say.unit("distance").size).tolist(),
        "off_route_mm": run.off_route_mm.tolist(),
        "track": [_listed(each, 1) for each in (track.y_mm, places.real, places.imag)],
        "first_section": findings.first_section,
        "sections": _sections(findings),
    }


def _features(findings: LaneFindings) -> dict[str, str]:
    """Return the class and the label of each kind of feature that was looked for."""
    total = findings.sums.pooled()
    keys: dict[Kind, tuple[str, str]] = {
        "sealed": ("sealed", "Sealed"),
        "joint": ("joint", "Joint"),
    }
    keys |= {kind: (f"{kind}-area", f"{kind.capitalize()} area") for kind in maps.MAPPED_AREAS}
    return dict(key for kind, key in keys.items() if total.amount_of(kind)[0] >= 0)


@dataclass
class Viewer:
    """Takes a delivery's lanes in turn. Its pages are written last, since each lists them all."""

    mm_per_px: float
    warnings: list[str] = field(default_factory=list)
    size: str = ""  # In words, once it is finished.
    _pages: list[dict[str, Any]] = field(default_factory=list)
    _driven_m: float = 0

    def add(self, out: Path, findings: LaneFindings, track: MappedTrack, advance: Advance) -> None:
        name = f"lane-{len(self._pages) + 1}"
        lacking = self._write_tiles(out / FOLDER / name, findings, advance)
        self.warnings += [f"{findings.title}: {lacking}"] * bool(lacking)
        self._driven_m += findings.driven_m
        self._pages.append(
            {
                "title": findings.title,
                "lane": _lane(findings, track, name),
                "say": findings.say,
                "warnings": findings.warnings,
                "driven_utc": min(run.driven_utc for run in findings.run.runs),
                "track_map": track_map([track], findings.worst, findings.say),
                "strip_chart": charts.strip_chart(findings),
                "features": _features(findings),
                "worst": findings.worst,
            }
        )

    def _write_tiles(self, folder: Path, findings: LaneFindings, advance: Advance) -> str:
        """Return what to say of scanned road that has no picture, if there is any."""
        run, imagery = findings.run, Imagery(findings.run)
        mm_per_px, edges_mm = max(self.mm_per_px, imagery.mm_per_px), _tile_edges_mm(run.ends_mm)
        scanned_mm = np.append(0, np.diff(run.coverage.edges_mm) * (run.coverage.state != GAP))
        scanned_mm = np.diff(np.interp(edges_mm, run.coverage.edges_mm, scanned_mm.cumsum()))
        places = _listed(run.locate(edges_mm)[:, :2], 7)
        folder.mkdir(parents=True)

        def write_script(first: int) -> tuple[float, str]:
            tiles, lacking_mm = {}, 0.0
            for number in range(first, min(first + TILES_PER_SCRIPT, len(scanned_mm))):
                ends_mm = edges_mm[number : number + 2]
                if picture := scanned_mm[number] > 0 and imagery.picture(ends_mm, mm_per_px):
                    (folder / f"{number}.jpg").write_bytes(picture.jpeg())
                else:
                    lacking_mm += scanned_mm[number]
                tiles[number] = {
                    "picture": bool(picture),
                    "places": places[number : number + 2],
                    "map": maps.crack_map(findings, ends_mm, TILE_MM),
                }
            (folder / f"maps-{first}.js").write_text(f"addTiles({json.dumps(tiles)});\n")
            return lacking_mm, imagery.problem

        firsts, lacking_mm, why = range(0, len(scanned_mm), TILES_PER_SCRIPT), 0.0, ""
        for _, (own_mm, problem) in in_order([run], write_script, firsts, advance):
            lacking_mm, why = lacking_mm + own_mm, why or problem
        if not lacking_mm:
            return ""
        why = why or "it was not recorded, or its recording is not with the survey"
        lacking = findings.say.distance(lacking_mm / 1000).replace("\xa0", " ")
        return f"the viewer has only the crack map for {lacking}: {why}"

    def finish(self, out: Path, client: Client) -> None:
        paths = [out / page for page in viewer_pages(len(self._pages))]
        others = [(path.name, page["title"]) for path, page in zip(paths, self._pages, strict=True)]
        for path, page in zip(paths, self._pages, strict=True):
            shared = {"others": others, "own": path.name, "links": {}, "types": TYPES}
            render(path, "viewer.html", page["title"], client, **shared, **page)
        shutil.copyfile(SCRIPT, out / FOLDER / SCRIPT.name)
        size_mb = sum(path.stat().st_size for path in (out / FOLDER).rglob("*.*")) / 1e6
        per_km = 1000 * size_mb / self._driven_m
        self.size = f"it takes {size_mb:,.1f} MB, or {per_km:,.1f} MB for each kilometre"
