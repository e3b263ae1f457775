"""What each kind of plot draws for one column."""

import io
import tracemalloc
from itertools import pairwise

import matplotlib
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import momentry as mt
from drawings import band_across, bend, drawn, parts, points, texts
from observation_cases import CASES

CHARTS = ["probability", "cdf", "tail", "return_level"]
slow = pytest.mark.slow


def rng(seed=0):
    return np.random.default_rng(seed)


def evenly(n):
    return (np.arange(n) + 0.5) / n


def levels_of(axes, kind, name):
    """Values, and the shares below them."""
    x, y = points(axes, name)
    return {"tail": (x, 1 - y), "return_level": (y, 1 - 1 / x)}.get(kind, (x, y))


@pytest.fixture(scope="module")
def lifetimes():
    x, seen = np.array([12.0, 30, 41, 55, 63, 70, 88, 120]), np.array([1, 1, 0, 1, 1, 0, 1, 0])
    return mt.fit("weibull", x, event=seen)


@pytest.mark.parametrize(
    ("family", "title"),
    [
        ("weibull", "Weibull"),
        ("exp(gaussian)", "log-normal"),
        ("gumbel", "Gumbel"),
        pytest.param("gaussian", "normal", marks=slow),
        pytest.param("loglogistic", "log-logistic", marks=slow),
        pytest.param("rayleigh", "Weibull", marks=slow),
        pytest.param("pareto", "Pareto", marks=slow),
        pytest.param('scipy("weibull_min", loc=0)', "Weibull", marks=slow),
    ],
)
def test_a_family_is_straight_on_its_own_paper(family, title):
    axes = drawn(mt.fit(family, 1e-5 * rng().weibull(2, 20)), "probability")
    assert axes.get_title() == f"{title} paper" and bend(axes) < 1e-6


@slow
def test_the_paper_goes_by_the_distribution_and_not_by_its_name():
    named = mt.define(
        "weibull",
        parameters={"centre": mt.reals},
        support=mt.reals,
        logpdf=lambda x, centre: stats.logistic.logpdf(x - centre),
        cdf=lambda x, centre: stats.logistic.cdf(x - centre),
    )
    assert drawn(mt.fit(named, rng().logistic(size=20)), "probability").get_title() == (
        "logistic paper"
    )


@pytest.mark.parametrize("kind", CHARTS)
def test_the_data_the_fit_and_the_band_of_censored_rows(lifetimes, kind):
    axes, shape, scale = drawn(lifetimes, kind), *lifetimes.params.values()
    steps = 1 - np.cumprod([1, 7 / 8, 6 / 7, 4 / 5, 3 / 4, 1 / 2])
    x, shares = levels_of(axes, kind, "data")
    if kind == "cdf":
        assert np.unique(shares) == approx(steps) and x.max() == 120
    else:
        assert x.tolist() == [12, 30, 55, 63, 88] and shares == approx((steps[1:] + steps[:-1]) / 2)
    x, shares = levels_of(axes, kind, "fit")
    assert shares == approx(stats.weibull_min.cdf(x, shape, scale=scale))
    for q in (0.15, 0.5, 0.7):
        where = {"tail": (1 - q, 1), "return_level": (1 / (1 - q), 0)}.get(kind, (q, 1))
        assert band_across(axes, *where) == approx(lifetimes.quantile(q)[1:], rel=0.04)
    scales = {"probability": "log function", "tail": "log log", "return_level": "log linear"}
    assert f"{axes.get_xscale()} {axes.get_yscale()}" == scales.get(kind, "linear linear")


def test_a_band_holds_its_level_as_the_exact_interval_does():
    """For a Gaussian's quantile that is from the noncentral t."""
    x = rng().normal(size=12)
    axes = drawn(mt.fit("gaussian", x), "probability", level=0.9)
    factors = stats.nct.ppf([0.05, 0.95], 11, stats.norm.ppf(0.1) * 12**0.5) / 12**0.5
    assert band_across(axes, 0.1, 1) == approx(x.mean() + factors * x.std(ddof=1), abs=0.02)
    assert "90% confidence band" in texts(axes)


def test_maxima_get_return_levels_with_the_quantile_asked_for():
    fit = mt.fit("gev", stats.genextreme(-0.1, 30, 5).ppf(evenly(60)))
    axes = fit.plot(io.BytesIO(), quantiles=0.99).axes[1]
    estimate, low, high = fit.quantile(0.99)
    assert axes.get_xlim() == approx((1, 1000)) and axes.get_ylim()[1] > high
    assert points(axes, "quantile") == approx(np.array([[100] * 3, [low, estimate, high]]))
    assert band_across(axes, 100, 0) == approx((low, high), rel=1e-3)


def test_weights_ties_and_a_saved_fit_draw_the_same(tmp_path):
    x, counts = np.array([1.0, 2, 3, 5, 8]), np.array([1, 4, 2, 2, 1])
    weighted = mt.fit("gamma", x, weights=counts)
    mt.save(weighted, tmp_path / "fit.json")
    fits = weighted, mt.fit("gamma", x.repeat(counts)), mt.load(tmp_path / "fit.json")
    for axes in (drawn(fit, "probability") for fit in fits):
        assert points(axes, "data") == approx(np.array([x, [0.05, 0.3, 0.6, 0.8, 0.95]]))
        assert band_across(axes, 0.5, 1) == approx(weighted.quantile(0.5)[1:], rel=0.01)


def test_bins_and_non_detects_are_placed_where_their_level_is_known():
    bins = mt.bins([0, 10, 20, 40], [10, 20, 40, np.inf], [10, 40, 30, 20])
    found = points(drawn(mt.fit("weibull", bins), "probability"), "data")
    assert found == approx(np.array([[10, 20, 40], [0.1, 0.5, 0.8]]), rel=1e-4)
    low = [np.nan] * 4 + [2, 3, 9, 40]
    axes = drawn(mt.fit("lognormal", mt.censored(low, [1] * 4 + low[4:])))
    assert (axes.get_title(), axes.get_xscale()) == ("distribution function", "log")
    assert points(axes, "data")[:, 0] == approx([1, 0.5], rel=1e-4)


@slow
def test_truncated_rows_are_set_against_what_could_be_seen():
    x = stats.lognorm(1.5).isf(evenly(40) * stats.lognorm(1.5).sf(2))
    fit = mt.fit("lognormal", x, truncated=(2, None))
    fitted = stats.lognorm(fit.params["sigma"], scale=np.exp(fit.params["mu"]))
    tail = drawn(fit, "tail")
    assert points(tail, "data")[1] == approx(evenly(40)[::-1]) and "from 2," in texts(tail)
    x, above = points(tail, "fit")
    assert above == approx(fitted.sf(x) / fitted.sf(2))
    expected = fit.derived(lambda d: d.isf(0.2 * d.sf(2)))[1:]
    assert band_across(tail, 0.2, 1) == approx(expected, rel=0.01)
    shares = points(drawn(fit, "probability"), "data")[1]
    assert shares == approx(1 - fitted.sf(2) * evenly(40)[::-1])


@slow
def test_a_ridge_to_the_pareto_limit_leaves_the_band_bounded():
    """A grid over the members that the plain likelihood allows gives 3.50 to 5.88."""
    x = stats.lognorm(1.5).isf(evenly(40) * stats.lognorm(1.5).sf(2))
    axes = drawn(mt.fit("lognormal", x, truncated=(2, None)), "cdf")
    assert band_across(axes, 0.5, 1) == approx((3.50, 5.88), rel=0.04)


@slow
def test_a_band_that_is_out_of_reach_is_left_out_with_a_note():
    fit = mt.fit("skew_t", stats.skewnorm(3).ppf(evenly(60)))
    axes = drawn(fit, "cdf")
    assert not parts(axes, "band") and "would take minutes" in texts(axes)


@pytest.mark.parametrize(
    ("family", "title"),
    [("weibull", "Weibull paper"), ("uniform", "Q–Q"), ("gumbel", "return levels")],
)
def test_the_usual_plot_suits_the_family(family, title):
    assert mt.fit(family, rng().weibull(2, 8)).plot(io.BytesIO()).axes[1].get_title() == title


@slow
def test_one_early_failure_does_not_hide_those_who_entered_later():
    x, entry = np.array([1.0, 6, 7, 9, 12, 15]), np.array([0.0, 3, 3, 4, 5, 5])
    axes = drawn(mt.fit("weibull", x, truncated=(entry, None)), "tail")
    assert points(axes, "data")[0].tolist() == [6, 7, 9, 12, 15] and "1 row " in texts(axes)


def test_counts_have_steps_and_a_band_for_each_share():
    fit = mt.fit("poisson", x := rng().poisson(3, 30))
    axes = drawn(fit, "cdf")
    at, shares = points(axes, "fit")
    assert shares[at == 2] == approx(stats.poisson.cdf([1, 2], x.mean()))
    assert band_across(axes, 2.5, 0) == approx(fit.derived(lambda d: d.cdf(2))[1:], rel=1e-3)


@slow
def test_the_band_of_a_mixture_follows_it_across_a_gap():
    fit = mt.fit(
        "mixture(gaussian, k=2)", np.append(rng().normal(size=40), rng(1).normal(14, 1, 60))
    )
    expected = stats.binomtest(40, 100).proportion_ci(method="wilson")
    assert band_across(drawn(fit, "cdf"), 7, 0) == approx(tuple(expected), abs=0.01)


@slow
def test_a_summary_keeps_rare_failures_and_far_tails():
    life, age = 5000 * rng().weibull(2, 200_000), rng(1).uniform(0, 200, 200_000)
    fit = mt.fit("weibull", np.minimum(life, age), event=life < age)
    assert points(drawn(fit, "probability"), "data")[0] == approx(np.sort(life[life < age]))
    x = rng().pareto(1.5, 200_000)
    fit = mt.fit("lomax", x.clip(0.1, None), event=np.arange(len(x)) > 0)
    at, above = points(drawn(fit, "tail"), "data")
    assert at.max() == x.max() and len(at) < 2000
    assert above == approx(1 - (np.sort(x).searchsorted(at) + 0.5) / len(x), rel=0.1)


def test_a_forest():
    effects, errors = np.array([0.4, -0.9, -0.3, -1.4, 0.1]), np.array([0.5, 0.2, 0.1, 0.3, 0.4])
    fit, order = mt.fit("gaussian", effects, errors=errors), np.argsort(effects)
    axes = drawn(fit)
    bars = np.array(parts(axes, "intervals")[0].get_segments())[:, :, 0]
    assert bars[:5] == approx((effects[:, None] + np.outer(errors, [-1.96, 1.96]))[order], abs=1e-3)
    low, middle, high = parts(axes, "fit")[0].get_xy()[:3, 0]
    assert middle == approx(fit.params["mean"])
    assert (low, high) == approx(fit.intervals()["mean"], abs=0.01)
    assert parts(axes, "data")[0].get_sizes().argmax() == order.tolist().index(2)


@pytest.mark.parametrize(
    ("family", "data", "options", "kind", "message"),
    [
        ("gamma", [1, 2, 4], {}, "return-level", "did you mean 'return_level'"),
        ("gamma", [1, 2, 4], {}, "forest", "standard error.*choose from probability, cdf"),
        ("poisson", [1, 2, 4], {}, "probability", "poisson is discrete; choose from cdf"),
        ("poisson", [1, 2, 4], {"exposure": [1, 2, 3]}, "cdf", "with exposure= each row"),
        ("gaussian", [-1, -2, -4], {}, "tail", "needs positive values"),
        ("gaussian", rng().normal(size=(9, 2)), {}, "cdf", "needs one column"),
        ("categorical", list("aab"), {}, "tail", "takes labels"),
        ("gaussian", None, {"moments": [0, 1]}, "cdf", "no data to plot"),
    ],
)
def test_a_kind_that_does_not_suit(family, data, options, kind, message, tmp_path):
    with pytest.raises(mt.DataError, match=message):
        mt.fit(family, data, **options).plot(tmp_path / "plot.png", kind)
    assert not list(tmp_path.iterdir())


@slow
@pytest.mark.parametrize("n", [8, 3000])
@pytest.mark.parametrize(
    "case", [name for name in CASES if name not in ("exposure", "errors", "known")]
)
def test_every_chart_of_every_kind_of_row(case, n):
    data, options, _ = CASES[case].draw(rng(2), n)
    fit = mt.fit(CASES[case].family, data, **options)
    for kind in CHARTS:
        axes = drawn(fit, kind)
        assert len(parts(axes, "band")[0].get_paths()[0].vertices) > 100
        (x, shares), fitted = levels_of(axes, kind, "data"), levels_of(axes, kind, "fit")
        # Turnbull's estimate nears the truth only as the cube root of n.
        tolerance = 2 / n ** (1 / 3 if case == "interval-censored" else 1 / 2)
        in_view = x >= (axes.get_ylim() if kind == "return_level" else axes.get_xlim())[0]
        assert np.abs(np.interp(x, *fitted) - shares)[in_view].max() < tolerance


@pytest.mark.parametrize("unit", [0.007, pytest.param(1e5, marks=slow)])
def test_returns_have_one_hump_and_readable_ticks(unit):
    x = unit * stats.t(2.5).ppf(evenly(2500))
    figure = mt.fit("student_t", x).plot(io.BytesIO())
    slopes = np.diff(figure.axes[0].lines[0].get_ydata())
    assert (np.diff(np.sign(slopes[slopes != 0])) != 0).sum() == 1
    heights = np.array([bar.get_height() for bar in figure.axes[0].patches])
    assert abs(figure.axes[0].patches[heights.argmax()].get_center()[0]) < 0.4 * unit
    figure.draw_without_rendering()
    for axes in figure.axes:
        boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
        assert len(boxes) >= 3 and all(a.x1 < b.x0 for a, b in pairwise(boxes))


def test_a_heavy_tail_is_in_view():
    x = stats.pareto(1.3).ppf(evenly(2000))
    bars, tail = mt.fit("lognormal", x).plot(io.BytesIO()).axes
    assert bars.get_yscale() == tail.get_yscale() == tail.get_xscale() == "log"
    assert tail.get_ylim()[0] < 0.5 / 2000 and tail.get_xlim()[1] > x.max()


@slow
def test_many_trials_take_little_memory():
    trials = rng().integers(10, 10**6, 200)
    x = rng().binomial(trials, rng(1).beta(2, 5, 200))
    fit = mt.fit("beta_binomial", x, known={"trials": trials})
    tracemalloc.start()
    try:
        fitted, observed = fit.plot(io.BytesIO()).axes[1].lines[0].get_data()
        assert tracemalloc.get_traced_memory()[1] < 2e8
    finally:
        tracemalloc.stop()
    assert np.abs(fitted - observed).max() < 0.1 and fit.goodness[0].p_value > 0.01


@pytest.mark.parametrize("shapes", [(2, 5), (0.2, 0.4), (0.05, 300), (3e4, 5e4)])
def test_the_tails_of_wide_counts_are_the_sums_of_their_masses(shapes):
    trials = np.array([1.0, 30, 48, 49, 200, 3000, 100_000])
    x = np.floor(np.outer([0, 1e-4, 0.01, 0.374, 0.9, 0.9999, 1], trials))
    values = {"trials": trials, "alpha": shapes[0], "beta": shapes[1]}
    below, above = np.exp(mt.family("beta_binomial").log_tails(x, values))
    for j, n in enumerate(trials.astype(int)):
        masses, places = stats.betabinom(n, *shapes).pmf(np.arange(n + 2)), x[:, j].astype(int)
        assert below[:, j] == approx(masses.cumsum()[places], rel=1e-4, abs=1e-12)
        assert above[:, j] == approx(masses[::-1].cumsum()[::-1][places + 1], rel=1e-4, abs=1e-12)


@slow
def test_a_ranking_shares_one_chart():
    ranking = mt.select(["weibull", "lognormal"], rng().weibull(2, 30))
    axes = drawn(ranking, "probability")
    assert "weibull, BIC" in texts(axes) and "lognormal, BIC" in texts(axes)
    x, shares = axes.lines[-1].get_data()
    assert shares == approx(ranking[1].distribution.cdf(x))


def test_names_are_never_markup(tmp_path):
    name = "cost in $ \\frac{ or $\x0b<b>"
    fit = mt.fit("weibull", pd.Series(rng().weibull(2, 9), name=name))
    with matplotlib.rc_context({"svg.fonttype": "none", "text.usetex": True}):
        fit.plot(tmp_path / "plot.svg", "cdf")
    assert ">cost in $ \\frac{ or $ &lt;b&gt;<" in (tmp_path / "plot.svg").read_text()
