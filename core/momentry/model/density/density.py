"""A family's log density, and derivatives in its parameters of that or of its tails."""

import logging
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from momentry.model.domains import Interval
from momentry.model.family import Family
from momentry.model.numeric_formulas import Derivatives
from momentry.model.parameters import Values
from momentry.numeric import incomplete  # noqa: F401 (it lets jets pass scipy's incomplete functions)
from momentry.numeric.differences import differenced
from momentry.numeric.jets import Jet, unwrapped, variable
from momentry.numeric.ndarrays import Array

_log = logging.getLogger(__name__)


class Density:
    """What a likelihood needs of one leaf. This kind takes it from the family's own formulas.

    Members come as ``theta`` of shape (..., parameters), and results have the shape (..., rows).
    """

    def __init__(self, family: Family) -> None:
        self.family = family
        self._scalars = all(isinstance(domain, Interval) for domain in family.domains.values())
        #: The names of the functions that would not take jets, and are differenced.
        self.differenced: set[str] = set()
        self._checked: set[str] = set()

    def values(self, theta: Array) -> Values:
        """The members' parameters by name, each with a last axis for the rows."""
        if self._scalars and not self.family.simplexes:
            return {name: theta[..., i, None] for i, name in enumerate(self.family.domains)}
        return self.family.unpack(theta[..., None, :])

    def log_density(self, x: Array, inside: bool, values: Values) -> Array:
        """``inside`` says that every point is known to lie in the family's support."""
        return (self.family.logpdf_inside if inside else self.family.logpdf)(x, values)

    def derivatives(
        self, name: str, function: Callable[[Values], Array], theta: Array, stretch: float = 1.0
    ) -> Derivatives:
        """Of a function of the family's formulas: exact if it takes jets, else by differences.

        ``name`` tells such functions apart, and ``stretch`` lengthens the steps of differences.
        """
        value, slopes, bends = self.by_row(name, function, self.values(theta), stretch)
        return Derivatives(value, slopes, partial(_summed, bends, self.family.size))

    def by_row(
        self, name: str, function: Callable[[Values], Array], values: Values, stretch: float = 1.0
    ) -> tuple[Array, list[Array], dict[tuple[int, int], Array]]:
        """`derivatives`, with each row's second ones apart. Each row may have its own values."""
        if name not in self.differenced:
            try:
                found = unwrapped(function(self._jets(values)))
                jet = found if isinstance(found, Jet) else Jet(np.asarray(found, float), {}, {})
                if not (self._scalars or name in self._checked):
                    # A jet that is wrapped in an array has lost the axes of a vector.
                    if not np.allclose(jet.value, function(values), 1e-9, 1e-9, True):
                        raise TypeError("other values than arrays give")
                    self._checked.add(name)
                slopes = [jet.first.get(i, 0.0) for i in range(self.family.size)]
                return jet.value, slopes, dict(jet.second)
            except Exception as error:
                # The formula is anyone's code, and need not accept anything but arrays.
                _log.debug("%s: differencing its %s, as jets gave %r", self.family, name, error)
        self.differenced.add(name)

        def rows(points: Array) -> Array:
            logs = function(self.family.unpack(points))
            return np.broadcast_to(logs, (*points.shape[:-2], np.shape(logs)[-1]))

        point = self.family.pack(values)
        return differenced(rows, point, self._room(point), stretch)

    def _jets(self, plain: Values) -> Values:
        family = self.family
        values: dict[str, Any] = {}
        for name, domain in family.domains.items():
            own = family.slices[name]
            if isinstance(domain, Interval):
                values[name] = variable(plain[name], own.start)
            else:
                origin = domain.unpack(np.zeros(domain.size))
                slopes = dict(enumerate(domain.unpack(np.eye(domain.size)) - origin, own.start))
                values[name] = Jet(plain[name], slopes, {})
        for simplex in family.simplexes:
            values[simplex.rest] = float(simplex.total) - sum(values[n] for n in simplex.free)
        return values

    def _room(self, theta: Array) -> Array:
        """How far each parameter is from an end of its domain; with no end, one deviation."""
        family = self.family
        sd = np.sqrt(np.abs(family.spread(family.unpack(theta))[1]).min(axis=-1, keepdims=True))
        if not family.has_spread:
            sd = 1 + np.abs(theta).max(axis=-1, keepdims=True)
        gaps = [d.room(theta[..., family.slices[name]]) for name, d in family.domains.items()]
        room = np.concatenate([theta[..., :0], *gaps], axis=-1)
        return np.where(room < np.inf, room, sd + 1e-7 * np.abs(theta))


def _summed(second: Mapping[tuple[int, int], Any], size: int, weights: Array) -> Array:
    """The weighted sum over rows of these second derivatives, as matrices."""
    total = np.zeros((*weights.shape[:-1], size, size))
    for (i, j), bend in second.items():
        terms = weights * bend
        found = terms.sum(axis=-1)
        if not np.isfinite(found).all():
            # A row of no mass, or at an end of the support, may have no derivative.
            found = np.where(np.isfinite(terms), terms, 0).sum(axis=-1)
        total[..., i, j] = total[..., j, i] = found
    return total


density_of = lru_cache(maxsize=256)(Density)
