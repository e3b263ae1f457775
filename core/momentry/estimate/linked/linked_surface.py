"""A regression's likelihood about its maximum, for profiles and for the intervals of quantiles."""

import numpy as np
from scipy.special import ndtr

from momentry.data.samples.observed import Observed
from momentry.data.samples.rows_with_covariates import RowsWithCovariates
from momentry.data.samples.simulation import each_at_levels
from momentry.estimate import effort
from momentry.estimate.general.general_surface import GeneralSurface
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.inference.held import Expected
from momentry.estimate.linked.linked_problem import LinkedProblem
from momentry.model.parameters import Values
from momentry.model.smoothness import end_movers
from momentry.numeric.ndarrays import Array

#: The least and the most values that stand for those which one row leads one to expect.
_NODES = (4, 8)


class LinkedSurface(GeneralSurface):
    """No coefficient of the user's is a coordinate, so each is held by a penalty."""

    problem: LinkedProblem

    def __init__(self, problem: LinkedProblem, params: Values) -> None:
        super().__init__(problem, params)
        for span in problem.spans.values():
            self.axes[span] = np.where(self.frozen[span], self.axes[span], -1)

    def numbers(self, z: Array, which: Array) -> tuple[Array, Array]:
        values, gradients = super().numbers(z, which)
        frame = self.problem.frame
        own = np.isin(which, np.r_[*self.problem.spans.values()])
        rows = frame.mix[which[own]]
        values[own], gradients[own] = np.vecdot(rows, z[own]) + frame.intercepts[which[own]], rows
        return values, gradients

    def expected(self) -> Expected:
        """Every row with several values. Covariances are within rows, so its logs are centred."""
        data, member = self.problem.data, self.distribution(self.z)
        nodes = int(np.clip(effort.MANY_ROWS // len(data.records), *_NODES))
        if isinstance(data, Observed):
            # Far nodes would lie beyond the moving end of a member near the estimate.
            if any(end_movers(c.part.family).any() for c in self.family.unlinked.components):
                nodes = _NODES[0]
            scores, weights = np.polynomial.hermite_e.hermegauss(nodes)
            rows, frequencies = each_at_levels(data, member, ndtr(scores))
        else:
            assert isinstance(data, RowsWithCovariates)
            weights, frequencies = np.ones(nodes), data.records.frequencies
            every = np.tile(np.arange(len(frequencies)), nodes)
            rows = data.redrawn(member, every, np.random.default_rng(0))
        weights /= weights.sum()
        likelihood = Likelihood(self._coordinates, self.problem.in_units(rows))

        own_logs, own_scores = likelihood.scores(self.z[None])

        def centred(values: Array) -> Array:
            by_node = values.reshape(*values.shape[:-1], nodes, -1)
            return np.asarray((by_node - (weights @ by_node)[..., None, :]).reshape(values.shape))

        def with_scores(z: Array) -> tuple[Array, Array]:
            logs, scores = likelihood.scores(z)
            # A value that lies beyond a member's moving end is taken to tell nothing against it.
            inside = np.isfinite(logs)
            logs = np.where(inside, logs, own_logs)
            return centred(logs), centred(np.where(inside[:, None], scores, own_scores))

        shares = np.outer(weights, frequencies / frequencies.sum()).ravel()
        return Expected(lambda z: centred(likelihood.log_densities(z)), shares, with_scores)

    def are_degenerate(self, rows: float, z: Array) -> Array:
        """A brief climb from a regular member is taken to stay regular."""
        return np.zeros(len(z), dtype=bool)
