"""The families with further shapes, the forms `shifted` and `hurdle`, and all of scipy's."""

import pickle

import mpmath
import numpy as np
import pytest
from scipy import stats

import momentry as mt

MEMBERS = [
    *(("gev", (1, 2, s), stats.genextreme(-s, 1, 2)) for s in (-0.4, 0, 1e-9, 0.3)),
    *(("generalized_pareto", (2, s), stats.genpareto(s, scale=2)) for s in (-0.4, 0, 0.3)),
    ("generalized_gamma", (0, 0.5, 0), stats.lognorm(0.5)),
    ("generalized_gamma", (0, 0.5, 1), stats.weibull_min(2)),
    ("generalized_gamma", (0, 0.5, -1), stats.invweibull(2)),
    *(("generalized_gamma", (0, q, q), stats.gamma(q**-2, scale=q**2)) for q in (0.004, 0.09, 2)),
    ("gompertz", (0.5, 0.2), stats.gompertz(0.4, scale=2)),
    ("burr", (2, 0.7, 3), stats.burr12(2, 0.7, scale=3)),
    ("skew_normal", (1, 2, -3), stats.skewnorm(-3, 1, 2)),
    ("skew_t", (1, 2, 0, 4), stats.t(4, 1, 2)),
    ("skew_t", (1, 2, 3, 1e9), stats.skewnorm(3, 1, 2)),
    ("normal_inverse_gaussian", (1, 0.5, 1, 2), stats.norminvgauss(2, 1, 1, 2)),
    ("shifted(gamma)", (2, 3, -5), stats.gamma(2, -5, 3)),
]


@pytest.mark.parametrize(("spec", "values", "peer"), MEMBERS)
def test_formulas_agree_with_scipy(spec, values, peer):
    member = mt.distribution(spec, dict(zip(mt.family(spec).names, values, strict=True)))
    x = peer.ppf([0.001, 0.4, 0.999])
    assert member.logpdf(x) == pytest.approx(peer.logpdf(x), abs=1e-6)
    assert member.cdf(x) == pytest.approx([0.001, 0.4, 0.999], rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [*dict.fromkeys(spec for spec, _, _ in MEMBERS), "hurdle(poisson)", 'scipy("genextreme")'],
)
def test_each_passes_its_checks(spec):
    assert "logpdf" in mt.check_family(spec)


def test_a_hurdle_fits_its_zeros_and_the_rest_apart():
    x = np.repeat([0, 1, 2, 3, 5], [12, 9, 6, 2, 1])
    fit = mt.fit("hurdle(poisson)", x)
    rate = fit.params["rate"]
    assert fit.params["zero"] == pytest.approx(0.4)
    assert fit.stderr["zero"] == pytest.approx((0.24 / 30) ** 0.5)
    assert rate / -np.expm1(-rate) == pytest.approx(x[x > 0].mean())
    assert fit.distribution.mean == pytest.approx(x.mean())


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("shifted(gaussian)", "no fixed end"),
        ("shifted(poisson)", "shift=1"),
        ("hurdle(gamma)", "needs counts"),
        ('scipy("gama")', "did you mean 'gamma'"),
        ('scipy("ttest_ind")', "no univariate distribution"),
        ('scipy("__import__(1)")', "no univariate distribution"),
        ('scipy("gamma", a=-1)', "must be positive"),
        (stats.gamma(2), "not frozen"),
    ],
)
def test_refusals_name_their_cause(spec, cause):
    with pytest.raises(mt.FamilyError, match=cause):
        mt.family(spec)


X = stats.gamma.ppf((np.arange(40) + 0.5) / 40, 4, scale=2)


@pytest.mark.parametrize(
    ("theirs", "ours", "x", "options"),
    [
        (stats.genextreme, "gev", X, {}),
        (stats.Normal, "gaussian", X, {}),
        (stats.uniform, "uniform", X, {}),
        (stats.nbinom, "negative_binomial", X.round(), {}),
        (stats.binom, "binomial", np.repeat([1, 2, 3, 4, 5], [3, 9, 14, 10, 4]), {}),
        ('scipy("gamma", loc=0)', "gamma", np.minimum(X, 12), {"event": X < 12}),
        ('mixture(scipy("poisson"), k=2)', "mixture(poisson, k=2)", X.round(), {}),
    ],
)
def test_scipys_families_fit_and_save_as_ours_do(theirs, ours, x, options, tmp_path):
    fit, same = mt.fit(theirs, x, **options), mt.fit(ours, x, **options)
    assert (fit.log_likelihood, fit.df) == (pytest.approx(same.log_likelihood, abs=1e-3), same.df)
    mt.save(fit, tmp_path / "fit.json")
    assert mt.load(tmp_path / "fit.json").family == fit.family
    assert pickle.loads(pickle.dumps(fit.family)) == fit.family


def test_a_subclass_is_not_taken_for_scipys_own():
    class Rising(stats.rv_continuous):
        def _pdf(self, x, c):
            return c * x ** (c - 1)

    x, family = X / 25, mt.family(Rising(a=0, b=1, name="gamma"))
    fit = mt.fit(family(loc=0, scale=1), x)
    assert fit.params["c"] == pytest.approx(-1 / np.log(x).mean(), rel=1e-6)
    assert family != mt.family(stats.gamma)


def test_scipys_families_are_ranked():
    ranking = mt.select([stats.norm, 'scipy("gamma", loc=0)'], X)
    assert str(ranking[0].family) == 'scipy("gamma", loc=0)'


@pytest.mark.slow
def test_select_tries_further_shapes_where_the_simple_families_fail():
    x = stats.genextreme.ppf((np.arange(400) + 0.5) / 400, -0.3, -20, 2)
    assert str(mt.select(None, x)[0].family) == "gev"


@pytest.mark.parametrize(("seed", "n", "slant"), [(2, 40, 8), (4, 15, 4), (5, 25, 8)])
def test_a_limit_beyond_a_valley_is_found_alone_and_among_groups(seed, n, slant):
    x = stats.skewnorm(slant).rvs(n, random_state=np.random.default_rng(seed))
    gaps = x - x.min()
    limit = stats.halfnorm(0, np.sqrt(np.mean(gaps**2))).logpdf(gaps).sum()
    for fit in (mt.fit("skew_normal", x), mt.fit_many("skew_normal", x[:, None])[0]):
        assert fit.log_likelihood > limit - 0.01


@pytest.mark.slow
def test_tails_that_are_too_slow_to_simulate_keep_the_plain_profile():
    x = np.random.default_rng(3).normal(100, 10, 80)
    fit = mt.fit("student_t", x.clip(0, 108), event=x < 108)
    profile = fit.intervals(method="profile")["location"]
    assert fit.intervals()["location"] == pytest.approx(profile, rel=1e-3)


def test_exposure_scales_the_rate_of_a_total():
    x = np.array([0, 0, 1234, 0, 311, 0, 4107, 0, 796, 0, 2483, 0])
    years = np.array([1, 1, 1, 0.5, 0.5, 0.25, 1, 0.75, 0.1, 1, 2, 2])
    fit = mt.fit("compound(poisson, gamma)", x, exposure=years)
    (rate, shape, scale), n = fit.params.values(), np.arange(1, 40)[:, None]
    sums = (
        stats.poisson.pmf(n, rate * years) * stats.gamma.pdf(x + 1e-9, n * shape, 0, scale)
    ).sum(0)
    assert fit.log_likelihood == pytest.approx(np.where(x, np.log(sums), -rate * years).sum())
    assert fit.log_likelihood == pytest.approx(-51.698522, abs=1e-5)


def test_a_periodic_density_is_refused():
    with pytest.raises(mt.FamilyError, match="no density on the line"):
        mt.fit(stats.vonmises, [0.1, 0.5, -0.3, 1.2])


@pytest.mark.parametrize("q", [-30, 30, 2000])
def test_a_generalised_gamma_keeps_its_tails_near_a_power_law(q):
    member = mt.distribution("generalized_gamma", {"mu": 0, "sigma": 1 / abs(q), "q": q})
    levels = np.array([0.3, 0.1, 1e-4])
    x = member.ppf(levels) if q > 0 else member.isf(levels)
    shape = mpmath.mpf(q) ** -2
    for own, level in zip(x, levels, strict=True):
        y = shape * mpmath.mpf(own) ** (q * abs(q))
        assert float(mpmath.gammainc(shape, 0, y, regularized=True)) == pytest.approx(level)


@pytest.mark.parametrize("spec", ["skew_normal", "burr"])
def test_the_row_at_a_limits_cliff_is_no_outlier(spec):
    fit = mt.fit(spec, stats.pareto.ppf((np.arange(8) + 0.5) / 8, 3))
    codes = {warning.code for warning in fit.warnings}
    assert "boundary" in codes and "outlier" not in codes


def test_a_discrete_loc_is_any_whole_number():
    assert mt.family('scipy("poisson", loc=1.0)') == mt.family('scipy("poisson", loc=1)')
    with pytest.raises(mt.FamilyError, match="whole number"):
        mt.family('scipy("poisson", loc=1.5)')
