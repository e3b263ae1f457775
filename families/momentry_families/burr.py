"""Burr's distribution of type XII, with the tail (1 + (x/scale)^shape)^(−power).

The moments of X are infinite from the order shape·power, and those of log X are not algebraic in
the power, so it has no generator.
"""

import numpy as np
from scipy.special import log_expit

import momentry as mt
from momentry.plugin import Array, as_array, log_complement


def _logpdf(y: Array, shape: Array, power: Array, scale: Array) -> Array:
    z = shape * (y - np.log(scale))
    return as_array(log_expit(z) + power * log_expit(-z) + np.log(shape * power))


def _log_tails(y: Array, shape: Array, power: Array, scale: Array) -> tuple[Array, Array]:
    above = power * log_expit(shape * (np.log(scale) - y))
    return log_complement(above), above


def _at_hazard(hazards: Array, shape: float, scale: float) -> Array:
    """The y at which −log P(Y > y), divided by the power, has these values."""
    return as_array(np.log(scale) + (hazards + np.log(-np.expm1(-hazards))) / shape)


burr = mt.define(
    "burr",
    parameters={"shape": mt.positive, "power": mt.positive, "scale": mt.positive},
    aliases=["burr12", "singh_maddala"],
    of="log X",
    support=mt.reals,
    logpdf=_logpdf,
    log_tails=_log_tails,
    ppf=lambda q, shape, power, scale: _at_hazard(-np.log1p(-q) / power, shape, scale),
    isf=lambda q, shape, power, scale: _at_hazard(-np.log(q) / power, shape, scale),
    sample=lambda rng, n, shape, power, scale: _at_hazard(
        rng.exponential(1 / power, n), shape, scale
    ),
    limits={"power": "the Weibull limit", "shape": "the Pareto limit"},
    scipy=lambda stats, shape, power, scale: stats.burr12(shape, power, scale=scale),
    corners=(),
)
