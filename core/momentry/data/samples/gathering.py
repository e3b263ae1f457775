"""From a source and the circumstances of its rows to a `Sample`, in one pass."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import add
from typing import TYPE_CHECKING, Any

import numpy as np

from momentry.conversion.typed_cells import is_one_number
from momentry.data.samples.bins import Bins
from momentry.data.samples.covariate_columns import covariates_of, recoded
from momentry.data.samples.linked_rows import Covariates
from momentry.data.samples.long_rows import HELD_VALUES, Gathered, LongRows
from momentry.data.samples.observations import Observations, merged
from momentry.data.samples.observed import Observed
from momentry.data.samples.row_checks import covariate_table, off_the_grid
from momentry.data.samples.rows_with_covariates import RowsWithCovariates
from momentry.data.samples.sample import Sample, has_fractions
from momentry.errors import DataError
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Mapped, Source, in_hand
from momentry.reading.surveys import survey_table
from momentry.reading.table import Table, joined
from momentry.wording import amount

if TYPE_CHECKING:
    from momentry.data.samples.circumstances import Circumstances

#: From a block of a source to the same rows, with the columns of `Observations`.
Build = Callable[[Table], Table]


def gathered(
    how: "Circumstances", source: Source, build: Build, ends: int, bins: Bins | None, long: bool
) -> Sample:
    """`Observed` rows; or, if they may be ``long`` and are too many to hold, `LongRows`."""
    may_pass = long and source.table is None and source.rereadable and not how.is_survey
    grouped = bins is not None or how.rounded is not None
    exposures = None if how.exposure is None else 3 + len(how.varying)
    gather = partial(_block, build, grouped, exposures, HELD_VALUES if may_pass else math.inf)
    found = source.reduce(gather, add)
    table, notes = joined(found.blocks), list(source.notes)
    count, censored, unexposed, fractions = found.totals.tolist()
    if not len(table):
        raise DataError("every exposure is 0")
    if unexposed:
        notes.append(f"Rows with an exposure of 0 say nothing, and {unexposed:,.0f} were left out.")
    conditions, settled = how.conditions, partial(_exposed, exposures)
    if names := list(how.wanted.columns):
        first = 3 + sum(condition.width for condition in conditions)
        columns = slice(first, first + len(names))
        covariates = covariates_of(names, table, columns)
        conditions += (Covariates(covariates, how.wanted.links),)
        table = recoded(covariates, columns, table)
        settled = partial(_in_turn, settled, partial(recoded, covariates, columns))
    table = Table(table.values, table.weights)
    if how.is_survey:
        table, censored = survey_table(table), _censored(table, grouped).sum()
    if is_one_number(how.rounded) and how.rounded > 0 and ends == 1 and found.is_whole:
        notes += off_the_grid(table, float(how.rounded))
    given = Observations(
        table=merged(table)[0],
        conditions=conditions,
        truncated=how.is_truncated,
        grouped=grouped,
        bins=None if how.arguments else bins,
        remarks=tuple(_remarks(how, censored)),
    )
    rows = Observed.of(given, source.columns[:ends], tuple(notes))
    if found.is_whole:
        return rows
    return LongRows(
        count=count,
        part=rows,
        whole=Mapped(source, partial(_in_turn, build, settled), (), table.dim),
        held=partial(gathered, how, source, build, ends, bins, False),
        columns=rows.columns,
        notes=rows.notes,
        fractional=fractions > 0,
    )


def _in_turn(first: Build, second: Build, table: Table) -> Table:
    return second(first(table))


def _exposed(column: int | None, rows: Table) -> Table:
    """Without the rows of no exposure, which say nothing."""
    if column is None or (kept := rows.values[:, column] > 0).all():
        return rows
    return rows.taking(kept)


def _censored(rows: Table, grouped: bool) -> Array:
    low, high = rows.values.T[:2]
    return np.asarray(np.isinf(low) | np.isinf(high) if grouped else low < high)


def _block(
    build: Build, grouped: bool, exposures: int | None, room: float, block: Table
) -> Gathered:
    rows = _exposed(exposures, build(block))
    censored = rows.frequencies @ _censored(rows, grouped)
    return Gathered(
        [rows], np.array([rows.count, censored, len(block) - len(rows), has_fractions(rows)]), room
    )


def _remarks(how: "Circumstances", censored: float) -> Iterator[str]:
    if censored:
        yield f"{amount(float(censored))} of them censored"
    if how.rounded is not None:
        yield f"rounded to {how.rounded:g}" if is_one_number(how.rounded) else "rounded"
    if how.is_truncated:
        yield "truncated"
    yield from (condition.described for condition in how.conditions)


def rows_with_covariates(how: "Circumstances", source: Source, data: Any) -> RowsWithCovariates:
    """Rows of labels or of several columns, which are held in memory."""
    arrays, source = how.arrays(source, data), in_hand(source)
    assert source.table is not None
    table, dim = source.table.as_floats(), source.dim - len(how.columns)
    own = covariate_table(how.arguments, arrays, table, dim)
    covariates = covariates_of(list(how.wanted.columns), own, slice(None))
    rows = table.project(slice(dim))
    rows.require_finite(incomplete=how.missing is not None)
    rows = replace(rows, columns=source.columns[:dim], labels=rows.labels * any(rows.labels))
    values, condition = (
        recoded(covariates, slice(None), own).values,
        Covariates(covariates, how.wanted.links),
    )
    return RowsWithCovariates.of(rows, values, condition, tuple(source.notes))
