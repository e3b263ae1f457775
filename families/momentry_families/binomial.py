"""The binomial distribution, and the Bernoulli: its single trial."""

import numpy as np
import sympy
from scipy.special import betainc

import momentry as mt
from momentry.plugin import Array, as_array, log_beta_tails, log_binomial

#: The rounding of 1 − p is multiplied by the trials, and so shows from about so many on.
_MANY_TRIALS = 1e5


def _logpdf(x: Array, trials: Array, p: Array) -> Array:
    return np.where(x <= trials, log_binomial(x, trials - x, p, 1 - p), -np.inf)


def _log_tails(x: Array, trials: Array, p: Array) -> tuple[Array, Array]:
    above, below = log_beta_tails(x + 1, trials - x, p, 1 - p)
    return np.where(x < trials, below, 0.0), np.where(x < trials, above, -np.inf)


def _cdf(x: Array, trials: Array, p: Array) -> Array:
    if np.any(trials > _MANY_TRIALS):
        return as_array(np.exp(_log_tails(x, trials, p)[0]))
    return np.where(x < trials, betainc(trials - x, x + 1, 1 - p), 1.0)


binomial = mt.define(
    "binomial",
    parameters={"trials": mt.Interval(0, closed=(False, True), whole=True), "p": mt.unit_interval},
    aliases=["binom"],
    cgf=lambda t, trials, p: trials * sympy.log(1 + p * (sympy.exp(t) - 1)),
    support=lambda trials, p: mt.Interval(0, trials, whole=True),
    logpdf=_logpdf,
    cdf=_cdf,
    log_tails=_log_tails,
    sample=lambda rng, n, trials, p: rng.binomial(int(trials), p, n),
    limits={"trials": "the Poisson limit"},
    scipy=lambda stats, trials, p: stats.binom(int(trials), p),
)

bernoulli = mt.define(
    "bernoulli",
    parameters={"p": mt.unit_interval},
    aliases=["bern"],
    mgf=lambda t, p: 1 - p + p * sympy.exp(t),
    support=range(2),
    logpdf=lambda x, p: np.where(x == 1, np.log(p), np.log1p(-p)),
    cdf=lambda x, p: np.where(x < 1, 1 - p, 1.0),
    log_tails=lambda x, p: (np.log1p(-p), np.log(p)),
    sample=lambda rng, n, p: rng.binomial(1, p, n),
    scipy=lambda stats, p: stats.bernoulli(p),
)
