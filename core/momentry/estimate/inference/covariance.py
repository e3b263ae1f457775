"""Standard errors, from any information matrix in a search's coordinates."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from momentry.estimate.general.problem import Problem
from momentry.model.coordinates import Coordinates
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array

#: A direction is flat if its curvature is under this share of that along the axes that it moves,
_ROUNDING = 1e-14
#: or if the standard error of some logarithm or logit along it is above this.
_BOUNDLESS = 1e3
#: A parameter is lost in a flat direction if it has more than this share in it.
_INVOLVED = 1e-2


@lru_cache(maxsize=256)
def number_names(family: Family) -> tuple[str, ...]:
    """The free numbers, and then the weights that take the rest."""
    return (*family.entry_names, *(simplex.rest for simplex in family.simplexes))


def rest_slopes(family: Family) -> Array:
    """For each weight that takes the rest, its gradient in the free numbers."""
    rests = np.zeros((len(family.simplexes), family.size))
    for row, simplex in zip(rests, family.simplexes, strict=True):
        row[[family.slices[name].start for name in simplex.free]] = -1
    return rests


def all_numbers(coordinates: Coordinates, z: Array) -> tuple[Array, Array]:
    """For lanes, the values of the `number_names` and their gradients in z."""
    family = coordinates.family
    if coordinates.separate:
        theta = coordinates.parameters(z)
        return theta, coordinates.slopes(theta)[0][:, None] * np.eye(family.size)
    theta, chain = coordinates.with_jacobian(z)
    rests = rest_slopes(family)
    totals = [float(simplex.total) for simplex in family.simplexes]
    return np.hstack([theta, theta @ rests.T + totals]), np.hstack([chain, rests @ chain])


def by_name(family: Family, numbers: Array) -> dict[str, Any]:
    """From one value for each of the `number_names`, to the layout of a member's parameters."""
    found = dict(
        zip((s.rest for s in family.simplexes), numbers[family.size :].tolist(), strict=True)
    )
    for name, domain in family.domains.items():
        value = domain.unpack(numbers[family.slices[name]])
        found[name] = value if domain.shape else float(value)
    return {name: found[name] for name in family.names}


class Inverse(NamedTuple):
    """Of an information matrix: ``root``·``root``ᵀ, but for the ``flat`` directions, as columns.

    Those are of length 1 when each coordinate is measured in its ``unit``.
    """

    root: Array
    flat: Array
    unit: Array


def inverted(problem: Problem, information: Array, free: Array) -> Inverse:
    """In the ``free`` coordinates. It has as many flat directions as the family has, or more."""
    diagonal = np.abs(information.diagonal())
    unit = np.where(free, (diagonal + 1e-100) ** -0.5, 0)
    scaled = information * unit[:, None] * unit
    scaled[~free, ~free] = 1
    values, vectors = np.linalg.eigh(scaled)
    moves = vectors * unit[:, None]
    spans = np.where(problem.coordinates.linear[:, None], 0, moves * moves).max(axis=0)
    sound = values > np.maximum(_ROUNDING * len(unit), spans / _BOUNDLESS**2)
    sound[: problem.family.size - problem.rank] = False
    return Inverse(moves[:, sound] / np.sqrt(values[sound]), vectors[:, ~sound], unit)


def standard_errors(
    problem: Problem, z: Array, inverse: Inverse, unknown: Collection[str] = ()
) -> Array:
    """Of the `number_names`; nan for any that is ``unknown``, held, or in a flat direction."""
    family, chain = problem.family, all_numbers(problem.coordinates, z[None])[1][0]
    errors: Array = np.hypot.reduce(chain @ inverse.root, axis=1, initial=0)
    errors[: family.size] *= problem.frame.factor
    errors[: family.size][inverse.unit == 0] = np.nan
    if inverse.flat.size:
        moves = chain * inverse.unit
        moves /= np.hypot.reduce(moves, axis=1, keepdims=True) + 1e-300
        errors[(np.abs(moves @ inverse.flat) > _INVOLVED).any(axis=1)] = np.nan
    if unknown:
        errors[[name in unknown for name in number_names(family)]] = np.nan
    return errors


def correlations(problem: Problem, z: Array, inverse: Inverse) -> Array:
    """Between the estimates of the free numbers."""
    root = all_numbers(problem.coordinates, z[None])[1][0, : len(z)] @ inverse.root
    root /= np.hypot.reduce(root, axis=1, initial=0, keepdims=True) + 1e-300
    return np.asarray(root @ root.T)
