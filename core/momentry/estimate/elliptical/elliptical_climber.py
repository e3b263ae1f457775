"""The search under one structure, which starts from the maxima of any that are nested in it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from momentry import progress
from momentry.estimate import effort
from momentry.estimate.elliptical.scene import Scene
from momentry.estimate.elliptical.structured_steps import Mixture
from momentry.estimate.elliptical.weighted_steps import LIGHTEST
from momentry.estimate.search import em
from momentry.estimate.search.degeneracy import Diagnosis
from momentry.estimate.search.em import Climb
from momentry.estimate.search.maxima import Maximum
from momentry.estimate.search.partition_starts import one_hot
from momentry.estimate.search.race import (
    STARTS_PER_COMPONENT,
    Candidates,
    Climber,
    are_clear,
    probed_rows,
    search,
)
from momentry.estimate.units import thinned
from momentry.model.structures import Structure
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: Lanes in a race also rest at this gain for each row, with at least 500 counted.
_GAIN = 4e-6
#: With fewer rows than this for each column of a covariance, starts take so many loose steps.
_LOOSE_ROWS, _LOOSE_STEPS = 15, 3


class EllipticalClimber(Climber):
    """Where its rows are ``sampled`` from many more, it spares moves if it can."""

    def __init__(
        self,
        scene: Scene,
        structure: Structure,
        k: int,
        most_lanes: int = effort.MOST_LANES,
        sampled: bool = False,
    ) -> None:
        self.scene, self.structure, self._sampled = scene, structure, sampled
        self.k, self.count, self.work = k, scene.count, scene.work(structure, k)
        self.steps, self.rng = scene.steps([structure], k), np.random.default_rng(0)
        self._step = scene.step(self.steps)
        self.lanes = min(self.affordable(2 * STARTS_PER_COMPONENT * k), most_lanes)
        # Missing cells slow EM down, so that a race says less.
        self.patience = 2 if scene.incomplete and not structure.aligned else 1

    def from_partitions(self, partitions: Array, rows: Table | None = None) -> Array:
        return self.steps.maximised(self.scene.summaries(self.steps, partitions, rows))

    def _loosened(self, states: Array) -> Array:
        """With few rows for each column, a row holds itself in its class by its own weight in the
        covariance. So the first steps leave that out."""
        scene, steps = self.scene, self.steps
        covariances = 1 if steps.free.shared else self.k
        if (
            scene.root is None
            or scene.large
            or len(scene.rows) > _LOOSE_ROWS * scene.dim * covariances
        ):
            return states
        em.posterior(classes := steps.terms(states)(scene.rows.values))
        for _ in range(_LOOSE_STEPS):
            states = steps.maximised(summary := scene.summaries(steps, classes))
            terms, counts = steps.terms(states)(scene.rows.values), steps.free.split(summary)[0]
            em.posterior(classes := steps.free.left_out(states[:, :-1], terms, classes, counts))
        return self.from_partitions(classes)

    def starts(self) -> Array:
        """From k-means in several metrics, and from runs along telling directions."""
        if self.scene.root is None:
            labels = self.scene.proposals.common_labels(self.k, self.lanes)
        else:
            labels = self.scene.proposals.labels(self.k, self.lanes, self.rng)
        batches = np.array_split(
            labels, min(len(labels), 1 + labels.size * self.k // effort.BLOCK_VALUES // 2)
        )
        return self._loosened(
            np.concatenate([self.from_partitions(one_hot(own, self.k)) for own in batches])
        )

    def overlapping_starts(self) -> Array:
        """From classes that all lie over the whole data, as crossing or concentric ones do."""
        size = max(2, self.lanes // 6), len(self.scene.rows)
        return self.from_partitions(self.rng.dirichlet([0.5] * self.k, size).mT)

    def even_starts(self) -> Array:
        """From soft classes of about equal size about random rows, far from a collapse."""
        points, lanes = self.scene.proposals.points, self.affordable(3 * self.lanes)
        centres = points.values[self.rng.integers(len(points), size=(lanes, self.k))]
        logs = centres @ points.values.T - np.vecdot(centres, centres)[..., None] / 2
        logs *= self.rng.uniform(2, 8, (lanes, 1, 1)) / np.sqrt(points.dim)
        classes = np.exp(logs - logs.max(axis=1, keepdims=True)) + 1e-40
        # Sinkhorn's iteration makes their sizes equal.
        for _ in range(10):
            classes /= (classes @ points.frequencies)[..., None]
            classes /= classes.sum(axis=1, keepdims=True)
        return self.from_partitions(classes)

    def moves(self, state: Array) -> Array:
        """On many rows, only those that the cumulants of a class evidently call for."""
        scene, mixture = self.scene, self.steps.mixture(state)
        if scene.large:
            # The rows for a proposal are copied twice.
            wanted = min(effort.COARSE_ROWS * scene.dim, int(0.3 * len(scene.rows)))
            scene = scene.on(thinned(scene.rows, max(effort.SEARCH_ROWS, wanted)), large=True)
        if scene.incomplete and scene.proposals.points.dim == scene.dim:
            drawn = scene.proposals.drawn_cells(mixture, scene.classes(mixture)[0], self.rng)
            scene = replace(scene.on(drawn), incomplete=False)
        evident = scene.large and not self.diagnose(state[None]).collapsed.any()
        partitions = scene.proposals.moves(*scene.classes(mixture), self.lanes, self.rng, evident)
        if not len(partitions):
            return state[None][:0]
        return self._loosened(self.from_partitions(partitions, scene.rows if scene.large else None))

    def advanced(self, states: Array, steps: int, rivalry: bool) -> tuple[Array, Array]:
        return em.advanced(self._step, states, steps * self.patience)

    def converged(self, states: Array, rivalry: bool) -> Climb:
        gain = _GAIN * max(500, len(self.scene.rows))
        return em.converged(
            self._step,
            self.steps,
            states,
            change=effort.RACE_CHANGE,
            gain=gain,
            most=effort.RACE_STEPS,
            rivalry=rivalry,
        )

    def diagnose(self, states: Array) -> Diagnosis:
        return self.scene.flatness.diagnose(self.steps, states)

    @cached_property
    def _probes(self) -> Scene:
        return self.scene.on(
            Table(self.scene.rows.values[probed_rows(self.scene.rows.frequencies)]),
            self.scene.large,
        )

    def log_densities(self, states: Array) -> Array:
        steps = self._probes.steps([self.structure], self.k)
        return em.posterior(steps.terms(states)(self._probes.rows.values))

    def explains(self, state: Array) -> bool:
        if not self._sampled:
            return False
        return are_clear(
            self.scene.classes(self.steps.mixture(state))[0], self.scene.rows.frequencies
        )

    def maxima(self, found: Candidates) -> list[Maximum[Mixture]]:
        return found.maxima(self.steps.mixture, final=not self._sampled)


def maxima_under(
    scene: Scene,
    structure: Structure,
    k: int,
    given: Iterable[Maximum[Mixture]] = (),
    sampled: bool = False,
) -> list[Maximum[Mixture]]:
    """Best first. The ``given`` ones, of any structure, are among the starts."""
    given = list(given)
    lanes = effort.MOST_LANES if scene.root is not None else effort.MOST_LANES // 2
    if scene.tails and sampled:
        lanes = min(lanes, max(effort.FEW_LANES, STARTS_PER_COMPONENT * k))
    climber = EllipticalClimber(scene, structure, k, lanes, sampled)
    nested = [own for own in given if own.state.structure in structure.nested]
    if k == 1:
        start = climber.from_partitions(np.ones((1, 1, len(scene.rows))))
        if not scene.tails:
            return scene.maxima(climber.steps, climber.converged(start, rivalry=False))
        both = np.vstack([start, *(own.state.within(structure).lane() for own in nested)])
        return climber.maxima(climber.candidates(*climber.converged(both, rivalry=False)))
    progress.note("searching the structure %s with %d components", structure.code, k)
    starts = [*(own.state.within(structure).lane()[None] for own in nested), climber.starts()]
    if others := [scene.classes(own.state)[0] for own in given if own not in nested]:
        starts.append(climber.from_partitions(np.array(others)))
    if not sampled and scene.root is None:
        starts.append(climber.overlapping_starts())
    found = climber.maxima(search(climber, np.concatenate(starts), effort.USUAL))
    if scene.incomplete and nested and not structure.aligned:
        # With missing cells the true classes can have too few whole rows for any maximum. The
        # regular maxima are then those of wrong classes, and lie far below the way to a collapse.
        given_starts = np.concatenate(starts[: len(nested)])
        states, values = climber.advanced(given_starts, 5, rivalry=False)
        passed = scene.maxima(climber.steps, Climb(states, values, np.zeros(len(states), bool)))
        nested += [own for own in passed if own.value > found[0].value + 2 * effort.CONTENDER_GAP]
    return not_below(scene, found, nested)


def not_below(
    scene: Scene,
    found: list[Maximum[Mixture]],
    nested: Iterable[Maximum[Mixture]],
    change: float = effort.RACE_CHANGE,
    most: int = effort.RACE_STEPS,
) -> list[Maximum[Mixture]]:
    """With the best of the nested maxima climbed further and put first, if it is the higher.

    A race loses such a start only if it collapses on the way. The result then says so.
    """
    regular = [own for own in nested if not own.collapsed]
    best, leader = max(regular, key=lambda own: own.value, default=None), found[0]
    if best is None or best.value <= leader.value:
        return found
    return [scene.polished(best.state.within(leader.state.structure), change, most), *found]


def through_nested(
    scene: Scene, chain: Sequence[Structure], k: int, sampled: bool
) -> list[Maximum[Mixture]]:
    """The maxima of the last structure, after those of all before it.

    Each search depends only on those nested in it, so it ends where it would have alone.
    """
    leaders: list[Maximum[Mixture]] = []
    for structure in chain:
        nested = [own for own in leaders if own.state.structure in structure.nested]
        if scene.tails and structure is chain[-1] and not sampled:
            nested += _in_gaussian_limit(scene, chain, k)
        found = maxima_under(scene, structure, k, nested, sampled)
        leaders.append(found[0])
    return found


def _in_gaussian_limit(scene: Scene, chain: Sequence[Structure], k: int) -> list[Maximum[Mixture]]:
    """The best mixture of light tails, as one of the scene's, so that no fit ends below it."""
    assert scene.tails
    best = through_nested(replace(scene, tails=None), chain, k, sampled=False)[0]
    state = replace(best.state, extras=np.full((k, 1), scene.tails.start(LIGHTEST)))
    value = float(scene.classes(state)[1] @ scene.rows.frequencies)
    return [] if best.collapsed else [replace(best, state=state, value=value)]
