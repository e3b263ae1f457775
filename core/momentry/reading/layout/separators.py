"""What separates the cells of a text file."""

import re
from collections.abc import Sequence

from momentry.conversion import spelling
from momentry.conversion.spelling import is_missing, is_number
from momentry.reading.layout.rows import (
    BARE_UNIT,
    COMMENT_LINE,
    NO_SEPARATOR,
    PROSE,
    Dialect,
    Row,
    all_values,
    commented_names,
    is_wordy,
    mostly,
    usual_width,
)


def find_dialect(
    lines: Sequence[str], decimal: str | None = None, given: str | None = None, labels: bool = False
) -> Dialect:
    """The ``given`` separator, or the one that splits the most of a file's first lines alike.

    A table that is read for ``labels`` may have no numbers to go by, as may the top of any other.

    >>> find_dialect(["id;kg", "a;1,5", "b;2"]), find_dialect(["  1.5   2", " 10.0  12"])
    (Dialect(separator=';', padded=False), Dialect(separator=' ', padded=True))
    """
    voting = [line for line in lines if not COMMENT_LINE.match(line)]
    voting = voting if len(voting) > 1 else list(lines)
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
    if separator := given or (declared and declared[1]):
        return _split(voting, separator)[0]
    worded = _wordy_dialect(voting) if labels else None
    if worded and is_wordy(worded.rows(lines)):
        return worded
    found = _numeric_dialect(lines, voting, decimal)
    return found if any(row.has_value for row in found.rows(lines)) else _wordy_dialect(voting)


def _numeric_dialect(lines: Sequence[str], voting: Sequence[str], decimal: str | None) -> Dialect:
    commas, by_comma = _split(voting, ",")
    comma_width, comma_rows = usual_width(by_comma)
    for separator in "\t;|":
        if any(separator in line for line in voting):
            dialect, rows = _split(voting, separator)
            width, agreeing = usual_width(rows)
            if width > 1 and 2 * agreeing > comma_rows:
                return dialect
    if _is_one_column(lines, decimal):
        return Dialect(NO_SEPARATOR)
    spaces, by_space = _split(voting, " ")
    width, agreeing = usual_width(by_space)
    if width > 1 and agreeing >= comma_rows:
        cleaner = all_values(by_space) > all_values(by_comma)
        if agreeing > comma_rows or comma_width < 2 or cleaner:
            return spaces
    split = comma_width > 1 or any(len(row.cells) > 1 for row in by_comma[1:])
    return commas if split else Dialect(NO_SEPARATOR)


def _wordy_dialect(lines: Sequence[str]) -> Dialect:
    """The separator that splits nearly all lines alike. Spaces may lie within labels."""
    best, most = Dialect(NO_SEPARATOR), (0, 0)
    for separator in "\t;|," + " " * any('" "' in line for line in lines):
        dialect = Dialect(separator, padded=any(f'{separator} "' in line for line in lines))
        width, agreeing = usual_width(rows := dialect.rows(lines), wordy=True)
        if width > 1 and 2 * agreeing > len(rows) and (agreeing, width) > most:
            best, most = dialect, (agreeing, width)
    widths = {len(line.split()) for line in lines if line.strip()}
    # Two words on every line are likelier one label than two.
    spaced = not any(most) and len(widths) == 1 and max(widths) > 2
    return Dialect(" ", padded=True) if spaced else best


def _split(lines: Sequence[str], separator: str) -> tuple[Dialect, list[Row]]:
    """The rows by a separator, with or without padding, whichever makes more of them alike."""
    tight, loose = Dialect(separator), Dialect(separator, padded=True)
    rows = tight.rows(lines)
    width, agreeing = usual_width(rows)
    if not any(separator + " " in line or line.startswith(" ") for line in lines):
        return tight, rows
    padded = loose.rows(lines)
    padded_width, padded_agreeing = usual_width(padded)
    # Two spaces are an empty cell if the header names a column there.
    named = any(len(r.cells) == width and all(r.cells[1:]) and not r.has_value for r in rows)
    better = (padded_agreeing, padded_width < width and not named) > (agreeing, False)
    return (loose, padded) if better else (tight, rows)


def _is_one_column(lines: Sequence[str], decimal: str | None) -> bool:
    """Whether lines such as 1,5 or 2 959 are single numbers, and 5 kg a single quantity."""
    rows = Dialect(NO_SEPARATOR).rows(lines)
    texts = [row.cells[0] for row in rows]
    if mostly(texts[1:], spelling.unit_of):
        units = set(filter(None, map(spelling.unit_of, texts)))
        if spelling.unit_of(texts[0]):
            return len(units) == 1
        constant = len(units) == 1 and len(texts[0].split()) != 2
        known = all(map(BARE_UNIT.fullmatch, units))
        return "," not in texts[0] and (constant or known)
    first = next((i for i, text in enumerate(texts) if is_number(text)), len(texts))
    body = [row for row in rows[first:] if not (is_missing(row.cells[0]) or row.is_comment)]
    cells = [row.cells[0] for row in body]
    if not mostly(cells, is_number):
        return False
    header = texts[first - 1] if first else ""
    if not any("," in cell for cell in cells):
        spaced = all(" " in lines[row.line] for row in body)
        return not spaced or len(header.lstrip("#").split()) == 1
    if decimal == ",":
        return True
    if header and not (PROSE.search(header) and any("." in cell for cell in cells)):
        return (
            len(commented_names(header) if COMMENT_LINE.match(header) else header.split(",")) == 1
        )
    return any(" " in spelling.plain(cell) or "," not in cell for cell in cells)
