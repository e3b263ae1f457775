"""Every engine against the one contract, and against scipy's log-likelihood."""

from functools import cache

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats

import momentry as mt
from gaussian_cases import terms_of_cells_seen
from momentry.api.fitting import prepared
from momentry.choice.label_columns import levels_from_data
from momentry.data.samples.circumstances import Circumstances
from momentry.estimate import fitter
from momentry.estimate.conclude import conclude
from momentry.estimate.engine import Request
from momentry.model.entries import as_numbers

pytestmark = pytest.mark.quick

#: For each case: its engine, its family, and the share of its cells that is missing.
CASES = {
    "line": ("LikelihoodEngine", "mixture(gaussian, k=2)", 0),
    "full": ("EllipticalEngine", "mixture(gaussian, k=2)", 0),
    "turned": ("EllipticalEngine", "mixture(gaussian, k=2, structure=VEV)", 0),
    "gaps": ("EllipticalEngine", "mixture(gaussian, k=2, structure=VVI)", 0.1),
    "labels": ("TabulatedEngine", "mixture(product(categorical, k=5), k=2)", 0.1),
}
every_case = pytest.mark.parametrize("case", CASES)


@cache
def rows_for(case):
    """Three groups for two components, so that the likelihood has a second maximum."""
    rng, group = np.random.default_rng(1), np.repeat([0, 1, 2], [90, 80, 70])
    if case == "labels":
        chances = np.array([[8, 8, 2, 2, 5], [2, 5, 8, 2, 8], [5, 2, 5, 8, 2]]) / 10
        x = 1.0 * rng.binomial(2, chances[group])
    else:
        centres = np.array([[0], [7], [15]] if case == "line" else [[0, 0], [7, 1], [3, 7]])
        x = rng.normal(centres[group])
    x[:, 1:][rng.random(x[:, 1:].shape) < CASES[case][2]] = np.nan
    return x


def fit_for(case, **options):
    return mt.fit(
        CASES[case][1], rows_for(case), missing="keep" if CASES[case][2] else None, **options
    )


def solved(case, request=None):
    family, how = (
        mt.family(CASES[case][1]),
        Circumstances(missing="keep" if CASES[case][2] else None),
    )
    (family,), data = levels_from_data(
        [family], prepared(rows_for(case), how=how, families=[family])
    )
    return fitter.maxima_of(fitter.in_dimension(family, data.dim), data, request or Request())


def scipys_terms(case, params):
    x, weights = rows_for(case), np.array([params["weight_1"], params["weight_2"]])
    if case == "labels":
        tables = np.array([v for v in params.values() if np.ndim(v)]).reshape(2, 5, 3)
        chosen = tables[:, np.arange(5), np.nan_to_num(x).astype(int)]
        return (
            np.log(np.where(np.isnan(x), 1, chosen + 1e-300)).sum(axis=2) + np.log(weights)[:, None]
        )
    spread = "variance" if case == "line" else "covariance"
    means = [np.atleast_1d(params[f"mean_{i}"]) for i in (1, 2)]
    return terms_of_cells_seen(
        x, weights, means, [np.atleast_2d(params[f"{spread}_{i}"]) for i in (1, 2)]
    )


def scipys_likelihood(case, params):
    return special.logsumexp(scipys_terms(case, params), axis=0).sum()


@every_case
def test_maxima_come_best_first_in_the_datas_units(case):
    engine, (best, *rivals) = solved(case)
    assert type(engine).__name__ == CASES[case][0]
    top = scipys_likelihood(case, engine.parameters(best.state))
    assert engine.log_likelihood(best) == approx(top)
    assert best.converged and best.regular and not engine.diagnose(best).collapsed
    assert rivals
    for rival in rivals:
        value = scipys_likelihood(case, engine.parameters(rival.state))
        assert value < top
        assert not rival.converged or rival.value - best.value == approx(value - top, abs=0.01)


@every_case
def test_the_best_is_a_fixed_point_of_a_start_and_of_a_refit(case):
    engine, maxima = solved(case)
    params = conclude(engine, maxima, Request()).params
    again, (found, *_) = solved(case, Request(start=params))
    (refitted,) = engine.refit(maxima[0], 3 * engine.records.frequencies[None])
    for other in (again.parameters(found.state), refitted):
        assert as_numbers(engine.family, other) == approx(
            as_numbers(engine.family, params), abs=1e-3
        )


@every_case
def test_errors_and_correlations_are_those_of_the_profiles_surface(case):
    """Its curvature is taken here by differences of its values alone."""
    fit = fit_for(case)
    surface = fitter.surface_at(fit.family, fit.findings.rows, fit.params)
    free = np.abs(surface.z) < 15
    moves = 1e-3 * np.eye(len(surface.z))[free]
    corners = surface.z + np.array(
        [moves[:, None] * a + moves * b for a in (1, -1) for b in (1, -1)]
    )
    values = surface.expansion(corners.reshape(-1, len(free))).value.reshape(corners.shape[:3])
    covariance = np.linalg.inv((values[1] + values[2] - values[0] - values[3]) / 4)
    ends = [[fit.family.pack(surface.member(surface.z + s * m)) for m in moves] for s in (1, -1)]
    slopes = np.subtract(*ends) / 2
    assert fit.parameter_covariance == approx(slopes.T @ covariance @ slopes, rel=0.01, abs=2e-5)
    aside = surface.z + 100 * moves[0]
    rise = np.diff(surface.expansion(np.array([surface.z, aside])).value)[0]
    assert rise == approx(scipys_likelihood(case, surface.member(aside)) - fit.log_likelihood)


@every_case
def test_profiles_alternatives_and_a_bootstrap(case):
    fit, resampled = fit_for(case), fit_for(case, bootstrap=30)
    profile, wald = (fit.intervals(method=method) for method in ("profile", "wald"))
    assert profile["weight_1"] == approx(wald["weight_1"], abs=0.03)
    for name, (low, high) in profile.items():
        assert np.all((low <= fit.params[name]) & (fit.params[name] <= high)), name
    assert 0.5 < resampled.stderr["weight_1"] / fit.stderr["weight_1"] < 2
    assert fit.alternatives
    for other in fit.alternatives:
        assert other.log_likelihood == approx(scipys_likelihood(case, other.params))
        assert other.log_likelihood < fit.log_likelihood


def test_a_structured_profile_is_where_scipys_likelihood_has_fallen():
    x = rows_for("gaps")[:170:3]
    fit = mt.fit("mixture(gaussian, k=2, structure=VII)", x, missing="keep")
    p = fit.params
    start = [
        special.logit(p["weight_1"]),
        *p["mean_1"],
        *p["mean_2"],
        np.log(p["covariance_2"][0, 0]),
    ]

    def loss(z, variance):
        weights, spreads = special.expit([z[0], -z[0]]), np.array([variance, np.exp(z[5])])
        logs = stats.norm.logpdf(x[:, None], z[1:5].reshape(2, 2), spreads[:, None] ** 0.5)
        return -special.logsumexp(np.nansum(logs, axis=2), b=weights, axis=1).sum()

    for end in fit.intervals(method="profile")["covariance_1"]:
        assert end[0, 1] == 0
        held = optimize.minimize(loss, start, end[0, 0])
        assert fit.log_likelihood + held.fun == approx(stats.chi2.ppf(0.95, 1) / 2, abs=0.01)


def test_a_label_never_seen_in_a_class_has_the_binomials_profile():
    """With no successes in n, the likelihood (1 − p)ⁿ falls by 1.92 at p = 1 − exp(−1.92/n)."""
    fit = mt.fit("categorical(levels=3)", [0] * 12 + [1] * 8)
    low, high = fit.intervals(method="profile")["probabilities"]
    assert (low[2], high[2]) == approx((0, 1 - np.exp(-stats.chi2.ppf(0.95, 1) / 40)), abs=2e-4)


@pytest.mark.parametrize("levels", [3, 25])
def test_by_default_a_label_never_seen_has_the_rule_of_three(levels):
    fit = mt.fit(f"categorical(levels={levels})", np.arange(48) % (levels - 1))
    low, high = fit.intervals()["probabilities"]
    assert (low[-1], (1 - high[-1]) ** 48) == approx((0, 0.05), abs=2e-3)


def test_the_moment_engine_keeps_the_contract():
    x = rows_for("line")[:170]
    family = mt.family("gaussian")
    engine, maxima = fitter.maxima_of(family, prepared(x), Request(refine=False))
    estimate = conclude(engine, maxima, Request(resamples=200))
    assert (type(engine).__name__, estimate.method) == ("MomentEngine", "moments")
    assert list(estimate.params.values()) == approx([x.mean(), x.var()])
    assert estimate.stderr["mean"] == approx(x.std() / 170**0.5, rel=0.15)


@pytest.mark.parametrize("unit", [1e200, 1e-200])
@pytest.mark.parametrize("spec", ["gaussian", "mixture(gaussian, k=2)", "gaussian(dim=2)"])
def test_a_variance_that_no_float_holds_is_refused(spec, unit):
    x = rows_for("full")[:, : 1 + ("dim" in spec)] * unit
    with pytest.raises(mt.DataError, match="rescale"):
        mt.fit(spec, x)
    assert mt.fit("laplace", x[:, 0]).params["location"] / unit == approx(
        np.median(x[:, 0] / unit), rel=0.01
    )


@pytest.mark.parametrize(
    ("zeros", "ones", "spec"),
    [(12, 7, "mixture(student_t, k=4)"), (20, 9, "mixture(student_t, k=3)")],
)
def test_a_fit_that_has_collapsed_far_prints(zeros, ones, spec):
    x = np.r_[np.zeros(zeros), np.ones(ones), stats.beta(2, 5).ppf((np.arange(31) + 0.5) / 31)]
    fits = mt.select(spec, x)
    assert "collapsed" in str(fits)
