"""Rows of labels or of several columns, with the covariates on which a mixture's weights depend."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from momentry.data.samples.exact_rows import Rows, missing_cells_refused, rows_of, shown_rows
from momentry.data.samples.linked_rows import Covariates
from momentry.data.samples.masked_rows import MaskedRows
from momentry.data.samples.observations import merged
from momentry.data.samples.sample import Sample, Scorer, has_fractions
from momentry.model.density.density import Density
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.leaves import all_leaves
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class RowsWithCovariates(Sample):
    """A record is one of the ``inner`` sample, and then the row's ``own`` covariates."""

    needs: ClassVar[str | None] = "logpdf"
    has_values: ClassVar[bool] = False

    points: Table
    inner: Rows | MaskedRows
    own: Array
    condition: Covariates

    @staticmethod
    def of(
        rows: Table, own: Array, condition: Covariates, notes: tuple[str, ...]
    ) -> "RowsWithCovariates":
        """From rows as they were read, in which nan is a missing cell."""
        return RowsWithCovariates(
            count=rows.count,
            points=rows,
            inner=rows_of(rows),
            own=own,
            condition=condition,
            columns=rows.columns,
            notes=notes,
            fractional=has_fractions(rows),
        )

    def _with(self, inner: Rows | MaskedRows, own: Array) -> "RowsWithCovariates":
        return replace(self, count=inner.count, points=inner.points, inner=inner, own=own)

    def pinned(self, family: Family) -> tuple[Family, Sample]:
        """A family that depends on none of the covariates gets the rows alone."""
        family = self.condition.bound(family, self.own, self.points.frequencies)[0]
        return family, self if family is not family.unlinked else replace(
            self.inner, notes=self.notes
        )

    def under(self, family: Family) -> "RowsWithCovariates":
        if isinstance(self.inner, MaskedRows):
            return self
        family, rows = family.unlinked, self.points
        if self.incomplete and any(leaves.family.dim > 1 for leaves in all_leaves(family)):
            raise missing_cells_refused(family)
        rows.require_within(family.support, family.brief, self.incomplete)
        # nan differs from itself, and no value is infinite.
        both = merged(
            rows.with_values(
                np.nan_to_num(np.hstack([rows.values, self.own]), nan=np.inf, posinf=np.inf)
            )
        )[0]
        values, own = np.split(np.where(np.isinf(both.values), np.nan, both.values), [rows.dim], 1)
        rows = both.with_values(values, rows.columns)
        return self._with(MaskedRows.of(rows) if self.incomplete else rows_of(rows), own)

    @property
    def incomplete(self) -> bool:
        return self.inner.incomplete or isinstance(self.inner, MaskedRows)

    @property
    def pointwise(self) -> bool:
        return True

    @cached_property
    def records(self) -> Table:
        return self.points.with_values(np.hstack([self.inner.records.values, self.own]))

    def scorer(self, density: Density, columns: Array, records: Array) -> Scorer:
        plain = partial(self.inner.scorer, columns=columns, records=records)
        return self.condition.scorers(plain, self.covariates_in(records), self.formula)(density)

    def with_density(self, family: Family) -> Array:
        return self.inner.with_density(family)

    @property
    def covariates(self) -> Covariates:
        return self.condition

    def covariates_in(self, records: Array) -> Array:
        return records[..., -self.condition.width :]

    def with_covariates(self, covariates: Covariates) -> "RowsWithCovariates":
        return replace(self, condition=covariates)

    @property
    def _with_gaps(self) -> Table:
        seen = self.inner.seen if isinstance(self.inner, MaskedRows) else True
        return Table(np.where(seen, self.points.values, np.nan), self.points.frequencies)

    def without_covariates(self, family: Family) -> Sample:
        rows = self._with_gaps
        return rows_of(rows if self.incomplete else rows.distinct())

    def in_units(self, origin: Array, unit: Array, weight: float) -> "RowsWithCovariates":
        return self._with(self.inner.in_units(origin, unit, weight), self.own)

    def reweighted(self, frequencies: Array) -> "RowsWithCovariates":
        return self._with(self.inner.reweighted(frequencies), self.own[frequencies > 0])

    def shown(self) -> Table:
        return shown_rows(self._with_gaps)

    def redrawn(
        self, member: Distribution, rows: Array, rng: np.random.Generator
    ) -> "RowsWithCovariates":
        """New values from a member, with the covariates of the records at these positions."""
        member, count = self.condition.member(member, self.own[rows]), len(rows)
        components = member.family.components
        weights = np.array([c.weight(member.params) + np.zeros(count) for c in components])
        classes = (weights.cumsum(axis=0)[:-1] < rng.random(count)).sum(axis=0)
        values = np.empty((count, self.dim))
        for c, part in enumerate(component.part for component in components):
            draws = part.family.sample(rng, int((classes == c).sum()), part.values(member.params))
            values[classes == c] = np.reshape(draws, (-1, self.dim))
        return replace(self._with(rows_of(Table(values)), self.own[rows]), fractional=False)
