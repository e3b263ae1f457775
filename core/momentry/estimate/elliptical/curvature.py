"""The observed information about a mixture.

The score is the gradient of what the M-step maximises (Fisher's identity), so it follows from the
E-step's summary. The information is its derivative: that with classes and cells known, less what
the summary's own change takes away (Louis 1982). Only rows that are in doubt change it;
under heavy tails those are all rows, as their weights are not known.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from momentry.estimate import effort, precision
from momentry.estimate.elliptical.layout import Layout
from momentry.estimate.elliptical.scene import Scene
from momentry.estimate.elliptical.standardisation import Units
from momentry.estimate.elliptical.structured_steps import Mixture
from momentry.estimate.elliptical.weighted_steps import (
    WeightedSteps,
    extra_of,
    heaviness_of,
    is_at_limit,
)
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
#: This share of an error gives its unit, and adds nothing to it.
_NEGLIGIBLE_SHARE = 1e-3


class LocalModel:
    """Coordinates about one mixture: the log odds of its weights, its structure's chart, and the
    logarithms of any extra parameters. It lies at ``origin``, which is 0 in all but those.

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
        self.size, self._chart_end = (
            layout.size,
            mixture.structure.free_parameters(self.k, scene.dim),
        )
        self.origin, self._at_limit = np.zeros(self.size), np.zeros(self.size, dtype=bool)
        #: Which components each of the last coordinates gives its extra parameter.
        self.ties = layout.tails.ties(self.k) if layout.tails else np.zeros((0, self.k))
        if mixture.extras is not None:
            heaviness = mixture.extras[self.ties.argmax(axis=1), 0]
            self.origin[self._chart_end :] = np.log(extra_of(heaviness))
            self._at_limit[self._chart_end :] = is_at_limit(heaviness)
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
        chart, extras = self._chart.at(z[:, self.k - 1 : self._chart_end]), self.mixture.extras
        if len(self.ties):
            extras = heaviness_of(np.exp(z[:, self._chart_end :] @ self.ties))[..., None]
        elif extras is not None:
            extras = np.tile(extras, (len(z), 1, 1))
        return Mixture(self.mixture.structure, weights, *chart, extras)

    def pulled_back(self, z: Array, there: Mixture, slopes: Mixture) -> Array:
        """The gradient in z, from ``slopes`` in the log weights, means, spreads and log extras."""
        odds = slopes.weights - there.weights * slopes.weights.sum(axis=1, keepdims=True)
        moves = z[:, self.k - 1 : self._chart_end]
        rest = self._chart.pulled_back(moves, slopes.means, slopes.spreads)
        extras = [] if slopes.extras is None else [slopes.extras[..., 0] @ self.ties.T]
        return np.hstack([np.broadcast_to(odds[:, :-1], (len(rest), self.k - 1)), rest, *extras])

    def scores(self, z: Array, there: Mixture, summary: Array) -> Array:
        """Of rows with this summary, at the mixtures ``there``. Either may have just one lane."""
        counts, means, scatters = self.free.split(summary)
        weighted = gaps = means - there.means
        spreads, extras = there.spreads, None
        if isinstance(self.free, WeightedSteps):
            heaviness, mean_weights, rises, _ = self.free.further(summary)[..., None]
            weighted = gaps * mean_weights
            extras = np.broadcast_to(rises * np.expm1(-heaviness), (*gaps.shape[:-1], 1))
        if there.structure.aligned:
            pulls, bends = weighted / spreads, (scatters + weighted * gaps - spreads) / spreads**2
            slopes = pulls * counts[..., None], bends * counts[..., None] / 2
        else:
            precisions = np.linalg.inv(spreads[:, :1] if self.free.shared else spreads)
            excess = scatters + weighted[..., :, None] * gaps[..., None, :] - spreads
            pulls = (precisions @ weighted[..., None])[..., 0]
            bends = precisions @ excess @ precisions
            slopes = pulls * counts[..., None], bends * counts[..., None, None] / 2
        return self.pulled_back(z, there, Mixture(there.structure, counts, *slopes, extras))

    def summary(self, rows: Table, there: Mixture) -> tuple[Array, Array]:
        """The E-step's, and the log-likelihoods."""
        return em.summary_at_once(
            self.free, self.k, rows, there.table.reshape(len(there.weights), -1)
        )

    def in_columns(self, mixture: Mixture) -> Array:
        """The entries of its table in the standardised columns, along a last axis."""
        table = mixture.mapped(self.scene.root).with_extras(extra_of).table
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
        if self.scene.tails:
            doubts = np.ones(len(rows))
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
        if own.structure.linear and not self.scene.tails:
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
            moves = self.origin + np.vstack([0 * steps[:1], steps, -steps])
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
            states = self.at(self.origin + np.vstack([steps, -steps])).table
            states = states.reshape(2 * len(steps), -1)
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
            inverse = inverted(matrix, ~self._at_limit, accuracy=1e-6)
            if not (costly and inverse.flat.any()):
                numbers, scale = (
                    self.layout.numbers.ravel(),
                    self.scale * np.sqrt(self.scene.count / self._count),
                )
                lost = np.flatnonzero(chain[:, self._at_limit].any(axis=1)).tolist()
                return Information(
                    inverse=inverse,
                    chain=chain,
                    scale=scale,
                    numbers=numbers,
                    given=dict.fromkeys(lost, np.nan),
                )
        rows = self.scene.rows
        doubt = regular and (self.scene.incomplete or is_in_doubt(self._classes, rows.frequencies))
        errors = self._errors_with_all_known()
        if self.scene.tails:
            # They are no lower bound that a step of EM reveals, so the probes must find it all.
            doubt, errors = regular, errors * (_NEGLIGIBLE_SHARE if regular else np.nan)
        known = Response(errors, self.layout.numbers.ravel())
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
            own.with_extras(lambda x: np.where(is_at_limit(x), np.nan, 1 / counts[:, None])).extras,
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
        return 0 * one if scene.tails else one, all_
