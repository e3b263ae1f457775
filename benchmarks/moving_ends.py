"""Ends that move

How often the default 95% intervals held the truth, in 200 seeded samples: the least share among the
three parameters, and that of one quantile. A share near 95% has a standard error of 1.5 points.
"""

import numpy as np

import momentry as mt
from measuring import table

SAMPLES = 200
CASES = [
    *(("gev", {"location": 10, "scale": 2, "shape": s}, 40, 0.99) for s in (-0.3, 0, 0.4)),
    *(("shifted(weibull)", {"shape": s, "scale": 2, "shift": 10}, 50, 0.1) for s in (0.8, 1.5, 3)),
]


def row(spec, truth, n, level):
    member, rng, held = mt.distribution(spec, truth), np.random.default_rng(0), []
    for _ in range(SAMPLES):
        fit = mt.fit(spec, member.sample(n, rng))
        pairs = [(truth[name], ends) for name, ends in fit.intervals().items()]
        pairs.append((member.ppf(level), fit.quantile(level)[1:]))
        held.append([low <= value <= high for value, (low, high) in pairs])
    *parameters, quantile = np.mean(held, axis=0)
    return f"`{spec}`", truth["shape"], n, f"{min(parameters):.1%}", level, f"{quantile:.1%}"


def measure():
    headings = ["Family", "Shape", "Rows", "Parameters", "Level", "Its quantile"]
    return [table(headings, (map(str, row(*case)) for case in CASES))]
