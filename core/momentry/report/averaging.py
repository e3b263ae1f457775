"""Quantiles averaged over models, with intervals that allow for the choice among them.

The estimate is a quantile of the weighted mean of the distribution functions. Each end of the
interval is where the weighted mean of the models' own tail areas reaches its level, as in Fletcher
and Turek's model-averaged tail areas.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from momentry.estimate.effort import NEGLIGIBLE
from momentry.numeric.ndarrays import Array
from momentry.report.result import Derived, Fit

#: A model is left out of an interval if its weight is under this share of the chance in one tail.
_LEAST_SHARE = 0.02
#: A bracket is cut into so many parts, so many times.
_PARTS, _ROUNDS = 64, 10


def averaged_quantile(
    fits: Sequence[Fit], weights: Array, shares: Array, level: float, floor: float
) -> Derived:
    """For probabilities ``shares`` of any shape. No end lies below the ``floor``."""
    own = [fit for fit, weight in zip(fits, weights, strict=True) if weight > 0]
    weights, tail = weights[weights > 0], (1 - level) / 2
    trusted = _without_assumed_shapes(own, weights)
    matter = np.flatnonzero(trusted >= min(_LEAST_SHARE * tail, trusted.max()))
    # A model's tail areas are read from two of its intervals: the one asked for, and a shorter one.
    reach = -ndtri(tail)
    wide = [own[i].quantile(shares.ravel(), level) for i in matter]
    if len(matter) > 1:
        short = [own[i].quantile(shares.ravel(), 2 * ndtr(reach / 2) - 1) for i in matter]
    else:
        short = wide
    knots = np.array(
        [[a.low, b.low, a.estimate, b.high, a.high] for a, b in zip(wide, short, strict=True)]
    )
    found = np.empty((3, shares.size))
    for j, share in enumerate(shares.flat):
        estimate = _mean_quantile(own, weights, share)
        ends = _ends(knots[..., j], trusted[matter], reach)
        if all(fit.family.support[0].is_whole for fit in own):
            ends = np.array([np.floor(ends[0] + 0.5), np.ceil(ends[1] - 0.5)])
        low = np.minimum(np.maximum(ends[0], floor), estimate)
        found[:, j] = estimate, low, np.maximum(ends[1], estimate)
    columns = found.reshape(3, *shares.shape)
    return Derived(*(columns if shares.shape else columns.tolist()))


def _without_assumed_shapes(fits: Sequence[Fit], weights: Array) -> Array:
    """A model with one parameter hands its weight to the freer ones that fit at least as well.

    Its tail areas take its shape for certain. It keeps much of its weight when that shape is a
    little wrong, and would then make the interval miss.
    """
    sizes = np.array([fit.df - _atoms(fit) for fit in fits])
    heights = np.array([fit.log_likelihood for fit in fits], dtype=float)
    found = weights.copy()
    for i in np.flatnonzero(sizes == 1):
        freer = weights * ((sizes > 1) & (heights > heights[i] - NEGLIGIBLE))
        if freer.any():
            found += weights[i] * freer / freer.sum()
            found[i] = 0
    return found


def _atoms(fit: Fit) -> int:
    """How many of its components have only a weight to fit."""
    return sum(not component.part.family.size for component in fit.family.components)


def _least_reaching(rising: Callable[[Array], Array], level: float, points: Array) -> float:
    """The least x at which a function reaches the level, between the outermost of the points."""
    grid = np.unique(points)
    for _ in range(_ROUNDS):
        reached = np.append(rising(grid[:-1]) >= level, True)
        if not (first := int(reached.argmax())):
            return float(grid[0])
        low, high = grid[first - 1], grid[first]
        grid = np.linspace(low, high, _PARTS + 1)
    return float(high)


def _mean_quantile(fits: Sequence[Fit], weights: Array, share: float) -> float:
    """It is sought in the smaller tail, whose masses keep their digits."""
    members = [fit.distribution for fit in fits]
    own = np.array([member.ppf(share) for member in members])
    own = own.clip(-np.finfo(float).max / 2, np.finfo(float).max / 2)[~np.isnan(own)]
    if np.ptp(own) == 0:
        return float(own[0])

    def rising(x: Array) -> Array:
        tails = [member.cdf(x) if share < 0.5 else -member.sf(x) for member in members]
        return np.asarray(weights @ np.array(tails))

    found = _least_reaching(rising, share if share < 0.5 else share - 1, own)
    return float(np.rint(found)) if all(m.family.support[0].is_whole for m in members) else found


def _scores(knots: Array, reach: float, x: Array) -> Array:
    """The Gaussian score of one model's confidence that the quantile is at most x.

    It is linear between the ``knots`` and beyond them: in log x, if they are all positive. Past an
    infinite end it stays short of the ``reach``.
    """
    scores, knots = reach * np.linspace(-1, 1, len(knots)), np.maximum.accumulate(knots)
    if knots[0] > 0:
        knots, x = np.log(knots), np.log(np.maximum(x, 0))
    scores, knots = scores[np.isfinite(knots)], knots[np.isfinite(knots)]
    found = np.interp(x, knots, scores)
    if scores[0] == -reach:
        found += np.where(x < knots[0], (x - knots[0]) / (knots[1] - knots[0]) * reach / 2, 0)
    if scores[-1] == reach:
        found += np.where(x > knots[-1], (x - knots[-1]) / (knots[-1] - knots[-2]) * reach / 2, 0)
    return np.asarray(found)


@np.errstate(all="ignore")
def _ends(knots: Array, weights: Array, reach: float) -> Array:
    """From each model's knots, in a row; nan if the models with none could decide them."""
    known, tail = ~np.isnan(knots).any(axis=1) & np.isfinite(knots[:, 2]), float(ndtr(-reach))
    if weights[~known].sum() > tail * weights.sum():
        return np.full(2, np.nan)
    knots, weights = knots[known], weights[known] / weights[known].sum()
    if len(knots) == 1:
        return np.asarray(knots[0, [0, -1]])

    def confidence(x: Array) -> Array:
        return np.asarray(weights @ ndtr([_scores(own, reach, x) for own in knots]))

    # Each end lies among the models' own, unless some of those are infinite.
    points = knots[np.isfinite(knots)]
    far = np.ptp(points) * np.geomspace(1, 1e12, 13)
    below = points.min() - far if np.isinf(knots[:, 0]).any() else points
    above = points.max() + far if np.isinf(knots[:, -1]).any() else points
    end = partial(_least_reaching, confidence, points=np.concatenate([below, points, above]))
    low, high = end(tail), end(1 - tail)
    lowest, highest = points.min() - far[-1], points.max() + far[-1]
    return np.array(
        [
            -np.inf if low == lowest < points.min() else low,
            np.inf if high == highest > points.max() else high,
        ]
    )
