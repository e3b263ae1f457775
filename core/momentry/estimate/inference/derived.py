"""Intervals for any function of the distribution: its extremes over a confidence region.

The region holds the members within half a χ² quantile of the likelihood's maximum. Without the
rows, or with very many, the likelihood is taken to be quadratic in the coordinates of a search.
Either way an interval respects the function's range, and does not depend on its scale.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from momentry.estimate.inference.held import Surface
from momentry.estimate.inference.profile import fall_at, members_at_ends
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution, plain
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Expansion

Function = Callable[[Distribution], float]
#: From a member to a smooth function that stands for the real one near it.
Local = Callable[[Distribution], Function]

#: An interval follows the likelihood if records · parameters² is below this; beyond, the likelihood
#: is as good as quadratic.
PROFILED_WORK = 2e5
#: An end is sought in at most so many steps, each halved at most so often.
_STEPS, _HALVINGS = 60, 12
#: It is reached when a step is shorter than so many standard errors.
_SETTLED = 0.02
#: A function is differenced over this share of a standard error.
_DIFFERENCE = 1e-4
#: A logarithm or a logit is taken to have at most this standard error, and moves by no more.
_VAGUEST = 2.0
#: A function that is flat at the estimate is tried at so many points on the region's edge.
_PROBES = 64
#: An end that has moved by no more than this share of its distance, in the last half of the steps,
#: has settled though the parameters run away.
_STILL = 1e-3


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
    #: Points of the region to start from, where the centre is on a boundary.
    others: tuple[Array, ...] = ()


def by_likelihood(surface: Surface, irregular: Collection[str], level: float) -> Region:
    fall = fall_at(level) / surface.weight
    with np.errstate(all="ignore"):
        others = members_at_ends(surface, irregular, fall)
    return Region(
        centre=surface.z,
        fall=fall,
        height=surface.expansion,
        member=lambda z: Distribution(surface.family, surface.member(z)),
        free=~(surface.frozen | surface.whole),
        bounded=~surface.linear,
        others=tuple(others),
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
            family, plain(family.unpack(coordinates.parameters(z + root @ u)))
        ),
        free=np.ones(len(z), dtype=bool),
        bounded=np.zeros(len(z), dtype=bool),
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


def _furthest(region: Region, local: Local, side: int, z: Array, level: float) -> Array | None:
    """Where the function goes furthest to one side; None if it seems to have no bound there.

    Each step maximises it, taken as linear, within the quadratic model of the region. The step is
    shortened until it raises the function plus the height, weighted by the step's multiplier.
    """

    def value(point: Array) -> float:
        member = region.member(point)
        return side * local(member)(member)

    here, history = region.height(z[None]), [value(z)]
    for _ in range(_STEPS):
        axes, near = _axes(region, here), local(region.member(z))
        moved = [side * near(region.member(z + _DIFFERENCE * axis)) for axis in axes.T]
        slopes, rise = (np.array(moved) - history[-1]) / _DIFFERENCE, here.gradient[0] @ axes
        if not 0 < (steepness := float(np.linalg.norm(slopes))) < np.inf:
            return z if steepness == 0 else None
        radius = np.sqrt(max(2 * (here.value[0] - level) + rise @ rise, 1e-2 * region.fall))
        step, price = rise + radius * slopes / steepness, steepness / radius
        if step @ step < _SETTLED**2:
            return np.asarray(z + axes @ step)
        length = min(1, _VAGUEST / np.abs(axes @ step)[region.bounded].max(initial=1e-9))
        for _ in range(_HALVINGS):
            there = region.height((tried := z + length * (axes @ step))[None])
            found = value(tried) if there.value[0] > level - 2 * region.fall else np.nan
            gain = (found - history[-1]) / price + there.value[0] - here.value[0]
            if gain > 0.2 * length * (step @ step):
                break
            length /= 2
        else:
            return z
        z, here = tried, there
        history.append(found)
    return (
        z
        if abs(history[-1] - history[_STEPS // 2]) < _STILL * abs(history[-1] - history[0])
        else None
    )


def _on_the_edge(region: Region, top: Expansion) -> Array:
    axes = _axes(region, top)
    directions = np.random.default_rng(0).normal(size=(_PROBES, axes.shape[1]))
    directions *= np.sqrt(2 * region.fall) / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.asarray(region.centre + directions @ axes.T)


def interval(
    region: Region | None, function: Function, local: Local | None = None
) -> tuple[float, float]:
    """An end is infinite where the function has no bound, and nan where none can be given."""
    if region is None or not region.free.any():
        return (np.nan, np.nan)
    with np.errstate(all="ignore"):
        top = region.height(region.centre[None])
        if not np.isfinite(top.value[0]):
            return (np.nan, np.nan)
        search = partial(_furthest, region, local or (lambda _: function))
        level, ends = top.value[0] - region.fall, []
        starts = [z for z in region.others if np.isfinite(region.height(z[None]).value[0])]
        for side in (-1, 1):
            points = [search(side, z, level) for z in (region.centre, *starts)]
            if points[0] is region.centre:
                points += list(_on_the_edge(region, top))
            found = [np.inf if z is None else side * function(region.member(z)) for z in points]
            ends.append(side * float(np.max(found)))
    return ends[0], ends[1]


def near_quantile(level: float, member: Distribution) -> Function:
    """The quantile to first order about this member's; between atoms, it is interpolated."""
    x, support = member.ppf(level), member.family.support[0]
    if support.has_density and support.has_atoms and member.cdf(x) > level + 1e-9:
        return lambda _: float(x)
    height = member.pdf(x) if "logpdf" in member.family.offers else 1.0

    def near(other: Distribution) -> float:
        excess = other.sf(x) - (1 - level) if level > 0.5 else level - other.cdf(x)
        atoms = support.countable and "logpdf" in other.family.offers
        return float(x + excess / (other.pdf(x) if atoms else height))

    return near
