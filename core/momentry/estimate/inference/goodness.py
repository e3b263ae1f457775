"""Whether a fitted member could have produced its data: the test that suits each kind of row."""

import math
import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import chdtrc, ndtr, softmax

from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.data.samples.simulation import censoring_limits
from momentry.data.samples.spans import closed_spans, cut, just_below, widened
from momentry.estimate import precision
from momentry.estimate.inference import score_tests
from momentry.estimate.inference.cells import LEAST_EXPECTED, Members, merged_cells, rough_quantiles
from momentry.estimate.inference.held import FURTHEST
from momentry.estimate.inference.score_tests import NODES, Outcomes, Tests
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution, plain
from momentry.model.domains import reals
from momentry.model.support import Support
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged
from momentry.reading.surveys import at_effective_size
from momentry.reading.table import Table, joined

Cells = list[tuple[float, float, float, float]]

CHI_SQUARED, ANDERSON_DARLING = "chi-squared", "Anderson–Darling"

#: A pattern that was seen and expects fewer rows than this would decide the test alone.
_RARE_PATTERN = 0.01
#: Where rows differ, so many are tested, and so many of those stand for all in the covariances.
_MOST_ROWS, _DESIGNS = 10_000, 24
#: A histogram's cells are too coarse for a test of more rows than this.
_MOST_SUMMARISED = 200_000
#: In several columns, at most so many axes are tested.
_MOST_AXES = 8
#: The density of angles is summed on so many nodes for each component.
_ANGLE_NODES = 2001


@dataclass(frozen=True)
class Test:
    """A test of goodness of fit. A small ``p_value`` speaks against the family.

    Attributes
    ----------
    name : str
    statistic : float
    df : int or None
        The degrees of freedom, for a χ² statistic.
    p_value : float
    """

    __test__ = False

    name: str
    statistic: float
    df: int | None
    p_value: float


def _single(name: str, tests: Tests) -> Test | None:
    """The test of the only lane, if it has one."""
    df = None if tests.df is None else int(tests.df[0])
    test = Test(name, float(tests.statistics[0]), df, float(tests.p_values[0]))
    return None if math.isnan(test.p_value) else test


@np.errstate(all="ignore")
def goodness_of_fit(
    member: Distribution, data: Sample, estimated: int, irregular: Collection[str] = ()
) -> tuple[Test | None, Cells]:
    """The test that suits one sample, if any does; and the merged cells of a χ² test.

    The ``irregular`` parameters are those at which the support ends.
    """
    family = member.family
    if data.covariates and "cdf" not in family.offers:
        return None, []
    if family.takes_labels or (family.dim > 1 and data.exact):
        return _test_of_patterns(member, data, estimated), []
    if family.dim == 1 and family.has_angles:
        return _test_of_angles(member, data), []
    if family.dim > 1 or "cdf" not in family.offers or data.offset is not None or not data.points:
        return None, []
    if (ends := data.disjoint_ends(family)) is None:
        assert isinstance(data, Observed)
        return _single(ANDERSON_DARLING, _test_of_unlike_rows(member, data, irregular)), []
    if not data.exact and ends.count > _MOST_SUMMARISED:
        whole = np.diff(np.rint(ends.frequencies.cumsum()), prepend=0).astype(np.int64)
        # With one seed for all data, the same chance error would enter every test.
        kept = np.random.default_rng(zlib.crc32(whole.tobytes())).binomial(
            whole, _MOST_SUMMARISED / ends.count
        )
        ends = Table(ends.values, 1.0 * kept)
    effect, ends = ends.weighting_effect, at_effective_size(ends)
    members = Members.of(family, family.pack(member.params)[None], data.sd, data.cumulative)
    records, support = Ragged.single(ends), family.support[0]
    test, cells = None, Cells()
    low, high = ends.values.T
    if data.exact and (support.countable or (low < high).all()):
        both = np.array([np.where(low < high, low, just_below(low, support)), high])
        levels = members.levels(both.reshape(1, -1)).reshape(2, -1)
        merged = merged_cells(records.with_values(both.T), *levels)
        tops = (np.floor(merged.x) if support.is_whole else merged.x).tolist()
        counts = (effect * merged.frequencies).tolist(), (effect * merged.values[:, 1]).tolist()
        cells = list(zip([-np.inf, *tops], tops, *counts, strict=False))
        squares = None
        if data.is_survey:
            squares = np.bincount(merged.x.searchsorted(high), ends.squares, len(merged.x))
        test = _single(CHI_SQUARED, score_tests.chi_squared(members, merged, squares))
    if test is None and ends.count >= LEAST_EXPECTED:
        tests = score_tests.of_records(members, records, support, not data.exact, ends.powers)
        test = _single(ANDERSON_DARLING, tests)
    return test, cells


def _test_of_angles(member: Distribution, data: Sample) -> Test | None:
    """On the circle cut open where the fitted density is least, which turns with the data."""
    family, support, coordinates = (
        member.family,
        member.family.support[0],
        coordinates_of(member.family),
    )
    assert support.period and data.points
    period, steps = support.period, np.linspace(-1, 1, _ANGLE_NODES)

    def nodes(part: Distribution) -> Array:
        """One turn, which crowd where the part's mass lies."""
        (centre,), (variance,) = part.family.spread(part.params)
        return np.asarray(
            centre + variance**0.5 * np.sinh(steps * np.arcsinh(period / 2 / variance**0.5))
        )

    around = np.concatenate([nodes(part) for _, part in member.components])
    seam = support.wrapped(around[family.logpdf(around, member.params).argmin()])
    grid = seam + np.unique([0, *((around - seam) % period), period])

    def cdf(z: Array, x: Array) -> Array:
        heights = np.exp(
            family.logpdf(grid, family.unpack(coordinates.parameters(z)[..., None, :]))
        )
        masses = np.cumsum((heights[..., 1:] + heights[..., :-1]) * np.diff(grid), axis=-1)
        levels = [
            np.interp(x[0], grid, [0, *own / own[-1]]) for own in masses.reshape(-1, len(grid) - 1)
        ]
        return np.reshape(levels, (*z.shape[:-1], -1))

    rows = at_effective_size(data.points)
    if rows.count < LEAST_EXPECTED or (not data.exact and rows.count > _MOST_SUMMARISED):
        return None
    rows = rows.with_values(seam + (rows.values - seam) % period).distinct()
    members = replace(Members.of(family, family.pack(member.params)[None], data.sd), cdf=cdf)
    arc = Support.of((seam, seam + period))
    tests = score_tests.of_records(members, Ragged.single(rows), arc, not data.exact, rows.powers)
    return _single(ANDERSON_DARLING, tests)


def _test_of_unlike_rows(member: Distribution, data: Observed, edges: Collection[str]) -> Tests:
    """For rows with conditions, windows or limits of their own: each has its own levels."""
    family, table = member.family, at_effective_size(data.ends).taking(data.some_rows(_MOST_ROWS))
    rows, weights = table.values, table.frequencies / table.respondents
    if weights.sum() < LEAST_EXPECTED:
        return Tests(*np.full((2, 1), np.nan))
    support = Support.of(reals) if data.blurred else family.support[0]
    theta = family.pack(member.params)[None]

    def levels(records: Array, x: Array, changes: bool = False) -> Array:
        """At a row of points for each record. A point that repeats the last costs nothing."""
        is_new = np.diff(x, prepend=np.nan) != 0
        own = records[is_new.nonzero()[0]]
        members = Members.of(family, theta, data.sd, partial(data.cumulative, rows=own))
        found = (members.with_changes if changes else members.levels)(x[is_new][None])[0]
        return np.asarray(found[is_new.cumsum().reshape(x.shape) - 1])

    ends = widened(rows[:, :2], support)
    low, high = levels(rows, ends).T
    at_end = np.array([low, 1 - high]) < 1e-12
    is_open = at_end & (rows[:, 0] < rows[:, 1])
    rng = np.random.default_rng(0)
    first = (-censoring_limits(-high, is_open[0], rng, weights)).clip(0)
    last = censoring_limits(low, is_open[1], rng, weights).clip(None, 1)
    # What a few rows could have been gives the covariances. Where intervals overlap, as after
    # inspections at each row's own times, that is not known and the rows themselves must serve.
    if spans := closed_spans(ends[~is_open.any(axis=0)]):
        count, order = min(_DESIGNS, len(rows)), np.lexsort([*rows[:, 2:].T, last - first])
        places = (2 * np.arange(count) + 1) * weights.sum() / (2 * count)
        some = order[weights[order].cumsum().searchsorted(places, side="right")]
        wanted = first[some, None] + np.outer((last - first)[some], [0, *NODES, 1 - 1e-4, 1])
        x = rough_quantiles(
            partial(levels, rows[some]), wanted.clip(1e-6, 1 - 1e-6), spans, support
        )
        rows = np.vstack([rows, rows[some].repeat(x.shape[1] // 2, axis=0)])
        ends = np.vstack([ends, cut(spans, x.reshape(1, -1))[0].reshape(-1, 2)])
    # An edge has no score. It lies at one of the rows, and given that row the others are a sample.
    found = levels(rows, ends, changes=True)[..., ~np.isin(["", *family.entry_names], list(edges))]
    pins = at_end & ~is_open & bool(edges)
    kept = ~(pins & (pins.cumsum(axis=1) == 1)).any(axis=0)
    counts = weights * kept
    seen = Outcomes.between(found[None, : len(low), 0], found[None, : len(low), 1], counts[None])
    expected = None
    if spans:
        cells = Outcomes.of_cells(found[len(low) :].reshape(*x.shape, -1), counts.sum() / count)
        expected = Outcomes(*(np.concatenate(own)[None] for own in cells))
    width = last.max() - first.min()
    squares = (kept * table.squares / table.respondents)[None] if data.is_survey else None
    return score_tests.anderson_darling(
        seen, expected, first.min() + width * NODES[None], width, squares=squares
    )


@np.errstate(all="ignore")
def goodness_on_axes(member: Distribution, rows: Table) -> Test | None:
    """For an elliptical mixture, whose projections are such mixtures too.

    The axes are those in which the components' mean scatter is the identity and their means are
    uncorrelated. The least p-value among them is corrected by Šidák's rule.
    """
    weights, parts = map(np.array, zip(*member.components, strict=True))
    heavy = kind if (kind := parts[0].family.elliptical) and kind.extra else None
    means = np.array([p.params[heavy.location] if heavy else p.mean for p in parts])
    covariances = np.array([p.params[heavy.scatter] if heavy else p.covariance for p in parts])
    means -= (centre := weights @ means)
    within = np.tensordot(weights, covariances, 1)
    sd = np.sqrt(within.diagonal())
    variances, axes = np.linalg.eigh(within / sd / sd[:, None])
    axes = (axes / sd[:, None] / np.sqrt(variances))[:, ::-1]
    if len(weights) > 1:
        axes = axes @ np.linalg.svd(np.sqrt(weights)[:, None] * means @ axes)[2].T
    axes = axes[:, :_MOST_AXES].T
    log_sds = np.log(np.einsum("ai,kij,aj->ak", axes, covariances, axes)) / 2
    z = np.hstack([np.log(weights) + 0 * log_sds, axes @ means.T, log_sds])
    if heavy:
        z = np.hstack(
            [z, np.log([p.params.get(heavy.extra, heavy.held) for p in parts]) + 0 * log_sds]
        )

    def cdf(z: Array, x: Array) -> Array:
        logits, places, logs, *extras = np.split(z[..., None, :], 4 if heavy else 3, axis=-1)
        scores = (x[..., None] - places) / np.exp(logs)
        levels = heavy.cdf_on_line(scores, np.exp(extras[0])) if heavy else ndtr(scores)
        return np.asarray(np.vecdot(softmax(logits, axis=-1), levels))

    rows = at_effective_size(rows)
    lines = [rows.with_values(x[:, None]).distinct() for x in axes @ (rows.values - centre).T]
    members = Members(cdf, z, np.full(z.shape, np.nan))
    tests = score_tests.of_records(
        members, Ragged.of(lines), Support.of(reals), powers=joined(lines).powers
    )
    if np.isnan(tests.p_values).any():
        return None
    worst = tests.p_values.argmin()
    p = -np.expm1(len(axes) * np.log1p(-tests.p_values[worst]))
    return Test(
        f"{ANDERSON_DARLING} on principal axes", float(tests.statistics[worst]), None, float(p)
    )


def _test_of_patterns(member: Distribution, data: Sample, estimated: int) -> Test | None:
    """Pearson's test on rows of labels, where they are complete and many beside the patterns."""
    rows, patterns = (
        at_effective_size(data.records),
        math.prod(float(s.size or np.inf) for s in member.family.support),
    )
    if (
        data.incomplete
        or "logpdf" not in member.family.offers
        or (data.fractional and not data.is_survey)
        or not estimated + 1 < patterns <= rows.count / LEAST_EXPECTED
    ):
        return None
    if (expected := rows.count * member.pdf(rows.x)).min() < _RARE_PATTERN:
        return None
    statistic = max(float(np.sum(rows.frequencies**2 / expected)) - rows.count, 0.0)
    df = int(patterns) - 1 - estimated
    if not data.is_survey:
        return Test(CHI_SQUARED, statistic, df, float(chdtrc(df, statistic)))
    cells = _patterns(member, rows, expected, int(patterns))
    counts, squares = (
        np.pad(own, (0, int(patterns) - len(rows))) for own in (rows.frequencies, rows.squares)
    )
    return _single(CHI_SQUARED, score_tests.rao_scott(cells, counts, squares, statistic, df))


def _patterns(member: Distribution, rows: Table, expected: Array, count: int) -> Outcomes:
    """With their scores. The unseen ones come last, and are too rare to bear on the estimate."""
    family, coordinates = member.family, coordinates_of(member.family)
    z = np.clip(coordinates.of(family.pack(member.params)), -FURTHEST, FURTHEST)
    z = np.where(coordinates.linear, coordinates.of(family.pack(member.params)), z)
    points = coordinates.parameters(z + precision.STEP * np.eye(len(z) + 1, len(z), -1))
    logs = np.array([family.logpdf(rows.x, plain(family.unpack(theta))) for theta in points])
    scores = np.pad(logs[1:] - logs[0], ((0, 0), (0, count - len(rows)))).T[None]
    expected = np.pad(expected, (0, count - len(rows)))[None]
    return Outcomes(0 * expected, 0 * expected, np.nan_to_num(scores, posinf=0, neginf=0), expected)
