"""Azzalini's skew normal and skew t: a symmetric density, times twice a distribution function."""

import numpy as np
import sympy
from scipy.special import log_ndtr, ndtr, owens_t

import momentry as mt
from momentry.plugin import Array, as_array
from momentry_families.inverses import central, confirmed
from momentry_families.student_t import log_t_density, log_t_tails


def _normal_logpdf(x: Array, location: Array, scale: Array, slant: Array) -> Array:
    z = (x - location) / scale
    return as_array(log_ndtr(slant * z) - z**2 / 2 - np.log(scale * np.sqrt(np.pi / 2)))


def _normal_cdf(x: Array, location: Array, scale: Array, slant: Array) -> Array:
    z = (x - location) / scale
    return as_array(np.clip(ndtr(z) - 2 * owens_t(z, slant), 0, 1))


def _standard_draws(rng: np.random.Generator, n: int, slant: float) -> Array:
    folded, plain = rng.normal(size=(2, n))
    return as_array((slant * np.abs(folded) + plain) / np.hypot(1, slant))


def _normal_quantile(q: Array, slant: Array) -> Array:
    from scipy.stats import skewnorm

    z = np.asarray(skewnorm.ppf(central(q), slant))
    return confirmed(z, ndtr(z) - 2 * owens_t(z, slant), q)


skew_normal = mt.define(
    "skew_normal",
    parameters={"location": mt.reals, "scale": mt.positive, "slant": mt.reals},
    aliases=["skewnorm", "sn"],
    cgf=lambda t, location, scale, slant: (
        location * t
        + scale**2 * t**2 / 2
        + sympy.log(1 + sympy.erf(slant * scale * t / sympy.sqrt(2 + 2 * slant**2)))
    ),
    support=mt.reals,
    logpdf=_normal_logpdf,
    cdf=_normal_cdf,
    ppf=lambda q, location, scale, slant: location + scale * _normal_quantile(q, slant),
    isf=lambda q, location, scale, slant: location - scale * _normal_quantile(q, -slant),
    sample=lambda rng, n, location, scale, slant: location + scale * _standard_draws(rng, n, slant),
    limits={"slant": "the half-normal limit"},
    scipy=lambda stats, location, scale, slant: stats.skewnorm(slant, location, scale),
    deferred=True,
    corners=(),
)


def _t_logpdf(x: Array, location: Array, scale: Array, slant: Array, df: Array) -> Array:
    z = (x - location) / scale
    tilt = log_t_tails(slant * z * np.sqrt((df + 1) / (df + z**2)), df + 1, 0.0, 1.0)[0]
    return as_array(np.log(2) + log_t_density(x, df, location, scale) + tilt)


# Its moments are infinite from the order ``df``, so it has no generator.
skew_t = mt.define(
    "skew_t",
    parameters={"location": mt.reals, "scale": mt.positive, "slant": mt.reals, "df": mt.positive},
    aliases=["st", "skew_student"],
    support=mt.reals,
    logpdf=_t_logpdf,
    sample=lambda rng, n, location, scale, slant, df: (
        location + scale * _standard_draws(rng, n, slant) / np.sqrt(rng.chisquare(df, n) / df)
    ),
    limits={"slant": "the half-t limit", "df": "the skew normal limit"},
    corners=(),
)
