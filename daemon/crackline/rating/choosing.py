"""Where a lane was driven more than once, picks one run for each stretch of it."""

import numpy as np

from crackline.rating.arrays import bin_of, changes
from crackline.rating.course import Part
from crackline.rating.coverage import EXCLUDED, GAP, ON_CONCRETE, PENDING
from crackline.rating.run import Run
from crackline_kernels.array import Array

MIN_SCANNED = 0.99  # Road with more missed triggers than this leaves is second best.
USABLE, THINNED, SET_ASIDE, WAITING, LOST, UNDRIVEN = range(6)
EDGE_DECIMALS = 6  # Of a metre. Edges that differ by less are the same edge.


def best_runs(runs: list[Run], sign: int, more_edges_m: Array) -> tuple[Array, Array, Array]:
    """Divide the road. Return the edges, and each stretch's best rank and the run that has it.

    Edges are chainage times `sign`, so they rise. Of equal runs, the later in the list wins.
    """
    own_m = [(sign * r.chainage.at(r.coverage.edges_mm)).round(EDGE_DECIMALS) for r in runs]
    edges_m = np.unique(np.concatenate([more_edges_m, *own_m]))
    middles_m = (edges_m[1:] + edges_m[:-1]) / 2
    best, chosen = np.full(len(middles_m), UNDRIVEN), np.full(len(middles_m), -1)
    for number, run in enumerate(runs):
        y_mm = run.chainage.y_mm(sign * middles_m)
        span = bin_of(run.coverage.edges_mm, y_mm)
        state, scanned = run.coverage.state[span], run.coverage.scanned[span]
        outside = (y_mm < run.ends_mm[0]) | (y_mm > run.ends_mm[1])
        rank = np.select(
            [outside, state == GAP, state == PENDING, state == EXCLUDED, state == ON_CONCRETE],
            [UNDRIVEN, LOST, WAITING, SET_ASIDE, USABLE],
            np.where(scanned < MIN_SCANNED, THINNED, USABLE),
        )
        chosen[(rank <= best) & ~outside] = number
        best = np.minimum(best, rank)
    return edges_m, best, chosen


def in_driven_order(runs: list[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: (run.driven_utc, run.name))


def choose_parts(runs: list[Run]) -> list[Part]:
    """Lay the best of each stretch end to end, leaving room for road that no run has."""
    runs, sign = in_driven_order(runs), runs[0].chainage.sign
    edges_m, _, chosen = best_runs(runs, sign, np.zeros(0))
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
