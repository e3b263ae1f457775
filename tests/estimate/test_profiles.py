"""Profile intervals, against closed forms and scipy's optimisers."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import momentry as mt
from momentry.estimate import effort
from momentry.estimate.inference import profile

RNG = np.random.default_rng(0)


def fall(level):
    return stats.chi2.ppf(level, 1) / 2


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("level", [0.5, 0.99])
def test_a_gaussian_mean(unit, level):
    x = unit * np.array([3.0, 4.5, 5, 7, 11])
    reach = x.std() * np.sqrt(np.expm1(2 * fall(level) / len(x)))
    found = mt.fit("gaussian", x).intervals(level, method="profile")["mean"]
    assert found == approx((x.mean() - reach, x.mean() + reach), rel=1e-3, abs=0)


def test_every_end_of_a_mixture_is_where_scipy_finds_the_fall():
    x = RNG.poisson(RNG.choice([1, 6, 16], 300, p=[0.2, 0.5, 0.3]))
    values, counts = np.unique(x, return_counts=True)
    fit = mt.fit("mixture(poisson, k=3)", x)
    start = np.array(list(fit.params.values()))

    def loss(theta):
        return -counts @ np.log(stats.poisson.pmf(values[:, None], theta[3:]) @ theta[:3])

    for j, ends in enumerate(fit.intervals(method="profile").values()):
        assert ends[0] < start[j] < ends[1]
        for end in ends:
            held = {"type": "eq", "fun": lambda t, j=j, end=end: [t[:3].sum() - 1, t[j] - end]}
            best = optimize.minimize(loss, start, bounds=[(1e-6, None)] * 6, constraints=held)
            assert fit.log_likelihood + best.fun == approx(fall(0.95), abs=0.01)


def test_an_entry_of_a_covariance():
    x = RNG.normal(size=(40, 2)) @ [[2, 1], [0, 1]]
    low, high = mt.fit("gaussian", x).intervals(method="profile")["covariance"]
    alone = mt.fit("gaussian", x[:, 1]).intervals(method="profile")["variance"]
    assert (low[1, 1], high[1, 1]) == approx(alone, rel=1e-3)


def test_a_product_is_profiled_factor_by_factor():
    x = np.column_stack([np.ones(20), RNG.poisson(3, 20)])
    fit = mt.fit("product(bernoulli, poisson)", x)
    assert fit.intervals(method="profile")["p_1"] == approx((np.exp(-fall(0.95) / 20), 1), rel=1e-4)
    assert fit.intervals()["p_1"] == mt.fit("bernoulli", x[:, 0]).intervals()["p"]


def test_an_interval_that_never_closes_ends_at_infinity():
    found = mt.fit("negative_binomial", [2, 3, 3, 4]).intervals()
    assert (found["size"][1], found["odds"][0]) == (np.inf, 0)
    assert 0 < found["size"][0] < 10


def test_an_edge_of_the_support_has_none():
    assert np.isnan(mt.fit("uniform", [1, 2, 5]).intervals(method="profile")["low"]).all()


@pytest.mark.parametrize(
    ("options", "method", "message"),
    [
        ({"refine": False}, "profile", "by likelihood"),
        ({}, "percentile", "bootstrap"),
        ({}, "profil", "'profile'"),
    ],
)
def test_a_method_that_cannot_serve_says_why(options, method, message):
    with pytest.raises(ValueError, match=message):
        mt.fit("gamma", [1, 2, 3, 6], **options).intervals(method=method)


@pytest.mark.parametrize("seed", range(3))
def test_a_parameter_that_runs_away_with_another_is_not_put_on_its_end(seed):
    x = np.random.default_rng(seed).negative_binomial(8, 2 / 3, 100)
    fit = mt.fit("binomial", x)
    assert fit.distribution.logpdf(x).sum() == approx(fit.log_likelihood)
    assert fit.log_likelihood == approx(stats.poisson.logpmf(x, x.mean()).sum(), abs=1e-3)
    assert 0 < fit.intervals()["p"][1] < x.mean() / x.max()


@pytest.mark.parametrize("seed", [36, 96, 116])
def test_a_profile_crosses_a_long_level_ridge(seed):
    rng = np.random.default_rng(seed)
    x = rng.poisson(rng.choice([3, 20], rng.choice([30, 100])))
    assert not np.isnan(
        list(mt.fit("mixture(negative_binomial, k=2)", x).intervals().values())
    ).any()


def test_an_end_that_is_not_found_keeps_its_side(monkeypatch):
    monkeypatch.setattr(profile, "_walk", lambda _, __, z, *___: (np.log([np.nan, 5.0]), z))
    low, high = mt.fit("poisson", [1, 2, 4]).intervals(method="profile")["rate"]
    assert np.isnan(low)
    assert high == approx(5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_profiles_of_too_many_components_in_two_columns(seed):
    x = np.round(2 * np.random.default_rng(seed).normal(size=(30, 2))) / 2
    fit = mt.fit("mixture(gaussian, k=3)", x)
    assert fit.intervals(method="profile").keys() == fit.params.keys()


def test_the_boundary_warning_says_where_the_intervals_come_from(monkeypatch):
    def said(**options):
        fit = mt.fit("negative_binomial", [2, 3, 3, 4], **options)
        return next(w for w in fit.warnings if w.code == "boundary"), fit.intervals()["size"]

    assert "profile likelihood" in said()[0]
    assert "resamples" in said(bootstrap=10)[0]
    monkeypatch.setattr(effort, "UNASKED_WORK", 0)
    monkeypatch.setattr(effort, "FOLLOWED_WORK", 0)
    warning, ends = said()
    assert "nan until" in warning
    assert np.isnan(ends).all()


def test_a_quantile_that_runs_to_zero_before_truncation_has_that_for_its_low_end():
    law = stats.lognorm(1.5)
    fit = mt.fit("lognormal", law.isf((np.arange(40) + 0.5) / 40 * law.sf(2)), truncated=(2, None))
    assert 0 <= fit.quantile(0.5).low < 1e-50
