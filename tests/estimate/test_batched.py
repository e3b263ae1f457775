"""The search on many samples at once gives each what its own fit gives."""

import numpy as np
import pytest
from scipy import optimize, stats

import momentry as mt
from momentry.estimate.batched import group_maxima

PAIR = "mixture(gaussian, k=2)"


def clusters(rng, rows, groups, k, gaps):
    weights, every = rng.dirichlet(np.full(k, 8), groups), np.arange(groups)
    labels = (rng.random((rows, groups, 1)) > weights.cumsum(axis=1)).sum(axis=2)
    sd = rng.lognormal(0, 0.4, (groups, k))
    means = (rng.uniform(*gaps, (groups, k)) * (sd + np.roll(sd, 1, axis=1)) / 2).cumsum(axis=1)
    return rng.normal(means[every, labels], sd[every, labels])


def nearly_poisson(rng, spread):
    exposure = rng.lognormal(0, spread, 500)
    rates = rng.lognormal(1, 1.5, 60) * rng.gamma(300, 1 / 300, (500, 60))
    return "negative_binomial", rng.poisson(exposure[:, None] * rates), {"exposure": exposure}


def few_long_exposures(rng):
    exposure = np.array([164, 113, 150, 2, 1, 3, 2])
    rates = np.vstack([np.full((3, 30), 2), rng.gamma(0.5, 4, (4, 30))])
    return "negative_binomial", rng.poisson(exposure[:, None] * rates), {"exposure": exposure}


def few_precise_rows(rng):
    errors = np.array([0.04, 0.02, 0.06, 0.26, 0.25, 0.5])
    x = rng.normal(0, errors * np.repeat([1, 2.2], 3), (30, 6)).T
    return "gaussian", x, {"errors": errors}


CASES = {
    "overlapping": lambda rng: (PAIR, clusters(rng, 200, 120, 2, (2.5, 4.5)), {}),
    "a class too few": lambda rng: (PAIR, clusters(rng, 150, 80, 3, (3, 6)), {}),
    "three": lambda rng: ("mixture(gaussian, k=3)", clusters(rng, 300, 30, 3, (4, 7)), {}),
    "tied": lambda rng: (PAIR, (clusters(rng, 200, 30, 2, (4, 9)) * 0.7).round(), {}),
    "nearly Poisson": lambda rng: nearly_poisson(rng, 0.4),
    "nearly Poisson, uneven": lambda rng: nearly_poisson(rng, 1),
    "long exposures": few_long_exposures,
    "precise rows": few_precise_rows,
    "no moments": lambda rng: ("student_t", rng.standard_t(4, (60, 25)) * 1e4 + 1e6, {}),
    "no moments, 8 rows": lambda rng: ("student_t", rng.standard_t(2, (8, 20)), {}),
    "no moments, tied": lambda rng: ("student_t", rng.standard_t(2, (30, 10)).round(), {}),
    "no moments, positive": lambda rng: ("lomax", rng.pareto(4, (40, 25)) / 1e5, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_table_holds_each_group_s_own_fit(case, alone):
    family, x, how = CASES[case](np.random.default_rng(list(CASES).index(case)))
    fits = mt.fit_many(family, x, workers=1, **how)
    # A mixture that fits poorly always gets the full search.
    assert np.sum(fits.status[alone] != "poor_fit") <= 0.6 * x.shape[1] or "tied" in case
    for i in set(range(x.shape[1])) - set(alone):
        fit = mt.fit(family, x[:, i], **how)
        assert fits.status[i] == next((w.code for w in fit.warnings if w.code != "input"), "ok")
        assert fits.log_likelihood[i] == pytest.approx(fit.log_likelihood, abs=1e-3)
        for name, error in fit.stderr.items():
            assert fits.stderr[name][i] == pytest.approx(error, rel=5e-3, nan_ok=True)
            if np.isfinite(error):
                assert fits.params[name][i] == pytest.approx(fit.params[name], abs=5e-3 * error)


def test_a_group_is_not_below_its_poisson_limit():
    x, exposure = np.array([[312, 223, 6, 0, 0]]).T, np.array([164, 113, 2, 1, 3])
    fits = mt.fit_many("negative_binomial", x, exposure=exposure)
    assert fits.log_likelihood[0] == pytest.approx(-17.5314, abs=1e-4)
    assert fits.status[0] == "boundary"


def test_a_vague_size_solves_its_likelihood_equations():
    family, x, how = nearly_poisson(np.random.default_rng(4), 0.4)
    fits, checked = mt.fit_many(family, x, **how), 0
    for i in np.flatnonzero(fits.stderr["size"] > 3 * fits.params["size"]):
        counts, steps = x[:, i], np.arange(x[:, i].max())

        def scores(point, counts=counts, steps=steps):
            """In 1/size and in the mean."""
            a, means = point[0], point[1] * how["exposure"]
            sums = np.append(0, np.cumsum(steps / (1 + a * steps)))[counts]
            shared = (counts + 1 / a) * means / (1 + a * means)
            return (sums + np.log1p(a * means) / a**2 - shared).sum(), (counts - a * shared).sum()

        size = 1 / optimize.root(scores, [1 / fits.params["size"][i], fits.mean[i]]).x[0]
        own = mt.fit(family, counts, **how).params["size"]
        assert [fits.params["size"][i], own] == pytest.approx([size, size], rel=1e-3)
        checked += 1
    assert checked >= 2


def test_heavy_tails_against_scipy(alone):
    x = np.random.default_rng(0).standard_t(2.5, (200, 5))
    best = [stats.t.logpdf(own, *stats.t.fit(own)).sum() for own in x.T]
    assert mt.fit_many("student_t", x, workers=1).log_likelihood == pytest.approx(best, abs=1e-4)
    assert not alone


def test_a_fault_of_the_lanes_is_raised(monkeypatch):
    monkeypatch.setattr(group_maxima, "single_climbs", None)
    with pytest.raises(TypeError):
        mt.fit_many("gamma", np.random.default_rng(0).gamma(2, 1, (20, 3)), workers=1)


@pytest.mark.parametrize(
    "family", ["gaussian", "gamma", "weibull", "student_t", "lomax", "negative_binomial", PAIR]
)
def test_awkward_groups_stop_no_other(family):
    rng = np.random.default_rng(0)
    x = np.ceil(rng.gamma(9, 10, (60, 9)) + np.resize([0, 300], (9, 60)).T)
    x[:, 1:3] *= 1e200, 1e-200
    x[0, 3:6] = 1e300, 1e-300, 1e15
    x[2:, 6], x[:, 7] = x[0, 6], 1e15 + x[:, 7] % 2
    fits, own = mt.fit_many(family, x, workers=1), mt.fit(family, x[:, 0])
    assert fits.log_likelihood[0] == pytest.approx(own.log_likelihood, abs=1e-3)


def test_resamples_of_a_family_without_moments_are_half_on_its_limit():
    x = np.random.default_rng(0).normal(size=300)
    ratios = mt.compare("gaussian", "student_t", x, resamples=200).resampled
    assert 0.25 < np.mean(ratios > 0.02) < 0.55
    assert np.mean(ratios > stats.chi2(1).isf(0.1)) < 0.1
