"""The Gaussian (normal) distribution."""

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

import momentry as mt
from momentry.plugin import Array
from momentry_families.gaussian.multivariate import GAUSSIAN_DENSITIES, MultivariateGaussian


def _log_tails(x: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
    z = (x - mean) / np.sqrt(variance)
    return log_ndtr(z), log_ndtr(-z)


gaussian: mt.Family = mt.define(
    "gaussian",
    parameters={"mean": mt.reals, "variance": mt.positive},
    aliases=["normal", "norm", "gauss", "multivariate_normal", "mvn"],
    cgf=lambda t, mean, variance: mean * t + variance * t**2 / 2,
    support=mt.reals,
    logpdf=lambda x, mean, variance: (
        (x - mean) ** 2 * (-0.5 / variance) - np.log(2 * np.pi * variance) / 2
    ),
    cdf=lambda x, mean, variance: ndtr((x - mean) / np.sqrt(variance)),
    log_tails=_log_tails,
    ppf=lambda q, mean, variance: mean + np.sqrt(variance) * ndtri(q),
    isf=lambda q, mean, variance: mean - np.sqrt(variance) * ndtri(q),
    sample=lambda rng, n, mean, variance: rng.normal(mean, np.sqrt(variance), n),
    crossings=[GAUSSIAN_DENSITIES],
    multivariate=lambda dim: MultivariateGaussian(dim, gaussian),
    independent="Teicher (1963)",
    scipy=lambda stats, mean, variance: stats.norm(mean, variance**0.5),
)
