"""What a user passes to a distribution, as the numbers that its family takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from momentry.conversion.frames import is_frame, named_columns
from momentry.conversion.typed_cells import NotANumber, cells_of, distinct_cells, numbers_of
from momentry.errors import DataError
from momentry.model.family import Family
from momentry.model.labels import Levels, label_of
from momentry.numeric.ndarrays import Array
from momentry.wording import listed


def points_of(x: Any, family: Family, columns: Sequence[str], only_labels: bool = False) -> Array:
    """With nan for a missing cell. The columns of a frame are matched to ``columns`` by name.

    With ``only_labels``, no number passes for the text that it stands for.
    """
    dim, own = family.dim, [support.levels for support in family.support]
    if type(x) is np.ndarray and x.dtype == float and dim == 1 and not only_labels:
        return x
    if is_frame(x):
        names, native = named_columns(x)
        cells = [cells_of(native[i]) for i in _matched(names, columns, dim)]
        if len({column.shape for column in cells}) > 1:
            raise DataError("the columns do not all have the same length")
        shape: tuple[int, ...] = (len(cells[0]), len(cells)) if cells else (0, 0)
        shape = shape[:1] if len(cells) == 1 < len(names) else shape
    else:
        if dim > 1 and hasattr(type(x), "iloc"):
            x = x.iloc[_matched(list(map(str, x.index)), columns, dim)]
        array = cells_of(x)
        cells, shape = [], array.shape
    if dim > 1 and shape[-1:] != (dim,):
        got = shape or f"a {type(x).__name__}, and not an array or a frame"
        raise DataError(f"{family} needs {dim} columns, got {got}")
    if not is_frame(x):
        if array.dtype.kind in "iuf" and not (only_labels and any(own)):
            return numbers_of(array).values
        cells = list(array.reshape(-1, dim).T)
    found = np.empty((len(cells[0]) if cells else 0, len(cells)))
    for i, column in enumerate(cells):
        where = f" in the column {columns[i % dim]!r}" if columns else ""
        found[:, i] = _numbers(column, own[i % dim], where, only_labels)
    return found.reshape(shape)


def _matched(names: Sequence[str], columns: Sequence[str], dim: int) -> list[int]:
    """The position of each of our ``columns``; or all in order, if the names tell nothing."""
    if len(set(columns)) == dim:
        for key in (str, lambda name: name.strip().casefold()):
            known = {key(name): i for i, name in enumerate(names)}
            if not (missing := [name for name in columns if key(name) not in known]):
                return [known[key(name)] for name in columns]
        if len(missing) < dim:
            raise DataError(
                f"the fit is of the columns {listed(list(map(repr, columns[:20])))}, and "
                f"these data have no {missing[0]!r}. Rename them, or pass an array in that order"
            )
    return list(range(len(names)))


def _numbers(column: Array, levels: Levels | None, where: str, only_labels: bool) -> Array:
    has_text = bool(levels and levels.has_text)
    if not has_text or (column.dtype.kind in "iuf" and not only_labels):
        try:
            return numbers_of(column).values
        except NotANumber:
            pass  # There is text, so each cell is looked at below.

    def number(cell: Any) -> float:
        if (label := label_of(cell)) is None:
            return np.nan
        if levels and (point := levels.point(label)) is not None:
            return point
        if levels and (isinstance(cell, str) or (only_labels and has_text)):
            raise DataError(
                f"the value {label[:40]!r}{where} is not {levels}. Give one of those, or None for "
                "a missing cell"
            )
        try:
            return float(cell)
        except (TypeError, ValueError):
            raise DataError(f"the value {label[:40]!r}{where} is not a number") from None

    cells, places = distinct_cells(column)
    return np.array(list(map(number, cells)), dtype=float)[places]
