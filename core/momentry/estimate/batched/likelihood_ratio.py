"""The likelihood ratio of two families, on data that are drawn from the fit of the smaller."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from momentry import progress
from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.data.samples.simulation import simulated
from momentry.errors import DataError
from momentry.estimate.batched.together import can_climb_together, maxima_together
from momentry.estimate.engine import Data, Estimator, Request
from momentry.estimate.general.problem import Problem
from momentry.estimate.outcome import Estimate
from momentry.model.distribution import Distribution
from momentry.numeric.ndarrays import Array
from momentry.reading.source import in_memory
from momentry.reading.table import Table

#: Resamples are drawn in batches of about so many values.
_BATCH_VALUES = 1 << 19
#: The brief search has missed something real if the fits' own statistic is so many times the
#: greatest that it finds in any resample, and it does not find such a one in the data.
_MISSED = 1.5
#: Two searches whose statistics are this close have found the same maximum.
_SAME = 0.1


class Ratios(NamedTuple):
    """Twice the log of the ratio, in the data and in each resample, found by the same search."""

    observed: float
    resampled: Array


def _resamples(null: Estimate, count: int, seed: int) -> Iterator[list[Data]]:
    member, like, rows = Distribution(null.family, null.params), null.sample, round(null.n or 0)
    batch, seeds = max(1, _BATCH_VALUES // (rows * null.family.dim)), np.random.default_rng(seed)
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


def _alone(fit: Estimate, estimate: Estimator, data: Data) -> float:
    """The greatest log-likelihood in the fit's family; nan if there is no regular maximum."""
    try:
        found = estimate(fit.family, _read_like(fit, data), Request())
    except DataError:
        return np.nan
    return np.nan if found.collapsed or found.log_likelihood is None else found.log_likelihood


def _together(fit: Estimate, problem: Problem, null: Estimate, batch: Sequence[Data]) -> Array:
    samples, found = dict[int, Sample](), np.full(len(batch), np.nan)
    for i, data in enumerate(_read_like(fit, data) for data in batch):
        assert isinstance(data, Sample)
        with contextlib.suppress(DataError):
            samples[i] = data if data.has_values else data.under(fit.family)
    if samples:
        guide = Distribution(null.family, null.params)
        found[list(samples)] = maxima_together(problem, list(samples.values()), guide)
    return found


def _ratios(fits: Sequence[Estimate], estimate: Estimator, brief: bool, batch: list[Data]) -> Array:
    """Data that cannot be fitted, or only by a spike, give no ground for the larger family."""
    heights = []
    for fit in fits:
        found = np.full(len(batch), np.nan)
        if brief and fit.sample and fit.family.dim == 1:
            problem = Problem(fit.family, fit.sample.absolute())
            if can_climb_together(problem):
                found = _together(fit, problem, fits[0], batch)
        for i in np.flatnonzero(~np.isfinite(found) if fit is fits[0] else np.isnan(found)):
            found[i] = _alone(fit, estimate, batch[i])
        heights.append(found)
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
    if larger.collapsed and smaller.sample:
        # As in a resample, a spike gives no ground for the larger family.
        alone = (
            float(ratios(True, [smaller.sample.absolute()])[0]) if smaller.family.dim == 1 else 0
        )
        return Ratios(alone, found)
    if smaller.sample is None or smaller.family.dim > 1 or not smaller.sample.exact:
        return Ratios(statistic, found)
    brief = min(statistic, float(ratios(True, [smaller.sample.absolute()])[0]))
    if brief > found.max():
        return Ratios(statistic, found)
    if statistic > max(_MISSED * found.max(), brief + 1):
        return Ratios(statistic, resampled(False))
    return Ratios(brief if statistic - brief > _SAME else statistic, found)
