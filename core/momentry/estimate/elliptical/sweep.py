"""The search over structures and sizes at once, in which neighbouring models share their starts.

For each size, all structures race the same partitions, in lanes of one EM loop: those of k-means,
and the best fits of the size below with a class cut in two. Each then tries the others' results.
Only the models that could have the best BIC get the full search.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np

from momentry import progress
from momentry.estimate import policy
from momentry.estimate.elliptical.scene import Peak, Scene
from momentry.estimate.elliptical.thorough import maxima, not_below
from momentry.estimate.inference.overlap import overlap_of
from momentry.estimate.search import em
from momentry.model.structures import Structure, StructuredSteps
from momentry.numeric.ndarrays import Array

Model = tuple[Structure, int]

#: Lanes of one structure whose log-likelihoods are this close are taken for one.
_SAME_VALUE = 1e-3
#: A lane rests at this change, or at this gain over a few steps for each `policy.ROWS_PER_GAIN`.
_CHANGE, _GAIN = 1e-3, 0.05
#: Or at this share of how far its BIC is behind the best, if that is more.
_GAIN_PER_GAP = 0.01
#: A model that had the full search rests at this change.
_CHANGE_OF_LEADERS = 1e-6
#: The steps of a lane before the structures exchange their results, and the most after.
_FIRST_STEPS, _MOST_STEPS = 8, 60
#: However many the rows, each model takes so many steps on all of them, and a leader so many.
_LEAST_STEPS, _LEAST_STEPS_OF_LEADERS = 4, 15


def free_parameters(structure: Structure, k: int, dim: int) -> int:
    """Of the weights, the means and the covariances."""
    return k - 1 + k * dim + structure.size(k, dim)


class Sweep:
    """``best`` holds the highest maximum found so far for each of the ``models``.

    The data have ``count`` rows. The leaders are those by BIC, or else ``by_icl``.
    """

    def __init__(self, scene: Scene, models: Iterable[Model], count: float, by_icl: bool) -> None:
        self.scene, self._count, self._by_icl = scene, count, by_icl
        self._overlaps: WeakKeyDictionary[Peak, float] = WeakKeyDictionary()
        self.models = sorted(models, key=lambda m: (m[1], not m[0].aligned, len(m[0].nested)))
        self.best: dict[Model, Peak] = {}
        #: The other maxima of the models that had the full search.
        self.rivals: dict[Model, list[Peak]] = {}

    def _score(self, peak: Peak) -> float:
        """On all the data, as far as the scene's rows tell. It is infinite for a spike."""
        size = free_parameters(peak.structure, peak.k, self.scene.dim)
        if self._by_icl and peak not in self._overlaps:
            classes = self.scene.classes(peak)[0]
            self._overlaps[peak] = overlap_of(classes, self.scene.rows.frequencies)
        value = (peak.value - self._overlaps.get(peak, 0) / 2) * self._count / self.scene.count
        return math.inf if peak.collapsed else size * math.log(self._count) - 2 * value

    def _ranked(self, k: int | None = None) -> list[Peak]:
        return sorted((p for p in self.best.values() if k in (None, p.k)), key=self._score)

    def _groups(self, k: int) -> list[StructuredSteps]:
        structures = (structure for structure, size in self.models if size == k)
        return [
            self.scene.steps(list(own), k) for _, own in groupby(structures, lambda s: s.aligned)
        ]

    def run(self) -> None:
        """Race every model, size by size, and then search the leaders in full."""
        below: list[Peak] = []
        for k in dict.fromkeys(k for _, k in self.models):
            progress.note("racing the structures with %d components", k)
            self._first_race(k, [peak for peak in below if peak.k == k - 1])
            self._climb(k, _FIRST_STEPS)
            self._exchange(k, self._ranked(k)[: policy.SWEEP_EXCHANGED])
            self._climb(k, _MOST_STEPS)
            below = self._ranked(k)[:1]
        for _ in range(policy.SWEEP_SEARCHES):
            leaders = self._ranked()[: policy.SWEEP_CONTENDERS]
            margin = policy.SWEEP_MARGIN + policy.SWEEP_MARGIN_PER_ROW * self._count
            close = (p for p in leaders if self._score(p) <= self._score(leaders[0]) + margin)
            if not (waiting := [p for p in close if (p.structure, p.k) not in self.rivals]):
                break
            self._search(waiting[0])
        self.keep_nesting()

    def _first_race(self, k: int, below: Sequence[Peak]) -> None:
        scene = self.scene
        if k == 1:
            partitions = np.ones((1, 1, len(scene.rows)))
        else:
            cuts = [scene.divisions(peak, policy.SWEEP_DIVISIONS) for peak in below]
            partitions = np.concatenate([scene.partitions(k, policy.SWEEP_STARTS), *cuts])
        for steps in self._groups(k):
            self._race(steps, self._starts(steps, partitions), policy.SWEEP_RACE)

    def _exchange(self, k: int, peaks: Sequence[Peak]) -> None:
        """Every structure of this size starts from the classes of these fits."""
        if k > 1 and peaks:
            partitions = np.array([self.scene.classes(peak)[0] for peak in peaks])
            for steps in self._groups(k):
                self._race(steps, self._starts(steps, partitions), policy.SWEEP_RACE[-1:])

    def _starts(self, steps: StructuredSteps, partitions: Array) -> Array:
        summaries, count = self.scene.summaries(steps, partitions), len(steps.structures)
        positions = np.arange(count).repeat(len(summaries))
        return steps.maximised(np.tile(summaries, (count, 1)), positions)

    def _race(self, steps: StructuredSteps, states: Array, race: Sequence[tuple[int, int]]) -> None:
        """The leader of each structure replaces the best known, if it is ahead already."""
        scene, step = self.scene, self.scene.step(steps)
        for count, kept in race:
            states, values = em.advanced(step, states, count)
            spikes = scene.spikes.standing(steps, states).collapsed.any(axis=1)
            spikes |= ~np.isfinite(values)
            order = np.lexsort((-values, spikes, states[:, -1]))
            repeats = np.abs(np.diff(values[order])) < _SAME_VALUE
            order = order[np.append(True, ~repeats | (np.diff(states[order, -1]) > 0))]
            positions = states[order, -1]
            order = order[np.arange(len(order)) - positions.searchsorted(positions) < kept]
            states, values = states[order], values[order]
        for peak in scene.peaks(steps, states, values, np.zeros(len(states), dtype=bool)):
            if peak.beats(self.best.get((peak.structure, peak.k)), _GAIN):
                self.best[peak.structure, peak.k] = peak

    def _climb(self, k: int, most: int) -> None:
        """Take the fits of this size that are not at rest so many steps further."""
        scene, gain = self.scene, _GAIN * max(1, len(self.scene.rows) / policy.ROWS_PER_GAIN)
        least = min(map(self._score, self.best.values()), default=math.inf)
        for steps in self._groups(k):
            peaks = (self.best.get((structure, k)) for structure in steps.structures)
            lanes = [
                (scene.lane(peak, peak.structure, position), self._score(peak) - least)
                for position, peak in enumerate(peaks)
                if peak and not (peak.converged or peak.collapsed)
            ]
            if lanes:
                states, gaps = map(np.array, zip(*lanes, strict=True))
                found = em.converged(
                    scene.step(steps),
                    steps,
                    states,
                    change=_CHANGE,
                    gain=np.maximum(gain, _GAIN_PER_GAP * gaps * scene.count / self._count),
                    most=most,
                    racing=False,
                )
                self.best |= {(peak.structure, k): peak for peak in scene.peaks(steps, *found)}

    def _search(self, peak: Peak) -> None:
        model, sampled = (peak.structure, peak.k), self._count > self.scene.count
        first, *self.rivals[model] = maxima(self.scene, *model, self._ranked(peak.k), sampled)
        self.best[model] = first if first.beats(peak) else peak
        if first.beats(peak, policy.LEAST_GAIN):
            self._exchange(peak.k, [first])
            self._climb(peak.k, _MOST_STEPS)

    def _most_steps(self, peak: Peak) -> int:
        """For one lane on all the rows. They have a budget."""
        least = _LEAST_STEPS_OF_LEADERS if (peak.structure, peak.k) in self.rivals else _LEAST_STEPS
        work = self.scene.work(peak.structure, peak.k) * self.scene.count / self.scene.rows.count
        return int(np.clip(policy.SWEEP_WORK_ON_ALL_ROWS / work, least, _MOST_STEPS))

    def polished(self, peak: Peak) -> Peak:
        """On the scene's rows, as closely as a ranking needs."""
        return self.scene.polished(peak, _CHANGE, self._most_steps(peak))

    def close_to_best(self) -> list[Peak]:
        """The first of the ranking, and those within the margin of it."""
        first, *others = self._ranked()
        limit = self._score(first) + policy.SWEEP_MARGIN
        return [first, *(p for p in others[: policy.SWEEP_CONTENDERS] if self._score(p) < limit)]

    def keep_nesting(self) -> None:
        """Climb on from any maximum that is above that of a model which holds it."""
        for structure, k in self.models:
            if peak := self.best.get((structure, k)):
                nested = (self.best[s, k] for s in structure.nested if (s, k) in self.best)
                most = self._most_steps(peak)
                change = _CHANGE if (structure, k) not in self.rivals else _CHANGE_OF_LEADERS
                self.best[structure, k] = not_below(self.scene, [peak], nested, change, most)[0]
