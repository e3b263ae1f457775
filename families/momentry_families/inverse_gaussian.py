"""The inverse Gaussian (Wald) distribution, with variance = dispersion · mean³."""

import numpy as np
import sympy
from scipy.special import erfcx

import momentry as mt
from momentry.plugin import Array, log_complement
from momentry_families.inverses import central, confirmed

#: With mean · dispersion below this, or above its reciprocal, scipy's quantile may raise.
_LEAST_SKEW = 1e-3


def _log_tails(x: Array, mean: Array, dispersion: Array) -> tuple[Array, Array]:
    """Each is a Gaussian tail and its reflection, with their common exponential taken out."""
    root = np.sqrt(2 * dispersion * x)
    gap, reflected = (x / mean - 1) / root, erfcx((x / mean + 1) / root)
    outer = (
        np.log((erfcx(np.where(gap < 0, -gap, gap)) + np.where(gap < 0, reflected, -reflected)) / 2)
        - gap**2
    )
    outer = np.where(x > 0, outer, -np.inf)
    inner = log_complement(outer)
    return np.where(gap < 0, outer, inner), np.where(gap < 0, inner, outer)


def _quantile(q: Array, mean: Array, dispersion: Array, upper: bool) -> Array:
    from scipy.stats import invgauss

    if not _LEAST_SKEW < mean * dispersion < 1 / _LEAST_SKEW:
        return np.full(q.shape, np.nan)
    x = (invgauss.isf if upper else invgauss.ppf)(central(q), mean * dispersion) / dispersion
    return confirmed(x, np.exp(_log_tails(x, mean, dispersion)[upper]), q)


inverse_gaussian = mt.define(
    "inverse_gaussian",
    parameters={"mean": mt.positive, "dispersion": mt.positive},
    aliases=["invgauss", "wald", "inverse_normal"],
    cgf=lambda t, mean, dispersion: (
        (1 - sympy.sqrt(1 - 2 * dispersion * mean**2 * t)) / (dispersion * mean)
    ),
    support=mt.positive,
    logpdf=lambda x, mean, dispersion: (
        -((x / mean - 1) ** 2) / (2 * dispersion * x)
        - np.log(2 * np.pi * dispersion) / 2
        - 1.5 * np.log(x)
    ),
    log_tails=_log_tails,
    ppf=lambda q, mean, dispersion: _quantile(q, mean, dispersion, upper=False),
    isf=lambda q, mean, dispersion: _quantile(q, mean, dispersion, upper=True),
    sample=lambda rng, n, mean, dispersion: rng.wald(mean, 1 / dispersion, n),
    scipy=lambda stats, mean, dispersion: stats.invgauss(mean * dispersion, scale=1 / dispersion),
)
