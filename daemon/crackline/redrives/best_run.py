"""Where a lane was driven more than once, picks one run for each stretch of it."""

import numpy as np

from crackline.core.arrays import bin_of, changes, spread, within
from crackline.rating.areas import unseen_areas
from crackline.rating.coverage import EXCLUDED, GAP, ON_CONCRETE, PENDING
from crackline.rating.rated_lane import Part, Run
from crackline.rating.sections import Tally, section_edges_mm
from crackline.survey.visibility import has_unseen
from crackline_kernels.array import Array

MIN_SCANNED = 0.99  # Road with more missed triggers than this leaves is second best.
USABLE, THINNED, UNSEEN, SET_ASIDE, WAITING, LOST, ELSEWHERE, UNDRIVEN = range(8)
MIN_UNSEEN_MM = 2000.0  # Unseen road is taken from another run in stretches of this length.
EDGE_DECIMALS = 6  # Of a metre. Edges that differ by less are the same edge.


def _unseen_mm(run: Run) -> Array:
    """Return the stretches whose unseen wheel paths keep their section from a rating."""
    if not has_unseen(run.database):
        return np.zeros((0, 2))
    # Whichever kind of section is exported, it is made of whole ones of these.
    sections_mm = np.union1d(section_edges_mm(run), section_edges_mm(run, agency_limits=False))
    counts = (np.diff(sections_mm).round() // MIN_UNSEEN_MM).clip(1).astype(int)
    section, number = spread(counts)
    starts_mm = sections_mm[section] + number * (np.diff(sections_mm) / counts)[section]
    tally = Tally(run, np.append(starts_mm, sections_mm[-1]))
    zones_mm = run.lane.zone_edges_mm(run.lane.y_mm)
    paths_mm = zones_mm[:, 1].min(), zones_mm[:, -2].max()
    for chunk in run.chunk_lines:
        tally.add_unseen(unseen_areas(run, run.ends_of(chunk), paths_mm))
    sums = tally.sums
    unrated = ~sums.pooled_from(np.flatnonzero(number == 0)).paths_seen(run.settings)
    unseen = unrated[section] & ~sums.paths_seen(run.settings) & (sums.obscured_paths_m > 0)
    return np.column_stack([starts_mm, tally.edges_mm[1:]])[unseen]


def _ranks(run: Run, unseen_mm: Array, y_mm: Array) -> Array:
    span = bin_of(run.coverage.edges_mm, y_mm)
    state, scanned = run.coverage.state[span], run.coverage.scanned[span]
    outside = (y_mm < run.ends_mm[0]) | (y_mm > run.ends_mm[1])
    flags = {
        UNDRIVEN: outside,
        ELSEWHERE: within(run.off_route_mm, y_mm),
        LOST: state == GAP,
        WAITING: state == PENDING,
        SET_ASIDE: state == EXCLUDED,
        USABLE: state == ON_CONCRETE,
        UNSEEN: within(unseen_mm, y_mm),
        THINNED: scanned < MIN_SCANNED,
    }
    return np.select(list(flags.values()), list(flags), USABLE)


def rank_runs(runs: list[Run], sign: int, more_edges_m: Array) -> tuple[Array, Array]:
    """Divide the road. Return the edges, and a row for each run of its rank on each stretch.

    Edges are chainage times `sign`, so they rise. The lowest rank is the best.
    """
    unseen_mm = {run: _unseen_mm(run) for run in runs}
    own_m = [
        (sign * run.chainage.at(np.append(run.coverage.edges_mm, mm))).round(EDGE_DECIMALS)
        for run, mm in unseen_mm.items()
    ]
    edges_m = np.unique(np.concatenate([more_edges_m, *own_m]))
    middles_m = (edges_m[1:] + edges_m[:-1]) / 2
    ranks = [_ranks(run, unseen_mm[run], run.chainage.y_mm(sign * middles_m)) for run in runs]
    return edges_m, np.array(ranks, np.int8).reshape(len(runs), len(middles_m))


def in_driven_order(runs: list[Run]) -> list[Run]:
    """Those without a date come first, in the order that they were replayed."""
    return sorted(runs, key=lambda run: (run.driven_utc, run.started.started_utc, run.name))


def choose_parts(runs: list[Run]) -> list[Part]:
    """Lay the best of each stretch end to end, leaving room for road that no run has."""
    runs, sign = in_driven_order(runs), runs[0].chainage.sign
    edges_m, ranks = rank_runs(runs, sign, np.zeros(0))
    latest_best = len(runs) - 1 - ranks[::-1].argmin(axis=0)
    chosen = np.where(ranks.min(axis=0) == UNDRIVEN, -1, latest_best)
    begins = changes(chosen)
    edges_m, parts, reached_mm = edges_m[np.append(begins, True)], [], 0.0
    for number, start_m, stop_m in zip(chosen[begins], edges_m[:-1], edges_m[1:], strict=True):
        if number < 0:
            reached_mm += 1000 * (stop_m - start_m)
            continue
        run = runs[number]
        ends_mm = run.chainage.y_mm(sign * np.array([start_m, stop_m])).round(3)
        start_mm, stop_mm = ends_mm.clip(*run.ends_mm).tolist()
        parts.append(Part(run, start_mm, stop_mm, reached_mm - start_mm))
        reached_mm += stop_mm - start_mm
    return parts
