"""When a component is degenerate, redundant or small. Each engine measures; this module judges.

A mixture's likelihood grows without limit as a component narrows onto a few rows. One has
*collapsed* if it is narrower than the data can resolve, or holds too few rows for the widths that
it is free to choose. That is an accident of the search, and so *degenerate*, unless the component
stands apart from the others: it is then a real group of tied or collinear rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: A component has collapsed if a deviation is under this share of the data's resolution there.
NARROW = 0.3
#: In one column, so has one of fewer rows.
FEWEST_ROWS = 2.5
#: And one of under so many rows that is so many times narrower than all the data.
THIN_ROWS, THIN_RATIO = 20, 50
#: Components stand apart if their means differ by this many times the sum of their deviations.
APART = 6
#: A class is small below so many rows, or one for each column, if also under a fifth of its share.
SMALL_ROWS = 5
#: A component of fewer rows than this has no weight.
EMPTY_ROWS = 1e-2
#: Components repeat each other if their means, and their deviations, differ by about this share.
SAME = 1e-2


class Diagnosis(NamedTuple):
    """What is irregular about each component, in arrays of shape (lanes, components)."""

    collapsed: Array
    degenerate: Array
    #: It has no weight, or repeats an earlier one.
    redundant: Array
    #: It holds only a few rows, which may be outliers.
    small: Array

    def flags(self, lane: int = 0) -> dict[str, Any]:
        """For one lane, which of the flaws that a `Maximum` records it has."""
        names = ("collapsed", "degenerate", "redundant")
        return {name: any(getattr(self, name)[lane].tolist()) for name in names}

    def positions(self) -> dict[str, Any]:
        """For one lane, the components with each flaw that an estimate reports."""
        names = ("collapsed", "redundant", "small")
        return {name: tuple(getattr(self, name)[0].nonzero()[0].tolist()) for name in names}


class Neighbours(NamedTuple):
    """How each component lies to the others."""

    #: It is `APART` from each of them.
    apart: Array
    #: They are nearly absent where it is, though some may be far wider.
    dominant: Array


def diagnosis(
    rows: Array,
    narrowness: Array,
    *,
    fewest_rows: Array | float,
    thin: Array | bool = False,
    neighbours: Callable[[], Neighbours] | None = None,
    repeats: Array | bool = False,
    weighted: Array | bool = True,
    dim: int = 1,
) -> Diagnosis:
    """Judge components by what an engine has measured.

    Parameters
    ----------
    rows
        How many each holds, of shape (lanes, components).
    narrowness
        Its least deviation, over the resolution of the data; inf where it cannot narrow.
    fewest_rows
        Those that its widths need; 0 where it cannot narrow alone.
    thin
        Whether it is `THIN_RATIO` times narrower than all the data.
    neighbours
        It is called only if some component is suspect.
    repeats
        Whether it is the same as an earlier one.
    weighted
        Whether its weight is a parameter.
    dim
        The columns of a component's covariance matrix.
    """
    # A narrow component can hold rows by its height alone, at any weight.
    empty = (rows < EMPTY_ROWS * np.fmin(narrowness, 1)) & weighted
    collapsed = degenerate = ((narrowness < NARROW) | (rows < fewest_rows)) & ~empty
    thin = thin & (rows < THIN_ROWS) & ~empty
    if neighbours is None:
        collapsed = degenerate = collapsed | thin
    elif (collapsed | thin).any():
        apart, dominant = neighbours()
        apart = apart & (rows >= np.maximum(fewest_rows, FEWEST_ROWS))
        collapsed = collapsed | (thin & ~apart & ~(dominant & (rows >= SMALL_ROWS)))
        degenerate = collapsed & ~apart
    small = rows < max(SMALL_ROWS, dim + 1)
    if small.any():
        small &= (5 * rows < rows.mean(axis=-1, keepdims=True)) & weighted
    return Diagnosis(collapsed, degenerate, empty | repeats, small)


def rows_held(
    shares: Array, count: float, rows: Table | None, classes: Callable[[int], Array]
) -> Array:
    """By components that have these ``shares`` of the ``count``, of shape (lanes, components).

    In a survey that is (Σw)²/Σw² over each one's rows, as a few heavy ones are still only a few.
    Only then is ``classes`` called, for one lane's probabilities of shape (components, rows).
    """
    if rows is None or rows.powers is None:
        return shares * count
    both = np.column_stack([rows.frequencies, rows.squares])
    sums = np.array([(np.nan_to_num(classes(lane)) + 1e-100) @ both for lane in range(len(shares))])
    return np.asarray(shares * count * np.divide(*sums.reshape(-1, 2).T).reshape(shares.shape))


def joint_resolution(least_gap: Array | float, sd: Array | float) -> Array:
    """Of one column among several, where rows that tie in it still differ in the others.

    That is its gap if it spreads over several values, as ratings do. A column of two values has a
    deviation below its gap, far below if one is rare, and a real class can be narrower still.
    """
    spread = np.minimum(sd / np.maximum(least_gap, 1e-300), 1)
    return np.asarray(np.minimum(least_gap, sd) * np.maximum(spread**2, 1 / 3))
