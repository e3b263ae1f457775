"""Where the data start, and what is said of the rows above them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from momentry.conversion.spelling import is_number, is_readable, is_value, unit_of
from momentry.errors import DataError
from momentry.reading.layout.headers import MARKED_UNIT, Head
from momentry.reading.layout.rows import (
    BARE_UNIT,
    PROSE,
    NoRows,
    Row,
    all_values,
    columns_of,
    is_wordy,
)

#: Under a first row of 0, 1, 2, this many numbers with decimals show it to be pandas' header.
_FRACTIONS_UNDER_HEADER = 10
#: A preamble of keys and values ends within this many rows.
_PREAMBLE_ROWS = 30
#: A note quotes this many lines, and counts the rest.
_QUOTED_LINES = 5
#: A spreadsheet's error, a query, or a number that is hedged or mistyped. It is never a name.
_SPOILT = re.compile(
    r"#[A-Z/0]+[!?]|\?+|(about|approx\.?|around|ca?\.?|[^\w(\[#]*) ?\d[\dOol]*([.,]+\d.*|[^\w%]*)"
)
#: What people write for a value that they do not have. Under a header it is no name and no unit.
_NO_VALUE = re.compile(
    r"n[./][adr]\.?|bdl|< ?lo[dq]|tb[cd]|nil|missing|unknown|no (data|value|result|reading|sample)"
    r"|not (detected|measured|recorded)|(about|too|over|under) \w+|(?-i:ND|ERR|ERROR)",
    re.I,
)
#: A field's width and type in the tables of the USGS; and its key in a survey from Qualtrics.
_FIELD_FORMAT, _IMPORT_ID = re.compile(r"\d+[sdn]"), re.compile(r'\{"ImportId":.*')


@dataclass(frozen=True)
class Layout:
    """``skip`` lines come before the data. A column with no name in the header is named ""."""

    skip: int
    names: list[str]
    #: The first cells of each column, without the missing ones.
    columns: list[list[str]]
    notes: list[str]
    #: Whether there were numbers to show where the data start.
    has_numbers: bool


def detect(
    rows: Sequence[Row],
    asked: Sequence[str] = (),
    separator: str | None = None,
    header: bool | None = None,
    labels: bool = False,
) -> Layout:
    """Find the header and the first row of data.

    ``asked`` holds the user's column names, and ``header`` is what they say of one. A table that is
    read for ``labels`` need hold no numbers.

    >>> from momentry.reading.layout.rows import Dialect
    >>> layout = detect(Dialect(";").rows(["Weights, 2024", "", "id;kg", "a;1,5", "b;2"]))
    >>> layout.skip, layout.names, layout.notes
    (3, ['id', 'kg'], ["Left out above the data, as a title or units: line 1 ('Weights, 2024')."])
    """
    if not rows:
        raise NoRows("it is empty")
    wordy = (labels and is_wordy(rows)) or not any(row.has_value for row in rows)
    top = _Top(rows, asked, separator, wordy)
    top.is_told, notes, fields = bool(header), list[str](), list[Row]()
    if header is False:
        named, names, start = None, top.positions, rows.index((top.full or rows)[0])
    elif described := _described(rows):
        named, start = described
        names, fields = named.cells, list(rows[rows.index(named) + 1 : start])
        notes.append(f"Left out under the header, as it describes the fields: {_quoted(fields)}.")
    elif header:
        named = top.asked_row = top.first_named()
        names, start = top.names_in(named) or named.cells, rows.index(named) + 1
        start = start if wordy else top.start(start)
    else:
        named, names, start = top.among_labels(notes) if wordy else top.among_numbers(notes)
    above = rows[: start - len(fields)]
    if others := [row for row in above if row is not named and not re.match('"?sep=', row.text)]:
        notes.append(f"Left out above the data, as a title or units: {_quoted(others)}.")
        doubted = named and not header and named is not top.asked_row
        if named and doubted and top.is_headed(rows.index(named)):
            notes.append(f"The header was taken to be {_quoted([named])}; if not, give --header.")
    skip = rows[start - 1].end if start else rows[0].line
    return Layout(skip, names, columns_of(rows[start:], len(names)), notes, not wordy)


def _described(rows: Sequence[Row]) -> tuple[Row, int] | None:
    """The header and the index of the first row of data, if rows between describe the fields."""
    lines = [row for row in rows if not row.is_comment][:_PREAMBLE_ROWS]
    for i, (above, row) in enumerate(pairwise(lines)):
        if len(row.cells) == len(above.cells) and all(map(_IMPORT_ID.fullmatch, row.cells)):
            has_questions = i > 0 and len(lines[i - 1].cells) == len(row.cells)
            return lines[i - has_questions], rows.index(row) + 1
    formats = [row for row in lines if all(map(_FIELD_FORMAT.fullmatch, row.cells))]
    if formats and formats == lines[1:2] and len(lines[0].cells) == len(lines[1].cells) > 1:
        return lines[0], rows.index(lines[1]) + 1
    return None


def _quoted(rows: Sequence[Row]) -> str:
    """The first few with their line numbers, for a note."""
    shown = [f"line {row.line + 1} ({row.text[:60]!r})" for row in rows[:_QUOTED_LINES]]
    more = len(rows) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")


class _Top(Head):
    """Tells the rows of data, sound or faulty, from those above them."""

    @property
    def full(self) -> list[Row]:
        return [row for row in self.rows if len(row.cells) == self.width and not row.is_comment]

    def first_named(self) -> Row:
        """The first row that could be the header. A comment is, only right above numbers."""
        rows = [row for row in self.rows[self._preamble() :] if self.names_in(row)] or self.rows
        i = next((i for i, row in enumerate(rows) if not row.is_comment), 0)
        return rows[i - 1] if i and self._is_sound(rows[i]) else rows[i]

    def among_numbers(self, notes: list[str]) -> tuple[Row | None, list[str], int]:
        """The header, the names, and the index of the first row of data."""
        if self._is_numbered(start := self.start(self._preamble())):
            line = _quoted([self.rows[start]]).capitalize()
            if self._has_numbered_header(start):
                notes.append(f"{line} was taken as the header; if it is data, give --no-header.")
                start += 1
            else:
                notes.append(f"{line} was read as data, but may be a header. If so, give --header.")
        return *self.header(start), start

    def among_labels(self, notes: list[str]) -> tuple[Row | None, list[str], int]:
        """The header holds the user's names; or else it is the first row that fills most columns.

        That row is data if most of its cells come again below it.
        """
        used = sum(map(bool, self.columns))
        named = [
            (row, own) for row in self.rows if not row.is_comment and (own := self.names_in(row))
        ]
        filled = [pair for pair in named if 2 * sum(map(bool, pair[1])) > used] or named
        if not filled:
            raise NoRows("it holds no numbers and no labels")
        top, names = next((pair for pair in named if pair[0] is self.asked_row), filled[0])
        start = self.rows.index(top)
        # Where files were joined, a header comes again as a whole, and its cells in no other row.
        joined = len(set(filter(None, names))) == used > 2
        below = [r for r in self.rows[start + 1 :] if not (joined and r.cells == top.cells)]
        again = sum(map(list.__contains__, columns_of(below, self.width), names))
        if top is self.asked_row or 2 * again <= sum(map(bool, names)):
            return top, names, start + 1
        notes.append(
            f"There is no header, as the labels of {_quoted([top])} come again below it. If it is "
            "one, give --header."
        )
        return None, self.positions, start

    def start(self, least: int) -> int:
        """The index of the first row of data, which is at least this."""
        sound = (i for i in range(least, len(self.rows)) if self._is_sound(self.rows[i]))
        if (start := next(sound, None)) is None and self.is_told:
            return least
        if start is None:
            raise DataError("no row has a number in every numeric column; give --header or --skip")
        for i in reversed(range(start)):
            if self._is_faulty(i):
                start = i
            elif not self._is_gaps(self.rows[i]):
                # Between a header and the numbers, a row with none is data that are missing.
                return i + 1 if self.names_in(self.rows[i]) else start
        return start

    def _preamble(self) -> int:
        """How many rows such as "Year,2024" come before a blank line and the first header."""
        for i, row in enumerate(self.rows[:_PREAMBLE_ROWS]):
            cells = self._values(row)
            if cells and not any(map(is_readable, cells)):
                below = {_shape(other.cells[0]) for other in self.rows[i + 1 :]}
                labels = [other.cells[0] for other in self.rows[:i] if other.has_value]
                keys = not any(is_value(label) or _shape(label) in below for label in labels)
                apart = i > 0 and self.rows[i - 1].end < row.line
                is_header = self.width > 1 and not any(re.search(r"\d", cell) for cell in cells)
                followed = any(map(self._is_sound, self.rows[i + 1 :]))
                return i if keys and apart and is_header and followed else 0
        return 0

    def _values(self, row: Row) -> list[str]:
        return [row.cells[i] for i in self.numeric] if len(row.cells) == self.width else []

    def _is_sound(self, row: Row) -> bool:
        cells = self._values(row)
        if (row.is_comment and not self.body[0].is_comment) or not any(cells):
            return False
        named = row is self.asked_row and not self._shared_shapes(row)
        return all(map(is_readable, cells)) and not named

    def _is_gaps(self, row: Row) -> bool:
        blank = len(row.cells) == self.width and not any(self._values(row))
        return blank and not row.is_comment and row is not self.asked_row

    def is_headed(self, index: int) -> bool:
        """Whether a row that could name every column is on the line above."""
        above = self.rows[index - 1]
        if not index or above.end < self.rows[index].line or PROSE.search(above.text):
            return False
        return any(self._values(above)[-1:])

    def _is_faulty(self, index: int) -> bool:
        """Whether a row just above the sound ones is data with a fault in it."""
        row, headed = self.rows[index], self.is_headed(index)
        if row.is_comment or row is self.asked_row:
            return False
        if len(row.cells) != self.width:
            return row.has_value if headed else len(row.cells) > 1 and bool(all_values([row]))
        cells = self._values(row)
        if any(map(is_value, cells)):
            return bool(row.cells[0]) or headed
        # A header's word may be one of its column's labels too, so alone that shows too little.
        if any(headed or not any(cells) or "0" in shape for shape in self._shared_shapes(row)):
            return True
        unlike_units = all(map(_NO_VALUE.fullmatch, cells)) or any(map(unit_of, cells))
        under_header = headed and not self.rows[index - 1].is_comment
        quantity = len(cells) == 1 and BARE_UNIT.fullmatch(unit_of(cells[0]) or "")
        return any([under_header and unlike_units, quantity, *map(_SPOILT.fullmatch, cells)])

    def _shared_shapes(self, row: Row) -> list[str]:
        """The text cells that other rows have too, with all digits as 0, so that S1 is like S2."""
        others, numeric = [other for other in self.body if other is not row], set(self.numeric)
        return [
            _shape(cell)
            for i, cell in enumerate(row.cells[: self.width])
            if i not in numeric and not MARKED_UNIT.fullmatch(cell)
            if any(_shape(cell) == _shape(other.cells[i]) for other in others)
        ]

    def _is_numbered(self, start: int) -> bool:
        """Whether the table starts with 0, 1, 2 or with years, and has no other header."""
        row = self.rows[start]
        if len(row.cells) != self.width or any(map(self.names_in, self.rows[:start])):
            return False
        cells = row.cells[1:] if not is_number(row.cells[0]) else row.cells
        usual = len(cells) == 1 and any(re.match(r"\d{3}", own) for own in self.columns[-1][1:])
        years = cells and not usual and re.fullmatch(r"(19|20)\d\d", cells[0])
        first = int(cells[0]) if years else 0
        return (
            bool(cells)
            and cells == [str(first + i) for i in range(len(cells))]
            and (bool(years) or not row.cells[0] or len(cells) == self.width)
        )

    def _has_numbered_header(self, start: int) -> bool:
        """Whether such a row stands over pandas' index, or over numbers written another way."""
        row = self.rows[start]
        below = columns_of([other for other in self.body if other is not row], self.width)
        if not row.cells[0] and len(set(below[0])) == len(self.body) - 1:
            return True
        return any(
            len(cells) >= _FRACTIONS_UNDER_HEADER and all(re.search("[.,e]", c) for c in cells)
            for cells in (below[i] for i in self.numeric)
        )


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)
