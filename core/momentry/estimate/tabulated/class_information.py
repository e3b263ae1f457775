"""Standard errors of latent classes: the information with known classes, less what is missing.

That is Louis's identity (1982). Only rows whose class is in doubt lose any information.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from momentry.estimate import effort, precision
from momentry.estimate.effort import SEARCH_ROWS
from momentry.estimate.inference.covariance import Inverse, inverted
from momentry.estimate.tabulated.class_steps import Tabulated
from momentry.estimate.tabulated.column_blocks import Local
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: The whole information is inverted up to so many parameters, and so many products to form it.
_MOST_PARAMETERS, _MOST_PRODUCTS = 5000, 3e11
#: The rank of a model is found from random rows, up to so many parameters.
_MOST_RANK_PARAMETERS = 1000


def is_affordable(size: int, rows: float) -> bool:
    """Whether the information about so many parameters can be formed from so many rows in doubt."""
    return size <= _MOST_PARAMETERS and rows * size**2 <= _MOST_PRODUCTS


class ClassInformation:
    """At one state. For each class, the coordinates are its log weight and then its blocks'."""

    def __init__(self, steps: Tabulated, state: Array) -> None:
        self.steps, self.classes = steps, steps.classes(state[None])[0]
        self.shares = steps.posterior(state)
        summary = steps.summary(steps.rows.values, self.shares * steps.rows.frequencies)
        #: For each class and block.
        self.locals: list[list[Local]] = [
            [p.block.local(own[p.entries], p.of(masses)) for p in steps.placed]
            for own, masses in zip(self.classes, summary, strict=True)
        ]
        #: For each reported number, the end of its domain at which it lies; or nan.
        self.limits = np.concatenate(
            [
                np.concatenate([[np.nan], *(local.limits.ravel() for local in own)])
                for own in self.locals
            ]
        )
        heaviest = self.classes[:, 0].argmax()
        self._free = [
            np.concatenate([[c != heaviest], *(local.free.ravel() for local in own)])
            for c, own in enumerate(self.locals)
        ]
        self._ends = np.cumsum([0, *(free.sum() for free in self._free)])

    @cached_property
    def is_affordable(self) -> bool:
        doubtful = (self.shares * (1 - self.shares) > precision.CANCELLING).sum()
        return is_affordable(int(self._ends[-1]), doubtful / self.steps.k)

    def scores(self, c: int, rows: Array) -> Array:
        """Of class c's own log density, as (rows, its free coordinates)."""
        found = [np.ones((len(rows), 1))]
        for placed, local in zip(self.steps.placed, self.locals[c], strict=True):
            table = local.scores.swapaxes(1, 2).reshape(placed.block.values.size, -1)
            cells = self.steps.cells[rows][:, placed.block.axes]
            places = np.where(cells < 0, -1, cells - placed.span.start)
            found.append(np.pad(table, ((0, 1), (0, 0)))[places].reshape(len(rows), -1))
        return np.hstack(found).compress(self._free[c], axis=1)

    def row_scores(self, span: slice) -> Array:
        """Of the mixture's log density, as (rows, all the free coordinates)."""
        rows, found = np.arange(len(self.steps.rows))[span], []
        for c, free in enumerate(self._free):
            own = self.scores(c, rows) * self.shares[c, rows, None]
            # The weights keep their sum, so one class gains what the others lose.
            own[:, : int(free[0])] -= self.classes[c, 0]
            found.append(own)
        return np.hstack(found)

    def _diagonal(self, matrices: str, of_weights: Array, rows_free: bool) -> Any:
        """The sparse matrix with these of each `Local` on its diagonal, in the free coordinates."""
        from scipy.sparse import block_diag, coo_array

        blocks = [
            matrix
            for own in self.locals
            for matrix in (
                np.zeros((1, 1)),
                *(m for local in own for m in getattr(local, matrices)),
            )
        ]
        whole = block_diag(blocks, format="csr")
        k, (height, width) = self.steps.k, whole.shape
        rows, columns = np.indices((k, k)).reshape(2, -1)
        places = rows * (height // k), columns * (width // k)
        whole = (whole + coo_array((of_weights.ravel(), places), shape=whole.shape)).tocsr()
        free = np.flatnonzero(np.concatenate(self._free))
        return (whole[free] if rows_free else whole)[:, free]

    def _missing(self) -> Array:
        """The covariance, over each row's classes, of its score."""
        shares, frequencies, ends = self.shares, self.steps.rows.frequencies, self._ends
        found = np.zeros((ends[-1], ends[-1]))
        for c, d in combinations_with_replacement(range(self.steps.k), 2):
            weights = shares[c] * ((c == d) - shares[d])
            doubtful = np.flatnonzero(np.abs(weights) > precision.CANCELLING)
            block = found[ends[c] : ends[c + 1], ends[d] : ends[d + 1]]
            for start in range(0, len(doubtful), SEARCH_ROWS):
                rows = doubtful[start : start + SEARCH_ROWS]
                roots = np.sqrt(np.abs(weights[rows]) * frequencies[rows])[:, None]
                left = self.scores(c, rows) * roots
                block += left.T @ left if c == d else -left.T @ (self.scores(d, rows) * roots)
            found[ends[d] : ends[d + 1], ends[c] : ends[c + 1]] = block.T
        return found

    def inverted(self, deficiency: int) -> tuple[Inverse, Any]:
        """In the free coordinates; and the gradients of the reported numbers, class by class."""
        weights = self.classes[:, 0]
        spread = np.diag(weights) - np.outer(weights, weights)
        known = self._diagonal("information", self.steps.rows.count * spread, True).toarray()
        observed = np.nan_to_num(known - self._missing())
        # What is left of a coordinate's own information may be only rounding.
        lost = np.abs(observed.diagonal()) < precision.CANCELLING * np.abs(known.diagonal())
        observed[lost] = observed[:, lost] = 0
        return inverted(
            observed, deficiency=deficiency, accuracy=precision.CANCELLING
        ), self._diagonal("chain", spread, False)

    def errors_with_known_classes(self) -> Array:
        """Of all reported numbers, class by class, where the whole information is too large."""
        found = []
        for weight, own in zip(self.classes[:, 0], self.locals, strict=True):
            found.append([weight * (1 - weight) / self.steps.rows.count])
            for local in own:
                both = local.free[:, :, None] & local.free[:, None]
                held = np.where(both, local.information, np.eye(both.shape[1]))
                unit = (np.abs(held.diagonal(0, 1, 2)) + 1e-300) ** -0.5
                inverse = np.linalg.pinv(np.nan_to_num(held * unit[:, :, None] * unit[:, None]))
                chain = local.chain * (unit * local.free)[:, None]
                found.append(np.vecdot(chain @ inverse, chain).ravel())
        return np.asarray(np.sqrt(np.concatenate(found)))


def _is_identified(sizes: Sequence[float], k: int) -> bool:
    """Whether three groups of columns, of these numbers of values, meet Kruskal's condition.

    Almost every member is then alone, up to relabelling (Allman, Matias and Rhodes 2009).
    """
    groups = [1.0, 1.0, 1.0]
    for size in sorted(sizes, reverse=True):
        groups = sorted(groups)
        groups[0] = min(groups[0] * size, k)
    return sum(groups) >= 2 * k + 2


def distinguishable(steps: Tabulated, size: int) -> int:
    """How many of the ``size`` parameters the data can tell apart: the rank at a random member."""
    leaves: Sequence[Family] = steps.leaves
    sizes = [leaf.support[0].size or math.inf for leaf in leaves if leaf.size]
    if steps.k == 1 or math.inf in sizes or _is_identified(sizes, steps.k):
        return size
    if size > _MOST_RANK_PARAMETERS:
        return min(size, int(math.prod(sizes)) - 1)
    rng, count = np.random.default_rng(0), effort.ROWS_PER_UNKNOWN * size
    supports = (leaf.support[0] for leaf in leaves)
    columns = [
        rng.choice(own.atoms(*own.ends), count) if own.size else np.full(count, np.nanmax(x))
        for own, x in zip(supports, steps.rows.values.T, strict=True)
    ]
    random = steps.on(Table(np.column_stack(columns)).distinct())
    masses = np.exp(rng.normal(size=(1, steps.k, random.values + 1)))
    state = random.maximised(masses)[0]
    at, rows = ClassInformation(random, state), np.arange(len(random.rows))
    scores = [at.scores(c, rows) * at.shares[c, :, None] for c in range(steps.k)]
    # The weights' scores lack the constant that keeps their sum at 1, so that is taken out.
    return int(np.linalg.matrix_rank(np.hstack([np.ones((len(rows), 1)), *scores]))) - 1
