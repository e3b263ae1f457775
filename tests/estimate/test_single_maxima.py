"""The likelihood of one family can have several maxima. Each bar here comes from scipy alone."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp

import momentry as mt

MEASURED = [-0.09, -0.07, 0, -1.07, -0.22], [0.04, 0.02, 0.06, 0.26, 0.25]
CLAIMS = [312, 223, 6, 0, 0], [164, 113, 2, 1, 3]


def best_with_errors(x, errors):
    variances = np.square(errors) + np.append(0, np.geomspace(1e-9, 100, 3000))[:, None]
    means = np.average(np.broadcast_to(x, variances.shape), 1, 1 / variances)[:, None]
    return stats.norm.logpdf(x, means, variances**0.5).sum(axis=1).max()


def best_with_exposure(x, exposure):
    sizes, rates = np.geomspace(0.05, 1e7, 60)[:, None, None], np.geomspace(0.5, 8, 300)[:, None]
    return stats.nbinom.logpmf(x, sizes, sizes / (sizes + rates * exposure)).sum(axis=2).max()


def codes(fit):
    return [warning.code for warning in fit.warnings]


def test_precise_rows_that_agree_put_the_variance_at_0():
    fit = mt.fit("gaussian", MEASURED[0], errors=MEASURED[1])
    assert fit.params == pytest.approx({"mean": -0.072985, "variance": 0}, abs=1e-6)
    assert fit.log_likelihood == pytest.approx(-0.2837, abs=1e-4)
    assert codes(fit) == ["boundary", "near_tie"]
    assert [f.log_likelihood for f in fit.alternatives] == pytest.approx([-1.8608], abs=1e-4)


@pytest.mark.parametrize(("unit", "copies"), [(1e-6, 1), (1e5, 1), (1, 1000)])
def test_the_higher_maximum_is_found_in_any_unit_and_among_many_rows(unit, copies):
    x, errors = unit * np.array(MEASURED)
    fit = mt.fit("gaussian", x, errors=errors, weights=np.full(5, copies))
    assert fit.log_likelihood / copies == pytest.approx(-0.2837 - 5 * np.log(unit), abs=1e-3)


@pytest.mark.parametrize("seed", range(25))
def test_rows_of_unequal_precision_reach_the_best_of_a_grid(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, [20, 60])
    errors = np.repeat([10 ** rng.uniform(-3, -1), 0.5], sizes)
    x = rng.normal(0, errors * np.repeat([rng.uniform(1, 5), rng.uniform(1.5, 4)], sizes))
    assert mt.fit("gaussian", x, errors=errors).log_likelihood > best_with_errors(x, errors) - 1e-3


def test_a_negative_binomial_is_not_below_its_poisson_limit():
    fit = mt.fit("negative_binomial", CLAIMS[0], exposure=CLAIMS[1])
    assert fit.log_likelihood == pytest.approx(-17.5314, abs=1e-4)
    assert codes(fit) == ["boundary", "near_tie"]


@pytest.mark.parametrize("seed", range(15))
def test_counts_of_unequal_exposure_reach_the_best_of_a_grid(seed):
    rng = np.random.default_rng(seed)
    exposure = np.array([900, 700, 400, 1, 1, 2, 2, 3])
    x = rng.poisson(2 * exposure * np.append(np.ones(3), rng.gamma(0.5, 2, 5)))
    fit = mt.fit("negative_binomial", x, exposure=exposure)
    assert fit.log_likelihood > best_with_exposure(x, exposure) - 1e-3


def test_a_beta_binomial_with_known_trials_is_not_below_its_binomial_limit():
    x, trials = np.array([100, 81, 120, 0, 4, 0, 5]), np.array([250, 200, 300, 5, 4, 4, 5])
    fit = mt.fit("beta_binomial", x, known={"trials": trials})
    assert fit.log_likelihood > stats.binom.logpmf(x, trials, x.sum() / trials.sum()).sum() - 1e-3


def test_a_compound_finds_its_crests():
    rng = np.random.default_rng(3)
    fit = mt.fit("compound(poisson, gamma)", rng.gamma(60 * rng.poisson(6, 200), 100 / 60).round(1))
    assert fit.log_likelihood == pytest.approx(-1358.7390, abs=1e-3)
    assert (fit.params["rate_1"], fit.params["shape_2"]) == pytest.approx((6.00881, 66.4628), 1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_blurred_lattice_finds_its_crests(seed):
    rng, counts = np.random.default_rng(seed), np.arange(40)[:, None]
    x = rng.normal(3, 0.15, 150) + rng.poisson(4, 150)
    terms = stats.poisson.logpmf(counts, 4) + stats.norm.logpdf(x, 3 + counts, 0.15)
    assert mt.fit("convolution(gaussian, poisson)", x).log_likelihood > logsumexp(terms, 0).sum()


def test_a_heavy_tail_may_start_from_the_least_value():
    x = np.array([3e-7, 0.072, 0.18, 0.3, 0.89, 1.31])
    found = optimize.minimize(
        lambda z: -stats.lomax.logpdf(x, np.exp(z[0]), scale=np.exp(z[1])).sum(), [-2, -16]
    )
    assert mt.fit("lomax", x).log_likelihood == pytest.approx(-found.fun, abs=1e-4)


def test_a_limit_that_two_parameters_reach_together_is_left_again():
    """The coarse sample points to the Poisson limit, and all the rows away from it."""
    rng, shape = np.random.default_rng([0, 2691127935]), (500, 150)
    exposure = rng.lognormal(0, 0.4, 500)
    counts = rng.poisson(exposure[:, None] * rng.lognormal(1, 1, 150) * rng.gamma(10, 0.1, shape))
    x = (counts * (rng.random(shape) > rng.normal(0.1, 0.1, 150)))[:, 99]
    fit = mt.fit("mixture(point(at=0), negative_binomial)", x, exposure=exposure)

    def loss(z):
        zero, size, odds = np.exp(z)
        masses = stats.nbinom.pmf(x, size, 1 / (1 + odds * exposure))
        return -np.log(zero * (x == 0) + (1 - zero) * masses).sum()

    best = optimize.minimize(loss, np.log([0.1, 10, 0.1]), method="Nelder-Mead")
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=1e-3)
