"""Between a mixture as arrays of weights, means and covariances, and its family's parameters."""

from typing import Any

import numpy as np

from momentry.estimate.elliptical.space import Model
from momentry.estimate.elliptical.whitened_data import Whitened
from momentry.model.distribution import plain
from momentry.model.family import Family
from momentry.model.leaves import projections_of
from momentry.model.parameters import Values
from momentry.model.projections import Classes
from momentry.numeric.ndarrays import Array

#: No eigenvalue of a collapsed component's correlation matrix is below this, so it can be used.
_LEAST_CORRELATION = 1e-8


def usable(mixture: Classes, degenerate: bool) -> Classes:
    """Rounding in the change of units must not leave a collapsed covariance indefinite."""
    covariances = (mixture.covariances + mixture.covariances.mT) / 2
    for own in covariances if degenerate else ():
        variances = np.maximum(own.diagonal(), 1e-16 * covariances.diagonal(0, 1, 2).max(axis=0))
        units = np.sqrt(np.outer(variances, variances))
        values, vectors = np.linalg.eigh(own / units)
        if values[0] < _LEAST_CORRELATION:
            fixed = (vectors * np.maximum(values, _LEAST_CORRELATION)) @ vectors.T
            own[...] = (fixed + fixed.T) / 2 * units
    return Classes(mixture.weights, mixture.means, covariances)


def naming(family: Family) -> Model:
    """What `named` needs to know of a family whose components offer projections."""
    kind = projections_of(family)
    assert kind
    return Model(kind, len(family.components), False)


def named(family: Family, model: Model, mixture: Classes, rest: float = 1.0) -> dict[str, Any]:
    """By name. ``rest`` stands for the weight of a mixture of one component."""
    values: dict[str, Any] = {simplex.rest: rest for simplex in family.simplexes}
    for i, component in enumerate(family.components):
        values.update(dict.fromkeys(component.weights, mixture.weights[i]))
        values[component.part.names[model.kind.location]] = mixture.means[i]
        values[component.part.names[model.kind.spread]] = mixture.covariances[i]
    return plain({name: values[name] for name in family.names})


def as_classes(family: Family, model: Model, values: Values) -> Classes:
    """The inverse of `named`."""
    parts = [component.part.values(values) for component in family.components]
    means, covariances = (
        np.array([own[name] for own in parts]) for name in (model.kind.location, model.kind.spread)
    )
    return Classes(np.array([c.weight(values) for c in family.components]), means, covariances)


def in_data_units(family: Family, model: Model, white: Whitened, state: Array) -> dict[str, Any]:
    """A state in whitened coordinates, as parameters by name."""
    mixture = model.mixture(state, family.dim).mapped(
        white.whitening.backward, white.whitening.mean
    )
    return named(family, model, usable(mixture, False))
