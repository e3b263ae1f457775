"""How flat the components are in several columns, for `degeneracy` to judge."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from momentry.estimate import precision
from momentry.estimate.elliptical.matrix_steps import FLOOR
from momentry.estimate.elliptical.structured_steps import StructuredSteps
from momentry.estimate.search import degeneracy, em
from momentry.estimate.search.degeneracy import Diagnosis, Neighbours, diagnosis, joint_resolution
from momentry.model.structures import Structure
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: A component's own rows are looked into if one variance is under this share of another.
_SUSPECT = 1e-5


def given_rest(spreads: Array) -> Array:
    """For lanes of spreads, each column's variance given the others."""
    if spreads.ndim == 3:
        return spreads
    # Cholesky's pivots would miss a flat direction that lies nearly along an early column.
    inverses = np.linalg.inv(np.linalg.cholesky(spreads))
    return np.asarray(1 / (inverses * inverses).sum(axis=2))


@dataclass(frozen=True, eq=False)
class Flatness:
    """Judges mixtures on the rows of a `Scene`, whose fields these are."""

    rows: Table
    count: float
    root: Array | None
    gaps: Array | float
    incomplete: bool

    def fewest_rows(self, structure: Structure, k: int) -> float:
        """That a class needs for the widths which it is free to choose."""
        if k == 1:
            return 0
        average = structure.fewest_rows_on_average(self.rows.dim)
        return average if self.count < k * average else structure.fewest_rows(self.rows.dim)

    def diagnose(self, steps: StructuredSteps, states: Array) -> Diagnosis:
        weights, means, spreads = steps.split(states)
        own = spreads[:, :1] if steps.free.shared else spreads
        variances, fewest = given_rest(own), np.empty((len(states), 1))
        ratios = self._in_resolutions(steps, means, own, variances)
        narrowness = ratios.min(axis=-1)
        for structure, lanes in steps.groups(states):
            fewest[lanes] = self.fewest_rows(structure, steps.free.k)
            if structure.spherical:
                narrowness[lanes] = ratios[lanes].max(axis=-1)
            # EM closes in on a flat class only slowly where cells are missing, or where axes that
            # it shares must turn. And a volume that it shares blows up its rounding errors.
            if self.incomplete or (structure.own_shapes and not structure.linear):
                for lane in np.arange(len(states))[lanes][
                    self._suspect(own[lanes], variances[lanes])
                ]:
                    narrowness[lane, self._on_flat_rows(steps, states[lane])] = 0
        return diagnosis(
            degeneracy.rows_held(
                weights, self.count, self.rows, partial(self._classes, steps, states)
            ),
            np.sqrt(narrowness),
            fewest_rows=fewest,
            neighbours=partial(self._neighbours, means, spreads),
            repeats=self._repeats(means, spreads),
            dim=1 if spreads.ndim == 3 else self.rows.dim,
        )

    def _classes(self, steps: StructuredSteps, states: Array, lane: int) -> Array:
        em.posterior(classes := steps.terms(states[[lane]])(self.rows.values))
        return np.asarray(classes[0])

    def _repeats(self, means: Array, spreads: Array) -> Array | bool:
        """Which components are the same as an earlier one, which is a saddle of the likelihood."""
        sd = np.sqrt(spreads if spreads.ndim == 3 else spreads.diagonal(0, 2, 3))
        same = (np.abs(means[:, :, None] - means[:, None]) < degeneracy.SAME * sd[:, None]).all(
            axis=3
        )
        if not (same := same & np.tri(means.shape[1], k=-1, dtype=bool)).any():
            return False
        sizes = spreads if spreads.ndim == 3 else sd[..., None] * sd[..., None, :]
        close = (
            np.abs(spreads[:, :, None] - spreads[:, None]) < 2 * degeneracy.SAME * sizes[:, None]
        )
        return np.asarray((same & close.reshape(*same.shape, -1).all(axis=3)).any(axis=2))

    @cached_property
    def _joint_resolution(self) -> Array:
        """The deviation of a column is the one given the others, as that of a component is."""
        x = np.nan_to_num(self.rows.values[: 8 * self.rows.dim + 1000])
        covariance = x.T @ x / len(x) if self.root is None else self.root @ self.root
        covariance = covariance + precision.RIDGE * self.rows.dim * np.eye(self.rows.dim)
        return joint_resolution(self.gaps, np.sqrt(given_rest(covariance[None, None])[0, 0]))

    def _in_resolutions(
        self, steps: StructuredSteps, means: Array, spreads: Array, variances: Array
    ) -> Array:
        """Each variance given the rest, over the square of what rounding and ties can resolve."""
        noise = steps.free.rounding * (1 + np.vecdot(means, means))[..., None] + FLOOR
        if spreads.ndim == 4:
            noise = noise + precision.RIDGE * means.shape[-1] * spreads.diagonal(0, 2, 3)
        ratios = variances * (degeneracy.NARROW**2 / 10) / noise
        if not np.any(self.gaps):
            return np.asarray(ratios)
        if self.root is not None:
            variances = given_rest(self.root @ spreads @ self.root)
        resolution = self._joint_resolution if spreads.ndim == 4 else joint_resolution(self.gaps, 1)
        return np.asarray(np.minimum(ratios, variances / (resolution**2 + 1e-300)))

    def _suspect(self, spreads: Array, variances: Array) -> Array:
        widest = (spreads if spreads.ndim == 3 else spreads.diagonal(0, 2, 3)).max(axis=-1)
        widest = np.maximum(widest, self.incomplete)
        return np.asarray((variances.min(axis=-1) < _SUSPECT * widest).any(axis=-1))

    def _on_flat_rows(self, steps: StructuredSteps, state: Array) -> Array:
        """For one lane, which classes would get no width from their own rows."""
        rows, structure = self.rows, steps.structures[int(state[-1])]
        em.posterior(masses := steps.terms(state[None])(rows.values), rows.frequencies)
        if self.incomplete and not structure.aligned:
            return self._on_few_whole_rows(structure, steps.split(state[None])[2], masses[0])
        summary = steps.summary(rows.values, masses)
        if structure.own_shapes:
            _, means, spreads = steps.free.split(steps.free.maximised(summary))
        else:
            _, means, spreads = steps.split(steps.maximised(summary, int(state[-1])))
        flat = (
            self._in_resolutions(steps, means, spreads, given_rest(spreads))[0]
            < degeneracy.NARROW**2
        )
        return np.asarray(flat.all(axis=-1) if structure.spherical else flat.any(axis=-1))

    def _on_few_whole_rows(self, structure: Structure, spreads: Array, masses: Array) -> Array:
        """Which components are thin in columns that too few of their rows have all of.

        A hyperplane passes through those few.
        """
        shares = (given_rest(spreads) / spreads.diagonal(0, 2, 3))[0]
        involved, dim = shares < 1000 * _SUSPECT, self.rows.dim
        whole = involved @ np.isnan(self.rows.values).T == 0
        masses = self.rows.frequencies if structure.fewest_rows(dim) <= dim else masses
        rows = (whole * masses).sum(axis=1) * self.count / self.rows.count
        return np.asarray((shares < _SUSPECT).any(axis=1) & (rows < 2 * (involved.sum(axis=1) + 1)))

    def _neighbours(self, means: Array, spreads: Array) -> Neighbours:
        """Two components are compared along the line that separates them best (Fisher).

        Each is taken to be as wide as a step of the data, or a column of two values would part any.
        """
        steps = self.gaps * np.ones(self.rows.dim)
        if spreads.ndim == 3:
            spreads = spreads + steps**2
        else:
            blur = np.diag(steps) if self.root is None else np.linalg.inv(self.root) * steps
            spreads = spreads + blur @ blur.T
        gaps, k = means[:, :, None] - means[:, None], means.shape[1]
        sums = spreads[:, :, None] + spreads[:, None]
        if spreads.ndim == 3:
            lines = gaps / sums
            variances = np.vecdot(lines * lines, spreads[:, :, None])
        else:
            # Two classes that are flat in one direction have a singular sum.
            sums = sums * (1 + precision.RIDGE * self.rows.dim * np.eye(self.rows.dim))
            lines = np.linalg.solve(sums, gaps[..., None])[..., 0]
            variances = np.vecdot(lines @ spreads, lines)
        sd = np.sqrt(np.abs(variances))
        apart = (np.vecdot(lines, gaps) > degeneracy.APART * (sd + sd.mT)).sum(axis=2) == k - 1
        return Neighbours(apart, apart)
