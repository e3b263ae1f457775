"""The search over structures and sizes at once, in which neighbouring models share their starts.

For each size, all structures race the same partitions, in lanes of one EM loop: those of k-means,
and the best fits of the size below with a class cut in two. Each then tries the others' results.
Only the models that could have the best BIC get the full search.
"""

import contextlib
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np

from momentry import progress
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.criteria import penalty
from momentry.estimate.elliptical.elliptical_climber import maxima_under, not_below
from momentry.estimate.elliptical.elliptical_engine import EllipticalEngine
from momentry.estimate.elliptical.layout import Layout
from momentry.estimate.elliptical.scene import Scene
from momentry.estimate.elliptical.structured_steps import Mixture, StructuredSteps
from momentry.estimate.elliptical.workspace import Model, Workspace
from momentry.estimate.engine import Data, Estimator
from momentry.estimate.search import em
from momentry.estimate.search.em import overlap_of
from momentry.estimate.search.maxima import Maximum
from momentry.estimate.search.partition_starts import one_hot
from momentry.model.structures import Structure
from momentry.numeric.ndarrays import Array

#: Each size races so many partitions, and so many cuts of the best fit below it.
_STARTS, _DIVISIONS = 7, 3
#: The steps before each halving, and the lanes of each structure that go on.
_RACE = ((3, 3), (4, 1))
#: So many leaders get the full search, if their BIC is within this of the best, and this much more
#: for each row. As leaders change, there are at most so many such searches.
_CONTENDERS, _MARGIN, _MARGIN_PER_ROW, _SEARCHES = 5, 30.0, 0.02, 8
#: A lane rests at this change, or at this gain over a few steps for each 500 rows.
_CHANGE, _GAIN = 1e-3, 0.05
#: The steps of a lane before the structures exchange their results.
_FIRST_STEPS = 8
#: A sweep that grows goes so many sizes past its best, and picks its rows for so many classes.
_PATIENCE, _USUAL_CLASSES = 3, 9


def _model(own: Maximum[Mixture]) -> Model:
    return own.state.structure, own.state.k


def _is_better(own: Maximum[Mixture], other: Maximum[Mixture] | None, by: float = 0.0) -> bool:
    """A ranking has no use for a collapsed fit, even onto a real group."""
    return other is None or (not own.collapsed, own.value - by) > (not other.collapsed, other.value)


class Sweep:
    """``best`` holds the highest maximum found so far for each of the ``models``.

    The data have ``count`` rows. The leaders are those by the ``criterion``.
    """

    def __init__(self, scene: Scene, count: float, criterion: str) -> None:
        self.scene, self._count, self._criterion = scene, count, criterion
        self._overlaps: WeakKeyDictionary[Maximum[Mixture], float] = WeakKeyDictionary()
        self.models: list[Model] = []
        self.best: dict[Model, Maximum[Mixture]] = {}
        #: The other maxima of the models that had the full search.
        self.rivals: dict[Model, list[Maximum[Mixture]]] = {}

    def _score(self, own: Maximum[Mixture]) -> float:
        """On all the data, as far as the scene's rows tell. It is infinite after a collapse."""
        size = own.state.structure.free_parameters(own.state.k, self.scene.dim)
        if self._criterion == "icl" and own not in self._overlaps:
            classes = self.scene.classes(own.state)[0]
            self._overlaps[own] = overlap_of(classes, self.scene.rows.frequencies)
        value = (own.value - self._overlaps.get(own, 0) / 2) * self._count / self.scene.count
        value /= self.scene.rows.weighting_effect
        return (
            math.inf if own.collapsed else penalty(self._criterion, size, self._count) - 2 * value
        )

    def _ranked(self, k: int | None = None) -> list[Maximum[Mixture]]:
        return sorted((p for p in self.best.values() if k in (None, p.state.k)), key=self._score)

    def _groups(self, k: int) -> list[StructuredSteps]:
        structures = (structure for structure, size in self.models if size == k)
        return [
            self.scene.steps(list(own), k) for _, own in groupby(structures, lambda s: s.aligned)
        ]

    def race(self, k: int, structures: Iterable[Structure]) -> None:
        """Add the models of the next size."""
        progress.note("racing the structures with %d components", k)
        ordered = sorted(structures, key=lambda own: (not own.aligned, len(own.nested)))
        self.models += [(structure, k) for structure in ordered]
        self._first_race(k, self._ranked(k - 1)[:1])
        self._climb(k, _FIRST_STEPS)
        self._exchange(k, self._ranked(k)[:_DIVISIONS])
        self._climb(k, effort.RACE_STEPS // 2)

    def may_gain_beyond(self, k: int) -> bool:
        """Whether the best size is near k, or the sizes are on their way down from a plateau."""
        if not (ranked := self._ranked()) or k < ranked[0].state.k + _PATIENCE:
            return bool(ranked)
        before, last = (
            min(map(self._score, self._ranked(size)), default=math.inf) for size in (k - 1, k)
        )
        return last < before

    def search_leaders(self) -> None:
        for _ in range(_SEARCHES):
            leaders = self._ranked()[:_CONTENDERS]
            margin = _MARGIN + _MARGIN_PER_ROW * self._count
            close = (p for p in leaders if self._score(p) <= self._score(leaders[0]) + margin)
            if not (waiting := [p for p in close if _model(p) not in self.rivals]):
                break
            self._search(waiting[0])
        self.keep_nesting()

    def _first_race(self, k: int, below: Sequence[Maximum[Mixture]]) -> None:
        scene = self.scene
        if k == 1:
            partitions = np.ones((1, 1, len(scene.rows)))
        else:
            cuts = [
                scene.proposals.divisions(scene.classes(own.state)[0], _DIVISIONS) for own in below
            ]
            partitions = np.concatenate(
                [one_hot(scene.proposals.common_labels(k, _STARTS), k), *cuts]
            )
        for steps in self._groups(k):
            self._race(steps, self._starts(steps, partitions), _RACE)

    def _exchange(self, k: int, maxima: Sequence[Maximum[Mixture]]) -> None:
        """Every structure of this size starts from the classes of these fits."""
        if k > 1 and maxima:
            partitions = np.array([self.scene.classes(own.state)[0] for own in maxima])
            for steps in self._groups(k):
                self._race(steps, self._starts(steps, partitions), _RACE[-1:])

    def _starts(self, steps: StructuredSteps, partitions: Array) -> Array:
        summaries, count = self.scene.summaries(steps, partitions), len(steps.structures)
        positions = np.arange(count).repeat(len(summaries))
        return steps.maximised(np.tile(summaries, (count, 1)), positions)

    def _race(self, steps: StructuredSteps, states: Array, race: Sequence[tuple[int, int]]) -> None:
        """The leader of each structure replaces the best known, if it is ahead already."""
        scene, step = self.scene, self.scene.step(steps)
        for count, kept in race:
            states, values = em.advanced(step, states, count)
            collapsed = scene.flatness.diagnose(steps, states).collapsed.any(axis=1)
            collapsed |= ~np.isfinite(values)
            order = np.lexsort((-values, collapsed, states[:, -1]))
            repeats = np.abs(np.diff(values[order])) < effort.NEGLIGIBLE
            order = order[np.append(True, ~repeats | (np.diff(states[order, -1]) > 0))]
            positions = states[order, -1]
            order = order[np.arange(len(order)) - positions.searchsorted(positions) < kept]
            states, values = states[order], values[order]
        for own in scene.maxima(steps, em.Climb(states, values, np.zeros(len(states), dtype=bool))):
            if _is_better(own, self.best.get(_model(own)), _GAIN):
                self.best[_model(own)] = own

    def _climb(self, k: int, most: int) -> None:
        """Take the fits of this size that are not at rest so many steps further."""
        scene, gain = self.scene, _GAIN * max(1, len(self.scene.rows) / 500)
        least = min(map(self._score, self.best.values()), default=math.inf)
        for steps in self._groups(k):
            maxima = (self.best.get((structure, k)) for structure in steps.structures)
            lanes = [
                (own.state.lane(position), self._score(own) - least)
                for position, own in enumerate(maxima)
                if own and not (own.converged or own.collapsed)
            ]
            if lanes:
                states, gaps = map(np.array, zip(*lanes, strict=True))
                found = em.converged(
                    scene.step(steps),
                    steps,
                    states,
                    change=_CHANGE,
                    gain=np.maximum(gain, gaps / 100 * scene.count / self._count),
                    most=most,
                    rivalry=False,
                )
                self.best |= {(own.state.structure, k): own for own in scene.maxima(steps, found)}

    def _search(self, own: Maximum[Mixture]) -> None:
        model, sampled = _model(own), self._count > self.scene.count
        first, *self.rivals[model] = maxima_under(
            self.scene, *model, self._ranked(own.state.k), sampled
        )
        self.best[model] = first if _is_better(first, own) else own
        if _is_better(first, own, effort.CLEAR_GAIN):
            self._exchange(own.state.k, [first])
            self._climb(own.state.k, effort.RACE_STEPS // 2)

    def _most_steps(self, own: Maximum[Mixture]) -> int:
        """For one lane on all the rows. However many those are, it takes a few."""
        least = 2 * _FIRST_STEPS if _model(own) in self.rivals else _FIRST_STEPS // 2
        work = self.scene.work(*_model(own)) * self.scene.count / self.scene.rows.count
        return int(np.clip(3 * effort.WORK_PER_STEP / work, least, effort.RACE_STEPS // 2))

    def polished(self, own: Maximum[Mixture]) -> Maximum[Mixture]:
        """On the scene's rows, as closely as a ranking needs."""
        return self.scene.polished(own.state, _CHANGE, self._most_steps(own))

    def close_to_best(self) -> list[Maximum[Mixture]]:
        """The first of the ranking, and those within the margin of it."""
        first, *others = self._ranked()
        limit = self._score(first) + _MARGIN
        return [first, *(p for p in others[:_CONTENDERS] if self._score(p) < limit)]

    def keep_nesting(self) -> None:
        """Climb on from any maximum that is above that of a model which holds it."""
        for structure, k in self.models:
            if own := self.best.get((structure, k)):
                nested = (self.best[s, k] for s in structure.nested if (s, k) in self.best)
                most = self._most_steps(own)
                change = _CHANGE if (structure, k) not in self.rivals else effort.RESAMPLE_CHANGE
                self.best[structure, k] = not_below(self.scene, [own], nested, change, most)[0]


def swept(
    layouts: Callable[[int], Sequence[Layout]],
    sizes: Sequence[int],
    grows: bool,
    data: Data,
    criterion: str,
    estimator: Estimator,
) -> list[tuple[EllipticalEngine, list[Maximum[Mixture]]]]:
    """The engine and the maxima of each model that the rows can carry.

    ``layouts`` gives those of one kind for each of the ``sizes``. If the sweep ``grows``, it ends
    where they have stopped paying.
    """
    first = layouts(sizes[0])[0]
    space = Workspace(first, data, _USUAL_CLASSES if grows else sizes[-1], lone=False)
    if grows:
        # Otherwise only diagonal structures are left, and they cut a line into ever more classes.
        space.require_independent_columns()
    engines: dict[Model, EllipticalEngine] = {}
    sweep = Sweep(space.searched, space.whole.count, criterion)
    for k in sizes:
        for layout in layouts(k):
            model = layout.structure, k
            with contextlib.suppress(DataError):
                space.require_enough(*model)
                if space.whole.count >= k * space.whole.flatness.fewest_rows(*model):
                    engines[model] = EllipticalEngine(layout, space, estimator)
        if structures := [structure for structure, size in engines if size == k]:
            sweep.race(k, structures)
        if grows and not (structures and sweep.may_gain_beyond(k)):
            break
    if not sweep.best:
        return []
    sweep.search_leaders()
    before, sweep.scene = dict(sweep.best), space.whole
    for model, own in before.items():
        if space.is_thinned or own.collapsed:
            sweep.best[model] = sweep.polished(own)
    for model, rivals in sweep.rivals.items():
        if not space.is_thinned:
            sweep.best[model] = engines[model].finished([before[model], *rivals])[0]
        elif further := engines[model].with_unexplained_rows([sweep.best[model]]):
            sweep.best[model] = further[0]
    # On many rows a class too many converges slowly, so a leader must still be close to go on.
    for own in sweep.close_to_best() if space.is_thinned else ():
        sweep.best[_model(own)] = engines[_model(own)].finished([own])[0]
    sweep.keep_nesting()
    return [
        (engines[model], [engines[model].presentable(own), *sweep.rivals.get(model, ())])
        for model, own in sweep.best.items()
    ]
