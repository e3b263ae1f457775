"""Missing cells: which rows they cost, and the note that says so."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentry.errors import DataError
from momentry.numeric.ndarrays import Array
from momentry.reading.table import column_name
from momentry.wording import listed

MISSING_VALUE = "a missing value"
#: Leave out each row with a missing cell; or use its other cells.
DROP, KEEP = "drop", "keep"


def check_choice(missing: object) -> None:
    if missing is not None and not (isinstance(missing, str) and missing in (DROP, KEEP)):
        raise DataError(f"missing is {KEEP!r} or {DROP!r}, got {missing!r}")


@dataclass
class Gaps:
    """A count of the rows that were read, and of those that were left out."""

    total: int = 0
    left_out: int = 0
    #: The number of the first of those, from 1.
    first: int = 0
    #: The names of the columns in which no cell has been seen.
    unseen: tuple[str, ...] = ()
    #: Those of the covariates that had a missing cell.
    covariates: frozenset[str] = frozenset()

    def lost(self, absent: Array, own: int, missing: str | None, names: Sequence[str]) -> Array:
        """Mark the rows of the next block that are left out, and count them.

        ``absent`` marks the missing cells: in so many columns of the data's ``own``, and then in
        those of circumstances and frequencies. With `KEEP`, a row needs only one of the first.
        """
        lost = np.asarray(absent[:, own if missing == KEEP else 0 :].any(axis=1))
        if missing == KEEP:
            lost |= absent[:, :own].all(axis=1)
        if len(lost):
            empty = absent[:, : own if own > 1 and lost.all() else 0].all(axis=0)
            unseen = tuple(column_name(names, axis) for axis in np.flatnonzero(empty).tolist())
            self.unseen = self._still_unseen(unseen)
        if lost.any():
            self.first = self.first or self.total + int(lost.argmax()) + 1
            self.left_out += int(lost.sum())
        self.total += len(lost)
        return lost

    def _still_unseen(self, later: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in later if name in self.unseen or not self.total)

    def __add__(self, later: "Gaps") -> "Gaps":
        first = self.first or (later.first and self.total + later.first)
        unseen = self._still_unseen(later.unseen) if later.total else self.unseen
        counts = self.total + later.total, self.left_out + later.left_out
        return Gaps(*counts, first, unseen, self.covariates | later.covariates)

    def notes(self, origin: str = "the data", gap: str = MISSING_VALUE) -> list[str]:
        if not self.left_out:
            return []
        empty = [f"Every cell of the column {name} is missing." for name in self.unseen[:1]]
        where = f" Cells are missing in {listed(list(map(repr, sorted(self.covariates))))}."
        return [
            *empty,
            f"{self.left_out:,} of the {self.total:,} rows of {origin} had {gap} and "
            f"{'was' if self.left_out == 1 else 'were'} left out; the first is row {self.first}."
            + where
            * bool(self.covariates),
        ]
