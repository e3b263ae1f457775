"""Quantifier elimination by partial cylindrical decomposition (Collins and Hong)."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from momentry.algebra.polynomials import Polynomial, Ring, polynomial_ring, substitute
from momentry.real.description import conflicts, describe
from momentry.real.formulas import (
    ZERO,
    Atom,
    Formula,
    Junction,
    Quantified,
    atom,
    atoms_of,
    conjuncts,
    junction,
    mapped,
    negated,
    variables_of,
)
from momentry.real.lifting import Lifter, Node
from momentry.real.projection import Projection, factored
from momentry.real.substitution import without

#: A formula that is already free of quantifiers is simplified only in so many variables.
_MOST_SIMPLIFIED = 4

Prefix = list[tuple[bool, int]]


class Signed:
    """The sign of any polynomial on a cell, from those of its factors in a projection."""

    def __init__(self, polynomial: Polynomial, projection: Projection) -> None:
        self._sign, factors = factored(polynomial)
        self._factors = [(*projection.place(factor), power) for factor, power in factors]

    def on(self, cell: Node) -> int | None:
        """None where it varies above the cell."""
        sign, known = self._sign, True
        for level, i, power in self._factors:
            if level < len(cell.signs):
                sign *= cell.signs[level][i] ** power
            else:
                known = False
        return sign if known or not sign else None


class _Decomposition:
    """For a matrix whose ring lists the free variables, then the bound ones from outside in."""

    def __init__(
        self, matrix: Formula, every: Sequence[bool], size: int, extra: Sequence[Polynomial]
    ) -> None:
        self.matrix, self.every, self.free = matrix, every, size - len(every)
        atoms = list(atoms_of(matrix))
        required = conjuncts(negated(matrix) if every[-1] else matrix) if every else ()
        equations = [
            a.polynomial
            for a in required
            if isinstance(a, Atom) and a.signs == ZERO and a.polynomial.degrees()[-1] > 0
        ]
        equation = min(equations, key=lambda p: (p.degrees()[-1], len(p)), default=None)
        self.projection = Projection([*(a.polynomial for a in atoms), *extra], size, equation)
        self.lifter = Lifter(self.projection)
        self._signed = {a: Signed(a.polynomial, self.projection) for a in atoms}
        self.stacks: dict[Node, list[Node]] = {}

    def _trial(self, formula: Formula, cell: Node) -> bool | None:
        if isinstance(formula, Atom):
            sign = self._signed[formula].on(cell)
            return None if sign is None else sign in formula.signs
        if not isinstance(formula, Junction):
            return bool(formula)
        result: bool | None = formula.every
        for part in formula.parts:
            if (value := self._trial(part, cell)) is None:
                result = None
            elif value != formula.every:
                return value
        return result

    def truth(self, cell: Node) -> bool:
        if (value := self._trial(self.matrix, cell)) is not None:
            return value
        every = self.every[len(cell.index) - self.free]
        # Cells that are settled already, and then those with rational samples, cost the least.
        above = sorted(
            self.lifter.stack(cell),
            key=lambda c: (
                self._trial(self.matrix, c) is None,
                len(c.coordinates[-1].coefficients),
            ),
        )
        return (all if every else any)(map(self.truth, above))

    def free_cells(self, cell: Node) -> Iterator[tuple[Node, bool]]:
        if len(cell.index) == self.free or self._trial(self.matrix, cell) is not None:
            yield cell, self.truth(cell)
            return
        self.stacks[cell] = self.lifter.stack(cell)
        for above in self.stacks[cell]:
            yield from self.free_cells(above)

    def separators(self, a: Node, b: Node) -> list[Polynomial]:
        """Derivatives that help to tell two cells apart: by Thom's lemma, enough of them do."""
        level = next(n for n, (i, j) in enumerate(zip(a.index, b.index, strict=False)) if i != j)
        base = a
        while len(base.index) > level and base.parent:
            base = base.parent
        low, high = sorted((a.index[level], b.index[level]))
        between, polynomials = self.stacks[base][low - 1 : high], self.projection.levels[level]
        crossed = [
            p
            for i, p in enumerate(polynomials)
            if len({cell.signs[level][i] for cell in between}) > 1
        ]
        for group in (crossed, polynomials):
            slopes = [p.derivative(level) for p in group if p.degrees()[level] > 1]
            if fresh := [slope for slope in slopes if not self.projection.holds(slope)]:
                return [min(fresh, key=len)]
        return []


def _ordered(variables: Sequence[int], polynomials: Sequence[Polynomial]) -> list[int]:
    """Brown's rule: project first the variable of least degree, in the fewest, lowest terms."""

    def difficulty(x: int) -> tuple[int, int, int]:
        terms = [m for p in polynomials for m in p.monoms() if m[x]]
        return int(max(m[x] for m in terms)), int(max(map(sum, terms))), len(terms)

    return sorted(variables, key=difficulty, reverse=True)


def _by_decomposition(prefix: Prefix, matrix: Formula, ring: Ring) -> Formula:
    polynomials = [a.polynomial for a in atoms_of(matrix)]
    free = _ordered(sorted(variables_of(matrix) - {x for _, x in prefix}), polynomials)
    blocks = [[x for _, x in block] for _, block in groupby(prefix, key=lambda entry: entry[0])]
    order = free + [x for block in blocks for x in _ordered(block, polynomials)]
    own = polynomial_ring(f"x{i}" for i in range(len(order)))
    images = [
        own.gen(order.index(x)) if x in order else own.constant(0) for x in range(ring.nvars())
    ]
    matrix = mapped(matrix, lambda a: atom(substitute(a.polynomial, images, own), a.signs))
    extra: list[Polynomial] = []
    while True:
        decomposition = _Decomposition(matrix, [every for every, _ in prefix], len(order), extra)
        cells = list(decomposition.free_cells(Node()))
        true, false = (
            [cell for cell, truth in cells if truth == wanted] for wanted in (True, False)
        )
        if not (true and false):
            return bool(true)
        if not (pairs := conflicts(true, false)):
            break
        extra += next(filter(None, (decomposition.separators(*pair) for pair in pairs)))
    signed = [p for level in decomposition.projection.levels[: len(free)] for p in level]
    back = [ring.gen(x) for x in order]
    return mapped(
        describe(signed, true, false), lambda a: atom(substitute(a.polynomial, back, ring), a.signs)
    )


def _shortened(prefix: Prefix, matrix: Formula) -> tuple[Prefix, Formula]:
    """Remove the variables that do not occur, and those of the innermost block that are linear."""
    while prefix := [entry for entry in prefix if entry[1] in variables_of(matrix)]:
        every = prefix[-1][0]
        block = next(
            list(block) for _, block in groupby(reversed(prefix), key=lambda entry: entry[0])
        )
        body = negated(matrix) if every else matrix
        options = [
            (entry, rest) for entry in block if (rest := without(body, entry[1])) is not None
        ]
        if not options:
            break
        entry, rest = min(
            options, key=lambda option: sum(len(a.polynomial) for a in atoms_of(option[1]))
        )
        prefix, matrix = (
            [other for other in prefix if other != entry],
            negated(rest) if every else rest,
        )
    return prefix, matrix


def quantifier_free(formula: Formula, ring: Ring, simplify: bool = True) -> Formula:
    """An equivalent formula with no quantifier. Each quantifier must bind a variable of its own."""
    prefix: Prefix = []
    while isinstance(formula, Quantified):
        prefix.append((formula.every, formula.variable))
        formula = formula.body
    if isinstance(formula, Junction):
        formula = junction(
            formula.every, (quantifier_free(part, ring, False) for part in formula.parts)
        )
    prefix, matrix = _shortened(prefix, formula)
    if (
        prefix
        and isinstance(matrix, Junction)
        and all(every == matrix.every for every, _ in prefix)
    ):
        # ∃ passes through "or", and ∀ through "and", and each part has fewer polynomials.
        matrix = junction(
            matrix.every,
            (quantifier_free(_bound(prefix, part), ring, False) for part in matrix.parts),
        )
        prefix = []
    if isinstance(matrix, bool) or not (
        prefix or (simplify and len(variables_of(matrix)) <= _MOST_SIMPLIFIED)
    ):
        return matrix
    return _by_decomposition(prefix, matrix, ring)


def _bound(prefix: Prefix, body: Formula) -> Formula:
    for every, variable in reversed(prefix):
        body = Quantified(every, variable, body)
    return body


def exists(variables: Sequence[int], body: Formula) -> Formula:
    return _bound([(False, x) for x in variables], body)
