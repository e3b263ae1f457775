"""The passage from exact functions to floating point."""

from collections.abc import Sequence

import numpy as np

from momentry.algebra.extended import Exact, Extended, common, is_root
from momentry.algebra.polynomials import Polynomial, from_sympy
from momentry.numeric.ndarrays import Array


class Compiled:
    """Functions of one ring's variables, evaluated together at many real or complex points.

    >>> from momentry.algebra.polynomials import polynomial_ring
    >>> x, y = polynomial_ring("xy").gens()
    >>> Compiled([x * y**2 + 1, x])(np.array([[2.0, 3.0]]))
    array([[19.,  2.]])
    """

    def __init__(self, functions: Sequence[Exact]) -> None:
        polynomials = [f for f in functions if not isinstance(f, Extended)]
        self._rational = len(polynomials) < len(functions)
        if self._rational:
            extras, quotients = common(functions)
            polynomials = [side for q in quotients for side in (q.numerator, q.denominator)]
            self._constants = np.array([float(x) if x.is_number else np.nan for x in extras])
            varying, ring = [x for x in extras if not x.is_number], functions[0].context()
            self._arguments = _Polynomials([from_sympy(x.args[0], ring) for x in varying])
            self._roots = np.array(list(map(is_root, varying)), dtype=bool)
        self._polynomials = _Polynomials(polynomials)

    def __call__(self, points: Array) -> Array:
        """Shape (..., variables) to (..., functions)."""
        if not self._rational:
            return self._polynomials(points)
        extras = self._constants + np.zeros((*points.shape[:-1], 1), dtype=points.dtype)
        with np.errstate(all="ignore"):
            if len(self._roots):
                inner = self._arguments(points)
                found = np.where(self._roots, np.sqrt(inner), np.log(inner))
                extras[..., np.isnan(self._constants)] = found
            sides = self._polynomials(np.concatenate([points, extras], axis=-1))
            return np.asarray(sides[..., ::2] / sides[..., 1::2])


class _Polynomials:
    def __init__(self, polynomials: Sequence[Polynomial]) -> None:
        rows: dict[tuple[int, ...], int] = {}
        entries = [
            (rows.setdefault(tuple(map(int, exponents)), len(rows)), column, float(coefficient))
            for column, polynomial in enumerate(polynomials)
            for exponents, coefficient in polynomial.terms()
        ]
        self._coefficients = np.zeros((len(rows), len(polynomials)))
        for row, column, value in entries:
            self._coefficients[row, column] = value
        self._degree = max((max(exponents, default=0) for exponents in rows), default=0)
        # A monomial is a product of a few entries of the table of powers; entry 0 is 1.
        factors = [
            [1 + (e - 1) * len(exponents) + i for i, e in enumerate(exponents) if e]
            for exponents in rows
        ]
        width = max([1, *map(len, factors)])
        padded = [row + [0] * (width - len(row)) for row in factors]
        self._factors = np.array(padded, dtype=int).reshape(len(rows), width).T
        #: If no term has degree 2, the constants and then the slopes, which need no table.
        self._affine = None
        if polynomials and all(sum(exponents) <= 1 for exponents in rows):
            self._affine = np.zeros((1 + polynomials[0].context().nvars(), len(polynomials)))
            self._affine[self._factors[0]] = self._coefficients

    def __call__(self, points: Array) -> Array:
        """Shape (..., variables) to (..., polynomials)."""
        if self._affine is not None:
            return points @ self._affine[1:] + self._affine[0]  # type: ignore[no-any-return]
        powers = [np.ones((*points.shape[:-1], 1)), points]
        for _ in range(1, self._degree):
            powers.append(powers[-1] * points)
        table = np.concatenate(powers, axis=-1)
        monomials = table[..., self._factors[0]]
        for factor in self._factors[1:]:
            monomials = monomials * table[..., factor]
        values: Array = monomials @ self._coefficients
        return values


def with_gradients(polynomials: Sequence[Exact]) -> list[Exact]:
    """Each function, followed by its partial derivatives."""
    return [
        entry
        for polynomial in polynomials
        for entry in (polynomial, *map(polynomial.derivative, range(polynomial.context().nvars())))
    ]
