"""A family in the form that the standalone checks take: in numbered symbols, with sympy alone."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import sympy

from momentry.algebra.polynomials import to_sympy
from momentry.identifiability.standalone import plain_laws
from momentry.model.family import Family


def numbered(letter: str, count: int) -> list[sympy.Symbol]:
    return [sympy.Symbol(f"{letter}{j}") for j in range(1, count + 1)]


def _name_of(node: sympy.Basic) -> str | None:
    known = plain_laws.operations().items()
    return next((name for name, known in known if known is node or known is type(node)), None)


def tree(node: sympy.Basic) -> Any:
    """A formula in JSON values, as `plain_laws.formula` reads it; or `ValueError`."""
    if node.is_Symbol:
        return str(node)
    if node.is_Rational:
        return [node.p, node.q]
    if (name := _name_of(node)) is None:
        raise ValueError(f"{node} cannot be in a certificate")
    return [name, *map(tree, node.args)]


def closed_form(kind: Family, t: Sequence[sympy.Symbol]) -> sympy.Expr | None:
    """K in the variables a1, a2, …, if it has a closed form that a script may hold."""
    own, terms = [sympy.Dummy() for _ in t], []
    axes = iter(own)
    for factor in kind.factors:
        cgf = factor.family.joint_cgf([next(axes) for _ in range(factor.family.dim)])
        if cgf is None:
            return None
        terms.append(factor.expression(cgf))
    names = dict(zip([*own, *kind.parameters], [*t, *numbered("a", kind.size)], strict=True))
    total = sympy.Add(*terms)
    nodes = sympy.preorder_traversal(total)
    known = all(node in names or node.is_Rational or _name_of(node) for node in nodes)
    return total.xreplace(names) if known else None


@lru_cache(maxsize=32)
def plain_family(family: Family) -> plain_laws.Family | None:
    """None unless every component has a `closed_form`."""
    t, x, components = numbered("t", family.dim), numbered("x", family.size), []
    for component in family.components:
        if (cgf := closed_form(kind := component.part.family, t)) is None:
            return None
        own = tuple(x[j] for j in family.positions(component.part))
        function = sympy.Lambda((*t, *numbered("a", kind.size)), cgf)
        components.append((to_sympy(family.exact_weight(component), x), function, own))
    names = dict(zip(family.parameters, x, strict=True))
    return plain_laws.Family(
        t=tuple(t),
        x=tuple(x),
        components=tuple(components),
        conditions=tuple(condition.xreplace(names) for condition in family.conditions),
        whole=tuple(s for s, domain in zip(x, family.entry_domains, strict=True) if domain.whole),
    )
