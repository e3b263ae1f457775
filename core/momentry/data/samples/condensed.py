"""Counts with exposures, as a few records whose likelihood is that of all the rows.

Every row has its own exposure e, so no two merge. But for many families, what an exposure adds to
the log density is linear in the count x, for x ≥ 1:

    f(x, e) = f(x, ē) + a(e) + x·b(e).

The first term needs only the frequency table. The others are smooth in log e, so a polynomial
through some Chebyshev nodes stands in for each, and their sum over the rows is a weighted sum of
f(1, ·) and f(X, ·) at those nodes. The zeros take the same nodes. Some weights are negative.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import ceil, log
from typing import Any, ClassVar

import numpy as np
from numpy.polynomial import chebyshev

from momentry.data.samples.conditions import Exposure
from momentry.data.samples.many_samples import ObservedSamples
from momentry.data.samples.sample import LEAST_VARIANCE
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.model.views import View
from momentry.numeric.log_terms import log_sum_exp
from momentry.numeric.ndarrays import Array
from momentry.reading.groups.blocks import Block
from momentry.reading.ragged import Ragged

#: The interpolation may move a group's log-likelihood by about this much.
_TOLERANCE = 1e-4
#: A fit at which it may have moved by this much is made again, from the rows.
_MOST_ERROR = 1e-3
#: A log density is taken to be analytic this far from the real axis of log e. With few extra zeros
#: it is not, so a fit is checked afterwards.
_ANALYTIC = np.pi / 2
#: Groups are condensed if they have this many rows for each node, and up to so many nodes.
_ROWS_PER_NODE, _MOST_NODES = 5, 150
#: For the test of fit, the exposures fall into strata of about this width in their logarithm.
_STRATUM = 0.8
#: For that test, the logarithm of a count over its exposure is tallied in steps of this size,
#: unless most counts are below the second number.
_RATE_STEP, _SMALL_COUNT = 1 / 64, 3
#: Linearity is tested at these counts and exposures, for so many members, to this accuracy.
_COUNTS, _EXPOSURES, _MEMBERS, _LINEAR = np.arange(1.0, 9), np.array([[1], [0.4], [3]]), 3, 1e-8


@dataclass(frozen=True, eq=False, kw_only=True)
class CondensedSamples(ObservedSamples):
    """A point is a distinct count over the mean exposure, and has no record of its own.

    ``strata`` has a few weighted exposures for each group. A point's third column is the count.
    """

    signed: ClassVar[bool] = True

    negative: Ragged
    strata: Ragged
    #: Frequency tables of bounds on the rate (x + v)/eᵖ, with a uniform v for each row, and of p.
    #: A count of 0 has the bound 0.
    rates: Ragged
    #: For each group, the mean and the deviation of a count over a unit of exposure.
    moments: Ragged
    #: The exposures at the nodes.
    nodes: Array

    def inexact(self, family: Family, theta: Array) -> Array:
        """Marks the groups whose zeros the nodes serve badly, by the last two coefficients."""
        size, values = len(self.nodes), family.unpack(theta[:, None])
        logs = _log_densities(family, values, np.zeros(size), self.nodes)
        last = chebyshev.chebvander(chebyshev.chebpts1(size), size - 1)[:, -2:] * 2 / size
        points = self.points
        zeros = points.reduced(np.add, points.frequencies * (points.values[:, 2] == 0))
        errors = np.abs(logs @ last).sum(axis=1) * np.sqrt(zeros)
        return np.asarray((zeros > 0) & ~(errors < _MOST_ERROR))

    def levels_of_rates(self, groups: Array, member: Distribution, rates: Array) -> Array:
        """For a row of `rates` in each of these groups, the share of rows expected below each."""
        exposures, shares = (
            part.reshape(len(self), -1)[groups].T[..., None]
            for part in (self.strata.x, self.strata.frequencies)
        )
        total, powers = 0.0 * rates, self.rates.values[self.rates.starts[groups], 1:]
        for exposure, share in zip(exposures, shares / shares.sum(axis=0), strict=True):
            reach = np.maximum(rates * exposure**powers, 1)
            x, own = np.floor(reach), exposure + 0 * rates
            level = self.kind.cumulative(member, x, np.dstack([x, x, own]))
            mass = np.exp(_log_densities(member.family, member.params, x, own))
            total = total + share * (level - (1 + x - reach) * mass)
        return total

    @cached_property
    def spread(self) -> tuple[Array, Array]:
        return self.moments.values[:, 0], self.moments.values[:, 1]

    @property
    def divisor(self) -> Ragged:
        return self.negative

    def usable(self, family: Family) -> Array:
        x = self.points.values[:, 2]
        inside = self.points.reduced(np.minimum, np.isfinite(x) & family.support[0].contains(x))
        return np.asarray(inside & (self.points.lengths > 1))

    def changed(self, change: Callable[[Ragged], Ragged]) -> "CondensedSamples":
        return replace(
            self,
            records=change(self.records),
            stand_ins=change(self.stand_ins),
            negative=change(self.negative),
            strata=change(self.strata),
            rates=change(self.rates),
            moments=change(self.moments),
        )


def _log_densities(family: Family, values: Values, counts: Array, exposures: Array) -> Array:
    terms = []
    for component in family.components:
        view = Exposure().view(View(component.part.family), exposures[..., None])
        logs = view.log_density(counts, component.part.values(values))
        terms.append(np.log(component.weight(values)) + logs + np.zeros(exposures.shape))
    return log_sum_exp(np.array(np.broadcast_arrays(*terms)))


@lru_cache(maxsize=128)
def _is_linear(family: Family) -> bool:
    coordinates = coordinates_of(family)
    theta = coordinates.parameters(coordinates.random(np.random.default_rng(0), _MEMBERS))
    logs = _log_densities(family, family.unpack(theta[:, None, None]), _COUNTS, _EXPOSURES)
    logs = logs + np.zeros((_MEMBERS, 1, 1))
    return bool((np.abs(np.diff(logs[:, 1:] - logs[:, :1], 2)) < _LINEAR).all())


def _nodes_needed(half_range: float, total: float) -> int:
    """By Bernstein's ellipse, for a sum of terms of this total size."""
    ratio = _ANALYTIC / half_range
    return max(2, ceil(log(min(total / _TOLERANCE, 1e300)) / np.arcsinh(ratio)))


def _records(counts: Any, exposures: Array, weights: Array) -> Ragged:
    """From arrays that broadcast to (groups, records)."""
    x, e, w = np.broadcast_arrays(counts, exposures, weights)
    values = np.stack([x, x, e], axis=-1).reshape(-1, 3)
    return Ragged(values, w.ravel(), x.shape[1] * np.arange(len(x) + 1))


def condensed(block: Block, exposures: Array, family: Family) -> CondensedSamples | None:
    """With an exposure for each of the block's rows; None if that would not work, or not pay."""
    valid = len(exposures) and (np.isfinite(exposures) & (exposures > 0)).all()
    if not (valid and "logpdf" in family.offers and _is_linear(family)):
        return None
    tables, logs = block.tallies(), np.log(exposures)
    middle, half = (logs.max() + logs.min()) / 2, max(np.ptp(logs) / 2, 1e-3)
    totals = tables.reduced(np.add, np.nan_to_num(np.abs(tables.x), posinf=0) * tables.frequencies)
    # Errors at single rows have either sign, and mostly cancel.
    size = _nodes_needed(half, float(((1 + totals) / np.sqrt(1 + block.sizes)).max()) + 1)
    if size > min(_MOST_NODES, block.sizes.mean() / _ROWS_PER_NODE):
        return None
    nodes = chebyshev.chebpts1(size)
    basis = chebyshev.chebvander((logs - middle) / half, size - 1) * block.rows.frequencies[:, None]
    lagrange = np.linalg.inv(chebyshev.chebvander(nodes, size - 1))
    every, positive, total = (own @ lagrange for own in block.sums(basis))
    at_nodes, counts = np.exp(middle + half * nodes), tables.counts[:, None]
    mean, square = (every @ at_nodes[:, None] ** power / counts for power in (1, 2))

    top = np.fmax(tables.reduced(np.maximum, tables.x), 2)[:, None]
    at_top = (total - positive) / (top - 1)
    has_zeros = tables.reduced(np.maximum, tables.x == 0)[:, None]
    signed = _records(0.0, at_nodes, (every - positive) * has_zeros)
    for x, weights in ((1.0, positive - at_top), (top, at_top)):
        signed = signed.joined(_records(x, at_nodes, weights))
        signed = signed.joined(_records(x, mean, -weights.sum(axis=1, keepdims=True)))
    x, usual = tables.x, tables.each(mean[:, 0])
    plain = tables.with_values(np.column_stack([x, x, usual])).keeping(x != 0)
    negative = signed.keeping(signed.frequencies < 0)
    rates = x / usual
    lacking = x * (x - 1) / tables.each(square[:, 0]) + rates - rates * rates
    # The squared residuals about rate·e give the variance far better than a factorial moment does.
    rate, crossed = tables.means(x) / mean[:, 0], total @ at_nodes / tables.counts
    excess = (tables.means(x * (x - 1)) - 2 * rate * crossed) / square[:, 0] + rate * rate
    moments = np.column_stack([rate, np.sqrt(np.fmax(rate + excess, LEAST_VARIANCE * rate))])
    return CondensedSamples(
        moments=Ragged(moments, np.ones(len(rate)), np.arange(len(rate) + 1)),
        records=plain.joined(signed.keeping(signed.frequencies > 0)),
        negative=replace(negative, frequencies=-negative.frequencies),
        stand_ins=tables.with_values(np.column_stack([rates, lacking, x])),
        strata=_strata(every / counts, nodes, middle, half),
        rates=_rates(block, tables, exposures),
        nodes=at_nodes,
        conditions=(Exposure(),),
    )


def _rates(block: Block, tables: Ragged, exposures: Array) -> Ragged:
    """Large counts vary mostly with the exposure, which would hide a misfit, so their p is 1.

    For small ones it is 0, as the level of a rate would be too rough in e for the strata.
    """
    large = tables.means(tables.x < _SMALL_COUNT) < 0.5
    small = tables.with_values(np.column_stack([tables.x + 1, 0 * tables.x]))
    if not large.any():
        return small
    factors = (exposures.max() / exposures).astype(np.float32)
    shifts = (np.arange(len(exposures)) * (5**0.5 - 1) / 2 % 1).astype(np.float32)

    def code(x: Array, rows: Array) -> Array:
        logs = np.log((x.astype(np.float32) + shifts[rows]) * factors[rows]) / _RATE_STEP
        return np.where((logs >= 0) & (x > 0), logs.clip(max=32_000) + 1, 0).astype(np.int16)

    codes = block.recoded(code).tallies()
    bounds = (codes.x > 0) * np.exp(codes.x * _RATE_STEP) / exposures.max()
    rates = codes.with_values(np.column_stack([bounds, 0 * bounds + 1]))
    return rates.keeping(rates.each(large)).joined(small.keeping(small.each(~large)))


def _strata(weights: Array, nodes: Array, middle: float, half: float) -> Ragged:
    """Gauss's rule for each group's log exposures, whose moments the signed ``weights`` give.

    The recurrence is Stieltjes's, and the rule is read off its matrix as by Golub and Welsch.
    """
    strata = min(max(ceil(2 * half / _STRATUM), 3), 8)
    matrix, steps = np.zeros((len(weights), strata, strata)), np.arange(strata)
    earlier, current, norm = np.zeros(weights.shape), np.ones(weights.shape), np.zeros(len(weights))
    for j in steps:
        matrix[:, j, j] = centre = np.vecdot(weights * nodes, current * current)
        following = (nodes - centre[:, None]) * current - norm[:, None] * earlier
        norm = np.sqrt(np.fmax(np.vecdot(weights, following * following), 0))
        # With few distinct exposures the recurrence ends early, and the other nodes weigh nothing.
        norm[norm < 1e-5] = 0
        earlier, current = current, following / np.where(norm > 0, norm, np.inf)[:, None]
        if j + 1 < strata:
            matrix[:, j + 1, j] = norm
    places, vectors = np.linalg.eigh(np.nan_to_num(matrix))
    exposures = np.exp(middle + half * places.clip(-1, 1)).reshape(-1, 1)
    return Ragged(exposures, vectors[:, 0].ravel() ** 2, strata * np.arange(len(weights) + 1))
