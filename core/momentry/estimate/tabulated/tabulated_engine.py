"""The engine for latent classes: mixtures of products on labels, or with missing cells."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from momentry import progress
from momentry.errors import DataError, FamilyError
from momentry.estimate import effort
from momentry.estimate.engine import Data, Engine, Estimator, Request, checked_rows
from momentry.estimate.inference.covariance import Information, Scores
from momentry.estimate.inference.resampling import Response, is_in_doubt
from momentry.estimate.outcome import Flaws
from momentry.estimate.search import em
from momentry.estimate.search.maxima import Maximum, best_first
from momentry.estimate.search.race import search
from momentry.estimate.tabulated.class_climber import ClassClimber, climbed
from momentry.estimate.tabulated.class_information import (
    ClassInformation,
    distinguishable,
    is_affordable,
)
from momentry.estimate.tabulated.class_steps import Tabulated, needs_start
from momentry.estimate.units import constant_error, row_weight, thinned
from momentry.model.domains import Interval, Probabilities
from momentry.model.entries import as_numbers, by_name, number_count, number_names
from momentry.model.family import Family
from momentry.model.leaves import has_own_weights, kinds
from momentry.model.parameters import Values
from momentry.model.smoothness import corners_of_leaf
from momentry.numeric.ndarrays import Array
from momentry.reading.source import in_memory
from momentry.reading.table import Table

#: Starts race on so many distinct rows for each class, or on twelve times as many if that is more.
_ROWS_PER_CLASS = 1000
#: A search begins again unless this share of its starts has come to the leader.
_AGREEMENT = 0.25


def has_probabilities(family: Family) -> bool:
    return any(isinstance(domain, Probabilities) for domain in family.domains.values())


def suits_tables(family: Family, data: Data) -> bool:
    """On complete rows with no labels the general engine is the faster, by its Newton's steps."""
    on_labels = has_probabilities(family) and family.takes_labels
    return on_labels or (data.incomplete and not _obstacle(family))


def _obstacle(family: Family) -> str | None:
    """Why the steps of EM do not apply, if they do not."""
    components = family.components
    leaves = [f.within(c.part) for c in components for f in c.part.family.factors]
    names = [name for leaf in leaves for name in leaf.names.values()]
    if len(kinds(family)) > 1 or len(set(names)) < len(names):
        return "its classes must be of one family, and share no parameter"
    if len(components) > 1 and not has_own_weights(family):
        return "the weights of its classes must all be free"
    for leaf in dict.fromkeys(factor.family for factor in components[0].part.family.factors):
        if leaf.takes_labels and [type(d) for d in leaf.domains.values()] == [Probabilities]:
            continue
        simple = all(isinstance(d, Interval) and not d.whole for d in leaf.domains.values())
        if leaf.dim > 1 or leaf.takes_labels or "logpdf" not in leaf.offers or not simple:
            return (
                "each column needs a free categorical, or a density of its own with no whole "
                f"parameter left free, and {leaf} is neither"
            )
        if corners_of_leaf(leaf)[0].any():
            return f"the density of {leaf} has a corner or an edge that moves"
    return None


class TabulatedEngine(Engine[Array]):
    """A state is that of `Tabulated`. A column of exp(Y) or 1/Y is fitted as Y."""

    def __init__(self, family: Family, data: Data, estimator: Estimator, request: Request) -> None:
        if reason := _obstacle(family):
            raise FamilyError(f"{family.brief} cannot be fitted, as it takes labels: {reason}")
        self.family, self._k = family, len(family.components)
        if self._k > 1:
            request.require_likelihood(family.brief, "labels or with missing cells")
        rows, self.kept = checked_rows(family, data)
        self._rows, self.weight = rows, row_weight(rows) if self.kept.fractional else 1.0
        values, leaves, starts, self._volume = rows.values.copy(), [], {}, 0.0
        for axis, factor in enumerate(family.components[0].part.family.factors):
            leaf, seen = factor.family, ~np.isnan(x := values[:, axis])
            if leaf.support[0].has_density and leaf.size > 1 and not np.ptp(x[seen]):
                raise constant_error(rows.columns, rows.dim, np.array([axis]), x[seen][0])
            if leaf.underlying and (transform := leaf.underlying[1][0]):
                self._volume += float(transform.log_slope(x[seen]) @ rows.frequencies[seen])
                leaf, x[seen] = leaf.underlying[0], transform.backward(x[seen])
            if needs_start(leaf):
                # Each class climbs from the fit of the whole column.
                column = in_memory(Table(x[seen, None], rows.frequencies[seen]))
                starts[axis] = (
                    leaf.pack(estimator(leaf, column, Request()).params)
                    if leaf.size
                    else np.empty(0)
                )
            leaves.append(leaf)
        if len(rows) < self._k:
            raise DataError(
                f"too few distinct rows: {self._k} classes need at least {self._k}, and the data "
                f"have {len(rows)}"
            )
        self._steps = Tabulated(leaves, self._k, rows.with_values(values).per(self.weight), starts)
        self._climber = ClassClimber(self._steps)
        with np.errstate(all="ignore"):
            self.df = distinguishable(self._steps, family.size)
        self.is_costly = not is_affordable(family.size, len(rows))

    # Where the numbers lie

    @cached_property
    def _places(self) -> list[list[Array]]:
        """For each class, where its weight and then each column's numbers lie among the fit's."""
        family = self.family
        places = by_name(family, np.arange(float(number_count(family))))
        return [
            [
                np.array([places[c.weights[0]] if c.weights else -1]),
                *(
                    as_numbers(f.family, f.within(c.part).values(places))
                    for f in c.part.family.factors
                ),
            ]
            for c in family.components
        ]

    @cached_property
    def _in_state(self) -> Array:
        """The same for each entry of a state, which leaves out the last of a column's weights."""
        widths = np.diff(self._steps.offsets, prepend=0)
        return np.concatenate(
            [own[:n] for c in self._places for own, n in zip(c, widths, strict=True)]
        ).astype(int)

    @cached_property
    def _reported(self) -> Array:
        """The same for each number that `ClassInformation` reports, block by block."""
        order = [0, *(1 + axis for placed in self._steps.placed for axis in placed.block.axes)]
        return np.concatenate([own[i] for own in self._places for i in order]).astype(int)

    def _numbers(self, state: Array) -> Array:
        numbers = np.full(number_count(self.family) + 1, np.nan)
        numbers[self._in_state] = state
        if np.isnan(numbers := numbers[:-1]).any():
            whole = as_numbers(self.family, self.family.unpack(numbers[: self.family.size]))
            return np.where(np.isnan(numbers), whole, numbers)
        return numbers

    def parameters(self, state: Array) -> dict[str, Any]:
        return by_name(self.family, self._numbers(state))

    # The search

    @np.errstate(all="ignore")
    def maxima(self, start: Values | None) -> list[Maximum[Array]]:
        steps, rows = self._steps, self._steps.rows
        if start is not None:
            state = np.append(as_numbers(self.family, start), 1)[self._in_state]
            return [self._finished(Maximum(state, -np.inf))]
        if self._k == 1:
            state = self._climber.from_partitions(np.ones((1, 1, len(rows))))[0]
            return [self._finished(Maximum(state, -np.inf))]
        some = thinned(rows, _ROWS_PER_CLASS * max(12, self._k))
        whole = len(some) == len(rows) or bool(np.isnan(some.values).all(axis=0).any())
        climber = self._climber if whole else ClassClimber(steps.on(some))

        def searched() -> list[Maximum[Array]]:
            return search(climber, climber.starts(), effort.BROAD).maxima(np.asarray, final=whole)

        def again(maxima: list[Maximum[Array]]) -> list[Maximum[Array]]:
            affordable = climber.work * climber.lanes < effort.WORK_PER_STEP
            return searched() if maxima and maxima[0].support < _AGREEMENT and affordable else []

        # The races are compared with each other, and only the best is finished.
        if not (found := best_first(searched(), lambda own: own, [again, again])):
            raise DataError(f"no member of {self.family.brief} makes every row possible")
        return [self._finished(found[0]), *found[1:]]

    def _finished(self, near: Maximum[Array]) -> Maximum[Array]:
        """At its top and on any boundary, with the classes in the order of their means."""
        progress.note("finishing on all rows")
        steps, components = self._steps, self.family.components
        (state,), (value,), (converged,) = climbed(steps, near.state)
        if steps.expected(near.state[None])[1][0] > value + effort.NEGLIGIBLE:
            state = near.state
        params = self.parameters(state := steps.on_boundary(state[None])[0])
        keys = [
            [a.tolist() for a in c.part.family.spread(c.part.values(params))] for c in components
        ]
        state = steps.classes(state[None])[0, sorted(range(self._k), key=keys.__getitem__)].ravel()
        self._information = ClassInformation(steps, state)
        return Maximum(state, float(steps.expected(state[None])[1][0]), bool(converged))

    # The estimate

    def log_likelihood(self, best: Maximum[Array]) -> float:
        return self.weight * best.value + self._volume

    @np.errstate(all="ignore")
    def diagnose(self, best: Maximum[Array]) -> Flaws:
        ends, names = self._information.limits, number_names(self.family)
        limits = {names[self._reported[i]]: float(ends[i]) for i in np.flatnonzero(~np.isnan(ends))}
        components = self._climber.diagnose(best.state[None]).positions()
        return Flaws(converged=best.converged, limits=limits, **components)

    def information(self, best: Maximum[Array]) -> Callable[[], Information | Response]:
        return partial(self._formed, best.state)

    def scores(self, best: Maximum[Array]) -> Scores | None:
        return None if self.is_costly else self._information.row_scores

    def _formed(self, state: Array) -> Information | Response:
        own, steps, scale = self._information, self._steps, self.weight**-0.5
        unknown = ~np.isnan(own.limits)
        unknown.reshape(self._k, -1)[self._climber.diagnose(state[None]).collapsed[0], 1:] = True
        if own.is_affordable:
            inverse, chain = own.inverted(self.family.size - self.df)
            given = dict.fromkeys(np.flatnonzero(unknown).tolist(), np.nan)
            return Information(
                inverse=inverse, chain=chain, scale=scale, numbers=self._reported, given=given
            )
        known = Response(
            np.where(unknown, np.nan, scale * own.errors_with_known_classes()), self._reported
        )
        if not is_in_doubt(own.shares, steps.rows.frequencies):
            return known

        def climb(frequencies: Array) -> tuple[Array, Array]:
            step = partial(steps.step, frequencies=frequencies)
            first = step(state[None])[0]
            change, gain = 2e-3 / steps.rows.count**0.5, 2e-5 * len(state)
            last = em.converged(step, steps, first, change=change, gain=gain, most=100).states
            return self._numbers(first[0])[self._reported], self._numbers(last[0])[self._reported]

        return known._replace(frequencies=steps.rows.frequencies, climb=climb, factor=self.weight)

    @property
    def records(self) -> Table:
        return self._rows

    @np.errstate(all="ignore")
    def refit(self, best: Maximum[Array], frequencies: Array) -> list[dict[str, Any]]:
        climbs = (
            climbed(self._steps, best.state, own / self.weight, effort.RESAMPLE_CHANGE)
            for own in frequencies
        )
        return [self.parameters(climb.states[0]) for climb in climbs]
