import pytest
import sympy

from momentry.real import Exists, ForAll, decide, eliminate

pytestmark = pytest.mark.quick

y = sympy.Symbol("y")


@pytest.mark.parametrize(
    ("declared", "expected"),
    [("positive", y > 0), ("nonpositive", y <= 0), ("nonzero", sympy.Ne(y, 0)), ("real", True)],
)
def test_a_bound_symbol_keeps_its_sign(declared, expected):
    p = sympy.Symbol("p", **{declared: True})
    assert eliminate(Exists([p], sympy.Eq(p, y))) == expected
    assert decide(ForAll([p], p**3 + p**2 - p + 1 > 0)) is (declared == "positive")


@pytest.mark.parametrize("declared", ["integer", "rational", "imaginary", "irrational"])
def test_other_assumptions_are_refused(declared):
    p = sympy.Symbol("p", **{declared: True})
    with pytest.raises(ValueError, match="may be declared real"):
        eliminate(Exists([p], sympy.Eq(p, y)))


@pytest.mark.parametrize("simultaneous", [False, True])
def test_substitution_does_not_capture_a_bound_symbol(simultaneous):
    p = sympy.Symbol("p", nonnegative=True)
    question = Exists([p], p + 1 < y)
    assert eliminate(question.subs(y, p, simultaneous=simultaneous)) == (p - 1 > 0)
    assert question.subs(p + 1, y, simultaneous=simultaneous) == question


def test_text_is_refused_with_advice():
    with pytest.raises(ValueError, match="expected sympy relations"):
        eliminate("y > 0")
