"""Sequences, arrays, and data frames, as tables."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from momentry.conversion import spelling
from momentry.conversion.frames import bare_columns, index_columns, is_frame, name_of
from momentry.conversion.typed_cells import aligned, cells_of, distinct_cells, numbers_of
from momentry.errors import DataError
from momentry.numeric.ndarrays import Array
from momentry.reading.assembly import Assembler
from momentry.reading.columns import DURATIONS, INDEX, SIGNS, Request, choose
from momentry.reading.gaps import Gaps
from momentry.reading.layout.rows import HEAD_ROWS, mostly
from momentry.reading.table import Table
from momentry.reading.tallies import refuse_tally


def as_table(
    data: Any, weights: Any = None, request: Request | None = None, gaps: Gaps | None = None
) -> tuple[Table, list[str]]:
    """The table, and notes on how it was read. ``weights`` is a sequence of frequencies.

    A caller with several chunks counts the rows that are left out in its own ``gaps``.
    """
    request, notes, tags = request or Request(), list[str](), []
    weights = aligned(weights, data, "the weights", notes)
    assembler = Assembler((), request, notes, gaps or Gaps())
    if is_frame(data):
        names, native = bare_columns(data)
        if len({len(column) if hasattr(column, "__len__") else -1 for column in native}) > 1:
            raise DataError("the columns do not all have the same length")
        head, reserves = heads_of(native)
        reserves |= dict.fromkeys(index_columns(data, names), INDEX)
        unweighted = request if weights is None else replace(request, weights=False)
        choice = choose(names, head, unweighted, reserves)
        notes += choice.notes
        assembler.names, assembler.open_axes = choice.names, choice.open_axes
        assembler.factor_axes = choice.factor_axes
        columns, tags = [native[i] for i in choice.columns], [native[i] for i in choice.tags]
        weights = weights if choice.weights is None else native[choice.weights]
    elif request.names:
        raise DataError("columns can be named only in a data frame or a file")
    else:
        if weights is None and request.weights is None:
            refuse_tally(data, any(request.labels))
        if isinstance(data, Mapping) and weights is None:
            data, weights = list(data), list(data.values())
        if (cells := cells_of(data)).ndim not in (1, 2):
            raise DataError(f"the data must be a column or a table, got the shape {cells.shape}")
        if not cells.size:
            return Table(np.empty((0, max([1, *cells.shape[1:]])))), notes
        apart = request.labels or cells.dtype.kind == "O"
        columns = (
            list(cells.T) if apart and cells.ndim == 2 else [data if request.labels else cells]
        )
        if name := name_of(data):
            assembler.names = (name,)
    if weights is not None:
        if (weights := cells_of(weights)).ndim != 1:
            raise DataError(f"there must be one weight for each row, got the shape {weights.shape}")
        if len(weights) != len(columns[0]):
            raise DataError(f"there are {len(weights):,} weights for {len(columns[0]):,} rows")
    table = assembler.table(columns, weights, tags)
    return table, notes + ([] if gaps else assembler.gaps.notes())


def heads_of(columns: list[Any]) -> tuple[list[Array | None], dict[int, str]]:
    """The ``head`` and the ``reserves`` that `choose` takes, of columns that have types."""
    found = list(map(_head, columns))
    return [own for own, _ in found], {i: kind for i, (_, kind) in enumerate(found) if kind}


def _head(column: Any) -> tuple[Array | None, str]:
    with contextlib.suppress(DataError, TypeError):
        rows = getattr(column, "iloc", column)
        head = cells_of(rows[:HEAD_ROWS] if len(column) > HEAD_ROWS else column)
        if head.dtype.kind == "O":
            # Objects have no one type, so the first that are there must show what they are.
            cells = _present(head) or _present(column)[:HEAD_ROWS]
            texts = [cell.strip() for cell in cells if isinstance(cell, str)]
            is_text = len(texts) == len(cells)
            if is_text and not (mostly(texts, spelling.is_value) or spelling.are_numbers(texts)):
                return None, SIGNS if spelling.are_signs(texts) else ""
            if any(map(spelling.is_band, texts)) or (
                is_text and not any(map(spelling.is_limit, distinct_cells(column)[0]))
            ):
                return None, "numbers as text"
            head = cells_of([cell for cell in cells if not isinstance(cell, str)])
        values, _, are_durations = numbers_of(head)
        if values.ndim == 1:
            return (None, DURATIONS) if are_durations else (values[~np.isnan(values)], "")
    return None, ""


def _present(column: Any) -> list[Any]:
    cells, places = distinct_cells(column)
    return [cells[i] for i in places.tolist() if cells[i] is not None]
