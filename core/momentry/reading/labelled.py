"""Columns whose values are labels, as positions among those labels."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from momentry import limits
from momentry.conversion import spelling
from momentry.errors import DataError
from momentry.model.labels import Labels, in_order, label_of, number_of, positions_among
from momentry.numeric.ndarrays import Array

ADVICE = (
    "Choose the columns with --column, or name an identifier with --id (columns= in Python); give "
    "a measurement another family, as in product(categorical, gaussian)"
)
AS_FACTOR = "If its values are labels, each with a slope of its own, name it in factors= (--factor)"
#: A covariate with more distinct values than this, nearly all numbers or dates, is no factor.
_FEW_LABELS = 10


def coded(
    cells: Sequence[object], places: Array, name: str, order: Iterable[object] = ()
) -> tuple[Labels, Array]:
    """The labels, and each row's position among them or nan, from a column's distinct ``cells``.

    ``order`` is that of a frame's categories. All are kept, as a later block may hold the others.
    """
    if len(cells) > 2 * limits.LEVELS:
        raise too_many_labels(name)
    found = list(map(label_of, cells))
    labels = set(filter(None, found))
    if len(labels) > limits.LEVELS:
        raise too_many_labels(name)
    ranked = tuple(dict.fromkeys(filter(None, map(label_of, order))))
    kept = ranked if labels.issubset(ranked) else in_order(labels)
    return kept, positions_among(kept, found)[places]


def require_a_factor(name: str, cells: Sequence[object]) -> None:
    """Refuse a covariate whose distinct cells are a measurement written as text."""
    labels = list(filter(None, map(label_of, cells[: limits.LEVELS])))
    if len(labels) <= _FEW_LABELS:
        return
    # Accountants write a negative number in brackets, or with its sign at the end.
    words = [label for label in labels if not spelling.is_number(label.strip("()-"))]
    units = Counter(filter(None, map(spelling.unit_of, words)))
    if 4 * sum(map(spelling.is_date_or_time, labels)) > 3 * len(labels):
        cause = (
            f"dates or times, such as {labels[0]!r}. For a trend, give the years since some date"
        )
    elif 4 * max(units.values(), default=0) > 3 * len(labels):
        cause = f"numbers with a unit, such as {words[0]!r}. For one slope, leave the unit out"
    elif 4 * len(words) < len(labels) and not all(map(str.isdecimal, labels)):
        stray = f", among them {words[0][:40]!r}, which is no number" if words else ""
        cause = f"numbers as text{stray}. For one slope, convert the column"
    else:
        return
    raise DataError(f"the covariate {name} holds {cause}. {AS_FACTOR}")


def without_gaps(cells: Sequence[object]) -> list[object]:
    """With None for each word for a missing value. Beside other words, "none" is an answer."""
    texts = [label_of(cell) or "" for cell in cells]
    worded = any(number_of(text) is None and not spelling.is_missing(text) for text in texts)
    return [
        None if spelling.is_missing(text) and not (worded and text.lower() == "none") else cell
        for cell, text in zip(cells, texts, strict=True)
    ]


def too_many_labels(name: str) -> DataError:
    return DataError(
        f"the column {name} has more distinct values than the limit of {limits.LEVELS:,} for a "
        f"column of labels. {ADVICE}"
    )


def relabelled(positions: Array, images: Array) -> Array:
    """The image of each position; nan stays."""
    return np.append(images, np.nan).take(np.where(np.isnan(positions), -1, positions).astype(int))
