"""Hansen's test: whether a fitted member also has the moments that were not needed to fit it."""

import numpy as np
from scipy.special import chdtrc

from momentry.estimate import effort
from momentry.estimate.general.equations import further
from momentry.estimate.general.moment_solutions import SOLVED_PARAMETERS
from momentry.estimate.general.problem import Problem
from momentry.estimate.inference.design import design_effects, score_products
from momentry.estimate.inference.goodness import Test
from momentry.numeric.ndarrays import Array
from momentry.numeric.quadratic_forms import weighted_chi_squared_tail
from momentry.reading.surveys import at_effective_size

#: Past so many parameters in one column, the moments are too high for the test to mean much.
_MOST_PARAMETERS = 24
#: High moments are too skewed for the χ² law unless the rows are many, and so many times the
#: variance of the highest, in the data's deviations.
_ROWS_PER_VARIANCE = 20


def overidentification(problem: Problem, theta: Array) -> Test | None:
    """Hansen's J on two further moments, less what a change of parameters could explain."""
    most = _MOST_PARAMETERS if problem.family.dim == 1 else SOLVED_PARAMETERS
    survey = at_effective_size(problem.data.records) if problem.data.is_survey else None
    count = (survey or problem.data).count or 0
    if count < effort.MANY_ROWS or not 0 < problem.rank <= most:
        return None
    if not (problem.family.has_moments and problem.data.has_values):
        return None
    if len((equations := further(problem)).indices) <= problem.rank:
        return None
    with np.errstate(all="ignore"):
        gaps, jacobians = equations(theta[None])
        if not _ROWS_PER_VARIANCE * equations.covariances(theta)[0].diagonal().max() <= count:
            return None
        try:
            weights = equations.weights_at(theta)
        except np.linalg.LinAlgError:
            # Near a limit of the family, some moments are combinations of others.
            return None
        gap, jacobian = weights @ gaps[0], weights @ jacobians[0]
    df = len(gap) - len(problem.indices)
    if df < 1 or not np.isfinite(jacobian.sum() + gap.sum()):
        return None
    jacobian /= np.hypot.reduce(jacobian, axis=0) + 1e-300
    rest = gap - jacobian @ np.linalg.lstsq(jacobian, gap, rcond=1e-10)[0]
    statistic = float(count * rest @ rest)
    p_value = float(chdtrc(df, statistic))
    if survey is not None:
        # These are the combinations of moments that no change of parameters can match.
        left = np.linalg.svd(jacobian)[0][:, -df:]
        terms = equations.deviations(problem.sample.records.values) @ weights.T @ left
        effects = design_effects(score_products(survey, terms.__getitem__))
        p_value = float(weighted_chi_squared_tail(effects, np.array(statistic)))
        statistic *= df / float(effects.sum())
    return Test("over-identification", statistic, df, p_value)
