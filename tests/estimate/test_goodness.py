"""Tests of fit: their statistics against other software, and their p-values by simulation."""

import numpy as np
import pytest
import sympy
from pytest import approx
from scipy import integrate, stats

import momentry as mt
from momentry.numeric.quadratic_forms import weighted_chi_squared_tail


def rng(seed=0):
    return np.random.default_rng(seed)


def censored(x, end):
    return {"data": np.minimum(x, end), "event": x < end}


def fitted(family, data):
    return mt.fit(family, **(data if isinstance(data, dict) else {"data": data}))


def codes(fit):
    return [warning.code for warning in fit.warnings]


@pytest.mark.parametrize("x", [0.01, 0.3, 1.0, 1.75, 4, 15])
def test_the_tail_of_a_weighted_sum_is_that_of_imhofs_integral(x):
    weights = np.array([1, 0.4, 0.2, 0.1, 0.05])

    def integrand(u):
        angle = (np.arctan(weights * u).sum() - x * u) / 2
        return np.sin(angle) / u / np.prod(1 + (weights * u) ** 2) ** 0.25

    exact = 0.5 + integrate.quad(integrand, 0, 400, limit=2000)[0] / np.pi
    assert weighted_chi_squared_tail(weights, np.array(x)) == approx(exact, rel=0.1)


def test_a_gaussians_test_agrees_with_the_textbook():
    """The p-value is D'Agostino and Stephens's, for an estimated mean and variance."""
    ratios = []
    for seed in range(20):
        x = rng(seed).gamma(15, size=150)
        (test,), u = mt.fit("gaussian", x).goodness, stats.norm.cdf(np.sort(stats.zscore(x)))
        plain = -150 - np.mean((2 * np.arange(150) + 1) * np.log(u * (1 - u[::-1])))
        ratios.append(test.statistic / plain)
        if (a := test.statistic) > 0.6:
            assert test.p_value == approx(np.exp(1.2937 - 5.709 * a + 0.0186 * a * a), rel=0.4)
    assert test.name == "Anderson–Darling"
    assert np.median(ratios) == approx(1, abs=0.06) and np.ptp(ratios) < 0.5


def test_on_bins_the_statistic_is_pearsons():
    edges = np.array([0, 1, 2, 3, 4, 6, np.inf])
    counts = np.histogram(rng().gamma(3, size=400), edges)[0]
    fit = mt.fit("gamma", mt.bins(edges[:-1], edges[1:], counts))
    expected = stats.chisquare(counts, 400 * np.diff(fit.to_scipy().cdf(edges)), ddof=2)
    (test,) = fit.goodness
    assert (test.name, test.df) == ("chi-squared", 3)
    assert (test.statistic, test.p_value) == approx(tuple(expected), rel=1e-3)


def _exposed(r):
    years = r.lognormal(0, 0.7, 40)
    return {"data": r.poisson(2 * years), "exposure": years}


TRUE = {
    "few": ("gaussian", lambda r: r.normal(size=10)),
    "tied": ("gaussian", lambda r: r.normal(0, 1.5, 400).round()),
    "sparse counts": ("negative_binomial", lambda r: r.negative_binomial(2, 0.02, 100)),
    "censored": ("exponential", lambda r: censored(r.exponential(size=80), r.uniform(0, 1, 80))),
    "exposures": ("poisson", _exposed),
    "columns": ("gaussian", lambda r: r.normal(size=(30, 3))),
}


@pytest.mark.parametrize("case", TRUE)
def test_p_values_are_uniform_under_the_family(case):
    family, draw = TRUE[case]
    p = [fitted(family, draw(rng(seed))).goodness[0].p_value for seed in range(120)]
    assert stats.kstest(p, "uniform").pvalue > 0.005


@pytest.mark.parametrize("family", ["gaussian", "lognormal", "weibull", "gumbel", "pareto"])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_a_p_value_has_no_unit(family, unit):
    x = 1 + rng().gamma(3, size=40)
    plain, scaled = (mt.fit(family, own).goodness[0].p_value for own in (x, unit * x))
    assert np.log(scaled) == approx(np.log(plain), rel=0.02)


def test_a_generator_alone_gives_the_test_of_the_formula():
    parameters = {"shape": mt.positive, "scale": mt.positive}
    family = mt.define(
        "gamma_by_generator",
        parameters=parameters,
        cgf=lambda t, shape, scale: -shape * sympy.log(1 - scale * t),
        support=(0, np.inf),
    )
    x = rng().gamma(3, size=60)
    ours, formula = (mt.fit(own, x).goodness[0].p_value for own in (family, "gamma"))
    assert ours == approx(formula, rel=0.01)


def test_the_estimator_does_not_matter():
    x = rng().gamma(3, size=3000)
    by_moments, likeliest = (mt.fit("gamma", x, refine=r).goodness[0] for r in (False, True))
    assert by_moments.statistic == approx(likeliest.statistic, rel=0.25)


def test_an_empty_cell_is_evidence():
    x = rng().negative_binomial(2, 1 / 6, 1545)
    fit = mt.fit("negative_binomial", x[x > 0])
    _, top, observed, expected = fit.findings.expected[0]
    assert (top, observed) == (0, 0) and expected > 20
    assert fit.goodness[0].p_value < 1e-5 and "poor_fit" in codes(fit)
    bars = fit.plot().axes[1].patches
    assert bars[0].get_center()[0] == approx(0) and bars[0].get_height() == 0


@pytest.mark.parametrize("end", [0.57, rng(1).uniform(0, 0.85, 300)])
def test_censoring_hides_no_misfit(end):
    fit = fitted("exponential", censored(rng().weibull(4, 300), end))
    assert fit.goodness[0].p_value < 1e-4 and "poor_fit" in codes(fit)
    x, y = fit.plot().axes[1].lines[0].get_data()
    assert max(x) <= fit.distribution.cdf(np.max(end))
    assert np.abs(x - y).max() > 0.3 * max(x)


WRONG = {
    "one column": ("gaussian", lambda r: r.gamma(2, size=300)),
    "few counts": ("poisson", lambda r: [0] * 8 + [40] * 4),
    "moments alone": (
        "gaussian",
        lambda r: {"moments": [2, 6, 24, 120], "n": 5000},
    ),
    "columns": ("gaussian", lambda r: r.gamma(2, size=(300, 2))),
    "classes": (
        "mixture(gaussian, k=2)",
        lambda r: r.gamma(2, size=(900, 2)) + 12 * (r.random((900, 1)) < 0.5),
    ),
}


@pytest.mark.parametrize("case", WRONG)
def test_a_test_and_its_warning_agree(case):
    family, draw = WRONG[case]
    fit = fitted(family, draw(rng()))
    assert ("poor_fit" in codes(fit)) == any(test.p_value < 1e-4 for test in fit.goodness)
    assert "poor_fit" in codes(fit)


@pytest.mark.parametrize(
    "family, data",
    [
        ("gaussian", [1.0, 2.5, 2.7]),
        ("poisson", [0] * 990 + [1] * 10),
        ("weibull", censored(np.arange(1.0, 100), 2.5)),
    ],
)
def test_too_little_evidence_gives_no_test(family, data):
    assert fitted(family, data).goodness == []


def test_with_huge_frequencies_the_warning_says_that_the_misfit_may_be_slight():
    x = np.arange(12)
    fit = mt.fit("poisson", x, weights=np.rint(1e7 * stats.nbinom.pmf(x, 300, 0.99)))
    assert "too slight to matter" in fit.warnings[-1]


@pytest.mark.parametrize("rate, is_poor", [(2, False), (4, True)])
def test_a_family_with_no_free_parameter_is_tested(rate, is_poor):
    assert ("poor_fit" in codes(fitted(f"poisson(rate={rate})", _exposed(rng())))) == is_poor
