"""The figures: one fit over its data, and the leaders of a ranking."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from momentry.errors import DataError, FamilyError
from momentry.estimate.criteria import CRITERIA
from momentry.reading.table import Table
from momentry.report.plots.canvas import Target, finished, new_figure, plain_text
from momentry.report.plots.criteria import draw_criterion, has_sizes
from momentry.report.plots.pictures import Picture, picture_of
from momentry.report.plots.plane import draw_plane
from momentry.report.plots.profiles import draw_profiles, has_profiles, height_of, profiles_of

if TYPE_CHECKING:
    from momentry.report.result import Fit

#: So many of the best fits are laid over the data, and so many components are named.
_LEADERS, _NAMED_COMPONENTS = 4, 8
#: In inches.
_CRITERION_WIDTH, _CRITERION_HEIGHT = 6, 5.5


def _require_data(fit: "Fit") -> None:
    if fit.summary is None:
        raise DataError(
            "there are no data to plot: this fit was made from moments alone, or kept in a table"
        )


def _over_data(axes: Any, fit: "Fit") -> Picture:
    assert fit.summary is not None
    if not {"logpdf", "cdf"} & fit.family.offers:
        raise FamilyError(f"{fit.family} has no density or distribution function to plot")
    picture = picture_of(fit.summary, fit.distribution)
    picture.draw(axes)
    axes.set_xlabel(plain_text(" to ".join(fit.columns)) if fit.columns else "value")
    return picture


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


def figure(fit: "Fit", target: Target) -> Any:
    _require_data(fit)
    if found := _in_several(fit):
        size, draw = found
        draw(canvas := new_figure(fit.family.brief, size, target))
        return finished(canvas, target)
    canvas = new_figure(repr(fit.family), (10, 4), target)
    left, right = canvas.subplots(1, 2)
    picture, member = _over_data(left, fit), fit.distribution
    parts = member.components if picture.shows_components else []
    for i, (weight, part) in enumerate(parts if len(parts) > 1 else (), start=1):
        x, y = picture.curve(part)
        label = f"component {i}" if len(parts) <= _NAMED_COMPONENTS else None
        left.plot(x, weight * y, "--", linewidth=1.2, label=label)
    left.plot(*picture.curve(member), picture.style, color="black", markersize=3, label="fit")
    left.legend(frameon=False)
    picture.check(right, member)
    return finished(canvas, target)


def leaders(fits: Sequence["Fit"], criterion: str, target: Target) -> Any:
    """The best of a ranking, over the data; and its criterion against k, where that varies."""
    best = fits[0]
    _require_data(best)
    (width, height), draw = _in_several(best) or ((8, 4.5), partial(_draw_leaders, fits, criterion))
    single = best.family.dim == 1 and not best.family.takes_labels
    title = f"the best fits by {CRITERIA[criterion]}" if single else best.family.brief
    if not has_sizes(fits):
        draw(canvas := new_figure(title, (width, height), target))
        return finished(canvas, target)
    canvas = new_figure(title, (width + _CRITERION_WIDTH, max(height, _CRITERION_HEIGHT)), target)
    left, right = canvas.subfigures(1, 2, width_ratios=[width, _CRITERION_WIDTH])
    draw(left)
    draw_criterion(right.subplots(), fits, criterion)
    return finished(canvas, target)


def _draw_leaders(fits: Sequence["Fit"], criterion: str, canvas: Any) -> None:
    picture = _over_data(axes := canvas.subplots(), fits[0])
    for rank, fit in enumerate(fits[:_LEADERS]):
        label = f"{fit.family}, {CRITERIA[criterion]} {getattr(fit, criterion):.1f}"
        axes.plot(
            *picture.curve(fit.distribution, fit.summary),
            picture.style,
            markersize=3,
            linewidth=1.2 if rank else 2.2,
            zorder=_LEADERS + 2 - rank,
            label=plain_text(label),
        )
    axes.legend(frameon=False)
