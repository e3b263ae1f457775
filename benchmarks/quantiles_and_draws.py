"""Quantiles and draws

`ppf` and `sample` as a ratio to scipy's frozen `ppf` and `rvs`, over 32 members of the families
that both have. Two that scipy inverts one level at a time get 20 and 200 levels for 10⁵. Whole
numbers are read from a list once enough has been asked; until then, one level takes a few
milliseconds.
"""

from functools import partial

import numpy as np

import momentry as mt
from measuring import processor_time, spread, table

MEMBERS = [
    ("beta", {"alpha": 2.5, "beta": 4}),
    ("burr", {"shape": 2, "power": 3, "scale": 5}),
    ("chi_squared", {"df": 5}),
    ("exponential", {"scale": 2}),
    ("gamma", {"shape": 2.5, "scale": 3}),
    ("gaussian", {"mean": 1, "variance": 4}),
    ("generalized_pareto", {"scale": 2, "shape": 0.3}),
    ("gev", {"location": 1, "scale": 2, "shape": 0.2}),
    ("gompertz", {"shape": 0.1, "rate": 0.01}),
    ("gumbel", {"location": 1, "scale": 2}),
    ("inverse_gaussian", {"mean": 2, "dispersion": 0.3}),
    ("laplace", {"location": 1, "scale": 2}),
    ("logistic", {"location": 1, "scale": 2}),
    ("loglogistic", {"shape": 3, "scale": 2}),
    ("lognormal", {"mu": 1, "sigma": 0.5}),
    ("lomax", {"shape": 3, "scale": 2}),
    ("normal_inverse_gaussian", {"alpha": 2, "beta": 0.5, "location": 0, "scale": 1}),
    ("pareto", {"shape": 3, "minimum": 2}),
    ("rayleigh", {"scale": 2}),
    ("skew_normal", {"location": 1, "scale": 2, "slant": 3}),
    ("student_t", {"df": 4.5, "location": 1, "scale": 2}),
    ("uniform", {"low": 1, "high": 3}),
    ("weibull", {"shape": 1.7, "scale": 40}),
    ('scipy("nakagami")', {"nu": 2, "loc": 0, "scale": 1}),
    ("bernoulli", {"p": 0.3}),
    ("beta_binomial", {"trials": 30, "alpha": 2, "beta": 3}),
    ("binomial", {"trials": 30, "p": 0.3}),
    ("categorical(levels=3)", {"probabilities": [0.2, 0.5, 0.3]}),
    ("geometric", {"odds": 4}),
    ("negative_binomial", {"size": 2.5, "odds": 4}),
    ("poisson", {"rate": 7}),
    ("poisson", {"rate": 1e6}),
]
#: scipy searches for these quantiles one at a time, so they are timed on fewer levels.
ONE_AT_A_TIME = {"normal_inverse_gaussian": 20, "beta_binomial": 200}
MANY = 100_000


def ratio(ours, theirs, repeats):
    return processor_time(ours, repeats)[0] / processor_time(theirs, repeats)[0]


def ratios(spec, params):
    member, rng = mt.distribution(spec, params), np.random.default_rng(0)
    peer, levels = member.to_scipy(), rng.random(ONE_AT_A_TIME.get(spec, MANY))
    return (
        ratio(partial(member.ppf, 0.9), partial(peer.ppf, 0.9), 40),
        ratio(partial(member.ppf, levels), partial(peer.ppf, levels), 2),
        ratio(partial(member.sample, 1, rng), partial(peer.rvs, 1, rng), 40),
        ratio(partial(member.sample, MANY, rng), partial(peer.rvs, MANY, rng), 3),
    )


def measure():
    found = {}
    for spec, params in MEMBERS:
        name = f"`{spec}`" + (f" at {params['rate']:,.0f}" if spec == "poisson" else "")
        found[name] = ratios(spec, params)
        print(name, np.round(found[name], 3), flush=True)
    rows = (
        (work, *spread({name: own[i] for name, own in found.items()}))
        for i, work in enumerate(["One level", "10⁵ levels", "One draw", "10⁵ draws"])
    )
    return [table(["Work", "Best", "Median", "Worst"], rows)]
