"""The distribution function of one or more fits, on the axes that a field draws it on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from momentry.errors import DataError
from momentry.numeric.ndarrays import Array
from momentry.report.papers import Suited, paper_for
from momentry.report.plots import ticks
from momentry.report.plots.bands import Band, band_of, fitted_curve, is_out_of_reach
from momentry.report.plots.canvas import footnote, plain_text
from momentry.report.plots.empirical import Curve, Empirical, Window, empirical_of
from momentry.report.plots.scales import Scale
from momentry.wording import counted, listed

if TYPE_CHECKING:
    from momentry.model.distribution import Distribution
    from momentry.report.result import Fit

PROBABILITY, CDF, TAIL, RETURN_LEVEL = CHARTS = "probability", "cdf", "tail", "return_level"

#: A chart runs on past the data by so much in log odds.
_MARGIN = 0.7
#: A tail leaves out this share of the positive values.
_TAIL_START = 0.1
#: In log odds: where return levels start, and how far any level goes.
_SHORTEST_PERIOD, _FURTHEST = -4.6, 30
#: Values that span this factor go on a logarithmic axis, if their paper has one.
_SPAN = 10
#: To show the fit and its band, an axis grows by at most so many times the data's range.
_GROWTH = {PROBABILITY: 0.5, CDF: 0.25, TAIL: 0.5, RETURN_LEVEL: 2.0}
_FEW_POINTS, _MANY_POINTS = 50, 150


class Layer(NamedTuple):
    """One fit in a chart. Without a ``label`` it is the only one."""

    fit: "Fit"
    colour: str = "C0"
    label: str | None = None
    #: Gives the quantiles that are marked, if they are averaged over models and not the fit's own.
    averaged: Callable[[Any, float], Any] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Chart:
    """The axes on which some fits have been drawn, and to which more can be added."""

    axes: Any
    kind: str
    scale: Scale
    #: The least and the greatest value in view.
    ends: Array
    #: Shares are of the values in this, for the first fit.
    window: Window

    def coordinates(self, curve: Curve) -> tuple[Array, Array]:
        x = np.where(curve.x > self.scale.least, curve.x, np.nan)
        if self.kind == RETURN_LEVEL:
            return 1 + np.exp(curve.odds.clip(None, 2 * _FURTHEST)), x
        if self.kind == TAIL:
            return x, expit(-curve.odds.clip(None, 2 * _FURTHEST))
        return x, expit(curve.odds)

    def line(self, curve: Curve, **style: Any) -> None:
        self.axes.plot(*self.coordinates(curve), **style)

    def member(self, member: "Distribution", **style: Any) -> None:
        """A further distribution, with no data and no band."""
        self.line(fitted_curve(member, self.window, self.scale, self.ends), **style)

    def band(self, band: Band, colour: str, label: str | None) -> None:
        from matplotlib.collections import PolyCollection

        low, high = (np.column_stack(self.coordinates(side)) for side in (band.low, band.high))
        outline = np.vstack([low, high[::-1]])
        area = PolyCollection([outline[~np.isnan(outline).any(axis=1)]], label=label)
        area.set(facecolor=colour, alpha=0.18, linewidth=0, gid="band")
        self.axes.add_collection(area, autolim=False)


def _window(kind: str, data: Empirical) -> Window:
    """A paper is straight only for the whole distribution. The others show what could be seen."""
    return Window() if kind == PROBABILITY else data.window


def _points(kind: str, data: Empirical, member: "Distribution") -> Curve:
    """On an atom, a point lies at the corner of its step that the axes can show."""
    support = member.family.support[0]
    on_atom = support.has_atoms & support.on_atom(data.high)
    points = data.positions(np.where(on_atom, kind in (PROBABILITY, CDF), 0.5))
    if kind == PROBABILITY and data.window != Window():
        odds = data.window.odds_before_truncation(member, points.odds)
        return Curve(points.x, odds).finite()
    return points.finite()


def _in_tail(x: Array, odds: Array) -> Curve:
    """Without the lowest values, which would fill decades of the axis with a level line."""
    above = expit(-odds)
    kept = above < (1 - _TAIL_START) * above.max(initial=0)
    return Curve(x[kept], odds[kept]) if len(x) > _FEW_POINTS and kept.any() else Curve(x, odds)


def _scale(kind: str, suited: Suited, values: Array, points: Array) -> Scale:
    if kind == TAIL:
        return Scale("log")
    if kind == PROBABILITY and (suited.is_log or not suited.is_own or points.min() <= 0):
        return Scale("log" if suited.is_log and values.max() > 0 else "linear")
    if kind == CDF and suited.is_log and 0 < _SPAN * points.min() < values.max():
        return Scale("log")
    return Scale.of(points, np.ones(len(points)))


def _reach(kind: str, odds: Array, marked: Array) -> Array:
    """The least and the greatest log odds in view."""
    every = np.append(odds, marked)
    low, high = every.min() - _MARGIN, every.max() + _MARGIN
    if kind == RETURN_LEVEL:
        # The period is a round one, of at least twice the longest that was seen.
        decades = max(2, np.ceil(np.log10(2 + 2 * np.exp(odds.max()))))
        high = np.append(marked + _MARGIN, np.log(10**decades - 1)).max()
        low = max(low, _SHORTEST_PERIOD)
    if kind == CDF:
        low, high = min(low, -6), (high if high < 0 else max(high, 6))
    return np.array([min(low, high - 1), high]).clip(-_FURTHEST, _FURTHEST)


@np.errstate(all="ignore")
def _view(kind: str, scale: Scale, values: Array, fitted: Array, marked: Array) -> Array:
    """The least and the greatest value in view: all the data, and the fit where it is near."""
    data, fitted, marked = (
        own[np.isfinite(own)] for own in map(scale.forward, (values, fitted, marked))
    )
    span = np.ptp(data) or np.ptp(np.append(fitted, data)) or 1.0
    growth = _GROWTH[kind] * span
    shown = np.concatenate([data, marked, fitted.clip(data.min() - growth, data.max() + growth)])
    margin = 0.03 * (np.ptp(shown) or span)
    return scale.backward(np.array([shown.min() - margin, shown.max() + margin]))


def _frame(chart: Chart, suited: Suited, reach: Array, name: str) -> None:
    axes, kind = chart.axes, chart.kind
    axes.grid(color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    if kind == RETURN_LEVEL:
        chart.scale.apply(axes.set_yscale)
        axes.set(xscale="log", xlim=(1, 1 + np.exp(reach[1])), ylim=chart.ends, ylabel=name)
        axes.set(title="return levels", xlabel="return period, in rows (years, for annual maxima)")
        return
    chart.scale.apply(axes.set_xscale)
    axes.set(xlim=chart.ends, xlabel=name)
    if kind == TAIL:
        axes.set(title="upper tail", ylabel="share above", yscale="log")
        axes.set_ylim(expit(-reach[1]), 1.3)
    elif kind == CDF:
        top = expit(reach[1]) if reach[1] < 0 else 1
        axes.set(title="distribution function", ylabel="share below", ylim=(-top / 50, 1.02 * top))
        ticks.as_percentages(axes.yaxis)
    else:
        paper = suited.paper
        title = paper.log_name if chart.scale.name == "log" else paper.name
        axes.set_yscale("function", functions=(paper.forward, paper.backward))
        axes.set(title=f"{title} paper", ylabel="share below", ylim=expit(reach))
        ticks.on_paper(axes.yaxis)


def _draw_data(chart: Chart, layer: Layer, data: Empirical, points: Curve) -> None:
    alone = layer.label is None
    colour, size = "0.15" if alone else layer.colour, 3.5 if len(points.x) < _MANY_POINTS else 2
    style = {"color": colour, "label": data.name if alone else None, "gid": "data"}
    if chart.kind == CDF:
        x, odds = data.staircase()
        # The last level holds as far as any row was followed.
        end = chart.ends[1] if odds[-1] == np.inf else data.values.max()
        marker = "o" if (data.low < data.high).any() and len(x) < _MANY_POINTS else ""
        stairs = Curve(np.append(x, end), np.append(odds, odds[-1]))
        chart.line(stairs, linewidth=0.9, marker=marker, markersize=2.5, **style)
    else:
        chart.line(points, marker="o", markersize=size, linestyle="", zorder=3, **style)
    if not alone or chart.kind == RETURN_LEVEL:
        return
    for limits, marker, side in ((data.at_least, ">", "above"), (data.at_most, "<", "below")):
        if len(limits := np.unique(limits[limits > chart.scale.least])):
            chart.axes.plot(
                limits,
                np.full(len(limits), 0.015),
                marker,
                color="0.55",
                markersize=size + 1,
                transform=chart.axes.get_xaxis_transform(),
                label=f"censored: {side} this",
            )


def _notes(
    chart: Chart, fits: Sequence["Fit"], data: Sequence[Empirical], bands: Sequence[Band]
) -> list[str]:
    """What a reader could not tell from the picture."""
    notes, windows = [], {own.window for own in data}
    if windows != {Window()} and chart.kind == PROBABILITY:
        notes.append("The share that truncation hid is taken from the fit.")
    elif len(windows) > 1:
        notes.append("Shares are of the values that truncation let through.")
    elif (window := data[0].window) != Window():
        sides = zip(("from", "up to"), window, strict=True)
        bounds = " ".join(f"{word} {round(end, 6):,.6g}" for word, end in sides if np.isfinite(end))
        notes.append(f"Shares are of the values {bounds}, the only ones that could be seen.")
    if unlinked := sum(own.unlinked for own in data):
        notes.append(
            f"Not drawn: {counted(unlinked, 'row')} beyond a gap with none under observation."
        )
    if chart.kind != TAIL and any((own.high <= chart.scale.least).any() for own in data):
        notes.append("Values of 0 or less count, but lie off this axis.")
    if any(map(is_out_of_reach, fits)):
        notes.append("A band would take minutes for this fit; mark the quantiles that matter.")
    elif not all(band.is_whole for band in bands):
        notes.append("There is no band where a fit has no intervals.")
    return notes


def draw_chart(
    axes: Any,
    kind: str,
    layers: Sequence[Layer],
    name: str,
    level: float,
    shares: Sequence[float] = (),
    notes: Sequence[str] = (),
) -> Chart:
    """Each fit with its data and its band. The quantiles at ``shares`` are marked.

    The first layer chooses the paper, ``name`` is that of the values, and ``notes`` go below.
    """
    members = [layer.fit.distribution for layer in layers]
    data = [empirical_of(layer.fit) for layer in layers]
    windows = [_window(kind, own) for own in data]
    points = [_points(kind, *pair) for pair in zip(data, members, strict=True)]
    values = np.concatenate([own.values for own in data])
    seen, odds = map(np.concatenate, zip(*points, strict=True))
    if kind == TAIL:
        seen, odds = _in_tail(seen[seen > 0], odds[seen > 0])
        values = values[values >= seen.min(initial=np.inf)]
    if kind == CDF and not len(seen):
        seen, odds = values, np.zeros(1)
    if not len(seen):
        lacking = "positive values" if kind == TAIL else "values whose level is known"
        raise DataError(f"the {kind} plot needs {lacking}, and these data have none")
    suited = paper_for(members[0])
    scale = _scale(kind, suited, values, seen)
    if kind != RETURN_LEVEL:
        # Censored rows may reach far past the last value that was seen.
        for member, window, own in zip(members, windows, data, strict=True):
            reached = window.odds(member, own.furthest_limits)
            odds = np.append(odds, reached[np.abs(reached) < _FURTHEST / 2])
    # `Fit.quantile` is that of the distribution before truncation.
    shares = list(shares) if set(windows) == {Window()} else []
    marks = [
        np.array((layer.averaged or layer.fit.quantile)(shares, level))
        for layer in layers
        if shares
    ]
    marked = logit(np.array(shares, dtype=float))
    reach = _reach(kind, odds, marked)
    bands = [
        band_of(layer.fit, window, scale, np.append(reach, marked), seen, level)
        for layer, window in zip(layers, windows, strict=True)
    ]
    sides = [side for band in bands for side in (band if kind == RETURN_LEVEL else band[:1])]
    fitted = [s.x[(s.odds >= reach[0] - 1e-6) & (s.odds <= reach[1] + 1e-6)] for s in sides]
    view = _view(kind, scale, values, np.concatenate(fitted), np.ravel(marks))
    if kind == TAIL:
        view[0] = seen.min() / (view[1] / seen.min()) ** 0.03
    chart = Chart(axes=axes, kind=kind, scale=scale, ends=view, window=windows[0])
    _frame(chart, suited, reach, plain_text(name))
    for layer, own, placed, band in zip(layers, data, points, bands, strict=True):
        alone, has_band = layer.label is None, len(band.low.x) and len(band.high.x)
        _draw_data(chart, layer, own, placed)
        label = "fit" if layer.label is None else plain_text(layer.label)
        chart.line(band.fit, color=layer.colour, linewidth=1.6, label=label, gid="fit")
        if has_band:
            chart.band(band, layer.colour, band_label(level) if alone else None)
    for layer, found in zip(layers, marks, strict=False):
        _mark(chart, layer, shares, found)
    if marks and layers[0].label is not None:
        quantiles = (
            f"{listed([f'{share:g}' for share in shares])} quantile{'s' * (len(shares) > 1)}"
        )
        notes = [*notes, f"Diamonds mark the {quantiles}, and bars their intervals."]
    footnote(axes, [*notes, *_notes(chart, [own.fit for own in layers], data, bands)])
    return chart


def band_label(level: float) -> str:
    return f"{100 * level:.6g}% confidence band"


def _mark(chart: Chart, layer: Layer, shares: Sequence[float], found: Array) -> None:
    """Each quantile, with a bar across its interval."""
    alone = layer.label is None
    for share, (x, low, high) in zip(shares, found.T, strict=True):
        label = f"{share:g} quantile: {x:,.4g} ({low:,.4g} to {high:,.4g})" if alone else None
        label = f"averaged {label}" if layer.averaged else label
        points = np.clip([low, x, high], *chart.ends)
        chart.line(
            Curve(points, np.full(3, logit(share))),
            color="C3" if alone else layer.colour,
            marker="D",
            markevery=[1],
            markersize=5,
            zorder=4,
            label=label,
            gid="quantile",
        )


def place_legend(chart: Chart, title: str | None = None) -> None:
    """In the corner that the curve leaves empty."""
    corner = "upper right" if chart.kind == TAIL else "upper left"
    chart.axes.legend(
        loc="best" if chart.kind == CDF else corner, title=title, frameon=False, fontsize="small"
    )
