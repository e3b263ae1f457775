"""Excel and OpenDocument workbooks, read by calamine."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from momentry.conversion.spelling import Convention, folded
from momentry.conversion.typed_cells import cells_of, numbers_of
from momentry.errors import DataError
from momentry.reading.cells import Batch, Grid, batched
from momentry.reading.columns import Reading, Request
from momentry.reading.contents import Contents
from momentry.reading.layout.rows import HEAD_ROWS, NoRows, Row
from momentry.reading.layout.tops import detect
from momentry.reading.ods_merges import Merge, merges_by_sheet
from momentry.reading.sheet_repairs import ADVICE, repaired

#: Every error is a missing value, though its row is not blank.
_ERROR = "#N/A"
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, ParseError, RuntimeError)


def workbook_contents(path: str, origin: str, request: Request, reading: Reading) -> Contents:
    """The sheet that is named, or else the only one with numbers and the columns asked for."""
    sheets, formulas, merges = _sheets(path, reading.sheet)
    first = reading.skip or 0
    tops = {name: _rows(sheet, first + HEAD_ROWS) for name, sheet in sheets.items()}
    heads = {name: head for name, top in tops.items() if (head := _head(top, first))}
    name = _chosen(heads, request)
    rows, notes = _rows(sheets[name], None), list[str]()
    if _fill_merged(rows, merges[name]):
        notes.append("A number in merged cells was read once for each of their rows.")
    found = detect(_head(rows, first), request.names, None, reading.header, bool(request.labels))
    if others := [repr(other) for other in heads if other != name]:
        notes.append(f"The sheet {name!r} was read, and not {', '.join(others)}.")
    if formulas:
        notes.append(
            f"Formulas that were never calculated are missing values: {formulas:,} in {origin}. "
            f"{ADVICE}."
        )
    found.notes.extend(notes)

    def batches() -> Iterator[Batch]:
        done = found.skip
        for batch in batched(islice(rows, done, None), len(found.names), _arrays):
            yield batch, (done := done + len(batch)) / len(rows)

    return Grid(found, origin, _typed).contents(batches, Convention(reading.decimal), request)


def _sheets(
    path: str, wanted: str | None
) -> tuple[dict[str, CalamineSheet], int, dict[str, list[Merge]]]:
    """Also the number of formulas without results, and each sheet's merged cells."""
    try:
        # From a file object the format is told by its content, and not by its name.
        with open(path, "rb") as file:
            archive = zipfile.ZipFile(file) if file.read(2) == b"PK" else None
            parts = archive.namelist() if archive else []
            file.seek(0)
            own, formulas = (
                repaired(archive) if archive and "xl/workbook.xml" in parts else (file, 0)
            )
            book = CalamineWorkbook.from_filelike(own)
            ods = archive.read("content.xml") if archive and "content.xml" in parts else None
        names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        matching = [name for name in names if wanted is None or folded(name) == folded(wanted)]
        if wanted is not None and not matching:
            raise _choose_among(names)
        sheets = {n: book.get_sheet_by_name(n, load_merged_cells=not ods) for n in matching}
        if ods:
            return sheets, formulas, merges_by_sheet(ods)
        return sheets, formulas, {n: s.merged_cell_ranges or [] for n, s in sheets.items()}
    except _DAMAGE as error:
        raise DataError(
            f"it is damaged, locked or too large, or is an archive and not a workbook ({error})"
        ) from None


def _rows(sheet: CalamineSheet, most: int | None) -> list[list[Any]]:
    """From the sheet's first row, up to so ``most`` past its first cell. An empty cell is None."""
    rows = most and (sheet.start or (0, 0))[0] + most
    return (
        sheet.to_python(False, rows, preserve_errors=True, empty_as_none=True)
        if sheet.start
        else []
    )


def _fill_merged(rows: list[list[Any]], ranges: Iterable[Merge]) -> bool:
    """Give a merged cell's value to each of its rows that has another. Say if any was a number."""
    copies = [
        (row, j, rows[top][j])
        for (top, j), (bottom, _) in ranges
        for row in rows[top + 1 : bottom + 1]
        if j < len(row) and any(cell is not None for cell in row)
    ]
    for row, j, cell in copies:
        row[j] = cell
    return any(type(cell) in (int, float) for *_, cell in copies)


def _head(rows: list[list[Any]], first: int) -> list[Row]:
    texts = (list(map(_text, row)) for row in islice(rows, first, None))
    filled = ((i, cells) for i, cells in enumerate(texts, first) if any(cells))
    return [
        Row(i, i + 1, own, ", ".join(filter(None, own))) for i, own in islice(filled, HEAD_ROWS)
    ]


def _chosen(heads: dict[str, list[Row]], request: Request) -> str:
    if not heads:
        raise NoRows("it is empty")
    names = [n for n, head in heads.items() if request.labels or any(r.has_value for r in head)]
    columns = set(map(folded, request.names))
    names = [
        name for name in names if any(columns <= set(map(folded, row.cells)) for row in heads[name])
    ] or names
    if len(names := names or list(heads)) > 1:
        raise _choose_among(names)
    return names[0]


def _choose_among(names: Sequence[str]) -> DataError:
    return DataError(f"it has the sheets {', '.join(map(repr, names))}; choose one with --sheet")


def _text(cell: Any) -> str:
    """A cell as a text file would have it, so that a sheet is laid out as one is."""
    if isinstance(cell, timedelta):
        return f"{cell.days} days {cell - timedelta(cell.days)}"
    if isinstance(cell, CellError):
        return _ERROR
    return "" if cell is None else str(cell).strip().removesuffix(".0" * isinstance(cell, float))


def _arrays(columns: Iterable[Sequence[Any]]) -> list[Any]:
    """Each column as text, and then the cells of each that are numbers."""
    texts, numbers = [], []
    for cells in columns:
        own = [cell if type(cell) in (float, int) else None for cell in cells]
        numbers.append(pa.array(own, pa.float64()))
        rest = [None if type(c) in (float, int) else _text(c) or None for c in cells]
        texts.append(pc.coalesce(pa.array(rest, pa.string()), numbers[-1].cast(pa.string())))
    return texts + numbers


def _typed(batch: Any, position: int) -> Any:
    """A number is never read from its text, in which a mark could be taken two ways."""
    text, numbers = batch[position], batch[position + batch.num_columns // 2]
    text = pc.if_else(pc.equal(text, _ERROR), None, text)
    if numbers.null_count == len(numbers):
        return text
    if numbers.null_count == text.null_count:
        return numbers
    return np.where(cells_of(numbers.is_valid()), numbers_of(numbers).values, cells_of(text))
