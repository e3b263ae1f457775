"""The logistic distribution."""

import numpy as np
import sympy
from scipy.special import log_expit, logit

import momentry as mt
from momentry.plugin import Array, as_array


def _logpdf(x: Array, location: Array, scale: Array) -> Array:
    z = (x - location) / scale
    return as_array(log_expit(z) + log_expit(-z) - np.log(scale))


def _log_tails(x: Array, location: Array, scale: Array) -> tuple[Array, Array]:
    z = (x - location) / scale
    return log_expit(z), log_expit(-z)


logistic = mt.define(
    "logistic",
    parameters={"location": mt.reals, "scale": mt.positive},
    aliases=["logis"],
    cgf=lambda t, location, scale: (
        location * t + sympy.log(sympy.pi * scale * t / sympy.sin(sympy.pi * scale * t))
    ),
    support=mt.reals,
    logpdf=_logpdf,
    log_tails=_log_tails,
    ppf=lambda q, location, scale: location + scale * logit(q),
    isf=lambda q, location, scale: location - scale * logit(q),
    sample=lambda rng, n, location, scale: rng.logistic(location, scale, n),
    scipy=lambda stats, location, scale: stats.logistic(location, scale),
    deferred=True,
)
