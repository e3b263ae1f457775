"""The sum of a random number of independent terms: K(t) = K_count(K_term(t))."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import (
    Array,
    Composite,
    Exact,
    Index,
    Inversion,
    Support,
    Values,
    inversion_of,
)
from momentry_families.forms import arguments

#: Terms are drawn so many at a time.
_BLOCK = 1 << 20


def compound(
    count: mt.Family | str, term: mt.Family | str, /, shared: arguments.Shared = (), **pins: object
) -> mt.Family:
    """The sum of N independent draws from ``term``, where N is drawn from ``count``.

    With a Poisson count, gamma terms give the Tweedie distribution, Poisson terms Neyman's type A,
    and geometric terms the Pólya–Aeppli.

    Parameters
    ----------
    count, term
        Families, or their specifications.
    shared
        The parameters that the parts have in common.
    **pins
        Values at which parameters are fixed.

    Returns
    -------
    Family

    Examples
    --------
    >>> compound("poisson", "gamma").cumulant(1)
    rate_1*scale_2*shape_2
    """
    return Compound([mt.family(count), mt.family(term)], arguments.names(shared))(**pins)


class Compound(Composite):
    form = "compound"
    keeps_premises = True

    def __init__(self, families: Sequence[mt.Family], shared: Sequence[str]) -> None:
        if len(families) != 2:
            raise mt.FamilyError("compound takes a count and a term, and no k")
        count, term = families
        if count.dim > 1 or not (count.support[0].is_whole and count.support[0].ends[0] >= 0):
            raise mt.FamilyError(
                f"compound: the first part counts the terms, so it must be on 0, 1, 2, …, and "
                f"{count} is not. Give the count first, as in compound(poisson, gamma)"
            )
        if term.dim > 1:
            raise mt.FamilyError(f"compound: the terms must have one dimension, and {term} has not")
        super().__init__(arguments.with_moments(self.form, families), shared)
        inversion = self._inversion
        self.derived_formulas = frozenset({"logpdf", "cdf"} if inversion else ())
        self.offers = self.offers & {"sample"} | self.derived_formulas
        self.support = (inversion.support({}) if inversion else self._hull(),)

    def _hull(self) -> Support:
        """A set that holds every sum of any number of terms."""
        count, term = (family.support[0] for family in self.families)
        low, high = term.ends
        ends = -math.inf if low < 0 else 0, math.inf if high > 0 else 0
        hull = Support.of(mt.Interval(*ends, whole=term.is_whole))
        has_zero = count.contains(np.zeros(1))[0] and not term.is_whole
        return hull | Support.of([0]) if has_zero else hull

    def __repr__(self) -> str:
        return f"{self.form}({', '.join([*map(repr, self.families), *self.sharing()])})"

    def rebuild(self, families: Sequence[mt.Family], shared: Sequence[str]) -> mt.Family:
        return Compound(families, shared)

    def _cumulant_of(self, part: int, order: int) -> Exact:
        return self.parts[part].cumulant((order,), self.ring)

    @cached_property
    def _bell(self) -> dict[tuple[int, int], Exact]:
        return {}

    def _partitions(self, n: int, k: int) -> Exact:
        """Bell's polynomial B(n, k) in the term's cumulants, by the size of the first block."""
        if k == 1:
            return self._cumulant_of(1, n)
        if (n, k) not in self._bell:
            terms = (
                math.comb(n - 1, j - 1) * self._cumulant_of(1, j) * self._partitions(n - j, k - 1)
                for j in range(1, n - k + 2)
            )
            self._bell[n, k] = sum(terms, self.ring.constant(0))
        return self._bell[n, k]

    def derive_cumulant(self, index: Index) -> Exact:
        """Faà di Bruno's formula."""
        (n,) = index
        terms = (self._cumulant_of(0, k) * self._partitions(n, k) for k in range(1, n + 1))
        return sum(terms, self.ring.constant(0))

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        outer, inner = (part.family.cgf(t) for part in self.parts)
        if outer is None or inner is None:
            return None
        count, term = self.parts
        return count.expression(outer).xreplace({t: term.expression(inner)})

    @cached_property
    def _inversion(self) -> Inversion | None:
        return inversion_of(self)

    def ends(self, values: Values) -> tuple[Any, Any]:
        return self._inversion.ends(values) if self._inversion else super().ends(values)

    def logpdf(self, x: Array, values: Values) -> Array:
        return self._inversion.logpdf(x, values) if self._inversion else super().logpdf(x, values)

    def log_tails(self, x: Array, values: Values) -> tuple[Array, Array] | None:
        return (
            self._inversion.log_tails(x, values)
            if self._inversion
            else super().log_tails(x, values)
        )

    def cdf(self, x: Array, values: Values) -> Array:
        return self._inversion.cdf(x, values) if self._inversion else super().cdf(x, values)

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        count, term = self.parts
        last = np.cumsum(count.family.sample(rng, n, count.values(values)).astype(np.int64))
        total, sums = int(last[-1]) if n else 0, np.zeros(n)
        for start in range(0, total, _BLOCK):
            places = np.arange(start, min(start + _BLOCK, total))
            draws = term.family.sample(rng, len(places), term.values(values))
            sums += np.bincount(np.searchsorted(last, places, side="right"), draws, n)
        return sums.astype(np.int64) if self.support[0].is_whole else sums
