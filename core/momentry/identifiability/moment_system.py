"""Chosen moments as functions of complex parameters: in floating point, and in balls."""

import random
from collections.abc import Sequence
from functools import cached_property
from math import prod
from operator import getitem

import numpy as np
from flint import acb, acb_mat, ctx, fmpq

from momentry.algebra.constants import ball
from momentry.algebra.extended import Exact, common, exact
from momentry.algebra.indices import Index
from momentry.algebra.polynomials import polynomial_ring
from momentry.identifiability.structure import kinds_of
from momentry.model.family import Family
from momentry.numeric.compiled import Compiled, with_gradients
from momentry.numeric.ndarrays import Array

#: The precision of a ball, and that for a rank, whose elimination loses more.
BITS, _RANK_BITS = 192, 2000


class _Functions:
    """Rational functions with their gradients, in a last axis that has the value first."""

    def __init__(self, functions: Sequence[Exact]) -> None:
        self._all = with_gradients(functions)
        self._shape = len(functions), len(self._all) // len(functions)
        self._compiled = Compiled(self._all)
        self._tables: dict[int, acb_mat] = {}

    def __call__(self, points: Array) -> Array:
        return self._compiled(points).reshape(*points.shape[:-1], *self._shape)

    @cached_property
    def _sides(self) -> tuple[tuple[object, ...], list[dict[Index, fmpq]], list[Index]]:
        """The constants; each numerator, and the denominators unless all are 1; the monomials."""
        extras, quotients = common(self._all)
        sides = [q.numerator for q in quotients]
        if not all(q.denominator.is_one() for q in quotients):
            sides += [q.denominator for q in quotients]
        terms: list[dict[Index, fmpq]] = [
            {tuple(map(int, e)): c for e, c in side.terms()} for side in sides
        ]
        constant = (0,) * sides[0].context().nvars()
        return extras, terms, sorted({constant}.union(*terms))

    def enclosed(self, point: Sequence[acb]) -> Array:
        """An array of balls that hold them on a box."""
        (extras, terms, monomials), count = self._sides, len(self._all)
        if ctx.prec not in self._tables:
            self._tables[ctx.prec] = acb_mat(
                [[side.get(m, 0) for side in terms] for m in monomials]
            )
        powers = [[acb(1), x] for x in (*point, *(acb(ball(x)) for x in extras))]
        for table, most in zip(powers, map(max, zip(*monomials, strict=True)), strict=True):
            while len(table) <= most:
                table.append(table[-1] * table[1])
        row = acb_mat([[prod(map(getitem, powers, m), start=acb(1)) for m in monomials]])
        values = np.array((row * self._tables[ctx.prec]).entries(), dtype=object)
        return (values[:count] / values[count:] if len(values) > count else values).reshape(
            self._shape
        )


class MomentSystem:
    """x ↦ the moments with these indices. Where a structure ties the parameters, x unties them."""

    def __init__(self, family: Family, indices: Sequence[Index]) -> None:
        self.family, self.indices, self.size = family, tuple(indices), family.size - family.ties
        own = {k: _Functions(list(map(k.general_moment, indices))) for k in kinds_of(family)}
        self._parts = [(own[c.part.family], family.positions(c.part)) for c in family.components]
        self._weights = _Functions(list(map(family.exact_weight, family.components)))
        self._untying = None
        if family.ties:
            if (untied := family.untied) is None:
                family.require_untied("a moment variety")
            assert untied
            ring = polynomial_ring(map(str, untied[0]))
            self._untying = _Functions([exact(entry, ring) for entry in untied[1]])

    def parameters(self, x: Array) -> Array:
        """The family's own, at points in floats."""
        return self._untying(x)[..., 0] if self._untying else x

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """Shapes (lanes, moments) and (lanes, moments, unknowns)."""
        theta = self.parameters(x)
        found = [functions(theta[:, places]) for functions, places in self._parts]
        values, jacobians = self._mixed(self._weights(theta), found)
        return values, jacobians @ self._untying(x)[..., 1:] if self._untying else jacobians

    def enclosed(self, x: Sequence[acb]) -> tuple[Array, Array, Array]:
        """Balls that hold the moments, their Jacobian and the family's parameters, on a box."""
        untied = self._untying.enclosed(x) if self._untying else None
        theta = np.array(x, dtype=object) if untied is None else untied[:, 0]
        found = [functions.enclosed(list(theta[places])) for functions, places in self._parts]
        values, jacobian = self._mixed(self._weights.enclosed(list(theta)), found)
        return values, jacobian if untied is None else jacobian @ untied[:, 1:], theta

    def _mixed(self, weights: Array, found: list[Array]) -> tuple[Array, Array]:
        """By the product rule, for floats in lanes and for balls alike."""
        total = np.stack([own[..., 0] for own in found], axis=-1) @ weights
        for j, (own, (_, places)) in enumerate(zip(found, self._parts, strict=True)):
            for i, place in enumerate(places, start=1):
                total[..., 1 + place] += own[..., i] * weights[..., j, :1]
        return total[..., 0], total[..., 1:]

    def independent(self) -> list[Index]:
        """The first moments whose gradients are surely independent at one random point."""
        rng, chosen = random.Random(0), []
        pivots: list[tuple[int, Array]] = []
        with ctx.workprec(_RANK_BITS):
            point = [acb(rng.uniform(0.5, 1.5), rng.uniform(-1, 1)) for _ in range(self.size)]
            for index, row in zip(self.indices, self.enclosed(point)[1], strict=True):
                for j, pivot in pivots if len(pivots) < self.size else ():
                    row = row - pivot * row[j]
                sure = [j for j, x in enumerate(row) if abs(x) > 0]
                if sure and len(pivots) < self.size:
                    j = max(sure, key=lambda j: abs(row[j]).mid())
                    pivots.append((j, row / row[j]))
                    chosen.append(index)
        return chosen
