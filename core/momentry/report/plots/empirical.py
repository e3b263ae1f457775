"""The distribution that one column of data suggests by itself, and each row's place in it.

A level is held as the log odds of the share below, which keeps its digits in both tails.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import log_expit

from momentry.data.samples.bins import Bins
from momentry.data.samples.observations import Observations
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Shown
from momentry.data.summaries.turnbull import turnbull
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.views import log_between
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

if TYPE_CHECKING:
    from momentry.report.result import Fit

#: A mass under this share of the lightest row's is one that Turnbull's iteration is taking to 0.
_VANISHING = 0.02
#: A summary holds its two extremes with less than this share of the weight, and no place.
_WEIGHTLESS = 1e-14


class Curve(NamedTuple):
    """Values, each with the log odds of the share below it."""

    x: Array
    odds: Array

    def finite(self) -> "Curve":
        kept = np.isfinite(self.x) & np.isfinite(self.odds)
        return Curve(self.x[kept], self.odds[kept])


class Window(NamedTuple):
    """The interval (low, high] within which truncated rows could be seen."""

    low: float = -np.inf
    high: float = np.inf

    @np.errstate(all="ignore")
    def odds(self, member: Distribution, x: Array) -> Array:
        """The level of each x among the member's values that lie in the window."""
        if self == Window():
            return np.asarray(member.logcdf(x) - member.logsf(x))
        points = np.append(self, np.clip(x, *self))
        tails = np.array([member.logcdf(points), member.logsf(points)])
        first, last, here = (tuple(own) for own in np.split(tails, [1, 2], axis=1))
        return np.asarray(log_between(first, here) - log_between(here, last))

    def quantiles(self, member: Distribution, odds: Array) -> Array:
        """The inverse of `odds`."""
        ends, shares = np.array(self), np.exp(log_expit(np.array([-odds, odds])))
        if member.cdf(self.low) > 0.5:
            return np.asarray(member.isf((member.sf(ends) @ shares).clip(0, 1)))
        return np.asarray(member.ppf((member.cdf(ends) @ shares).clip(0, 1)))

    @np.errstate(all="ignore")
    def odds_before_truncation(self, member: Distribution, odds: Array) -> Array:
        """From levels in the window, if the member is right about the shares outside it."""
        ends, shares = np.array(self), log_expit(np.array([-odds, odds]))
        below, above = (
            np.logaddexp(*(tail(ends)[:, None] + shares)) for tail in (member.logcdf, member.logsf)
        )
        return np.asarray(below - above)


@dataclass(frozen=True, eq=False, kw_only=True)
class Empirical:
    """Each of the ``masses`` lies from ``low`` to ``high``, which are equal for an exact value."""

    low: Array
    high: Array
    masses: Array
    #: What the estimate is called.
    name: str = "data"
    window: Window = Window()  # noqa: RUF009 (an immutable pair)
    #: The limits of the rows that are known only to lie above one, and below one.
    at_least: Array
    at_most: Array
    #: Truncated rows that no chain of rows under observation links to the others.
    unlinked: float = 0.0

    @property
    def values(self) -> Array:
        """The finite values, and the limits as far as rows reach beyond them."""
        found = np.concatenate([self.low, self.high, self.furthest_limits])
        return np.asarray(found[np.isfinite(found)])

    @property
    def furthest_limits(self) -> Array:
        return np.append(np.sort(self.at_least)[-1:], np.sort(self.at_most)[:1])

    @np.errstate(divide="ignore")
    def _odds(self, passed: Array | float) -> Array:
        """The levels that lie this share of the way through each mass."""
        before = np.append(0, self.masses.cumsum()[:-1])
        after = np.append(self.masses[::-1].cumsum()[-2::-1], 0)
        below, above = before + passed * self.masses, after + (1 - passed) * self.masses
        return np.asarray(np.log(below) - np.log(above))

    def positions(self, passed: Array | float = 0.5) -> Curve:
        """An exact value lies this share of the way up its step: by default at (i − ½)/n.

        The level is not known inside an interval, so that is placed at its high end.
        """
        return Curve(self.high, self._odds(np.where(self.low == self.high, passed, 1)))

    def staircase(self) -> Curve:
        """It slopes across the intervals."""
        x = np.column_stack([self.low, self.high]).ravel()
        odds = np.column_stack([self._odds(0), self._odds(1)]).ravel()
        return Curve(x[np.isfinite(x)], odds[np.isfinite(x)])


def observations_of(data: Shown | None) -> Observations | None:
    """None for exact values."""
    if isinstance(data, Bins):
        return Observations.of_bins(data)
    return data if isinstance(data, Observations) else None


def _linked(low: Array, first: Array, frequencies: Array) -> Array:
    """Marks the largest set of rows that were under observation without a break.

    Where nobody is at risk, the product-limit estimate falls to 0 and says nothing of later rows.
    """
    order = np.argsort(first, kind="stable")
    reached = np.maximum.accumulate(low[order])
    stretches = np.empty(len(low), dtype=int)
    stretches[order] = np.append(0, np.cumsum(first[order][1:] > reached[:-1]))
    return np.asarray(stretches == np.bincount(stretches, frequencies).argmax())


def empirical(data: Shown, family: Family) -> Empirical:
    """Kaplan and Meier's estimate, or Turnbull's, of which exact values are the plainest case."""
    if (given := observations_of(data)) is None:
        assert isinstance(data, Table)
        seen, none = data.frequencies > _WEIGHTLESS * data.count, np.empty(0)
        x, masses = data.x[seen], data.frequencies[seen] / data.count
        return Empirical(low=x, high=x, masses=masses, at_least=none, at_most=none)
    sample = Observed.of(given).under(family)
    (low, high), counts = sample.ends.values.T[:2], sample.ends.frequencies
    first, last = np.full((2, len(low)), [[-np.inf], [np.inf]])
    if sample.truncated and not given.truncates_nothing(family):
        first, last = sample.ends.values.T[-2:]
    wide, kept = low < high, np.ones(len(low), dtype=bool)
    is_product_limit = (~wide | (high == np.inf)).all() and (last == np.inf).all()
    if is_product_limit:
        kept = _linked(low, first, counts)
    starts, stops, masses = turnbull(*(own[kept] for own in (low, high, counts, first, last)))
    held = masses > (0 if is_product_limit else _VANISHING * counts.min() / counts.sum())
    least, greatest = family.support[0].ends
    is_limit, name = wide & (not given.grouped), "data"
    if is_limit.any() or np.ptp(np.nan_to_num(first, neginf=0)):
        name = "Kaplan–Meier" if is_product_limit else "Turnbull"
    return Empirical(
        low=starts[held],
        high=stops[held],
        masses=masses[held] / masses[held].sum(),
        name=name,
        window=Window(float(first[kept].min()), float(last[kept].max())),
        at_least=low[is_limit & (high >= greatest)],
        at_most=high[is_limit & (low <= least)],
        unlinked=float(counts[~kept].sum()),
    )


def empirical_of(fit: "Fit") -> Empirical:
    """Of a fit that has kept its data."""
    assert fit.summary is not None
    return empirical(fit.summary, fit.family)
