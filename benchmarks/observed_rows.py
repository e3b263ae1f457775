"""Censored, truncated and other observed rows

The kinds of `tests/observation_cases.py`. How often the 95% interval held the truth in 300 samples
of 300 rows (standard error 1.3 points), for the parameter covered least and for the 0.99 quantile;
and the time of a fit to 10⁶ rows.
"""

import importlib.util
from functools import partial

import numpy as np
from scipy import stats

import momentry as mt
from measuring import fitted, processor_time, repeated, seconds, table, times
from observation_cases import CASES

FITS, ROWS = 300, 300


def covered(case):
    held = []
    for seed in range(FITS):
        data, options, _ = case.draw(np.random.default_rng(seed), ROWS)
        fit = mt.fit(case.family, data, **options)
        ends = [*map(fit.intervals().get, case.truth), fit.quantile(0.99)[1:]]
        truths = [*case.truth.values(), case.quantile]
        held.append([low <= x <= high for (low, high), x in zip(ends, truths, strict=True)])
    *shares, quantile = np.mean(held, axis=0)
    return f"{min(shares):.1%}", f"{quantile:.1%}"


def kind(name):
    case = CASES[name]
    data, options, _ = case.draw(np.random.default_rng(0), 10**6)
    took = repeated(partial(fitted, case.family, data, **options))[0]
    return f"{name}, `{case.family}`", *covered(case), seconds(took)


def million_lifetimes():
    x, options, _ = CASES["right-censored"].draw(np.random.default_rng(0), 10**6)
    took, seen = repeated(partial(fitted, "weibull", x, **options))[0], options["event"]
    data = stats.CensoredData.right_censored(x, ~seen)
    peers = {"scipy": partial(stats.weibull_min.fit, data, floc=0)}
    if importlib.util.find_spec("lifelines"):
        peers["lifelines"] = partial(
            importlib.import_module("lifelines").WeibullFitter().fit, x, seen
        )
    gains = (
        f"{times(processor_time(work)[0] / took)} faster than by {name}"
        for name, work in peers.items()
    )
    return f"The right-censored rows are fitted {' and '.join(gains)}."


def measure():
    header = ["Kind", "Parameters", "Quantile", "Time"]
    return [table(header, map(kind, CASES)), million_lifetimes()]
