"""Any family's likelihood about its maximum, for profiles and for the intervals of quantiles."""

from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from momentry.data.samples.simulation import expected
from momentry.estimate.general.corners import bounds_with_walls, corners_felt
from momentry.estimate.general.finishing import finished, released
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.maximisation import maximise
from momentry.estimate.general.moving_ends import (
    REGULAR_ORDER,
    MovingEnds,
    movers_of,
    receded,
    shifts_of,
)
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.stage import Stage
from momentry.estimate.general.widths import plainly_degenerate
from momentry.estimate.inference.held import FURTHEST, VAGUEST, Expected, Surface
from momentry.model.distribution import Distribution
from momentry.model.domains import Interval
from momentry.model.entries import number_count, number_domains, numbers_at, rests_of
from momentry.model.parameters import Values
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array

#: An interval is open once a threshold has receded, so that is followed only a little further.
_HORIZONS = 1.2


def _top(stage: Stage, z: Array) -> Array:
    """The maximum near z. An end that rests on its row is first moved out, as that is far below."""
    movers, size = movers_of(stage.family).any(axis=(0, 1)), len(z)
    moves = np.diag(movers / stage.count)
    for _ in range(2):
        points = z + np.vstack([np.zeros(size), moves, -moves])
        z = points[stage.likelihood.value(points).argmax()]
    return finished(stage, z).state.z


class GeneralSurface(Surface):
    """Edges stay where they are, unless ``free_edges`` lets those of one component move out.

    Where a moving end is not regular the likelihood has no bound nearby, so the surface is that of
    the spacings. With ``free_edges`` it is so for any moving end of one component, since an
    interval can reach members whose end is not regular though the estimate's is.
    """

    def __init__(self, problem: Problem, params: Values, free_edges: bool = False) -> None:
        problem = problem.within(_HORIZONS)
        start, bounds = problem.position(params), problem.coordinates.bounds
        if (shifts_of(problem.family) & ((start < bounds.low) | (start > bounds.high))).any():
            nearer = maximise(Stage(problem, problem.sample, np.random.default_rng(0)))
            start = nearer[0].state.z if nearer else start
        if ends := MovingEnds.felt(problem.family, problem.sample):
            regular = (ends.orders(problem.coordinates.parameters(start)) > REGULAR_ORDER).all()
            if (not regular or (free_edges and problem.k == 1)) and problem.has_spacings:
                problem, self.by_spacings = problem.spaced(), True
                start = _top(Stage(problem, problem.sample, np.random.default_rng(0)), start)
        self.problem, self._coordinates = problem, (coordinates := problem.coordinates)
        self.family, self.weight = (family := problem.family), problem.weight
        self.is_truncated = problem.sample.divisor is not None
        self.linear, self.whole = coordinates.linear, coordinates.whole
        self.corners, self.frozen = corners_felt(family, problem.sample)
        self._likelihood = Likelihood(coordinates, problem.sample, corners=self.corners)
        self.z = np.clip(start, coordinates.bounds.low, coordinates.bounds.high)
        self.bounds = bounds_with_walls(self._likelihood, self.z)
        self.walls = np.zeros(family.size)
        if free_edges and self.frozen.any() and problem.k == 1:
            self._free_edges()
        self.count, self.domains = self._likelihood.records.count, number_domains(family)
        rests = number_count(family) - family.size
        alone = np.array([isinstance(d, Interval) for d in family.entry_domains] + [False] * rests)
        for _, where in coordinates.simplexes:
            alone[where] = False
        self.axes = np.where(alone, np.arange(len(alone)), -1)
        self.fixed = np.append(np.zeros(family.size, bool), ~rests_of(family)[0].any(axis=1))

    def _free_edges(self) -> None:
        """The change of units may have put an edge past its row, so each is first moved out."""
        moves = np.diag(1e-11 * self.frozen * (1 + np.abs(self.z)))
        points = (
            self.z + np.array(list(product((-1, 1), repeat=self.frozen.sum()))) @ moves[self.frozen]
        )
        self.z = points[np.isfinite(self._likelihood.value(points)).argmax()]
        here = self._likelihood.expansion(self.z[None])
        # Where the density vanishes at its edge, the maximum keeps away from the rows.
        pressed = self.frozen & (here.gradient[0] ** 2 > here.metric[0].diagonal() / 2)
        self.walls, self.frozen = here.gradient[0] * pressed, np.zeros_like(pressed)
        low = np.where(self.walls < 0, self.z, self.bounds.low)
        self.bounds = replace(
            self.bounds, low=low, high=np.where(self.walls > 0, self.z, self.bounds.high)
        )

    def expansion(self, z: Array) -> newton.Expansion:
        """With any point forbidden at which a matrix has become singular by rounding."""
        try:
            # The likelihood is about linear in an edge, which this curvature gives a scale.
            here, bend = self._likelihood.expansion(z), np.diag(self.walls**2 / 9)
            return here._replace(hessian=here.hessian - bend, metric=here.metric + bend)
        except np.linalg.LinAlgError:
            if len(z) == 1:
                return self._likelihood.expansion(self.z[None])._replace(value=np.array([-np.inf]))
            halves = map(self.expansion, np.array_split(z, 2))
            return newton.Expansion(*map(np.concatenate, zip(*halves, strict=True)))

    def expected(self) -> Expected:
        rows = self.problem.in_units(expected(self.problem.data, self.distribution(self.z)))
        shares = rows.records.frequencies / rows.records.count
        return Expected(Likelihood(self._coordinates, rows).log_densities, shares)

    def numbers(self, z: Array, which: Array) -> tuple[Array, Array]:
        values, gradients = numbers_at(self._coordinates, z)
        return values[np.arange(len(z)), which], gradients[np.arange(len(z)), which]

    def in_data_units(self, values: Array, which: Array) -> Array:
        frame, rests = self.problem.frame, (0, len(self.axes) - self.family.size)
        in_unit = (self.axes >= 0) & np.pad(self.linear, rests)
        factor = np.pad(frame.factor, rests, constant_values=1)
        factor *= np.where(in_unit, self._coordinates.unit, 1)
        return np.asarray(np.pad(frame.shift, rests)[which] + factor[which] * values)

    def member(self, z: Array) -> dict[str, Any]:
        return self.problem.values(self._coordinates.parameters(z))

    def distribution(self, z: Array) -> Distribution:
        return Distribution(self.family, self.member(z))

    @cached_property
    def _runaways(self) -> Array:
        """Marks the logarithms that are far out, in a direction that the data do not feel."""
        far = (np.abs(self.z) > FURTHEST / 2) & ~(self.linear | self._coordinates.logits)
        if far.any():
            metric = self.expansion(self.z[None]).metric[0][np.ix_(far, far)]
            values, axes = np.linalg.eigh(np.nan_to_num(metric, posinf=0, neginf=0))
            far[far.nonzero()] = (np.abs(axes[:, values < VAGUEST**-2]) > 0.1).any(axis=1)
        return np.asarray(far & ~self.frozen)

    def released(self, z: Array) -> Array:
        """Logarithms that ran away together come back together, which keeps their ratios."""
        sides = np.sign(self.z) * self._runaways
        if self._runaways.any():
            nearest = (sides * z)[..., self._runaways].min(axis=-1, keepdims=True)
            z = z - sides * np.maximum(nearest - FURTHEST / 3, 0)
        return released(self._coordinates, z, np.abs(self.z) > FURTHEST / 2)

    def are_regular(self, z: Array) -> Array:
        if (ends := MovingEnds.felt(self.family, self.problem.sample)) is None:
            return super().are_regular(z)
        orders = ends.measured(self._coordinates.parameters(z))[0]
        return np.asarray((orders > REGULAR_ORDER).all(axis=(1, 2)))

    def are_degenerate(self, rows: float, z: Array) -> Array:
        """Marks the fits to samples of so many rows that have a degenerate component."""
        return plainly_degenerate(self._coordinates, self.problem.sample, rows, z)

    def are_at_limit(self, z: Array) -> Array:
        theta = self._coordinates.parameters(z)
        return np.asarray(receded(self.family, theta, self.problem.sample).any(axis=1))

    def made_whole(self, z: Array) -> Array:
        theta, best = self._coordinates.parameters(z), self._coordinates.parameters(self.z)
        whole = np.where(theta < best, np.ceil(theta - 1e-6), np.floor(theta + 1e-6))
        return np.where(self.whole, self._coordinates.of(whole), z)
