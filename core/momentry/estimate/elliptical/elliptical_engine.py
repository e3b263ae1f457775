"""The engine for mixtures of one elliptical family in several columns, under any structure.

On few rows, partitions of the data give the starts. On many, the cumulants give an anchor where the
rows are whitened, and otherwise some of the rows are searched. EM takes the best to its maximum.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from momentry import progress
from momentry.data.samples.exact_rows import Rows
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.elliptical.anchor import (
    Anchor,
    extended,
    find_anchor,
    from_anchor,
    implied_basis,
)
from momentry.estimate.elliptical.curvature import LocalModel
from momentry.estimate.elliptical.elliptical_climber import (
    EllipticalClimber,
    maxima_under,
    through_nested,
)
from momentry.estimate.elliptical.elliptical_surface import EllipticalSurface
from momentry.estimate.elliptical.flatness import given_rest
from momentry.estimate.elliptical.layout import Layout
from momentry.estimate.elliptical.matrix_steps import FLOOR, definite
from momentry.estimate.elliptical.structured_steps import Mixture
from momentry.estimate.elliptical.weighted_steps import is_at_limit
from momentry.estimate.elliptical.workspace import Workspace
from momentry.estimate.engine import Data, Engine, Estimator, Request
from momentry.estimate.inference.covariance import Information, Scores
from momentry.estimate.inference.resampling import Response
from momentry.estimate.outcome import Flaws
from momentry.estimate.search import em
from momentry.estimate.search.maxima import Maximum, Retry, best_first
from momentry.estimate.search.moves import merge_losses
from momentry.estimate.search.race import are_clear, search
from momentry.estimate.units import thinned
from momentry.model.distribution import Distribution
from momentry.model.parameters import Values
from momentry.model.structures import Structure
from momentry.numeric.ndarrays import Array
from momentry.reading.source import in_memory
from momentry.reading.table import Table, joined

Maxima = list[Maximum[Mixture]]

#: After a search on some of the rows, the last climb rests at this change: far within an error.
_CHANGE_OF_MANY = 1e-5


class EllipticalEngine(Engine[Mixture]):
    """Several may share a workspace. Unless it should ``refine``, it stops at the anchor."""

    def __init__(
        self, layout: Layout, space: Workspace, estimator: Estimator, refine: bool = True
    ) -> None:
        self.layout, self._space, self._estimator, self._refine = layout, space, estimator, refine
        self.family, self.kept, self.weight = layout.family, space.kept, space.standard.weight
        self._structure, self._k, self._whole = layout.structure, layout.k, space.whole
        self.df = layout.size
        self.method = "likelihood" if refine else "projection" if self._k > 1 else "moments"
        self.is_costly = self.df * self._whole.work(self._structure, self._k) > effort.WORK_PER_STEP
        self._anchor: Anchor | None = None

    @staticmethod
    def alone(
        layout: Layout, data: Data, estimator: Estimator, request: Request
    ) -> "EllipticalEngine":
        """With a workspace of its own, whitened if that suits the structure."""
        structure = layout.structure
        space = Workspace(layout, data, layout.k, lone=True)
        space.require_enough(structure, layout.k)
        if not space.whitened:
            obstacle = "heavy tails" if layout.tails else "a structure or with missing cells"
            request.require_likelihood(layout.family, obstacle)
        return EllipticalEngine(layout, space, estimator, request.refine)

    # The search

    def maxima(self, start: Values | None) -> Maxima:
        space, structure, k = self._space, self._structure, self._k
        if k == 1 and space.whitened:
            dim = self.family.dim
            value = self._whole.count * float(
                self.layout.kind.log_kernel(np.array(float(dim)), dim)
            )
            identity = Mixture(structure, np.ones(1), np.zeros((1, dim)), np.eye(dim)[None])
            return [Maximum(identity, value, converged=True)]
        if start is not None:
            near = space.standard.units.in_working_units(self.layout.mixture(start))
            return self.finished([Maximum(near, -np.inf)])
        if space.whitened and (space.is_thinned or not self._refine):
            return self._through_anchor()
        found = through_nested(space.searched, self._chain(), k, space.is_thinned)
        if space.has_guide and not self._are_clear(found[0].state):
            found = self._with_guide(found)
        if not space.whitened:
            return self.finished(found, self.with_unexplained_rows)
        climber = EllipticalClimber(space.searched, structure, k)
        attempts = int(effort.WORK_PER_STEP / (climber.work * climber.lanes))
        # Patience finds regular maxima among few rows, and moves find those beside an outlier.
        efforts = [effort.PATIENT, effort.USUAL] * 3
        return self.finished(
            found, *(partial(_from_even_starts, climber, own) for own in efforts[:attempts])
        )

    def _chain(self) -> list[Structure]:
        """The structures to search in turn. Whitened rows suit no other, and need none."""
        space, own = self._space, self._structure
        if (
            space.whitened
            or self._k == 1
            or space.has_guide
            or (space.is_thinned and self.family.dim > effort.MANY_COLUMNS)
        ):
            return [own]
        chain = list(filter(space.has_units_for, own.nested))
        if own.linear and not own.aligned:
            chain = [s for s in chain if s.linear and s.aligned][-1:] + [
                s for s in chain if s.linear and not s.aligned
            ]
        return chain

    def _are_clear(self, state: Mixture) -> bool:
        searched = self._space.searched
        return are_clear(searched.classes(state)[0], searched.rows.frequencies)

    def _with_guide(self, found: Maxima) -> Maxima:
        """Classes that overlap may show only on all the rows, which light tails search faster."""
        whole, light = self._whole, replace(self.layout, tails=None)
        space = Workspace(light, in_memory(whole.tame_rows), self._k, lone=True)
        guide = EllipticalEngine(light, space, self._estimator)._through_anchor()[0].state
        classes = space.whole.classes(guide)[0][None]
        steps = whole.steps([self._structure], self._k)
        start = steps.mixture(steps.maximised(whole.summaries(steps, classes))[0])
        own, other = (
            whole.polished(state, effort.RACE_CHANGE, effort.ROUGH_STEPS // 2)
            for state in (found[0].state, start)
        )
        return (
            [other]
            if other.beats(own, effort.CONTENDER_GAP)
            else [replace(found[0], state=own.state), *found[1:]]
        )

    def _through_anchor(self) -> Maxima:
        scene, few = self._whole.on(self._whole.rows, large=True), self._space.few_rows
        self._anchor = find_anchor(scene, self._structure, self._k, self._on_line)
        if not self._refine:
            start = extended(self._whole, self._anchor, effort.RESAMPLE_CHANGE / 10)
            return [self.presentable(replace(self._whole.polished(start, 0, 1), converged=True))]
        climber = EllipticalClimber(scene, self._structure, self._k)
        found = from_anchor(climber, self._anchor, few)
        return self.finished(found.maxima(climber.steps.mixture, final=False))

    def _on_line(self, rows: Table) -> Mixture | None:
        if self.layout.kind.extra or (line := self.family.in_dimension(1)) is None:
            return None
        try:
            found = self._estimator(line, Rows.of_table(rows), Request())
        except DataError:
            return None
        weights, parts = zip(*Distribution(line, found.params).components, strict=True)
        means, variances = map(
            np.array, zip(*(d.family.spread(d.params) for d in parts), strict=True)
        )
        mixture = Mixture(self._structure, np.array(weights), means, variances[..., None])
        return None if found.flaws.collapsed else mixture

    def finished(self, found: Maxima, *retries: Retry[Mixture]) -> Maxima:
        """With the best at its maximum on all the rows."""
        progress.note("finishing on all rows")
        best, *rivals = best_first(
            found, self._at_maximum, [partial(_close_rivals, found[0]), *retries]
        )
        return [self.presentable(best), *rivals]

    def _at_maximum(self, near: Maximum[Mixture]) -> Maximum[Mixture]:
        loose = self._space.is_thinned and not self._space.whitened
        return self._whole.polished(
            near.state, _CHANGE_OF_MANY if loose else effort.FINAL_CHANGE, effort.LAST_STEPS
        )

    def with_unexplained_rows(self, maxima: Maxima) -> Maxima:
        """A small group may have had no row among those searched. So search again with its rows."""
        best, searched, rows = maxima[0], self._space.searched, self._whole.rows
        if not self._space.is_thinned or self._k == 1:
            return []
        logs, own = self._whole.classes(best.state)[1], searched.classes(best.state)[1]
        # Heavy tails take in a group that is too small for a class among the rows searched.
        few = 2 * (rows.dim + 1) if self.layout.tails else 0
        share = max(0.002, min(1.5 * few / len(own), 0.05))
        far = np.flatnonzero(
            logs < np.quantile(own, share) - 2 * effort.CONTENDER_GAP - rows.dim**0.5
        )
        if len(far) <= few:
            return []
        far = far[np.argsort(logs[far])[: len(searched.rows) // 10]]
        scene = searched.on(joined([searched.rows, rows.taking(far)]))
        again = maxima_under(scene, self._structure, self._k, [replace(best, value=-np.inf)])
        other = self._whole.polished(again[0].state, effort.RACE_CHANGE, effort.RACE_STEPS)
        return [other] if other.beats(best) else []

    def presentable(self, best: Maximum[Mixture]) -> Maximum[Mixture]:
        """In the order of its means, and with flat classes wide enough for a change of units."""
        scene, own, root = self._whole, best.state, self._whole.root
        if (best.collapsed or best.redundant) and not own.structure.aligned:
            steps, state = scene.steps([own.structure], own.k, fast=False), own.lane()[None]
            summary = em.summary_in_blocks(steps, own.k, scene.data, state)[0]
            classes = Mixture.of_table(own.structure, summary.reshape(own.k, -1), scene.dim).mapped(
                root
            )
            floor = 1e-16 * np.diag(classes.spreads.diagonal(0, 1, 2).max(axis=0)) + FLOOR * np.eye(
                scene.dim
            )
            wide = replace(classes, spreads=definite(classes.spreads + floor, 1e-8))
            summary = wide.mapped(None if root is None else np.linalg.inv(root)).lane()[None, :-1]
            own = steps.mixture(steps.improved(summary, state)[0])
        order = np.lexsort((own.means if root is None else own.means @ root).T[::-1])
        return replace(best, state=own[order])

    # The estimate

    def parameters(self, state: Mixture) -> dict[str, Any]:
        return self.layout.parameters(self._space.standard.units.in_data_units(state))

    def log_likelihood(self, best: Maximum[Mixture]) -> float | None:
        standard, rows = self._space.standard, self._space.table
        if self.kept.n is None:
            return None
        if not best.collapsed or rows is None:
            return standard.log_likelihood(best.value)
        # So narrow a component feels the rounding in the change of units.
        member, rows = Distribution(self.family, self.parameters(best.state)), rows.absolute()
        terms = [
            np.log(w) + part.family.logpdf_seen(rows.values, part.params)
            for w, part in member.components
        ]
        return float(np.logaddexp.reduce(terms) @ rows.frequencies)

    def diagnose(self, best: Maximum[Mixture]) -> Flaws:
        scene, space, state = self._whole, self._space, best.state
        if self._k == 1 and space.whitened:
            return Flaws()
        found = scene.flatness.diagnose(scene.steps_near(state), state.lane()[None]).positions()
        flaws = Flaws(
            converged=best.converged,
            limits=self._limits(state),
            summary_error=np.inf if space.standard.sampled else None,
            **found,
        )
        if best.collapsed and not flaws.collapsed:
            narrowest = given_rest(state.spreads[None]).min(axis=-1).argmin()
            flaws = replace(flaws, collapsed=(int(narrowest),))
        if flaws.collapsed or flaws.redundant or not space.whitened:
            return flaws
        return replace(flaws, indistinct=self._indistinct(state), classes_assumed=not self._refine)

    def _limits(self, state: Mixture) -> dict[str, float]:
        """The extra parameters that have run to an end of their domain."""
        if state.extras is None:
            return {}
        pairs = zip(self.layout.numbers[:, -1], state.extras[:, 0], strict=True)
        return {
            self.family.entry_names[j]: np.inf if heaviness < 1 else 0.0
            for j, heaviness in pairs
            if j >= 0 and is_at_limit(heaviness)
        }

    def _indistinct(self, own: Mixture) -> tuple[int, int] | None:
        """The closest two components, if merging them loses no more than chance would give them."""
        scene, size = self._whole, partial(self._structure.free_parameters, dim=self.family.dim)
        pairs, losses = merge_losses(own.weights * scene.count, own.means, own.spreads)
        (i, j), free = pairs[0].tolist(), size(2) - size(1)
        chance = (free + 3 * free**0.5 + 3) * scene.rows.weighting_effect
        if losses[0] > 3 * chance:
            return None
        steps, merged, rows = (
            scene.steps_near(own),
            own.table,
            thinned(scene.rows, 8 * effort.FEW_ROWS),
        )
        merged[[i, j]] = steps.pooled(merged[[i]], merged[[j]])
        merged[[i, j], 0] /= 2
        both = own, steps.mixture(steps.maximised(merged.reshape(1, -1))[0])
        apart, together = (scene.classes(mixture, rows)[1] @ rows.frequencies for mixture in both)
        return (i, j) if (apart - together) * scene.count / rows.count < chance else None

    def anchor(self, best: Maximum[Mixture]) -> Array | None:
        if not self._space.whitened or self._k == 1:
            return None
        basis = self._anchor.basis if self._anchor else implied_basis(best.state)
        return np.asarray(basis @ self._space.standard.units.forward.T)

    def _local(self, state: Mixture) -> LocalModel:
        scene, standard, total = self._whole, self._space.standard, None
        if scene.data is not scene.rows and (scene.tails or not self._structure.linear):
            steps = scene.steps_near(state)
            total = em.summary_in_blocks(steps, self._k, scene.data, state.lane()[None])[0]
        count = scene.count if standard.sampled and self._k > 1 else self.kept.n
        return LocalModel(
            self.layout,
            replace(scene, data=scene.rows),
            standard.units,
            state,
            count or np.nan,
            total,
        )

    def information(self, best: Maximum[Mixture]) -> Callable[[], Information | Response]:
        regular = not (best.collapsed or best.redundant) and (self._refine or self._k == 1)
        return partial(self._local(best.state).information, self.is_costly, regular)

    def scores(self, best: Maximum[Mixture]) -> Scores | None:
        local = self._local(best.state)
        sound = local.is_small and not (best.collapsed or best.redundant)
        return partial(local.row_scores, self.records) if sound else None

    def surface(self, params: Values) -> EllipticalSurface:
        state = self._space.standard.units.in_working_units(self.layout.mixture(params))
        return EllipticalSurface(self._local(state), self.weight)

    @property
    def records(self) -> Table:
        rows, standard = self._whole.data, self._space.standard
        if not isinstance(rows, Table) or not len(rows):
            raise DataError("a bootstrap in many dimensions needs the rows in memory")
        return rows.per(1 if standard.sampled else 1 / self.weight)

    def refit(self, best: Maximum[Mixture], frequencies: Array) -> list[dict[str, Any]]:
        """Each resample climbs from the estimate, or is extended from the same anchor."""
        rows, found = self.records, []
        for own in frequencies:
            scene = self._whole.on(replace(rows, weights=own), self._whole.large)
            if self._anchor and not self._refine:
                found.append(extended(scene, self._anchor, effort.RESAMPLE_CHANGE))
            else:
                found.append(
                    scene.polished(best.state, effort.RESAMPLE_CHANGE, 2 * effort.RACE_STEPS).state
                )
        return list(map(self.parameters, found))


def _close_rivals(leader: Maximum[Mixture], maxima: Maxima) -> Maxima:
    """Where the ``leader`` of the race collapsed only in the last climb: those close behind it."""
    if leader.degenerate or not maxima[0].degenerate:
        return []
    return [own for own in maxima[1:] if own.value > leader.value - 2 * effort.CONTENDER_GAP]


def _from_even_starts(climber: EllipticalClimber, spent: effort.Effort, maxima: Maxima) -> Maxima:
    if not maxima[0].degenerate:
        return []
    return climber.maxima(search(climber, climber.even_starts(), spent))
