"""The Laplace (double exponential) distribution."""

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import Array, log_complement


def _log_tails(x: Array, location: Array, scale: Array) -> tuple[Array, Array]:
    left = x < location
    outer = np.where(left, x - location, location - x) / scale - np.log(2)
    return np.where(left, outer, log_complement(outer)), np.where(
        left, log_complement(outer), outer
    )


def _standard_quantile(q: Array) -> Array:
    return np.asarray(np.copysign(np.log(2 * np.minimum(q, 1 - q)), q - 0.5))


laplace = mt.define(
    "laplace",
    parameters={"location": mt.reals, "scale": mt.positive},
    aliases=["double_exponential"],
    cgf=lambda t, location, scale: location * t - sympy.log(1 - scale**2 * t**2),
    support=mt.reals,
    logpdf=lambda x, location, scale: -np.abs(x - location) / scale - np.log(2 * scale),
    log_tails=_log_tails,
    ppf=lambda q, location, scale: location + scale * _standard_quantile(q),
    isf=lambda q, location, scale: location - scale * _standard_quantile(q),
    sample=lambda rng, n, location, scale: rng.laplace(location, scale, n),
    scipy=lambda stats, location, scale: stats.laplace(location, scale),
)
