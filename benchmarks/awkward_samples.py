"""Awkward samples

Random samples, judged by scipy alone; no setting of the search was chosen on their seeds. A fit
fails if it ends more than 1 below the true member or the one estimated from the true labels,
misstates its log-likelihood or a standard error, is refused, or takes over 10 s.
"""

from functools import partial

import numpy as np
from scipy.special import polygamma

import momentry as mt
from awkward_cases import KINDS
from measuring import fitted, processor_time, seconds, table

SEEDS, LIMIT = range(900_000, 900_300), 10
#: The inverse of one row's information about a parameter, where it has a closed form.
VARIANCES = {
    "gaussian": ("mean", lambda mean, variance: variance),
    "gamma": ("shape", lambda shape, scale: 1 / (polygamma(1, shape) - 1 / shape)),
    "exponential": ("scale", lambda scale: scale**2),
    "poisson": ("rate", lambda rate: rate),
    "inverse_gaussian": ("dispersion", lambda mean, dispersion: 2 * dispersion**2),
}


def fault_of(fit, sample, x):
    """What is wrong with the fit to the rows x, or None."""
    weights, parts = zip(*fit.distribution.components, strict=True)
    members = [part.params for part in parts]
    height = sample.log_likelihood(weights, members)
    # scipy's log densities lose digits in proportion to the terms that cancel in them.
    is_count = sample.component in ("poisson", "negative_binomial")
    cancelled = x.max() if is_count else max(member.get("shape", 0) for member in members)
    tolerance = 0.05 + 1e-14 * len(x) * cancelled
    if not (shortfall := sample.target() - height) < 1 + tolerance:
        return f"{shortfall:.1f} short"
    if not abs(height - fit.log_likelihood) < tolerance:
        return "a wrong log-likelihood"
    if sample.spec in VARIANCES:
        name, variance = VARIANCES[sample.spec]
        if not abs(fit.stderr[name] / np.sqrt(variance(**fit.params) / len(x)) - 1) < 0.02:
            return "a wrong standard error"
    return None


def judged(draw, rng):
    """The seconds that a fit takes, and its fault or None."""
    sample = draw(rng)
    x = rng.permutation(np.concatenate(sample.classes))
    try:
        took, fit = processor_time(partial(fitted, sample.spec, x))
    except mt.MomentryError as error:
        return np.nan, str(error)
    return took, "too slow" if took > LIMIT else fault_of(fit, sample, x)


def row(number, kind):
    runs = [judged(KINDS[kind], np.random.default_rng([seed, number])) for seed in SEEDS]
    took, faults = zip(*runs, strict=True)
    print({seed: fault for seed, fault in zip(SEEDS, faults, strict=True) if fault})
    passed = f"{faults.count(None)}/{len(SEEDS)}"
    return kind, passed, seconds(np.nanmedian(took)), seconds(np.nanmax(took))


def measure():
    return [table(["Kind", "Passed", "Median", "Slowest"], (row(*own) for own in enumerate(KINDS)))]
