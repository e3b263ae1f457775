"""What differs from row to row besides the value: an exposure, an error, or known parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from momentry.errors import DataError
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution
from momentry.model.family import Family, Pinned
from momentry.model.moments.symmetry import accrual, thinning, widening
from momentry.model.noise import takes_noise
from momentry.model.parameters import Values
from momentry.model.views import View
from momentry.numeric.ndarrays import Array

if TYPE_CHECKING:
    from momentry.data.samples.sample import Scorers

#: In a start, a row counts as if it had at least this share of the mean exposure.
_LEAST_EXPOSURE = 0.1
#: What holds for so many random members is taken to hold for all.
_MEMBERS = 6
#: Where there is no closed form, an error of 0 counts as this share of the largest.
_LEAST_ERROR = 1e-9


class Condition:
    """Methods take its own numbers for each row, as ``own``, along a last axis of ``width``."""

    #: The argument of `momentry.fit` that gives it.
    argument: ClassVar[str]
    #: The power of the data's unit in its numbers; None if the data must keep their units.
    power: ClassVar[int | None] = None
    #: Whether it spreads each value over the whole line.
    blurs: ClassVar[bool] = False

    @property
    def width(self) -> int:
        return 1

    def bound(self, family: Family, own: Array, frequencies: Array) -> tuple[Family, Self]:
        """The family that is fitted in place of the user's, and this condition for it."""
        return family, self

    def of_underlying(self) -> Self | None:
        """The same condition on log X or 1/X; None if it has no such form."""
        return None

    def member(self, member: Distribution, own: Array) -> Distribution:
        """The member before any `view` of its leaves. Its values may differ from row to row."""
        return member

    def scorers(self, unlinked: "Scorers", own: Array, formula: str) -> "Scorers":
        """Those of the fitted family's leaves, from those of the leaves of that `member`."""
        return unlinked

    def view(self, view: View, own: Array) -> View:
        """A leaf as each row sees it. Raises a `DataError` if the leaf cannot be seen so."""
        return view

    def stand_ins(self, family: Family, x: Array, own: Array) -> tuple[Array, Array]:
        """Values like those of the fitted family, and what each lacks of its variance."""
        return x, np.zeros(len(x))

    @property
    def described(self) -> str:
        """A phrase for the title of a fit, if it needs one."""
        return ""


def _unpinned(view: View) -> View:
    family = view.family
    if not isinstance(family, Pinned):
        return view
    pins = {name: float(value) for name, value in family.pins.items()}
    return view.then(family.base, partial(_with, pins))


def _with(more: Values, values: Values) -> Values:
    return {**values, **more}


def _scaled(factors: Values, values: Values) -> Values:
    return {**values, **{name: values[name] * factor for name, factor in factors.items()}}


def _raised(amounts: Values, values: Values) -> Values:
    return {**values, **{name: values[name] + amount for name, amount in amounts.items()}}


def _moving(family: Family, rates: Array) -> list[tuple[str, float]]:
    pairs = zip(family.entry_names, rates.tolist(), strict=True)
    return [(name, rate) for name, rate in pairs if rate]


@dataclass(frozen=True)
class Exposure(Condition):
    """A count over exposure e has the probability generating function G(1 + e·(s − 1)).

    Where a family is not closed under that, a total over events has the generator e·K(t).
    """

    argument = "exposure"

    def view(self, view: View, own: Array) -> View:
        leaf = view.family
        options = product((thinning, accrual), (view, _unpinned(view)))
        found = ((seen, rule(seen.family)) for rule, seen in options)
        view, powers = next((pair for pair in found if pair[1] is not None), (view, None))
        if powers is None:
            raise DataError(
                f"exposure needs counts whose family holds at every exposure, as a Poisson with a "
                f"fixed or a random rate does, or a total over events that come at a rate; {leaf} "
                "is neither"
            )
        factors = {name: own[..., 0] ** power for name, power in _moving(view.family, powers)}
        return view.then(view.family, partial(_scaled, factors))

    def stand_ins(self, family: Family, x: Array, own: Array) -> tuple[Array, Array]:
        """Their factorial moments of order j are those of the counts, over eʲ."""
        exposure = np.maximum(own[:, 0], _LEAST_EXPOSURE * own.mean())
        return x / exposure, x / exposure * (1 - 1 / exposure)

    @property
    def described(self) -> str:
        return "per unit of exposure"


@dataclass(frozen=True)
class Errors(Condition):
    """Each value was measured with a Gaussian error of known standard deviation."""

    argument, power, blurs = "errors", 1, True

    def view(self, view: View, own: Array) -> View:
        sd, free = own[..., 0], _unpinned(view)
        if (rates := widening(free.family)) is not None:
            amounts = {name: rate * sd**2 for name, rate in _moving(free.family, rates)}
            return free.then(free.family, partial(_raised, amounts))
        if not takes_noise(view.family):
            raise DataError(
                f"errors need a density, whole numbers or a single point, and {view.family} is "
                "none of these"
            )
        return replace(view, noise=np.maximum(sd, _LEAST_ERROR * sd.max() + 1e-300))

    def stand_ins(self, family: Family, x: Array, own: Array) -> tuple[Array, Array]:
        return x, -(own[:, 0] ** 2)

    @property
    def described(self) -> str:
        return "each with its error"


@dataclass(frozen=True)
class Known(Condition):
    """Parameters of the ``free`` family that each row gives. The fitted one has their medians."""

    argument = "known"

    names: tuple[str, ...]
    free: Family | None = None
    typical: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        return len(self.names)

    def bound(self, family: Family, own: Array, frequencies: Array) -> tuple[Family, Self]:
        if self.free is not None:
            return family, self
        for name, j in meanings(family, self.names).items():
            domain = family.domains[name]
            if len(bad := own[~domain.contains(own[:, j]), j]):
                raise DataError(f"the known {self.names[j]} must be {domain}, got {bad[0]:.15g}")
        middles = np.quantile(own, 0.5, axis=0, weights=frequencies, method="inverted_cdf")
        found = replace(self, free=family, typical=tuple(middles.tolist()))
        return found._pinned, found

    @cached_property
    def _pinned(self) -> Family:
        assert self.free
        return with_known(self.free, dict(zip(self.names, self.typical, strict=True)))

    @cached_property
    def _leaves(self) -> dict[Family, tuple[Family, dict[str, int]]]:
        """For each fitted component: its free family, and the column of each known parameter."""
        assert self.free
        columns, found = (
            meanings(self.free, self.names),
            dict[Family, tuple[Family, dict[str, int]]](),
        )
        for free, pinned in zip(self.free.components, self._pinned.components, strict=True):
            names = free.part.names.items()
            own = free.part.family, {n: columns[outer] for n, outer in names if outer in columns}
            if found.setdefault(pinned.part.family, own) != own:
                raise DataError(
                    f"two components are both {pinned.part.family} at the median of the known "
                    "values, and differ in other rows; that cannot be fitted"
                )
        return found

    def of_underlying(self) -> Self | None:
        inner = self.free and self.free.underlying
        return replace(self, free=inner[0]) if inner else None

    def view(self, view: View, own: Array) -> View:
        free, columns = self._leaves[view.family]
        return view.then(free, partial(_with, {name: own[..., j] for name, j in columns.items()}))

    def stand_ins(self, family: Family, x: Array, own: Array) -> tuple[Array, Array]:
        """Through the line that takes a row's mean to the typical row's, as the members vary."""
        leaf = next(leaf for leaf, (_, columns) in self._leaves.items() if columns)
        view, members = self.view(View(leaf), own), some_members(leaf)
        with np.errstate(all="ignore"):
            theirs = view.family.spread(view.values(members))[0][..., 0] + 0 * x
            ours = leaf.spread(members)[0][..., 0] + 0 * theirs
            slope = np.ptp(ours, axis=0) / np.ptp(theirs, axis=0)
            moved = ours[0] + np.where(np.isfinite(slope), slope, 1) * (x - theirs[0])
        return np.where(np.isfinite(moved), moved, x), np.zeros(len(x))

    @property
    def described(self) -> str:
        return f"with {' and '.join(self.names)} known for each, and shown at the median"


def some_members(leaf: Family) -> Values:
    """A few random ones, along a first axis and before an axis for rows."""
    coordinates = coordinates_of(leaf)
    z = coordinates.random(np.random.default_rng(0), _MEMBERS)
    return leaf.unpack(coordinates.parameters(z)[:, None])


def meanings(family: Family, names: tuple[str, ...]) -> dict[str, int]:
    """The parameters that these names stand for, each with the position of its name.

    ``trials`` also means ``trials_1``, ``trials_2`` and so on. Weights cannot be meant.
    """
    weights = {name for simplex in family.simplexes for name in simplex.free}
    own = [
        name for name, domain in family.domains.items() if name not in weights and not domain.shape
    ]
    found: dict[str, int] = {}
    for j, name in enumerate(names):
        found |= dict.fromkeys(family.meant_by(name, own, "to be known"), j)
    return found


def with_known(family: Family, known: Mapping[str, float]) -> Family:
    """With the parameters that these names stand for pinned."""
    values = list(known.values())
    return family(**{name: values[j] for name, j in meanings(family, tuple(known)).items()})
