"""Quantifier elimination: symmetry and substitution first, and decomposition for what is left.

The steps are tried in this order, and none of them knows any particular problem.

1. A shift or a rotation that changes no polynomial brings a variable to 0 (`motions`).
2. Bound variables that differ and are treated alike give way to their `symmetric_functions`.
3. A variable that is linear, or has only even powers, is removed by `substitution`.
4. A quantifier passes through "and" or "or", and parts that share no bound variable are split.
5. A variable with two equations, or of degree 2, is removed outright (`virtual`). That takes turns
   with the cylindrical `decomposition`, which always applies, and the first to end answers.
"""

from collections.abc import Sequence
from functools import partial

from momentry.real.decomposition import Prefix, blocks_of, by_decomposition
from momentry.real.effort import Effort
from momentry.real.formulas import (
    RELATIONS,
    ZERO,
    Atom,
    Formula,
    Junction,
    Quantified,
    as_short,
    atom,
    atoms_of,
    both,
    junction,
    negated,
    size,
    variables_of,
)
from momentry.real.motions import replaced, rotation, shift
from momentry.real.simplification import Facts, facts_from, simplified
from momentry.real.substitution import reduced, removable, without

#: The effort of a first attempt where there are two ways, about a second; and how it then grows.
_FIRST_ATTEMPT = 30_000
_GROWTH = 4
#: The effort that may go into shortening an answer: for each of its atoms, and in all.
_SHORTENING_PER_ATOM = 3_000
_SHORTENING = 90_000

#: Atoms in one free variable each. An answer need be right only where they hold.
Given = Sequence[Atom]


def _bound(prefix: Prefix, body: Formula) -> Formula:
    present = variables_of(body)
    for every, variable in reversed(prefix):
        body = Quantified(every, variable, body) if variable in present else body
    return body


def _substituted(prefix: Prefix, matrix: Formula, facts: Facts) -> tuple[Prefix, Formula]:
    """Substitute in the innermost block, and in the next for as long as a whole block goes."""
    block: list[int] = []
    while True:
        present = variables_of(matrix)
        prefix = [entry for entry in prefix if entry[1] in present]
        if not prefix or not present.isdisjoint(block):
            return prefix, matrix
        every, block = prefix[-1][0], blocks_of(prefix)[-1]
        matrix = reduced(negated(matrix) if every else matrix, block, facts)
        matrix = negated(matrix) if every else matrix


def _by_motion(prefix: Prefix, matrix: Formula, given: Given, effort: Effort) -> Formula | None:
    """Solve with one variable moved to 0, and move the answer back."""
    present, polynomials = variables_of(matrix), [a.polynomial for a in atoms_of(matrix)]
    if not (prefix := [entry for entry in prefix if entry[1] in present]):
        return None
    bound, gens = [x for _, x in prefix], polynomials[0].context().gens()
    free = sorted(present.difference(bound))

    def solved(zero: int, moved: Sequence[int]) -> Formula:
        kept = [a for a in given if variables_of(a).isdisjoint(moved)]
        found = _eliminated(_bound(prefix, replaced(matrix, {zero: 0})), kept, effort)
        return _shortened(found) if moved else found

    if (line := shift(polynomials, free, bound)) is not None:
        if line.pivot in bound:
            return solved(line.pivot, ())
        back = line.images()
        return as_short(replaced(solved(line.pivot, [line.pivot, *back]), back))
    if (turn := rotation(polynomials, free, blocks_of(prefix))) is None:
        return None
    if not turn.free:
        return solved(turn.bound[1], ())
    # The point (a, b) turns to (ρ, 0). To pass from ρ to ρ², b stands for ρ and a for its square.
    a, b = turn.free
    on_axis = replaced(solved(b, turn.free), {a: gens[b]})
    radius = both(atom(gens[b], RELATIONS[">="]), atom(gens[b] ** 2 - gens[a], ZERO))
    square = list(atoms_of(atom(gens[a], RELATIONS[">="])))
    by_square = _eliminated(Quantified(False, b, both(radius, on_axis)), square, effort)
    return as_short(replaced(_shortened(by_square, square), {a: gens[a] ** 2 + gens[b] ** 2}))


def _independent(prefix: Prefix, matrix: Junction) -> Sequence[Formula]:
    """Groups of the parts, each of which may have the quantifiers to itself."""
    # ∃ passes through "or", and ∀ through "and". Otherwise groups may share no bound variable.
    if all(every == matrix.every for every, _ in prefix):
        return matrix.parts
    bound = {x for _, x in prefix}
    groups: list[tuple[set[int], list[Formula]]] = []
    for part in sorted(matrix.parts, key=lambda part: bound.isdisjoint(variables_of(part))):
        own, members = variables_of(part), [part]
        if shared := own & bound:
            joined = [group for group in groups if group[0] & shared]
        else:
            # It spares a group some cells, and is kept out only where it would add a variable.
            joined = [group for group in groups if own <= group[0]][:1]
        for group in joined:
            own, members = own | group[0], group[1] + members
        groups = [*(group for group in groups if group not in joined), (own, members)]
    return [junction(matrix.every, members) for _, members in groups]


def _of_parts(formula: Junction, given: Given, effort: Effort) -> Formula:
    """Each part may assume those of its neighbours that are atoms in one variable."""
    beside = [
        a if formula.every else a.negation
        for a in formula.parts
        if isinstance(a, Atom) and len(variables_of(a)) == 1
    ]
    parts = (_eliminated(part, [*given, *beside], effort) for part in formula.parts)
    return junction(formula.every, parts)


def _by_either_way(prefix: Prefix, matrix: Formula, given: Given, effort: Effort) -> Formula:
    """Decompose, or first remove a variable of low degree at any cost: whichever ends sooner."""
    every, decomposed = prefix[-1][0], partial(by_decomposition, prefix, matrix, given)
    body = negated(matrix) if every else matrix
    if (x := removable(body, blocks_of(prefix)[-1])) is None:
        return decomposed(effort)
    units, smaller = min(_FIRST_ATTEMPT, effort.units / _GROWTH) + 1, None
    while (found := effort.attempt(units, decomposed)) is None:
        if smaller is None:
            rest = without(body, x)
            smaller = _bound([e for e in prefix if e[1] != x], negated(rest) if every else rest)
        units *= 2
        if (found := effort.attempt(units, partial(_eliminated, smaller, given))) is not None:
            break
        units *= _GROWTH / 2
    return found


def _eliminated(formula: Formula, given: Given, effort: Effort) -> Formula:
    prefix: Prefix = []
    while isinstance(formula, Quantified):
        prefix.append((formula.every, formula.variable))
        formula = formula.body
    if isinstance(formula, Junction):
        formula = _of_parts(formula, given, effort)
    if not prefix:
        return formula
    if (found := _by_motion(prefix, formula, given, effort)) is not None:
        return found
    left, matrix = _substituted(prefix, formula, facts_from(given, {}))
    if not left:
        return matrix
    if isinstance(matrix, Junction) and len(parts := _independent(left, matrix)) > 1:
        apart = Junction(matrix.every, tuple(_bound(left, part) for part in parts))
        return _of_parts(apart, given, effort)
    if left != prefix and (found := _by_motion(left, matrix, given, effort)) is not None:
        return found
    return _by_either_way(left, matrix, given, effort)


def _shortened(formula: Formula, given: Given = ()) -> Formula:
    """The same formula with no quantifier, with fewer atoms if a small decomposition finds that."""
    if isinstance(formula, Junction) and formula.is_short:
        return formula
    if isinstance(formula := simplified(formula, facts_from(given, {})), bool):
        return formula
    units = min(_SHORTENING_PER_ATOM * size(formula), _SHORTENING)
    found = Effort().attempt(units, partial(by_decomposition, [], formula, given))
    return formula if found is None else min(formula, found, key=size)


def quantifier_free(formula: Formula, simplify: bool = True) -> Formula:
    """An equivalent formula with no quantifier. Each quantifier must bind a variable of its own."""
    answer = _eliminated(formula, [], Effort())
    return _shortened(answer) if simplify else answer


def exists(variables: Sequence[int], body: Formula) -> Formula:
    """The formula that some values of these variables satisfy the body."""
    return _bound([(False, x) for x in variables], body)
