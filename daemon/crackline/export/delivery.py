"""Exports a survey, in one pass over its cracks."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import add
from pathlib import Path

from crackline.export.findings import Findings
from crackline.export.folder import staged
from crackline.export.layers import Layers
from crackline.export.report import write_report
from crackline.export.writers import GEOPACKAGE, Writer
from crackline.rating.cracks import CrackList, Cracks
from crackline.rating.run import Advance, Run
from crackline.rating.sections import Tally, section_edges_mm
from crackline.recording.scan import Scan

REPORT = "report.html"
_MAPPED = ("cracks", "sections", "events", "stretches", "gaps")
FILES = [f"{name}.{form}" for name in _MAPPED for form in ("csv", "geojson")]
FILES += ["section_details.csv", GEOPACKAGE, REPORT]
BATCH_ROWS, BATCH_MM = 5000, 10e6  # One row of pattern cracking may hold kilometres of lines.
CRACKS_SHARE, SECTIONS_SHARE = 0.88, 0.08  # Of the time that an export takes.


def _crack_batches(run: Run, tally: Tally, advance: Advance) -> Iterator[Cracks]:
    """Tally the whole survey, and yield its cracks. The one batch of a sound road is empty."""
    listing, batch, any_yet = CrackList(run.lane), list[Cracks](), False
    for chunk in run.chunks(advance):
        cracking, last = run.cracking(chunk), chunk.stop == run.span.stop
        next_mm = math.inf if last else chunk.stop * run.along_mm
        batch.append(listing.add(cracking, tally.add(cracking), next_mm))
        rows, length_mm = sum(map(len, batch)), sum(each.length_mm.sum() for each in batch)
        if rows >= BATCH_ROWS or length_mm >= BATCH_MM or (last and (rows or not any_yet)):
            yield reduce(add, batch)
            batch, any_yet = [], True


def export(run: Run, scan: Scan, out: Path, advance: Advance = lambda _: None) -> Findings:
    edges_mm = section_edges_mm(run)
    with staged(out, FILES) as folder:
        tally, layers, writer = (
            Tally(run, edges_mm),
            Layers(run),
            Writer(folder, run.settings.units),
        )
        listed = 0
        for cracks in _crack_batches(run, tally, lambda share: advance(CRACKS_SHARE * share)):
            writer.append(layers.cracks(cracks, listed + 1))
            listed += len(cracks)
        for first in range(0, len(tally.sums), BATCH_ROWS):
            sums, stop = tally.sums[first : first + BATCH_ROWS], first + BATCH_ROWS + 1
            writer.append(layers.sections(sums, edges_mm[first:stop], first + 1))
            writer.append(layers.section_details(sums, edges_mm[first:stop], first + 1))
            advance(SECTIONS_SHARE * len(sums) / len(tally.sums))
        events = layers.events()
        for layer in (events, layers.stretches(), layers.gaps()):
            writer.append(layer)
        writer.finish()
        findings = Findings(run, edges_mm, tally.sums, listed, events.table)
        write_report(folder / REPORT, findings, scan)
    return findings
