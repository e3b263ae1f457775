"""A family as sympy expressions, and the questions that every check asks of one."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count, product
from math import comb, factorial, prod
from typing import Any

import sympy
from flint import acb, arb, ctx, fmpq


@dataclass(frozen=True)
class Family:
    """The law Σ weight·exp(kind(*t, *arguments)) of each (weight, kind, arguments) in components.

    Valid parameters ``x`` meet the ``conditions``, and those in ``whole`` are whole numbers.
    """

    t: tuple[Any, ...]
    x: tuple[Any, ...]
    components: tuple[tuple[Any, Any, tuple[Any, ...]], ...]
    conditions: tuple[Any, ...]
    whole: tuple[Any, ...]

    @cached_property
    def cgfs(self) -> list[Any]:
        return [kind(*self.t, *arguments) for _, kind, arguments in self.components]

    def in_difference(self, own: list[Any]) -> list[Any]:
        """From a value for each component, one for each term in the difference of two members."""
        pairs = list(zip(self.components, own, strict=True))
        fixed = {kind: value for (_, kind, arguments), value in pairs if not arguments}
        return 2 * [value for (_, _, arguments), value in pairs if arguments] + [*fixed.values()]


def operations() -> dict[str, Any]:
    """All that a formula in a script or a certificate may hold, besides symbols and fractions."""
    names = (
        "Add Mul Pow exp log sin cos sinh cosh tanh erf erfc gamma loggamma polygamma zeta beta "
        "besseli pi E EulerGamma Catalan"
    )
    return {name: getattr(sympy, name) for name in names.split()}


def formula(tree: Any) -> Any:
    """From a symbol's name, [numerator, denominator], or [an operation, its arguments…]."""
    if isinstance(tree, str):
        return sympy.Symbol(tree)
    if isinstance(tree[0], int):
        return sympy.Rational(tree[0], int(tree[1]))
    return operations()[tree[0]](*map(formula, tree[1:])) if tree[1:] else operations()[tree[0]]


def is_zero(expression: Any) -> bool:
    return bool(sympy.cancel(expression) == 0 or sympy.simplify(expression) == 0)


@cache
def derivative(expression: Any, t: tuple[Any, ...], index: tuple[int, ...]) -> Any:
    for j, n in enumerate(index):
        if n:
            return derivative(expression, t, (*index[:j], n - 1, *index[j + 1 :])).diff(t[j])
    return expression


@cache
def taylor_term(expression: Any, t: Any, n: int) -> Any:
    """The coefficient of tⁿ in a quotient, whose two sides may both be 0 at t = 0."""
    top, bottom = sympy.fraction(sympy.together(expression))

    def term(side: Any, j: int) -> Any:
        return sympy.cancel(derivative(side, (t,), (j,)).subs(t, 0)) / factorial(j)

    s = next(j for j in count() if term(bottom, j) != 0)
    if any(term(top, j) != 0 for j in range(s * (not n))):
        raise ArithmeticError("a generating function has a pole at 0")
    lower = (taylor_term(expression, t, j) * term(bottom, s + n - j) for j in range(n))
    return sympy.cancel((term(top, s + n) - sum(lower)) / term(bottom, s))


@cache
def cumulant(cgf: Any, t: tuple[Any, ...], index: tuple[int, ...]) -> Any:
    if len(t) > 1 or not cgf.subs(t[0], 0).has(sympy.nan, sympy.zoo):
        found = derivative(cgf, t, index).subs(dict.fromkeys(t, 0))
        if found.has(sympy.nan, sympy.zoo):
            raise ArithmeticError("a cumulant is not finite")
        return sympy.cancel(found)
    (n,) = index
    m = [taylor_term(sympy.exp(cgf), t[0], j) * factorial(j) for j in range(n + 1)]
    lower = (comb(n - 1, j - 1) * cumulant(cgf, t, (j,)) * m[n - j] for j in range(1, n))
    return sympy.expand(m[n] - sum(lower))


def constant_ball(constant: Any) -> arb:
    """A ball that holds a named constant, or a function's value at a constant; else nan."""
    named = {"Pi": arb.pi, "Exp1": arb.const_e, "EulerGamma": arb.const_euler}
    named["Catalan"], name = arb.const_catalan, type(constant).__name__
    if constant.is_Rational:
        return arb(fmpq(constant.p, constant.q))
    if name in named:
        return named[name]()
    own = list(map(constant_ball, constant.args))
    if name in ("Add", "Mul"):
        return sum(own, arb(0)) if name == "Add" else prod(own, start=arb(1))
    if name == "Pow":
        return own[0] ** own[1]
    if name == "polygamma" and constant.args[0].is_Integer and constant.args[0] >= 0:
        return acb(own[1]).polygamma(acb(own[0])).real
    plain = "exp log sin cos sinh cosh tanh erf erfc gamma zeta"
    return getattr(own[0], name)() if name in plain.split() and len(own) == 1 else arb.nan()


def is_impossible(statements: Any) -> bool:
    """True only if z3 shows that no real numbers meet all these relations, and have no pole.

    A constant is any number near its value, and a function other than a power is any number.
    """
    import z3

    # In a context of its own, z3's search does not depend on what it was asked before.
    solver, known = z3.SolverFor("QF_NRA", z3.Context()), dict[Any, Any]()

    def term(node: Any) -> Any:
        if node.is_Rational:
            return z3.RealVal(str(node), solver.ctx)
        if node.is_Add or node.is_Mul:
            return (z3.Sum if node.is_Add else z3.Product)(*map(term, node.args))
        if node.is_Pow and node.exp.is_Rational and node.exp.p != 1:
            unit = node.base ** sympy.Rational(1 if node.exp > 0 else -1, node.exp.q)
            if unit != node:
                return z3.Product(*[term(unit)] * abs(node.exp.p))
        if node not in known:
            v = known[node] = z3.Real(f"v{len(known)}", solver.ctx)
            with ctx.workprec(64):
                near = constant_ball(node) * 10**6 if node.is_number else arb.nan()
            if near.is_finite() and near.rad() < 1:
                middle = int(near.mid().floor().unique_fmpz() or 0)
                solver.add(v * 10**6 > middle - 1, v * 10**6 < middle + 2)
            elif node.is_Pow and node.exp.is_Rational:
                power, base = z3.Product(*[v] * node.exp.q), term(node.base)
                solver.add(power == base if node.exp > 0 else power * base == 1)
                solver.add(v >= 0 if node.exp.q > 1 else True)
        return known[node]

    for statement in statements:
        if statement in (sympy.true, sympy.false):
            solver.add(bool(statement))
        else:
            gap = term(statement.lhs - statement.rhs)
            sides = {"==": gap == 0, "!=": gap != 0, "<": gap < 0, "<=": gap <= 0}
            solver.add((sides | {">": gap > 0, ">=": gap >= 0})[statement.rel_op])
    return bool(solver.check() == z3.unsat)


@cache
def is_positive(family: Family, value: Any) -> bool:
    """At every valid point. The value must be `is_regular`."""
    if value.is_Rational:
        return bool(value > 0)
    return is_impossible([*family.conditions, sympy.Le(value, 0, evaluate=False)])


@cache
def is_never_zero(family: Family, value: Any) -> bool:
    """At every valid point. The value must be `is_regular`."""
    if value.is_Rational:
        return bool(value != 0)
    return is_impossible([*family.conditions, sympy.Eq(value, 0, evaluate=False)])


def is_regular(family: Family, node: Any) -> bool:
    """True only if a formula is real and analytic, at t = 0 and at every valid point.

    An identity between such formulas, shown for generic parameters, then holds for every member.
    """
    if node.is_number:
        return bool(constant_ball(node).is_finite())
    if node.is_Symbol:
        return node in family.x or node in family.t
    if not all(is_regular(family, part) for part in node.args):
        return False
    entire = ("Add", "Mul", "exp", "sin", "cos", "sinh", "cosh", "erf", "erfc")
    if type(node).__name__ in entire or (node.is_Pow and node.exp.is_Integer and node.exp > 0):
        return True
    start = node.args[0].subs(dict.fromkeys(family.t, 0))
    if node.is_Pow and node.exp.is_Integer:
        return is_never_zero(family, start)
    return (node.is_Pow or isinstance(node, sympy.log)) and is_positive(family, start)


def finite_support(family: Family, order: int, sizes: Any) -> bool:
    """Each coordinate's generating function is Σ c·e^(b·t) for so many fixed atoms b."""
    ranges = [
        sympy.And(*(c for c in family.conditions if c.free_symbols == {x})).as_set()
        & sympy.Integers
        for x in family.whole
    ]
    bounded = {x: r for x, r in zip(family.whole, ranges, strict=True) if r.is_finite_set}
    for t, size in zip(family.t, sizes, strict=True):
        atoms = set()
        for cgf, choice in product(family.cgfs, product(*bounded.values())):
            own = cgf.subs(dict(zip(bounded, choice, strict=True)))
            own = own.subs({other: 0 for other in family.t if other != t})
            terms = sympy.Add.make_args(sympy.exp(own).expand().rewrite(sympy.exp).expand())
            atoms |= {sympy.cancel(term.diff(t) / term) for term in terms}
        if len(atoms) > size or not all(atom.is_Rational for atom in atoms):
            return False
    return bool(order == sum(sizes) - len(sizes))
