"""From the quantities of distress in sample units to their PCI."""

from collections.abc import Sequence

import numpy as np

from crackline.core.lengths import METRES_IN
from crackline.rating.pci.charts import CORRECTED, DEDUCTS, TOTALS
from crackline_kernels.array import Array

BANDS = ("good", "satisfactory", "fair", "poor", "very poor", "serious", "failed", "not rated")
BAND_STARTS = (85, 70, 55, 40, 25, 10, 0)
SMALL = 2.0  # A deduct of no more than this is only added to the others.
MOST_DEDUCTS = 10
_SHARES = np.linspace(0, 1, 6)  # Of a severity, that are tried at the next one.


def density_percent(quantity: Array, dimensions: Array | int, area_m2: Array) -> Array:
    """The charts are in feet. A count has 0 dimensions, metres have 1 and square metres 2."""
    return np.asarray(100 * quantity / area_m2 * METRES_IN["ft"] ** (2 - dimensions))


def deduct(code: int, severity: int, density: Array) -> Array:
    """Before its curve starts a deduct is in proportion to density. After its end it is level."""
    curve = DEDUCTS[code][1 + severity]
    known = DEDUCTS[code][0][: len(curve)]
    on_curve = np.interp(np.log(np.maximum(density, known[0])), np.log(known), curve)
    return np.asarray(np.minimum(on_curve * np.minimum(density / known[0], 1), 100))


def _corrected(falling: Array, highest: int | Array) -> Array:
    """Return the largest corrected deduct value, for deducts of `highest` at most."""
    allowed = 1 + 9 / 98 * (100 - highest)
    kept = np.minimum(falling[:, :MOST_DEDUCTS], highest)
    kept *= np.clip(allowed - np.arange(kept.shape[1]), 0, 1)
    small = np.minimum(kept, SMALL)
    totals = small.sum(axis=1, keepdims=True) + np.cumsum(kept - small, axis=1)
    largest = totals[:, 0]
    for number in range(1, (kept > SMALL).sum(axis=1).max(initial=0)):
        value = np.interp(totals[:, number], TOTALS, CORRECTED[min(number + 1, len(CORRECTED))])
        largest = np.maximum(largest, value * (kept[:, number] > SMALL))
    return np.asarray(largest)


def pci_of(deducts: Array) -> Array:
    """Return the PCI of each row of deducts.

    The standard counts fewer deducts as the highest grows, and all of them until a second is over
    2, so a worse unit can score better. Here that limit always holds, and a unit scores no better
    than it would with smaller deducts.
    """
    falling, largest = -np.sort(-deducts, axis=1), np.zeros(len(deducts))
    for highest in range(1, int(np.ceil(falling.max(initial=0))) + 1):
        own = falling[:, 0] > highest - 1
        largest[own] = np.maximum(largest[own], _corrected(falling[own], highest))
    return np.asarray(100 - largest.clip(0, 100))


def deducts_of(codes: Sequence[int], densities: Array) -> Array:
    """The last two axes are distress and severity."""
    deducts = np.empty_like(densities)
    for kind, severity in np.ndindex(densities.shape[-2:]):
        deducts[..., kind, severity] = deduct(codes[kind], severity, densities[..., kind, severity])
    return deducts


def _worsened(densities: Array) -> Array:
    """Return one distress's densities with shares of it more severe, by unit and way."""
    low, medium, high = densities.T[..., None]
    of_low, of_rest = (shares.ravel() for shares in np.meshgrid(_SHARES, _SHARES))
    rest = medium + low * of_low
    return np.stack([low * (1 - of_low), rest * (1 - of_rest), high + rest * of_rest], axis=-1)


def steady_pci(codes: Sequence[int], densities: Array) -> Array:
    """Return each unit's PCI, which is no lower than if some of its distress were more severe.

    Two severities of a distress may deduct more than all of it would at the higher one, so by the
    standard a unit can score better as it worsens.
    """
    deducts = deducts_of(codes, densities)
    as_it_is = pci_of(deducts.reshape(len(deducts), -1))
    for kind in np.tile(np.arange(len(codes)), 2):  # The best way for one depends on the others.
        units = np.flatnonzero(densities[:, kind, :2].any(axis=1))
        ways = deducts_of([codes[kind]], _worsened(densities[units, kind])[:, :, None])[:, :, 0]
        trials = np.repeat(deducts[units, None], ways.shape[1], axis=1)
        trials[:, :, kind] = ways
        falling = -np.sort(-trials.reshape(-1, 3 * len(codes)), axis=1)
        best = _corrected(falling, np.ceil(falling[:, :1])).reshape(ways.shape[:2]).argmin(axis=1)
        deducts[units, kind] = ways[np.arange(len(units)), best]
    return np.asarray(np.maximum(as_it_is, pci_of(deducts.reshape(len(deducts), -1))))


def band_of(pci: Array) -> Array:
    """Return an index into `BANDS`. A PCI that reads as a band's start is within the band."""
    return np.asarray((~(pci.round(1)[:, None] >= BAND_STARTS)).sum(axis=1))
