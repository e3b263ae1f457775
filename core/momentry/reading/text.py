"""Delimited text, read in blocks by pyarrow."""

import csv
import io
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from momentry.conversion import spelling
from momentry.errors import DataError
from momentry.reading.cells import Batch, Grid, batched, common_mark, holds
from momentry.reading.columns import Reading, Request
from momentry.reading.contents import Contents
from momentry.reading.layout.footers import is_remark
from momentry.reading.layout.rows import NO_SEPARATOR, head_of, least_rows, recorded
from momentry.reading.layout.separators import find_dialect
from momentry.reading.layout.tops import detect

_BLOCK_BYTES = 1 << 20


class Text:
    """A text file, perhaps compressed. ``origin`` is its name in messages."""

    def __init__(self, path: str, origin: str, request: Request, reading: Reading) -> None:
        self._path, self._origin, self._request, self._reading = path, origin, request, reading
        self._first, labels = reading.skip or 0, bool(request.labels)
        self._head = head_of(islice(self._lines(), self._first, None))
        self._dialect = find_dialect(self._head, reading.decimal, reading.separator, labels)
        self._rows = rows = self._dialect.rows(self._head, self._first)
        if any(row.end > row.line + 1 for row in rows):
            self._refuse_stray_quote()
        if any(len(row.cells) == 1 and len(row.text) > csv.field_size_limit() for row in rows):
            self._refuse_long_line(csv.field_size_limit())
        self._layout = detect(rows, request.names, self._dialect.separator, reading.header, labels)
        self.mark = common_mark(self._layout.columns)

    def contents(self, elsewhere: Callable[[], str | None]) -> Contents:
        """The decimal mark may be found ``elsewhere``, in the other files of the same table."""
        if not (self._reading.decimal or self._reading.separator):
            self._layout.notes.extend(self._other_reading())
        grid = Grid(self._layout, self._origin)
        read = self._padded_batches if self._dialect.padded else self._batches
        convention = spelling.Convention(
            self._reading.decimal, self._dialect.separator, lambda: self.mark or elsewhere()
        )
        return grid.contents(lambda: read(grid), convention, self._request)

    def _other_reading(self) -> Iterator[str]:
        """A note, where lines such as 1,4 or 1 400 may each be one number or two."""
        separator, found = self._dialect.separator, self._layout
        if separator == NO_SEPARATOR:
            remedy = "If there are two columns, give --separator."
            numbers = map(spelling.plain, filter(spelling.is_number, found.columns[0]))
            if self.mark == ",":
                yield f"The file was read as one column, with commas as decimal marks. {remedy}"
            elif any(" " in cell for cell in numbers):
                yield f"The file was read as one column, with spaces in thousands. {remedy}"
        elif separator in ", " and found.names == ["1", "2"] and "2" not in self._request.names:
            lines = [row.text for row in self._rows if row.line >= found.skip]
            if all(map(spelling.is_number, lines)):
                yield (
                    f"Lines such as {lines[0]!r} were read as two columns. If each is one number, "
                    f"{'give --decimal , or ' * (separator == ',')}put a name above them."
                )

    def _lines(self) -> Iterator[str]:
        with io.TextIOWrapper(
            pa.input_stream(self._path), self._reading.encoding, newline=""
        ) as file:
            yield file.readline().lstrip("\ufeff")
            yield from file

    def _batches(self, grid: Grid) -> Iterator[Batch]:
        keys = list(map(str, range(len(grid.layout.names))))
        uneven: list[str] = []

        def set_aside(row: Any) -> str:
            uneven.append(row.text)
            return "skip"

        def judge_uneven() -> None:
            for text in uneven:
                if "\n" in text or "\r" in text:
                    self._refuse_stray_quote()
                self._pass_over(next(self._dialect.reader([text]), []), text, grid)
            uneven.clear()

        size, line = os.path.getsize(self._path), sum(map(len, self._head)) // len(self._head)
        block = max(_BLOCK_BYTES, line * least_rows(len(keys)))
        try:
            reader = pyarrow.csv.open_csv(
                pa.input_stream(self._path),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=block,
                    skip_rows=self._layout.skip,
                    column_names=keys,
                    encoding=self._reading.encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._dialect.separator,
                    newlines_in_values=True,
                    # In one column an empty line may be a missing value, so it is counted.
                    ignore_empty_lines=len(keys) > 1,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(keys, pa.string()),
                    null_values=[""],
                    strings_can_be_null=len(keys) == 1,
                    quoted_strings_can_be_null=False,
                ),
            )
            for done, batch in enumerate(reader, start=1):
                if any(holds(column, b"\n", b"\r") for column in batch.columns):
                    self._refuse_stray_quote()
                judge_uneven()
                yield batch, done * block / size
        except pa.ArrowInvalid:
            # A quote that is open for longer than a block ends so, with no word of where.
            self._refuse_stray_quote()
            self._refuse_long_line(block)
            raise
        judge_uneven()

    def _padded_batches(self, grid: Grid) -> Iterator[Batch]:
        """Arrow has no option for padding, so these rows are split by Python's reader."""
        width, size, read = len(grid.layout.names), os.path.getsize(self._path), 0

        def rows() -> Iterator[list[str]]:
            nonlocal read
            for cells, lines in self._records(self._layout.skip):
                read += len(lines[0])
                if len(lines) > 1:
                    self._refuse_stray_quote()
                if cells is None:
                    self._refuse_long_line(csv.field_size_limit())
                cells = cells or []
                if len(cells) == width and not (width > 1 and cells[0] == "#"):
                    yield cells
                else:
                    self._pass_over(cells, lines[0].strip(), grid)

        def arrays(columns: Iterable[Any]) -> list[Any]:
            return [pa.array(cells, pa.string()) for cells in columns]

        return ((batch, read / size) for batch in batched(rows(), width, arrays))

    def _pass_over(self, cells: list[str], text: str, grid: Grid) -> None:
        """Refuse a row of the wrong length, unless it is blank or a remark."""
        if not text.strip(self._dialect.separator + " \t\x1a"):
            return
        if not (cells and is_remark(cells)):
            raise DataError(
                f"the line {text[:60]!r} has {len(cells)} cell{'s' * (len(cells) != 1)}, where the "
                f"others have {len(grid.layout.names)}. Mend it, or give --separator or --skip"
            )
        grid.remarks.append(text)

    def _records(
        self, skip: int, strict: bool = False
    ) -> Iterator[tuple[list[str] | None, list[str]]]:
        """The cells of each row, or None if it cannot be split, and the lines that it takes."""
        taken: list[str] = []
        lines = recorded(islice(self._lines(), skip, None), taken)
        reader = self._dialect.reader(lines, strict)
        while True:
            try:
                yield next(reader), taken
            except csv.Error:
                yield None, taken
            except StopIteration:
                return
            taken.clear()

    def _refuse_long_line(self, most: int) -> None:
        for number, line in islice(enumerate(self._lines(), start=1), self._first, None):
            if len(line.encode()) > most:
                raise DataError(f"line {number} is too long for a row: {len(line):,} characters")

    def _refuse_stray_quote(self) -> None:
        if self._stray_quote:
            raise DataError(
                f"a quote opens in {self._stray_quote} and is not closed there, so the rows after "
                "it would be read as one cell. Close it or remove it"
            )

    @cached_property
    def _stray_quote(self) -> str | None:
        """The place of a quote that takes in other rows. Arrow reads past one without a word.

        A cell may hold line breaks. It is at fault if it is never properly closed, or if a second
        stray quote closes it and its lines are rows in their own right.
        """
        line = self._first
        for cells, lines in self._records(line, strict=True):
            if len(lines) > 1 and (cells is None or self._are_rows(lines, len(cells))):
                return f"{self._row_at(line)}line {line + 1} ({lines[0].strip()[:60]!r})"
            line += len(lines)
        return None

    def _are_rows(self, lines: Sequence[str], width: int) -> bool:
        """Whether two of the lines have enough cells, and a number in the same one."""
        split = (self._dialect.reader([line.replace('"', "_")]) for line in lines)
        cells = (
            (i, cell.strip("_ "))
            for rows in split
            for row in rows
            if len(row) >= width
            for i, cell in enumerate(row)
        )
        positions = Counter(
            i
            for i, cell in cells
            if spelling.is_value(cell) or (cell and spelling.is_missing(cell))
        )
        return max(positions.values(), default=0) > 1

    def _row_at(self, line: int) -> str:
        """The row of data that starts on a line, in words, where the rows above it tell."""
        above = [row for row in self._rows if row.end <= line]
        if not any(row.has_value for row in above):
            return ""
        start, row = detect(above, (), self._dialect.separator, self._reading.header).skip, 1
        for cells, lines in self._records(start):
            if start >= line:
                break
            start, row = start + len(lines), row + any(cells or ())
        return f"row {row}, on "
