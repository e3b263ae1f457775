"""The design effect of the likelihood ratio between two fits to one survey."""

from dataclasses import replace

import numpy as np

from momentry.data.samples.observed import Observed
from momentry.estimate.engine import Data
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.inference.held import FURTHEST
from momentry.estimate.outcome import Estimate
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table


def _rows(data: Data) -> Table:
    rows = data.table if isinstance(data, Source) else data.records
    assert rows is not None
    return rows.absolute()


@np.errstate(all="ignore")
def _log_likelihoods(fit: Estimate, data: Data) -> Array:
    """Of each of the `_rows`, in their order, which a family's own sample does not keep."""
    family, rows = fit.family, _rows(data)
    if not isinstance(data, Observed):
        return np.asarray(Distribution(family, fit.params).logpdf(rows.x))
    assert isinstance(fit.sample, Observed)
    sample = replace(fit.sample, ends=Table(fit.sample.as_records(rows.values, family)))
    coordinates = coordinates_of(family)
    # A parameter at an end of its domain has no finite coordinate.
    z = np.nan_to_num(coordinates.of(family.pack(fit.params)), posinf=FURTHEST, neginf=-FURTHEST)
    return np.asarray(Likelihood(coordinates, sample).log_densities(z[None])[0])


def ratio_effect(smaller: Estimate, larger: Estimate, data: Data) -> float:
    """The factor by which the ratio exceeds that of a plain sample (Rao and Scott 1984).

    Near the smaller family, each row's own log ratio is its score in the direction in which the
    larger one departs. So those give the design effect, as they do for a parameter.
    """
    rows = _rows(data)
    gains = _log_likelihoods(larger, data) - _log_likelihoods(smaller, data)
    terms = np.nan_to_num(gains, posinf=0, neginf=0) ** 2
    total = rows.frequencies @ terms
    return float(rows.squares @ terms / total) if total > 0 else rows.weighting_effect
