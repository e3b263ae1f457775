"""Climbing the likelihood of any family on one sample: by EM where it can, then by Newton."""

from dataclasses import replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.estimate import effort
from momentry.estimate.general.class_starts import with_class_fits
from momentry.estimate.general.corners import (
    bounds_with_walls,
    corners_and_edges,
    corners_felt,
    has_moving_support,
    line_searches,
)
from momentry.estimate.general.equations import Equations
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.matching_steps import MatchingSteps, steps_for
from momentry.estimate.general.moment_solutions import MOST_UNKNOWNS, descend
from momentry.estimate.general.moving_ends import MovingEnds
from momentry.estimate.general.placement import Shapes, place
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.widths import Widths, are_spikes, lie_flat, narrowness_by_height
from momentry.estimate.search import em
from momentry.estimate.search.degeneracy import Diagnosis, diagnosis
from momentry.estimate.search.em import Climb, posterior
from momentry.estimate.search.moves import Fitted, largest_rise, rearrangements
from momentry.estimate.search.race import STARTS_PER_COMPONENT, Climber, are_clear, probed_rows
from momentry.model.leaves import kinds, weights_of
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: In a race, a lane is stopped once a component is narrower than this share of the local gap.
_NARROWEST = 0.2
#: With more parameters than this, Newton's steps cost so much that EM goes on for longer first.
CHEAP_NEWTON_PARAMETERS = 20
#: Where steps are costly, a last one that is no longer than this is taken on trust.
_TRUSTED = 3e-4
#: A class is also tried with its variance multiplied by this, which puts an edge past its last row.
_PAST_CLASS = 2.5


class Stage(Climber):
    """A state is the packed parameters, in working units."""

    #: Whether each step passes over all of many rows, and not over a summary of them.
    has_costly_steps = False

    def __init__(self, problem: Problem, sample: Sample, rng: np.random.Generator) -> None:
        assert sample.points
        self.problem, self.sample, self.points, self.rng = problem, sample, sample.points, rng
        self.family, self.coordinates, self.count = (
            problem.family,
            problem.coordinates,
            sample.points.count,
        )
        self.corners, self.edges = corners_felt(self.family, sample)
        self.ends = None if problem.is_bounded else MovingEnds.felt(self.family, sample)
        self.likelihood = Likelihood(self.coordinates, sample, corners=self.corners)
        self.k, self.dim = problem.k, self.family.dim
        #: The next stage, if this one's sample is coarse.
        self.finer: Stage | None = None
        self.patience = 1 if self.steps and self.steps.exact else 2
        each = (1 + self.dim / 10) if self.steps else 3 + self.family.size / self.k
        self.work = self.k * len(self.points) * each
        self.lanes = self.affordable(
            STARTS_PER_COMPONENT * min(self.dim, 2) * self.k * self.patience
        )
        self._moments_untried = self.count >= effort.MANY_ROWS

    @cached_property
    def widths(self) -> Widths:
        return Widths(self.family, self.sample)

    @cached_property
    def can_collapse(self) -> bool:
        """A single density can if it has no moments, as its tails then pay little for it."""
        if self.k > 1:
            return bool(self.widths.can_collapse)
        heavy = (self.dim == 1 and not self.family.has_moments) or not self.family.has_spread
        return heavy and self.sample.has_values and not self.family.support[0].has_atoms

    @cached_property
    def steps(self) -> MatchingSteps | None:
        if self.k == 1 or not self.sample.has_values or self.corners.any() or self.ends:
            return None
        gaps = self.widths.resolution if self.widths.can_collapse else np.zeros(self.family.dim)
        with np.errstate(all="ignore"):
            return steps_for(
                self.likelihood, np.where(gaps < np.inf, (_NARROWEST / 10 * gaps) ** 2, 0) + 1e-300
            )

    @property
    def has_latent_classes(self) -> bool:
        """Whether the rows are counts in several columns, whose maxima are many and alike."""
        return self.dim > 1 and all(support.countable for support in self.family.support)

    # Starts

    def placed(self, shapes: Shapes) -> Array:
        """States near these shapes, widened where they would miss a row."""
        return self.covering(self.coordinates.parameters(place(self.coordinates, shapes, self.rng)))

    def covering(self, states: Array) -> Array:
        """Widen the components of any state whose support misses a row, or else leave it out."""
        # A density that is given alone may have ends that it does not declare.
        fixed = self.family.has_moments and not has_moving_support(self.family)
        if self.steps is not None or (self.sample.has_values and fixed) or not len(states):
            return states
        coordinates, states = self.coordinates, states.copy()
        for attempt in range(effort.ROUGH_STEPS + 1):
            with np.errstate(all="ignore"):
                missing = ~np.isfinite(self.likelihood.value(coordinates.of(states)))
                if not missing.any() or attempt == effort.ROUGH_STEPS:
                    break
                shapes = Shapes.of(self.family, states[missing])
                least = 1e-6 * self.problem.scale**2
                wider = np.nan_to_num(shapes.variances) * (1.1 + attempt) + least
                z = place(coordinates, replace(shapes, variances=wider), self.rng)
                states[missing] = coordinates.parameters(z)
        return states[~missing]

    def from_partitions(self, partitions: Array) -> Array:
        if len(kinds(self.family)) > 1 and self.sample.has_values:
            partitions = partitions * self._possible + 1e-60
        if self.steps is not None:
            with np.errstate(all="ignore"):
                return self.steps.summary(self.points.values, partitions * self.points.frequencies)
        shapes = Shapes.of_partitions(self.family, self.sample, partitions, self.problem.scale)
        if not self.family.has_spread:
            z = place(self.coordinates, shapes, self.rng)
            z = with_class_fits(self.coordinates, self.points, partitions, z)
            return self.coordinates.parameters(z)
        if corners_and_edges(self.family)[1].any() and len(kinds(self.family)) > 1:
            # An edge that starts inside its class leaves rows to a component without one, which
            # then stays wide to hold them.
            hard = (partitions.max(axis=1) > 0.999).all(axis=1)
            shapes = shapes.joined(shapes.taking(hard).widened(_PAST_CLASS))
        return self.placed(shapes)

    def _shapes(self, states: Array) -> Shapes:
        """Where the family does not know them, the means and variances are those of the classes."""
        shapes = Shapes.of(self.family, states)
        if self.family.has_spread:
            return shapes
        posterior(masses := self._terms(self.likelihood, states), self.points.frequencies)
        return replace(Shapes.of_classes(self.points.values, masses), weights=shapes.weights)

    @cached_property
    def _possible(self) -> Array:
        """Which points lie in the support of each component."""
        supports = (
            zip(c.part.family.support, self.points.values.T, strict=True)
            for c in self.family.components
        )
        return np.array([np.all([s.contains(x) for s, x in pairs], axis=0) for pairs in supports])

    def fitted(self, state: Array) -> Fitted:
        """The classes that a state gives the points."""
        with np.errstate(all="ignore"):
            logs = posterior(classes := self._terms(self.likelihood, state[None]))[0]
        support, values = self.family.support[0], self.sample.has_values
        # Masses on many whole numbers are as good as a density.
        wide = support.countable and self.family.dim == 1 and self.problem.scale[0] > 5
        density = values and (wide or not support.has_atoms)
        return Fitted(
            self.points, classes[0], logs if density else None, np.diag(1 / self.problem.scale)
        )

    def explains(self, state: Array) -> bool:
        if len(kinds(self.family)) > 1 or corners_and_edges(self.family)[0].any():
            return False
        if self.family.dim > 1:
            return self.has_latent_classes and are_clear(
                self.fitted(state).classes, self.points.frequencies
            )
        # Between coarse points a narrow bump would seem to gain much.
        with np.errstate(all="ignore"):
            return largest_rise((self.finer or self).fitted(state), self.rng) < effort.NOISE

    def moment_starts(self, states: Array) -> Array:
        """Solutions of the moment equations, or the nearest members, sought from these states."""
        family = self.family
        if family.size > MOST_UNKNOWNS or (family.dim > 1 and self.k > 1):
            return states[:0]
        if not family.has_moments:
            return states[:0]
        equations = Equations(self.problem, self.problem.indices)
        nearest = descend(
            equations, self._z(states[: effort.USUAL.finalists]), effort.NEAR_STEPS // 2
        )[0]
        return self.covering(self.coordinates.parameters(nearest))

    def moves(self, state: Array) -> Array:
        own = [component.part.family for component in self.family.components]
        classes = (fit := self.fitted(state)).classes
        found, free = [classes[None][:0]], np.array([kind.size > 0 for kind in own])
        if free.sum() > 1:
            with np.errstate(all="ignore"):
                found.append(rearrangements(fit, free, self.lanes, self.rng))
        unlike = [(i, j) for i, j in combinations(range(self.k), 2) if own[i] != own[j]]
        for i, j in unlike[: self.lanes]:
            if free[i] and free[j]:
                found.append(classes[None, [{i: j, j: i}.get(c, c) for c in range(self.k)]])
        partitions = np.concatenate(found)
        states = self.from_partitions(partitions) if len(partitions) else state[None][:0]
        if self._moments_untried and len(states):
            self._moments_untried = False
            states = np.concatenate([states, self.moment_starts(states)])
        if corners_and_edges(self.family)[0].any():
            states = np.concatenate(
                [states, self.placed(_stretched(Shapes.of(self.family, state[None])))]
            )
        return states

    # Steps

    def _z(self, states: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.coordinates.of(states)

    def is_narrow(self, gaps: float | Array, z: Array) -> Array:
        """Whether a component is narrower than this share of the gap between the values near it."""
        if self.k == 1:
            return self._diagnose_widths(self.coordinates.parameters(z)).collapsed[:, 0]
        shapes = self._shapes(self.coordinates.parameters(z))
        return np.asarray((self.widths.narrowness(shapes) < gaps).any(axis=(1, 2)))

    def is_pressed(self, z: Array) -> Array:
        """Whether an end has closed in on a row, or a matrix on a plane, past any maximum."""
        if self.ends is None and self.dim == 1:
            return np.zeros(len(z), dtype=bool)
        return np.asarray(self._pressed(self.coordinates.parameters(z)).any(axis=1))

    def _pressed(self, states: Array) -> Array:
        """For each component."""
        flat = lie_flat(self.family, states)
        return flat if self.ends is None else flat | self.ends.measured(states)[1].any(axis=2)

    def is_degenerate(self, gaps: float | Array, z: Array) -> Array:
        return np.asarray(self.is_pressed(z) | (self.can_collapse and self.is_narrow(gaps, z)))

    def ascended(
        self,
        z: Array,
        tolerance: float,
        iterations: int,
        narrowest: float | Array = _NARROWEST,
        frozen: Array | None = None,
        warm: bool = False,
        bounds: newton.Bounds | None = None,
        rivalry: bool = False,
    ) -> newton.Ascent:
        """Newton's method. A ``warm`` start is near its maximum, and is followed to the end.

        With ``rivalry``, a lane that cannot catch up with the first is given up.
        """
        return newton.ascend(
            self.likelihood.expansion,
            z,
            bounds or self.coordinates.bounds,
            size=self.count,
            tolerance=tolerance,
            iterations=iterations,
            damping=newton.WARM if warm else newton.COLD,
            # One density creeps only towards a limit, and loses its digits on the way.
            creep=max(tolerance / 10, 1e-7 if self.k > 1 else 1e-5),
            frozen=frozen,
            halt=partial(self.is_degenerate, narrowest),
            rivalry=rivalry,
            short=_TRUSTED if self.count > effort.MOST_ROWS and self.has_costly_steps else 0,
        )

    def past_corners(self, z: Array, frozen: Array, tolerance: float) -> newton.Ascent:
        """Alternate line searches along corners and edges with Newton's method along the rest."""
        previous, span = -np.inf, 1.0
        for _ in range(30):
            z = line_searches(self.likelihood, z, self.corners & ~frozen, span)
            smooth = self.ascended(z[None], 1e-10, 20, 1e-3, frozen | self.corners, warm=True)
            z, gain, previous, span = smooth.z[0], smooth.value[0] - previous, smooth.value[0], 0.3
            if not gain > tolerance or smooth.halted[0]:
                break
        return smooth

    @cached_property
    def _step(self) -> em.Step:
        assert self.steps
        return partial(em.step_at_once, self.steps, self.k, self.points)

    def advanced(self, states: Array, steps: int, rivalry: bool) -> tuple[Array, Array]:
        if self.steps is None:
            found = self.ascended(self._z(states), effort.NEGLIGIBLE / 3, steps, rivalry=rivalry)
            return self.coordinates.parameters(found.z), found.value
        with np.errstate(all="ignore"):
            return em.advanced(self._step, states, steps)

    def converged(self, states: Array, rivalry: bool) -> Climb:
        wide = self.family.size > CHEAP_NEWTON_PARAMETERS and self.family.dim > 1
        few = self.count < effort.MANY_ROWS or self.family.dim > 1
        if self.steps is None or not (self.steps.exact and (wide or (few and rivalry))):
            return self._by_newton(states, rivalry)
        with np.errstate(all="ignore"):
            most = effort.NEAR_STEPS * (10 if wide else 1)
            states, values, reached = em.converged(
                self._step,
                self.steps,
                states,
                change=effort.RACE_CHANGE,
                gain=effort.NEGLIGIBLE,
                most=most,
            )
        # Along a ridge EM is too slow to say which lane is the highest.
        open_lanes = ~reached & (values > values[0] - effort.CLEAR_GAIN)
        if open_lanes[1:].any() and not wide:
            open_lanes[0] = True
            states[open_lanes], values[open_lanes], reached[open_lanes] = self._by_newton(
                states[open_lanes], rivalry
            )
        return Climb(states, values, reached)

    def _by_newton(self, states: Array, rivalry: bool) -> Climb:
        z, collapsed = self._z(states), np.zeros(len(states), dtype=bool)
        if self.steps and self.widths.can_collapse:
            # After a collapse, Newton's steps would trade the right weight for a narrower width.
            with np.errstate(all="ignore"):
                collapsed = self.is_narrow(_NARROWEST, z)
        frozen = collapsed[:, None] if collapsed.any() else None
        # In a mixture a wall depends on the other components, and so differs between lanes.
        walled = self.k == 1 and self.coordinates.whole.any()
        bounds = bounds_with_walls(self.likelihood, z[0]) if walled else None
        found = self.ascended(
            z,
            effort.NEGLIGIBLE / 3,
            effort.RACE_STEPS,
            frozen=frozen,
            bounds=bounds,
            rivalry=rivalry,
        )
        z, values, halted = found.z, found.value.copy(), found.halted | collapsed
        reached = found.converged | halted
        if self.corners.any():
            for i in np.argsort(-np.where(halted, -np.inf, values))[: effort.USUAL.finalists]:
                if np.isfinite(values[i]) and not halted[i]:
                    sharp = self.past_corners(z[i], np.zeros_like(self.corners), 1e-2)
                    z[i], values[i], reached[i] = sharp.z[0], sharp.value[0], True
        return Climb(self.coordinates.parameters(z), values, reached)

    def diagnose(self, states: Array) -> Diagnosis:
        found = self._diagnose_widths(states)
        if self.ends is None and self.dim == 1:
            return found
        pressed = self._pressed(states)
        return found._replace(
            collapsed=found.collapsed | pressed, degenerate=found.degenerate | pressed
        )

    def _diagnose_widths(self, states: Array) -> Diagnosis:
        with np.errstate(all="ignore"):
            if self.k > 1:
                return self.widths.diagnose(self._shapes(states))
            none = np.zeros((len(states), 1), dtype=bool)
            if not self.can_collapse:
                return Diagnosis(none, none, none, none)
            if self.dim > 1:
                narrowness = 1.0 * ~are_spikes(self.family, self.points.values, states)[:, None]
            else:
                narrowness = narrowness_by_height(self.likelihood, states)
        return diagnosis(none + self.count, narrowness, fewest_rows=0, weighted=False)

    def _terms(self, likelihood: Likelihood, states: Array) -> Array:
        return likelihood.terms(states, np.log(weights_of(self.family)(states)))

    @cached_property
    def _probed(self) -> Array:
        return probed_rows(self.points.frequencies)

    def log_densities(self, states: Array) -> Array:
        with np.errstate(all="ignore"):
            if self.steps and self.steps.exact and self.work * len(states) < effort.SMALL_WORK:
                return posterior(self.steps.terms(states)(self.points.values).take(self._probed, 2))
            records = Table(self.sample.records.values[self._probed])
            probed = Likelihood(self.coordinates, self.sample, records=records)
            return posterior(self._terms(probed, states))


def _stretched(fit: Shapes) -> Shapes:
    """Each component stretched by half to either side, which carries an edge under a neighbour."""
    k = fit.weights.shape[1]
    sides = np.concatenate([np.eye(k), -np.eye(k)])
    growth = 1 + np.abs(sides) / 2
    weights = fit.weights * growth
    return Shapes(
        weights / weights.sum(axis=1, keepdims=True),
        fit.means + sides[..., None] * np.sqrt(0.75 * fit.variances),
        fit.variances * growth[..., None] ** 2,
    )
