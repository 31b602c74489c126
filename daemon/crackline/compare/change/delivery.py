"""Writes the change between two runs as tables, map layers and a page, a stretch at a time."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np

from crackline.compare.alignment import AlignBy, align
from crackline.compare.change.classes import CHANGED, ChangedSteps, Changes
from crackline.compare.change.findings import ChangeFindings
from crackline.compare.change.layers import ChangeLayers
from crackline.compare.change.page import SPOT_MM, write_page
from crackline.compare.change.registration import register
from crackline.compare.comparison import Comparison, shared_edges_mm, sum_both
from crackline.core.arrays import add_at, bin_of
from crackline.core.progress import Advance
from crackline.export.branding import Client
from crackline.export.folder import staged
from crackline.export.layers import Layer
from crackline.export.lists import BATCH_ROWS
from crackline.export.styles import CHANGES
from crackline.export.writers import Writer
from crackline.rating.rated_lane import Run
from crackline.rating.sharing import in_order
from crackline_kernels.array import Array

PAGE, GEOPACKAGE, MANIFEST = "changes.html", "changes.gpkg", "changes.sha256"
FILES = [f"{name}.{form}" for name in ("changes", "change_sections") for form in ("csv", "geojson")]
FILES += [GEOPACKAGE, PAGE]
SAMPLE_EVERY_MM, SAMPLES_ACROSS = 250.0, 20
MIN_STRETCH_MM = 4000.0


def _stretches_mm(changes: Changes, ends_mm: Array) -> list[Array]:
    """Cut the road into the chunks of the more cracked run, so that each fits in memory."""
    a_mm, b_mm = (
        [chunk.start * run.along_mm for chunk in run.chunk_lines] for run in (changes.a, changes.b)
    )
    chunks_mm = max(np.array(a_mm), changes.registration.along_a(np.array(b_mm)), key=len)
    inner_mm = chunks_mm[(chunks_mm > ends_mm[0] + MIN_STRETCH_MM) & (chunks_mm < ends_mm[1])]
    return list(map(np.array, pairwise([ends_mm[0], *inner_mm, ends_mm[1]])))


def _shared_mm(changes: Changes, edges_mm: Array, ends_mm: Array) -> Array:
    """Return each section's length within a stretch, times the share of its lane that both saw."""
    inner_mm = edges_mm[slice(*edges_mm.searchsorted(ends_mm))]
    cuts_mm = np.union1d(
        np.arange(ends_mm[0], ends_mm[1], SAMPLE_EVERY_MM), [*inner_mm, ends_mm[1]]
    )
    y_mm = (cuts_mm[:-1] + cuts_mm[1:]) / 2
    across = (np.arange(SAMPLES_ACROSS)[:, None] + 0.5) / SAMPLES_ACROSS
    left_mm, right_mm = changes.a.lane.edges_mm(y_mm)
    places = left_mm + (right_mm - left_mm) * across + 1j * y_mm
    share = 1 - changes.view.hides(places.ravel(), 0).reshape(places.shape).mean(axis=0)
    return np.bincount(bin_of(edges_mm, y_mm), share * np.diff(cuts_mm), len(edges_mm) - 1)


def _write_layers(
    changes: Changes, comparison: Comparison, writer: Writer, advance: Advance
) -> ChangeFindings:
    edges_mm, layers = comparison.edges_mm, ChangeLayers(changes)
    lengths_m, shared_mm = np.zeros((len(edges_mm) - 1, len(CHANGES))), np.zeros(len(edges_mm) - 1)
    spots_m, unchecked_m = defaultdict[tuple[int, int], float](float), 0.0
    stretches_mm, held, next_id = _stretches_mm(changes, edges_mm[[0, -1]]), list[Layer](), 1

    def judge(ends_mm: Array) -> tuple[ChangedSteps, Array, list[str]]:
        found = changes.between(ends_mm), _shared_mm(changes, edges_mm, ends_mm)
        return *found, [imagery.problem for imagery in changes.imagery]

    runs = changes.a, changes.b
    for ends_mm, (steps, own_mm, problems) in in_order(runs, judge, stretches_mm, advance):
        held.append(layers.changes(steps, next_id))
        next_id += len(held[-1].table["id"])
        if next_id > writer.rows["changes"] + BATCH_ROWS or ends_mm is stretches_mm[-1]:
            writer.append(Layer.joined(held))
            held.clear()
        for imagery, problem in zip(changes.imagery, problems, strict=True):
            imagery.problem = imagery.problem or problem
        y_mm, length_m = steps.middle.imag, steps.length_mm / 1000
        add_at(lengths_m, (bin_of(edges_mm, y_mm), steps.change), length_m)
        shared_mm += own_mm
        changed = np.isin(steps.change, CHANGED)
        unchecked_m += length_m[changed & ~steps.pictured & np.isnan(steps.width_before_mm)].sum()
        spots, spot = np.unique(
            (steps.change + 1j * (y_mm // SPOT_MM))[changed], return_inverse=True
        )
        for key, m in zip(spots.tolist(), np.bincount(spot, length_m[changed]), strict=True):
            spots_m[int(key.real), int(key.imag)] += m
    shared = shared_mm / np.diff(edges_mm)
    findings = ChangeFindings(changes, comparison, lengths_m, shared, spots_m, unchecked_m)
    writer.append(layers.change_sections(edges_mm, findings.sections))
    writer.finish()
    return findings


def deliver(
    a: Run,
    b: Run,
    out: Path,
    method: AlignBy | None,
    agency_limits: bool,
    client: Client,
    advance: Advance,
) -> ChangeFindings:
    def quarter(share: float) -> None:
        advance(share / 4)

    with staged(out, FILES, MANIFEST) as folder:
        alignment = align(a, b, method, quarter)
        edges_mm = shared_edges_mm(a, b, alignment, agency_limits)
        comparison = sum_both(a, b, alignment, edges_mm, quarter)
        changes = Changes(a, b, register(a, b, alignment, edges_mm[[0, -1]], quarter))
        findings = _write_layers(
            changes, comparison, Writer(folder, a.settings.units, GEOPACKAGE), quarter
        )
        write_page(folder / PAGE, findings, client)
    return findings
