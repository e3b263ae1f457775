"""Counts of families with real constants, rational moments or a transform.

The references are quadratures of textbook densities, in mpmath, and the counts of polynomial twins.
"""

import pickle
import random
from dataclasses import replace
from functools import cache
from math import inf

import mpmath
import pytest
import sympy
from flint import ctx, fmpq

import momentry as mt
from momentry.algebra.constants import ball, bracket
from momentry.deadline import Deadline
from momentry.identifiability.checkers import non_polynomial
from momentry.identifiability.enclosed_moments import gaps_below, least_rank
from momentry.identifiability.evidence import Evidence, Known
from momentry.identifiability.provers import non_polynomial_search
from momentry.identifiability.stand_ins import stand_in
from momentry_families import mixture

LINE, HALF_LINE = [-mpmath.inf, -5, 0, 5, mpmath.inf], [0, 1, 5, mpmath.inf]
#: For each family, the density of the variable that is counted, and where to integrate it.
DENSITIES = {
    "logistic": (
        lambda y, location, scale: mpmath.sech((y - location) / (2 * scale)) ** 2 / (4 * scale),
        LINE,
    ),
    "rayleigh": (lambda y, scale: y / scale**2 * mpmath.exp(-((y / scale) ** 2) / 2), HALF_LINE),
    "beta": (
        lambda y, alpha, beta: y ** (alpha - 1) * (1 - y) ** (beta - 1) / mpmath.beta(alpha, beta),
        [0, 1],
    ),
    "lognormal": (lambda y, mu, sigma: mpmath.npdf(y, mu, sigma), LINE),
    "loglogistic": (
        lambda y, shape, scale: shape * mpmath.sech(shape * (y - mpmath.log(scale)) / 2) ** 2 / 4,
        LINE,
    ),
}

count_of = cache(mt.moment_count)


def _components(member):
    """Each weight, with its component's parameters."""
    values = {name: mpmath.mpf(str(sympy.N(x, 30))) for name, x in member.items()}
    if "weight_1" not in values:
        return [(1, values)]
    parts = ({n[:-2]: x for n, x in values.items() if n.endswith(f"_{i}")} for i in (1, 2))
    return [(part.pop("weight"), part) for part in parts]


def _moment(name, member, order):
    density, nodes = DENSITIES[name]
    return sum(
        weight * mpmath.quad(lambda y, own=own: y**order * density(y, **own), nodes)
        for weight, own in _components(member)
    )


def _by_rate(name="by_rate", rate=mt.positive, **more):
    return mt.define(
        name,
        {"shape": mt.positive, "rate": rate},
        cgf=lambda t, shape, rate: -shape * sympy.log(1 - t / rate),
        **more,
    )


@pytest.mark.parametrize(
    ("spec", "value", "variable"),
    [
        ("logistic", 2, "X"),
        ("gumbel", 2, "X"),
        ("rayleigh", 1, "X"),
        ("beta", 2, "X"),
        ("weibull", 2, "log X"),
        ("lognormal", 2, "log X"),
        ("loglogistic", 2, "log X"),
        ("pareto", 2, "log X"),
        ("exp(gaussian)", 2, "log X"),
        ("reciprocal(gamma)", 2, "1/X"),
        ("weibull(shape=2)", 1, "log X"),
        ("weibull(shape=2, scale=3)", 0, "log X"),
        ("mixture(rayleigh, k=2)", 3, "X"),
        ("mixture(rayleigh, k=4)", 7, "X"),
        ("mixture(weibull(shape=2), k=3)", 5, "log X"),
        ("mixture(pareto(minimum=2), k=2)", 3, "log X"),
        ("mixture(beta_binomial(trials=4), k=2)", 4, "X"),
        ("product(lognormal, rayleigh)", 2, "(log X1, X2)"),
        ("product(exp(convolution(gaussian, k=2)), weibull, lognormal)", 2, "log X"),
    ],
)
def test_a_count_is_settled_and_survives_storage(spec, value, variable, tmp_path):
    count = count_of(spec)
    assert (count.value, count.moments_of, count.family) == (value, variable, mt.family(spec))
    assert f"The moments are those of {variable}." in str(count)
    assert pickle.loads(pickle.dumps(count)) == count
    mt.save(count, tmp_path / "count.json")
    loaded = mt.load(tmp_path / "count.json")
    assert loaded == count
    assert loaded.verify()


@pytest.mark.parametrize(
    ("name", "k"), [*((name, 1) for name in DENSITIES), ("rayleigh", 2), ("lognormal", 2)]
)
@pytest.mark.slow
def test_a_witness_is_in_the_textbook_parameters(name, k):
    count = count_of(name if k == 1 else f"mixture({name}, k={k})")
    for order in range(1, count.lower + 1):
        a, b = (_moment(name, member, order) for member in count.witness)
        assert (abs(a - b) < 1e-9) == (order < count.lower)


def test_two_lognormals_get_what_two_gaussians_get():
    count = count_of("mixture(lognormal, k=2)")
    assert (count.value, count.finite, count.solutions, count.generic) == (6, 5, 9, 6)
    assert {item.status for item in count.evidence} == {"exact"}
    assert count.proof_parameters["sigma_1"] == sympy.Symbol("sigma_1") ** 2


@pytest.mark.slow
def test_an_enclosed_pair_of_weibull_mixtures_agrees_with_the_gamma_function():
    count = count_of("mixture(weibull, k=2)")
    (item,) = (own for own in count.evidence if own.method == non_polynomial.SOLUTION)
    assert (count.upper, count.witness) == (77, None)
    assert count.lower >= 6

    def moments(w, *parameters):
        """Those of log X are the derivatives of E[Xᵗ] = scaleᵗ·Γ(1 + t/shape)."""
        parts = zip((w, 1 - w), parameters[::2], parameters[1::2], strict=True)
        parts = list(parts)
        return mpmath.taylor(
            lambda t: sum(w * s**t * mpmath.gamma(1 + t / a) for w, a, s in parts), 0, count.lower
        )

    with mpmath.workdps(50):
        centre = [mpmath.mpf(sympy.Rational(x).evalf(60)) for x in item.certificate["centre"]]
        gaps = [abs(a - b) for a, b in zip(moments(*centre[:5]), moments(*centre[5:]), strict=True)]
    assert max(gaps[:-1]) < 1e-35 < 1e-15 < gaps[-1]
    moved = [str(fmpq(x) + fmpq(1, 10**20)) for x in item.certificate["centre"]]
    forged = replace(item, certificate=item.certificate | {"centre": moved})
    assert not replace(count, evidence=(forged,)).verify()


def test_whole_parameters_stay_whole_in_an_enclosed_pair():
    family, known = mt.family("mixture(beta_binomial, k=2)"), Known(0, 3, True, Deadline(60))
    *_, item = non_polynomial_search.solution(family, known)
    assert item.order == 3
    for place in ("unknowns", "centre"):
        entries = list(item.certificate[place])
        entries[1] = family.entry_names.index("trials_1") if place == "unknowns" else "5/2"
        forged = replace(item, certificate=item.certificate | {place: entries})
        assert not non_polynomial.solution(family, forged)


@pytest.mark.parametrize("spec", ["gumbel", "beta", "mixture(rayleigh, k=2)", "logistic"])
def test_a_bound_that_is_moved_fails_its_check(spec):
    count = count_of(spec)
    low, high = count.evidence
    raised = replace(count, lower=low.order + 1, upper=None, generic=None, witness=None)
    assert not replace(raised, evidence=(replace(low, order=low.order + 1),)).verify()
    lowered = replace(count, lower=0, upper=high.order - 1, generic=None, witness=None)
    assert not replace(lowered, evidence=(replace(high, order=high.order - 1),)).verify()
    assert not replace(count, finite=count.finite + 1).verify()
    assert not replace(count, solutions=1, solutions_method="exact").verify()


@pytest.mark.parametrize(
    "rate",
    [mt.positive, mt.Interval(0), mt.Interval(3, 7, (True, False)), mt.Interval(-float("inf"), -2)],
    ids=str,
)
def test_a_reciprocal_takes_the_domain_onto_the_new_one(rate):
    counted = stand_in(_by_rate(rate=rate))
    assert counted.family.polynomial
    change = counted.substitutions["rate"]
    for old in (sympy.Rational(n, 2) for n in range(-20, 20) if n):
        assert change.old(change.new(old)) == old
        assert change.domain.contains(float(change.new(old))) == rate.contains(float(old))


@pytest.mark.parametrize(
    ("cgf", "value"),
    [
        (lambda t, a, b: -a * sympy.log(1 - t / b), 2),
        (lambda t, a, b: sympy.zeta(3) * a * (sympy.exp(t) - 1) + sympy.EulerGamma * b * t, 2),
        (lambda t, a, b: (a + sympy.sqrt(2) * b) * t + sympy.pi * b**2 * t**2, 2),
        # The mean says nothing, so the third cumulant is needed.
        (
            lambda t, a, b: (
                a * (b * t + sympy.loggamma(1 - b * t) - (1 + sympy.EulerGamma) * b * t)
            ),
            3,
        ),
    ],
)
def test_a_family_of_the_users_own(cgf, value):
    count = mt.moment_count(mt.define("own", {"a": mt.positive, "b": mt.positive}, cgf=cgf))
    assert (count.value, count.verify()) == (value, True)


@pytest.mark.parametrize("seed", [6, 10, 13, 28])
@pytest.mark.slow
def test_the_two_routes_never_contradict_each_other(seed):
    """A constraint that always holds keeps a family from the provers for polynomials."""
    rng = random.Random(seed)
    terms = [
        lambda t, x: x * t,
        lambda t, x: x * t**2,
        lambda t, x: -sympy.log(1 - x * t),
        lambda t, x: x * (sympy.exp(t) - 1),
        lambda t, x: x * (sympy.exp(-t) + sympy.exp(t) - 2),
        lambda t, x: -sympy.log(1 - x**2 * t**2),
    ]
    (f, g), unit = rng.choices(terms, k=2), rng.choice([sympy.pi, sympy.zeta(3), sympy.sqrt(2)])
    changed, kept = (
        mt.moment_count(
            mt.define(
                "random",
                {"a": mt.positive, "b": mt.positive},
                cgf=lambda t, a, b: f(t, unit * a) + g(t, 1 / b),
                constraints=constraints,
            ),
            time_limit=10,
        )
        for constraints in ((), lambda a, b: [a + b > 0])
    )
    assert changed.proof_parameters
    assert not kept.proof_parameters
    assert max(changed.lower, kept.lower) <= min(changed.upper or inf, kept.upper or inf)
    assert len({changed.identifiable, kept.identifiable} - {None}) <= 1
    assert len({changed.finite, kept.finite} - {None}) <= 1


def test_a_constraint_keeps_its_parameters_and_its_force():
    def cgf(t, a, b):
        return -sympy.log(1 - t / a) - sympy.log(1 - t / b)

    rates = {"a": mt.positive, "b": mt.positive}
    ordered = mt.define("ordered", rates, cgf=cgf, constraints=lambda a, b: [a < b])
    count = mt.moment_count(ordered)
    assert (count.value, count.identifiable, count.proof_parameters) == (2, True, {})
    assert not non_polynomial.is_injective(mt.define("either", rates, cgf=cgf), 3)


def test_parts_that_share_a_parameter_must_agree_on_its_change():
    assert stand_in(mt.family("mixture(logistic, k=2, shared=scale)")).family.polynomial
    assert not stand_in(mt.family("mixture(logistic, laplace, shared=scale)")).substitutions


def test_a_constant_that_is_secretly_zero_raises_no_bound():
    """As indeterminates, the logarithms would give the mean a slope in a, and the rank 2."""
    zero = sympy.log(6) - sympy.log(2) - sympy.log(3)
    family = mt.define(
        "hidden",
        {"a": mt.reals, "b": mt.positive},
        cgf=lambda t, a, b: b * (sympy.exp(t) - 1) + zero * a * t,
    )
    count = mt.moment_count(family)
    assert (count.lower, count.finite, count.identifiable) == (1, None, None)
    point = {"point": ["1/3", "1/5"]}
    assert not non_polynomial.rank(family, Evidence("lower", 2, non_polynomial.RANK, point, ""))
    assert not non_polynomial.is_injective(family, 2)


def _by_mean(mean, constraints=()):
    return mt.define(
        "by_mean",
        {"a": mt.positive},
        of="log X",
        cgf=lambda t, a: mean(a) * t + t**2,
        constraints=constraints,
    )


@pytest.mark.parametrize(
    "mean",
    [
        lambda a: 1 / sympy.log(a),
        lambda a: 1 / (sympy.log(a) - sympy.pi),
        lambda a: a / (sympy.log(6) - sympy.log(2) - sympy.log(3)),
    ],
)
def test_a_pole_in_a_logarithm_or_a_constant_is_refused(mean):
    with pytest.raises(mt.FamilyError, match="not finite where"):
        _by_mean(mean)


@pytest.mark.parametrize(
    ("mean", "constraints"),
    [
        (lambda a: 1 / sympy.log(a), lambda a: [a > 1]),
        (lambda a: 1 / (a - sympy.log(a)), ()),
        (lambda a: a / (sympy.log(6) - sympy.log(2)), ()),
    ],
)
def test_a_denominator_that_keeps_its_sign_is_accepted(mean, constraints):
    """Gaussians of one variance are told apart by their means."""
    count = mt.moment_count(_by_mean(mean, constraints), time_limit=10)
    assert (count.value, count.verify()) == (1, True)


@pytest.mark.filterwarnings("error")
def test_a_pole_that_a_pin_leaves_inside_is_no_member():
    family = mt.define(
        "edge",
        {"a": mt.Interval(0), "b": mt.positive},
        cgf=lambda t, a, b: t / (a + (b - 2) ** 2) + b * t**2,
    )
    count = mt.moment_count(family(a=0))
    first, second = (member["b"] for member in count.witness)
    assert (count.value, first + second) == (2, 4)


def test_a_scale_whose_odd_moments_vanish_gets_no_bound_from_them():
    """Two centred logistics need six moments, and the three of a mixing measure are too few."""
    family = mt.define(
        "centred",
        {"s": mt.positive},
        cgf=lambda t, s: sympy.loggamma(1 - s * t) + sympy.loggamma(1 + s * t),
    )
    assert non_polynomial.mixing_measure(mixture(family, k=2)) is None


def test_a_negative_variance_is_refused():
    family = mt.define("bad", {"a": mt.positive}, cgf=lambda t, a: (sympy.EulerGamma - a) * t**2)
    with pytest.raises(mt.FamilyError, match="variance is negative"):
        mt.moment_count(family)


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("student_t", "defined by its density alone"),
        ("mixture(gamma, lomax)", "lomax is defined by its density alone"),
        ("product(lognormal, lomax)", "lomax is defined by its density alone"),
        (
            "mixture(gamma, weibull)",
            "gamma by the moments of X and weibull by the moments of log X",
        ),
        ("mixture(lognormal, reciprocal(gamma))", "moments of 1/X"),
        ("affine(lognormal, shift=1)", "which affine does not keep"),
    ],
)
def test_a_family_without_moments_is_refused_with_the_reason(spec, reason):
    with pytest.raises(mt.FamilyError, match=reason):
        mt.moment_count(spec)


@pytest.mark.parametrize(
    "constant",
    [
        sympy.sqrt(2 * sympy.pi) / sympy.EulerGamma,
        sympy.zeta(5) - sympy.Catalan * sympy.GoldenRatio,
        sympy.zeta(3, sympy.Rational(1, 3)),
        sympy.polygamma(2, sympy.Rational(2, 7)),
        sympy.loggamma(sympy.Rational(1, 3)) * sympy.erfc(1) * sympy.E,
    ],
    ids=str,
)
def test_a_constant_lies_within_its_bracket(constant):
    with ctx.workprec(200):
        low, high = (sympy.Rational(str(end)) for end in bracket(constant, 10**30))
    assert low < constant.evalf(50) < high < low + sympy.Rational(1, 10**29)


def test_a_constant_that_is_unknown_or_not_real_has_no_ball():
    assert not ball(sympy.log(-2, evaluate=False)).is_finite()
    assert bracket(sympy.besselj(0, 1), 10) is None


def test_a_change_that_fails_at_a_late_order_gives_no_false_gradient():
    """In log a, cumulant 8 holds exp(a), which the provers would take for a constant."""

    def cgf(t, a):
        jumps = sum(sympy.exp(j * t) - 1 for j in range(1, 9))
        return t * sympy.log(a) + t**2 + 100 * jumps + (sympy.exp(t) - 1) ** 8 / (1 + a)

    late = mt.define("late", {"a": mt.positive}, of="log X", cgf=cgf)
    counted = stand_in(mixture(late, "weibull")).family
    assert least_rank(counted, 4, [fmpq(1, n) for n in range(2, 6)]) == 4
    with pytest.raises(mt.FamilyError, match="order 8"):
        gaps_below(counted, 9)
