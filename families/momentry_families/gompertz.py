"""The Gompertz distribution, whose hazard is rate·exp(shape·x). At shape 0 it is exponential.

Its moments are not elementary, so it has no generator.
"""

import numpy as np

import momentry as mt
from momentry.plugin import Array, as_array, log_complement
from momentry_families.removable import exp_remainder


def _log_survival(x: Array, shape: Array, rate: Array) -> Array:
    return as_array(-rate * x * (1 + shape * x * exp_remainder(shape * x)))


def _log_tails(x: Array, shape: Array, rate: Array) -> tuple[Array, Array]:
    above = _log_survival(x, shape, rate)
    return log_complement(above), above


def _after_waits(waits: Array, shape: float) -> Array:
    """The x at which −log P(X > x), divided by the rate, has these values."""
    return as_array(np.log1p(shape * waits) / shape) if shape else waits


gompertz = mt.define(
    "gompertz",
    parameters={"shape": mt.Interval(0), "rate": mt.positive},
    support=mt.Interval(0),
    logpdf=lambda x, shape, rate: np.log(rate) + shape * x + _log_survival(x, shape, rate),
    log_tails=_log_tails,
    ppf=lambda q, shape, rate: _after_waits(-np.log1p(-q) / rate, shape),
    isf=lambda q, shape, rate: _after_waits(-np.log(q) / rate, shape),
    sample=lambda rng, n, shape, rate: _after_waits(rng.exponential(1 / rate, n), shape),
    scipy=lambda stats, shape, rate: (
        stats.gompertz(rate / shape, scale=1 / shape) if shape else stats.expon(scale=1 / rate)
    ),
    corners=(),
)
