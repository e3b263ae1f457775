"""Standard errors and correlations, from any engine's information about the numbers of a fit."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from momentry.estimate import effort
from momentry.model.entries import by_name, number_count
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array

#: A direction is flat if the standard error of some logarithm or logit along it is above this.
_BOUNDLESS = 1e3
#: A number is lost in a flat direction if it has more than this share in it.
_INVOLVED = 1e-2

T = TypeVar("T")
#: From a span of an engine's records to their scores, of shape (records, coordinates).
Scores = Callable[[slice], Array]


class Inverse(NamedTuple):
    """Of information matrices, along any leading axes: ``root``·``root``ᵀ, but where they are flat.

    Each column is 0 in one of ``root`` and ``flat``. A flat direction is of length 1 when each
    coordinate is measured in its ``unit``, which is 0 for one that is held.
    """

    root: Array
    flat: Array
    unit: Array


def inverted(
    matrix: Array,
    free: Array | bool = True,
    logarithmic: Array | bool = False,
    deficiency: int = 0,
    accuracy: float = 0.0,
) -> Inverse:
    """In the ``free`` coordinates, with at least as many flat directions as its ``deficiency``.

    ``accuracy`` is that of the entries, if they are not right to rounding.
    """
    size = matrix.shape[-1]
    unit = np.where(free, (np.abs(matrix.diagonal(0, -2, -1)) + 1e-100) ** -0.5, 0)
    scaled = matrix * unit[..., :, None] * unit[..., None, :]
    np.einsum("...ii->...i", scaled)[unit == 0] = 1
    least = max(1e-14 * size, accuracy)
    if size > effort.MOST_PARAMETERS and not deficiency:
        from scipy.linalg import lapack

        # A sound matrix of this size is factored many times faster than it is diagonalised.
        factor, failed = lapack.dpotrf(scaled)
        if not failed and factor.diagonal().min() ** 2 > 100 * least:
            return Inverse(unit[:, None] * lapack.dtrtri(factor)[0], np.zeros((size, 0)), unit)
    values, vectors = np.linalg.eigh(scaled)
    moves = vectors * unit[..., None]
    spans = (moves * moves * np.reshape(logarithmic, (-1, 1))).max(axis=-2, initial=0)
    sound = values > np.maximum(least, spans / _BOUNDLESS**2)
    sound[..., :deficiency] = False
    lengths = np.where(sound, values, np.inf) ** -0.5
    return Inverse(moves * lengths[..., None, :], vectors * ~sound[..., None, :], unit)


@dataclass(frozen=True, eq=False, kw_only=True)
class Information:
    """The inverse of minus the Hessian at a maximum, in coordinates of the engine's choice."""

    inverse: Inverse
    #: The gradient of each of some quantities, as rows; it may be sparse.
    chain: Any
    #: For each quantity, the size of its unit in the data's units.
    scale: Array | float = 1.0
    #: For each quantity, which of the fit's numbers it is, if they are not just those in order.
    numbers: Array | None = None
    #: The errors that no curvature tells, by the position of their quantity.
    given: Mapping[int, float] = field(default_factory=dict)
    #: Roots of estimates of the score's covariance, where that is not the information itself.
    #: Each number gets the largest of the errors that they give.
    sandwiches: tuple[Array, ...] = ()
    #: A root of that part of the score's covariance which the rows' own scores cannot show.
    unseen: Array | None = None

    @cached_property
    def _roots(self) -> list[Array]:
        root = self.inverse.root
        return [
            self.chain @ own for own in [root @ (root.T @ s) for s in self.sandwiches] or [root]
        ]

    def errors(self) -> Array:
        """Of the quantities; nan for any that moves in a flat direction."""
        found = np.fmax.reduce([np.hypot.reduce(own, axis=1, initial=0) for own in self._roots])
        _, flat, unit = self.inverse
        if flat.any():
            moves = self.chain @ np.diag(unit)
            lengths = np.hypot.reduce(moves, axis=1, keepdims=True)
            found[(np.abs(moves @ flat) > _INVOLVED * lengths).any(axis=1)] = np.nan
        found *= self.scale
        found[list(self.given)] = list(self.given.values())
        return np.asarray(found)

    def correlations(self, family: Family) -> Array:
        """Between the estimates of the family's free numbers."""
        root = self._roots[-1]
        root = root / (np.hypot.reduce(root, axis=1, initial=0, keepdims=True) + 1e-300)
        root = placed(family, root, self.numbers)[: family.size]
        return np.asarray(root @ root.T)


def placed(family: Family, quantities: Array, numbers: Array | None) -> Array:
    """With a row for each number of a fit; 0 for one that is none of the quantities.

    A quantity that is no number has the position −1.
    """
    if numbers is None:
        return quantities
    found = np.zeros((number_count(family) + 1, *quantities.shape[1:]))
    found[numbers] = quantities
    return found[:-1]


class Errors(NamedTuple):
    """Standard errors by name; and the correlations of the free numbers, unless too many."""

    named: dict[str, Any]
    correlations: Array | None = None


def errors_from(family: Family, information: Information) -> Errors:
    named = by_name(family, placed(family, information.errors(), information.numbers))
    few = family.size <= effort.MOST_PARAMETERS
    return Errors(named, information.correlations(family) if few else None)


class Deferred(Generic[T]):
    """A value, or the function that gives it when it is first read. It pickles as the value."""

    def __init__(self, value: T | Callable[[], T]) -> None:
        self._value = value

    @property
    def value(self) -> T:
        if callable(self._value):
            self._value = self._value()
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (self.value,)


class Uncertainty(Mapping[str, Any]):
    """Standard errors by name, worked out when first read: most fits of a ranking never are.

    A lone fit too leaves them until then if they are ``costly``. Those are never lost in a flat
    direction, so no warning has to wait for them.
    """

    def __init__(self, errors: Errors | Callable[[], Errors], costly: bool = False) -> None:
        self._errors, self.costly = Deferred(errors), costly

    @property
    def errors(self) -> Errors:
        return self._errors.value

    def __getitem__(self, name: str) -> Any:
        return self.errors.named[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.errors.named)

    def __len__(self) -> int:
        return len(self.errors.named)

    def __repr__(self) -> str:
        return repr(self.errors.named)
