"""Tied values and idle components, on which a race alone ends in the wrong place."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats
from scipy.spatial.distance import pdist

import momentry as mt


def heaped(seed):
    """Amounts as people report them, rounded to steps of several sizes."""
    rng = np.random.default_rng(seed)
    x, step = rng.gamma(4, 18, 250), rng.choice([1, 10, 50], 250, p=[0.1, 0.5, 0.4])
    return np.maximum(np.round(x / step), 1) * step


@pytest.mark.parametrize("name", ["gaussian", "gamma"])
@pytest.mark.parametrize("seed", [2, 6, 20])
def test_a_regular_maximum_wins_over_a_spike_on_tied_values(name, seed):
    fit = mt.fit(f"mixture({name}, k=2)", heaped(seed))
    assert not fit.collapsed
    assert fit.log_likelihood > mt.fit(name, heaped(seed)).log_likelihood


@pytest.mark.parametrize(("name", "seed"), [("gamma", 4), ("gamma", 34), ("gaussian", 32)])
def test_point_masses_apart_from_the_rest_hold_their_own_rows(name, seed):
    rng, masses = np.random.default_rng(seed), [50.0, 80, 130][: 1 + seed % 3]
    counts, n = rng.integers(4, 40, len(masses)), rng.choice([20, 100])
    x = np.append(rng.gamma(30, 1 / 3, n), np.repeat(masses, counts))
    fit = mt.fit(f"mixture({name}, k={1 + len(masses)})", x)
    rows = [weight * len(x) for weight, _ in fit.distribution.components]
    assert sorted(rows) == approx(sorted([n, *counts]), abs=0.01)
    assert [w.code for w in fit.warnings] == ["collapsed_component"] * len(masses)


@pytest.mark.parametrize("seed", [3, 4, 8])
def test_few_rounded_rows_in_two_columns_have_a_regular_maximum(seed):
    rows = np.round(2 * np.random.default_rng(seed).normal(size=(30, 2))) / 2
    fit = mt.fit("mixture(gaussian, k=4)", rows)
    assert not fit.collapsed
    # Two copies of one component would be a saddle.
    assert pdist([own.mean for _, own in fit.distribution.components]).min() > 0.05


@pytest.mark.parametrize("k", [3, 4])
def test_an_idle_component_goes_where_it_gains_a_little(k):
    values, counts = np.arange(10), np.array([165, 267, 270, 186, 110, 60, 28, 8, 3, 1])

    def loss(t):
        masses = stats.poisson.pmf(values[:, None], [0, t[2], t[3]])
        return -counts @ np.log(masses @ [t[0], t[1], 1 - t[0] - t[1]])

    best = optimize.minimize(loss, [0.01, 0.4, 1.4, 2.7], method="Nelder-Mead", tol=1e-8)
    fit = mt.fit(f"mixture(poisson, k={k})", values, weights=counts)
    assert fit.log_likelihood == approx(-best.fun, abs=1e-4)


@pytest.mark.parametrize("outlier", [12, 1e3, 1e6])
def test_a_shared_spread_cannot_collapse_onto_an_outlier(outlier):
    x = np.random.default_rng(0).normal(size=30)
    fit = mt.fit("mixture(gaussian, k=2, shared=variance)", np.append(x, outlier))
    assert fit.params["variance"] == approx(x.var() * 30 / 31)
    assert [w.code for w in fit.warnings] == ["small_class"]


def test_a_spread_that_follows_the_mean_collapses_only_at_the_end_of_its_support():
    x = np.random.default_rng(0).exponential(size=30)
    assert not mt.fit("mixture(exponential, k=2)", np.append(x, 1e4)).collapsed
    assert mt.fit("mixture(exponential, k=2)", np.append(x + 1, [0] * 20)).collapsed


def test_a_class_that_is_flat_along_the_first_column_does_not_lead():
    rng = np.random.default_rng(455)
    n, groups, _ = rng.choice([30, 30, 60, 200]), rng.integers(1, 4), rng.integers(0, 3)
    labels = rng.integers(0, groups, n)
    x = np.round(2 * rng.normal(rng.uniform(0, 7, (groups, 2))[labels])) / 2
    assert not mt.fit("mixture(gaussian, k=3)", x).collapsed


@pytest.mark.parametrize("step", [2, 3])
def test_a_spike_of_almost_no_weight_is_not_taken_for_an_empty_component(step):
    x = np.ceil(np.random.default_rng(1).gamma(3, 2, 200) / step)
    fit = mt.fit("mixture(lognormal, gamma)", x)
    terms = [weight * part.to_scipy().pdf(x) for weight, part in fit.distribution.components]
    assert fit.log_likelihood == approx(np.log(sum(terms)).sum(), abs=1e-3)
    assert fit.collapsed or fit.log_likelihood < 0


def least_eigenvalue(fit):
    return min(np.linalg.eigvalsh(part.covariance)[0] for _, part in fit.distribution.components)


@pytest.mark.parametrize(
    ("code", "direction", "seed"),
    [
        *(("EVV", [1, -1], seed) for seed in range(30)),
        *((code, [1, 3, -0.2], 1) for code in ("EVV", "VVV", "VVE")),
        ("EVI", [0, 1, 2], 2),
    ],
)
def test_a_far_class_on_a_line_has_collapsed(code, direction, seed):
    x = np.random.default_rng(seed).normal(size=(90, len(direction)))
    x[:30] = np.outer(x[:30, 0], direction) + 40
    assert mt.fit(f"mixture(gaussian, k=2, structure={code})", x).collapsed


@pytest.mark.parametrize(("seed", "columns", "unit"), [(1, 4, 1), (5, 3, 1e-3)])
def test_no_regular_fit_has_a_class_that_is_flat_on_ratings(seed, columns, unit):
    noise = np.random.default_rng(seed).normal(size=(300, columns)) * 0.9
    rows = np.clip(np.round(noise + np.repeat([2.2, 3.9], [120, 180])[:, None]), 1, 5)
    fits = mt.select(None, rows * unit, k=[2, 4])
    assert min(least_eigenvalue(fit) for fit in fits if not fit.collapsed) > 1e-3 * unit**2
    assert len(fits[0].family.components) == 2


def test_a_rare_answer_is_no_collapse():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(np.repeat([0, 8], 200)), np.arange(400) % 100 == 0])
    assert not mt.fit("mixture(gaussian, k=2, shared=covariance)", x).collapsed


@pytest.mark.parametrize(("name", "step", "seed"), [("weibull", 50, 0), ("lognormal", 24, 7)])
@pytest.mark.parametrize("rounded", [None, 1])
def test_no_regular_component_sits_on_tied_lifetimes(name, step, seed, rounded):
    rng = np.random.default_rng(seed)
    hours = np.ceil(20 * rng.weibull(rng.uniform(1, 3), 70)) * step
    end = np.quantile(hours, 0.17) + 1
    fit = mt.fit(
        f"mixture({name}, k=3)", np.minimum(hours, end), event=hours < end, rounded=rounded
    )
    spans = [np.diff(part.ppf([0.1, 0.9]))[0] for _, part in fit.distribution.components]
    assert fit.collapsed or min(spans) > step / 2


@pytest.mark.parametrize("seed", range(6, 12))
def test_an_outlier_never_leaves_two_copies_of_one_component(seed):
    rows = np.random.default_rng(seed).normal(size=(70, 2))
    rows[:30] += 3
    rows = np.vstack([rows, [15, -12]])
    fit = mt.fit("mixture(gaussian, k=2)", rows)
    assert fit.log_likelihood > mt.fit("gaussian", rows).log_likelihood + 5
    assert fit.collapsed == (min(fit.params["weight_1"], fit.params["weight_2"]) < 6 / 71)


@pytest.mark.parametrize("family", ["gaussian", "weibull"])
@pytest.mark.parametrize("unit", [1e-200, 1e-160, 1e200])
def test_extreme_units_are_refused_for_a_fit_and_for_a_group(family, unit):
    x = unit * np.random.default_rng(0).gamma(3, size=40)
    with pytest.raises(mt.DataError, match="rescale"):
        mt.fit(family, x)
    assert "rescale" in mt.fit_many(family, x[:, None]).reasons[0]
