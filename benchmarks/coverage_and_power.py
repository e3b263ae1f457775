"""Coverage and power

How often a default 95% interval held the truth, in 300 samples of each case of
`benchmarks/coverage_cases.py` (standard error 1.3 points). Most have 5 to 40 rows; they include
censoring, bins, mixtures and four surveys. The large cases have 2,000 rows, and count the parameter
covered least. A missing interval is a miss.
"""

import numpy as np

import momentry as mt
from coverage_cases import CASES, LARGE
from goodness_cases import TRUE, WRONG
from measuring import listed, spread, table

INTERVALS, NULLS, ALTERNATIVES = 300, 500, 150
#: Cases that are covered less often than this are named.
LOW = 0.93
percent = "{:.1%}".format


def fits(family, draw, seed, count, **options):
    for i in range(count):
        sample = draw(np.random.default_rng([seed, i]))
        yield mt.fit(
            family, **(sample if isinstance(sample, dict) else {"data": sample}), **options
        )


def coverage(family, draw, number, truth, quantile):
    """The shares for the default interval, for Wald's, and for a quantile's where it is tried."""
    name, _, index = number.rstrip("]").partition("[")
    place, hits = tuple(int(i) for i in index.split(",") if i), []
    for fit in fits(family, draw, 2026, INTERVALS):
        ends = (np.array(fit.intervals(method=own)[name])[:, *place] for own in (None, "wald"))
        hits.append([low <= truth <= high for low, high in ends])
        if quantile is not None:
            _, low, high = fit.quantile(0.1)
            hits[-1].append(low <= quantile <= high)
    return np.mean(hits, axis=0)


def least_coverage(family, draw, truth, refine):
    found = (fit.intervals() for fit in fits(family, draw, 0, INTERVALS, refine=refine))
    hits = [[ends[name][0] < x < ends[name][1] for name, x in truth.items()] for ends in found]
    return np.mean(hits, axis=0).min()


def rejections(family, draw, count):
    p = [test.p_value for fit in fits(family, draw, 23, count) for test in fit.goodness]
    return np.mean(np.less(p, 0.05))


def false_mixtures(rows):
    def p_value(seed):
        x = np.random.default_rng([rows, seed]).normal(size=rows)
        return mt.compare("gaussian", "mixture(gaussian, k=2)", x, resamples=39, seed=seed).p_value

    return np.mean([p_value(seed) <= 0.05 for seed in range(NULLS)])


def over(cases, work, *more):
    """The work's result for each named case, printed as it arrives."""
    found = {}
    for title, case in cases.items():
        found[title] = work(*case, *more)
        print(title, found[title], flush=True)
    return found


def row(label, shares, worst):
    return label, len(shares), *spread(shares, percent, worst)


def intervals():
    small = over(CASES, coverage)
    default, wald, quantile = (
        {title: shares[i] for title, shares in small.items() if i < len(shares)} for i in range(3)
    )
    rows = [
        row("A parameter", default, min),
        row('… with `method="wald"`', wald, min),
        row("`quantile(0.1)`", quantile, min),
        row("Large", over(LARGE, least_coverage, True), min),
        row("… with `refine=False`", over(LARGE, least_coverage, False), min),
    ]
    low = {title: share for title, share in default.items() if share < LOW}
    return [
        table(["Interval", "Cases", "Most", "Median", "Least"], rows),
        f"Parameters covered under {LOW:.0%}: {listed(low, percent)}.",
    ]


def tests():
    sizes = {f"{rows} rows": (rows,) for rows in (30, 100, 500)}
    rows = [
        row("`goodness`, true family", over(TRUE, rejections, NULLS), max),
        row("`goodness`, wrong family", over(WRONG, rejections, ALTERNATIVES), min),
        row("`compare`, one true Gaussian with two", over(sizes, false_mixtures), max),
    ]
    return [
        f"How often a test rejected at 5%, in {NULLS} samples of a true family (standard error 1 "
        f"point) or {ALTERNATIVES} of a wrong one, from `benchmarks/goodness_cases.py`. `compare` "
        "has 39 resamples. A sample with no test is left out.",
        table(["Test", "Cases", "Best", "Median", "Worst"], rows),
    ]


def measure():
    return [*intervals(), *tests()]
