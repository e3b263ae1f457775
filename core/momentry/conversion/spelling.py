"""What the text of one cell is: a number, a gap, a truth value, a duration, or none of these.

The patterns are in the syntax that Python and Arrow share, so that both read a cell alike.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from momentry.conversion.typed_cells import DATE_ADVICE

#: In lower case.
MISSING = ("", ".", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "\\n")
TRUTH = {"false": "0", "true": "1"}
#: Typographic and full-width characters, and the plain ones that they stand for in a number.
PLAIN = dict(
    zip("−－．，＜＞’\u00a0\u202f\u2009０１２３４５６７８９", "--.,<>'   0123456789", strict=True)
)
OTHER_MARK = {".": ",", ",": "."}


def _number(mark: str) -> str:
    group = OTHER_MARK[mark]
    thousands = [rf"[1-9]\d{{0,2}}([{sign}]\d{{3}})+" for sign in (group, " ", "'")]
    whole = "|".join([r"\d+", *thousands, rf"[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"])
    return rf"(?i)^[-+]?((({whole})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)$"


#: For each decimal mark, a number written with it. Its digits may be grouped.
NUMBER = {mark: _number(mark) for mark in ".,"}
#: A number whose one mark may be a decimal mark, or may separate thousands.
TWO_WAYS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
#: What a laboratory writes before a limit of detection.
LIMIT = "^(?P<sign>[<>]=?|[≤≥]) *"
#: As pandas and Python write one.
DURATION = (
    r"^(?P<days>-?\d+) days?,?"
    r"(?: \+?(?P<hours>\d+):(?P<minutes>\d\d):(?P<seconds>\d\d(?:\.\d+)?))?$"
)

_SIMPLE = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
_TO_PLAIN = str.maketrans(PLAIN)
_POINT, _COMMA = (re.compile(NUMBER[mark], re.ASCII) for mark in ".,")
_DURATION, _LIMIT = re.compile(DURATION, re.ASCII), re.compile(LIMIT)
#: A non-detect that does not say what the limit was.
UNDETECTED = re.compile(r"n\.?d\.?|bdl|(< ?)?(lo[dq]|[mr]?dl|rl)|not detected", re.I)
_DIGITS = r"[-+−]?\d+(?:[.,\s]\d+)*"
_QUANTITY = re.compile(rf"({_DIGITS})\s*((?:[^\W\d]|[%°$€£¥])[^\s,;]{{0,11}})")
_PRICE = re.compile(rf"-?([$€£¥])\s*{_DIGITS}")
_DATE = re.compile(r"(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4})([T ]\d.*)?")
_TIME = re.compile(r"\d+:\d\d(:\d\d(\.\d+)?)?")
_BAND = re.compile(r"\d[\d.,]* ?(\+|(-|–|to) ?\d[\d.,]*)")


class Convention(NamedTuple):
    """What is known of a file's decimal mark, apart from the column in hand."""

    given: str | None = None
    separator: str | None = None
    #: Finds the mark of the other columns, or else of the other files, where they agree.
    seen: Callable[[], str | None] = lambda: None


def plain(cell: str) -> str:
    """The cell with ordinary digits, signs and spaces, and without the sign of a limit."""
    return _LIMIT.sub("", cell if cell.isascii() else cell.translate(_TO_PLAIN))


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark, or a limit such as <0.05.

    >>> [is_number(cell) for cell in ("2.959,35", "1 000", "31.01.2024", "nan")]
    [True, True, False, False]
    """
    return bool(_SIMPLE.fullmatch(cell) or _POINT.match(cell := plain(cell)) or _COMMA.match(cell))


def is_limit(cell: object) -> bool:
    """Whether the cell is a non-detect."""
    return isinstance(cell, str) and bool(_LIMIT.match(cell := cell.strip())) and is_number(cell)


def are_numbers(cells: Sequence[str]) -> bool:
    """Whether a column is meant as numbers: some cells are, and most are that or "ND".

    >>> are_numbers(["ND", "ND", "0.3"]), are_numbers(["ND", "SD"]), are_numbers(["a", "b", "1"])
    (True, False, False)
    """
    counts = Counter(cells)
    meant = sum(n for cell, n in counts.items() if is_number(cell) or UNDETECTED.fullmatch(cell))
    return meant > len(cells) // 2 and any(map(is_number, counts))


def are_signs(cells: Sequence[str]) -> bool:
    """Whether a column holds the < or > of non-detects whose limits are in another."""
    signs = set(cells) - {"", "="}
    return bool(signs) and all(map(_LIMIT.fullmatch, signs))


def is_missing(cell: str) -> bool:
    """Whether the cell is empty, or is one of the words for a missing value."""
    return cell.lower() in MISSING


def is_value(cell: str) -> bool:
    """Whether the cell can be fitted: a number, a truth value or a duration."""
    return is_number(cell) or cell.lower() in TRUTH or bool(_DURATION.match(cell))


def is_readable(cell: str) -> bool:
    """Whether the cell is a value or a gap."""
    return is_value(cell := cell.strip()) or is_missing(cell)


def mark_of(cell: str) -> str | None:
    """The decimal mark, if the cell is a number with just one of the two.

    >>> [mark_of(cell) for cell in ("1,5", "1,234,567", "1,234", "12")]
    [',', '.', None, None]
    """
    cell = plain(cell)
    point, comma = bool(_POINT.match(cell)), bool(_COMMA.match(cell))
    return None if point == comma else "." if point else ","


def estimate(cell: str) -> float:
    """The value of a number, taking a mark that could be either as decimal. For layout only."""
    if _SIMPLE.fullmatch(cell):
        return float(cell)
    mark = mark_of(cell) or ("," if "," in plain(cell) else ".")
    return float(re.sub(f"[ '{OTHER_MARK[mark]}]", "", plain(cell)).replace(",", "."))


def unit_of(cell: str) -> str | None:
    """The unit of a quantity.

    >>> [unit_of(cell) for cell in ("747.84 kg", "$1,200", "5%", "1e5", "about 5")]
    ['kg', '$', '%', None, None]
    """
    if price := _PRICE.fullmatch(cell):
        return price[1]
    found = _QUANTITY.fullmatch(cell)
    return found[2] if found and is_number(found[1]) and not is_number(cell) else None


def is_date_or_time(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell) or _TIME.fullmatch(cell))


def is_band(cell: str) -> bool:
    """Whether the cell names a range of numbers, as "5-10" and "3+" do."""
    return bool(_BAND.fullmatch(cell))


def advice(cell: str) -> str:
    """A sentence on why a cell is not a number, and what to do; or nothing."""
    if UNDETECTED.fullmatch(cell):
        return "Write a non-detect with its limit, as in <0.05"
    if _DATE.fullmatch(cell):
        return f"It is a date: {DATE_ADVICE}"
    if _TIME.fullmatch(cell):
        return "It is a time: write it as a number of seconds, minutes or hours"
    if unit := unit_of(cell):
        return f"It has the unit {unit!r}: put the unit in the header, and leave the number alone"
    if re.search(r"\d", cell) and set(cell) & set("+-–"):
        return "For binned counts, put the ends of each bin in two columns: --low and --high"
    if is_number(cell):
        return "Use one decimal mark throughout the column, and name it with --decimal"
    return ""


def folded(name: str) -> str:
    """A name as it is compared: without its case, its spacing, or the # of a commented header."""
    return " ".join(unicodedata.normalize("NFC", name).lstrip("#").split()).casefold() or name
