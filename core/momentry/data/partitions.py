"""Dask arrays and frames, reduced in a tree on whichever scheduler is active."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

from dask.delayed import delayed

from momentry.data.arrays import as_table
from momentry.data.columns import Request
from momentry.data.source import Source
from momentry.data.table import Table
from momentry.errors import DataError

T = TypeVar("T")

_BRANCHES = 8


class Partitions(Source):
    local = False

    def __init__(self, data: Any, weights: Any, request: Request) -> None:
        if hasattr(data, "rechunk") and data.ndim == 2 and data.numblocks[1] > 1:
            data = data.rechunk({1: -1})
        self._parts = _parts(data)
        self._weights = [None] * len(self._parts)
        if weights is not None:
            if hasattr(data, "rechunk"):
                from dask.array.core import asarray

                weights = asarray(weights)  # type: ignore[no-untyped-call]
                if weights.shape != data.shape[:1]:
                    raise DataError(f"there are {weights.size:,} weights for {len(data):,} rows")
                weights = weights.rechunk(data.chunks[:1])
            if getattr(weights, "npartitions", None) != len(self._parts):
                raise DataError("weights must name a column, or be partitioned as the data are")
            self._weights = _parts(weights)
        # Columns are chosen once, so that every partition uses the same.
        first, self.notes = delayed(_describe)(self._parts[0], self._weights[0], request).compute()
        self.dim, self.columns = first
        self._request = replace(request, columns=self.columns, weights=request.weights or False)

    def reduce(self, summarise: Callable[[Table], T], merge: Callable[[T, T], T]) -> T:
        leaf = delayed(partial(_summarise, summarise, self._request), pure=False)
        node = delayed(partial(_merge, merge), pure=False)
        level = [leaf(*pair, i) for i, pair in enumerate(zip(self._parts, self._weights, strict=True))]
        while len(level) > 1:
            level = [node(*level[i : i + _BRANCHES]) for i in range(0, len(level), _BRANCHES)]
        result: T | None = level[0].compute()
        if result is None:
            raise DataError("the data are empty")
        return result


def _parts(collection: Any) -> list[Any]:
    parts = collection.to_delayed()
    return list(parts.ravel() if hasattr(parts, "ravel") else parts)


def _describe(part: Any, weights: Any, request: Request) -> Any:
    table, notes = as_table(part, weights, request)
    return (table.dim, table.columns), notes


def _summarise(
    summarise: Callable[[Table], T], request: Request, part: Any, weights: Any, i: int
) -> T | None:
    table, _ = as_table(part, weights, request)
    return summarise(replace(table, origin=f"partition {i}")) if len(table) else None


def _merge(merge: Callable[[T, T], T], *summaries: T | None) -> T | None:
    present = [summary for summary in summaries if summary is not None]
    return reduce(merge, present) if present else None
