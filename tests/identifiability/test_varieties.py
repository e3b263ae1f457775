"""Moment varieties and generic counts, against published values and sympy."""

import json
import pickle

import numpy as np
import pytest
import sympy

import momentry as mt
from momentry.identifiability.solutions import _distinct
from momentry.identifiability.tangents import tangents_of
from momentry.numeric.monodromy import Found
from shared_files import shared_path

pytestmark = pytest.mark.quick


def test_reference_varieties():
    """The benchmark counts the solutions that take longer."""
    cases = json.loads(shared_path("cases/varieties.json").read_text())
    for case in cases["varieties"]:
        found = mt.moment_variety(case["family"], order=case["order"])
        expected = case["dimension"], case["expected_dimension"]
        assert (found.dimension, found.expected_dimension) == expected
        assert ("probability" in found.dimension_method) is (found.defect > 0)
        if case.get("solutions", 100) < 10:
            assert found.solutions == case["solutions"]
    assert mt.moment_count("mixture(poisson, k=3)").generic == 5


@pytest.mark.parametrize(
    ("spec", "order"),
    [
        ("mixture(gamma, poisson, weight_1=1/3)", 2),
        ("mixture(product(bernoulli, k=4), k=3)", 4),
        ("convolution(mixture(point, k=2), gaussian)", 5),
        ("mixture(mixture(poisson, k=2), gaussian(mean=0))", 3),
    ],
)
def test_the_dimension_is_the_rank_that_sympy_finds(spec, order):
    family, found = mt.family(spec), mt.moment_variety(spec, order)
    moments = sympy.Matrix([family.moment(index) for index in found.moments.values()])
    point = {x: sympy.prime(j + 3) for j, x in enumerate(family.parameters)}
    assert found.dimension == moments.jacobian(family.parameters).xreplace(point).to_DM().rank()


def test_solutions_fall_as_the_order_grows():
    shared = "mixture(gaussian, k=2, shared=variance)"
    below, finite, above = (mt.moment_variety(shared, order) for order in (3, 4, 5))
    assert (below.solutions, finite.solutions, above.solutions) == (None, 3, 1)
    assert "infinitely many" in below.solutions_method
    assert pickle.loads(pickle.dumps(finite.solutions_method)) == "numerical monodromy"
    assert mt.moment_variety("laplace", 6).solutions == 2


def test_tangent_hyperplanes_do_not_pass_a_mixture_with_a_twin():
    """A ternary sextic is a sum of nine sixth powers in two ways, and of eight in one."""
    plane = "mixture(product(point, k=2), k={})"
    assert tangents_of(mt.family(plane.format(8))).has_isolated_contact(6)
    assert tangents_of(mt.family(plane.format(9))).rank(6) == 26
    assert not tangents_of(mt.family(plane.format(9))).has_isolated_contact(6)


@pytest.mark.parametrize(
    ("spec", "order", "count"),
    [
        ("gamma", 3, 1),
        ("mixture(poisson, k=2)", 4, 1),
        ("gaussian", 2, 0),
        ("gaussian(dim=2)", 3, 4),
    ],
)
def test_equations_vanish_and_cut_the_variety_out(spec, order, count):
    family, found = mt.family(spec), mt.moment_variety(spec, order)
    equations = found.equations()
    moments = {m: family.moment(index) for m, index in found.moments.items()}
    assert all(sympy.expand(equation.xreplace(moments)) == 0 for equation in equations)
    point = {x: j + 2 for j, x in enumerate(family.parameters)}
    slopes = sympy.Matrix([0, *equations]).jacobian(list(moments))
    assert slopes.xreplace(moments).xreplace(point).rank() == count


def test_two_atoms_give_the_hankel_determinant():
    m = [1, *sympy.symbols("m1:5")]
    (equation,) = mt.moment_variety("mixture(point, k=2)", 4).equations()
    assert sympy.cancel(equation / sympy.Matrix(3, 3, lambda i, j: m[i + j]).det()) in (1, -1)


def test_what_is_too_large_is_refused():
    with pytest.raises(mt.FamilyError, match="too many moments"):
        mt.moment_variety("gaussian(dim=40)", 6)
    with pytest.raises(mt.FamilyError, match="up to 30 moments"):
        mt.moment_variety("gaussian(dim=4)", 3).equations()
    with pytest.raises(mt.FamilyError, match="order"):
        mt.moment_variety("gaussian", 0)


def test_a_large_multivariate_mixture():
    """Its 195 parameters exceed the 83 moments up to order 3, and are fixed at order 4."""
    count = mt.moment_count("mixture(gaussian(dim=6), k=7)")
    assert count.lower >= 4
    assert (count.finite, count.identifiable, count.generic) == (4, True, 4)
    assert count.solutions is None and "too many" in count.solutions_method
    assert count.verify()


def test_every_none_has_its_reason():
    count = mt.moment_count("mixture(gamma, k=2)", time_limit=0)
    assert (count.finite, count.identifiable, count.solutions, count.generic) == (None,) * 4
    assert all([count.finite_method, count.reason, count.solutions_method, count.generic_method])


@pytest.mark.parametrize(
    ("spec", "order", "degree"),
    [
        ("point", 5, 5),
        ("gaussian", 4, 6),
        ("mixture(point, k=2)", 4, 3),
        ("beta", 3, 3),
        pytest.param("mixture(gaussian, k=2)", 6, 39, marks=pytest.mark.slow),
    ],
)
def test_degrees(spec, order, degree):
    """A rational normal curve, a Hankel determinant, and Améndola, Faugère and Sturmfels."""
    assert mt.moment_variety(spec, order).degree == degree


def test_any_set_of_moments():
    even = mt.moment_variety("gaussian", moments=[2, 4, 6])
    (equation,) = even.equations()
    assert (even.dimension, even.solutions) == (2, 2)
    assert even.degree == sympy.Poly(equation).total_degree()
    assert mt.moment_variety("gaussian(dim=2)", moments=[(1, 0), (2, 0), (3, 0)]).defect == 1
    for wrong in ({}, {"order": 2, "moments": [1]}, {"moments": [0]}, {"moments": [(1, 1)]}):
        with pytest.raises(mt.FamilyError):
            mt.moment_variety("gaussian", **wrong)


def test_rational_moments():
    family, found = mt.family("beta"), mt.moment_variety("beta", 3)
    moments = {m: family.moment(index) for m, index in found.moments.items()}
    assert [sympy.cancel(e.xreplace(moments)) for e in found.equations()] == [0]
    assert (found.dimension, found.solutions) == (2, 1)


@pytest.mark.parametrize("code", ["EII", "VEI", "EVV", "EEV", "VVE"])
def test_a_structure_has_its_free_parameters_and_keeps_its_ties(code):
    family = mt.family(f"mixture(gaussian(dim=2), k=2, structure={code})")
    assert mt.moment_variety(family, 4).dimension == family.size - family.ties
    symbols, entries = family.untied
    point = {x: sympy.Rational(j + 2, 17) for j, x in enumerate(symbols)}
    family.require_ties(family.unpack(np.array([float(e.xreplace(point)) for e in entries])))


@pytest.mark.parametrize("variance", ["2", "10000", "1.0001"])
def test_the_solutions_do_not_depend_on_the_size_of_a_constant(variance):
    """A unit and a common Gaussian term take any two variances to any other two."""
    spec = f"mixture(gaussian(variance=1), gaussian(variance={variance}))"
    assert mt.moment_variety(spec, 3).solutions == 5


def test_one_equation_has_as_many_solutions_as_its_degree():
    assert mt.moment_variety("point", moments=[20]).solutions == 20
    arch = mt.define(
        "arch", {"a": mt.reals}, cgf=lambda t, a: a * (1000 - a) * t + (1 + a**2) * t**2
    )
    assert "have at least 2 complex solutions (numerical" in repr(mt.moment_count(arch))


def test_a_further_moment_tells_solutions_apart_however_little_they_differ():
    def cgf(t, a):
        return a**2 * t + (1 + (a + 10**12 * a**2) ** 2) * t**2

    assert mt.moment_variety(mt.define("near", {"a": mt.reals}, cgf=cgf), 2).solutions == 1


def test_only_distinct_simple_solutions_count():
    """x² = 4 has two, however many are offered; x² = 0 has none that is simple."""

    def square(x):
        return np.array([x[0] ** 2]), np.array([[2 * x[0]]]), np.array(x)

    offered = np.array([[2], [-2], [2 + 1e-5], [0]], dtype=complex)
    found, method = _distinct(square, Found(np.array([4]), offered, True), lambda x: x[None])
    assert len(found) == 2 and "1 more" in method
    double = Found(np.array([0]), np.array([[1e-9 + 0j]]), True)
    assert not len(_distinct(square, double, lambda x: x[None])[0])


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "solutions"), [("gaussian", 225), ("gamma", 242)])
def test_three_components(kind, solutions):
    assert mt.moment_variety(f"mixture({kind}, k=3)", 8).solutions == solutions
    # Some are so far out that floats cannot tell their ninth moments from the first one's.
    assert mt.moment_variety(f"mixture({kind}, k=3)", 9).solutions == 1
