"""Values that are labels, such as "agree" or 3, and the numbers that stand for them."""

import math
import numbers
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import count

import numpy as np

from momentry.conversion.typed_cells import is_absent
from momentry.numeric.ndarrays import Array
from momentry.wording import listed

#: The labels of one column; in a table, each value is a position among them.
Labels = tuple[str, ...]

_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)
_SLIPS = re.compile(r"[\"'‘’“”\x00-\x1f\u200b\ufeff]|\.$")
_TRUTH = {"false": "0", "true": "1"}
#: A message lists at most so many labels.
_LISTED = 8


def label_of(cell: object) -> str | None:
    """A cell as a label; None if it is missing. A number has one label, however it is held.

    So has text that differs only in its spacing, or in how its accents are encoded.

    Parameters
    ----------
    cell
        Text, a number or a missing value.

    Returns
    -------
    str or None

    Examples
    --------
    >>> [label_of(cell) for cell in (" yes", 2.0, "2.0", "007", True, float("nan"))]
    ['yes', '2', '2', '007', 'True', None]
    """
    if is_absent(cell):
        return None
    if isinstance(cell, bool | np.bool_):
        return str(cell)
    if isinstance(cell, Decimal) and cell.is_finite() and cell == int(cell):
        return str(int(cell))
    if isinstance(cell, numbers.Real | Decimal) and not isinstance(cell, numbers.Integral):
        return repr(float(cell) + 0.0).removesuffix(".0")
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text or None


def _as_digit(label: str) -> str:
    return _TRUTH.get(label.lower(), label)


def number_of(label: str) -> float | None:
    """The number that has just this label, if there is one."""
    try:
        number = float(label)
    except ValueError:
        return None
    return number if math.isfinite(number) and label_of(number) == label else None


def in_order(labels: Iterable[str]) -> Labels:
    """Numbers by size, and then text by the alphabet, with "item 9" before "item 10"."""

    def key(label: str) -> tuple[float, str, str]:
        number = number_of(label)
        padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), label.casefold())
        return math.inf if number is None else number, padded, label

    return tuple(sorted(set(labels), key=key))


def positions_among(labels: Labels, found: Sequence[str | None]) -> Array:
    """The position of each that was found among the labels; nan for None."""
    positions: dict[str | None, int] = {label: i for i, label in enumerate(labels)}
    return np.array([positions.get(label, np.nan) for label in found], dtype=float)


@dataclass(frozen=True)
class Levels:
    """The values of a column that has no order or scale. With no ``labels``, the data give them.

    A label that is a number stands for itself. The others take the next whole numbers, from 0.

    >>> Levels(("no", "yes")).points, Levels(("1", "2", "3+")).points
    ((0.0, 1.0), (1.0, 2.0, 3.0))
    """

    labels: Labels = ()

    @cached_property
    def points(self) -> tuple[float, ...]:
        own = list(map(number_of, self.labels))
        top = max((x for x in own if x is not None), default=-1)
        free = count(math.floor(top) + 1)
        return tuple(float(next(free)) if x is None else x for x in own)

    @cached_property
    def has_text(self) -> bool:
        return None in map(number_of, self.labels)

    @cached_property
    def _by_label(self) -> dict[str, float]:
        return dict(zip(self.labels, self.points, strict=True))

    @cached_property
    def _by_truth(self) -> dict[str, float]:
        return {_as_digit(label): point for label, point in self._by_label.items()}

    def point(self, label: str) -> float | None:
        """None for a label that is not among these. False and true, in any case, are 0 and 1."""
        return self._by_label.get(label, self._by_truth.get(_as_digit(label)))

    @cached_property
    def _sorted(self) -> tuple[Array, Array]:
        order = np.argsort(self.points)
        return np.array(self.points)[order], order

    def positions(self, x: Array) -> Array:
        """Of these points among the labels; −1 for any other number."""
        points, order = self._sorted
        nearest = np.minimum(points.searchsorted(x), len(points) - 1)
        return np.where(points[nearest] == x, order[nearest], -1)

    def look_alikes(self) -> tuple[str, str] | None:
        """Two labels that differ only in case, in width, in quotes or by a full stop."""
        seen: dict[str, str] = {}
        for label in self.labels:
            key = _SLIPS.sub("", unicodedata.normalize("NFKC", label).casefold())
            if (first := seen.setdefault(key, label)) != label:
                return first, label
        return None

    def __str__(self) -> str:
        shown = [repr(label) if self.has_text else label for label in self.labels[:_LISTED]]
        more = [f"{len(self.labels) - _LISTED:,} more"] * (len(self.labels) > _LISTED)
        return f"one of {listed(shown + more)}" if shown else "a label"
