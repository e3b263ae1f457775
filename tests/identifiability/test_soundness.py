"""Inputs that a prover must not take on trust, and claims that `verify` must not."""

import json
import random
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, product
from math import comb

import pytest
import sympy
from sympy import Rational, exp, factorial, log

import momentry as mt
from momentry.deadline import Deadline, call
from momentry.identifiability.checkers import decision
from momentry.identifiability.count import exact_witness
from momentry.identifiability.generic import by_decision
from momentry.identifiability.provers import rank
from momentry.model.moments.tracing import tail_of
from momentry_families import affine, mixture
from momentry_families import product as side_by_side

T = sympy.Symbol("t")


def whole(low, high):
    return mt.Interval(low, high, whole=True)


def binomial_cgf(t, trials, p):
    return trials * log(1 - p + p * exp(t))


@pytest.mark.parametrize("placing", ["shift=1e16", "scale=1e-30, shift=1"])
def test_atoms_that_floats_cannot_tell_apart(placing):
    count = mt.moment_count(f"affine(mixture(binomial(trials=4), k=2, weight_1=0.3), {placing})")
    assert count.value == 3 and count.verify()


def test_a_support_that_moves():
    thinned = mt.define(
        "thinned",
        {"total": whole(4, 6), "removed": whole(0, 2), "p": mt.unit_interval},
        cgf=lambda t, total, removed, p: binomial_cgf(t, total - removed, p),
        support=lambda total, removed, p: whole(0, total - removed),
    )
    assert thinned.support[0].ends == (0, 6)
    assert mt.moment_count(thinned, time_limit=10).value == 2
    signs = mt.define(
        "signs", {"a": mt.reals}, mgf=lambda t, a: sympy.cosh(a * t), support=lambda a: {-a, a}
    )
    assert mt.ideal_chain(signs).index == 2


def test_a_false_support_proves_nothing():
    false = mt.define(
        "false",
        {"m": mt.reals, "v": mt.positive},
        cgf=lambda t, m, v: m * t + v * t**2 / 2,
        support=[0, 1],
    )
    assert mt.moment_count(false).value == 2


def test_a_support_with_no_closed_form_is_an_assumption():
    coin = mt.define(
        "coin", {"p": mt.unit_interval}, moment=lambda n, p: p ** min(1, int(n)), support=[0, 1]
    )
    count = mt.moment_count(mixture(coin, k=2), time_limit=10)
    assert (count.value, count.evidence[-1].status) == (1, "cited")
    assert "assuming" in count.evidence[-1].explanation


def _catching(n):
    try:
        return comb(int(n), 12)
    except TypeError:
        return 0


LATE = {
    "relation": lambda n: sympy.binomial(n, 12) if sympy.Ge(n, 12) == True else 0,  # noqa: E712
    "derived": lambda n: sympy.binomial(n, 12) if factorial(n) == factorial(12) else 0,
    "type": lambda n: sympy.binomial(n, 12) if isinstance(n, sympy.Integer) else 0,
    "property": lambda n: sympy.binomial(n, 12) if sympy.sympify(n).is_number else 0,
    "text": lambda n: int(f"{n}" == "12"),
    "identity": lambda n: int(n is sympy.Integer(12)),
    "method": lambda n: int(sympy.Integer(12).compare(n) == 0),
    "handler": _catching,
    "pole": lambda n: sympy.binomial(n, 12),
    "branch": lambda n: sympy.binomial(n, 12) if n >= 12 else 0,
}


@pytest.mark.parametrize("name", LATE)
def test_a_closed_form_is_never_guessed(name):
    late = mt.define(
        "late",
        {"s": mt.positive, "b": mt.unit_interval},
        moment=lambda n, s, b: factorial(n) * s**n * (1 + b * LATE[name](n)),
    )
    if (cgf := late.cgf(T)) is not None:
        series = exp(cgf).subs({"s": 1, "b": 1})
        assert sympy.cancel(series).diff(T, 12).subs(T, 0) == 2 * factorial(12)
    if name == "relation":
        count = mt.moment_count(late, time_limit=3)
        assert count.lower <= 12 <= (count.upper or 12)


def test_a_binomial_of_a_negative_number_is_not_its_ratio_of_gammas():
    """The two binomials are equal up to order 12, and differ from 13 on."""

    def moment(n, b):
        first, second = (b * sympy.binomial(2 * n - j, n - 12) / 4**n for j in (25, 24))
        return factorial(n) * (1 + first - second)

    late = mt.define("late", {"b": mt.Interval(0, 1e-30)}, moment=moment)
    assert not late.moment(12).free_symbols and late.moment(13).free_symbols
    assert late.cgf(T) is None
    assert tail_of(lambda n: sympy.binomial(2 * n - 2, n - 1), {}).threshold == 0


def test_arithmetic_on_the_order_keeps_its_closed_form():
    def rising(n, a):
        return sympy.rf(a, n)

    family = mt.define(
        "g", {"a": mt.positive}, moment=lambda n, a: rising(n, a) * Rational(1, 2) ** n
    )
    assert sympy.simplify(family.cgf(T).diff(T) - family.parameters[0] / (2 - T)) == 0


def test_whole_parameters_are_not_real_ones():
    few = mt.define(
        "few",
        {"trials": whole(1, 2), "p": mt.unit_interval},
        cgf=binomial_cgf,
        support=lambda trials, p: whole(0, trials),
    )
    count = mt.moment_count(mixture(few, k=2))
    assert (count.upper, count.identifiable, count.verify()) == (2, False, True)
    chain = mt.ideal_chain(mixture(few, k=2), time_limit=5)
    assert [step.enlarged for step in chain.steps[:5]] == [True] * 5


def test_the_end_of_a_whole_domain_is_generic():
    idle = mt.define(
        "idle", {"n": whole(0, 3), "p": mt.positive}, cgf=lambda t, n, p: n * t + n * p * t**2
    )
    assert not by_decision(idle, 2)
    assert mt.moment_count(idle, time_limit=10).identifiable is False


def test_a_domain_with_no_interior():
    thin = mt.define(
        "thin",
        {"a": mt.reals, "b": mt.reals},
        cgf=lambda t, a, b: (1 + a * b) * (exp(t) - 1),
        constraints=lambda a, b: [a <= b, a >= b],
    )
    assert mt.radius(thin, {"a": 5, "b": 5}) == pytest.approx(50**0.5)
    assert mt.moment_count(thin, time_limit=10).identifiable is not True


def test_components_are_ordered_only_where_they_can_change_places():
    plain = mt.family("mixture(gaussian, k=2, shared=variance)")
    assert decision._ordered(plain, 4)

    class Lopsided(type(plain)):
        constraints = (sympy.Symbol("weight_1") < Rational(1, 3),)

    assert not decision._ordered(Lopsided(plain.families, plain.shared, {}), 4)


def test_what_is_determined_is_so_everywhere():
    a, b, c = sympy.symbols("a b c")
    family = mt.define(
        "even", dict.fromkeys("abc", mt.reals), cgf=lambda t, a, b, c: (b + c) * t + a**2 * t**2
    )
    count = mt.moment_count(family)
    assert set(count.determined) == {b + c, 2 * a**2}
    assert count.verify() and not replace(count, determined=(a, b + c)).verify()


@pytest.mark.parametrize(
    "cumulants",
    [lambda a: (a, -1), lambda a: (a, (a - 7) ** 2 - Rational(1, 1000)), lambda a: (a, 1, 0, -5)],
)
def test_a_generator_of_no_distribution_is_refused(cumulants):
    def cgf(t, a):
        return sum(c * t**n / factorial(n) for n, c in enumerate(cumulants(a), start=1))

    for question in (mt.moment_count, mt.ideal_chain):
        with pytest.raises(mt.FamilyError, match="not a family of distributions"):
            question(mixture(mt.define("bad", {"a": mt.reals}, cgf=cgf), "point"))


@pytest.mark.parametrize(
    "spec",
    [
        "gamma",
        "convolution(poisson, k=2)",
        "product(gaussian, convolution(poisson, k=2))",
        "product(gamma, k=2)",
    ],
)
def test_every_claim_is_verified(spec):
    count = mt.moment_count(spec)
    last = count.family.parameters[-1]
    edits = [
        {"finite": count.finite + 1},
        {"identifiable": not count.identifiable},
        {"determined": (*count.determined, last)},
        {"generic": (count.generic or 1) + 1},
        {"solutions": 7, "solutions_method": "exact, as the equations are linear"},
    ]
    assert count.verify()
    assert [edit for edit in edits if replace(count, **edit).verify()] == []


def test_a_cited_bound_cannot_pass_for_an_exact_one(tmp_path):
    path = tmp_path / "count.json"
    mt.save(mt.moment_count("product(mixture(gaussian, k=2, shared=variance), poisson)"), path)
    assert mt.load(path).verify()
    record = json.loads(path.read_text())
    assert record["evidence"][-1]["status"] == "cited"
    record["evidence"][-1]["status"] = "exact"
    path.write_text(json.dumps(record))
    assert not mt.load(path).verify()


def random_definition(rng):
    """A family on finitely many atoms, its members on a grid, and each one's atoms and masses."""
    top, tied = rng.choice([2, 3]), rng.random() < 0.5
    step = rng.choice([lambda a: 1, lambda a: a])
    shift = rng.choice([0, 10**17, Fraction(1, 10**20)])
    declared = rng.choice([None, [0, 1], lambda n, p, a: whole(0, n - a)])
    base = mt.define(
        "drawn",
        {"n": whole(1, top), "p": mt.unit_interval, "a": whole(1, 2)},
        cgf=lambda t, n, p, a: binomial_cgf(step(a) * t, n, p),
        support=declared,
        constraints=lambda n, p, a: [a <= n] * tied,
    )
    pins = rng.choice([{}, {"a": 1}, {"n": top, "a": 2}])
    grid = product(range(1, top + 1), [Fraction(j, 6) for j in range(7)], (1, 2))
    laws = [
        {shift + j * step(a): comb(n, j) * p**j * (1 - p) ** (n - j) for j in range(n + 1)}
        for n, p, a in grid
        if (a <= n or not tied) and all({"n": n, "a": a}[k] == v for k, v in pins.items())
    ]
    family = affine(base(**pins), shift=shift)
    if not pins or rng.random() < 0.3:
        return family, laws
    w = rng.choice([Fraction(1, 2), Fraction(1, 3)])
    mixed = [
        {x: w * a.get(x, 0) + (1 - w) * b.get(x, 0) for x in {*a, *b}}
        for a, b in product(laws, repeat=2)
    ]
    return mixture(family, k=2, weight_1=w), mixed


def highest_witness(laws):
    """The latest order at which two of the laws first differ."""
    rows = sorted(
        {tuple(sum(m * x**n for x, m in law.items()) for n in range(1, 9)) for law in laws}
    )
    return max(
        next(n for n, (x, y) in enumerate(zip(a, b, strict=True), start=1) if x != y)
        for a, b in pairwise(rows)
    )


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(s, marks=pytest.mark.slow) for s in range(4, 12))]
)
def test_no_witness_lies_above_a_bound_for_a_users_family(seed):
    family, laws = random_definition(random.Random(seed))
    count = mt.moment_count(family, time_limit=2)
    assert count.upper is None or highest_witness(laws) <= count.upper
    assert count.verify()


def test_the_search_for_witnesses_finds_them():
    """Bin(2, 1/2) and Bin(3, 1/3) share their mean."""
    laws = [
        {j: comb(n, j) * Fraction(n - 1) ** (n - j) / n**n for j in range(n + 1)} for n in (2, 3)
    ]
    assert highest_witness(laws) == 2


def test_a_loop_up_to_the_order_has_no_closed_form():
    def moment(n, shape, scale):
        j, total = 0, 1
        while j < n:
            j, total = j + 1, total * (shape + j) * scale
        return total

    looped = mt.define("looped", {"shape": mt.positive, "scale": mt.positive}, moment=moment)
    assert call(lambda: looped.cgf(T) is None, Deadline(20))
    assert mt.moment_count(looped, time_limit=20).value == 2


@pytest.mark.parametrize(("high", "generic"), [(1.5, (0, None)), (2.5, (1,))])
def test_one_moment_is_needed_only_where_there_are_two_members(high, generic):
    few = mt.define("few", {"a": whole(0.5, high)}, cgf=lambda t, a: a * t + t**2)
    count = mt.moment_count(few, time_limit=10)
    assert count.generic in generic and count.verify()


def test_a_component_of_no_weight_is_not_determined():
    family = mt.family("mixture(exponential, k=2, weight_1=0)")
    count = mt.moment_count(family, time_limit=10)
    reason = mt.moment_count("mixture(exponential, k=2)").reason
    assert count.identifiable is False
    assert not replace(count, identifiable=True, reason=reason, determined=()).verify()


def test_a_rank_vouches_for_no_pair():
    count = mt.moment_count("gamma")
    by_rank = next(rank.search(count.family, None))
    assert replace(count, evidence=(by_rank, count.evidence[-1]), witness=None).verify()
    pair = {"polynomial": [0, 1], "root": 0, "values": [["1"], ["2"], ["-3"], ["4"]]}
    false = replace(by_rank, certificate=by_rank.certificate | pair)
    witness = exact_witness(count.family, false)
    assert not replace(count, evidence=(false, count.evidence[-1]), witness=witness).verify()


@pytest.mark.parametrize("method", ["proved", None])
def test_the_solutions_of_a_product_are_checked_unless_numerical(method):
    count = mt.moment_count("product(gamma, k=2)")
    assert not replace(count, solutions=7, solutions_method=method).verify()


def test_a_verdict_names_what_it_assumes():
    coin = mt.define(
        "coin", {"p": mt.unit_interval}, moment=lambda n, p: p ** min(1, int(n)), support=[0, 1]
    )
    coins = mt.moment_count(mixture(coin, k=2), time_limit=10)
    assert coins.identifiable is False and "cited" in coins.reason
    both = mt.moment_count(side_by_side(coins.family, "poisson"), time_limit=20)
    assert both.identifiable is False and "cited" in both.reason and both.verify()
    assert not replace(both, reason="a factor is not").verify()
    assert not replace(both, finite_method="proved").verify()


def test_a_product_names_what_its_factors_cite():
    count = mt.moment_count("product(mixture(product(poisson, k=3), k=2), poisson)", time_limit=20)
    assert count.identifiable and "cited" in count.reason and count.verify()
    assert not replace(count, reason="each factor is").verify()
