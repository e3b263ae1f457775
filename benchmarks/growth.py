"""Growth in high dimensions

The cases are those of the section above. Memory is the data plus the peak allocated during the
fit, over the data. The parameter error is that of `refine=False`, in whitened coordinates, and the
median of 5 seeds; an exponent of −0.5 is the rate 1/√n.
"""

import tracemalloc

import numpy as np

import gaussian_cases as cases
from high_dimensions import N, fit, label
from measuring import seconds, table, timed


def scaled(case, d, k, n):
    x, _ = cases.drawn(case, d, k, n, 0)
    took = timed(fit, x, k)[0]
    tracemalloc.start()
    fit(x, k)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    unit, memory = took / (n * d * d) * 1e9, 1 + peak / x.nbytes
    return label(case, d, k), f"{n:,}", seconds(took), f"{unit:.2f} ns", f"{memory:.2f}×"


def errors(case, d, k):
    def error(n, seed):
        x, truth = cases.drawn(case, d, k, n, seed)
        return cases.parameter_error(cases.arrays(fit(x, k, refine=False)), truth, x)

    found = [np.median([error(n, seed) for seed in range(5)]) for n in (N // 4, N, 4 * N)]
    return label(case, d, k), *np.round(found, 4), f"{np.log(found[2] / found[0]) / np.log(16):.2f}"


def measure():
    fit(cases.drawn(cases.pancakes, 3, 2, 1000, 0)[0], 2)
    sizes = [(cases.pancakes, d, 2, N) for d in (10, 25, 50, 100, 200)]
    sizes += [(cases.pancakes, 50, 2, 4 * N), (cases.same_mean, 20, 2, N)]
    sizes += [(cases.generic, d, 3, N) for d in (10, 100)]
    consistent = (cases.same_mean, 20, 2), (cases.unequal_pancakes, 10, 3), (cases.generic, 10, 3)
    return [
        table(["Case", "n", "Time", "Over n·d²", "Memory"], (scaled(*size) for size in sizes)),
        table(
            ["Case", "Error at n = 25,000", "100,000", "400,000", "Exponent"],
            (errors(*case) for case in consistent),
        ),
    ]
