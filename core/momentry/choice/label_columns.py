"""Families that take labels, and data that hold them, brought to the same numbers."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from momentry import limits
from momentry.conversion.typed_cells import distinct_cells
from momentry.data.samples.rows_with_covariates import RowsWithCovariates
from momentry.errors import DataError
from momentry.estimate.engine import Data
from momentry.estimate.fitter import in_dimension
from momentry.model.family import Family
from momentry.model.labels import Labels, Levels
from momentry.reading.labelled import ADVICE, coded, too_many_labels
from momentry.reading.recoding import as_points
from momentry.reading.source import Source, in_hand, in_memory
from momentry.reading.suspect_labels import ENOUGH_ROWS, suspect_labels
from momentry.reading.table import Table, column_name, empty_column


def label_columns(families: Sequence[Family]) -> tuple[bool, ...]:
    """Which columns are to be read as labels, as `Request.labels` says it."""
    marks = (tuple(s.levels is not None for s in family.support) for family in families)
    return next(filter(any, marks), ())


def levels_from_data(families: Sequence[Family], data: Data) -> tuple[list[Family], Data]:
    """The families with the levels that they left to the data, and the data in their numbers."""
    if isinstance(data, RowsWithCovariates):
        found, source = levels_from_data(families, in_memory(data.points, data.notes))
        assert isinstance(source, Source) and source.table is not None
        return found, RowsWithCovariates.of(
            source.table, data.own, data.condition, tuple(source.notes)
        )
    own = [support.levels for family in families for support in family.support]
    unsettled = Levels() in own
    if not isinstance(data, Source):
        if unsettled:
            raise DataError(
                "labels are taken from the rows themselves, each seen exactly; give those, or "
                "give levels="
            )
        return list(families), data
    if not any(own) or not (unsettled or data.table is None or data.table.labels):
        return list(families), data
    source = in_hand(data)
    table = source.table
    assert table is not None
    found = []
    for family in (in_dimension(family, data.dim) for family in families):
        levels = [
            Levels(_labels(table, axis)) if support.levels == Levels() else support.levels
            for axis, support in enumerate(family.support)
        ]
        found.append(family.with_levels(levels))
    columns = zip(*(family.support for family in found), strict=True)
    common = [_common([s.levels for s in own], table, axis) for axis, own in enumerate(columns)]
    notes = suspect_labels(table) if unsettled else []
    return found, in_hand(source, partial(as_points, common), notes)


def _labels(table: Table, axis: int) -> Labels:
    """Those that the rows hold."""
    name, column = column_name(table.columns, axis), table.absolute().values[:, axis]
    if table.labels and (labels := table.labels[axis]) is not None:
        labels = tuple(labels[int(i)] for i in np.unique(column[~np.isnan(column)]))
    else:
        labels = coded(*distinct_cells(column), name)[0]
    if not labels:
        raise empty_column(table.columns, axis)
    if len(labels) > limits.LEVELS:
        raise too_many_labels(name)
    seen = table.frequencies[~np.isnan(column)]
    if table.dim > 1 and len(labels) == len(seen) == seen.sum() >= ENOUGH_ROWS:
        raise DataError(
            f"no value comes twice in the column {name}, so it holds no labels. {ADVICE}"
        )
    return labels


def _common(levels: Sequence[Levels | None], table: Table, axis: int) -> Levels | None:
    """Several families can share a column of text only if they number its labels alike."""
    if len(set(levels)) > 1 and any(own and own.has_text for own in levels):
        raise DataError(
            f"the column {column_name(table.columns, axis)} holds text, so every candidate must "
            "take it as labels, and with the same levels"
        )
    return next(filter(None, levels), None)
