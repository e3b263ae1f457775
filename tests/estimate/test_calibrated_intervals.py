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


def test_a_quantile_far_from_linear_has_about_the_interval_of_its_logarithm():
    fit = mt.fit("weibull", [1.2, 3.4, 2.2])
    logarithm = fit.derived(lambda d: np.log(d.ppf(0.05)))
    assert np.log(fit.quantile(0.05).low) == approx(logarithm.low, rel=0.1)


def test_a_quantile_between_edges_stays_within_their_reach_at_a_high_level():
    fit = mt.fit("uniform", [1.2, 3.4, 2.2])
    usual, wide = fit.quantile(0.9), fit.quantile(0.9, 0.999)
    assert -100 < wide.low < usual.low < usual.high < wide.high < 100


def test_a_profile_lets_another_parameter_come_back_from_its_limit():
    x = [1.2, 3.4, 2.2, 7.9, 4.1]
    fit = mt.fit("student_t", x)
    assert fit.params["df"] > 1e6
    low = fit.intervals(0.8, "profile")["scale"][0]
    df, location = np.meshgrid(np.geomspace(0.3, 30, 100), np.linspace(2, 5, 100))
    highest = stats.t.logpdf(np.reshape(x, (-1, 1, 1)), df, location, low).sum(axis=0).max()
    assert 2 * (fit.log_likelihood - highest) == approx(stats.chi2(1).ppf(0.8), abs=0.01)


def test_a_function_of_a_product_is_calibrated_and_so_is_its_saved_fit(tmp_path):
    x = np.random.default_rng(1).normal(size=(6, 2))
    fit = mt.fit("product(gaussian, gamma)", np.column_stack([x[:, 0], np.exp(x[:, 1])]))
    exact = stats.t(5, x[:, 0].mean(), stats.sem(x[:, 0])).interval(0.9)
    assert_near(fit.derived(lambda d: d.mean[0], 0.9)[1:], exact, 0.02)
    mt.save(fit, tmp_path / "fit.json")
    assert_near(mt.load(tmp_path / "fit.json").intervals(0.9)["mean_1"], exact, 0.02)


def test_a_quantile_of_a_linear_image_has_the_exact_interval():
    x = np.random.default_rng(0).exponential(2, 5)
    exact = 1 + np.log(10) * 2 * x.sum() / stats.chi2(10).isf([0.025, 0.975])
    fit = mt.fit("affine(exponential, scale=2, shift=1)", 1 + x)
    assert_near(fit.quantile(0.9)[1:], exact, 0.01)


def test_slight_errors_leave_the_intervals_of_a_family_without_a_gaussian_part():
    x = np.random.default_rng(0).exponential(2, 5)
    exact = 2 * x.sum() / stats.chi2(10).isf([0.025, 0.975])
    assert_near(mt.fit("exponential", x, errors=1e-3).intervals()["scale"], exact, 0.01)


def test_the_profile_of_a_pooled_effect_lets_studies_differ_that_seem_alike():
    x, errors = np.array([0.1, 0.2, 0.15, 0.12, 0.3]), np.array([0.1, 0.2, 0.1, 0.3, 0.2])
    fit = mt.fit("gaussian", x, errors=errors)
    high = fit.intervals(method="profile")["mean"][1]
    sds = np.hypot(errors, np.linspace(0, 0.3, 100)[:, None])
    highest = stats.norm.logpdf(x, high, sds).sum(axis=1).max()
    assert 2 * (fit.log_likelihood - highest) == approx(stats.chi2(1).ppf(0.95), abs=0.01)


def test_a_quantile_between_edges_can_move_towards_the_farther_one():
    fit = mt.fit("uniform", np.random.default_rng(0).random(50))
    estimate, low, high = fit.quantile(0.3)
    # Each edge is off by an exponential of mean 1/n, and they count as 0.7 and 0.3.
    assert 50 * np.array([estimate - low, high - estimate]) == approx([2.1, 0.9], abs=0.3)
    assert fit.intervals()["low"][1] == fit.params["low"]


@pytest.mark.filterwarnings("error")
def test_quantiles_of_resamples_with_other_supports_raise_no_warning():
    fit = mt.fit("uniform", [0.1, 0.2, 0.35, 0.5, 0.7, 0.8, 0.95, 3], bootstrap=20, seed=0)
    estimate, low, high = fit.quantile(0.9)
    assert low < 1 < estimate <= high
