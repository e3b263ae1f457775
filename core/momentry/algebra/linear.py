"""Exact linear algebra, over Q and over polynomial rings."""

from collections.abc import Iterable, Sequence

from flint import fmpq, fmpq_mat

from momentry.algebra.polynomials import Polynomial

Row = Sequence[fmpq | int]


def _echelon(rows: Sequence[Row], width: int) -> dict[int, list[fmpq]]:
    """The non-zero rows of the reduced echelon form, by pivot column."""
    reduced, rank = fmpq_mat(len(rows), width, [x for row in rows for x in row]).rref()
    table = reduced.tolist()[:rank]
    return {next(j for j, x in enumerate(row) if x): row for row in table}


def solve(rows: Iterable[Row], unknowns: int) -> list[fmpq] | None:
    """One solution of row[:-1]·x = row[-1] for all rows, or None if there is none.

    >>> solve([(2, 0, 1), (0, 0, 0)], 2), solve([(0, 1)], 1)
    ([1/2, 0], None)
    """
    pivots = _echelon(list(rows), unknowns + 1)
    if unknowns in pivots:
        return None
    return [pivots[j][-1] if j in pivots else fmpq(0) for j in range(unknowns)]


def null_space(rows: Sequence[Row], width: int) -> list[list[fmpq]]:
    pivots = _echelon(rows, width)
    return [
        [-pivots[j][free] if j in pivots else fmpq(j == free) for j in range(width)]
        for free in range(width)
        if free not in pivots
    ]


def independent_rows(rows: Sequence[Row]) -> list[int]:
    """The rows that are not combinations of earlier ones."""
    return list(_echelon(list(zip(*rows, strict=True)), len(rows)))


def coefficient_rows(polynomials: Sequence[Polynomial]) -> list[list[fmpq]]:
    """One row for each monomial, with its coefficient in each polynomial."""
    tables = [polynomial.to_dict() for polynomial in polynomials]
    monomials = {monomial for table in tables for monomial in table}
    return [[table.get(monomial, fmpq(0)) for table in tables] for monomial in monomials]


def generic_rank(rows: Sequence[Sequence[Polynomial]]) -> int:
    """The rank over the field of fractions, by Bareiss's fraction-free elimination."""
    matrix, rank, previous = [list(row) for row in rows], 0, None
    while entries := [
        (len(x), i, j) for i, row in enumerate(matrix) for j, x in enumerate(row) if x
    ]:
        _, i, j = min(entries)
        top = matrix.pop(i)
        matrix = [
            [
                top[j] * x - row[j] * above
                for k, (x, above) in enumerate(zip(row, top, strict=True))
                if k != j
            ]
            for row in matrix
        ]
        if previous is not None:
            matrix = [[x / previous for x in row] for row in matrix]
        rank, previous = rank + 1, top[j]
    return rank
