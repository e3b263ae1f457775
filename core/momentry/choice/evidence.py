"""What a fitted member leaves unexplained, and whether a component rests on a few values."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, kl_div, rel_entr

from momentry.data.samples.exact_rows import Rows, read_rows
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.data.samples.spans import just_below
from momentry.estimate.engine import Data
from momentry.estimate.general.placement import Shapes
from momentry.estimate.outcome import Estimate
from momentry.estimate.overlap import classes_of
from momentry.estimate.search import degeneracy
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.source import Source

#: The levels of a member are cut into so many equal slices, and each end one into so many more,
#: each a third of the last.
_SLICES, _TAIL_SLICES = 32, 12
#: A component needs this effective number of distinct cells, as a Gaussian of half a step has.
_FEWEST_CELLS = 1.8
#: A row is outlying if no more than this share of samples would hold one so far out.
_CHANCE = 0.01


def rows_of(found: Estimate, data: Data) -> Sample:
    """One column, as the estimate's family reads it."""
    if found.sample is not None:
        return found.sample.absolute()
    if isinstance(data, Source):
        return read_rows(data, found.family, lambda: 1).absolute()
    return data.pinned(found.family)[1].under(found.family).absolute()


def _levels(member: Distribution, sample: Sample) -> tuple[Array, Array]:
    """For each record, the ends of the range of P(X ≤ x) that it allows."""
    rows, support = sample.records.values, member.family.support[0]
    low, high = rows[:, 0], rows[:, min(1, rows.shape[1] - 1)]
    if isinstance(sample, Rows) and not sample.exact:
        middles = low[1:] / 2 + low[:-1] / 2
        low, high = np.append(low[0], middles), np.append(middles, high[-1])
    if support.has_atoms and not sample.blurred:
        low = np.where(low == high, just_below(low, support), low)
    if isinstance(sample, Observed):
        return sample.cumulative(member, low, rows), sample.cumulative(member, high, rows)
    return sample.cumulative(member, low), sample.cumulative(member, high)


@np.errstate(all="ignore")
def unexplained(member: Distribution, sample: Sample) -> float:
    """Twice the most log-likelihood to be gained by giving one slice of the member its own weight.

    This is Lindsay's gradient towards a further component, with slices between two of the member's
    quantiles as the components, since each has its best weight in closed form. It sees a second
    mode, a gap, a heap, an outlier and a sharp end alike.
    """
    if "cdf" not in member.family.offers:
        return np.inf
    tail = 3.0 ** -np.arange(_TAIL_SLICES, 0, -1) / _SLICES
    knots = np.concatenate([[0], tail, np.arange(1, _SLICES) / _SLICES, 1 - tail[::-1], [1]])
    low, high = _levels(member, sample)
    counts, widths = sample.records.frequencies, np.maximum(high - low, 1e-300)
    below = np.array([counts @ ((knot - low) / widths).clip(0, 1) for knot in knots[:-1]])
    below = np.append(below / counts.sum(), 1)
    size = counts.sum() / sample.records.weighting_effect
    first, last = np.triu_indices(len(knots), 1)
    seen, expected = (below[last] - below[first]).clip(0, 1), knots[last] - knots[first]
    gains = rel_entr(seen, expected) + rel_entr(1 - seen, 1 - expected)
    return float(2 * size * np.nan_to_num(gains[expected < 1], nan=np.inf).max())


@np.errstate(all="ignore")
def rows_beyond(member: Distribution, sample: Sample) -> float:
    """How many rows the member expects below the least one and above the greatest."""
    if "cdf" not in member.family.offers:
        return np.inf
    low, high = _levels(member, sample)
    return float(sample.records.count * (low.min() + 1 - high.max()))


def shortfall_at_low_end(member: Distribution, sample: Sample) -> float:
    """The deviance by which the member expects too many rows at 0, or below the least row."""
    low, high = _levels(member, sample)
    counts, zeros = sample.records.frequencies, sample.records.values[:, :2].max(axis=1) == 0
    seen, expected = (
        counts @ zeros,
        counts.sum() * (high[zeros].max() if zeros.any() else low.min()),
    )
    return float(2 * kl_div(seen, expected) / sample.records.weighting_effect * (seen < expected))


def has_outlying_rows(member: Distribution, data: Data) -> bool:
    """Whether Gaussian classes leave some rows far out, or give a few a class of their own.

    Within a class, -2 log f is a constant and a χ². Classes of unlike volumes look the same.
    """
    if not isinstance(data, Source) or data.table is None or data.incomplete:
        return False
    rows = data.table.absolute()
    count, dim = rows.respondents.sum(), member.family.dim
    if count * min(c.weight(member.params) for c in member.family.components) < dim + 1:
        return True
    depths = -2 * member.logpdf(rows.values)
    return bool(depths.max() - np.median(depths) > chdtri(dim, _CHANCE / count) - chdtri(dim, 0.5))


def can_spike(family: Family) -> bool:
    """Whether it is a mixture in one column, with a density among its components."""
    return family.dim == 1 and len(family.components) > 1 and family.support[0].has_density


@np.errstate(all="ignore")
def spikes_in(found: Estimate, data: Data) -> tuple[int, ...]:
    """The components of a density in one column that rest on one or two distinct values.

    Tied rows count once, since a heap says how values were recorded and not how they are spread. A
    group of several rows that stands apart from all others is real, however narrow.
    """
    if not can_spike(family := found.family) or found.collapsed or found.log_likelihood is None:
        return ()
    member, sample = Distribution(family, found.params), rows_of(found, data)
    if not sample.exact or sample.blurred:
        return ()
    ends = sample.records.values[:, :2]
    if not (closed := np.isfinite(ends).all(axis=1)).any():
        return ()
    masses = (classes_of(member, sample) * sample.records.respondents)[:, closed]
    places = np.unique(ends[closed].sum(axis=1), return_inverse=True)[1]
    by_value = np.array([np.bincount(places, own) for own in masses])
    rows = by_value.sum(axis=1)
    values = rows**2 / (by_value**2).sum(axis=1)
    shapes = Shapes.of(family, family.pack(member.params)[None])
    means, sds = shapes.means[0, :, 0], np.sqrt(shapes.variances[0, :, 0])
    near = ~(np.abs(means[:, None] - means) > degeneracy.APART * (sds[:, None] + sds))
    is_real = (near.sum(axis=1) == 1) & (rows >= degeneracy.FEWEST_ROWS)
    narrow = values < (degeneracy.FEWEST_ROWS if sample.pointwise else _FEWEST_CELLS)
    can_narrow = [c.part.family.support[0].has_density for c in family.components]
    # One that only censored rows belong to has no values to rest on.
    return tuple(np.flatnonzero(narrow & can_narrow & ~is_real & (rows > 0.5)).tolist())


def as_collapsed(found: Estimate, components: tuple[int, ...]) -> Estimate:
    """With these components marked, unless the engine has marked some already."""
    if found.collapsed or not components:
        return found
    return replace(found, flaws=replace(found.flaws, collapsed=components))
