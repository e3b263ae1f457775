"""Rows among the data, or under them, that are remarks or summaries."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from momentry.conversion.spelling import is_number, is_value
from momentry.reading.layout.rows import COMMENT_LINE

TOTAL = r"(?i)^\s*(grand |sub-?)?totals?:?\s*$"
_SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|mean|average|median|sd):?", re.I)


def is_remark(cells: Sequence[str]) -> bool:
    """Whether a row of the wrong length is a comment or a line of prose, and so not data.

    >>> is_remark(["Source: census 2020"]), is_remark(["S039"]), is_remark(["a", "1"])
    (True, False, False)
    """
    first = cells[0].strip()
    prose = not "".join(cells[1:]).strip() and (": " in first or not re.search(r"\d", first))
    return bool(COMMENT_LINE.match(first)) or (prose and not is_value(first))


def footer(rows: Sequence[Sequence[str]], labels: Iterable[str] = ()) -> list[str]:
    """The labels of the last rows, where they summarise the table or are notes beneath that.

    ``labels`` are those of rows that are known to be data, where "average" may be a rating.

    >>> footer([["Ada", "2"], ["Total", "3"], ["Mean:", "1.5"], ["Source: ours", ""]])
    ['Total', 'Mean:', 'Source: ours']
    """
    ordinary = {label.lower() for label in labels if not re.match(TOTAL, label)}

    def label(cells: Sequence[str]) -> str:
        words = [cell for cell in cells if cell and not is_number(cell)]
        if _SUMMARY.fullmatch(cells[0]) and cells[0].lower() not in ordinary:
            return cells[0]
        if len(words) == 1 and re.match(TOTAL, words[0]):
            return words[0]
        return cells[0] if ": " in cells[0] and not any(cells[1:]) and len(cells) > 1 else ""

    found = list(takewhile(bool, map(label, reversed(rows))))[::-1]
    # With no mean above it, SD is likelier a code, such as South Dakota's.
    return [] if found == ["SD"] or len(found) == len(rows) else found
