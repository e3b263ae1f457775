"""A fixed linear map and shift: K(t) = shift·t + K₀(scaleᵀ·t)."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import (
    DIMENSION,
    Array,
    Component,
    Composite,
    Exact,
    Index,
    Part,
    Support,
    Values,
    as_array,
    rational,
    sympy_number,
    whole_number,
    written,
)


def affine(family: mt.Family | str, /, scale: Any = 1, shift: Any = 0) -> mt.Family:
    """The family of scale·X + shift.

    Parameters
    ----------
    family
        A family, or its specification.
    scale
        A number or a matrix.
    shift
        A number or a vector.

    Returns
    -------
    Family

    Examples
    --------
    >>> affine("poisson", scale=2, shift=1).moment(1)
    2*rate + 1
    """
    base = mt.family(family)
    try:
        exact = np.vectorize(rational, otypes=[object])
        matrix, vector = exact(np.array(scale, dtype=object)), exact(np.array(shift, dtype=object))
    except ValueError as error:
        raise mt.FamilyError(f"affine: scale and shift must hold numbers: {error}") from None
    if not matrix.ndim:
        matrix = np.where(np.eye(base.dim, dtype=bool), matrix, np.array(rational(0)))
    if matrix.ndim != 2 or matrix.shape[1] != base.dim:
        raise mt.FamilyError(f"affine: scale must be a number or a matrix of {base.dim} columns")
    if vector.shape not in ((), matrix.shape[:1]):
        raise mt.FamilyError(f"affine: shift must be a number or a vector of {len(matrix)} numbers")
    if not all(any(row) for row in matrix):
        raise mt.FamilyError("affine: scale must not be zero, nor have a row of zeros")
    if not base.has_moments and matrix.shape != (1, 1):
        raise mt.FamilyError(f"affine: {base} has no moments of its own, so scale must be a number")
    return Affine(base, matrix, np.broadcast_to(vector, matrix.shape[:1]))


class Affine(Composite):
    form = "affine"
    keeps_premises = True

    def __init__(self, base: mt.Family, scale: Array, shift: Array) -> None:
        super().__init__([base], suffixed=False)
        self.base, self.scale, self.shift = base, scale, shift
        self.dim = whole_number("the dimension", len(scale), 1, DIMENSION)
        self._matrix, self._vector = scale.astype(float), shift.astype(float)
        self.support = tuple(map(self._row_support, self._matrix, self._vector))
        kinds = {(s.has_atoms, s.has_density) for s in base.support}
        if self.dim > 1 or base.dim > 1:
            self.offers -= {"cdf"}
            invertible = self.dim == base.dim == np.linalg.matrix_rank(self._matrix)
            if not invertible or kinds not in ({(True, False)}, {(False, True)}):
                self.offers -= {"logpdf"}
        elif self._matrix[0, 0] < 0 and base.support[0].has_atoms and "logpdf" not in self.offers:
            self.offers -= {"cdf"}

    def _row_support(self, row: Array, shift: float) -> Support:
        if self.base.has_angles:
            return self.base.support[0].mapped(float(row[0]), float(shift))
        total = Support.of([shift])
        for entry, support in zip(row, self.base.support, strict=True):
            if entry:
                total += support.mapped(float(entry), 0.0)
        return total

    def __repr__(self) -> str:
        univariate = self.scale.shape == (1, 1)
        scale, shift = (self.scale[0, 0], self.shift[0]) if univariate else (self.scale, self.shift)
        return f"affine({self.base}, scale={written(scale)}, shift={written(shift)})"

    def rebuild(self, families: Sequence[mt.Family], shared: Sequence[str]) -> mt.Family:
        if len(families) > 1:
            raise mt.FamilyError("affine maps one family, and takes no k")
        return Affine(families[0], self.scale, self.shift)

    @cached_property
    def components(self) -> tuple[Component, ...]:
        if len(self.base.components) == 1:
            return (Component(self.itself),)
        return tuple(
            Component(Part(self.rebuild([c.part.family], ()), c.part.names), c.weights, c.share)
            for c in self.base.components
        )

    @property
    def preimage(self) -> tuple[mt.Family, Array, Array] | None:
        invertible = "logpdf" in self.offers and self.dim > 1 and self.base.support[0].has_density
        return (self.base, self._matrix, self._vector) if invertible else None

    def derive_cumulant(self, index: Index) -> Exact:
        """Cumulants are multilinear, so expand Π (scale·X)_i over the base's coordinates."""
        terms = {(0,) * self.base.dim: rational(1)}
        for row in (self.scale[axis] for axis, n in enumerate(index) for _ in range(n)):
            grown: Counter[Index] = Counter()
            for inner, coefficient in terms.items():
                for j, entry in enumerate(row):
                    if entry:
                        grown[*inner[:j], inner[j] + 1, *inner[j + 1 :]] += coefficient * entry
            terms = dict(grown)  # type: ignore[arg-type]
        start = self.ring.constant(self.shift[index.index(1)] if sum(index) == 1 else 0)
        return sum((c * self.base.general_cumulant(inner) for inner, c in terms.items()), start)

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        if self.scale.shape != (1, 1) or (cgf := self.base.cgf(t)) is None:
            return None
        scale, shift = sympy_number(self.scale[0, 0]), sympy_number(self.shift[0])
        return shift * t + cgf.xreplace({t: scale * t})

    def spread(self, values: Values) -> tuple[Array, Array]:
        if self.has_moments:
            return super().spread(values)
        centre, variance = self.base.spread(values)
        return self._matrix[0] * centre + self._vector, self._matrix[0] ** 2 * variance

    def ends(self, values: Values) -> tuple[Any, Any]:
        if self.base.dim > 1:
            return super().ends(values)
        a, b = (self._matrix[0, 0] * end + self._vector[0] for end in self.base.ends(values))
        return np.minimum(a, b), np.maximum(a, b)

    def _inverse(self, x: Array) -> tuple[Array, Any]:
        """The base's points, moved onto its atoms where only rounding keeps them off."""
        if self.dim == 1:
            y = (x - self._vector[0]) / self._matrix[0, 0]
        else:
            y = (x - self._vector) @ np.linalg.inv(self._matrix).T
        support = self.base.support[0]
        if not support.has_atoms:
            return y, False
        with np.errstate(invalid="ignore"):
            y = np.where(np.abs(y - np.rint(y)) < 1e-9, np.rint(y), y)
        if not support.has_density:
            return y, True
        own = (c.part.family.support[0] for c in self.base.components)
        return y, np.logical_or.reduce([support.on_atom(y) for support in own])

    def logpdf(self, x: Array, values: Values) -> Array:
        if "logpdf" not in self.offers:
            return super().logpdf(x, values)
        y, on_atom = self._inverse(x)
        return self.base.logpdf(y, values) - np.where(
            on_atom, 0, np.linalg.slogdet(self._matrix)[1]
        )

    def cdf(self, x: Array, values: Values) -> Array:
        if "cdf" not in self.offers:
            return super().cdf(x, values)
        y, on_atom = self._inverse(x)
        below = self.base.cdf(y, values)
        if self._matrix[0, 0] > 0:
            return below
        mass = np.where(on_atom, np.exp(self.base.logpdf(y, values)), 0) if np.any(on_atom) else 0
        return as_array(1 - below + mass)

    def log_tails(self, x: Array, values: Values) -> tuple[Array, Array] | None:
        if "cdf" not in self.offers:
            return None
        y, on_atom = self._inverse(x)
        if self._matrix[0, 0] > 0:
            return self.base.log_tails(y, values)
        # Reflected, an atom at x belongs to the base's upper tail.
        tails = self.base.log_tails(np.where(on_atom, np.nextafter(y, -np.inf), y), values)
        return None if tails is None else (tails[1], tails[0])

    def quantile(self, q: Array, values: Values, upper: bool) -> Array | None:
        scale = self._matrix[0, 0]
        if self.base.dim > 1 or (scale < 0 and self.base.support[0].has_atoms):
            return None
        inner = self.base.quantile(q, values, upper != (scale < 0))
        return None if inner is None else scale * inner + self._vector[0]

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        draws = self.base.sample(rng, n, values).reshape(n, self.base.dim)
        mapped: Array = draws @ self._matrix.T + self._vector
        return mapped if self.dim > 1 else mapped[:, 0]
