"""Regressions

`tests/regression_cases.py` draws them with scipy: twelve families, one to three covariates in units
from 10⁻⁸ to 10⁸, often a factor, and censoring in half of those with a density. A fit succeeds if
it is at least as likely as the truth. Coverage is that of the 95% intervals of the slopes, and of
the other parameters, on 40 rows. A test of fit should reject 5% of these true models.
"""

import numpy as np
import sympy
from scipy import stats

import momentry as mt
import regression_cases
from measuring import seconds, table, timed

SINGLES, MIXTURES, SAMPLES, ROWS, FIRST_SEED = 300, 200, 300, 40, 10_000
COVERED = ["gaussian", "negative_binomial", "bernoulli", "weibull"]
SKELLAM = mt.define(
    "skellam",
    {"plus": mt.positive, "minus": mt.positive},
    cgf=lambda t, plus, minus: plus * (sympy.exp(t) - 1) + minus * (sympy.exp(-t) - 1),
)


def reached(label, draw, count):
    runs = [(*timed(case.fit), case) for case in map(draw, range(FIRST_SEED, FIRST_SEED + count))]
    good = [
        fit.log_likelihood >= case.log_likelihood and not fit.collapsed for _, fit, case in runs
    ]
    times = [took for took, _, _ in runs]
    return label, f"{sum(good)} of {count}", seconds(np.median(times)), seconds(max(times))


def skellam(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, ROWS))
    law = stats.skellam(np.exp(1.5 + 0.5 * x), np.exp(1 - 0.3 * z))
    truth = {"plus: intercept": 1.5, "plus: x": 0.5, "minus: intercept": 1, "minus: z": -0.3}
    frame, options = {"x": x, "z": z, "y": law.rvs(random_state=rng)}, {"plus": "x", "minus": "z"}
    return regression_cases.Case(SKELLAM, frame, {"covariates": options}, truth, np.nan)


def covered(label, draw, samples=SAMPLES):
    """A missing end, as under separation, bounds nothing; a missing interval is not counted."""
    hits, rejected = ([], []), []
    for case in map(draw, range(FIRST_SEED, FIRST_SEED + samples)):
        fit = case.fit()
        for name, (low, high) in fit.intervals().items():
            if not np.isnan([low, high]).any():
                is_slope = ": " in name and "intercept" not in name
                hits[not is_slope].append(low <= case.truth[name] <= high)
        rejected += [test.p_value < 0.05 for test in fit.goodness]
    return label, *(f"{np.mean(own):.1%}" for own in (*hits, rejected))


def measure():
    searches = [
        ("One component", regression_cases.single, SINGLES),
        ("Mixtures of two or three", regression_cases.mixture, MIXTURES),
    ]
    draws = {"Skellam, from its generator": skellam} | {
        f"`{name}`": lambda seed, name=name: regression_cases.single(seed, name, ROWS)
        for name in COVERED
    }
    return [
        table(
            ["Regressions", "Reached", "Median time", "Longest"], (reached(*s) for s in searches)
        ),
        table(["Family", "Slopes", "Others", "Rejected"], (covered(*own) for own in draws.items())),
    ]
