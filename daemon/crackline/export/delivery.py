"""Exports surveys as one delivery: a lane at a time, in one pass over its cracks."""

import math
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from crackline.core.arrays import changes
from crackline.core.progress import Advance
from crackline.core.road import LineKind
from crackline.export.branding import NO_CLIENT, Client
from crackline.export.findings import LaneFindings
from crackline.export.folder import staged
from crackline.export.grouping import group_by_lane
from crackline.export.hpms import HPMS, Submission
from crackline.export.layers import Layers
from crackline.export.lists import BATCH_ROWS, lists
from crackline.export.overview import Delivered, write_overview
from crackline.export.pci import PciFindings, PciTables
from crackline.export.report import write_report
from crackline.export.sealing import sealing_layer
from crackline.export.track import MappedTrack
from crackline.export.units import Wording
from crackline.export.viewer import Viewer, viewer_pages
from crackline.export.writers import GEOPACKAGE, Writer
from crackline.rating.area_list import AreaList
from crackline.rating.areas import seen_areas, unseen_areas
from crackline.rating.crack_list import CrackList
from crackline.rating.hpms import HpmsTally
from crackline.rating.pci.sample_units import UnitTally
from crackline.rating.rated_lane import Found, RatedLane, Run
from crackline.rating.sealing import SealingTally
from crackline.rating.sections import Tally, section_edges_mm, undriven_m
from crackline.rating.sharing import in_order, read_ahead
from crackline.redrives.run_headers import names_of
from crackline.redrives.stitching import rated_lane_of
from crackline.routes.listed_lanes import RouteList
from crackline.survey.database import reading
from crackline.survey.rating_settings import RatingSettings
from crackline_kernels.array import Array

REPORT = "report.html"
_LINE_LAYERS: dict[LineKind, str] = {"crack": "cracks", "sealed": "sealed", "joint": "joints"}
_MAPPED: tuple[str, ...] = (*_LINE_LAYERS.values(), "areas", "sections", "pci")
_MAPPED += ("events", "stretches", "gaps", "unseen")
FILES = [f"{name}.{form}" for name in _MAPPED for form in ("csv", "geojson")]
FILES += ["distresses.csv", "pci_sections.csv", "sealing.csv"]
FILES += ["section_details.csv", "runs.csv", "edits.csv", GEOPACKAGE, REPORT]
CRACKS_SHARE, SECTIONS_SHARE = 0.88, 0.08  # Of the time that an export takes.
VIEWER_SHARE = 0.8


class _Tallies:
    """Everything that is added up along a lane."""

    def __init__(self, run: RatedLane, edges_mm: Array, with_hpms: bool) -> None:
        self._run, self.sections, self.units = run, Tally(run, edges_mm), UnitTally(run)
        self.sealing = SealingTally(edges_mm, run.settings.sealing_bands_mm)
        self.hpms = HpmsTally(run) if with_hpms else None

    def add(self, chunk: range, found: Found) -> dict[LineKind, Array]:
        """Return the share of each step that went into the lane's figures."""
        ends_mm = self._run.ends_of(chunk)
        self.sections.add_seen(seen_areas(self._run, ends_mm))
        counted = self.sections.add(found, unseen := unseen_areas(self._run, ends_mm))
        self.units.add(found, unseen, counted)
        self.sealing.add(found.lines["crack"], counted["crack"])
        if self.hpms:
            self.hpms.add(chunk, found, unseen)
        return counted


def _write_found(
    run: RatedLane, tallies: _Tallies, layers: Layers, writer: Writer, advance: Advance
) -> int:
    """Tally the whole lane, and write its lines and areas. Return how many networks it has."""
    crack_lists, area_list = {kind: CrackList(run.lane) for kind in _LINE_LAYERS}, AreaList()
    networks, chunks = set(), in_order([run], run.found, run.chunk_lines, advance)
    with lists(run, layers, writer) as listed, closing(chunks):
        for chunk, found in chunks:
            last = chunk.stop == run.span.stop
            next_mm = math.inf if last else chunk.stop * run.along_mm
            for kind, counted in tallies.add(chunk, found).items():
                rows = crack_lists[kind].add(found.lines[kind], counted, next_mm)
                listed.add(_LINE_LAYERS[kind], rows, rows.length_mm.sum(), last)
            areas = area_list.add(found.outlines, next_mm)
            tallies.units.add_whole(areas)
            listed.add("areas", areas, np.diff(areas.ends_mm).sum(), last)
            crack_id = found.lines["crack"].crack_id
            networks.update(crack_id[changes(crack_id)].tolist())
    return len(networks)


def _write_lane(
    run: RatedLane, writer: Writer, agency_limits: bool, hpms: Submission | None, advance: Advance
) -> LaneFindings:
    edges_mm, layers, before = section_edges_mm(run, agency_limits), Layers(run), writer.rows.copy()
    tallies = _Tallies(run, edges_mm, bool(hpms))
    tally, by_agency = tallies.sections, agency_limits and run.listed.has_limits
    if by_agency:  # A few metres of a section must not give all of it a rating.
        tally.sums.undriven_m[:] = undriven_m(run, edges_mm)
    networks = _write_found(
        run, tallies, layers, writer, lambda share: advance(CRACKS_SHARE * share)
    )
    first_section = writer.rows["sections"] + 1
    writer.append(layers.unseen(tally, first_section))
    for first in range(0, len(tally.sums), BATCH_ROWS):
        sums, first_id = tally.sums[first : first + BATCH_ROWS], first_section + first
        own_mm = edges_mm[first : first + BATCH_ROWS + 1]
        writer.append(layers.sections(sums, own_mm, first_id))
        writer.append(layers.section_details(sums, own_mm, first_id))
        lengths_m = tallies.sealing.length_m[first : first + BATCH_ROWS]
        writer.append(sealing_layer(run, layers, lengths_m, sums, own_mm, first_id))
        advance(SECTIONS_SHARE * len(sums) / len(tally.sums))
    events = layers.events()
    for layer in (events, layers.stretches(), layers.gaps(), layers.runs(), layers.edits()):
        writer.append(layer)
    units = tallies.units.finish()
    pci = PciTables(run, layers, units, writer.rows["pci"] + 1)
    for layer in (pci.sample_units(), pci.distresses(), by_section := pci.sections()):
        writer.append(layer)
    if hpms and tallies.hpms:
        hpms.add(run, tallies.hpms.finish())
    listed = (writer.rows - before)["cracks"]
    return LaneFindings(
        run,
        edges_mm,
        tally.sums,
        first_section,
        networks,
        listed,
        events.table,
        by_agency,
        PciFindings(units, by_section.table),
        tallies.sealing.length_m,
    )


def export(
    surveys: list[Path],
    out: Path,
    settings: RatingSettings,
    routes: RouteList = (),
    agency_limits: bool = True,
    advance: Advance = lambda _: None,
    client: Client = NO_CLIENT,
    viewer: Viewer | None = None,
    hpms: Submission | None = None,
) -> tuple[list[Delivered], list[str]]:
    """Return what was found on each lane, and warnings that concern no one lane."""
    lanes, warnings = group_by_lane(surveys, routes)
    names = names_of(survey for lane in lanes for survey in lane)
    reports = [f"report-{n + 1}.html" for n in range(len(lanes))] if len(lanes) > 1 else []
    pages = viewer_pages(len(lanes)) if viewer else []
    lane_share = (1 - VIEWER_SHARE * bool(viewer)) / len(lanes)
    with staged(out, [HPMS] * bool(hpms) + pages + reports + FILES) as folder:
        writer, delivered = Writer(folder, settings.units), []
        for number, (lane, report) in enumerate(zip(lanes, reports or [REPORT], strict=True)):
            with ExitStack() as stack:
                runs = [
                    Run(stack.enter_context(reading(each)), settings, each, routes, names[each])
                    for each in lane
                ]
                read_ahead(runs)
                findings = _write_lane(
                    rated_lane_of(runs),
                    writer,
                    agency_limits,
                    hpms,
                    lambda share: advance(share * lane_share),
                )
                track = MappedTrack.of(findings)
                links = {"← All lanes": REPORT} if reports else {}
                if viewer:
                    links["View the road"] = pages[number]
                    viewer.add(
                        folder, findings, track, lambda n: advance(n * VIEWER_SHARE / len(lanes))
                    )
                write_report(folder / report, findings, track, client, links)
                delivered.append(Delivered.of(findings, track, report))
        writer.finish()
        if hpms:
            hpms.finish(folder)
        if viewer:
            viewer.finish(folder, client)
        if reports:
            say, links = Wording(settings.units), {"View the road": pages[0]} if viewer else {}
            write_overview(folder / REPORT, delivered, routes, warnings, say, client, links)
    return delivered, warnings
