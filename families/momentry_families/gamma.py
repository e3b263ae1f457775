"""The gamma distribution, and its special cases: the exponential and the chi-squared."""

from dataclasses import replace

import numpy as np
import sympy
from scipy.special import gammainccinv, gammaincinv

import momentry as mt
from momentry.plugin import (
    Array,
    Crossings,
    as_array,
    gamma_tail,
    log_complement,
    log_gamma_tails,
    log_poisson,
)
from momentry_families.inverses import confirmed

# The log of a ratio of two gamma densities is a + b·x + c·log x, which has at most two zeros.
GAMMA_DENSITIES = Crossings(
    "gamma densities",
    source="1, x and log x form a Chebyshev system",
    changes=lambda m: 2 if m <= 2 else None,
)
GAMMA_MIXING = replace(GAMMA_DENSITIES, kernel="Poisson")


def _logpdf(x: Array, shape: Array | float, scale: Array | float) -> Array:
    """As a Poisson mass of the shape, in which the terms that grow with it cancel by hand."""
    return as_array(log_poisson(shape, x / scale) + np.log(shape) - np.log(x))


def gamma_quantile(q: Array, shape: float, upper: bool) -> Array:
    """At the scale 1; nan where scipy's is not accurate."""
    x = gammainccinv(shape, q) if upper else gammaincinv(shape, q)
    return confirmed(x, gamma_tail(shape, x, upper), q)


gamma = mt.define(
    "gamma",
    parameters={"shape": mt.positive, "scale": mt.positive},
    aliases=["erlang"],
    cgf=lambda t, shape, scale: -shape * sympy.log(1 - scale * t),
    support=mt.positive,
    logpdf=_logpdf,
    cdf=lambda x, shape, scale: gamma_tail(shape, x / scale),
    log_tails=lambda x, shape, scale: log_gamma_tails(shape, x / scale),
    ppf=lambda q, shape, scale: scale * gamma_quantile(q, shape, upper=False),
    isf=lambda q, shape, scale: scale * gamma_quantile(q, shape, upper=True),
    sample=lambda rng, n, shape, scale: rng.gamma(shape, scale, n),
    crossings=[GAMMA_DENSITIES],
    independent="Teicher (1963)",
    scipy=lambda stats, shape, scale: stats.gamma(shape, scale=scale),
)

exponential = mt.define(
    "exponential",
    parameters={"scale": mt.positive},
    aliases=["expon", "exp"],
    cgf=lambda t, scale: -sympy.log(1 - scale * t),
    support=mt.Interval(0),
    logpdf=lambda x, scale: -x / scale - np.log(scale),
    cdf=lambda x, scale: -np.expm1(-x / scale),
    log_tails=lambda x, scale: (log_complement(-x / scale), -x / scale),
    ppf=lambda q, scale: -scale * np.log1p(-q),
    isf=lambda q, scale: -scale * np.log(q),
    sample=lambda rng, n, scale: rng.exponential(scale, n),
    crossings=[GAMMA_DENSITIES],
    independent="Teicher (1963)",
    scipy=lambda stats, scale: stats.expon(scale=scale),
)

chi_squared = mt.define(
    "chi_squared",
    parameters={"df": mt.positive},
    aliases=["chi2", "chisq", "chi_square"],
    cgf=lambda t, df: -df / 2 * sympy.log(1 - 2 * t),
    support=mt.positive,
    logpdf=lambda x, df: _logpdf(x, df / 2, 2.0),
    cdf=lambda x, df: gamma_tail(df / 2, x / 2),
    log_tails=lambda x, df: log_gamma_tails(df / 2, x / 2),
    ppf=lambda q, df: 2 * gamma_quantile(q, df / 2, upper=False),
    isf=lambda q, df: 2 * gamma_quantile(q, df / 2, upper=True),
    sample=lambda rng, n, df: rng.chisquare(df, n),
    crossings=[GAMMA_DENSITIES],
    independent="Teicher (1963)",
    scipy=lambda stats, df: stats.chi2(df),
)
