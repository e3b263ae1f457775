"""Families in their textbooks' own parameters: accepted, counted and fitted."""

import numpy as np
import pytest
import sympy
from scipy import stats
from sympy import LambertW, exp, log, sqrt

import momentry as mt
from momentry.algebra.extended import written_out
from momentry.identifiability.checkers import enumeration, non_polynomial
from momentry.identifiability.evidence import Evidence
from textbook_cases import COMPOSED, TEXTBOOK, textbook

slow = pytest.mark.slow


@pytest.mark.parametrize(
    "name",
    [n if n == "nakagami" else pytest.param(n, marks=slow) for n in [*TEXTBOOK, *COMPOSED]],
)
def test_each_gets_its_count(name):
    family, expected = (
        (textbook(name), TEXTBOOK[name][0]) if name in TEXTBOOK else (name, COMPOSED[name])
    )
    count = mt.moment_count(family, time_limit=60)
    assert count.value == expected and count.verify()


@slow
def test_kruskals_theorem_takes_items_of_several_levels():
    count = mt.moment_count("mixture(product(categorical(levels=3), k=3), k=2)", time_limit=10)
    assert count.identifiable and "Kruskal" in count.reason


CASES = {
    "nig": ({"mu": 0.5, "delta": 2, "alpha": 1.5, "beta": -1}, stats.norminvgauss(3, -2, 0.5, 2)),
    "azzalini": ({"xi": 1, "omega": 2, "alpha": -3}, stats.skewnorm(-3, 1, 2)),
    "nakagami": ({"m": 2, "omega": 9}, stats.nakagami(2, scale=3)),
    "rice": ({"nu": 3, "sigma": 2}, stats.rice(1.5, scale=2)),
}


@pytest.mark.parametrize("name", [pytest.param(n, marks=[slow] * (n != "rice")) for n in CASES])
def test_densities_and_fits_are_scipys(name):
    values, theirs = CASES[name]
    ours, x = mt.distribution(textbook(name), values), theirs.ppf([0.01, 0.3, 0.6, 0.99])
    np.testing.assert_allclose(ours.logpdf(x), theirs.logpdf(x), rtol=1e-6)
    np.testing.assert_allclose(ours.cdf(x), theirs.cdf(x), atol=1e-7)
    rows = theirs.rvs(200, np.random.default_rng(0))
    assert 0 <= mt.fit(textbook(name), rows).log_likelihood - theirs.logpdf(rows).sum() < 8


def test_a_root_has_its_derivative():
    family = mt.define("own", {"a": mt.reals}, cgf=lambda t, a: sqrt(1 + a**2) * (exp(t) - 1))
    (a,) = family.parameters
    slope = written_out(family.general_moment((2,)).derivative(0))
    assert sympy.simplify(slope - 2 * a - a / sqrt(1 + a**2)) == 0


def test_a_root_of_what_may_be_zero_or_negative_is_refused():
    for inner in (lambda a: 1 - a**2, lambda a: a**2):
        with pytest.raises(mt.FamilyError, match="positive on the domain"):
            mt.define("own", {"a": mt.reals}, cgf=lambda t, a, f=inner: sqrt(f(a)) * t + t**2)


def test_a_rank_outside_the_domain_proves_nothing():
    """The mean is a + |a − b|, which is b on the domain. So one moment determines a member."""
    family = mt.define(
        "own",
        {"a": mt.positive, "b": mt.positive},
        cgf=lambda t, a, b: (a + sqrt(a**2 - 2 * a * b + b**2)) * t + b * t**2,
        constraints=lambda a, b: [a < b],
    )
    false = Evidence("lower", 2, non_polynomial.RANK, {"point": ["2", "1"]}, "")
    assert not non_polynomial.rank(family, false)
    assert mt.moment_count(family, time_limit=1).lower <= 1


def test_lamberts_w_is_undone_only_on_its_branch():
    with pytest.raises(mt.FamilyError, match="LambertW"):
        mt.define(
            "own",
            {"lam": mt.positive},
            cgf=lambda t, lam: -(LambertW(-lam * exp(t - lam)) / lam + 1),
        )


def test_finitely_many_members_are_all_compared():
    whole = mt.Interval(1, 3, whole=True)
    family = mt.define("own", {"a": whole, "b": whole}, cgf=lambda t, a, b: -a * log(1 - b * t))
    assert enumeration.claim(family, 1) is None
    assert enumeration.claim(family, 2).status == "exact"
    false = mt.define("own", {"a": whole}, cumulant=lambda n, a: a / 4 + 0 * int(n), support=[0, 1])
    assert false.cgf(sympy.Symbol("t")) is None and enumeration.claim(false, 1) is None
