"""The log-likelihood of the data themselves, where a search saw only a summary of them."""

import numpy as np

from momentry.estimate import effort
from momentry.estimate.general.corners import corners_and_edges
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.general.placement import Shapes
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.widths import Widths
from momentry.model.distribution import Distribution
from momentry.model.leaves import all_leaves
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table


def lacks_density(problem: Problem, theta: Array) -> bool:
    """Whether values in one column have no density, or a derived one is not known for some member.

    To a search such a member is as bad as an impossible one, so it stops short of them in silence.
    """
    family, sample = problem.family, problem.sample
    is_joint = any(own.family.dim > 1 and own.family.derived_formulas for own in all_leaves(family))
    if (family.dim > 1 and not is_joint) or not sample.has_values or problem.moving_atoms:
        return False
    if "logpdf" not in family.offers:
        return True
    if "logpdf" not in family.derived_formulas or sample.points is None:
        return False
    with np.errstate(all="ignore"):
        logs = family.logpdf(sample.points.x, family.unpack(theta[..., None, :]))
    return bool(np.isnan(logs).any())


def summary_error(problem: Problem, z: Array, value: float) -> float:
    """About how far ``value``, the log-likelihood on a summary, lies from that on the rows."""
    sample, family = problem.sample, problem.family
    if sample.exact:
        return 0.0
    assert sample.points
    if sample.dim > 1 or not len(z) or not np.isfinite(value):
        return np.inf
    if problem.k > 1:
        shapes = Shapes.of(family, problem.coordinates.parameters(z[None]))
        # A component within two of a summary's cells is too narrow for it.
        if (shapes.variances[..., 0] < (2 * Widths(family, sample).cells(shapes)) ** 2).any():
            return np.inf
    coarse = sample.coarsened(len(sample.points) // 3, family)
    others = list(Likelihood(problem.coordinates, coarse).value(z[None]))
    corners, edges = corners_and_edges(family)
    # A summary keeps the least and the greatest value, on which a single family's edges rest.
    if (corners := corners & ~(edges & (problem.k == 1))).any():
        # A corner or an edge is placed no better than to the gap between two points.
        moves = (
            np.median(np.diff(sample.points.x)) / problem.coordinates.unit * np.eye(len(z))[corners]
        )
        nearby = Likelihood(problem.coordinates, sample).value(np.vstack([z + moves, z - moves]))
        others += filter(np.isfinite, nearby)
    return float(np.abs(value - np.array(others)).max())


def log_likelihood_of(
    problem: Problem, z: Array, theta: Array
) -> tuple[float | None, float | None]:
    """Of the data; and about how far it may be off, where a summary of them had to serve."""
    data, member = problem.data, Distribution(problem.family, problem.values(theta))
    if data.needs not in problem.family.offers or lacks_density(problem, theta):
        return None, None

    def total(table: Table) -> float:
        blocks = table.blocks(effort.BLOCK_VALUES // 2)
        return float(sum(member.logpdf(block.x) @ block.frequencies for block in blocks))

    value = float(Likelihood(problem.coordinates, problem.sample).value(z[None])[0])
    error = summary_error(problem, z, value)
    if error > effort.NEGLIGIBLE and (exact := data.reread(total)) is not None:
        return exact, None
    shifted = data.offset is not None or not data.has_values
    log_likelihood = problem.log_likelihood(value) if shifted else total(data.records)
    return log_likelihood, error if error > effort.NEGLIGIBLE else None
