"""`to_scipy` for the families that scipy lacks."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import momentry as mt

OWN = mt.define(
    "own", {"s": mt.positive}, support=mt.Interval(0), logpdf=lambda x, s: -x / s - np.log(s)
)
#: Each member, and as a weighted sum of scipy's own distributions.
MEMBERS = {
    "mixture(gaussian, k=2)": (
        {"weight_1": 0.98, "mean_1": 0, "variance_1": 1, "mean_2": 500, "variance_2": 0.01},
        [(0.98, stats.norm()), (0.02, stats.norm(500, 0.1))],
    ),
    "mixture(poisson, k=2)": (
        {"weight_1": 0.7, "rate_1": 2, "rate_2": 3000},
        [(0.7, stats.poisson(2)), (0.3, stats.poisson(3000))],
    ),
    "mixture(point(at=0), lognormal)": (
        {"weight_1": 0.3, "mu_2": 1, "sigma_2": 0.5},
        [(0.3, stats.bernoulli(0)), (0.7, stats.lognorm(0.5, scale=np.e))],
    ),
    "generalized_gamma": ({"mu": 0, "sigma": 0.5, "q": 1}, [(1, stats.weibull_min(2))]),
    "shifted(gamma)": ({"shape": 2, "scale": 3, "shift": -1}, [(1, stats.gamma(2, -1, 3))]),
    "affine(student_t, scale=2, shift=1)": (
        {"df": 9, "location": 0, "scale": 1},
        [(1, stats.t(9, 1, 2))],
    ),
    "convolution(poisson, poisson)": ({"rate_1": 1, "rate_2": 2}, [(1, stats.poisson(3))]),
    OWN: ({"s": 1e-6}, [(1, stats.expon(scale=1e-6))]),
}


@pytest.mark.parametrize("spec", MEMBERS, ids=str)
def test_it_serves_wherever_a_frozen_distribution_does(spec):
    params, parts = MEMBERS[spec]
    frozen = pickle.loads(pickle.dumps(mt.distribution(spec, params).to_scipy()))
    m1, m2, m3, m4 = (sum(w * own.moment(n) for w, own in parts) for n in (1, 2, 3, 4))
    variance, fourth = m2 - m1**2, m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
    shape = (m3 - 3 * m1 * variance - m1**3) / variance**1.5, fourth / variance**2 - 3
    assert frozen.stats() == approx((m1, variance), rel=1e-6, abs=0)
    assert frozen.stats("sk") == approx(shape, rel=1e-6, abs=1e-7)
    assert frozen.expect(lambda x: x**2) == approx(m2, rel=1e-7, abs=0)

    x = frozen.rvs(size=300, random_state=1)
    assert np.array_equal(x, frozen.rvs(size=300, random_state=1)) and np.isscalar(frozen.rvs())
    assert frozen.rvs((2, 3), np.random.default_rng(0)).shape == (2, 3)
    assert frozen.cdf(x) == approx(sum(w * own.cdf(x) for w, own in parts))
    assert frozen.sf(x) == approx(sum(w * own.sf(x) for w, own in parts))
    assert stats.probplot(x, dist=frozen)[1][2] > 0.75
    cut = frozen.ppf(0.6)
    assert frozen.expect(lambda _: 1, ub=cut) == approx(frozen.cdf(cut))
    if not mt.family(spec).support[0].has_atoms:
        assert stats.kstest(x, frozen.cdf).pvalue > 1e-3
        above = frozen.expect(lb=cut, conditional=True)
        assert above == approx(mt.distribution(spec, params).tail_mean(0.6), rel=1e-7, abs=0)


def test_counts_are_discrete():
    frozen = mt.distribution("hurdle(poisson)", {"rate": 2, "zero": 0.25}).to_scipy()
    assert frozen.pmf([-1, 0, 0.5]) == approx([0, 0.25, 0]) and frozen.rvs(3).dtype == np.int64


def test_a_point():
    frozen = mt.distribution("point", {"at": 2.5}).to_scipy()
    assert (frozen.cdf(2.5), frozen.cdf(2.4), frozen.ppf(0.3), frozen.var()) == (1, 0, 2.5, 0)
    assert frozen.expect(np.square) == approx(6.25)


def test_moments_that_do_not_exist():
    params = {"weight_1": 0.5, "shape_1": 3.5, "scale_1": 1, "shape_2": 9, "scale_2": 1}
    skew, excess = mt.distribution("mixture(lomax, k=2)", params).to_scipy().stats("sk")
    assert 0 < skew < excess == np.inf


def test_the_poisson_limit_keeps_its_mean():
    member = mt.distribution("negative_binomial", {"size": 3e15, "odds": 1e-15})
    assert member.to_scipy().pmf(2) == approx(stats.poisson.pmf(2, 3))


def test_a_mixture_in_several_columns_is_refused():
    x = np.random.default_rng(0).normal(size=(60, 2)) + 9 * (np.arange(60) % 2)[:, None]
    with pytest.raises(mt.FamilyError, match="convert its components"):
        mt.fit("mixture(gaussian, k=2)", x).to_scipy()
