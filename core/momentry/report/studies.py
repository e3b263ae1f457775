"""Values with standard errors, as the studies of a meta-analysis."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc, chdtri, expit, ndtr, ndtri

from momentry.data.samples.conditions import Errors
from momentry.data.samples.observations import Observations
from momentry.model.moments.symmetry import widening
from momentry.numeric.ndarrays import Array
from momentry.report.findings import USUAL_LEVEL

if TYPE_CHECKING:
    from momentry.report.result import Fit

#: The levels, as log odds, at which the variance between studies is taken for a prediction.
_ODDS = np.linspace(-12, 12, 97)
_HALVINGS = 50


def studies_of(fit: "Fit") -> Array | None:
    """Rows of values, errors and frequencies, in the order of the values; None without errors."""
    given = fit.summary
    if not isinstance(given, Observations) or given.conditions != (Errors(),):
        return None
    if not (given.low == given.high).all() and not given.grouped:
        return None
    x = (given.low + given.high) / 2
    found = np.array([x, given.table.values[:, 3], given.table.frequencies])
    return found[:, np.argsort(x)] if np.isfinite(x).all() else None


@dataclass(frozen=True, kw_only=True)
class Heterogeneity:
    """How far the true values differ, under a Gaussian law of random effects."""

    #: Cochran's Q, which is χ² if they are all equal.
    statistic: float
    df: float
    p_value: float
    #: Higgins and Thompson's I²: the fitted variance, as a share of itself plus a typical error's.
    i_squared: float
    #: For the true value of a new study.
    prediction_interval: tuple[float, float]


def heterogeneity(fit: "Fit") -> Heterogeneity | None:
    """None but for one free Gaussian, fitted to three or more studies that were all kept."""
    if (studies := studies_of(fit)) is None or fit.design or not fit.findings.summary_is_data:
        return None
    assert isinstance(fit.summary, Observations)
    is_gaussian = fit.family.names == ("mean", "variance") and widening(fit.family) is not None
    x, errors, counts = studies
    if not is_gaussian or fit.summary.truncated or counts.sum() < 3 or errors.min() <= 0:
        return None
    variance, df = fit.params["variance"], float(counts.sum() - 1)
    weights = (errors.min() / errors) ** 2
    total = counts @ weights
    statistic = float(counts @ ((x - (counts * weights) @ x / total) / errors) ** 2)
    typical = errors.min() ** 2 * df * total / (counts @ (weights * (total - weights)))
    return Heterogeneity(
        statistic=statistic,
        df=df,
        p_value=float(chdtrc(df, statistic)),
        i_squared=float(variance / (variance + typical)),
        prediction_interval=prediction_interval(x, errors, counts),
    )


def prediction_interval(x: Array, errors: Array, counts: Array) -> tuple[float, float]:
    """The Gaussian prediction, averaged over the confidence distribution of the variance.

    At the true variance the weighted sum of squares is χ², which gives a variance for each level.
    The estimate alone would be too small wherever a few studies agree by chance. With negligible
    errors this is Student's prediction interval.
    """

    def pooled(variances: Array) -> tuple[Array, Array, Array]:
        """The mean, its variance and the weighted sum of squares."""
        weights = counts / (errors**2 + variances[:, None])
        means = weights @ x / (totals := weights.sum(axis=1))
        return means, 1 / totals, np.vecdot(weights, (x - means[:, None]) ** 2)

    targets, masses = chdtri(counts.sum() - 1, expit(_ODDS)), expit(_ODDS) * expit(-_ODDS)
    most = counts @ (x - x.mean()) ** 2 / targets
    variances = _bisected(lambda own: pooled(own)[2] < targets, 0 * most, most)
    means, doubts, _ = pooled(variances)
    widths, levels = np.sqrt(variances + doubts), (1 + np.array([-1, 1]) * USUAL_LEVEL) / 2
    own_ends = means + np.outer(ndtri(levels), widths)
    low, high = _bisected(
        lambda ends: ndtr((ends[:, None] - means) / widths) @ masses > levels * masses.sum(),
        own_ends.min(axis=1),
        own_ends.max(axis=1),
    )
    return float(low), float(high)


def _bisected(is_past: Callable[[Array], Array], low: Array, high: Array) -> Array:
    for _ in range(_HALVINGS):
        past = is_past(middle := (low + high) / 2)
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return low
