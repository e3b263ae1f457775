"""Moment varieties and generic counts, against published values and sympy."""

import json
import pickle

import pytest
import sympy

import momentry as mt
from momentry.identifiability.tangents import tangents_of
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
