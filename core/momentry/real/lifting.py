"""Cells, and the stack of cells above one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from flint import fmpq, fmpq_poly

from momentry.algebra.balls import evaluate
from momentry.algebra.polynomials import Polynomial
from momentry.real.algebraic import (
    Algebraic,
    Over,
    adjoined,
    gaps,
    roots_over,
    separated,
    trimmed,
    value_at,
)
from momentry.real.projection import Projection, coefficients

Chooser = Callable[[Sequence[tuple[fmpq, fmpq, Algebraic]]], list[fmpq]]

_ORIGIN = Algebraic.of(fmpq(0))


@dataclass(frozen=True, eq=False)
class Node:
    """A cell. Odd entries of ``index`` are sectors, and even ones sections, counted from 1.

    ``signs[level][i]`` is the sign on the cell of that projection polynomial.
    """

    index: tuple[int, ...] = ()
    signs: tuple[tuple[int, ...], ...] = ()
    coordinates: tuple[Algebraic, ...] = ()
    parent: "Node | None" = None
    #: For a section, a polynomial over the parent's field with the last coordinate as a root.
    defining: Over = field(default_factory=list)

    @cached_property
    def point(self) -> tuple[Algebraic, list[fmpq_poly]]:
        """α, and the coordinates as polynomials in it. Only a cell that is lifted needs them."""
        if self.parent is None:
            return _ORIGIN, []
        (alpha, below), beta = self.parent.point, self.coordinates[-1]
        if (value := beta.rational) is not None:
            return alpha, [*below, fmpq_poly([value])]
        if alpha.rational is not None:
            return beta, [*below, fmpq_poly([0, 1])]
        rational = all(coefficient.degree() < 1 for coefficient in self.defining)
        defining = [fmpq_poly([c]) for c in beta.coefficients] if rational else self.defining
        gamma, old, new = adjoined(alpha, beta, defining)
        return gamma, [*(g(old) % gamma.modulus for g in below), new]


class Lifter:
    def __init__(self, projection: Projection, choose: Chooser = gaps) -> None:
        self.projection, self._choose = projection, choose
        self._coefficients = [
            [coefficients(p, level) for p in ps] for level, ps in enumerate(projection.levels)
        ]

    def stack(self, node: Node) -> list[Node]:
        """The cells above ``node``, from the lowest."""
        level, (alpha, _) = len(node.index), node.point
        fibres = [_fibre(parts, node) for parts in self._coefficients[level]]
        owners: dict[Algebraic, list[int]] = {}
        defining: dict[Algebraic, Over] = {}
        for i, fibre in enumerate(fibres):
            cutting = fibre or _lazard(self.projection.levels[level][i], node)
            roots, reduced = roots_over(alpha, cutting) if len(cutting) > 1 else ([], [])
            for root in roots:
                owners.setdefault(root, []).append(i)
                defining[root] = min(defining.get(root, reduced), reduced, key=len)
        spans = separated(list(owners))
        cells: list[Node] = []

        def add(signs: Sequence[int], number: Algebraic) -> None:
            index, coordinates = (*node.index, len(cells) + 1), (*node.coordinates, number)
            cells.append(
                Node(
                    index, (*node.signs, tuple(signs)), coordinates, node, defining.get(number, [])
                )
            )

        # A sign can change only at that polynomial's own roots.
        signs, crossed = [0] * len(fibres), list(range(len(fibres)))
        for n, point in enumerate(self._choose(spans)):
            for i in crossed:
                signs[i] = alpha.sign(value_at(fibres[i], point))
            add(signs, Algebraic.of(point))
            if n < len(spans):
                crossed = owners[spans[n][2]]
                add([0 if i in crossed else sign for i, sign in enumerate(signs)], spans[n][2])
        return cells


def _at(polynomial: Polynomial, alpha: Algebraic, point: Sequence[fmpq_poly]) -> fmpq_poly:
    """The value of a polynomial in the first variables only."""
    spare = polynomial.context().nvars() - len(point)
    if alpha.rational is not None:
        return fmpq_poly([polynomial(*(g[0] for g in point), *[fmpq(0)] * spare)])
    return evaluate(polynomial, [*point, *[fmpq_poly()] * spare], fmpq_poly(), alpha.modulus)


def _fibre(parts: Sequence[Polynomial], node: Node) -> Over:
    return trimmed([_at(part, *node.point) for part in parts])


def _lazard(polynomial: Polynomial, node: Node) -> Over:
    """A polynomial that vanishes on the whole fibre gives way to its first derivative not to."""
    (alpha, point), level = node.point, len(node.index)
    for variable in range(level):
        while True:
            parts = [polynomial]
            for later in range(variable + 1, level + 1):
                parts = [part for whole in parts for part in coefficients(whole, later)]
            if any(_at(part, alpha, point) for part in parts):
                break
            polynomial = polynomial.derivative(variable)
    return _fibre(coefficients(polynomial, level), node)
