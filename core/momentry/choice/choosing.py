"""From data and any named candidates to a `Ranking`."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from momentry.choice import rules
from momentry.choice.candidates import end_of_range, for_labels, require_comparable, suitable
from momentry.choice.contest import MOST_COMPONENTS, Contest, is_explained
from momentry.choice.entries import Entries, Entry, in_order
from momentry.choice.label_columns import levels_from_data
from momentry.choice.traits import (
    is_counts,
    is_mixable,
    measure_of,
)
from momentry.choice.treatments import MOST_LEVELS, Kind, Treatment, beside_counts, treatments
from momentry.data.samples.circumstances import Circumstances
from momentry.errors import DataError
from momentry.estimate.criteria import CRITERIA
from momentry.estimate.engine import Data
from momentry.estimate.search.degeneracy import SMALL_ROWS
from momentry.model.family import Family
from momentry.reading.source import Source
from momentry.report.examination import fit_of
from momentry.report.ranking import LeftOut, Ranking, score

#: Among named candidates on whole numbers, a family of counts goes first if this near the best.
_COUNTS_FAVOURED = 2.0


class SelectionWarning(UserWarning):
    """A candidate was left out of a ranking."""


def among_named(
    families: Sequence[Family], data: Data, sizes: Sequence[int] | None, criterion: str
) -> Ranking:
    """All are fitted as by `fit`, but densities beside counts take the values as rounded."""
    rounded = beside_counts(data) if len(set(map(measure_of, families))) > 1 else None
    require_comparable(families, data, rounded is not None)
    as_given = Entries(Treatment(kind=Kind.COUNTS, data=data), criterion)
    as_rounded = Entries(rounded, criterion) if rounded else as_given
    found = [
        *as_given.add(filter(is_counts, families)),
        *as_rounded.add(family for family in families if not is_counts(family)),
    ]
    failures = as_given.failures | as_rounded.failures
    if not found:
        raise _refusal(failures.values())
    for family, failure in failures.items():
        warnings.warn(f"{family} was left out: {failure}", SelectionWarning, stacklevel=4)
    found = in_order(found, criterion)
    if rounded:
        limit = score(found[0].fit, criterion) + _COUNTS_FAVOURED
        counts = (e for e in found if is_counts(e.family) and not e.fit.collapsed)
        first = next((e for e in counts if score(e.fit, criterion) <= limit), found[0])
        found.sort(key=lambda entry: entry is not first)
    taken_as = f"counts, or for a density as {rounded.described}" if rounded else ""
    return _ranking(found, sizes, criterion, taken_as=taken_as, named=True)


def among_all(
    data: Data, sizes: Sequence[int] | None, how: Circumstances, criterion: str
) -> Ranking:
    """Under the likeliest treatment of the values, unless another has the lead that it needs."""
    if isinstance(data, Source) and data.table is not None:
        data.table.require_finite(data.incomplete)
    chosen: Contest | None = None
    failures: list[DataError] = []
    for treatment in treatments(data):
        winner = chosen.verdict.ranked[0] if chosen else None
        if winner and not _could_lead(treatment, winner):
            continue
        treatment, bases = _with_bases(treatment, how)
        most = MOST_COMPONENTS
        if winner and not winner.fit.collapsed:
            # Against their looks, the values are given only plain families and no more components.
            bases, most = list(filter(is_mixable, bases)), len(winner.fit.family.components)
        # A parameter that the user gives has the data's unit.
        contest = Contest(treatment, bases, sizes, criterion, most, has_unit=bool(how.known))
        contest.run()
        failures += contest.entries.failures.values()
        if (own := contest.verdict.ranked) and (not winner or _leads(own[0], winner, treatment)):
            chosen, left_out = contest, _left_out(contest)
    if chosen is None:
        raise _refusal(failures)
    return _ranking(
        chosen.verdict.ranked,
        sizes or range(1, MOST_COMPONENTS + 1),
        criterion,
        taken_as=chosen.treatment.described,
        left_out=left_out,
        floor=chosen.treatment.floor,
    )


def _could_lead(treatment: Treatment, winner: Entry) -> bool:
    """A clear lead takes something to explain."""
    if winner.fit.collapsed or treatment.lead_needed < rules.CLEAR_LEAD:
        return True
    return treatment.lead_needed < math.inf and not is_explained(winner)


def _leads(entry: Entry, winner: Entry, treatment: Treatment) -> bool:
    if entry.fit.collapsed or winner.fit.collapsed:
        return not entry.fit.collapsed
    return rules.lead_of(entry, winner) > treatment.lead_needed


def _left_out(contest: Contest) -> list[LeftOut]:
    return [
        *(LeftOut(entry.family, why, entry.fit) for entry, why in contest.verdict.aside.items()),
        *(LeftOut(family, why, None) for family, why in contest.spared.items()),
        *(LeftOut(family, rules.UNIT, None) for family in contest.unit_bound),
        *(LeftOut(family, "cannot be fitted", None) for family in contest.entries.failures),
    ]


def _with_bases(treatment: Treatment, how: Circumstances) -> tuple[Treatment, list[Family]]:
    """The treatment, with any labels numbered, and the families that suit it."""
    data = treatment.data
    if treatment.kind is Kind.LABELS:
        families, data = levels_from_data(for_labels(data.dim), data)
        return replace(treatment, data=data), families
    found = suitable(treatment, how)
    if treatment.kind is Kind.COUNTS and _are_levels(treatment):
        found += levels_from_data(for_labels(1), data)[0]
    return treatment, found


def _are_levels(treatment: Treatment) -> bool:
    """Whether counts may as well be the points of a scale: they are few, and none is rare."""
    rows = treatment.seen and treatment.seen.table
    if not (rows and isinstance(treatment.data, Source)):
        return False
    return 2 < len(rows) <= MOST_LEVELS and bool(rows.frequencies.min() >= SMALL_ROWS)


def _refusal(failures: Iterable[DataError]) -> DataError:
    default = DataError("no registered family suits these data; name the candidates")
    return next(iter(failures), default)


def _ranking(
    entries: Sequence[Entry], sizes: Sequence[int] | None, criterion: str, **account: Any
) -> Ranking:
    first, *others = entries
    if others and score(first.fit, criterion) == math.inf > score(first.fit, "aic"):
        raise DataError(
            f"these data give none of the models a finite {CRITERIA[criterion]}, as the rows are "
            "too few or their number is unknown; rank by aic"
        )
    is_cut_short = first.size == end_of_range(sizes)
    winner = fit_of(replace(first.whole, is_winner=True, is_cut_short=is_cut_short))
    return Ranking([winner, *(entry.fit for entry in others)], criterion=criterion, **account)
