"""The changes of variable under which a family may have moments: log X, 1/X and X²."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from momentry.numeric.ndarrays import Array

#: The distance between the quartiles of a Gaussian, in standard deviations.
QUARTILE_SPAN = 1.349


@dataclass(frozen=True)
class Transform(ABC):
    """X = forward(Y), for a positive X. ``form`` names that map, and ``variable`` is Y in X."""

    form: str
    variable: str
    #: Put before a family's name, it names the family of Y.
    prefix: str
    increasing: bool
    #: Y must lie above this.
    least: float

    @abstractmethod
    def forward(self, y: Array) -> Array: ...

    @abstractmethod
    def backward(self, x: Array) -> Array:
        """Y; at 0 and below, its limit as X falls to 0."""

    @abstractmethod
    def log_slope(self, x: Array) -> Array:
        """log |dY/dX|."""

    def spread_forward(self, centre: Array, variance: Array) -> tuple[Array, Array]:
        """About where X lies and how widely, as a variance, from the same for Y."""
        x = self.forward(centre)
        return x, variance * np.exp(-2 * self.log_slope(x))

    def spread_backward(self, centre: Array, variance: Array) -> tuple[Array, Array]:
        """The inverse of `spread_forward`."""
        return self.backward(centre), variance * np.exp(2 * self.log_slope(centre))


class _Exponential(Transform):
    def forward(self, y: Array) -> Array:
        return np.exp(y)

    def backward(self, x: Array) -> Array:
        return np.log(np.maximum(x, 0))

    def log_slope(self, x: Array) -> Array:
        return -np.log(x)

    def spread_forward(self, centre: Array, variance: Array) -> tuple[Array, Array]:
        """Through the quartiles, as a slope says little across orders of magnitude."""
        x, half = np.exp(centre), QUARTILE_SPAN / 2
        return x, (x * np.sinh(half * np.sqrt(variance)) / half) ** 2

    def spread_backward(self, centre: Array, variance: Array) -> tuple[Array, Array]:
        half = QUARTILE_SPAN / 2
        return self.backward(centre), (np.arcsinh(half * np.sqrt(variance) / centre) / half) ** 2


class _Reciprocal(Transform):
    def forward(self, y: Array) -> Array:
        return np.divide(1, np.maximum(y, 0) + 0.0)

    def backward(self, x: Array) -> Array:
        return self.forward(x)

    def log_slope(self, x: Array) -> Array:
        return -2 * np.log(x)


class _SquareRoot(Transform):
    def forward(self, y: Array) -> Array:
        return np.asarray(np.sqrt(np.maximum(y, 0)))

    def backward(self, x: Array) -> Array:
        return np.asarray(np.maximum(x, 0) ** 2)

    def log_slope(self, x: Array) -> Array:
        return np.asarray(np.log(2 * x))


EXPONENTIAL = _Exponential("exp", "log X", "log_", increasing=True, least=-np.inf)
RECIPROCAL = _Reciprocal("reciprocal", "1/X", "reciprocal_", increasing=False, least=0.0)
SQUARE_ROOT = _SquareRoot("sqrt", "X**2", "squared_", increasing=True, least=0.0)
TRANSFORMS = {transform.variable: transform for transform in (EXPONENTIAL, RECIPROCAL, SQUARE_ROOT)}

#: For each column, its transform or None.
Transforms = tuple[Transform | None, ...]
