"""Columns that only say which row is which, such as a customer's number, a year or a postcode."""

import re

import numpy as np

from momentry.numeric.ndarrays import Array

#: Names, as words in lower case. The second kind are identifiers only of whole numbers, and the
#: third only if none of those comes twice.
_NAME = re.compile(r"(.* )?(ids?|identifier|[ug]uid|(zip|post|postal) ?code|zip|fips|isbn)|id .*")
_NUMBERING = re.compile(r"index|idx|row|rownames?|unnamed|subject|participant|respondent|phone")
_SERIAL = re.compile(r"(.* )?(serial|key)|.+ (no|nr|number)")
_YEAR, _YEARS = re.compile(r"(.* )?(year|yr)"), (1500, 2200)
#: In fewer rows, numbers may be distinct by chance; or in fewer still, come in order.
_ENOUGH_ROWS, _ENOUGH_IN_ORDER = 10, 6
_BY_NAME = "an identifier's name is on"


def are_counts(values: Array | None) -> bool:
    if values is None or not np.isfinite(values).all():
        return False
    return bool((np.abs(np.floor(values)) == values).all())


def counts_rows(values: Array | None) -> bool:
    """Whether the values are consecutive whole numbers, in any order."""
    if values is None or len(values) < _ENOUGH_IN_ORDER or not are_counts(values):
        return False
    steps = np.diff(np.sort(values) if len(values) >= _ENOUGH_ROWS else values)
    return bool((steps == 1).all())


def why_identifier(name: str, values: Array | None) -> str:
    """The start of a message, if the name is an identifier's and the first values agree.

    >>> [bool(why_identifier(name, np.arange(3.0))) for name in ("customerID", "paid", "per year")]
    [True, False, False]
    """
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+", name)).lower()
    named = _NAME.fullmatch(words)
    numbering, serial, year = (own.fullmatch(words) for own in (_NUMBERING, _SERIAL, _YEAR))
    if values is None:
        return _BY_NAME * bool(named)
    if not ((named or numbering or serial or year) and len(values) and are_counts(values)):
        return ""
    if not year and len(np.unique(values)) == len(values) >= _ENOUGH_ROWS:
        return "no value comes twice in"
    are_years = year and _YEARS[0] <= values.min() <= values.max() <= _YEARS[1]
    return _BY_NAME * bool(named or numbering or are_years)
