"""High dimensions

Each case has 100,000 rows, under a random rotation and column scales from 0.01 to 100
(`tests/gaussian_cases.py`). "Reached" counts the seeds on which a fit has at least the
log-likelihood of the true parameters. The peer is scikit-learn's `GaussianMixture`, with defaults
on 10 seeds and with 10 starts on 3. "Lead" is momentry's log-likelihood less the 10-start peer's,
and "faster" the ratio of their times, each at its least over those seeds. Times are medians.
"""

import tracemalloc
import warnings

import numpy as np
from sklearn.mixture import GaussianMixture

import gaussian_cases as cases
import momentry as mt
from measuring import seconds, table, timed

N = 100_000
CASES = [
    (cases.same_mean, 20, 2),
    *(
        (c, d, k)
        for c in (cases.pancakes, cases.unequal_pancakes)
        for d in (10, 50)
        for k in (2, 3)
    ),
    *((cases.generic, d, k) for d in (10, 100) for k in (3, 5)),
]


def fit(x, k, **options):
    return mt.fit(f"mixture(gaussian, k={k})", x, **options)


def peer(x, k, starts):
    with warnings.catch_warnings(action="ignore"):
        took, found = timed(GaussianMixture(k, n_init=starts, random_state=0).fit, x)
    return took, found.score(x) * len(x)


def compared(case, d, k):
    ours, default, slow = [], [], []
    for seed in range(10):
        x, truth = cases.drawn(case, d, k, N, seed)
        level = [0, cases.log_likelihood(x, *truth)]
        took, found = timed(fit, x, k)
        ours.append(np.subtract([took, cases.log_likelihood(x, *cases.arrays(found))], level))
        default.append(np.subtract(peer(x, k, 1), level))
        if seed < 3:
            slow.append(np.subtract(peer(x, k, 10), level))
    runs = ours, default, slow = [np.array(run) for run in (ours, default, slow)]
    return [
        f"{case.__name__.replace('_', ' ')}, d = {d}, k = {k}",
        *(f"{(r[:, 1] >= 0).sum()}/{len(r)}, {seconds(np.median(r[:, 0]))}" for r in runs),
        f"{(ours[:3, 1] - slow[:, 1]).min():,.2f}",
        f"{(slow[:, 0] / ours[:3, 0]).min():.1f}×",
    ]


def scaled(n, d):
    x, _ = cases.drawn(cases.pancakes, d, 2, n, 0)
    took = timed(fit, x, 2)[0]
    tracemalloc.start()
    fit(x, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (
        f"{n:,}",
        d,
        seconds(took),
        f"{took / (n * d * d) * 1e9:.2f} ns",
        f"{1 + peak / x.nbytes:.2f}×",
    )


def errors(case, d, k):
    def error(n, seed):
        x, truth = cases.drawn(case, d, k, n, seed)
        return cases.parameter_error(cases.arrays(fit(x, k, refine=False)), truth, x)

    found = [np.median([error(n, seed) for seed in range(5)]) for n in (N // 4, N, 4 * N)]
    slope = np.log(found[2] / found[0]) / np.log(16)
    return (
        f"{case.__name__.replace('_', ' ')}, d = {d}, k = {k}",
        *np.round(found, 4),
        f"{slope:.2f}",
    )


def measure():
    fit(cases.drawn(cases.pancakes, 3, 2, 1000, 0)[0], 2)
    sizes = [(N, 25), (N, 50), (N, 100), (N, 200), (4 * N, 50)]
    growth = table(["n", "d", "Time", "Over n·d²", "Memory"], (scaled(*size) for size in sizes))
    consistent = (cases.same_mean, 20, 2), (cases.unequal_pancakes, 10, 3), (cases.generic, 10, 3)
    decay = table(
        ["Case", "n = 25,000", "100,000", "400,000", "Exponent"], (errors(*c) for c in consistent)
    )
    header = ["Case", "momentry: reached, time", "Defaults", "10 starts", "Lead", "Faster"]
    return [
        table(header, (compared(*case) for case in CASES)),
        "Growth, on two pancakes. Memory is the data plus the peak allocated, over the data.",
        growth,
        "The parameter error with `refine=False`, in whitened coordinates (median of 5 seeds).",
        decay,
    ]
