"""An iterator of values, of rows or of chunks, as tables."""

import copy
import numbers
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from momentry.conversion.frames import is_frame
from momentry.reading.arrays import as_table
from momentry.reading.columns import Request
from momentry.reading.gaps import Gaps
from momentry.reading.table import Table

#: Single values and rows are gathered into blocks of this many.
_LOOSE_ROWS = 1 << 16
#: A flat sequence of more values than this is a chunk of one column, unless the family says not.
_LONGEST_ROW = 100


def tables_of(items: Iterator[Any], request: Request, notes: list[str]) -> Iterator[Table]:
    """The items in blocks. What is found on the way is added to ``notes``."""
    first, are_rows = _first_items(items, request.dim, notes)
    gaps = Gaps()
    for number, chunk in enumerate(_chunks(chain(first, items), are_rows), start=1):
        table, found = as_table(chunk, None, request, gaps)
        notes.extend(note for note in found if note not in notes)
        # The iterator may fill the same buffer again.
        yield replace(table, values=table.values.copy(), origin=f"chunk {number}")
    notes.extend(gaps.notes())


def _flat_length(item: Any) -> int:
    """The length of a flat tuple, list or array, and 0 for anything else."""
    if isinstance(item, np.ndarray):
        return len(item) if item.ndim == 1 and not is_frame(item) else 0
    return len(item) if isinstance(item, tuple | list) and item and not np.ndim(item[0]) else 0


def _first_items(items: Iterator[Any], dim: int | None, notes: list[str]) -> tuple[list[Any], bool]:
    """The first few items, and whether each is a row and not a chunk of one column.

    Short sequences of one length could be either. The family's number of columns decides, where
    it has one; then tuples are rows, arrays are chunks, and lists are whichever makes a tall table.
    """
    first = list(islice(items, 1))
    width = _flat_length(first[0]) if first else 0
    if width < 2 or width == dim or width > _LONGEST_ROW:
        return first, width > 1 and width == dim
    if isinstance(first[0], tuple):
        return first, True
    first = [copy.copy(first[0]), *map(copy.copy, islice(items, width))]
    if len(first) < 2 or any(_flat_length(item) != width for item in first):
        return first, False
    are_rows = dim is None and isinstance(first[0], list) and len(first) > width
    reading = "a row; for chunks of one column, yield arrays"
    if not are_rows:
        reading = "a chunk of one column; for rows, yield tuples"
    notes.append(f"Each item of {width} values was read as {reading}.")
    return first, are_rows


def _chunks(items: Iterator[Any], are_rows: bool) -> Iterator[Any]:
    loose = []
    for item in items:
        if are_rows and _flat_length(item):
            loose.append(tuple(item))
        elif isinstance(item, numbers.Real) or not _is_chunk(item):
            loose.append(item)
        elif is_frame(item) or len(item):
            yield item
        if len(loose) == _LOOSE_ROWS:
            yield loose
            loose = []
    if loose:
        yield loose


def _is_chunk(item: Any) -> bool:
    return isinstance(item, list | tuple) or is_frame(item) or bool(np.ndim(item))
