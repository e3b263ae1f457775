"""Rows with missing cells, for the general likelihood of a family of one-column factors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from momentry.data.samples.exact_rows import ROWS_PER_CELL, subsample
from momentry.data.samples.sample import Sample, Scorer, has_fractions
from momentry.model.density.density import Density
from momentry.model.family import Family
from momentry.model.numeric_formulas import Derivatives
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class MaskedRows(Sample):
    """In ``points`` each gap holds a value from its column, which serves only for starts.

    A record is a point, and then 1 for each of its cells that was ``seen``.
    """

    needs: ClassVar[str | None] = "logpdf"
    has_values: ClassVar[bool] = False

    points: Table
    seen: Array

    @staticmethod
    def of(rows: Table) -> "MaskedRows":
        """From rows with nan for a missing cell, and some value in each column."""
        values, rng = rows.values.copy(), np.random.default_rng(0)
        seen = ~np.isnan(values)
        for x, own in zip(values.T, seen.T, strict=True):
            x[~own] = rng.choice(x[own], int((~own).sum()))
        return MaskedRows(
            count=rows.count,
            points=rows.with_values(values),
            seen=seen,
            columns=rows.columns,
            fractional=has_fractions(rows),
        )

    @cached_property
    def records(self) -> Table:
        return self.points.with_values(np.hstack([self.points.values, self.seen]))

    @property
    def pointwise(self) -> bool:
        return True

    def scorer(self, density: Density, columns: Array, records: Array) -> Scorer:
        x, seen = records.T[columns[:, 0]], records.T[self.dim + columns[:, 0]] > 0

        def logs(values: Values) -> Array:
            return np.where(seen, density.log_density(x, False, values), 0.0)

        def derivatives(values: Values) -> Derivatives | None:
            if (own := density.family.derivatives(x, values)) is None:
                return None
            slopes = [slope * seen for slope in own.slopes]
            return Derivatives(
                np.where(seen, own.value, 0), slopes, lambda w: own.curvature(w * seen)
            )

        return Scorer(logs, None, derivatives)

    def with_density(self, family: Family) -> Array:
        return np.asarray(
            self.points.frequencies @ self.seen * [s.has_density for s in family.support]
        )

    def _with(self, records: Table) -> "MaskedRows":
        points = Table(records.values[:, : self.dim], records.frequencies)
        return replace(
            self, count=points.count, points=points, seen=records.values[:, self.dim :] > 0
        )

    def in_units(self, origin: Array, unit: Array, weight: float) -> "MaskedRows":
        points = self.points.with_values((self.points.values - origin) / unit).per(weight)
        return replace(self, count=points.count, points=points)

    def reweighted(self, frequencies: Array) -> "MaskedRows":
        return self._with(replace(self.records, weights=frequencies).taking(frequencies > 0))

    def coarsened(self, cells: int, family: Family) -> "MaskedRows":
        some = subsample(self.records, ROWS_PER_CELL * cells)
        return self if some is self.records else replace(self._with(some), exact=False)

    def smoothed(self, cells: int, family: Family) -> "MaskedRows":
        return self.coarsened(cells, family)
