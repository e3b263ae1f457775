"""Small and awkward data. Each kind of fault has a known case, and then a second one."""

import multiprocessing
import os
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
from pytest import approx
from scipy import optimize, special, stats

import momentry as mt
from shared_files import shared_path

TWO = "mixture(gaussian, k=2)"
rng = np.random.default_rng


def q(n):
    return stats.norm.ppf((np.arange(n) + 0.5) / n)


def table(name):
    return pd.read_csv(shared_path(f"data/{name}.csv"))


def codes(fit):
    return [warning.code for warning in fit.warnings]


def said(fit, code):
    return " ".join(warning for warning in fit.warnings if warning.code == code)


def by_labels(groups, logpdf):
    """The log-likelihood of the mixture that has one component for each group."""
    x = np.concatenate(groups)
    logs = [np.log(len(group) / len(x)) + logpdf(x, group) for group in groups]
    return special.logsumexp(logs, axis=0).sum()


def gaussian_of(x, group):
    return stats.multivariate_normal(group.mean(axis=0), np.cov(group.T, bias=True)).logpdf(x)


@pytest.mark.parametrize(("rows", "columns", "gap"), [(1000, 50, 50), (160, 12, 1e6)])
def test_far_clusters_with_few_rows(rows, columns, gap):
    x = rng(0).normal(size=(rows, columns))
    x[: rows // 2, 0] += gap
    fit = mt.fit(TWO, x)
    assert [fit.params[f"mean_{i}"][0] for i in (1, 2)] == approx([0, gap], abs=0.3)
    assert not fit.collapsed


def test_a_small_tight_cluster():
    draw = rng(3)
    x = np.vstack([draw.normal(size=(500, 2)), 0.7 + 0.05 * draw.normal(size=(25, 2))])
    assert mt.fit(TWO, x).log_likelihood == approx(-1431.523, abs=1e-3)


@pytest.mark.parametrize("columns", [1, 4])
def test_a_small_tight_cluster_inside_one_of_two(columns):
    draw = rng(5)
    groups = [
        m + s * draw.normal(size=(n, columns))
        for m, s, n in [(0, 1, 400), (6, 1, 300), (0.4, 0.02, 30)]
    ]
    fit = mt.fit("mixture(gaussian, k=3)", np.concatenate(groups))
    assert fit.log_likelihood >= by_labels(groups, gaussian_of)


@pytest.mark.parametrize(
    ("rates", "each"), [((10_000, 10_500), 2500), ((1e9, 1.0002e9, 1.0005e9), 40)]
)
def test_refinement_keeps_narrow_components(rates, each):
    x = rng(0).poisson(np.repeat(rates, each))
    fit = mt.fit(f"mixture(poisson, k={len(rates)})", x)
    found = [fit.params[f"rate_{i + 1}"] for i in range(len(rates))]
    assert found == approx(rates, abs=4 * (rates[0] / each) ** 0.5)
    assert fit.warnings == []


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("gamma", [stats.gamma(5, scale=scale) for scale in (1, 1e2, 1e4, 1e6)]),
        ("gaussian", [stats.norm(5 * scale, scale) for scale in (1e-6, 1, 1e6)]),
        ("exponential", [stats.expon(scale=scale) for scale in (1e-4, 1, 1e5)]),
    ],
)
@pytest.mark.parametrize("each", [30, 5000])
def test_far_apart_scales(name, members, each):
    x = np.concatenate([member.rvs(each, random_state=i) for i, member in enumerate(members)])
    fit = mt.fit(f"mixture({name}, k={len(members)})", x)
    assert fit.log_likelihood >= np.log(np.mean([m.pdf(x) for m in members], axis=0)).sum()
    assert fit.log_likelihood == approx(fit.distribution.logpdf(x).sum(), abs=0.01)


def with_two_outliers():
    x = rng(0).normal(size=(200, 3)) + [3, 0, 0] * (np.arange(200) < 90)[:, None]
    x[:2, 1] += 40
    return x


@pytest.mark.parametrize("data", [lambda: table("breast_cancer"), with_two_outliers])
def test_a_maximum_that_isolates_outliers(data):
    fit = mt.fit("mixture(gaussian, k=2, shared=covariance)", data())
    small = 1 + int(fit.params["weight_2"] < 0.5)
    rows = round(fit.params[f"weight_{small}"] * fit.n)
    assert f"Component {small} is a class of only about {rows} row" in said(fit, "small_class")
    balanced = [other for other in fit.alternatives if 0.05 < other.params["weight_1"] < 0.95]
    assert balanced[0].log_likelihood < fit.log_likelihood
    assert "small_class" not in codes(balanced[0])


def test_bins_in_the_upper_tail():
    edges = [0, 1, 2, 3, 40, np.inf]
    fit = mt.fit("exponential", mt.bins(edges[:-1], edges[1:], [630, 230, 90, 49, 1]))
    assert (fit.params["scale"], fit.log_likelihood) == approx((1.050248, -1031.667298), abs=1e-6)
    assert fit.stderr["scale"] == approx(0.035, abs=5e-4)


def test_bins_in_both_tails():
    counts = np.array([1, 30_000, 40_000, 30_000, 1])
    low, high = [-np.inf, -3, -0.5, 0.5, 60], [-60, -0.5, 0.5, 3, np.inf]

    def loss(variance):
        z = np.array([0.5, 3, 60]) / variance**0.5
        side, middle = (
            np.log(special.ndtr(z[1]) - special.ndtr(z[0])),
            np.log(2 * special.ndtr(z[0]) - 1),
        )
        return -counts @ [special.log_ndtr(-z[2]), side, middle, side, special.log_ndtr(-z[2])]

    best = optimize.minimize_scalar(loss, bounds=(0.1, 5), options={"xatol": 1e-9})
    fit = mt.fit("gaussian", mt.bins(low, high, counts))
    assert (fit.params["variance"], fit.log_likelihood) == approx((best.x, -best.fun), rel=1e-6)


def test_a_large_shape():
    assert mt.fit("gamma", moments=[1000, 1000001]).params["shape"] == approx(1e6)
    fit = mt.fit("gamma", 1e5 + np.arange(-2, 3))
    assert (fit.params["shape"], fit.stderr["shape"]) == approx((5e9, 5e9 * 0.4**0.5), rel=1e-3)


def test_other_narrow_members():
    assert mt.fit("negative_binomial", moments=[10**7, 10**14 + 2 * 10**7]).params[
        "size"
    ] == approx(1e7)
    fit = mt.fit("inverse_gaussian", 1e6 + np.arange(-2, 3))
    assert (fit.params["dispersion"], fit.stderr["mean"]) == approx(
        (2e-18, 0.4**0.5), rel=1e-3, abs=0
    )


def test_huge_counts():
    fit = mt.fit("poisson", 1e10 + 1e5 * np.arange(-1, 2))
    assert fit.stderr["rate"] == approx((1e10 / 3) ** 0.5)
    assert mt.distribution("poisson", {"rate": 3e15}).logpdf(3e15) == approx(-18.737633, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "params", "variance"),
    [
        ("binomial", {"trials": 4e14, "p": 0.25}, 0.75e14),
        ("negative_binomial", {"size": 5e13, "odds": 2}, 3e14),
    ],
)
def test_other_huge_counts_are_nearly_gaussian(name, params, variance):
    x = 1e14 + np.array([-2e7, 0, 1e7])
    assert mt.distribution(name, params).logpdf(x) == approx(
        stats.norm.logpdf(x, 1e14, variance**0.5), abs=1e-5
    )


def whole_profile(x):
    """The trials and the p that lie within the 95% contour, by brute force."""
    trials, p = np.arange(x.max(), 400)[:, None], np.linspace(0.02, 0.95, 3721)
    ways = np.log(special.comb(trials, x)).sum(axis=1, keepdims=True)
    logs = ways + x.sum() * np.log(p) + (trials * len(x) - x.sum()) * np.log1p(-p)
    inside = logs > logs.max() - stats.chi2.ppf(0.95, 1) / 2
    return trials[inside.any(axis=1)][[0, -1], 0], p[inside.any(axis=0)][[0, -1]]


@pytest.mark.parametrize(
    ("trials", "p", "n", "best"), [(40, 0.25, 200, 39), (12, 0.7, 60, 12), (6, 0.5, 900, 6)]
)
def test_a_whole_parameter_is_not_held_fixed(trials, p, n, best):
    x = stats.binom(trials, p).ppf((np.arange(n) + 0.5) / n)
    fit, (expected_trials, expected_p) = mt.fit("binomial", x), whole_profile(x)
    assert fit.params == approx({"trials": best, "p": x.mean() / best})
    assert fit.intervals()["trials"] == tuple(expected_trials)
    assert fit.intervals()["p"] == approx(expected_p, abs=1e-3)
    assert fit.intervals() == fit.intervals(method="profile")
    assert fit.warnings == []


def test_labels_do_not_switch_in_resamples():
    fit = mt.fit(TWO, np.concatenate([q(300), 5 * q(200)]), bootstrap=40)
    assert (fit.params["variance_1"], fit.stderr["variance_1"]) == approx((0.998, 0.13), abs=0.03)


@pytest.mark.parametrize("refine", [True, False])
def test_labels_do_not_switch_between_crossed_clusters(refine):
    draw = rng(0)
    x = np.vstack([draw.normal(size=(1500, 2)) @ [[1, s], [0, 0.15]] for s in (1, -1)])
    fit = mt.fit(TWO, x, bootstrap=12, refine=refine)
    assert fit.stderr["covariance_1"][0, 1] < 0.2


def test_intervals_on_the_boundary():
    fit = mt.fit("mixture(product(bernoulli, k=7), k=3)", table("carcinoma"))
    on_ends = {name: ends for name, ends in fit.intervals().items() if fit.params[name] in (0, 1)}
    assert len(on_ends) == 10
    assert all(name in said(fit, "boundary") for name in on_ends)
    assert min(high - low for low, high in fit.intervals().values()) > 0.02


def test_an_interval_for_a_weight_on_the_boundary():
    x = np.repeat(np.arange(6), [2, 12, 20, 14, 8, 4])
    fit = mt.fit("mixture(point(at=0), poisson)", x)
    low, high = fit.intervals()["weight_1"]

    def loss(rate):
        return -np.log(high * (x == 0) + (1 - high) * stats.poisson.pmf(x, rate)).sum()

    fall = fit.log_likelihood + optimize.minimize_scalar(loss, bounds=(1, 5)).fun
    assert (low, fall) == approx((0, 1.9207), abs=1e-2)


def test_weights_that_are_not_counts():
    fit = mt.fit(TWO, range(9), weights=np.array([2, 8, 12, 8, 6, 10, 16, 10, 3]) / 75)
    assert (fit.params["mean_1"], fit.params["mean_2"]) == approx((2.047032, 5.960553), abs=1e-6)
    assert codes(fit) == ["fractional_weights"]
    assert "as counts" in fit.warnings[0]


@pytest.mark.parametrize("scale", [1e-9, 1 / 600])
def test_the_scale_of_weights_moves_only_the_errors(scale):
    draw = rng(0)
    x, counts = (
        draw.normal(size=(300, 2)) + 3 * draw.integers(2, size=(300, 1)),
        draw.integers(1, 4, 300),
    )
    counted, scaled = (mt.fit(TWO, x, weights=counts * s) for s in (1, scale))
    assert scaled.params["covariance_1"] == approx(counted.params["covariance_1"], rel=1e-5)
    assert scaled.stderr["mean_1"] * scale**0.5 == approx(counted.stderr["mean_1"], rel=1e-4)
    assert scaled.log_likelihood == approx(counted.log_likelihood * scale)
    assert (codes(counted), codes(scaled)) == ([], ["fractional_weights"])


@pytest.mark.parametrize(
    ("spec", "data", "params"),
    [
        ("bernoulli", [1] * 15, {"p": 1}),
        ("poisson", [4, 4, 4], {"rate": 4}),
        ("exponential", [2.5], {"scale": 2.5}),
        ("binomial(trials=6)", [0, 0], {"p": 0}),
        ("gaussian(variance=1)", [3, 3], {"mean": 3}),
    ],
)
def test_constant_data_that_have_an_estimate(spec, data, params):
    assert mt.fit(spec, data).params == approx(params, abs=1e-12)


@pytest.mark.parametrize(
    ("spec", "value"), [("gamma", 2), ("exponential", 0), ("laplace(location=1)", 1)]
)
def test_constant_data_that_have_none(spec, value):
    with pytest.raises(mt.DataError, match="constant"):
        mt.fit(spec, [value] * 5)


def test_a_constant_item_among_latent_classes():
    draw = rng(0)
    x = draw.random((300, 7)) < draw.choice([0.15, 0.85], (300, 1)) * (np.arange(7) > 0)
    fit = mt.fit("mixture(product(bernoulli, k=7), k=2)", x)
    assert (fit.params["p_1_1"], fit.params["p_1_2"]) == (0, 0)
    without = mt.fit("mixture(product(bernoulli, k=6), k=2)", x[:, 1:])
    assert fit.log_likelihood == approx(without.log_likelihood)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_are_matched_by_name(frame):
    x = rng(0).normal(size=(200, 2)) * [1, 9] + [5, 0] * (np.arange(200) < 80)[:, None]
    member = mt.fit(TWO, frame({"a": x[:, 0], "b": x[:, 1]})).distribution
    other = frame({"extra": x[:, 0] * 0, "b": x[:, 1], "a": x[:, 0]})
    assert member.class_probabilities(other[["b", "a"]]) == approx(member.class_probabilities(x))
    assert member.logpdf(other) == approx(member.logpdf(x))
    assert member.components[0][1].logpdf(other) == approx(member.components[0][1].logpdf(x))
    with pytest.raises(mt.DataError, match="no 'a'"):
        member.logpdf(other[["extra", "b"]])


def with_a_flat_group():
    x = rng(0).normal(size=(120, 3)) * [1e-4, 1, 1e5]
    x[:60, 1] = 7
    return x


@pytest.mark.parametrize(
    ("k", "data"), [(7, lambda: table("breast_cancer")), (2, with_a_flat_group)]
)
def test_a_collapsed_fit_can_be_used(k, data):
    fit = mt.fit(f"mixture(gaussian, k={k})", data())
    assert fit.log_likelihood == approx(fit.distribution.logpdf(data()).sum())
    assert np.isfinite([fit.log_likelihood, *fit.distribution.sample(20, 0).ravel()]).all()
    assert fit.collapsed == ("collapsed_component" in codes(fit))


@pytest.mark.parametrize("deviations", [(30_000, 0.1), (1e-9, 1, 1e9)])
def test_conversion_to_scipy(deviations):
    member = mt.fit(
        "gaussian", rng(0).normal(size=(500, len(deviations))) * deviations
    ).distribution
    assert not np.array_equal(member.to_scipy().rvs(), member.to_scipy().rvs())
    for own in (member, member.to_scipy()):
        assert own.cdf(member.params["mean"]) == approx(0.5 ** len(deviations), abs=0.02)


@pytest.mark.parametrize("data", [[0, 0, 0, 0, 0, 0, 1, 5], [-9, 2, 2, 2], [1, 4]])
def test_a_corner_on_tied_values_has_a_standard_error(data):
    fit = mt.fit("laplace", data)
    assert list(fit.stderr.values()) == approx(
        [fit.params["scale"] / len(data) ** 0.5] * 2, rel=0.2
    )


@pytest.mark.parametrize(
    ("spec", "data"),
    [
        ("uniform", [1, 2, 4]),
        ("mixture(poisson, k=2)", [2, 3, 3, 4, 4, 5]),
        ("binomial", [0, 1, 9, 2]),
    ],
)
def test_a_missing_standard_error_has_a_reason(spec, data):
    fit = mt.fit(spec, data)
    assert np.isnan(list(fit.stderr.values())).any()
    assert fit.warnings


@pytest.mark.parametrize(("name", "items", "k"), [("bernoulli", 30, 2), ("poisson", 40, 3)])
def test_wide_products(name, items, k):
    draw = rng(0)
    chances, labels = draw.uniform(0.1, 0.9, (k, items)), draw.integers(k, size=600)
    member = getattr(stats, name)
    x = member.rvs(chances[labels], random_state=draw)
    truth = special.logsumexp(member.logpmf(x[:, None], chances).sum(axis=2), b=1 / k, axis=1).sum()
    fit = mt.fit(f"mixture(product({name}, k={items}), k={k})", x)
    assert fit.log_likelihood > truth
    assert (fit.df, fit.warnings) == (k * items + k - 1, [])


def test_a_hundred_components():
    x = rng(0).poisson(np.repeat((1 + 2 * np.arange(100.0)) ** 2, 8))
    fit = mt.fit("mixture(poisson, k=100)", x)
    assert fit.log_likelihood > by_labels(
        np.split(x, 100), lambda x, g: stats.poisson.logpmf(x, g.mean())
    )


def fitted_elsewhere(family):
    return mt.fit(family, rng(0).poisson(np.repeat([2, 9], 100)))


@pytest.mark.parametrize("how", ["fork", "joblib"])
def test_a_fit_comes_back_from_another_process(how):
    own = mt.define(
        "own",
        {"rate": mt.positive},
        cgf=lambda t, rate: rate * (sympy.exp(t) - 1),
        logpdf=lambda x, rate: stats.poisson.logpmf(x, rate),
    )
    families = [mt.family("mixture(negative_binomial(size=50), k=2)"), own]
    if how == "fork":
        with multiprocessing.get_context("fork").Pool(1) as pool:
            fits = pool.map(fitted_elsewhere, families)
    else:
        x = rng(0).poisson(np.repeat([2, 9], 100))
        fits = joblib.Parallel(2)(joblib.delayed(mt.fit)(family, x) for family in families)
    for fit, family in zip(fits, families, strict=True):
        assert fit.family == family
        assert repr(fit) == repr(fitted_elsewhere(family))


@pytest.mark.parametrize(
    "make",
    [
        lambda: mt.family("affine(product(gaussian(dim=2), gamma(shape=2)), scale=3)"),
        lambda: mt.distribution("uniform", {"low": 0, "high": 2}),
        lambda: mt.fit(TWO, with_two_outliers()),
        lambda: mt.fit("product(binomial, poisson)", rng(0).binomial(5, 0.5, (50, 2))),
        lambda: mt.fit("gaussian", mt.bins([0, 1, 2], [1, 2, 3], [3, 5, 4])),
        lambda: mt.moment_count("mixture(poisson, k=2)"),
    ],
)
def test_results_pickle(make):
    result = make()
    before, text = pickle.dumps(result), repr(result)
    for again in map(pickle.loads, (before, pickle.dumps(result))):
        assert repr(again) == text
        assert getattr(again, "family", again) == getattr(result, "family", result)
        if isinstance(again, mt.Count):
            assert again.verify()
        if isinstance(again, mt.Fit):
            assert codes(again) == codes(result)


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_counts_with_sigchld_ignored():
    code = """
import signal, momentry as mt
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
print(mt.moment_count("mixture(poisson, k=2)").value, mt.ideal_chain("gamma").index)
"""
    assert python(code) == ["3", "2"]


@pytest.mark.slow
def test_the_compiled_kernel_needs_no_writable_folder():
    """numba is left no place for its cache, as on a read-only install with no home."""
    code = """
import numba.core.caching, numpy as np, momentry as mt
numba.core.caching.CacheImpl._locator_classes = []
x = np.arange(2.0**22) % 4
print(*mt.fit("gaussian", mt.sketch(x, histogram=False), refine=False).params.values())
"""
    assert list(map(float, python(code))) == approx([1.5, 1.25])
