import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import optimize, stats

import momentry as mt
from members import MOMENT, SCIPY, at, random_member
from shared_files import shared_cases, shared_path

TWO_GAUSSIANS = "mixture(gaussian, k=2)"


@pytest.mark.parametrize("case", shared_cases("data/expected.json"))
def test_reference_fits(case, cli):
    path = shared_path(f"data/{case['data']}")
    table = pd.read_csv(path)
    counts = table.pop("count") if "count" in table else None
    fit = mt.fit(case["family"], table, weights=counts)
    assert fit.log_likelihood > case["log_likelihood"] - 0.01
    assert (fit.n, fit.collapsed) == (case["n"], False)
    printed = cli(
        "fit", case["family"], path, "--json", *["--weights", "count"] * (counts is not None)
    ).json
    assert printed["log_likelihood"] == approx(fit.log_likelihood, abs=1e-6)
    if "moment_solutions" in case:
        assert len(fit.moment_solutions) == len(case["moment_solutions"])
        for solution in case["moment_solutions"]:
            assert approx(solution, rel=1e-6) in fit.moment_solutions


KINDS = [name for name in MOMENT if name not in ("bernoulli", "binomial")] + ["binomial(trials=9)"]


@pytest.mark.parametrize("spec", [*MOMENT, *(f"mixture({name}, k=2)" for name in KINDS)])
@pytest.mark.slow
def test_exact_moments_give_the_member_back(spec):
    family, rng = mt.family(spec), random.Random(spec)
    for _ in range(3):
        member = random_member(family, rng)
        moments = [at(family.moment(n), member) for n in range(1, len(member) + 1)]
        solutions = mt.fit(family, moments=moments, n=1000).moment_solutions
        values = sorted(map(float, mt.distribution(family, member).params.values()))
        assert approx(values, rel=1e-5, abs=1e-7) in [sorted(s.values()) for s in solutions]


@pytest.mark.parametrize("name", [name for name in SCIPY if name != "binomial"])
def test_no_other_optimiser_finds_a_higher_likelihood(name):
    member = {k: float(v) for k, v in random_member(mt.family(name), random.Random(2)).items()}
    x = SCIPY[name](**member).rvs(300, random_state=0)

    def loss(values):
        frozen = SCIPY[name](*values)
        return -(frozen.logpmf if hasattr(frozen, "logpmf") else frozen.logpdf)(x).sum()

    fit = mt.fit(name, x)
    assert fit.log_likelihood == approx(-loss(fit.params.values()))
    rival = optimize.minimize(loss, list(member.values()), method="Nelder-Mead")
    assert fit.log_likelihood > -rival.fun - 1e-6


@pytest.mark.parametrize("c", [1e-9, 1, 1e9])
def test_units(c):
    x = c * np.array([1, 2, 3, 6])
    moments, refined = (mt.fit("gamma", x, refine=refine).params for refine in (False, True))
    assert moments == approx({"shape": 18 / 7, "scale": 7 * c / 6}, rel=1e-10, abs=0)
    assert refined == approx({"shape": 2.62098955, "scale": 1.14460586 * c}, rel=1e-8, abs=0)


def test_small_scale():
    fit = mt.fit(TWO_GAUSSIANS, 1e-5 * np.array([1, 2, 3, 21, 22, 23]))
    expected = {"weight_1": 0.5, "weight_2": 0.5, "mean_1": 2e-5, "mean_2": 22e-5}
    expected |= dict.fromkeys(["variance_1", "variance_2"], 2e-10 / 3)
    assert fit.params == approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("first", "second", "n", "seed"),
    [
        (("gaussian", stats.norm()), ("uniform", stats.uniform(-1, 6)), 200_000, 2),
        (("laplace", stats.laplace()), ("laplace", stats.laplace(4, 2)), 60_000, 0),
        (("gamma", stats.gamma(9)), ("uniform", stats.uniform(0.5, 4)), 2000, 0),
    ],
)
def test_edges_and_corners_do_not_trap_the_search(first, second, n, seed):
    (names, (a, b)), rng = zip(first, second, strict=True), np.random.default_rng(seed)
    x = np.where(rng.random(n) < 0.4, a.rvs(n, rng), b.rvs(n, rng))
    fit = mt.fit("mixture({}, {})".format(*names), x)
    assert fit.log_likelihood == approx(fit.distribution.logpdf(x).sum(), abs=0.01)
    assert fit.log_likelihood > np.log(0.4 * a.pdf(x) + 0.6 * b.pdf(x)).sum()


@pytest.mark.parametrize("offset", [1_700_000_000, 2**60])
def test_large_offset(offset):
    params = mt.fit("gaussian", offset + np.array([0, 1, 2, 5])).params
    assert params["mean"] == approx(offset + 2, rel=1e-15)
    assert params["variance"] == approx(3.5, rel=1e-9)


def test_single_precision():
    fit = mt.fit("gaussian", np.float32([20000, 20001, 20002]))
    assert fit.params == approx({"mean": 20001, "variance": 2 / 3}, rel=1e-9)


def test_frequencies_are_repeated_rows():
    table = mt.fit("gaussian", [0, 1, 2], weights=[1, 2, 5])
    rows = mt.fit("gaussian", [0, 1, 1, 2, 2, 2, 2, 2])
    assert table.params == approx({"mean": 1.5, "variance": 0.5})
    assert (table.n, table.stderr, table.bic) == (8, approx(rows.stderr), approx(rows.bic))


def test_size_below_one():
    x = [0, 0, 0, 0, 1, 1, 2, 12]
    moments = mt.fit("negative_binomial", x, refine=False).params
    assert moments == approx({"size": 16 / 51, "odds": 51 / 8}, rel=1e-10)
    size, odds = mt.fit("negative_binomial", x).params.values()
    assert (size, size * odds) == approx((0.32138979, 2), abs=1e-8)


def test_under_dispersion():
    fit = mt.fit("negative_binomial", [2, 3, 3, 4])
    assert fit.log_likelihood == approx(-6.271372, abs=1e-4)
    assert "Poisson limit" in " ".join(fit.warnings)


def test_a_flat_ridge_is_followed_to_its_end():
    low, high = (stats.norm.ppf((np.arange(n) + 0.5) / n) for n in (160, 40))
    fit = mt.fit(TWO_GAUSSIANS, np.concatenate([low, 2 + high]))
    found = [fit.params[name] for name in ("weight_1", "mean_1", "mean_2")]
    assert found == approx([0.81969, 0.02353, 2.11138], abs=1e-5)
    assert fit.log_likelihood == approx(-329.443497, abs=1e-6)


def test_ties_collapse_a_component():
    fit = mt.fit(TWO_GAUSSIANS, [0, 1, 2, 3, 4, 20, 20, 20])
    found = [fit.params[name] for name in ("weight_1", "weight_2", "mean_1", "mean_2")]
    assert found == approx([5 / 8, 3 / 8, 2, 20], rel=1e-6)
    assert np.isfinite([*fit.params.values(), fit.log_likelihood]).all()
    assert "collapsed" in " ".join(fit.warnings)


def test_heavy_tails():
    fit = mt.fit("laplace", np.random.default_rng(0).standard_cauchy(10_000), refine=False)
    assert "A few rows dominate the moments" in " ".join(fit.warnings)


@pytest.mark.parametrize(
    ("spec", "data", "weights", "message"),
    [
        ("mixture(gamma, k=2)", [0, 1, 2, 3, 20, 22, 24], None, "value 0 in row 1"),
        ("poisson", [1, 2.5, -1], None, "value 2.5 in row 2"),
        ("gaussian", [], None, "empty"),
        ("gaussian", [3, 3, 3], None, "constant"),
        ("gaussian", [1, 2, np.nan], None, "row 3.*missing"),
        ("gaussian", [1, np.inf, 2], None, "row 2.*not finite"),
        ("gaussian", [1, 2, "three"], None, "'three' in row 3"),
        ("gaussian", [1, None, 3], None, "row 2"),
        ("mixture(gaussian, k=3)", [1, 2, 1, 3], None, "too few distinct"),
        ("gaussian", [0, 1, 2], [1, 2], "2 weights for 3 rows"),
        ("gaussian", [0, 1, 2], [1, -2, 5], "weight -2 in row 2"),
        ("poisson", [[1, 2], [3, 4]], None, "1 column"),
    ],
)
def test_bad_data_name_the_cause(spec, data, weights, message):
    with pytest.raises(mt.DataError, match=message):
        mt.fit(spec, data, weights=weights)


def test_with_no_solution_the_nearest_is_taken_and_said():
    fit = mt.fit("mixture(poisson, k=2)", [2, 3, 4], weights=[10, 20, 10], refine=False)
    assert (fit.moment_solutions, fit.method) == ([], "nearest moments")
    assert "no admissible solution" in " ".join(fit.warnings)


def test_a_family_that_is_not_identifiable_is_flagged():
    rng = np.random.default_rng(0)
    x = rng.normal(1, 1, 20_000) + rng.laplace(2, 1, 20_000)
    fit = mt.fit("convolution(gaussian, laplace)", x, refine=False)
    assert fit.params["mean_1"] + fit.params["location_2"] == approx(x.mean())
    assert "not identifiable" in " ".join(fit.warnings)


def test_a_redundant_component_is_flagged():
    fit = mt.fit("mixture(poisson, k=2)", [1, 2, 3, 4, 5], weights=[10, 25, 30, 25, 10])
    assert "redundant" in " ".join(fit.warnings)


def test_a_near_tie_is_flagged():
    x = np.add.outer([-6, 0, 6], stats.norm.ppf((np.arange(60) + 0.5) / 60)).ravel()
    assert "almost as well" in " ".join(mt.fit(TWO_GAUSSIANS, x).warnings)


def test_containers_give_one_result():
    values, counts = [0, 1, 2, 3, 7], [5, 9, 4, 2, 1]
    rows, columns = np.repeat(values, counts), {"value": values, "count": counts}
    fits = [mt.fit("negative_binomial", kind(rows)) for kind in (list, iter, pd.Series, pl.Series)]
    fits += [
        mt.fit("negative_binomial", f(columns), weights="count")
        for f in (pd.DataFrame, pl.DataFrame)
    ]
    assert [fit.params for fit in fits] == [approx(mt.fit("negative_binomial", rows).params)] * 6


def test_bins_are_fitted_by_the_interval_likelihood():
    edges, counts = np.array([-np.inf, 0, 1, 2, 4, np.inf]), np.array([20, 31, 27, 40, 9])

    def loss(values):
        return -counts @ np.log(np.diff(stats.norm(values[0], values[1] ** 0.5).cdf(edges)))

    rival = optimize.minimize(loss, [1, 2], method="Nelder-Mead", options={"xatol": 1e-8})
    fit = mt.fit("gaussian", mt.bins(edges[:-1], edges[1:], counts))
    assert list(fit.params.values()) == approx(rival.x, rel=1e-5)
    assert fit.log_likelihood == approx(-rival.fun)


def test_an_affine_image():
    x = np.random.default_rng(0).poisson(3, 500)
    fit = mt.fit("affine(poisson, scale=2, shift=1)", 2 * x + 1)
    assert fit.params["rate"] == approx(x.mean())
    assert fit.log_likelihood == approx(stats.poisson(x.mean()).logpmf(x).sum())
