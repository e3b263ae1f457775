"""Densities from a generator

Each family gives [only its generator](plugins.md). The error is the greatest in the log density
and both log tails, from the 1e-10 quantile to its opposite, over 40 seeded members. The times are
of a whole fit with its warnings, as a multiple of the same fit with the family's own formulas.
"""

from functools import partial

import numpy as np

import momentry as mt
from generator_cases import CASES, ex_gaussian, hidden
from measuring import fastest, fitted, seconds, table
from momentry_families import mixture

MEMBERS, SEEDS = 40, 100
TIMED = {
    "gaussian": {"mean": 3, "variance": 4},
    "gamma": {"shape": 2.5, "scale": 3},
    "exponential": {"scale": 3},
    "inverse_gaussian": {"mean": 2, "dispersion": 0.3},
    "laplace": {"location": 1, "scale": 2},
    "logistic": {"location": 1, "scale": 2},
    "gumbel": {"location": 1, "scale": 2},
    "rayleigh": {"scale": 2},
    "uniform": {"low": 1, "high": 4},
    "poisson": {"rate": 7},
    "negative_binomial": {"size": 3, "odds": 4},
}
PAIR = {"weight_1": 0.4, "mean_1": 400, "sd_1": 40, "scale_1": 120}
PAIR |= {"mean_2": 900, "sd_2": 50, "scale_2": 100}


def accuracy(name):
    case = CASES[name]
    return name, f"{np.max([case.error(values) for values in case.members(MEMBERS)]):.0e}"


def slowdown(name, rows):
    x = mt.distribution(name, TIMED[name]).sample(rows, seed=0)
    own, derived = (fastest(partial(fitted, f, x), 3)[0] for f in (name, hidden(name)))
    return f"{derived / own:.1f} ({seconds(derived)})"


def sum_of_two():
    rng = np.random.default_rng(0)
    x = rng.normal(1, 1, 10_000) + rng.laplace(0, 2, 10_000)
    return seconds(fastest(partial(fitted, "convolution(gaussian, laplace)", x), 3)[0])


def pair(seed):
    rng = np.random.default_rng(seed)
    first = rng.random(5000) < PAIR["weight_1"]
    mean, sd, scale = (
        np.where(first, PAIR[f"{name}_1"], PAIR[f"{name}_2"]) for name in ("mean", "sd", "scale")
    )
    return rng.normal(mean, sd) + rng.exponential(scale)


def coverage(refine):
    family = mixture(ex_gaussian, k=2)
    fits = [mt.fit(family, pair(seed), refine=refine) for seed in range(SEEDS)]
    ends = np.array([[fit.intervals()[name] for name in PAIR] for fit in fits])
    held = (ends[..., 0] < list(PAIR.values())) & (list(PAIR.values()) < ends[..., 1])
    warned = np.array([bool(fit.warnings) for fit in fits])
    rates = held.sum(axis=0), (held | warned[:, None]).sum(axis=0)
    return f"`refine={refine}`", *(f"{r.min()} to {r.max()}" for r in rates), warned.sum()


def measure():
    times = ((f"`{name}`", slowdown(name, 1000), slowdown(name, 10**6)) for name in TIMED)
    return [
        table(["Family", "Error"], map(accuracy, CASES)),
        table(["Family", "10³ rows", "10⁶ rows"], times),
        f"`convolution(gaussian, laplace)` is fitted to 10⁴ rows in {sum_of_two()}.",
        f"Of {SEEDS} samples of 5,000 values from two ex-Gaussians, how many had the truth in the "
        "95% interval, for the parameter covered least and the one covered most:",
        table(["Fit", "Covered", "Covered or warned", "Warned"], map(coverage, (True, False))),
    ]
