"""Which `Groups` serve the data that a user passes to `momentry.fit_many`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from momentry.conversion.frames import is_frame, name_of, named_columns
from momentry.conversion.typed_cells import aligned, cells_of
from momentry.data.samples.bins import Bins
from momentry.data.samples.circumstances import Censored, Circumstances, ends_as_frame, is_censored
from momentry.data.summaries.sketch import Sketch
from momentry.errors import DataError
from momentry.reading.columns import Request
from momentry.reading.gaps import KEEP
from momentry.reading.groups.by_columns import columns_of, columns_of_source, is_sparse
from momentry.reading.groups.collection import Groups
from momentry.reading.groups.long_tables import LongTable
from momentry.reading.opening import as_names, as_source, is_dask, is_piecemeal, not_a_file
from momentry.reading.source import Source

#: The table's name for labels that were given as an array with no name of its own.
_GROUP = "group"


@dataclass(frozen=True, eq=False)
class Grouped:
    """Each argument of ``how`` is a number, or one of the groups' extra columns."""

    groups: Groups
    how: Circumstances
    #: Whether a row's two values are the ends of an interval.
    ends: bool
    #: Whether a row that lacks its one value is to be left out of its group.
    drops: bool


def grouped(
    data: Any,
    by: Any,
    weights: Any,
    columns: Any,
    dim: int | None,
    how: Circumstances,
    opener: Callable[[Any, Request], Source] | None = None,
) -> Grouped:
    """``by`` names columns of labels, or holds them. Without it, each column is a group."""
    if isinstance(data, Sketch | Bins) or (is_censored(data) and not isinstance(data, Censored)):
        raise DataError(f"groups need rows, and a {type(data).__name__} is one sample; use `fit`")
    how.refuse_covariates("a fit in groups", "Name the column of the groups among them instead")
    if how.reading and not is_piecemeal(data.data if isinstance(data, Censored) else data):
        raise not_a_file()
    opener = opener or (lambda own, request: as_source(own, reading=how.reading, **vars(request)))
    weights, (how, arrays) = how.weights(weights), how.with_columns()
    if not (weights is None or weights is False or isinstance(weights, str)):
        arrays["the weights"], weights = weights, "the weights"
    how = replace(how, sampling_weights=weights) if how.is_survey else how
    ends = data if isinstance(data, Censored) else None
    if ends and as_names(columns):
        raise DataError("censored data take their columns from censored(low, high, data)")
    request = Request(as_names(columns), weights, dim, how.columns, how.open_ends, how.missing)
    request = replace(request, in_groups=True, survey=how.is_survey)
    if by is not None:
        if ends or how.arguments:
            request = replace(request, dim=None if ends else 1)
        return Grouped(_by_labels(data, by, arrays, request, opener), how, bool(ends), False)
    if dim not in (None, 1):
        raise DataError(f"the family takes {dim} columns, so the groups must be named with by=")
    if ends and (ends.data is not None or np.ndim(ends.low) != 2):
        raise DataError("censored data need by=, or two matrices with a column for each group")
    request = replace(request, weights=weights or False, dim=None)
    if is_piecemeal(data):
        source = opener(_with_arrays(data, arrays), replace(request, missing=KEEP))
        return Grouped(columns_of_source(source, len(how.columns)), how, False, True)
    groups = columns_of(ends.low if ends else data, ends.high if ends else None, arrays, request)
    return Grouped(groups, how, bool(ends), bool(how.missing) and not ends)


def _by_labels(
    data: Any,
    by: Any,
    arrays: Mapping[str, Any],
    request: Request,
    opener: Callable[[Any, Request], Source],
) -> Groups:
    own = isinstance(data, Censored) and data.data is None
    if isinstance(data, Censored):
        names = ["low", "high"] if own else [data.low, data.high]
        request = replace(request, columns=names, open_ends=[*names, *request.open_ends])
        if own:
            like = data.low if hasattr(data.low, "reindex") else data.high
            by = (
                [aligned(one, like, "by") for one in by]
                if _are_arrays(by)
                else aligned(by, like, "by")
            )
            arrays = {name: aligned(one, like, name) for name, one in arrays.items()}
        data = ends_as_frame(data) if own else data.data
    if is_sparse(data):
        raise DataError("a sparse matrix has a column for each group, and takes no by=")
    tags = names = _label_columns(by, data)
    if not tags:
        names, columns = _label_arrays(by)
        tags = [f"by[{j}]" for j in range(len(names))] if len(names) > 1 else ["by"]
        arrays = {**arrays, **dict(zip(tags, columns, strict=True))}
    if not (is_frame(data) or is_piecemeal(data)):
        request = replace(request, weights=request.weights or False, columns=_array_names(data))
    is_named = is_frame(data) or is_piecemeal(data) or bool(name_of(data))
    data, request = _with_arrays(data, arrays), replace(request, tags=tags)
    if is_dask(data):
        from momentry.reading.groups.scattered import ScatteredFrame
    groups = (
        ScatteredFrame(data, request)
        if is_dask(data)
        else LongTable(opener(data, request), request)
    )
    groups.by, groups.columns = tuple(names), groups.columns if is_named and not own else ()
    return groups


def _are_arrays(by: Any) -> bool:
    several = isinstance(by, list | tuple) and len(by) > 0
    return several and all(isinstance(own, list) or getattr(own, "shape", ()) for own in by)


def _label_arrays(by: Any) -> tuple[list[str], list[Any]]:
    """The names and columns of labels that were given as an array, as several, or as a frame."""
    if is_frame(by):
        return named_columns(by)
    columns = list(by) if _are_arrays(by) else [by]
    usual = [f"{_GROUP}_{j + 1}" for j in range(len(columns))] if len(columns) > 1 else [_GROUP]
    return [name_of(own) or name for own, name in zip(columns, usual, strict=True)], columns


def _label_columns(by: Any, data: Any) -> list[str]:
    """The columns that ``by`` names; none if it holds the labels themselves."""
    if not (is_frame(data) or is_piecemeal(data)):
        if isinstance(by, str):
            raise DataError(f"by={by!r} can name a column only in a data frame or a file")
        return []
    if _are_arrays(by) or is_frame(by):
        return []
    if not isinstance(by, list | tuple):
        return [] if is_dask(by) or np.ndim(by) else [str(by)]
    if not by:
        raise DataError("by names no column")
    names = set(map(str, data if isinstance(data, Mapping) else getattr(data, "columns", ())))
    as_long = not (is_piecemeal(data) or is_dask(data)) and len(by) == len(
        named_columns(data)[1][0]
    )
    return [] if as_long and not names.issuperset(map(str, by)) else list(map(str, by))


def _array_names(data: Any) -> list[str]:
    """For the columns of data that are no frame."""
    shape = data.shape if is_dask(data) else np.shape(cells_of(data))
    return [str(i + 1) for i in range(shape[1])] if len(shape) == 2 else [name_of(data) or "value"]


def _with_arrays(data: Any, arrays: Mapping[str, Any]) -> Any:
    """The data as a frame that has these further columns."""
    if not arrays:
        return data
    if is_dask(data) and all(map(is_dask, arrays.values())):
        return _with_dask_columns(data, arrays)
    if is_piecemeal(data) or is_dask(data):
        raise DataError(
            f"with files, chunks or Dask, {next(iter(arrays))} must be the name of a column"
        )
    if is_frame(data):
        names, cells = named_columns(data)
    else:
        names, array = _array_names(data), cells_of(data)
        cells = list(array.T) if array.ndim == 2 else [array]
    for name in arrays.keys() & names:
        raise DataError(f"the frame has a column {name!r} already; rename it")
    computed = {name: own.compute() if is_dask(own) else own for name, own in arrays.items()}
    more = {name: aligned(own, data, name) for name, own in computed.items()}
    for name, own in more.items():
        if len(getattr(own, "shape", ()) or cells_of(own).shape) != 1 or len(own) != len(cells[0]):
            raise DataError(f"{name} must have one value for each of the {len(cells[0]):,} rows")
    return dict(zip(names, cells, strict=True)) | more


def _with_dask_columns(data: Any, arrays: Mapping[str, Any]) -> Any:
    """Dask matches series by their index, and arrays by their chunks."""
    from dask.dataframe import from_dask_array

    if hasattr(data, "rechunk"):
        names = _array_names(data)
        data = from_dask_array(data.reshape(-1, len(names)), columns=names)
    elif not is_frame(data):
        data = data.to_frame(_array_names(data)[0])
    try:
        return data.assign(**arrays)
    except ValueError as error:
        raise DataError(
            f"{', '.join(arrays)} must be partitioned as the data are: {error}"
        ) from None
