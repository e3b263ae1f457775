"""Covariates, and the terms by which they enter a linear predictor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentry.model.labels import Labels
from momentry.numeric.ndarrays import Array

#: The positions, among all of a fit's covariates, of those on which one parameter depends.
Link = tuple[int, ...]

INTERCEPT = "intercept"


@dataclass(frozen=True)
class Covariate:
    """A column of numbers; or a factor, whose values are positions among its ``labels``."""

    name: str
    labels: Labels | None = None
    #: Its median, or the position of its commonest label.
    typical: float = 0.0
    #: Its least and its greatest value.
    span: tuple[float, float] = (0.0, 0.0)

    def written(self, value: float, digits: int = 15) -> str:
        return self.labels[int(value)] if self.labels else f"{value:.{digits}g}"

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of its slopes. A factor has one for each label but the first."""
        if self.labels is None:
            return (self.name,)
        return tuple(f"{self.name}={label}" for label in self.labels[1:])


def terms_of(covariates: Sequence[Covariate], link: Link, values: Array) -> Array:
    """The intercept and the other terms, of shape (..., terms, rows), from (..., rows, covariates).

    >>> terms_of([Covariate("maker", ("A", "B", "C"))], (0,), np.array([[0.0], [2.0]]))
    array([[1., 1.],
           [0., 0.],
           [0., 1.]])
    """
    rows = [np.ones(values.shape[:-1])]
    for j in link:
        if (labels := covariates[j].labels) is None:
            rows.append(values[..., j])
        else:
            rows += [values[..., j] == position for position in range(1, len(labels))]
    return np.stack(rows, axis=-2)
