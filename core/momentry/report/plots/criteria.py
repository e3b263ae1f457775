"""A ranking's criterion against the number of components."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from momentry.estimate.criteria import CRITERIA
from momentry.estimate.elliptical.layout import layout_for
from momentry.model.composite import Composite
from momentry.model.family import Family
from momentry.model.leaves import kinds
from momentry.report.plots.canvas import plain_text, shortened

if TYPE_CHECKING:
    from momentry.report.result import Fit

#: So many of the best lines are drawn; enough for every covariance structure.
_MOST_LINES, _LONGEST_NAME = 14, 44
_MARKERS = "osD^vP<X>*hdp8"
#: The axis reaches this many times as far above the best as the median does.
_REACH = 3


def _line_of(family: Family, structured: bool) -> str:
    """What the models on one line share: all but their number of components."""
    if structured and (layout := layout_for(family)):
        return layout.structure.code
    shared = family.sharing() if isinstance(family, Composite) and family.exchangeable else []
    return ", ".join([" + ".join(kind.family.brief for kind in kinds(family)), *shared])


def has_sizes(fits: Sequence["Fit"]) -> bool:
    return len({len(fit.family.components) for fit in fits if not fit.collapsed}) > 1


def draw_criterion(axes: Any, fits: Sequence["Fit"], name: str) -> None:
    """One line for each structure or family. A collapsed fit has no likelihood to show."""
    from matplotlib.ticker import MaxNLocator

    lines = dict[str, dict[int, float]]()
    structured = fits[0].family.dim > 1 and any(fit.family.structure for fit in fits)
    for fit in fits:
        if not fit.collapsed and math.isfinite(value := getattr(fit, name) or math.nan):
            own = lines.setdefault(_line_of(fit.family, structured), {})
            own.setdefault(len(fit.family.components), value)
    shown = list(lines.items())[:_MOST_LINES]
    for rank, (label, own) in enumerate(shown):
        axes.plot(
            *zip(*sorted(own.items()), strict=True),
            linestyle="-" if rank < 10 else "--",
            marker=_MARKERS[rank],
            markersize=4,
            linewidth=1 if rank else 2.2,
            zorder=_MOST_LINES + 2 - rank,
            label=plain_text(shortened(label, _LONGEST_NAME)),
        )
    best = len(fits[0].family.components), getattr(fits[0], name)
    axes.plot(
        *best, "o", markersize=12, markerfacecolor="none", color="black", zorder=_MOST_LINES + 3
    )
    values = np.array([value for _, own in shown for value in own.values()])
    if len(shown) > 1 and 0 < (reach := _REACH * (np.median(values) - values.min())) < np.ptp(
        values
    ):
        axes.set_ylim(values.min() - reach / 20, values.min() + reach)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set(xlabel="components, k", ylabel=f"{CRITERIA[name]} (lower is better)")
    short = max(len(label) for label, _ in shown) < 8
    axes.legend(
        frameon=False,
        fontsize="small",
        ncols=5 if short else 1 + (len(shown) > 2),
        loc="upper center",
        bbox_to_anchor=(0.5, -0.14),
    )
