"""The generalised gamma distribution in the form of Prentice (1974).

With w = (log x − mu)/sigma, exp(q·w)/q² is a gamma of shape 1/q². It is the log-normal at q = 0,
the Weibull at q = 1, and the gamma at q = sigma. Its generator has no closed form that holds at 0.
"""

import numpy as np
from scipy.special import gammaln, log_ndtr

import momentry as mt
from momentry.plugin import Array, as_array, factorial_rest, log_complement, log_gamma_tails
from momentry_families.gamma import gamma_quantile
from momentry_families.removable import exp_remainder

#: Below these sizes of q, series in it give the constant of the density, and the tails.
_SERIES, _NEARLY_GAUSSIAN = 0.1, 0.005
#: Below this logarithm, the first term of the incomplete gamma function's series is all of it.
_UNDERFLOW = -200.0


def _logpdf(y: Array, mu: Array, sigma: Array, q: Array) -> Array:
    w, s, small = (y - mu) / sigma, q**2, np.abs(q) < _SERIES
    shape = 1 / np.where(small, 1.0, s)
    constant = np.where(
        small,
        np.log(2 * np.pi) / 2 + s * (1 / 12 - s**2 * (1 / 360 - s**2 / 1260)),
        factorial_rest(shape) - np.log(shape) / 2,
    )
    return as_array(-(w**2) * exp_remainder(q * w) - constant - np.log(sigma))


def _log_gamma_tails_at(shape: Array, y: Array) -> tuple[Array, Array]:
    """At shape·eʸ. A small shape has much of its mass where that underflows."""
    tiny = y < _UNDERFLOW
    lower, upper = log_gamma_tails(shape, shape * np.exp(np.where(tiny, 0.0, y)))
    if not np.any(tiny):
        return lower, upper
    first_term = shape * (np.where(tiny, y, _UNDERFLOW) + np.log(shape)) - gammaln(1 + shape)
    return np.where(tiny, first_term, lower), np.where(tiny, log_complement(first_term), upper)


def _log_tails(y: Array, mu: Array, sigma: Array, q: Array) -> tuple[Array, Array]:
    """Near q = 0 they come from r*, whose error is of the order q³."""
    w, small = (y - mu) / sigma, np.abs(q) < _NEARLY_GAUSSIAN
    shape = 1 / np.where(small, 1.0, q) ** 2
    lower, upper = _log_gamma_tails_at(shape, q * w)
    below, above = np.where(q > 0, lower, upper), np.where(q > 0, upper, lower)
    if not np.any(small):
        return below, above
    r = w * np.sqrt(2 * exp_remainder(q * w)) + q / 3 - q**2 * w / 36
    return np.where(small, log_ndtr(r), below), np.where(small, log_ndtr(-r), above)


def _sample(rng: np.random.Generator, n: int, mu: float, sigma: float, q: float) -> Array:
    if abs(q) < 1e-7:
        return rng.normal(mu, sigma, n)
    # A gamma of a small shape underflows, so its logarithm is drawn through one of shape + 1.
    logs = np.log(q**2 * rng.gamma(1 + q**-2, size=n)) - q**2 * rng.exponential(size=n)
    return as_array(mu + sigma * logs / q)


def _quantile(level: Array, mu: float, sigma: float, q: float, upper: bool) -> Array:
    if abs(q) < _NEARLY_GAUSSIAN:
        return np.full(level.shape, np.nan)
    logs = np.log(q**2 * gamma_quantile(level, q**-2, upper == (q > 0)))
    return as_array(mu + sigma * logs / q)


generalized_gamma = mt.define(
    "generalized_gamma",
    parameters={"mu": mt.reals, "sigma": mt.positive, "q": mt.reals},
    aliases=["gengamma", "generalised_gamma"],
    of="log X",
    support=mt.reals,
    logpdf=_logpdf,
    log_tails=_log_tails,
    ppf=lambda p, mu, sigma, q: _quantile(p, mu, sigma, q, upper=False),
    isf=lambda p, mu, sigma, q: _quantile(p, mu, sigma, q, upper=True),
    sample=_sample,
    corners=(),
)
