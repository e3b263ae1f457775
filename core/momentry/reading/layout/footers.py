"""Rows among the data, or under them, that are remarks or summaries."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, takewhile
from math import isclose
from typing import Any

import pyarrow.compute as pc

from momentry.conversion.spelling import estimate, is_number, is_value
from momentry.reading.layout.rows import COMMENT_LINE

TOTAL = r"(?i)^\s*(grand |sub-?)?totals?:?\s*$"
_SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|mean|average|median|sd):?", re.I)
#: So many rows that may be subtotals are checked against the rows above them.
_CHECKED_TOTALS = 10
#: How nearly a total must equal its sum, which may have been taken before the rows were rounded.
TOTAL_TOLERANCE = 1e-4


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


def subtotal(labels: Any, columns: Sequence[Any]) -> int:
    """The first row with a label such as "North total", if most such sum the rows since the last.

    Otherwise it is −1, as for "total phosphorus". The arguments are Arrow columns of text.
    """
    marked = pc.indices_nonzero(pc.match_substring_regex(labels, r"(?i)\b(sub)?totals?\b"))
    runs = list(pairwise([-1, *marked[:_CHECKED_TOTALS].to_pylist()]))

    def ends_in_its_sum(cells: Any) -> bool:
        texts = [(cell or "").strip() for cell in cells.to_pylist()]
        above = [estimate(text) for text in texts[:-1] if is_number(text)]
        if sum(map(bool, above)) < 2 or not is_number(texts[-1]):
            return False
        return isclose(sum(above), estimate(texts[-1]), rel_tol=TOTAL_TOLERANCE)

    sums = [b for a, b in runs if any(ends_in_its_sum(own[a + 1 : b + 1]) for own in columns)]
    return int(sums[0]) if sums and 2 * len(sums) >= len(runs) else -1
