"""Likelihoods with kinks, walls and bent ridges, on which Newton's method alone goes wrong."""

import numpy as np
import pytest
from scipy import optimize, stats

import momentry as mt


def test_a_triangle_reaches_the_best_of_its_kinks():
    x = np.sort(stats.triang.rvs(0.3, 5, 2, size=25, random_state=3))

    def with_mode(mode):
        def loss(p):
            low, high = x[0] - np.exp(p[0]), x[-1] + np.exp(p[1])
            rising = np.where(x < mode, (x - low) / (mode - low), (high - x) / (high - mode))
            return -np.log(2 * rising / (high - low)).sum()

        return -optimize.minimize(loss, [-2, -2]).fun

    assert mt.fit(stats.triang, x).log_likelihood > max(map(with_mode, x[1:-1])) - 1e-3


@pytest.mark.parametrize("seed", range(4))
def test_a_zero_of_the_density_finds_its_gap_between_the_rows(seed):
    x = np.sort(stats.dweibull.rvs(2, size=100, random_state=seed))
    middles = (x[1:] + x[:-1]) / 2
    floor = stats.dweibull.logpdf(x, 2, middles[:, None]).sum(axis=1).max()
    assert mt.fit(stats.dweibull, x).log_likelihood > floor


@pytest.mark.parametrize("x", [[-5, -3, 0, 2], [1000, 1004, 1010], [4, 4, 4], [-900, -20, -400]])
def test_whole_ends_are_found_anywhere(x):
    assert mt.fit(stats.randint, x).params == {"low": min(x), "high": max(x) + 1}


@pytest.mark.parametrize(
    ("name", "shapes"), [("hypergeom", (21, 18, 11)), ("nhypergeom", (20, 7, 1))]
)
def test_several_whole_parameters_move_together(name, shapes):
    law = getattr(stats, name)
    x = law.rvs(*shapes, size=200, random_state=np.random.default_rng(0))
    assert mt.fit(law, x).log_likelihood >= law.logpmf(x, *shapes).sum()


def test_both_kinds_of_scipys_binomial_agree():
    x = stats.binom.rvs(10, 0.4, size=100, random_state=0)
    assert mt.fit(stats.Binomial, x).params == pytest.approx(mt.fit(stats.binom, x).params)


def test_a_whole_parameter_is_searched_without_the_zeros():
    x = stats.betabinom.rvs(10, 2, 3, size=30, random_state=np.random.default_rng(0))
    fit = mt.fit("beta_binomial", x := x[x > 0], truncated=(1, None))

    def height(*shapes):
        return (stats.betabinom.logpmf(x, *shapes) - stats.betabinom.logsf(0, *shapes)).sum()

    assert fit.log_likelihood == pytest.approx(height(*fit.params.values()))
    assert fit.log_likelihood > height(10, 2, 3)


@pytest.mark.parametrize("unit", [1, 1e4])
def test_a_limit_along_a_bent_ridge_is_named_in_any_unit(unit):
    x = stats.gamma.ppf((np.arange(15) + 0.5) / 15, 4)
    fit, limit = mt.fit("normal_inverse_gaussian", x * unit), mt.fit("shifted(inverse_gaussian)", x)
    assert fit.log_likelihood + 15 * np.log(unit) == pytest.approx(limit.log_likelihood, abs=3e-3)
    assert {"boundary", "not_converged"} & {w.code for w in fit.warnings} == {"boundary"}


@pytest.mark.parametrize("spec", ["bernoulli", "binomial(trials=1)", "beta_binomial(trials=2)"])
def test_a_hurdle_that_leaves_too_few_values_is_refused(spec):
    with pytest.raises(mt.FamilyError, match="not identifiable"):
        mt.family(f"hurdle({spec})")
