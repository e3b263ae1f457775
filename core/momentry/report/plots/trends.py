"""A fit with covariates: its quantiles along each covariate, and its residuals.

Along one covariate the others are held at typical values. Each row is moved there too, at the level
that it has in its own fitted distribution, so that the points and the curves can be compared.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from momentry.data.samples.conditions import Errors
from momentry.data.samples.linked_rows import Covariates, member_at
from momentry.data.samples.observations import Observations
from momentry.data.samples.observed import Observed
from momentry.errors import DataError
from momentry.estimate.overlap import classes_of
from momentry.model.covariates import Covariate
from momentry.model.distribution import Distribution
from momentry.model.regression import is_one_choice
from momentry.numeric.ndarrays import Array
from momentry.report.plots import checks
from momentry.report.plots.canvas import (
    Target,
    finished,
    footnote,
    new_figure,
    plain_text,
    shortened,
)
from momentry.wording import listed

if TYPE_CHECKING:
    from momentry.report.regression_fits import RegressionFit

#: The most covariates that get a panel, and the most labels that are written on its axis.
_PANELS, _WRITTEN_LABELS = 3, 12
#: The points of a curve, of which every so many has an interval.
_POINTS, _BETWEEN_KNOTS = 49, 8
_SHARES = (0.05, 0.95)
#: Positive values that span this factor go on a logarithmic axis.
_DECADES = 30
#: An axis that is so many times as long as the range of the rows is cut back to those.
_BEYOND = 10
#: A factor's rows are spread over this much of its axis, to either side of each label.
_JITTER = 0.22


class _Panel:
    """The members along one covariate."""

    def __init__(self, fit: "RegressionFit", j: int) -> None:
        self.covariate = covariate = fit.family.covariates[j]
        self.is_factor = covariate.labels is not None
        self.x = np.linspace(*covariate.span, len(covariate.labels or ()) or _POINTS)
        self.rows = np.tile([own.typical for own in fit.family.covariates], (len(self.x), 1))
        self.rows[:, j] = self.x
        self.members = [member_at(row, fit.distribution) for row in self.rows]

    def curve(self, axes: Any, y: Any, **style: Any) -> None:
        if not self.is_factor:
            axes.plot(self.x, y, **style)
            return
        # A short level line for each label.
        x = (self.x[:, None] + 1.5 * _JITTER * np.array([-1, 1, np.nan])).ravel()
        axes.plot(x, np.repeat(y, 3), **style)

    def places(self, x: Array) -> Array:
        return x + np.random.default_rng(0).uniform(-_JITTER, _JITTER, len(x)) * self.is_factor

    def quantiles(self, c: int, x: Array, levels: Array) -> Array:
        """Of one component, each at its own value of the covariate, between two members'."""
        position = np.interp(x, self.x, np.arange(len(self.x)))
        found = np.zeros(len(x))
        for i, member in enumerate(self.members):
            if (near := (shares := 1 - np.abs(position - i)) > 0).any():
                own = member.components[c][1]
                found[near] += shares[near] * own.ppf(levels[near].clip(1e-12, 1 - 1e-12))
        return np.rint(found) if self.members[0].family.support[0].is_whole else found

    def label(self, axes: Any) -> None:
        axes.set_xlabel(plain_text(self.covariate.name))
        if labels := self.covariate.labels:
            some = slice(None, None, 1 + (len(labels) - 1) // _WRITTEN_LABELS)
            texts = [plain_text(shortened(label, 14)) for label in labels[some]]
            axes.set_xticks(self.x[some], texts, rotation=45 * (len("".join(texts)) > 30))


def _strongest(fit: "RegressionFit", along: Sequence[str]) -> list[int]:
    """The covariates whose slopes are furthest from 0 in standard errors, in their order."""
    strengths = dict.fromkeys(along, 0.0)
    for slope, name in fit.family.covariate_of.items():
        ratio = abs(fit.params[slope]) / fit.stderr[slope] if fit.stderr[slope] > 0 else np.inf
        strengths[name] = max(strengths.get(name, 0.0), ratio) if name in along else 0.0
    kept = sorted(along, key=lambda name: -strengths[name])[:_PANELS]
    return [j for j, covariate in enumerate(fit.family.covariates) if covariate.name in kept]


def _held(covariates: Sequence[Covariate]) -> str:
    return listed([f"{own.name} = {own.written(own.typical, 4)}" for own in covariates])


def _points(axes: Any, rows: Observed, x: Array, y: Array, colours: Any) -> None:
    """A censored row is an arrowhead, which points to where its value lies."""
    low, high = rows.records.values.T[:2]
    kinds = {"^": high == np.inf, "v": low == -np.inf, "o": np.isfinite(high - low)}
    size = 14 if len(x) < 300 else 5
    for marker, own in kinds.items():
        hollow = {"facecolors": "none", "edgecolors": colours[own], "linewidths": 0.7}
        style = {"c": colours[own], "linewidths": 0} if marker == "o" else hollow
        axes.scatter(x[own], y[own], size + 8 * (marker != "o"), marker=marker, gid="data", **style)


def _one_level(rows: Observed, low: Array, high: Array) -> Array:
    """Of a range of levels: its finite end for a censored row, and otherwise one at random."""
    first, last = rows.records.values.T[:2]
    drawn = low + (high - low) * np.random.default_rng(0).random(len(low))
    return np.where(last == np.inf, low, np.where(first == -np.inf, high, drawn))


def _moved(
    panel: _Panel, fit: "RegressionFit", rows: Observed, x: Array, classes: Array
) -> Array | None:
    """The rows' values among this panel's members; None if they are those as they stand.

    Each keeps to its class. One that has no parameters, such as the cured, leaves its rows alone.
    """
    others = (own for own in rows.conditions if not isinstance(own, Covariates | Errors))
    if len(fit.family.covariates) == 1 and not any(others):
        return None
    found = _seen(rows)
    for c, part in enumerate(fit.family.parts):
        if part.family.size:
            member = Distribution(part.family, dict(part.values(fit.params)))
            levels = _one_level(rows, *rows.levels(member, truncated=False).values.T)
            found[classes == c] = panel.quantiles(c, x[classes == c], levels[classes == c])
    return found


def _seen(rows: Observed) -> Array:
    """Each row's value: the middle of its interval, or the end that is finite."""
    low, high = rows.records.values.T[:2]
    end = np.where(high < np.inf, high, low)
    return np.asarray(np.where(np.isfinite(high - low), (low + high) / 2, end))


def _keep_to_the_rows(axes: Any, y: Array) -> None:
    """A curve may run far beyond them, as to the point of a cure fraction."""
    (low, high), span = axes.get_ylim(), np.ptp(y)
    if high - low > _BEYOND * span > 0:
        axes.set_ylim(max(low, y.min() - span / 20), min(high, y.max() + span / 4))


def _centre(member: Distribution) -> float:
    """The median; but the mean of counts, whose median moves in steps."""
    return float(member.mean if member.family.support[0].countable else member.ppf(0.5))


def _draw_fit(
    axes: Any, panel: _Panel, fit: "RegressionFit", level: float, shares: Sequence[float]
) -> None:
    base = fit.family.base
    word = "mean" if base.support[0].countable else "median"
    quantiles = np.array([member.ppf(shares) for member in panel.members]).T
    names = listed([f"{100 * q:g}%" for q in shares]) + " quantile" + "s" * (len(shares) > 1)
    for i, y in enumerate(quantiles if base.support[0].size != 2 else ()):
        label = None if i else names
        panel.curve(axes, y, color="black", linewidth=0.9, ls="--", label=label, gid="quantile")
    centres = np.array(list(map(_centre, panel.members)))
    panel.curve(axes, centres, color="black", linewidth=1.8, label=word, gid="fit")
    if len(base.components) > 1:
        for c in range(len(base.components)):
            y = [_centre(member.components[c][1]) for member in panel.members]
            panel.curve(axes, y, color=f"C{c}", linewidth=1.2, label=f"component {c + 1}")
        return
    knots = slice(None, None, 1 if panel.is_factor else _BETWEEN_KNOTS)
    if len(panel.x[knots]) <= _WRITTEN_LABELS:
        ends = fit.ends_at(panel.rows[knots], None if word == "mean" else 0.5, level).T
        low, high = (centres + np.interp(panel.x, panel.x[knots], e - centres[knots]) for e in ends)
        style = {"color": "C0", "alpha": 0.25, "linewidth": 0, "gid": "band"}
        label = f"{100 * level:g}% band"
        if panel.is_factor:
            axes.bar(panel.x, high - low, 3 * _JITTER, low, label=label, **style)
            axes.use_sticky_edges = False
        else:
            axes.fill_between(panel.x, low, high, label=label, **style)


def _draw_weights(axes: Any, panel: _Panel) -> None:
    """Those of the classes; or, for a choice among labels, their probabilities."""
    family = panel.members[0].family
    if levels := is_one_choice(family) and family.support[0].levels:
        rows = [member.params[family.names[0]] for member in panel.members]
        names = [plain_text(shortened(label, 24)) for label in levels.labels]
    else:
        rows = [[weight for weight, _ in member.components] for member in panel.members]
        names = [f"class {c + 1}" for c in range(len(family.components))]
    for c, (y, name) in enumerate(zip(np.transpose(rows), names, strict=True)):
        panel.curve(axes, y, color=f"C{c}", linewidth=1.8, label=name, gid="weight")
    axes.set(ylim=(0, 1), ylabel="probability" if levels else "weight")
    panel.label(axes)


def trend_figure(
    fit: "RegressionFit", target: Target, level: float, shares: Sequence[float]
) -> Any:
    """A column for each of the strongest covariates. Linked weights have a row of their own."""
    family, member = fit.family, fit.distribution
    along = _strongest(fit, list(dict.fromkeys(family.covariate_of.values())))
    has_rows = isinstance(fit.summary, Observations) and "cdf" in family.offers
    if not (has_rows or family.linked_weights or is_one_choice(family.base)):
        raise DataError(
            f"the plot shows quantiles along each covariate, and {family.base} has none"
        )
    height = 2 * has_rows + bool(family.linked_weights or not has_rows)
    size = (3.9 * max(len(along) + has_rows, 2) + 0.8, 2.5 * height + 1.6)
    canvas = new_figure(family.brief, size, target)
    grid = canvas.add_gridspec(height, len(along) + has_rows, height_ratios=[3, 2, 2][:height])
    panels = [_Panel(fit, j) for j in along]
    for column, panel in enumerate(panels if height % 2 else ()):
        _draw_weights(axes := canvas.add_subplot(grid[-1, column]), panel)
    if isinstance(fit.summary, Observations) and has_rows:
        rows = Observed.of(fit.summary).under(family)
        own, levels = rows.covariates_in(rows.records.values), rows.levels(member)
        residuals = ndtri(_one_level(rows, *levels.values.T).clip(1e-9, 1 - 1e-9))
        classes = classes_of(member, rows).argmax(axis=0)
        colours = np.array([f"C{c}" if len(family.components) > 1 else "0.4" for c in classes])
        for column, (j, panel) in enumerate(zip(along, panels, strict=True)):
            top = canvas.add_subplot(grid[0, column])
            axes = canvas.add_subplot(grid[1, column], sharex=top)
            moved, x = _moved(panel, fit, rows, own[:, j], classes), panel.places(own[:, j])
            _points(top, rows, x, y := _seen(rows) if moved is None else moved, colours)
            _draw_fit(top, panel, fit, level, shares or _SHARES)
            support = family.support[0]
            if support.ends[0] >= 0 and y.max() > _DECADES * y.min() > 0 and not support.has_atoms:
                top.set_yscale("log")
            else:
                _keep_to_the_rows(top, y)
            name = " to ".join(fit.columns) or "value"
            top.set_ylabel(plain_text(name + ", adjusted" * (moved is not None)))
            _points(axes, rows, x, residuals, colours)
            axes.axhline(0, color="C3", linewidth=1)
            axes.set_ylabel("quantile residual")
            panel.label(axes)
        checks.probabilities(canvas.add_subplot(grid[0, -1]), levels)
        handles = top.get_legend_handles_labels()
        (key := canvas.add_subplot(grid[1:, -1])).axis("off")
        key.legend(*handles, frameon=False, loc="upper left")
    else:
        axes.legend(frameon=False)
    if len(family.covariates) > 1:
        note = f"The other covariates are held at {_held(family.covariates)}."
        footnote(canvas.axes[0] if height % 2 else canvas.axes[1], [shortened(note, 240)], 48)
    return finished(canvas, target)
