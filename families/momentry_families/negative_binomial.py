"""The negative binomial distribution on 0, 1, …, with mean size · odds, and the geometric."""

from collections.abc import Callable

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import (
    Array,
    as_array,
    differentiable,
    factorial_rest,
    log_beta_tails,
    log_complement,
)
from momentry_families.gamma import GAMMA_MIXING

#: A ratio below this is too near 0 to be taken from its distance from 1.
_SMALL_RATIO = 1e-3
#: Smaller odds, as near the Poisson limit, are lost to rounding in scipy's p = 1/(1 + odds).
_LEAST_ODDS = 1e-8
#: A level counts as reached at a count if its log tail falls short by only this share.
_ROUNDING = 1e-13


def _log_ratio(excess: Array, below: Array, above: Callable[[], Array]) -> Array:
    """Of a number to one ``below`` it that it exceeds by so much, which is known to more digits."""
    gap = excess / below
    far = gap < _SMALL_RATIO - 1
    return np.where(far, np.log(above() / below), np.log1p(gap)) if far.any() else np.log1p(gap)


def _of_successes(x: Array, size: Array, odds: Array) -> Array:
    """The log of the successes that size + x trials expect, over those that they had."""
    return _log_ratio(x - size * odds, size * (1 + odds), lambda: size + x)


def _size_slope(_: Array, x: Array, size: Array, odds: Array) -> Array:
    return as_array(_of_successes(x, size, odds) + x / size / (size + x))


def _size_bend(_: Array, x: Array, size: Array, odds: Array) -> Array:
    inverse = 1 / (size + x)
    return as_array(-x / size * inverse * (1 + inverse + 1 / size))


@differentiable(
    {
        (1,): _size_slope,
        (2,): lambda _, x, size, odds: (x - size * odds) / (odds * (1 + odds)),
        (1, 1): _size_bend,
        (1, 2): lambda _, x, size, odds: -1 / (1 + odds),
        (2, 2): lambda _, x, size, odds: (size + x) / (1 + odds) ** 2 - x / odds / odds,
    }
)
def _leading_terms(x: Array, size: Array, odds: Array) -> Array:
    """The linear terms of Loader's two deviances cancel."""
    some = np.maximum(x, 1)
    failures = _log_ratio(size * odds - some, some * (1 + odds), lambda: (size + some) * odds)
    return as_array((size - 1) * _of_successes(x, size, odds) + x * failures - np.log1p(odds))


def _logpdf(x: Array, size: Array, odds: Array) -> Array:
    """The last of size + x trials is a success, and the rest are binomial, in Loader's form."""
    ways = factorial_rest(size + x) - factorial_rest(x) - factorial_rest(size)
    return as_array(ways + _leading_terms(x, size, odds))


def _log_tails(x: Array, size: Array, odds: Array) -> tuple[Array, Array]:
    return log_beta_tails(size, x + 1, 1 / (1 + odds), odds / (1 + odds))


def _geometric_tails(x: Array, odds: Array) -> tuple[Array, Array]:
    above = -(x + 1) * np.log1p(1 / odds)
    return log_complement(above), above


def _geometric_quantile(above: Array, odds: Array) -> Array:
    """The least count whose log tail is at most this, but for rounding."""
    return as_array(np.floor(above * (_ROUNDING - 1) / np.log1p(1 / odds)))


negative_binomial = mt.define(
    "negative_binomial",
    parameters={"size": mt.positive, "odds": mt.positive},
    aliases=["nbinom", "negbin", "negbinom", "nb", "polya", "gamma_poisson"],
    cgf=lambda t, size, odds: -size * sympy.log(1 - odds * (sympy.exp(t) - 1)),
    support=mt.naturals,
    logpdf=_logpdf,
    log_tails=_log_tails,
    sample=lambda rng, n, size, odds: rng.poisson(rng.gamma(size, odds, n)),
    crossings=[GAMMA_MIXING],
    limits={"size": "the Poisson limit"},
    independent="Yakowitz and Spragins (1968)",
    scipy=lambda stats, size, odds: (
        stats.nbinom(size, 1 / (1 + odds)) if odds > _LEAST_ODDS else None
    ),
)

geometric = mt.define(
    "geometric",
    parameters={"odds": mt.positive},
    aliases=["geom"],
    cgf=lambda t, odds: -sympy.log(1 - odds * (sympy.exp(t) - 1)),
    support=mt.naturals,
    logpdf=lambda x, odds: -x * np.log1p(1 / odds) - np.log1p(odds),
    log_tails=_geometric_tails,
    ppf=lambda q, odds: _geometric_quantile(np.log1p(-q), odds),
    isf=lambda q, odds: _geometric_quantile(np.log(q), odds),
    sample=lambda rng, n, odds: rng.geometric(1 / (1 + odds), n) - 1,
    crossings=[GAMMA_MIXING],
    independent="Yakowitz and Spragins (1968)",
    scipy=lambda stats, odds: stats.geom(1 / (1 + odds), loc=-1),
)
