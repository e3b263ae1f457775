"""What is done with each block of groups: all together as lanes, and then the rest one by one."""

import math
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from momentry.choice.evidence import as_collapsed, can_spike, spikes_in
from momentry.data.samples.block_samples import listings, samples_of, single
from momentry.data.samples.circumstances import Circumstances
from momentry.data.samples.condensed import CondensedSamples
from momentry.data.samples.conditions import Known, meanings
from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.many_samples import ObservedSamples, Samples
from momentry.data.samples.observations import Observations
from momentry.data.samples.sample import Sample
from momentry.errors import DataError, FamilyError, MomentryError
from momentry.estimate.batched.batch import can_be_lanes
from momentry.estimate.batched.brief_search import has_one_free_component
from momentry.estimate.batched.group_maxima import GroupMaxima, group_maxima
from momentry.estimate.engine import Data, Request
from momentry.estimate.fitter import estimate
from momentry.estimate.inference.covariance import Errors, Uncertainty
from momentry.estimate.outcome import Estimate, Flaws
from momentry.model.density.expectations import means_and_variances
from momentry.model.distribution import plain
from momentry.model.entries import as_numbers, by_name, number_names
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array
from momentry.reading.groups.blocks import Block
from momentry.reading.groups.collection import Groups
from momentry.reading.table import Table
from momentry.report import doubts, statuses
from momentry.report.examination import fit_of
from momentry.report.fits import Question
from momentry.report.outcomes import (
    DESIGN_EFFECT,
    EFFECTIVE_N,
    ERROR,
    ESTIMATE,
    FIGURE,
    MEAN,
    VARIANCE,
    Key,
    Outcomes,
)
from momentry.report.result import Fit

#: A group's whole fit is that of its row in the table if their log-likelihoods are this close.
_SAME_VALUE = 0.01
#: Many groups in a block share the cost of each call to numpy, but where each takes long, small
#: blocks are shared better among the cores (many groups).
_QUICK_LANES, _SLOW_LANES, _ALONE = 7000, 700, 16
#: An error whose traceback stays within these did not come from a plugin.
_OUR_PACKAGES = {"momentry", "momentry_families", "numpy", "scipy", *sys.stdlib_module_names}


@dataclass(frozen=True, eq=False, kw_only=True)
class Job(ABC):
    """Each argument of ``how`` is a number, or one of the block's extra columns."""

    how: Circumstances
    #: Whether a row's two values are the ends of an interval.
    ends: bool
    #: Whether a row that lacks its one value is left out.
    drops: bool

    @property
    @abstractmethod
    def families(self) -> Sequence[Family]:
        """Those that every group is fitted with, as far as they are known beforehand."""

    @abstractmethod
    def fitted(self, data: Data) -> Fit:
        """One group's fit."""

    @abstractmethod
    def together(self, block: Block) -> Outcomes:
        """Groups that stay open there are fitted one by one."""

    @property
    def block_size(self) -> int:
        """The most groups in a block. A family may become lanes once some parameters are known."""
        if self.how.is_survey:
            return _ALONE
        if not (self.families and all(map(can_be_lanes, self.families))):
            return _SLOW_LANES if self.how.known else _ALONE
        quick = (has_one_free_component(f) and not f.derived_formulas for f in self.families)
        return _QUICK_LANES if all(quick) else _SLOW_LANES

    @np.errstate(all="ignore")
    def __call__(self, block: Block) -> Outcomes:
        block = self._complete(block)
        # Lanes know only frequencies, so each group of a survey is fitted alone.
        found = Outcomes(block.labels) if self.how.is_survey else self.together(block)
        found.mark(np.flatnonzero(found.open & (block.sizes == 0)), statuses.EMPTY)
        # A matrix of counts has many columns of zeros, which need only one fit between them.
        constant: dict[bytes, int] = {}
        for group, rows in _tables(block, np.flatnonzero(found.open)):
            values = rows.values[:, : block.width]
            if (
                (len(rows) if self.how.is_survey else rows.count) <= 1
                or rows.has_limits
                or (values != values[0]).any()
            ):
                self._alone(group, rows, block.width, found)
            elif (key := rows.values.tobytes() + rows.frequencies.tobytes()) in constant:
                found.take(np.array([group]), found, np.array([constant[key]]))
            else:
                self._alone(group, rows, block.width, found)
                if found.chosen[group] >= 0:
                    first = {statuses.CONSTANT: statuses.REASONS[statuses.CONSTANT]}
                    found.findings[group] = first | found.findings.get(group, {})
                if statuses.CONSTANT in found.findings[group]:
                    constant[key] = group
        return found

    def _complete(self, block: Block) -> Block:
        return block.complete() if self.drops and block.width == 1 else block

    def _alone(self, group: int, rows: Table, width: int, found: Outcomes) -> None:
        try:
            fit = self.fitted(single(rows, width, self.how, self.ends))
            warnings = [warning for warning in fit.warnings if warning.code != "input"]
            family, numbers = _row(fit)
        except FamilyError:
            raise
        except Exception as error:
            # Whatever one group's values set off, in a plugin too, must not lose the others.
            code = statuses.of_failure(next(iter(self.families), None), rows, width, self.ends)
            other = statuses.REASONS.get(code, f"{type(error).__name__}: {error}")
            reason = str(error) if isinstance(error, MomentryError) else other
            found.findings[group] = {code: reason}
            return
        found.put(group, family, fit.method, numbers)
        found.warn(group, warnings)

    def refit(self, groups: Groups, label: Any, bare: Fit) -> Fit | None:
        """The whole fit of a group, of which the table has the ``bare`` one."""
        block = self._complete(groups.one(label))
        return self._whole(block.listed(np.arange(1)).table, block.width, bare)

    def answers(self, question: Question, block: Block) -> dict[Any, Any]:
        """By label, the answer from the whole fit of each group that has one."""
        block, found = self._complete(block), {}
        for group, rows in _tables(block, np.flatnonzero(block.sizes)):
            bare = question.bare(label := block.labels[group])
            if bare and (fit := self._whole(rows, block.width, bare)):
                found[label] = question.ask(fit)
        return found

    def _whole(self, rows: Table, width: int, bare: Fit) -> Fit | None:
        try:
            data = single(rows, width, self.how, self.ends)
            fit = self.fitted(data)
            if not _agree(fit, bare):
                fit = fit_of(estimate(bare.family, data, Request(start=bare.params)))
        except (DataError, ArithmeticError, np.linalg.LinAlgError):
            return None
        return fit if _agree(fit, bare) else None


def _row(fit: Fit) -> tuple[Family, dict[Key, Any]]:
    """The family with any parameters that the rows gave, and the fit's entries in the table."""
    family, known = fit.family, dict[str, Any]()
    conditions = fit.summary.conditions if isinstance(fit.summary, Observations) else ()
    for condition in conditions:
        if isinstance(condition, Known) and condition.free:
            family, known = condition.free, _known(condition, condition.typical)
    errors = as_numbers(fit.family, fit.stderr)
    height = math.nan if fit.log_likelihood is None else fit.log_likelihood
    numbers = _numbers(family, fit.family, fit.params, errors, known, height, fit.n, fit.df)
    if fit.design:
        numbers |= {DESIGN_EFFECT: fit.design_effect, EFFECTIVE_N: fit.effective_n}
    return family, numbers


def _agree(a: Fit, b: Fit) -> bool:
    return abs((a.log_likelihood or 0) - (b.log_likelihood or 0)) < _SAME_VALUE


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitting(Job):
    family: Family
    #: Whether the fit is tested as strictly as the winner of a ranking is, for spikes too.
    as_winner: bool = False

    @property
    def families(self) -> Sequence[Family]:
        return [self.family]

    def fitted(self, data: Data) -> Fit:
        found = estimate(self.family, data, Request())
        return self._judged(
            as_collapsed(found, spikes_in(found, data)) if self.as_winner else found
        )

    def _judged(self, found: Estimate) -> Fit:
        return fit_of(replace(found, is_winner=self.as_winner))

    def together(self, block: Block) -> Outcomes:
        if block.width != 1 + self.ends or self.family.dim > 1:
            return Outcomes(block.labels)
        return self._in_lanes(block, has_one_free_component(self.family))

    def _in_lanes(self, block: Block, condense: bool) -> Outcomes:
        found, inexact = Outcomes(block.labels), list[int]()
        for groups, fitted, samples in samples_of(
            block, self.family, self.how, self.ends, condense
        ):
            if not can_be_lanes(fitted):
                break
            for own in self._maxima(fitted, samples):
                placed, taken = replace(own, groups=groups[own.groups]), samples.taking(own.groups)
                self._record(fitted, taken, placed, found)
                self._test_suspects(block, placed, found)
                if isinstance(taken, CondensedSamples) and len(fitted.components) > 1:
                    inexact += placed.groups[taken.inexact(fitted, own.theta)].tolist()
        for group in inexact:
            found.reopen(group)
        for groups, listed in listings(block, np.array(inexact, dtype=np.intp)):
            found.take(groups, self._in_lanes(listed, condense=False), np.arange(len(groups)))
        return found

    def _maxima(self, family: Family, samples: Samples) -> list[GroupMaxima]:
        """Where one group's values make a plugin fail, halving finds it, and it is left open."""
        poor = doubts.POOR_WINNER if self.as_winner else doubts.POOR_FIT
        try:
            return list(filter(None, [group_maxima(family, samples, poor)]))
        except Exception as error:
            if _is_our_fault(error):
                raise
            halves = np.array_split(np.arange(len(samples)), 2) if len(samples) > 1 else []
        return [
            replace(own, groups=half[own.groups])
            for half in halves
            for own in self._maxima(family, samples.taking(half))
        ]

    def _record(self, family: Family, samples: Samples, own: GroupMaxima, found: Outcomes) -> None:
        groups, values, known = own.groups, family.unpack(own.theta), _medians(samples)
        figures = own.log_likelihood, samples.counts, family.size
        numbers = _numbers(self.family, family, values, own.errors, known, *figures)
        found.put(groups, self.family, "likelihood", numbers)
        found.mark(groups[samples.fractional], "fractional_weights")
        for i in own.flaws:
            one = _estimate(family, own, i, samples.kind, float(samples.counts[i]))
            found.warn(int(groups[i]), doubts.about_estimate(one, profiled=True))
        found.mark(groups[own.suspicions.dominant_rows], "dominant_rows")
        found.mark(groups[own.suspicions.outlier], "outlier")
        sentence = statuses.POOR_WINNER if self.as_winner else ""
        found.mark(groups[own.suspicions.poor_fit], "poor_fit", sentence)

    def _test_suspects(self, block: Block, own: GroupMaxima, found: Outcomes) -> None:
        """By the tests that a single fit would make. A group with a spike is left open."""
        untested = own.suspicions.untested
        suspects = np.flatnonzero(untested | (self.as_winner and can_spike(self.family)))
        for i, (group, rows) in zip(
            suspects.tolist(), _tables(block, own.groups[suspects]), strict=True
        ):
            try:
                given = single(rows, block.width, self.how, self.ends)
                data: Sample = given if isinstance(given, Sample) else Rows.of_table(rows)
                family, data = data.pinned(self.family)
                one = _estimate(family, own, i, data.under(family), rows.count)
                if self.as_winner and spikes_in(one, data):
                    found.reopen(group)
                elif untested[i]:
                    found.warn(
                        group, (w for w in self._judged(one).warnings if w.code == "poor_fit")
                    )
            except Exception as error:
                if _is_our_fault(error):
                    raise
                found.reopen(group)


def _is_our_fault(error: Exception) -> bool:
    """Whether the error is no refusal, and did not come from inside a user's or a plugin's code."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    packages = {frame.f_globals.get("__name__", "momentry").partition(".")[0] for frame in frames}
    return not isinstance(error, MomentryError) and packages <= _OUR_PACKAGES


def _estimate(family: Family, own: GroupMaxima, i: int, sample: Sample, n: float) -> Estimate:
    return Estimate(
        family=family,
        params=plain(family.unpack(own.theta[i])),
        stderr=Uncertainty(Errors(by_name(family, own.errors[i]))),
        method="likelihood",
        df=family.size,
        log_likelihood=float(own.log_likelihood[i]),
        n=n,
        sample=sample,
        flaws=own.flaws.get(i, Flaws()),
    )


def _tables(block: Block, groups: Array) -> Iterator[tuple[int, Table]]:
    for own, listed in listings(block, groups):
        yield from ((group, listed.group(i)) for i, group in enumerate(own.tolist()))


def _known(condition: Known, medians: Sequence[Any]) -> dict[str, Any]:
    assert condition.free
    return {name: medians[j] for name, j in meanings(condition.free, condition.names).items()}


def _medians(samples: Samples) -> dict[str, Any]:
    """Of the parameters that the rows give, in each group. Their columns follow the two ends."""
    conditions = samples.conditions if isinstance(samples, ObservedSamples) else ()
    if not conditions or not isinstance(first := conditions[0], Known):
        return {}
    columns = samples.records.values.T[2 : 2 + first.width]
    return _known(first, list(map(samples.records.medians, columns)))


def _numbers(
    family: Family,
    fitted: Family,
    values: Values,
    errors: Array,
    known: Values,
    log_likelihood: Any,
    n: Any,
    df: int,
) -> dict[Key, Any]:
    """The table's entries, for one group or along a first axis.

    ``fitted`` is the family without the ``known`` parameters. ``errors`` are of its numbers.
    """
    values = {**values, **known}
    estimates = as_numbers(family, values).T
    found = dict(zip(((ESTIMATE, name) for name in number_names(family)), estimates, strict=True))
    found |= {(ERROR, name): 0.0 for name in known}
    found |= dict(zip(((ERROR, name) for name in number_names(fitted)), errors.T, strict=True))
    for kind, moments in zip((MEAN, VARIANCE), means_and_variances(family, values), strict=True):
        found |= {(kind, str(axis + 1)): own for axis, own in enumerate(moments.T)}
    return found | {
        (FIGURE, "log_likelihood"): log_likelihood,
        (FIGURE, "n"): n,
        (FIGURE, "df"): df,
    }
