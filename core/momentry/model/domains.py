"""Where parameters live, and the unconstrained coordinates in which they are searched."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy
from flint import fmpq

from momentry.algebra.numbers import rational, sympy_number
from momentry.numeric.ndarrays import Array


class Domain(ABC):
    """The values that one named parameter may take: a number, a vector or a matrix."""

    whole: bool = False

    @property
    def unbounded(self) -> bool:
        """Whether every shift keeps a value inside."""
        return False

    @property
    def conic(self) -> bool:
        """Whether every change of units keeps a value inside."""
        return True

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def size(self) -> int:
        """How many numbers make one value."""
        return math.prod(self.shape)

    @property
    def shown(self) -> "Domain":
        """The domain whose entries a table shows; these include any that the others determine."""
        return self

    def entries(self, name: str) -> list[str]:
        """The names of those numbers."""
        return [name]

    @abstractmethod
    def conditions(self, entries: Sequence[sympy.Symbol]) -> list[sympy.Rel]:
        """Polynomial inequalities that define the domain, apart from being whole."""

    @abstractmethod
    def contains(self, value: Any) -> Any:
        """Membership, over any leading axes."""

    def pack(self, value: Array) -> Array:
        """``(..., *shape)`` to (..., size)."""
        return value[..., None]

    def unpack(self, entries: Array) -> Array:
        return entries[..., 0]

    def room(self, entries: Array) -> Array:
        """About how far each entry can move and stay inside."""
        return np.full(entries.shape, np.inf)

    def constrain(self, free: Array) -> Array:
        """Map any real entries to entries of a value inside the domain."""
        return free

    def release(self, entries: Array) -> Array:
        """The inverse of `constrain`."""
        return entries


@dataclass(frozen=True)
class Interval(Domain):
    """The numbers from ``low`` to ``high``, as a domain or as a support.

    Parameters
    ----------
    low, high
        The ends, which may be infinite.
    closed
        Whether each end belongs.
    whole
        Whether only whole numbers do.

    Examples
    --------
    >>> str(Interval(0, 1, closed=(False, True)))
    'in (0, 1]'
    """

    low: float = -math.inf
    high: float = math.inf
    closed: tuple[bool, bool] = (True, True)
    whole: bool = False

    @property
    def unbounded(self) -> bool:
        return (self.low, self.high, self.whole) == (-math.inf, math.inf, False)

    @property
    def conic(self) -> bool:
        return not self.whole and {abs(self.low), abs(self.high)} <= {0, math.inf}

    def __str__(self) -> str:
        if self.high == math.inf:
            if self.low == -math.inf:
                return "a whole number" if self.whole else "a real number"
            if self.closed[0]:
                return f"{'a whole number, ' * self.whole}{self.low:g} or more"
            above = "positive" if self.low == 0 else f"above {self.low:g}"
            return above + " and whole" * self.whole
        left = "[" if self.closed[0] and self.low > -math.inf else "("
        right = "]" if self.closed[1] else ")"
        return f"{'a whole number ' * self.whole}in {left}{self.low:g}, {self.high:g}{right}"

    def conditions(self, entries: Sequence[sympy.Symbol]) -> list[sympy.Rel]:
        relations = [sympy.Ge if closed else sympy.Gt for closed in self.closed]
        return [
            relation(sign * (entries[0] - sympy_number(rational(end))), 0)
            for relation, sign, end in zip(relations, (1, -1), (self.low, self.high), strict=True)
            if math.isfinite(end)
        ]

    def contains(self, value: Any) -> Any:
        above = value >= self.low if self.closed[0] else value > self.low
        below = value <= self.high if self.closed[1] else value < self.high
        return above & below & np.isfinite(value) & (not self.whole or np.floor(value) == value)

    def room(self, entries: Array) -> Array:
        return np.asarray(np.minimum(entries - self.low, self.high - entries))

    def constrain(self, free: Array) -> Array:
        if math.isfinite(self.low) and math.isfinite(self.high):
            return np.asarray(self.low + (self.high - self.low) / (1 + np.exp(-free)))
        if math.isfinite(self.low):
            return np.asarray(self.low + np.exp(free))
        return self.high - np.exp(free) if math.isfinite(self.high) else free

    def release(self, entries: Array) -> Array:
        gaps = [
            np.log(np.maximum(gap, 1e-300))
            for gap, end in ((entries - self.low, self.low), (self.high - entries, self.high))
            if math.isfinite(end)
        ]
        if len(gaps) == 2:
            return np.asarray(np.clip(gaps[0] - gaps[1], -30, 30))
        return gaps[0] if gaps else entries


@dataclass(frozen=True)
class Vectors(Domain):
    """All real vectors of one length."""

    dim: int

    def __str__(self) -> str:
        return f"a vector of {self.dim} numbers"

    @property
    def unbounded(self) -> bool:
        return True

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.dim,)

    def entries(self, name: str) -> list[str]:
        return [f"{name}[{i}]" for i in range(self.dim)]

    def conditions(self, entries: Sequence[sympy.Symbol]) -> list[sympy.Rel]:
        return []

    def contains(self, value: Any) -> Any:
        return np.isfinite(value).all(axis=-1)

    def pack(self, value: Array) -> Array:
        return value

    def unpack(self, entries: Array) -> Array:
        return entries


@dataclass(frozen=True)
class PositiveVectors(Domain):
    """Vectors of one length, whose entries are all positive."""

    dim: int

    def __str__(self) -> str:
        return f"a vector of {self.dim} positive numbers"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.dim,)

    def entries(self, name: str) -> list[str]:
        return Vectors(self.dim).entries(name)

    def conditions(self, entries: Sequence[sympy.Symbol]) -> list[sympy.Rel]:
        return [entry > 0 for entry in entries]

    def contains(self, value: Any) -> Any:
        return positive.contains(value).all(axis=-1)

    def pack(self, value: Array) -> Array:
        return value

    def unpack(self, entries: Array) -> Array:
        return entries

    def room(self, entries: Array) -> Array:
        return entries

    def constrain(self, free: Array) -> Array:
        return positive.constrain(free)

    def release(self, entries: Array) -> Array:
        return positive.release(entries)


_upper_triangle = lru_cache(maxsize=8)(np.triu_indices)


@dataclass(frozen=True)
class PositiveDefinite(Domain):
    """Symmetric positive definite matrices; the entries are the upper triangle, row by row."""

    dim: int

    def __str__(self) -> str:
        return f"a symmetric positive definite {self.dim}×{self.dim} matrix"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.dim, self.dim)

    @property
    def size(self) -> int:
        return self.dim * (self.dim + 1) // 2

    def entries(self, name: str) -> list[str]:
        return [f"{name}[{i},{j}]" for i in range(self.dim) for j in range(i, self.dim)]

    def conditions(self, entries: Sequence[sympy.Symbol]) -> list[sympy.Rel]:
        matrix = sympy.Matrix(self.unpack(np.array(entries, dtype=object)))
        return [matrix[:n, :n].det(method="berkowitz") > 0 for n in range(1, self.dim + 1)]

    def contains(self, value: Any) -> Any:
        diagonal = np.diagonal(value, axis1=-2, axis2=-1)
        plausible = np.isfinite(value).all(axis=(-2, -1)) & (diagonal > 0).all(axis=-1)
        value = np.where(plausible[..., None, None], value, np.eye(self.dim))
        # Eigenvalues are accurate only on the scale of correlations.
        scale = np.sqrt(np.diagonal(value, axis1=-2, axis2=-1))
        correlation = value / (scale[..., :, None] * scale[..., None, :])
        symmetric = np.abs(correlation - correlation.mT).max(axis=(-2, -1)) < 1e-10
        return plausible & symmetric & (np.linalg.eigvalsh(correlation)[..., 0] > 0)

    def pack(self, value: Array) -> Array:
        return value[..., *_upper_triangle(self.dim)]

    def unpack(self, entries: Array) -> Array:
        rows, columns = _upper_triangle(self.dim)
        value = np.empty((*entries.shape[:-1], *self.shape), dtype=entries.dtype)
        value[..., rows, columns] = value[..., columns, rows] = entries
        return value

    def room(self, entries: Array) -> Array:
        """By each column's deviation given the others, and so that all can move at once."""
        value = self.unpack(entries)
        sd = np.sqrt(value.diagonal(0, -2, -1))
        correlation = np.nan_to_num(value / sd[..., None] / sd[..., None, :], posinf=0, neginf=0)
        widths, axes = np.linalg.eigh(correlation)
        sd = sd / np.sqrt(np.vecdot(axes**2, 1 / np.maximum(widths, 1e-16)[..., None, :]))
        return self.pack(sd[..., None] * sd[..., None, :]) / (2 * self.dim)

    def constrain(self, free: Array) -> Array:
        factor, diagonal = np.triu(self.unpack(free)), np.arange(self.dim)
        factor[..., diagonal, diagonal] = np.exp(factor[..., diagonal, diagonal] / 2)
        return self.pack(factor.mT @ factor)

    def release(self, entries: Array) -> Array:
        factor, diagonal = np.linalg.cholesky(self.unpack(entries)).mT, np.arange(self.dim)
        factor[..., diagonal, diagonal] = 2 * np.log(factor[..., diagonal, diagonal])
        return self.pack(factor)


class UnitFreeDefinite(PositiveDefinite):
    """For a family that may have no working units: only the log variances depend on the unit."""

    def constrain(self, free: Array) -> Array:
        table = self.unpack(free)
        factor = np.triu(np.sinh(table), 1) + np.eye(self.dim)
        lengths = np.exp(table.diagonal(0, -2, -1) / 2) / np.sqrt((factor**2).sum(axis=-2))
        factor = factor * lengths[..., None, :]
        return self.pack(factor.mT @ factor)

    def release(self, entries: Array) -> Array:
        value, identity = self.unpack(entries), np.eye(self.dim, dtype=bool)
        variances = value.diagonal(0, -2, -1)[..., None, :]
        sd = np.sqrt(variances)
        # Rounding can leave a matrix that has run to a plane just short of definite.
        factor = np.linalg.cholesky(value / sd / sd.mT + 1e-14 * identity).mT
        slopes = np.arcsinh(factor / factor.diagonal(0, -2, -1)[..., None, :])
        return self.pack(np.where(identity, np.log(variances), slopes))


@dataclass(frozen=True)
class Probabilities(Domain):
    """Vectors of ``dim`` probabilities that sum to 1. The entries are all but the last."""

    dim: int

    def __str__(self) -> str:
        if not self.dim:
            return "one for each level, once levels= gives those"
        return f"{self.dim} probabilities, which sum to 1"

    @property
    def conic(self) -> bool:
        return False

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.dim,)

    @property
    def size(self) -> int:
        return max(self.dim - 1, 0)

    @property
    def shown(self) -> Domain:
        return Vectors(self.dim)

    def entries(self, name: str) -> list[str]:
        return [f"{name}[{i}]" for i in range(self.size)]

    def conditions(self, entries: Sequence[sympy.Symbol]) -> list[sympy.Rel]:
        return [p >= 0 for p in (*entries, 1 - sum(entries))] if entries else []

    def contains(self, value: Any) -> Any:
        return (value >= 0).all(axis=-1) & (np.abs(value.sum(axis=-1) - 1) < 1e-6)

    def pack(self, value: Array) -> Array:
        return value[..., :-1]

    def unpack(self, entries: Array) -> Array:
        rest = 1 - entries.sum(axis=-1, keepdims=True)
        if rest.dtype.kind == "f":
            # Rounding must not take a probability of 0 out of the domain.
            rest = np.where((rest < 0) & (rest > -1e-6), 0, rest)
        return np.concatenate([entries, rest], axis=-1)

    def room(self, entries: Array) -> Array:
        return np.asarray(np.minimum(entries, self.unpack(entries)[..., -1:]))

    def constrain(self, free: Array) -> Array:
        odds = np.exp(free)
        return np.asarray(odds / (1 + odds.sum(axis=-1, keepdims=True)))

    def release(self, entries: Array) -> Array:
        logs = np.log(np.maximum(self.unpack(entries), 1e-13))
        return np.asarray(logs[..., :-1] - logs[..., -1:])


@dataclass(frozen=True)
class Simplex:
    """Weights that sum to ``total``: the free ones, and the one that takes the rest."""

    free: tuple[str, ...]
    rest: str
    total: fmpq


reals = Interval()
positive = Interval(0, closed=(False, True))
unit_interval = Interval(0, 1)
integers = Interval(whole=True)
naturals = Interval(0, whole=True)
