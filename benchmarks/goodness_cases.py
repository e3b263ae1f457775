"""Samples from the family that is fitted and from others, for the tests of fit."""

import numpy as np

from coverage_cases import WAITS, binned, censored
from survey_designs import CLASSES, by_answers, by_value, surveyed, uneven

TWO = "mixture(gaussian, k=2)"


def truncated(x, least):
    return {"data": x[x >= least], "truncated": (least, None)}


def exposed(rng, rates):
    years = rng.lognormal(0, 0.7, len(rates))
    return {"data": rng.poisson(rates * years), "exposure": years}


def failures(rng):
    """A unit that still runs is a fifth as likely to be drawn."""
    rows = censored(rng.weibull(2, 3000), rng.uniform(0, 2, 3000))
    return surveyed(rng, rows, 150, np.where(rows["event"], 1, 0.2))


def classes(rng, rows, gap):
    return rows + gap * (rng.random((len(rows), 1)) < 0.4)


TRUE = {
    "8 values": ("gaussian", lambda r: r.normal(size=8)),
    "20 values, around 10⁻⁹": ("weibull", lambda r: 1e-9 * r.weibull(2, 20)),
    "40 values, with no formula for the density": (WAITS, lambda r: r.gamma(3, size=40)),
    "500 tied values": ("gaussian", lambda r: r.normal(0, 1.5, 500).round()),
    "200 values in 7 bins": (
        "gamma",
        lambda r: binned(r.gamma(3, size=200), [0, 1, 2, 3, 4, 6, 9, np.inf]),
    ),
    "about 70 values, truncated": ("lognormal", lambda r: truncated(r.lognormal(size=100), 0.6)),
    "100 lifetimes, censored at random": (
        "weibull",
        lambda r: censored(r.weibull(2, 100), r.uniform(0, 2, 100)),
    ),
    "200 counts, on the boundary": ("negative_binomial", lambda r: r.poisson(3, 200)),
    "100 counts with exposures": ("poisson", lambda r: exposed(r, np.ones(100))),
    "150 values, 2 deviations apart": (TWO, lambda r: classes(r, r.normal(size=(150, 1)), 2)),
    "200 rows in two columns": (TWO, lambda r: classes(r, r.normal(size=(200, 2)), 3)),
    "a survey: 100 values, mostly high ones": (
        "gaussian",
        lambda r: by_value(r, r.normal(size=3000), 100, lambda x: np.where(x > 0.5, 1, 0.12)),
    ),
    "a survey: 150 counts, very uneven weights": (
        "poisson",
        lambda r: uneven(r, r.poisson(3, 150)),
    ),
    "a survey: 150 lifetimes, few of them censored": ("weibull", failures),
    "a survey: 600 rows in latent classes": (CLASSES, by_answers),
}
WRONG = {
    "100 gamma values of shape 4": ("gaussian", lambda r: r.gamma(4, size=100)),
    "100 log-normal values": ("weibull", lambda r: r.lognormal(0, 0.5, 100)),
    "300 lifetimes that wear out, 90% censored": (
        "exponential",
        lambda r: censored(r.weibull(4, 300), r.uniform(0, 0.85, 300)),
    ),
    "100 counts with exposures and gamma rates": (
        "poisson",
        lambda r: exposed(r, r.gamma(2, 0.5, 100)),
    ),
    "300 rows from two skewed classes": (TWO, lambda r: classes(r, r.gamma(3, size=(300, 2)), 10)),
    "a survey: 200 gamma values of shape 4": (
        "gaussian",
        lambda r: by_value(r, r.gamma(4, size=3000), 200, lambda x: np.where(x > 4, 1, 0.3)),
    ),
}
