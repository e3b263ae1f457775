"""Estimates with their intervals, one below another: the studies of a meta-analysis, or groups."""

from collections.abc import Sequence
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from momentry.data.samples.observations import Observations
from momentry.errors import DataError
from momentry.numeric.ndarrays import Array
from momentry.report.plots.canvas import footnote, plain_text, shortened
from momentry.report.studies import studies_of

if TYPE_CHECKING:
    from momentry.report.result import Fit

#: Up to so many rows are each labelled.
LABELLED_ROWS = 50
_LONGEST_LABEL = 28


def forest_height(rows: int) -> float:
    """Of the figure, in inches."""
    return 2.2 + 0.24 * rows if rows <= LABELLED_ROWS else 6.5


def _written(intervals: Array) -> list[str]:
    """To the second digit of the usual width, or to four digits if the estimates differ widely."""
    widths = intervals[2] - intervals[1]
    widths = widths[np.isfinite(widths) & (widths > 0)]
    form = ",.4g"
    if len(widths) and widths.max() < 1000 * widths.min() and 1e-4 < widths.min() < 1e7:
        form = f",.{max(0, 2 - int(np.floor(np.log10(np.median(widths)))))}f"
    return [
        (f"{x:{form}}" + f" ({low:{form}} to {high:{form}})" * (low == low)).replace("-", "−")
        for x, low, high in intervals.T.tolist()
    ]


def draw_intervals(axes: Any, intervals: Array, labels: Sequence[str], areas: Any = 22) -> None:
    """The rows of ``intervals`` are the estimates, the low ends and the high ends.

    They are drawn from the top down, at heights 0, 1, 2 and so on. An infinite end runs off the
    axes, so give those their scale first.
    """
    estimates, rows = intervals[0], np.arange(intervals.shape[1])
    is_labelled = len(rows) <= LABELLED_ROWS + 1
    axes.scatter(
        estimates, rows, areas if is_labelled else 3, "0.15", marker="s", zorder=3, gid="data"
    )
    inside = np.isfinite(intervals) & ((intervals > 0) | (axes.get_xscale() != "log"))
    axes.update_datalim(np.column_stack([intervals[inside], inside.nonzero()[1]]))
    axes.autoscale_view()
    ends = intervals[1:].clip(*axes.set_xlim(axes.get_xlim()))
    axes.hlines(rows, *ends, color="0.3" if is_labelled else "0.7", linewidth=1, gid="intervals")
    margin = max(0.7, len(rows) / 50)
    axes.set_ylim(len(rows) - 1 + margin, -margin)
    if not is_labelled:
        axes.set_yticks([])
        return
    names = [plain_text(shortened(label, _LONGEST_LABEL)) for label in labels]
    axes.set_yticks(rows, names, fontsize="small")
    beside = axes.secondary_yaxis("right")
    beside.set_yticks(rows, _written(intervals), fontsize="small")
    beside.spines["right"].set_visible(False)
    for own in (axes, beside):
        own.tick_params(axis="y", length=0)


def draw_forest(axes: Any, fit: "Fit", name: str, level: float) -> None:
    """Each study with its own interval, and below them the centre of the fit, as a diamond."""
    studies, member = studies_of(fit), fit.distribution
    assert studies is not None and isinstance(fit.summary, Observations)
    x, errors, frequencies = studies
    margins = ndtri((1 + level) / 2) * errors
    has_mean = np.isfinite(member.mean)
    centre = attrgetter("mean") if has_mean else methodcaller("ppf", 0.5)
    try:
        pooled = np.array(fit.derived(centre, level))
    except DataError:
        # The fit has kept neither its rows nor the covariance of its parameters.
        pooled = np.array([centre(member), np.nan, np.nan])
    spread = member.variance if np.isfinite(member.variance) else 0
    weights = frequencies / np.maximum(errors**2 + spread, 1e-300)
    intervals = np.column_stack([np.array([x, x - margins, x + margins]), pooled])
    names = {(value, error): own for value, error, own in fit.summary.names}
    labels = [
        names.get((value, error), f"{count:,.6g} rows" * (count != 1))
        for value, error, count in studies.T.tolist()
    ]
    areas = np.append(4 + 70 * weights / weights.max(), 0)
    draw_intervals(axes, intervals, [*labels, "mean" if has_mean else "median"], areas)
    middle, low, high = np.where(np.isnan(pooled), pooled[0], pooled).clip(*axes.get_xlim())
    half = max(0.35, len(x) / 80)
    heights = len(x) + np.array([0, half, 0, -half])
    axes.fill([low, middle, high, middle], heights, color="C0", zorder=4, gid="fit")
    axes.axvspan(low, high, color="C0", alpha=0.18, linewidth=0, gid="band")
    axes.axvline(middle, color="C0", linewidth=1)
    if axes.get_xlim()[0] < 0 < axes.get_xlim()[1]:
        axes.axvline(0, color="0.4", linewidth=0.8, linestyle=":")
    axes.set(title=f"forest plot, with {100 * level:.6g}% intervals", xlabel=plain_text(name))
    axes.spines["left"].set_visible(False)
    footnote(axes, ["Rows are in the order of their values, and the diamond is the fit's centre."])
