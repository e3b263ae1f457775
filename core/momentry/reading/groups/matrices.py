"""Groups that are the columns of a matrix: dense, sparse, or set aside on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from momentry.conversion.typed_cells import has_large_integers, numbers_of
from momentry.numeric.ndarrays import Array
from momentry.reading.groups.blocks import Block, Columns
from momentry.reading.groups.collection import LocalGroups, cuts
from momentry.reading.groups.shelf import Shelf
from momentry.reading.table import Table

#: A block has about so many values; more if they are integers, which are only counted; and fewer
#: if each comes with its row, as in a sparse matrix.
_DENSE_VALUES, _INTEGER_VALUES, _LISTED_VALUES = 1 << 22, 1 << 24, 1 << 21
#: Among the further matrices of `block_of`: the high ends of intervals, and `Table.remainders`.
HIGH, REMAINDERS = -1, -2


class ShelvedMatrix:
    """Blocks of rows, each kept by columns, so that a few columns can be read without the rest."""

    dtype = np.dtype(float)

    def __init__(self) -> None:
        self._shelf, self.shape = Shelf(), (0, 0)

    def append(self, rows: Array) -> None:
        self._shelf.append(rows.T)
        self.shape = self.shape[0] + len(rows), rows.shape[1]

    def __getitem__(self, key: tuple[slice, slice]) -> Array:
        return np.hstack([np.array(part[key[1]]) for part in self._shelf]).T


def block_of(labels: Sequence[Any], shared: Table, matrix: Any, cells: Mapping[int, Any]) -> Block:
    """``cells`` are further matrices of that shape, by their positions among the extra columns."""
    cells = {j: numbers_of(own).values for j, own in cells.items()}
    if hasattr(matrix, "tocsc"):
        matrix = matrix.tocsc(copy=True)
        matrix.sum_duplicates()
    elif (
        np.ma.isMaskedArray(matrix) or matrix.dtype.kind not in "biuf" or has_large_integers(matrix)
    ):
        matrix, remainders, _ = numbers_of(matrix)
        cells |= {} if remainders is None else {REMAINDERS: remainders}
    if shared.rows is not None:
        matrix, cells = matrix[shared.rows], {j: own[shared.rows] for j, own in cells.items()}
    block, remainders = Columns(labels, 1, matrix, shared), cells.pop(REMAINDERS, np.zeros(0))
    if not (cells or remainders.any()):
        return block
    listed = block.listed(np.arange(len(labels)))
    columns = list(listed.table.values.T)
    for j, own in sorted(cells.items(), reverse=True):
        columns[1 + max(j, 0) : 2 + j] = [own.T.ravel()]
    table = replace(listed.table, values=np.column_stack(columns))
    if remainders.any():
        padded = np.pad(remainders.T.reshape(-1, 1), [(0, 0), (0, table.dim - 1)])
        table = replace(table, remainders=padded)
    return replace(listed, table=table, width=1 + (HIGH in cells))


class Matrix(LocalGroups):
    """``shared`` has the weights and the extra columns of the rows that count."""

    def __init__(
        self, matrix: Any, labels: Sequence[Any], shared: Table, cells: Mapping[int, Any]
    ) -> None:
        self.matrix, self.labels, self.shared, self.cells = matrix, labels, shared, cells

    def spans(self, most: int) -> list[slice]:
        rows, columns = (matrix := self.matrix).shape
        if hasattr(matrix, "indptr"):
            return cuts(np.diff(matrix.indptr), _LISTED_VALUES, most)
        values = _INTEGER_VALUES if matrix.dtype.kind in "biu" else _DENSE_VALUES
        return cuts(np.full(columns, rows), _LISTED_VALUES if self.cells else values, most)

    def block(self, span: slice) -> Block:
        cells = {j: own[:, span] for j, own in self.cells.items()}
        return block_of(self.labels[span], self.shared, self.matrix[:, span], cells)
