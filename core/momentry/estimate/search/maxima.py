"""From the maxima of a search to the best of them, with further searches where it ended badly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from momentry.estimate import effort

State = TypeVar("State")


@dataclass(frozen=True, eq=False)
class Maximum(Generic[State]):
    """Where a climb ended. The ``state`` is a member, in a form of its engine's choice.

    The ``value`` is its log-likelihood, up to a constant and a factor that all maxima of one search
    share. It can be set against another's only if the climb has ``converged`` on the same rows.
    """

    state: State
    value: float
    converged: bool = False
    #: Whether some component has each of these flaws of a `Diagnosis`.
    collapsed: bool = False
    degenerate: bool = False
    redundant: bool = False
    #: The share of the starts that came to it.
    support: float = 0.0

    @property
    def regular(self) -> bool:
        return not (self.degenerate or self.redundant)

    def beats(self, other: "Maximum[State] | None", by: float = 0.0) -> bool:
        """A degenerate one beats only another, and is beaten by any regular one."""
        if other is None or not np.isfinite(other.value):
            return bool(np.isfinite(self.value))
        if self.degenerate != other.degenerate:
            return self.regular and bool(np.isfinite(self.value))
        return self.value > other.value + by


#: From the maxima so far, best first, to those of a further search; none if it is not called for.
Retry = Callable[[list[Maximum[State]]], list[Maximum[State]]]
#: From a maximum of a race to the one that it leads to on all the rows.
Finish = Callable[[Maximum[State]], Maximum[State]]


def best_first(
    found: list[Maximum[State]], finish: Finish[State], retries: Sequence[Retry[State]] = ()
) -> list[Maximum[State]]:
    """The best maximum, finished, and then its rivals. None if no member is possible."""
    maxima = _finished(found, finish, 0)
    for retry in retries:
        for _ in range(effort.SHORTLIST):
            if not (further := _finished(retry(maxima), finish, effort.USUAL.finalists)):
                break
            gained = further[0].beats(next(iter(maxima), None), effort.NEGLIGIBLE)
            maxima = _with_rivals(further, maxima) if gained else _with_rivals(maxima, further)
            if not gained or further[0].degenerate:
                break
    return maxima


def _finished(
    found: list[Maximum[State]], finish: Finish[State], tries: int
) -> list[Maximum[State]]:
    """With the leader finished. If it proves degenerate only then, so many others are tried."""
    if not found:
        return []
    first = replace(finish(found[0]), support=found[0].support)
    if found[0].regular and (first.degenerate or not np.isfinite(first.value)):
        regular = [other for other in found[1:] if other.regular]
        for i, other in enumerate(regular[:tries]):
            if (finished := finish(other)).beats(first):
                return [finished, *regular[i + 1 :]]
    return [first, *found[1:]] if np.isfinite(first.value) else []


def _with_rivals(
    maxima: list[Maximum[State]], others: list[Maximum[State]]
) -> list[Maximum[State]]:
    """The first stays first. Of the rest, those whose heights are known come first, once each."""
    rivals = sorted(
        (rival for rival in maxima[1:] + others if rival.regular),
        key=lambda rival: -rival.value if rival.converged else np.inf,
    )
    kept = maxima[:1]
    for rival in rivals if kept else ():
        if rival.converged and abs(rival.value - kept[-1].value) < effort.NEGLIGIBLE:
            kept[-1] = replace(kept[-1], support=kept[-1].support + rival.support)
        else:
            kept.append(rival)
    return kept
