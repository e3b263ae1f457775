"""Whether a fit has met members whose derived density is not known at some row.

To a search such a member is as bad as an impossible one, so it stops short of them in silence.
"""

import numpy as np

from momentry.estimate.general.problem import Problem
from momentry.numeric.ndarrays import Array
from momentry.numeric.newton import Ascent

#: A search was stopped if a further step promises this much log-likelihood.
_PROMISING = 0.05
#: That step is cut to one unit in each coordinate, and these shares of it are looked at.
_SHARES = np.array([1, 1 / 4, 1 / 32])


def lacks_density(problem: Problem, theta: Array) -> bool:
    """Whether values in one column have no density, or one that is not known for some member."""
    family, sample = problem.family, problem.sample
    if family.dim > 1 or not sample.has_values or problem.moving_atoms:
        return False
    if "logpdf" not in family.offers:
        return True
    if "logpdf" not in family.derived_formulas or sample.points is None:
        return False
    with np.errstate(all="ignore"):
        logs = family.logpdf(sample.points.x, family.unpack(theta[..., None, :]))
    return bool(np.isnan(logs).any())


def was_stopped(problem: Problem, ascent: Ascent, free: Array) -> bool:
    """Whether the likelihood still rises along the ``free`` coordinates, towards such members."""
    if "logpdf" not in problem.family.derived_formulas:
        return False
    gradient = np.nan_to_num(ascent.expansion.gradient[0]) * free
    metric = np.nan_to_num(ascent.expansion.metric[0]) * np.outer(free, free)
    step = np.linalg.lstsq(metric, gradient)[0]
    if not gradient @ step / 2 > _PROMISING:
        return False
    ahead = ascent.z[0] + np.outer(_SHARES, step / max(1, np.abs(step).max()))
    return lacks_density(problem, problem.coordinates.parameters(ahead))
