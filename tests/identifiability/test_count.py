import os
import random
import signal
import subprocess
import sys
from dataclasses import replace
from math import comb

import psutil
import pytest
import sympy

import momentry as mt
from members import MOMENT, at
from momentry.deadline import Deadline
from momentry.identifiability.provers import second_solution
from momentry.plugin import Evidence, Known, Prover
from momentry.registry.discovery import registry
from shared_files import shared_cases


def is_quick(case):
    """The benchmark runs the rest, which search until their time is up."""
    return (
        case["real"] is not None
        and (case["solutions"] or 0) < 100
        and "gaussian, k=4" not in case["family"]
    )


@pytest.mark.parametrize("case", shared_cases("cases/moment_counts.json", is_quick))
def test_reference_counts(case):
    count = mt.moment_count(case["family"])
    assert (count.value, count.finite) == (case["real"], case["finite"])
    assert count.identifiable is case["identifiable"]
    assert case["solutions"] in (None, count.solutions)
    assert count.verify()


@pytest.mark.parametrize(
    "case",
    shared_cases(
        "cases/moment_counts.json",
        lambda case: case["ideal"] and case["family"] != "mixture(gaussian, k=2)",
    ),
)
@pytest.mark.slow
def test_reference_chains(case):
    chain = mt.ideal_chain(case["family"])
    assert (chain.index, chain.redundant, chain.proved) == (case["ideal"], case["redundant"], True)


@pytest.mark.parametrize(
    "spec", ["gamma", "mixture(poisson, k=2)", "convolution(gaussian, laplace)"]
)
def test_a_basis_generates_the_ideal_that_sympy_finds(spec):
    family, basis = mt.family(spec), [p.as_expr() for p in mt.ideal_chain(spec).basis(3)]
    primed = {x: sympy.Symbol(f"{x}'") for x in family.parameters}
    differences = [family.moment(n) - family.moment(n).xreplace(primed) for n in (1, 2, 3)]
    gens = [*primed, *primed.values()]
    ours, theirs = (
        sympy.groebner(p, *gens, order="grevlex", domain="QQ") for p in (basis, differences)
    )
    assert ours == theirs


def random_family(rng):
    """A specification, with its moments from the textbook's closed forms."""

    def part():
        name = rng.choice(sorted(set(MOMENT) - {"binomial", "uniform", "inverse_gaussian"}))
        names = list(map(str, mt.family(name).parameters))
        pins = {n: sympy.Rational(rng.randint(1, 3), 4) for n in rng.sample(names, len(names) - 1)}
        spec = f"{name}({', '.join(f'{n}={v}' for n, v in pins.items())})"
        free = set(names) - set(pins)
        return spec, lambda n, m, i: MOMENT[name](n, **pins, **{p: m[f"{p}_{i}"] for p in free})

    first = part()
    (a, f), (b, g) = first, rng.choice([first, part()])
    if rng.random() < 0.5:
        return (
            f"mixture({a}, {b})",
            lambda n, m: m["weight_1"] * f(n, m, 1) + (1 - m["weight_1"]) * g(n, m, 2),
        )
    return f"convolution({a}, {b})", lambda n, m: sum(
        comb(n, j) * f(j, m, 1) * g(n - j, m, 2) for j in range(n + 1)
    )


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(s, marks=pytest.mark.slow) for s in range(6, 16))]
)
def test_no_bound_is_wrong(seed):
    spec, moment = random_family(random.Random(seed))
    family, count = mt.family(spec), mt.moment_count(spec, time_limit=4)
    assert count.verify()
    if count.witness:
        # sympy can take minutes to show that a sum of algebraic numbers is 0, so these get digits.
        a, b = ({p: x if x.is_Rational else x.n(80) for p, x in m.items()} for m in count.witness)
        gaps = [abs(sympy.simplify(moment(n, a) - moment(n, b))) for n in range(1, count.lower + 1)]
        agree = [gap == 0 if gap.is_Rational else gap < 1e-60 for gap in gaps]
        assert agree == [True] * (count.lower - 1) + [False]
        for member in count.witness:
            mt.distribution(family, member)
    if count.upper is not None:
        assert later_moments_can_differ(family, moment, count.upper) is not True


def later_moments_can_differ(family, moment, order, seconds=2):
    """By z3, for valid members that agree up to the order."""
    from real_cases import to_z3, z3_verdict

    sides = [{str(x): sympy.Symbol(f"{x}{side}") for x in family.parameters} for side in "ab"]
    gaps = [
        sympy.expand(sympy.expand_func(moment(n, sides[0]) - moment(n, sides[1])))
        for n in range(1, order + 3)
    ]
    valid = [
        c for side in sides for n, x in side.items() for c in family.domains[n].conditions([x])
    ]
    agree, differ = (
        (sympy.Eq(gap, 0) for gap in gaps[:order]),
        (sympy.Ne(gap, 0) for gap in gaps[order:]),
    )
    return z3_verdict(to_z3(sympy.And(*valid, *agree, sympy.Or(*differ))), seconds=seconds)


def test_the_judge_catches_a_bound_that_is_too_low():
    def moment(n, m):
        return at(mt.family("gamma").moment(n), m)

    assert later_moments_can_differ(mt.family("gamma"), moment, 1, 60) is True


PROVED = [
    "gamma",
    "mixture(poisson, k=3)",
    "mixture(binomial(trials=2), k=2)",
    "mixture(gaussian, k=2, shared=variance)",
    "mixture(gaussian(mean=0), k=2)",
    "convolution(gaussian, laplace)",
    "product(gaussian, poisson)",
]


@pytest.mark.parametrize("spec", PROVED)
def test_a_tampered_count_is_rejected(spec):
    count = mt.moment_count(spec, time_limit=10)
    assert count.verify()
    assert not replace(count, upper=count.upper - 1).verify()
    for i, item in enumerate(count.evidence):
        order = item.order + (1 if item.bound == "lower" else -1)
        forged = (*count.evidence[:i], replace(item, order=order), *count.evidence[i + 1 :])
        assert not replace(count, evidence=forged, witness=None, **{item.bound: order}).verify()
    assert not replace(count, family=mt.family("mixture(laplace, k=2)")).verify()


def test_a_tampered_witness_is_rejected():
    count = mt.moment_count("mixture(poisson, k=2)")
    first, second = count.witness
    assert not replace(count, witness=(first | {"rate_1": first["rate_1"] + 1}, second)).verify()


def test_a_users_family_gains_what_the_built_ins_do():
    from momentry_families import mixture

    erlang = mt.define("erlang", {"b": mt.positive}, cgf=lambda t, b: -3 * sympy.log(1 - b * t))
    assert mt.moment_count(mixture(erlang, k=4)).value == 7


def test_a_plateau_is_no_proof():
    late = mt.define(
        "late",
        {"a": mt.positive},
        cumulant=lambda n, a: {2: 1, 12: a}.get(n, 0),
    )
    count = mt.moment_count(late, time_limit=5)
    assert count.lower <= 12
    assert count.upper is None or count.upper >= 12


def test_what_is_determined_is_named():
    count = mt.moment_count("convolution(gaussian, laplace)")
    assert sum(sympy.symbols("mean_1 location_2")) in count.determined


def test_a_plugins_prover_is_used_only_if_its_check_passes(monkeypatch):
    def search(family, known):
        yield Evidence("upper", 2, "oracle", {"sound": False}, "no reason")
        yield Evidence("upper", 8, "oracle", {"sound": True}, "a theorem", "cited")

    oracle = Prover("oracle", search, lambda family, item: item.certificate["sound"], cost=0.5)
    monkeypatch.setattr(registry(), "provers", [oracle])
    count = mt.moment_count("mixture(gamma, k=2)", time_limit=2)
    assert (count.upper, count.evidence[-1].method) == (8, "oracle")


def test_out_of_time_gives_bounds_and_leaves_no_process():
    before = psutil.Process().children(recursive=True)
    count = mt.moment_count("mixture(laplace, k=3)", time_limit=1)
    assert count.value is None
    assert count.verify()
    assert set(psutil.Process().children(recursive=True)) <= set(before)


def test_an_interrupt_leaves_no_process():
    command = [
        sys.executable,
        "-m",
        "momentry",
        "count",
        "mixture(laplace, k=4)",
        "--time-limit",
        "600",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        workers = []
        while not workers:
            assert process.poll() is None
            # As it loads, numpy 2.0 runs a program of its own, which is gone in a moment.
            _, workers = psutil.wait_procs(
                psutil.Process(process.pid).children(recursive=True), 0.5
            )
        os.kill(process.pid, signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert not [worker for worker in workers if worker.is_running()]


def test_two_gammas_can_share_seven_moments():
    known = Known(5, 9, has_witness=True, deadline=Deadline(600))
    found = second_solution.search(mt.family("mixture(gamma, k=2)"), known)
    centre = next(e.certificate["centre"] for e in found if e.order == 8)

    def moment(n, weight, *parts):
        first, second = (MOMENT["gamma"](n, *parts[i : i + 2]) for i in (0, 2))
        return weight * first + (1 - weight) * second

    point = list(map(sympy.Rational, centre))
    gaps = [abs(moment(n, *point[:5]) / moment(n, *point[5:]) - 1) for n in range(1, 9)]
    assert max(gaps[:7]) < 1e-40 and gaps[7] > 1e-12


@pytest.mark.parametrize(
    ("spec", "order"),
    [
        ("mixture(chi_squared, k=2)", 3),
        ("mixture(gamma(scale=3), k=3)", 5),
        ("mixture(point(at=0), negative_binomial(odds=2))", 2),
        ("mixture(convolution(gaussian(mean=0), poisson(rate=1)), k=2)", 6),
    ],
)
def test_mixtures_linear_in_one_cumulant_count_as_atoms_do(spec, order):
    count, family = mt.moment_count(spec), mt.family(spec)
    assert count.value == order and count.verify()
    primed = {x: sympy.Symbol(f"{x}'") for x in family.parameters}
    if family.size <= 3:
        gaps = [family.moment(n) - family.moment(n).xreplace(primed) for n in range(1, order + 3)]
        basis = sympy.groebner(
            gaps[:order], *primed, *primed.values(), order="grevlex", domain="QQ"
        )
        assert all(map(basis.contains, gaps[order:]))
