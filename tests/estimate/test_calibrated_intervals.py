"""The default intervals against exact ones, and their coverage where there are none."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import momentry as mt


def assert_near(found, exact, share=0.1):
    assert found == approx(tuple(exact), abs=share * (exact[1] - exact[0]))


@pytest.mark.parametrize(("n", "unit", "level"), [(5, 1, 0.95), (8, 1e-9, 0.99), (40, 1e9, 0.8)])
def test_a_gaussian_has_students_and_the_chi_squared_intervals(n, unit, level):
    x = unit * np.random.default_rng(n).normal(3, size=n)
    fit, tails = mt.fit("gaussian", x), np.array([1 - level, 1 + level]) / 2
    found, error = fit.intervals(level), stats.sem(x)
    assert_near(found["mean"], stats.t(n - 1, x.mean(), error).ppf(tails), 0.02)
    assert_near(found["variance"], n * x.var() / stats.chi2(n - 1).isf(tails))
    tolerance = stats.nct(n - 1, stats.norm.ppf(0.1) * n**0.5).ppf(tails)
    assert_near(fit.quantile(0.1, level)[1:], x.mean() + error * tolerance, 0.05)
    assert fit.derived(lambda d: d.variance, level)[1:] == approx(found["variance"], rel=0.01)


def test_an_exponential_has_the_chi_squared_interval_however_it_is_truncated():
    x = np.random.default_rng(0).exponential(2, 5)
    exact = 2 * x.sum() / stats.chi2(10).isf([0.025, 0.975])
    assert_near(mt.fit("exponential", x).intervals()["scale"], exact, 0.01)
    assert_near(mt.fit("exponential", x + 3, truncated=(3, None)).intervals()["scale"], exact, 0.01)


@pytest.mark.parametrize("n", [7, 3000])
def test_the_edge_of_a_pareto_has_the_interval_of_its_pivot(n):
    x = 1000 * (1 + np.random.default_rng(n).pareto(1.5, n))
    reach = np.log(x / x.min()).mean() * stats.f(2, 2 * n - 2).ppf(0.95) / (n - 1)
    assert_near(mt.fit("pareto", x).intervals()["minimum"], x.min() * np.exp([-reach, 0]), 0.15)


def test_a_quantile_beside_an_edge_can_lie_below_every_row():
    estimate, low, high = mt.fit("pareto", [1200, 1350, 1500, 1900, 2600, 4100, 7000]).quantile(
        0.05
    )
    assert 600 < low < 1019.48 < estimate < high


@pytest.mark.parametrize("n", [15, 100_000])
def test_no_events_give_the_rule_of_three(n):
    low, high = mt.fit("poisson", np.zeros(n)).intervals()["rate"]
    assert (low, n * high) == approx((0, 3), abs=0.3)


def test_censored_lifetimes_are_covered():
    hits = []
    for seed in range(100):
        x = np.random.default_rng(seed).weibull(2, 10)
        fit = mt.fit("weibull", np.minimum(x, 1.1), event=x < 1.1)
        low, high = fit.intervals(0.8)["shape"]
        hits.append(low < 2 < high)
    assert np.mean(hits) == approx(0.8, abs=0.08)


def test_overlapping_components_have_longer_intervals_than_their_profiles():
    rng = np.random.default_rng(1)
    fit = mt.fit("mixture(gaussian, k=2)", rng.normal(size=100) + 2.5 * (rng.random(100) < 0.6))
    found, plain = (np.array(list(fit.intervals(method=m).values())) for m in (None, "profile"))
    assert (np.diff(found) > 0.99 * np.diff(plain)).all()
    assert np.diff(found).sum() > 1.05 * np.diff(plain).sum()


def test_many_rows_have_walds_intervals():
    fit = mt.fit("gamma", np.random.default_rng(0).gamma(2, size=5000))
    assert fit.intervals() == fit.intervals(method="wald")


@pytest.mark.parametrize("family", ["gamma", "uniform"])
def test_a_saved_fit_keeps_its_intervals_and_gives_others(family, tmp_path):
    fit = mt.fit(family, np.random.default_rng(0).gamma(2, size=8))
    mt.save(fit, tmp_path / "fit.json")
    for copy in (mt.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert copy.intervals() == fit.intervals()
        for name, ends in fit.intervals(0.9).items():
            assert copy.intervals(0.9)[name] == approx(ends, rel=1e-6)


@pytest.mark.parametrize("spec", ["gaussian", "mixture(gaussian, k=2)"])
def test_each_column_of_a_gaussian_class_has_the_exact_intervals(spec):
    """A second class far away changes nothing, and a correlation has about Fisher's interval."""
    x = np.random.default_rng(0).normal(size=(8, 2)) @ [[1, 5e5], [0, 1e6]]
    other, suffix = ([x[::-1] * [2, -1] + [99, 0]], "_1") if "mixture" in spec else ([], "")
    fit = mt.fit(spec, np.vstack([x, *other]))
    means, covariances = (
        np.array(fit.intervals()[name + suffix]) for name in ("mean", "covariance")
    )
    for j, column in enumerate(x.T):
        assert_near(means[:, j], stats.t.interval(0.95, 7, column.mean(), stats.sem(column)), 0.02)
        assert_near(covariances[:, j, j], 8 * column.var() / stats.chi2(7).ppf([0.975, 0.025]))
    assert (covariances == covariances.mT).all()

    def correlation(member):
        own = member.components[0][1].covariance
        return own[0, 1] / np.sqrt(own[0, 0] * own[1, 1])

    assert_near(fit.derived(correlation)[1:], stats.pearsonr(*x.T).confidence_interval())


def test_a_label_has_about_jeffreys_interval():
    low, high = mt.fit("categorical", list("aabbbcaaaa")).intervals()["probabilities"]
    for seen, *ends in zip((6, 3, 1), low, high, strict=True):
        assert_near(tuple(ends), stats.beta.interval(0.95, seen + 0.5, 10.5 - seen), 0.03)


def test_classes_that_overlap_in_several_columns_get_a_wider_cutoff_than_chi_squared():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(120, 2)) + np.outer(rng.random(120) < 0.6, [2.6, 0])
    fit = mt.fit("mixture(gaussian, k=2, structure=EII)", x)
    (low, high), plain = fit.intervals()["weight_1"], fit.intervals(method="profile")["weight_1"]
    assert low <= plain[0] + 1e-3 and high >= plain[1] - 1e-3
    assert high - low < 1.5 * (plain[1] - plain[0])
