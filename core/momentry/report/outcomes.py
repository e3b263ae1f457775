"""What is known of each of some groups, as columns that are filled in as the groups are fitted."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from momentry.estimate.criteria import penalty
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.report import statuses
from momentry.report.doubts import FitWarning

#: The kinds of column: estimates and their standard errors by the names of single numbers, the
#: mean and the variance of each of the data's columns, and the fit's own figures by their names.
ESTIMATE, ERROR, MEAN, VARIANCE, FIGURE = "estimate", "stderr", "mean", "variance", "figure"
#: Quantiles and the ends of their intervals, by the `repr` of their probabilities.
QUANTILE_KINDS = "quantile", "quantile_low", "quantile_high"

Key = tuple[str, str]
#: The columns that only a survey has.
DESIGN_EFFECT, EFFECTIVE_N = (FIGURE, "design_effect"), (FIGURE, "effective_n")


class Outcomes:
    """A group is ``open`` until it has a fit or a reason for having none."""

    def __init__(self, labels: Sequence[Any]) -> None:
        self.labels = list(labels)
        #: The families and methods of the fits; and each group's place among them, or −1.
        self.models: list[tuple[Family, str]] = []
        self.chosen: Array = np.full(len(labels), -1)
        self.columns: dict[Key, Array] = {}
        #: For the groups that have any, the codes of what is amiss, each with its sentence.
        self.findings: dict[int, dict[str, str]] = {}

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def open(self) -> Array:
        found = self.chosen < 0
        found[list(self.findings)] = False
        return found

    @property
    def bic(self) -> Array:
        df, n, height = (self.column(FIGURE, name) for name in ("df", "n", "log_likelihood"))
        effect, n = self.columns.get(DESIGN_EFFECT, 1), self.columns.get(EFFECTIVE_N, n)
        return np.asarray(effect * penalty("bic", df, n) - 2 * height)

    def column(self, kind: str, name: str) -> Array:
        """All nan, if no group has that number."""
        found = self.columns.get((kind, name))
        return np.full(len(self), np.nan) if found is None else found

    def put(
        self, groups: Array | int, family: Family, method: str, numbers: Mapping[Key, Any]
    ) -> None:
        if (family, method) not in self.models:
            self.models.append((family, method))
        self.chosen[groups] = self.models.index((family, method))
        for key, values in numbers.items():
            self.columns[key] = self.column(*key)
            self.columns[key][groups] = values

    def mark(self, groups: Array, code: str, sentence: str = "") -> None:
        for group in groups.tolist():
            self.findings.setdefault(group, {})[code] = sentence or statuses.REASONS[code]

    def warn(self, group: int, warnings: Iterable[FitWarning]) -> None:
        for warning in warnings:
            self.findings.setdefault(group, {}).setdefault(warning.code, str(warning))

    def reopen(self, group: int) -> None:
        self.chosen[group] = -1
        self.findings.pop(group, None)
        for column in self.columns.values():
            column[group] = np.nan

    def take(self, groups: Array, other: "Outcomes", sources: Array) -> None:
        """Give these open groups the outcomes of some in another table, or in this one."""
        for place, model in enumerate(other.models):
            if (own := other.chosen[sources] == place).any():
                numbers = {key: column[sources[own]] for key, column in other.columns.items()}
                self.put(groups[own], *model, numbers)
        for group, source in zip(groups.tolist(), sources.tolist(), strict=True):
            if source in other.findings:
                self.findings[group] = dict(other.findings[source])

    @staticmethod
    def joined(parts: Sequence["Outcomes"], ordered: bool) -> "Outcomes":
        """One after another, or ``ordered`` by label."""
        labels = [label for part in parts for label in part.labels]
        order = _order(labels) if ordered else list(range(len(labels)))
        found, places, start = Outcomes([labels[i] for i in order]), np.argsort(order), 0
        for part in parts:
            found.take(places[start : (start := start + len(part))], part, np.arange(len(part)))
        return found


def _order(labels: list[Any]) -> list[int]:
    try:
        return sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError:
        return sorted(range(len(labels)), key=lambda i: str(labels[i]))
