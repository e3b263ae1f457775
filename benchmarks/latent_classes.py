"""Latent classes

`mixture(product(categorical), k)` with its standard errors, beside poLCA without them. Profiles are
drawn from a Dirichlet distribution, whose greater concentration α makes the classes more alike.
poLCA gets 10 starts, or 2 where each takes many seconds. "Lead" is our log-likelihood less its.
"""

from functools import partial

import numpy as np
import pandas as pd

from measuring import ABSENT, HAS_R, fitted, repeated, seconds, table, time_in_r, times

#: Rows, items, levels, classes, the concentration, and the share of cells that are missing.
CASES = [
    (5000, 100, 5, 5, 1, 0),
    (5000, 100, 5, 5, 20, 0),
    (5000, 100, 5, 5, 5, 0.2),
    (20_000, 12, 3, 6, 1, 0),
    (100, 6, 2, 2, 1, 0),
]


def answers(rows, items, levels, k, concentration, missing, seed=0):
    rng = np.random.default_rng(seed)
    profiles = rng.dirichlet(np.full(levels, float(concentration)), (k, items))
    classes = rng.choice(k, rows, p=rng.dirichlet(np.full(k, 4.0)))
    cells = 1 + (rng.random((rows, items, 1)) > profiles[classes].cumsum(axis=2)).sum(axis=2)
    frame = pd.DataFrame(cells, columns=[f"item{j}" for j in range(items)])
    return frame.mask(rng.random(cells.shape) < missing)


def compared(case):
    (rows, items, levels, k, concentration, missing), frame = case, answers(*case)
    spec, starts = f"mixture(product(categorical), k={k})", 10 if concentration == 1 else 2
    ours, fit = repeated(partial(fitted, spec, frame, missing="keep"))
    theirs, level = time_in_r("restarts", frame, k=k, starts=starts)
    data = f"{rows:,}×{items}×{levels}" + f", {missing:.0%} missing" * bool(missing)
    lead = f"{fit.log_likelihood - level:z,.2f}"
    return data, k, concentration, starts, seconds(ours), times(ours / theirs), lead


def measure():
    if not HAS_R:
        return [ABSENT]
    header = ["Rows×items×levels", "k", "α", "Starts", "Time", "Ratio", "Lead"]
    return [table(header, map(compared, CASES))]
