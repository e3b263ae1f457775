"""The Gompertz distribution, whose hazard is rate·exp(shape·x). At shape 0 it is exponential.

Its moments are not elementary, so it has no generator.
"""

import numpy as np

import momentry as mt
from momentry.plugin import Array, as_array, log_complement
from momentry_families.removable import exp_remainder, log_quotient


def _log_survival(x: Array, shape: Array, rate: Array) -> Array:
    return as_array(-rate * x * (1 + shape * x * exp_remainder(shape * x)))


def _log_tails(x: Array, shape: Array, rate: Array) -> tuple[Array, Array]:
    above = _log_survival(x, shape, rate)
    return log_complement(above), above


def _sample(rng: np.random.Generator, n: int, shape: float, rate: float) -> Array:
    waits = rng.exponential(1 / rate, n)
    with np.errstate(invalid="ignore"):
        return as_array(waits * log_quotient(shape * waits))


gompertz = mt.define(
    "gompertz",
    parameters={"shape": mt.Interval(0), "rate": mt.positive},
    support=mt.Interval(0),
    logpdf=lambda x, shape, rate: np.log(rate) + shape * x + _log_survival(x, shape, rate),
    log_tails=_log_tails,
    sample=_sample,
    scipy=lambda stats, shape, rate: (
        stats.gompertz(rate / shape, scale=1 / shape) if shape else stats.expon(scale=1 / rate)
    ),
    corners=(),
)
