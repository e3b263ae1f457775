"""Coordinates in which the data have mean 0 and covariance I."""

from dataclasses import dataclass, replace

import numpy as np

from momentry.errors import DataError
from momentry.estimate.units import constant_error
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table, column_name
from momentry.wording import listed

#: Rows are taken in blocks of about so many numbers, which stay in cache; and at least so many.
BLOCK_VALUES, _LEAST_BLOCK = 1 << 16, 256


def require_spread(sd: Array, mean: Array, columns: tuple[str, ...]) -> None:
    """Each column must vary, and have a variance that a float can hold."""
    if len(constant := np.flatnonzero(sd == 0)):
        raise constant_error(columns, len(sd), constant, mean[constant[0]])
    if len(huge := np.flatnonzero(~np.isfinite(sd))):
        raise DataError(
            f"the values of the column {column_name(columns, huge[0])} are too large for their "
            "variance to be held in float64. Check them for errors, or use a larger unit"
        )


def block_rows(width: int) -> int:
    """How many rows go in a block, where each makes so many numbers."""
    return max(_LEAST_BLOCK, BLOCK_VALUES // width)


@dataclass(frozen=True, eq=False)
class Scatter:
    """The count, the mean, and the sum of squares about it. ``rows`` ignores frequencies."""

    rows: int
    count: float
    mean: Array
    squares: Array

    @staticmethod
    def of(table: Table) -> "Scatter":
        first, *others = map(Scatter._of_block, table.absolute().blocks(block_rows(table.dim)))
        return sum(others, first)

    @staticmethod
    @np.errstate(over="ignore", invalid="ignore")
    def _of_block(block: Table) -> "Scatter":
        block.require_finite()
        # Differences from one row are exactly 0 in a constant column.
        centred = block.values - block.values[0]
        centred -= (shift := block.frequencies @ centred / block.count)
        return Scatter(
            len(block),
            block.count,
            block.values[0] + shift,
            (centred.T * block.frequencies) @ centred,
        )

    def __add__(self, other: "Scatter") -> "Scatter":
        count, gap = self.count + other.count, other.mean - self.mean
        between = np.outer(gap, gap) * (self.count * other.count / count)
        return Scatter(
            self.rows + other.rows,
            count,
            self.mean + gap * (other.count / count),
            self.squares + other.squares + between,
        )


@dataclass(frozen=True, eq=False)
class Whitening:
    """z = (x − mean)·forward, and x = z·backward + mean."""

    mean: Array
    forward: Array
    backward: Array

    @staticmethod
    def of(scatter: Scatter, columns: tuple[str, ...], k: int) -> "Whitening":
        dim = len(scatter.mean)
        if scatter.rows < k * (dim + 1):
            names = listed(
                [column_name(columns, axis) for axis in range(min(dim, 12))] + ["more"] * (dim > 12)
            )
            raise DataError(
                f"too few rows: {k} component{'s' * (k > 1)} in the {dim} columns {names} need at "
                f"least {k * (dim + 1)}, and the data have {scatter.rows}"
            )
        sd = np.sqrt(np.maximum(np.diagonal(scatter.squares), 0) / scatter.count)
        require_spread(sd, scatter.mean, columns)
        values, vectors = np.linalg.eigh(scatter.squares / scatter.count / np.outer(sd, sd))
        if (null := values < 1e-14 * dim).any():
            involved = np.flatnonzero(np.abs(vectors[:, null]).max(axis=1) > 1e-6).tolist()
            raise DataError(
                f"the columns {listed([column_name(columns, axis) for axis in involved])} are "
                "collinear: one is a linear function of the others, so leave it out"
            )
        return Whitening(
            scatter.mean,
            (vectors / np.sqrt(values)) @ vectors.T / sd[:, None],
            (vectors * np.sqrt(values)) @ vectors.T * sd,
        )

    @property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.backward)[1])

    def __call__(self, table: Table) -> Table:
        table, values = table.absolute(), np.empty(table.values.shape)
        size = block_rows(table.dim)
        for start in range(0, len(table), size):
            np.matmul(
                table.values[start : start + size] - self.mean,
                self.forward,
                out=values[start : start + size],
            )
        return replace(table, values=values, columns=())
