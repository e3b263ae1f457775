"""The Pareto distribution, whose log X is a shifted exponential; and the Lomax, from 0."""

import numpy as np
import sympy
from scipy.special import xlogy

import momentry as mt
from momentry.plugin import Array, log_complement


def _logpdf(y: Array, shape: Array, minimum: Array) -> Array:
    excess = y - np.log(minimum)
    return np.where(excess >= 0, np.log(shape) - shape * excess, -np.inf)


def _tails(above: Array) -> tuple[Array, Array]:
    return log_complement(above), above


pareto = mt.define(
    "pareto",
    parameters={"shape": mt.positive, "minimum": mt.positive},
    aliases=["pareto1", "power_law"],
    of="log X",
    cgf=lambda t, shape, minimum: t * sympy.log(minimum) - sympy.log(1 - t / shape),
    support=lambda shape, minimum: (xlogy(1, minimum), np.inf),
    logpdf=_logpdf,
    log_tails=lambda y, shape, minimum: _tails(shape * np.minimum(np.log(minimum) - y, 0)),
    ppf=lambda q, shape, minimum: np.log(minimum) - np.log1p(-q) / shape,
    isf=lambda q, shape, minimum: np.log(minimum) - np.log(q) / shape,
    sample=lambda rng, n, shape, minimum: np.log(minimum) + rng.exponential(1 / shape, n),
    scipy=lambda stats, shape, minimum: stats.pareto(shape, scale=minimum),
    deferred=True,
)

# Its moments are infinite from the order ``shape``, so it has no generator.
lomax = mt.define(
    "lomax",
    parameters={"shape": mt.positive, "scale": mt.positive},
    aliases=["pareto2"],
    support=mt.Interval(0),
    logpdf=lambda x, shape, scale: np.log(shape / scale) - (shape + 1) * np.log1p(x / scale),
    log_tails=lambda x, shape, scale: _tails(-shape * np.log1p(x / scale)),
    ppf=lambda q, shape, scale: scale * np.expm1(-np.log1p(-q) / shape),
    isf=lambda q, shape, scale: scale * np.expm1(-np.log(q) / shape),
    sample=lambda rng, n, shape, scale: scale * rng.pareto(shape, n),
    limits={"shape": "the exponential limit"},
    scipy=lambda stats, shape, scale: stats.lomax(shape, scale=scale),
)
