"""The ways in which one column of data is drawn, each with the curve that a member makes there."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import expit

from momentry.data.samples.bins import Bins
from momentry.data.samples.observations import Observations, thinned
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Shown
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table
from momentry.report.plots import checks
from momentry.report.plots.canvas import BARS
from momentry.report.plots.empirical import Empirical, empirical
from momentry.report.plots.scales import Scale

_MOST_BARS, _CURVE_POINTS = 150, 400
#: Where rows differ in their conditions, a curve is the mean over so many of them.
_AVERAGED_ROWS = 40
#: A bar under this share of the highest is hard to see, and may take up so much of an axis.
_FAINT, _MOST_FAINT = 0.02, 0.4


class Picture(ABC):
    style, shows_components = "-", True
    #: Whether the data came as counts in cells.
    has_cells = False

    @abstractmethod
    def draw(self, axes: Any) -> None:
        """The data."""

    @abstractmethod
    def curve(self, member: Distribution, data: Shown | None = None) -> tuple[Array, Array]:
        """``data`` are the same data as that member's own fit holds them."""

    @abstractmethod
    def check(self, axes: Any, member: Distribution) -> None:
        """The second panel."""


def _masses(member: Distribution, edges: Array) -> Array:
    """Between neighbouring edges; from the density where the family has no tails."""
    if "cdf" in member.family.offers:
        return np.asarray(np.diff(member.cdf(edges)))
    widths = np.diff(edges) if member.family.support[0].has_density else 1
    return np.asarray(member.pdf((edges[1:] + edges[:-1]) / 2) * widths)


class Counts(Picture):
    """A bar for each of a few atoms."""

    style, has_cells = "o-", True

    def __init__(self, data: Table, atoms: Array) -> None:
        self._atoms, self._step = atoms, np.diff(atoms).min(initial=np.ptp(atoms) or 1)
        places = np.searchsorted(atoms, data.x - self._step / 2)
        self._counts = np.bincount(places, data.frequencies, len(atoms))

    def draw(self, axes: Any) -> None:
        axes.bar(
            self._atoms, self._counts / self._counts.sum(), 0.8 * self._step, label="data", **BARS
        )
        axes.set_ylabel("probability")

    def curve(self, member: Distribution, data: Shown | None = None) -> tuple[Array, Array]:
        edges = np.append(self._atoms - self._step / 2, self._atoms[-1] + self._step / 2)
        return self._atoms, _masses(member, edges)

    def check(self, axes: Any, member: Distribution) -> None:
        expected = self._counts.sum() * self.curve(member)[1]
        checks.rootogram(axes, self._atoms, 0.8 * self._step, self._counts, expected)


class Bars(Picture):
    """Counts in intervals, as a density: of the logarithm, if that is the axis.

    The density along an asinh axis would have a false hump on each side of 0.
    """

    def __init__(self, low: Array, high: Array, counts: Array, scale: Scale) -> None:
        self._low, self._high, self._counts, self._scale = low, high, counts, scale

    def _widths(self, low: Array, high: Array) -> Array:
        return np.asarray(np.log10(high / low) if self._scale.name == "log" else high - low)

    def draw(self, axes: Any) -> None:
        low, high, scale = self._low, self._high, self._scale
        heights = self._counts / self._counts.sum() / self._widths(low, high)
        axes.bar(low, heights, high - low, align="edge", label="data", **BARS)
        scale.apply(axes.set_xscale)
        axes.set_ylabel("share per decade" if scale.name == "log" else "density")
        lengths = scale.forward(high) - scale.forward(low)
        faint = lengths @ (heights < _FAINT * heights.max()) / lengths.sum()
        if scale.name != "linear" and faint > _MOST_FAINT:
            seen = heights[self._counts > 1e-9 * self._counts.max()]
            axes.set(yscale="log", ylim=(seen.min() / 3, 3 * seen.max()))
        else:
            axes.set_ylim(0, 1.35 * heights.max())

    def _cell_masses(self, member: Distribution, edges: Array, data: Shown | None) -> Array:
        return _masses(member, edges)

    def curve(self, member: Distribution, data: Shown | None = None) -> tuple[Array, Array]:
        edges = self._scale.grid(self._low.min(), self._high.max(), _CURVE_POINTS)
        if member.family.support[0].is_whole and not self._is_blurred():
            edges = np.unique(np.floor(edges)) + 0.5
        along = self._scale.forward(edges)
        middles = self._scale.backward((along[1:] + along[:-1]) / 2)
        return middles, self._cell_masses(member, edges, data) / self._widths(edges[:-1], edges[1:])

    def _is_blurred(self) -> bool:
        return False


def _histogram(data: Table) -> tuple[Array, Array, Array, Scale]:
    """On a linear axis bars are a whole number of steps wide, so that rounding makes no comb."""
    x, scale = data.x, Scale.of(data.x, data.frequencies)
    span, bars = np.ptp(x) or 1.0, np.clip(4 * data.count ** (1 / 3), 8, 80)
    step = max(np.diff(x).min(initial=span), span / bars / 1000)
    if scale.name == "linear":
        width = step * max(1, round(span / bars / step))
        edges = x[0] - step / 2 + width * np.arange(int((span + step) / width) + 2)
    else:
        edges = scale.grid(x[0], x[-1], int(0.7 * bars))
        if (x == np.floor(x)).all():
            edges = np.unique(np.append(np.rint(edges) - 0.5, x[-1] + 0.5))
    return edges[:-1], edges[1:], np.histogram(x, edges, weights=data.frequencies)[0], scale


class Values(Bars):
    def __init__(self, data: Table) -> None:
        super().__init__(*_histogram(data))
        self._data = data

    def check(self, axes: Any, member: Distribution) -> None:
        checks.quantiles(axes, member, self._data, self._scale)


class Binned(Bars):
    """An open bin is drawn with the usual width."""

    has_cells = True

    def __init__(self, sample: Observed, whole: bool) -> None:
        self._ends = sample.ends.values.T - [[0.5], [0]] * (
            sample.ends.values.T[0] == sample.ends.values.T[1]
        )
        low, high = np.floor(self._ends) + 0.5 if whole else self._ends
        widths = (high - low)[np.isfinite(high - low)]
        width = np.median(widths) if len(widths) else 1.0
        low, high = (
            np.where(np.isinf(low), high - width, low),
            np.where(np.isinf(high), low + width, high),
        )
        super().__init__(low, high, sample.ends.frequencies, Scale())

    def check(self, axes: Any, member: Distribution) -> None:
        expected = self._counts.sum() * np.diff(member.cdf(self._ends), axis=0)[0]
        low, high = self._low, self._high
        checks.rootogram(axes, (low + high) / 2, high - low, self._counts, expected)


class _Averaging(Picture):
    """For rows under conditions of their own: a curve is the mean of the rows' distributions."""

    shows_components = False
    _given: Observations

    def _sample(self, member: Distribution, data: Shown | None) -> Observed:
        given = data if isinstance(data, Observations) else self._given
        return Observed.of(given).under(member.family)

    def _mean_cdf(self, member: Distribution, x: Array, data: Shown | None, widest: bool) -> Array:
        """With ``widest``, every row has the widest truncation."""
        sample = self._sample(member, data)
        ends = sample.ends
        kept, weights = thinned(
            ends,
            ends.values[:, 2:].sum(axis=1, where=np.isfinite(ends.values[:, 2:])),
            _AVERAGED_ROWS,
        )
        rows = ends.values[kept]
        if widest and sample.truncated:
            rows[:, -2:] = ends.values[:, -2].min(), ends.values[:, -1].max()
        return np.asarray(sample.cumulative(member, x[:, None], rows) @ weights / weights.sum())

    def check(self, axes: Any, member: Distribution) -> None:
        sample = self._sample(member, None)
        checks.probabilities(axes, sample.levels(member))


def _middles(given: Observations) -> Table:
    return Table((given.low + given.high)[:, None] / 2, given.table.frequencies).distinct()


class Conditioned(_Averaging, Bars):
    def __init__(self, given: Observations) -> None:
        Bars.__init__(self, *_histogram(_middles(given)))
        self._given = given

    def _cell_masses(self, member: Distribution, edges: Array, data: Shown | None) -> Array:
        return np.diff(self._mean_cdf(member, edges, data, widest=False))

    def _is_blurred(self) -> bool:
        return any(condition.blurs for condition in self._given.conditions)


class Survival(_Averaging):
    """Kaplan and Meier's curve or Turnbull's, for censored rows that no chart can show."""

    def __init__(self, given: Observations, estimate: Empirical) -> None:
        self._given, self._estimate = given, estimate
        ends = np.concatenate([given.low, given.high])
        self._ends = ends[np.isfinite(ends) & ((ends != 0) | (ends[np.isfinite(ends)] < 0).any())]
        self._scale = Scale.of(self._ends, np.ones(len(self._ends)))

    def draw(self, axes: Any) -> None:
        x, odds = self._estimate.staircase()
        axes.plot(x.clip(self._ends.min()), expit(-odds), color="0.45", label=self._estimate.name)
        self._scale.apply(axes.set_xscale)
        axes.set(ylabel="share above", ylim=(-0.02, 1.02))

    def curve(self, member: Distribution, data: Shown | None = None) -> tuple[Array, Array]:
        x = self._scale.grid(self._ends.min(), self._ends.max(), _CURVE_POINTS)
        return x, 1 - self._mean_cdf(member, x, data, widest=True)


def picture_of(data: Shown, member: Distribution) -> Picture:
    support = member.family.support[0]
    if not isinstance(data, Table):
        given = Observations.of_bins(data) if isinstance(data, Bins) else data
        wide = given.low < given.high
        if isinstance(data, Bins) and (wide.all() or support.countable):
            return Binned(Observed.of(given).under(member.family), support.has_atoms)
        if wide.any() and not (
            given.grouped and wide.all() and np.isfinite(given.high - given.low).all()
        ):
            return Survival(given, empirical(given, member.family))
        if given.conditions or given.truncated:
            return Conditioned(given)
        data = _middles(given)
    atoms = support.atoms(data.x[0], data.x[-1]) if np.ptp(data.x) < 1e6 else np.empty(0)
    if not (support.countable and 0 < len(atoms) <= _MOST_BARS):
        return Values(data)
    if "logpdf" in member.family.offers:
        # An atom beyond the data is drawn if the fit expects a row there.
        near = support.atoms(atoms[0] - _MOST_BARS, atoms[-1] + _MOST_BARS)
        expected = data.count * np.exp(member.family.logpdf(near, member.params))
        drawn = np.append(near[expected >= 1], atoms)
        atoms = near[(drawn.min() <= near) & (near <= drawn.max())]
    return Counts(data, atoms)
