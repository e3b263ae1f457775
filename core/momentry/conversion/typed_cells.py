"""Columns that have a type, from numpy, pandas, Polars, Arrow or a list, as numbers or labels."""

import datetime
import numbers
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from momentry.errors import DataError
from momentry.numeric.ndarrays import Array

#: Beyond this, a float64 does not hold every integer.
EXACT_INTEGERS = 2**53
#: The remainder of a non-detect, whose value is only a limit, has no bound. It is infinite if the
#: limit itself is ruled out, and else the largest float.
UNBOUNDED = float(np.finfo(float).max)
_UNEQUAL_WHEN_ABSENT = float, np.floating, Decimal, np.datetime64, np.timedelta64
DATE_ADVICE = "subtract a starting date, and the durations are fitted in seconds"
#: The types of Polars that are read through Arrow. It lacks some others, such as Int128.
_POLARS_IN_ARROW = re.compile(
    "U?Int(8|16|32|64)|Boolean|Decimal|Duration|Datetime|String|Categorical|Enum"
)


class Numbers(NamedTuple):
    """Floats, with nan for each missing cell."""

    values: Array
    #: What each cell holds beyond its value: the last digits of a large integer, or `UNBOUNDED`.
    remainders: Array | None = None
    are_durations: bool = False


class NotANumber(DataError):
    """The ``cell`` at an ``index`` is text, or some other object."""

    def __init__(self, cell: object, index: tuple[int, ...] = ()) -> None:
        super().__init__(f"the value {cell!r} is not a real number")
        self.cell, self.index = cell, index


def is_absent(cell: object) -> bool:
    """Whether the cell is None, a NaN or NaT of any type, or pandas' NA."""
    if isinstance(cell, str):
        return False
    if isinstance(cell, _UNEQUAL_WHEN_ABSENT):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant")


def library_of(data: Any) -> str:
    """The package that defines the data's type, which is told without importing any."""
    return type(data).__module__.partition(".")[0]


def aligned(values: Any, data: Any, name: str, notes: list[str] | None = None) -> Any:
    """The values in the order of the data's rows, where both have a pandas index."""
    own, rows = getattr(values, "index", None), getattr(data, "index", None)
    if not (hasattr(own, "equals") and hasattr(rows, "equals")) or values.index.equals(rows):
        return values
    if not (values.index.is_unique and data.index.is_unique and data.index.isin(own).all()):
        raise DataError(
            f"the index of {name} is not that of the data. Give them one index, or use "
            ".to_numpy() to match them by position"
        )
    if notes is not None:
        notes.append(f"The rows of {name} were matched to the data by index, not position.")
    return values.reindex(rows)


def cells_of(data: Any) -> Array:
    """The cells in a type of numpy's that holds them exactly, masked where they are null.

    >>> cells_of([2**60 + 1, float("nan")]).tolist()
    [1152921504606846977, nan]
    """
    if isinstance(data, np.ndarray):
        plain = data if np.ma.isMaskedArray(data) else np.asarray(data)
        return plain.astype(object) if plain.dtype.kind in "UST" else plain
    if hasattr(type(data), "as_py"):
        return cells_of(data.as_py())
    if (column := _in_arrow(data)) is not None:
        return _arrow_cells(column)
    if library_of(data) == "polars" and data.dtype.is_float():
        return np.asarray(data.to_numpy())
    if library_of(data) == "polars":
        return _objects(data.to_list())
    if _is_pandas_column(data):
        return _pandas_cells(data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise DataError("the rows do not all have the same length") from None
    # In a list, one word would make text of every number, and one nan a float of every integer.
    rounds = array.dtype.kind == "f" and (np.abs(array) >= np.float64(EXACT_INTEGERS)).any()
    return np.array(data, dtype=object) if array.dtype.kind in "US" or rounds else array


def numbers_of(data: Any, column: str | None = None) -> Numbers:
    """Cells of any shape as numbers, and durations as seconds. ``column`` is for messages.

    >>> numbers_of([datetime.timedelta(minutes=2), None])
    Numbers(values=array([120.,  nan]), remainders=None, are_durations=True)
    >>> numbers_of([2**60 + 1, Decimal("1.5")]).remainders
    array([1., 0.])
    """
    cells = cells_of(data)
    kind = cells.dtype.kind
    if kind == "O":
        return _of_objects(_filled(cells, None), column)
    if kind == "M":
        raise _dates_refused(column)
    if kind == "m":
        return Numbers(_seconds(_filled(cells, np.array("NaT", cells.dtype))), are_durations=True)
    if kind not in "biuf" and cells.size:
        raise NotANumber(cells.flat[0], (0,) * cells.ndim)
    remainders = None
    if has_large_integers(cells):
        whole = _filled(cells, 0)
        # A multiple of 2¹¹ that fits in 64 bits is exact as a float, and so is the difference.
        coarse = (whole >> 11 << 11).astype(float)
        remainders = (whole & 2047) - (whole.astype(float) - coarse)
    return Numbers(_filled(cells.astype(float, copy=False), np.nan), remainders)


def has_large_integers(cells: Array) -> bool:
    if cells.dtype.kind not in "iu" or cells.dtype.itemsize < 8:
        return False
    whole = _filled(cells, 0)
    return max(int(whole.max(initial=0)), -int(whole.min(initial=0))) > EXACT_INTEGERS


def is_one_number(value: object) -> bool:
    """Whether this is a single number or duration, and not a column or its name."""
    alone = isinstance(value, np.ndarray) and not value.ndim
    return alone or isinstance(value, numbers.Real | Decimal | np.bool_ | datetime.timedelta)


def distinct_cells(data: Any) -> tuple[list[Any], Array]:
    """The distinct cells of a column, with None for a missing one, and each row's place there.

    >>> distinct_cells(["b", float("nan"), "b", None])
    (['b', None], array([0, 1, 0, 1]))
    """
    if (column := _in_arrow(data)) is not None:
        found, places = _arrow_distinct(column)
    elif (cells := cells_of(data)).ndim != 1:
        raise TypeError("not a column")
    elif cells.dtype.kind == "O":
        found, places = _first_seen(_filled(cells, None).tolist())
    else:
        values, places = np.unique(np.ma.getdata(cells), return_inverse=True)
        found = [*(map(_plain_time, values) if cells.dtype.kind in "mM" else values.tolist()), None]
        places = np.where(np.ma.getmask(cells), len(values), places)
    if [cell is None for cell in found if is_absent(cell)] in ([], [True]):
        return found, places
    found, merged = _first_seen([None if is_absent(cell) else cell for cell in found])
    return found, merged[places]


def categories_of(data: Any) -> list[Any]:
    """A column's categories, where they have an order of their own."""
    if _is_pandas_column(data) and hasattr(data.dtype, "categories"):
        return list(data.dtype.categories)
    column = _in_arrow(data)
    ordered = column is not None and getattr(column.type, "ordered", False)
    return list(column.dictionary.to_pylist()) if ordered else []


def _filled(cells: Array, filler: Any) -> Array:
    if not isinstance(cells, np.ma.MaskedArray):
        return cells
    return np.where(cells.mask, filler, cells.data)


def _masked(cells: Array, nulls: Array) -> Array:
    return np.ma.MaskedArray(cells, nulls) if nulls.any() else cells


def _objects(cells: Sequence[Any]) -> Array:
    return np.fromiter(cells, object, len(cells))


def _first_seen(cells: list[Any]) -> tuple[list[Any], Array]:
    positions = {cell: i for i, cell in enumerate(dict.fromkeys(cells))}
    return list(positions), np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))


def _seconds(durations: Any) -> Array:
    try:
        return np.asarray(durations / np.timedelta64(1, "s"))
    except TypeError:
        raise DataError("durations in months or years have no fixed length") from None


def _plain_time(time: Any) -> Any:
    """Python's own date, time or duration for numpy's, unless that would lose nanoseconds."""
    if not isinstance(time.item(), int):
        return time.item()
    coarse = time.astype(f"{time.dtype.kind}8[us]")
    return coarse.item() if np.datetime_data(time.dtype)[0] == "ns" and coarse == time else time


def _dates_refused(column: str | None) -> DataError:
    subject = f"the column {column!r} holds" if column else "the data are"
    return DataError(f"{subject} dates or times, which have no zero; {DATE_ADVICE}")


def _of_objects(cells: Array, column: str | None) -> Numbers:
    flat = [np.nan if is_absent(cell) else cell for cell in cells.flat]
    seen = [i for i, cell in enumerate(flat) if cell is not np.nan]
    kinds, durations = {type(flat[i]) for i in seen}, datetime.timedelta | np.timedelta64
    if any(issubclass(kind, datetime.date | datetime.time | np.datetime64) for kind in kinds):
        raise _dates_refused(column)
    if are_durations := bool(kinds) and all(issubclass(kind, durations) for kind in kinds):
        for i in seen:
            # pandas' own durations have nanoseconds.
            flat[i] = _seconds(np.timedelta64(getattr(flat[i], "asm8", flat[i])))
    else:
        # numpy counts its durations among the integers.
        real = {k for k in kinds if issubclass(k, numbers.Real | Decimal | np.bool_)}
        if others := kinds - (real - {np.timedelta64}):
            first = next(i for i in seen if type(flat[i]) in others)
            raise NotANumber(flat[first], tuple(map(int, np.unravel_index(first, cells.shape))))
    try:
        values = np.array(flat, dtype=float)
    except OverflowError:
        raise DataError("a value is too large for a float64") from None
    remainders = np.zeros(len(flat))
    for i in np.flatnonzero(np.isfinite(values) & (np.abs(values) >= EXACT_INTEGERS)).tolist():
        remainders[i] = 0 if are_durations else int(flat[i]) - int(values[i])
    own = remainders.reshape(cells.shape) if remainders.any() else None
    return Numbers(values.reshape(cells.shape), own, are_durations)


def _is_pandas_column(data: Any) -> bool:
    """A series, an index or an extension array, or another library's subclass of one."""
    return hasattr(type(data), "factorize") and hasattr(type(data), "isna")


def _pandas_cells(data: Any) -> Array:
    if isinstance(kind := data.dtype, np.dtype):
        return np.asarray(data.to_numpy())
    array = getattr(data, "array", data)
    if hasattr(kind, "categories"):
        if not len(kind.categories):
            return np.full(len(array), None)
        return _masked(cells_of(kind.categories)[array.codes], array.codes < 0)
    if hasattr(kind, "numpy_dtype") and kind.numpy_dtype.kind in "biuf":
        return _masked(array.to_numpy(kind.numpy_dtype, na_value=0), np.asarray(array.isna()))
    return np.asarray(array)


def _in_arrow(data: Any) -> Any:
    """The column as one Arrow array, if it is held as such; else None."""
    library = library_of(data)
    if _is_pandas_column(data) and hasattr(data.dtype, "pyarrow_dtype"):
        data = getattr(data, "array", data).__arrow_array__()
    elif library == "polars" and _POLARS_IN_ARROW.fullmatch(type(data.dtype).__name__):
        data = data.to_arrow()
    elif library != "pyarrow":
        return None
    data = data.combine_chunks() if hasattr(data, "combine_chunks") else data
    if hasattr(data, "run_ends"):
        from pyarrow.compute import run_end_decode

        return run_end_decode(data)
    return data


def _viewed(column: Any, kind: Any) -> Array:
    """Masked where it is null. Arrow's own ``to_numpy`` makes floats there, and imports pandas."""
    cells = np.frombuffer(column.buffers()[1] or b"", kind, column.offset + len(column))
    if not column.null_count:
        return cells[column.offset :]
    return _masked(cells[column.offset :], _viewed(column.is_null().cast("uint8"), bool))


def _arrow_cells(column: Any) -> Array:
    from pyarrow import types

    kind = column.type
    if types.is_dictionary(kind):
        return _arrow_cells(column.dictionary_decode())
    if types.is_integer(kind):
        return _viewed(column, str(kind))
    if types.is_floating(kind):
        return _viewed(column, f"float{kind.bit_width}")
    if types.is_boolean(kind):
        return _viewed(column.cast("uint8"), bool)
    if types.is_duration(kind) or types.is_timestamp(kind):
        return _viewed(column, f"{'m' if types.is_duration(kind) else 'M'}8[{kind.unit}]")
    if types.is_decimal(kind):
        # The direct cast multiplies by a power of 0.1, after which 15 is not whole.
        floats = _viewed(column.cast("string").cast("float64"), float)
        if not (np.abs(_filled(floats, 0)) >= EXACT_INTEGERS).any():
            return floats
    found, places = _arrow_distinct(column)
    return _objects(found)[places]


def _arrow_distinct(column: Any) -> tuple[list[Any], Array]:
    import pyarrow as pa

    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return _first_seen(column.to_pylist())
    if pa.types.is_nested(kind):
        return column.to_pylist(), np.arange(len(column))
    coded = column.dictionary_encode(null_encoding="encode")
    found, places = coded.dictionary, _viewed(coded.indices, np.int32)
    # Without pandas, Arrow has no Python object for a time with nanoseconds.
    if getattr(kind, "unit", None) == "ns" and (_filled(_viewed(found, np.int64), 0) % 1000).any():
        times = _viewed(found, "M8[ns]" if pa.types.is_timestamp(kind) else "m8[ns]")
        return list(map(_plain_time, _filled(times, np.array("NaT", times.dtype)))), places
    return found.to_pylist(), places
