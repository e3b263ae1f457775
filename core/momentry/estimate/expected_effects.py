"""A survey's design effects on the rows that a fit leads one to expect.

A small sample often lacks the heavy rows of a tail. That both moves its estimate and hides its
design effect from the sandwich. Rows that are drawn from the fit still reach there, and each takes
the weight of its nearest neighbour among those that were seen.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.data.samples.simulation import expected
from momentry.estimate import effort
from momentry.estimate.engine import Data
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.inference.covariance import Deferred, Errors
from momentry.estimate.inference.design import influences
from momentry.estimate.inference.held import FURTHEST
from momentry.estimate.outcome import Estimate
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution
from momentry.model.entries import as_numbers, by_name, rests_of
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table


@np.errstate(all="ignore")
def _log_likelihoods(like: Sample | None, records: Table, member: Distribution) -> Array:
    """Of records that were observed as those of this sample were."""
    if not isinstance(like, Observed):
        return np.asarray(member.family.logpdf(records.x, member.params))
    return _of_records(replace(like, ends=records), member)


@np.errstate(all="ignore")
def _of_records(sample: Sample, member: Distribution) -> Array:
    coordinates, theta = coordinates_of(member.family), member.family.pack(member.params)
    # A parameter at an end of its domain has no finite coordinate.
    z = np.nan_to_num(coordinates.of(theta), posinf=FURTHEST, neginf=-FURTHEST)
    return np.asarray(Likelihood(coordinates, sample).log_densities(z[None])[0])


def _expected_records(fit: Estimate) -> Table:
    """Observed rows can be slow to draw, so a short rule of quadrature stands for those."""
    if isinstance(fit.sample, Observed):
        return expected(fit.sample, Distribution(fit.family, fit.params)).records
    draws = fit.family.sample(np.random.default_rng(0), effort.MANY_ROWS, fit.params)
    return Table(np.asarray(draws, float).reshape(-1, fit.family.dim))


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
    mean = np.average(weights, weights=records.frequencies)
    return np.asarray(weights * max(1, seen.weighting_effect / mean))


def with_expected_errors(fit: Estimate) -> Estimate:
    """The same estimate, whose design works them out when an interval needs them."""
    if fit.design is None:
        return fit
    return replace(
        fit, design=replace(fit.design, expected=Deferred(partial(_expected_errors, fit)))
    )


@np.errstate(all="ignore")
def _expected_errors(fit: Estimate) -> Errors | None:
    """None where they cannot be had, or the rows are so many that they do not count."""
    family, design, sample = fit.family, fit.design, fit.sample
    assert design
    if sample is None or sample.incomplete or sample.offset is not None or fit.collapsed:
        return None
    if fit.method != "likelihood" or "sample" not in family.offers or not design.trust_in_expected:
        return None
    if (naive := design.naive_errors()).correlations is None or not family.size:
        return None
    records, errors = _expected_records(fit), np.nan_to_num(family.pack(naive.named))
    moves = influences(
        partial(_log_likelihoods, sample, records), Distribution(family, fit.params), naive
    )
    moves = np.vstack([moves, rests_of(family)[0] * errors @ moves]) * np.sqrt(records.frequencies)
    weighted = moves * np.sqrt(_weights_near(sample.records.distinct(), records))
    lengths = np.linalg.norm(weighted, axis=1)
    found = as_numbers(family, naive.named) * lengths / np.linalg.norm(moves, axis=1)
    free = np.nan_to_num(weighted / lengths[:, None])[: family.size]
    return Errors(by_name(family, found), free @ free.T)


def ratio_effect(smaller: Estimate, larger: Estimate, data: Data) -> float:
    """The factor by which their likelihood ratio exceeds that of a plain sample.

    Near the smaller family, a row's own log ratio is its score in the direction in which the larger
    departs. So the factor is the rows' mean weight, each counted by the square of that ratio (Rao
    and Scott 1984). It is `Design.raised` as a parameter's is.
    """
    members = [Distribution(fit.family, fit.params) for fit in (smaller, larger)]
    if (sample := larger.sample) and sample.covariates and "cdf" not in larger.family.offers:
        # With no quantiles, no rows can be placed where the fit expects them.
        low, high = (_of_records(sample, member) for member in members)
        return _mean_weight(sample.records, None, low, high) or sample.records.weighting_effect
    rows = data.table if isinstance(data, Source) else (smaller.sample or data).records
    assert rows is not None and smaller.design
    seen, others, effects = rows.absolute().distinct(), _expected_records(smaller), []
    for rows, weights in ((seen, None), (others, _weights_near(seen, others))):
        low, high = map(_log_likelihoods, (smaller.sample, larger.sample), (rows, rows), members)
        effects.append(_mean_weight(rows, weights, low, high) or seen.weighting_effect)
    return float(smaller.design.raised(*effects))


@np.errstate(invalid="ignore")
def _mean_weight(rows: Table, weights: Array | None, low: Array, high: Array) -> float | None:
    """Of these or the rows' own, by the squares of the log ratios; None if those are all 0."""
    weights = rows.squares / rows.frequencies if weights is None else weights
    terms = rows.frequencies * np.nan_to_num(high - low, posinf=0, neginf=0) ** 2
    return float(weights @ terms / terms.sum()) if terms.any() else None
