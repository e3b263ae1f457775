"""High dimensions

The cases of `tests/gaussian_cases.py`: 10⁵ rows, rotated, with column scales from 0.01 to 100. A
cell has the seeds on which a fit is at least as likely as the truth, and its median time. The peer
is scikit-learn's `GaussianMixture`. It gets fewer seeds, and 10 starts only up to 20 columns, as
they take up to minutes beyond.
"""

import warnings
from functools import partial

import numpy as np
from sklearn.mixture import GaussianMixture

import gaussian_cases as cases
from measuring import fitted, peak_memory, processor_time, seconds, table

ROWS = 100_000
#: The case, its columns and components, and the seeds: ours, and the peer's with 1 and 10 starts.
CASES = [
    (cases.same_mean, 20, 2, (10, 5, 2)),
    (cases.pancakes, 10, 3, (10, 5, 2)),
    (cases.pancakes, 50, 2, (10, 3, 0)),
    (cases.unequal_pancakes, 50, 3, (10, 3, 0)),
    (cases.generic, 10, 5, (10, 5, 1)),
    (cases.generic, 100, 5, (3, 2, 0)),
]


def fit(x, k, **options):
    return fitted(f"mixture(gaussian, k={k})", x, **options)


def ours(x, k):
    took, found = processor_time(partial(fit, x, k))
    return took, cases.log_likelihood(x, *cases.arrays(found))


def theirs(x, k, starts):
    peer = GaussianMixture(k, n_init=starts, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return processor_time(partial(peer.fit, x))[0], peer.score(x) * len(x)


def compared(case, d, k, seeds):
    methods, runs = (ours, partial(theirs, starts=1), partial(theirs, starts=10)), ([], [], [])
    for seed in range(max(seeds)):
        x, truth = cases.drawn(case, d, k, ROWS, seed)
        level = cases.log_likelihood(x, *truth)
        for method, count, own in zip(methods, seeds, runs, strict=True):
            if seed < count:
                took, height = method(x, k)
                own.append((took, height >= level))
    return case.__name__.replace("_", " "), d, k, *map(tally, runs)


def tally(runs):
    if not runs:
        return ""
    took, reached = zip(*runs, strict=True)
    return f"{sum(reached)}/{len(runs)}, {seconds(np.median(took))}"


def cost(d, rows):
    """The time, and the memory with the data as a multiple of theirs."""
    x = cases.drawn(cases.pancakes, d, 2, rows, 0)[0]
    work = partial(fit, x, 2)
    return seconds(processor_time(work)[0]), 1 + peak_memory(work) / x.nbytes


def exponent(case, d, k):
    """That of the error of the moment estimate in the number of rows."""

    def error(rows, seed):
        x, truth = cases.drawn(case, d, k, rows, seed)
        return cases.parameter_error(cases.arrays(fit(x, k, refine=False)), truth, x)

    few, many = (np.median([error(n, seed) for seed in range(3)]) for n in (ROWS // 4, 4 * ROWS))
    return f"{np.log(many / few) / np.log(16):.2f}"


def measure():
    fit(cases.drawn(cases.pancakes, 3, 2, 1000, 0)[0], 2)
    header = ["Case", "Columns", "k", "momentry", "1 start", "10 starts"]
    found = table(header, (compared(*case) for case in CASES))
    (wide, long), memory = zip(cost(200, ROWS), cost(50, 4 * ROWS), strict=True)
    return [
        found,
        f"Two pancakes take {wide} in 200 columns, and {long} on 4·10⁵ rows of 50, in at most "
        f"{max(memory):.1f} times the data's memory. With `refine=False`, the median error of 3 "
        f"seeds goes as n to the {exponent(cases.same_mean, 20, 2)} for equal means, and "
        f"{exponent(cases.generic, 10, 3)} for a generic case.",
    ]
