"""The observed information about a mixture.

The score is the gradient of what the M-step maximises (Fisher's identity), so it follows from the
E-step's summary. The information is its derivative: that with classes and cells known, less what
the summary's own change takes away (Louis 1982). Only rows that are in doubt change it.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from momentry.estimate import effort, precision
from momentry.estimate.elliptical.layout import Layout
from momentry.estimate.elliptical.scene import Scene
from momentry.estimate.elliptical.standardisation import Units
from momentry.estimate.elliptical.structured_steps import Mixture
from momentry.estimate.inference.covariance import Information, inverted
from momentry.estimate.inference.resampling import Response, is_in_doubt
from momentry.estimate.search import em
from momentry.model.structures import Chart
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: The information is formed up to so many parameters.
_MOST_PARAMETERS = 1500
#: Where classes overlap much, a sample of the rows in doubt misstates the errors by its noise. So
#: one is drawn only past `UNASKED_WORK`, and has at least so many rows for each parameter.
_ROWS_PER_PARAMETER = 40


class LocalModel:
    """Coordinates about one mixture: the log odds of its weights, and then its structure's chart.

    ``count`` is the number of rows that the errors are for. ``total`` is the E-step's summary of
    all the scene's data, if those are more than its rows.
    """

    def __init__(
        self,
        layout: Layout,
        scene: Scene,
        units: Units,
        mixture: Mixture,
        count: float,
        total: Array | None,
    ) -> None:
        self.layout, self.scene, self.units, self.mixture = layout, scene, units, mixture
        self._count, self._total, self.k = count, total, mixture.k
        self.size = mixture.structure.free_parameters(mixture.k, scene.dim)
        self._steps = scene.steps_near(mixture)
        self.free = self._steps.free
        #: For each entry of a mixture's table, the size of its unit in the data's.
        ones = Mixture.of_table(mixture.structure, np.ones(mixture.table.shape), scene.dim)
        self.scale = ones.scaled(units.sd).table.ravel()

    @cached_property
    def _chart(self) -> Chart:
        return self.mixture.structure.chart(
            self.mixture.means, self.mixture.spreads, self.scene.scales
        )

    def at(self, z: Array) -> Mixture:
        """In lanes."""
        odds = np.tile(self.mixture.weights, (len(z), 1))
        odds[:, :-1] *= np.exp(z[:, : self.k - 1])
        weights = odds / odds.sum(axis=1, keepdims=True)
        return Mixture(self.mixture.structure, weights, *self._chart.at(z[:, self.k - 1 :]))

    def pulled_back(self, z: Array, there: Mixture, slopes: Mixture) -> Array:
        """The gradient in z, from ``slopes`` in the log weights, the means and the spreads."""
        odds = slopes.weights - there.weights * slopes.weights.sum(axis=1, keepdims=True)
        rest = self._chart.pulled_back(z[:, self.k - 1 :], slopes.means, slopes.spreads)
        return np.hstack([np.broadcast_to(odds[:, :-1], (len(rest), self.k - 1)), rest])

    def scores(self, z: Array, there: Mixture, summary: Array) -> Array:
        """Of rows with this summary, at the mixtures ``there``. Either may have just one lane."""
        counts, means, scatters = self.free.split(summary)
        gaps, spreads = means - there.means, there.spreads
        if there.structure.aligned:
            pulls, bends = gaps / spreads, (scatters + gaps * gaps - spreads) / spreads**2
            slopes = pulls * counts[..., None], bends * counts[..., None] / 2
        else:
            precisions = np.linalg.inv(spreads[:, :1] if self.free.shared else spreads)
            excess = scatters + gaps[..., :, None] * gaps[..., None, :] - spreads
            pulls, bends = (precisions @ gaps[..., None])[..., 0], precisions @ excess @ precisions
            slopes = pulls * counts[..., None], bends * counts[..., None, None] / 2
        return self.pulled_back(z, there, Mixture(there.structure, counts, *slopes))

    def summary(self, rows: Table, there: Mixture) -> tuple[Array, Array]:
        """The E-step's, and the log-likelihoods."""
        return em.summary_at_once(
            self.free, self.k, rows, there.table.reshape(len(there.weights), -1)
        )

    def in_columns(self, mixture: Mixture) -> Array:
        """The entries of its table in the standardised columns, along a last axis."""
        table = mixture.mapped(self.scene.root).table
        return table.reshape(*table.shape[:-2], -1)

    # The information

    @cached_property
    def _classes(self) -> Array:
        rows = self.scene.rows
        return self.scene.classes(self.mixture, rows)[0] if self.k > 1 else np.ones((1, len(rows)))

    def _doubtful_rows(self) -> Table:
        """With frequencies by which they stand for all those among the scene's rows."""
        rows, doubts = self.scene.rows, 1 - np.vecdot(self._classes.T, self._classes.T)
        if self.scene.incomplete:
            doubts = np.maximum(doubts, np.isnan(rows.values).any(axis=1))
        kept = np.flatnonzero(doubts > 1e-7)
        frequencies = rows.frequencies[kept]
        work = self.size * self.scene.work(self.mixture.structure, self.k) / max(len(rows), 1)
        if len(kept) > (most := max(effort.UNASKED_WORK / work, _ROWS_PER_PARAMETER * self.size)):
            sizes = doubts[kept] * frequencies
            chances = np.minimum(sizes * (most / sizes.sum()), 1)
            drawn = np.random.default_rng(0).random(len(kept)) < chances
            kept, frequencies = kept[drawn], frequencies[drawn] / chances[drawn]
        return Table(rows.values[kept], frequencies)

    def _summary_of_all(self) -> Array:
        """Only on all rows does the score vanish. Any remainder would pass for curvature along
        coordinates that bend sharply, such as the angles of a nearly round class."""
        own = self.mixture
        if own.structure.linear:
            # At its maximum such a mixture has all that the score takes from the summary.
            return replace(own, weights=own.weights * self.scene.count).lane()[None, :-1]
        if self._total is not None:
            return self._total
        return em.summary_in_blocks(self.free, self.k, self.scene.rows, own.lane()[None, :-1])[0]

    @cached_property
    def derivatives(self) -> tuple[Array, Array]:
        """The observed information, and the gradient of each entry `in_columns`."""
        total, rows, matrix, chain = self._summary_of_all(), self._doubtful_rows(), [], []
        batches = min(self.size, 1 + self.size * len(self.scale) // (4 * effort.BLOCK_VALUES))
        for steps in np.array_split(precision.STEP * np.eye(self.size), batches):
            moves = np.vstack([0 * steps[:1], steps, -steps])
            there, up, down = self.at(moves), slice(1, 1 + len(steps)), slice(1 + len(steps), None)
            scores, entries = self.scores(moves, there, total), self.in_columns(there)
            matrix.append((scores[down] - scores[up]) / 2)
            chain.append((entries[up] - entries[down]) / 2)
            if len(rows):
                summaries = self.summary(rows, there[: up.stop])[0]
                scores = self.scores(moves[:1], there[:1], summaries)
                matrix[-1] -= (scores[1:] - scores[0]) * (self.scene.count / self.scene.rows.count)
        observed = np.vstack(matrix) / precision.STEP
        return (observed + observed.T) / 2, np.vstack(chain).T / precision.STEP

    def row_scores(self, rows: Table, span: slice) -> Array:
        """Of the log density at some of these rows, as (rows, coordinates)."""
        values, changes = rows.values[span], []
        batches = min(self.size, 1 + self.size * self.k * values.size // (4 * effort.BLOCK_VALUES))
        for steps in np.array_split(precision.STEP * np.eye(self.size), batches):
            states = self.at(np.vstack([steps, -steps])).table.reshape(2 * len(steps), -1)
            up, down = np.split(em.posterior(self.free.terms(states)(values)), 2)
            changes.append(up - down)
        return np.asarray(np.vstack(changes).T / (2 * precision.STEP))

    @property
    def is_small(self) -> bool:
        """Whether the information can be formed."""
        return self.size <= _MOST_PARAMETERS and self.size * len(self.scale) <= effort.TABLE_VALUES

    def information(self, costly: bool, regular: bool) -> Information | Response:
        """A mixture that is not ``regular`` gets the errors of its classes as they stand."""
        if regular and self.is_small:
            matrix, chain = self.derivatives
            inverse = inverted(matrix, accuracy=1e-6)
            if not (costly and inverse.flat.any()):
                numbers, scale = (
                    self.layout.numbers.ravel(),
                    self.scale * np.sqrt(self.scene.count / self._count),
                )
                return Information(inverse=inverse, chain=chain, scale=scale, numbers=numbers)
        rows = self.scene.rows
        doubt = regular and (self.scene.incomplete or is_in_doubt(self._classes, rows.frequencies))
        known = Response(self._errors_with_all_known(), self.layout.numbers.ravel())
        if not doubt:
            return known
        return known._replace(
            frequencies=rows.frequencies, climb=self._climbed, factor=self._count / rows.count
        )

    def _errors_with_all_known(self) -> Array:
        own = self.mixture.mapped(self.scene.root)
        weights, counts = own.weights, self._count * own.weights + 1e-100
        variances = own.spreads if own.structure.aligned else own.spreads.diagonal(0, 1, 2)
        squares = Mixture(
            own.structure,
            weights * (1 - weights) / self._count,
            variances / counts[:, None],
            own.structure.variances(counts, own.spreads, self.scene.scales),
        )
        return np.asarray(np.sqrt(np.abs(squares.table.ravel())) * self.scale)

    def _climbed(self, frequencies: Array) -> tuple[Array, Array]:
        scene = self.scene.on(replace(self.scene.rows, weights=frequencies), self.scene.large)
        step, steps = scene.step(self._steps), self._steps
        first = step(self.mixture.lane()[None])[0]
        # The whole move is about half a standard error in each parameter.
        last = em.converged(
            step, steps, first, change=2e-3 / scene.count**0.5, gain=2e-5 * self.size, most=100
        ).states
        one, all_ = (self.in_columns(steps.mixture(own[0])) * self.scale for own in (first, last))
        return one, all_
