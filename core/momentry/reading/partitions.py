"""Dask arrays and frames, reduced in a tree on whichever scheduler is active."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
from dask.delayed import delayed

from momentry.conversion.frames import is_frame
from momentry.errors import DataError
from momentry.reading.arrays import as_table
from momentry.reading.columns import Reading, Request
from momentry.reading.files import File, Parts
from momentry.reading.gaps import Gaps
from momentry.reading.identifiers import ENOUGH_ROWS
from momentry.reading.source import Source, no_rows, with_columns
from momentry.reading.table import Table

T = TypeVar("T")

_BRANCHES = 8


class Partitions(Source):
    local = False

    def __init__(self, data: Any, weights: Any, request: Request) -> None:
        if hasattr(data, "rechunk") and data.ndim == 2 and data.numblocks[1] > 1:
            data = data.rechunk({1: -1})
        if weights is not None:
            if hasattr(data, "rechunk"):
                from dask.array.core import asarray

                data, weights = _sized(data), _sized(asarray(weights))  # type: ignore[no-untyped-call]
                if weights.shape != data.shape[:1]:
                    raise DataError(f"there are {weights.size:,} weights for {len(data):,} rows")
                weights = weights.rechunk(data.chunks[:1])
            if getattr(weights, "npartitions", None) != data.npartitions:
                raise DataError("weights must name a column, or be partitioned as the data are")
        self._parts = _parts(data)
        self._weights = [None] * len(self._parts) if weights is None else _parts(weights)
        # Columns are chosen once, so that every partition uses the same.
        top = top_of(data) if is_frame(data) else self._parts[0].compute()
        ones = None if weights is None else np.ones(len(top))
        first, notes = as_table(top, ones, request, Gaps())
        self.dim, self.columns, self.has_limits = first.dim, first.columns, first.has_limits
        self.notes = self._notes = list(dict.fromkeys(notes))
        self._request = pinned(request, self.columns) if is_frame(data) else request

    def reduce(self, summarise: Callable[[Table], T], merge: Callable[[T, T], T]) -> T:
        leaf = delayed(partial(_summarise, summarise, self._request), pure=False)
        parts = enumerate(zip(self._parts, self._weights, strict=True))
        found: tuple[T | None, Gaps] = _in_tree(
            [leaf(*pair, i) for i, pair in parts],
            lambda a, b: (_merge(merge, a[0], b[0]), a[1] + b[1]),
        )
        total, gaps = found
        self.notes = self._notes + gaps.notes()
        if total is None:
            raise no_rows(self.notes)
        return total


class RemoteFiles(Source):
    """Files that the workers can open by the same paths. Each file is one task."""

    local = False

    def __init__(self, paths: Sequence[str], request: Request, reading: Reading) -> None:
        parts = Parts(list(map(os.path.abspath, paths)), reading)
        self._files = [(path, request, parts) for path in parts.paths]
        tables = (table for file in self._files for table in File(*file).tables())
        if (first := next(filter(len, tables), None)) is None:
            raise DataError("the data are empty")
        self.dim, self.columns, self.has_limits = first.dim, first.columns, first.has_limits

    def reduce(self, summarise: Callable[[Table], T], merge: Callable[[T, T], T]) -> T:
        tasks = (partial(_read, summarise, merge, self.columns, file) for file in self._files)
        found: tuple[T | None, list[str]] = _in_tree(
            [delayed(task, pure=False)() for task in tasks],
            lambda a, b: (_merge(merge, a[0], b[0]), a[1] + b[1]),
        )
        total, notes = found
        self.notes = list(dict.fromkeys(notes))
        assert total is not None
        return total


def top_of(frame: Any, n: int = 1) -> Any:
    """Enough partitions to judge the columns by, in memory. A filter may have emptied the first."""
    top = frame.partitions[:n].compute()
    return top if len(top) >= ENOUGH_ROWS or n >= frame.npartitions else top_of(frame, 4 * n)


def pinned(request: Request, columns: Sequence[str]) -> Request:
    """For these columns by name, which it has given in one partition."""
    own = columns[: len(columns) - len(request.extras)]
    return replace(request, columns=own, weights=request.weights or False)


def _read(
    summarise: Callable[[Table], T],
    merge: Callable[[T, T], T],
    columns: tuple[str, ...],
    settings: tuple[str, Request, Parts],
) -> tuple[T | None, list[str]]:
    """A file with no complete row has no summary, but its notes still count."""
    file = File(*settings)
    blocks = (with_columns(block, columns, len(columns)) for block in filter(len, file.tables()))
    summaries = map(summarise, blocks)
    first = next(summaries, None)
    return None if first is None else reduce(merge, summaries, first), file.notes


def _in_tree(level: list[Any], merge: Callable[[T, T], T]) -> T:
    node = delayed(partial(_merge, merge), pure=False)
    while len(level) > 1:
        level = [node(*level[i : i + _BRANCHES]) for i in range(0, len(level), _BRANCHES)]
    result: T = level[0].compute()
    return result


def _sized(array: Any) -> Any:
    """An array whose chunks have known lengths, which a mask or a frame's values lack."""
    return array.copy().compute_chunk_sizes() if math.isnan(array.size) else array


def _parts(collection: Any) -> list[Any]:
    parts = collection.to_delayed()
    return list(parts.ravel() if hasattr(parts, "ravel") else parts)


def _summarise(
    summarise: Callable[[Table], T], request: Request, part: Any, weights: Any, i: int
) -> tuple[T | None, Gaps]:
    table, _ = as_table(part, weights, request, gaps := Gaps())
    return summarise(replace(table, origin=f"partition {i}")) if len(table) else None, gaps


def _merge(merge: Callable[[T, T], T], *summaries: T | None) -> T | None:
    present = [summary for summary in summaries if summary is not None]
    return reduce(merge, present) if present else None
