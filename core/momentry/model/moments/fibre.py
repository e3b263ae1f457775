"""All complex solutions of the moment equations: at a random point, and from there at any."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from momentry.model.family import Family
from momentry.model.moments.moment_map import MomentMap, moment_map
from momentry.model.moments.ranks import informative_moments
from momentry.numeric.continuation import track
from momentry.numeric.monodromy import bent, is_new, keys_of, monodromy
from momentry.numeric.ndarrays import Array

_MOST_RELABELLINGS = 720


@lru_cache(maxsize=128)
def relabellings(family: Family) -> tuple[dict[str, str], ...] | None:
    """The group that the family's swaps generate, or None if it is too large to list."""
    group = {family.names}
    frontier, swaps = [family.names], family.swaps
    while frontier:
        names = frontier.pop()
        for swap in swaps:
            if (moved := tuple(swap.get(name, name) for name in names)) not in group:
                group.add(moved)
                frontier.append(moved)
        if len(group) > _MOST_RELABELLINGS:
            return None
    return tuple(dict(zip(family.names, names, strict=True)) for names in sorted(group))


def orbits(family: Family, points: Array) -> Array:
    """Every relabelling of each point, along a new first axis."""
    values = family.unpack(points)
    renamings = relabellings(family) or [family.itself.names]
    return np.stack([family.pack({n: values[r[n]] for n in family.names}) for r in renamings])


def _keys(family: Family, points: Array) -> Array:
    return keys_of(orbits(family, points))


@dataclass(frozen=True, eq=False)
class Fibre:
    """The solutions, up to relabelling, for one random complex value of the moments."""

    equations: MomentMap
    moments: Array
    solutions: Array
    complete: bool

    def solve(self, moments: Array, centre: Array, scale: Array) -> tuple[Array, bool]:
        """The solutions for given standardised moments, and whether none was lost on the way."""
        family, found = self.equations.family, self.solutions[:0]
        if not self.complete:
            return found, False
        for turn in (np.exp(0.9j), np.exp(-1.3j), np.exp(2.1j)):
            ends, arrived = track(_Towards(self, moments, centre, scale, turn), self.solutions, 300)
            found = np.concatenate([found, ends[arrived]])
            found = found[is_new(_keys(family, found))]
            if len(found) >= len(self.solutions):
                return found, True
        return found, False


@dataclass(frozen=True, eq=False)
class _Towards:
    """From a fibre's raw moments to standardised ones, along an arc that ``turn`` bends."""

    fibre: Fibre
    moments: Array
    centre: Array
    scale: Array
    turn: complex

    def _at(self, x: Array, tau: Array) -> tuple[Array, Array]:
        t, place = tau[:, None], bent(tau, self.turn)[0]
        centre = self.centre * np.expm1(t * self._rate) / np.expm1(self._rate)
        values, jacobians = self.fibre.equations(x, centre, self.scale**t)
        return values - self.fibre.moments - place * (self.moments - self.fibre.moments), jacobians

    @property
    def _rate(self) -> Array:
        """A distant centre is approached geometrically."""
        return np.asarray(np.log1p(np.abs(self.centre)) + 1e-3)

    def __call__(self, x: Array, tau: Array, paths: Array) -> tuple[Array, Array, Array]:
        values, jacobians = self._at(np.concatenate([x, x]), np.concatenate([tau, tau + 1e-7]))
        return values[: len(x)], jacobians[: len(x)], (values[len(x) :] - values[: len(x)]) * 1e7


@lru_cache(maxsize=128)
def generic_fibre(family: Family, most: int) -> Fibre | None:
    """The fibre, incomplete once it passes ``most`` solutions; None if it is not finite."""
    indices = informative_moments(family)
    if len(indices) < family.size or not indices or relabellings(family) is None:
        return None
    equations, origin, unit = moment_map(family, indices), np.zeros(family.dim), np.ones(family.dim)
    for found in monodromy(
        lambda x: equations(x, origin, unit), family.size, partial(_keys, family)
    ):
        if len(found.solutions) > most:
            break
    return Fibre(equations, found.target, found.solutions, found.complete)
