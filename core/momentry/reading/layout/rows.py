"""The rows of a table as text, and what most of them are like."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice

from momentry.conversion.spelling import is_missing, is_value
from momentry.errors import DataError

#: The layout is judged from this many rows at the top, and the footer from this many at the end.
HEAD_ROWS = 500
#: Of very long lines, as many serve as have so many characters, but no fewer than so many.
_HEAD_CHARACTERS, _LEAST_HEAD_ROWS = 1 << 20, 40
#: A block of a wide table has up to so many rows, and up to so many cells.
_WIDE_BLOCK_ROWS, _WIDE_BLOCK_CELLS = 512, 1 << 22
FOOTER_ROWS = 20
#: The separator of a file of one column.
NO_SEPARATOR = "\x1f"
#: A line that starts so is a comment, or the fence of a block of code.
COMMENT = r"#+(\s|$)|```"
# "# of claims" is a name.
COMMENT_LINE = re.compile(f"(?!# of )(?:{COMMENT})")
#: In a line that is a sentence or a title, and not a header.
PROSE = re.compile(r": | = |\w \d+\W*$")
BARE_UNIT = re.compile(r"[kcmµμn]?[gmsl]|mL|min|h|°[CF]|[$€£¥]|[^\W\d]{1,4}/\w{1,4}")


class NoRows(DataError):
    """A file holds nothing, or a header alone."""


@dataclass(frozen=True)
class Row:
    """The trimmed cells of the lines from ``line`` up to ``end``, which count from 0."""

    line: int
    end: int
    cells: list[str]
    text: str

    @property
    def is_comment(self) -> bool:
        return bool(COMMENT_LINE.match(self.text))

    @cached_property
    def has_value(self) -> bool:
        return any(map(is_value, self.cells))


@dataclass(frozen=True)
class Dialect:
    """Where a file is ``padded``, spaces after a separator are no part of the next cell."""

    separator: str
    padded: bool = False

    def reader(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        """The cells of each row."""
        if self.padded and self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.padded, strict=strict
        )

    def rows(self, lines: Sequence[str], first: int = 0) -> list[Row]:
        """Those that are not blank, up to any that cannot be split. Lines count from ``first``."""
        taken: list[str] = []
        rows, start = [], 0
        try:
            for cells in self.reader(recorded(lines, taken)):
                if any(trimmed := [cell.strip() for cell in cells]):
                    text = "".join(taken[start:]).strip()
                    rows.append(Row(first + start, first + len(taken), trimmed, text))
                start = len(taken)
        except csv.Error:
            rows.append(
                Row(first + start, first + len(taken), [lines[start]], lines[start].strip())
            )
        return rows


def recorded(lines: Iterable[str], taken: list[str]) -> Iterator[str]:
    """The lines, each added to ``taken`` as it is used."""
    for line in lines:
        taken.append(line)
        yield line


def usual_width(rows: Iterable[Row], wordy: bool = False) -> tuple[int, int]:
    """The usual number of cells, and how many rows have it. Unless ``wordy``, they need values."""
    widths = Counter(len(r.cells) for r in rows if (not r.is_comment if wordy else r.has_value))
    return max(widths.items(), key=lambda item: item[::-1], default=(0, 0))


def all_values(rows: Sequence[Row]) -> int:
    """How many of the rows hold nothing but values."""
    return sum(all(map(is_value, row.cells)) for row in rows)


def columns_of(rows: Sequence[Row], width: int) -> list[list[str]]:
    """The cells of each column in the rows of this width, without the missing ones."""
    full = [row.cells for row in rows if len(row.cells) == width]
    return [[cells[i] for cells in full if not is_missing(cells[i])] for i in range(width)]


def is_wordy(rows: Sequence[Row]) -> bool:
    """Whether no column holds mostly numbers."""
    columns = columns_of(rows, usual_width(rows, wordy=True)[0])
    return not any(mostly(cells[1:], is_value) for cells in columns)


def mostly(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    """Whether more than half of the cells pass the test."""
    passing = filter(cache(test), cells)
    return next(islice(passing, len(cells) // 2, None), None) is not None


def commented_names(text: str) -> list[str]:
    """numpy writes a header as it is given, whatever separates the numbers."""
    text = text.lstrip("#").strip()
    return re.split(r"\s*[,;\t]\s*" if re.search(r"[,;\t]", text) else r"\s+", text)


def least_rows(width: int) -> int:
    """Of a block. Each of its columns costs some calls, which the rows of a wide table share."""
    return max(1, min(width // 4, _WIDE_BLOCK_ROWS, _WIDE_BLOCK_CELLS // width))


def head_of(lines: Iterable[str]) -> list[str]:
    """The lines that show the layout; fewer where they are very long."""
    found, size, rows = list[str](), 0, 0
    for line in lines:
        found.append(line)
        size, rows = size + len(line), rows + bool(line.strip() and not COMMENT_LINE.match(line))
        if rows == HEAD_ROWS or (size > _HEAD_CHARACTERS and len(found) >= _LEAST_HEAD_ROWS):
            break
    return found
