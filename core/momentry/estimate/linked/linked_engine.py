"""The general engine, for a family whose parameters depend on covariates."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from momentry import progress
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.engine import Estimator, Kept
from momentry.estimate.general.boundary import on_closed_ends
from momentry.estimate.general.finishing import Point, finished
from momentry.estimate.general.likelihood_engine import LikelihoodEngine, examined
from momentry.estimate.general.moving_ends import REGULAR_ORDER
from momentry.estimate.general.problem import Problem
from momentry.estimate.inference.covariance import Information, inverted
from momentry.estimate.linked.linked_problem import LinkedProblem
from momentry.estimate.linked.linked_stage import LinkedStage
from momentry.estimate.linked.linked_starts import Starts
from momentry.estimate.linked.rare_labels import unseen_errors, with_rare_labels
from momentry.estimate.outcome import Flaws
from momentry.estimate.search.maxima import Maximum, best_first
from momentry.estimate.search.race import search
from momentry.model.distribution import plain
from momentry.model.entries import number_count
from momentry.model.moments.ranks import distinguishable
from momentry.model.parameters import Values
from momentry.model.smoothness import end_movers
from momentry.numeric.ndarrays import Array

#: One component is first fitted to so many rows; and, if all are far more, to one in so many.
_FIRST_ROWS, _STRIDE = 10_000, 8
#: A direction is flat if its standard error moves some row's predictor by this many of its units.
_FLAT = 100.0
#: The estimate has run away along such directions once they have moved one by so many.
_GONE = 3.0


class LinkedEngine(LikelihoodEngine):
    problem: LinkedProblem
    _stage: LinkedStage
    #: The working log-likelihood without covariates, where the search has found it.
    _null_height = -np.inf

    def __init__(self, problem: LinkedProblem, kept: Kept, estimator: Estimator) -> None:
        self.problem, self.kept, self._estimator = problem, kept, estimator
        self.family, self.weight, self.df = problem.family, problem.weight, problem.rank
        self._stage = LinkedStage(problem, problem.sample, np.random.default_rng(0))

    def maxima(self, start: Values | None) -> list[Maximum[Point]]:
        problem, stage = self.problem, self._stage
        found = [] if start is None else [finished(stage, problem.position(start))]
        if not (found and np.isfinite(found[0].value)) and not (found := self._searched()):
            raise DataError(
                f"no member of {self.family.brief} was found that every row can come from"
            )
        best, edges = found[0], tuple[str, ...]()
        if ((ordered := problem.in_order(best.state.z)) != best.state.z).any():
            best = finished(stage, ordered)
        value = best.value
        if best.collapsed and stage.k == 1 and stage.pressed_rows(best.state.theta).any():
            cleared = self._clear_of_the_rows(best)
            height = float(stage.likelihood.value(cleared[1].state.z[None])[0])
            # Too few rows may be left to hold the fit, which then runs off; it stays collapsed.
            if height > self._null_height - effort.CLEAR_GAIN:
                (stage, best, edges), value = cleared, height
        self._information, self._flaws = self._examined(stage, best)
        if edges:
            unknown = {self.family.entry_names.index(name): np.nan for name in edges}
            self._information = replace(
                self._information, given={**self._information.given, **unknown}
            )
            self._flaws = replace(self._flaws, edges=edges, censored_at_end=True)
        elif stage.k == 1 and best.converged and not best.collapsed:
            orders = stage.end_orders(best.state.theta)
            if edges := self._movers(orders <= REGULAR_ORDER):
                self._flaws = replace(self._flaws, edges=edges, end_order=float(orders.min()))
        z, limits = best.state.z, self._flaws.limits
        theta = on_closed_ends(problem.coordinates, z, best.value, limits, stage.likelihood.value)
        self._log_likelihood = problem.log_likelihood(value)
        return [replace(best, state=replace(best.state, theta=theta), value=value), *found[1:]]

    # The search

    def _searched(self) -> list[Maximum[Point]]:
        problem, last = self.problem, self._stage
        rows = _FIRST_ROWS if problem.k == 1 else effort.FEW_ROWS
        part = self._part(max(rows, effort.ROWS_PER_UNKNOWN * self.family.size))
        first, is_all = (
            Starts(problem, part, last.rng, self._estimator),
            part is problem.sample and last.count == last.points.count,
        )
        null = first.coordinates.of(first.without_slopes(first.null.params))
        if is_all and not first.null.collapsed:
            self._null_height = float(last.likelihood.value(null[None])[0])
        progress.note("climbing on %d rows", len(first.records))
        if problem.k == 1:
            found = self._of_one_component(first)
        else:
            spent = effort.USUAL if is_all else effort.BROAD
            found = search(first, first.first(), spent).maxima(Point, final=is_all)
        if found and not is_all:
            found = self._on_all_rows(first, found, null)
        elif problem.k > 1:
            found = best_first(found, partial(self._finished, last))
        # A regular maximum is preferred to a higher one that is not, but never to the plain fit.
        if is_all and not first.null.collapsed and first.null.method == "likelihood":
            level = self._null_height if problem.k > 1 else -np.inf
            if not found or found[0].value < level - effort.NEGLIGIBLE:
                found = [finished(last, null), *found]
        return [own for own in found if np.isfinite(own.value)]

    def _part(self, rows: float) -> Sample:
        """About so many random records, with the least and the greatest; all, if they are few."""
        sample, x = self.problem.sample, self._stage.points.values[:, 0]
        if len(x) < 1.5 * rows:
            return sample
        kept = self._stage.rng.random(len(x)) < rows / len(x)
        kept[[x.argmin(), x.argmax()]] = True
        return sample.reweighted(sample.records.frequencies * kept)

    def _finished(self, stage: LinkedStage, near: Maximum[Point]) -> Maximum[Point]:
        with np.errstate(all="ignore"):
            return finished(stage, stage.coordinates.of(self.problem.canonical(near.state.theta)))

    def _of_one_component(self, stage: Starts) -> list[Maximum[Point]]:
        """From the fit without covariates; and then, unless that is plainly all, from residuals."""
        base, null = self.family.unlinked, stage.first()[0]

        def climbed(states: Array) -> list[Maximum[Point]]:
            found = (self._finished(stage, Maximum(Point(own), -np.inf)) for own in states)
            return sorted(found, key=lambda own: (own.degenerate, -own.value))[:1]

        def from_tame_shapes(maxima: list[Maximum[Point]]) -> list[Maximum[Point]]:
            return [] if maxima and maxima[0].regular else climbed(stage.with_shapes_held(null))

        def from_residuals(maxima: list[Maximum[Point]]) -> list[Maximum[Point]]:
            if not (maxima and maxima[0].regular and "cdf" in self.family.offers):
                return []
            if base.size < 3 and maxima[0].converged and not self._flat(stage, maxima[0]).any():
                return []
            return climbed(stage.from_residuals(maxima[0].state.theta))

        return best_first(climbed(null[None]), lambda own: own, [from_tame_shapes, from_residuals])[
            :1
        ]

    def _on_all_rows(
        self, first: Starts, found: list[Maximum[Point]], null: Array
    ) -> list[Maximum[Point]]:
        """Slopes that a part left open start afresh, and a moving end is drawn back to cover."""
        near = [own for own in found if own.value > found[0].value - effort.NOISE]
        climbs = []
        for own in near[: effort.SHORTLIST]:
            own = own if own.state.ascent else self._finished(first, own)
            z, flat = own.state.z, self._flat(first, own)
            if (back := flat @ (flat.T @ (z - null))) ** 2 @ self._slopes > 1e-4 * (back @ back):
                z = z - back
            elif len(self._stage.records) > _STRIDE * _FIRST_ROWS * 2:
                # One step on more of the rows saves one on all of them.
                middle = LinkedStage(
                    self.problem, self._part(len(self._stage.records) / _STRIDE), first.rng
                )
                z = middle.ascended(z[None], effort.CLEAR_GAIN, 1, warm=True).z[0]
            for share in (0, 0.01, 0.1, 0.3, 0.6, 1):
                if np.isfinite((climb := finished(self._stage, z + share * (null - z))).value):
                    break
            climbs.append(climb)
        return sorted(climbs, key=lambda own: (own.degenerate, -own.value))

    def _clear_of_the_rows(
        self, best: Maximum[Point]
    ) -> tuple[LinkedStage, Maximum[Point], tuple[str, ...]]:
        """Where an end meets rows with no maximum short of them, those count by their tails.

        That bounds the likelihood, and keeps the estimate consistent (Harter and Moore 1966).
        """
        stage, family = self._stage, self.problem.family
        for _ in range(effort.NEAR_STEPS):
            if not (pressed := stage.pressed_rows(best.state.theta)).any():
                break
            assert isinstance(stage.sample, Observed)
            values = stage.records.values.copy()
            low, high = (
                end + 0 * pressed for end in family.base.ends(stage.in_rows(best.state.theta[None]))
            )
            is_lower = np.ravel(values[:, 0] - low < high - values[:, 0])
            values[pressed & is_lower, 0], values[pressed & ~is_lower, 1] = -np.inf, np.inf
            sample = replace(stage.sample, ends=stage.records.with_values(values))
            stage = LinkedStage(self.problem, sample, stage.rng)
            best = finished(stage, best.state.z)
        return stage, best, self._movers(np.ones(2, dtype=bool))

    def _movers(self, sides: Array) -> tuple[str, ...]:
        """The parameters and coefficients that move an end on these sides: below, and above."""
        family = self.problem.family
        movers = np.array(family.base.entry_names)[end_movers(family.base)[sides].any(axis=0)]
        return family.standing_for(movers.tolist())

    # Flaws and errors

    def _sensitivities(self, stage: LinkedStage, metric: Array) -> Array:
        """How far a unit of each coordinate moves a row's logarithm, logit, or value in widths."""
        linear = stage.coordinates.linear
        found: Array = 1.0 * ~linear
        for name, span in self.problem.spans.items():
            width = (
                np.sqrt(stage.count / metric[span.start, span.start]) if linear[span.start] else 1
            )
            found[span] = stage.largest_terms(self.problem.family.links[name]) / width
        return found

    @np.errstate(all="ignore")
    def _flat(self, stage: LinkedStage, best: Maximum[Point]) -> Array:
        """As orthonormal columns, the directions in which the likelihood does not change."""
        assert best.state.ascent
        here = best.state.ascent.expansion
        sizes = np.nan_to_num(self._sensitivities(stage, here.metric[0]), posinf=0)
        free = ~(best.state.held | stage.edges | stage.coordinates.whole)
        root, flat, unit = inverted(np.nan_to_num(-here.hessian[0]), free)
        # The axes of the root are arbitrary where estimates are uncorrelated, and these are not.
        _, errors, axes = np.linalg.svd(sizes[:, None] * root)
        exactly, nearly = (flat * unit[:, None])[:, flat.any(axis=0)], root @ axes[errors > _FLAT].T
        return np.linalg.qr(np.hstack([exactly, nearly]))[0]

    @np.errstate(all="ignore")
    def _runaways(self, stage: LinkedStage, best: Maximum[Point]) -> tuple[Array, Array]:
        """Marks the user's coefficients that move in a flat direction; and how far each went."""
        assert best.state.ascent
        mix, flat = self.problem.frame.mix, self._flat(stage, best)
        shares = mix / np.linalg.norm(mix, axis=1, keepdims=True) @ flat
        sizes = self._sensitivities(stage, best.state.ascent.expansion.metric[0])
        lost = self._coefficients & (np.linalg.norm(shares, axis=1) > 1 / _FLAT)
        return lost, lost * sizes * (shares @ (flat.T @ best.state.z))

    @property
    def _slopes(self) -> Array:
        return np.isin(self.family.entry_names, list(self.problem.family.covariate_of))

    @property
    def _coefficients(self) -> Array:
        return np.isin(np.arange(self.family.size), np.r_[*self.problem.spans.values()])

    def _examined(self, stage: LinkedStage, best: Maximum[Point]) -> tuple[Information, Flaws]:
        """`examined`, with the user's coefficients in place of the working ones that blend them."""
        family, own = self.problem.family, self._coefficients
        information, flaws = examined(stage, replace(best, converged=True))
        names = np.array(family.entry_names)
        limits = {name: end for name, end in flaws.limits.items() if name not in names[own]}
        lost = np.isin(np.arange(family.size), list(information.given)) & own
        if stage.coordinates.linear[np.isin(names, list(limits))].any():
            # Such a limit can sharpen into an edge, which any of a parameter's coefficients moves.
            for span in self.problem.spans.values():
                lost[span] = lost[span].any()
        elif not flaws.collapsed:
            lost, gone = self._runaways(stage, best)
            for j in np.flatnonzero((np.abs(gone) > _GONE) & (not flaws.redundant)):
                limits[family.entry_names[j]] = float(np.copysign(np.inf, gone[j]))
            if lost.any() and not (limits or flaws.redundant):
                deficiency = family.base.size - distinguishable(family.base)
                self.df -= min(deficiency, self._flat(stage, best).shape[1])
        converged = best.converged or bool(limits)
        lost |= stage.edges | (stage.k == 1 and not converged)
        given = {j: error for j, error in information.given.items() if not own[j : j + 1].any()}
        given |= dict.fromkeys(np.flatnonzero(lost).tolist(), np.nan)
        mix = block_diag(self.problem.frame.mix, np.eye(number_count(family) - family.size))
        information = replace(information, chain=mix @ information.chain, given=given)
        undetermined = tuple(names[lost & own].tolist())
        return information, replace(
            flaws, limits=limits, converged=converged, undetermined=undetermined
        )

    # Errors that come from the spread of the rows

    def _unseen(self, best: Maximum[Point]) -> Array:
        assert best.state.ascent
        return unseen_errors(self.problem, -best.state.ascent.expansion.hessian[0])

    def information(self, best: Maximum[Point]) -> Callable[[], Information]:
        if not self.kept.is_survey:
            return super().information(best)
        assert best.state.ascent
        observed = np.nan_to_num(-best.state.ascent.expansion.hessian[0])
        unseen = observed @ self._unseen(best).T * self.weight**0.5
        return partial(replace, self._information, unseen=unseen)

    def refit(self, best: Maximum[Point], frequencies: Array) -> list[dict[str, Any]]:
        problem, unseen = self.problem, self._unseen(best)
        found = super().refit(best, with_rare_labels(problem, frequencies))
        if not len(unseen):
            return found
        moves = (
            self._stage.rng.normal(size=(len(found), len(unseen))) @ unseen @ problem.frame.mix.T
        )
        theta = np.array(list(map(self.family.pack, found))) + moves
        return [plain(self.family.unpack(own)) for own in theta]

    def stage_of(self, problem: Problem) -> LinkedStage:
        assert isinstance(problem, LinkedProblem)
        return LinkedStage(problem, problem.sample, self._stage.rng)
