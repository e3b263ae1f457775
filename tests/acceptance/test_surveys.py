"""Survey weights, against sandwiches that are worked out here from scipy's densities."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import momentry as mt
from momentry.estimate.elliptical import curvature

N = 200
CLASSES = "mixture(product(categorical), k=2)"


def drawn(seed=0, rows=N):
    """A generator, and weights of which a quarter are some eight times the others."""
    rng = np.random.default_rng(seed)
    return rng, np.where(rng.random(rows) < 0.25, 80, 10) * rng.uniform(0.8, 1.2, rows)


def sandwich(logs, theta, w, step=1e-4):
    """H⁻¹(Σ w²ssᵀ)H⁻¹·n/(n − 1), by differences of each row's log-likelihood."""
    theta, moves = np.array(theta, float), step * np.eye(len(theta))

    def scores(at):
        return np.array([logs(*(at + move)) - logs(*(at - move)) for move in moves]) / (2 * step)

    hessian = np.array([scores(theta + m) @ w - scores(theta - m) @ w for m in moves]) / (2 * step)
    influence = np.linalg.solve(hessian, scores(theta) * w)
    assert (abs(influence.sum(axis=1)) < 0.01 * np.linalg.norm(influence, axis=1)).all()
    return influence @ influence.T * len(w) / (len(w) - 1)


def errors(covariance):
    return pytest.approx(np.sqrt(covariance.diagonal()), rel=2e-3)


def of_mean(x, w):
    gaps = w * (x - np.average(x, weights=w)) / w.sum()
    return np.sqrt(gaps @ gaps * len(x) / (len(x) - 1))


def answers(rng, w):
    """Four answers from two classes, of which the heavy rows favour one."""
    second = rng.random(len(w)) < np.where(w > 30, 0.7, 0.3)
    return 1 * (rng.random((len(w), 4)) < np.where(second, 0.8, 0.2)[:, None])


@pytest.mark.parametrize("rows", [8, N, 9000])
def test_tied_rows_keep_their_squared_weights(rows):
    rng, w = drawn(1, rows)
    x = rng.poisson(np.where(w > 30, 4, 2))
    fit = mt.fit("poisson", x, sampling_weights=w)
    assert fit.params["rate"] == pytest.approx(np.average(x, weights=w))
    assert fit.stderr["rate"] == pytest.approx(of_mean(x, w))
    assert fit.n == rows
    assert fit.effective_n == pytest.approx(w.sum() ** 2 / (w @ w))
    assert "survey-weighted" in str(fit)
    assert "fractional_weights" not in [warning.code for warning in fit.warnings]


def observed(x, e):
    """By kind: the family, the arguments, and each row's log-likelihood."""
    gamma, cut, near = stats.gamma, np.minimum(x, 4), x.round() + 1
    return {
        "exact": ("gamma", {"data": x}, lambda a, s: gamma.logpdf(x, a, 0, s)),
        "transformed": ("lognormal", {"data": x}, lambda m, s: stats.norm.logpdf(np.log(x), m, s)),
        "censored": (
            "lognormal",
            {"data": cut, "event": x < 4},
            lambda m, s: np.where(
                x < 4, stats.norm.logpdf(np.log(x), m, s), stats.norm.logsf(np.log(4), m, s)
            ),
        ),
        "rounded": (
            "gamma",
            {"data": near, "rounded": 1},
            lambda a, s: np.log(gamma.cdf(near + 0.5, a, 0, s) - gamma.cdf(near - 0.5, a, 0, s)),
        ),
        "truncated": (
            "gamma",
            {"data": x + e, "truncated": (e, None)},
            lambda a, s: gamma.logpdf(x + e, a, 0, s) - gamma.logsf(e, a, 0, s),
        ),
        "exposure": (
            "poisson",
            {"data": near, "exposure": e},
            lambda rate: stats.poisson.logpmf(near, rate * e),
        ),
        "errors": (
            "gaussian",
            {"data": x, "errors": e},
            lambda m, v: stats.norm.logpdf(x, m, np.sqrt(v + e**2)),
        ),
    }


@pytest.mark.parametrize("kind", observed(np.ones(1), 1))
def test_each_kind_of_row_has_its_sandwich(kind):
    rng, w = drawn(2)
    family, given, logs = observed(rng.gamma(2 + (w > 30)), rng.uniform(0.5, 1, N))[kind]
    fit = mt.fit(family, **given, sampling_weights=w)
    expected = sandwich(logs, list(fit.params.values()), w)
    assert fit.parameter_covariance == pytest.approx(expected, rel=2e-3)
    assert fit.n == N


def test_an_estimate_from_moments_has_its_sandwich():
    rng, w = drawn(3)
    x = rng.gamma(2 + (w > 30))
    fit = mt.fit("gamma", x, sampling_weights=w, refine=False)
    mean = np.average(x, weights=w)
    variance = np.average((x - mean) ** 2, weights=w)
    # The linear terms of mean²/variance and of variance/mean.
    shape = 2 * mean / variance * x - (mean / variance * (x - mean)) ** 2
    scale = (x - mean) ** 2 / mean - variance / mean**2 * x
    assert list(fit.stderr.values()) == pytest.approx([of_mean(shape, w), of_mean(scale, w)])


def test_a_structure_with_missing_cells_has_its_sandwich():
    rng, w = drawn(4)
    x = rng.normal(size=(N, 2)) + 3 * (rng.random((N, 1)) < np.where(w > 30, 0.7, 0.3)[:, None])
    x[:20, 0] = x[20:40, 1] = np.nan
    fit = mt.fit("mixture(gaussian, k=2, structure=EII)", x, sampling_weights=w, missing="keep")

    def logs(weight, a, b, c, d, variance):
        parts = (np.nansum(stats.norm.logpdf(x, m, variance**0.5), 1) for m in ([a, b], [c, d]))
        return np.log([weight, 1 - weight] @ np.exp(list(parts)))

    def numbers(own):
        return [own["weight_1"], *own["mean_1"], *own["mean_2"], own["covariance_1"][0, 0]]

    assert numbers(fit.stderr) == errors(sandwich(logs, numbers(fit.params), w))


def test_errors_come_from_resamples_where_the_information_is_too_large(monkeypatch):
    rng, w = drawn(5)
    x = rng.normal(size=(N, 2)) * np.where(w > 30, 3, 1)[:, None]
    expected = [of_mean(column, w) for column in x.T]
    assert mt.fit("gaussian", x, sampling_weights=w).stderr["mean"] == pytest.approx(expected)
    monkeypatch.setattr(curvature.LocalModel, "is_small", False)
    found = mt.fit("gaussian", x, sampling_weights=w).stderr["mean"]
    assert found == pytest.approx(expected, rel=0.15)


def test_latent_classes_have_sandwich_errors_also_by_bootstrap():
    rng, w = drawn(6, 600)
    x = answers(rng, w)
    fit = mt.fit(CLASSES, x, sampling_weights=w)

    def logs(weight, *chances):
        each = np.where(x[:, None], np.reshape(chances, (2, 4)), 1 - np.reshape(chances, (2, 4)))
        return np.log(each.prod(axis=2) @ [weight, 1 - weight])

    def numbers(own):
        return [own["weight_1"], *(value[1] for value in own.values() if np.ndim(value))]

    expected = sandwich(logs, numbers(fit.params), w)
    assert numbers(fit.stderr) == errors(expected)
    resampled = mt.fit(CLASSES, x, sampling_weights=w, bootstrap=100)
    assert np.mean(numbers(resampled.stderr) / np.sqrt(expected.diagonal())) == pytest.approx(
        1, 0.1
    )


def test_the_factors_of_a_product_are_correlated_through_their_rows():
    rng, w = drawn(7)
    x = rng.poisson(3, (N, 1)) + rng.poisson(1, (N, 2))
    fit = mt.fit("product(poisson, poisson)", x, sampling_weights=w)
    expected = sandwich(lambda *p: stats.poisson.logpmf(x, p).sum(1), list(fit.params.values()), w)
    assert fit.parameter_covariance == pytest.approx(expected, rel=2e-3)
    assert fit.n == N


def summary(fit):
    ends = [
        *fit.intervals().values(),
        *fit.intervals(method="profile").values(),
        fit.quantile(0.2)[1:],
    ]
    figures = fit.n, fit.log_likelihood, fit.aic, fit.bic, *(test.p_value for test in fit.goodness)
    return [*fit.params.values(), *fit.stderr.values(), *np.ravel(ends), *figures]


def test_the_scale_of_the_weights_changes_nothing():
    rng, w = drawn(8, 40)
    x = rng.gamma(3, size=40)
    first, *others = (mt.fit("gamma", x, sampling_weights=w * c) for c in (1, 1e-200, 1e300))
    for other in others:
        assert summary(other) == pytest.approx(summary(first), rel=1e-5)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_equal_weights_give_nearly_the_plain_fit(family):
    rng = np.random.default_rng(9)
    x = rng.poisson(9, 2000) if family == "poisson" else rng.normal(5, 1, 2000)
    plain, fit = mt.fit(family, x), mt.fit(family, x, sampling_weights=np.full(2000, 0.37))
    assert (fit.aic, fit.bic, fit.design_effect) == pytest.approx((plain.aic, plain.bic, 1))
    assert summary(fit) == pytest.approx(summary(plain), rel=0.05)


def test_intervals_follow_the_sandwich_on_many_rows():
    rng, w = drawn(10, 900)
    x = rng.normal(size=900) * np.where(w > 30, 1, 4)
    fit = mt.fit("gaussian", x, sampling_weights=w)
    found = fit.intervals()["mean"], fit.intervals(method="profile")["mean"]
    for low, high in (*found, fit.quantile(0.5)[1:], fit.derived(lambda d: d.mean)[1:]):
        assert (high - low) / 2 == pytest.approx(1.96 * of_mean(x, w), rel=0.05)


def test_criteria_weigh_each_parameter_by_the_design_effect():
    rng, w = drawn(11)
    x, w = rng.poisson(np.where(w > 30, 6, 2)), w / w.mean()
    fit = mt.fit("poisson", x, sampling_weights=w)
    squares = (x - np.average(x, weights=w)) ** 2
    effect, height = w**2 @ squares / (w @ squares), w @ stats.poisson.logpmf(x, fit.params["rate"])
    assert fit.aic == pytest.approx(2 * effect - 2 * height)
    assert fit.bic == pytest.approx(effect * np.log(N**2 / (w @ w)) - 2 * height)


@pytest.mark.parametrize("step", [1, 0.01])
def test_every_fit_of_a_ranking_is_weighted(step):
    rng, w = drawn(12)
    x = (rng.poisson(5, N) + 1) * step
    ranking = mt.select(["gamma", "lognormal", *["poisson"] * (step == 1)], x, sampling_weights=w)
    assert [fit.effective_n for fit in ranking] == pytest.approx(
        [w.sum() ** 2 / (w @ w)] * len(ranking)
    )


def test_a_comparison_divides_its_ratio_by_the_design_effect():
    rng, w = drawn(13, 2000)
    x = rng.normal(size=2000) * np.where(w > 30, 3, 1)
    found = mt.compare("gaussian(mean=0)", "gaussian", x, sampling_weights=w, resamples=19)
    wald = (np.average(x, weights=w) / of_mean(x, w)) ** 2
    assert found.statistic == pytest.approx(wald, rel=0.05)
    assert "survey-weighted" in str(found)


@pytest.mark.parametrize("event", [None, np.arange(40) % 5 > 0])
def test_a_fit_is_saved_and_pickled_whole(tmp_path, event):
    rng, w = drawn(14, 40)
    fit = mt.fit("weibull", rng.weibull(2, 40), sampling_weights=w, event=event)
    mt.save(fit, tmp_path / "fit.json")
    for other in (mt.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert str(other) == str(fit)
        assert summary(other) == pytest.approx(summary(fit), rel=1e-4)


def survey_frame():
    rng, w = drawn(15, 60)
    return pd.DataFrame({"x": rng.poisson(1, 60), "w": w.round(3), "g": ["a", "b"] * 30})


def test_weights_are_read_alike_from_anywhere(tmp_path):
    import dask.dataframe as dd

    frame = survey_frame()
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    fits = [mt.fit("poisson", frame.x, sampling_weights=frame.w[::-1])] + [
        mt.fit("poisson", data, columns="x", sampling_weights="w")
        for data in (frame, path, dd.from_pandas(frame, 3), iter([frame[:9], frame[9:]]))
    ]
    assert [fit.stderr["rate"] for fit in fits] == pytest.approx([of_mean(frame.x, frame.w)] * 5)


def test_each_group_has_its_own_sandwich(tmp_path):
    frame = survey_frame()
    fits = mt.fit_many("poisson", frame, columns="x", by="g", sampling_weights="w", workers=1)
    mt.save(fits, tmp_path / "fits.json")
    for i, (label, own) in enumerate(frame.groupby("g")):
        alone, loaded = (
            mt.fit("poisson", own.x, sampling_weights=own.w),
            mt.load(tmp_path / "fits.json"),
        )
        assert fits.stderr["rate"][i] == pytest.approx(of_mean(own.x, own.w))
        assert (fits.n[i], fits.bic[i], loaded[label].bic) == pytest.approx(
            (30, alone.bic, alone.bic)
        )
        assert fits[label].intervals()["rate"] == pytest.approx(alone.intervals()["rate"])


def test_the_zeros_of_a_sparse_matrix_keep_their_weights():
    frame = survey_frame()
    matrix = sparse.csc_array(frame[["x"]].to_numpy())
    fits = mt.fit_many("poisson", matrix, sampling_weights=frame.w.to_numpy(), workers=1)
    assert (fits.stderr["rate"][0], fits.n[0]) == pytest.approx((of_mean(frame.x, frame.w), 60))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"data": [1, 2, 4], "weights": [1, 2, 1]}, "and not both"),
        ({"data": [1, 2]}, "3 weights for 2 rows"),
        ({"data": [1, 2, 4], "sampling_weights": [1, -1, 2]}, "not negative"),
        ({"data": [1, 2, 4], "sampling_weights": 2}, "a weight for each row"),
        ({"data": mt.sketch([1, 2, 4])}, "needs the rows"),
        ({"data": mt.bins([0, 1, 2], [1, 2, 3], [4, 5, 6])}, "a row for each respondent"),
        ({"moments": [1, 2]}, "needs the rows"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(mt.DataError, match=message):
        mt.fit("gaussian", **{"sampling_weights": [1, 2, 3]} | given)


def test_fractional_frequencies_get_advice():
    (warning,) = mt.fit("poisson", [1, 2, 3], weights=[1.5, 2, 1]).warnings
    assert "sampling_weights=" in warning


def test_a_tail_of_heavy_rows_widens_its_quantile_though_none_fell_far_out():
    x = stats.norm.ppf(np.linspace(0.25, 0.99, 40))
    fit = mt.fit("gaussian", x, sampling_weights=np.where(np.arange(40) < 3, 8, 1))
    low, high = (np.ptp(fit.quantile(q)[1:]) for q in (0.02, 0.98))
    # The sandwich knows only the rows that were seen.
    slopes = np.array([[1, z / 2 / fit.params["variance"] ** 0.5] for z in (-2.054, 2.054)])
    seen = np.sqrt(np.diag(slopes @ fit.parameter_covariance @ slopes.T))
    assert low / high > 1.2 * seen[0] / seen[1]


def test_a_few_heavy_rows_make_no_class():
    rng = np.random.default_rng(0)
    x, w = np.append(rng.normal(size=N), [1.2, 1.201]), np.append(np.ones(N), [15, 15])
    assert len(mt.select("gaussian", x, k=[1, 2], sampling_weights=w)[0].family.components) == 1


def test_one_weight_that_outweighs_the_rest_is_warned_of():
    fit = mt.fit("poisson", [1, 2, 3, 4, 5, 6], sampling_weights=[1, 1, 1, 1, 1, 1e6])
    assert "dominant_weights" in [warning.code for warning in fit.warnings]


@pytest.mark.parametrize("family", ["poisson", "exponential"])
def test_p_values_are_uniform_where_high_values_are_sought_out(family):
    rng, found = np.random.default_rng(16), []
    for _ in range(100):
        x = rng.poisson(3, 900) if family == "poisson" else rng.exponential(3, 900)
        chances = np.where(x > 3, 1, 0.15)
        kept = rng.random(900) < chances
        found.append(
            mt.fit(family, x[kept], sampling_weights=1 / chances[kept]).goodness[0].p_value
        )
    assert stats.kstest(found, "uniform").pvalue > 0.01
