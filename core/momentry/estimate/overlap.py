"""How much a mixture's classes overlap: what ICL adds to BIC (Biernacki, Celeux and Govaert 2000).

As in mclust, each row counts with the probability of its likeliest class.
"""

from functools import partial
from operator import add

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.estimate.effort import SEARCH_ROWS
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.search.em import overlap_of, posterior
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution, class_shares
from momentry.model.leaves import weights_of
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source
from momentry.reading.table import Table


def _of_rows(member: Distribution, rows: Table) -> float:
    blocks = rows.absolute().blocks(SEARCH_ROWS)
    return sum(overlap_of(class_shares(member, b.x).T, b.frequencies) for b in blocks)


def overlap(member: Distribution, data: Source | Sample) -> float:
    """On data of any kind that gives a likelihood."""
    if len((family := member.family).components) == 1:
        return 0.0
    if isinstance(data, Source):
        return float(data.reduce(partial(_of_rows, member), add))
    if (sample := data.absolute()).dim > 1 and not sample.covariates:
        return _of_rows(member, sample.records)
    sample = sample.under(family)
    return overlap_of(classes_of(member, sample), sample.records.frequencies)


@np.errstate(all="ignore")
def classes_of(member: Distribution, sample: Sample) -> Array:
    """The class probabilities of the records, of shape (components, records)."""
    family = member.family
    theta, likelihood = family.pack(member.params)[None], Likelihood(coordinates_of(family), sample)
    posterior(classes := likelihood.terms(theta, np.log(weights_of(family)(theta))))
    return np.asarray(classes[0])
