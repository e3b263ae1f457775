"""The search for the highest regular maximum: races of many starts, and moves from the leader."""

from abc import ABC, abstractmethod
from math import ceil
from typing import NamedTuple

import numpy as np

from momentry import progress
from momentry.estimate import policy
from momentry.estimate.general.widths import Standing
from momentry.numeric.ndarrays import Array

#: Fitted densities are compared at so many records.
_PROBES = 24
#: A lane that is this far behind another is not yet the same, however alike they look.
_SAME_VALUE = 1.0
#: Where a small class leads, so many lanes without one stay in the race.
_BALANCED = 2
#: The leaders are taken to their maxima at most so many times in a row.
_MOST_FINALS = 3

# The columns of `Field.flags`.
_ACCIDENTAL, _REDUNDANT, _SMALL, _FINISHED, _CONVERGED = range(5)


class Lanes(NamedTuple):
    """The arrays of a `Field`, each with one row for each lane."""

    states: Array
    values: Array
    #: The lane's log density at a few records, which no relabelling changes.
    marks: Array
    #: How many starts have come to this lane.
    votes: Array
    flags: Array


class Field:
    """Lanes, best first. Accidents come last, and no maximum is there twice."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self.states, self.values, self.votes = lanes.states, lanes.values, lanes.votes
        #: Whether each lane has a spike amid other rows.
        self.accidental = lanes.flags[:, _ACCIDENTAL]
        #: Whether it has been taken as far as it would go, and whether that is a maximum.
        self.finished, self.converged = lanes.flags[:, _FINISHED], lanes.flags[:, _CONVERGED]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: Array | slice) -> "Field":
        return Field(Lanes(*(part[which] for part in self._lanes)))

    @property
    def regular(self) -> Array:
        """Whether each lane has neither an accidental spike nor a redundant component."""
        return np.asarray(~(self.accidental | self._lanes.flags[:, _REDUNDANT]))

    def ranked(self, count: float) -> "Field":
        """In order, for so many rows. A spike beats only a fit with an idle component."""
        if len(self) < 2:
            return self
        order = np.lexsort((-self.values, self.accidental & self.regular.any()))
        marks, values = self._lanes.marks[order], self.values[order]
        gaps, behind = marks[:, None] - marks, np.abs(values[:, None] - values)
        distances = np.vecdot(gaps, gaps) * (count / (2 * _PROBES))
        same = (distances < policy.SAME_MAXIMUM + 2 * behind) & (behind < _SAME_VALUE)
        np.fill_diagonal(same, True)
        first = same.argmax(axis=1)
        keep = first == np.arange(len(first))
        field = self[order[keep]]
        field.votes[:] = np.bincount(first, self.votes[order], len(first))[keep]
        return field

    def joined(self, other: "Field", count: float) -> "Field":
        pairs = zip(self._lanes, other._lanes, strict=True)
        return Field(Lanes(*map(np.concatenate, pairs))).ranked(count)

    def leading(self, most: int) -> Array:
        """Marks the first few, and the best that have no small class if the leader has one."""
        keep, flaws = np.arange(len(self)) < most, self._lanes.flags[:, :_FINISHED]
        if len(self) > most and flaws[0, _SMALL]:
            keep[np.flatnonzero(~flaws.any(axis=1))[:_BALANCED]] = True
        return keep


class Climber(ABC):
    """Takes mixtures uphill on one sample. A state is a mixture as a vector, of its own design."""

    #: The number of rows that the sample stands for.
    count: float

    @property
    @abstractmethod
    def work(self) -> float:
        """Of one cheap step of one lane, in log densities."""

    @abstractmethod
    def advanced(self, states: Array, steps: int) -> tuple[Array, Array]:
        """The states after so many cheap steps, and their log-likelihoods."""

    @abstractmethod
    def converged(self, states: Array) -> tuple[Array, Array, Array]:
        """The maxima, their log-likelihoods, and whether each was really reached.

        A lane that cannot catch up with the first may be left short.
        """

    @abstractmethod
    def standing(self, states: Array) -> Standing:
        """What is irregular about the components."""

    @abstractmethod
    def log_densities(self, states: Array, probes: int) -> Array:
        """At so many records, always the same ones."""

    @abstractmethod
    def moves(self, state: Array) -> Array:
        """Starts that rearrange the components of this state."""

    def explains(self, state: Array) -> bool:
        """Whether, if most starts come to this state, moves from it can be left out."""
        return False

    def field(
        self,
        states: Array,
        values: Array,
        converged: Array | None = None,
        votes: Array | None = None,
    ) -> Field:
        """From the results of `advanced` or of `converged`. Impossible lanes are left out."""
        flags, marks = np.zeros((len(states), 5), dtype=bool), np.zeros((len(states), _PROBES))
        if converged is not None:
            flags[:, _FINISHED], flags[:, _CONVERGED] = True, converged
        votes = np.ones(len(states)) if votes is None else votes
        lanes, finite = Lanes(states, values, marks, votes, flags), np.isfinite(values)
        if not finite.all():
            lanes = Lanes(*(part[finite] for part in lanes))
        if len(lanes.states):
            lanes.flags[:, :_FINISHED] = np.array(self.standing(lanes.states)[1:]).any(axis=2).T
            lanes.marks[:] = self.log_densities(lanes.states, _PROBES)
        return Field(lanes).ranked(self.count)


def raced(climber: Climber, starts: Array) -> Field:
    """Successive halving: all lanes take a few steps, and the leaders some more.

    On few rows a step takes as long for one lane as for all, so none is dropped before the end.
    """
    states, votes, cheap = starts, None, climber.work * len(starts) < policy.WORK_WORTH_HALVING
    for steps, share in policy.SHORT_RACE if cheap else policy.RACE:
        field = climber.field(*climber.advanced(states, steps), votes=votes)
        if not (keep := field.leading(max(ceil(share * len(starts)), 2))).all():
            field = field[keep]
        states, votes = field.states, field.votes
        if not len(states):
            break
    return field


def searched(
    climber: Climber, starts: Array, finalists: int, rounds: int, eager: bool = True
) -> Field:
    """The maxima that these starts lead to, with up to so many rounds of moves.

    Moves are left out if most starts agree on a maximum that leaves nothing unexplained. A search
    that is not ``eager`` takes the leaders to their maxima before it asks that.
    """
    progress.note("racing %d starts", len(starts))
    field = raced(climber, starts)
    if not eager and len(field):
        field = _finals(climber, field, finalists)
    agreed = len(field) and field.regular[0] and field.votes[0] >= policy.QUORUM * len(starts)
    settled = rounds and agreed and climber.explains(field.states[0])
    return improved(climber, field, finalists, 0 if settled else rounds)


def improved(climber: Climber, field: Field, finalists: int, rounds: int) -> Field:
    """Race moves from the leader for as long as they gain, and take the leaders to their maxima.

    No lane ends below its start, and one is dropped only behind another. So the result is at least
    as likely as every regular start.
    """
    moved_from, finals = (False, -np.inf), int(field.finished[:1].any())
    while len(field):
        leader = not field.accidental[0], float(field.values[0])
        if rounds and leader > (moved_from[0], moved_from[1] + policy.LEAST_GAIN):
            moved_from, rounds = leader, rounds - 1
            if len(moves := climber.moves(field.states[0])):
                progress.note("racing %d moves from the leader, at %.3f", len(moves), leader[1])
                field, finals = field.joined(raced(climber, moves), climber.count), 0
        # Where the finalists all collapse, lanes that were left behind lead again.
        elif not finals or not (field.finished[0] or finals == _MOST_FINALS):
            field, finals = _finals(climber, field, finalists), finals + 1
            if len(field) and 0 < (gain := field.values[0] - leader[1]) < policy.SAME_BASIN:
                moved_from = moved_from[0], moved_from[1] + gain
        else:
            break
    return field


def _finals(climber: Climber, field: Field, finalists: int) -> Field:
    """With the leading lanes taken to their maxima."""
    chosen = field.leading(finalists) & ~field.finished
    if not chosen.any():
        return field
    # The leader goes first, as the mark that the others must be able to reach.
    chosen[0] = True
    states, values, reached = climber.converged(field.states[chosen])
    fresh = climber.field(states, values, reached, field.votes[chosen])
    if fresh.accidental.any() and climber.standing(states[:1]).accidental.any():
        # Lanes that were given up behind what proved to be a spike have further to go.
        fresh.finished[:] = fresh.converged | fresh.accidental
    progress.note("%d lanes end at %s", chosen.sum(), fresh.values)
    return fresh if chosen.all() else fresh.joined(field[~chosen], climber.count)


def lanes_for(k: int, dim: int, work: float) -> int:
    """How many starts race, where one lane's step costs as much as ``work`` log densities."""
    each = policy.STARTS_PER_COMPONENT if dim == 1 else policy.STARTS_PER_COMPONENT_IN_SEVERAL
    affordable = int(policy.WORK_PER_STEP / work)
    return max(policy.LEAST_LANES, min(each * k, policy.MOST_LANES, affordable))


def rounds_for(k: int, work: float) -> int:
    """The most rounds of moves, where one step of a round costs ``work``."""
    return max(1, min(2 * k, int(policy.WORK_OF_ALL_MOVES / work)))


def probed_rows(frequencies: Array, probes: int) -> Array:
    """The positions of so many rows, evenly spaced by mass, so one may serve more than once."""
    mass = np.cumsum(frequencies)
    return np.asarray(mass.searchsorted((np.arange(probes) + 0.5) * (mass[-1] / probes)))
