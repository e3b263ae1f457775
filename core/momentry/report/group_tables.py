"""A table with a row for each group, as text or as a file."""

import csv
import io
import math
import numbers
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from momentry.errors import DataError
from momentry.model.entries import number_names
from momentry.model.family import Family
from momentry.report.fit_text import number
from momentry.report.writing import Name, csv_cell, is_stream, replacing, replacing_bytes
from momentry.wording import amount, listed

#: Each column's name, and its cells.
Columns = list[tuple[str, Any]]

#: A sheet holds no more rows and columns, and a cell no more characters or digits than this.
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS, _SHEET_INTEGERS = 1 << 20, 1 << 14, 32_767, 10**15


def in_order(family: Family) -> list[str]:
    """The names of its single numbers, in the order of its parameters."""
    places = {name: i for i, name in enumerate(family.names)}
    return sorted(number_names(family), key=lambda number: places[number.partition("[")[0]])


def label_columns(labels: Sequence[Any], by: Sequence[str]) -> Columns:
    if len(by) < 2:
        return [(by[0] if by else "column", list(labels))]
    return [(name, [label[j] for label in labels]) for j, name in enumerate(by)]


def shown(label: Any) -> str:
    """On one line, and with no character that a terminal would act on."""
    text = " / ".join(map(str, label)) if isinstance(label, tuple) else str(label)
    return text if text.isprintable() else repr(text)


def rows_of(columns: Columns, most: int | None = None) -> Iterator[list[Any]]:
    """Python's own values, with None for nan."""
    lists = (c[:most].tolist() if isinstance(c, np.ndarray) else c[:most] for _, c in columns)
    return ([None if cell != cell else cell for cell in row] for row in zip(*lists, strict=True))


def as_cells(columns: Columns, most: int | None) -> tuple[list[str], list[list[str]]]:
    """The header and the first rows, as a reader sees them."""

    def cell(value: Any, name: str, is_label: bool) -> str:
        if value is None or is_label or not isinstance(value, float):
            return "–" if value is None else shown(value)
        if name == "n":
            return amount(value).replace(",", "")
        return f"{value:.2f}" if name in ("log_likelihood", "bic") else number(value)

    kinds = [(name, isinstance(cells, list)) for name, cells in columns]
    rows = [
        [cell(v, *kind) for v, kind in zip(row, kinds, strict=True)]
        for row in rows_of(columns, most)
    ]
    return [shown(name) for name, _ in columns], rows


def _write_text(delimiter: str, columns: Columns, path: Name) -> None:
    with replacing(path) as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\r\n")
        writer.writerow([csv_cell(name) for name, _ in columns])
        writer.writerows(map(csv_cell, row) for row in rows_of(columns))


def _write_workbook(columns: Columns, path: Name) -> None:
    import xlsxwriter

    if len(columns[0][1]) >= _SHEET_ROWS:
        raise DataError(f"a sheet holds fewer than {_SHEET_ROWS:,} groups; write CSV or Parquet")
    if len(columns) > _SHEET_COLUMNS:
        raise DataError(f"a sheet holds at most {_SHEET_COLUMNS:,} columns; write CSV or Parquet")
    # XlsxWriter wraps a failure to write in errors of its own, and tries again as it is collected.
    with xlsxwriter.Workbook(whole := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet("fits")
        for i, row in enumerate([[name for name, _ in columns], *rows_of(columns)]):
            for j, cell in enumerate(row):
                if _fits_a_cell(cell):
                    sheet.write_number(i, j, cell)
                elif cell is not None:
                    sheet.write_string(i, j, _cell_text(cell))
    with replacing_bytes(path) as file:
        file.write(whole.getbuffer())


def _cell_text(value: Any) -> str:
    """A spreadsheet counts in units of UTF-16."""
    if len((text := str(value)).encode("utf-16-le", "surrogatepass")) > 2 * _CELL_CHARACTERS:
        raise DataError(
            f"a cell holds at most {_CELL_CHARACTERS:,} characters, and {text[:20]!r}… has more; "
            "write CSV or Parquet"
        )
    return text


def _fits_a_cell(value: Any) -> bool:
    if isinstance(value, numbers.Integral):
        return not isinstance(value, bool | np.timedelta64) and abs(int(value)) < _SHEET_INTEGERS
    return isinstance(value, float) and math.isfinite(value)


def _write_parquet(columns: Columns, path: Name) -> None:
    import pyarrow
    import pyarrow.parquet

    def stored(own: Any) -> Any:
        """Labels that have no one type in Parquet become text."""
        try:
            return pyarrow.array(own)
        except (pyarrow.ArrowException, OverflowError, TypeError):
            return list(map(str, own))

    cells = [stored(own) for _, own in columns]
    with replacing_bytes(path) as file:
        pyarrow.parquet.write_table(pyarrow.table(cells, [name for name, _ in columns]), file)


_WRITERS: dict[str, Callable[[Columns, Name], None]] = {
    ".csv": partial(_write_text, ","),
    ".tsv": partial(_write_text, "\t"),
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}


def writer_for(path: Name) -> Callable[[Columns, Name], None]:
    """By the ending of the name. A pipe or a device takes CSV."""
    ending = Path(path).suffix.lower()
    if ending not in _WRITERS and not is_stream(path):
        raise DataError(
            f"the name of a table must end in one of {listed(list(_WRITERS))}, got {path}"
        )
    return _WRITERS.get(ending, _WRITERS[".csv"])


def write(columns: Columns, path: Name) -> None:
    writer_for(path)(columns, path)
