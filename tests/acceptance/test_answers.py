"""Quantiles, other derived numbers, comparisons and rankings."""

import html

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import polygamma

import momentry as mt
from shared_files import shared_path


def test_an_exponentials_quantile_has_the_exact_interval():
    x = np.random.default_rng(0).exponential(3, 30)
    ends = 60 / stats.chi2(60).ppf([0.975, 0.025])
    fit = mt.fit("exponential", x)
    assert fit.quantile(0.99) == approx(np.log(100) * x.mean() * np.array([1, *ends]), rel=1e-3)
    tail = np.exp(-5 / x.mean() / np.array([1, *ends]))
    assert fit.derived(lambda d: d.sf(5)) == approx(tail, rel=1e-3)
    with pytest.raises(mt.DataError, match="between 0 and 1"):
        fit.quantile(99)


def test_a_gammas_covariance_is_the_inverse_information():
    fit = mt.fit("gamma", np.random.default_rng(0).gamma(3, 2, 500))
    shape, scale = fit.params.values()
    information = [[polygamma(1, shape), 1 / scale], [1 / scale, shape / scale**2]]
    assert fit.parameter_covariance == approx(np.linalg.inv(information) / 500, rel=1e-5)
    frame = fit.to_frame()
    assert list(frame.index) == ["shape", "scale"]
    assert list(frame.loc["shape"]) == [shape, fit.stderr["shape"], *fit.intervals()["shape"]]


def test_separate_clusters_have_the_covariance_of_their_own_means():
    rng = np.random.default_rng(0)
    rows = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 1000)
    rows[500:] += [30, 0]
    fit = mt.fit("mixture(gaussian, k=2)", rows)
    at = [i for i, name in enumerate(fit.family.entry_names) if name.startswith("mean_1")]
    found = fit.parameter_covariance[np.ix_(at, at)]
    assert found == approx(fit.params["covariance_1"] / 500, rel=0.01)


def test_a_regular_comparison_follows_the_chi_squared_law():
    x = np.random.default_rng(0).exponential(size=200)
    found = mt.compare("exponential", "gamma", x, resamples=400)
    own = stats.gamma(*stats.gamma.fit(x, floc=0)).logpdf(x) - stats.expon(0, x.mean()).logpdf(x)
    assert found.statistic == approx(2 * own.sum(), abs=1e-5)
    assert stats.kstest(found.resampled, stats.chi2(1).cdf).pvalue > 0.01
    assert found.p_value == approx(stats.chi2(1).sf(found.statistic), abs=0.08)


def test_a_censored_comparison_follows_it_too():
    rng = np.random.default_rng(0)
    life, limit = rng.exponential(size=150), rng.uniform(0, 3, 150)
    x, seen = np.minimum(life, limit), life < limit
    found = mt.compare("exponential", "weibull", x, event=seen, resamples=300)
    assert stats.kstest(found.resampled, stats.chi2(1).cdf).pvalue > 0.01


@pytest.mark.slow
def test_components_are_found_where_they_are_and_seldom_elsewhere(cli, tmp_path):
    pair, rng = ("gaussian", "mixture(gaussian, k=2)"), np.random.default_rng(0)
    nulls = [mt.compare(*pair, rng.normal(size=50), resamples=39, seed=i) for i in range(30)]
    assert stats.kstest([own.p_value for own in nulls], "uniform").pvalue > 0.01
    np.savetxt(tmp_path / "x.csv", rng.normal(np.resize([0, 5], 100)))
    printed = cli("compare", *pair, tmp_path / "x.csv", "--resamples", 99, "--json").json
    assert printed["p_value"] == 0.01
    with pytest.raises(mt.FamilyError, match="must be the larger"):
        mt.compare(*pair[::-1], rng.normal(size=50))


def test_waiting_times_are_rounded_measurements():
    x = pd.read_csv(shared_path("data/old_faithful.csv"))["waiting"]
    best = mt.select(["mixture(poisson)", "mixture(gaussian)"], x, k=[1, 2, 3])[0]
    assert str(best.family) == "mixture(gaussian, k=2)"
    assert best.log_likelihood == approx(-1034.0017, abs=1e-3)


def test_counts_stay_counts_and_a_coarser_grid_does_not():
    x = np.random.default_rng(0).poisson(6, 300)
    assert str(mt.select(["gaussian", "poisson"], x)[0].family) == "poisson"
    assert not mt.select(None, 25 * x + 3000, k=[1])[0].family.support[0].is_whole


def test_a_winner_that_fits_badly_says_so():
    x = np.random.default_rng(0).lognormal(size=2000)
    best = mt.select(["gaussian", "laplace"], x)[0]
    assert "poor_fit" in [warning.code for warning in best.warnings]


@pytest.mark.parametrize("command", [["fit", "gamma"], ["select", "--k", "1"]])
def test_a_report_stands_alone_and_keeps_text_as_text(command, cli, tmp_path):
    name, path, page = "<script>alert(1)</script>$\\x$", tmp_path / "x.csv", tmp_path / "x.html"
    pd.DataFrame({name: np.random.default_rng(0).gamma(3, size=40)}).to_csv(path, index=False)
    assert cli(*command, path, "--column", name, "--report", page).code == 0
    text = page.read_text()
    assert "<script" not in text
    assert html.escape(name) in text
    assert 'src="data:image' in text
    assert f"momentry {command[0]}" in text


def test_limits_that_are_not_whole_rule_out_counts():
    data = mt.censored([0, 0, 0.04, 3, 15, 0.04, 100], [0.04, 0.04, 10, 3, 15, 10, 100])
    assert not any(fit.family.support[0].is_whole for fit in mt.select(None, data, k=[1]))


def test_an_end_of_the_support_is_an_open_end_in_resamples():
    rng = np.random.default_rng(0)
    x, visit = rng.exponential(10, 60), rng.uniform(2, 20, 60)
    both = [
        mt.censored(np.where(x < visit, end, visit), np.where(x < visit, visit, np.nan))
        for end in (0, np.nan)
    ]
    first, second = (mt.compare("exponential", "weibull", data, resamples=20) for data in both)
    assert first.resampled == approx(second.resampled, abs=0.01)


def test_a_spike_is_no_ground_for_a_component_and_ties_are_refused():
    pair, x = (
        ("gaussian", "mixture(gaussian, k=2)"),
        np.random.default_rng([30, 165]).normal(size=30),
    )
    found = mt.compare(*pair, x, resamples=39)
    assert found.larger.collapsed
    assert found.p_value > 0.5
    with pytest.raises(mt.DataError, match="rounded"):
        mt.compare(*pair, np.append(x, np.zeros(30)), resamples=39)
