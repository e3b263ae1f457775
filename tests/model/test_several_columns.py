"""Families in several columns that have a likelihood and no generator."""

import numpy as np
import pytest
from scipy import optimize, stats

import momentry as mt

SCATTER = np.array([[2.0, 1.0], [1.0, 3.0]])


def heavy(n, seed=0):
    return stats.multivariate_t([1, -2], SCATTER, 4).rvs(n, random_state=seed)


def test_the_t_has_scipys_maximum_and_curvature():
    fit = mt.fit("student_t", x := heavy(80))

    def height(p):
        return stats.multivariate_t(p[1:3], [p[3:5], p[4:]], p[0]).logpdf(x).sum()

    top = fit.family.pack(fit.params)
    assert fit.log_likelihood == pytest.approx(height(top))
    assert np.abs(optimize.approx_fprime(top, height, 1e-7)).max() < 1e-3
    hessian = optimize.approx_fprime(top, lambda p: optimize.approx_fprime(p, height, 1e-5), 1e-4)
    errors = np.sqrt(np.linalg.inv(-hessian).diagonal())
    assert fit.family.pack(fit.stderr) == pytest.approx(errors, rel=5e-3)
    assert fit.distribution.covariance == pytest.approx(fit.params["scatter"] / (1 - 2 / top[0]))


def test_the_t_follows_each_columns_units():
    plain, moved = (mt.fit("student_t", x) for x in (heavy(80), heavy(80) * [1e-6, 1e6] + [0, 1e9]))
    assert moved.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-5)


def test_a_t_on_a_line_has_collapsed():
    x = heavy(40)[:, :1] * [1, 2]
    assert mt.fit("student_t", x).collapsed


def test_clusters_with_outliers_are_found(tmp_path):
    x = np.vstack([heavy(60), heavy(60, 1) + 15])
    fit = mt.fit("mixture(student_t, k=2)", x)
    assert fit.params["location_2"] - fit.params["location_1"] == pytest.approx([15, 15], abs=1)
    mt.save(fit, tmp_path / "fit.json")
    assert (mt.load(tmp_path / "fit.json").classify(x) == fit.classify(x)).all()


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
