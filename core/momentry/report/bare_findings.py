"""The findings of a fit whose rows are gone, and of which a table kept only the warnings."""

from collections.abc import Collection, Mapping
from typing import Any

from momentry.estimate.inference.goodness import Cells, Test
from momentry.estimate.inference.profile import Intervals
from momentry.numeric.ndarrays import Array
from momentry.report.doubts import FitWarning
from momentry.report.findings import Findings, without_rows
from momentry.report.result import Fit


class BareFindings(Findings):
    """``sentences`` are those of the warnings, by their codes."""

    notes = (
        "The table has not kept the rows, so these are Wald's intervals: too short on few rows.",
    )
    summary_is_data = False
    correlations: Array | None = None
    irregular: frozenset[str] = frozenset()

    def __init__(self, method: str, sentences: Mapping[str, str]) -> None:
        self._method, self._sentences = method, sentences

    @property
    def warnings(self) -> list[FitWarning]:
        return [FitWarning(code, text) for code, text in self._sentences.items()]

    @property
    def goodness(self) -> list[Test]:
        return []

    @property
    def expected(self) -> Cells:
        return []

    @property
    def solutions(self) -> tuple[list[dict[str, Any]], bool]:
        return [], False

    @property
    def alternatives(self) -> list[Fit]:
        return []

    def profile(self, names: Collection[str], level: float, unasked: bool = False) -> Intervals:
        return without_rows(self._method, unasked)
