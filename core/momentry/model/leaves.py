"""A family as a weighted sum of products of leaves, so that numeric work is done leaf by leaf.

A leaf is a factor of a component. Leaves of one family are evaluated together, and no polynomial is
ever formed for the whole mixture or product.
"""

from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import mul

import numpy as np

from momentry.model.elliptical import Elliptical
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array


@dataclass(frozen=True, eq=False)
class Leaves:
    """The factors of one ``family``, in all components of one kind.

    ``columns`` has the shape (factors, the family's dimension). ``entries`` says where each leaf's
    parameters lie in a packed vector, and has the shape (components, factors, parameters).
    """

    family: Family
    columns: Array
    entries: Array


@dataclass(frozen=True, eq=False)
class Kind:
    """The components at the positions ``members``, which all come from one ``family``."""

    family: Family
    members: list[int]
    leaves: tuple[Leaves, ...]


@lru_cache(maxsize=256)
def kinds(family: Family) -> tuple[Kind, ...]:
    """The components, grouped by their family."""
    groups: dict[Family, list[int]] = {}
    for i, component in enumerate(family.components):
        groups.setdefault(component.part.family, []).append(i)
    return tuple(Kind(kind, members, _leaves(family, members)) for kind, members in groups.items())


def _leaves(family: Family, members: list[int]) -> tuple[Leaves, ...]:
    parts = [family.components[i].part for i in members]
    found: dict[Family, tuple[list[range], list[list[list[int]]]]] = {}
    start = 0
    for factor in parts[0].family.factors:
        columns, entries = found.setdefault(factor.family, ([], []))
        columns.append(range(start, start := start + factor.family.dim))
        entries.append([family.positions(factor.within(part)) for part in parts])
    return tuple(
        Leaves(leaf, np.array(columns), np.array(entries, dtype=int).swapaxes(0, 1))
        for leaf, (columns, entries) in found.items()
    )


def elliptical_of(family: Family) -> Elliptical | None:
    """Those that its first component offers."""
    return family.components[0].part.family.elliptical


def all_leaves(family: Family) -> list[Leaves]:
    return [leaves for kind in kinds(family) for leaves in kind.leaves]


def are_given_totals(family: Family) -> set[bool]:
    """For its kinds of component: whether a likelihood is conditional on a total of columns."""
    return {any(own.family.given_totals for own in kind.leaves) for kind in kinds(family)}


@lru_cache(maxsize=256)
def has_own_weights(family: Family) -> bool:
    """Whether each component has one free weight to itself, and these come first and sum to 1."""
    if len(family.components) < 2 or not family.simplexes:
        return False
    simplex = family.simplexes[0]
    names = [(name,) for name in (*simplex.free, simplex.rest)]
    return (
        [c.weights for c in family.components] == names
        and all(c.share == 1 for c in family.components)
        and simplex.total == 1
        and tuple(family.domains)[: len(simplex.free)] == simplex.free
    )


class Weights:
    """θ ↦ the weight of each component: its share, times named weights that are linear in θ."""

    def __init__(self, family: Family) -> None:
        forms = {"": np.eye(1, 1 + family.size)[0]}
        for simplex in family.simplexes:
            forms[simplex.rest] = float(simplex.total) * forms[""]
            for name in simplex.free:
                forms[name] = np.eye(1, 1 + family.size, 1 + family.slices[name].start)[0]
                forms[simplex.rest] = forms[simplex.rest] - forms[name]
        depth = max(1, *(len(c.weights) for c in family.components))
        # Each factor of each component's weight, as a constant and then slopes.
        self._forms = np.array(
            [
                [forms[(*c.weights, *[""] * depth)[i]] for c in family.components]
                for i in range(depth)
            ]
        )
        self._forms[0] *= np.array([[float(c.share)] for c in family.components])
        self._maps = [(forms[:, 1:].T.copy(), forms[:, 0].copy()) for forms in self._forms]

    def _factors(self, theta: Array) -> list[Array]:
        return [theta @ slopes + constants for slopes, constants in self._maps]

    def __call__(self, theta: Array) -> Array:
        """Shape (..., parameters) to (..., components)."""
        return reduce(mul, self._factors(theta))

    def gradients(self, theta: Array) -> Array:
        """Shape (..., parameters) to (..., components, parameters)."""
        others = products_of_the_rest(np.stack(self._factors(theta), axis=-1))
        return np.asarray(np.einsum("...cf,fcp->...cp", others, self._forms[:, :, 1:]))


weights_of = lru_cache(maxsize=256)(Weights)


def products_of_the_rest(factors: Array) -> Array:
    """For each entry along the last axis, the product of all the others, with no division.

    >>> products_of_the_rest(np.array([2, 0, 5]))
    array([ 0, 10,  0])
    """
    products = np.ones_like(factors)
    products[..., 1:] = np.cumprod(factors[..., :-1], axis=-1)
    products[..., :-1] *= np.cumprod(factors[..., :0:-1], axis=-1)[..., ::-1]
    return products
