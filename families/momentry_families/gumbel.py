"""The Gumbel distribution of maxima: the extreme value distribution of type I."""

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import Array, as_array, log_complement

#: Below this logarithm of a hazard h, 1 − exp(−h) is h to rounding.
_TINY = -40.0


def log_survival_pair(log_hazard: Array) -> tuple[Array, Array]:
    """log(1 − exp(−h)) and −h, from log h."""
    hazard = np.exp(log_hazard)
    return np.where(log_hazard < _TINY, log_hazard, log_complement(-hazard)), -hazard


def standard_draws(rng: np.random.Generator, n: int) -> Array:
    """Those of ``rng.gumbel``, which takes its logarithms one at a time, in twice the time."""
    return as_array(-np.log(-np.log(1 - rng.random(n))))


def _logpdf(x: Array, location: Array, scale: Array) -> Array:
    z = (location - x) / scale
    return as_array(z - np.exp(z) - np.log(scale))


gumbel = mt.define(
    "gumbel",
    parameters={"location": mt.reals, "scale": mt.positive},
    aliases=["gumbel_r", "extreme_value"],
    cgf=lambda t, location, scale: location * t + sympy.loggamma(1 - scale * t),
    support=mt.reals,
    logpdf=_logpdf,
    log_tails=lambda x, location, scale: log_survival_pair((location - x) / scale)[::-1],
    ppf=lambda q, location, scale: location - scale * np.log(-np.log(q)),
    isf=lambda q, location, scale: location - scale * np.log(-np.log1p(-q)),
    sample=lambda rng, n, location, scale: location + scale * standard_draws(rng, n),
    scipy=lambda stats, location, scale: stats.gumbel_r(location, scale),
    deferred=True,
)
