"""Which of the rows above the data names the columns."""

import re
from collections.abc import Sequence

from momentry.conversion.spelling import folded, is_value
from momentry.errors import DataError
from momentry.reading.layout.rows import (
    BARE_UNIT,
    PROSE,
    Row,
    columns_of,
    commented_names,
    mostly,
    usual_width,
)

MARKED_UNIT = re.compile(r"[-–—:=%]*|\(.*\)|\[.*\]")


class Head:
    """The first rows of a table: what its data usually look like, and what names them."""

    def __init__(
        self, rows: Sequence[Row], asked: Sequence[str], separator: str | None, wordy: bool
    ) -> None:
        self.rows, self.separator = rows, separator
        valued = [row for row in rows if wordy or row.has_value]
        valued = [row for row in valued if not row.is_comment] or valued
        self.width = usual_width(valued, wordy)[0] or len(rows[0].cells)
        self.body = [row for row in valued if len(row.cells) == self.width]
        self.columns = columns_of(self.body, self.width)
        self.numeric = [i for i, cells in enumerate(self.columns) if mostly(cells, is_value)]
        positions = {str(i + 1) for i in range(self.width)}
        self.asked = set(map(folded, asked)) - positions
        #: The first row that holds the most of the user's names, and so is the header.
        self.asked_row = max(filter(self._hits, rows), key=self._hits, default=None)
        #: Whether the user has said that there is a header.
        self.is_told = False

    def _hits(self, row: Row) -> int:
        return len(self.asked.intersection(map(folded, row.cells))) if self.asked else 0

    @property
    def positions(self) -> list[str]:
        """The names of the columns where there is no header."""
        return [str(i + 1) if cells else "" for i, cells in enumerate(self.columns)]

    def header(self, start: int) -> tuple[Row | None, list[str]]:
        """The row that names the columns, and their names; positions where there is none."""
        named = [(row, names) for row in self.rows[:start] if (names := self.names_in(row))]
        if not named:
            self._refuse_short_header(start)
            return None, self.positions
        if len(named) > 1 and self._are_units(named[-1][1], named[-2][1]):
            named.insert(0, named.pop())

        def merit(candidate: tuple[Row, list[str]]) -> tuple[int, bool]:
            row, names = candidate
            return len(self.asked.intersection(map(folded, names))), not row.is_comment

        return max(reversed(named), key=merit)

    def _are_units(self, cells: list[str], above: list[str]) -> bool:
        bare = self.width > 1 and all(above[i] for i in self.numeric)
        if bare and all(cells[i] == "-" for i in self.numeric):
            return True
        return all(MARKED_UNIT.fullmatch(c) or (bare and BARE_UNIT.fullmatch(c)) for c in cells)

    def names_in(self, row: Row) -> list[str] | None:
        """A name for each column, if the row could be the header."""
        cells, width = row.cells, self.width
        if row.text.startswith(("```", "sep=")):
            return None
        if re.match("#(?! of )", row.text):
            names = commented_names(row.text)
            resplit = len(cells) != width or (self.separator == " " and '"' not in row.text)
            if resplit and len(names) == width > 1 and all(names):
                return names
            # A # by itself may name a column of row labels.
            labels = 0 not in self.numeric or _counts_rows(self.columns[0])
            if cells[0] != "#" or (self.separator == " " and not labels):
                cells = [cells[0].lstrip("#").strip(), *cells[1:]]
                if len(cells) != width or not cells[0]:
                    return None
        if len(cells) == width - 1 > 0 and self.columns[-1] and self._has_row_names(row):
            return ["", *cells]
        if any(self.columns[len(cells) :]) or (self.separator == " " and any(cells[width:])):
            return None
        full = [i for i in self.numeric if i and 2 * len(self.columns[i]) > len(self.body)]
        return None if full and not any(cells[1:]) else (cells + [""] * width)[:width]

    def _has_row_names(self, header: Row) -> bool:
        """R and pandas leave these out of the header. But a comma may lie within a number."""
        first, below = self.columns[0], self.body[0]
        if self.width == 2 and not (below.has_value and header.end == below.line):
            return False
        if below.text.startswith('"'):
            return True
        if self.separator in (None, "," * (not self.is_told)) or len(set(first)) < len(self.body):
            return False
        are_names = 0 not in self.numeric or "".join(first).isdigit()
        is_title = not all(header.cells) or PROSE.search(header.cells[-1])
        is_sure = self.is_told or self.separator != " " or 0 not in self.numeric
        return _counts_rows(first) or (are_names and is_sure and not is_title)

    def _refuse_short_header(self, start: int) -> None:
        """Bare commas in numbers split each row into more cells than the header has."""
        row = self.rows[start - 1]
        terse = self.separator == "," and ", " not in row.text and not row.is_comment
        if start and terse and 1 < len(row.cells) < self.width and all(row.cells):
            raise DataError(
                f"the header has {len(row.cells)} names, and the rows have {self.width} cells. "
                "Where a number holds a comma, put it in quotes. If the first cell names the row, "
                "give --header; if that line is a title, --skip"
            )


def _counts_rows(cells: Sequence[str]) -> bool:
    """Whether a column is 0, 1, 2, … or 1, 2, 3, …"""
    return any(list(cells) == [str(i + first) for i in range(len(cells))] for first in (0, 1))
