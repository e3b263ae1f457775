"""The likelihoods of many samples of one column, each in lanes of its own."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.estimate.effort import BLOCK_VALUES
from momentry.estimate.general.likelihood import Blocks, Likelihood, divided
from momentry.estimate.general.local_terms import layout_of
from momentry.model.coordinates import Coordinates
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Expansion
from momentry.reading.ragged import Ragged
from momentry.reading.table import Table


class StackedLikelihood(Likelihood):
    """Records of one ``kind``, of shape (samples, records, columns), with no divisor.

    The ``lanes`` of `terms` and `expansion` say to which sample each member belongs.
    """

    def __init__(
        self,
        coordinates: Coordinates,
        kind: Sample,
        stack: Array,
        frequencies: Array,
        stretch: float = 1.0,
        corners: Array | None = None,
    ) -> None:
        self._stack, self.frequencies = stack, frequencies
        super().__init__(coordinates, kind, frequencies, corners, stretch, Table(stack[0]))

    @cached_property
    def _divisor(self) -> None:
        return None

    def _blocks_for(self, lanes: Array | None) -> Blocks:
        assert lanes is not None
        spans = (slice(i, i + self._size) for i in range(0, len(self.records), self._size))
        return [(span, self._terms_on(self._stack[lanes, None, None, span])) for span in spans]

    def value(self, z: Array) -> Array:
        """With one member for each sample; nan for one that is not valid."""
        return np.asarray(np.vecdot(self.log_densities(z, np.arange(len(z))), self.frequencies))


class RaggedLikelihood:
    """For samples of any lengths. Each call says to which group each member belongs."""

    def __init__(
        self,
        coordinates: Coordinates,
        kind: Sample,
        records: Ragged,
        divisor: Ragged | None = None,
        stretch: float = 1.0,
        corners: Array | None = None,
    ) -> None:
        self.coordinates, self._kind, self._records = coordinates, kind, records
        self._stretch, self._width = stretch, len(layout_of(coordinates.family).entries)
        self._corners = corners
        self._divisor = divisor and RaggedLikelihood(coordinates, kind, divisor, None, stretch)

    @staticmethod
    def of_equal_parts(
        coordinates: Coordinates, kind: Sample, rows: int, corners: Array | None = None
    ) -> "RaggedLikelihood":
        """For samples of so many rows each, which lie end to end as the records of one."""
        values, divisor = kind.records.values, None
        records = Ragged(values, np.ones(len(values)), np.arange(0, len(values) + 1, rows))
        if kind.divisor is not None:
            windows, places = kind.divisor
            divisor = records.with_values(windows.records.values[places])
        return RaggedLikelihood(coordinates, kind, records, divisor, corners=corners)

    def stacks(self, groups: Array) -> Iterator[tuple[Array, StackedLikelihood]]:
        """Positions in ``groups``, batch by batch, with a likelihood that has a sample for each."""
        for batch in self._records.batches(groups, BLOCK_VALUES // self._width):
            padded = self._records.padded(groups[batch])
            yield (
                batch,
                StackedLikelihood(
                    self.coordinates, self._kind, *padded, self._stretch, self._corners
                ),
            )

    def value(self, z: Array, groups: Array) -> Array:
        """−inf where a member is not valid, or some record is impossible."""
        total = np.empty(len(z))
        for batch, stack in self.stacks(groups):
            total[batch] = stack.value(z[batch])
        total -= self._divisor.value(z, groups) if self._divisor else 0
        return np.where(np.isfinite(total), total, -np.inf)

    def of_group(self, group: int) -> Callable[[Array], Array]:
        """`value`, for members that all belong to one group."""
        if self._divisor is None:
            own = self._records.table(group)
            return Likelihood(self.coordinates, self._kind, records=own).value
        return lambda z: self.value(z, np.full(len(z), group))

    def expansion(self, z: Array, groups: Array) -> Expansion:
        matrices = np.empty((2, *z.shape, z.shape[1]))
        found = Expansion(np.empty(len(z)), np.empty(z.shape), *matrices)
        for batch, stack in self.stacks(groups):
            own = stack.expansion(z[batch], np.arange(len(batch)))
            for whole, part in zip(found, own, strict=True):
                whole[batch] = part
        return divided(found, self._divisor.expansion(z, groups)) if self._divisor else found
