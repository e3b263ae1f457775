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
    sample, theta = data.absolute(), family.pack(member.params)[None]
    if sample.dim > 1:
        return _of_rows(member, sample.records)
    with np.errstate(all="ignore"):
        likelihood = Likelihood(coordinates_of(family), sample.under(family))
        posterior(classes := likelihood.terms(theta, np.log(weights_of(family)(theta))))
    return overlap_of(classes[0], likelihood.records.frequencies)
