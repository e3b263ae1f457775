"""The parts of a fit that are found on demand, whether from its rows or from a file."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from momentry import progress
from momentry.data.samples.sample import Sample
from momentry.errors import DataError
from momentry.estimate.calibration.confidence import Confidence
from momentry.estimate.inference.goodness import ANDERSON_DARLING, CHI_SQUARED, Cells, Test
from momentry.estimate.inference.held import level_for_unseen
from momentry.estimate.inference.profile import Intervals
from momentry.estimate.outcome import BY_ROWS
from momentry.numeric.ndarrays import Array
from momentry.report.doubts import FitWarning

if TYPE_CHECKING:
    from momentry.report.result import Fit

#: The level of the intervals that are printed and saved.
USUAL_LEVEL = 0.95


class Findings(ABC):
    """The parts of a fit that take further work, or that a saved file holds ready."""

    #: Lines that are printed under the estimates.
    notes: tuple[str, ...] = ()

    @property
    @abstractmethod
    def warnings(self) -> list[FitWarning]: ...

    @property
    @abstractmethod
    def goodness(self) -> list[Test]: ...

    @property
    @abstractmethod
    def expected(self) -> Cells:
        """Rows of (low, high, observed, expected), for counts and bins."""

    @property
    @abstractmethod
    def solutions(self) -> tuple[list[dict[str, Any]], bool]:
        """The admissible solutions of the moment equations, and whether none can be missing."""

    @property
    @abstractmethod
    def alternatives(self) -> "list[Fit]": ...

    @property
    @abstractmethod
    def irregular(self) -> frozenset[str]:
        """The numbers whose Wald intervals would mislead."""

    @property
    @abstractmethod
    def summary_is_data(self) -> bool:
        """Whether the fit's summary is the data themselves, which a saved file can profile."""

    @property
    @abstractmethod
    def correlations(self) -> Array | None:
        """Between the estimates of the free numbers; None if they are not known."""

    @property
    def test_of_fit(self) -> Test | None:
        """The one of `goodness` that sets the whole distribution of one column against the data."""
        return next((t for t in self.goodness if t.name in (CHI_SQUARED, ANDERSON_DARLING)), None)

    @property
    def rows(self) -> Sample | None:
        """The data of a fit by likelihood, as its family reads them, if they were kept."""
        return None

    @abstractmethod
    def profile(self, names: Collection[str], level: float, unasked: bool = False) -> Intervals:
        """Where the intervals are ``unasked`` for, those out of easy reach are left out."""

    @property
    def is_on_labels(self) -> bool:
        return False

    @property
    def confidence(self) -> Confidence | None:
        """None where Wald's intervals hold their level, or no better ones can be had."""
        return None

    def profiles_at(self, level: float) -> Intervals:
        """The default intervals that are not Wald's; nan for any that is out of easy reach."""
        if self.confidence:
            with progress.watched():
                return self.confidence.intervals(level)
        level = level_for_unseen(level) if self.is_on_labels else level
        found = self.profile(self.irregular, level, unasked=True) if self.irregular else {}
        return dict.fromkeys(sorted(self.irregular), (math.nan, math.nan)) | found

    @cached_property
    def usual_profiles(self) -> Intervals:
        return self.profiles_at(USUAL_LEVEL)

    def __getstate__(self) -> dict[str, Any]:
        """A `confidence` holds closures, and is made again where it is needed."""
        return {name: value for name, value in vars(self).items() if name != "confidence"}

    def itself(self) -> Self:
        return self


def without_rows(method: str, unasked: bool) -> Intervals:
    """The profile intervals of a fit that cannot give any: none, or an error that says why."""
    if unasked:
        return {}
    if method not in BY_ROWS:
        raise DataError(f"profile intervals need a fit by likelihood, and this one is by {method}")
    raise DataError(
        "profile intervals need the rows, and this fit has not kept them: it was loaded from a "
        "file, or has too many. Fit again, or use a bootstrap"
    )
