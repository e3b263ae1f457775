"""Samples with a known truth, for the coverage of intervals."""

import numpy as np
import sympy
from scipy import stats

import momentry as mt
from survey_designs import CLASSES, by_answers, by_value, uneven

#: It has a generator and nothing else, so its density and its tails are derived.
WAITS = mt.define(
    "waits",
    {"shape": mt.positive, "scale": mt.positive},
    support=mt.positive,
    cgf=lambda t, shape, scale: -shape * sympy.log(1 - scale * t),
)


def censored(values, limits):
    return {"data": np.minimum(values, limits), "event": values < limits}


def binned(values, edges):
    return {"data": mt.bins(edges[:-1], edges[1:], np.histogram(values, edges)[0])}


def studies(rng):
    errors = rng.uniform(0.1, 0.3, 5)
    return {"data": rng.normal(0, np.sqrt(0.1 + errors**2)), "errors": errors}


def exposed(rng):
    exposure = rng.uniform(0.2, 3, 8)
    return {"data": rng.poisson(1.3 * exposure), "exposure": exposure}


def two(rng, rows, gap):
    return {"data": rng.normal(size=rows) + gap * (rng.random(rows) < 0.6)}


def correlated(rng, rows, gap):
    x = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], rows)
    return {"data": x + np.outer(rng.random(rows) < 0.6, [gap, 0])}


#: The family, a sample, a parameter with its true value, and the true 10% quantile if it is tried.
CASES = {
    "5 Gaussian values": (
        "gaussian",
        lambda r: {"data": r.normal(size=5)},
        "mean",
        0,
        stats.norm.ppf(0.1),
    ),
    "8 logistic values": (
        "logistic",
        lambda r: {"data": r.logistic(size=8)},
        "scale",
        1,
        stats.logistic.ppf(0.1),
    ),
    "15 lifetimes, censored at random": (
        "weibull",
        lambda r: censored(r.weibull(2, 15), r.uniform(0.3, 1.8, 15)),
        "shape",
        2,
        stats.weibull_min(2).ppf(0.1),
    ),
    "20 truncated values": (
        "gaussian",
        lambda r: {
            "data": stats.truncnorm(-1, np.inf).rvs(20, random_state=r),
            "truncated": (-1, None),
        },
        "variance",
        1,
        None,
    ),
    "20 values in 6 bins": (
        "gaussian",
        lambda r: binned(r.normal(size=20), [-np.inf, -1.2, -0.5, 0, 0.5, 1.2, np.inf]),
        "mean",
        0,
        None,
    ),
    "8 counts with exposures": ("poisson", exposed, "rate", 1.3, None),
    "5 studies": ("gaussian", studies, "mean", 0, None),
    "8 uniform values": ("uniform", lambda r: {"data": r.random(8)}, "high", 1, 0.1),
    "8 Laplace values": ("laplace", lambda r: {"data": r.laplace(size=8)}, "location", 0, None),
    "8 values, by a generator alone": (
        WAITS,
        lambda r: {"data": r.gamma(3, 1, 8)},
        "shape",
        3,
        None,
    ),
    "30 values in two clear groups": (
        "mixture(gaussian, k=2)",
        lambda r: two(r, 30, 8),
        "mean_1",
        0,
        None,
    ),
    "200 values in two groups that overlap": (
        "mixture(gaussian, k=2)",
        lambda r: two(r, 200, 2.5),
        "mean_1",
        0,
        None,
    ),
    "6 rows in two columns": (
        "gaussian",
        lambda r: correlated(r, 6, 0),
        "covariance[0,1]",
        0.5,
        None,
    ),
    "150 rows in two classes that overlap": (
        "mixture(gaussian, k=2, structure=EEE)",
        lambda r: correlated(r, 150, 2.5),
        "mean_1[0]",
        0,
        None,
    ),
    "a survey: 150 values, mostly high ones": (
        "gaussian",
        lambda r: by_value(r, r.normal(size=3000), 150, lambda x: np.where(x > 0.5, 1, 0.12)),
        "variance",
        1,
        stats.norm.ppf(0.1),
    ),
    "a survey: 40 values, rarely from one tail": (
        "gaussian",
        lambda r: by_value(r, r.normal(size=3000), 40, lambda x: 0.08 + 0.9 * stats.norm.cdf(x)),
        "mean",
        0,
        stats.norm.ppf(0.1),
    ),
    "a survey: 15 values, very uneven weights": (
        "gamma",
        lambda r: uneven(r, r.gamma(3, size=15)),
        "shape",
        3,
        stats.gamma(3).ppf(0.1),
    ),
    "a survey: 600 rows in latent classes": (CLASSES, by_answers, "weight_1", 0.6, None),
}

#: The family, a sample of 2,000 values, and the true parameters.
LARGE = {
    "gamma": ("gamma", lambda r: r.gamma(3, 5, 2000), {"shape": 3, "scale": 5}),
    "negative binomial": (
        "negative_binomial",
        lambda r: r.negative_binomial(4, 0.4, 2000),
        {"size": 4, "odds": 1.5},
    ),
    "two Poissons": (
        "mixture(poisson, k=2)",
        lambda r: r.poisson(np.where(r.random(2000) < 0.4, 2, 7)),
        {"weight_1": 0.4, "rate_1": 2, "rate_2": 7},
    ),
    "two Gaussians": (
        "mixture(gaussian, k=2)",
        lambda r: np.where(r.random(2000) < 0.4, r.normal(0, 1, 2000), r.normal(4, 1.5, 2000)),
        {"weight_1": 0.4, "mean_1": 0, "variance_1": 1, "mean_2": 4, "variance_2": 2.25},
    ),
}
