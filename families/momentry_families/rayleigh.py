"""The Rayleigh distribution: the length of two independent Gaussians of deviation ``scale``."""

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import Array, log_complement


def _mgf(t: sympy.Expr, scale: sympy.Expr) -> sympy.Expr:
    u = scale * t / sympy.sqrt(2)
    return 1 + sympy.sqrt(sympy.pi) * u * sympy.exp(u**2) * sympy.erfc(-u)


def _log_tails(x: Array, scale: Array) -> tuple[Array, Array]:
    above = -((x / scale) ** 2) / 2
    return log_complement(above), above


rayleigh = mt.define(
    "rayleigh",
    parameters={"scale": mt.positive},
    mgf=_mgf,
    support=mt.positive,
    logpdf=lambda x, scale: np.log(x) - 2 * np.log(scale) - (x / scale) ** 2 / 2,
    log_tails=_log_tails,
    ppf=lambda q, scale: scale * np.sqrt(-2 * np.log1p(-q)),
    isf=lambda q, scale: scale * np.sqrt(-2 * np.log(q)),
    sample=lambda rng, n, scale: rng.rayleigh(scale, n),
    scipy=lambda stats, scale: stats.rayleigh(scale=scale),
    deferred=True,
)
