"""The log-normal distribution: log X is Gaussian, with mean ``mu`` and deviation ``sigma``."""

import numpy as np
from scipy.special import log_ndtr, ndtri

import momentry as mt
from momentry_families.gaussian.multivariate import GAUSSIAN_DENSITIES

lognormal = mt.define(
    "lognormal",
    parameters={"mu": mt.reals, "sigma": mt.positive},
    aliases=["lnorm", "lognorm", "log_normal"],
    of="log X",
    cgf=lambda t, mu, sigma: mu * t + sigma**2 * t**2 / 2,
    support=mt.reals,
    logpdf=lambda y, mu, sigma: -(((y - mu) / sigma) ** 2 + np.log(2 * np.pi)) / 2 - np.log(sigma),
    log_tails=lambda y, mu, sigma: (log_ndtr((y - mu) / sigma), log_ndtr((mu - y) / sigma)),
    ppf=lambda q, mu, sigma: mu + sigma * ndtri(q),
    isf=lambda q, mu, sigma: mu - sigma * ndtri(q),
    sample=lambda rng, n, mu, sigma: rng.normal(mu, sigma, n),
    crossings=[GAUSSIAN_DENSITIES],
    independent="Teicher (1963)",
    scipy=lambda stats, mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    deferred=True,
)
