"""A pandas series whose index may hold the values, and whose cells may only count them."""

from typing import Any

import numpy as np

from momentry.conversion.frames import name_of
from momentry.conversion.typed_cells import library_of
from momentry.errors import DataError
from momentry.reading.identifiers import are_counts, why_identifier

#: An index with no name and no other sign may be of values only if it is no longer than this. A
#: longer one is taken for what is left of a frame's row numbers.
_MOST_PLAIN_ROWS = 30


def refuse_tally(data: Any, takes_labels: bool) -> None:
    """Refuse what looks like the result of ``value_counts``.

    Either reading can be meant: the values with their frequencies, or the counts themselves, as
    for the orders of each customer. And a column may just be called "count".
    """
    if library_of(data) == "pandas" and _is_tally(data, takes_labels):
        raise DataError(
            "this series looks like the result of value_counts(), with the values in its index. "
            f"To fit those, give series.index with weights=series; to fit each {data.name} as one "
            "observation, give weights=False"
        )


def _is_tally(series: Any, takes_labels: bool) -> bool:
    if name_of(series) not in ("count", "proportion") or not hasattr(series, "index"):
        return False
    index, cells = series.index, series.to_numpy()
    if cells.dtype.kind not in "iuf" or len(cells) < 2 or not index.is_unique:
        return False
    are_shares = series.name == "proportion" and np.isclose(cells.sum(), 1)
    if not (are_shares or (series.name == "count" and are_counts(cells))):
        return False
    if not (cells > 0).all() and index.dtype.name not in ("category", "interval"):
        return False
    keys = np.asarray(index)
    if keys.dtype.kind not in "iufb":
        return takes_labels or (len(keys) > 0 and type(keys[0]).__name__ == "Interval")
    if index.name is not None:
        return not why_identifier(str(index.name), keys.astype(float))
    if keys.dtype.kind in "fb" or are_shares:
        return True
    is_numbering = type(index).__name__ == "RangeIndex"
    return not is_numbering and (len(keys) <= _MOST_PLAIN_ROWS or (np.diff(cells) <= 0).all())
