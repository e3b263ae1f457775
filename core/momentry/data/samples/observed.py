"""The kind of `Sample` for rows that were censored, truncated, or seen under other conditions."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from momentry.data.samples import intervals, plausibility
from momentry.data.samples.bins import Bins
from momentry.data.samples.conditions import Condition
from momentry.data.samples.linked_rows import Covariates
from momentry.data.samples.observations import Observations, merged, shares, thinned
from momentry.data.samples.sample import SHOWN_ROWS, Sample, Scorer, Scorers, has_fractions
from momentry.data.samples.spans import are_disjoint, just_below
from momentry.errors import DataError
from momentry.model.density.density import Density
from momentry.model.distribution import Distribution
from momentry.model.domains import reals
from momentry.model.family import Family
from momentry.model.support import Support
from momentry.model.transforms import Transforms
from momentry.model.views import log_between
from momentry.numeric.log_terms import log_sum_exp
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: Up to so many records are in the order of their points, and more are grouped by their kind.
_SORTED = 8192
#: So many records stand in for one cell of a coarse sample.
_RECORDS_PER_CELL = 4
#: Intervals are narrow if so many of them fit between the quartiles.
_NARROW = 6
#: Narrow intervals are sparse if they hold fewer rows than this on average.
_SPARSE = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Observed(Sample):
    """A record of ``ends`` is an interval (a, b], or with a = b an exact value.

    The columns of the ``conditions`` follow, and then, if it is ``truncated``, the interval within
    which the row could be seen. Which ends a row holds depends on the family, so until `under` has
    settled that there are no points, and the records are those that were ``given``.
    """

    has_values: ClassVar[bool] = False

    ends: Table
    #: What each point lacks of the variance of the value that it stands for.
    lacking: Array | None = None
    conditions: tuple[Condition, ...] = ()
    truncated: bool = False
    given: Observations | None = None

    @staticmethod
    def of(
        given: Observations, columns: tuple[str, ...] = (), notes: tuple[str, ...] = ()
    ) -> "Observed":
        return Observed(
            count=given.table.count,
            ends=given.table,
            conditions=given.conditions,
            truncated=given.truncated,
            given=given,
            columns=columns,
            notes=notes,
            fractional=has_fractions(given.table),
        )

    @staticmethod
    def of_ends(ends: Table, family: Family) -> "Observed":
        """Of intervals alone."""
        return Observed(count=ends.count, ends=ends)._with_points(ends, family, family.support[0])

    def with_records(self, ends: Table, family: Family) -> "Observed":
        """Other records, under the same conditions."""
        found = replace(self, count=ends.count, given=None)
        return found._with_points(ends, family, self._support(family))

    def _with_points(self, ends: Table, family: Family | None, support: Support) -> "Observed":
        x, lacking = _stand_ins(ends.values[:, 0], ends.values[:, 1], support)
        for condition, own in shares(self.conditions, ends.values[:, 2:]) if family else ():
            assert family
            x, more = condition.stand_ins(family, x, own)
            lacking = lacking + more
        key = x if len(x) <= _SORTED else intervals.kinds_of_ends(*ends.values.T[:2])
        # Each column is kept in one piece, as they are used one at a time.
        columns, counts, powers = np.ascontiguousarray(ends.values.T), ends.frequencies, ends.powers
        if (key[1:] < key[:-1]).any():
            order = np.argsort(key, kind="stable")
            columns, x, lacking = (a.take(order, axis=-1) for a in (columns, x, lacking))
            counts, powers = counts.take(order), None if powers is None else powers[order]
        ends = Table(columns.T, counts, powers=powers)
        points = ends.with_values(x[:, None])
        return replace(self, points=points, ends=ends, lacking=lacking[:, None])

    def pinned(self, family: Family) -> tuple[Family, "Observed"]:
        if self.given is None:
            return family, self
        conditions, table = [], self.given.table
        for condition, own in shares(self.conditions, table.values[:, 3:]):
            family, bound = condition.bound(family, own, table.frequencies)
            conditions.append(bound)
        given = replace(self.given, conditions=tuple(conditions))
        return family, replace(self, conditions=given.conditions, given=given)

    def under(self, family: Family) -> "Observed":
        if self.given is None:
            return self
        if (family := family.unlinked).dim != 1:
            raise DataError(
                "bins, and censored, truncated or other such observations, need a family of one "
                f"column, and {family} has {family.dim}"
            )
        ends = self.given.table.with_values(self.as_records(self.given.table.values, family))
        (found := replace(self, ends=ends)).require_possible(family)
        return found._with_points(ends, family, self._support(family))

    def require_possible(self, family: Family, whole: bool = True) -> None:
        """Refuse records that the family cannot have given. They may be less than the ``whole``."""
        for formula in {self.needs, *["logpdf"] * self._any_exact} - family.offers:
            raise DataError(
                f"these observations need a family with a {formula}, and {family} has none"
            )
        support = self._support(family)
        plausibility.require_possible(family, self.conditions, self.ends.values, support, whole)

    def _support(self, family: Family) -> Support:
        return Support.of(reals) if self.blurred else family.support[0]

    def as_records(self, rows: Array, family: Family) -> Array:
        """Rows of `Observations` as records, whose intervals hold the atoms that they should.

        If masses must be taken from the tails, an exact value becomes such an interval too.
        """
        records, support = np.delete(rows.T, 2, axis=0).T, self._support(family)
        if support.has_atoms:
            low, high, left_out = rows.T[:3]
            wide, by_tails = low < high, support.countable and "logpdf" not in family.offers
            holds_low = (wide | by_tails) & (left_out >= 0)
            records[:, 0] = np.where(holds_low, just_below(low, support), low)
            records[:, 1] = np.where(wide & (left_out > 0), just_below(high, support), high)
            if self.truncated:
                records[:, -2] = just_below(records[:, -2], support)
        return records

    # The likelihood

    @property
    def dim(self) -> int:
        return 1

    @property
    def is_survey(self) -> bool:
        return self.ends.powers is not None

    @property
    def records(self) -> Table:
        return self.ends

    @cached_property
    def _exact(self) -> Array:
        return np.asarray(self.ends.values[:, 0] == self.ends.values[:, 1])

    @cached_property
    def _any_exact(self) -> bool:
        return bool(self._exact.any())

    @property
    def blurred(self) -> bool:
        return any(condition.blurs for condition in self.conditions)

    @cached_property
    def needs(self) -> str:  # type: ignore[override]
        return "logpdf" if self._exact.all() and not self.truncated else "cdf"

    @property
    def formula(self) -> str:
        return " ".join([self.needs, *(condition.argument for condition in self.conditions)])

    @property
    def pointwise(self) -> bool:
        return self._any_exact and not self.blurred

    @cached_property
    def _narrow(self) -> bool:
        if self.conditions or self.truncated or self.points is None:
            return False
        widths = self.ends.values[:, 1] - self.ends.values[:, 0]
        if not np.isfinite(widths).all():
            return False
        some = slice(None, None, 1 + len(widths) // _SORTED)
        quantile = partial(np.quantile, weights=self.ends.frequencies[some], method="inverted_cdf")
        low, high = quantile(self.points.x[some], [0.25, 0.75])
        return bool(_NARROW * quantile(widths[some], 0.9) < high - low)

    @cached_property
    def _isolated(self) -> bool:
        """Whether closed intervals mostly lie many widths apart, as values on a coarser grid."""
        low, high = self.ends.values[np.isfinite(self.ends.values[:, :2]).all(axis=1), :2].T
        if self.blurred or not len(gaps := np.diff(np.unique(low + high)) / 2):
            return False
        return bool(np.median(gaps) > _NARROW * np.median(high - low))

    @property
    def sharp(self) -> bool:
        if self.pointwise or (self.ends.count < _SPARSE * len(self.ends) and self._narrow):
            return True
        return self._isolated

    @property
    def rigid(self) -> bool:
        return any(condition.power is None for condition in self.conditions)

    @property
    def blur(self) -> Array | float:
        return 0.0 if self.lacking is None else self.lacking

    def scorer(self, density: Density, columns: Array, records: Array) -> Scorer:
        def plain(density: Density) -> Scorer:
            return Scorer(intervals.log_likelihoods(density.family, self.conditions, records))

        scorers: Scorers = plain
        for condition, own in shares(self.conditions, records[..., 2:]):
            scorers = condition.scorers(scorers, own, self.formula)
        return scorers(density)

    def member_in(self, member: Distribution, records: Array) -> Distribution:
        """With the values that any covariates give it in each of these records."""
        for condition, own in shares(self.conditions, records[..., 2:]):
            member = condition.member(member, own)
        return member

    @property
    def covariates(self) -> Covariates | None:
        """They are the last of the conditions."""
        return next((own for own in self.conditions if isinstance(own, Covariates)), None)

    def covariates_in(self, records: Array) -> Array:
        return records[..., self._covariate_columns]

    @property
    def _covariate_columns(self) -> slice:
        stop = 2 + sum(condition.width for condition in self.conditions)
        return slice(stop - (self.covariates.width if self.covariates else 0), stop)

    def with_covariates(self, covariates: Covariates) -> "Observed":
        return replace(self, conditions=(*self.conditions[:-1], covariates))

    def without_covariates(self, family: Family) -> Sample:
        ends = Table(np.delete(self.ends.values, self._covariate_columns, 1), self.ends.frequencies)
        return replace(self, conditions=self.conditions[:-1]).with_records(merged(ends)[0], family)

    def _windows(self, records: Array) -> Array:
        """The records of the intervals within which these could be seen."""
        return np.concatenate([records[..., -2:], records[..., 2:-2]], axis=-1)

    @cached_property
    def divisor(self) -> "tuple[Sample, Array | None] | None":
        if not self.truncated:
            return None
        ends, places = merged(Table(self._windows(self.ends.values), self.ends.frequencies))
        return Observed(count=self.count, ends=ends, conditions=self.conditions), places

    def with_density(self, family: Family) -> Array:
        exact, support = self._exact, family.support[0]
        if self.blurred or not support.has_atoms:
            return np.array([self.ends.frequencies @ exact])
        own = (c.part.family.support[0].on_atom(self.ends.values[:, 0]) for c in family.components)
        return np.array([self.ends.frequencies @ (exact & ~np.any(list(own), axis=0))])

    def log_tails(self, member: Distribution, x: Array, rows: Array) -> tuple[Array, Array]:
        """At points of shape (..., rows), for these records as they would be if not truncated."""
        terms = []
        with np.errstate(all="ignore"):
            member = self.member_in(member, rows)
            for component in member.family.components:
                part, weight = component.part, component.weight(member.params)
                view = intervals.view_of(part.family, self.conditions, rows)
                tails = view.log_tails(x, part.values(member.params))
                terms += [np.log(weight) + tail for tail in tails]
            both = np.array(np.broadcast_arrays(x, *terms)[1:])
            below, above = log_sum_exp(both.reshape(-1, 2, *both.shape[1:]))
        return below, above

    def cumulative(self, member: Distribution, x: Array, rows: Array | None = None) -> Array:
        """Given that the row was seen. By default it is any one, for records that are alike."""
        rows = self.ends.values[:1] if rows is None else rows
        x = x + np.zeros(rows.shape[:-1])
        if not self.truncated:
            return np.asarray(np.exp(self.log_tails(member, x, rows)[0]))
        low, high = rows[..., -2], rows[..., -1]
        first, here, last = (
            self.log_tails(member, y, rows) for y in (low, x.clip(low, high), high)
        )
        with np.errstate(all="ignore"):
            return np.asarray(np.exp(log_between(first, here) - log_between(first, last)))

    def some_rows(self, most: int) -> Array:
        """The records' positions, each as often as it was seen; or a random part of so many."""
        totals = np.cumsum(self.ends.respondents)
        count = min(round(totals[-1]), 2**62)
        # With one seed for all data, the same chance error would enter every test.
        rng = np.random.default_rng(zlib.crc32(self.ends.values[:100].tobytes()))
        drawn = rng.choice(count, min(most, count), replace=False)
        return np.asarray(totals[:-1].searchsorted(np.sort(drawn) + 0.5))

    def levels(self, member: Distribution, truncated: bool = True) -> Table:
        """The range of P(X ≤ x) that each record allows; within its window, if ``truncated``.

        An atom, or a cell that a value was rounded to, gives one level at random from its range.
        """
        rows = self.ends.values
        low, high = rows[:, 0], rows[:, 1]
        if (support := member.family.support[0]).has_atoms and not self.blurred:
            low = np.where(low == high, just_below(low, support), low)
        grouped = np.isfinite(high - low) & bool(self.given and self.given.grouped)
        seen = self if truncated else replace(self, truncated=False)
        low, high = (seen.cumulative(member, end, rows) for end in (low, high))
        drawn = low + (high - low) * np.random.default_rng(0).random(len(rows))
        return Table(np.where(self._exact | grouped, drawn, [low, high]).T, self.ends.frequencies)

    # Other samples that stand for this one

    def _taking(self, rows: Array, frequencies: Array) -> "Observed":
        assert self.points and self.lacking is not None
        points, ends = (Table(t.values[rows], frequencies) for t in (self.points, self.ends))
        return replace(
            self,
            count=points.count,
            points=points,
            ends=ends,
            lacking=self.lacking[rows],
            given=None,
        )

    def in_units(self, origin: Array, unit: Array, weight: float) -> "Observed":
        assert self.points and self.lacking is not None
        powers = [c.power or 0 for c in self.conditions for _ in range(c.width)]
        window = [1] * 2 * self.truncated
        shifts = origin * np.array([1, 1, *[0] * len(powers), *window])
        if weight == 1 and (origin == 0).all() and (unit == 1).all():
            return replace(self, given=None)
        scaled = self.ends.per(weight)
        ends = self.ends.values - shifts
        ends /= unit ** np.array([1, 1, *powers, *window])
        return replace(
            self,
            count=self.ends.count / weight,
            points=scaled.with_values((self.points.values - origin) / unit),
            ends=scaled.with_values(ends),
            lacking=self.lacking / unit / unit,
            given=None,
        )

    def transformed(self, transforms: Transforms) -> "tuple[Observed, float] | None":
        (transform,), inner = transforms, [c.of_underlying() for c in self.conditions]
        if transform is None or None in inner:
            return None
        values = self.ends.values.copy(order="K")
        with np.errstate(divide="ignore"):
            for pair in [slice(2), slice(-2, None)][: 1 + self.truncated]:
                both = transform.backward(values[:, pair])
                values[:, pair] = both if transform.increasing else both[:, ::-1]
        exact, counts = self._exact, self.ends.frequencies
        volume = float(transform.log_slope(self.ends.values[exact, 0]) @ counts[exact])
        found = replace(self, conditions=tuple(filter(None, inner)), given=None)
        return found._with_points(
            self.ends.with_values(values), None, Support.of((transform.least, np.inf))
        ), volume

    def reweighted(self, frequencies: Array) -> "Observed":
        return self._taking(frequencies > 0, frequencies[frequencies > 0])

    def effective(self, weighting_effect: float) -> "Observed":
        """What was ``given`` stays, as the pattern for samples that are drawn like this one."""
        return replace(super().effective(weighting_effect), given=self.given)

    def coarsened(self, cells: int, family: Family) -> "Observed":
        assert self.points
        size, support = _RECORDS_PER_CELL * cells, family.support[0]
        if len(self.ends) <= size:
            return self
        if support.has_atoms or (tables := self._single_ends) is None:
            return self._taking(*thinned(self.ends, self.points.x, size))
        ends = intervals.coarse_records(tables, cells)
        return replace(self, given=None)._with_points(ends, None, support)

    @cached_property
    def _single_ends(self) -> dict[int, Table] | None:
        """For many records, if one number and its kind make each: a histogram for each kind."""
        plain = not (self.conditions or self.truncated) and len(self.ends) > _SORTED
        return intervals.single_ends(self.ends) if plain else None

    def as_values(self) -> Table | None:
        return self.points.distinct() if self.points and self._narrow else None

    def smoothed(self, cells: int, family: Family) -> "Observed":
        return self.coarsened(cells, family)

    # Checks and pictures

    def require_enough(self, family: Family, needed: int, rank: int) -> None:
        binned = self.given is not None and self.given.bins is not None and not self._any_exact
        if binned and len(self.ends) <= rank:
            raise DataError(
                f"too few occupied bins: {family} needs at least {rank + 1}, and the data have "
                f"{len(self.ends)}"
            )

    def disjoint_ends(self, family: Family) -> Table | None:
        values, support = self.ends.values, family.support[0]
        if self.conditions or (values[:, 2:] != values[0, 2:]).any():
            return None
        low, high = values[:, 0], values[:, 1]
        if (high == np.inf).sum() > 1 and np.ptp(low[high == np.inf]) > 0:
            return None
        ends = self.ends.with_values(values[:, :2]).distinct()
        low, high = ends.values.T
        if support.countable:
            low = np.where(low == high, just_below(low, support), low)
        tops = np.floor(high) if support.is_whole else high
        return ends if are_disjoint(low, tops) else None

    def shown(self) -> Bins | Observations | None:
        return self.given and (self.given.bins or self.given.thinned(SHOWN_ROWS))


def _stand_ins(low: Array, high: Array, support: Support) -> tuple[Array, Array]:
    """The middle of each interval, and the variance about it. An open one is given a width."""
    if np.isfinite(support.ends).any():
        low, high = (np.clip(end, *support.ends) for end in (low, high))
    widths = high - low
    if not (open_ended := np.isinf(widths)).any():
        return low / 2 + high / 2, widths**2 / 12
    some = slice(None, None, 1 + len(low) // _SORTED)
    finite = np.unique([low[some], high[some]])
    finite = finite[np.isfinite(finite)]
    span = float(finite[-1] - finite[0]) if len(finite) else 0.0
    usual = span * max(np.std(finite / span), 2 / len(finite)) if span else abs(finite).sum() or 1
    widths = np.where(open_ended, usual, widths)
    x, below = low + widths / 2, np.flatnonzero(low == -np.inf)
    x[below] = np.where(np.isinf(high[below]), 0, high[below] - usual / 2)
    return x, widths**2 / 12
