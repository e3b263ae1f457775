"""Upper bounds whose certificate names a rule of `shape_rules`, and gives the formulas for it."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from sympy.polys.polyerrors import BasePolynomialError

from momentry.identifiability.evidence import Certificate, Evidence
from momentry.identifiability.plain_form import plain_family
from momentry.identifiability.standalone import shape_rules
from momentry.model.family import Family

LINES = "lines"


class Rule(NamedTuple):
    """``method`` is its prover in one column. ``text`` holds {order}."""

    method: str
    prove: Callable[..., int | None]
    text: str
    status: Literal["exact", "cited"] = "exact"
    #: Whether it is algebra on the series, and so holds for factorial moments too.
    formal: bool = True


RULES = {
    rule.prove.__name__: rule
    for rule in (
        Rule(
            "Fuchs",
            shape_rules.fuchs,
            "each K′ is algebraic, so by Fuchs' relation the generating functions of two members "
            "agree to order {order} at most, or are one",
        ),
        Rule(
            "differential system",
            shape_rules.differential_system,
            "the generating functions obey a linear differential system that is regular at 0, so "
            "a combination of them vanishes to order {order} at most",
        ),
        Rule(
            "rescaled Wronskian",
            shape_rules.rescaled_wronskian,
            "with each moment rescaled, the generating functions are algebraic, and their "
            "Wronskian lets a combination vanish to order {order} at most",
        ),
        Rule(
            "distribution functions",
            shape_rules.logistic_tails,
            "the distribution functions of two members differ by a sum of {order} exponentials "
            "over a positive one, which by Descartes' rule changes sign fewer times than that",
            formal=False,
        ),
        Rule(
            "distribution functions",
            shape_rules.extreme_tails,
            "the Wronskians of the components' distribution functions let those of two members "
            "cross fewer than {order} times (Koiran, Portier and Tavenas 2015)",
            "cited",
            formal=False,
        ),
        Rule(
            "atoms",
            shape_rules.atoms_and_exponentials,
            "two members differ by atoms and a sum of exponentials, whose signs a polynomial of "
            "degree {order} can follow while it is 0 at the atoms",
        ),
        Rule(
            "linear factors",
            shape_rules.two_linear_factors,
            "each moment is the last times a linear factor, so less a unit, four components that "
            "agree up to order 8 lie on a curve, and at no real point of it are they two members",
        ),
        Rule(
            "two classes",
            shape_rules.two_classes,
            "with two classes of independent columns, the joint moments of three columns give all "
            "others, and none of those has an order past {order}",
            formal=False,
        ),
        Rule(LINES, shape_rules.polynomial_series, "each series ends at order {order}"),
        Rule(
            LINES,
            shape_rules.one_scale,
            "the components differ only in scale, and {order} moments determine the scales' law",
        ),
        Rule(
            LINES,
            shape_rules.two_quadratics,
            "both K are quadratic, and two such members that agree up to order 6 lie on a curve "
            "that has no real point at which they differ",
        ),
    )
}


def proved(family: Family, certificate: Certificate) -> Evidence | None:
    """The bound that a certificate proves. Without "variables", its rule sees all columns."""
    given: dict[str, Any] = dict(certificate)
    rule, variables = RULES[given.pop("rule")], given.pop("variables", None)
    if (plain := plain_family(family)) is None:
        return None
    factorial, lines = "u" in (variables or ()), bool(variables) and family.dim > 1
    if (factorial or lines) and not rule.formal:
        return None
    try:
        order = rule.prove(
            shape_rules.along_lines(plain, variables) if variables else plain, **given
        )
    except (ValueError, BasePolynomialError):
        return None
    if order is None:
        return None
    place = "along every line, " * lines + "in factorial moments, " * factorial
    text = place + rule.text.format(order=order)
    return Evidence("upper", order, LINES if lines else rule.method, certificate, text, rule.status)


def check(family: Family, evidence: Evidence) -> bool:
    return proved(family, evidence.certificate) == evidence
