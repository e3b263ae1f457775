"""The log-logistic distribution: log X is logistic, at log(scale) and of scale 1/shape."""

import numpy as np
import sympy
from scipy.special import log_expit

import momentry as mt
from momentry.plugin import Array, as_array


def _log_tails(y: Array, shape: Array, scale: Array) -> tuple[Array, Array]:
    z = shape * (y - np.log(scale))
    return log_expit(z), log_expit(-z)


def _logpdf(y: Array, shape: Array, scale: Array) -> Array:
    below, above = _log_tails(y, shape, scale)
    return as_array(below + above + np.log(shape))


loglogistic = mt.define(
    "loglogistic",
    parameters={"shape": mt.positive, "scale": mt.positive},
    aliases=["fisk", "llogis", "log_logistic"],
    of="log X",
    cgf=lambda t, shape, scale: (
        t * sympy.log(scale) + sympy.log(sympy.pi * t / shape / sympy.sin(sympy.pi * t / shape))
    ),
    support=mt.reals,
    logpdf=_logpdf,
    log_tails=_log_tails,
    ppf=lambda q, shape, scale: np.log(scale) + np.log(q / (1 - q)) / shape,
    isf=lambda q, shape, scale: np.log(scale) - np.log(q / (1 - q)) / shape,
    sample=lambda rng, n, shape, scale: rng.logistic(np.log(scale), 1 / shape, n),
    scipy=lambda stats, shape, scale: stats.fisk(shape, scale=scale),
    deferred=True,
)
