"""The uniform distribution on an interval."""

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import Array


def _log_tails(x: Array, low: Array, high: Array) -> tuple[Array, Array]:
    def log_share(length: Array) -> Array:
        share = length / (high - low)
        return np.where(share > 0, np.where(share < 1, np.log(share), 0.0), -np.inf)

    return log_share(x - low), log_share(high - x)


uniform = mt.define(
    "uniform",
    parameters={"low": mt.reals, "high": mt.reals},
    aliases=["unif", "rectangular"],
    constraints=lambda low, high: low < high,
    mgf=lambda t, low, high: (sympy.exp(high * t) - sympy.exp(low * t)) / ((high - low) * t),
    support=lambda low, high: (low, high),
    logpdf=lambda x, low, high: np.where((low <= x) & (x <= high), -np.log(high - low), -np.inf),
    cdf=lambda x, low, high: np.clip((x - low) / (high - low), 0, 1),
    log_tails=_log_tails,
    ppf=lambda q, low, high: low + (high - low) * q,
    isf=lambda q, low, high: high - (high - low) * q,
    sample=lambda rng, n, low, high: rng.uniform(low, high, n),
    scipy=lambda stats, low, high: stats.uniform(low, high - low),
)
