"""What a family in several columns provides, so that the elliptical engine fits its mixtures."""

import copy
from abc import ABC, abstractmethod

import numpy as np
from scipy.special import ndtr

from momentry.model.structures import Structure
from momentry.numeric.ndarrays import Array


class Elliptical(ABC):
    """For a density that depends on a row only through its squared Mahalanobis distance.

    ``location`` and ``scatter`` name the family's vector and its matrix. Without an ``extra``
    parameter the kernel is linear, and the family's ``in_dimension(1)`` must be its projection on
    a line, with those two parameters in that order.

    With one, a row is a Gaussian's times a random factor, and the methods that have defaults must
    be given too. The extra parameter is positive, and the tails grow lighter with it. The methods
    take its values, which broadcast. None stands for the limit, in which the kernel is linear.
    """

    location: str
    scatter: str
    extra: str | None = None
    #: The value of the extra parameter, if it is pinned.
    held: float | None = None
    #: Whether the `row_weights` average 1 wherever the scatter has its likeliest volume, as those
    #: of the t do (Kent, Tyler and Vardi 1994). EM is then faster.
    has_unit_weights = False

    @abstractmethod
    def log_kernel(self, squares: Array, dim: int, extra: Array | None = None) -> Array:
        """The log density at these squared distances, where the scatter is the identity."""

    @abstractmethod
    def structure(self, name: str) -> Structure:
        """The restriction on the scatters of this name: "full", "diagonal", "tied" or another."""

    def row_weights(self, squares: Array, dim: int, extra: Array) -> Array:
        """−2 times the slope of `log_kernel`: what each row counts for in a mean and a scatter."""
        return np.ones_like(squares)

    def stretches(self, rng: np.random.Generator, extra: Array) -> Array:
        """A draw of the random factor for each of these values."""
        return np.ones_like(extra)

    def cdf_on_line(self, z: Array, extra: Array) -> Array:
        """Of a projection with the location 0 and the scatter 1."""
        return np.asarray(ndtr(z))

    def holding(self, value: float) -> "Elliptical":
        """The same, with the extra parameter pinned."""
        other = copy.copy(self)
        other.held = value
        return other
