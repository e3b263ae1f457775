"""What `select` chooses

Plain `select` on seeded samples. The first table gives how often the true model comes first. The
second gives how often the 95% interval of the 5% quantile holds the truth, on 20 values: that of
the winner alone, and that averaged over the models.
"""

import numpy as np
from scipy import stats

import momentry as mt
from measuring import table

SAMPLES = 200
#: For each case, its sample and whether a winner is the true model.
TRUTHS = {
    "Two Gaussians 4 deviations apart, 200 rows": (
        lambda rng: rng.normal(size=200) + 4 * (rng.random(200) < 0.6),
        lambda family: len(family.components) == 2,
    ),
    "Uniform on (0, 1), 200 rows": (
        lambda rng: rng.random(200),
        lambda family: family == mt.family("uniform"),
    ),
    "Negative binomial counts of size 2 and mean 4.7, 200 rows": (
        lambda rng: rng.negative_binomial(2, 0.3, 200),
        lambda family: family == mt.family("negative_binomial"),
    ),
}
SKEWED = {
    "Gamma of shape 2": stats.gamma(2),
    "Log-normal of σ = 1": stats.lognorm(1),
    "Weibull of shape 1.5": stats.weibull_min(1.5),
}


def generators(case):
    return (np.random.default_rng([len(case), i]) for i in range(SAMPLES))


def power(case):
    draw, is_true = TRUTHS[case]
    found = [is_true(mt.select(None, draw(rng))[0].family) for rng in generators(case)]
    return case, f"{np.mean(found):.1%}"


def coverage(case):
    truth, covered = SKEWED[case], []
    for rng in generators(case):
        ranking = mt.select(None, truth.rvs(20, random_state=rng))
        found = ranking[0].quantile(0.05), ranking.quantile(0.05)
        covered.append([own.low <= truth.ppf(0.05) <= own.high for own in found])
    return case, *(f"{share:.1%}" for share in np.mean(covered, axis=0))


def measure():
    return [
        table([f"{SAMPLES} samples of", "Chosen"], map(power, TRUTHS)),
        table([f"{SAMPLES} samples of", "The winner's", "Averaged"], map(coverage, SKEWED)),
    ]
