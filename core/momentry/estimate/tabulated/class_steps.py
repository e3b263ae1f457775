"""Rows as positions in their columns' frequency tables, so that each EM step is two products."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from momentry.estimate import effort
from momentry.estimate.effort import BLOCK_VALUES
from momentry.estimate.general.matching_steps import is_polynomial
from momentry.estimate.search.em import Steps, posterior
from momentry.estimate.tabulated.column_blocks import Block, Climbed, Labelled, Matched, width_of
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: The design is held as a full matrix up to so many values for each column.
_DENSE_VALUES = 8


@dataclass(frozen=True, eq=False)
class Placed:
    """A block, with where its members lie in a class's numbers and its values among all."""

    block: Block
    entries: Array
    span: slice

    def of(self, by_value: Array) -> Array:
        """Its part of an array whose last axis runs over all values."""
        return by_value[..., self.span].reshape(*by_value.shape[:-1], *self.block.values.shape)


def _tables(leaves: Sequence[Family], rows: Table) -> tuple[list[Array], Array]:
    """Each column's values, and each cell's position among them; −1 if it is missing."""
    values, cells = [], np.empty(rows.values.shape[::-1], dtype=np.int32)
    for leaf, x, own in zip(leaves, rows.values.T, cells, strict=True):
        if levels := leaf.support[0].levels:
            values.append(np.array(levels.points))
            own[:] = levels.positions(x)
        else:
            values.append(np.unique(x[~np.isnan(x)]))
            own[:] = np.where(np.isnan(x), -1, values[-1].searchsorted(x))
    return values, cells


def _blocks(
    leaves: Sequence[Family],
    values: Sequence[Array],
    counts: Sequence[Array],
    starts: Mapping[int, Array],
) -> Iterator[Block]:
    """Columns go together if they are alike, and their tables are of about one length."""
    groups: dict[object, list[int]] = {}
    for axis, (leaf, own) in enumerate(zip(leaves, values, strict=True)):
        alike = len(own) if leaf.takes_labels else (leaf, len(own).bit_length())
        groups.setdefault(("alone", axis) if axis in starts else alike, []).append(axis)
    for axes in groups.values():
        leaf, size = leaves[axes[0]], max(len(values[axis]) for axis in axes)
        points, masses = np.empty((len(axes), size)), np.zeros((len(axes), size))
        for i, axis in enumerate(axes):
            points[i], held = values[axis][-1], slice(len(values[axis]))
            points[i, held], masses[i, held] = values[axis], counts[axis]
        if axes[0] in starts:
            yield Climbed(leaf, axes, points, masses, starts[axes[0]])
        else:
            yield (Labelled if leaf.takes_labels else Matched)(leaf, axes, points, masses)


def needs_start(leaf: Family) -> bool:
    """Whether its M-step has no closed form."""
    return not leaf.takes_labels and not (leaf.has_moments and is_polynomial(leaf))


class Tabulated(Steps):
    """EM for k classes in each of which the columns are independent, with these ``leaves``.

    For each class, a state holds its weight and then each column's member. ``starts`` has a member
    for each column that `needs_start`. The rows are this object's own, so `Steps` ignores its own.
    """

    def __init__(
        self, leaves: Sequence[Family], k: int, rows: Table, starts: Mapping[int, Array]
    ) -> None:
        self.leaves, self.k, self.rows, self.starts = leaves, k, rows, starts
        values, cells = _tables(leaves, rows)
        counts = [
            np.bincount(own + 1, rows.frequencies, len(x) + 1)[1:]
            for own, x in zip(cells, values, strict=True)
        ]
        #: Where each column's numbers begin in those of a class, after its weight; and their end.
        self.offsets = offsets = np.cumsum([1, *map(width_of, leaves)])
        self.placed, self.values = list[Placed](), 0
        self.width, firsts = int(offsets[-1]), np.empty((len(leaves), 1), dtype=np.int32)
        for block in _blocks(leaves, values, counts, starts):
            entries = offsets[block.axes, None] + np.arange(width_of(block.family))
            span = slice(self.values, self.values + block.values.size)
            firsts[block.axes, 0] = np.arange(span.start, span.stop, block.values.shape[1])
            self.placed.append(Placed(block, entries, span))
            self.values = span.stop
        #: For each row and column, the position of its value among all; −1 if it is missing.
        self.cells = np.where(cells < 0, -1, cells + firsts).T

    def on(self, rows: Table) -> "Tabulated":
        """The same model, with states of the same layout, on other rows."""
        return Tabulated(self.leaves, self.k, rows, self.starts)

    @cached_property
    def design(self) -> Any:
        """(rows, values): 1 where the row holds the value."""
        seen, shape = self.cells >= 0, (len(self.cells), self.values)
        if (
            self.values <= _DENSE_VALUES * len(self.leaves)
            and np.prod(shape) <= effort.TABLE_VALUES
        ):
            dense = np.zeros(shape)
            dense[seen.nonzero()[0], self.cells[seen]] = 1
            return dense
        from scipy.sparse import csr_array

        ends = np.append(0, seen.sum(axis=1).cumsum())
        return csr_array((np.ones(ends[-1]), self.cells[seen], ends), shape=shape)

    def by_row(self, by_value: Array, rows: Array | None = None) -> Array:
        """The sum, in each row, of a function of its values."""
        design = self.design if rows is None else self.design[rows]
        flat = by_value.reshape(-1, self.values) @ design.T
        return np.ascontiguousarray(flat).reshape(*by_value.shape[:-1], -1)

    def by_value(self, by_row: Array) -> Array:
        """The sum, for each value, over the rows that hold it."""
        flat = by_row.reshape(-1, len(self.cells)) @ self.design
        return np.ascontiguousarray(flat).reshape(*by_row.shape[:-1], -1)

    def joined(self, of_block: Callable[[Placed], Array]) -> Array:
        """A function of all values, from that of each block."""
        found = (of_block(placed) for placed in self.placed)
        return np.concatenate([own.reshape(*own.shape[:-2], -1) for own in found], axis=-1)

    def classes(self, states: Array) -> Array:
        """A view of the states, as (lanes, classes, numbers)."""
        return states.reshape(len(states), self.k, self.width)

    def _states(self, weights: Array, of_block: Callable[[Placed], Array]) -> Array:
        classes = np.empty((*weights.shape, self.width))
        classes[..., 0] = weights
        for placed in self.placed:
            classes[..., placed.entries] = of_block(placed)
        return classes.reshape(len(classes), -1)

    def terms_at(self, states: Array, rows: Array | None = None) -> Array:
        """log(weight · density) of each class, at the rows with these positions or at all."""
        own = self.classes(states)
        terms = self.by_row(self.joined(lambda p: p.block.logs(own[..., p.entries])), rows)
        terms += np.log(own[..., :1] + 1e-300)
        return terms

    def terms(self, states: Array) -> Callable[[Array], Array]:
        return lambda _: self.terms_at(states)

    def summary(self, rows: Array, masses: Array) -> Array:
        """Each class's mass on each value, and last in all."""
        return np.concatenate([self.by_value(masses), masses.sum(axis=-1, keepdims=True)], axis=-1)

    def maximised(self, summary: Array, softness: float = 0.0) -> Array:
        """With ``softness``, each class first takes that share of every count or label."""

        def fitted(placed: Placed) -> Array:
            return placed.block.fitted(placed.block.softened(placed.of(summary), softness), None)

        return self._states(_shares(summary[..., -1]), fitted)

    def improved(self, summary: Array, states: Array, softness: float = 0.0) -> Array:
        own = self.classes(states)

        def fitted(placed: Placed) -> Array:
            block, masses = placed.block, placed.of(summary)
            masses = block.softened(masses, softness) if softness else masses
            return block.fitted(masses, own[..., placed.entries])

        return self._states(_shares(summary[..., -1]), fitted)

    def repaired(self, leaps: Array, safe: Array) -> Array:
        far, near = self.classes(leaps), self.classes(safe)
        return self._states(
            _shares(np.fmax(far[..., 0], near[..., 0] / 10)),
            lambda p: p.block.repaired(far[..., p.entries], near[..., p.entries]),
        )

    def units(self, states: Array) -> Array:
        own = self.classes(states)
        return self._states(np.ones(own.shape[:2]), lambda p: p.block.units(own[..., p.entries]))

    def on_boundary(self, states: Array) -> Array:
        """With probabilities that expect no rows put at 0."""
        own, summary = self.classes(states), self.expected(states)[0]
        return self._states(
            own[..., 0], lambda p: p.block.on_boundary(own[..., p.entries], p.of(summary))
        )

    def posterior(self, state: Array) -> Array:
        """Each class's share of each row."""
        posterior(shares := self.terms_at(state[None]))
        return np.asarray(shares[0])

    def expected(self, states: Array, frequencies: Array | None = None) -> tuple[Array, Array]:
        """The E-step's summaries, and the log-likelihoods; with other ``frequencies``, if given."""
        frequencies = self.rows.frequencies if frequencies is None else frequencies
        size = max(1, 8 * BLOCK_VALUES // (self.k * max(len(self.rows), self.values)))
        summaries, values = [], []
        for start in range(0, len(states), size):
            masses = self.terms_at(states[start : start + size])
            values.append(posterior(masses, frequencies) @ frequencies)
            summaries.append(self.summary(self.rows.values, masses))
        return np.concatenate(summaries), np.concatenate(values)

    def step(self, states: Array, frequencies: Array | None = None) -> tuple[Array, Array]:
        """An `em.Step`."""
        summary, values = self.expected(states, frequencies)
        return self.improved(summary, states), values


def _shares(masses: Array) -> Array:
    return np.asarray(masses / masses.sum(axis=-1, keepdims=True))
