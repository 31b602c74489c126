"""Finds where two runs show the same cracks, by correlating short windows of road."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from crackline.core.arrays import add_at
from crackline.core.progress import Advance
from crackline.rating.rated_lane import Run
from crackline_kernels.array import Array

BIN_MM, BAND_MM, BANDS = 100.0, 700.0, 7  # Bands are wide, since a lane may be untracked.
WINDOW_BINS, MIN_WINDOW_BINS = 200, 40
COARSENINGS = (1, 5)  # Sparse cracking needs longer windows, which a distance error smears more.
MAX_PROBES, MIN_MATCHES = 60, 3
MIN_CORRELATION = 0.5
MAX_RIVAL = 0.85  # Evenly spaced cracks match in many places, and so show nothing.
PEAK_BINS = 10
FFT_BINS = 2048
SLACK_BINS, MAX_SEARCH_BINS = 15, 5000
MAX_FACTOR_ERROR = 0.03
MIN_TELLING_MM, MIN_TELLING_WINDOWS = 1000.0, 4


@dataclass(frozen=True)
class Signature:
    """Crack length by distance along the road and band across the lane."""

    start_mm: float
    length_mm: Array

    @classmethod
    def of(cls, run: Run, advance: Advance) -> "Signature":
        start_mm, stop_mm = run.ends_mm
        length_mm = np.zeros((int((stop_mm - start_mm) / BIN_MM) + 1, BANDS), np.float32)
        for chunk in run.chunks(advance):
            for kind in ("crack", "sealed"):  # It may be sealed between runs.
                middle = (steps := run.steps(chunk, kind)).middle
                row = ((middle.imag - start_mm) / BIN_MM).clip(0, len(length_mm) - 1).astype(int)
                across = run.lane.right_of_centre_mm(middle) / BAND_MM + BANDS // 2
                band = (across := across.clip(0, BANDS - 1.001)).astype(int)
                for side, share in enumerate((band + 1 - across, across - band)):
                    add_at(length_mm, (row, band + side), (steps.length_mm * share).astype("f4"))
        return cls(start_mm, length_mm)

    def telling(self, ends_mm: Array) -> bool:
        """Whether a stretch has so much cracking that another run along it would have to match."""
        bins = slice(*((ends_mm - self.start_mm) / BIN_MM).clip(0).astype(int))
        length_mm = self.length_mm[bins].sum(axis=1)
        window = np.arange(len(length_mm)) // _window_bins(len(self.length_mm))
        return bool((np.bincount(window, length_mm) >= MIN_TELLING_MM).sum() >= MIN_TELLING_WINDOWS)

    def detail(self, coarsening: int) -> Array:
        """Return what changes within a few metres, with no one crack outweighing the rest."""
        bands = np.pad(self.length_mm.T, ((0, 0), (0, -len(self.length_mm) % coarsening)))
        level = np.sqrt(np.sum([bands[:, n::coarsening] for n in range(coarsening)], axis=0))
        fine, broad = (cv2.GaussianBlur(level, (0, 1), bins) for bins in (1.5, 15))
        return np.ascontiguousarray((fine - broad).T)


def _window_bins(bins: int) -> int:
    return min(max(bins // 6, MIN_WINDOW_BINS), WINDOW_BINS)


def _energies(road: Array, bins: int) -> Array:
    """Return that of each stretch of so many bins."""
    total = np.append(0, np.cumsum(np.einsum("ij,ij->i", road, road), dtype=float))
    return np.asarray(total[bins:] - total[:-bins])


def _peak(window: Array, products: Array, energies: Array) -> float | None:
    """Return the one place at which a window matches, given its product with each stretch."""
    if (energy := float(np.square(window).sum())) < len(window) / 100:
        return None
    # The floor keeps nearly sound road from matching by a faint likeness of shape.
    scores = products / np.sqrt(energy * np.maximum(energies, energy / 10))
    best = int(scores.argmax())
    rivals = np.append(scores[: max(best - PEAK_BINS, 0)], scores[best + PEAK_BINS :])
    if scores[best] < MIN_CORRELATION or rivals.max(initial=0) > MAX_RIVAL * scores[best]:
        return None
    if not 0 < best < len(scores) - 1:
        return float(best)
    before, peak, after = scores[best - 1 : best + 2]
    return float(best + (after - before) / (2 * (2 * peak - before - after) + 1e-9))


def _find(window: Array, road: Array, start: int, stop: int) -> float | None:
    start = max(start, 0)
    if len(part := road[start : max(stop + len(window), 0)]) < len(window):
        return None
    products = np.sum(list(map(np.correlate, part.T, window.T)), axis=0)
    found = _peak(window, products, _energies(part, len(window)))
    return None if found is None else start + found


def _find_anywhere(windows: list[Array], road: Array) -> Iterator[float | None]:
    """As `_find` for each, which would transform the whole road again for every window."""
    energies, step = _energies(road, len(windows[0])), FFT_BINS - len(windows[0]) + 1
    blocks = sliding_window_view(np.pad(road, ((0, FFT_BINS), (0, 0))), FFT_BINS, axis=0)[::step]
    spectra = np.fft.rfft(blocks)
    for window in windows:
        spectrum = np.einsum("bij,ij->bj", spectra, np.fft.rfft(window.T, FFT_BINS).conj())
        yield _peak(window, np.fft.irfft(spectrum)[:, :step].ravel()[: len(energies)], energies)


def _seeds(short: Array, long: Array, window: int) -> Array:
    """Seek some windows all along the other run. Return the most matches that agree."""
    starts = np.arange(0, len(short) - window + 1, window)
    energy = np.add.reduceat(np.square(short[: starts[-1] + window]).sum(axis=1), starts)
    groups = np.array_split(np.arange(len(starts)), min(len(starts), MAX_PROBES))
    probes = [int(starts[group[energy[group].argmax()]]) for group in groups]
    found = zip(
        probes, _find_anywhere([short[at : at + window] for at in probes], long), strict=True
    )
    pairs = np.array([pair for pair in found if pair[1] is not None], float).reshape(-1, 2)
    at, offset = pairs[:, 0], pairs[:, 1] - pairs[:, 0]
    best = pairs[:0]
    for one, other in zip(*np.triu_indices(len(pairs), 1), strict=True):
        drift = (offset[other] - offset[one]) / (at[other] - at[one])
        error = np.abs(offset - offset[one] - drift * (at - at[one]))
        # An encoder's factor itself drifts a little, as the tyres warm.
        agree = error <= PEAK_BINS / 2 + np.abs(at - at[one]) / 1000
        if abs(drift) <= MAX_FACTOR_ERROR and agree.sum() > len(best):
            best = pairs[agree]
    return best


def _follow(short: Array, long: Array, window: int, seeds: Array) -> Array:
    """Match every window that will, working outwards from the middle seed."""
    slope, seed = np.polyfit(seeds[:, 0], seeds[:, 1], 1)[0], seeds[len(seeds) // 2]
    known, origin = dict(seeds.tolist()), int(seed[0])
    for starts in (range(origin, len(short) - window + 1, window), range(origin, -1, -window)):
        last_at, last_found = seed
        for at in starts:
            expected = round(last_found + slope * (at - last_at))
            reach = min(SLACK_BINS + int(MAX_FACTOR_ERROR * abs(at - last_at)), MAX_SEARCH_BINS)
            found = _find(short[at : at + window], long, expected - reach, expected + reach)
            if (found := known.get(at, found)) is not None:
                known[at], last_at, last_found = found, at, found
    pairs = np.array(sorted(known.items()))
    # A match that its neighbours contradict is chance.
    offset = np.pad(pairs[:, 1] - slope * pairs[:, 0], 1, "reflect")
    usual = np.median([offset[:-2], offset[1:-1], offset[2:]], axis=0)
    pairs = pairs[np.abs(offset[1:-1] - usual) <= PEAK_BINS]
    return np.asarray(pairs[pairs[:, 1] == np.maximum.accumulate(pairs[:, 1])])


def match(a: Signature, b: Signature) -> tuple[Array, Array] | None:
    """Return places in A and the same places in B, or None if their cracks do not show any."""
    if len(a.length_mm) > len(b.length_mm):
        swapped = match(b, a)
        return swapped[::-1] if swapped else None
    for coarsening in COARSENINGS:
        short, long = a.detail(coarsening), b.detail(coarsening)
        window = _window_bins(len(short))
        if len(short) < MIN_MATCHES * window:
            break
        if len(seeds := _seeds(short, long, window)) < MIN_MATCHES:
            continue
        if len(pairs := _follow(short, long, window, seeds)) >= MIN_MATCHES:
            middles_mm = (pairs + window / 2) * coarsening * BIN_MM
            return a.start_mm + middles_mm[:, 0], b.start_mm + middles_mm[:, 1]
    return None
