"""What a family in several columns provides, so that the elliptical engine fits its mixtures."""

from abc import ABC, abstractmethod

from momentry.model.structures import Structure
from momentry.numeric.ndarrays import Array


class Elliptical(ABC):
    """For a density that depends on a row only through its squared Mahalanobis distance.

    ``location`` and ``scatter`` name the family's vector and its matrix. Its ``in_dimension(1)``
    must be its projection on a line, with those two parameters in that order.

    The engine's steps give every row of a class the same weight, which is right where `log_kernel`
    is linear. Mixtures of any other family go to the general engine.
    """

    location: str
    scatter: str

    @abstractmethod
    def log_kernel(self, squares: Array, dim: int) -> Array:
        """The log density at these squared distances, where the scatter is the identity."""

    @abstractmethod
    def structure(self, name: str) -> Structure:
        """The restriction on the scatters of this name: "full", "diagonal", "tied" or another."""
