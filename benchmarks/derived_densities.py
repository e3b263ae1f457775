"""Densities from a generator

Each family gives [only its generator](plugins.md). The error is the greatest in the log density
and both log tails, out to the 1e-10 quantiles, over 40 members. A fit's time is a ratio to that
with the family's own formulas.
"""

from functools import partial

import numpy as np

import momentry as mt
from generator_cases import CASES, ex_gaussian, hidden
from measuring import fitted, repeated, seconds, spread, table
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
    return np.max([case.error(values) for values in case.members(MEMBERS)])


def slowdown(name, rows):
    x = mt.distribution(name, TIMED[name]).sample(rows, seed=0)
    own, derived = (repeated(partial(fitted, f, x))[0] for f in (name, hidden(name)))
    print(name, rows, seconds(derived), derived / own, flush=True)
    return derived / own


def sum_of_two():
    rng = np.random.default_rng(0)
    x = rng.normal(1, 1, 10_000) + rng.laplace(0, 2, 10_000)
    return seconds(repeated(partial(fitted, "convolution(gaussian, laplace)", x))[0])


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
    ends = np.array([[own[name] for name in PAIR] for own in (fit.intervals() for fit in fits)])
    held = (ends[..., 0] < list(PAIR.values())) & (list(PAIR.values()) < ends[..., 1])
    warned = np.array([bool(fit.warnings) for fit in fits])
    return held.sum(axis=0).min(), (held | warned[:, None]).sum(axis=0).min()


def rows():
    errors = {name: accuracy(name) for name in CASES}
    yield "Error", len(errors), *spread(errors, "{:.0e}".format)
    for label, size in (("10³ rows", 1000), ("10⁶ rows", 10**6)):
        yield label, len(TIMED), *spread({name: slowdown(name, size) for name in TIMED})


def measure():
    found = table(["Measure", "Families", "Best", "Median", "Worst"], rows())
    (refined, _), (rough, or_warned) = coverage(True), coverage(False)
    return [
        found,
        f"`convolution(gaussian, laplace)` is fitted to 10⁴ rows in {sum_of_two()}. In {SEEDS} "
        "samples of 5,000 values from two ex-Gaussians, the 95% interval of the parameter covered "
        f"least holds the truth in {refined}. With `refine=False` it does in {rough}, and either "
        f"does or warns in {or_warned}.",
    ]
