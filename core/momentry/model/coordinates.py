"""Coordinates in which a search cannot leave the domain."""

import copy
from functools import lru_cache

import numpy as np

from momentry.algebra.polynomials import from_sympy
from momentry.model.domains import Domain, Interval, Probabilities
from momentry.model.family import Family
from momentry.numeric.compiled import Compiled
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import LOG_REACH, Bounds

#: Logits stop where 1 − p still has a few digits, and logarithms well short of overflow.
_LOGIT_LIMIT, _LOG_LIMIT = 30.0, 600.0


class Coordinates:
    """Logarithms of positive parameters, log-ratios of weights, and so on.

    A parameter that may be any real number is measured in ``unit``. Whole numbers are relaxed to
    real ones. Constraints between parameters are not built in; `valid` tests them.
    """

    def __init__(self, family: Family, unit: float = 1.0) -> None:
        self.family, self.unit = family, unit
        self.simplexes = [
            (simplex, [family.slices[name].start for name in simplex.free])
            for simplex in family.simplexes
            if simplex.free
        ]
        weights = {name for simplex in family.simplexes for name in simplex.free}
        intervals: dict[Domain, list[int]] = {}
        self._blocks: list[tuple[Domain, list[int] | slice]] = []
        for name, domain in family.domains.items():
            if not isinstance(domain, Interval):
                self._blocks.append((domain, family.slices[name]))
            elif name not in weights:
                intervals.setdefault(domain, []).append(family.slices[name].start)
        self._blocks += intervals.items()
        self.linear = np.array([d.unbounded for d in family.entry_domains], dtype=bool)
        self.whole = np.array([d.whole for d in family.entry_domains], dtype=bool)
        #: How far one step may go along each coordinate.
        self.reach = np.where(self.linear, np.inf, LOG_REACH)
        sides = [from_sympy(c.gts - c.lts, family.ring) for c in family.constraints]
        self._constraints = Compiled(sides) if sides else None
        self._prepare_slopes(weights)

    def _prepare_slopes(self, weights: set[str]) -> None:
        """dθ/dz is a product of two linear functions of θ: its distances from the ends."""
        family = self.family
        self._gaps = np.zeros((2, 2, family.size))
        self._gaps[:, 0] = 1
        limit = np.where(self.linear, np.inf, _LOG_LIMIT)
        for name, domain in family.domains.items():
            j = family.slices[name].start
            if name in weights or isinstance(domain, Probabilities):
                limit[family.slices[name]] = _LOGIT_LIMIT
            elif isinstance(domain, Interval):
                if np.isinf([domain.low, domain.high]).all():
                    limit[j] = np.inf
                if np.isfinite(domain.low):
                    self._gaps[0, :, j] = -domain.low, 1
                if np.isfinite(domain.high):
                    width = domain.high - domain.low if np.isfinite(domain.low) else -1
                    self._gaps[1, :, j] = domain.high / width, -1 / width
                    limit[j] = _LOGIT_LIMIT if width > 0 else limit[j]
        # Only a shape beside a place and a width gives one density a limit at infinity.
        shaped = family.dim == 1 and len(family.components) == 1 and family.size > 2
        receding = self.linear & ~self.whole if shaped else None
        self.bounds = Bounds(-limit, limit, self.reach, receding)
        #: The coordinates of weights, and of parameters with two ends.
        self.logits = limit == _LOGIT_LIMIT
        #: Whether each coordinate moves one parameter alone, and there are no others.
        self.separate = not family.simplexes and all(
            isinstance(d, Interval) for d in family.entry_domains
        )
        self._unbounded = np.flatnonzero(self.linear)
        self._any_whole = bool(self.whole.any())

    def in_unit(self, unit: float) -> "Coordinates":
        """The same coordinates, with unbounded parameters measured in another unit."""
        other = copy.copy(self)
        other.unit = unit
        return other

    def slopes(self, theta: Array) -> tuple[Array, Array]:
        """θ′ and θ″ for each coordinate that moves one parameter alone. For others, 1 and 0."""
        first, second = self.slopes_along(slice(None), theta)
        first[..., self._unbounded] = self.unit
        return first, second

    def slopes_along(self, which: int | slice, theta: Array) -> tuple[Array, Array]:
        """`slopes` for the values of some parameters, with a unit of 1."""
        (a, b), (c, d) = self._gaps[..., which]
        above, below = a + b * theta, c + d * theta
        first = above * below
        return first, first * (b * below + d * above)

    def _smooth(self, z: Array) -> Array:
        theta = np.empty_like(z)
        for domain, where in self._blocks:
            theta[..., where] = (
                self.unit * z[..., where] if domain.unbounded else domain.constrain(z[..., where])
            )
        for simplex, where in self.simplexes:
            odds = np.exp(z[..., where])
            theta[..., where] = odds * (
                float(simplex.total) / (1 + odds.sum(axis=-1, keepdims=True))
            )
        return theta

    def parameters(self, z: Array) -> Array:
        theta = self._smooth(z)
        if self._any_whole:
            near = np.rint(theta)
            theta = np.where(
                self.whole & (np.abs(theta - near) < 1e-12 * np.abs(near)), near, theta
            )
        return theta

    def of(self, theta: Array) -> Array:
        z = np.empty_like(theta)
        for domain, where in self._blocks:
            z[..., where] = (
                theta[..., where] / self.unit
                if domain.unbounded
                else domain.release(theta[..., where])
            )
        for simplex, where in self.simplexes:
            rest = float(simplex.total) - theta[..., where].sum(axis=-1, keepdims=True)
            z[..., where] = np.log(np.maximum(theta[..., where], 1e-13) / np.maximum(rest, 1e-13))
        return z

    def with_jacobian(self, z: Array) -> tuple[Array, Array]:
        """θ and ∂θ/∂z for a batch, by a complex step, which is exact to rounding."""
        moved = self._smooth(z[:, None, :] + 1e-30j * np.eye(z.shape[1]))
        return self.parameters(z), 1e30 * moved.imag.mT

    def rounded(self, z: Array) -> Array:
        """With each whole parameter at the nearest whole number."""
        return np.where(self.whole, self.of(np.rint(self.parameters(z))), z)

    def roundings(self, z: Array, j: int) -> Array:
        """z with parameter j at each whole number next to it that its domain holds."""
        theta = np.tile(self.parameters(z), (2, 1))
        theta[:, j] = np.floor(theta[0, j]), np.ceil(theta[0, j])
        moved = np.tile(z, (2, 1))
        moved[:, j] = self.of(theta)[:, j]
        return np.unique(moved[self.family.entry_domains[j].contains(theta[:, j])], axis=0)

    def valid(self, theta: Array) -> Array:
        valid = np.isfinite(theta).all(axis=-1)
        if self._constraints is not None:
            valid &= (self._constraints(theta) > 0).all(axis=-1)
        return np.asarray(valid)

    def admissible(self, theta: Array, relaxed: bool = False) -> Array:
        """Whether each point lies in the domain; ``relaxed`` excuses it from being whole."""
        inside, values = self.valid(theta), self.family.unpack(theta)
        for name, domain in self.family.domains.items():
            value = np.ceil(values[name]) if relaxed and domain.whole else values[name]
            inside &= domain.contains(value)
        for simplex in self.family.simplexes:
            inside &= values[simplex.rest] >= 0
        return inside

    def random(self, rng: np.random.Generator, count: int, spread: float = 0.7) -> Array:
        """Valid points near the origin; fewer than ``count`` under tight constraints."""
        found = np.empty((0, self.family.size))
        for attempt in range(40):
            z = rng.normal(0, spread * 1.1**attempt, (count << min(attempt, 5), self.family.size))
            with np.errstate(all="ignore"):
                found = np.concatenate([found, z[self.valid(self.parameters(z))]])
            if len(found) >= count:
                break
        return found[:count]


coordinates_of = lru_cache(maxsize=128)(Coordinates)
