"""What the searches under all structures share: the rows, their partitions, and the EM steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from momentry.estimate import policy
from momentry.estimate.elliptical.filling import drawn_cells, regressed_cells
from momentry.estimate.elliptical.naming import usable
from momentry.estimate.elliptical.space import given_rest
from momentry.estimate.elliptical.spikes import Spikes
from momentry.estimate.search import em, partition_starts
from momentry.estimate.search.directions import telling
from momentry.estimate.search.em import posterior
from momentry.estimate.search.moves import Fitted, rearrangements
from momentry.model.projections import Classes
from momentry.model.steps import FLOOR, TwoMomentSteps
from momentry.model.structures import Structure, StructuredSteps
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table

#: In more columns than this, partitions are proposed in so many principal components.
_VIEW_COLUMNS = 16
#: Classes are worked out for so many rows at a time.
BLOCK_ROWS = 1000
#: Principal components are found from so many rows.
_COMPONENT_ROWS = 1000
#: So many directions of the cumulants each give a start.
_LINES = 2
#: Rough steps lose a log density's digits once a variance is under this share of the squared mean.
_ROUGH_LIMIT = 1e-6


@dataclass(frozen=True, eq=False)
class Peak:
    """Where a lane ended. ``state`` is that of the structure's free steps."""

    structure: Structure
    k: int
    state: Array
    value: float
    collapsed: bool
    converged: bool

    def beats(self, other: "Peak | None", by: float = 0.0) -> bool:
        """A spike beats no regular maximum."""
        mine = not self.collapsed, self.value - by
        return other is None or mine > (not other.collapsed, other.value)


class Scene:
    """Standardised ``rows`` in memory, which stand for ``count``. EM steps run on ``data``.

    ``scales`` are the columns' standard deviations.
    """

    def __init__(
        self,
        rows: Table,
        scales: Array,
        incomplete: bool,
        everything: tuple[Table | Source, float] | None = None,
    ) -> None:
        self.rows, self.dim, self.incomplete = rows, rows.dim, incomplete
        self.data, self.count = everything or (rows, rows.count)
        self.scales = scales / np.exp(np.log(scales).mean())
        self.spikes = Spikes(rows, self.count, incomplete)
        self._in_blocks = everything is not None
        self._free: dict[tuple[bool, int, bool], TwoMomentSteps] = {}
        self._partitions: dict[tuple[int, int], Array] = {}

    def steps(self, structures: Sequence[Structure], k: int, rough: bool = True) -> StructuredSteps:
        """For structures that are all aligned, or all not."""
        if (key := (structures[0].aligned, k, rough)) not in self._free:
            self._free = {known: free for known, free in self._free.items() if known[1] == k}
            self._free[key] = structures[0].free_steps(k, self.dim, rough, self.incomplete)
        return StructuredSteps(self._free[key], structures, self.scales)

    def step(self, steps: StructuredSteps) -> em.Step:
        if self._in_blocks:
            return partial(em.step_in_blocks, steps, steps.free.k, self.data)
        return partial(em.step_at_once, steps, steps.free.k, self.rows)

    def work(self, structure: Structure, k: int) -> float:
        """Of one step of one lane, in log densities."""
        products = self.dim * (4 if structure.aligned else self.dim) / policy.PRODUCTS_PER_DENSITY
        each = self.dim if self.incomplete and not structure.aligned else 1
        return k * (len(self.rows) + 4 * self.dim) * (each + products)

    def split(self, peak: Peak) -> tuple[Array, Array, Array]:
        """The weights, the means and the spreads."""
        table = peak.state.reshape(peak.k, -1)
        spreads = table[:, 1 + self.dim :]
        if not peak.structure.aligned:
            spreads = spreads.reshape(peak.k, self.dim, self.dim)
        return table[:, 0], table[:, 1 : 1 + self.dim], spreads

    def mixture(self, peak: Peak) -> Classes:
        weights, means, spreads = self.split(peak)
        return Classes(weights, means, as_matrices(spreads))

    def lane(self, peak: Peak, structure: Structure, position: int = 0) -> Array:
        """The same mixture, as a state of a structure that holds it."""
        if structure.aligned == peak.structure.aligned:
            return np.append(peak.state, position)
        own = self.mixture(peak)
        table = np.column_stack([own.weights, own.means, own.covariances.reshape(peak.k, -1)])
        return np.append(table, position)

    def within(self, peak: Peak, structure: Structure) -> Peak:
        """The same, as a start under that structure."""
        return Peak(structure, peak.k, self.lane(peak, structure)[:-1], peak.value, False, False)

    def peaks(
        self, steps: StructuredSteps, states: Array, values: Array, converged: Array
    ) -> list[Peak]:
        collapsed = [any(own) for own in self.spikes.standing(steps, states).collapsed.tolist()]
        return [
            Peak(steps.structures[int(state[-1])], steps.free.k, state[:-1], value, spike, rested)
            for state, value, spike, rested in zip(
                states, values.tolist(), collapsed, converged.tolist(), strict=True
            )
            if np.isfinite(value)
        ]

    def resolves(self, peak: Peak) -> bool:
        """Whether rough steps keep enough digits there."""
        _, means, spreads = self.split(peak)
        return bool((given_rest(spreads[None]) > _ROUGH_LIMIT * (1 + means * means)).all())

    def polished(self, peak: Peak, change: float, most: int) -> Peak:
        """At its maximum, by steps that keep enough digits."""
        steps = self.steps([peak.structure], peak.k, rough=self.resolves(peak))
        state = self.lane(peak, peak.structure)[None]
        gain = change * max(0.1, self.count * policy.GAIN_PER_ROW)
        found = em.converged(self.step(steps), steps, state, change=change, gain=gain, most=most)
        return next(iter(self.peaks(steps, *found)), replace(peak, converged=False))

    def widened(self, peak: Peak) -> Peak:
        """One more step, with flat classes just wide enough to survive a change of units."""
        steps = self.steps([peak.structure], peak.k, rough=False)
        state = self.lane(peak, peak.structure)[None]
        summary = em.summary_in_blocks(steps, peak.k, self.data, state)[0]
        counts, means, scatters = (part[0] for part in steps.free.split(summary))
        scatters += FLOOR * np.eye(self.dim)
        scatters[:] = usable(Classes(counts, means, scatters), True).covariances
        return replace(peak, state=steps.improved(summary, state)[0, :-1])

    def classes(self, peak: Peak, rows: Table | None = None) -> tuple[Array, Array]:
        """Class probabilities (k, rows), and log densities."""
        free = self.steps([peak.structure], peak.k, rows is None or self.resolves(peak)).free
        terms = free.terms(peak.state[None])
        blocks = [self.rows] if rows is None else rows.blocks(BLOCK_ROWS)
        classes = np.concatenate([terms(block.values) for block in blocks], axis=2)
        return classes[0], posterior(classes)[0]

    def summaries(self, steps: StructuredSteps, partitions: Array) -> Array:
        weights = self.rows.weights
        masses = partitions if weights is None else partitions * weights
        return steps.summary(self.rows.values, masses)

    @cached_property
    def filled(self) -> Array:
        """The rows, with some value in each missing cell."""
        return regressed_cells(self.rows.values) if self.incomplete else self.rows.values

    @cached_property
    def points(self) -> Table:
        """The rows in few enough coordinates for a covariance matrix of each class."""
        x = self.filled
        if self.dim > min(_VIEW_COLUMNS, len(x) // 2):
            some = x[:: 1 + len(x) // _COMPONENT_ROWS]
            size = max(2, min(_VIEW_COLUMNS // 2, len(x) // 4))
            if len(some) < self.dim:
                axes = some.T @ np.linalg.eigh(some @ some.T)[1][:, -size:]
            else:
                axes = np.linalg.eigh(some.T @ some)[1][:, -size:]
            x = x @ (axes / (np.linalg.norm(axes, axis=0) + 1e-300))
        return Table(x, self.rows.weights)

    @cached_property
    def _views(self) -> tuple[list[Array], Array]:
        """The rows in several metrics, and along telling directions."""
        x = self.filled
        views = [x, partition_starts.by_peaks(x), x * (self.scales / self.scales.max())]
        lines = [views[1][:, views[1].var(axis=0).argmax()]]
        if self.points.dim < self.dim:
            views.append(x := self.points.values)
        if len(x) > policy.WHITENING_ROWS * x.shape[1]:
            values, vectors = np.linalg.eigh(x.T @ x / len(x))
            views.append(x @ (vectors / np.sqrt(np.maximum(values, 1e-12))))
            white = Table(views[-1], self.rows.weights)
            lines += list(telling(white, _LINES, steps=2).vectors @ white.values.T)
        return views, np.array(lines)

    def partitions(self, k: int, count: int) -> Array:
        """About so many, from k-means and from runs along lines; always the same ones."""
        if (k, count) not in self._partitions:
            (views, lines), rng = self._views, np.random.default_rng(0)
            lines = lines[: max(1, count // 4)]
            labels = partition_starts.in_space(views, lines, self.rows.frequencies, k, count, rng)
            # Many starts find one partition, under different labels.
            firsts = (labels[:, None] == np.arange(k)[:, None]).argmax(axis=2)
            labels = np.take_along_axis(firsts.argsort(axis=1).argsort(axis=1), labels, axis=1)
            distinct = list({own.tobytes(): own for own in labels}.values())
            self._partitions = {(k, count): partition_starts.one_hot(np.array(distinct), k)}
        return self._partitions[k, count]

    def moves(self, peak: Peak, most: int, rng: np.random.Generator) -> Array:
        """Partitions that merge two of its classes, and spend the freed one elsewhere."""
        whole = self.points.dim == self.dim
        if whole and self.incomplete:
            drawn = drawn_cells(self.rows, self.mixture(peak), self.classes(peak)[0], rng)
            return Scene(drawn, self.scales, False).moves(peak, most, rng)
        classes, logs = self.classes(peak)
        fit = Fitted(self.points, classes, logs if whole else None, np.eye(self.points.dim))
        with np.errstate(all="ignore"):
            return rearrangements(fit, np.ones(peak.k, bool), most, rng)

    def divisions(self, peak: Peak, most: int) -> Array:
        """Partitions with one class more, which cut the widest classes across their length."""
        classes, x = self.classes(peak)[0], self.points.values
        masses = classes * self.rows.frequencies
        centred = x - (masses @ x / (masses.sum(axis=1) + 1e-100)[:, None])[:, None]
        values, axes = np.linalg.eigh((centred.mT * masses[:, None]) @ centred)
        cut = np.argsort(-values[:, -1])[:most]
        upper = classes[cut] * ((centred[cut] @ axes[cut, :, -1:])[..., 0] > 0)
        found = np.concatenate([np.repeat(classes[None], len(cut), axis=0), upper[:, None]], axis=1)
        found[np.arange(len(cut)), cut] -= upper
        return np.asarray(found + 1e-40)


def as_matrices(spreads: Array) -> Array:
    """The spreads of one mixture, which are diagonals if they have two axes."""
    return spreads if spreads.ndim == 3 else spreads[..., None] * np.eye(spreads.shape[1])
