"""Families in several columns that are fitted by likelihood, built in or defined by a user."""

import math
import pickle
from importlib.metadata import EntryPoint

import numpy as np
import pytest
import sympy
from scipy import optimize, stats
from scipy.special import gammaln

import joint_cases as cases
import momentry as mt
from gaussian_cases import errors_by_differences
from momentry.plugin import PositiveDefinite, PositiveVectors, Probabilities, Vectors
from momentry.registry import discovery
from momentry_families import mixture, product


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


TEXTBOOK = [*((name, True) for name in cases.CASES), ("two_shares", False), ("wishart", False)]


def fitted(name, generator, k, rows, seed):
    family, x = cases.defined(name, generator), cases.drawn(name, k, rows, seed)
    fit = mt.fit(mixture(family, k=k) if k > 1 else family, x)
    top = fit.family.pack(fit.params)
    assert fit.method == "likelihood"
    assert fit.log_likelihood == pytest.approx(cases.height(name, x, top), abs=1e-6)
    return fit, x, top


@pytest.mark.parametrize("k", [1, 2])
@pytest.mark.parametrize(("name", "generator"), TEXTBOOK)
def test_a_textbook_family_has_scipys_maximum_and_curvature(name, generator, k):
    fit, x, top = fitted(name, generator, k, 30, seed=0)
    errors = fit.family.pack(fit.stderr)
    slopes = optimize.approx_fprime(top, lambda p: cases.height(name, x, p), 1e-7)
    assert np.abs(slopes * errors).max() < 1e-3
    if k == 1:
        expected = errors_by_differences(lambda p: cases.height(name, x, p), top)
        assert errors == pytest.approx(expected, rel=1e-3)
    assert all(low < value < high for _, value, _, low, high in fit.rows())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("k", "rows", "seed"), [(1, 8, 1), (1, 8, 2), (1, 400, 3), (2, 15, 4), (2, 100, 5)]
)
@pytest.mark.parametrize(("name", "generator"), TEXTBOOK)
def test_no_other_optimiser_climbs_higher(name, generator, k, rows, seed):
    fit, x, _ = fitted(name, generator, k, rows, seed)
    assert fit.log_likelihood > cases.climbed(name, k, x) - 1e-4


def _constant(alpha):
    return gammaln(np.sum(alpha)) - np.sum(gammaln(alpha))


WAYS = {
    "broadcasting": lambda x, alpha: (
        ((alpha - 1) * np.log(x) - gammaln(alpha)).sum(axis=-1) + gammaln(alpha.sum(axis=-1))
    ),
    "one member": lambda x, alpha: np.log(x) @ (alpha - 1) + _constant(alpha),
    "only its sum is wrong": lambda x, alpha: ((alpha - 1) * np.log(x)).sum(-1) + _constant(alpha),
    "as an array": lambda x, alpha: (
        ((alpha - 1) * np.log(x) - gammaln(alpha)).sum(-1) + gammaln(np.asarray(alpha).sum(-1))
    ),
    "by index": lambda x, alpha: (
        _constant(alpha) + sum((alpha[i] - 1) * np.log(x[i]) for i in range(3))
    ),
    "one point": lambda x, alpha: _constant(alpha) + (alpha - 1) @ [math.log(own) for own in x],
    "scipy": lambda x, alpha: stats.dirichlet.logpdf(x.T, alpha),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_density_alone_may_be_written_in_any_way(way):
    family = mt.define("parts", {"alpha": PositiveVectors(3)}, dim=3, logpdf=WAYS[way])
    x = stats.dirichlet([2, 5, 0.5]).rvs(12, random_state=0)
    fit, known = mt.fit(family, x), mt.fit("dirichlet", x)
    assert fit.params["alpha"] == pytest.approx(known.params["alpha"], rel=1e-5)
    assert fit.stderr["alpha"] == pytest.approx(known.stderr["alpha"], rel=1e-4)


def _bell(x, mean, spread):
    gaps = x - mean
    squares = np.vecdot(gaps, np.linalg.solve(spread, gaps[..., None])[..., 0])
    return -(squares + np.linalg.slogdet(2 * np.pi * spread)[1]) / 2


BELL = mt.define("bell", {"mean": Vectors(2), "spread": PositiveDefinite(2)}, dim=2, logpdf=_bell)


def bells(n, k, seed=0):
    rows = np.random.default_rng(seed).normal(size=(k * n, 2)) @ [[1, 0.8], [0, 0.6]]
    return rows + np.repeat([[0, 0], [5, -3]][:k], n, axis=0)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-6, 0), ([1e6, 1e-2], [1e9, 5])])
def test_a_vector_and_a_matrix_are_found_in_any_unit(scale, shift):
    fit, known = (mt.fit(family, bells(30, 1) * scale + shift) for family in (BELL, "gaussian"))
    assert fit.log_likelihood == pytest.approx(known.log_likelihood, abs=1e-6)
    assert BELL.pack(fit.stderr) == pytest.approx(known.family.pack(known.stderr), rel=1e-3)
    assert not fit.warnings


@pytest.mark.slow
def test_a_density_alone_mixes_resamples_saves_and_draws(tmp_path, monkeypatch):
    x = bells(30, 2)
    fit, known = mt.fit(mixture(BELL, k=2), x, bootstrap=10), mt.fit("mixture(gaussian, k=2)", x)
    assert fit.log_likelihood == pytest.approx(known.log_likelihood, abs=1e-6)
    assert fit.stderr["mean_2"] == pytest.approx(known.stderr["mean_2"], rel=0.6)
    assert (pickle.loads(pickle.dumps(fit)).classify(x) == known.classify(x)).all()
    builtin = EntryPoint("builtin", "momentry_families", "momentry")
    monkeypatch.setattr(discovery, "_registry", discovery.Registry([builtin]))
    mt.register(BELL)
    mt.save(fit, tmp_path / "fit.json")
    assert (mt.load(tmp_path / "fit.json").classify(x) == known.classify(x)).all()
    fit.plot(tmp_path / "fit.png")


@pytest.mark.slow
def test_a_density_alone_takes_pins_and_further_columns():
    x = bells(30, 2)
    fit = mt.fit(BELL(mean=[0, 0]), x)
    assert fit.params["spread"] == pytest.approx(x.T @ x / len(x), rel=1e-5)
    wide = np.column_stack([x, np.repeat([1, 9], 30)])
    own, known = (
        mt.fit(mixture(product(family, "poisson"), k=2), wide)
        for family in (BELL, "gaussian(dim=2)")
    )
    assert own.log_likelihood == pytest.approx(known.log_likelihood, abs=1e-5)


def test_a_density_alone_on_tied_rows_has_collapsed():
    fit = mt.fit(mixture(BELL, k=2), np.vstack([bells(20, 1), np.full((20, 2), 9.0)]))
    assert fit.collapsed
    assert "nan" not in " ".join(fit.warnings)


def _heavy(x, df, location, scatter):
    return stats.multivariate_t.logpdf(x, location, scatter, df)


@pytest.mark.slow
def test_a_single_density_prefers_a_regular_maximum_to_a_spike():
    domains = {"df": mt.positive, "location": Vectors(2), "scatter": PositiveDefinite(2)}
    family, rng = mt.define("heavy", domains, dim=2, logpdf=_heavy), np.random.default_rng(0)
    x = 100 * stats.multivariate_t(rng.normal(0, 5, 2), [[2, 1], [1, 3]], 3).rvs(8, rng)
    regular = mt.fit("student_t", x).log_likelihood
    assert mt.fit(family, x).log_likelihood == pytest.approx(regular, abs=1e-3)
    assert mt.fit(family, np.vstack([x, np.tile(x[0], (30, 1))])).collapsed


def test_a_pole_at_a_hidden_end_is_no_spike():
    x = np.random.default_rng(0).dirichlet([2, 3, 0.15], 40)
    fit = mt.fit(cases.defined("two_shares", generator=False), x[:, :2])
    assert not fit.warnings
    assert list(fit.params.values()) == pytest.approx(
        mt.fit("dirichlet", x).params["alpha"], rel=1e-3
    )


def test_rows_that_no_member_can_have_are_refused():
    x = np.vstack([cases.drawn("two_shares", 1, 20, 0), [0.7, 0.7]])
    with pytest.raises(mt.DataError, match="positive density"):
        mt.fit(cases.defined("two_shares", generator=False), x)


def test_a_generator_takes_vectors_and_matrices():
    family = mt.define(
        "bell",
        {"mean": Vectors(2), "spread": PositiveDefinite(2)},
        dim=2,
        cgf=lambda t, mean, spread: mean.dot(t) + (spread * sympy.Matrix(t)).dot(t) / 2,
        logpdf=_bell,
    )
    assert str(family.cumulant((1, 1))) == "spread[0,1]"
    assert mt.check_family(family) == ["moments", "logpdf"]
    assert mt.fit(family, x := bells(30, 1)).params["spread"] == pytest.approx(
        np.cov(x.T, bias=True), rel=1e-5
    )


def test_masses_follow_from_a_generator_with_probabilities():
    family = mt.define(
        "votes",
        {"p": Probabilities(3)},
        dim=2,
        cgf=lambda t, p: 7 * sympy.log(p[0] * sympy.exp(t[0]) + p[1] * sympy.exp(t[1]) + p[2]),
    )
    x = np.random.default_rng(0).multinomial(7, [0.2, 0.3, 0.5], 40)
    assert mt.fit(family, x[:, :2]).params["p"] == pytest.approx(x.mean(axis=0) / 7)


@pytest.mark.parametrize(
    ("rates", "points"),
    [
        ((1, 2, 1.5), [[0, 0], [3, 4], [0, 60], [200, 190], [90, 1]]),
        ((1e-9, 4, 1e-3), [[0, 3], [2, 1], [5, 5]]),
        ((3e5, 1e5, 2e4), [[320_000, 120_000], [322_000, 119_000], [300_000, 130_000], [0, 7]]),
        ((1, 2, 1e5), [[100_000, 100_001], [100_900, 100_890]]),
    ],
)
def test_derived_masses_hold_far_out_and_for_large_counts(rates, points):
    member = mt.distribution(
        cases.defined("bivariate_poisson"), dict(zip("abc", rates, strict=True))
    )
    expected = cases.paired_poisson(np.array(points), *rates)
    assert member.logpdf(points) == pytest.approx(expected, rel=1e-7)
    assert (member.logpdf([[-1, 2], [0.5, 1]]) == -np.inf).all()


def test_derived_masses_end_with_the_support():
    member = mt.distribution(cases.defined("trinomial"), {"p": 0.01, "q": 0.6})
    grid = np.indices((8, 8)).reshape(2, -1).T
    expected = stats.multinomial.logpmf(np.c_[grid, 5 - grid.sum(axis=1)], 5, [0.01, 0.6, 0.39])
    assert member.logpdf(grid) == pytest.approx(expected, rel=1e-7)


def test_derived_masses_see_large_counts_that_are_nearly_always_even():
    def cgf(t, a, b):
        return a * (sympy.exp(t[0]) - 1) + b * (sympy.exp(2 * t[0]) + sympy.exp(t[1]) - 2)

    family = mt.define("doubled", {"a": mt.positive, "b": mt.positive}, dim=2, cgf=cgf)
    pairs = np.arange(1100)[:, None]
    first = stats.poisson.pmf(pairs, 1000).T @ stats.poisson.pmf([2000, 2001] - 2 * pairs, 0.1)
    found = mt.distribution(family, {"a": 0.1, "b": 1000}).pdf([[2000, 990], [2001, 990]])
    assert found == pytest.approx(first[0] * stats.poisson.pmf(990, 1000), rel=1e-7)


@pytest.mark.slow
def test_large_counts_are_fitted():
    x = cases.CASES["bivariate_poisson"].draw(np.random.default_rng(0), 200, 2e6, 1e6, 3e6)
    fit = mt.fit(cases.defined("bivariate_poisson"), x)
    a, b, c = fit.params.values()
    assert fit.method == "likelihood"
    assert [a + c, b + c] == pytest.approx(x.mean(axis=0), rel=1e-8)
    near = stats.multivariate_normal([a + c, b + c], [[a + c, c], [c, b + c]])
    assert fit.log_likelihood == pytest.approx(near.logpdf(x).sum(), abs=0.1)


def test_each_column_may_have_its_own_support():
    _, domains, arguments = cases.TEXTBOOK["wishart"]
    supports = [mt.positive, mt.reals, mt.positive]
    family = mt.define("w", domains, support=supports, logpdf=cases.wishart_logpdf, **arguments)
    x = cases.drawn("wishart", 1, 20, 0)
    assert mt.fit(family, x).method == "likelihood"
    with pytest.raises(mt.DataError, match="support"):
        mt.fit(family, x * [1, 1, -1])
    with pytest.raises(mt.FamilyError, match="several columns"):
        mt.define("line", {"alpha": Vectors(2)}, logpdf=lambda x, alpha: x)


@pytest.mark.parametrize("empty", [0, 2])
def test_a_part_that_is_never_seen_is_on_the_boundary(empty):
    x = np.insert([[3, 1], [10, 6], [0, 2], [5, 0]], empty, 0, axis=1)
    fit, name = mt.fit("multinomial", x), f"probabilities[{empty}]"
    assert [(w.code, name in w) for w in fit.warnings] == [("boundary", True)]
    assert fit.params["probabilities"] == pytest.approx(x.sum(axis=0) / 27, abs=1e-7)
    errors = np.delete(fit.stderr["probabilities"], empty)
    assert errors == pytest.approx([np.sqrt(2 / 9 / 27)] * 2, rel=1e-4)
    low, high = next(row[3:] for row in fit.rows() if row[0] == name)
    assert (low, high) == pytest.approx((0, 1 - np.exp(-1.9207 / 27)), abs=0.04)


def test_only_shares_that_are_all_alike_are_refused():
    with pytest.raises(mt.DataError, match="same shares"):
        mt.fit("dirichlet", np.outer([1, 3, 7, 1.1], [0.2, 0.3, 0.5]))
    assert mt.fit("dirichlet", [[2, 3, 5], [1, 4, 5], [3, 2, 5]]).converged


@pytest.mark.slow
def test_plain_select_knows_shares_and_parts_of_one_total():
    rng = np.random.default_rng(0)
    shares = np.vstack([rng.dirichlet(alpha, 60) for alpha in ([20, 8, 8], [8, 8, 20])])
    for x in (shares, shares.round(2), (100 * shares).round()):
        assert repr(mt.select(None, x)[0].family) == "mixture(dirichlet(dim=3), k=2)"
    counts = rng.multinomial(30, [0.2, 0.3, 0.5], 80)
    assert repr(mt.select(None, counts)[0].family) == "multinomial(dim=3)"
    assert "gaussian" in repr(mt.select(None, rng.normal(50, 0.1, (60, 2)))[0].family)


def test_plain_select_tries_heavy_tails_only_where_rows_lie_far_out():
    rng = np.random.default_rng(0)
    x = stats.multivariate_t([0, 0], df=2).rvs(150, random_state=rng)
    best = mt.select(None, x)[0]
    assert "student_t" in repr(best.family)
    assert len(best.family.components) == 1
    assert not any(
        "student_t" in repr(f.family) for f in mt.select(None, rng.normal(size=(150, 2)))
    )


def test_a_dirichlet_is_counted_in_its_shares():
    count = mt.moment_count("dirichlet(dim=3)")
    assert (count.value, count.moments_of) == (2, "X/ΣX")
    assert count.verify()


@pytest.mark.parametrize("spec", ["dirichlet", "multinomial", "student_t(dim=3)"])
def test_the_built_in_densities_are_checked(spec):
    assert "logpdf" in mt.check_family(spec)


def test_a_density_that_is_not_that_of_the_draws_fails_its_check():
    wrong = mt.define(
        "wrong",
        {"alpha": PositiveVectors(3)},
        dim=3,
        logpdf=lambda x, alpha: WAYS["broadcasting"](x, alpha) + gammaln(alpha).sum(axis=-1),
        sample=lambda rng, n, alpha: rng.dirichlet(alpha, n),
    )
    with pytest.raises(mt.FamilyError, match="density of the draws"):
        mt.check_family(wrong)


def test_likelihoods_given_a_total_go_only_with_their_like():
    rows = np.random.default_rng(0).multinomial(9, [0.2, 0.3, 0.5], 30)
    with pytest.raises(mt.FamilyError, match="only some of its components"):
        mt.fit("mixture(multinomial(dim=3), product(poisson, k=3))", rows)
    with pytest.raises(mt.FamilyError, match="each row's total"):
        mt.select(["product(multinomial(dim=2), poisson)", "product(poisson, k=3)"], rows)
