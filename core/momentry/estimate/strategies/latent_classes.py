"""Mixtures of products that take labels, or whose rows miss cells."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from momentry import progress
from momentry.data.samples.exact_rows import shown_rows
from momentry.data.samples.sample import has_fractions
from momentry.errors import DataError, FamilyError
from momentry.estimate import policy
from momentry.estimate.elliptical.space import thinned
from momentry.estimate.general.corners import corners_and_edges
from momentry.estimate.inference.covariance import number_names
from momentry.estimate.inference.deferred import Deferred, Errors
from momentry.estimate.inference.overlap import classes_overlap
from momentry.estimate.inference.resampling import drawn_frequencies, tabulated
from momentry.estimate.outcome import Estimate, Flaws, Rival
from momentry.estimate.strategies.in_memory import checked_rows, kept_table
from momentry.estimate.strategies.strategy import Data, Estimator, Request, Strategy
from momentry.estimate.tabulated.class_climber import ClassClimber, climbed
from momentry.estimate.tabulated.class_information import Information, distinguishable
from momentry.estimate.tabulated.class_steps import Tabulated, needs_start
from momentry.estimate.tabulated.column_blocks import numbers_of
from momentry.estimate.units import constant_error, row_weight
from momentry.model.distribution import plain
from momentry.model.domains import Interval, Probabilities
from momentry.model.family import Family
from momentry.model.leaves import has_own_weights, kinds
from momentry.model.parameters import Values
from momentry.model.parts import Part
from momentry.numeric.ndarrays import Array
from momentry.reading.source import in_memory
from momentry.reading.table import Table

#: Starts race on at most so many distinct rows, or so many for each class if that is more.
_SEARCH_ROWS, _SEARCH_ROWS_PER_CLASS = 12_000, 1000


class LatentClasses(Strategy):
    def suits(self, family: Family, data: Data) -> bool:
        if family.separable and not all(map(_is_labelled, family.factors)):
            return False
        if any(isinstance(domain, Probabilities) for domain in family.domains.values()):
            return True
        return data.incomplete and _obstacle(family) is None

    def estimate(self, family: Family, data: Data, request: Request, other: Estimator) -> Estimate:
        if reason := _obstacle(family):
            raise FamilyError(f"{family.brief} cannot be fitted, as it takes labels: {reason}")
        if len(family.components) > 1:
            request.require_likelihood(family.brief, "labels or with missing cells")
        rows, notes = checked_rows(family, data)
        work = _Work(family, rows, other)
        with np.errstate(all="ignore"):
            estimate = work.estimate(request)
        return replace(estimate, columns=data.columns, notes=notes)


def _is_labelled(factor: Part) -> bool:
    return [type(domain) for domain in factor.family.domains.values()] == [Probabilities]


def _obstacle(family: Family) -> str | None:
    """Why the steps of EM do not apply, if they do not."""
    components = family.components
    leaves = [f.within(c.part) for c in components for f in c.part.family.factors]
    names = [name for leaf in leaves for name in leaf.names.values()]
    if len(kinds(family)) > 1 or len(set(names)) < len(names):
        return "its classes must be of one family, and share no parameter"
    if len(components) > 1 and not has_own_weights(family):
        return "the weights of its classes must all be free"
    for factor in components[0].part.family.factors:
        if (leaf := factor.family).takes_labels and _is_labelled(factor):
            continue
        simple = all(isinstance(d, Interval) and not d.whole for d in leaf.domains.values())
        if leaf.dim > 1 or leaf.takes_labels or "logpdf" not in leaf.offers or not simple:
            return (
                "each column needs a free categorical, or a density of its own with no whole "
                f"parameter left free, and {leaf} is neither"
            )
        if corners_and_edges(leaf)[0].any():
            return f"the density of {leaf} has a corner or an edge that moves"
    return None


class _Work:
    """One family on one table of rows. A column of exp(Y) or 1/Y is fitted as Y."""

    def __init__(self, family: Family, rows: Table, other: Estimator) -> None:
        self.family, self.k, self.rows = family, len(family.components), rows
        self.fractional = has_fractions(rows)
        #: The frequency in the data of what the search takes for one row.
        self.weight = row_weight(rows) if self.fractional else 1.0
        self.factors = family.components[0].part.family.factors
        values, leaves, starts, self.volume = self.rows.values.copy(), [], {}, 0.0
        for axis, leaf in enumerate(factor.family for factor in self.factors):
            seen = ~np.isnan(x := values[:, axis])
            self._require_spread(axis, leaf, x[seen])
            if leaf.underlying and (transform := leaf.underlying[1][0]):
                self.volume += float(transform.log_slope(x[seen]) @ self.rows.frequencies[seen])
                leaf, x[seen] = leaf.underlying[0], transform.backward(x[seen])
            if needs_start(leaf):
                column = Table(x[seen, None], self.rows.frequencies[seen])
                starts[axis] = _start(leaf, column, other)
            leaves.append(leaf)
        working = Table(values, self.rows.frequencies / self.weight)
        self.steps = Tabulated(leaves, self.k, working, starts)
        if len(self.rows) < self.k:
            raise DataError(
                f"too few distinct rows: {self.k} classes need at least {self.k}, and the data "
                f"have {len(self.rows)}"
            )

    def _require_spread(self, axis: int, leaf: Family, x: Array) -> None:
        if leaf.support[0].has_density and leaf.size > 1 and not np.ptp(x):
            raise constant_error(self.rows.columns, self.rows.dim, np.array([axis]), x[0])

    # Names

    def _state(self, values: Values) -> Array:
        return np.concatenate(
            [
                numbers
                for c, component in enumerate(self.family.components)
                for numbers in (
                    [component.weight(values)],
                    *(numbers_of(leaf.family, leaf.values(values)) for leaf in self._parts[c]),
                )
            ]
        )

    @cached_property
    def _parts(self) -> list[list[Part]]:
        """For each class, the leaf of each column."""
        return [[f.within(c.part) for f in self.factors] for c in self.family.components]

    def _named(
        self, weights: Sequence[float], members: Sequence[Mapping[int, Values]]
    ) -> dict[str, Any]:
        """From each class's weight, and the values of each of its columns by their own names."""
        found = dict.fromkeys(self.family.names, weights[0])
        for component, weight, parts, own in zip(
            self.family.components, weights, self._parts, members, strict=True
        ):
            found |= dict.fromkeys(component.weights, weight)
            for axis, values in own.items():
                found |= {parts[axis].names[name]: value for name, value in values.items()}
        return plain(found)

    def _params(self, state: Array) -> dict[str, Any]:
        classes = self.steps.classes(state[None])[0]
        members = [
            {
                axis: placed.block.named(own[entries])
                for placed in self.steps.placed
                for axis, entries in zip(placed.block.axes, placed.entries, strict=True)
            }
            for own in classes
        ]
        return self._named(classes[:, 0].tolist(), members)

    def _reported(self, information: Information, numbers: Array) -> dict[str, Any]:
        """From one value for each number that `Information` reports."""
        table, members = numbers.reshape(self.k, -1), []
        for own in table:
            rest, found = own[1:], dict[int, Values]()
            for placed, local in zip(self.steps.placed, information.locals[0], strict=True):
                rows, rest = (
                    rest[: local.limits.size].reshape(local.limits.shape),
                    rest[local.limits.size :],
                )
                found |= dict(
                    zip(placed.block.axes, map(placed.block.named_errors, rows), strict=True)
                )
            members.append(found)
        return self._named(table[:, 0].tolist(), members)

    def _in_order(self, state: Array) -> Array:
        """With the classes in the order of their means, as in any mixture."""
        params, classes = self._params(state), self.steps.classes(state[None])[0]
        parts = (component.part for component in self.family.components)
        keys = [[a.tolist() for a in p.family.spread(p.values(params))] for p in parts]
        return np.ravel(classes[sorted(range(self.k), key=keys.__getitem__)])

    # The estimate

    def _maxima(self, request: Request) -> tuple[Array, list[tuple[Array, float | None]]]:
        """A state near the best maximum; and others, with how far below it they are."""
        steps = self.steps
        if request.start is not None:
            return self._state(request.start), []
        if self.k == 1:
            return ClassClimber(steps).from_partitions(np.ones((1, 1, len(steps.rows))))[0], []
        some = thinned(steps.rows, max(_SEARCH_ROWS, _SEARCH_ROWS_PER_CLASS * self.k))
        whole = len(some) == len(steps.rows) or np.isnan(some.values).all(axis=0).any()
        field = ClassClimber(steps if whole else steps.on(some)).maxima()
        if not len(field):
            raise DataError(f"no member of {self.family.brief} makes every row possible")
        others = [i for i in range(1, len(field)) if field.regular[i]][: policy.RIVALS]
        gaps = (field.values[0] - field.values) * self.weight
        return field.states[0], [
            (field.states[i], float(gaps[i]) if field.converged[i] and whole else None)
            for i in others
        ]

    def estimate(self, request: Request) -> Estimate:
        steps, (near, rivals) = self.steps, self._maxima(request)
        progress.note("finishing on all rows")
        state, value, converged = climbed(steps, near)
        if (before := float(steps.expected(near[None])[1][0])) > value + policy.SUMMARY_TOLERANCE:
            state, value = near, before
        state = self._in_order(steps.on_boundary(state[None])[0])
        information, rank = Information(steps, state), distinguishable(steps, self.family.size)
        flaws = Flaws(
            converged=converged,
            limits=dict(self._limits(information)),
            classes_assumed=not information.is_affordable and classes_overlap(information.shares),
            **ClassClimber(steps).standing(state[None]).positions(),
        )
        estimate = Estimate(
            family=self.family,
            params=self._params(state),
            stderr=Deferred(partial(self._errors, information, rank, flaws)),
            method="likelihood",
            df=rank,
            log_likelihood=self.weight * float(steps.expected(state[None])[1][0]) + self.volume,
            n=self.rows.count,
            sample=kept_table(self.rows),
            general=False,
            shown=shown_rows(self.rows),
            fractional=self.fractional,
            flaws=flaws,
            rivals=tuple(Rival(self._params(own), gap) for own, gap in rivals),
        )
        return self._bootstrapped(estimate, state, request) if request.resamples else estimate

    def _limits(self, information: Information) -> Iterator[tuple[str, float]]:
        """The parameters of counts and measurements that have run to an end of their domain."""
        for parts, own in zip(self._parts, information.locals, strict=True):
            for placed, local in zip(self.steps.placed, own, strict=True):
                if not placed.block.family.takes_labels:
                    for i, j in np.argwhere(~np.isnan(local.limits)):
                        name = number_names(placed.block.family)[j]
                        yield parts[placed.block.axes[i]].names[name], float(local.limits[i, j])

    def _errors(self, information: Information, rank: int, flaws: Flaws) -> Errors:
        family, correlations = self.family, None
        with np.errstate(all="ignore"):
            if information.is_affordable:
                root, lost = information.root(family.size - rank)
                errors = np.where(lost, np.nan, sizes := np.linalg.norm(root, axis=1))
                if family.size <= policy.MOST_PARAMETERS:
                    places = family.pack(self._reported(information, np.arange(float(len(errors)))))
                    unit = (root / (sizes[:, None] + 1e-300))[places.astype(int)]
                    correlations = unit @ unit.T
            else:
                errors = information.errors_with_known_classes()
        ends = [
            np.concatenate([[np.nan], *(local.limits.ravel() for local in own)])
            for own in information.locals
        ]
        errors = np.where(np.isnan(np.concatenate(ends)), errors / self.weight**0.5, np.nan)
        errors.reshape(self.k, -1)[list(flaws.collapsed), 1:] = np.nan
        return Errors(self._reported(information, errors), correlations)

    def _bootstrapped(self, estimate: Estimate, state: Array, request: Request) -> Estimate:
        """Each resample climbs from the estimate, and so keeps the order of its classes."""
        with np.errstate(all="ignore"):
            draws = [
                self._params(
                    climbed(self.steps, state, own / self.weight, policy.RESAMPLE_CHANGE)[0]
                )
                for batch in drawn_frequencies(self.rows, request.resamples, request.seed)
                for own in batch
            ]
        resamples, stderr = tabulated(self.family, draws)
        return replace(estimate, resamples=resamples, stderr=stderr)


def _start(leaf: Family, column: Table, other: Estimator) -> Array:
    """The fit of the whole column, from which that of each class climbs."""
    if not leaf.size:
        return np.empty(0)
    return leaf.pack(other(leaf, in_memory(column), Request()).params)
