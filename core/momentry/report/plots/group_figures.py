"""One picture for the fits of many groups."""

from operator import attrgetter
from statistics import mode
from typing import TYPE_CHECKING, Any

import numpy as np

from momentry.errors import DataError
from momentry.numeric.ndarrays import Array
from momentry.report.findings import USUAL_LEVEL
from momentry.report.group_tables import shown
from momentry.report.plots.canvas import (
    Target,
    finished,
    footnote,
    new_figure,
    plain_text,
    shortened,
)
from momentry.report.plots.charts import CDF, Layer, draw_chart, place_legend
from momentry.report.plots.empirical import observations_of
from momentry.report.plots.figures import (
    CHART_SIZE,
    FOREST,
    chart_for,
    objection,
    require_kind,
    require_suited,
    value_name,
)
from momentry.report.plots.forest import LABELLED_ROWS, draw_intervals, forest_height
from momentry.report.plots.scales import Scale

if TYPE_CHECKING:
    from momentry.report.fits import Fits
    from momentry.report.result import Fit

#: Up to so many groups each get a colour. Of more, so many do, and so many others a grey curve.
_COLOURED, _PICKED, _GREY = 8, 3, 200
_LONGEST_LABEL = 30


def _spread(groups: Array, keys: Array, most: int) -> Array:
    """At most so many of the groups, evenly through the order of their keys."""
    order = groups[np.argsort(keys, kind="stable")]
    return order.take(np.linspace(0, len(order) - 1, min(most, len(order))).round().astype(int))


def _medians(fits: "Fits", groups: Array) -> Array:
    members = (fits.in_table(i).distribution for i in groups.tolist())
    return np.array([member.ppf(0.5) for member in members])


def _missing(fits: "Fits", groups: Array) -> list[str]:
    lacking = len(fits) - len(groups)
    return [f"Not drawn: {lacking:,} of {len(fits):,} groups, with no fit."] if lacking else []


def _usual_kind(own: "list[Fit]") -> str:
    if any(fit.summary is None or objection(fit, CDF) for fit in own):
        return FOREST
    kind = mode(chart_for(fit) or CDF for fit in own)
    return CDF if any(objection(fit, kind) for fit in own) else kind


def _draw_overlay(axes: Any, fits: "Fits", groups: Array, own: "dict[int, Fit]", kind: str) -> None:
    """The groups in ``own`` have their data and their bands, and the others only their curves."""
    for fit in own.values():
        require_suited(fit, kind)
    layers = [
        Layer(fit, f"C{rank}", shortened(shown(fits.labels[i]), _LONGEST_LABEL))
        for rank, (i, fit) in enumerate(own.items())
    ]
    notes = ["Each group has its data, its fit and a 95% confidence band."]
    others = np.setdiff1d(groups, list(own))
    if len(others := _spread(others, fits.mean[others], _GREY)):
        notes = [
            f"In colour, with data and 95% confidence bands: {len(own)} of {len(groups):,} groups, "
            f"from the lowest to the highest. In grey: the fits of {len(others):,} others."
        ]
    name, shares = value_name(fits.columns), fits.quantiles
    chart = draw_chart(
        axes, kind, layers, name, USUAL_LEVEL, shares, notes + _missing(fits, groups)
    )
    for i in others.tolist():
        chart.member(fits.in_table(i).distribution, color="0.75", linewidth=0.5, zorder=0.8)
    place_legend(chart, plain_text(" / ".join(fits.by)) or None)


def _centres(fits: "Fits", groups: Array) -> tuple[str, Array]:
    """Each group's mean or median, with an interval for as many groups as could be labelled."""
    by_mean = np.isfinite(fits.mean[groups]).all() and all(
        family.has_moments or "cdf" not in family.offers for family in set(fits.families) if family
    )
    found = np.full((3, len(groups)), np.nan)
    found[0] = fits.mean[groups] if by_mean else _medians(fits, groups)
    for j in _spread(np.arange(len(groups)), found[0], LABELLED_ROWS).tolist():
        if (fit := fits.whole(groups[j])).summary is not None:
            found[:, j] = fit.derived(attrgetter("mean")) if by_mean else fit.quantile(0.5)
    return "mean" if by_mean else "median", found


def _draw_forest(axes: Any, fits: "Fits", groups: Array) -> None:
    """Of the table's first quantile, if it has any."""
    if fits.quantiles:
        what = f"{fits.quantiles[0]:g} quantile"
        intervals = np.array(fits.quantile(fits.quantiles[0]))[:, groups]
    else:
        what, intervals = _centres(fits, groups)
    notes = _missing(fits, groups)
    if given := observations_of(fits.whole(groups[0]).summary):
        what += " before truncation" * given.truncated
        notes += [f"The fits are {own.described}." for own in given.conditions if not own.blurs]
    if len(groups) > LABELLED_ROWS:
        intervals = intervals[:, np.argsort(intervals[0], kind="stable")]
        axes.set_ylabel(f"{len(groups):,} groups, in order")
    if (known := int((~np.isnan(intervals[1])).sum())) < len(groups):
        notes.append(f"Intervals are drawn for {known:,} of the {len(groups):,} groups.")
    if len(finite := intervals[0][np.isfinite(intervals[0])]):
        Scale.of(finite, np.ones(len(finite))).apply(axes.set_xscale)
    draw_intervals(axes, intervals, [shown(fits.labels[i]) for i in groups[:LABELLED_ROWS]])
    if len(groups) <= LABELLED_ROWS:
        axes.set_ylabel(plain_text(" / ".join(fits.by)))
    name = f"{what} of {value_name(fits.columns)}" if fits.columns else what
    axes.set(title="each group's estimate, with its 95% interval", xlabel=plain_text(name))
    footnote(axes, notes)


def group_figure(fits: "Fits", target: Target, kind: str | None) -> Any:
    """As `Fits.plot`."""
    require_kind(kind)
    groups = np.flatnonzero([family is not None for family in fits.families])
    families = list(dict.fromkeys(filter(None, fits.families)))
    if not families:
        raise DataError("there is nothing to plot, as no group has a fit")
    if wide := [family for family in families if family.dim > 1]:
        raise DataError(
            f"groups share a plot of one column, and {wide[0].brief} has {wide[0].dim}; draw each "
            "group by itself, with fits[label].plot()"
        )
    title = repr(families[0]) if len(families) == 1 else "each group's best fit"
    own: dict[int, Fit] = {}
    if kind != FOREST and (kind or len(groups) <= _COLOURED):
        chosen = groups if len(groups) <= _COLOURED else _spread(groups, fits.mean[groups], _PICKED)
        own = {i: fits.whole(i) for i in chosen.tolist()}
        kind = kind or _usual_kind(list(own.values()))
    if kind is None or kind == FOREST:
        canvas = new_figure(title, (7, forest_height(len(groups))), target)
        _draw_forest(canvas.subplots(), fits, groups)
    else:
        canvas = new_figure(title, CHART_SIZE, target)
        _draw_overlay(canvas.subplots(), fits, groups, own, kind)
    return finished(canvas, target)
