import random

import numpy as np
import pytest
import sympy
from sympy import Rational, exp

import momentry as mt
import momentry_families as built_in
from members import MOMENT, SCIPY, at, random_member


@pytest.mark.parametrize("name", MOMENT)
def test_moments_match_the_textbook(name):
    family = mt.family(name)
    member = random_member(family, random.Random(name))
    for n in range(9):
        assert at(family.moment(n), member) == MOMENT[name](n, **member)


@pytest.mark.parametrize("name", SCIPY)
def test_density_and_cdf_match_scipy(name):
    member = {k: float(v) for k, v in random_member(mt.family(name), random.Random(1)).items()}
    ours, theirs = mt.distribution(name, member), SCIPY[name](**member)
    x = np.append(ours.sample(20, seed=0), -7)
    logpdf = theirs.logpmf if hasattr(theirs, "logpmf") else theirs.logpdf
    assert ours.logpdf(x) == pytest.approx(logpdf(x), rel=1e-9)
    assert ours.cdf(x) == pytest.approx(theirs.cdf(x), rel=1e-9)
    assert ours.to_scipy().cdf(x) == pytest.approx(theirs.cdf(x))


GENERATORS = {
    "cgf": lambda t, rate: rate * (exp(t) - 1),
    "mgf": lambda t, rate: exp(rate * (exp(t) - 1)),
    "cumulant": lambda n, rate: rate,
    "moment": lambda n, rate: sympy.bell(n, rate),
}


@pytest.mark.parametrize("kind", GENERATORS)
def test_each_generator_gives_touchard_polynomials(kind):
    family = mt.define("counts", {"rate": mt.positive}, **{kind: GENERATORS[kind]})
    (rate,) = family.parameters
    assert family.moment(7) == sympy.bell(7, rate)
    assert family.cumulant(7) == rate


def test_a_multivariate_generator():
    family = mt.define(
        "pair",
        {"a": mt.positive, "both": mt.positive},
        dim=2,
        cgf=lambda t, a, both: a * (exp(t[0]) - 1) + both * (exp(t[0] + t[1]) - 1),
    )
    a, both = family.parameters
    assert family.cumulant((2, 1)) == both
    assert family.moment((1, 1)) == sympy.expand(both + (a + both) * both)


def test_isserlis_formula():
    family = mt.family("gaussian(dim=2)")
    values = dict(zip(family.parameters, [0, 0, 2, 3, 7], strict=True))
    assert family.moment((2, 2)).subs(values) == 2 * 7 + 2 * 3**2


def test_forms_compose_moments():
    poisson, gamma = (lambda n: MOMENT["poisson"](n, 3)), (lambda n: MOMENT["gamma"](n, 2, 5))
    p, g = "poisson(rate=3)", "gamma(shape=2, scale=5)"
    assert mt.family(f"product({p}, {g})").moment((2, 3)) == poisson(2) * gamma(3)
    assert (
        mt.family(f"mixture({p}, {g}, weight_1=0.25)").moment(3) == (poisson(3) + 3 * gamma(3)) / 4
    )
    assert mt.family(f"convolution({p}, {g})").moment(2) == poisson(2) + 60 + gamma(2)
    assert mt.family(f"affine({p}, scale=2, shift=1)").moment(2) == 4 * poisson(2) + 13


def test_a_specification_is_the_python_expression():
    assert mt.family("mixture(gaussian, k=2)") == built_in.mixture(built_in.gaussian, k=2)
    shared = built_in.mixture(built_in.gaussian, k=2, shared="variance")
    assert mt.family("mixture(gaussian, k=2, shared=variance)") == shared
    assert mt.family(repr(shared)) == shared


def test_floats_are_the_decimals_typed():
    family = mt.family("convolution(poisson(rate=0.1), poisson(rate=0.2))")
    assert (family.moment(2), family.moment(3)) == (Rational(39, 100), Rational(597, 1000))


def test_a_large_parameter_stays_exact():
    assert mt.family("poisson(rate=10000)").moment(6) == 1001500650090003100010000


def test_pareto_moments_are_refused():
    with pytest.raises(mt.FamilyError, match=r"order 1.*not a polynomial|not polynomial.*order 1"):
        mt.define("pareto", {"a": mt.positive}, moment=lambda n, a: a / (a - n))


def test_a_late_fault_names_its_order_and_term():
    with pytest.raises(mt.FamilyError, match=r"order 3.*exp\(a\)"):
        mt.define("late", {"a": mt.positive}, cgf=lambda t, a: a * t + sympy.exp(a) * t**3)


@pytest.mark.parametrize(
    "spec",
    [
        *MOMENT,
        "gaussian(dim=3)",
        "mixture(gamma, k=2)",
        "mixture(point(at=0), poisson)",
        "product(gaussian, poisson)",
        "convolution(poisson, gaussian)",
        "convolution(gaussian, laplace)",
        "affine(poisson, scale=2, shift=1)",
        "mixture(product(bernoulli, k=3), k=2)",
    ],
)
def test_built_in_families_keep_their_contract(spec):
    assert "sample" in mt.check_family(spec)


@pytest.mark.parametrize(
    "fault",
    [
        {"logpdf": lambda x, scale: -2 * x / scale - np.log(scale / 2)},
        {"cdf": lambda x, scale: -np.expm1(-x * scale)},
        {"sample": lambda rng, n, scale: rng.exponential(1.1 * scale, n)},
    ],
    ids=min,
)
def test_the_contract_catches_a_function_that_disagrees(fault):
    family = mt.define(
        "wait",
        {"scale": mt.positive},
        cgf=lambda t, scale: -sympy.log(1 - scale * t),
        support=mt.positive,
        **fault,
    )
    with pytest.raises(mt.FamilyError, match=next(iter(fault))):
        mt.check_family(family)
