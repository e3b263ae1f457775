"""A fit's tail means and limited means, with their intervals, as lines of text or as fields."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

from momentry.errors import DataError
from momentry.report.fit_text import is_truncated, number, with_interval
from momentry.report.result import Derived, Fit


@dataclass(frozen=True)
class MeanAnswers:
    """Each with its level or its limit. For ``truncated`` rows they are from before truncation."""

    tails: list[tuple[float, Derived]]
    limited: list[tuple[float, Derived]]
    truncated: bool

    @staticmethod
    def of(
        fit: Fit, shares: Sequence[float] | None, limits: Sequence[float] | None
    ) -> "MeanAnswers":
        for q in (q for q in shares or () if not 0 <= q < 1):
            raise DataError(f"a tail mean is at a probability from 0 to below 1, got {q:g}")
        if any(map(math.isnan, limits or ())):
            raise DataError("the limit of a limited mean must be a number, got nan")
        return MeanAnswers(
            tails=[(q, fit.derived(methodcaller("tail_mean", q))) for q in shares or ()],
            limited=[(x, fit.derived(methodcaller("limited_mean", x))) for x in limits or ()],
            truncated=is_truncated(fit),
        )

    def lines(self) -> list[str]:
        named = [(f"mean above the {q:.15g} quantile", found) for q, found in self.tails]
        named += [(f"mean limited to {x:.15g}", found) for x, found in self.limited]
        return [f"{name}{' before truncation' * self.truncated}: {_text(x)}" for name, x in named]

    def fields(self) -> dict[str, Any]:
        """Only those that were asked for."""
        found = {
            "tail_means": [{"q": q} | own._asdict() for q, own in self.tails],
            "limited_means": [{"limit": x} | own._asdict() for x, own in self.limited],
        }
        return {name: own for name, own in found.items() if own}


def _text(found: Derived) -> str:
    if math.isfinite(found.estimate):
        return with_interval(*found)
    shown = number(found.estimate) if math.isnan(found.low + found.high) else with_interval(*found)
    return shown + " (the fitted tail is too heavy to have a mean)" * math.isinf(found.estimate)
