"""Correlations between estimates, for a fit whose strategy gives only their standard errors."""

import numpy as np

from momentry.data.samples.exact_rows import Rows
from momentry.estimate import policy
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.problem import Problem
from momentry.estimate.inference.covariance import correlations, inverted
from momentry.estimate.outcome import Estimate
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: Rows that were too many to keep are replaced by so many draws, which give correlations to 0.01.
_DRAWS = 30_000


def correlations_of(estimate: Estimate) -> Array | None:
    """From the information at the maximum; None for another estimate, or too many parameters."""
    family, sample = estimate.family, estimate.sample
    if estimate.method != "likelihood" or family.size > policy.MOST_PARAMETERS:
        return None
    if sample is None:
        draws = Distribution(family, estimate.params).sample(_DRAWS, 0)
        sample = Rows.of_table(Table(np.asarray(draws, float).reshape(_DRAWS, -1)))
    problem = Problem(family, sample)
    with np.errstate(all="ignore"):
        z = problem.position(estimate.params)
        hessian = Likelihood(problem.coordinates, problem.sample).expansion(z[None]).hessian[0]
        if not np.isfinite(hessian).all():
            return None
        return correlations(problem, z, inverted(problem, -hessian, np.ones(len(z), dtype=bool)))
