"""The full search under one structure, which starts from the maxima of those nested in it."""

from collections.abc import Iterable, Sequence

import numpy as np

from momentry import progress
from momentry.estimate import policy
from momentry.estimate.elliptical.scene import Peak, Scene
from momentry.estimate.general.widths import Standing
from momentry.estimate.search import em
from momentry.estimate.search.em import posterior
from momentry.estimate.search.race import Climber, lanes_for, rounds_for, searched
from momentry.model.structures import Structure
from momentry.numeric.ndarrays import Array

#: Lanes in a race rest at this change or gain, and take at most so many steps.
_CHANGE, _GAIN, _MOST_STEPS = 1e-4, 2e-3, 120
#: Classes are clear if the least certain has its rows with this probability, on average.
_CLEAR = 0.99
#: Random starts give each row to a class with odds of this concentration.
_CONCENTRATION = 0.5
#: With missing cells, so many steps do most of the climb, and a collapse has hardly begun.
_STEPS_BEFORE_COLLAPSE = 10


class StructuredClimber(Climber):
    """With ``sampled`` rows, of which there are many more, it spares moves where it can."""

    def __init__(self, scene: Scene, structure: Structure, k: int, sampled: bool) -> None:
        self.scene, self.structure, self.k, self.count = scene, structure, k, scene.count
        self.steps, self.rng = scene.steps([structure], k), np.random.default_rng(0)
        self.step, self.sampled = scene.step(self.steps), sampled
        self.lanes = min(lanes_for(k, scene.dim, self.work), policy.STRUCTURE_LANES)
        #: Missing cells slow EM down, so that a race says less.
        self.patience = policy.INEXACT_FACTOR if scene.incomplete and not structure.aligned else 1
        self._probes = structure.free_steps(k, scene.dim, True, scene.incomplete)
        self._probed = scene.rows.values[:0]

    @property
    def work(self) -> float:
        return self.scene.work(self.structure, self.k)

    def from_partitions(self, partitions: Array) -> Array:
        return self.steps.maximised(self.scene.summaries(self.steps, partitions))

    def random_starts(self) -> Array:
        """From classes that all lie over the whole data, as crossing or concentric ones do."""
        size = max(2, self.lanes // 6), len(self.scene.rows)
        return self.from_partitions(self.rng.dirichlet([_CONCENTRATION] * self.k, size).mT)

    def _peak(self, state: Array) -> Peak:
        return Peak(self.structure, self.k, state[:-1], 0.0, False, False)

    def moves(self, state: Array) -> Array:
        partitions = self.scene.moves(self._peak(state), self.lanes, self.rng)
        return self.from_partitions(partitions) if len(partitions) else state[None][:0]

    def advanced(self, states: Array, steps: int) -> tuple[Array, Array]:
        return em.advanced(self.step, states, steps * self.patience)

    def converged(self, states: Array) -> tuple[Array, Array, Array]:
        gain = _GAIN * max(1, len(self.scene.rows) / policy.ROWS_PER_GAIN)
        return em.converged(
            self.step, self.steps, states, change=_CHANGE, gain=gain, most=_MOST_STEPS
        )

    def standing(self, states: Array) -> Standing:
        return self.scene.spikes.standing(self.steps, states)

    def log_densities(self, states: Array, probes: int) -> Array:
        if len(self._probed) != probes:
            rows = self.scene.rows
            self._probed = rows.values[np.arange(probes) * len(rows) // probes]
        return posterior(self._probes.terms(states[:, :-1])(self._probed))

    def explains(self, state: Array) -> bool:
        if not self.sampled:
            return False
        classes = self.scene.classes(self._peak(state))[0]
        return bool((np.vecdot(classes, classes) > _CLEAR * classes.sum(axis=1)).all())


def maxima(
    scene: Scene, structure: Structure, k: int, given: Iterable[Peak], sampled: bool = False
) -> list[Peak]:
    """Best first. The ``given`` ones, of any structure, are among the starts."""
    climber, given = StructuredClimber(scene, structure, k, sampled), list(given)
    if k == 1:
        start = climber.from_partitions(np.ones((1, 1, len(scene.rows))))
        return scene.peaks(climber.steps, *climber.converged(start))
    progress.note("searching the structure %s with %d components", structure.code, k)
    nested = [peak for peak in given if peak.structure in structure.nested]
    others = [scene.classes(peak)[0][None] for peak in given if peak not in nested]
    starts = [
        *(scene.lane(peak, structure)[None] for peak in nested),
        climber.from_partitions(np.concatenate([scene.partitions(k, climber.lanes), *others])),
        *([] if sampled else [climber.random_starts()]),
    ]
    rounds = rounds_for(k, climber.work * climber.lanes)
    field = searched(climber, np.concatenate(starts), policy.FINALISTS * climber.patience, rounds)
    found = scene.peaks(climber.steps, field.states, field.values, field.converged)
    if scene.incomplete and nested and not structure.aligned:
        found = _past_collapse(scene, found, nested)
    return not_below(scene, found, nested)


def not_below(
    scene: Scene,
    found: list[Peak],
    nested: Iterable[Peak],
    change: float = _CHANGE,
    most: int = _MOST_STEPS,
) -> list[Peak]:
    """With the best of the nested maxima climbed further and put first, if it is the higher.

    A race loses such a start only if it collapses on the way. The result then says so.
    """
    regular = [peak for peak in nested if not peak.collapsed]
    best, leader = max(regular, key=lambda peak: peak.value, default=None), found[0]
    if best is None or best.value <= leader.value:
        return found
    return [scene.polished(scene.within(best, leader.structure), change, most), *found]


def _past_collapse(scene: Scene, found: list[Peak], nested: Sequence[Peak]) -> list[Peak]:
    """With a spike first, if the way to it passes well above the best regular maximum.

    With missing cells the true classes can have too few whole rows for any maximum. The regular
    maxima are then those of wrong classes, and none of them may pass for the answer.
    """
    structure, k = found[0].structure, found[0].k
    steps = scene.steps([structure], k)
    lanes = np.array([scene.lane(peak, structure) for peak in nested])
    states, values = em.advanced(scene.step(steps), lanes, _STEPS_BEFORE_COLLAPSE)
    passed = scene.peaks(steps, states, values, np.zeros(len(lanes), dtype=bool))
    ahead = [peak for peak in passed if peak.value > found[0].value + policy.EARLY_COLLAPSE_GAIN]
    return not_below(scene, found, ahead)


def through_nested(scene: Scene, chain: Sequence[Structure], k: int, sampled: bool) -> list[Peak]:
    """The maxima of the last structure, after those of all before it.

    Each search depends only on those nested in it. So it ends where it would have alone, and no
    fit ends below that of a structure nested in its own.
    """
    leaders: list[Peak] = []
    for structure in chain:
        nested = [peak for peak in leaders if peak.structure in structure.nested]
        found = maxima(scene, structure, k, nested, sampled)
        leaders.append(found[0])
    return found
