"""The second panel of a figure, in which a good fit lies along a line."""

from typing import Any

import numpy as np

from momentry.data.summaries.turnbull import turnbull
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table
from momentry.report.plots.canvas import BARS
from momentry.report.plots.scales import Scale

#: A density with no distribution function is summed on so many nodes.
_NODES = 6000


def rootogram(axes: Any, x: Array, width: Any, observed: Array, expected: Array) -> None:
    """Bars hang from the fit, so each should end on the axis."""
    top, order = np.sqrt(expected), np.argsort(x)
    axes.bar(x, np.sqrt(observed), width, top - np.sqrt(observed), **BARS)
    axes.plot(x[order], top[order], "o-", color="black", markersize=3)
    axes.axhline(0, color="C3", linewidth=1)
    axes.use_sticky_edges = False
    axes.set(title="hanging rootogram", xlabel="value", ylabel="√count")


def quantiles(axes: Any, member: Distribution, data: Table, scale: Scale) -> None:
    if period := member.family.support[0].period:
        # The circle is cut where the fit is thinnest, as a cut through its bulk tears the line.
        turn = np.linspace(-period, 0, _NODES)
        seam = turn[member.logpdf(turn).argmin()]
        data = data.with_values(seam + (data.values - seam) % period).distinct()
    levels = (np.cumsum(data.frequencies) - data.frequencies / 2) / data.count
    seen = data.frequencies > 1e-9
    if "cdf" in member.family.offers:
        fitted = member.ppf(levels[seen])
    else:
        span = np.ptp(data.x) or 1.0
        grid, step = np.linspace(data.x[0] - span, data.x[-1] + span, _NODES, retstep=True)
        if period:
            grid, step = np.linspace(seam, seam + period, _NODES, retstep=True)
        fitted = np.interp(levels[seen], np.cumsum(member.pdf(grid)) * step, grid)
    axes.plot(fitted, data.x[seen], ".", color="0.3", markersize=4)
    axes.plot(data.x[[0, -1]], data.x[[0, -1]], color="C3", linewidth=1)
    scale.apply(axes.set_xscale, axes.set_yscale)
    axes.set(title="Q–Q", xlabel="fitted quantile", ylabel="observed quantile")


def probabilities(axes: Any, levels: Table) -> None:
    """Each row is placed by its own fitted distribution. ``levels`` has the range that it allows.

    A range says nothing of where in it the row lies, so the estimate is Turnbull's.
    """
    (low, high), far = np.nan_to_num(levels.values.T), np.full(len(levels), np.inf)
    low, high, masses = turnbull(low, np.maximum(low, high), levels.frequencies, -far, far)
    shares = np.cumsum(masses)
    x, y = np.column_stack([low, high]).ravel(), np.column_stack([shares - masses, shares]).ravel()
    inner = (x > 1e-12) & (x < 1 - 1e-12)
    axes.plot(x[inner], y[inner], ".", color="0.3", markersize=4)
    ends = [x[inner].min(initial=1), x[inner].max(initial=0)]
    axes.plot(ends, ends, color="C3", linewidth=1)
    axes.set(title="P–P", xlabel="fitted probability", ylabel="observed probability")
