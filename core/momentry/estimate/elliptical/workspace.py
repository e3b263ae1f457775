"""The data of one call, as the elliptical engine takes them: the rows searched, and all of them."""

from functools import cached_property

import numpy as np

from momentry.data.samples.exact_rows import missing_cells_refused, rows_of
from momentry.data.samples.sample import SHOWN_ROWS, Sample
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.elliptical.layout import Layout
from momentry.estimate.elliptical.proposals import ROWS_PER_COLUMN
from momentry.estimate.elliptical.scene import Scene
from momentry.estimate.elliptical.standardisation import Reading, Scatter, needs_rows
from momentry.estimate.engine import Data, Kept
from momentry.estimate.units import thinned
from momentry.model.structures import Structure
from momentry.reading.table import Table, column_name
from momentry.wording import listed

#: A structure and a number of components.
Model = tuple[Structure, int]

#: Rows that are not whitened are searched in so many values, if the classes allow (clustering).
_SEARCH_VALUES = 120_000
#: Past this ratio of the columns' deviations, a structure that compares them would overflow.
_MOST_UNLIKE = 1e50


class Workspace:
    """The rows are ``whitened`` for a ``lone`` model of light tails that no linear map can break.

    Enough of them are searched for k components.
    """

    def __init__(self, layout: Layout, data: Data, k: int, lone: bool) -> None:
        structure, tails, dim = layout.structure, layout.tails, data.dim
        affine = lone and structure.linear and not (structure.aligned or tails)
        self._data, self._reading = data, Reading.of(data, products=affine)
        self.whitened = affine and not self._reading.scatter.incomplete
        if tails and self._reading.scatter.incomplete:
            raise missing_cells_refused(layout.family)
        if not len(self._reading.points) and not (self.whitened and k == 1):
            raise needs_rows()
        if lone:
            self._require_rows(structure, k)
        self.standard = standard = self._reading.standardised(self.whitened, robust=bool(tails))
        if self.whitened:
            self._size = max(effort.SEARCH_ROWS, effort.ROWS_PER_UNKNOWN * k * dim)
        else:
            self._size = max(
                min(effort.SEARCH_ROWS, _SEARCH_VALUES // dim),
                effort.COARSE_ROWS * k,
                effort.FEW_ROWS,
            )
        self._few = max(effort.FEW_ROWS, effort.ROWS_PER_UNKNOWN * k * dim)
        self.is_thinned = (
            standard.everything is not standard.rows or len(standard.rows) > self._size
        )
        #: Whether its tails are heavy, and the mixture of light ones would go through an anchor.
        self.has_guide = (
            bool(tails) and self.is_thinned and k > 1 and structure.linear and not structure.aligned
        )
        if self.has_guide:
            self._size = min(self._size, max(self._few, 2 * effort.COARSE_ROWS * k))
        sd = np.ones(dim) if self.whitened else standard.units.sd
        self.whole = Scene(
            kind=layout.kind,
            tails=tails,
            rows=standard.rows,
            data=standard.everything,
            count=standard.count,
            scales=sd / np.exp(np.log(sd).mean()),
            root=standard.units.root,
            gaps=standard.steps,
            incomplete=standard.scatter.incomplete,
            large=self.is_thinned,
        )

    @cached_property
    def searched(self) -> Scene:
        return (
            self.whole.on(thinned(self.whole.rows, self._size)) if self.is_thinned else self.whole
        )

    @property
    def table(self) -> Table | None:
        """The data as they were given, if they are all in memory."""
        return self._reading.points if self._reading.exact else None

    @property
    def few_rows(self) -> Table:
        """Enough for a search that only supports another."""
        return thinned(self.whole.rows, self._few)

    @cached_property
    def kept(self) -> Kept:
        data, reading = self._data, self._reading
        sample = data if isinstance(data, Sample) and data.points is not None else None
        if (
            not isinstance(data, Sample)
            and reading.exact
            and reading.points.values.size <= effort.KEPT_VALUES
        ):
            sample = rows_of(_copied(reading.points, data.columns))
        return Kept(
            n=data.count if isinstance(data, Sample) else reading.scatter.count,
            sample=sample,
            shown=_copied(thinned(reading.points, SHOWN_ROWS)) if len(reading.points) else None,
            columns=data.columns,
            notes=tuple(data.notes),
            fractional=reading.fractional,
            is_survey=reading.points.powers is not None,
        )

    def has_units_for(self, structure: Structure) -> bool:
        sd = self.standard.units.sd
        return structure.unit_free or bool(sd.max() / _MOST_UNLIKE < sd.min())

    def require_enough(self, structure: Structure, k: int) -> None:
        """Raise a `DataError` unless these rows can carry that model."""
        self._require_rows(structure, k)
        if not (structure.aligned or self.whitened) and self._singular:
            raise self._singular
        if not self.has_units_for(structure):
            raise DataError(
                f"the structure {structure.code} compares the columns, whose standard deviations "
                f"differ by a factor of over {_MOST_UNLIKE:g}. Standardise them"
            )

    def require_independent_columns(self) -> None:
        """Raise a `DataError` if the rows outnumber the columns, and yet these are collinear."""
        is_enough = self._reading.scatter.rows > self._data.dim
        if is_enough and not self.whole.incomplete and self._singular:
            raise self._singular

    def _require_rows(self, structure: Structure, k: int) -> None:
        """Repeated rows fill a class, but only distinct ones span its covariance."""
        scatter, dim = self._reading.scatter, self._data.dim
        needs = (
            (np.ceil(k * structure.fewest_rows(dim) / 2), max(scatter.rows, scatter.count)),
            (k + (1 if structure.aligned else dim), scatter.rows),
        )
        for least, given in needs:
            if given < least:
                names = [column_name(self._data.columns, axis) for axis in range(min(dim, 12))]
                raise DataError(
                    f"too few rows: {k} component{'s' * (k > 1)} of the structure {structure.code} "
                    f"in the {dim} columns {listed(names + ['more'] * (dim > 12))} need at least "
                    f"{least:.0f}, and the data have {given:.0f}"
                )

    @cached_property
    def _singular(self) -> DataError | None:
        """Why no covariance matrix can be fitted, if none can."""
        rows, columns = self.searched.tame_rows, self._data.columns
        if self.whole.incomplete:
            seen = np.isfinite(self.whole.rows.values).astype(np.float32)
            if len(apart := np.argwhere(seen.T @ seen == 0)):
                names = (column_name(columns, i) for i in apart[0])
                return DataError(
                    f"no row has both the columns {' and '.join(names)}, so nothing "
                    "tells their covariance. Leave one out, or use a diagonal structure"
                )
            complete = rows.taking(np.isnan(rows.values).sum(axis=1) == 0)
            enough = len(complete) > ROWS_PER_COLUMN * rows.dim
            varied = enough and np.ptp(complete.values, axis=0).all()
            rows = complete if varied else Table(np.nan_to_num(rows.values))
        try:
            (scatter := Scatter.of(rows, products=True)).require_spread(columns)
            scatter.correlation_root(columns)
        except DataError as error:
            return error
        return None


def _copied(rows: Table, columns: tuple[str, ...] = ()) -> Table:
    """So that a fit has no hold on the caller's data."""
    rows = rows.absolute()
    weights = None if rows.weights is None else rows.weights.copy()
    return Table(rows.values.copy(), weights, columns, powers=rows.powers)
