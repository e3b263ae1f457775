"""A family: polynomial moments over a domain, and whatever else it chooses to expose."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import sympy
from flint import fmpq

from momentry import limits
from momentry.algebra.compiled import Array, Compiled
from momentry.algebra.indices import Index, recurrence
from momentry.algebra.numbers import rational, sympy_number
from momentry.algebra.polynomials import (
    Polynomial,
    Ring,
    from_sympy,
    polynomial_ring,
    substitute,
    to_sympy,
)
from momentry.errors import FamilyError, suggestion
from momentry.model.domains import Domain, Simplex, unit_interval
from momentry.model.support import Support

if TYPE_CHECKING:
    from momentry.model.projections import Projections

Values: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Part:
    """A family inside another; ``names`` takes its parameters' names to the outer ones."""

    family: "Family"
    names: Mapping[str, str]

    def values(self, outer: Values) -> dict[str, Any]:
        return {inner: outer[name] for inner, name in self.names.items()}

    def within(self, outer: "Part") -> "Part":
        """This part of ``outer.family``, as a part of the family that holds ``outer``."""
        return Part(self.family, {inner: outer.names[name] for inner, name in self.names.items()})

    @cached_property
    def entries(self) -> tuple[str, ...]:
        """The outer names of the part's free numbers."""
        domains = self.family.domains.items()
        return tuple(entry for name, d in domains for entry in d.entries(self.names[name]))

    def polynomial(self, inner: Polynomial, ring: Ring) -> Polynomial:
        images = [ring.gen(ring.variable_to_index(entry)) for entry in self.entries]
        return substitute(inner, images, ring)

    def expression(self, inner: sympy.Basic) -> sympy.Basic:
        outer = map(sympy.Symbol, self.entries)
        return inner.xreplace(dict(zip(self.family.parameters, outer, strict=True)))


@dataclass(frozen=True)
class Component:
    """One term of a weighted sum of distributions. Its weight is share·Π weights."""

    part: Part
    weights: tuple[str, ...] = ()
    share: fmpq = fmpq(1)  # noqa: RUF009 (an immutable number)

    def within(self, outer: Part) -> "Component":
        weights = tuple(outer.names[name] for name in self.weights)
        return Component(self.part.within(outer), weights, self.share)

    def weight(self, values: Values) -> Any:
        weight = float(self.share)
        for name in self.weights:
            weight = weight * values[name]
        return weight


@dataclass(frozen=True)
class Crossings:
    """A cited fact: how often a linear combination of members can change sign.

    ``changes(m)`` bounds the sign changes of any combination of m measures of this ``kind``, or is
    None where no bound is known. Without ``changes``, the measures are single atoms. With a
    ``kernel``, the fact is about mixing measures: each member is the named kernel mixed over one,
    and its first n moments determine that measure's first n. In several dimensions the fact is
    about the members' projections on any line.
    """

    kind: str
    source: str
    changes: Callable[[int], int | None] | None = None
    kernel: str | None = None


class Family(ABC):
    """A set of distributions whose moments are polynomials in its parameters.

    `momentry.define` builds one from a generator. A subclass gives `__repr__` (its specification),
    `domains`, `support`, and one of `derive_moment` and `derive_cumulant`; the rest is optional.
    Numeric methods take a mapping of values, whose leading axes broadcast against those of ``x``.
    """

    dim: int = 1
    domains: Mapping[str, Domain]
    support: tuple[Support, ...]
    simplexes: tuple[Simplex, ...] = ()
    #: Which of "logpdf", "cdf" and "sample" work.
    offers: frozenset[str] = frozenset()
    crossings: tuple[Crossings, ...] = ()
    #: A source for the fact that distinct members are linearly independent, if they are.
    independent: str | None = None
    projections: "Projections | None" = None

    @abstractmethod
    def __repr__(self) -> str: ...

    @cached_property
    def identity(self) -> object:
        """What makes two families equal."""
        return type(self), repr(self)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Family) and self.identity == other.identity)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self.identity)

    def _repr_latex_(self) -> str | None:
        """In a notebook, a small family shows its first moments."""
        if self.dim > 1 or self.size > 8:
            return None
        name = repr(self).replace("_", r"\_")
        rows = (rf"E[X^{n}] &= {sympy.latex(self.moment(n))}" for n in (1, 2, 3))
        body = r" \\ ".join([rf"& \texttt{{{name}}}", *rows])
        return rf"$\begin{{aligned}} {body} \end{{aligned}}$"

    def __deepcopy__(self, memo: object) -> "Family":
        return self

    # Parameters

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The keys of a full set of values: the free parameters, and weights that take the rest."""
        weights = [name for simplex in self.simplexes for name in (*simplex.free, simplex.rest)]
        return tuple(dict.fromkeys([*weights, *self.domains]))

    @cached_property
    def size(self) -> int:
        """The number of free numbers."""
        return sum(domain.size for domain in self.domains.values())

    @cached_property
    def ring(self) -> Ring:
        return polynomial_ring(self.itself.entries)

    @cached_property
    def parameters(self) -> tuple[sympy.Symbol, ...]:
        """The free parameters; a vector or a matrix gives one symbol for each entry."""
        return tuple(map(sympy.Symbol, self.itself.entries))

    @cached_property
    def itself(self) -> Part:
        return Part(self, {name: name for name in self.names})

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Where each free parameter lies in a packed vector."""
        ends = np.cumsum([0, *(domain.size for domain in self.domains.values())]).tolist()
        return {name: slice(*ends[i : i + 2]) for i, name in enumerate(self.domains)}

    @property
    def constraints(self) -> tuple[sympy.Rel, ...]:
        """Polynomial inequalities that tie parameters together."""
        return ()

    @cached_property
    def conditions(self) -> tuple[sympy.Rel, ...]:
        """Every inequality that valid parameters satisfy."""
        own = (d.conditions(self.parameters[self.slices[n]]) for n, d in self.domains.items())
        rests = (self.weight(simplex.rest) >= 0 for simplex in self.simplexes if simplex.free)
        return (*(c for conditions in own for c in conditions), *rests, *self.constraints)

    def weight(self, name: str) -> sympy.Expr:
        """A weight, in the free parameters."""
        for simplex in self.simplexes:
            if simplex.rest == name:
                return sympy_number(simplex.total) - sum(map(sympy.Symbol, simplex.free))
        return sympy.Symbol(name)

    def positions(self, part: Part) -> list[int]:
        """Where a part's free numbers lie in a packed vector."""
        spans = (self.slices[part.names[name]] for name in part.family.domains)
        return [i for span in spans for i in range(span.start, span.stop)]

    @cached_property
    def entry_domains(self) -> tuple[Domain, ...]:
        """The domain that each free number belongs to."""
        return tuple(domain for domain in self.domains.values() for _ in range(domain.size))

    def pack(self, values: Values) -> Array:
        """The free numbers, along a last axis."""
        blocks = [domain.pack(np.asarray(values[name])) for name, domain in self.domains.items()]
        leading = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
        blocks = [np.broadcast_to(block, (*leading, block.shape[-1])) for block in blocks]
        return np.concatenate(blocks, axis=-1) if blocks else np.empty(0)

    def unpack(self, point: Array) -> dict[str, Any]:
        values = {name: d.unpack(point[..., self.slices[name]]) for name, d in self.domains.items()}
        for simplex in self.simplexes:
            total = np.full(point.shape[:-1], float(simplex.total))
            values[simplex.rest] = total - sum(values[name] for name in simplex.free)
        return {name: values[name] for name in self.names}

    def __call__(self, /, **settings: object) -> "Family":
        """Pin parameters, as in ``gaussian(mean=0)``, or choose a dimension with ``dim=``."""
        if "dim" in settings and "dim" not in self.names:
            dim = limits.whole_number("dim", settings.pop("dim"), 1, limits.DIMENSION)
            if (family := self.in_dimension(dim)) is None:
                raise FamilyError(f"{self} has no version with dim={dim}")
            return family(**settings)
        for name in settings:
            self.require(name)
        pins = {name: self._exact(name, settings[name]) for name in self.names if name in settings}
        return self.pinned(pins) if pins else self

    def require(self, name: str) -> None:
        if name not in self.names:
            raise FamilyError(f"{self} has no parameter {name!r}; {suggestion(name, self.names)}")

    def _exact(self, name: str, value: object) -> Any:
        domain = self.domains.get(name, unit_interval)
        try:
            exact = np.vectorize(rational, otypes=[object])(np.array(value, dtype=object))
            valid = exact.shape == domain.shape and domain.contains(exact.astype(float))
        except (ValueError, OverflowError):
            valid = False
        if not valid:
            raise FamilyError(f"{self}: {name} must be {domain}, got {value}")
        return exact[()]

    def pinned(self, pins: Values) -> "Family":
        """The family with these parameters fixed at exact values from their domains."""
        from momentry.model.pinned import Pinned

        return Pinned(self, pins)

    def in_dimension(self, dim: int) -> "Family | None":
        """The version of this family for data with ``dim`` columns, if there is one."""
        return self if dim == self.dim else None

    # Moments

    def moment(self, order: int | Sequence[int]) -> sympy.Expr:
        """E[X^order], as a polynomial in the parameters; a multivariate order is a tuple."""
        return to_sympy(self.exact_moment(self._index(order)), self.parameters)

    def cumulant(self, order: int | Sequence[int]) -> sympy.Expr:
        return to_sympy(self.exact_cumulant(self._index(order)), self.parameters)

    def _index(self, order: int | Sequence[int]) -> Index:
        orders = tuple(order) if isinstance(order, Sequence | np.ndarray) else (order,)
        if len(orders) != self.dim:
            raise FamilyError(f"{self} needs an order for each of its {self.dim} coordinates")
        index = tuple(limits.whole_number("the order", n, 0, limits.ORDER) for n in orders)
        limits.whole_number("the order", sum(index), 0, limits.ORDER)
        return index

    @cached_property
    def _moments(self) -> dict[Index, Polynomial]:
        return {(0,) * self.dim: self.ring.constant(1)}

    @cached_property
    def _cumulants(self) -> dict[Index, Polynomial]:
        return {(0,) * self.dim: self.ring.constant(0)}

    def exact_moment(self, index: Index) -> Polynomial:
        if index not in self._moments:
            self._moments[index] = self.derive_moment(index)
        return self._moments[index]

    def exact_cumulant(self, index: Index) -> Polynomial:
        if index not in self._cumulants:
            self._cumulants[index] = self.derive_cumulant(index)
        return self._cumulants[index]

    def derive_moment(self, index: Index) -> Polynomial:
        return self._recurrence(index) + self.exact_cumulant(index)

    def derive_cumulant(self, index: Index) -> Polynomial:
        return self.exact_moment(index) - self._recurrence(index)

    def _recurrence(self, index: Index) -> Polynomial:
        """M_index − κ_index, from lower orders."""
        total = self.ring.constant(0)
        # Lowest moments first, so that the recursion stays shallow.
        for part, rest, coefficient in reversed(list(recurrence(index))):
            if part != index and not (cumulant := self.exact_cumulant(part)).is_zero():
                total += coefficient * cumulant * self.exact_moment(rest)
        return total

    def weight_expression(self, component: Component) -> sympy.Expr:
        return sympy.Mul(sympy_number(component.share), *map(self.weight, component.weights))

    def exact_weight(self, component: Component) -> Polynomial:
        return from_sympy(self.weight_expression(component), self.ring)

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        """A univariate family's cumulant generating function in closed form, if it is known."""
        return None

    # Structure

    @cached_property
    def components(self) -> tuple[Component, ...]:
        """The family as a weighted sum of families that are not such sums."""
        return (Component(self.itself),)

    @cached_property
    def factors(self) -> tuple[Part, ...]:
        """Independent blocks of consecutive coordinates."""
        return (self.itself,)

    @property
    def separable(self) -> bool:
        """Whether the family is a product of factors that share no parameter."""
        names = [name for factor in self.factors for name in factor.names.values()]
        return self.factors[0].family is not self and len(names) == len(set(names))

    @property
    def preimage(self) -> "tuple[Family, Array, Array] | None":
        """(base, A, b) where this is the density of A·X + b, for X from base and A invertible."""
        return None

    @property
    def swaps(self) -> tuple[Mapping[str, str], ...]:
        """Renamings that leave the distribution unchanged, and generate all relabellings."""
        return ()

    def canonical(self, values: Values) -> dict[str, Any]:
        """The relabelling of one member that results show."""
        return dict(values)

    def radius_bound(self, values: Values) -> float | None:
        """A lower bound in closed form on the radius of identifiability, if one is known."""
        return None

    def to_scipy(self, values: Values) -> Any:
        """The same member, as a frozen distribution of scipy.stats."""
        raise FamilyError(
            f"{self} has no counterpart in scipy.stats; for a mixture, convert its components"
        )

    def limit(self, name: str) -> str | None:
        """What the family tends to as this parameter grows without bound, in a few words."""
        return None

    # Numbers

    @cached_property
    def _spread(self) -> Compiled:
        axes = np.eye(self.dim, dtype=int)
        return Compiled(
            [self.exact_cumulant(tuple(i)) for i in [*axes.tolist(), *(2 * axes).tolist()]]
        )

    def spread(self, values: Values) -> tuple[Array, Array]:
        """The mean and the variance of each coordinate, along a last axis."""
        both = self._spread(self.pack(values))
        return both[..., : self.dim], both[..., self.dim :]

    def ends(self, values: Values) -> tuple[Any, Any]:
        """The ends of one univariate member's support."""
        return self.support[0].ends

    def logpdf(self, x: Array, values: Values) -> Array:
        """The log of the mass on an atom, and of the density elsewhere."""
        raise FamilyError(f"{self} has no density")

    def cdf(self, x: Array, values: Values) -> Array:
        raise FamilyError(f"{self} has no distribution function")

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        raise FamilyError(f"{self} has no sampler")


def written(value: Any) -> str:
    """An exact number or array, as a specification writes it.

    >>> written(fmpq(1, 10)), written(fmpq(1, 3)), written([fmpq(2)])
    ('0.1', '1/3', '[2]')
    """
    if not isinstance(value, fmpq):
        return f"[{', '.join(map(written, value))}]"
    decimal = value.denominator != 1 and rational(float(value)) == value
    return repr(float(value)) if decimal else str(value)
