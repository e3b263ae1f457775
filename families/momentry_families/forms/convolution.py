"""Sums of independent variables: cumulants add.

The density is the inverse of the generating function. Where that is not known, a sum of two parts
has it by quadrature.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import sympy

import momentry as mt
from momentry.plugin import (
    COMPONENTS,
    Array,
    Component,
    Composite,
    Exact,
    Index,
    Inversion,
    Part,
    Values,
    as_array,
    component_logpdfs,
    inversion_of,
    log_sum_exp,
    rational,
)
from momentry_families.forms import arguments, quadrature

_FORMULAS = frozenset({"logpdf", "cdf"})


def convolution(
    *families: mt.Family | str, k: int | None = None, shared: arguments.Shared = (), **pins: object
) -> mt.Family:
    """The sum of one independent draw from each family.

    Parameters
    ----------
    *families
        The parts; or one family, of which there are ``k``.
    k
        The number of parts.
    shared
        The parameters that the parts have in common.
    **pins
        Values at which parameters are fixed.

    Returns
    -------
    Family

    Examples
    --------
    >>> convolution("poisson(rate=0.1)", "poisson(rate=0.2)").moment(2)
    39/100
    """
    parts = arguments.parts("convolution", families, k)
    return Convolution(parts, arguments.names(shared))(**pins)


class Convolution(Composite):
    form = "convolution"
    keeps_premises = True
    exchangeable = True

    def __init__(self, families: Sequence[mt.Family], shared: Sequence[str]) -> None:
        super().__init__(arguments.with_moments(self.form, families), shared)
        self.dim = arguments.common_dimension(self.form, families)
        supports = zip(*(family.support for family in families), strict=True)
        self.support = tuple(reduce(add, column) for column in supports)
        self._common, self._inherited = self.offers, self.derived_formulas
        # The properties below take over, so that a sum that is only counted is never inverted.
        del self.offers, self.derived_formulas

    @cached_property
    def _by_quadrature(self) -> frozenset[str]:
        """What quadrature offers. Each further part would multiply its cost by some hundreds."""
        supports = [family.support[0] for family in self.families]
        mixed = any(support.has_atoms and support.has_density for support in supports)
        if self.dim > 1 or len(supports) > 2 or mixed or "logpdf" not in self._common:
            return frozenset()
        return self._common & _FORMULAS

    @cached_property
    def _inversion(self) -> Inversion | None:
        """None also where a sum over one part's atoms is exact, and inversion would be the worse.

        Beside a density, each atom may put a corner in it. And a search lets a number of trials be
        a fraction, where the generating function belongs to no distribution.
        """
        kinds = {family.support[0].has_density for family in self.families}
        whole = any(domain.whole for domain in self.domains.values())
        summed = len(kinds) > 1 or (whole and False in kinds) or len(self.families) == 1
        return None if summed and self._by_quadrature == _FORMULAS else inversion_of(self)

    @cached_property
    def offers(self) -> frozenset[str]:  # type: ignore[override]
        if len(self.components) > 1:
            own = frozenset.intersection(*(c.part.family.offers for c in self.components))
        elif self._by_quadrature == _FORMULAS or self._inversion:
            own = _FORMULAS
        else:
            own = self._by_quadrature
        return self._common - _FORMULAS | own & _FORMULAS

    @cached_property
    def derived_formulas(self) -> frozenset[str]:  # type: ignore[override]
        if len(self.components) > 1:
            return frozenset().union(*(c.part.family.derived_formulas for c in self.components))
        return (_FORMULAS - self._by_quadrature | self._inherited) & self.offers

    def rebuild(self, families: Sequence[mt.Family], shared: Sequence[str]) -> mt.Family:
        return Convolution(families, shared)

    @cached_property
    def components(self) -> tuple[Component, ...]:
        """A sum of mixtures is a mixture of sums."""
        choices = [[c.within(part) for c in part.family.components] for part in self.parts]
        if not 1 < math.prod(map(len, choices)) <= COMPONENTS:
            return (Component(self.itself),)
        return tuple(map(_summed, itertools.product(*choices)))

    def derive_cumulant(self, index: Index) -> Exact:
        terms = (p.cumulant(index, self.ring) for p in self.parts)
        return sum(terms, self.ring.constant(0))

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        terms = []
        for part in self.parts:
            if (cgf := part.family.cgf(t)) is None:
                return None
            terms.append(part.expression(cgf))
        return sympy.Add(*terms)

    def ends(self, values: Values) -> tuple[Any, Any]:
        lows, highs = zip(*(p.family.ends(p.values(values)) for p in self.parts), strict=True)
        return sum(lows), sum(highs)

    def logpdf(self, x: Array, values: Values) -> Array:
        if "logpdf" not in self.offers:
            return super().logpdf(x, values)
        if len(self.components) > 1:
            return log_sum_exp(component_logpdfs(self, x, values))
        if self._inversion is None:
            return quadrature.log_expectation(self.parts, x, values, cumulative=False)
        logs = self._inversion.logpdf(x, values)
        if "logpdf" in self._by_quadrature and (unknown := _unknown(logs, x)).any():
            other = quadrature.log_expectation(self.parts, x, values, cumulative=False)
            return np.where(unknown, other, logs)
        return logs

    def log_tails(self, x: Array, values: Values) -> tuple[Array, Array] | None:
        if len(self.components) > 1 or self._inversion is None:
            return super().log_tails(x, values)
        lower, upper = self._inversion.log_tails(x, values)
        if "cdf" in self._by_quadrature and _unknown(lower + upper, x).any():
            below = self._quadrature_cdf(x, values)
            with np.errstate(divide="ignore"):
                lower = np.where(_unknown(lower, x), np.log(below), lower)
                upper = np.where(_unknown(upper, x), np.log1p(-below), upper)
        return lower, upper

    def cdf(self, x: Array, values: Values) -> Array:
        if "cdf" not in self.offers:
            return super().cdf(x, values)
        if len(self.components) > 1:
            terms = (
                c.weight(values) * c.part.family.cdf(x, c.part.values(values))
                for c in self.components
            )
            return as_array(sum(terms))
        tails = self.log_tails(x, values)
        return self._quadrature_cdf(x, values) if tails is None else as_array(np.exp(tails[0]))

    def _quadrature_cdf(self, x: Array, values: Values) -> Array:
        logs = quadrature.log_expectation(self.parts, x, values, cumulative=True)
        return np.where(np.isinf(x), x > 0, np.minimum(np.exp(logs), 1))

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        return np.asarray(sum(p.family.sample(rng, n, p.values(values)) for p in self.parts))


def _unknown(logs: Array, x: Array) -> Array:
    return np.asarray(np.isnan(logs) & ~np.isnan(x))


def _summed(terms: Sequence[Component]) -> Component:
    family = Convolution([term.part.family for term in terms], ())
    names = {
        inner: term.part.names[name]
        for term, part in zip(terms, family.parts, strict=True)
        for name, inner in part.names.items()
    }
    weights = tuple(name for term in terms for name in term.weights)
    share = math.prod((term.share for term in terms), start=rational(1))
    return Component(Part(family, names), weights, share)
