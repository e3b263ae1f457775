"""Partitions of rows in several columns, from which searches under every structure start."""

from functools import cached_property

import numpy as np

from momentry.estimate import effort
from momentry.estimate.elliptical.structured_steps import Mixture
from momentry.estimate.search import partition_starts
from momentry.estimate.search.directions import telling
from momentry.estimate.search.moves import Fitted, rearrangements
from momentry.model.structures import as_matrices
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: A covariance matrix of all the rows says something if there are so many for each column.
ROWS_PER_COLUMN = 3


class Proposals:
    """For the rows of a `Scene`, whose fields the arguments are."""

    def __init__(self, rows: Table, scales: Array, root: Array | None, incomplete: bool) -> None:
        self._rows, self._scales, self._root, self._incomplete = rows, scales, root, incomplete
        self._labels: dict[tuple[int, int], Array] = {}

    @cached_property
    def _filled(self) -> Array:
        """Each missing cell near its ridge regression on the rest; with few rows, at its mean."""
        if not self._incomplete:
            return self._rows.values
        missing, filled, dim = (
            np.isnan(self._rows.values),
            np.nan_to_num(self._rows.values),
            self._rows.dim,
        )
        if len(filled) > ROWS_PER_COLUMN * dim:
            precision = np.linalg.inv(filled.T @ filled / len(filled) + np.eye(dim) / 20)
            for axis in np.tile(np.arange(dim), 3):
                own = missing[:, axis]
                filled[own, axis] -= filled[own] @ precision[axis] / precision[axis, axis]
        return np.asarray(filled)

    @cached_property
    def points(self) -> Table:
        """The rows in few enough coordinates for a covariance matrix of each class."""
        x, dim = self._filled, self._rows.dim
        if self._root is None and dim > min(effort.MANY_COLUMNS, len(x) // 2):
            some = x[:: 1 + len(x) // 1000]
            size = max(2, min(effort.MANY_COLUMNS // 2, len(x) // 4))
            if len(some) < dim:
                axes = some.T @ np.linalg.eigh(some @ some.T)[1][:, -size:]
            else:
                axes = np.linalg.eigh(some.T @ some)[1][:, -size:]
            x = x @ (axes / (np.linalg.norm(axes, axis=0) + 1e-300))
        return Table(x, self._rows.weights)

    @cached_property
    def _views(self) -> tuple[list[Array], Array]:
        """The rows in several metrics, and along telling directions.

        Whitening shrinks exactly the direction that separates far clusters, so it is only one view.
        """
        x, white = self._filled, None
        if self._root is not None:
            x, white = x @ self._root, x
        views = [x, partition_starts.by_peaks(x)]
        lines = [views[1][:, views[1].var(axis=0).argmax()]]
        if white is None:
            views.append(x * (self._scales / self._scales.max()))
            if self.points.dim < x.shape[1]:
                views.append(x := self.points.values)
            if len(x) > ROWS_PER_COLUMN * x.shape[1]:
                values, vectors = np.linalg.eigh(x.T @ x / len(x))
                white = x @ (vectors / np.sqrt(np.maximum(values, 1e-12)))
        if white is not None:
            steps = 2 if len(white) < 100 * white.shape[1] or self._root is None else 4
            count = effort.SHORTLIST - (self._root is None)
            lines += list(
                telling(Table(white, self._rows.weights), count, steps=steps).vectors @ white.T
            )
            views.append(white)
        return views, np.array(lines)

    def labels(self, k: int, count: int, rng: np.random.Generator) -> Array:
        """About so many, from k-means and from runs along lines."""
        views, lines = self._views
        lines = lines[: max(1, count // 4 + (self._root is not None))]
        return partition_starts.in_space(views, lines, self._rows.frequencies, k, count, rng)

    def common_labels(self, k: int, count: int) -> Array:
        """The distinct ones among `labels`, which the searches under all structures share."""
        if (k, count) not in self._labels:
            labels = self.labels(k, count, np.random.default_rng(0))
            # Many starts find one partition, under different labels.
            firsts = (labels[:, None] == np.arange(k)[:, None]).argmax(axis=2)
            labels = np.take_along_axis(firsts.argsort(axis=1).argsort(axis=1), labels, axis=1)
            self._labels = {
                (k, count): np.array(list({own.tobytes(): own for own in labels}.values()))
            }
        return self._labels[k, count]

    def moves(
        self, classes: Array, logs: Array, most: int, rng: np.random.Generator, evident: bool
    ) -> Array:
        """Partitions that merge two of these classes, and spend the freed one elsewhere."""
        points = self.points
        to_columns = np.eye(points.dim) if self._root is None else self._root
        fit = Fitted(points, classes, logs if points.dim == self._rows.dim else None, to_columns)
        with np.errstate(all="ignore"):
            return rearrangements(fit, np.ones(len(classes), bool), most, rng, evident)

    def divisions(self, classes: Array, most: int) -> Array:
        """Partitions with one class more, which cut the widest classes across their length."""
        x, masses = self.points.values, classes * self._rows.frequencies
        centred = x - (masses @ x / (masses.sum(axis=1) + 1e-100)[:, None])[:, None]
        values, axes = np.linalg.eigh((centred.mT * masses[:, None]) @ centred)
        cut = np.argsort(-values[:, -1])[:most]
        upper = classes[cut] * ((centred[cut] @ axes[cut, :, -1:])[..., 0] > 0)
        found = np.concatenate([np.repeat(classes[None], len(cut), axis=0), upper[:, None]], axis=1)
        found[np.arange(len(cut)), cut] -= upper
        return np.asarray(found + 1e-40)

    def drawn_cells(self, mixture: Mixture, classes: Array, rng: np.random.Generator) -> Table:
        """Each row draws one of its ``classes``, and then its missing cells given those seen.

        A whole point is drawn, and moved along the regression until it agrees with those.
        """
        rows, filled = self._rows, self._rows.values.copy()
        labels = (classes.cumsum(axis=0)[:-1] < rng.random(len(rows))).sum(axis=0)
        for label, (mean, covariance) in enumerate(
            zip(mixture.means, as_matrices(mixture.spreads), strict=True)
        ):
            own = np.flatnonzero((labels == label) & np.isnan(filled).any(axis=1))
            x = filled[own]
            seen, points = (
                x == x,
                mean + rng.normal(size=x.shape) @ np.linalg.cholesky(covariance).T,
            )
            blocks = np.where(seen[:, :, None] & seen[:, None], covariance, np.eye(rows.dim))
            pulls = np.linalg.solve(blocks, np.nan_to_num(x - points)[..., None])[..., 0]
            filled[own] = np.where(seen, x, points + pulls @ covariance)
        return Table(filled, rows.weights)
