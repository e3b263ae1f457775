"""Rows as they were really observed, against likelihoods that scipy computes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats

import momentry as mt
from momentry.model.noise import with_noise
from observation_cases import CASES


def assert_is_maximum(fit, total, error=1e-6):
    names, start = list(fit.params), list(fit.params.values())
    assert fit.log_likelihood == approx(total(**fit.params), abs=error)
    found = optimize.minimize(
        lambda x: -total(**dict(zip(names, x, strict=True))), start, method="Nelder-Mead"
    )
    assert -found.fun < fit.log_likelihood + 10 * error


@pytest.mark.parametrize("rows", [30, 3000])
@pytest.mark.parametrize("kind", CASES)
def test_each_kind_reaches_the_maximum(kind, rows):
    case = CASES[kind]
    data, options, total = case.draw(np.random.default_rng(rows), rows)
    fit = mt.fit(case.family, data, **options)
    assert_is_maximum(fit, total)
    assert "poor_fit" not in [warning.code for warning in fit.warnings]


@pytest.mark.parametrize("kind", CASES)
def test_each_kind_is_saved_pickled_drawn_and_resampled(kind, tmp_path):
    case = CASES[kind]
    data, options, _ = case.draw(np.random.default_rng(1), 200)
    fit = mt.fit(case.family, data, **options)
    mt.save(fit, tmp_path / "fit.json")
    for other in mt.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit)):
        assert repr(other) == repr(fit)
        assert other.quantile(0.9) == approx(fit.quantile(0.9))
        assert other.parameter_covariance == approx(fit.parameter_covariance)
    assert fit.plot().axes[0].lines
    assert mt.fit(case.family, data, bootstrap=60, **options).stderr == approx(fit.stderr, rel=0.4)


def test_rounding_is_not_variance():
    fit = mt.fit("gaussian", [0, 1, 2], weights=[15, 70, 15], rounded=1)
    assert fit.params["variance"] == approx(0.22650, abs=1e-5)
    assert fit.log_likelihood == approx(-82.0575, abs=1e-4)


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
def test_a_censored_exponential_has_its_closed_form_in_any_unit(unit):
    x, seen = unit * np.array([2, 3, 5, 7, 11.0]), np.array([1, 0, 1, 1, 0])
    ways = [
        mt.fit("exponential", x, event=seen),
        mt.fit("exponential", mt.censored(x, np.where(seen, x, np.nan))),
        mt.fit("exponential", stats.CensoredData.right_censored(x, seen == 0)),
        mt.fit("exponential", pd.DataFrame({"t": x, "died": seen}), event="died"),
    ]
    for fit in ways:
        assert fit.params["scale"] / unit == approx(28 / 3)
        assert fit.stderr["scale"] / unit == approx(28 / 3**1.5, rel=1e-5)


def test_a_censored_mixture_reaches_the_maximum():
    rng = np.random.default_rng(0)
    x = np.maximum(rng.normal(np.where(rng.random(400) < 0.4, 0, 5)), 0)
    fit = mt.fit("mixture(gaussian, k=2)", mt.censored(np.where(x > 0, x, -np.inf), x))

    def total(weight_1, weight_2, mean_1, variance_1, mean_2, variance_2):
        both = stats.norm([[mean_1], [mean_2]], np.sqrt([[variance_1], [variance_2]]))
        return np.log([weight_1, 1 - weight_1] @ np.where(x > 0, both.pdf(x), both.cdf(0))).sum()

    assert_is_maximum(fit, total)


@pytest.mark.parametrize(
    ("family", "data", "options", "message"),
    [
        ("gamma", [1, 2, 3], {"truncated": (1.5, None)}, "truncat"),
        ("poisson", [1, 2, 3], {"exposure": [1, -1, 1]}, "exposure is -1"),
        ("gamma", mt.censored([1, 3], [2, 2]), {}, "low end 3 is above"),
        ("gamma", [1, 2, 3], {"event": [0, 0, 0]}, "no finite maximum"),
        ("gaussian", mt.censored([0, 1, 1.5], [2, 3, 4]), {}, "no finite maximum"),
        ("gamma", [1, 2, 3], {"event": [1, 2, 1]}, "event is 2"),
        ("gaussian", [1, 2, 3], {"exposure": [1, 2, 3]}, "exposure needs counts"),
        ("poisson", [1, 2], {"exposure": [1, 2], "errors": 1}, "exposure .* and errors"),
        ("gaussian", [1, 2, 3], {"errors": [1, 2]}, "errors has 2 values for 3 rows"),
        ("gaussian", mt.sketch([1, 2, 3]), {"rounded": 1}, "needs the rows"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(family, data, options, message):
    with pytest.raises(mt.DataError, match=message):
        mt.fit(family, data, **options)


def test_a_variance_near_zero_gets_its_profile_interval():
    x, sd = np.array([0.1, 0.5, 0.35, -0.1, 0.4]), np.array([0.1, 0.2, 0.15, 0.25, 0.1])
    fit = mt.fit("gaussian", x, errors=sd)
    assert fit.params["variance"] < fit.stderr["variance"]
    total = (high := fit.intervals(method="profile")["variance"][1]) + sd**2
    there = stats.norm(np.average(x, weights=1 / total), np.sqrt(total)).logpdf(x).sum()
    assert high < fit.intervals()["variance"][1] < 1
    assert 2 * (fit.log_likelihood - there) == approx(stats.chi2(1).ppf(0.95), abs=0.01)


def test_many_censored_rows_of_a_mixture_reach_the_maximum():
    rng = np.random.default_rng(0)
    life = rng.gamma(np.where(rng.random(30_000) < 0.3, 1.5, 12))
    x = np.minimum(life, limit := rng.uniform(0, 30, len(life)))
    fit = mt.fit("mixture(gamma, k=2)", x, event=life < limit)
    p, seen = fit.params, life < limit
    both = stats.gamma([[p["shape_1"]], [p["shape_2"]]], scale=[[p["scale_1"]], [p["scale_2"]]])
    terms = [p["weight_1"], p["weight_2"]] @ np.where(seen, both.pdf(x), both.sf(x))
    truth = stats.gamma([[1.5], [12]])
    assert fit.log_likelihood == approx(np.log(terms).sum(), abs=1e-5)
    assert fit.log_likelihood > np.log([0.3, 0.7] @ np.where(seen, truth.pdf(x), truth.sf(x))).sum()


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_point_with_errors_is_the_weighted_mean(unit):
    x, sd = unit * np.array([0.1, 0.5, 0.35, -0.1]), unit * np.array([0.1, 0.2, 0.15, 0.25])
    fit = mt.fit("point", x, errors=sd)
    assert fit.params["at"] / np.average(x, weights=sd**-2) == approx(1)
    assert fit.stderr["at"] * np.sqrt(np.sum(sd**-2)) == approx(1)


def test_errors_smooth_a_corner():
    rng = np.random.default_rng(0)
    sd = rng.uniform(0.3, 1, 30)
    x = rng.laplace(size=30) + sd * rng.normal(size=30)

    def total(location, scale):
        sides = [stats.exponnorm(scale / sd, 0, sd).pdf(s * (x - location)) for s in (1, -1)]
        return np.log(sum(sides) / 2).sum()

    assert_is_maximum(fit := mt.fit("laplace", x, errors=sd), total, error=1e-6 * len(x) * 3)
    location, scale = fit.params.values()
    bend = np.diff([total(location + step, scale) for step in (-0.01, 0, 0.01)], 2)[0] / 1e-4
    assert np.linalg.inv(fit.parameter_covariance)[0, 0] == approx(-bend, rel=1e-3)


def test_values_off_their_grid_are_noted():
    x = np.random.default_rng(0).normal(50, 10, 100)
    assert "input" in [w.code for w in mt.fit("gaussian", x.round(), rounded=25).warnings]
    assert not mt.fit("gaussian", x.round(1) + 0.05, rounded=0.1).warnings


def test_summed_tails_of_many_atoms():
    member = mt.distribution("beta_binomial", {"trials": 10**6, "alpha": 2, "beta": 9000})
    x = np.array([-1, 0, 50, 400])
    below = np.append(0, stats.betabinom(10**6, 2, 9000).pmf(range(401)).cumsum())[x + 1]
    assert member.sf(x) == approx(1 - below, rel=1e-6)


def test_the_tails_of_a_value_with_an_error_sum_to_one_however_far_out():
    member, x = mt.distribution("exponential", {"scale": 2}), np.array([-1e26, 3, 5e12, 1e26])
    with np.errstate(all="ignore"):
        below, above = np.exp(with_noise(member.family, x, np.full(4, 0.5), member.params, True))
    exact = [0, stats.exponnorm.cdf(3, 4, scale=0.5), 1, 1]
    np.testing.assert_allclose([below, 1 - above], [exact, exact], atol=1e-5)
