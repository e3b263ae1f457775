"""Hansen's test: whether a fitted member also has the moments that were not needed to fit it."""

import numpy as np
from scipy.special import chdtrc

from momentry.data.samples.many_samples import Samples
from momentry.estimate.general.equations import further
from momentry.estimate.general.problem import Problem
from momentry.estimate.inference.goodness import Test
from momentry.model.family import Family
from momentry.model.moments.moment_map import moment_map
from momentry.model.moments.ranks import order_needed
from momentry.numeric.ndarrays import Array

#: Past so many parameters, the moments are too many or too high for the test to mean much.
_MOST_PARAMETERS, _MOST_PARAMETERS_IN_SEVERAL = 24, 120


def overidentification(problem: Problem, theta: Array) -> Test | None:
    """Hansen's J on two further moments, less what a change of parameters could explain."""
    most = _MOST_PARAMETERS if problem.family.dim == 1 else _MOST_PARAMETERS_IN_SEVERAL
    if problem.data.count is None or not problem.data.has_values or not 0 < problem.rank <= most:
        return None
    if not problem.family.has_moments:
        return None
    if len((equations := further(problem)).indices) <= problem.rank:
        return None
    with np.errstate(all="ignore"):
        gaps, jacobians = equations(theta[None])
        try:
            weights = equations.weights_at(theta)
        except np.linalg.LinAlgError:
            # Near a limit of the family, the higher moments overflow.
            return None
        gap, jacobian = weights @ gaps[0], weights @ jacobians[0]
    df = len(gap) - len(problem.indices)
    if df < 1 or not np.isfinite(jacobian.sum() + gap.sum()):
        return None
    jacobian /= np.hypot.reduce(jacobian, axis=0) + 1e-300
    rest = gap - jacobian @ np.linalg.lstsq(jacobian, gap, rcond=1e-10)[0]
    statistic = float(problem.data.count * rest @ rest)
    return Test("over-identification", statistic, df, float(chdtrc(df, statistic)))


def least_p_values(family: Family, theta: Array, data: Samples) -> Array:
    """A lower bound on that test's p-value for each sample: no change of parameters is allowed."""
    points, (mean, sd), orders = data.points, data.spread, np.arange(order_needed(family) + 2)
    indices = tuple((order + 1,) for order in range(2 * len(orders)))
    moments = moment_map(family, indices)(theta, mean[:, None], sd[:, None])[0]
    means, scores = moments[:, orders], (points.x - points.each(mean)) / points.each(sd)
    covariances = moments[:, orders[:, None] + orders + 1] - means[:, None] * means[..., None]
    sds = np.sqrt(covariances.diagonal(0, 1, 2))
    powers = np.vander(scores, len(orders) + 1, increasing=True).T[1:]
    gaps = (np.column_stack(list(map(points.means, powers))) - means) / sds
    values, vectors = np.linalg.eigh(np.nan_to_num(covariances / sds[:, None] / sds[..., None]))
    squares = (gaps[:, None] @ vectors)[:, 0] ** 2 / np.maximum(values, 1e-13)
    return np.asarray(chdtrc(1, points.counts * squares.sum(axis=1)))
