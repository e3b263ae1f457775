"""The contract of an engine: it finds maxima, and answers questions about one of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple

import numpy as np

from momentry.data.samples.exact_rows import Rows, rows_of, shown_rows
from momentry.data.samples.observations import merged
from momentry.data.samples.sample import Sample, Shown, has_fractions
from momentry.errors import DataError
from momentry.estimate.effort import KEPT_VALUES
from momentry.estimate.inference.covariance import Information, Scores
from momentry.estimate.inference.resampling import Response
from momentry.estimate.outcome import Estimate, Flaws
from momentry.estimate.search.maxima import Maximum, State
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source, in_hand
from momentry.reading.table import Table, empty_column

Data = Source | Sample


@dataclass(frozen=True)
class Request:
    """What the user asked for. With a ``start``, only the maximum that it leads to is sought."""

    refine: bool = True
    resamples: int = 0
    seed: int = 0
    start: Values | None = None

    def require_likelihood(self, family: object, obstacle: str) -> None:
        """Refuse to stop at the moments, where this obstacle leaves no estimate from them."""
        if not self.refine:
            raise DataError(
                f"{family} has no estimate from moments with {obstacle}; leave out refine=False "
                "(--no-refine)"
            )


#: The whole estimator, for an engine or a reduction that hands a part of its problem back.
Estimator = Callable[[Family, Data, Request], Estimate]


class Kept(NamedTuple):
    """What a fit keeps of its data. The ``sample`` is None where the rows are too many."""

    n: float | None
    sample: Sample | None
    shown: Shown | None
    columns: tuple[str, ...]
    notes: tuple[str, ...]
    fractional: bool
    is_survey: bool

    @staticmethod
    def of(data: Sample) -> "Kept":
        few = data.points is None or data.dim == 1 or data.points.values.size <= KEPT_VALUES
        sample = data.detached() if few else None
        return Kept(
            data.count,
            sample,
            data.shown(),
            data.columns,
            data.notes,
            data.fractional,
            data.is_survey,
        )


def checked_rows(family: Family, data: Data) -> tuple[Table, Kept]:
    """The rows, with repeated ones merged where they are many; and what a fit keeps of them."""

    def check(block: Table) -> None:
        block.require_within(family.support, family.brief, data.incomplete)

    if isinstance(data, Source):
        (source := in_hand(data)).reduce(check, lambda *_: None)
        assert source.table is not None
        rows, notes = source.table.absolute(), tuple(source.notes)
    elif isinstance(data, Rows) and data.exact:
        rows, notes = data.absolute().points, data.notes
        check(rows)
    else:
        raise DataError(f"{family.brief} needs the rows themselves, each seen exactly")
    absent = np.isnan(rows.values)
    if len(empty := np.flatnonzero(absent.all(axis=0))):
        raise empty_column(data.columns, empty[0])
    # nan differs from itself, and no value is infinite.
    found = merged(replace(rows, values=np.where(absent, np.inf, rows.values)))[0]
    values = np.where(np.isinf(found.values), np.nan, found.values)
    rows = found.with_values(values, data.columns)
    sample = rows_of(rows) if values.size <= KEPT_VALUES else None
    return rows, Kept(
        rows.count,
        sample,
        shown_rows(rows),
        data.columns,
        notes,
        has_fractions(rows),
        rows.powers is not None,
    )


class Engine(ABC, Generic[State]):
    """One family on one set of data. ``best`` is always the first of its `maxima`."""

    family: Family
    kept: Kept
    #: The frequency in the data of what the search takes for one row.
    weight: float
    #: The number of parameters that the data can tell apart.
    df: int
    method = "likelihood"
    #: Whether the information takes long beside the search.
    is_costly = False

    @abstractmethod
    def maxima(self, start: Values | None) -> list[Maximum[State]]:
        """The best and then its rivals, from a search or from the ``start``."""

    @abstractmethod
    def parameters(self, state: State) -> dict[str, Any]:
        """In the data's units."""

    @abstractmethod
    def log_likelihood(self, best: Maximum[State]) -> float | None:
        """Of the data; None where there is none."""

    @abstractmethod
    def diagnose(self, best: Maximum[State]) -> Flaws:
        """What bears on the trust in it."""

    @abstractmethod
    def information(self, best: Maximum[State]) -> Callable[[], Information | Response]:
        """A function that forms it, and reads no file to do so."""

    @abstractmethod
    def scores(self, best: Maximum[State]) -> Scores | None:
        """Those of the `records`, in the coordinates of the `information`; None if too many."""

    @property
    @abstractmethod
    def records(self) -> Table:
        """What a bootstrap draws from, with the data's frequencies."""

    @abstractmethod
    def refit(self, best: Maximum[State], frequencies: Array) -> list[dict[str, Any]]:
        """The parameters for lanes of other frequencies of the `records`, climbed from these."""

    def anchor(self, best: Maximum[State]) -> Array | None:
        """As rows, the directions in which the components were told apart, if any were."""
        return None
