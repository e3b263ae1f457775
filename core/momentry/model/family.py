"""A family: moments over a domain, whatever else it exposes, and its pinned versions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy
from flint import fmpq

from momentry import limits
from momentry.algebra.extended import Exact, composed
from momentry.algebra.indices import Index
from momentry.algebra.numbers import rational, sympy_number
from momentry.algebra.polynomials import (
    Polynomial,
    from_sympy,
)
from momentry.errors import FamilyError
from momentry.model.domains import Interval, unit_interval
from momentry.model.exact_moments import ExactMoments
from momentry.model.facts import Facts
from momentry.model.labels import Levels
from momentry.model.numeric_formulas import Derivatives, Formulas
from momentry.model.parameters import Values
from momentry.model.parts import Component, Part
from momentry.model.structures import Enclosure, Structure
from momentry.model.support import Support
from momentry.model.transforms import Transforms
from momentry.numeric.ndarrays import Array

if TYPE_CHECKING:
    from momentry.model.elliptical import Elliptical


class Family(ExactMoments, Formulas, Facts, ABC):
    """A set of distributions whose moments, as a rule, are polynomials in its parameters.

    `momentry.define` builds one from a generator. A subclass gives `__repr__` (its specification),
    `domains`, `support`, and one of `derive_moment` and `derive_cumulant`; the rest is optional.
    Numeric methods take a mapping of values, whose leading axes broadcast against those of ``x``.
    """

    #: For a family in several columns, what lets the elliptical engine fit its mixtures.
    elliptical: "Elliptical | None" = None
    #: For a mixture in several columns, the restriction on its components' covariances.
    structure: Structure | None = None
    #: What other software and books call it. Asked for by one of these, it is suggested.
    aliases: tuple[str, ...] = ()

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
        if self.dim > 1 or self.size > 8 or not self.has_moments:
            return None
        name = repr(self).replace("_", r"\_")
        rows = (rf"E[X^{n}] &= {sympy.latex(self.moment(n))}" for n in (1, 2, 3))
        body = r" \\ ".join([rf"& \texttt{{{name}}}", *rows])
        return rf"$\begin{{aligned}} {body} \end{{aligned}}$"

    def __getstate__(self) -> dict[str, Any]:
        """Without what is derived on demand, as polynomials cannot be pickled."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    def __deepcopy__(self, memo: object) -> "Family":
        return self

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

    def _exact(self, name: str, value: object) -> Any:
        domain = self.domains.get(name, unit_interval)
        try:
            exact = np.vectorize(rational, otypes=[object])(np.array(value, dtype=object))
            valid = exact.shape == domain.shape and domain.contains(exact.astype(float))
            valid = valid and (not isinstance(domain, Interval) or _is_inside(exact[()], domain))
        except (ValueError, OverflowError):
            valid = False
        if not valid:
            raise FamilyError(f"{self}: {name} must be {domain}, got {value}")
        return exact[()]

    def pinned(self, pins: Values) -> "Family":
        """The family with these parameters fixed at exact values from their domains."""
        return Pinned(self, pins)

    def in_dimension(self, dim: int) -> "Family | None":
        """The version of this family for data with ``dim`` columns, if there is one."""
        return self if dim == self.dim else None

    def with_levels(self, levels: Sequence[Levels | None]) -> "Family":
        """The same family with these levels in each column that takes labels."""
        return self

    @property
    def takes_labels(self) -> bool:
        return any(support.levels for support in self.support)

    @cached_property
    def brief(self) -> str:
        """The specification for a title, without the levels of several columns."""
        if self.dim == 1 or not self.takes_labels:
            return repr(self)
        return repr(self.with_levels([Levels()] * self.dim))

    @cached_property
    def itself(self) -> Part:
        return Part(self, {name: name for name in self.names})

    def positions(self, part: Part) -> list[int]:
        """Where a part's free numbers lie in a packed vector."""
        spans = (self.slices[part.names[name]] for name in part.family.domains)
        return [i for span in spans for i in range(span.start, span.stop)]

    def weight_expression(self, component: Component) -> sympy.Expr:
        return sympy.Mul(sympy_number(component.share), *map(self.weight, component.weights))

    def exact_weight(self, component: Component) -> Polynomial:
        return from_sympy(self.weight_expression(component), self.ring)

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
    def underlying(self) -> "tuple[Family, Transforms] | None":
        """The family of the transformed columns, with the same parameters; and the transforms."""
        return None

    @property
    def unlinked(self) -> "Family":
        """The family of one row: itself, unless its parameters are coefficients of covariates."""
        return self

    @property
    def enclosure(self) -> "Enclosure | None":
        """Where parameters are tied, the families from which bounds on the count are inherited."""
        return None

    @property
    def untied(self) -> tuple[Sequence[sympy.Symbol], Sequence[sympy.Expr]] | None:
        """Under ties: free symbols, and each of its numbers as a rational function of them."""
        return None

    @property
    def swaps(self) -> tuple[Mapping[str, str], ...]:
        """Renamings that leave the distribution unchanged, and generate all relabellings."""
        return ()

    def canonical(self, values: Values) -> dict[str, Any]:
        """The relabelling of one member that results show."""
        return dict(values)


def _is_inside(value: fmpq, domain: Interval) -> bool:
    """In exact arithmetic, as rounding can bring a number onto an end or make it whole."""
    inside = all(domain.conditions([sympy_number(value)]))
    return inside and (value.denominator == 1 or not domain.whole)


class Pinned(Family):
    """``base`` with the parameters in ``pins`` fixed at exact values."""

    def __init__(self, base: Family, pins: Values, support: Support | None = None) -> None:
        self.base = base
        self.pins = {name: pins[name] for name in base.domains if name in pins}
        self.dim, self.offers, self.crossings = base.dim, base.offers, base.crossings
        self.independent, self.derived_formulas = base.independent, base.derived_formulas
        self.has_moments, self.corners = base.has_moments, base.corners
        if (kind := base.elliptical) and kind.extra and self.pins.keys() == {kind.extra}:
            self.elliptical = kind.holding(float(pins[kind.extra]))
        self.has_spread = base.has_spread
        self.edges = tuple(name for name in base.edges if name not in pins)
        self.domains = {name: domain for name, domain in base.domains.items() if name not in pins}
        self.support = (support,) if support else base.support
        self._floats = {name: np.asarray(value, dtype=float)[()] for name, value in pins.items()}
        for constraint in base.constraints:
            if constraint.xreplace(self._numbers) == sympy.false:
                raise FamilyError(f"{self}: the parameters must satisfy {constraint}")

    def __repr__(self) -> str:
        pins = ", ".join(f"{name}={written(value)}" for name, value in self.pins.items())
        base = repr(self.base)
        return f"{base[:-1]}, {pins})" if base.endswith(")") else f"{base}({pins})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.base.pinned, (self.pins,)

    @cached_property
    def identity(self) -> object:
        return self.base.identity, repr(self)

    @cached_property
    def _entries(self) -> dict[str, Any]:
        domains = self.base.domains
        return {
            entry: number
            for name, value in self.pins.items()
            for entry, number in zip(
                domains[name].entries(name),
                domains[name].pack(np.asarray(value, dtype=object)),
                strict=True,
            )
        }

    @cached_property
    def _numbers(self) -> dict[sympy.Symbol, sympy.Rational]:
        return {sympy.Symbol(entry): sympy_number(value) for entry, value in self._entries.items()}

    @cached_property
    def _images(self) -> list[Polynomial]:
        free = iter(self.ring.gens())
        return [
            self.ring.constant(self._entries[entry]) if entry in self._entries else next(free)
            for entry in self.base.ring.names()
        ]

    @property
    def constraints(self) -> tuple[sympy.Rel, ...]:
        remaining = (constraint.xreplace(self._numbers) for constraint in self.base.constraints)
        return tuple(constraint for constraint in remaining if constraint != sympy.true)

    @property
    def polynomial(self) -> bool:
        return self.base.polynomial

    @property
    def given_formulas(self) -> frozenset[str]:
        return self.base.given_formulas

    def canonical(self, values: Values) -> dict[str, Any]:
        if not self.has_angles:
            return super().canonical(values)
        found = self.base.canonical({**values, **self._floats})
        return {name: found[name] for name in values}

    def spread(self, values: Values) -> tuple[Array, Array]:
        if self.has_moments:
            return super().spread(values)
        return self.base.spread({**values, **self._floats})

    def pinned(self, pins: Values) -> Family:
        return self.base.pinned({**self.pins, **pins})

    def derive_moment(self, index: Index) -> Exact:
        return self._at_pins(self.base.general_moment(index))

    def derive_cumulant(self, index: Index) -> Exact:
        return self._at_pins(self.base.general_cumulant(index))

    def _at_pins(self, value: Exact) -> Exact:
        try:
            return composed(value, self._images, self.ring)
        except ZeroDivisionError:
            raise FamilyError(f"{self}: its moments are not finite at these values") from None

    def cgf(self, t: sympy.Symbol) -> sympy.Expr | None:
        return self.joint_cgf([t]) if self.dim == 1 else None

    def joint_cgf(self, t: Sequence[sympy.Symbol]) -> sympy.Expr | None:
        if (cgf := self.base.joint_cgf(t)) is None:
            return None
        pinned = cgf.xreplace(self._numbers)
        return None if pinned.has(sympy.nan, sympy.zoo) else pinned

    def to_scipy(self, values: Values) -> Any:
        return self.base.to_scipy({**values, **self._floats})

    @property
    def given_totals(self) -> bool:  # type: ignore[override]
        return self.base.given_totals

    def member_near(self, centres: Array, variances: Array) -> Values | None:
        return self.base.member_near(centres, variances)

    def symmetry(self, axis: int) -> tuple[Array, Array] | None:
        pinned = np.isin(self.base.entry_names, list(self._entries))
        if (both := self.base.symmetry(axis)) is None or np.any([own[pinned] for own in both]):
            return None
        return both[0][~pinned], both[1][~pinned]

    def mean_and_covariance(self, values: Values) -> tuple[Array, Array] | None:
        return self.base.mean_and_covariance({**values, **self._floats})

    def mean_and_variance(self, values: Values) -> tuple[Array, Array] | None:
        return self.base.mean_and_variance({**values, **self._floats})

    def limit(self, name: str) -> str | None:
        return self.base.limit(name) if len(self.domains) > 1 else None

    def ends(self, values: Values) -> tuple[Any, Any]:
        return self.base.ends({**values, **self._floats})

    def logpdf(self, x: Array, values: Values) -> Array:
        return self.base.logpdf(x, {**values, **self._floats})

    def logpdf_inside(self, x: Array, values: Values) -> Array:
        return self.base.logpdf_inside(x, {**values, **self._floats})

    def derivatives(self, x: Array, values: Values) -> Derivatives | None:
        if (full := self.base.derivatives(x, {**values, **self._floats})) is None:
            return None
        free = [i for i, name in enumerate(self.base.entry_names) if name not in self._entries]
        return Derivatives(
            full.value,
            [full.slopes[i] for i in free],
            lambda weights: full.curvature(weights)[..., free, :][..., free],
        )

    def log_tails(self, x: Array, values: Values) -> tuple[Array, Array] | None:
        return self.base.log_tails(x, {**values, **self._floats})

    def cdf(self, x: Array, values: Values) -> Array:
        return self.base.cdf(x, {**values, **self._floats})

    def quantile(self, q: Array, values: Values, upper: bool) -> Array | None:
        return self.base.quantile(q, {**values, **self._floats}, upper)

    def sample(self, rng: np.random.Generator, n: int, values: Values) -> Array:
        return self.base.sample(rng, n, {**values, **self._floats})


def written(value: Any) -> str:
    """An exact number or array, as a specification writes it.

    Parameters
    ----------
    value
        An exact number, or an array of them.

    Returns
    -------
    str

    Examples
    --------
    >>> written(fmpq(1, 10)), written(fmpq(1, 3)), written([fmpq(2)])
    ('0.1', '1/3', '[2]')
    """
    if not isinstance(value, fmpq):
        return f"[{', '.join(map(written, value))}]"
    decimal = value.denominator != 1 and rational(Decimal(repr(float(value)))) == value
    return repr(float(value)) if decimal else str(value)
