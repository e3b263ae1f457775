"""Families that are right pass `check_family`, their wrong twins fail, and densities are known."""

import numpy as np
import pytest
import sympy
from scipy import special, stats

import momentry as mt
from momentry_families import mixture


def extreme_values(domain, excess=0.0, support=None):
    return mt.define(
        "own",
        {"loc": mt.reals, "scale": mt.positive, "c": domain},
        support=support,
        logpdf=lambda x, loc, scale, c: stats.genextreme.logpdf(x, c, loc, scale) + excess,
        cdf=lambda x, loc, scale, c: stats.genextreme.cdf(x, c, loc, scale),
    )


@pytest.mark.parametrize("domain", [mt.positive, mt.unit_interval, mt.Interval(high=0)])
def test_a_density_may_end_where_no_support_says_so(domain):
    assert mt.check_family(extreme_values(domain)) == ["logpdf", "cdf"]
    with pytest.raises(mt.FamilyError, match="total mass"):
        mt.check_family(extreme_values(domain, excess=0.002))


@pytest.mark.parametrize(
    "support",
    [
        lambda loc, scale, c: stats.genextreme.support(c, loc, scale),
        lambda loc, scale, c: tuple(np.where([c < 0, c > 0], loc + scale / c, [-np.inf, np.inf])),
    ],
)
@pytest.mark.parametrize("domain", [mt.reals, mt.positive])
def test_a_support_may_be_undefined_at_the_corners_of_the_domain(support, domain):
    family = extreme_values(domain, support=support)
    assert family.support[0].ends == (-np.inf, np.inf)
    assert mt.check_family(family) == ["logpdf", "cdf"]


def test_a_density_may_jump_at_both_of_its_undeclared_ends():
    def box(start):
        logpdf = lambda x, a: stats.uniform.logpdf(x, start - a, 3 * a)  # noqa: E731
        return mt.define("own", {"a": mt.positive}, logpdf=logpdf)

    assert mt.check_family(box(0)) == ["logpdf"]
    with pytest.raises(mt.FamilyError, match="declare its support"):
        mt.check_family(box(1e6))


def weibull(power, density, cdf, drawn):
    return mt.define(
        "own",
        {"s": mt.positive},
        moment=lambda n, s: s**n * sympy.factorial(power * n),
        support=mt.positive,
        logpdf=lambda x, s: stats.weibull_min.logpdf(x, density, scale=s),
        cdf=lambda x, s: stats.weibull_min.cdf(x, cdf, scale=s),
        sample=lambda rng, n, s: s * rng.weibull(drawn, n),
    )


@pytest.mark.parametrize("power", [3, 5])
def test_moments_may_lie_far_out_in_the_tail(power):
    shape = 1 / power
    assert mt.check_family(weibull(power, shape, shape, shape)) == [
        "moments",
        "logpdf",
        "cdf",
        "sample",
    ]
    with pytest.raises(mt.FamilyError, match=r"logpdf: .*cdf: .*sample: "):
        mt.check_family(weibull(power, 1.01 * shape, 1.01 * shape, 1.1 * shape))


def test_a_pinned_family_has_the_moments_that_are_finite_at_its_pins():
    family = mt.define(
        "own",
        {"shape": mt.Interval(8), "s": mt.positive},
        moment=lambda n, shape, s: s**n / sympy.ff(shape - 1, n),
        support=mt.positive,
        logpdf=lambda x, shape, s: stats.invgamma.logpdf(x, shape, scale=s),
    )
    assert mt.check_family(family(shape=30)) == ["moments", "logpdf"]
    assert float(family(shape=30, s=20).moment(9)) == pytest.approx(
        20**9 * special.gamma(21) / special.gamma(30)
    )
    assert mixture(family(shape=30), k=2).moment(12).is_polynomial()
    for infinite in (family, family(s=1), family(shape=8.5), family(shape=10)):
        with pytest.raises(mt.FamilyError, match="not finite"):
            infinite.moment(10)


def test_so_has_one_whose_poles_come_from_above():
    pareto = mt.define(
        "own",
        {"xi": mt.Interval(0, 0.1), "s": mt.positive},
        moment=lambda n, xi, s: s**n / (1 - n * xi),
    )
    assert pareto(xi=0.05, s=1).moment(15) == 4
    with pytest.raises(mt.FamilyError, match="not finite"):
        pareto(xi=0.08).moment(15)


def test_and_one_whose_poles_come_from_both_sides():
    log_laplace = mt.define(
        "own",
        {"b": mt.Interval(0, 0.1), "s": mt.positive},
        moment=lambda n, b, s: s**n / (1 - n**2 * b**2),
    )
    assert log_laplace(b=0.05, s=1).moment(10) == sympy.Rational(4, 3)
    assert log_laplace(b=0.05, s=1).moment(15) == sympy.Rational(16, 7)
    with pytest.raises(mt.FamilyError, match="not finite"):
        log_laplace(b=0.08).moment(15)


def by_cgf(t, xi, w, d):
    return xi * t + w**2 * t**2 / 2 + sympy.log(1 + sympy.erf(d * w * t / sympy.sqrt(2)))


def by_mgf(t, xi, w, d):
    return sympy.exp(xi * t + w**2 * t**2 / 2) * (2 - sympy.erfc(d * w * t / sympy.sqrt(2)))


@pytest.mark.parametrize("generator", [{"cgf": by_cgf}, {"mgf": by_mgf}])
def test_the_skew_normal_is_known_in_its_thin_tail(generator):
    domains = {"xi": mt.reals, "w": mt.positive, "d": mt.Interval(-1, 1, closed=(False, False))}
    family, x = mt.define("own", domains, **generator), np.array([-3, -1, 0, 0.5, 2, 6])
    for d in (0.3, 0.95, -0.95, 0.999):
        ours = mt.distribution(family, {"xi": 0, "w": 1, "d": d})
        theirs = stats.skewnorm(d / np.sqrt(1 - d * d))
        np.testing.assert_allclose(ours.logpdf(x), theirs.logpdf(x), rtol=1e-8)
        np.testing.assert_allclose(ours.cdf(x), theirs.cdf(x), atol=1e-8)
