"""The likelihood ratio of two families, on data that are drawn from the fit of the smaller."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from momentry import progress
from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.many_samples import ObservedSamples, Samples
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.data.samples.simulation import simulated
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.batched import brief_search
from momentry.estimate.batched.batch import Batch, Climbs, batch_of, can_be_lanes
from momentry.estimate.batched.brief_search import QUICK, Race
from momentry.estimate.engine import Data, Estimator, Request
from momentry.estimate.outcome import Estimate
from momentry.estimate.search.partition_starts import on_a_line
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged
from momentry.reading.source import in_memory
from momentry.reading.table import Table

#: The brief search has missed something real if the fits' own statistic is so many times the
#: greatest that it finds in any resample, and it does not find such a one in the data.
_MISSED = 1.5
#: The brief search ends within about this much log-likelihood of a maximum.
TOLERANCE = 0.01


class Ratios(NamedTuple):
    """Twice the log of the ratio, in the data and in each resample, found by the same search."""

    observed: float
    resampled: Array


def _resamples(null: Estimate, count: int, seed: int) -> Iterator[list[Data]]:
    member, like, rows = Distribution(null.family, null.params), null.sample, round(null.n or 0)
    batch, seeds = (
        max(1, 8 * effort.BLOCK_VALUES // (rows * null.family.dim)),
        np.random.default_rng(seed),
    )
    for start in range(0, count, batch):
        progress.note("resample %d of %d", start + 1, count)
        lanes, own = min(batch, count - start), int(seeds.integers(2**62))
        if isinstance(like, Observed):
            yield list(simulated(like, member, lanes, own))
            continue
        drawn = null.family.sample(np.random.default_rng(own), lanes * rows, null.params)
        draws = np.asarray(drawn, float).reshape(lanes, rows, -1)
        yield [in_memory(Table(x)) if x.shape[1] > 1 else Rows.of_table(Table(x)) for x in draws]


def _read_like(fit: Estimate, data: Data) -> Data:
    """With the conditions of the fit's own rows, which are bound to its family."""
    if isinstance(fit.sample, Observed) and isinstance(data, Observed) and data.given:
        return Observed.of(replace(data.given, conditions=fit.sample.conditions))
    return data


def height_alone(fit: Estimate, estimate: Estimator, data: Data) -> float:
    """The greatest log-likelihood in the fit's family; nan if there is no regular maximum."""
    try:
        found = estimate(fit.family, _read_like(fit, data), Request())
    except DataError:
        return np.nan
    return np.nan if found.collapsed or found.log_likelihood is None else found.log_likelihood


def _side_by_side(fit: Estimate, batch: Sequence[Data]) -> tuple[Array, Samples | None]:
    """The positions of the data that the fit's family can have given, and their samples."""
    found = dict[int, Sample]()
    for i, data in enumerate(_read_like(fit, data) for data in batch):
        if isinstance(data, Sample) and data.exact:
            with contextlib.suppress(DataError):
                found[i] = data if data.has_values else data.under(fit.family)
    positions, like = np.array(list(found), dtype=int), fit.sample
    if not found:
        return positions, None
    records = Ragged.of([sample.records for sample in found.values()])
    if isinstance(like, Observed):
        return positions, ObservedSamples.of(records, fit.family, like.conditions, like.truncated)
    return positions, Samples(records=records)


def _refinements(null: Estimate, race: Race, k: int) -> Array | None:
    """Partitions into k classes: those of the smaller fit's ranks, with each in turn divided."""
    member = Distribution(null.family, null.params)
    if not 1 < len(member.components) <= k:
        return None
    x = np.quantile(member.sample(2000, 0), race.levels, method="inverted_cdf")
    classes, found = np.nan_to_num(member.class_probabilities(x).T), []
    if (pieces := k - len(classes) + 1) == 1:
        return np.asarray(classes[None])
    for i, own in enumerate(classes):
        rows = Table(race.scores.values, race.scores.frequencies * (own + 1e-9))
        for split in on_a_line(rows, pieces, QUICK.starts * pieces, np.random.default_rng(0))[1:]:
            found.append(np.vstack([classes[:i], own * split, classes[i + 1 :]]))
    return np.array(found)


def _heights(batch: Batch, null: Estimate) -> Array:
    """Each sample's at a regular maximum: −inf if it has only degenerate ones, nan if none."""
    heights, left = np.full(len(batch), np.nan), np.arange(len(batch))

    def record(found: Climbs) -> None:
        found = found.taking(np.isfinite(found.value))
        np.fmax.at(heights, found.samples, np.where(found.degenerate, -np.inf, found.value))

    if brief_search.has_one_free_component(batch.family):
        record(brief_search.single_climbs(batch, TOLERANCE))
    else:
        race = Race(batch, left, QUICK)
        z, values, _ = race.run(_refinements(null, race, batch.k))
        for choices in np.argsort(-values, axis=1).T:
            record(batch.climbed(z[left, choices[left]], left, TOLERANCE))
            if not len(left := left[~np.isfinite(heights[left])]):
                break
    return batch.log_likelihoods(heights, np.arange(len(batch)))


@np.errstate(all="ignore")
def _ratios(fits: Sequence[Estimate], estimate: Estimator, brief: bool, batch: list[Data]) -> Array:
    """Data that have no regular maximum in the larger family give no ground for it."""
    heights = np.full((2, len(batch)), np.nan)
    for fit, found in zip(fits, heights, strict=True):
        if brief and can_be_lanes(fit.family):
            positions, samples = _side_by_side(fit, batch)
            if samples and (lanes := batch_of(fit.family, samples)):
                found[positions[lanes.positions]] = _heights(lanes, fits[0])
        for i in np.flatnonzero(~np.isfinite(found) if fit is fits[0] else np.isnan(found)):
            found[i] = height_alone(fit, estimate, batch[i])
    return np.asarray(np.nan_to_num(2 * (heights[1] - heights[0]), neginf=0))


def likelihood_ratios(
    fits: Sequence[Estimate], count: int, seed: int, estimate: Estimator
) -> Ratios:
    """For the fits of the smaller family and the larger to the same data.

    Where they can be, the resamples are searched briefly, as lanes. The data then get the same
    search, for a better one would find more in them by chance alone.
    """
    smaller, larger = fits
    statistic = 2 * ((larger.log_likelihood or 0) - (smaller.log_likelihood or 0))
    ratios = partial(_ratios, fits, estimate)

    def resampled(brief: bool) -> Array:
        return np.concatenate([ratios(brief, own) for own in _resamples(smaller, count, seed)])

    found = resampled(True)
    sample = smaller.sample if smaller.family.dim == 1 else None
    if sample is None or not (sample.exact or larger.collapsed):
        return Ratios(0 if larger.collapsed else statistic, found)
    brief = float(ratios(True, [sample.absolute()])[0])
    if larger.collapsed:
        # As in a resample, a degenerate fit gives no ground for the larger family.
        return Ratios(brief, found)
    brief = min(statistic, brief)
    if brief > found.max():
        return Ratios(statistic, found)
    if statistic > max(_MISSED * found.max(), brief + 1):
        return Ratios(statistic, resampled(False))
    return Ratios(brief if statistic - brief > 10 * TOLERANCE else statistic, found)
