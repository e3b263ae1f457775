"""The beta distribution, and the binomial whose probability is drawn from one."""

import numpy as np
import sympy
from scipy import special
from sympy.functions.combinatorial.numbers import stirling

import momentry as mt
from momentry.plugin import Array, Crossings, as_array, log_beta_tails, log_binomial
from momentry_families.inverses import confirmed

BETA_DENSITIES = Crossings(
    "beta densities",
    source="Li, Rojas and Wang (2003)",
    changes=lambda m: 2**m - 2,
)


def _moment(n: int, alpha: sympy.Expr, beta: sympy.Expr) -> sympy.Expr:
    return sympy.rf(alpha, n) / sympy.rf(alpha + beta, n)


def _logpdf(x: Array | float, alpha: Array, beta: Array, rest: Array | None = None) -> Array:
    """As a binomial mass of the two shapes, in which the terms that grow with them cancel."""
    p, q = as_array(x), as_array(1 - x) if rest is None else rest
    factor = np.log(alpha) + np.log(beta / (alpha + beta))
    return as_array(log_binomial(alpha, beta, p, q) + factor - np.log(p * q))


def _count_logpdf(x: Array, trials: Array, alpha: Array, beta: Array) -> Array:
    """By Bayes's rule: likelihood · prior / posterior, at the posterior's mean."""
    failures = np.maximum(trials - x, 0)
    a, b = alpha + x, beta + failures
    p, q = a / (a + b), b / (a + b)
    logs = log_binomial(x, failures, p, q) + _logpdf(p, alpha, beta, q) - _logpdf(p, a, b, q)
    return np.where(x <= trials, logs, -np.inf)


def _quantile(q: Array, alpha: float, beta: float, upper: bool) -> Array:
    if upper:
        x = special.betainccinv(alpha, beta, q)
        return confirmed(x, special.betaincc(alpha, beta, x), q)
    x = special.betaincinv(alpha, beta, q)
    return confirmed(x, special.betainc(alpha, beta, x), q)


beta = mt.define(
    "beta",
    parameters={"alpha": mt.positive, "beta": mt.positive},
    moment=_moment,
    support=mt.Interval(0, 1, closed=(False, False)),
    logpdf=_logpdf,
    log_tails=lambda x, alpha, beta: log_beta_tails(alpha, beta, x, 1 - x),
    ppf=lambda q, alpha, beta: _quantile(q, alpha, beta, upper=False),
    isf=lambda q, alpha, beta: _quantile(q, alpha, beta, upper=True),
    sample=lambda rng, n, alpha, beta: rng.beta(alpha, beta, n),
    crossings=[BETA_DENSITIES],
    scipy=lambda stats, alpha, beta: stats.beta(alpha, beta),
    deferred=True,
)

beta_binomial = mt.define(
    "beta_binomial",
    parameters={
        "trials": mt.Interval(0, closed=(False, True), whole=True),
        "alpha": mt.positive,
        "beta": mt.positive,
    },
    aliases=["betabinom", "betabinomial"],
    # The factorial moments are the beta's, times falling powers of the trials.
    moment=lambda n, trials, alpha, beta: sum(
        stirling(n, j) * sympy.ff(trials, j) * _moment(j, alpha, beta) for j in range(1, n + 1)
    ),
    support=lambda trials, alpha, beta: mt.Interval(0, trials, whole=True),
    logpdf=_count_logpdf,
    sample=lambda rng, n, trials, alpha, beta: rng.binomial(int(trials), rng.beta(alpha, beta, n)),
    limits={"trials": "the negative binomial limit", "alpha": "the binomial limit"},
    scipy=lambda stats, trials, alpha, beta: stats.betabinom(int(trials), alpha, beta),
    deferred=True,
)
