"""Whether a few extreme rows weigh too much in a fit, for many samples at once or for one."""

from typing import NamedTuple

import numpy as np

from momentry.model.distribution import plain
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged

#: A value is an outlier if fewer rows than this are expected so far out.
_OUTLIER = 1e-5
#: Unless its density would put so many within a deviation: it then lies at a cliff of the bulk.
_DENSE = 0.1
#: Among so many rows or more, the most extreme hundredth, and at most so many, dominate if they
#: add this many standard errors to the variance.
_LEAST_ROWS, _MOST_EXTREME, _DOMINANCE = 20, 10, 8


class Dominance(NamedTuple):
    """For each sample: how many rows are extreme; their share of the variance if they dominate."""

    rows: Array
    shares: Array


def dominance(points: Ragged, mean: Array, sd: Array) -> Dominance:
    """Each sample's ``points`` are distinct. A share is 0 where no rows dominate."""
    counts, few = points.counts, np.minimum(np.maximum(points.counts // 100, 1), _MOST_EXTREME)
    squares = ((points.x - points.each(mean)) / points.each(sd + (sd == 0))) ** 2
    # Capping the squares bounds what the other rows hold of the fourth powers. With Cauchy's
    # inequality for the few, that clears most samples without a sort.
    least = points.reduced(np.add, points.frequencies * np.minimum(squares, 4) ** 2) - 16 * few
    most = points.reduced(np.add, points.frequencies * squares**2) - least
    suspect = few * most > _DOMINANCE**2 * least
    (own,) = (suspect & (counts >= _LEAST_ROWS) & (points.lengths > 2 * few)).nonzero()
    shares = np.zeros(len(points))
    if len(own):
        rows = points.with_values(squares[:, None]).taking(own)
        rows = rows.in_order(rows.order_by(-rows.x))
        before = rows.frequencies.cumsum() - rows.frequencies
        top = (rows.each(few[own] + before[rows.starts[:-1]]) - before).clip(0, rows.frequencies)
        second = rows.reduced(np.add, top * rows.x)
        error = np.sqrt(rows.reduced(np.add, (rows.frequencies - top) * rows.x**2))
        shares[own] = np.where(second > _DOMINANCE * error, second / counts[own], 0)
    return Dominance(few, shares)


def outliers(family: Family, theta: Array, ends: Array, counts: Array, sd: Array) -> Array:
    """Marks which of each sample's two ``ends``, its least and greatest value, are outliers."""
    values = family.unpack(theta[:, None])
    tails = family.cdf(ends, values) * [1, -1] + [0, 1]
    far: Array = tails * counts[:, None] < _OUTLIER
    if not far.any():
        return far
    if family.support[0].has_atoms and "logpdf" in family.offers:
        far[:, 1] = (tails + np.exp(family.logpdf(ends, values)))[:, 1] * counts < _OUTLIER
    elif "logpdf" in family.offers:
        far &= ~(np.exp(family.logpdf(ends, values)) * (sd * counts)[:, None] > _DENSE)
    for i in np.flatnonzero(far.any(axis=1)):
        # A value at which the support of a component ends has no tail beyond it, and is no outlier.
        own, parts = plain(family.unpack(theta[i])), (c.part for c in family.components)
        edges = np.array([part.family.ends(part.values(own)) for part in parts], dtype=float)
        far[i] &= ~(np.abs(edges - ends[i]) <= 1e-6 * sd[i]).any(axis=0)
    return far
