"""Which `Source` serves the data that a user passes."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from momentry.conversion.typed_cells import library_of
from momentry.errors import DataError
from momentry.reading.arrays import as_table
from momentry.reading.columns import Reading, Request
from momentry.reading.files import File, Parts
from momentry.reading.gaps import KEEP
from momentry.reading.iterators import tables_of
from momentry.reading.paths import expand
from momentry.reading.source import Source, Stream, in_hand, in_memory
from momentry.reading.surveys import survey_source
from momentry.reading.suspect_labels import are_answers


def from_files(
    patterns: Sequence[str | os.PathLike[str]], request: Request, reading: Reading | None = None
) -> Source:
    parts = Parts(paths := expand(patterns), reading or Reading())
    files = [File(path, request, parts) for path in paths]
    times = Counter(map(os.path.abspath, paths))
    repeats = [
        f"{path} is named {n} times, and was read for each." for path, n in times.items() if n > 1
    ]

    def opened(asked: Request) -> Source:
        for file in files:
            file.request = asked
        return Stream(
            lambda: chain.from_iterable(file.tables() for file in files),
            lambda: repeats + [note for file in files for note in file.notes],
        )

    return marked(_numbers_or_labels(opened, request), request)


def _numbers_or_labels(opened: Callable[[Request], Source], request: Request) -> Source:
    """Text that is no set of answers, such as numbers with a slip, keeps its refusal as numbers."""
    try:
        return opened(request)
    except DataError:
        if request.or_labels:
            with contextlib.suppress(DataError):
                source = in_hand(
                    opened(replace(request, labels=(True,), axes={}, identifiers=set()))
                )
                if source.table is not None and are_answers(source.table):
                    return source
        raise


def marked(source: Source, request: Request) -> Source:
    """The source, marked as `incomplete` if missing cells were kept and it may have some.

    A survey's weights are scaled, unless each group is to have a scale of its own.
    """
    if request.missing == KEEP and source.dim > 1 and not (request.extras or request.open_ends):
        source.incomplete = source.table is None or bool(np.isnan(source.table.values).any())
    return survey_source(source) if request.survey and not request.in_groups else source


def _from_iterator(items: Iterator[Any], request: Request) -> Source:
    notes: list[str] = []
    stream = Stream(lambda: tables_of(items, request, notes), lambda: notes, rereadable=False)
    return marked(stream, request)


def as_names(columns: Any) -> list[str]:
    """One label, or any collection of them, such as a pandas index."""
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        return [] if columns is None else [str(columns)]
    return list(map(str, columns))


def is_dask(data: Any) -> bool:
    return library_of(data) in ("dask", "dask_expr")


def is_piecemeal(data: Any) -> bool:
    """Whether these are files or chunks."""
    paths = data if isinstance(data, list | tuple) and data else [data]
    return isinstance(data, str | Iterator) or all(isinstance(path, os.PathLike) for path in paths)


def not_a_file() -> DataError:
    return DataError("separator, skip, header, decimal, encoding and sheet go only with files")


def as_source(
    data: Any,
    weights: Any = None,
    columns: str | Sequence[str] = (),
    dim: int | None = None,
    extras: Sequence[str] = (),
    open_ends: Sequence[str] = (),
    reading: Reading | None = None,
    **more: Any,
) -> Source:
    """``weights`` holds frequencies, or names their column; False says that there are none.

    ``more`` are further fields of the `Request`.
    """
    if isinstance(data, Source):
        return data
    named = isinstance(weights, str) or weights is False
    request = Request(as_names(columns), weights if named else None, dim, extras, open_ends, **more)
    weights = None if named else weights
    if reading and (isinstance(data, Iterator) or not is_piecemeal(data)):
        raise not_a_file()
    if is_dask(data):
        from momentry.reading.partitions import Partitions

        return marked(Partitions(data, weights, request), request)
    if not is_piecemeal(data):
        return marked(
            _numbers_or_labels(lambda asked: in_memory(*as_table(data, weights, asked)), request),
            request,
        )
    if weights is not None:
        raise DataError("with files or chunks, weights must be the name of a column")
    if isinstance(data, Iterator):
        return _from_iterator(data, request)
    return from_files(data if isinstance(data, list | tuple) else [data], request, reading)
