"""A short formula for a union of cells, from the signs of the projection polynomials."""

from collections.abc import Sequence

from momentry.algebra.polynomials import Polynomial
from momentry.real.formulas import ANY, Formula, Signs, atom, both, either
from momentry.real.lifting import Node

Signature = tuple[int, ...]


def signature(cell: Node) -> Signature:
    """A cell whose truth was known at a low level has signs only up to that level."""
    return tuple(sign for level in cell.signs for sign in level)


def conflicts(true: Sequence[Node], false: Sequence[Node]) -> list[tuple[Node, Node]]:
    """Pairs of a true and a false cell that no signs tell apart."""
    pairs = []
    for ones, others in ((true, false), (false, true)):
        known = {cell.signs: cell for cell in ones}
        for cell in others:
            prefixes = (cell.signs[:n] for n in range(1, len(cell.signs) + 1))
            pairs += [(known[prefix], cell) for prefix in prefixes if prefix in known]
    return pairs


class _Cells:
    """Sets of cells, as the bits of an integer."""

    def __init__(self, cells: Sequence[Node], size: int, unknown: bool) -> None:
        self.signatures = sorted(set(map(signature, cells)), key=lambda s: (s.count(0), s))
        self.everything = (1 << len(self.signatures)) - 1
        self._bits = [dict.fromkeys((-1, 0, 1, None), 0) for _ in range(size)]
        for n, signs in enumerate(self.signatures):
            for i, bits in enumerate(self._bits):
                bits[signs[i] if i < len(signs) else None] |= 1 << n
        self._unknown = unknown

    def meeting(self, clause: dict[int, Signs]) -> int:
        """Those that satisfy the clause; a sign that is not known counts as ``unknown`` says."""
        found = self.everything
        for i, signs in clause.items():
            found &= (
                sum(self._bits[i][sign] for sign in signs) + self._unknown * self._bits[i][None]
            )
        return found


def _widened(
    signs: Signature, order: Sequence[int], true: _Cells, false: _Cells
) -> dict[int, Signs]:
    """Drop and relax conditions for as long as no false cell comes in, and a true one does."""
    clause = {i: frozenset({sign}) for i, sign in enumerate(signs)}
    for i in (i for i in order if i in clause):
        kept = clause.pop(i)
        if false.meeting(clause):
            clause[i] = kept
    for i in list(clause):
        for extra in (0, 1, -1):
            wider = {**clause, i: clause[i] | {extra}}
            if (
                wider[i] != ANY
                and not false.meeting(wider)
                and true.meeting(wider) != true.meeting(clause)
            ):
                clause = wider
    return clause


def describe(
    polynomials: Sequence[Polynomial], true: Sequence[Node], false: Sequence[Node]
) -> Formula:
    """A disjunction of few short clauses. No true cell may be in conflict with a false one."""
    wanted, unwanted = _Cells(true, len(polynomials), False), _Cells(false, len(polynomials), True)
    sizes = [(int(p.total_degree()), len(p)) for p in polynomials]
    hardest_first = sorted(range(len(polynomials)), key=sizes.__getitem__, reverse=True)
    clauses: list[tuple[dict[int, Signs], int]] = []
    covered = 0
    for n, signs in enumerate(wanted.signatures):
        if not covered >> n & 1:
            options = [
                _widened(signs, order, wanted, unwanted)
                for order in (hardest_first, hardest_first[::-1])
            ]
            clause = max(
                options, key=lambda c: ((wanted.meeting(c) & ~covered).bit_count(), -len(c))
            )
            clauses.append((clause, wanted.meeting(clause)))
            covered |= clauses[-1][1]
    for entry in sorted(clauses, key=lambda entry: entry[1].bit_count()):
        rest = 0
        for other in clauses:
            rest |= other[1] if other is not entry else 0
        if rest == wanted.everything:
            clauses = [other for other in clauses if other is not entry]
    return either(
        *(both(*(atom(polynomials[i], s) for i, s in clause.items())) for clause, _ in clauses)
    )
