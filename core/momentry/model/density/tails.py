"""Log tails for a family that gives only a distribution function, which rounds to 0 and 1."""

import numpy as np

from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.jets import value_of
from momentry.numeric.log_terms import log_sum_exp
from momentry.numeric.ndarrays import Array

#: A smaller tail has lost half its digits if it came from a subtraction, so the density is summed.
_FAR = 1e-7
#: The variable of the double-exponential rules, and its step.
_STEP = 1 / 16
_GRID = np.arange(-4, 3.5, _STEP)
#: The rule for a tail has a scale of at least this share of the distance from the centre.
_REMOTE = 1e-3
#: A sum over whole numbers has so many terms, and counts only if the last is negligible.
_TERMS, _NEGLIGIBLE = 4096, 30


def log_tails_of(family: Family, x: Array, values: Values) -> tuple[Array, Array]:
    """log P(X ≤ x) and log P(X > x) by the best way that the family offers.

    Parameters
    ----------
    family
        A family.
    x
        Points.
    values
        Its parameters by name, which broadcast against ``x``.

    Returns
    -------
    tuple of numpy.ndarray
    """
    with np.errstate(all="ignore"):
        return family.log_tails(x, values) or tails_from_cdf(family, x, values)


def tails_from_cdf(family: Family, x: Array, values: Values) -> tuple[Array, Array]:
    """log P(X ≤ x) and log P(X > x). The last axis of x is that of rows."""
    below, rows, tails = family.cdf(x, values), x.shape[-1], []
    for tail, side in ((below, -1), (1 - below, 1)):
        log, far = np.where(tail > 0, np.log(tail), -np.inf), (tail < _FAR) & np.isfinite(x)
        columns = np.flatnonzero(far.reshape(-1, rows).any(axis=0))
        if len(columns) and "logpdf" in family.offers:
            own = {
                n: v[..., columns] if np.shape(v)[-1:] == (rows,) else v for n, v in values.items()
            }
            summed = _summed(family, x[..., columns], own, side)
            summed = summed[..., np.searchsorted(columns, np.arange(rows)) % len(columns)]
            log = np.where(far & np.isfinite(summed), summed, log)
        tails.append(log)
    return tails[0], tails[1]


def _summed(family: Family, x: Array, values: Values, side: int) -> Array:
    """The log of the mass beyond x on one side; nan where no rule here applies."""
    support, plain = family.support[0], {name: value_of(v) for name, v in values.items()}
    axes = (1,) * max([x.ndim, *map(np.ndim, plain.values())])
    if all(piece.interval.whole and abs(piece.scale) == 1 for piece in support.pieces):
        shift = support.pieces[0].shift
        steps = (np.arange(1, _TERMS + 1) if side > 0 else -np.arange(_TERMS)).reshape(-1, *axes)
        terms = family.logpdf(np.floor(x - shift) + shift + steps, values)
        total = log_sum_exp(terms)
        return np.where(terms[-1] < total - _NEGLIGIBLE, total, np.nan)
    if support.has_atoms:
        return np.full(x.shape, np.nan)
    t, end = _GRID.reshape(-1, *axes), family.ends(plain)[side > 0]
    growth = np.exp(np.pi / 2 * np.sinh(t))
    weights = _STEP * np.pi / 2 * np.cosh(t) * growth
    if np.isfinite(end).all():
        length = side * (end - x)
        nodes = end - side * length / (1 + growth**2)
        weights = 2 * length * weights * growth / (1 + growth**2) ** 2
    else:
        centre, variance = (own[..., 0] for own in family.spread(plain))
        # Far out, a tail that falls as a power has its mass at a distance like that of x itself.
        sd = np.fmax(np.sqrt(variance), _REMOTE * np.abs(x - centre))
        nodes, weights = x + side * sd * growth, sd * weights
    terms = family.logpdf(nodes, values) + np.log(weights)
    return log_sum_exp(np.where(terms < np.inf, terms, -np.inf))
