"""From the samples of many groups to the estimates of those that need no search of their own."""

from dataclasses import dataclass, replace
from itertools import combinations, compress
from typing import Any

import numpy as np

from momentry.data.samples.many_samples import Samples
from momentry.data.samples.sample import Sample
from momentry.estimate import effort, precision
from momentry.estimate.batched import brief_search
from momentry.estimate.batched.batch import Batch, Climbs, batch_of
from momentry.estimate.batched.brief_search import QUICK, THOROUGH, Race, single_climbs
from momentry.estimate.batched.screening import Suspicions, suspicions
from momentry.estimate.general.boundary import boundary, information_at, on_closed_ends
from momentry.estimate.general.finishing import inwards
from momentry.estimate.general.likelihood_engine import OTHER_STEPS
from momentry.estimate.general.moving_ends import (
    CLEAR_ORDER,
    REGULAR_ORDER,
    movers_of,
    orders_beside,
)
from momentry.estimate.general.placement import Shapes
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.single_starts import are_near_limits
from momentry.estimate.general.standard_members import standard_members
from momentry.estimate.general.widths import Widths
from momentry.estimate.inference.covariance import inverted
from momentry.estimate.outcome import Flaws
from momentry.estimate.search.degeneracy import SMALL_ROWS, THIN_ROWS
from momentry.model.density.density import density_of
from momentry.model.distribution import plain
from momentry.model.entries import numbers_at
from momentry.model.family import Family
from momentry.model.leaves import all_leaves, kinds
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Expansion

#: A lane that runs to an end of the domain is followed until a step would gain less than this.
_TOLERANCE = 1e-7
#: Above this variance of a coordinate, even a short last step may change the curvature.
_WEAK = 0.05
#: A maximum is on a ridge if, in some direction, unknown classes leave under this share of the
#: information that known ones would give.
_RIDGE = 0.2


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupMaxima:
    """Each array has a row for each of the ``groups``, in the data's own units."""

    groups: Array
    theta: Array
    #: Of the `number_names`.
    errors: Array
    log_likelihood: Array
    #: By position in ``groups``, for those that have any.
    flaws: dict[int, Flaws]
    suspicions: Suspicions


@np.errstate(all="ignore")
def group_maxima(family: Family, data: Samples, poor: float) -> GroupMaxima | None:
    """For a family that `can_be_lanes`; None if every group needs a search of its own.

    A fit is ``poor`` below that p-value.
    """
    if (batch := batch_of(family, data)) is None:
        return None
    several = not brief_search.has_one_free_component(batch.family)
    climbs = _mixture_climbs(batch) if several else single_climbs(batch, _TOLERANCE)
    if not len((found := _unrivalled(climbs)).z):
        return None
    found = _in_order(family, batch, found)
    groups, z, hessians = found.samples, found.z, found.hessian
    errors, variances = _errors(batch, z, hessians)
    if len(weak := np.flatnonzero(variances > _WEAK)):
        hessians[weak] = batch.likelihood.expansion(z[weak], groups[weak]).hessian
        errors[weak], variances[weak] = _errors(batch, z[weak], hessians[weak])
    inside = variances < 0.8 * precision.FAR_OUT**2
    kept = ~_has_stalled(batch, found, inside) & _are_steady(batch, z, groups, errors)
    if not several:
        kept &= ~are_near_limits(batch.family, z, hessians, batch.samples.counts[groups]).any(
            axis=1
        )
    errors[:, : z.shape[1]] *= batch.frame.factor[groups]
    theta, flaws = batch.coordinates.parameters(z), {}
    orders = orders_beside(batch.family, theta, batch.samples.points.extremes()[groups])
    ordinary = inside & found.converged & _are_broad(batch, theta, groups, several)
    regular = orders.min(axis=1) > REGULAR_ORDER
    plain_rows = batch.samples.kind.has_values and standard_members(batch.family) is not None
    kept &= regular | (ordinary & plain_rows & (orders.min(axis=1) > CLEAR_ORDER))
    for i in np.flatnonzero(kept & ~regular).tolist():
        edges = movers_of(batch.family)[0, orders[i] <= REGULAR_ORDER].any(axis=0)
        errors[i, edges], names = np.nan, compress(batch.family.entry_names, edges)
        flaws[i] = Flaws(edges=tuple(names), end_order=float(orders[i].min()))
    for i in np.flatnonzero(kept & ~ordinary).tolist():
        if several or (closer := _closer_look(batch, found, i)) is None:
            kept[i] = False
        else:
            theta[i], errors[i], flaws[i] = closer
    theta = batch.frame.taking(groups).parameters(theta)
    if not (kept := kept & np.isfinite(theta).all(axis=1)).any():
        return None
    given = data.taking(batch.positions[groups[kept]])
    doubts = np.array(suspicions(family, given, theta[kept], poor))
    if several:
        # A mixture that does not suit its rows may have maxima that only the full search finds.
        kept[kept], doubts = ~doubts.any(axis=0), doubts[:, ~doubts.any(axis=0)]
    groups, places = groups[kept], kept.cumsum() - 1
    return GroupMaxima(
        groups=batch.positions[groups],
        theta=theta[kept],
        errors=errors[kept] / np.sqrt(batch.weight[groups, None]),
        log_likelihood=batch.log_likelihoods(found.value[kept], groups),
        flaws={int(places[i]): own for i, own in flaws.items() if kept[i] and own != Flaws()},
        suspicions=Suspicions(*doubts),
    )


def _mixture_climbs(batch: Batch) -> Climbs:
    """Of the groups whose components are clearly there. A race that leaves doubt is run again."""
    every = np.arange(len(batch))
    race = Race(batch, every, QUICK._replace(starts=1))
    candidates = race.run()
    leaders, tops = candidates.z[every, candidates.values.argmax(axis=1)], candidates.values.max(1)
    swaps, unlike = _swaps(batch.family)
    merged = race.moved(leaders, (swaps + np.eye(batch.k)) / 2)
    losses = tops - merged.values.max(axis=1)
    certain = (losses > 3 * effort.NOISE) & (candidates.within(effort.NOISE).sum(axis=1) == 1)
    found = [(leaders[certain], every[certain])]
    if len(doubtful := every[~certain & (losses > effort.NOISE)]):
        candidates = Race(batch, doubtful, THOROUGH).run()
        chosen = candidates.within(effort.NOISE)
        found.append((candidates.z[chosen], doubtful[chosen.nonzero()[0]]))
    if unlike.any():
        # Unlike components in each other's place are another maximum, of nearly the same shape.
        candidates = race.moved(leaders, swaps[unlike])
        chosen = (candidates.values > tops[:, None] - 3 * effort.NOISE) & (losses > effort.NOISE)[
            :, None
        ]
        found.append((candidates.z[chosen], chosen.nonzero()[0]))
    z, groups = map(np.concatenate, zip(*found, strict=True))
    climbs = batch.climbed(z, groups, _TOLERANCE)
    # The quantiles can flatter a mixture, so a doubtful one must keep its lead on the rows.
    own = climbs.taking(~certain[groups]).highest()
    z = merged.z[own.samples, merged.values[own.samples].argmax(axis=1)]
    unclear = own.samples[own.value - batch.likelihood.value(z, own.samples) < effort.NOISE]
    return _along_ridges(batch, climbs.taking(~np.isin(groups, unclear)))


def _swaps(family: Family) -> tuple[Array, Array]:
    """For each pair of components, the matrix that swaps them, and whether they are unlike."""
    own = [component.part.family for component in family.components]
    pairs, axes = list(combinations(range(len(own)), 2)), np.eye(len(own))
    swaps = [axes - np.outer(axes[i] - axes[j], axes[i] - axes[j]) for i, j in pairs]
    unlike = [own[i] != own[j] and own[i].size * own[j].size > 0 for i, j in pairs]
    return np.array(swaps), np.array(unlike)


def _along_ridges(batch: Batch, climbs: Climbs) -> Climbs:
    """With climbs from three deviations to either side of each best maximum that is on a ridge."""
    best = climbs.taking(np.isfinite(climbs.value)).highest()
    values, vectors = np.linalg.eigh(best.metric)
    basis = vectors / np.sqrt(np.abs(values) + 1e-9)[:, None]
    shares, axes = np.linalg.eigh(-basis.mT @ best.hessian @ basis)
    steps = 3 * (basis @ axes)[..., 0] / np.sqrt(np.fmax(shares[:, :1], 0.01))
    starts, flat = np.vstack([best.z + steps, best.z - steps]), np.tile(shares[:, 0] < _RIDGE, 2)
    return climbs.joined(batch.climbed(starts[flat], np.tile(best.samples, 2)[flat], _TOLERANCE))


def _unrivalled(climbs: Climbs) -> Climbs:
    """The best lane of each group, unless another ends, or may yet end, nearly as high."""
    best = (climbs := climbs.taking(np.isfinite(climbs.value))).highest()
    behind = best.value[best.samples.searchsorted(climbs.samples)] - climbs.value
    rivals = (behind > 1e-3) & (
        (behind < effort.CONTENDER_GAP) | ~(climbs.converged | climbs.degenerate)
    )
    return best.taking(~best.degenerate & ~np.isin(best.samples, climbs.samples[rivals]))


def _has_stalled(batch: Batch, found: Climbs, inside: Array) -> Array:
    """Marks the lanes that rest at an end of the domain, or elsewhere, short of a maximum."""
    moves = inwards(found.z, Expansion(found.value, found.gradient, found.hessian, found.metric))
    rising = found.gradient**2 > 0.04 * (np.abs(found.hessian.diagonal(0, 1, 2)) + _TOLERANCE)
    return np.asarray(((moves * ~batch.coordinates.linear).any(axis=1) & ~inside) | rising.any(1))


def _are_steady(batch: Batch, z: Array, groups: Array, errors: Array) -> Array:
    """Marks the standard errors that are exact, or that other differences confirm to 0.5%."""
    steady, formula = np.ones(len(z), dtype=bool), batch.samples.kind.formula
    if any(formula in density_of(own.family).differenced for own in all_leaves(batch.family)):
        for stretch in OTHER_STEPS:
            other = batch.likelihood_with(stretch).expansion(z, groups).hessian
            steady &= (np.abs(_errors(batch, z, other)[0] / errors - 1) < 5e-3).all(axis=1)
    return steady


def _are_broad(batch: Batch, theta: Array, groups: Array, several: bool) -> Array:
    """Marks the members whose every component has many rows, and not mostly of one value."""
    if batch.k == 1:
        return np.ones(len(theta), dtype=bool)
    shapes, points = Shapes.of(batch.family, theta), batch.samples.points
    least = THIN_ROWS if several else SMALL_ROWS
    broad = shapes.weights.min(axis=1) * points.counts[groups] > least
    if batch.family.support[0].has_atoms:
        return np.asarray(broad)
    gaps = np.diff(points.x, prepend=0)
    gaps[points.starts[:-1]] = 0
    narrow = 4 * shapes.variances.min(axis=(1, 2)) < points.reduced(np.maximum, gaps)[groups] ** 2
    for i in np.flatnonzero(broad & narrow & (points.lengths < points.counts)[groups]):
        broad[i] = not any(_component_flaws(batch, groups[i], theta[i]).values())
    return np.asarray(broad)


def _component_flaws(batch: Batch, group: int, theta: Array) -> dict[str, Any]:
    widths = Widths(batch.family, batch.samples.sample(group))
    return widths.diagnose(Shapes.of(batch.family, theta[None])).positions()


def _in_order(shown: Family, batch: Batch, found: Climbs) -> Climbs:
    """With the components in their usual order."""
    if not shown.swaps:
        return found
    theta, doubtful = batch.coordinates.parameters(found.z), np.ones(len(found.z), dtype=bool)
    if shown is batch.family and len(kinds(shown)) == 1 and len(shown.swaps) == batch.k - 1:
        doubtful &= ~(np.diff(Shapes.of(shown, theta).means[..., 0]) > 0).all(axis=1)
    ordered = theta.copy()
    for i in np.flatnonzero(doubtful):
        ordered[i] = shown.pack(shown.canonical(plain(shown.unpack(theta[i]))))
    moved = (ordered != theta).any(axis=1)
    again = batch.climbed(batch.coordinates.of(ordered[moved]), found.samples[moved], _TOLERANCE)
    return found.taking(~moved).joined(again).highest()


def _errors(batch: Batch, z: Array, hessians: Array) -> tuple[Array, Array]:
    """In working units; and the largest variance of a coordinate, which is inf where it is flat."""
    root, flat, _ = inverted(-np.nan_to_num(hessians), accuracy=1e-9)
    largest = np.where(flat.any(axis=(1, 2)), np.inf, np.vecdot(root, root).max(axis=1))
    return np.hypot.reduce(numbers_at(batch.coordinates, z)[1] @ root, axis=2, initial=0), largest


class _OneGroup(Problem):
    """As much of a problem as inference on a maximum takes."""

    def __init__(self, batch: Batch, group: int) -> None:
        self.family, self.k, self.coordinates = batch.family, batch.k, batch.coordinates
        self.frame = batch.frame.taking(group)
        self.sample = Sample(count=float(batch.samples.counts[group]))


def _closer_look(batch: Batch, found: Climbs, i: int) -> tuple[Array, Array, Flaws] | None:
    """The parameters, errors and flaws of lane i, as a single fit finds them.

    The family has one free component. None where the flaws could mean that there is no maximum.
    """
    group, z = int(found.samples[i]), found.z[i]
    problem, height = _OneGroup(batch, group), batch.likelihood.of_group(group)
    information, free = -np.nan_to_num(found.hessian[i]), np.ones(len(z), dtype=bool)
    ends = boundary(problem, z, information, free, height)
    limits, errors = ends.limits, information_at(problem, z, ends).errors()
    flaws = Flaws(limits=limits)
    if batch.k > 1:
        flaws = replace(flaws, **_component_flaws(batch, group, batch.coordinates.parameters(z)))
    if not limits and (not found.converged[i] or np.isnan(errors).any()):
        return None
    if any(batch.family.entry_names[j] in limits for j in np.flatnonzero(batch.coordinates.linear)):
        return None
    return on_closed_ends(batch.coordinates, z, found.value[i], limits, height), errors, flaws
