"""A family's own quantile function, and the general search that stands in where it has none."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import momentry as mt
from momentry.model.coordinates import Coordinates
from momentry.model.density.quantiles import Quantiles
from momentry.model.distribution import plain

LEVELS = np.array([0, 1e-30, 1e-8, 1e-3, 0.3, 0.5, 0.8, 1 - 1e-10, 1, np.nan])
STATED = [
    *("beta", "burr", "chi_squared", "exponential", "gamma", "gaussian", "generalized_gamma"),
    *("generalized_pareto", "gev", "gompertz", "gumbel", "inverse_gaussian", "laplace"),
    *("logistic", "loglogistic", "lognormal", "lomax", "pareto", "rayleigh", "skew_normal"),
    *("student_t", "uniform", "weibull", "gamma(shape=2)", "shifted(weibull)"),
    *("reciprocal(gamma)", "affine(gamma, scale=-2, shift=1)", 'scipy("nakagami")'),
]


@pytest.mark.parametrize("spec", STATED)
def test_a_formula_agrees_with_the_search(spec):
    family = mt.family(spec)
    coordinates = Coordinates(family)
    theta = coordinates.parameters(coordinates.random(np.random.default_rng(1), 8, 0.5))
    for point in theta[coordinates.admissible(theta)][:2]:
        member = mt.distribution(family, plain(family.unpack(point)))
        with np.errstate(all="ignore"):
            assert np.isfinite(family.quantile(np.array([0.3]), member.params, False))
            logs = np.log(LEVELS), np.log1p(-LEVELS)
        search = Quantiles(family, member.params).searched
        assert member.ppf(LEVELS) == approx(search(*logs), rel=1e-9, nan_ok=True)
        assert member.isf(LEVELS) == approx(search(*logs[::-1]), rel=1e-9, nan_ok=True)


@pytest.mark.parametrize(
    ("spec", "params"),
    [
        ("beta", {"alpha": 0.5, "beta": 3}),
        ("beta", {"alpha": 3, "beta": 1e12}),
        ("gamma", {"shape": 1e8, "scale": 1}),
        ("inverse_gaussian", {"mean": 1, "dispersion": 1e-4}),
        ("inverse_gaussian", {"mean": 1, "dispersion": 0.1}),
        ("skew_normal", {"location": 0, "scale": 1, "slant": 30}),
    ],
)
def test_where_scipy_is_wrong_the_quantile_is_right(spec, params):
    member, q = mt.distribution(spec, params), np.array([1e-100, 1e-12, 1e-8, 1e-6])
    assert member.logcdf(member.ppf(q)) == approx(np.log(q), rel=1e-8)


@pytest.mark.parametrize("rate", [0.01, 7, 3e4])
def test_listed_atoms_are_those_that_a_search_finds(rate):
    member = mt.distribution("poisson", {"rate": rate})
    q = np.append(np.random.default_rng(0).random(3000), 1e-12)
    for _ in range(4):
        assert member.ppf(0.2) == stats.poisson.ppf(0.2, rate)
    assert np.array_equal(atoms := member.ppf(q), stats.poisson.ppf(q, rate))
    assert np.array_equal(member.ppf(member.cdf(atoms)), atoms)
    assert np.array_equal(member.isf(member.sf(atoms[:-1])), atoms[:-1])
    assert member.ppf([0, 1]).tolist() == [0, np.inf]


def waiting(**quantiles):
    return mt.define(
        "waiting",
        {"scale": mt.positive},
        support=mt.Interval(0),
        logpdf=lambda x, scale: -x / scale - np.log(scale),
        **quantiles,
    )


def test_a_plugin_may_state_one_side_or_some_levels():
    family = waiting(ppf=lambda q, scale: np.where(q < 0.5, -scale * np.log1p(-q), np.nan))
    assert "quantiles" in mt.check_family(family)
    member, q = mt.distribution(family, {"scale": 2}), np.array([0.1, 0.9])
    assert (member.ppf(q), member.isf(q)) == (approx(-2 * np.log1p(-q)), approx(-2 * np.log(q)))


@pytest.mark.parametrize(
    "wrong",
    [
        {"ppf": lambda q, scale: -scale * np.log(q)},
        {"isf": lambda q, scale: -1.0001 * scale * np.log(q)},
        {"isf": lambda q, scale: q.no_such_method()},
    ],
)
def test_a_wrong_formula_fails_the_check(wrong):
    with pytest.raises(mt.FamilyError, match="quantiles: at scale="):
        mt.check_family(waiting(**wrong))
