"""The numbers that a fit reports: the free ones, and then each that takes the rest of a sum."""

from functools import lru_cache
from typing import Any

import numpy as np

from momentry.model.coordinates import Coordinates
from momentry.model.domains import (
    Interval,
    PositiveVectors,
    Probabilities,
    positive,
    reals,
    unit_interval,
)
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array


@lru_cache(maxsize=256)
def _probabilities(family: Family) -> dict[str, Probabilities]:
    return {name: d for name, d in family.domains.items() if isinstance(d, Probabilities)}


def number_count(family: Family) -> int:
    return family.size + len(family.simplexes) + len(_probabilities(family))


@lru_cache(maxsize=256)
def number_names(family: Family) -> tuple[str, ...]:
    """The free numbers, the weights that take the rest, and the last of any probabilities."""
    lasts = (f"{name}[{domain.size}]" for name, domain in _probabilities(family).items())
    return (*family.entry_names, *(simplex.rest for simplex in family.simplexes), *lasts)


def number_domains(family: Family) -> list[Interval]:
    """The interval in which each number lies, taken alone."""
    of_entries: dict[type, Interval] = {Probabilities: unit_interval, PositiveVectors: positive}
    own = [
        d if isinstance(d, Interval) else of_entries.get(type(d), reals)
        for d in family.entry_domains
    ]
    return own + [unit_interval] * (number_count(family) - family.size)


def as_numbers(family: Family, values: Values) -> Array:
    """Of a member or of its errors, along a last axis."""
    rests = [values[simplex.rest] for simplex in family.simplexes]
    rests += [np.asarray(values[name])[..., -1] for name in _probabilities(family)]
    free = family.pack(values)
    return np.concatenate([free, np.stack(rests, axis=-1)], axis=-1) if rests else free


def by_name(family: Family, numbers: Array) -> dict[str, Any]:
    """The inverse of `as_numbers`."""
    rests = iter(np.moveaxis(numbers[..., family.size :], -1, 0))
    found = {simplex.rest: next(rests) for simplex in family.simplexes}
    for name, domain in family.domains.items():
        own = numbers[..., family.slices[name]]
        if isinstance(domain, Probabilities):
            found[name] = np.concatenate([own, next(rests)[..., None]], axis=-1)
        else:
            found[name] = domain.unpack(own)
    return {name: found[name] if found[name].ndim else float(found[name]) for name in family.names}


@lru_cache(maxsize=256)
def rests_of(family: Family) -> tuple[Array, Array]:
    """For the numbers that take the rest: their gradients in the free ones, and their totals."""
    slopes = np.zeros((number_count(family) - family.size, family.size))
    spans: list[Any] = [[family.slices[name].start for name in s.free] for s in family.simplexes]
    spans += [family.slices[name] for name in _probabilities(family)]
    for row, span in zip(slopes, spans, strict=True):
        row[span] = -1
    totals = [float(simplex.total) for simplex in family.simplexes]
    return slopes, np.array(totals + [1.0] * len(_probabilities(family)))


def numbers_at(coordinates: Coordinates, z: Array) -> tuple[Array, Array]:
    """For lanes of a search's coordinates, the numbers and their gradients."""
    if coordinates.separate:
        theta = coordinates.parameters(z)
        return theta, coordinates.slopes(theta)[0][:, None] * np.eye(z.shape[1])
    (theta, chain), (slopes, totals) = coordinates.with_jacobian(z), rests_of(coordinates.family)
    return np.hstack([theta, theta @ slopes.T + totals]), np.hstack([chain, slopes @ chain])
