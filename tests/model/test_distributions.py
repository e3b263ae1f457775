"""Tails, quantiles, means and draws of members, against scipy."""

import pickle

import numpy as np
import pytest
import sympy
from pytest import approx
from scipy import special, stats

import momentry as mt

pytestmark = pytest.mark.quick

MEMBERS = {
    "beta": ({"alpha": 2.5, "beta": 0.7}, stats.beta(2.5, 0.7)),
    "beta_binomial": ({"trials": 12, "alpha": 2, "beta": 3.5}, stats.betabinom(12, 2, 3.5)),
    "gamma": ({"shape": 0.4, "scale": 3}, stats.gamma(0.4, scale=3)),
    "gaussian": ({"mean": 1e9, "variance": 1e6}, stats.norm(1e9, 1e3)),
    "gumbel": ({"location": -2, "scale": 0.3}, stats.gumbel_r(-2, 0.3)),
    "logistic": ({"location": 5, "scale": 2}, stats.logistic(5, 2)),
    "loglogistic": ({"shape": 5, "scale": 2}, stats.fisk(5, scale=2)),
    "lognormal": ({"mu": -20, "sigma": 0.8}, stats.lognorm(0.8, scale=np.exp(-20))),
    "lomax": ({"shape": 5.5, "scale": 2}, stats.lomax(5.5, scale=2)),
    "pareto": ({"shape": 6, "minimum": 3}, stats.pareto(6, scale=3)),
    "poisson": ({"rate": 7}, stats.poisson(7)),
    "rayleigh": ({"scale": 1e-6}, stats.rayleigh(scale=1e-6)),
    "student_t": ({"df": 6, "location": 1, "scale": 2}, stats.t(6, 1, 2)),
    "weibull": ({"shape": 1.7, "scale": 40}, stats.weibull_min(1.7, scale=40)),
    "exp(gaussian)": ({"mean": 1, "variance": 0.25}, stats.lognorm(0.5, scale=np.e)),
    "reciprocal(gamma)": ({"shape": 7, "scale": 2}, stats.invgamma(7, scale=0.5)),
}
LEVELS = np.array([1e-6, 0.01, 0.3, 0.5, 0.9])


def agree(member, peer):
    x = peer.ppf(LEVELS)
    assert member.ppf(LEVELS) == approx(x, rel=1e-7, abs=0)
    assert member.isf(LEVELS) == approx(peer.isf(LEVELS), rel=1e-7, abs=0)
    assert member.logcdf(x) == approx(peer.logcdf(x), rel=1e-7)
    assert member.logsf(x) == approx(peer.logsf(x), rel=1e-6)
    assert member.sf(x) == approx(peer.sf(x), rel=1e-7)
    assert member.logpdf(x) == approx(peer.logpdf(x) if dense(peer) else peer.logpmf(x))
    assert (member.mean, member.variance) == approx((peer.mean(), peer.var()), rel=1e-6, abs=0)


def dense(peer):
    return isinstance(peer.dist, stats.rv_continuous)


@pytest.mark.parametrize("spec", MEMBERS)
def test_a_member_agrees_with_scipy(spec):
    params, peer = MEMBERS[spec]
    member = mt.distribution(spec, params)
    agree(member, peer)
    agree(pickle.loads(pickle.dumps(member)), peer)
    x = member.sample(4000, 0)
    assert np.mean(x <= peer.ppf(0.3)) == approx(peer.cdf(peer.ppf(0.3)), abs=0.03)


@pytest.mark.parametrize("spec", ["beta", "gumbel", "lomax", "student_t", "poisson"])
def test_a_density_alone_gives_the_rest(spec):
    (params, peer), known = MEMBERS[spec], mt.family(spec)
    ends = known.support[0].ends
    bare = mt.define(
        "bare",
        dict(known.domains),
        support=mt.Interval(*ends, whole=not dense(peer)),
        logpdf=lambda x, **values: known.logpdf(x, values),
    )
    member = mt.distribution(bare, params)
    agree(member, peer)
    x = member.sample(4000, 0)
    assert np.mean(x <= peer.ppf(0.3)) == approx(peer.cdf(peer.ppf(0.3)), abs=0.03)


def test_far_quantiles_of_heavy_counts_are_the_right_whole_numbers():
    zipf = mt.define(
        "zipf",
        {"a": mt.Interval(1, np.inf, (False, False))},
        support=mt.Interval(1, whole=True),
        logpdf=lambda x, a: -a * np.log(x) - np.log(special.zeta(a, 1)),
    )
    member, tails = mt.distribution(zipf, {"a": 1.5}), np.array([0.5, 0.1, 1e-2, 5e-4])
    x = member.isf(tails)
    beyond = special.zeta(1.5, [x + 1, x]) / special.zeta(1.5, 1)
    assert (x % 1 == 0).all() and (beyond[0] <= tails).all() and (beyond[1] > tails).all()
    assert member.mean == np.inf


def test_moments_that_do_not_exist():
    cauchy = mt.distribution("student_t", {"df": 1, "location": 0, "scale": 1})
    assert np.isnan(cauchy.mean)
    assert mt.distribution("lomax", {"shape": 1.5, "scale": 1}).variance == np.inf
    assert mt.distribution("pareto", {"shape": 0.9, "minimum": 1}).mean == np.inf


def test_a_mixture_with_an_atom_has_quantiles():
    member = mt.distribution(
        "mixture(point(at=0), lognormal)", {"weight_1": 0.3, "mu_2": 0, "sigma_2": 1}
    )
    assert member.ppf([0.1, 0.3, 0.65]) == approx([0, 0, 1])
    assert member.mean == approx(0.7 * np.exp(0.5))


def test_a_level_is_a_probability():
    with pytest.raises(mt.DataError, match="from 0 to 1"):
        mt.distribution("poisson", {"rate": 1}).ppf(95)


@pytest.mark.parametrize(
    ("spec", "peer"),
    [
        ("gumbel", stats.gumbel_r(1.5, 2)),
        ("logistic", stats.logistic(1.5, 2)),
        ("rayleigh", stats.rayleigh(scale=2)),
        ("beta", stats.beta(3, 0.5)),
    ],
)
def test_constants_and_fractions_in_moments(spec, peer):
    values = {"location": 1.5, "scale": 2, "alpha": 3, "beta": 0.5}
    values = {sympy.Symbol(name): value for name, value in values.items()}
    for order in range(1, 5):
        found = mt.family(spec).moment(order).subs(values)
        assert float(found) == approx(peer.moment(order), rel=1e-7)


def test_a_generator_with_no_closed_series_is_refused():
    """Lambert's W is rational at t = 0 for Borel's law, and not at any other argument."""
    borel = mt.define(
        "borel",
        {"m": mt.unit_interval},
        mgf=lambda t, m: -sympy.LambertW(-m * sympy.exp(t - m)) / m,
    )
    member = mt.Distribution(borel, {"m": 0.25})
    assert (member.mean, member.variance) == approx((1 / 0.75, 0.25 / 0.75**3))
    with pytest.raises(mt.FamilyError):
        mt.define(
            "other",
            {"m": mt.unit_interval},
            cgf=lambda t, m: sympy.LambertW(m * sympy.exp(t)) - sympy.LambertW(m),
        )
