"""Claims that were once false for families that an honest user might define."""

import json
import math
import time
from dataclasses import replace
from functools import cache, partial

import pytest
import sympy
from flint import fmpq
from sympy import Rational, hyper

import momentry as mt
from momentry import proof_script
from momentry.algebra.numbers import rational
from momentry.deadline import Deadline
from momentry.identifiability import premises
from momentry.identifiability.solutions import solutions_by_order
from momentry.model.moments.fibre import relabellings as group
from momentry_families import convolution, mixture, product

SCALE = {"s": mt.positive}
WIDE = "gaussian(mean=0, variance=1000)"


def pareto(a):
    return mt.define("heavy", SCALE, mgf=lambda t, s: hyper([-a], [1 - a], s * t))


def pareto_by_order(a):
    return mt.define("heavy", SCALE, moment=lambda n, s: s**n * a / (a - n))


@cache
def stieltjes():
    """Densities f(x)·(1 + c·sin(…)) with f a Weibull of shape 1/3 all have the moments (3n)!."""
    return mt.define(
        "stieltjes",
        SCALE | {"c": mt.Interval(-1, 1)},
        mgf=lambda t, s, c: hyper([Rational(1, 3), Rational(2, 3), 1], [], 27 * s * t),
    )


def lognormal_class():
    return mt.define(
        "heyde", SCALE | {"c": mt.Interval(-1, 1)}, moment=lambda n, s, c: s**n * 2 ** (n * n)
    )


def test_a_count_that_needs_an_infinite_moment_is_refused():
    with pytest.raises(mt.FamilyError, match="infinite"):
        mt.moment_count(mixture(pareto(Rational(13, 2)), k=4))


def test_an_infinite_moment_is_seen_up_to_twice_the_order_and_inside_a_sum():
    inverse_gamma = mt.define(
        "heavy", SCALE, moment=lambda n, s: s**n / sympy.ff(Rational(17, 2), n)
    )
    assert premises.premises_pass(inverse_gamma, 4, Deadline(None))
    assert premises.determinacy(inverse_gamma) == "assumed"
    with pytest.raises(mt.FamilyError, match="infinite"):
        premises.require_premises(mixture(inverse_gamma, k=3), 5, Deadline(None))
    with pytest.raises(mt.FamilyError, match="infinite"):
        mt.moment_count(convolution(pareto_by_order(Rational(9, 2)), WIDE))


def test_each_factor_is_tested_to_the_order_of_the_product():
    with pytest.raises(mt.FamilyError, match="infinite"):
        mt.moment_count(product("mixture(point, k=3)", pareto_by_order(Rational(13, 2))))


@pytest.mark.parametrize("gives", ["moment", "cumulant"])
def test_a_heavy_tail_whose_formula_has_an_elementary_sum_is_not_proved_to_have_moments(gives):
    """F(1, 15) has seven moments, and so has a Poisson sum of such terms."""

    def fisher(n, s):
        return s**n * sympy.rf(Rational(1, 2), n) / sympy.ff(Rational(13, 2), n)

    family = mt.define("fisher", SCALE, **{gives: fisher})
    assert family.cgf(sympy.Symbol("t")) is not None
    assert premises.determinacy(family) == premises.determinacy(family(s=2)) == "assumed"


def test_a_plugins_own_base_lends_it_no_premise():
    class Cubed(mt.Family):
        def __init__(self):
            self.base = mt.family("exponential")
            self.dim, self.domains, self.support = 1, self.base.domains, self.base.support

        def __repr__(self):
            return "cubed"

        def derive_moment(self, index):
            return self.base.exact_moment((3 * index[0],))

    assert premises.determinacy(Cubed()) == "assumed"


def test_a_support_must_be_bounded_at_the_pins():
    family = mt.define(
        "own",
        {"c": mt.Interval(0, 1e9), "s": mt.positive},
        moment=lambda n, c, s: s**n * (1 + c * n) / 2 ** (n * n),
        support=lambda c, s: (0, math.inf if c == 7.5 else s),
    )
    assert premises.determinacy(family(c=1)) == "declared"
    assert premises.determinacy(family(c=7.5)) == "assumed"


def test_several_columns_are_tested_past_their_covariance():
    """No distribution has a kurtosis below 1."""
    flat = mt.define(
        "flat",
        {"v": mt.positive},
        dim=2,
        cgf=lambda t, v: v * (t[0] ** 2 + t[1] ** 2) / 2 - v**2 * t[1] ** 4 / 8,
    )
    with pytest.raises(mt.FamilyError, match="not a family of distributions"):
        mt.moment_count(flat)


@pytest.mark.parametrize("build", [stieltjes, lognormal_class])
def test_moments_that_need_not_determine_give_a_count_of_sequences(build):
    family = build()
    count = mt.moment_count(family, time_limit=5)
    assert count.determinacy == "assumed" and count.verify()
    assert "not of distributions" in str(count) and "determines it\n" not in str(count)
    assert not replace(count, determinacy="proved").verify()
    assert not replace(count, tested_order=100).verify()
    assert not mt.same_distribution(family, {"s": 1, "c": 0}, {"s": 2, "c": 0})
    assert mt.same_distribution(family, {"s": 1, "c": 0.5}, {"s": 1, "c": 0.5})


def test_equal_moments_that_need_not_determine_are_not_called_one_distribution():
    family, a, b = stieltjes(), {"s": 1, "c": 0}, {"s": 1, "c": 1}
    for ask in (
        lambda: mt.same_distribution(family, a, b),
        lambda: mt.in_neighbourhood(family, a, b, 0.1),
        lambda: mt.in_neighbourhood(family, a, b | {"s": 1.01}, 0.1),
        lambda: mt.radius(family, a),
    ):
        with pytest.raises(mt.FamilyError, match="not proved"):
            ask()


@pytest.mark.parametrize(
    ("generator", "expected"),
    [
        (lambda t, s: hyper([s], [s + 2], t), "proved"),
        (lambda t, s: hyper([1, 2], [3], s * t), "proved"),
        (lambda t, s: 2 * sympy.besseli(1, s * t) / (s * t), "proved"),
        (lambda t, s: hyper([1, 1], [], s * t), "assumed"),
        (lambda t, s: sympy.exp(t) * hyper([1, 2], [], s * t), "assumed"),
        (lambda t, s: hyper([-Rational(99, 2)], [-Rational(97, 2)], s * t), "assumed"),
    ],
)
def test_convergence_is_read_from_the_closed_form(generator, expected):
    family = mt.define("own", SCALE, mgf=generator)
    assert premises.determinacy(family) == expected
    assert premises.determinacy(product(family(s=2), "gaussian(dim=2)")) == expected


def test_no_built_in_has_its_determinacy_assumed():
    families = [f for f in map(mt.family, mt.families()) if f.has_moments]
    reasons = {str(f): premises.determinacy(f) for f in families}
    assert len(reasons) > 15
    assert {name: why for name, why in reasons.items() if why != "proved"} == {
        "beta": "declared",
        "beta_binomial": "declared",
    }


def test_no_bound_rests_on_a_test_that_ran_out_of_time(monkeypatch):
    def slow_from(first):
        def require(kind, order, passed):
            time.sleep(60 * (order >= first))

        return require

    def fresh():
        return mt.define("own", SCALE, cgf=lambda t, s: s * (sympy.exp(t) - 1))

    monkeypatch.setattr(premises, "require_distributions", slow_from(0))
    count = mt.moment_count(fresh(), time_limit=0.5)
    assert (count.lower, count.upper, count.identifiable) == (0, None, None)
    assert "before the generator was tested" in str(count)
    assert not mt.ideal_chain(fresh(), time_limit=0.5).steps
    monkeypatch.setattr(premises, "require_distributions", slow_from(8))
    count = mt.moment_count(mixture(fresh(), k=3), time_limit=1.5)
    assert count.lower <= 3 and count.upper is None


def proportional(ratio, inverse):
    """The variance is a multiple of the mean only if ``ratio`` is exactly 1/``inverse``."""
    return mt.define(
        "own",
        {"a": mt.positive, "b": mt.positive},
        cgf=lambda t, a, b: (ratio * a + b) * t + (a + inverse * b) * t**2 / 2,
    )


@pytest.mark.parametrize(("rounded", "exact"), [(1 / 3, 3), (0.1 + 0.2 - 0.2, 10), (1 - 6 / 7, 7)])
def test_a_float_in_a_generator_is_the_fraction_that_was_meant(rounded, exact):
    family = proportional(rounded, exact)
    assert sympy.expand(family.cumulant(2) - exact * family.cumulant(1)) == 0


def test_and_its_count_is_the_fractions():
    count = mt.moment_count(proportional(1 / 3, 3))
    assert (count.value, count.identifiable) == (1, False)


def test_a_float_that_is_no_simple_fraction_is_refused_by_name_but_still_fitted():
    root = math.sqrt(2)
    family = mt.define(
        "own",
        {"a": mt.positive, "b": mt.positive},
        cgf=lambda t, a, b: (root * a + b) * t + (2 * a + root * b) * t**2,
    )
    for counted in (family, mixture(family(b=1), k=2)):
        with pytest.raises(mt.FamilyError, match=r"1\.41421356"):
            mt.moment_count(counted)
    assert mt.fit(family(b=1), [1.0, 4.0, 9.0, 2.5, 7.0]).params["a"] > 0


@pytest.mark.parametrize(
    "cumulant",
    [lambda n, r, c: r * c(0.7) ** (n - 1), lambda n, r, c: r * (c(0.3) + c(0.7) * 3**n)],
)
def test_typed_decimals_stay_exact_at_every_order(cumulant):
    typed, exact = (
        mt.define("own", {"r": mt.positive}, cumulant=partial(cumulant, c=c))
        for c in (lambda x: x, lambda x: Rational(round(10 * x), 10))
    )
    assert typed.cumulant(20) == exact.cumulant(20)
    assert premises.premises_pass(typed, 5, Deadline(None))
    assert premises.determinacy(typed) == "proved"


@pytest.mark.parametrize("root", [sympy.sqrt(2).evalf(30), 2**0.5 * 1e17])
def test_a_rounded_float_is_known_at_any_precision_and_size(root):
    family = mt.define("own", SCALE, cgf=lambda t, s: s * t + root * t**2)
    with pytest.raises(mt.FamilyError, match="holds the float"):
        mt.moment_count(family)


def test_a_pinned_float_is_the_fraction_and_typed_text_is_exact():
    assert mixture("poisson", k=2, weight_1=1 / 3) == mt.family("mixture(poisson,k=2,weight_1=1/3)")
    assert len(mixture("poisson", k=3, weight_1=1 / 3, weight_2=1 - 2 / 3).swaps) == 2
    typed = "mixture(poisson, k=2, weight_1=0.3333333333333333)"
    assert repr(mt.family(typed)) == typed
    assert rational(1 - 2**-53) < 1 and rational(0.333333) == fmpq(333333, 10**6)
    assert all(rational(p / q) == fmpq(p, q) for q in range(1, 2000) for p in (-1, 7, 1000))


def exposed():
    return mt.define(
        "exposed",
        {"exposure": mt.positive, "rate": mt.positive},
        cgf=lambda t, exposure, rate: exposure * rate * (sympy.exp(t) - 1),
        independent="Feller (1943)",
    )


def test_independent_members_need_not_have_distinct_parameters():
    family = mixture(exposed(), k=2)
    rest = {"weight_1": 0.5, "exposure_2": 3, "rate_2": 3}
    a, b = rest | {"exposure_1": 1, "rate_1": 4}, rest | {"exposure_1": 4, "rate_1": 1}
    assert mt.same_distribution(family, a, b) and mt.in_neighbourhood(family, a, b, 0.01)
    assert mt.radius(family, a) == 0


def test_nor_need_they_where_only_a_sign_is_lost():
    signed = mt.define(
        "signed", {"r": mt.reals}, cgf=lambda t, r: r**2 * (sympy.exp(t) - 1), independent="Feller"
    )
    a = {"weight_1": 0.5, "r_1": 1, "r_2": 3}
    assert mt.in_neighbourhood(mixture(signed, k=2), a, a | {"r_2": -3}, 0.01)


@pytest.mark.parametrize(
    ("spec", "relabellings"),
    [
        ("mixture(poisson, k=3, weight_1=0.25, weight_2=0.25)", 2),
        ("mixture(exponential, k=3, weight_1=0.4, weight_2=0.2)", 2),
        ("mixture(poisson, k=4, weight_1=0.1, weight_3=0.1)", 4),
        ("mixture(poisson, k=3, weight_1=0.2, weight_2=0.3)", 1),
    ],
)
def test_components_of_equal_pinned_weight_change_places(spec, relabellings):
    family = mt.family(spec)
    assert len(group(family)) == relabellings
    if family.size == 3:
        # Bézout's 1·2·3 solutions of three weighted power sums.
        assert solutions_by_order(family, 5)[0][3:5] == [6 // relabellings, 1]


@pytest.mark.parametrize(
    ("spec", "finite", "solutions"),
    [
        ("product(mixture(poisson, k=2, weight_1=0.3), mixture(poisson, k=2))", 3, 1),
        ("product(mixture(exponential, k=2, weight_1=0.2), mixture(point, k=2), poisson)", 3, 1),
        ("product(mixture(poisson, k=2, weight_1=0.3), gaussian)", 2, 2),
    ],
)
@pytest.mark.slow
def test_a_products_solutions_are_those_at_its_own_order(spec, finite, solutions):
    count = mt.moment_count(spec)
    assert (count.finite, count.solutions) == (finite, solutions)


def half_normals():
    def mgf(t, s):
        return sympy.exp(s**2 * t**2 / 2) * (1 + sympy.erf(s * t / sympy.sqrt(2)))

    return mt.moment_count(mixture(mt.define("half_normal", SCALE, mgf=mgf), k=2))


def test_a_script_checks_each_bound_or_fails(capsys):
    exec(compile(proof_script(half_normals()), "proof.py", "exec"), {"__name__": "__main__"})
    assert capsys.readouterr().out.count("checked: N") == 2
    unproved = proof_script(mt.moment_count("gamma", 0))
    with pytest.raises(SystemExit, match="not checked here: N"):
        exec(compile(unproved, "proof.py", "exec"), {"__name__": "__main__"})


def test_the_premises_are_saved_and_an_earlier_file_gains_its_determinacy(tmp_path):
    path, count = tmp_path / "count.json", mt.moment_count("mixture(poisson, k=3)")
    assert (count.determinacy, count.tested_order) == ("proved", 10)
    mt.save(count, path)
    assert mt.load(path) == count
    record = json.loads(path.read_text())
    del record["determinacy"], record["tested_order"], record["providers"]
    path.write_text(json.dumps(record | {"format_version": 3}))
    assert mt.load(path) == replace(count, tested_order=0) and mt.load(path).verify()
