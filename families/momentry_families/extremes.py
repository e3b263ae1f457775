"""The laws of maxima and of excesses over a threshold, with the sign of Coles: positive is heavy.

Their moments are infinite from the order 1/shape, so they have no generator.
"""

import numpy as np
from scipy.special import exprel, gammaln, zeta

import momentry as mt
from momentry.plugin import Array, as_array, log_complement
from momentry_families.gumbel import log_survival_pair, standard_draws
from momentry_families.removable import log_quotient

#: The orders kept of the series of log Γ(1 − t), past the first.
_ORDERS = np.arange(2, 11)


def _reduced(z: Array, shape: Array) -> Array:
    """log(1 + shape·z)/shape, which is Gumbel or exponential; infinite past the support's end."""
    u = shape * z
    return np.where(
        (u > -1) & np.isfinite(z), z * log_quotient(u), np.where(z > 0, np.inf, -np.inf)
    )


def _expanded(y: Array, shape: Array | float) -> Array:
    """The inverse of `_reduced`."""
    return as_array(y * exprel(shape * y))


def _gev_logpdf(x: Array, location: Array, scale: Array, shape: Array) -> Array:
    y = _reduced((x - location) / scale, shape)
    return np.where(np.isfinite(y), -(1 + shape) * y - np.exp(-y) - np.log(scale), -np.inf)


def _gev_ends(location: Array, scale: Array, shape: Array) -> tuple[Array, Array]:
    end = location - scale / shape
    return np.where(shape > 0, end, -np.inf), np.where(shape < 0, end, np.inf)


def _gev_mean_and_variance(location: Array, scale: Array, shape: Array) -> tuple[Array, Array]:
    """From K(shape)/shape and (K(2·shape) − 2·K(shape))/shape², for K(t) = log Γ(1 − t)."""
    near, once, twice = np.abs(shape) < 0.01, gammaln(1 - shape), gammaln(1 - 2 * shape)
    terms = zeta(_ORDERS) / _ORDERS * shape[..., None] ** (_ORDERS - 2)
    first = np.where(near, np.euler_gamma + shape * terms.sum(axis=-1), once / shape)
    second = np.where(near, terms @ (2.0**_ORDERS - 2), (twice - 2 * once) / shape**2)
    mean = location + scale * _expanded(first, shape)
    variance = scale**2 * np.exp(2 * once) * _expanded(second, shape**2)
    return np.where(shape < 1, mean, np.inf), np.where(shape < 0.5, variance, np.inf)


gev = mt.define(
    "gev",
    parameters={"location": mt.reals, "scale": mt.positive, "shape": mt.reals},
    aliases=["genextreme", "generalized_extreme_value", "frechet"],
    support=_gev_ends,
    logpdf=_gev_logpdf,
    log_tails=lambda x, location, scale, shape: log_survival_pair(
        -_reduced((x - location) / scale, shape)
    )[::-1],
    ppf=lambda q, location, scale, shape: location + scale * _expanded(-np.log(-np.log(q)), shape),
    isf=lambda q, location, scale, shape: (
        location + scale * _expanded(-np.log(-np.log1p(-q)), shape)
    ),
    sample=lambda rng, n, location, scale, shape: (
        location + scale * _expanded(standard_draws(rng, n), shape)
    ),
    scipy=lambda stats, location, scale, shape: stats.genextreme(-shape, location, scale),
    mean_and_variance=_gev_mean_and_variance,
    corners=(),
)


def _pareto_logpdf(x: Array, scale: Array, shape: Array) -> Array:
    y = _reduced(x / scale, shape)
    return np.where(np.isfinite(y), -(1 + shape) * y - np.log(scale), -np.inf)


def _pareto_tails(x: Array, scale: Array, shape: Array) -> tuple[Array, Array]:
    above = -_reduced(x / scale, shape)
    return log_complement(above), above


generalized_pareto = mt.define(
    "generalized_pareto",
    parameters={"scale": mt.positive, "shape": mt.reals},
    aliases=["genpareto", "gpd"],
    support=lambda scale, shape: (0.0, np.where(shape < 0, -scale / shape, np.inf)),
    logpdf=_pareto_logpdf,
    log_tails=_pareto_tails,
    ppf=lambda q, scale, shape: scale * _expanded(-np.log1p(-q), shape),
    isf=lambda q, scale, shape: scale * _expanded(-np.log(q), shape),
    sample=lambda rng, n, scale, shape: scale * _expanded(rng.exponential(size=n), shape),
    scipy=lambda stats, scale, shape: stats.genpareto(shape, scale=scale),
    mean_and_variance=lambda scale, shape: (
        np.where(shape < 1, scale / (1 - shape), np.inf),
        np.where(shape < 0.5, scale**2 / (1 - shape) ** 2 / (1 - 2 * shape), np.inf),
    ),
    corners=(),
)
