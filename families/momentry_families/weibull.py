"""The Weibull distribution: log X is a Gumbel of minima, at log(scale) and of scale 1/shape."""

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import Array, as_array
from momentry_families.gumbel import log_survival_pair, standard_draws


def _logpdf(y: Array, shape: Array, scale: Array) -> Array:
    z = shape * (y - np.log(scale))
    return as_array(z - np.exp(z) + np.log(shape))


weibull = mt.define(
    "weibull",
    parameters={"shape": mt.positive, "scale": mt.positive},
    aliases=["weibull_min"],
    of="log X",
    cgf=lambda t, shape, scale: t * sympy.log(scale) + sympy.loggamma(1 + t / shape),
    support=mt.reals,
    logpdf=_logpdf,
    log_tails=lambda y, shape, scale: log_survival_pair(shape * (y - np.log(scale))),
    ppf=lambda q, shape, scale: np.log(scale) + np.log(-np.log1p(-q)) / shape,
    isf=lambda q, shape, scale: np.log(scale) + np.log(-np.log(q)) / shape,
    sample=lambda rng, n, shape, scale: np.log(scale) - standard_draws(rng, n) / shape,
    scipy=lambda stats, shape, scale: stats.weibull_min(shape, scale=scale),
    deferred=True,
)
