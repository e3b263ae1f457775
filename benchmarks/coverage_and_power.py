"""Coverage and power

How often a default 95% interval held the truth, in 300 seeded samples: that of a parameter, with
Wald's beside it, and that of `fit.quantile(0.1)`. A share near 95% has a standard error of 1.3
points. Then how often the p-value of [`fit.goodness`](fitting.md#tests-of-fit) was below 0.05, in
1,000 samples. For a true family that should be 5%, with a standard error of 0.7 points. A missing
interval is a miss, and a sample with no test is left out.
"""

import numpy as np

import momentry as mt
from coverage_cases import CASES
from goodness_cases import TRUE, WRONG
from measuring import table


def fits(family, draw, seed, count):
    for i in range(count):
        sample = draw(np.random.default_rng([seed, i]))
        yield mt.fit(family, **(sample if isinstance(sample, dict) else {"data": sample}))


def coverage(title, family, draw, number, truth, quantile):
    name, _, index = number.rstrip("]").partition("[")
    place, hits = tuple(int(i) for i in index.split(",") if i), []
    for fit in fits(family, draw, 2026, 300):
        ends = (np.array(fit.intervals(method=own)[name])[:, *place] for own in (None, "wald"))
        hits.append([low <= truth <= high for low, high in ends])
        if quantile is not None:
            _, low, high = fit.quantile(0.1)
            hits[-1].append(low <= quantile <= high)
    shares = [*(f"{share:.1%}" for share in np.mean(hits, axis=0)), ""]
    return title, f"`{family}`", f"`{number}` covered", *shares[:3]


def rejections(title, family, draw):
    p = np.array([test.p_value for fit in fits(family, draw, 23, 1000) for test in fit.goodness])
    counted = f"{'true' if title in TRUE else 'wrong'} family rejected"
    return title, f"`{family}`", counted, f"{np.mean(p < 0.05):.1%}", "", ""


def rows():
    yield from (coverage(title, *case) for title, case in CASES.items())
    yield from (rejections(title, *case) for title, case in (TRUE | WRONG).items())


def measure():
    return [table(["Data", "Family", "Counted", "Share", "Wald's", "Quantile"], rows())]
