"""The expected shortfall and the limited mean, against closed forms and plain sums."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

import momentry as mt

LEVELS = np.array([1e-9, 0.1, 0.5, 0.9, 0.99, 1 - 1e-9])


def gaussian(q, mean, variance):
    return mean + variance**0.5 * stats.norm.pdf(stats.norm.ppf(q)) / (1 - q)


def student(q, df, location, scale):
    t = stats.t.ppf(q, df)
    return location + scale * (df + t**2) / (df - 1) * stats.t.pdf(t, df) / (1 - q)


def lognormal(q, mu, sigma):
    return np.exp(mu + sigma**2 / 2) * stats.norm.sf(stats.norm.ppf(q) - sigma) / (1 - q)


def gamma(q, shape, scale):
    return shape * scale * stats.gamma.sf(stats.gamma.ppf(q, shape), shape + 1) / (1 - q)


def pareto(q, shape, minimum):
    return minimum * (1 - q) ** (-1 / shape) * shape / (shape - 1)


def generalized_pareto(q, scale, shape):
    return (stats.genpareto.ppf(q, shape, scale=scale) + scale) / (1 - shape)


def beta(q, alpha, beta):
    gap = stats.beta.isf(q, beta, alpha)
    return 1 - beta / (alpha + beta) * stats.beta.cdf(gap, beta + 1, alpha) / (1 - q)


def laplace(q, location, scale):
    low = q / (1 - q) * (1 - np.log(2 * q))
    return location + scale * np.where(q < 0.5, low, 1 - np.log(2 * (1 - q)))


CLOSED = [
    ("gaussian", gaussian, {"mean": -3, "variance": 4}),
    ("gaussian", gaussian, {"mean": 1e-12, "variance": 1e-30}),
    ("student_t", student, {"df": 1.2, "location": 1, "scale": 2}),
    ("student_t", student, {"df": 30, "location": 1, "scale": 1e6}),
    ("lognormal", lognormal, {"mu": 9, "sigma": 2.5}),
    ("lognormal", lognormal, {"mu": 0, "sigma": 8}),
    ("gamma", gamma, {"shape": 0.05, "scale": 7}),
    ("gamma", gamma, {"shape": 4e4, "scale": 1}),
    ("pareto", pareto, {"shape": 1.01, "minimum": 5}),
    ("pareto", pareto, {"shape": 3, "minimum": 1e6}),
    ("generalized_pareto", generalized_pareto, {"scale": 2, "shape": 0.7}),
    ("generalized_pareto", generalized_pareto, {"scale": 2, "shape": -0.4}),
    ("generalized_pareto", generalized_pareto, {"scale": 2, "shape": -1e-10}),
    ("beta", beta, {"alpha": 2, "beta": 0.2}),
    ("laplace", laplace, {"location": 1, "scale": 3}),
]


@pytest.mark.parametrize(("spec", "closed", "params"), CLOSED)
def test_the_tail_mean_has_its_closed_form(spec, closed, params):
    member, expected = mt.distribution(spec, params), closed(LEVELS, **params)
    assert member.tail_mean(LEVELS) == approx(expected, rel=1e-7, abs=0)
    assert [member.tail_mean(q) for q in LEVELS] == approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize(("spec", "closed", "params"), CLOSED)
def test_the_limited_mean_and_the_tail_make_up_the_mean(spec, closed, params):
    member, q = mt.distribution(spec, params), LEVELS[1:-1]
    x, mean = member.ppf(q), closed(1e-15, **params)
    mean = params.get("location", mean)
    assert member.limited_mean(x) + (1 - q) * (closed(q, **params) - x) == approx(mean, rel=1e-7)
    assert member.limited_mean(np.inf) == approx(mean, rel=1e-7)
    assert member.tail_mean(0) == approx(mean, rel=1e-7)


def test_limits_of_any_size():
    limits = np.array([[-5, 0, 1e-9], [3, 1e6, 1e300]])
    found = mt.distribution("exponential", {"scale": 2}).limited_mean(limits)
    expected = np.where(limits < 0, limits, -2 * np.expm1(-limits / 2))
    assert found == approx(expected, rel=1e-9, abs=0)
    heavy = mt.distribution("lomax", {"shape": 0.5, "scale": 1})
    assert heavy.limited_mean([3, 1e12]) == approx(2 * (np.sqrt([4, 1e12 + 1]) - 1), rel=1e-9)
    assert np.isnan(heavy.limited_mean(np.nan)) and np.isnan(heavy.tail_mean(np.nan))
    assert heavy.limited_mean([]).shape == heavy.tail_mean([]).shape == (0,)


def test_a_mean_that_does_not_exist_is_infinite():
    for shape in (0.3, 1):
        member = mt.distribution("pareto", {"shape": shape, "minimum": 2})
        assert member.tail_mean(0.9) == member.limited_mean(np.inf) == np.inf
    cauchy = mt.distribution("student_t", {"df": 1, "location": 0, "scale": 1})
    assert (cauchy.tail_mean(0.1), cauchy.limited_mean(5)) == (np.inf, -np.inf)
    mirrored = mt.distribution("affine(pareto, scale=-1)", {"shape": 1, "minimum": 1})
    assert mirrored.tail_mean(0.5) == approx(-2 * np.log(2))


def test_a_plugin_whose_tail_comes_from_a_subtraction():
    rough = mt.define(
        "rough",
        {"shape": mt.positive},
        support=mt.Interval(0),
        logpdf=lambda x, shape: np.log(shape) - (shape + 1) * np.log1p(x),
        cdf=lambda x, shape: 1 - (1 + x) ** -shape,
    )
    member = mt.distribution(rough, {"shape": 1.05})
    assert member.tail_mean(0.9) == approx(pareto(0.9, 1.05, 1) - 1, rel=1e-7)
    assert member.limited_mean(1e30) == approx(20 * (1 - 1e30**-0.05), rel=1e-6)
    assert mt.distribution(rough, {"shape": 1}).tail_mean(0.9) == np.inf


def by_sums(atoms, masses, q, limits):
    above = np.cumsum(masses[::-1])[::-1]
    shares = np.clip((1 - q)[:, None] - (above - masses), 0, masses)
    return shares @ atoms / (1 - q), np.minimum(atoms, limits[:, None]) @ masses


K = np.arange(400_000.0)
SOME = K[:3000]
ATOMS = {
    "poisson": ({"rate": 3.3}, SOME, stats.poisson(3.3).pmf),
    "poisson(rate=0.001)": ({}, SOME, stats.poisson(1e-3).pmf),
    "bernoulli": ({"p": 0.05}, K[:2], stats.bernoulli(0.05).pmf),
    "binomial": ({"trials": 20, "p": 0.9}, K[:21], stats.binom(20, 0.9).pmf),
    "negative_binomial": ({"size": 2, "odds": 5000}, K, stats.nbinom(2, 1 / 5001).pmf),
    "beta_binomial": (
        {"trials": 900, "alpha": 0.3, "beta": 0.4},
        K[:901],
        stats.betabinom(900, 0.3, 0.4).pmf,
    ),
    "affine(poisson, scale=-0.5, shift=0.2)": (
        {"rate": 4},
        0.2 - SOME[::-1] / 2,
        lambda x: stats.poisson(4).pmf(np.rint(0.4 - 2 * x)),
    ),
    "convolution(poisson, point)": (
        {"rate_1": 4, "at_2": 0.25},
        SOME + 0.25,
        lambda x: stats.poisson(4).pmf(x - 0.25),
    ),
    "mixture(poisson, k=2)": (
        {"weight_1": 0.95, "rate_1": 1, "rate_2": 900},
        SOME,
        lambda k: 0.95 * stats.poisson(1).pmf(k) + 0.05 * stats.poisson(900).pmf(k),
    ),
    "hurdle(poisson)": (
        {"rate": 40, "zero": 0.6},
        SOME,
        lambda k: np.where(k > 0, 0.4 * stats.poisson(40).pmf(k), 0.6),
    ),
    "categorical(levels=[-2, 0.5, 700])": (
        {"probabilities": [0.3, 0.68, 0.02]},
        np.array([-2, 0.5, 700]),
        lambda _: np.array([0.3, 0.68, 0.02]),
    ),
    "point": ({"at": 2.5}, np.array([2.5]), np.ones_like),
}


@pytest.mark.parametrize("spec", ATOMS)
def test_an_atom_at_the_quantile_counts_in_part(spec):
    params, atoms, masses = ATOMS[spec]
    member, q = mt.distribution(spec, params), np.array([0, 0.1, 0.5, 0.9, 0.97, 0.9999])
    limits = np.array([-7.3, -1, 0, 0.4, 1, 2.75, 19, 899.5, 12345.6, 1e9])
    tail, limited = by_sums(atoms, masses(atoms), q, limits)
    assert member.tail_mean(q) == approx(tail, rel=1e-7)
    assert member.limited_mean(limits) == approx(limited, rel=1e-7)
    assert member.tail_mean(0.9) == approx(tail[3], rel=1e-7)
    assert member.limited_mean(2.75) == approx(limited[5], rel=1e-7)


def test_heavy_counts():
    member = mt.distribution('scipy("zipf")', {"a": 2.2})
    x, total = member.ppf(0.99), special.zeta(2.2)
    excess = (special.zeta(1.2, x + 1) - x * special.zeta(2.2, x + 1)) / total
    assert member.tail_mean(0.99) == approx(x + excess / 0.01, rel=1e-7)
    assert mt.distribution('scipy("zipf")', {"a": 2}).tail_mean(0.5) == np.inf


def test_an_atom_beside_a_density():
    params = {"weight_1": 0.3, "mu_2": 1, "sigma_2": 0.5}
    member, mean = mt.distribution("mixture(point(at=0), lognormal)", params), np.exp(1.125)
    expected = [0.7 * mean / 0.9, mean, lognormal(0.5, 1, 0.5)]
    assert member.tail_mean([0.1, 0.3, 0.65]) == approx(expected, rel=1e-9)
    assert member.limited_mean([-1, 0]) == approx([-1, 0])


def test_a_density_that_is_derived():
    """Given the count, a compound Poisson's sum of gammas is a gamma."""
    member = mt.distribution("compound(poisson, gamma)", {"rate_1": 2, "shape_2": 3, "scale_2": 10})
    counts = np.arange(1, 60)

    def tail(x):
        return stats.poisson.pmf(counts, 2) @ stats.gamma.sf(x, 3 * counts, scale=10)

    x = member.ppf(0.99)
    excess = integrate.quad(tail, x, np.inf)[0]
    assert member.tail_mean([0.1, 0.99]) == approx([60 / 0.9, x + excess / 0.01], rel=1e-7)
    assert member.limited_mean([x, 1e9]) == approx([60 - excess, 60], rel=1e-7)


def test_several_columns_and_bad_levels_are_refused():
    plane = mt.distribution("gaussian(dim=2)", {"mean": [0, 0], "covariance": np.eye(2)})
    with pytest.raises(mt.FamilyError, match="one column"):
        plane.limited_mean(1)
    with pytest.raises(mt.DataError, match="from 0 to 1"):
        mt.distribution("poisson", {"rate": 1}).tail_mean(99)


def test_the_interval_of_an_exponential_is_that_of_its_scale():
    fit = mt.fit("exponential", np.random.default_rng(0).exponential(3, 8))
    scales = np.array([fit.params["scale"], *fit.intervals()["scale"]])
    assert fit.derived(lambda d: d.tail_mean(0.99)) == approx(scales * (1 + np.log(100)), rel=5e-3)
    assert fit.derived(lambda d: d.limited_mean(4)) == approx(
        -scales * np.expm1(-4 / scales), rel=5e-3
    )


@pytest.mark.parametrize("shape", [1.2, 0.9])
def test_the_lower_end_is_finite_where_the_mean_may_be_infinite(shape):
    """With its minimum known, a Pareto's tail mean falls as its one parameter rises."""
    logs = np.random.default_rng(0).exponential(size=20)
    fit = mt.fit("pareto(minimum=1)", np.exp(logs / logs.mean() / shape))
    found = fit.derived(lambda d: d.tail_mean(0.9))
    assert found.low == approx(pareto(0.9, fit.intervals()["shape"][1], 1), rel=0.02)
    assert found.high == np.inf and np.isinf(found.estimate) == (shape < 1)
