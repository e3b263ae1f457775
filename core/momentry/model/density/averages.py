"""The expectation of any function of one univariate member: over its atoms, or its quantiles."""

from collections.abc import Callable

import numpy as np

from momentry.model.density.quantiles import Quantiles
from momentry.model.density.tails import log_tails_of
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.adaptive_rule import integrals
from momentry.numeric.ndarrays import Array

Function = Callable[[Array], Array]

#: Tails are followed to the first of these where all moments exist, and otherwise to the second.
_LIGHT_TAIL, _HEAVY_TAIL = 1e-30, 1e-200
#: Beyond this tail, a quantile that is not known, or at which the function overflows, is left out.
_FAR_TAIL = 1e-14
#: More atoms than this are not summed one by one.
_MOST_ATOMS = 1 << 18


def expectation(
    family: Family, values: Values, function: Function, low: float = -np.inf, high: float = np.inf
) -> float:
    """E[function(X); low ≤ X ≤ high], for a function of arrays."""
    weighted = ((float(c.weight(values)), c.part) for c in family.components)
    with np.errstate(all="ignore"):
        return sum(
            weight * _of_leaf(part.family, part.values(values), function, low, high)
            for weight, part in weighted
            if weight > 0
        )


def _of_leaf(family: Family, values: Values, function: Function, low: float, high: float) -> float:
    support, quantiles = family.support[0], Quantiles(family, values)
    if support.countable and "logpdf" in family.offers:
        first, last = (quantiles(np.array([_LIGHT_TAIL]), upper)[0] for upper in (False, True))
        first, last = np.fmax(first, low), np.fmin(last, high)
        if first > last:
            return 0.0
        if support.size or last - first < _MOST_ATOMS * min(abs(p.scale) for p in support.pieces):
            atoms = support.atoms(first, last)
            return float(function(atoms) @ np.exp(family.logpdf(atoms, values)))
    below, above = log_tails_of(family, np.array([np.nextafter(low, -np.inf), high]), values)
    deepest = -np.log(_LIGHT_TAIL if family.has_moments else _HEAVY_TAIL)
    halves = (False, -below[1], -below[0]), (True, -above[0], -above[1])
    return sum(
        _over_depths(quantiles, upper, function, max(start, np.log(2)), min(stop, start + deepest))
        for upper, start, stop in halves
    )


def _over_depths(
    quantiles: Quantiles, upper: bool, function: Function, start: float, stop: float
) -> float:
    """Over the quantiles of one half whose tails are exp(−depth), for depths between the two."""
    if start >= stop:
        return 0.0

    def terms(depths: Array) -> Array:
        tails = np.exp(-depths)
        x, found = quantiles(tails, upper), np.full(len(tails), np.nan)
        known = np.isfinite(x)
        found[known] = function(x[known]) * tails[known]
        return np.where(np.isfinite(found) | (tails > _FAR_TAIL), found, 0)

    edges = np.unique(np.minimum(start + np.append(0, 2.0 ** np.arange(10)), stop))
    return float(integrals(terms, edges, np.zeros(len(edges) - 1, dtype=int)).sum())
