"""A grid of text, from a text file or a sheet, as contents: its rows of data, and no others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, filterfalse, islice
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from momentry.conversion import spelling
from momentry.errors import DataError
from momentry.reading.columns import DURATIONS, SIGNS, Request
from momentry.reading.contents import Block, Contents
from momentry.reading.gaps import MISSING_VALUE
from momentry.reading.layout.footers import TOTAL, footer, subtotal
from momentry.reading.layout.rows import COMMENT, FOOTER_ROWS, HEAD_ROWS, NoRows, least_rows, mostly
from momentry.reading.layout.tops import Layout

_BLOCK_CELLS = 1 << 18

#: A batch of text columns, and the share of the file that has been read with it.
Batch = tuple[Any, float]


def batched(
    rows: Iterable[Sequence[Any]], width: int, arrays: Callable[[Iterable[Any]], list[Any]]
) -> Iterator[Any]:
    """Rows of ``width`` cells as Arrow batches, whose ``arrays`` are made from the columns."""
    rows = iter(rows)
    while block := list(islice(rows, max(least_rows(width), _BLOCK_CELLS // width))):
        columns = arrays(zip(*block, strict=True))
        yield pa.record_batch(columns, names=list(map(str, range(len(columns)))))


def holds(column: Any, *characters: bytes) -> bool:
    """A quick test of a text column, which may also see cells that have been sliced off it."""
    text = bytes(column.buffers()[2] or b"")
    return any(character in text for character in characters)


@dataclass
class Grid:
    """The rows under a header. Each that is left out is counted, for the notes.

    A sheet's batches have further columns after those of the text, which `typed` reads.
    """

    layout: Layout
    origin: str
    #: Only of a sheet: a batch's column at a position, in which numbers are still numbers.
    typed: Callable[[Any, int], Any] | None = None
    remarks: list[str] = field(default_factory=list)
    _blank: int = 0
    _seeks_subtotals: bool = True
    _commented: int = 0

    def contents(
        self,
        batches: Callable[[], Iterator[Batch]],
        convention: spelling.Convention,
        asked: Request,
    ) -> Contents:
        """``batches`` reads every column."""
        notes, columns = list(self.layout.notes), self.layout.columns
        if not asked.columns or asked.covariates or not self.layout.has_numbers:
            columns = self._with_late_cells(columns, batches)
        if not (asked.labels or self.layout.has_numbers or any(map(_has_value, columns))):
            raise _without_numbers(self.layout, columns)

        def blocks(wanted: list[int], blank_rows: bool) -> Iterator[Block]:
            # In a column of groups or of levels, "Total" is one label among others.
            has_levels = asked.in_groups or asked.labels or asked.covariates
            labelling = [i for i, own in enumerate(head) if own is None or not i]
            labelling = [i for i in labelling if not (has_levels and i in wanted)]
            numeric = [i for i in wanted if head[i] is not None]
            for batch, share in self._without_footer(self._filled(batches(), blank_rows), notes):
                self._refuse_totals(batch, labelling, numeric)
                yield [self.typed(batch, i) if self.typed else batch[i] for i in wanted], share
            notes.extend(self._account())

        head = [
            np.array([spelling.estimate(cell) for cell in cells if spelling.is_number(cell)])
            if spelling.are_numbers(cells)
            else None
            for cells in columns
        ]
        kinds = {i: _kind(cells) for i, cells in enumerate(columns) if head[i] is None}
        reserves = {i: kind for i, kind in kinds.items() if kind}
        for i, cells in enumerate(columns if asked.covariates else ()):
            # Beside "3+" or "5-10", numbers are labels too.
            if any(map(spelling.is_band, cells)):
                head[i], reserves[i] = None, "ranges"
        gap = "a missing value or an error, such as #DIV/0!," if self.typed else MISSING_VALUE
        return Contents(self.layout.names, head, reserves, blocks, convention, notes, gap)

    def _texts(self, batch: Any) -> list[Any]:
        return list(batch.columns[: len(self.layout.names)])

    def _with_late_cells(
        self, columns: list[list[str]], batches: Callable[[], Iterator[Batch]]
    ) -> list[list[str]]:
        """With the first cells of each named column that is blank at the top of the table."""
        columns = list(columns)
        blank = {i for i, name in enumerate(self.layout.names) if name and not columns[i]}
        for batch, _ in batches() if blank else ():
            for i in blank:
                cells = (cell.strip() for cell in batch[i].drop_null().unique().to_pylist())
                columns[i] = list(islice(filterfalse(spelling.is_missing, cells), HEAD_ROWS))
            if not (blank := {i for i in blank if not columns[i]}):
                break
        self.remarks.clear()
        return columns

    def _filled(self, batches: Iterator[Batch], blank_rows: bool) -> Iterator[Batch]:
        """Without comments, and blank rows. In one column, an empty cell in quotes is a gap.

        With ``blank_rows``, only those at the end are left out.
        """
        held = None
        for batch, share in batches:
            batch = pa.concat_batches([held, batch]) if held else batch
            first, held = batch.column(0), None
            if len(self.layout.names) == 1:
                filled = first.is_valid()
            elif not first.null_count and pc.min(_lengths(first)).as_py():
                filled = None
            else:
                lengths = pc.max_element_wise(*map(_lengths, self._texts(batch)))
                filled = lengths.fill_null(0).cast(pa.bool_())
            if filled is not None and filled.false_count:
                kept = pc.indices_nonzero(filled)
                end = kept[-1].as_py() + 1 if len(kept) else 0
                batch, held = batch[:end] if blank_rows else batch.filter(filled), batch[end:]
                self._blank += end - len(batch)
            yield self._without_comments(batch), share

    def _without_comments(self, batch: Any) -> Any:
        if not holds(batch.column(0), b"#", b"`"):
            return batch
        marked = pc.match_substring_regex(batch.column(0), f"^({COMMENT})")
        keep = np.ones(len(batch), dtype=bool)
        for i in pc.indices_nonzero(marked).to_pylist():
            cells = [(column[i].as_py() or "").strip() for column in self._texts(batch)]
            if not any(map(spelling.is_value, cells)):
                keep[i] = False
                self.remarks.append(" ".join(cells).strip())
            else:
                self._commented += 1
        return batch if keep.all() else batch.filter(keep)

    def _without_footer(self, batches: Iterator[Batch], notes: list[str]) -> Iterator[Batch]:
        last = None
        for batch, share in batches:
            if last is not None and len(batch) < FOOTER_ROWS:
                batch = pa.concat_batches([last, batch])
            elif last is not None:
                yield last, share
            last = batch
        if last is None:
            return
        end = zip(*(cells.to_pylist() for cells in self._texts(last[-FOOTER_ROWS:])), strict=True)
        rows = [[(cell or "").strip() for cell in row] for row in end]
        if labels := footer(rows):
            above = last.column(0)[: -len(labels)].drop_null().unique().to_pylist()
            labels = footer(rows, map(str.strip, above))
        if labels:
            notes.append(
                f"The end of {self.origin} was left out, as it summarises the rows above: "
                f"{', '.join(map(repr, labels))}."
            )
        yield last[: len(last) - len(labels)], 1.0

    def _refuse_totals(self, batch: Any, labelling: list[int], numeric: list[int]) -> None:
        """Rows that start with a bare "Total", and those whose numbers bear out such a word."""
        for i in labelling:
            labels, row = batch[i], -1
            if not ((self._seeks_subtotals or not i) and holds(labels, b"otal", b"OTAL")):
                continue
            if not i:
                row = pc.index(pc.match_substring_regex(labels, TOTAL), True).as_py()
            if row < 0 and self._seeks_subtotals:
                row = subtotal(labels, [batch[j] for j in numeric])
            if row >= 0:
                raise DataError(
                    f"a row labelled {labels[row].as_py().strip()[:40]!r} stands among the data, "
                    "and seems to sum other rows. Remove such rows, or rename them if they are data"
                )
        self._seeks_subtotals = False

    def _account(self) -> Iterator[str]:
        if blank := self._blank:
            yield f"{_rows(blank)} of {self.origin} held nothing, and {_were(blank)} left out."
        if self._commented:
            yield (
                f"{_rows(self._commented)} of {self.origin} started with # but held numbers, and "
                f"{_were(self._commented)} read as data. Remove any that is a comment."
            )
        if remarks := len(self.remarks):
            yield (
                f"{_rows(remarks)} of {self.origin} held only a remark, and {_were(remarks)} left "
                f"out; the first is {self.remarks[0][:60]!r}."
            )


def common_mark(columns: Sequence[Sequence[str]]) -> str | None:
    """The decimal mark that the numeric columns show, if they agree."""
    numeric = [cells for cells in columns if mostly(cells, spelling.is_number)]
    marks = {next(filter(None, map(spelling.mark_of, cells)), None) for cells in numeric} - {None}
    return marks.pop() if len(marks) == 1 else None


def _kind(cells: Sequence[str]) -> str:
    """What a column that is not of numbers holds, unless that is mere text."""
    if mostly(cells, spelling.is_value):
        return "true or false" if mostly(cells, str.isalpha) else DURATIONS
    if mostly(cells, spelling.unit_of):
        return f"text with the unit {mode(filter(None, map(spelling.unit_of, cells)))!r}"
    return SIGNS if spelling.are_signs(cells) else ""


def _has_value(cells: Sequence[str]) -> bool:
    return any(map(spelling.is_value, cells))


def _without_numbers(layout: Layout, columns: Sequence[Sequence[str]]) -> DataError:
    for cell in sorted(chain(*columns), key=lambda cell: not spelling.unit_of(cell)):
        if advice := spelling.advice(cell):
            return DataError(f"the value {cell[:40]!r} is not a number. {advice}")
    cause = f"it holds no numbers under {', '.join(layout.names)[:40]!r}"
    advice = "Columns of labels take the family categorical; or give --separator or --skip"
    if not any(columns):
        return NoRows(". ".join([cause, *layout.notes]).rstrip("."))
    return DataError(" ".join([f"{cause}.", *layout.notes, advice]))


def _lengths(column: Any) -> Any:
    return pc.binary_length(pc.utf8_trim_whitespace(column))


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count > 1)}"


def _were(count: int) -> str:
    return "was" if count == 1 else "were"
