"""Restrictions on the covariances of a mixture's components.

All of it is in standardised columns. ``scales`` holds each column's standard deviation, in any
common unit, since a sphere in the data's units is none in those.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import sympy

from momentry.numeric.ndarrays import Array

if TYPE_CHECKING:
    from momentry.model.family import Family

#: Given covariances obey a structure if no correlation is further than this from it.
_TOLERANCE = 1e-5


class Chart(ABC):
    """Coordinates on the means and spreads that obey a structure, about one such mixture.

    A move of 1 in any of them alters a component by about its own width.
    """

    @abstractmethod
    def at(self, moves: Array) -> tuple[Array, Array]:
        """The means and the spreads, for moves of shape (lanes, coordinates)."""

    @abstractmethod
    def pulled_back(self, moves: Array, by_means: Array, by_spreads: Array) -> Array:
        """The gradient there of a function that has these in the means and in the spreads.

        Either the moves or the gradients may have one lane that stands for all.
        """


class Structure(ABC):
    """A component's spread is its covariance matrix or, if ``aligned``, that matrix's diagonal."""

    code: str
    aligned: bool
    #: Whether a weighted sum of the spreads of mixtures that obey it obeys it too.
    linear: bool
    #: Whether each component is a sphere; and whether each has a shape of its own.
    spherical: bool
    own_shapes: bool
    #: Whether a mixture that obeys it still does after a change of one column's unit.
    unit_free: bool

    @property
    @abstractmethod
    def nested(self) -> "tuple[Structure, ...]":
        """The structures that are special cases of this one, each after its own; and this one."""

    @abstractmethod
    def size(self, k: int, dim: int) -> int:
        """The number of free parameters in the k covariances."""

    def free_parameters(self, k: int, dim: int) -> int:
        """Of the weights, the means and the covariances."""
        return k - 1 + k * dim + self.size(k, dim)

    @abstractmethod
    def fewest_rows(self, dim: int) -> float:
        """A class of fewer rows has collapsed."""

    @abstractmethod
    def fewest_rows_on_average(self, dim: int) -> float:
        """With fewer rows for each class, the classes collapse together."""

    @classmethod
    @abstractmethod
    def impose(
        cls, groups: "Groups", weights: Array, spreads: Array, earlier: Array | None, scales: Array
    ) -> None:
        """The M-step: turn the classes' own ``spreads`` into ones that obey their lane's structure.

        They fit no worse than the ``earlier`` ones do. Without those, the spreads almost obey it
        already, and any that are near will do. Structures that are alike may share the work.
        """

    @abstractmethod
    def on_an_axis(self) -> Literal["fixed", "shared", "own"]:
        """How the variances in one column can be chosen, while all other columns stay the same."""

    def holds(self, covariances: Array) -> bool:
        """Whether these k matrices obey it, as far as rounding lets one tell."""
        sd = np.sqrt(covariances.diagonal(0, 1, 2))
        scales = sd.mean(axis=0)
        own, weights = covariances / np.outer(scales, scales), np.full((1, len(sd)), 1 / len(sd))
        found = (own.diagonal(0, 1, 2) if self.aligned else own).copy()
        self.impose([(self, slice(0, 1))], weights, found[None], None, scales / scales.mean())
        gaps = as_matrices(found) - own
        sd /= scales
        return bool((np.abs(gaps) < _TOLERANCE * sd[:, :, None] * sd[:, None]).all())

    def covariances(
        self, k: int, dim: int, symbols: Iterator[sympy.Symbol]
    ) -> list[sympy.Matrix] | None:
        """The k matrices, as rational functions of the next `size` symbols; None if not known."""
        return None

    @abstractmethod
    def chart(self, means: Array, spreads: Array, scales: Array) -> Chart:
        """About the mixture with these means and spreads."""

    @abstractmethod
    def variances(self, counts: Array, spreads: Array, scales: Array) -> Array:
        """The sampling variance of each entry of the spreads, if each row's class were known."""


#: Structures, each with the lanes that obey it.
Groups = Sequence[tuple[Structure, slice]]


class Enclosure(NamedTuple):
    """Two families in one column, between whose moment counts that of a family lies.

    Along any line, each of its members is one of ``outer``. Each member of ``inner``, joined with
    further, independent columns of one fixed distribution, is one of its own.
    """

    inner: "Family"
    outer: "Family"


def as_matrices(spreads: Array) -> Array:
    """The spreads of one mixture, which are diagonals if they have two axes."""
    return spreads if spreads.ndim == 3 else spreads[..., None] * np.eye(spreads.shape[1])
