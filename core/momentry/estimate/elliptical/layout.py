"""Which families the elliptical engine fits, and where their parameters lie in its mixtures.

One model can be spelt in several ways: ``structure=EEE`` or ``shared=covariance``, and
``structure=VVI`` or a mixture of products. All come to one `Layout`, and so to one fit.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from momentry.estimate.elliptical.structured_steps import Mixture
from momentry.estimate.elliptical.weighted_steps import HeavyTails, extra_of, heaviness_of
from momentry.model.elliptical import Elliptical
from momentry.model.entries import as_numbers, by_name, number_count
from momentry.model.family import Family
from momentry.model.leaves import Leaves, all_leaves, has_own_weights, kinds
from momentry.model.parameters import Values
from momentry.model.structures import Structure
from momentry.numeric.ndarrays import Array


@dataclass(frozen=True, eq=False)
class Layout:
    family: Family
    kind: Elliptical
    structure: Structure
    tails: HeavyTails | None = None

    @property
    def k(self) -> int:
        return len(self.family.components)

    @property
    def size(self) -> int:
        """The number of free parameters."""
        extras = len(self.tails.ties(self.k)) if self.tails else 0
        return self.structure.free_parameters(self.k, self.family.dim) + extras

    @cached_property
    def numbers(self) -> Array:
        """For each entry of a mixture's `table`, its position among the fit's numbers, or −1."""
        family, k, (leaves,) = self.family, self.k, all_leaves(self.family)
        means, spreads, extras = _entries(leaves, self.kind)
        if leaves.family.dim > 1:
            spreads = leaves.family.domains[self.kind.scatter].unpack(1.0 * spreads)
            spreads = (
                spreads.diagonal(0, 1, 2) if self.structure.aligned else spreads.reshape(k, -1)
            )
        weights = [*range(k - 1), family.size if family.simplexes else -1]
        return np.column_stack([weights, means, spreads, extras]).astype(int)

    @cached_property
    def entries(self) -> Array:
        """For each of the fit's numbers, an entry of a mixture's flat `table` that is it, or −1."""
        found = np.full(number_count(self.family) + 1, -1)
        found[self.numbers.ravel()] = np.arange(self.numbers.size)
        return found[:-1]

    @cached_property
    def _entries_by_name(self) -> dict[str, Array]:
        named = by_name(self.family, 1.0 * self.entries)
        return {name: np.asarray(own, dtype=int) for name, own in named.items()}

    def parameters(self, mixture: Mixture) -> dict[str, Any]:
        table, places = np.append(mixture.with_extras(extra_of).table, 0), self._entries_by_name
        return {name: table[own] if own.ndim else float(table[own]) for name, own in places.items()}

    def mixture(self, values: Values) -> Mixture:
        """The inverse of `parameters`."""
        table = np.append(as_numbers(self.family, values), 1)[self.numbers]
        if self.kind.held is not None:
            table[:, -1] = self.kind.held
        return Mixture.of_table(self.structure, table, self.family.dim).with_extras(heaviness_of)


def _entries(leaves: Leaves, kind: Elliptical) -> tuple[Array, Array, Array]:
    """For each component, where its location, scatter and extra lie among the free numbers."""
    entries, leaf = leaves.entries, leaves.family
    names = (kind.location, kind.scatter) if leaf.dim > 1 else leaf.names
    means, spreads = (entries[..., leaf.slices[name]].reshape(len(entries), -1) for name in names)
    if kind.extra in leaf.slices:
        return means, spreads, entries[:, 0, leaf.slices[kind.extra]]
    return means, spreads, np.full((len(entries), int(kind.extra is not None)), -1)


@lru_cache(maxsize=256)
def layout_for(family: Family) -> Layout | None:
    """For components of one family with free weights, locations and scatters."""
    (kind, *others), k, dim = kinds(family), len(family.components), family.dim
    leaves, *more = kind.leaves
    if others or more or dim == 1 or not (k == 1 or has_own_weights(family)):
        return None
    leaf = leaves.family
    by_column = leaf.dim == 1 and leaf.size == 2
    wide = leaf.in_dimension(dim) if by_column or leaf.dim == dim else None
    if wide is None or (elliptical := wide.elliptical) is None:
        return None
    if elliptical.extra and by_column:
        return None
    means, spreads, extras = _entries(leaves, elliptical)
    copies = len(np.unique(extras))
    tails = HeavyTails(elliptical, shared=copies < k) if elliptical.extra else None
    if 1 < copies < k:
        return None
    if family.structure is not None:
        return Layout(family, elliptical, family.structure, tails)
    if len(np.unique(means)) < means.size:
        return None
    own, total = len(np.unique(spreads[0])), len(np.unique(spreads))
    if own not in (1, spreads.shape[1]) or total not in (own, k * own):
        return None
    copies = 1 if total < k * own else 2
    for structure in reversed(elliptical.structure("diagonal" if by_column else "full").nested):
        sizes = structure.size(1, dim), structure.size(2, dim)
        if structure.linear and sizes == (own, copies * own):
            return Layout(family, elliptical, structure, tails)
    return None
