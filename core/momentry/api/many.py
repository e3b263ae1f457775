"""A fit, or a choice of family, for each of many groups."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from momentry import limits, progress
from momentry.api.families import family as find_family
from momentry.api.group_jobs import Fitting, Job
from momentry.choice.entries import is_nested
from momentry.data.samples.circumstances import Circumstances
from momentry.data.samples.grouping import Grouped, grouped
from momentry.errors import DataError, FamilyError
from momentry.estimate.effort import NEGLIGIBLE
from momentry.estimate.engine import Data
from momentry.estimate.fitter import columns_expected
from momentry.model.family import Family
from momentry.model.labels import Levels
from momentry.reading.groups.blocks import Block
from momentry.reading.groups.collection import Groups
from momentry.report.doubts import idle_truncation_note
from momentry.report.fits import Fits, Question
from momentry.report.group_tables import label_columns
from momentry.report.outcomes import FIGURE, Outcomes
from momentry.report.result import Fit

#: A question that takes each group's whole fit goes to blocks of so many groups.
_ASKED_TOGETHER = 16


def fit_many(
    family: str | Family,
    data: Any,
    *,
    by: Any = None,
    columns: str | Sequence[str] = (),
    weights: Any = None,
    sampling_weights: Any = None,
    event: Any = None,
    truncated: tuple[Any, Any] | None = None,
    exposure: Any = None,
    errors: Any = None,
    known: Mapping[str, Any] | None = None,
    rounded: Any = None,
    missing: str | None = None,
    separator: str | None = None,
    skip: int | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    workers: int | None = None,
) -> Fits:
    """Fit one family to each column of a matrix, or to each group of a table's rows.

    A group that cannot be fitted gets a status and a reason, and stops no other.

    Parameters
    ----------
    family
        A family, or its specification.
    data
        An array, a scipy sparse matrix, a frame, a Dask array or frame, files or `censored` values.
    by
        The column or columns that label the groups, or one or more arrays with a label for each
        row. Without it, each column of the data is a group.
    columns
        The columns of a frame or a file that hold the values.
    weights, sampling_weights, event, truncated, exposure, errors, known, rounded, missing
        As for `fit`, with one value for each row. Without ``by``, all but the weights may also be
        matrices of the data's shape.
    separator, skip, header, decimal, encoding, sheet
        For files, as for `fit`.
    workers
        The most processes to use on this machine; by default, one for each core.

    Returns
    -------
    Fits
        The estimates, their errors and each group's status, as arrays.

    Examples
    --------
    >>> fits = fit_many("poisson", [1, 3, 10, 14, -1], by=["a", "a", "b", "b", "c"])
    >>> fits.params["rate"].round(6).tolist(), fits.status.tolist()
    ([2.0, 12.0, nan], ['ok', 'ok', 'outside_support'])
    """
    how = Circumstances(
        event=event,
        truncated=truncated,
        exposure=exposure,
        errors=errors,
        known=known,
        rounded=rounded,
        sampling_weights=sampling_weights,
        missing=missing,
        separator=separator,
        skip=skip,
        header=header,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
    )
    chosen = how.family(find_family(family))
    opened = partial(grouped, data, by, weights, columns, columns_expected(chosen), how)
    return fit_groups(chosen, opened, workers)


def fit_groups(family: Family, opened: Callable[[], Grouped], workers: int | None) -> Fits:
    """`fit_many`, for a family without the parameters that are known, and data yet to be read."""
    require_numbers([family])
    return _run(partial(Fitting, family=family), opened, workers)


def select_groups(
    winner: Callable[[Circumstances, Data], Fit],
    alike: Sequence[Family],
    largest: int | None,
    opened: Callable[[], Grouped],
    workers: int | None,
) -> Fits:
    """The ``winner`` in each group. Any ``alike`` are candidates of which it has the least BIC.

    ``largest`` is the end of a range of sizes, if one was given.
    """
    return _run(partial(_Selecting, winner=winner, alike=alike, largest=largest), opened, workers)


def require_numbers(families: Sequence[Family]) -> None:
    for family in families:
        if any(s.levels and (s.levels == Levels() or s.levels.has_text) for s in family.support):
            raise FamilyError(
                f"{family} takes its labels from the data or as text, and groups are fitted to "
                "numbers; number the labels from 0, and give levels="
            )


def _run(job_for: Callable[..., Job], opened: Callable[[], Grouped], workers: int | None) -> Fits:
    if workers is not None:
        limits.whole_number("workers", workers, 1, limits.WORKERS, DataError)
    with progress.watched():
        progress.note("reading the groups")
        data = opened()
        groups, job = data.groups, job_for(how=data.how, ends=data.ends, drops=data.drops)
        found = Outcomes.joined(groups.map(job, job.block_size, workers), ordered=bool(groups.by))
    ranked = isinstance(job, _Selecting)
    notes = (*dict.fromkeys(groups.notes), *_look_alikes(found.labels, groups.by))
    notes += tuple(_idle_truncation(job.how, [family for family, _ in found.models]))
    refit, ask_all = partial(job.refit, groups), partial(_ask_all, job, groups, workers)
    return Fits(found, groups.by, notes, ranked, groups.columns, refit, ask_all)


def _ask_all(job: Job, groups: Groups, workers: int | None, question: Question) -> dict[Any, Any]:
    with progress.watched():
        parts = groups.map(partial(job.answers, question), _ASKED_TOGETHER, workers)
    return {label: answer for part in parts for label, answer in part.items()}


def _idle_truncation(how: Circumstances, families: Sequence[Family]) -> Iterator[str]:
    """A note, if one window for all rows leaves nothing out."""
    if how.truncated is None or how.errors is not None or not families:
        return
    if any(isinstance(end, str) for end in how.truncated):
        return
    first, last = (
        open_end if end is None else end
        for end, open_end in zip(how.truncated, (-np.inf, np.inf), strict=True)
    )
    ends = np.array([family.support[0].ends for family in families])
    if first <= ends.min() and last >= ends.max():
        yield idle_truncation_note(families[0])


def _look_alikes(labels: Sequence[Any], by: Sequence[str]) -> Iterator[str]:
    """A note for each column of labels in which a slip of the pen may have split a group."""
    for name, cells in label_columns(labels, by) if by else ():
        if pair := Levels(tuple(cell for cell in cells if isinstance(cell, str))).look_alikes():
            yield (
                f"In {name!r}, {pair[0]!r} and {pair[1]!r} were taken as different groups. If they "
                "mean the same, spell them alike."
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class _Selecting(Job):
    winner: Callable[[Circumstances, Data], Fit]
    alike: Sequence[Family]
    largest: int | None

    @property
    def families(self) -> Sequence[Family]:
        return self.alike

    def fitted(self, data: Data) -> Fit:
        return self.winner(self.how, data)

    def together(self, block: Block) -> Outcomes:
        """Where the candidates are the same in every group, each is fitted to all in turn."""
        found = Outcomes(block.labels)
        if not self.alike or block.width != 1 + self.ends:
            return found
        job = partial(Fitting, how=self.how, ends=self.ends, drops=False, as_winner=True)
        tables = [job(family=family)(block) for family in self.families]
        winners = np.argmin(list(map(_scores, tables)), axis=0)
        winners[self._out_of_order(tables)] = -1
        for i, table in enumerate(tables):
            found.take(own := np.flatnonzero(winners == i), table, own)
            if len(self.families[i].components) == self.largest:
                found.mark(own[table.chosen[own] >= 0], "largest_k")
        return found

    def _out_of_order(self, tables: Sequence[Outcomes]) -> Any:
        """Marks the groups with a fit below one that is nested in it, which a ranking mends."""
        heights = [table.column(FIGURE, "log_likelihood") for table in tables]
        found = np.zeros(len(tables[0]), dtype=bool)
        for (inner, high), (outer, low) in permutations(
            zip(self.families, heights, strict=True), 2
        ):
            if is_nested(inner, outer):
                found |= low <= high - NEGLIGIBLE
        return found


def _scores(table: Outcomes) -> Any:
    """The BIC, with collapsed fits after all others, and failures last."""
    scores = np.nan_to_num(table.bic, nan=np.inf, posinf=np.inf)
    collapsed = [group for group, own in table.findings.items() if "collapsed_component" in own]
    scores[collapsed] = np.finfo(float).max
    return scores
