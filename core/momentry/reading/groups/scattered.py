"""Groups in Dask arrays and frames, with a task for each block on whichever scheduler is active."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from dask.array.core import concatenate, from_delayed
from dask.base import compute
from dask.delayed import delayed

from momentry.reading.arrays import as_table
from momentry.reading.columns import Request, choose
from momentry.reading.gaps import MISSING_VALUE, Gaps
from momentry.reading.groups.blocks import Block
from momentry.reading.groups.collection import Groups
from momentry.reading.groups.long_tables import LongTable, left_out, no_labels
from momentry.reading.groups.matrices import Matrix, block_of
from momentry.reading.partitions import pinned, top_of
from momentry.reading.source import Source
from momentry.reading.table import Table, remainders_of

T = TypeVar("T")


class ScatteredMatrix(Matrix):
    """The matrix is a Dask array. Its blocks are those of the same matrix in memory."""

    def map(self, job: Callable[[Block], T], most: int, workers: int | None) -> list[T]:
        spans = self.spans(most)
        widths = tuple(span.stop - span.start for span in spans)
        parts = self.matrix.rechunk((-1, widths)).to_delayed().ravel()
        task = delayed(partial(_on_columns, job), pure=False)
        shared = delayed(self.shared, traverse=False)
        tasks = [
            task(delayed(self.labels[span], traverse=False), shared, part, self._cells(span))
            for span, part in zip(spans, parts, strict=True)
        ]
        return list(compute(*tasks))  # type: ignore[no-untyped-call]

    def _cells(self, span: slice) -> dict[int, Any]:
        return {j: own[:, span] for j, own in self.cells.items()}

    def block(self, span: slice) -> Block:
        matrix, cells = compute(self.matrix[:, span], self._cells(span))  # type: ignore[no-untyped-call]
        return block_of(self.labels[span], self.shared, matrix, cells)


def _on_columns(job: Callable[[Block], T], *parts: Any) -> T:
    return job(block_of(*parts))


def as_matrices(frame: Any, request: Request) -> tuple[Table, list[str], Any, Any]:
    """A frame's top and the notes on it; all its values; their remainders, if the top has some."""
    first, notes = as_table(top_of(frame), None, request)
    has_remainders = first.remainders is not None
    task = delayed(partial(_side_by_side, pinned(request, first.columns), has_remainders))
    parts = zip(frame.to_delayed(), frame.map_partitions(len).compute(), strict=True)
    width = first.dim * (1 + has_remainders)
    both = concatenate([from_delayed(task(part), (n, width), float) for part, n in parts])  # type: ignore[no-untyped-call]
    return first, notes, both[:, : first.dim], both[:, first.dim :] if has_remainders else None


def _side_by_side(request: Request, has_remainders: bool, part: Any) -> Any:
    table = as_table(part, None, request)[0]
    if has_remainders:
        return np.hstack([table.values, remainders_of(table)])
    table.require_exact()
    return table.values


class ScatteredFrame(Groups):
    """The rows are shuffled, so that each group lies in one partition."""

    def __init__(self, frame: Any, request: Request) -> None:
        # Columns are chosen once, so that every partition uses the same.
        first, self.notes = as_table(part := top_of(frame), None, request, Gaps())
        self._request = pinned(request, first.columns)
        names, blanks = list(map(str, part.columns)), [None] * len(part.columns)
        self._keys = list(part.columns[choose(names, blanks, self._request, {}).tags])
        self._frame, self.by = frame, tuple(request.tags or ())
        self.columns = tuple(self._request.columns)

    def map(self, job: Callable[[Block], T], most: int, workers: int | None) -> list[T]:
        task = delayed(partial(_on_partition, job, most, self._request), pure=False)
        parts = self._frame.shuffle(on=self._keys).to_delayed()
        found = compute(*map(task, parts))  # type: ignore[no-untyped-call]
        results, gaps, unlabelled = zip(*found, strict=True)
        if not any(results):
            raise no_labels(self.by)
        lost = *left_out(MISSING_VALUE, sum(gaps)), *left_out("no label", sum(unlabelled))
        self.notes = [*self.notes, *lost]
        return [result for own in results for result in own]

    def one(self, label: Any) -> Block:
        frame = self._frame
        for key, value in zip(self._keys, label if len(self._keys) > 1 else [label], strict=True):
            frame = frame[frame[key] == value]
        return LongTable(_Partition(frame.compute(), self._request), self._request).one(label)


class _Partition(Source):
    """Unlike all the data, one part of them may have no row left."""

    def __init__(self, part: Any, request: Request) -> None:
        self.gaps = Gaps()
        self._rows = rows = as_table(part, None, request, self.gaps)[0]
        self.dim, self.columns = rows.dim, rows.columns

    def reduce(self, summarise: Callable[[Table], T], merge: Callable[[T, T], T]) -> T:
        return summarise(self._rows)


def _on_partition(
    job: Callable[[Block], T], most: int, request: Request, part: Any
) -> tuple[list[T], int, int]:
    """The results, and how many rows lacked a value and a label."""
    if not len(part):
        return [], 0, 0
    groups = LongTable(source := _Partition(part, request), request, "a shuffled partition")
    return groups.map(job, most, 1), source.gaps.left_out, groups.unlabelled
