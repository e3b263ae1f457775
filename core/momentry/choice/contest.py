"""The search among the default candidates: single families, then as many components as pay."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

from momentry.choice import rules
from momentry.choice.candidates import built_from, with_low_end
from momentry.choice.entries import Entries, Entry, in_order
from momentry.choice.evidence import has_outlying_rows, rows_beyond, shortfall_at_low_end
from momentry.choice.rules import Verdict
from momentry.choice.traits import (
    flexibility,
    has_fixed_end,
    is_density,
    is_elliptical,
    is_mixable,
    is_regular,
    is_symmetric,
    is_unit_free,
    measure_of,
    rests_on_end,
)
from momentry.choice.treatments import Treatment
from momentry.data.samples.sample import Sample
from momentry.estimate.elliptical.layout import layout_for
from momentry.identifiability.structure import kinds_of
from momentry.model.family import Family
from momentry.model.moments.symmetry import widening

#: Unasked, no mixture has more components.
MOST_COMPONENTS = 30
#: A fit leaves something `unexplained` past this. It is about half of the least gain that earns a
#: component (what `select` chooses).
_UNEXPLAINED = 8.0
#: Families with a further shape are tried past this, which a true simple one seldom passes.
_MISSHAPEN = 2 * _UNEXPLAINED
#: Rows end abruptly if the best smooth fit expects so many more beyond them.
_BEYOND = 2.0
#: Low values are lacking past this deviance, which is that of three rows expected and none seen.
_SHORTFALL = 6.0
#: With this much mass above twice their median, positive values rule out a symmetric family.
_MIRRORED = 0.04
#: A search goes so many sizes past the best one; and across a plateau, so many.
_PATIENCE, _PLATEAU = 2, 8
#: The mixtures of so many of the best families go on to the next size, beside the elliptical ones.
_LEADERS = 2


class Contest:
    """Among the ``bases`` and what is built of them. Without ``sizes``, k grows to ``most``.

    Unless the request ``has_unit`` already, no family is tried whose fit would depend on the unit.
    """

    def __init__(
        self,
        treatment: Treatment,
        bases: Sequence[Family],
        sizes: Sequence[int] | None,
        criterion: str,
        most: int,
        has_unit: bool,
    ) -> None:
        self.treatment, self.entries = treatment, Entries(treatment, criterion)
        self._bases, self._grows, self._sizes = bases, sizes is None, sizes or range(1, most + 1)
        #: The families that were not fitted, each with the reason why it could not be ranked.
        self.spared: dict[Family, str] = {}
        self.unit_bound: list[Family] = []
        self._has_unit, self.verdict = has_unit, Verdict([], {})

    def _add(self, families: Iterable[Family]) -> list[Entry]:
        """Fit them, judge all fits again, and return theirs from the best down."""
        entries = self.entries
        found = entries.add(families)
        self.verdict = rules.judged(
            entries.found.values(), self.treatment, entries.criterion, self._grows
        )
        return in_order(found, entries.criterion)

    def run(self) -> None:
        heavy = [base for base in self._bases if layout_for(base) and not base.has_moments]
        bases = [base for base in self._bases if base not in heavy]
        for base in (swept := list(filter(layout_for, bases))):
            self.entries.add_together(partial(self._structures, base), self._sizes, self._grows)
        if self._grows and heavy:
            self._fit_heavy_tails(heavy)
        # Where no model of a sweep suits the rows, one that is fitted alone gives the reason.
        bases = [base for base in bases if base not in swept or not self.entries.found]
        simple = self._in_any_unit([base for base in bases if not flexibility(base)])
        bases = [base for base in bases if base in simple or flexibility(base)]
        singles = bases if 1 in self._sizes else []
        self._fit_singles([base for base in singles if not flexibility(base)])
        best = self._best_in_any_unit()
        misshapen = not best or best.fit.collapsed or best.unexplained > _MISSHAPEN
        self._add_if(misshapen, [base for base in singles if flexibility(base) == 1])
        single = self._best_in_any_unit()
        self._fit_mixtures([base for base in bases if self._is_mixed(base) and base not in swept])
        # Those with two further shapes are slow, and stand a chance only where the first has paid.
        hopeful = not single or (
            single.family.size > 2
            and not is_explained(single)
            and rules.lead_of(self.verdict.ranked[0], single) < _MISSHAPEN + single.unexplained / 2
        )
        self._add_if(hopeful, [base for base in singles if flexibility(base) > 1])
        if self._grows and self._lacks_low_values():
            self._add_if_leading(with_low_end(list(filter(is_mixable, simple))))

    def _fit_heavy_tails(self, bases: Sequence[Family]) -> None:
        """They double the time, so the rows must call for them; and they need no more classes."""
        self._add([])
        best = next(iter(self.verdict.ranked), None)
        if not (best and has_outlying_rows(best.member, self.treatment.data)):
            self.spared |= dict.fromkeys(bases, rules.NEEDLESS)
            return
        for base in bases:
            self.entries.add_together(
                partial(self._structures, base), range(1, best.size + 1), True
            )

    def _lacks_low_values(self) -> bool:
        """Whether the best smooth family expects them, and no other model settles the matter."""
        treatment, ranked = self.treatment, self.verdict.ranked
        if not (seen := treatment.seen) or seen.conditions or seen.truncated or treatment.atoms:
            return False
        singles = (e for e in ranked if e.size == 1 and "cdf" in e.family.offers)
        plain = (e for e in singles if is_regular(e.family) and not flexibility(e.family))
        if not (smooth := next(plain, None)):
            return False
        winner = ranked[0]
        if is_density(winner.family):
            is_near = rules.lead_of(winner, smooth) < _MISSHAPEN + smooth.unexplained / 2
            if not (is_near if winner.size > 1 else not is_explained(winner)):
                return False
        elif not winner.family.takes_labels and "cdf" in winner.family.offers:
            smooth = winner
        return shortfall_at_low_end(smooth.member, smooth.rows) > _SHORTFALL

    def _add_if_leading(self, families: Sequence[Family]) -> None:
        """Forms that were suggested by the rows themselves need a clear lead."""
        winner = self.verdict.ranked[0]
        for entry in self.entries.add(families):
            if rules.lead_of(entry, winner) < rules.CLEAR_LEAD:
                del self.entries.found[entry.family]
                self.spared[entry.family] = rules.UNEARNED
        self._add([])

    def _in_any_unit(self, families: Sequence[Family]) -> list[Family]:
        """Those that are not `unit_bound`. That takes long to find, so ask only before a fit."""
        lines = (f for f in families if f.dim == 1 and is_density(f) and not self._has_unit)
        self.unit_bound += [f for f in lines if not (has_fixed_end(f) or is_unit_free(f))]
        return [family for family in families if family not in self.unit_bound]

    def _add_if(self, is_called_for: bool, families: Sequence[Family]) -> None:
        if is_called_for and families:
            self._add(self._in_any_unit(families))
        else:
            self.spared |= dict.fromkeys(families, rules.NEEDLESS)

    def _offered(self, bases: Sequence[Family], size: int) -> list[Family]:
        """What plugins build of the bases, if its likelihood can be compared with theirs."""
        measures = set(map(measure_of, bases))
        return [family for family in built_from(bases, size) if measure_of(family) in measures]

    def _structures(self, base: Family, size: int) -> list[Family]:
        return [base] * (size == 1) + [f for f in self._offered([base], size) if layout_for(f)]

    def _is_mixed(self, base: Family) -> bool:
        """With errors, a family that does not widen takes a quadrature for each row: too slow."""
        if not isinstance(data := self.treatment.data, Sample):
            return is_mixable(base)
        return is_mixable(data.pinned(base)[0]) and not (data.blurred and widening(base) is None)

    def _fit_singles(self, bases: Sequence[Family]) -> None:
        """Those that the best of the others shows to have no chance are spared."""
        abrupt = [base for base in bases if self._grows and rests_on_end(base)]
        is_positive = self._grows and self.treatment.floor > -math.inf
        symmetric = [base for base in bases if is_positive and is_symmetric(base)]
        first = [base for base in bases if base not in (*abrupt, *symmetric)]
        self._add([*first, *self._offered(bases, 1)])
        # What lies above twice the median, a symmetric family would mirror below 0.
        best = self._best_in_any_unit() if symmetric else None
        if best and is_explained(best) and best.member.sf(2 * best.member.ppf(0.5)) > _MIRRORED:
            self.spared |= dict.fromkeys(symmetric, rules.NEGATIVE)
        else:
            self._add(symmetric)
        # An end needs a clear lead, and so rows that end abruptly.
        best = self._best_in_any_unit() if abrupt else None
        if best and _needs_no_end(best):
            self.spared |= dict.fromkeys(abrupt, rules.FALSE_END)
        else:
            self._add(abrupt)

    def _best_in_any_unit(self) -> Entry | None:
        return next((e for e in self.verdict.ranked if not has_fixed_end(e.family)), None)

    def _fit_mixtures(self, bases: Sequence[Family]) -> None:
        # A model that owes its fit to an end must first meet the mixtures that could do without.
        singles = self.verdict.ranked
        latest = singles = [entry for entry in singles if is_regular(entry.family)] or singles
        sizes = [size for size in self._sizes if size > 1]
        for size in sizes:
            if not (offered := self._next_mixtures(bases, latest, size)):
                break
            latest = self._add(offered)
            if size == sizes[0] and singles:
                others = self._offered(self._also_worth_mixing(bases, latest, singles[0]), size)
                latest = self._add([*offered, *others])
            if not latest:
                break

    def _next_mixtures(
        self, bases: Sequence[Family], latest: Sequence[Entry], size: int
    ) -> list[Family]:
        """Those of the kinds that lead among the ``latest`` fits, and the elliptical ones.

        Many clusters can follow a plateau of sizes that do not pay. While the rows show that
        something is left, the elliptical mixture with the fewest parameters goes on across it.
        """
        if not latest:
            return self._offered(bases, size)
        past_best = size - self.verdict.ranked[0].size
        if self._grows and is_explained(latest[0]):
            return []
        elliptical = list(filter(is_elliptical, bases))
        if past_best > _PATIENCE and self._grows:
            offered = self._offered(elliptical, size) if past_best <= _PLATEAU else []
            return sorted(offered, key=lambda family: family.size)[:1]
        kinds = (kind for entry in latest for kind in kinds_of(entry.family) if kind in bases)
        leaders = list(dict.fromkeys(kinds))[: _LEADERS if past_best <= _PATIENCE else 1] or bases
        return self._offered(
            [base for base in bases if base in leaders or base in elliptical], size
        )

    def _also_worth_mixing(
        self, bases: Sequence[Family], mixtures: Sequence[Entry], single: Entry
    ) -> list[Family]:
        """A family that is poor alone may be the best as a component, once the ``mixtures`` pay.

        Short of that, their gain may pay for components with fewer parameters.
        """
        if not self._grows or self.verdict.ranked[0].size > 1:
            aside = {e.family for e, why in self.verdict.aside.items() if why == rules.REDUCES}
            return [base for base in bases if base not in aside]
        top = max((entry.height for entry in mixtures if not entry.fit.collapsed), default=math.inf)
        room = 2 * (top - single.height) - rules.CLEAR_LEAD
        return [b for b in bases if b.size == 1 and room > math.log(single.fit.n or 1)]


def _needs_no_end(best: Entry) -> bool:
    """A last count needs a smaller lead than a density's end: too small to be `unexplained`."""
    if not is_regular(best.family):
        return False
    return (is_density(best.family) and is_explained(best)) or rows_beyond(
        best.member, best.rows
    ) < _BEYOND


def is_explained(entry: Entry) -> bool:
    """Whether the fit leaves nothing that a further component or an end could gain from."""
    return not entry.fit.collapsed and entry.unexplained < _UNEXPLAINED
