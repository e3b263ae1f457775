"""Upper bounds from the shape of K: their values, their certificates, and tries to break them."""

import json
import random
from dataclasses import replace
from itertools import product
from math import factorial

import mpmath
import pytest
import sympy
from flint import arb, ctx
from sympy import Rational, exp, log, sqrt

import momentry as mt
from momentry.deadline import Deadline
from momentry.identifiability.checkers import shapes
from momentry.identifiability.evidence import Known
from momentry.identifiability.provers.catalogue import PROVERS
from momentry.identifiability.stand_ins import stand_in
from momentry.real import linear_factor_curve as curve
from momentry_families import mixture
from textbook_cases import TEXTBOOK, textbook

slow = pytest.mark.slow
BY_SHAPE = {prover.name: prover for prover in PROVERS if prover.check is shapes.check}


def found_by(method, family):
    known = Known(0, None, True, Deadline(None))
    return min(BY_SHAPE[method].search(family, known), key=lambda e: e.order, default=None)


def passes(count):
    try:
        exec(compile(mt.proof_script(count), "proof.py", "exec"), {"__name__": "__main__"})
    except SystemExit:
        return False
    return True


def bare(family, *evidence):
    return mt.Count(family, 0, evidence[0].order, evidence)


@pytest.mark.parametrize(
    ("spec", "method", "order"),
    [
        ("mixture(inverse_gaussian, k=2)", "Fuchs", 19),
        ("mixture(point, exponential)", "atoms", 5),
        ("mixture(product(poisson, k=2), k=2)", "lines", 3),
        *(
            pytest.param(*case, marks=slow)
            for case in [
                ("mixture(inverse_gaussian, k=3)", "Fuchs", 41),
                ("nig", "Fuchs", 59),
                ("azzalini", "differential system", 35),
                ("semicircle", "rescaled Wronskian", 15),
                ("bivariate_poisson", "lines", 6),
                ("one_factor", "lines", 6),
                ("trinomial", "lines", 3),
                ("wishart", "lines", 21),
                ("mixture(logistic, k=2)", "distribution functions", 14),
                ("mixture(loglogistic, k=2)", "distribution functions", 14),
                ("mixture(gumbel, k=2)", "distribution functions", 77),
                ("mixture(weibull, k=2)", "distribution functions", 77),
                ("mixture(poisson, geometric)", "atoms", 5),
                ("mixture(product(bernoulli, k=5), k=2)", "two classes", 3),
                ("mixture(negative_binomial, k=2)", "linear factors", 8),
            ]
        ),
    ],
)
def test_a_bound_is_checked_by_verify_and_by_its_script(spec, method, order):
    family = mixture(textbook(spec), k=2) if spec in TEXTBOOK else mt.family(spec)
    own = stand_in(family).family
    evidence = found_by(method, own)
    assert evidence.order == order
    saved = replace(evidence, certificate=json.loads(json.dumps(evidence.certificate)))
    assert shapes.check(own, saved) and passes(bare(family, saved))
    lowered = replace(evidence, order=order - 1)
    assert not shapes.check(own, lowered)
    assert method == "linear factors" or not passes(bare(family, lowered))


def test_a_certificate_is_of_its_own_family():
    evidence = found_by("Fuchs", mt.family("mixture(inverse_gaussian, k=2)"))
    assert not shapes.check(mt.family("mixture(gamma, k=2)"), evidence)
    code = replace(
        evidence, certificate=evidence.certificate | {"slopes": [[["sympify", "1"]]] * 2}
    )
    with pytest.raises(KeyError):
        shapes.check(mt.family("mixture(inverse_gaussian, k=2)"), code)


@pytest.mark.parametrize(
    ("method", "domains", "cgf"),
    [
        # At s = 0 the branch point is at infinity.
        ("Fuchs", {"s": mt.Interval(0)}, lambda t, s: 1 - sqrt(1 - s * t)),
        ("atoms", {"s": mt.reals}, lambda t, s: -log(1 - s * t)),
        ("atoms", {"s": mt.positive}, lambda t, s: s * t - log(1 - s * t)),
        ("distribution functions", {"s": mt.reals}, lambda t, s: sympy.loggamma(1 - s * t)),
        ("linear factors", {"s": mt.reals}, lambda t, s: -2 * log(1 - s * t)),
    ],
)
def test_a_hypothesis_that_fails_at_some_member_gives_no_bound(method, domains, cgf):
    own = mt.define("own", domains, cgf=cgf)
    assert found_by(method, mixture(own, "point" if method == "atoms" else own)) is None


def test_factorial_moments_have_no_distribution_function():
    family = stand_in(mt.family("mixture(gumbel, k=2)")).family
    certificate = {"rule": "extreme_tails", "variables": ["u"], "scales": ["x3", "x5"]}
    assert shapes.proved(family, certificate) is None


def test_two_classes_obey_the_identity_that_the_bound_rests_on():
    w, gaps = sympy.Symbol("w"), sympy.symbols("d:6")

    def mean(*columns):
        central = w * (1 - w) ** len(columns) + (1 - w) * (-w) ** len(columns)
        return central * sympy.prod(gaps[j] for j in columns)

    for rest in ((3,), (3, 4), (3, 4, 5)):
        right = mean(0, 1, 2) * mean(0, 1, *rest) + mean(0, 1) ** 2 * mean(2, *rest)
        assert sympy.expand(mean(0, 1) * mean(0, 1, 2, *rest) - right) == 0


def test_a_gumbels_wronskians_have_so_few_terms():
    e, rates = sympy.symbols("e:4"), [3, 41, 211, 1009]
    rows = [[sympy.S.One] * 4]
    for _ in range(3):
        rows.append([r * x * (f.diff(x) - f) for f, x, r in zip(rows[-1], e, rates, strict=True)])
    sizes = [len(sympy.Poly(sympy.Matrix(rows)[:j, :j].det(), *e).terms()) for j in (2, 3, 4)]
    assert sizes == [2, 9, 64]


def drawn_family(rng):
    """A user's family with a root, a pole, an error function or a second column, and its grid."""
    c, steps = Rational(rng.randint(1, 3), 2), [Rational(j, 2) for j in range(1, 6)]
    cgf, dim = rng.choice(
        [
            (lambda t, a, b: a * (1 - sqrt(1 - b * t)) + c * t, 1),
            (lambda t, a, b: sqrt(1 + a**2) * t - c * log(1 - b * t), 1),
            (lambda t, a, b: a * (b - sqrt(b**2 - t**2)), 1),
            (lambda t, a, b: a * (exp(t) - 1) - log(1 - b * (exp(t) - 1)), 1),
            (lambda t, a, b: a * t**2 + log(1 + sympy.erf(sqrt(a) * t / (1 + b))), 1),
            (lambda t, a, b: a * (exp(t[0]) - 1) + b * (exp(t[0] + t[1]) - 1), 2),
            (lambda t, a, b: a * t[0] + (b * t[0] + c * t[1]) ** 2 + t[1] ** 2, 2),
            (lambda t, a, b: -c * log(1 - a * t[0] - b * t[1]), 2),
        ]
    )
    family = mt.define("drawn", {"a": mt.positive, "b": mt.positive}, cgf=cgf, dim=dim)
    return family, cgf, list(product(steps, repeat=2))


@pytest.mark.parametrize("seed", [pytest.param(s, marks=slow) for s in range(14)])
def test_no_combination_of_a_users_members_vanishes_past_the_bound(seed):
    """A bound by a Wronskian holds for any signs, so the members' series must have full rank."""
    rng = random.Random(seed)
    family, cgf, grid = drawn_family(rng)
    mixed = stand_in(mixture(family, k=2)).family
    methods = ["lines"] if family.dim > 1 else ["Fuchs", "differential system"]
    orders = [e.order for e in (found_by(method, mixed) for method in methods) if e]
    assert orders and min(orders) >= 3
    t, order = sympy.Symbol("t"), min(*orders, 12)
    with mpmath.workdps(60):
        lines = (cgf(t if family.dim == 1 else (t, 3 * t / 7), *p) for p in rng.sample(grid, 4))
        series = [mpmath.taylor(sympy.lambdify(t, exp(k), "mpmath"), 0, order) for k in lines]
        scaled = mpmath.matrix([[x / max(map(abs, row)) for x in row] for row in series])
        assert min(mpmath.svd(scaled, compute_uv=False)) > 1e-30


@pytest.mark.parametrize("seed", [pytest.param(s, marks=slow) for s in range(8)])
def test_the_searches_for_pairs_stay_below_the_bounds_for_a_users_mixture(seed):
    """`moment_count` raises if a certified pair lies above a bound."""
    count = mt.moment_count(mixture(drawn_family(random.Random(seed))[0], k=2), time_limit=6)
    assert count.lower <= (count.upper or count.lower) and count.verify()


def chart_values(means, scales):
    """The coordinates of four gammas, by interpolation."""
    z, s = sympy.Symbol("z"), sum(scales) / 4
    _, _, p, q, r = sympy.Poly(sympy.prod(z - a + s for a in scales), z).all_coeffs()
    points = [(a - s, mean + 7 * a / 2) for mean, a in zip(means, scales, strict=True)]
    cubic = sympy.Poly(sympy.interpolate(points, z), z)
    values = {"p": p, "q": q, "r": r, "s": s} | {n: cubic.nth(j) for j, n in enumerate("mxyw")}
    return {name: arb(x.p) / x.q for name, x in values.items()}


def test_the_verdict_on_four_gammas_is_the_sign_of_their_null_vector():
    rng, verdicts = random.Random(0), set()
    for _ in range(20):
        means, scales = ([Rational(n, 7) for n in rng.sample(range(1, 40), 4)] for _ in "ma")
        rows = [[1] * 4, means, [m * (m + a) for m, a in zip(means, scales, strict=True)]]
        (null,) = sympy.Matrix(rows).nullspace()
        for unit in (1, -1):
            with ctx.workprec(200):
                values = chart_values([unit * m for m in means], [unit * a for a in scales])
                verdicts.add(verdict := curve.is_harmless(values))
            assert verdict == bool(sympy.prod(null) < 0)
    assert verdicts == {True, False}


def test_the_interpolated_resultant_is_flints():
    w, u = (curve.unknowns().gen(curve.unknowns().variable_to_index(name)) for name in "wu")
    f, g = u**4 - 3 * w * u + w**2 / 2 + 5, 2 * u**5 + w**2 * u - u**2 + 7 * w
    ours, theirs = curve.interpolated_resultant(f, g), f.resultant(g, "u")
    assert ours / ours.leading_coefficient() == theirs / theirs.leading_coefficient()


def test_the_remainders_minors_vanish_at_a_common_root_and_not_everywhere():
    w, u, g = (curve.unknowns().gen(curve.unknowns().variable_to_index(name)) for name in "wug")
    root = {"w": 2, "u": 3, "g": 5}
    formulas = [g**3 + u, g**4 * w + u * g + w**2, u * g**2 + w * g + u**3 + w]
    minors = curve.remainder_minors([f - f.subs(root) for f in formulas])
    assert not any(f.subs({"w": 2, "u": 3}) for f in minors)
    assert any(f.subs({"w": 2, "u": 4}) for f in minors)


@slow
def test_the_curve_has_four_gammas_that_agree_but_only_as_one_against_three(monkeypatch):
    """The points that the elimination meets are tried again, from the moments themselves."""
    judge, signs = curve.is_harmless, []

    def watching(values):
        with mpmath.workdps(100):
            v = {name: mpmath.mpf(x.mid().str(100, radius=False)) for name, x in values.items()}
            if abs(v["s"]) > 1e-30 and v["p"] < 0:
                roots = mpmath.polyroots([1, 0, v["p"], v["q"], v["r"]], 500, extraprec=900)
                scales = [(v["s"] + z) / v["s"] for z in roots]
                cubics = [mpmath.polyval([v[n] for n in "wyxm"], z) / v["s"] for z in roots]
                means = [c - 3.5 * a for c, a in zip(cubics, scales, strict=True)]
                if all(abs(x.imag) < 1e-40 < x.real for x in scales + means):
                    rows = [
                        [mpmath.rf(m / a, n).real * a.real**n / factorial(n) for n in range(9)]
                        for m, a in zip(means, scales, strict=True)
                    ]
                    left, sizes, _ = mpmath.svd(mpmath.matrix(rows))
                    assert sizes[3] < 1e-60 < sizes[2]
                    signs.append(sum(left[i, 3] > 0 for i in range(4)))
        return judge(values)

    monkeypatch.setattr(curve, "is_harmless", watching)
    assert curve.eight_moments_suffice.__wrapped__()
    assert signs and set(signs) <= {1, 3}
