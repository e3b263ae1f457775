"""The design effect of the likelihood ratio between two fits to one survey (Rao and Scott 1984).

Near the smaller family, a row's own log ratio is its score in the direction in which the larger one
departs. So the effect is the mean weight of the rows, each counted by the square of that ratio.
"""

from dataclasses import replace

import numpy as np

from momentry.data.samples.observed import Observed
from momentry.data.samples.simulation import drawn
from momentry.estimate import effort
from momentry.estimate.engine import Data
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.inference.held import FURTHEST
from momentry.estimate.outcome import Estimate
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table


@np.errstate(all="ignore")
def _log_likelihoods(fit: Estimate, records: Table) -> Array:
    family = fit.family
    if not isinstance(fit.sample, Observed):
        return np.asarray(Distribution(family, fit.params).logpdf(records.x))
    coordinates = coordinates_of(family)
    # A parameter at an end of its domain has no finite coordinate.
    z = np.nan_to_num(coordinates.of(family.pack(fit.params)), posinf=FURTHEST, neginf=-FURTHEST)
    likelihood = Likelihood(coordinates, replace(fit.sample, ends=records))
    return np.asarray(likelihood.log_densities(z[None])[0])


def _seen_and_drawn(null: Estimate, data: Data) -> tuple[Table, Table]:
    """The records of the survey, and some of the kind that the fit leads one to expect."""
    member = Distribution(null.family, null.params)
    if isinstance(null.sample, Observed):
        return null.sample.records, drawn(null.sample, [member], effort.MANY_ROWS, 1).records
    rows = data.table if isinstance(data, Source) else data.records
    assert rows is not None
    draws = null.family.sample(np.random.default_rng(0), effort.MANY_ROWS, null.params)
    return rows.absolute().distinct(), Table(np.asarray(draws, float).reshape(-1, rows.dim))


def _weights_near(seen: Table, records: Table) -> Array:
    """For each record, the weight of the one that was seen nearest to it, by ranks."""
    from scipy.spatial import KDTree

    columns = [np.unique(column) for column in seen.values.T]
    here, there = (
        np.transpose(
            [c.searchsorted(x) / len(c) for c, x in zip(columns, own.values.T, strict=True)]
        )
        for own in (seen, records)
    )
    weights = (seen.squares / seen.frequencies)[KDTree(here).query(there)[1]]
    # Where heavy rows are rare and lie anywhere, most neighbours are light.
    return np.asarray(weights * max(1, seen.weighting_effect / weights.mean()))


def ratio_effect(smaller: Estimate, larger: Estimate, data: Data) -> float:
    """The factor by which the ratio exceeds that of a plain sample.

    It is the greater of those over the rows that were seen and over rows drawn from the smaller
    fit. The second still counts heavy rows whose absence by chance is what made the ratio large.
    """
    seen, expected = _seen_and_drawn(smaller, data)
    effects = []
    for rows, weights in (
        (seen, seen.squares / seen.frequencies),
        (expected, _weights_near(seen, expected)),
    ):
        gains = _log_likelihoods(larger, rows) - _log_likelihoods(smaller, rows)
        terms = rows.frequencies * np.nan_to_num(gains, posinf=0, neginf=0) ** 2
        effects.append(weights @ terms / terms.sum() if terms.any() else seen.weighting_effect)
    return float(max(effects))
