"""One component's likelihood on rows past memory, as sums that each pass over them gathers."""

from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from momentry import progress
from momentry.data.samples.conditions import Condition
from momentry.data.samples.long_rows import LongRows
from momentry.data.samples.observed import Observed
from momentry.estimate.engine import Kept
from momentry.estimate.general.corners import corners_and_edges
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.problem import Problem
from momentry.estimate.outcome import Estimate
from momentry.model.coordinates import coordinates_of
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Expansion
from momentry.reading.table import Table


def suits_passes(family: Family) -> bool:
    """Whether a few of Newton's steps finish a fit to a part of the rows."""
    smooth = not (corners_and_edges(family)[0].any() or coordinates_of(family).whole.any())
    return smooth and len(family.components) == 1 and family.size > 0


def leads_on(first: Estimate) -> bool:
    """Whether the fit to a part is a maximum that all the rows will only move a little."""
    flaws = first.flaws
    return first.method == "likelihood" and not (flaws.edges or flaws.collapsed or flaws.no_density)


def kept_of(data: LongRows, part: Observed) -> Kept:
    """The part is a fair sample for tests of fit and plots, and no ground for a profile."""
    kept = Kept.of(replace(part, exact=False))
    assert part.given and data.count
    scaled = replace(part.given, table=part.given.table.per(part.given.table.count / data.count))
    shown = replace(part, given=scaled).shown()
    return kept._replace(n=data.count, shown=shown, fractional=data.fractional)


class Passes(Likelihood):
    """That of all the rows, in the units and with the constant of the part's ``problem``."""

    is_exact = True

    def __init__(self, problem: Problem, data: LongRows) -> None:
        super().__init__(problem.coordinates, problem.sample)
        self._whole, self._constant = data.whole, problem.log_likelihood(0) / problem.weight
        assert isinstance(problem.data, Observed) and isinstance(problem.sample, Observed)
        # Blocks need only what is particular to the kind of row, and none of the part's records.
        like = replace(problem.data.reweighted(np.eye(1, len(problem.data.records))[0]), given=None)
        self._units = _Units(like, problem.sample.conditions, problem)
        self._is_checked = False

    def _summed(self, z: Array, in_full: bool) -> list[Array]:
        progress.note("passing over the rows")
        of_block = partial(self._units.sums, z, in_full, not self._is_checked)
        value, *derivatives = self._whole.reduce(of_block, lambda a, b: list(map(add, a, b)))
        self._is_checked = True
        return [value - self._constant, *derivatives]

    def value(self, z: Array) -> Array:
        return self._summed(z, False)[0]

    def expansion(self, z: Array, lanes: Array | None = None) -> Expansion:
        return Expansion(*self._summed(z, True))


class _Units:
    """What a worker needs to take one block's likelihood."""

    def __init__(self, like: Observed, conditions: tuple[Condition, ...], problem: Problem) -> None:
        self._like, self._conditions = like, conditions
        self._frame, self._weight, self._family = problem.frame, problem.weight, problem.family
        self._unit = problem.coordinates.unit

    def sums(self, z: Array, in_full: bool, checks: bool, block: Table) -> list[Array]:
        family, frame = self._family, self._frame
        if not len(block):
            shapes = [z.shape[:1], z.shape, *[(*z.shape, z.shape[1])] * 2]
            return list(map(np.zeros, shapes[: 4 if in_full else 1]))
        records = block.with_values(self._like.as_records(block.values, family))
        rows = self._like.with_records(records, family.unlinked)
        if checks:
            rows.require_possible(family.unlinked, whole=False)
        volume = rows.with_density(family) @ np.log(frame.unit) / self._weight
        rows = replace(
            rows.in_units(frame.origin, frame.unit, self._weight), conditions=self._conditions
        )
        likelihood = Likelihood(coordinates_of(family).in_unit(self._unit), rows)
        value, *derivatives = likelihood.expansion(z) if in_full else [likelihood.value(z)]
        return [value - volume, *derivatives]
