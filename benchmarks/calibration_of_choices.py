"""What `select` chooses

How often plain `select` puts the true model first, in 100 samples of 200 rows. Then, in 200 samples
of 20 values, how often the 95% interval of the 5% quantile holds the truth: the winner's own, and
that averaged over the models.
"""

from itertools import product

import numpy as np
from scipy import stats

import momentry as mt
from measuring import table

CHOICES, INTERVALS = 100, 200
#: For each case, its sample and whether a winner is the true model.
TRUTHS = {
    "Two Gaussians 4 deviations apart": (
        lambda rng: rng.normal(size=200) + 4 * (rng.random(200) < 0.6),
        lambda family: len(family.components) == 2,
    ),
    "Uniform": (
        lambda rng: rng.random(200),
        lambda family: family == mt.family("uniform"),
    ),
    "Negative binomial of size 2": (
        lambda rng: rng.negative_binomial(2, 0.3, 200),
        lambda family: family == mt.family("negative_binomial"),
    ),
}
SKEWED = {
    "Gamma of shape 2": stats.gamma(2),
    "Log-normal of σ = 1": stats.lognorm(1),
    "Weibull of shape 1.5": stats.weibull_min(1.5),
}
#: Neighbouring components lie about six standard deviations apart.
SEPARATED = {
    "mixture(gaussian)": lambda rng, labels: rng.normal(6 * labels, 1 + 0.1 * labels),
    "mixture(poisson)": lambda rng, labels: rng.poisson((1.5 + 3 * labels) ** 2),
}


def generators(case, count):
    return (np.random.default_rng([len(case), i]) for i in range(count))


def power(case):
    draw, is_true = TRUTHS[case]
    found = [is_true(mt.select(None, draw(rng))[0].family) for rng in generators(case, CHOICES)]
    return case, f"{np.mean(found):.0%}"


def coverage(case):
    truth, covered = SKEWED[case], []
    for rng in generators(case, INTERVALS):
        ranking = mt.select(None, truth.rvs(20, random_state=rng))
        found = ranking[0].quantile(0.05), ranking.quantile(0.05)
        covered.append([own.low <= truth.ppf(0.05) <= own.high for own in found])
    return case, *(f"{share:.1%}" for share in np.mean(covered, axis=0))


def finds_size(spec, k, seed):
    rng = np.random.default_rng([k, seed])
    x = SEPARATED[spec](rng, rng.choice(k, 600, p=rng.dirichlet(np.full(k, 10.0))))
    return len(mt.select(spec, x, k=range(1, 6))[0].family.components) == k


def measure():
    sizes = [finds_size(*case) for case in product(SEPARATED, range(1, 5), range(10))]
    return [
        table(["Truth", "Chosen"], map(power, TRUTHS)),
        table(["Truth", "The winner's", "Averaged"], map(coverage, SKEWED)),
        "On 600 values from 1 to 4 separate Gaussians or Poissons, it finds the true k in "
        f"{sum(sizes)} of {len(sizes)} samples.",
    ]
