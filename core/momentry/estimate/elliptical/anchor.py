"""A small subspace in which the components stay distinct, and its extension to all columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from momentry import progress
from momentry.estimate.elliptical.space import Model, SpaceClimber, thinned
from momentry.estimate.elliptical.whitening import BLOCK_VALUES
from momentry.estimate.search.directions import telling
from momentry.model.projections import Classes
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Mapped, Source
from momentry.reading.table import Table

#: So many directions are tried as lines, before the anchor grows; and it grows to so many at most.
_LINES, _MOST_DIMENSIONS = 3, 12
#: The mixture within the anchor is sought on so many rows.
_ROWS = 8000
#: Its starts race on so many of those.
_RACE_ROWS = 2500
#: Classes are clear if their rows belong to them with this probability, on average.
_CLEAR = 0.97

#: Fits the mixture to one column; None if that fails or collapses.
LineFit = Callable[[Table], Classes | None]


@dataclass(frozen=True, eq=False)
class Anchor:
    """``basis`` has orthonormal rows, and ``state`` is the mixture in those coordinates."""

    basis: Array
    state: Array

    def project(self, table: Table) -> Table:
        return replace(table, values=table.values @ self.basis.T)


def has_clear_classes(model: Model, state: Array, rows: Table) -> bool:
    """Whether nearly every row has a clear class, and no class is nearly empty."""
    classes = model.classes(state, rows.values)[0]
    masses = classes * rows.frequencies
    return bool((np.vecdot(masses, classes) > _CLEAR * masses.sum(axis=1) + 1).all())


def find_anchor(
    model: Model, on_line: LineFit, white: Table, to_columns: Array, rng: np.random.Generator
) -> Anchor:
    """Fit along the most telling directions, and grow from a line where none separates the classes.

    The data's own columns are further candidates.
    """
    k, sample, axes = model.k, thinned(white, _ROWS), to_columns.T
    most = min(white.dim, max(4, 3 * k * (k - 1) // 2), _MOST_DIMENSIONS)
    y = sample.values @ to_columns
    squares = y * y
    contrast = (sample.frequencies @ (squares * y)) ** 2 + (
        sample.frequencies @ (squares**2 - 3)
    ) ** 2 / 4
    found = telling(white, most, axes[np.argsort(-contrast)[: 2 * (white.count > 5000)]])
    size, lines = int((found.strengths > 1).sum()), list[Anchor]()
    progress.note("%d directions stand out in the cumulants", size)
    for vector in found.vectors[: max(1, min(_LINES, size))]:
        if (mixture := on_line(replace(white, values=white.values @ vector[:, None]))) is not None:
            lines.append(line := Anchor(vector[None], model.state(mixture, 1e-20)))
            if size == 1 or has_clear_classes(model, line.state, line.project(sample)):
                return line
    basis = np.linalg.qr(found.vectors[: max(size, 2)].T)[0].T
    sample = thinned(sample, _RACE_ROWS)
    rows = replace(sample, values=sample.values @ basis.T)
    climber = SpaceClimber(model, rows, np.eye(len(basis)), rng)
    classes = [model.classes(line.state, line.project(sample).values)[0] for line in lines]
    given = climber.from_partitions(rows, np.array(classes)) if lines else None
    return Anchor(basis, climber.searched(given, brief=True).states[:1])


def _extension_sums(model: Model, anchor: Anchor, table: Table) -> list[Array]:
    total = None
    for block in table.blocks(
        max(512, BLOCK_VALUES // (table.dim + model.k * (1 + len(anchor.basis))))
    ):
        anchored = block.values @ anchor.basis.T
        classes = model.classes(anchor.state, anchored)[0]
        sums = model.kind.extension_sums(block.values, anchored, classes, block.frequencies)
        total = sums if total is None else list(map(add, total, sums))
    return total or []


def extended(
    model: Model, anchor: Anchor, data: Table | Source, change: float, some: Table | None = None
) -> Array:
    """Finish the anchor's fit, on ``some`` rows or all, and extend it to all columns."""
    size = len(anchor.basis)
    own = data if some is None else some
    flat = anchor.project(own) if isinstance(own, Table) else Mapped(own, anchor.project, (), size)
    anchor = replace(anchor, state=model.polished(flat, anchor.state, change, 100)[0])
    summed = partial(_extension_sums, model, anchor)
    sums = (
        summed(data)
        if isinstance(data, Table)
        else data.reduce(summed, lambda a, b: list(map(add, a, b)))
    )
    mixture = model.kind.extended(model.mixture(anchor.state, size), sums)
    # Noise can leave a variance below 0. The floor goes to 0 with it, as the sample grows.
    lowest = np.linalg.eigvalsh(mixture.covariances)[:, 0].min()
    return model.state(mixture, max(1e-13, -lowest))


def implied_basis(mixture: Classes) -> Array:
    """For a fit that needed no anchor: the directions in which its components differ most."""
    weights, means, covariances = mixture.weights, mixture.means, mixture.covariances
    gaps = covariances - np.tensordot(weights, covariances, 1)
    values, vectors = np.linalg.eigh(
        (means.T * weights) @ means + np.tensordot(weights, gaps @ gaps, 1) / 2
    )
    size = max(1, int((values > values[-1] / 20).sum()))
    return np.asarray(vectors.T[::-1][: min(size, _MOST_DIMENSIONS)])
