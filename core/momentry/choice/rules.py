"""Which of the default candidates may be ranked.

A criterion assumes a regular model. An end of the support gains likelihood with no curvature, and a
further component can be put wherever chance has left a bump. So the models come in tiers, and each
needs a clear lead over the best of those before it.
"""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np

from momentry.choice.entries import Entry, in_order
from momentry.choice.traits import flexibility, has_edge, has_fixed_end, is_counts, is_density
from momentry.choice.treatments import Treatment
from momentry.data.samples.grids import exact_values
from momentry.data.samples.observations import Observations
from momentry.estimate.criteria import penalty
from momentry.estimate.general.corners import has_moving_support
from momentry.identifiability.structure import kinds_of
from momentry.model.family import Family
from momentry.report.ranking import score

#: The lead in BIC that is clear: what Kass and Raftery call strong evidence.
CLEAR_LEAD = 6.0
#: That for a further class in several columns, which already pays for more parameters.
_LEAD_IN_COLUMNS = 2.0
#: That for an end at the sample's extreme: of a density, and of counts (what `select` chooses).
_LEAD_OF_END, _LEAD_OF_LAST_COUNT = 9.0, 4.0
#: More mass than this on impossible values rules a model out.
_REAL_MASS = 0.01
#: A fixed end makes a difference if the best model without it has this much mass beyond.
_BEYOND = 1e-5
#: A model that gains no more log-likelihood than this over a simpler one is that one.
_NO_GAIN = 0.01
#: A gain in log-likelihood that chance gives one more parameter in under 5% of samples.
_CLEAR_GAIN = 2.0
#: A density has a spike if this much mass lies within this share of the way to the next value.
_HEAPED_MASS, _NARROW = 0.02, 1e-3
#: Fewer rows tell a shape only to within a quarter or so, and cannot confirm one that is assumed.
_ROWS_FOR_SHAPE = 50

NEGATIVE, FALSE_END, FIXED_SHAPE = "mass below 0", "a doubtful end", "too few rows to fix a shape"
NEEDLESS, TIES = "no sign of a further shape", "rests on ties"
UNIT, UNEARNED, REDUCES = "tied to a unit", "too little evidence", "reduces to a simpler model"


class Verdict(NamedTuple):
    """The entries that are ``ranked``, best first, and why each other one is set ``aside``."""

    ranked: list[Entry]
    aside: dict[Entry, str]


def lead_of(entry: Entry, other: Entry) -> float:
    """How far it is ahead in BIC; for a survey, on the scale of a plain sample."""
    return (score(other.fit, "bic") - score(entry.fit, "bic")) / (other.fit.design_effect or 1)


def _cautious(entry: Entry, criterion: str) -> float:
    """With AICc's further penalty on the number of values, as a few are easily overfitted."""
    fit = entry.fit
    values = (fit.effective_n or 0) * fit.family.dim
    further = penalty("aicc", fit.df, values) - penalty("aic", fit.df, values)
    return score(fit, criterion) + float(further) * (fit.design_effect or 1)


def _is_earned(mixture: Entry, smaller: Iterable[Entry], criterion: str, lead: float) -> bool:
    """Whether it has that lead over each of the smaller models."""
    own = _cautious(mixture, criterion)
    return all(
        own + lead * (other.fit.design_effect or 1) < _cautious(other, criterion)
        for other in smaller
    )


def _ends_at_extreme(entry: Entry, treatment: Treatment) -> bool:
    """Whether an end that the parameters move lies no further out than the last row or cell.

    That of counts is always taken to, as it is never much further out than the rows require.
    """
    family, seen = entry.family, treatment.seen
    if seen is None or not has_moving_support(family):
        return False
    if is_counts(family):
        return True
    ends = np.array(family.ends(entry.own.params), dtype=float)
    inner = np.array([seen.high.min(), seen.low.max()])
    outer = np.array([seen.low.min(), seen.high.max()])
    reach = np.abs(np.where(np.isfinite(outer), outer, inner) - inner) + 1e-6 * np.abs(inner)
    reach += (treatment.step or 0) * treatment.is_rounded
    return bool((((ends - inner) * [-1, 1] <= reach) & (ends != family.support[0].ends)).any())


class _Tier(NamedTuple):
    """Tiers are judged in the order of these fields."""

    #: It has a probability for each value, and so can be any distribution.
    is_saturated: bool
    ends_at_extreme: bool
    size: int
    has_fixed_end: bool


def _tier(entry: Entry, treatment: Treatment) -> _Tier:
    family = entry.family
    return _Tier(
        family.takes_labels, _ends_at_extreme(entry, treatment), entry.size, has_fixed_end(family)
    )


def _reduces(entry: Entry, ranked: Iterable[Entry]) -> bool:
    """Whether it is a simpler model again: at a limit, or with a component that adds nothing."""
    simpler = [e for e in ranked if e.fit.df < entry.fit.df and not e.fit.collapsed]
    if entry.own.flaws.limits and any(abs(e.height - entry.height) < _NO_GAIN for e in simpler):
        return True
    kinds = set(kinds_of(entry.family))
    nested = (e for e in simpler if e.size < entry.size and set(kinds_of(e.family)) <= kinds)
    return any(e.height > entry.height - _NO_GAIN for e in nested)


def _needs_its_end(family: Family, best: Entry, seen: Observations) -> bool:
    """Whether the rows come halfway to a fixed end, and the best model without one passes it."""
    low, high = family.support[0].ends
    sides = (low, seen.high.min(), best.member.cdf), (high, seen.low.max(), best.member.sf)
    return any(
        0 < abs(end) < np.inf and abs(end - extreme) <= abs(extreme) and tail(end) > _BEYOND
        for end, extreme, tail in sides
    )


def _needless_fixed_ends(tiers: Mapping[Entry, _Tier]) -> dict[Entry, str]:
    """Ends that the rows have shown serve in any unit, so a fixed end must do clearly better."""
    shown = [entry for entry, tier in tiers.items() if tier.ends_at_extreme]
    fixed = (entry for entry, tier in tiers.items() if tier.has_fixed_end)
    return {e: UNIT for e in fixed if any(lead_of(e, other) < CLEAR_LEAD for other in shown)}


def _imitated_edges(ranked: list[Entry]) -> dict[Entry, str]:
    """A further shape with a moving end can imitate an edge, so it must clearly lead any ranked."""
    edges = [entry for entry in ranked if has_edge(entry.family) and not flexibility(entry.family)]
    shapes = (e for e in ranked if flexibility(e.family) and has_moving_support(e.family))
    return {e: FALSE_END for e in shapes if any(lead_of(e, edge) < CLEAR_LEAD for edge in edges)}


def _assumed_shapes(entries: list[Entry]) -> dict[Entry, str]:
    """The densities with one parameter that fit no better than some freer model."""
    rigid = [entry for entry in entries if entry.own.df == 1 and is_density(entry.family)]
    freer = (entry.height for entry in entries if not (entry in rigid or entry.fit.collapsed))
    top = max(freer, default=-np.inf)
    return {entry: FIXED_SHAPE for entry in rigid if top > entry.height - _NO_GAIN}


def _closed_rows(seen: Observations) -> float:
    return float(seen.table.respondents @ np.isfinite(seen.high - seen.low))


def _gains_from_ties(entry: Entry, seen: Observations) -> bool:
    """Whether a density has no fewer parameters than distinct rows, or a spike on one value."""
    if len(seen.table) <= entry.own.df:
        return True
    exact = exact_values(seen)
    if len(exact) < 2 or exact.respondents.max() <= 1 or "cdf" not in entry.family.offers:
        return False
    at = exact.x[exact.respondents.argmax()]
    reach = _NARROW * np.abs(exact.x[exact.x != at] - at).min()
    return bool(entry.member.cdf(at + reach) - entry.member.cdf(at - reach) > _HEAPED_MASS)


def _unseen_last_counts(entries: list[Entry], seen: Observations) -> dict[Entry, str]:
    """The counts whose last value no row reaches, if ending at the largest row fits better.

    Such a last value only stands in for a spread that the family lacks.
    """
    counts = (e for e in entries if is_counts(e.family) and not e.fit.collapsed)
    lasts = {e: e.family.ends(e.own.params)[1] for e in counts if has_moving_support(e.family)}
    reached = [entry for entry, last in lasts.items() if last == seen.high.max()]
    return {
        entry: FALSE_END
        for entry, last in lasts.items()
        for other in reached
        if last > seen.high.max() and 0 < lead_of(entry, other) < CLEAR_LEAD
        if other.height - entry.height > _CLEAR_GAIN * (other.fit.design_effect or 1)
    }


def _rivals(entry: Entry, earlier: list[Entry], aside: Mapping[Entry, str]) -> list[Entry]:
    """The regular fits of ``earlier`` tiers against which an entry's end is judged.

    One with mass below 0 may not win, but it shows if a lead comes from a heavy tail and not from
    the end. A further shape can imitate an edge, and so is no evidence against one.
    """
    if not has_edge(entry.family):
        return earlier
    negative = (e for e, why in aside.items() if why == NEGATIVE and not e.fit.collapsed)
    return [e for e in (*earlier, *negative) if not flexibility(e.family)] if earlier else []


def _objection(entry: Entry, tier: _Tier, rivals: list[Entry], treatment: Treatment) -> str | None:
    """Why it may not be ranked."""
    assert treatment.seen
    family = entry.family
    is_free = family.support[0].ends[0] < treatment.floor and "cdf" in family.offers
    if is_free and entry.member.cdf(treatment.floor) > _REAL_MASS:
        return NEGATIVE
    if (has_edge(family) or flexibility(family)) and _gains_from_ties(entry, treatment.seen):
        return TIES
    unit_free = (other for other in rivals if not has_fixed_end(other.family))
    if (best := min(unit_free, key=lambda e: score(e.fit, "bic"), default=None)) is None:
        return None
    lead = lead_of(entry, best)
    if tier.is_saturated or tier.ends_at_extreme:
        needed = _LEAD_OF_LAST_COUNT if is_counts(family) else _LEAD_OF_END
        return FALSE_END if lead < needed else None
    if tier.has_fixed_end and lead < CLEAR_LEAD:
        return None if _needs_its_end(family, best, treatment.seen) else UNIT
    return None


def _by_size(entries: list[Entry], criterion: str) -> Verdict:
    """For several columns, where the criterion alone ranks all that are behind the winner."""
    earned: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: entry.size):
        smaller = (other for other in earned if other.size < entry.size)
        if not entry.fit.collapsed and _is_earned(entry, smaller, criterion, _LEAD_IN_COLUMNS):
            earned.append(entry)
    order = in_order(entries, criterion)
    first = next((i for i, entry in enumerate(order) if entry in earned), 0)
    return Verdict(order[first:], dict.fromkeys(order[:first], UNEARNED))


def judged(entries: Iterable[Entry], treatment: Treatment, criterion: str, grown: bool) -> Verdict:
    """Sizes that were not ``grown`` are the user's, and the criterion alone compares them."""
    entries = list(entries)
    if treatment.seen is None:
        return _by_size(entries, criterion) if grown else Verdict(in_order(entries, criterion), {})
    tiers = {entry: _tier(entry, treatment) for entry in entries}
    ranked: list[Entry] = []
    aside: dict[Entry, str] = {}
    for tier, own in groupby(sorted(entries, key=tiers.__getitem__), tiers.__getitem__):
        earlier = [entry for entry in ranked if not entry.fit.collapsed]
        smaller = [entry for entry in earlier if grown and entry.size < tier.size]
        for entry in sorted(own, key=lambda entry: entry.fit.df):
            if reason := _objection(entry, tier, _rivals(entry, earlier, aside), treatment):
                aside[entry] = reason
            elif (grown or entry.size == 1) and _reduces(entry, ranked):
                aside[entry] = REDUCES
            elif entry.fit.collapsed or _is_earned(entry, smaller, "bic", CLEAR_LEAD):
                ranked.append(entry)
            else:
                aside[entry] = UNEARNED
    aside |= _needless_fixed_ends({entry: tiers[entry] for entry in ranked})
    aside |= _imitated_edges(ranked)
    aside |= _unseen_last_counts(ranked, treatment.seen)
    if _closed_rows(treatment.seen) < _ROWS_FOR_SHAPE:
        aside |= _assumed_shapes([entry for entry in ranked if entry not in aside])
    if not (ranked := [entry for entry in ranked if entry not in aside]):
        return Verdict(in_order(entries, criterion), {})
    return Verdict(in_order(ranked, criterion), aside)
