"""Families with constants, fractions, transforms or no moments: fits and selection."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import momentry as mt

PEERS = {
    "beta": (stats.beta(2, 5), {"floc": 0, "fscale": 1}),
    "gumbel": (stats.gumbel_r(3, 2), {}),
    "logistic": (stats.logistic(3, 2), {}),
    "loglogistic": (stats.fisk(3, scale=2), {"floc": 0}),
    "lognormal": (stats.lognorm(1.2, scale=5), {"floc": 0}),
    "lomax": (stats.lomax(1.5, scale=2), {"floc": 0}),
    "pareto": (stats.pareto(2, scale=3), {"floc": 0}),
    "rayleigh": (stats.rayleigh(scale=2), {"floc": 0}),
    "student_t": (stats.t(2, 5, 3), {}),
    "weibull": (stats.weibull_min(0.7, scale=2), {"floc": 0}),
}


@pytest.mark.parametrize("n", [30, 3000])
@pytest.mark.parametrize("spec", PEERS)
def test_a_fit_reaches_scipys_in_any_units(spec, n):
    truth, fixed = PEERS[spec]
    x = truth.rvs(n, random_state=n)
    theirs = truth.dist.logpdf(x, *truth.dist.fit(x, **fixed)).sum()
    fit = mt.fit(spec, x)
    assert fit.log_likelihood > theirs - 1e-6
    assert fit.log_likelihood == approx(fit.to_scipy().logpdf(x).sum())
    for unit in () if spec == "beta" else (1e-12, 1e15):
        other = mt.fit(spec, unit * x).log_likelihood + n * np.log(unit)
        assert other == approx(fit.log_likelihood, abs=1e-3)


@pytest.mark.parametrize("spec", PEERS)
def test_a_mixture_beats_its_truth(spec):
    truth = PEERS[spec][0]
    other = (
        stats.beta(30, 3)
        if spec == "beta"
        else truth.dist(*truth.args[: truth.dist.numargs], scale=200)
    )
    x = np.append(truth.rvs(200, random_state=1), other.rvs(200, random_state=2))
    fit = mt.fit(f"mixture({spec}, k=2)", x)
    assert fit.log_likelihood > np.log((truth.pdf(x) + other.pdf(x)) / 2).sum()


@pytest.mark.parametrize("spec", ["weibull", "lognormal", "student_t", "beta"])
def test_select_finds_the_family(spec):
    x = PEERS[spec][0].rvs(3000, random_state=3)
    assert repr(mt.select(None, x, k=1)[0].family) == spec


def test_a_compound_of_a_family_with_irrational_moments():
    member = mt.distribution("compound(poisson, rayleigh)", {"rate_1": 3, "scale_2": 2})
    size = stats.rayleigh(scale=2)
    assert (member.mean, member.variance) == approx((3 * size.mean(), 3 * size.moment(2)))
