"""What follows from a generator alone, against formulas that owe nothing to it."""

import numpy as np
import pytest
import sympy
from scipy import stats

import momentry as mt
from generator_cases import CASES, LEVELS, ex_gaussian, hidden, merton, skellam, tweedie
from momentry.model.density.density import density_of
from momentry.model.density.referee import refereed
from momentry.numeric.jets import variables

POSITIVE = {"a": mt.positive, "b": mt.positive}


@pytest.mark.parametrize("name", CASES)
def test_density_and_tails_match_a_reference(name):
    for values in CASES[name].members(1 if name == "rayleigh" else 2):
        assert CASES[name].error(values) < 1e-8, values


@pytest.mark.parametrize(("name", "place"), [("Tweedie", 30), ("Merton", 10), ("Merton", 33)])
def test_members_with_many_modes_match_too(name, place):
    assert CASES[name].error(list(CASES[name].members(40))[place]) < 1e-8


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(unit):
    assert CASES["ex-Gaussian"].error({"mean": 4 * unit, "sd": unit, "scale": 2 * unit}) < 1e-8
    assert CASES["Tweedie"].error({"rate": 2, "shape": 0.5, "scale": unit}) < 1e-8


@pytest.mark.parametrize(
    ("generator", "expected"),
    [
        ({"mgf": lambda t, a, b: (b / (b - t)) ** a}, stats.gamma(2, scale=1 / 3)),
        ({"moment": lambda n, a, b: b**n * sympy.rf(a, n)}, stats.gamma(2, scale=3)),
        ({"cumulant": lambda n, a, b: a + (-1) ** n * b}, stats.skellam(2, 3)),
        (
            {"cumulant": lambda n, a, b: 2 ** (n - 1) * sympy.factorial(n - 1) * (a + n * b)},
            stats.ncx2(2, 3),
        ),
        (
            {"mgf": lambda t, a, b: sympy.exp(a * t) * (2 * sympy.sinh(b * t / 2) / (b * t)) ** 2},
            stats.triang(0.5, -1, 6),
        ),
        (
            {"mgf": lambda t, a, b: 1 / (1 - a * t) / (1 + b * t)},
            stats.laplace_asymmetric(1.5**0.5, scale=6**0.5),
        ),
    ],
    ids=["rate", "moments", "lattice", "noncentral", "triangular", "residues"],
)
def test_any_kind_of_generator_serves(generator, expected):
    member = mt.distribution(mt.define("own", POSITIVE, **generator), {"a": 2, "b": 3})
    x = np.append(expected.ppf(LEVELS[2:]), expected.isf(LEVELS[2:]))
    density = expected.pdf if hasattr(expected, "pdf") else expected.pmf
    assert member.pdf(x) == pytest.approx(density(x), rel=1e-8)
    assert member.cdf(x) == pytest.approx(expected.cdf(x), rel=1e-8)
    assert member.sf(x) == pytest.approx(expected.sf(x), rel=1e-8)


def test_a_uniform_holds_both_its_ends():
    member, x = mt.distribution(hidden("uniform"), {"low": -1, "high": 3}), [-2, -1, 0, 3, 4]
    assert member.pdf(x) == pytest.approx([0, 0.25, 0.25, 0.25, 0])
    assert member.cdf(x) == pytest.approx([0, 0, 0.25, 1, 1])


def test_a_density_is_continued_to_the_least_floats():
    values, x = {"shape": 0.3, "scale": 1}, [1e-300, 1e-250, 1e-30]
    member, expected = (mt.distribution(f, values) for f in (hidden("gamma"), "gamma"))
    assert member.logpdf(x) == pytest.approx(expected.logpdf(x), abs=1e-8)
    assert member.logcdf(x) == pytest.approx(expected.logcdf(x), abs=1e-8)


def test_many_points_are_as_accurate_as_few():
    values, x = {"shape": 0.7, "scale": 2}, np.random.default_rng(0).gamma(0.7, 2, 50_000)
    member, expected = (mt.distribution(f, values) for f in (hidden("gamma"), "gamma"))
    assert np.abs(member.logpdf(x) - expected.logpdf(x)).max() < 1e-8
    assert np.abs(member.logsf(x) - expected.logsf(x)).max() < 1e-8


@pytest.mark.parametrize("name", ["gamma", "gumbel", "laplace", "negative_binomial"])
def test_scores_are_exact(name):
    x, theta, found = np.array([1.0, 2, 7, 30]), np.array([[2.5, 1.5]]), []
    for density in map(density_of, (hidden(name), mt.family(name))):
        with np.errstate(all="ignore"):
            own = density.derivatives("logpdf", lambda v, d=density: d.family.logpdf(x, v), theta)
        assert "logpdf" not in density.differenced
        found.append([*np.broadcast_arrays(*own.slopes), own.curvature(np.ones((1, len(x))))])
    for derived, expected in zip(*found, strict=True):
        assert derived == pytest.approx(expected, rel=1e-7, abs=1e-9)


def _half_normal():
    return mt.define(
        "half_normal",
        {"s": mt.positive},
        mgf=lambda t, s: sympy.exp(s**2 * t**2 / 2) * (1 + sympy.erf(s * t / sympy.sqrt(2))),
    )


def test_scores_through_erf_are_exact_near_the_end_of_the_support():
    x = np.array([1e-9, 1e-6, 1e-3, 0.1, 0.15, 1, 10, 20])
    jet = _half_normal().logpdf(x, {"s": variables([1.0])[0]})
    assert jet.first[0] == pytest.approx(x**2 - 1, abs=1e-9)
    assert jet.second[0, 0] == pytest.approx(1 - 3 * x**2, abs=1e-9)


def test_a_value_near_the_end_leaves_the_standard_error_alone():
    x = np.append(stats.halfnorm(scale=2).rvs(49, random_state=0), 1e-6)
    fit, scale = mt.fit(_half_normal(), x), np.sqrt(np.mean(x**2))
    assert (fit.params["s"], fit.stderr["s"]) == pytest.approx((scale, scale / 10), rel=1e-5)


def test_draws_follow_the_distribution():
    x = mt.distribution(ex_gaussian, {"mean": 1, "sd": 2, "scale": 3}).sample(20_000, 0)
    assert stats.kstest(x, stats.exponnorm(1.5, 1, 2).cdf).pvalue > 0.001
    counts = mt.distribution(skellam, {"gain": 3, "loss": 1}).sample(20_000, 0)
    assert counts.dtype.kind == "i"
    assert (counts.mean(), counts.var()) == pytest.approx((2, 4), rel=0.04)
    claims = mt.distribution(tweedie, {"rate": 1, "shape": 2, "scale": 3}).sample(5000, 0)
    assert ((claims == 0).mean(), claims.mean()) == pytest.approx((np.exp(-1), 6), rel=0.06)


def test_a_sum_of_many_parts_has_a_density():
    x = np.array([0.01, 0.5, 2.2, 3.9])
    uniforms = mt.distribution("convolution(uniform(low=0, high=1), k=4)", {})
    assert uniforms.cdf(x) + uniforms.cdf(4 - x) == pytest.approx(1)
    assert uniforms.pdf(x[:2]) == pytest.approx(x[:2] ** 3 / 6, rel=1e-8)
    waits = "convolution(exponential, gamma(shape=0.5), gamma(shape=2), shared=scale)"
    expected = stats.gamma(3.5, scale=2).logpdf(x)
    assert mt.distribution(waits, {"scale": 2}).logpdf(x) == pytest.approx(expected, abs=1e-8)


def test_a_sum_that_cannot_be_inverted_keeps_its_quadrature():
    member = mt.distribution("convolution(beta(alpha=1, beta=1), exponential(scale=1))", {})
    assert member.pdf(2) == pytest.approx(np.exp(-1) - np.exp(-2), rel=1e-4)


def test_a_compound_is_its_textbook_distribution():
    member = mt.distribution("compound(poisson, gamma)", {"rate_1": 2, "shape_2": 3, "scale_2": 4})
    x = np.array([0, 0.1, 20, 300])
    expected = CASES["Tweedie"].reference(x, rate=2, shape=3, scale=4)
    assert [member.logpdf(x), member.logcdf(x), member.logsf(x)] == pytest.approx(expected)
    assert mt.check_family("compound(poisson, geometric)") == ["moments", "sample"]


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("compound(gamma, poisson)", "Give the count first"),
        ("compound(poisson, lomax)", "needs the moments"),
        ("compound(poisson, gaussian(dim=2))", "one dimension"),
    ],
)
def test_a_compound_refuses_parts_that_do_not_suit(spec, reason):
    with pytest.raises(mt.FamilyError, match=reason):
        mt.family(spec)


@pytest.mark.parametrize(
    ("generator", "reason"),
    [
        ({"moment": lambda n, a, b: sympy.rf(a, n) / sympy.rf(a + b, n)}, "no closed form"),
        ({"cgf": lambda t, a, b: a * t**2 + b * t**3}, "no distribution has"),
        ({"mgf": lambda t, a, b: (sympy.exp(-a * t) + sympy.exp(b * t)) / 2}, "atom moves"),
    ],
)
def test_a_family_with_no_density_says_why(generator, reason):
    member = mt.distribution(mt.define("own", POSITIVE, **generator), {"a": 2, "b": 3})
    with pytest.raises(mt.FamilyError, match=reason):
        member.logpdf(0.5)


def test_a_value_that_cannot_be_vouched_for_is_nan():
    values = {"drift": 0, "variance": 1e-12, "rate": 2, "jump": 1, "jump_variance": 1e-12}
    with pytest.warns(RuntimeWarning, match="not known at 1 of"):
        assert np.isnan(mt.distribution(merton, values).logpdf(1.5))


@pytest.mark.parametrize(("name", "x"), [("gamma", 9.0), ("negative_binomial", 30.0)])
def test_the_referee_is_right(name, x):
    family = mt.family(name)
    member = mt.distribution(family, dict(zip(family.names, (0.5, 2), strict=True)))
    for tail, expected in ((False, member.pdf(x)), (True, member.sf(x))):
        found = refereed(family, member.params, x, -np.log(expected), tail)
        assert float(found) == pytest.approx(expected, rel=1e-10)


def waiting(**formulas):
    generator = {"cgf": lambda t, scale: -sympy.log(1 - scale * t)}
    return mt.define("wait", {"scale": mt.positive}, support=mt.positive, **generator, **formulas)


@pytest.mark.parametrize(
    "fault",
    [
        {"logpdf": lambda x, scale: -x / scale - np.log(scale) + 2e-5},
        {"cdf": lambda x, scale: -np.expm1(-1.00002 * x / scale)},
        {"log_tails": lambda x, scale: (np.log(-np.expm1(-x / scale)), -1.001 * x / scale)},
    ],
    ids=min,
)
def test_a_slip_too_small_for_the_moments_is_caught(fault):
    with pytest.raises(mt.FamilyError, match="as mpmath confirms"):
        mt.check_family(waiting(**fault))


def test_a_right_formula_is_not_blamed_for_a_wrong_inversion(monkeypatch):
    monkeypatch.setattr(mt.plugin.Inversion, "logpdf", lambda self, x, values: -x)
    family = waiting(logpdf=lambda x, scale: -x / scale - np.log(scale))
    assert mt.check_family(family) == ["moments", "logpdf"]


CAUCHY = {
    "logpdf": lambda x, scale: -np.log(np.pi * scale * (1 + (x / scale) ** 2)),
    "cdf": lambda x, scale: 0.5 + np.arctan(x / scale) / np.pi,
    "sample": lambda rng, n, scale: scale * rng.standard_cauchy(n),
}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"logpdf": lambda x, scale: -np.log(3.14 * scale * (1 + (x / scale) ** 2))}, "total mass"),
        ({"cdf": lambda x, scale: 0.5 + np.arctan(x) / np.pi}, "where the density gives"),
        ({"sample": lambda rng, n, scale: scale * rng.standard_t(1.2, n)}, "of draws"),
    ],
)
def test_a_family_with_only_a_density_is_checked_against_it(fault, message):
    assert mt.check_family(mt.define("own", {"scale": mt.positive}, **CAUCHY)) == list(CAUCHY)
    with pytest.raises(mt.FamilyError, match=message):
        mt.check_family(mt.define("own", {"scale": mt.positive}, **CAUCHY | fault))


def test_a_transformed_family_is_checked_through_its_base():
    assert mt.check_family("weibull") == ["moments", "logpdf", "cdf", "sample", "quantiles"]
    with pytest.raises(mt.FamilyError, match="logpdf"):
        mt.check_family(waiting(of="log X", logpdf=lambda x, scale: -x / scale))
