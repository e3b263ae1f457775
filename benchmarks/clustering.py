"""Clustering

`select` over all covariance structures and sizes, beside `Mclust`. In one column it also tries
every other family that suits. A BIC below mclust's is a better model. The first call in a process
takes a second or more longer, which is left out.
"""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

import momentry as mt
from gaussian_cases import incomplete_mixture, terms_of_cells_seen
from measuring import (
    ABSENT,
    HAS_R,
    fitted,
    listed,
    processor_time,
    reference,
    repeated,
    seconds,
    table,
    time_in_r,
    times,
)
from shared_files import SHARED


def model_of(fit):
    return fit.family.structure.code if fit.family.structure else "VVV", len(fit.family.components)


def below_nested(fits):
    """How many regular fits of a ranking end below one that is nested in them."""
    levels = {model_of(fit): fit.log_likelihood for fit in fits if not fit.collapsed}
    rank = "IEV".index
    return sum(
        any(
            size == k and other > level + 0.01
            for (inner, size), other in levels.items()
            if all(rank(a) <= rank(b) for a, b in zip(inner, code, strict=True))
        )
        for (code, k), level in levels.items()
    )


def ranked(data, most):
    fits = mt.select(None, data, k=range(1, most + 1))
    assert fits[0].warnings is not None
    return fits


def beside_mclust(cases):
    # The first ranking in a process compiles the families' formulas.
    ranked(pd.read_csv(SHARED / "data" / cases[0]["data"]), 2)
    rows, ratios, below = [], [], 0
    for case in cases:
        data, most = pd.read_csv(SHARED / "data" / case["data"]), case["select"][1]
        ours, fits = repeated(partial(ranked, data, most))
        ratios.append(ours / time_in_r("ranking", data, k=most)[0])
        if data.shape[1] > 1:
            below += below_nested(fits)
        name = f"`{case['data'].removesuffix('.csv')}`, {len(data):,}×{data.shape[1]}"
        gap = f"{fits[0].bic - case['bic']:z.2f}" + " (collapsed)" * fits[0].collapsed
        rows.append((name, gap, seconds(ours), times(ratios[-1])))
    return [
        table(["Data", "BIC less mclust's", "Time", "Ratio"], rows),
        f"The median ratio is {times(np.median(ratios))}, and {below} regular fits end below one "
        "nested in them.",
    ]


def aligned():
    """Within a class a column's standard deviation is about 1, and between the means the gap."""
    ratios, leads = {}, []
    sizes = (2, 1), (5, 0.25), (10, 1), (10, 0.3)
    for kind, (k, gap) in product(("diag", "spherical"), sizes):
        rng = np.random.default_rng(k)
        labels = rng.choice(k, 100_000, p=rng.dirichlet([5] * k))
        sd = np.exp(rng.normal(0, 0.3, (k, 50 if kind == "diag" else 1)))
        x = rng.normal(0, gap, (k, 50))[labels] + sd[labels] * rng.normal(size=(100_000, 50))
        ours, fit = repeated(partial(fitted, f"mixture(gaussian, k={k}, structure={kind})", x))
        peer = GaussianMixture(k, covariance_type=kind, random_state=0)
        name = f"{k} {kind}" + " that overlap" * (gap < 1)
        ratios[name] = ours / repeated(partial(peer.fit, x))[0]
        leads.append(fit.log_likelihood - peer.score(x) * len(x))
        print(name, seconds(ours), ratios[name], leads[-1], flush=True)
    return (
        f"In {len(ratios)} cases of 2 to 10 diagonal or spherical Gaussians on 10⁵×50, the median "
        f"ratio to one start of scikit-learn is {times(np.median(list(ratios.values())))}, and our "
        f"log-likelihood leads by at least {min(leads):z.2f}. We are slower on: "
        f"{listed({name: ratio for name, ratio in ratios.items() if ratio > 1})}."
    )


def incomplete():
    shapes, took, reached = (
        [(300, 2, 2, 2), (1000, 5, 3, 2), (1000, 3, 4, 1), (2000, 10, 3, 1)],
        [],
        0,
    )
    for (rows, dim, k, gap), seed in product(shapes, range(10)):
        x, truth = incomplete_mixture(seed, rows, dim, k, gap)
        spent, fit = processor_time(partial(fitted, f"mixture(gaussian, k={k})", x, missing="keep"))
        level = logsumexp(terms_of_cells_seen(x, *truth), axis=0).sum()
        reached += fit.log_likelihood >= level and not fit.collapsed
        took.append(spent)
    return (
        f"With a fifth of the cells missing, on 300×2 to 2,000×10, {reached} of {len(took)} fits "
        f"are regular and as likely as the truth, in a median of {seconds(np.median(took))}."
    )


def measure():
    if (cases := reference("data/peers.json")) is None or not HAS_R:
        return [ABSENT, aligned(), incomplete()]
    cases = [case for case in cases if case["topic"] == "structures" and "select" in case]
    return [*beside_mclust(cases), aligned(), incomplete()]
