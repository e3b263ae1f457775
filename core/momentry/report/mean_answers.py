"""What is asked of a fit besides its quantiles, with intervals, as lines of text or as fields."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

from momentry.data.samples.observations import Observations
from momentry.errors import DataError
from momentry.model import exceedances
from momentry.model.distribution import Distribution
from momentry.report.fit_text import is_truncated, number, with_interval
from momentry.report.result import Derived, Fit

_QUANTILE, _LIMITED = "{:.15g} quantile", "mean limited to {:.15g}"
_TAIL, _LOWER_TAIL = f"mean above the {_QUANTILE}", f"mean below the {_QUANTILE}"


class _Question(NamedTuple):
    """The answer follows its ``words`` in a line, or its ``keys`` in the list named ``field``."""

    field: str
    keys: dict[str, float]
    words: str
    function: Callable[[Distribution], float]


@dataclass(frozen=True)
class MeanAnswers:
    """Tail means and limited means. Over a threshold, also the answers for the values above it."""

    found: list[tuple[_Question, Derived]]

    @staticmethod
    def of(
        fit: Fit,
        *,
        quantiles: Sequence[float],
        tails: Sequence[float],
        lower_tails: Sequence[float],
        limits: Sequence[float],
    ) -> "MeanAnswers":
        for q in (q for q in tails if not 0 <= q < 1):
            raise DataError(f"a tail mean is at a probability from 0 to below 1, got {q:g}")
        for q in (q for q in lower_tails if not 0 < q <= 1):
            raise DataError(f"a lower tail mean is at a probability above 0, up to 1, got {q:g}")
        if any(map(math.isnan, limits)):
            raise DataError("the limit of a limited mean must be a number, got nan")
        asked, whole = [], " before truncation" * is_truncated(fit)
        for q in tails:
            words, mean = _TAIL.format(q) + whole, methodcaller("tail_mean", q)
            asked.append(_Question("tail_means", {"q": q}, words, mean))
        for q in lower_tails:
            words, mean = _LOWER_TAIL.format(q) + whole, methodcaller("tail_mean", q, lower=True)
            asked.append(_Question("lower_tail_means", {"q": q}, words, mean))
        for x in limits:
            words, mean = _LIMITED.format(x) + whole, methodcaller("limited_mean", x)
            asked.append(_Question("limited_means", {"limit": x}, words, mean))
        if (threshold := _threshold(fit)) is not None:
            asked += [
                _Question(
                    f"{field}_over_threshold",
                    {"threshold": threshold, key: x},
                    f"{words.format(x)} of the values over {threshold:.15g}",
                    partial(function, threshold, x),
                )
                for field, key, words, function, own in (
                    ("quantiles", "q", _QUANTILE, exceedances.quantile_above, quantiles),
                    ("tail_means", "q", _TAIL, exceedances.tail_mean_above, tails),
                    ("limited_means", "limit", _LIMITED, exceedances.limited_mean_above, limits),
                )
                for x in own
            ]
        return MeanAnswers([(question, fit.derived(question.function)) for question in asked])

    def lines(self) -> list[str]:
        return [f"{question.words}: {_text(answer)}" for question, answer in self.found]

    def fields(self) -> dict[str, Any]:
        """Only those that were asked for."""
        fields: dict[str, Any] = {}
        for question, answer in self.found:
            fields.setdefault(question.field, []).append(question.keys | answer._asdict())
        return fields


def _threshold(fit: Fit) -> float | None:
    """The one value below which no row of a continuous family was seen, with no limit above."""
    rows = fit.summary
    if not (isinstance(rows, Observations) and is_truncated(fit)) or rows.conditions:
        return None
    lows, highs = rows.table.values.T[-2:]
    is_shared = lows.min() == lows.max() and highs.min() == math.inf
    return float(lows[0]) if is_shared and not fit.family.support[0].has_atoms else None


def _text(found: Derived) -> str:
    if math.isfinite(found.estimate):
        return with_interval(*found)
    shown = number(found.estimate) if math.isnan(found.low + found.high) else with_interval(*found)
    return shown + " (the fitted tail is too heavy to have a mean)" * math.isinf(found.estimate)
