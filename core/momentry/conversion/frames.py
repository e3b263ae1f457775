"""Data frames of any library, through narwhals, as named columns."""

from collections import defaultdict
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from momentry.conversion.typed_cells import aligned, library_of

#: How pandas and Dask name the column that holds an index with no name.
UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")
_MANY_COLUMNS = 20


def is_frame(data: Any) -> bool:
    """Whether the data have named columns: a frame, a record array, or a mapping to columns."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if isinstance(data, Mapping):
        first = next(iter(data.values()), None)
        return (
            isinstance(first, Sized)
            and not isinstance(first, str)
            and getattr(first, "ndim", 1) > 0
        )
    if type(data).__name__ == "Series":
        return False
    # The type is asked first, as a lazy frame would work out its schema to answer.
    return hasattr(type(data), "columns") or hasattr(data, "columns")


def named_columns(data: Any) -> tuple[list[str], list[Any]]:
    """The names of a frame's columns, and each as something that numpy can take."""
    if isinstance(data, np.ndarray | Mapping):
        keys = list(data if isinstance(data, Mapping) else data.dtype.names or ())
        columns = [data[key] for key in keys]
        first = next((own for own in columns if hasattr(own, "reindex")), None)
        names = list(map(str, keys))
        return names, [aligned(own, first, repr(n)) for own, n in zip(columns, names, strict=True)]
    import narwhals.stable.v2 as nw

    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError:
        # narwhals refuses a name that is used twice, although a position can tell the two apart.
        names = list(map(str, getattr(data, "column_names", data.columns)))
        unique = list(map(str, range(len(names))))
        is_pandas = hasattr(data, "set_axis")
        renamed = data.set_axis(unique, axis=1) if is_pandas else data.rename_columns(unique)
        return names, named_columns(renamed)[1]
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        # Wrapping each column would cost a small frame more than the rest of its reading.
        keys, native = frame.columns, frame.to_native()
        return list(map(str, keys)), [native[key] for key in keys]
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow

        return named_columns(pyarrow.table(data))
    return named_columns({name: data[name] for name in data.columns})


def bare_columns(data: Any) -> tuple[list[str], list[Any]]:
    """`named_columns`, which need not keep an index. pandas is slow to make many series."""
    if library_of(data) != "pandas" or data.shape[1] <= _MANY_COLUMNS:
        return named_columns(data)
    positions, found = defaultdict[Any, list[int]](list), dict[int, Any]()
    for i, kind in enumerate(data.dtypes):
        positions[kind.str if isinstance(kind, np.dtype) else None].append(i)
    for kind, own in positions.items():
        part = data.iloc[:, own]
        columns = [column for _, column in part.items()] if kind is None else part.to_numpy().T
        found.update(zip(own, columns, strict=True))
    return list(map(str, data.columns)), [found[i] for i in range(len(found))]


def index_columns(data: Any, names: list[str]) -> list[int]:
    """The positions of the columns that were a pandas index, before Arrow or Parquet stored it."""
    # Asked of the type, as pandas would look for a column of that name.
    schema = data.schema if hasattr(type(data), "replace_schema_metadata") else None
    index = (getattr(schema, "pandas_metadata", None) or {}).get("index_columns", [])
    return [i for i, name in enumerate(names) if name in index or name.startswith(UNNAMED_INDEX)]


def name_of(column: Any) -> str | None:
    """That of a series. A Dask array's is only a key."""
    name = getattr(column, "name", None) if hasattr(column, "head") else None
    return name if isinstance(name, str) and name else None
