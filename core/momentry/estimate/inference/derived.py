"""Intervals for any function of the distribution: its extremes over a confidence region.

The region holds the members within some `Cutoff` of the likelihood's maximum. Without the
rows, or with very many, the likelihood is taken to be quadratic in the coordinates of a search.
Either way an interval respects the function's range, and does not depend on its scale.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.estimate import effort
from momentry.estimate.inference import profile
from momentry.estimate.inference.design import Design
from momentry.estimate.inference.held import DIFFERENCE, Contact, Cutoff, Ends, Surface, fall_at
from momentry.model.coordinates import coordinates_of
from momentry.model.density.tails import log_tails_of
from momentry.model.distribution import Distribution, plain
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Expansion

Function = Callable[[Distribution], float]
#: From a member to a smooth function that stands for the real one near it.
Local = Callable[[Distribution], Function]
Quantity = tuple[Function, Local | None]

#: It is reached when a step is shorter than so many standard errors.
_ARRIVED = 0.02
#: A logarithm or a logit is taken to have at most this standard error, and moves by no more.
_VAGUEST = 2.0
#: An end that has moved by no more than this share of its distance, in the last half of the steps,
#: is bounded though the parameters run away.
_STILL = 1e-3
#: The same where a threshold or a hidden bulk can recede, along a ridge that is followed slowly.
_STILL_ON_RIDGE = 0.1
#: Where a function is infinite at the estimate, a start is sought this far towards the edge.
_SHARES_OF_EDGE = (0.6, 0.95)


@dataclass(frozen=True, eq=False, kw_only=True)
class Region:
    """The points at which ``height`` is within ``fall`` of its value at the ``centre``."""

    centre: Array
    fall: float
    height: Callable[[Array], Expansion]
    member: Callable[[Array], Distribution]
    free: Array
    #: The coordinates that are logarithms or logits.
    bounded: Array
    #: As for a `Surface`.
    walls: Array
    #: Further points to start from: the ends of profiles that leave a boundary.
    others: tuple[Array, ...] = ()
    still: float = _STILL

    @cached_property
    def top(self) -> float:
        return float(self.height(self.centre[None]).value[0])


def are_followed(family: Family, rows: Sample, stderr: Values) -> bool:
    """Whether a region follows these rows' likelihood: they are few, or an error is lacking."""
    small = len(rows.records) * family.size**2 <= effort.FOLLOWED_WORK
    return family.dim == 1 and bool(small or np.isnan(family.pack(stderr)).any())


def by_likelihood(surface: Surface, irregular: Collection[str], level: float) -> Region:
    fall, wanted = fall_at(level) / surface.weight, profile.movable(surface, irregular)
    others = (
        profile.ends_of(surface, wanted, Cutoff(np.full(2 * len(wanted), fall))).z if wanted else ()
    )
    return Region(
        centre=surface.z,
        fall=fall,
        height=surface.exact,
        member=lambda z: Distribution(surface.family, surface.member(z)),
        free=~(surface.frozen | surface.whole),
        bounded=~surface.linear,
        walls=surface.walls,
        others=tuple(map(surface.made_whole, others)),
        still=_STILL_ON_RIDGE if surface.by_spacings or surface.is_truncated else _STILL,
    )


def by_covariance(family: Family, params: Values, covariance: Array, level: float) -> Region | None:
    """None where some parameter has no standard error. Its points are in standard errors."""
    coordinates = coordinates_of(family)
    with np.errstate(all="ignore"):
        z = coordinates.of(family.pack(params))
        chain, sd = coordinates.with_jacobian(z[None])[1][0], np.sqrt(covariance.diagonal())
        if not np.isfinite(covariance.sum() + z.sum()):
            return None
        values, vectors = np.linalg.eigh(np.nan_to_num(covariance / sd / sd[:, None]))
    root = np.linalg.solve(chain, sd[:, None] * vectors * np.sqrt(np.maximum(values, 0)))
    unit = np.eye(len(z))[None]
    return Region(
        centre=np.zeros(len(z)),
        fall=fall_at(level),
        height=lambda u: Expansion(-np.vecdot(u, u) / 2, -u, -unit, unit),
        member=lambda u: Distribution(
            family, plain(family.unpack(coordinates.parameters(z + u @ root.T)))
        ),
        free=np.ones(len(z), dtype=bool),
        bounded=np.zeros(len(z), dtype=bool),
        walls=np.zeros(len(z)),
    )


def _axes(region: Region, here: Expansion) -> Array:
    """As columns: moves of one standard error each, which are independent."""
    unit = region.free / np.sqrt(here.metric[0].diagonal() + region.bounded / _VAGUEST**2 + 1e-300)
    values, vectors = np.linalg.eigh(
        (-here.hessian[0] * unit * unit[:, None])[region.free][:, region.free]
    )
    moves = np.zeros((len(unit), len(values)))
    moves[region.free] = vectors * unit[region.free, None]
    least = (moves[region.bounded] ** 2).max(axis=0, initial=0) / _VAGUEST**2 + 1e-14
    return np.asarray(moves / np.sqrt(np.maximum(np.abs(values), least)))


class _Step(NamedTuple):
    move: Array
    #: Its squared length in standard errors, and its Lagrange multiplier.
    promise: float
    price: float


def _step(region: Region, z: Array, here: Expansion, slopes: Array, slack: float) -> _Step:
    """To where a linear function is greatest in the quadratic model of the region.

    The region holds the points within ``slack`` below z. Edges that the step would press against
    their rows stay where they are.
    """
    free = region.free
    while True:
        axes = _axes(replace(region, free=free), here)
        along, rise = slopes @ axes, here.gradient[0] @ axes
        # Where the model has no point so high, the step still climbs half way to its top.
        radius = np.sqrt(max(2 * slack + rise @ rise, min(1e-2 * region.fall, rise @ rise / 4)))
        # A quantile that runs to 0 has slopes whose squares underflow.
        price = np.hypot.reduce(along, initial=0) / radius
        move = axes @ (step := rise + np.nan_to_num(along / price))
        blocked = (region.walls * move > 0) & (region.walls * (region.centre - z) < 1e-6)
        if not blocked.any():
            return _Step(move, float(step @ step), float(price))
        # With one edge held, another may leave its row after all.
        free = free & (np.arange(len(z)) != (region.walls * move * blocked).argmax())


def _differences(
    region: Region, near: Function, z: Array, axes: Array, second: bool
) -> tuple[Array, Array]:
    """A function's gradient in the coordinates and, if ``second``, its Hessian."""
    moves, inverse = DIFFERENCE * axes.T, np.linalg.pinv(DIFFERENCE * axes, rtol=0)
    size = len(moves)
    i, j = np.triu_indices(size * second, 1)
    points = z + np.vstack([0 * z, moves, -moves, moves[i] + moves[j]])
    if isinstance(near, _Excess) and not (members := region.member(points)).family.takes_labels:
        values = near.in_lanes(members)
    else:
        values = np.array([near(region.member(point)) for point in points])
    up, down, both = np.split(values[1:] - values[0], [size, 2 * size])
    bends = np.zeros((size, size))
    bends[i, j] = bends[j, i] = both - up[i] - up[j]
    return (up - down) / 2 @ inverse, inverse.T @ (bends + np.diag(up + down)) @ inverse


def _furthest(
    region: Region, local: Local, z: Array, cutoff: Cutoff, end: int
) -> tuple[Array, Array, bool]:
    """Where the function goes furthest, its gradient, and whether it seems to have a bound there.

    It goes down for an even ``end`` of the cutoff, and up for an odd one. Each `_step` is shortened
    until it raises the function within the region, or the function plus the height, weighted by the
    step's price. The latter alone would creep where the function is far from linear.
    """
    here, side, near = region.height(z[None]), end % 2 * 2 - 1, local(member := region.member(z))
    history = [side * near(member)]
    for count in range(2 * effort.NEAR_STEPS):
        # At a kink of the function, the cutoff would swing between two values for ever.
        adjusts = 0 < count < effort.ROUGH_STEPS and not cutoff.is_fixed
        if not np.isfinite(axes := _axes(region, here)).all():
            return z, np.full(len(z), np.nan), False
        slopes, bends = _differences(region, near, z, axes, adjusts)
        if not 0 < (steepness := np.abs(slopes).sum()) < np.inf:
            return z, slopes, steepness == 0
        if adjusts:
            contact = Contact(z[None], here, region.top - here.value, slopes[None], bends[None])
            cutoff.update(np.array([end]), contact)
        level = region.top - cutoff.falls[end]
        move, promise, price = _step(region, z, here, side * slopes, here.value[0] - level)
        room = np.where(region.walls * move > 0, (region.centre - z) / move, np.inf).min()
        if promise < _ARRIVED**2 or not price > 0:
            return np.asarray(z + min(1, room) * move), slopes, True
        length = min(1, room, _VAGUEST / np.abs(move)[region.bounded].max(initial=1e-9))
        for _ in range(effort.ROUGH_STEPS):
            there = region.height((tried := z + length * move)[None])
            if there.value[0] > level - 2 * region.fall:
                found = side * (near := local(member := region.member(tried)))(member)
                gain = (found - history[-1]) / price + there.value[0] - here.value[0]
                is_further_inside = found > history[-1] and there.value[0] > level
                if is_further_inside or gain > 0.2 * length * promise:
                    break
            length /= 2
        else:
            return z, slopes, True
        z, here = tried, there
        history.append(found)
    lately, in_all = (abs(history[-1] - history[i]) for i in (effort.NEAR_STEPS, 0))
    return z, slopes, lately < region.still * in_all


def on_the_edge(region: Region) -> Array:
    """Random points on the edge that the region would have if its height were quadratic."""
    axes = _axes(region, region.height(region.centre[None]))
    directions = np.random.default_rng(0).normal(size=(effort.MOST_LANES, axes.shape[1]))
    directions *= np.sqrt(2 * region.fall) / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.asarray(region.centre + directions @ axes.T)


def _finite_starts(
    region: Region, starts: list[Array], function: Function, side: int, level: float
) -> list[Array]:
    """Those from which the function can move to that side: an infinite mean has no slope downwards.

    If none is left, the best of some points above the ``level`` serves, where there is one.
    """

    def usable(z: Array) -> bool:
        return side * function(region.member(z)) != -np.inf

    if kept := list(filter(usable, starts)):
        return kept
    moves = on_the_edge(region) - region.centre
    points = region.centre + np.concatenate([share * moves for share in _SHARES_OF_EDGE])
    inside = (z for z in points if region.height(z[None]).value[0] > level and usable(z))
    return sorted(inside, key=lambda z: side * function(region.member(z)))[-1:]


@np.errstate(all="ignore")
def ends_of(region: Region, quantities: Sequence[Quantity], cutoff: Cutoff | None = None) -> Ends:
    """An end is infinite where the function has no bound, and nan where none can be given."""
    count = 2 * len(quantities)
    cutoff = cutoff or Cutoff(np.full(count, region.fall))
    ends = Ends(np.full(count, np.nan), *np.full((2, count, len(region.centre)), np.nan))
    heights = [region.height(z[None]).value[0] for z in region.others]
    for end in range(count if region.free.any() and np.isfinite(region.top) else 0):
        (function, local), side = quantities[end // 2], end % 2 * 2 - 1
        level = region.top - cutoff.falls[end] - region.fall / 100
        starts = [region.centre, *compress(region.others, np.greater(heights, level))]
        if not (starts := _finite_starts(region, starts, function, side, level)):
            continue
        climb = partial(_furthest, region, local or partial(_itself, function))
        found = [climb(z, cutoff, end) for z in starts]
        if len(found) > 1:
            # One that is still on its way to where another has got shows no lack of a bound.
            reached = [side * function(region.member(z)) for z, _, _ in found]
            found = [
                own if own[2] or value == max(reached) else climb(own[0], cutoff, end)
                for own, value in zip(found, reached, strict=True)
            ]
        if found[0][0] is region.centre and not region.walls.any():
            found += [(z, found[0][1], True) for z in on_the_edge(region)]
        values = [side * function(region.member(z)) if bound else np.inf for z, _, bound in found]
        ends.values[end] = side * np.max(values)
        ends.z[end], ends.normals[end], _ = found[np.argmax(values)]
    return ends


def stretches(
    design: Design, quantities: Sequence[Quantity], member: Distribution, level: float
) -> Array:
    """For each quantity, how many times as far a survey's likelihood falls in its interval."""
    smooth = (local(member) if local else function for function, local in quantities)
    return np.array([design.stretch_of(function, member, level) for function in smooth])


def _itself(function: Function, _: Distribution) -> Function:
    return function


@dataclass(frozen=True)
class _Excess:
    """The quantile at a level to first order about x, where a member had this density."""

    level: float
    x: float
    #: None between atoms, where each member's own mass interpolates; inf on an atom that stays.
    height: float | None

    def in_lanes(self, members: Distribution) -> Array:
        family, values, x = members.family, members.params, np.array([self.x])
        if self.level > 0.5:
            excess = np.exp(log_tails_of(family, x, values)[1]) - (1 - self.level)
        else:
            excess = self.level - family.cdf(x, values)
        height = np.exp(family.logpdf(x, values)) if self.height is None else self.height
        return np.asarray(self.x + excess / height)

    def __call__(self, member: Distribution) -> float:
        return float(self.in_lanes(member)[0])


class NearQuantile:
    """The `Local` for the quantile at a level."""

    def __init__(self, level: float) -> None:
        self._level, self._last = level, np.nan

    @np.errstate(all="ignore")
    def value(self, member: Distribution) -> float:
        """The quantile itself. That of the last member may lie where this one has no density."""
        return self(member).x

    def __call__(self, member: Distribution) -> _Excess:
        level, x, support = self._level, self._last, member.family.support[0]
        has_density = "logpdf" in member.family.offers
        # From the last member's quantile, Newton's method is far quicker than a search.
        for _ in range(
            0 if np.isnan(x) or support.has_atoms or not has_density else effort.ROUGH_STEPS
        ):
            near = _Excess(level, x, height := member.pdf(x))
            excess = abs((x := near(member)) - near.x) * height / min(level, 1 - level)
            if excess < DIFFERENCE / 10:
                self._last = x
                return replace(near, x=x)
            if not excess < 10:
                break
        self._last = x = member.ppf(level)
        mixed = support.has_density and support.has_atoms
        if not np.isfinite(x) or (mixed and member.cdf(x) > level + 1e-9):
            return _Excess(level, x, np.inf)
        if not has_density:
            return _Excess(level, x, 1.0)
        return _Excess(level, x, None if support.countable else member.pdf(x))
