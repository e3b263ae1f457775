"""Pearson's and Anderson and Darling's tests, with the family's own scores projected out.

Each statistic is made of sums over the rows, less their regression on the scores: Neyman's C(α).
So its law is known, and is the same for any estimate with an error of order 1/√n, whether that
comes from moments, from finer data, or from the boundary. Arrays have a first axis of lanes.

A survey's weights come `at_effective_size`, with the sums of their squares. The statistics are the
same, and their laws follow from the variances that those squares give (Rao and Scott 1984).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, softmax

from momentry.data.samples.spans import cut, spans_of
from momentry.estimate.inference.cells import Members, rough_quantiles
from momentry.model.support import Support
from momentry.numeric.ndarrays import Array
from momentry.numeric.quadratic_forms import weighted_chi_squared_tail
from momentry.reading.ragged import Ragged

#: The levels at which distribution functions are compared. They crowd in the tails.
NODES = np.sin(np.linspace(0, np.pi / 2, 33)[1:-1]) ** 2
#: A sum is too far from Gaussian where, in effect, fewer rows than this share in its variance.
_LEAST_SHARING = 3
#: Among more cells than this, a survey's cells are as good as independent.
_MOST_DIAGONALISED = 500
#: A survey's weights are averaged over this width in arcsin √level (coverage and power).
_BANDWIDTH = 0.05


class Tests(NamedTuple):
    """One test of many samples. The p-value is nan for a sample that cannot be tested."""

    statistics: Array
    p_values: Array
    df: Array | None = None


class Outcomes(NamedTuple):
    """Intervals that rows fell in, or might have: the levels of their ends, and their scores.

    ``scores`` has the shape (lanes, outcomes, parameters), and the others (lanes, outcomes).
    """

    low: Array
    high: Array
    scores: Array
    frequencies: Array

    @staticmethod
    def between(low: Array, high: Array, frequencies: Array) -> "Outcomes":
        """From `Members.with_changes` at both ends. A mass lost in rounding has no score."""
        masses, changes = np.split(high - low, [1], axis=-1)
        scores = np.where(masses > 1e-13, changes / masses, 0)
        return Outcomes(low[..., 0], high[..., 0], scores, frequencies)

    @staticmethod
    def of_cells(edges: Array, rows: Array) -> "Outcomes":
        """From `Members.with_changes` at the edges between cells, as expected of so many rows."""
        bottom = np.zeros((len(edges), 1, edges.shape[-1]))
        ends = np.hstack([bottom, edges, bottom + np.eye(1, edges.shape[-1])])
        return Outcomes.between(ends[:, :-1], ends[:, 1:], rows * np.diff(ends[..., 0]).clip(0))

    def whitening(self) -> Array:
        """Matrices that make the scores orthonormal, with columns of 0 beyond their rank."""
        scores = np.nan_to_num(self.scores * np.sqrt(self.frequencies)[..., None])
        sizes = np.linalg.norm(scores, axis=1)
        scores /= (sizes := np.where(sizes > 0, sizes, np.inf))[:, None]
        values, vectors = np.linalg.eigh(scores.mT @ scores)
        lengths = np.sqrt(np.where(values > 1e-8, values, np.inf))
        return np.asarray(vectors / sizes[..., None] / lengths[:, None])

    def excesses(self, nodes: Array) -> Array:
        """Each outcome's chance of a level below each node, less that of any row."""
        widths = np.maximum(self.high - self.low, 1e-300)[..., None]
        below = 1 - (self.high[..., None] - nodes[:, None]) / widths
        return np.asarray(below.clip(0, 1) - nodes[:, None])


def _shortfall(expected: Array, effects: Array, squares: Array) -> Array:
    """By how much local values of Σw²/Σw must be raised to give all the squares that were seen.

    Where heavy rows are rare, most neighbourhoods lack one, and understate their variance.
    """
    return np.asarray(np.maximum(squares.sum(axis=-1) / np.vecdot(expected, effects), 1)[..., None])


def rao_scott(cells: Outcomes, counts: Array, squares: Array, statistic: float, df: int) -> Tests:
    """Pearson's test of one survey, whose ``cells`` hold these sums of weights and of squares.

    The statistic is divided by the mean design effect, and the p-value allows for their spread.
    """
    effects = np.where(counts > 0, squares / counts, 1)
    effects *= _shortfall(cells.frequencies[0], effects, squares)
    shares = np.sqrt(cells.frequencies[0])[:, None]
    fitted = np.hstack(
        [shares / np.linalg.norm(shares), shares * (cells.scores @ cells.whitening())[0]]
    )
    fitted *= np.sqrt(effects)[:, None]
    if len(effects) <= _MOST_DIAGONALISED:
        effects = np.linalg.eigvalsh(np.diag(effects) - np.nan_to_num(fitted @ fitted.T))
    else:
        effects = effects - np.vecdot(fitted, fitted)
    p_value = weighted_chi_squared_tail(effects[None], np.array([statistic]))
    return Tests(np.array([statistic * df / effects.sum()]), p_value, np.array([df]))


def _effects_near(outcomes: Outcomes, seen: Outcomes, squares: Array) -> Array:
    """For each outcome, Σw²/Σw over the rows that were ``seen`` at about the same levels.

    That is the factor by which a survey changes the variance of its frequency. Taking it from the
    neighbours keeps it where, by chance, no row fell.
    """
    here, there = (np.arcsin(np.sqrt(np.clip(own[:2], 0, 1))) for own in (outcomes, seen))
    gaps = sum((a[..., None] - b[:, None]) ** 2 for a, b in zip(here, there, strict=True))
    logs = np.where(seen.frequencies[:, None] > 0, -gaps / (2 * _BANDWIDTH) ** 2, -np.inf)
    nearness = softmax(logs, axis=-1)
    return np.asarray(
        np.vecdot(nearness, squares[:, None]) / np.vecdot(nearness, seen.frequencies[:, None])
    )


def chi_squared(members: Members, merged: Ragged, squares: Array | None = None) -> Tests:
    """Pearson's test on `merged_cells`, in the form of Dzhaparidze and Nikulin (1974).

    A survey, which is the only lane, has ``squares`` for each cell.
    """
    values, counts = merged.padded(np.arange(len(merged)))
    tops = values[..., 0]
    edges = members.with_changes(
        np.where(tops < np.inf, tops, np.nan_to_num(tops[:, :1], posinf=0))
    )
    edges[tops == np.inf] = np.eye(1, edges.shape[-1])
    cells = Outcomes.of_cells(edges[:, :-1], merged.counts[:, None])
    expected, whitening = cells.frequencies, cells.whitening()
    explained = (counts[:, None] @ cells.scores @ whitening)[:, 0]
    statistics = np.where(expected + counts > 0, (counts - expected) ** 2 / expected, 0).sum(axis=1)
    statistics = (statistics - np.vecdot(explained, explained)).clip(0)
    df = merged.lengths - 1 - whitening.any(axis=1).sum(axis=1)
    if squares is not None and df[0] > 0:
        return rao_scott(cells, counts[0], squares, statistics[0], df[0])
    return Tests(statistics, np.where(df < 1, np.nan, chdtrc(df, statistics)), df)


def anderson_darling(
    seen: Outcomes,
    known: Outcomes | None,
    nodes: Array,
    width: Array,
    rough: bool = False,
    squares: Array | None = None,
) -> Tests:
    """A² by quadrature over levels that span this ``width``, at nodes spaced as `NODES` are.

    Its law is that of a sum of χ² variables, weighted by the eigenvalues of Durbin's (1973) kernel.
    That is found from the expected outcomes if they are ``known``, and else from those ``seen``.
    Unless a ``rough`` p-value will do, too few rows have none. A survey has ``squares`` for
    each outcome that was seen.
    """
    count, expected = nodes.shape[1], known or seen
    steps = np.sin(np.arange(1, count + 1) * np.pi / (count + 1)) * np.pi / 2 / (count + 1)
    spreads, rows = nodes * (1 - nodes), seen.frequencies.sum(axis=1)
    roots = np.sqrt(np.where(spreads > 1e-9, steps * (width / rows)[:, None] / spreads, 0))[:, None]
    whitening, weights = expected.whitening(), expected.frequencies[..., None]
    scores, residuals = expected.scores @ whitening, expected.excesses(nodes) * roots
    slopes = (scores * weights).mT @ residuals
    residuals -= scores @ slopes
    own = seen.excesses(nodes) * roots - seen.scores @ (whitening @ slopes) if known else residuals
    statistics = np.square(seen.frequencies[:, None] @ own).sum(axis=(1, 2))
    if not known:
        # A row draws the regression towards itself, which the jackknife undoes.
        residuals /= np.maximum(1 - np.vecdot(scores, scores), 0.1)[..., None]
    if squares is not None:
        weights = squares[..., None]
        if known:
            effects = _effects_near(known, seen, squares)
            effects *= _shortfall(known.frequencies, effects, squares)
            weights = (known.frequencies * effects)[..., None]
    variances = np.linalg.eigvalsh(np.nan_to_num((residuals * weights).mT @ residuals))
    total = variances.sum(axis=1)
    sharing = total**2 / np.vecdot(weights[..., 0], np.vecdot(residuals, residuals) ** 2)
    enough = (rough | (sharing >= _LEAST_SHARING)) & (total > 1e-9)
    p_values = weighted_chi_squared_tail(variances, statistics)
    return Tests(statistics, np.where(enough, p_values, np.nan))


def of_records(
    members: Members,
    records: Ragged,
    support: Support,
    summary: bool = False,
    powers: Array | None = None,
) -> Tests:
    """`anderson_darling` for rows of one distribution, on the range where they were told apart.

    ``powers`` are those of a survey's records, as a `Table` has them.
    """
    low, high = records.values[:, 0], records.values[:, -1]
    firsts, lasts = records.starts[:-1], records.starts[1:] - 1
    seen = np.tile([0.0, 1], (len(records), 1))
    if (censored := (low < high)[np.column_stack([firsts, lasts])]).any():
        seen = np.where(censored, members.levels(np.column_stack([high[firsts], low[lasts]])), seen)
    points = records.with_values(np.where(np.isfinite(low), low, high)[:, None])
    width = seen[:, 1] - seen[:, 0]
    wanted = seen[:, :1] + width[:, None] * NODES
    spans = spans_of(
        records if powers is None else replace(records, frequencies=powers[:, 0]), support, summary
    )
    near = rough_quantiles(members.levels, wanted, points, support)
    edges, counts = cut(replace(spans, frequencies=records.frequencies), near)
    squares = None if powers is None else cut(replace(spans, frequencies=powers[:, 1]), near)[1]
    cells = Outcomes.of_cells(members.with_changes(edges), records.counts[:, None])
    return anderson_darling(
        cells._replace(frequencies=counts), cells, cells.high[:, :-1], width, squares=squares
    )
