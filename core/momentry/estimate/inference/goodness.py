"""Whether the fitted member could have produced the data."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, kolmogorov

from momentry.data.samples.sample import Sample
from momentry.estimate.general.equations import further
from momentry.estimate.general.problem import Problem
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

Cells = list[tuple[float, float, float, float]]

#: The names of the tests that `against_cdf` gives.
AGAINST_CDF = ("chi-squared", "Kolmogorov–Smirnov", "grouped distance", "level distance")

_LEAST_EXPECTED = 5
_MOST_CELLS = 100
#: The test of levels draws at most so many rows, and gives each a range at least so wide.
_MOST_LEVELS, _NARROWEST = 10_000, 1e-7
#: Past so many parameters, the moments are too many or too high for Hansen's test to mean much.
_MOST_PARAMETERS, _MOST_PARAMETERS_IN_SEVERAL = 24, 120


@dataclass(frozen=True)
class Test:
    """A test of goodness of fit. A small ``p_value`` speaks against the family.

    Attributes
    ----------
    name : str
    statistic : float
    df : int or None
        The degrees of freedom, for a χ² statistic.
    p_value : float
    """

    __test__ = False

    name: str
    statistic: float
    df: int | None
    p_value: float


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


def least_expected(count: Array | float, cells: Array | int) -> Array:
    """What a merged cell must expect, for so many rows in so many cells."""
    return np.asarray(np.maximum(_LEAST_EXPECTED, (cells > _MOST_CELLS) * count / _MOST_CELLS))


def expected_counts(member: Distribution, data: Sample) -> Cells:
    """Observed and expected counts, in cells that are merged until each expects at least 5."""
    if (found := data.cells(member.family)) is None or len(found[0]) < 2:
        return []
    (tops, observed), count = found, data.count or 0
    expected = count * np.diff(np.append(data.cumulative(member, tops[:-1]), 1), prepend=0)
    cells: Cells = []
    least, bottom = float(least_expected(count, len(tops))), -np.inf
    for top, seen, mean in zip(
        [*tops[:-1].tolist(), np.inf], observed.tolist(), expected.tolist(), strict=True
    ):
        cells.append((bottom, top, seen, mean))
        bottom = top
        while len(cells) > 1 and (cells[-2][3] < least or (top == np.inf and cells[-1][3] < least)):
            (start, _, a, b), (_, _, c, d) = cells[-2:]
            cells[-2:] = [(start, top, a + c, b + d)]
    return cells


def chi_squared(cells: Cells, estimated: int) -> Test | None:
    df = len(cells) - 1 - estimated
    if df < 1:
        return None
    statistic = sum((seen - mean) ** 2 / mean for _, _, seen, mean in cells)
    return Test("chi-squared", statistic, df, float(chdtrc(df, statistic)))


def distance(member: Distribution, data: Sample) -> Test | None:
    """The Kolmogorov–Smirnov test, with a p-value that errs on the side of the family.

    Ties, rounding and histograms would all fail that test, whatever the family. So there any height
    within a step of the sample's distribution function counts as met, under another name.
    """
    # Fractional weights can sum to less than one row, where the correction below has no meaning.
    if data.points is None or not data.has_values or data.points.count < 1:
        return None
    points, count = data.points, data.points.count
    mass = points.frequencies / count
    above = np.cumsum(mass) - member.cdf(points.x)
    statistic = max(float(above.max()), float((mass - above).max()))
    name = "Kolmogorov–Smirnov"
    if not data.exact or (points.frequencies != 1).any():
        excess = max(float(-above.min()), float((above - mass).max()), 0)
        name, statistic = "grouped distance", min(excess + 1 / count, statistic)
    return _kolmogorov(name, statistic, count)


def kolmogorov_p(statistic: Array | float, count: Array | float) -> Array:
    """Stephens (1970) gives this correction for the size of the sample."""
    return np.asarray(kolmogorov(statistic * (count**0.5 + 0.12 + 0.11 / count**0.5)))


def _kolmogorov(name: str, statistic: float, count: float) -> Test:
    return Test(name, statistic, None, float(kolmogorov_p(statistic, count)))


def mean_levels(levels: Table) -> tuple[Array, Array]:
    """The distribution function of the rows' levels, each spread evenly over its range.

    It is given at its corners. Under the true member it is the identity, but for chance (Czado,
    Gneiting and Held, 2009). Tied values are spread over as much as their share.
    """
    shares, (low, high) = levels.frequencies / levels.count, np.nan_to_num(levels.values.T)
    tied = np.where(levels.frequencies != 1, shares, 0)
    margin = np.maximum(np.maximum(tied, _NARROWEST) - (high - low), 0) / 2
    corners = np.concatenate([low - margin, high + margin])
    slopes, order = shares / (high - low + 2 * margin), np.argsort(corners, kind="stable")
    rises = np.cumsum(np.concatenate([slopes, -slopes])[order])[:-1] * np.diff(corners[order])
    return corners[order], np.append(0, np.cumsum(rises))


def level_distance(levels: Table) -> Test:
    """How far `mean_levels` is from the identity. The p-value errs on the side of the family."""
    corners, heights = mean_levels(levels)
    return _kolmogorov(
        "level distance", float(np.abs(heights - corners.clip(0, 1)).max()), levels.count
    )


def against_cdf(member: Distribution, data: Sample, estimated: int) -> tuple[Test | None, Cells]:
    if member.family.dim > 1 or "cdf" not in member.family.offers or data.offset is not None:
        return None, []
    if cells := expected_counts(member, data):
        return chi_squared(cells, estimated), cells
    if (levels := data.levels(member, _MOST_LEVELS)) is not None:
        return level_distance(levels), []
    return (None if member.family.support[0].has_atoms else distance(member, data)), []
