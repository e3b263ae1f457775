"""The EM loop, in lanes and with Anderson's acceleration. What a step is, `Steps` says."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from momentry.estimate.effort import BLOCK_VALUES, block_rows
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import HOPE_FACTOR, HOPE_SLACK
from momentry.reading.source import Source
from momentry.reading.table import Table

#: From rows to log(weight · density), as a new array of shape (lanes, components, rows).
Terms = Callable[[Array], Array]
#: States to the next states, and the log-likelihoods of these ones.
Step = Callable[[Array], tuple[Array, Array]]

#: Anderson's method extrapolates from so many steps.
_MEMORY = 5
#: It keeps the least-squares problem behind a leap regular.
_RIDGE = 1e-10 * np.eye(_MEMORY)
#: A share below e to this power is taken for 0: smaller ones are slow to compute with.
_LEAST_EXPONENT = -300.0


class Climb(NamedTuple):
    """Where some lanes ended, their log-likelihoods, and whether each came to rest."""

    states: Array
    values: Array
    converged: Array


class Expectation(NamedTuple):
    """The E-step at some states. ``summary`` is called on the rows that ``terms`` last saw."""

    terms: Terms
    summary: Callable[[Array, Array], Array]


class Steps(ABC):
    """A state is one mixture as a vector. Every method takes and gives a leading axis of lanes."""

    @abstractmethod
    def terms(self, states: Array) -> Terms:
        """Of these states."""

    @abstractmethod
    def summary(self, rows: Array, masses: Array) -> Array:
        """What the M-step needs of some rows, given each one's mass in each component."""

    def expectation(self, states: Array) -> Expectation:
        """`terms` and `summary`. The second too may use the states, to fill in missing cells."""
        return Expectation(self.terms(states), self.summary)

    def pooled(self, first: Array, second: Array) -> Array:
        """The summary of two blocks of rows together."""
        return np.asarray(first + second)

    @abstractmethod
    def maximised(self, summary: Array) -> Array:
        """The states that fit the summary best."""

    def improved(self, summary: Array, states: Array) -> Array:
        """`maximised`; or, where that has no closed form, a step towards it from these states."""
        return self.maximised(summary)

    @abstractmethod
    def repaired(self, leaps: Array, safe: Array) -> Array:
        """Valid states near the extrapolated ``leaps``, or else the ``safe`` ones."""

    @abstractmethod
    def units(self, states: Array) -> Array:
        """For each entry, a change that would alter the mixture by about its own width."""


def posterior(terms: Array, frequencies: Array | float = 1.0) -> Array:
    """Turn terms (lanes, components, rows) into each class's share of the rows' frequencies.

    It returns the log densities. A term that is not a number counts as impossible.
    """
    top = np.fmax.reduce(terms, axis=1, keepdims=True)
    terms -= top
    np.exp(np.fmax(terms, _LEAST_EXPONENT, out=terms), out=terms)
    total = np.add.reduce(terms, axis=1, keepdims=True)
    terms *= frequencies / total
    top += np.log(total)
    logs: Array = top[:, 0]
    return logs


def overlap_of(classes: Array, frequencies: Array) -> float:
    """−2 Σ log(the greatest class probability), from those of shape (classes, rows)."""
    return float(-2 * np.log(classes.max(axis=0)) @ frequencies)


def _expected(
    expectation: Expectation, rows: Array, frequencies: Array | None
) -> tuple[Array, Array]:
    classes = expectation.terms(rows)
    if frequencies is None:
        values = np.add.reduce(posterior(classes), axis=1)
    else:
        values = posterior(classes, frequencies) @ frequencies
    return expectation.summary(rows, classes), values


def summary_at_once(steps: Steps, k: int, table: Table, states: Array) -> tuple[Array, Array]:
    """The E-step's summaries, and the log-likelihoods, for many lanes on few rows."""
    size = max(1, BLOCK_VALUES // (k * len(table)))
    found = [
        _expected(steps.expectation(states[i : i + size]), table.values, table.weights)
        for i in range(0, len(states), size)
    ]
    summary, values = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
    return summary, values


def step_at_once(steps: Steps, k: int, table: Table, states: Array) -> tuple[Array, Array]:
    """A `Step` for many lanes on few rows."""
    summary, values = summary_at_once(steps, k, table, states)
    return steps.improved(summary, states), values


def _merged(steps: Steps, a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    return steps.pooled(a[0], b[0]), a[1] + b[1]


def _over_blocks(steps: Steps, k: int, states: Array, table: Table) -> tuple[Array, Array]:
    expectation, total = steps.expectation(states), None
    for block in table.blocks(block_rows(k * table.dim * len(states))):
        found = _expected(expectation, block.values, block.weights)
        total = found if total is None else _merged(steps, total, found)
    assert total
    return total


def summary_in_blocks(
    steps: Steps, k: int, data: Table | Source, states: Array
) -> tuple[Array, Array]:
    """As `summary_at_once`, for few lanes on many rows, wherever those are."""
    summarise = partial(_over_blocks, steps, k, states)
    if isinstance(data, Table):
        return summarise(data)
    total: tuple[Array, Array] = data.reduce(summarise, partial(_merged, steps))
    return total


def step_in_blocks(
    steps: Steps, k: int, data: Table | Source, states: Array
) -> tuple[Array, Array]:
    """A `Step` for few lanes on many rows."""
    summary, values = summary_in_blocks(steps, k, data, states)
    return steps.improved(summary, states), values


def advanced(step: Step, states: Array, count: int) -> tuple[Array, Array]:
    """After plain steps, the best state that each lane passed through, and its log-likelihood."""
    passed, values = np.empty((count, *states.shape)), np.empty((count, len(states)))
    for i in range(count):
        passed[i] = states
        states, values[i] = step(states)
    best = np.fmax(values, -np.inf).argmax(axis=0), np.arange(len(states))
    return passed[best], values[best]


def converged(
    step: Step,
    steps: Steps,
    states: Array,
    *,
    change: float,
    gain: float | Array,
    most: int,
    rivalry: bool = True,
) -> Climb:
    """Take so many steps at ``most``.

    A lane rests when a step would ``change`` it by less than that share of its width, or when
    several in a row ``gain`` less than that. A leap that loses likelihood is taken back. With
    ``rivalry``, a lane that cannot catch up with the first is given up.
    """
    count = len(states)
    reached, top, rested = states.copy(), np.full(count, -np.inf), np.zeros(count, dtype=bool)
    live: Array = np.arange(count)
    current = safe = best = states
    scale, values, earlier = 1 / steps.units(states), top.copy(), top.copy()
    # The changes in the residual and in the image over the last few steps, and those of the last.
    history, last = np.zeros((2, count, _MEMORY, states.shape[1])), np.zeros((2, *states.shape))
    #: For each lane, how many steps in a row have gained.
    streaks: Array = np.zeros(count, dtype=int)
    for iteration in range(1, most + 1):
        image, found = step(current)
        good = found >= values - 1e-13 * np.abs(found)
        now = np.array([(image - current) * scale, image])
        done = np.abs(now[0]).max(axis=1) < change
        history[:, :, iteration % _MEMORY] = now - last
        if good.all():
            best, values, safe = current, found, image
            streaks += 1
        else:
            # A plain step that loses is at rounding error, or is not the true M-step.
            done, now[0, ~good] = np.where(good, done, streaks < 2), 0
            best, safe = (
                np.where(good[:, None], *pair) for pair in ((current, best), (image, safe))
            )
            values, streaks = np.where(good, found, values), (streaks + 1) * good
        if streaks.min() < 2:
            history[:, streaks < 2] = 0
        leaving, last = done, now
        if iteration % _MEMORY == 0 or iteration == most:
            top[live] = values
            gains, earlier = values - earlier, values
            done = done | ((gains < np.broadcast_to(gain, count)[live]) & (iteration < most))
            hopeless = values + HOPE_FACTOR * gains + HOPE_SLACK < top[0]
            leaving = done | (hopeless & rivalry) | (iteration == most)
        if leaving.any():
            reached[live], top[live], rested[live] = best, values, done
            if leaving.all():
                break
            stay = ~leaving
            live, best, values, earlier, safe, scale, streaks = (
                part[stay] for part in (live, best, values, earlier, safe, scale, streaks)
            )
            history, last = history[:, stay], last[:, stay]
        current = steps.repaired(safe + _leap(history, last[0], scale), safe)
    return Climb(reached, top, rested)


def _leap(history: Array, residual: Array, scale: Array) -> Array:
    """From the plain step to the point at which the last few steps say that there would be none."""
    residuals, images = history
    gram = residuals @ residuals.mT
    gram += (gram + 1e-190) * _RIDGE
    leap = (np.linalg.solve(gram, residuals @ residual[:, :, None]).mT @ images)[:, 0]
    # A point behind is a saddle, which EM is leaving slowly. So go as far the other way.
    return np.asarray(leap * np.sign(np.vecdot(leap * scale - residual, residual))[:, None])
