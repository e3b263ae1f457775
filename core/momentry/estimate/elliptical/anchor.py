"""A start for many rows: a small subspace in which the components stay distinct, and its extension.

In component i a row z is linear in its anchor coordinates y: E[z | y] = (1, y)·βᵢ, with a constant
residual covariance Sᵢ. With rᵢ(y) the class probabilities, E[z | y] = Σ rᵢ·(1, y)·βᵢ is linear in
the β, and then E[z·zᵀ | y] is linear in the S. So one pass solves for all, with matched labels.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from momentry import progress
from momentry.estimate import effort
from momentry.estimate.elliptical.elliptical_climber import EllipticalClimber
from momentry.estimate.elliptical.scene import Scene
from momentry.estimate.elliptical.structured_steps import Mixture
from momentry.estimate.search.directions import telling
from momentry.estimate.search.race import Candidates, are_clear, improved, search
from momentry.estimate.units import thinned
from momentry.model.structures import Structure
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Mapped, Source
from momentry.reading.table import Table

#: An anchor grows to at most so many dimensions.
_MOST_DIMENSIONS = 12

#: Fits the mixture to one column; None if that fails or collapses.
LineFit = Callable[[Table], Mixture | None]


@dataclass(frozen=True, eq=False)
class Anchor:
    """``basis`` has orthonormal rows, and ``mixture`` is in those coordinates."""

    basis: Array
    mixture: Mixture


def _projected(basis: Array, table: Table) -> Table:
    return replace(table, values=table.values @ basis.T)


def _within(scene: Scene, basis: Array, data: Table | Source, large: bool) -> Scene:
    """The scene on these whitened data, in the coordinates of the basis."""
    size, project = len(basis), partial(_projected, basis)
    rows = project(data if isinstance(data, Table) else thinned(scene.rows, effort.FEW_ROWS))
    return Scene(
        kind=scene.kind,
        rows=rows,
        data=rows if isinstance(data, Table) else Mapped(data, project, (), size),
        count=rows.count if isinstance(data, Table) else scene.count,
        scales=np.ones(size),
        root=np.eye(size),
        large=large,
    )


def find_anchor(scene: Scene, structure: Structure, k: int, on_line: LineFit) -> Anchor:
    """Fit along the most telling directions, and grow from a line where none separates the classes.

    The data's own columns are further candidates.
    """
    assert scene.root is not None
    white, sample = scene.rows, thinned(scene.rows, effort.SEARCH_ROWS)
    most = min(white.dim, max(4, 3 * k * (k - 1) // 2), _MOST_DIMENSIONS)
    y = sample.values @ scene.root
    skew, excess = sample.frequencies @ (y * y * y), sample.frequencies @ ((y * y) ** 2 - 3)
    columns = scene.root.T[np.argsort(-(skew**2) - excess**2 / 4)[: 2 * (white.count > 5000)]]
    found = telling(white, most, columns)
    size, few = int((found.strengths > 1).sum()), thinned(sample, effort.FEW_ROWS)
    progress.note("%d directions stand out in the cumulants", size)
    partitions = []
    for vector in found.vectors[: max(1, min(effort.SHORTLIST, size)), None]:
        if (mixture := on_line(_projected(vector, white))) is not None:
            line = _within(scene, vector, sample, large=True)
            if size == 1 or are_clear(line.classes(mixture)[0], sample.frequencies):
                return Anchor(vector, mixture)
            partitions.append(line.classes(mixture, _projected(vector, few))[0])
    basis = np.linalg.qr(found.vectors[: max(size, 2)].T)[0].T
    climber = EllipticalClimber(
        _within(scene, basis, few, large=False), structure, k, effort.FEW_LANES
    )
    given = [climber.from_partitions(np.array(partitions))] if partitions else []
    leaders = search(climber, np.concatenate([*given, climber.starts()]), effort.BRIEF)
    return Anchor(basis, climber.steps.mixture(leaders.states[0]))


def _extension_sums(anchor: Anchor, terms_of: Scene, table: Table) -> list[Array]:
    """Of the regression's features with themselves and with the rows, and of the rows' squares."""
    total: list[Array] = []
    for block in table.blocks(
        effort.block_rows(table.dim + anchor.mixture.k * (1 + len(anchor.basis)))
    ):
        rows, anchored = block.values, _projected(anchor.basis, block)
        classes = terms_of.classes(anchor.mixture, anchored)[0]
        basis = np.column_stack([np.ones(len(rows)), anchored.values])
        features = (classes.T[:, :, None] * basis[:, None]).reshape(len(rows), -1)
        weighted = features.T * block.frequencies
        squares = [(rows.T * (share * block.frequencies)) @ rows for share in classes]
        sums = [weighted @ features, weighted @ rows, np.array(squares)]
        total = _added(total, sums) if total else sums
    return total


def _added(a: list[Array], b: list[Array]) -> list[Array]:
    return list(map(add, a, b))


def extended(scene: Scene, anchor: Anchor, change: float, some: Table | None = None) -> Mixture:
    """Finish the anchor's fit, on ``some`` rows or on all, and extend it to all columns."""
    data = scene.data
    within = _within(scene, anchor.basis, data if some is None else some, large=True)
    inner = within.polished(anchor.mixture, change, 100).state
    summed = partial(
        _extension_sums,
        Anchor(anchor.basis, inner),
        within.on(within.rows.taking(slice(1)), large=True),
    )
    gram, cross, squares = summed(data) if isinstance(data, Table) else data.reduce(summed, _added)
    k, size = inner.k, len(anchor.basis) + 1
    slopes = np.linalg.lstsq(gram, cross, rcond=1e-13)[0].reshape(k, size, -1)
    # blocks[j, i] is Σ r_j·r_i·(1, y)ᵀ(1, y).
    blocks = gram.reshape(k, size, k, size).transpose(0, 2, 1, 3)
    explained = (slopes.mT @ blocks @ slopes).sum(axis=1)
    residuals = np.tensordot(np.linalg.pinv(blocks[:, :, 0, 0]), squares - explained, 1)
    means = slopes[:, 0] + np.einsum("ka,kad->kd", inner.means, slopes[:, 1:])
    covariances = residuals + slopes[:, 1:].mT @ inner.spreads @ slopes[:, 1:]
    # Noise can leave a variance below 0. The floor goes to 0 with it, as the sample grows.
    values, vectors = np.linalg.eigh((covariances + covariances.mT) / 2)
    values = np.maximum(values, max(1e-13, -values.min()))
    whole = replace(inner, means=means, spreads=(vectors * values[:, None]) @ vectors.mT)
    steps = scene.steps([inner.structure], k)
    return steps.mixture(steps.maximised(whole.lane()[None, :-1])[0])


def from_anchor(climber: EllipticalClimber, anchor: Anchor, few: Table) -> Candidates:
    """The maxima on many rows. Unless its classes are clear, a race on ``few`` checks them."""
    scene, structure = climber.scene, climber.structure
    progress.note("extending from an anchor of dimension %d", len(anchor.basis))
    start = extended(scene, anchor, 1e-3, thinned(scene.rows, 8 * effort.FEW_ROWS))
    found = climber.candidates(*climber.converged(start.lane()[None], rivalry=False))
    classes = scene.classes(climber.steps.mixture(found.states[0]), few)[0]
    if not (found.regular[0] and are_clear(classes, few.frequencies)):
        second = EllipticalClimber(scene.on(few), structure, climber.k, effort.FEW_LANES)
        leaders = search(second, np.concatenate([found.states, second.starts()]), effort.BRIEF)
        other = climber.candidates(*climber.advanced(leaders.states[:1], 3, rivalry=False))
        found = found.joined(other, climber.count)
    return improved(climber, found, replace(effort.USUAL, finalists=1))


def implied_basis(mixture: Mixture) -> Array:
    """For a fit that needed no anchor: the directions in which its components differ most."""
    weights, means, covariances = mixture.weights, mixture.means, mixture.spreads
    gaps = covariances - np.tensordot(weights, covariances, 1)
    values, vectors = np.linalg.eigh(
        (means.T * weights) @ means + np.tensordot(weights, gaps @ gaps, 1) / 2
    )
    size = max(1, int((values > values[-1] / 20).sum()))
    return np.asarray(vectors.T[::-1][: min(size, _MOST_DIMENSIONS)])
