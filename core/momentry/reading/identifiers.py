"""Columns that only say which row is which, such as a customer's number, a year or a postcode."""

import re

import numpy as np

from momentry.numeric.ndarrays import Array
from momentry.reading.layout.rows import BARE_UNIT

#: In fewer rows, numbers may be distinct by chance; or in fewer still, come in order.
ENOUGH_ROWS, _ENOUGH_IN_ORDER = 10, 6
#: The reason for which a column is refused and not left out: "cell number" may well be a count.
DOUBTFUL = "the name ends in 'number', and no value comes twice in"
_PERSON = "(customer|client|user|patient|subject|participant|respondent|student|employee)"
_THING = f"({_PERSON}|account|invoice|order|ticket|policy|record|sample|item|product|site|row)"
#: Names, as words in lower case. The second kind are identifiers only of whole numbers, and the
#: third only if those are distinct or in order. "patient 2" is none: it has that one's values.
_NAME = re.compile(
    rf"(.* )?({_THING}?ids?|identifier|[ug]uid|(zip|post|postal) ?code|zip|fips|isbn)( \d+)?|id .*"
)
_NUMBERING = re.compile(r"idx|row|rownames?|unnamed.*|subject|participant|respondent|phone")
_SERIAL = re.compile(rf"(.* )?(serial|key|{_THING} ?(no|number|code))|.+ (no|nr)|index|{_PERSON}")
_YEAR, _YEARS = re.compile(r"(.* )?(?<!\bper )(year|yr)"), (1500, 2200)
#: Written as 20240131, or in seconds since 1970, a date is at least this.
_DATE, _LEAST_DATE = re.compile(r"(.* )?(date|datetime|timestamp)"), 15_000_000


def are_counts(values: Array | None) -> bool:
    if values is None or not np.isfinite(values).all():
        return False
    return bool((np.abs(np.floor(values)) == values).all())


def orders_rows(name: str, values: Array | None) -> bool:
    """Whether these are consecutive whole numbers, dates, or numbers that rise under "No."."""
    if values is None or len(values) < _ENOUGH_IN_ORDER or not are_counts(values):
        return False
    if (np.diff(np.sort(values) if len(values) >= ENOUGH_ROWS else values) == 1).all():
        return True
    if (words := _words(name)) in ("no", "nr"):
        return bool((np.diff(values) > 0).all())
    return bool(_DATE.fullmatch(words) and values.min() >= _LEAST_DATE)


def why_identifier(name: str, values: Array | None) -> str:
    """The start of a message, if the name is an identifier's and the first values agree.

    >>> [bool(why_identifier(name, np.arange(3.0))) for name in ("customerID", "paid", "ID (mm)")]
    [True, False, False]
    """
    if any(map(BARE_UNIT.fullmatch, re.findall(r" [(\[](.*?)[)\]]", name))):
        return ""
    words = _words(name)
    if values is None or not len(values):
        return "an identifier's name is on" if _NAME.fullmatch(words) else ""
    kinds = [own for own in (_NAME, _NUMBERING, _SERIAL, _YEAR) if own.fullmatch(words)]
    if not ((kinds or words.endswith(" number")) and are_counts(values)):
        return ""
    if _YEAR in kinds:
        agrees = _YEARS[0] <= values.min() <= values.max() <= _YEARS[1]
    elif len(np.unique(values)) == len(values) >= ENOUGH_ROWS:
        return "no value comes twice in" if kinds else DOUBTFUL
    else:
        in_order = len(values) >= ENOUGH_ROWS and (np.diff(values) >= 0).all()
        agrees = in_order if kinds == [_SERIAL] else bool(kinds)
    return "an identifier's name is on" if agrees else ""


def _words(name: str) -> str:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name.replace("/", " per "))
    return " ".join(words).lower()
