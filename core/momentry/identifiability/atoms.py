"""The points that carry every member's mass, in exact numbers, read from the generator.

A family's ``support`` is in floating point and is only declared, so no proof rests on it.
"""

from collections.abc import Iterator
from itertools import product
from math import ceil, floor, isfinite, prod

import sympy
from flint import fmpq, fmpq_poly

from momentry.algebra.numbers import rational
from momentry.identifiability.structure import T, kinds_of
from momentry.model.domains import Interval
from momentry.model.family import Family

Atoms = frozenset[fmpq]

#: Sets of atoms, and choices of whole parameters, are listed up to these sizes.
_MOST_ATOMS = 2_000
_MOST_CHOICES = 200
#: The moments are asked about a declared support of at most so many points.
_MOST_DECLARED = 30


def _added(a: Atoms, b: Atoms) -> Atoms:
    if len(sums := frozenset(x + y for x in a for y in b)) > _MOST_ATOMS:
        raise ValueError("too many atoms")
    return sums


def _rates(node: sympy.Expr) -> Atoms:
    """A set that holds each b of Σ c·e^(b·t), or `ValueError` if it is not such a sum."""
    zero = frozenset([fmpq(0)])
    if not node.has(T):
        return zero
    if node.is_Add:
        return frozenset().union(*map(_rates, node.args))
    if isinstance(node, sympy.cosh | sympy.sinh):
        return _rates(sympy.exp(node.args[0])) | _rates(sympy.exp(-node.args[0]))
    if isinstance(node, sympy.exp) and (rate := node.args[0].diff(T)).is_Rational:
        return frozenset([rational(rate)])
    if node.is_Mul:
        factors = list(map(_rates, node.args))
    elif node.is_Pow and node.exp.is_Integer and 0 < node.exp <= _MOST_ATOMS:
        factors = [_rates(node.base)] * int(node.exp)
    else:
        raise ValueError(f"{node} is not a sum of exponentials")
    for factor in factors:
        zero = _added(zero, factor)
    return zero


def whole_ranges(family: Family) -> dict[sympy.Symbol, list[int]]:
    """The values of each whole parameter that has few."""
    return {
        x: [j for j in range(ceil(d.low), floor(d.high) + 1) if d.contains(float(j))]
        for x, d in zip(family.parameters, family.entry_domains, strict=True)
        if isinstance(d, Interval) and d.whole and isfinite(d.high - d.low)
        if d.high - d.low <= _MOST_CHOICES
    }


def whole_choices(family: Family) -> Iterator[dict[sympy.Symbol, sympy.Integer]]:
    """Every value of the bounded whole parameters, or `ValueError` if they are too many."""
    ranges = whole_ranges(family)
    if prod(map(len, ranges.values())) > _MOST_CHOICES:
        raise ValueError("too many whole values")
    for values in product(*ranges.values()):
        yield dict(zip(ranges, map(sympy.Integer, values), strict=True))


def margins(family: Family) -> list[set[Family]] | None:
    """For each coordinate, the families that it is a mixture of, if all have closed forms."""
    found: list[set[Family]] = [set() for _ in range(family.dim)]
    for kind in kinds_of(family):
        if len(kind.factors) != family.dim:
            return None
        for margin, factor in zip(found, kind.factors, strict=True):
            margin.update(kinds_of(factor.family))
    return found if all(k.cgf(T) is not None for margin in found for k in margin) else None


def atoms_of(kinds: set[Family]) -> Atoms | None:
    """Where the generating functions are sums of exponentials with fixed rates: those rates."""
    found: Atoms = frozenset()
    try:
        for kind in kinds:
            cgf = sympy.sympify(kind.cgf(T))
            for choice in whole_choices(kind):
                terms = sympy.Add.make_args(sympy.expand_mul(cgf.xreplace(choice), deep=False))
                mgf = sympy.Mul(*map(sympy.exp, terms))
                if mgf.has(sympy.nan, sympy.zoo):
                    return None
                found |= _rates(mgf)
    except ValueError:
        return None
    return found or None


def declared_points(family: Family, axis: int, most: int) -> Atoms | None:
    """Those of the declared support, unchecked, if it has at most so many."""
    support = family.support[axis]
    if not 0 < (support.size or 0) <= most or not all(map(isfinite, support.ends)):
        return None
    return frozenset(rational(float(f"{x:.15g}")) for x in support.atoms(*support.ends))


def declared_atoms(family: Family, axis: int) -> Atoms | None:
    """The declared points, if the square of the polynomial that vanishes on them has mean 0.

    A distribution with that mean has no mass elsewhere. Only finitely many moments are read, so
    this assumes that the later ones are a distribution's too.
    """
    if (points := declared_points(family, axis, _MOST_DECLARED)) is None:
        return None
    square = prod((fmpq_poly([-x, 1]) for x in points), start=fmpq_poly([1])) ** 2
    terms = (
        c * family.general_moment(tuple(n * (j == axis) for j in range(family.dim)))
        for n, c in enumerate(square.coeffs())
    )
    return points if sum(terms, family.ring.constant(0)).is_zero() else None
