"""Families in several columns that have a likelihood and no generator."""

import numpy as np
import pytest
from scipy import optimize, stats

import momentry as mt


@pytest.mark.parametrize("total", [1, 100])
def test_a_dirichlet_takes_each_rows_shares(total):
    x = stats.dirichlet([2, 5, 0.5]).rvs(30, random_state=0)
    fit = mt.fit("dirichlet", total * x)
    best = optimize.minimize(lambda z: -stats.dirichlet.logpdf(x.T, np.exp(z)).sum(), np.zeros(3))
    assert fit.params["alpha"] == pytest.approx(np.exp(best.x), rel=1e-4)
    assert fit.log_likelihood == pytest.approx(-best.fun)


def test_a_multinomial_takes_each_rows_total():
    x = np.array([[3, 0, 1], [10, 4, 6], [0, 0, 2], [5, 5, 0]])
    fit, p = mt.fit("multinomial", x), x.sum(axis=0) / x.sum()
    assert fit.params["probabilities"] == pytest.approx(p)
    assert fit.stderr["probabilities"] == pytest.approx(np.sqrt(p * (1 - p) / x.sum()), rel=1e-5)
    assert fit.log_likelihood == pytest.approx(stats.multinomial.logpmf(x, x.sum(axis=1), p).sum())
    assert "multinomial" in str(fit)
    with pytest.raises(mt.FamilyError, match="row's total"):
        mt.select(["multinomial", "product(poisson)"], x)


@pytest.mark.parametrize("name", ["dirichlet", "multinomial"])
def test_two_compositions_are_told_apart(name):
    rng, shares = np.random.default_rng(0), np.repeat([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], 50, 0)
    x = rng.gamma(30 * shares) if name == "dirichlet" else rng.poisson(30 * shares)
    fit = mt.fit(f"mixture({name}, k=2)", x)
    assert fit.params["weight_1"] == pytest.approx(0.5, abs=0.02)
    assert not fit.warnings


def test_counts_without_masses_are_fitted_with_no_test_of_their_patterns():
    paired = mt.define(
        "paired",
        {"p": mt.unit_interval},
        dim=2,
        support=[0, 1],
        moment=lambda n, p: p if any(n) else 1,
    )
    fit = mt.fit(paired, np.repeat([[0, 0], [1, 1]], [30, 20], axis=0))
    assert fit.params["p"] == pytest.approx(0.4)
    assert fit.goodness == []
