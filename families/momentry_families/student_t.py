"""Student's t distribution. It has no generator, as moments are infinite from order ``df``."""

import numpy as np
from scipy.special import stdtr, stdtrit

import momentry as mt
from momentry.plugin import Array, as_array, log_beta_tails, log_complement, log_poisson
from momentry_families.inverses import confirmed
from momentry_families.multivariate_t import MultivariateT


def log_t_density(x: Array, df: Array, location: Array, scale: Array) -> Array:
    """Γ((df + 1)/2)/Γ(df/2) is taken from Poisson masses, so that a large df loses no digits."""
    half = df / 2
    gammas = log_poisson(half, half) - log_poisson(half + 0.5, half) - np.log1p(1 / df)
    kernel = (half + 0.5) * np.log1p(((x - location) / scale) ** 2 / df)
    return as_array(gammas - kernel - np.log(np.sqrt(2 * np.pi) * scale))


def log_t_tails(
    x: Array, df: Array, location: Array | float, scale: Array | float
) -> tuple[Array, Array]:
    square = ((x - location) / scale) ** 2
    outer = log_beta_tails(df / 2, np.array(0.5), df / (df + square), 1 / (1 + df / square))[
        0
    ] - np.log(2)
    left, inner = x < location, log_complement(outer)
    return np.where(left, outer, inner), np.where(left, inner, outer)


def _standard_quantile(q: Array, df: float) -> Array:
    z = stdtrit(df, q)
    return confirmed(z, stdtr(df, z), q)


student_t: mt.Family = mt.define(
    "student_t",
    parameters={"df": mt.positive, "location": mt.reals, "scale": mt.positive},
    aliases=["t", "students_t", "student"],
    support=mt.reals,
    logpdf=log_t_density,
    log_tails=log_t_tails,
    ppf=lambda q, df, location, scale: location + scale * _standard_quantile(q, df),
    isf=lambda q, df, location, scale: location - scale * _standard_quantile(q, df),
    sample=lambda rng, n, df, location, scale: location + scale * rng.standard_t(df, n),
    multivariate=lambda dim: MultivariateT(dim, student_t),
    limits={"df": "the Gaussian limit"},
    scipy=lambda stats, df, location, scale: stats.t(df, location, scale),
)
