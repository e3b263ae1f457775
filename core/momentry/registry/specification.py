"""Specification strings: Python expressions that are parsed, and never evaluated."""

import ast
import math
import warnings
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from itertools import accumulate
from typing import Any

from momentry import limits
from momentry.algebra.numbers import rational
from momentry.errors import FamilyError
from momentry.model.family import Family

Lookup = Callable[[str], Callable[..., Family]]


def parse(text: str, lookup: Lookup, longest: int = limits.SPECIFICATION_LENGTH) -> Family:
    """The family that ``text`` builds, with names resolved by ``lookup``."""
    return _family(_tree(text, longest), lookup)


def names_in(text: str) -> list[str]:
    """The families and forms that a specification names, each once and the outermost first.

    >>> names_in("mixture(gaussian(mean=0), gamma, gaussian, shared=variance)")
    ['mixture', 'gaussian', 'gamma']
    """

    def names(node: ast.expr) -> list[str]:
        if isinstance(node, ast.Call):
            return [name for part in (node.func, *node.args) for name in names(part)]
        return [node.id] if isinstance(node, ast.Name) else []

    return list(dict.fromkeys(names(_tree(text, limits.SAVED_SPECIFICATION_LENGTH))))


def literal(text: str) -> Any:
    """A number, a fraction, a name, or nested lists of them.

    >>> literal("[1/3, -2]")
    [Fraction(1, 3), -2]
    """
    return _literal(_tree(text))


def _tree(text: str, longest: int = limits.SPECIFICATION_LENGTH) -> ast.expr:
    limits.whole_number("the specification's length", len(text), 0, longest)
    depth = max(accumulate((c in "([{") - (c in ")]}") for c in text), default=0)
    limits.whole_number("the depth of nesting", max(depth, 0), 0, limits.NESTING)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it is too involved"
        raise FamilyError(
            f"cannot read {_short(text)!r}: {reason}. A specification looks like "
            "mixture(poisson, k=2)"
        ) from None


def _short(text: str) -> str:
    return text if len(text) <= 60 else text[:57] + "..."


def _source(node: ast.expr) -> str:
    return _short(ast.unparse(node)) if len(list(ast.walk(node))) < 100 else "a long expression"


def _family(node: ast.expr, lookup: Lookup) -> Family:
    family = _callable(node, lookup)
    if not isinstance(family, Family):
        raise FamilyError(
            f"{_source(node)} builds a family from others, so it needs arguments; "
            "`momentry families` lists the families"
        )
    return family


def _callable(node: ast.expr, lookup: Lookup) -> Callable[..., Family]:
    if isinstance(node, ast.Name):
        return lookup(node.id)
    if not isinstance(node, ast.Call) or _chained(node):
        raise FamilyError(f"expected the name of a family, got {_source(node)}")
    build = _callable(node.func, lookup)
    if node.args and isinstance(build, Family):
        raise FamilyError(f"{build}: give parameters by name; they are {', '.join(build.names)}")
    settings = {keyword.arg or "**": _literal(keyword.value) for keyword in node.keywords}
    if len(settings) < len(node.keywords):
        raise FamilyError(f"{_source(node)} sets the same keyword twice")
    # A form that ``takes_name`` gets its argument as text, which is not looked up here.
    read = _literal if getattr(build, "takes_name", False) else partial(_family, lookup=lookup)
    parts = list(map(read, node.args))
    try:
        return build(*parts, **settings)
    except TypeError as error:
        raise FamilyError(f"{_source(node)}: {error}") from error


def _chained(node: ast.expr) -> bool:
    """Whether calls follow each other, as in f()()(), past the limit on nesting."""
    for _ in range(limits.NESTING):
        if not isinstance(node, ast.Call):
            return False
        node = node.func
    return True


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Name(id=word) | ast.Constant(value=str(word)):
            return word
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_literal(item) for item in items]
        case ast.BinOp(left=left, op=ast.Div(), right=right) if _number(right):
            return Fraction(str(_number(left))) / Fraction(str(_number(right)))
    number = _number(node)
    # Text is exact, also where the float that it spells would be taken for a simple fraction.
    typed = Fraction(str(number))
    return number if rational(number) == rational(typed) else typed


def _number(node: ast.expr) -> int | float:
    sign, value = 1, node
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
        sign, value = -1 if isinstance(node.op, ast.USub) else 1, node.operand
    match value:
        case ast.Constant(value=bool()):
            pass
        case ast.Constant(value=int(number)):
            if abs(number) >= 10**limits.DIGITS:
                raise FamilyError(f"a number has more digits than the limit of {limits.DIGITS}")
            return sign * number
        case ast.Constant(value=float(number)):
            if not math.isfinite(number):
                raise FamilyError(f"a number has more digits than the limit of {limits.DIGITS}")
            return sign * number
    raise FamilyError(f"expected a number such as 2, 0.5 or 1/3, got {_source(node)}")
