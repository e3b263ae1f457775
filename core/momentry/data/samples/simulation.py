"""New data from a member, observed in the way that some real data were."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.observations import Observations, merged
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.data.samples.spans import just_below
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: A value is found from its level in so many halvings, on a scale that reaches e^this deviations.
_HALVINGS, _REACH = 48, 120.0
#: It is interpolated sooner, once the Gaussian scores at the ends of each bracket are this close.
_CLOSE = 0.05
#: The nodes of a rule of quadrature over exact values.
_NODES = 32


def _values(
    like: Sample, member: Distribution, rows: Array, lanes: int, rng: np.random.Generator
) -> Array:
    """Of shape (lanes, rows): a random value for each row."""
    if isinstance(like, Observed) and (like.conditions or like.truncated):
        return _at_levels(like, member, rows, rng.random((lanes, len(rows))))
    draws = member.family.sample(rng, lanes * len(rows), member.params)
    return np.asarray(draws, float).reshape(lanes, -1)


@np.errstate(all="ignore")
def _at_levels(like: Sample, member: Distribution, rows: Array, levels: Array) -> Array:
    """Each row's quantile under its conditions, given that it is seen."""
    if not (isinstance(like, Observed) and (like.conditions or like.truncated)):
        return np.asarray(member.ppf(levels))
    whole = member.family.support[0].is_whole and not like.blurred
    centre, unit = float(like.mean[0]), float(like.sd[0]) or 1.0
    cumulative = partial(like.cumulative, member, rows=like.as_records(rows, member.family))

    def at(position: Array) -> Array:
        """Stretched twice, so that few halvings are spent far out, where tails are slow."""
        return np.asarray(centre + unit * np.sinh(np.sinh(position)))

    low, width = np.full(levels.shape, -np.arcsinh(_REACH)), 2 * np.arcsinh(_REACH)
    goals, below, above, share = ndtri(levels), np.array(-np.inf), np.array(np.inf), 1.0
    # No halving closes in on an atom beside a density, so the levels that it holds are set aside.
    support, atoms = member.family.support[0], np.full(levels.shape, np.nan)
    for atom in support.lone_atoms if support.has_density and not like.blurred else ():
        x = np.full(len(rows), float(atom))
        atoms[(cumulative(just_below(x, support)) < levels) & (levels <= cumulative(x))] = atom
    for _ in range(_HALVINGS):
        width /= 2
        scores = ndtri(cumulative(at(low + width)).clip(0, 1))
        short = scores < goals
        low += width * short
        below, above = np.where(short, scores, below), np.where(short, above, scores)
        if whole and (np.floor(at(low + width)) - np.floor(at(low)) <= 1).all():
            break
        if not whole and ((above < below + _CLOSE) | ~np.isnan(atoms)).all():
            share = (goals - below) / (above - below)
            break
    x = np.where(np.isnan(atoms), at(low + share * width), atoms)
    return np.asarray(np.floor(x) if whole else x)


def censoring_limits(
    own: Array, censored: Array, rng: np.random.Generator, weights: Array | None = None
) -> Array:
    """The value past which each row would have been censored on the right; inf if at none.

    A censored row has shown its limit. Another's lies past its value, and is drawn from the
    Kaplan–Meier estimate of the limits: the conditional bootstrap of Davison and Hinkley (1997).
    """
    weights, order = np.ones(len(own)) if weights is None else weights, np.argsort(own)
    limits, places = np.unique(own[censored], return_inverse=True)
    counts, passed = np.bincount(places, weights[censored]), np.append(0, weights[order].cumsum())
    at_risk = passed[-1] - passed[own[order].searchsorted(limits, side="right")] + counts
    hazards = np.append(0, np.cumsum(-np.log1p(-np.minimum(counts / at_risk, 1 - 1e-12))))
    reached = hazards[limits.searchsorted(own, side="right")] + rng.exponential(size=len(own))
    return np.where(censored, own, np.append(limits, np.inf)[hazards[1:].searchsorted(reached)])


def _in_bins(given: Observations, x: Array, whole: bool) -> Array:
    """Where the intervals share out the line: the one that holds each value, or the gap."""
    edges = np.unique([given.low, given.high + whole * (given.table.values[:, 2] == 0)])
    edges = np.concatenate([[-np.inf], edges[np.isfinite(edges)], [np.inf]])
    places = edges.searchsorted(x, side="right")
    return np.column_stack([edges[places - 1], edges[places], np.isfinite(edges[places])])


def _as_censored(rows: Array, x: Array, whole: bool, rng: np.random.Generator) -> Array:
    """Each value as finely as its row was seen, or as some other row was if it has an open end."""
    low, high, left_out = rows.T[:3]
    bounded = np.flatnonzero(np.isfinite(high - low))
    if not len(bounded):
        cut, zeros = np.where(np.isfinite(low), low, high + whole), np.zeros(len(x))
        return np.column_stack(
            [np.where(x < cut, -np.inf, cut), np.where(x < cut, cut - whole, np.inf), zeros]
        )
    like = np.where(np.isfinite(high - low), np.arange(len(x)), rng.choice(bounded, len(x)))
    exact = low[like] == high[like]
    width = np.where(exact, 1, (high - low + whole * (left_out == 0))[like])
    first = low[like] + width * np.floor((x - low[like]) / width)
    upper = censoring_limits(np.where(high < np.inf, high, low), high == np.inf, rng)
    lower = -censoring_limits(-np.where(low > -np.inf, low, high), low == -np.inf, rng)
    ends = np.column_stack([np.where(exact, x, first), np.where(exact, x, first + width), ~exact])
    ends[x >= upper], ends[x <= lower] = (np.nan, np.inf, 0), (-np.inf, np.nan, 0)
    return np.where(np.isnan(ends), np.column_stack([upper, lower, lower]), ends)


def _open_far_ends(rows: Array, ends: tuple[float, float], truncated: bool) -> None:
    """An interval that reaches an end of what can be seen is open there, however it was written."""
    first, last = np.clip(rows[:, -2:].T, *ends) if truncated else ends
    wide = rows[:, 0] < rows[:, 1]
    below, above = wide & (rows[:, 0] <= first), wide & (rows[:, 1] >= last)
    rows[below & ~above, 0], rows[above, 1] = -np.inf, np.inf


def _design(like: Observed, count: int) -> Array:
    """So many of the rows, each about as often as its frequency asks."""
    assert like.given
    totals = np.cumsum(like.given.table.frequencies)
    return np.asarray(
        like.given.table.values[totals.searchsorted((np.arange(count) + 0.5) * totals[-1] / count)]
    )


def _observed(
    like: Observed, family: Family, rows: Array, x: Array, rng: np.random.Generator
) -> Array:
    """These rows as they would be with the values x."""
    given, new = like.given, rows.copy()
    assert given
    whole, widths = family.support[0].is_whole and not like.blurred, given.high - given.low
    uneven = not np.isfinite(widths).all() or np.ptp(widths) > 1e-6 * widths.max()
    # Above a whole number is at least the next.
    new[:, 0], new[:, 2] = rows[:, 0] + whole * (rows[:, 2] < 0), np.maximum(rows[:, 2], 0)
    if not given.grouped:
        ends = (-np.inf, np.inf) if like.blurred else family.support[0].ends
        _open_far_ends(new, ends, given.truncated)
    binned = given.grouped and uneven and widths.all()
    new[:, :3] = _in_bins(given, x, whole) if binned else _as_censored(new, x, whole, rng)
    if given.truncated:
        new[:, 2] *= new[:, 1] <= new[:, -1]
        new[:, :2] = new[:, :2].clip(new[:, -2:-1], new[:, -1:])
    return new


def simulated(like: Observed, member: Distribution, lanes: int, seed: int) -> list[Observed]:
    """So many samples, with the conditions and the truncation of these rows, and their censoring.

    The rows are as the member's family reads them, and have whole frequencies.
    """
    given, rng, rows = (
        like.given,
        np.random.default_rng(seed),
        _design(like, round(like.ends.count)),
    )
    assert given
    values = _values(like, member, rows, lanes, np.random.default_rng(seed + 1))
    tables = (merged(Table(_observed(like, member.family, rows, x, rng)))[0] for x in values)
    return [Observed.of(replace(given, table=table, bins=None)) for table in tables]


def _sample(like: Sample, family: Family, rows: Array, x: Array, weights: Array | None) -> Sample:
    """With a record for each value, in their order."""
    points = Table(x[:, None], weights)
    if not isinstance(like, Observed):
        return Rows(count=points.count, points=points)
    records = like.as_records(_observed(like, family, rows, x, np.random.default_rng(0)), family)
    ends, lacking = Table(records, weights), np.zeros((len(x), 1))
    return replace(like, count=ends.count, points=points, ends=ends, lacking=lacking, given=None)


def each_at_levels(like: Observed, member: Distribution, levels: Array) -> tuple[Sample, Array]:
    """All the rows as they would be at each of these levels in turn; and their frequencies."""
    assert like.given
    rows, frequencies = like.given.table.values, like.given.table.frequencies
    x = _at_levels(like, member, rows, np.tile(levels[:, None], len(rows))).ravel()
    return _sample(like, member.family, np.tile(rows, (len(levels), 1)), x, None), frequencies


def drawn(
    like: Sample, members: Sequence[Distribution], count: int, lanes: int, seed: int = 0
) -> Sample:
    """For each member, so many samples of ``count`` rows like these, laid end to end."""
    rng = np.random.default_rng(seed)
    rows = _design(like, count) if isinstance(like, Observed) else np.empty((count, 0))
    x = np.ravel([_values(like, member, rows, lanes, rng) for member in members])
    return _sample(like, members[0].family, np.tile(rows, (len(x) // count, 1)), x, None)


def is_on_a_line(family: Family) -> bool:
    """Whether its values are numbers in one column, and so have quantiles."""
    return family.dim == 1 and not (family.takes_labels or family.has_angles)


def rows_expected(family: Family) -> int:
    """How many random rows give the covariances of a family's scores, as closely as r* needs."""
    return 8 * (_NODES + family.size - family.ties)


def expected(like: Sample, member: Distribution) -> Sample:
    """Records whose frequencies make a rule of quadrature, for means over rows like these.

    The levels are those of evenly spaced Gaussian scores. Where rows differ in how they are seen,
    they take the levels in turn. Labels, angles and rows in several columns, are random;
    without a sampler they are the rows that were seen (Severini 1999).
    """
    if not is_on_a_line(member.family) and "sample" not in member.family.offers:
        return like
    if not is_on_a_line(member.family):
        return Rows(
            count=float(count := rows_expected(member.family)),
            points=Table(
                np.reshape(
                    member.family.sample(np.random.default_rng(0), count, member.params),
                    (count, -1),
                )
                + 0.0
            ),
        )
    rows = np.empty((_NODES, 0))
    if isinstance(like, Observed):
        rows = _design(like, 8 * _NODES)
        rows = rows[np.argsort(np.arange(len(rows)) * (5**0.5 - 1) / 2 % 1)]
    scores = np.linspace(-4.5, 4.5, len(rows))
    x = _at_levels(like, member, rows, ndtr(scores))
    return _sample(like, member.family, rows, x, np.exp(-(scores**2) / 2))
