"""The parameters of a family: their names, domains and packing."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import sympy

from momentry.algebra.numbers import sympy_number
from momentry.algebra.polynomials import (
    Ring,
    polynomial_ring,
)
from momentry.errors import FamilyError, suggestion
from momentry.model.domains import Domain, Simplex
from momentry.numeric.jets import as_array
from momentry.numeric.ndarrays import Array

Values: TypeAlias = Mapping[str, Any]


class Parameters:
    """The part of `Family` that knows its parameters."""

    domains: Mapping[str, Domain]
    simplexes: tuple[Simplex, ...] = ()
    #: How many equations tie the free numbers together, as a covariance structure does.
    ties: int = 0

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
    def entry_names(self) -> tuple[str, ...]:
        """The names of the free numbers; a vector or a matrix has one for each entry."""
        return tuple(entry for name, d in self.domains.items() for entry in d.entries(name))

    @cached_property
    def ring(self) -> Ring:
        return polynomial_ring(self.entry_names)

    @cached_property
    def parameters(self) -> tuple[sympy.Symbol, ...]:
        """The free parameters; a vector or a matrix gives one symbol for each entry."""
        return tuple(map(sympy.Symbol, self.entry_names))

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

    @cached_property
    def entry_domains(self) -> tuple[Domain, ...]:
        """The domain that each free number belongs to."""
        return tuple(domain for domain in self.domains.values() for _ in range(domain.size))

    def pack(self, values: Values) -> Array:
        """The free numbers, along a last axis."""
        if len(self.domains) == self.size and all(
            isinstance(values[n], float) for n in self.domains
        ):
            return np.array([values[name] for name in self.domains])
        blocks = [domain.pack(as_array(values[name])) for name, domain in self.domains.items()]
        leading = np.broadcast_shapes(*(block.shape[:-1] for block in blocks))
        blocks = [np.broadcast_to(block, (*leading, block.shape[-1])) for block in blocks]
        return np.concatenate(blocks, axis=-1) if blocks else np.empty(0)

    def unpack(self, point: Array) -> dict[str, Any]:
        values = {name: d.unpack(point[..., self.slices[name]]) for name, d in self.domains.items()}
        for simplex in self.simplexes:
            total = np.full(point.shape[:-1], float(simplex.total))
            values[simplex.rest] = total - sum(values[name] for name in simplex.free)
        return {name: values[name] for name in self.names}

    def require_untied(self, purpose: str) -> None:
        """Refuse work that would take the free numbers for independent ones."""
        if self.ties:
            raise FamilyError(
                f"{purpose} needs parameters that vary freely, and a structure ties those of "
                f"{self}. Leave the structure out, or use shared= or a mixture of products"
            )

    def require_ties(self, values: Values) -> None:
        """Refuse values that break the equations that tie them."""

    def meant_by(self, name: str, among: Sequence[str], purpose: str) -> list[str]:
        """Those of some parameters that a name stands for: ``rate`` is ``rate_1`` too."""
        if name in among:
            return [name]
        if meant := [own for own in among if re.fullmatch(rf"{re.escape(name)}(_\d+)*", own)]:
            return meant
        stems = dict.fromkeys(re.sub(r"(_\d+)+$", "", own) for own in among)
        raise FamilyError(
            f"{self} has no free parameter {name!r} {purpose}; {suggestion(name, stems)}"
        )

    def require(self, name: str) -> None:
        if name not in self.names:
            raise FamilyError(f"{self} has no parameter {name!r}; {suggestion(name, self.names)}")
