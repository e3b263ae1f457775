"""A fitted distribution function with its pointwise confidence band.

The band passes through the intervals of `Fit.quantile` or `Fit.derived` at some knots. Between
them, only its distance from the fit is interpolated.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit

from momentry import progress
from momentry.data.samples.spans import just_below
from momentry.errors import DataError
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.report.plots.empirical import Curve, Window
from momentry.report.plots.scales import Scale

if TYPE_CHECKING:
    from momentry.report.result import Derived, Fit

#: The points of a curve, and the most atoms that get a step of their own.
CURVE_POINTS, _MOST_STEPS = 300, 400
#: The knots of a band where the fit is one smooth arc, and where it may have several bends.
_KNOTS, _MORE_KNOTS = 11, 17
#: Where each tail is an integral, there are no more than so many.
_FEW_KNOTS = 6
#: An end that is infinite is drawn so many times the length of the curve away.
_FAR = 10
#: No end is drawn nearer to the curve than this share of that.
_NEAR = 1e-10


class Band(NamedTuple):
    """Its two sides stop where the fit has no intervals."""

    fit: Curve
    low: Curve
    high: Curve

    @property
    def is_whole(self) -> bool:
        """Whether it runs along most of the fit."""
        return min(len(self.low.x), len(self.high.x)) > len(self.fit.finite().x) / 2


def _has_slow_tails(fit: "Fit") -> bool:
    """Whether some component has no formula for its distribution function."""
    parts = (component.part.family for component in fit.family.components)
    return any(part.size and "cdf" not in part.given_formulas for part in parts)


def is_out_of_reach(fit: "Fit") -> bool:
    """Whether a band would take minutes: on a boundary, each interval needs thousands of tails."""
    return _has_slow_tails(fit) and bool(fit.findings.irregular) and fit.resamples is None


def _ends(fit: "Fit", find: Callable[[], "Derived"], count: int) -> Array:
    """Of shape (2, count)."""
    if is_out_of_reach(fit):
        return np.full((2, count), np.nan)
    try:
        with progress.watched():
            progress.note("finding the confidence band")
            return np.array(find()[1:])
    except DataError:
        # The fit has kept neither its rows nor the covariance of its parameters.
        return np.full((2, count), np.nan)


def _offsets(knots: Array, gaps: Array, odds: Array, far: float) -> Array:
    """At these levels, from the two sides' ``gaps`` at the knots; nan unless both are known."""
    from scipy.interpolate import PchipInterpolator

    found = np.full((2, len(odds)), np.nan)
    for side, sign, own in zip(found, (-1, 1), gaps, strict=True):
        if (known := ~np.isnan(own)).sum() < 2:
            continue
        # Gaps grow by factors, and this cubic does not swing beside an infinite one.
        x, y = knots[known], np.log((sign * own[known]).clip(_NEAR * far, far))
        side[:] = sign * np.exp(PchipInterpolator(x, y)(inner := odds.clip(x[0], x[-1])))
        side[~np.isclose(inner, odds)] = np.nan
    found[:, np.isnan(found).any(axis=0)] = np.nan
    return found


@np.errstate(all="ignore")
def _by_levels(fit: "Fit", window: Window, scale: Scale, reach: Array, level: float) -> Band:
    """From intervals for the quantiles."""
    count = _FEW_KNOTS if _has_slow_tails(fit) else _KNOTS
    knots, member = np.linspace(reach[0], reach[1], count), fit.distribution
    knots = np.unique(np.append(knots, reach[2:]).round(9))
    odds = np.union1d(np.linspace(knots[0], knots[-1], CURVE_POINTS), knots)
    x = window.quantiles(member, odds)
    if window == Window():
        ends = _ends(fit, partial(fit.quantile, expit(knots), level), len(knots))
    else:
        ends = _ends(
            fit, partial(fit.derived, partial(window.quantiles, odds=knots), level), len(knots)
        )
    if fit.family.support[0].ends[0] >= 0:
        # Positive ends stay positive, and far ones are nearly straight in their logarithms.
        scale = Scale("log")
    along = scale.forward(x)
    along[np.isinf(along)] = np.nan
    if np.isnan(along).all():
        return Band(Curve(x, odds), *[Curve(x[:0], odds[:0])] * 2)
    gaps = scale.forward(ends.clip(scale.least)) - along[odds.searchsorted(knots)]
    far = _FAR * (np.nanmax(along) - np.nanmin(along))
    far = max(far, 2 * np.abs(gaps[np.isfinite(gaps)]).max(initial=0))
    low, high = (scale.backward(along + own) for own in _offsets(knots, gaps, odds, far))
    return Band(Curve(x, odds), Curve(low, odds).finite(), Curve(high, odds).finite())


@np.errstate(all="ignore")
def fitted_curve(member: Distribution, window: Window, scale: Scale, ends: Array) -> Curve:
    """Between two values, with an upright step at each atom unless these are very many."""
    support, (first, last) = member.family.support[0], ends
    x = np.union1d(scale.grid(first, last, CURVE_POINTS), ends)
    if support.countable and last - first > _MOST_STEPS:
        atoms = np.unique(support.nearest_atoms(x))
    else:
        atoms = support.atoms(first, last) if support.has_atoms else np.empty(0)
    inside = np.unique(np.concatenate([ends if support.countable else x, atoms]))
    steps = atoms if len(atoms) < CURVE_POINTS or last - first <= _MOST_STEPS else atoms[:0]
    asked = np.append(just_below(steps, support), inside)
    order = np.argsort(asked, kind="stable")
    return Curve(np.append(steps, inside)[order], window.odds(member, asked[order]))


@np.errstate(all="ignore")
def _by_values(fit: "Fit", window: Window, scale: Scale, ends: Array, level: float) -> Band:
    """From intervals for the shares below, which stay smooth across atoms and gaps."""
    curve = fitted_curve(fit.distribution, window, scale, ends)
    # Of two points at an atom, the second has the level there.
    is_own = np.append(np.diff(curve.x) > 0, True) & np.isfinite(curve.odds)
    levels, firsts = np.unique(curve.odds[is_own], return_index=True)
    x = curve.x[is_own][firsts]
    if len(x) > (count := _FEW_KNOTS if _has_slow_tails(fit) else _MORE_KNOTS):
        # Knots are spread evenly along the curve.
        along = sum((own - own[0]) / np.ptp(own) for own in (scale.forward(x), levels))
        chosen = np.searchsorted(along, np.linspace(0, 2, count)).clip(0, len(x) - 1)
        x, levels = x[np.unique(chosen)], levels[np.unique(chosen)]
    gaps = _ends(fit, partial(fit.derived, partial(window.odds, x=x), level), len(x)) - levels
    if len(x) == 1:
        levels, gaps = np.append(levels, levels + 1), gaps.repeat(2, axis=1)
    sides = curve.odds + _offsets(
        levels, gaps, curve.odds, _FAR * (1 + np.ptp(curve.finite().odds))
    )
    return Band(curve, Curve(curve.x, sides[1]).finite(), Curve(curve.x, sides[0]).finite())


def band_of(
    fit: "Fit", window: Window, scale: Scale, reach: Array, seen: Array, level: float
) -> Band:
    """Between the first two log odds of ``reach``, which hold the levels of the values ``seen``.

    Any further log odds become knots, where the band is found level by level.
    """
    family, member = fit.family, fit.distribution
    if len(family.components) == 1 and not family.support[0].has_atoms:
        return _by_levels(fit, window, scale, reach, level)
    x = np.append(seen, window.quantiles(member, np.linspace(reach[0], reach[1], _MORE_KNOTS)))
    if window == Window():
        # The band reaches its outermost levels further out than the fit does.
        x = np.append(x, _ends(fit, partial(fit.quantile, expit(reach[:2]), level), 2))
    x = x[np.isfinite(x) & (x > scale.least)]
    if not len(x):
        return Band(*[Curve(x, x)] * 3)
    return _by_values(fit, window, scale, np.array([x.min(), x.max()]), level)
