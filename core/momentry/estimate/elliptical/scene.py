"""Rows in working units, with the EM steps on them that searches under all structures share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from momentry.estimate import effort, precision
from momentry.estimate.elliptical.diagonal_steps import DiagonalSteps
from momentry.estimate.elliptical.flatness import Flatness, given_rest
from momentry.estimate.elliptical.matrix_steps import IncompleteSteps, MatrixSteps, QuadraticSteps
from momentry.estimate.elliptical.proposals import Proposals
from momentry.estimate.elliptical.structured_steps import Mixture, StructuredSteps
from momentry.estimate.elliptical.weighted_steps import HeavyTails, WeightedSteps, tamed
from momentry.estimate.search import em
from momentry.estimate.search.em import Climb
from momentry.estimate.search.maxima import Maximum
from momentry.model.elliptical import Elliptical
from momentry.model.structures import Structure
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table

#: Under heavy tails, a row costs so many log densities beside its products.
_WEIGHTED_WORK = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene:
    """EM runs on ``data``, of which ``rows`` are in memory; they stand for ``count`` rows."""

    kind: Elliptical
    #: Without these, the kernel is taken in its Gaussian limit.
    tails: HeavyTails | None = None
    rows: Table
    data: Table | Source
    count: float
    #: The columns' standard deviations, in any common unit.
    scales: Array
    #: From whitened rows to the standardised columns; None where the rows are those.
    root: Array | None = None
    #: For each column with tied values, the least gap between two; or else 0.
    gaps: Array | float = 0.0
    incomplete: bool = False
    #: Whether the rows are too many for a race of many lanes.
    large: bool = False
    _free: dict[tuple[int, bool, bool, bool], MatrixSteps] = field(default_factory=dict, init=False)

    def on(self, rows: Table, large: bool = False) -> "Scene":
        """The same on other rows, which stand for themselves."""
        return replace(self, rows=rows, data=rows, count=rows.count, large=large)

    @property
    def dim(self) -> int:
        return self.rows.dim

    @cached_property
    def flatness(self) -> Flatness:
        return Flatness(self.rows, self.count, self.root, self.gaps, self.incomplete)

    @cached_property
    def proposals(self) -> Proposals:
        return Proposals(self.tame_rows, self.scales, self.root, self.incomplete)

    @property
    def tame_rows(self) -> Table:
        """For what rests on moments: under heavy tails, the furthest rows are drawn in."""
        return replace(self.rows, values=tamed(self.rows.values)) if self.tails else self.rows

    def steps(self, structures: Sequence[Structure], k: int, fast: bool = True) -> StructuredSteps:
        """For structures that are all aligned, or all not. ``fast`` ones trade digits for speed."""
        aligned, kernel = structures[0].aligned, self.kind.log_kernel
        # On many rows, forming the products of the columns costs more than one lane saves by them.
        fast = fast and (aligned or not self.large)
        shared = all(own.size(2, self.dim) == own.size(1, self.dim) for own in structures)
        if (key := (k, aligned, fast, shared)) not in self._free:
            # Each holds its own features of the rows.
            for known in [known for known in self._free if known[0] != k]:
                del self._free[known]
            if aligned:
                self._free[key] = DiagonalSteps(kernel, k, self.dim, fast, self.incomplete)
            elif self.incomplete:
                self._free[key] = IncompleteSteps(kernel, k, self.dim, False)
            else:
                self._free[key] = (QuadraticSteps if fast else MatrixSteps)(
                    kernel, k, self.dim, shared
                )
            if self.tails:
                self._free[key] = WeightedSteps(self._free[key], self.tails)
        return StructuredSteps(self._free[key], structures, self.scales)

    def steps_near(self, mixture: Mixture) -> StructuredSteps:
        """The fastest that keep enough digits there."""
        variances = given_rest(mixture.spreads[None])
        fast = bool((variances > 10 * precision.CANCELLING * (1 + mixture.means**2)).all())
        return self.steps([mixture.structure], mixture.k, fast)

    def step(self, steps: StructuredSteps) -> em.Step:
        if self.large:
            return partial(em.step_in_blocks, steps, steps.free.k, self.data)
        return partial(em.step_at_once, steps, steps.free.k, self.rows)

    def work(self, structure: Structure, k: int) -> float:
        """Of one step of one lane on the rows in memory, in log densities."""
        products = self.dim * (4 if structure.aligned else self.dim) / effort.PRODUCTS_PER_DENSITY
        each = self.dim if self.incomplete and not structure.aligned else 1
        each *= _WEIGHTED_WORK if self.tails else 1
        return k * (len(self.rows) + 4 * self.dim) * (each + products)

    def maxima(self, steps: StructuredSteps, climb: Climb) -> list[Maximum[Mixture]]:
        """Those lanes that are possible."""
        found = self.flatness.diagnose(steps, climb.states)
        return [
            Maximum(steps.mixture(state), float(value), bool(converged), **found.flags(i))
            for i, (state, value, converged) in enumerate(zip(*climb, strict=True))
            if np.isfinite(value)
        ]

    def polished(self, near: Mixture, change: float, most: int) -> Maximum[Mixture]:
        """At its maximum, to within this ``change``, or after so many steps."""
        steps, gain = self.steps_near(near), change * max(0.1, self.count / 100)
        climb = em.converged(
            self.step(steps), steps, near.lane()[None], change=change, gain=gain, most=most
        )
        return next(iter(self.maxima(steps, climb)), Maximum(near, -np.inf))

    def classes(self, mixture: Mixture, rows: Table | None = None) -> tuple[Array, Array]:
        """Class probabilities (k, rows), and log densities."""
        if rows is None and not self.large:
            steps, blocks = self.steps([mixture.structure], mixture.k), [self.rows]
        else:
            steps, size = self.steps_near(mixture), effort.block_rows(mixture.k * self.dim)
            blocks = list((self.rows if rows is None else rows).blocks(size))
        terms = steps.terms(mixture.lane()[None])
        classes = np.concatenate([terms(block.values) for block in blocks], axis=2)
        return classes[0], em.posterior(classes)[0]

    def summaries(
        self, steps: StructuredSteps, partitions: Array, rows: Table | None = None
    ) -> Array:
        rows = self.rows if rows is None else rows
        masses = partitions if rows.weights is None else partitions * rows.weights
        return steps.summary(rows.values, masses)
