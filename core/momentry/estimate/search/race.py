"""Successive halving of many starts, and split-and-merge moves from the leader."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import IntEnum
from math import ceil
from typing import NamedTuple

import numpy as np

from momentry import progress
from momentry.estimate import effort
from momentry.estimate.effort import Effort
from momentry.estimate.search.degeneracy import Diagnosis
from momentry.estimate.search.em import Climb
from momentry.estimate.search.maxima import Maximum, State
from momentry.numeric.ndarrays import Array

#: Fitted densities are compared at so many records.
PROBES = 24
#: Lanes are at one maximum if their fitted densities are this close, in log-likelihood.
_SAME_MAXIMUM = 0.1
#: Starts for each component; twice as many in several columns (small fits).
STARTS_PER_COMPONENT = 5
#: Classes are clear if their rows belong to them with this probability, on average.
_CLEAR = 0.97


class _Flag(IntEnum):
    """The columns of `_Lanes.flags`: those of a `Diagnosis`, and two more."""

    COLLAPSED, DEGENERATE, REDUNDANT, SMALL, FINISHED, CONVERGED = range(6)


class _Lanes(NamedTuple):
    states: Array
    values: Array
    #: The lane's log density at a few records, which no relabelling changes.
    marks: Array
    #: The share of the starts that has come to this lane.
    support: Array
    flags: Array


class Candidates:
    """Lanes, best first. Degenerate ones come last, and no maximum is there twice."""

    def __init__(self, lanes: _Lanes) -> None:
        self._lanes = lanes
        self.states, self.values, self.support = lanes.states, lanes.values, lanes.support
        self.degenerate = lanes.flags[:, _Flag.DEGENERATE]
        #: Whether each has been taken as far as it would go, and whether that is a maximum.
        self.finished, self.converged = (
            lanes.flags[:, _Flag.FINISHED],
            lanes.flags[:, _Flag.CONVERGED],
        )

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: Array | slice) -> "Candidates":
        return Candidates(_Lanes(*(part[which] for part in self._lanes)))

    @property
    def regular(self) -> Array:
        """Whether each lane has neither a degenerate nor a redundant component."""
        return np.asarray(~(self.degenerate | self._lanes.flags[:, _Flag.REDUNDANT]))

    def ranked(self, count: float) -> "Candidates":
        """In order, for so many rows. A degenerate lane beats only one that is not regular."""
        if len(self) < 2:
            return self
        order = np.lexsort((-self.values, self.degenerate & self.regular.any()))
        marks, values = self._lanes.marks[order], self.values[order]
        gaps, behind = marks[:, None] - marks, np.abs(values[:, None] - values)
        distances = np.vecdot(gaps, gaps) * (count / (2 * PROBES))
        same = (distances < _SAME_MAXIMUM + 2 * behind) & (behind < effort.CLEAR_GAIN)
        np.fill_diagonal(same, True)
        first = same.argmax(axis=1)
        keep = first == np.arange(len(first))
        ranked = self[order[keep]]
        ranked.support[:] = np.bincount(first, self.support[order], len(first))[keep]
        return ranked

    def joined(self, other: "Candidates", count: float) -> "Candidates":
        pairs = zip(self._lanes, other._lanes, strict=True)
        return Candidates(_Lanes(*map(np.concatenate, pairs))).ranked(count)

    def leading(self, most: int) -> Array:
        """Marks the first few; and if the leader has a small class, the best two without one."""
        keep, flaws = (
            np.arange(len(self)) < most,
            self._lanes.flags[:, _Flag.DEGENERATE : _Flag.FINISHED],
        )
        if len(self) > most and self._lanes.flags[0, _Flag.SMALL]:
            keep[np.flatnonzero(~flaws.any(axis=1))[:2]] = True
        return keep

    def maxima(self, state_of: Callable[[Array], State], final: bool) -> list[Maximum[State]]:
        """The leader and its regular rivals. ``final`` says that they were found on all rows."""
        keep = self.regular
        keep[:1] = True
        own = self[keep]
        return [
            Maximum(
                state=state_of(own.states[i]),
                value=float(own.values[i]),
                converged=final and flags[_Flag.CONVERGED],
                collapsed=flags[_Flag.COLLAPSED],
                degenerate=flags[_Flag.DEGENERATE],
                redundant=flags[_Flag.REDUNDANT],
                support=float(own.support[i]),
            )
            for i in np.flatnonzero(own.leading(1 + 2 * effort.ALTERNATIVES))
            for flags in [own._lanes.flags[i].tolist()]
        ]


class Climber(ABC):
    """Takes mixtures of ``k`` components uphill on one sample. A state is one as a vector."""

    k: int
    #: The number of rows that the sample stands for.
    count: float
    #: A factor on the finalists, where a few cheap steps say little.
    patience: int
    #: How many starts race, and how many moves in each round.
    lanes: int
    #: Of one cheap step of one lane, in log densities.
    work: float

    def affordable(self, lanes: int) -> int:
        """So many lanes, or as many as one step's work allows."""
        most = min(effort.MOST_LANES, int(effort.WORK_PER_STEP / self.work))
        return max(effort.USUAL.finalists, min(lanes, most))

    @abstractmethod
    def advanced(self, states: Array, steps: int, rivalry: bool) -> tuple[Array, Array]:
        """The states after so many cheap steps, and their log-likelihoods."""

    @abstractmethod
    def converged(self, states: Array, rivalry: bool) -> Climb:
        """With ``rivalry``, a lane that cannot catch up with the first may be left short."""

    @abstractmethod
    def diagnose(self, states: Array) -> Diagnosis:
        """What is irregular about the components."""

    @abstractmethod
    def log_densities(self, states: Array) -> Array:
        """At `PROBES` records, always the same ones."""

    @abstractmethod
    def moves(self, state: Array) -> Array:
        """Starts that rearrange the components of this state."""

    def explains(self, state: Array) -> bool:
        """Whether, if most starts come to this state, moves from it can be left out."""
        return False

    def candidates(
        self,
        states: Array,
        values: Array,
        converged: Array | None = None,
        support: Array | None = None,
    ) -> Candidates:
        """From the results of `advanced` or of `converged`. Impossible lanes are left out."""
        flags, marks = np.zeros((len(states), 6), dtype=bool), np.zeros((len(states), PROBES))
        if converged is not None:
            flags[:, _Flag.FINISHED], flags[:, _Flag.CONVERGED] = True, converged
        if support is None:
            support = np.full(len(states), 1 / max(len(states), 1))
        lanes, finite = _Lanes(states, values, marks, support, flags), np.isfinite(values)
        if not finite.all():
            lanes = _Lanes(*(part[finite] for part in lanes))
        if len(lanes.states):
            lanes.flags[:, : _Flag.FINISHED] = np.array(self.diagnose(lanes.states)).any(axis=2).T
            lanes.marks[:] = self.log_densities(lanes.states)
        return Candidates(lanes).ranked(self.count)


def search(climber: Climber, starts: Array, spent: Effort) -> Candidates:
    """The maxima that these starts lead to.

    Moves are left out if half the starts agree on a maximum that leaves nothing unexplained.
    """
    progress.note("racing %d starts", len(starts))
    if not spent.rivalry:
        states, values = climber.advanced(starts, spent.race[0][0], rivalry=False)
        states = states[np.isfinite(values)]
        if len(states) and len(states := states[~climber.diagnose(states).degenerate.any(axis=1)]):
            return climber.candidates(*climber.converged(states, rivalry=False))
        return climber.candidates(states, values[:0])
    found = _raced(climber, starts, spent)
    if spent.converges_first and len(found):
        found = _after_finals(climber, found, spent)
    agreed = len(found) and found.regular[0] and found.support[0] > 0.499
    return improved(climber, found, spent, not (agreed and climber.explains(found.states[0])))


def _raced(climber: Climber, starts: Array, spent: Effort) -> Candidates:
    """All lanes take a few steps, and the leaders some more."""
    states, support, race = starts, None, spent.race
    if climber.work * len(starts) < effort.SMALL_WORK:
        race = ((2 * race[0][0], 2 * race[-1][1]),)
    for steps, share in race:
        found = climber.candidates(*climber.advanced(states, steps, rivalry=True), support=support)
        if not (keep := found.leading(max(ceil(share * len(starts)), 2))).all():
            found = found[keep]
        states, support = found.states, found.support
        if not len(states):
            break
    return found


def improved(climber: Climber, found: Candidates, spent: Effort, moving: bool = True) -> Candidates:
    """Race moves from the leader for as long as they gain, and take the leaders to their maxima.

    No lane ends below its start, and one is dropped only behind another. So the result is at least
    as likely as every regular start.
    """
    # All the rounds of moves together may cost what twenty of the widest races do.
    affordable = max(1, int(20 * effort.WORK_PER_STEP / (climber.work * climber.lanes)))
    wanted = max(2, int(spent.rounds * climber.k)) if moving else 0
    rounds, moved_from, finals = min(wanted, affordable), (False, -np.inf), found.finished[:1].sum()
    while len(found):
        leader = not found.degenerate[0], float(found.values[0])
        if rounds and leader > (moved_from[0], moved_from[1] + effort.CLEAR_GAIN):
            moved_from, rounds = leader, rounds - 1
            if len(moves := climber.moves(found.states[0])):
                progress.note("racing %d moves from the leader, at %.3f", len(moves), leader[1])
                found, finals = found.joined(_raced(climber, moves, spent), climber.count), 0
        # Where the finalists all collapse, lanes that were left behind lead again.
        elif not finals or not (found.finished[0] or finals == 3):
            found, finals = _after_finals(climber, found, spent), finals + 1
            # A leader that gains little on the way to its maximum has had its moves already.
            if len(found) and 0 < (gain := found.values[0] - leader[1]) < 3 * effort.CLEAR_GAIN:
                moved_from = moved_from[0], moved_from[1] + gain
        else:
            break
    return found


def _after_finals(climber: Climber, found: Candidates, spent: Effort) -> Candidates:
    """With the leading lanes taken to their maxima."""
    finalists = spent.finalists * (1 if spent.converges_first else climber.patience)
    chosen = found.leading(finalists) & ~found.finished
    if not chosen.any():
        return found
    # The leader goes first, as the mark that the others must be able to reach.
    chosen[0] = True
    climb = climber.converged(found.states[chosen], rivalry=True)
    fresh = climber.candidates(*climb, found.support[chosen])
    if fresh.degenerate.any() and climber.diagnose(climb.states[:1]).degenerate.any():
        # Lanes that were given up behind what proved to be degenerate have further to go.
        fresh.finished[:] = fresh.converged | fresh.degenerate
    progress.note("%d lanes end at %s", chosen.sum(), fresh.values)
    return fresh if chosen.all() else fresh.joined(found[~chosen], climber.count)


def probed_rows(frequencies: Array) -> Array:
    """The positions of `PROBES` rows, evenly spaced by mass, so one may serve more than once."""
    mass = np.cumsum(frequencies)
    return np.asarray(mass.searchsorted((np.arange(PROBES) + 0.5) * (mass[-1] / PROBES)))


def are_clear(classes: Array, frequencies: Array) -> bool:
    """Whether nearly every row has a clear class, and no class is nearly empty."""
    masses = classes * frequencies
    return bool((np.vecdot(masses, classes) > _CLEAR * masses.sum(axis=1) + 1).all())
