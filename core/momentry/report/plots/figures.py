"""The figures: one fit over its data, and the leaders of a ranking."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from momentry.errors import DataError, FamilyError, suggestion
from momentry.estimate.criteria import CRITERIA
from momentry.model.regression import Regression
from momentry.reading.table import Table
from momentry.report.findings import USUAL_LEVEL
from momentry.report.papers import paper_for
from momentry.report.plots.canvas import Target, finished, new_figure, plain_text
from momentry.report.plots.charts import (
    CDF,
    CHARTS,
    PROBABILITY,
    RETURN_LEVEL,
    TAIL,
    Layer,
    draw_chart,
    place_legend,
)
from momentry.report.plots.criteria import draw_criterion, has_sizes
from momentry.report.plots.empirical import Window, empirical_of, observations_of
from momentry.report.plots.forest import LABELLED_ROWS, draw_forest, forest_height
from momentry.report.plots.pictures import Picture, Survival, picture_of
from momentry.report.plots.plane import draw_plane
from momentry.report.plots.profiles import draw_profiles, has_profiles, height_of, profiles_of
from momentry.report.plots.scales import has_heavy_tail
from momentry.report.plots.trends import trend_figure
from momentry.report.studies import studies_of

if TYPE_CHECKING:
    from momentry.report.regression_fits import RegressionFit
    from momentry.report.result import Fit

FOREST = "forest"
KINDS = (*CHARTS, FOREST)

#: So many of the best fits are laid over the data, and so many components are named.
_LEADERS, _NAMED_COMPONENTS = 4, 8
#: In inches.
_CRITERION_WIDTH, _CRITERION_HEIGHT = 6, 5.5
CHART_SIZE = (7, 5.2)


def require_kind(kind: str | None) -> None:
    if kind is not None and kind not in KINDS:
        raise DataError(f"there is no kind of plot {kind!r}; {suggestion(str(kind), KINDS)}")


def _require_data(fit: "Fit") -> None:
    if fit.summary is None:
        raise DataError(
            "there are no data to plot: this fit was made from moments alone, or kept in a table"
        )


def objection(fit: "Fit", kind: str) -> str | None:
    """Why this kind of plot does not suit the fit, if it does not."""
    family, given = fit.family, observations_of(fit.summary)
    if isinstance(family, Regression):
        return "needs rows of one distribution, and with covariates each row has its own"
    if family.dim > 1 or family.takes_labels:
        found = "takes labels" if family.takes_labels else f"has {family.dim}"
        return f"needs one column of numbers, and {family.brief} {found}"
    if kind == FOREST:
        needed = "needs uncensored values that each have a standard error (errors=, --errors)"
        return f"{needed}, or groups (fit_many, --by)" if studies_of(fit) is None else None
    if "cdf" not in family.offers:
        return f"needs a distribution function, and {family} has none"
    if given and given.conditions:
        own = " and ".join(condition.argument for condition in given.conditions)
        return f"needs rows of one distribution, and with {own}= each row has its own"
    if kind == PROBABILITY and not family.support[0].has_density:
        return f"needs a continuous family, and {family} is discrete"
    return None


def require_suited(fit: "Fit", kind: str) -> None:
    _require_data(fit)
    if reason := objection(fit, kind):
        others = [other for other in KINDS if not objection(fit, other)]
        advice = f"choose from {', '.join(others)}, or" if others else "for the usual plot,"
        raise DataError(f"the {kind} plot {reason}; {advice} give no kind")


def value_name(columns: Sequence[str]) -> str:
    """Of the values, or of the two ends of their intervals."""
    return " to ".join(columns) or "value"


def chart_for(fit: "Fit", shares: Sequence[float] = ()) -> str | None:
    """The chart that the fit's field would draw, if any suits, with room for these quantiles."""
    if objection(fit, CDF):
        return None
    data, suited = empirical_of(fit), paper_for(fit.distribution)
    exact = data.low == data.high
    if len(data.at_most) or not (len(data.at_least) or fit.family.support[0].has_density):
        return CDF
    if len(data.at_least):
        return CDF if objection(fit, PROBABILITY) else PROBABILITY
    if suited.is_of_maxima and len(fit.family.components) == 1:
        return RETURN_LEVEL
    if exact.all() and min(shares, default=1) >= 0.5 and has_heavy_tail(data.high, data.masses):
        return TAIL
    return PROBABILITY if data.window == Window() else CDF


def _over_data(axes: Any, picture: Picture, fit: "Fit") -> None:
    picture.draw(axes)
    axes.set_xlabel(plain_text(value_name(fit.columns)))


def _picture(fit: "Fit") -> Picture:
    assert fit.summary is not None
    if not {"logpdf", "cdf"} & fit.family.offers:
        raise FamilyError(f"{fit.family} has no density or distribution function to plot")
    return picture_of(fit.summary, fit.distribution)


def _in_several(fit: "Fit") -> tuple[tuple[float, float], Callable[[Any], None]] | None:
    """For several columns or for labels: the size of the picture, and what draws it."""
    if has_profiles(fit.family):
        profiles = profiles_of(fit)
        return (7, height_of(profiles)), lambda canvas: draw_profiles(canvas, fit, profiles)
    if fit.family.dim == 1:
        return None
    rows = fit.summary
    assert isinstance(rows, Table)
    return (6.5, 5.5), lambda canvas: draw_plane(canvas.subplots(), fit, rows)


def _draw_alone(axes: Any, fit: "Fit", kind: str, level: float, shares: Sequence[float]) -> None:
    place_legend(draw_chart(axes, kind, [Layer(fit)], value_name(fit.columns), level, shares))


def _draw_overview(canvas: Any, fit: "Fit", level: float, shares: Sequence[float]) -> None:
    """The fit over the data, and beside it a view in which a misfit shows."""
    (left, right), member = canvas.subplots(1, 2), fit.distribution
    picture, kind = _picture(fit), chart_for(fit, shares)
    if kind and isinstance(picture, Survival):
        _draw_alone(left, fit, kind, level, shares)
        picture.check(right, member)
        return
    _over_data(left, picture, fit)
    parts = member.components if picture.shows_components else []
    for i, (weight, part) in enumerate(parts if len(parts) > 1 else (), start=1):
        x, y = picture.curve(part)
        label = f"component {i}" if len(parts) <= _NAMED_COMPONENTS else None
        left.plot(x, weight * y, "--", linewidth=1.2, label=label)
    left.plot(*picture.curve(member), picture.style, color="black", markersize=3, label="fit")
    left.legend(frameon=False)
    # A Q–Q plot is straight where no paper is, and a rootogram shows counts and bins best.
    is_curved = kind == PROBABILITY and (len(member.components) > 1 or not paper_for(member).is_own)
    if kind and fit.family.support[0].has_density and not (is_curved or picture.has_cells):
        _draw_alone(right, fit, kind, level, shares)
    else:
        picture.check(right, member)


def figure(
    fit: "Fit",
    target: Target,
    kind: str | None = None,
    level: float = USUAL_LEVEL,
    shares: Sequence[float] = (),
) -> Any:
    """As `Fit.plot`."""
    require_kind(kind)
    _require_data(fit)
    if kind is None and isinstance(fit.family, Regression):
        return trend_figure(cast("RegressionFit", fit), target, level, shares)
    studies = studies_of(fit)
    rows = 0 if studies is None else studies.shape[1]
    if kind is None and 0 < rows <= LABELLED_ROWS:
        kind = FOREST
    if kind is not None:
        require_suited(fit, kind)
    if kind == FOREST:
        canvas = new_figure(repr(fit.family), (7, forest_height(rows)), target)
        draw_forest(canvas.subplots(), fit, value_name(fit.columns), level)
    elif kind is not None:
        canvas = new_figure(repr(fit.family), CHART_SIZE, target)
        _draw_alone(canvas.subplots(), fit, kind, level, shares)
    elif found := _in_several(fit):
        size, draw = found
        draw(canvas := new_figure(fit.family.brief, size, target))
    else:
        canvas = new_figure(repr(fit.family), (10.5, 4.4), target)
        _draw_overview(canvas, fit, level, shares)
    return finished(canvas, target)


def leaders(
    fits: Sequence["Fit"],
    criterion: str,
    target: Target,
    kind: str | None,
    shares: Sequence[float],
    averaged: Callable[[Any, float], Any],
) -> Any:
    """The best of a ranking, over the data; and its criterion against k, where that varies.

    The quantiles at ``shares`` are marked, as ``averaged`` gives them.
    """
    best = fits[0]
    require_kind(kind)
    _require_data(best)
    if kind == FOREST:
        return figure(best, target, kind)
    if kind is not None:
        require_suited(best, kind)
    over_data = partial(_draw_leaders, fits, criterion, kind, shares, averaged)
    (width, height), draw = _in_several(best) or ((8, 4.5), over_data)
    single = best.family.dim == 1 and not best.family.takes_labels
    title = f"the best fits by {CRITERIA[criterion]}" if single else best.family.brief
    if kind or not has_sizes(fits):
        draw(canvas := new_figure(title, (width, height), target))
        return finished(canvas, target)
    canvas = new_figure(title, (width + _CRITERION_WIDTH, max(height, _CRITERION_HEIGHT)), target)
    left, right = canvas.subfigures(1, 2, width_ratios=[width, _CRITERION_WIDTH])
    draw(left)
    draw_criterion(right.subplots(), fits, criterion)
    return finished(canvas, target)


def _draw_leaders(
    fits: Sequence["Fit"],
    criterion: str,
    kind: str | None,
    shares: Sequence[float],
    averaged: Callable[[Any, float], Any],
    canvas: Any,
) -> None:
    """In a chart, the band is the winner's own."""
    best, axes, picture = fits[0], canvas.subplots(), _picture(fits[0])
    labelled = [
        (fit, plain_text(f"{fit.family}, {CRITERIA[criterion]} {getattr(fit, criterion):.1f}"))
        for fit in fits[:_LEADERS]
    ]
    if kind := kind or (
        chart_for(best, shares) if shares or isinstance(picture, Survival) else None
    ):
        layer = Layer(best, averaged=averaged)
        chart = draw_chart(axes, kind, [layer], value_name(best.columns), USUAL_LEVEL, shares)
        (winner,) = (line for line in axes.lines if line.get_gid() == "fit")
        winner.set_label(labelled[0][1])
        for rank, (fit, label) in enumerate(labelled[1:], start=1):
            chart.member(fit.distribution, color=f"C{rank}", linewidth=1, label=label)
        place_legend(chart)
        return
    _over_data(axes, picture, best)
    for rank, (fit, label) in enumerate(labelled):
        axes.plot(
            *picture.curve(fit.distribution, fit.summary),
            picture.style,
            markersize=3,
            linewidth=1.2 if rank else 2.2,
            zorder=_LEADERS + 2 - rank,
            label=label,
        )
    axes.legend(frameon=False)
