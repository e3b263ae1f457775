"""From the samples of many groups to the estimates of those that need no search of their own."""

from dataclasses import dataclass, replace

import numpy as np

from momentry.data.samples.many_samples import Samples
from momentry.estimate import policy
from momentry.estimate.batched import contest, tuning
from momentry.estimate.batched.batch import Batch, Lane
from momentry.estimate.batched.screening import Suspicions, suspicions
from momentry.estimate.general.boundary import boundary, information_at, on_closed_ends
from momentry.estimate.general.corners import corners_and_edges
from momentry.estimate.general.finishing import inwards
from momentry.estimate.general.likelihood_engine import OTHER_STEPS
from momentry.estimate.general.placement import Shapes
from momentry.estimate.general.widths import Widths, surely_regular
from momentry.estimate.outcome import Flaws
from momentry.model.coordinates import coordinates_of
from momentry.model.density.density import density_of
from momentry.model.distribution import plain
from momentry.model.entries import numbers_at
from momentry.model.family import Family
from momentry.model.leaves import all_leaves, kinds, weights_of
from momentry.model.moments.ranks import distinguishable
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Ascent

#: A lane that runs to an end of the domain is followed until a step would gain less than this.
_TOLERANCE = 1e-7
#: A maximum gets a closer look if a coordinate's variance is above this, or if an eigenvalue of
#: the information, scaled to a unit diagonal, is below this.
_VAGUE, _FLAT = 20.0, 1e-9
#: Above this variance, even a short last step may change the curvature, which is taken again.
_WEAK = 0.05
#: Standard errors from differences must agree to this share between steps.
_AGREEMENT = 5e-3
#: Two climbs that end within this much log-likelihood found one maximum.
_SAME_VALUE = 1e-3
#: A climb has stalled short of its end if a step in one coordinate still promises this much.
_STALLED = 0.02


@dataclass(frozen=True, eq=False, kw_only=True)
class Settled:
    """Each array has a row for each of the ``groups``, in the data's own units."""

    groups: Array
    theta: Array
    #: Of the `number_names`.
    errors: Array
    log_likelihood: Array
    #: By position in ``groups``, for those that have any.
    flaws: dict[int, Flaws]
    suspicions: Suspicions


def can_be_lanes(family: Family) -> bool:
    """Whether moments give a start, and Newton's method alone can finish."""
    if family.dim > 1 or family.ties or family.takes_labels:
        return False
    family = family.underlying[0] if family.underlying else family
    support = family.support[0]
    return (
        family.has_moments
        and "logpdf" in family.offers
        and 0 < family.size <= policy.CHEAP_NEWTON_PARAMETERS
        and not (support.has_atoms and support.has_density)
        and not (corners_and_edges(family)[0].any() or coordinates_of(family).whole.any())
        and distinguishable(family) == family.size
    )


def settled(family: Family, data: Samples, poor: float) -> Settled | None:
    """For a family that `can_be_lanes`; None if no group is settled.

    A fit is ``poor`` below that p-value.
    """
    with np.errstate(all="ignore"):
        lengths = data.points.lengths
        enough = lengths >= family.size * (len(family.components) > 1 and data.kind.has_values)
        groups = np.flatnonzero(data.usable(family) & enough & (lengths <= tuning.GROUP_RECORDS))
        if not len(groups):
            return None
        inner = data = data.taking(groups)
        base, volumes = family, np.zeros(len(groups))
        if family.underlying:
            base, (transform,) = family.underlying
            if transform is None or (changed := data.transformed(transform)) is None:
                return None
            inner, exact = changed, data.exact
            volumes = exact.reduced(np.add, transform.log_slope(exact.x) * exact.frequencies)
        found = _in_lanes(family, Batch(base, inner), data, poor)
        if found is None or not len(found.groups):
            return None
    total = found.log_likelihood + volumes[found.groups]
    return replace(found, groups=groups[found.groups], log_likelihood=total)


def _in_lanes(shown: Family, batch: Batch, data: Samples, poor: float) -> Settled | None:
    """``shown`` and ``data`` are the user's, of which the batch may have a transform."""
    z, groups = contest.starts(batch)
    if not len(groups):
        return None
    found, groups = _highest(batch.ascended(batch.likelihood, z, groups, _TOLERANCE), groups)
    found = _in_order(shown, batch, found, groups)
    z, hessians = found.z, found.expansion.hessian
    errors, variances = _errors(batch, z, hessians)
    if len(weak := np.flatnonzero((variances > _WEAK) & np.isfinite(found.value))):
        hessians[weak] = batch.likelihood.expansion(z[weak], groups[weak]).hessian
        errors[weak], variances[weak] = _errors(batch, z[weak], hessians[weak])
    inside = variances < _VAGUE
    theta = batch.coordinates.parameters(z)
    trapped = (inwards(found.expansion) * ~batch.coordinates.linear).any(axis=1) & ~inside
    slopes, bends = found.expansion.gradient, np.abs(hessians.diagonal(0, 1, 2))
    stalled = (slopes * slopes > 2 * _STALLED * (bends + _TOLERANCE)).any(axis=1)
    kept = np.isfinite(found.value) & ~trapped & ~stalled
    for stretch in OTHER_STEPS if _is_differenced(batch) else ():
        other = batch.likelihood_with(stretch).expansion(z, groups).hessian
        kept &= (np.abs(_errors(batch, z, other)[0] / errors - 1) < _AGREEMENT).all(axis=1)
    errors[:, : z.shape[1]] *= batch.frame.factor[groups]
    regular = np.ones(len(z), dtype=bool)
    if batch.k > 1:
        points = batch.samples.points.taking(groups)
        regular = surely_regular(batch.family, Shapes.of(batch.family, theta), points)
    plain_case, flaws = inside & found.converged & regular, {}
    if several := not contest.has_one_free_component(batch.family):
        rows = weights_of(batch.family)(theta).min(axis=1) * batch.samples.counts[groups]
        kept &= plain_case & (rows > tuning.GROUP_CLASS_ROWS)
    for i in np.flatnonzero(kept & ~plain_case).tolist():
        if (closer := _closer_look(batch, int(groups[i]), found, i)) is None:
            kept[i] = False
        else:
            theta[i], errors[i], flaws[i] = closer
    parameters = batch.frame.taking(groups).parameters(theta)
    if not (kept := kept & np.isfinite(parameters).all(axis=1)).any():
        return None
    doubts = np.array(suspicions(shown, data.taking(groups[kept]), parameters[kept], poor))
    if several:
        # A mixture that does not suit its rows may have maxima that only the full search finds.
        kept[kept], doubts = ~doubts.any(axis=0), doubts[:, ~doubts.any(axis=0)]
    groups, places = groups[kept], kept.cumsum() - 1
    weight, unit = batch.weight[groups], batch.frame.unit[groups, 0]
    volumes = data.exact.counts[groups] * np.log(unit) if (unit != 1).any() else 0
    return Settled(
        groups=groups,
        theta=parameters[kept],
        errors=errors[kept] / np.sqrt(weight)[:, None],
        log_likelihood=weight * found.value[kept] - volumes,
        flaws={int(places[i]): own for i, own in flaws.items() if kept[i] and own != Flaws()},
        suspicions=Suspicions(*doubts),
    )


def _is_differenced(batch: Batch) -> bool:
    formula = batch.samples.kind.formula
    return any(formula in density_of(own.family).differenced for own in all_leaves(batch.family))


def _highest(found: Ascent, groups: Array) -> tuple[Ascent, Array]:
    """One lane for each group. A group with another maximum nearly as high gets no value."""
    order = np.lexsort((-found.value, groups))
    own, firsts, places = np.unique(groups[order], return_index=True, return_inverse=True)
    best = order[firsts]
    behind = found.value[best][places] - found.value[order]
    rivals = (behind > _SAME_VALUE) & ((behind < tuning.GROUP_TIE) | ~found.converged[order])
    expansion = found.expansion.taking(best)
    expansion.value[places[rivals]] = -np.inf
    return Ascent(found.z[best], expansion, found.converged[best], found.halted[best]), own


def _in_order(shown: Family, batch: Batch, found: Ascent, groups: Array) -> Ascent:
    """With the components in their usual order, and the expansion there."""
    if not shown.swaps:
        return found
    theta, doubtful = batch.coordinates.parameters(found.z), np.isfinite(found.value)
    if shown is batch.family and len(kinds(shown)) == 1 and len(shown.swaps) == batch.k - 1:
        doubtful &= ~(np.diff(Shapes.of(shown, theta).means[..., 0]) > 0).all(axis=1)
    ordered = theta.copy()
    for i in np.flatnonzero(doubtful):
        ordered[i] = shown.pack(shown.canonical(plain(shown.unpack(theta[i]))))
    if len(moved := np.flatnonzero(doubtful & (ordered != theta).any(axis=1))):
        found.z[moved] = batch.coordinates.of(ordered[moved])
        again = batch.likelihood.expansion(found.z[moved], groups[moved])
        for whole, part in zip(found.expansion, again, strict=True):
            whole[moved] = part
    return found


def _errors(batch: Batch, z: Array, hessians: Array) -> tuple[Array, Array]:
    """In working units; and the largest variance of a coordinate, which is inf where it is flat."""
    information = -np.nan_to_num(hessians)
    unit = (np.abs(information.diagonal(0, 1, 2)) + 1e-100) ** -0.5
    scaled = np.nan_to_num(information * unit[:, :, None] * unit[:, None]).clip(-2, 2)
    values, vectors = np.linalg.eigh(scaled)
    root = unit[:, :, None] * vectors / np.sqrt(values)[:, None]
    largest = np.where(values[:, 0] > _FLAT, np.vecdot(root, root).max(axis=1), np.inf)
    return np.hypot.reduce(numbers_at(batch.coordinates, z)[1] @ root, axis=2, initial=0), largest


def _closer_look(
    batch: Batch, group: int, found: Ascent, i: int
) -> tuple[Array, Array, Flaws] | None:
    """The parameters, errors and flaws of lane i, as a single fit finds them.

    The family has one free component. None where the flaws could mean that there is no maximum.
    """
    lane, z, samples, family = Lane(batch, group), found.z[i], batch.samples, batch.family

    height = batch.likelihood.of_group(group)
    free, theta = np.ones(len(z), dtype=bool), batch.coordinates.parameters(z)
    ends = boundary(lane, z, -np.nan_to_num(found.expansion.hessian[i]), free, height)
    limits, errors = ends.limits, information_at(lane, z, ends).errors()
    flaws = Flaws(limits=limits)
    if batch.k > 1:
        standing = Widths(family, samples.sample(group)).diagnose(Shapes.of(family, theta[None]))
        flaws = replace(flaws, **standing.positions())
    if not limits and (not found.converged[i] or np.isnan(errors).any()):
        return None
    exact = samples.exact.lengths[group] == samples.records.lengths[group]
    if limits and not (exact and family.support[0].countable):
        return None
    value = float(found.value[i])
    return on_closed_ends(batch.coordinates, z, value, limits, height), errors, flaws
