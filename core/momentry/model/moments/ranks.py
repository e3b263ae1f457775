"""Which moments a fit can use, and how many parameters they tell apart.

The Jacobian is evaluated at a random point modulo a prime, from each leaf's own moments. Its rank
there is the generic one, but for a chance below one in a million. That serves a fit, and is no
proof.
"""

import random
from collections.abc import Mapping
from functools import cache, lru_cache
from math import comb

import numpy as np
import sympy
from flint import fmpq, nmod_mat

from momentry import limits
from momentry.algebra.extended import Exact, Extended, is_root
from momentry.algebra.indices import Index, of_order
from momentry.algebra.polynomials import from_sympy
from momentry.model.family import Family
from momentry.model.leaves import has_own_weights, kinds
from momentry.model.parts import Part
from momentry.numeric.compiled import with_gradients
from momentry.numeric.ndarrays import Array

_PRIME = 2**31 - 1
#: Of an order with more moments than this, and than three for each parameter, some are drawn.
_ALL_UP_TO = 400
#: So many orders in a row that add nothing end the search, in one dimension and in several.
_PLATEAU, _PLATEAU_IN_SEVERAL = 6, 2


def _residue(number: fmpq) -> int:
    return int(number.numerator) * pow(int(number.denominator), -1, _PRIME) % _PRIME


def _argument(extra: sympy.Expr, function: Extended, point: list[fmpq]) -> str:
    """What tells a logarithm or a root from every other one, at a point."""
    return f"{from_sympy(extra.args[0], function.ring)(*point)}{'√' * is_root(extra)}"


def _at(function: Exact, point: list[fmpq]) -> int:
    """The residue at a point, with a random value that is always the same for each constant."""
    if not isinstance(function, Extended):
        return _residue(function(*point))
    seeds = (x if x.is_number else _argument(x, function, point) for x in function.extras)
    extras = (random.Random(str(seed)).randrange(1, _PRIME) for seed in seeds)
    full = [*point, *map(fmpq, extras)]
    return _residue(function.value.numerator(*full) / function.value.denominator(*full))


class _Residues:
    """Moments modulo the prime: one row for each index, with the value and then the gradient."""

    def __init__(self, family: Family) -> None:
        self.family, rng = family, random.Random(0)
        self.point = [rng.randrange(1, _PRIME) for _ in range(family.size)]
        self.leaf = cache(self._leaf)

    def _leaf(self, family: Family, places: tuple[int, ...], index: Index) -> list[int]:
        point = [fmpq(self.point[j]) for j in places]
        return [_at(function, point) for function in with_gradients([family.general_moment(index)])]

    def _constant(self, value: int, slopes: Mapping[int, int]) -> Array:
        row = np.zeros((1, 1 + self.family.size), dtype=np.int64)
        row[0, [0, *(1 + j for j in slopes)]] = [value % _PRIME, *slopes.values()]
        return row

    def _weight(self, name: str) -> Array:
        for simplex in self.family.simplexes:
            places = [self.family.slices[free].start for free in simplex.free]
            if name == simplex.rest:
                rest = _residue(simplex.total) - sum(self.point[j] for j in places)
                return self._constant(rest, dict.fromkeys(places, _PRIME - 1))
        j = self.family.slices[name].start
        return self._constant(self.point[j], {j: 1})

    def __call__(self, part: Part, indices: Array) -> Array:
        own = part.family
        total = np.zeros((len(indices), 1 + self.family.size), dtype=np.int64)
        if len(own.components) > 1:
            for component in (c.within(part) for c in own.components):
                weight = self._constant(_residue(component.share), {})
                for name in component.weights:
                    weight = _product(weight, self._weight(name))
                total += _product(weight, self(component.part, indices))
            return total % _PRIME
        if own.factors[0].family is own:
            places = tuple(self.family.positions(part))
            rows = [self.leaf(own, places, index) for index in map(tuple, indices.tolist())]
            total[:, [0, *(1 + j for j in places)]] = rows
            return total
        total[:, 0], start = 1, 0
        for factor in own.factors:
            parts = indices[:, start : (start := start + factor.family.dim)]
            if (used := parts.any(axis=1)).any():
                total[used] = _product(total[used], self(factor.within(part), parts[used]))
        return total


def _product(a: Array, b: Array) -> Array:
    result = a[:, :1] * b % _PRIME
    result[:, 1:] += a[:, 1:] * b[:, :1] % _PRIME
    return np.asarray(result % _PRIME)


def _candidates(family: Family, order: int, rng: random.Random) -> list[Index]:
    most = max(_ALL_UP_TO, 3 * family.size)
    if comb(family.dim + order - 1, order) <= most:
        return list(of_order(family.dim, order))
    axes = (rng.choices(range(family.dim), k=order) for _ in range(most))
    drawn = {tuple(np.bincount(some, minlength=family.dim).tolist()) for some in axes}
    powers = map(tuple, (order * np.eye(family.dim, dtype=int)).tolist())
    return sorted(drawn.union(powers), reverse=True)


@lru_cache(maxsize=256)
def informative_moments(family: Family) -> tuple[Index, ...]:
    """The moments, lowest first, whose gradients are independent.

    There is one for each parameter where those are locally identifiable.

    >>> import momentry as mt
    >>> informative_moments(mt.family("mixture(gaussian(mean=0), k=2)"))
    ((2,), (4,), (6,))
    """
    if not family.has_moments:
        return ()
    residues, rng = _Residues(family), random.Random(0)
    chosen: list[Index] = []
    rows = np.zeros((0, family.size), dtype=np.int64)
    patience = _PLATEAU if family.dim == 1 else _PLATEAU_IN_SEVERAL
    for order in range(1, limits.ORDER + 1):
        if len(chosen) == family.size or order > patience + (sum(chosen[-1]) if chosen else 0):
            break
        new = _candidates(family, order, rng)
        rows = np.vstack([rows, residues(family.itself, np.array(new))[:, 1:]])
        echelon, rank = nmod_mat(*rows.T.shape, rows.T.ravel().tolist(), _PRIME).rref()
        pivots = [-1]
        for i in range(rank):
            pivots.append(next(j for j in range(pivots[-1] + 1, len(rows)) if int(echelon[i, j])))
        chosen, rows = [(chosen + new)[j] for j in pivots[1:]], rows[pivots[1:]]
    return tuple(chosen)


@lru_cache(maxsize=256)
def distinguishable(family: Family) -> int:
    """How many combinations of the parameters the distribution depends on.

    Without moments all are taken to count, and a fit shows where it is flat.
    """
    if not family.has_moments:
        return distinguishable(family.underlying[0]) if family.underlying else family.size
    kind, *others = kinds(family)
    if not others and kind.family.independent and has_own_weights(family):
        # Distinct members are linearly independent, so the mixture tells its components apart.
        entries = np.concatenate([leaves.entries[:, 0] for leaves in kind.leaves], axis=1)
        if (entries[0] != entries[1]).any() and distinguishable(kind.family) == kind.family.size:
            return family.size
    return len(informative_moments(family))


def order_needed(family: Family) -> int:
    """The highest order in the moment equations."""
    return max(map(sum, informative_moments(family)), default=1)
