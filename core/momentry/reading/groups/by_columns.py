"""From an array, a frame or a file to groups that are its columns."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from momentry.conversion.frames import is_frame
from momentry.conversion.typed_cells import aligned, cells_of
from momentry.errors import DataError
from momentry.reading.arrays import as_table
from momentry.reading.columns import Request
from momentry.reading.gaps import Gaps
from momentry.reading.groups.matrices import HIGH, REMAINDERS, Matrix, ShelvedMatrix
from momentry.reading.opening import is_dask
from momentry.reading.source import Source
from momentry.reading.surveys import survey_table
from momentry.reading.table import Table, joined, remainders_of


def is_sparse(data: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def columns_of_source(source: Source, extras: int) -> Matrix:
    """Each column is a group, but for the last ``extras``, which say how the rows were observed."""
    count = source.dim - extras
    if (table := source.table) is not None:
        matrices: list[Any] = [table.values[:, :count], remainders_of(table)[:, :count]]
    else:
        matrices, parts = [ShelvedMatrix(), ShelvedMatrix()], list[Table]()

        def shelve(block: Table) -> None:
            for matrix, own in zip(matrices, (block.values, remainders_of(block)), strict=True):
                matrix.append(own[:, :count])
            parts.append(Table(block.values[:, count:].copy(), block.weights))

        source.reduce(shelve, lambda *_: None)
        table = joined(parts)
    shared = Table(table.values[:, table.dim - extras :], table.weights)
    labels = list(source.columns[:count]) or range(count)
    found = Matrix(matrices[0], labels, shared, {REMAINDERS: matrices[1]})
    found.notes = list(source.notes)
    return found


def columns_of(data: Any, high: Any, arrays: Mapping[str, Any], request: Request) -> Matrix:
    """``high`` has the high ends of intervals; ``arrays`` are further columns that it may name."""
    matrix, remainders, labels, named, notes = _matrix(data, request, arrays)
    # The row sums of a sparse matrix come as a matrix of one column.
    tall = [name for name, own in named.items() if np.shape(own) == (matrix.shape[0], 1)]
    named |= {name: np.asarray(named[name])[:, 0] for name in tall}
    cells = {j: named[n] for j, n in enumerate(request.extras) if np.ndim(named[n]) == 2}
    if high is not None:
        cells[HIGH] = high if np.ndim(high) == 2 else np.broadcast_to(high, matrix.shape)
    if cells and is_sparse(matrix):
        raise DataError("with a sparse matrix, every other argument has one value for each row")
    if any(np.shape(own) != matrix.shape for own in cells.values()):
        raise DataError(f"a matrix that goes with the data must have their shape, {matrix.shape}")
    cells = {j: own if is_dask(own) else _exact(own) for j, own in cells.items()}
    cells |= {} if remainders is None else {REMAINDERS: remainders}
    flat = {
        name: np.zeros(matrix.shape[0]) if np.ndim(own) == 2 else own for name, own in named.items()
    }
    if isinstance(request.weights, str) and np.ndim(named[request.weights]) == 2:
        raise DataError("there must be one weight for each row, and not a matrix of them")
    shared, gaps = _shared(flat, matrix.shape[0], request)
    if is_dask(matrix):
        from momentry.reading.groups.scattered import ScatteredMatrix
    found = (ScatteredMatrix if is_dask(matrix) else Matrix)(matrix, labels, shared, cells)
    found.notes = notes + gaps
    return found


def _matrix(
    data: Any, request: Request, arrays: Mapping[str, Any]
) -> tuple[Any, Any, Sequence[Any], dict[str, Any], list[str]]:
    """Values, any remainders, each column's label, the columns that arguments name, and notes."""
    named = {name: aligned(own, data, name) for name, own in arrays.items()}
    wanted = [name for name in (*request.extras, request.weights) if isinstance(name, str)]
    wanted = [name for name in wanted if name not in arrays]
    if is_sparse(data) or not is_frame(data):
        if wanted or request.columns:
            raise DataError("columns can be named only in a data frame or a file")
        matrix, remainders, notes = _numbers(data)
        return matrix, remainders, range(matrix.shape[1]), named, notes
    open_ends = [name for name in wanted if name in request.open_ends]
    inner = Request(request.columns, False, None, wanted, open_ends, in_groups=True)
    if is_dask(data):
        from momentry.reading.groups.scattered import as_matrices

        table, notes, values, remainders = as_matrices(data, inner)
    else:
        table, notes = as_table(data, None, inner)
        values, remainders = table.values, table.remainders
    count = table.dim - len(wanted)
    keys = {
        str(key): key for key in getattr(data, "columns", data if isinstance(data, Mapping) else ())
    }
    labels = [keys.get(name, name) for name in table.columns[:count]]
    named |= {name: values[:, count + j] for j, name in enumerate(wanted)}
    remainders = None if remainders is None else remainders[:, :count]
    return values[:, :count], remainders, labels, named, notes


def _numbers(data: Any) -> tuple[Any, Any, list[str]]:
    """A matrix as it is, if it holds numbers, and a sparse one by columns; remainders; notes."""
    remainders, notes = None, list[str]()
    numeric = type(data) in (np.ndarray, np.memmap) and data.dtype.kind in "biuf"
    if not (numeric or is_sparse(data) or is_dask(data)):
        table, notes = as_table(data, None, Request(weights=False, in_groups=True))
        data, remainders = table.values, table.remainders
    if data.ndim != 2 or data.dtype.kind not in "biufm":
        raise DataError(
            "the data must be a matrix of real numbers with a column for each group, or come with "
            f"by=; got the shape {data.shape} of {data.dtype}"
        )
    if is_dask(data) and np.isnan(data.size):
        data = data.copy().compute_chunk_sizes()
    if not all(data.shape):
        raise DataError("the data are empty")
    data = sys.modules["scipy.sparse"].csc_array(data) if is_sparse(data) else data
    return data, remainders, notes


def _exact(matrix: Any) -> Any:
    (table := as_table(matrix, None, Request(weights=False))[0]).require_exact()
    return table.as_floats().values


def _shared(named: Mapping[str, Any], rows: int, request: Request) -> tuple[Table, list[str]]:
    """The extra columns and the weights, without the rows that do not count; and notes."""
    columns = {"row": np.zeros(rows)} | {name: cells_of(own) for name, own in named.items()}
    for name in (name for name, own in columns.items() if own.shape != (rows,)):
        raise DataError(f"{name} must have one value for each of the {rows:,} rows")
    gaps = Gaps()
    table, notes = as_table(columns, None, replace(request, columns=["row"], in_groups=True), gaps)
    if not len(table):
        raise DataError(" ".join(gaps.notes()) or "every weight is 0")
    rows_kept = table.rows if len(table) < rows else None
    shared = Table(table.values[:, 1:], table.weights, rows=rows_kept)
    return survey_table(shared) if request.survey and len(shared) else shared, notes + gaps.notes()
