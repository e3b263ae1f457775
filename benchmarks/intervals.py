"""Intervals and selection

Each row has 500 seeded samples of 2,000 values, drawn by numpy. It shows how often the 95%
interval held the truth, for the parameter covered least and the one covered most.
"""

import numpy as np

import momentry as mt
from measuring import table

N = 2000
STUDIES = [
    ("gamma", {"shape": 3, "scale": 5}, lambda rng: rng.gamma(3, 5, N)),
    ("negative_binomial", {"size": 4, "odds": 1.5}, lambda rng: rng.negative_binomial(4, 0.4, N)),
    (
        "mixture(poisson, k=2)",
        {"weight_1": 0.4, "rate_1": 2, "rate_2": 7},
        lambda rng: rng.poisson(np.where(rng.random(N) < 0.4, 2, 7)),
    ),
    (
        "mixture(gaussian, k=2)",
        {"weight_1": 0.4, "mean_1": 0, "variance_1": 1, "mean_2": 4, "variance_2": 2.25},
        lambda rng: np.where(rng.random(N) < 0.4, rng.normal(0, 1, N), rng.normal(4, 1.5, N)),
    ),
]
#: Neighbouring components lie about six standard deviations apart.
SEPARATED = {
    "mixture(gaussian)": lambda rng, labels: rng.normal(6 * labels, 1 + 0.1 * labels),
    "mixture(poisson)": lambda rng, labels: rng.poisson((1.5 + 3 * labels) ** 2),
}


def covered(spec, truth, draw, refine):
    rng = np.random.default_rng(0)
    found = (mt.fit(spec, draw(rng), refine=refine).intervals() for _ in range(500))
    rates = np.mean([[i[p][0] < x < i[p][1] for p, x in truth.items()] for i in found], axis=0)
    return f"{rates.min():.1%} to {rates.max():.1%}"


def chosen(spec, k):
    def size(rng):
        x = SEPARATED[spec](rng, rng.choice(k, 600, p=rng.dirichlet(np.full(k, 10.0))))
        return len(mt.select(spec, x, k=range(1, 6))[0].family.components)

    return f"{sum(size(np.random.default_rng([k, seed])) == k for seed in range(20))}/20"


def measure():
    studies = ((f"`{s[0]}`", covered(*s, True), covered(*s, False)) for s in STUDIES)
    choices = ((f"`{spec}`", *(chosen(spec, k) for k in range(1, 5))) for spec in SEPARATED)
    return [
        table(["Family", "Refined", "`refine=False`"], studies),
        "How often `select` found the true k among 1 to 5, in 600 values from separate components:",
        table(["Family", "k = 1", "2", "3", "4"], choices),
    ]
