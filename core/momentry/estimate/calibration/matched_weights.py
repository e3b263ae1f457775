"""Weights under which a fit's summary has the likelihood of all its rows, near the estimate.

A summary of many rows has its own maximum, which may be several standard errors away. Its weights
are raked, as a survey's are to known totals, until it has the true log-likelihood at members all
over the confidence region. Intervals can then be found from it, with no further row being kept.
"""

from dataclasses import replace

import numpy as np

from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.observations import Observations
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.estimate.fitter import surface_at
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.inference import derived
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: The members lie on the edges of the regions of these levels.
_LEVELS = (0.5, 0.99)
#: A member counts if its log-likelihood is within this of the estimate's.
_NEAR = 15.0
#: Raking ends when no log-likelihood is off by the first, and fails if one stays off by the second.
_MATCHED, _MISSED = 1e-4, 0.03
_STEPS = 12
#: Totals that depend on the others to within this share are left to follow from them.
_DEPENDENT = 1e-6


@np.errstate(all="ignore")
def matched_weights(
    member: Distribution, rows: Sample, summary: Table | Observations
) -> Array | None:
    """One for each row of the summary, in one column; None if there are none that serve."""
    family, coordinates = member.family, coordinates_of(member.family)
    surface = surface_at(family, rows, member.params)
    regions = [derived.by_likelihood(surface, (), level) for level in _LEVELS]
    near = [region.member(z) for region in regions for z in derived.on_the_edge(region)]
    z = coordinates.of(np.array([family.pack(own.params) for own in (member, *near)]))
    heights = Likelihood(coordinates, rows.absolute()).value(z)
    kept = np.abs(heights - heights[0]) < _NEAR
    if not kept[0]:
        return None
    some = _in_its_order(rows, summary, member)
    logs = Likelihood(coordinates, some).log_densities(z[kept])
    terms = np.vstack([np.ones(logs.shape[1]), logs[1:] - logs[0]])
    totals = np.append(rows.records.count, heights[kept][1:] - heights[0])
    return _raked(some.records.frequencies, terms, totals) if np.isfinite(terms).all() else None


def _in_its_order(rows: Sample, summary: Table | Observations, member: Distribution) -> Sample:
    """With a record for each row of the summary."""
    if isinstance(summary, Table):
        return Rows(count=summary.count, points=summary)
    assert isinstance(rows, Observed)
    records = rows.as_records(summary.table.values, member.family)
    return replace(rows, ends=Table(records, summary.table.frequencies))


def _raked(weights: Array, terms: Array, totals: Array) -> Array | None:
    """The weights, each times exp(λ·terms), with which the terms in each row have these totals."""
    sizes = np.sqrt(terms**2 @ weights) + np.finfo(float).tiny
    for _ in range(_STEPS):
        if np.abs(gaps := totals - terms @ weights).max() < _MATCHED:
            break
        roots = np.sqrt(weights)
        moves = np.linalg.lstsq(terms * roots / sizes[:, None], gaps / sizes, _DEPENDENT)[0] / roots
        weights = weights * np.exp(moves / max(1, np.abs(moves).max()))
    return weights if np.abs(totals - terms @ weights).max() < _MISSED else None
