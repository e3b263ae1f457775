"""Which components under a structure have collapsed, or are on their way to it."""

from dataclasses import dataclass

import numpy as np

from momentry.estimate import policy
from momentry.estimate.elliptical.space import FLAT, ROUGH_ROUNDING, given_rest
from momentry.estimate.general.widths import Standing, is_small
from momentry.estimate.search import em
from momentry.estimate.search.em import posterior
from momentry.model.steps import FLOOR, RIDGE, TwoMomentSteps
from momentry.model.structures import Structure, StructuredSteps
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: A component is thin if the other columns leave less than this share of a column's variance.
_THIN = 1e-5
#: A column takes part in making it so if they leave less than this share.
_INVOLVED = 1e-2


def _noise(means: Array, spreads: Array) -> Array:
    """The variance given the other columns that is as good as none."""
    noise = ROUGH_ROUNDING * (1 + np.vecdot(means, means))[..., None] + FLOOR
    if spreads.ndim == 4:
        noise = noise + 2 * RIDGE * means.shape[-1] * spreads.diagonal(0, 2, 3)
    return np.asarray(FLAT * noise)


@dataclass(frozen=True, eq=False)
class Spikes:
    """Judges mixtures on standardised ``rows``, which stand for ``count``."""

    rows: Table
    count: float
    incomplete: bool

    def fewest_rows(self, structure: Structure, k: int) -> float:
        """A class of fewer is a spike."""
        if k == 1:
            return 0
        average = structure.fewest_rows_on_average(self.rows.dim)
        return average if self.count < k * average else structure.fewest_rows(self.rows.dim)

    def standing(self, steps: StructuredSteps, states: Array) -> Standing:
        weights, means, spreads = steps.split(states)
        counts, variances, noise = weights * self.count, given_rest(spreads), _noise(means, spreads)
        empty, collapsed = counts < policy.EMPTY_ROWS, np.zeros(counts.shape, dtype=bool)
        for structure, own in steps.groups(states):
            collapsed[own] = structure.flat(variances[own], noise[own])
            collapsed[own] |= counts[own] < self.fewest_rows(structure, steps.free.k)
            if structure.turns_flat:
                widest = spreads[own].diagonal(0, 2, 3).max(axis=-1)
                if (thin := variances[own].min(axis=-1) < _THIN * widest).any():
                    collapsed[own] |= thin & self._in_hyperplanes(steps.free, states[own, :-1])
        # Missing cells make EM close in on a spike only slowly, so thin components are looked into.
        if self.incomplete and spreads.ndim == 3:
            for lane in np.flatnonzero((variances < _THIN).any(axis=(1, 2))):
                collapsed[lane] |= self._on_tied_cells(steps, states[lane])
        elif self.incomplete:
            shares = variances / spreads.diagonal(0, 2, 3)
            for lane in np.flatnonzero((shares < _THIN).any(axis=(1, 2))):
                collapsed[lane] |= self._on_few_whole_rows(steps, states[lane], shares[lane])
        collapsed &= ~empty
        small = is_small(counts, 1 if spreads.ndim == 3 else self.rows.dim)
        return Standing(collapsed, collapsed, empty, small)

    def _masses(self, steps: StructuredSteps, state: Array) -> Array:
        """Of each row in each class, for one lane."""
        posterior(masses := steps.terms(state[None])(self.rows.values), self.rows.frequencies)
        return masses

    def _in_hyperplanes(self, free: TwoMomentSteps, states: Array) -> Array:
        """Which classes have all their rows in one."""
        _, means, scatters = free.split(em.step_at_once(free, free.k, self.rows, states)[0])
        return np.asarray((given_rest(scatters) < _noise(means, scatters)).any(axis=-1))

    def _on_tied_cells(self, steps: StructuredSteps, state: Array) -> Array:
        """Which aligned components the cells seen would give no width."""
        summary = steps.summary(self.rows.values, self._masses(steps, state))
        _, means, spreads = steps.split(steps.maximised(summary, position := int(state[-1])))
        return np.asarray(steps.structures[position].flat(spreads, _noise(means, spreads))[0])

    def _on_few_whole_rows(self, steps: StructuredSteps, state: Array, shares: Array) -> Array:
        """Which components are thin in columns that too few of their rows have all of.

        A hyperplane passes through those few. ``shares`` are those of each variance that the other
        columns leave.
        """
        involved, dim = shares < _INVOLVED, self.rows.dim
        whole = involved @ np.isnan(self.rows.values).T == 0
        pooled = steps.structures[int(state[-1])].fewest_rows(dim) <= dim
        masses = self.rows.frequencies if pooled else self._masses(steps, state)[0]
        rows = (whole * masses).sum(axis=1) * self.count / self.rows.count
        return np.asarray((shares < _THIN).any(axis=1) & (rows < 2 * (involved.sum(axis=1) + 1)))
