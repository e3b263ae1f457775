"""The default intervals of a fit, which invert the test of the likelihood ratio.

The χ² law of that ratio holds only in the limit. Where the likelihood is regular it is corrected by
r*. At an edge, a corner or a boundary, and where components overlap, the ratio is simulated.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import compress

import numpy as np

from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.data.samples.simulation import is_on_a_line, rows_expected
from momentry.estimate import effort
from momentry.estimate.calibration.adjusted_root import AdjustedRoot, Covariances
from momentry.estimate.calibration.simulated_ratio import MOST_ROWS, can_simulate, simulated_falls
from momentry.estimate.elliptical.layout import layout_for
from momentry.estimate.fitter import surface_at
from momentry.estimate.general.corners import corners_felt
from momentry.estimate.general.stage import CHEAP_NEWTON_PARAMETERS
from momentry.estimate.inference import derived, profile
from momentry.estimate.inference.design import Design
from momentry.estimate.inference.held import (
    Cutoff,
    Ends,
    Surface,
    fall_at,
    is_on_labels,
    level_for_unseen,
)
from momentry.estimate.overlap import overlap
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution
from momentry.model.entries import as_numbers, number_domains, number_names
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.model.regression import Regression
from momentry.numeric.ndarrays import Array

#: Wald's intervals hold from so many rows on, if no logarithm or logit has an error past this.
_WALD_ROWS, _WALD_ERROR = 1000, 0.1
#: For an elliptical mixture r* costs parameters² · components · rows, and about a second at this.
_MOST_ELLIPTICAL_WORK = 4e6
#: Classes whose `overlap` is below this are as good as known.
_APART = 0.1
#: Where they are not, r* is trusted while it differs from r by no more than this.
_SMALL_SHIFT = 0.3
#: Samples are drawn at this many times the fall of the χ² law, about where a calibrated end lies.
_FURTHER = 1.5
#: A simulated fall has a noise of several percent, so an end need meet it no closer than this.
_ACCURACY = 0.01
#: Bartlett's factor for the spacing beyond an extreme row, which is exponential at any sample size.
_SPACINGS = 7 / 6


def needs_calibration(family: Family, rows: Sample, params: Values, stderr: Values) -> bool:
    """Whether Wald's intervals are in doubt for this maximum, and better ones are within reach."""
    size, layout = family.size - family.ties, layout_for(family)
    if rows.fractional or rows.offset is not None or not size:
        return False
    if isinstance(family, Regression):
        # A width's bias, in its standard errors, is about the slopes over the root of the rows.
        enough = (rows.count or 0) >= max(_WALD_ROWS, 8 * size**2)
        within_reach = (
            size * len(rows.records) <= effort.FOLLOWED_WORK / 2
            and not (rows.incomplete or coordinates_of(family).whole.any())
            and ("cdf" if isinstance(rows, Observed) else "sample") in family.base.offers
        )
        return within_reach and not (enough and _is_sharp(family, params, stderr))
    if layout:
        work = size**2 * layout.k * (len(rows.records) + rows_expected(family))
        within_reach = work <= _MOST_ELLIPTICAL_WORK
    else:
        within_reach = (
            size <= CHEAP_NEWTON_PARAMETERS
            and size**2 * len(rows.records) <= effort.FOLLOWED_WORK
            and not (family.ties or rows.incomplete or coordinates_of(family).whole.any())
            and rows.needs in family.offers
            and ("cdf" in family.offers or not is_on_a_line(family))
        )
    return within_reach and not (
        (rows.count or 0) >= _WALD_ROWS and _is_sharp(family, params, stderr)
    )


@np.errstate(all="ignore")
def _is_sharp(family: Family, params: Values, stderr: Values) -> bool:
    """Whether every number has an error, and one that is small beside its way to any end."""
    values, errors = as_numbers(family, params), as_numbers(family, stderr)
    ends = np.array([(domain.low, domain.high) for domain in number_domains(family)])
    return bool((errors * (1 / np.abs(values[:, None] - ends)).sum(axis=1) < _WALD_ERROR).all())


def _reach(ends: Ends, estimates: Array) -> None:
    """Extend them to their estimates, as a surface has its edges a little beyond the fit's."""
    ends.values[::2] = np.minimum(ends.values[::2], estimates)
    ends.values[1::2] = np.maximum(ends.values[1::2], estimates)


#: From a surface, and how far it may fall, to the ends of some intervals.
_Finder = Callable[[Surface, Cutoff], Ends]


class Confidence:
    """For a maximum that `needs_calibration`.

    Parameters
    ----------
    params, stderr
        A number with no error is an edge, or has run to an end of its domain.
    rivals
        The other maxima of the likelihood.
    design
        That of a survey, whose ``rows`` are then the `Sample.effective` ones.
    """

    def __init__(
        self,
        family: Family,
        rows: Sample,
        params: Values,
        stderr: Values,
        rivals: Sequence[Values],
        design: Design | None = None,
    ) -> None:
        self._rows = rows
        self._design, self._member = design, Distribution(family, dict(params))
        self._surface, *self._rivals = (
            surface_at(family, rows, own, free_edges=True)
            for own in (params, *rivals[: effort.SHORTLIST])
        )
        lost = np.isnan(as_numbers(family, stderr))
        lost[: family.size] &= ~corners_felt(family, rows)[0]
        self._at_limits = list(compress(number_names(family), lost))
        self._overlaps = overlap(self._member, rows) > _APART

    @cached_property
    def _covariances(self) -> Covariances | None:
        """None where the likelihood is not smooth about a maximum inside the domain."""
        surface = self._surface
        return None if self._at_limits or surface.corners.any() else Covariances(surface)

    @cached_property
    def _gaps(self) -> Array:
        """How far each rival is below the estimate."""
        top, *others = (
            own.expansion(own.z[None]).value[0] for own in (self._surface, *self._rivals)
        )
        return np.asarray(top - np.array(others))

    def intervals(self, level: float) -> profile.Intervals:
        """For all of the fit's numbers; but for its slopes, if those are too many to follow."""
        names = number_names(self._surface.family)
        chosen, family = set(names), self._surface.family
        if (
            isinstance(family, Regression)
            and len(self._rows.records) > effort.FOLLOWED_WORK / family.size**2
        ):
            chosen -= family.covariate_of.keys()
        wanted, stretches = profile.movable(self._surface, chosen), np.ones(len(names))
        if design := self._design:
            stretches = design.stretches(self._surface.family, level) / design.weighting_effect
        if is_on_labels(self._surface.family):
            unseen = fall_at(level_for_unseen(level)) / fall_at(level)
            stretches[np.isin(names, self._at_limits)] *= unseen

        def find(surface: Surface, cutoff: Cutoff) -> Ends:
            return profile.ends_of(surface, wanted, cutoff)

        ends = self._ends(find, stretches[wanted], level)
        _reach(ends, as_numbers(self._member.family, self._member.params)[wanted])
        return profile.named(self._surface, [n for n in names if n in chosen], wanted, ends)

    def of_functions(self, quantities: Sequence[derived.Quantity], level: float) -> Array:
        """Of shape (quantities, 2)."""
        stretches = np.ones(len(quantities))
        if design := self._design:
            stretches = derived.stretches(design, quantities, self._member, level)
            stretches /= design.weighting_effect

        @cache
        def region(surface: Surface) -> derived.Region:
            return derived.by_likelihood(surface, self._at_limits, level)

        def find(surface: Surface, cutoff: Cutoff) -> Ends:
            return derived.ends_of(region(surface), quantities, cutoff)

        ends = self._ends(find, stretches, level)
        _reach(ends, np.array([function(self._member) for function, _ in quantities]))
        return ends.values.reshape(-1, 2)

    def _outermost(self, find: _Finder, falls: Array) -> Ends:
        """Each end goes as far as it can from the estimate, or from a rival that is high enough."""
        accuracy = _ACCURACY if can_simulate(self._surface) else _ACCURACY / 4
        ends = find(self._surface, Cutoff(falls, accuracy))
        for rival, gap in zip(self._rivals, self._gaps, strict=True):
            if (reached := falls > gap + effort.NEGLIGIBLE).any():
                other = find(
                    rival, Cutoff(np.where(reached, falls - gap, effort.NEGLIGIBLE), accuracy)
                )
                further = reached & other.are_beyond(ends)
                for kept, found in zip(ends, other, strict=True):
                    kept[further] = found[further]
        return ends

    @np.errstate(all="ignore")
    def _ends(self, find: _Finder, stretches: Array, level: float) -> Ends:
        """Each quantity's falls are ``stretches`` times those of a plain sample."""
        surface, falls = self._surface, fall_at(level) * stretches.repeat(2)
        if surface.by_spacings:
            return self._by_spacings(find, falls)
        if self._covariances and not (self._gaps < 2 * fall_at(level)).any():
            found = find(surface, cutoff := AdjustedRoot(self._covariances, falls))
            if (np.abs(cutoff.shifts) < (_SMALL_SHIFT if self._overlaps else np.inf)).all():
                return found
        if can_simulate(surface):
            falls = falls * self._simulated(find, falls, level)
        return self._outermost(find, falls)

    def _by_spacings(self, find: _Finder, falls: Array) -> Ends:
        """Spacings lean to wide members, so an end goes on to the likelihood's, if regular."""
        ends, family = self._outermost(find, _SPACINGS * falls), self._member.family
        if (plain := surface_at(family, self._rows, self._member.params)).by_spacings:
            return ends
        other = find(plain, Cutoff(falls, _ACCURACY))
        further = other.are_beyond(ends) & np.isfinite(other.values)
        if further.any():
            # Ties at a fixed end can lift the likelihood without bound, at any order.
            top, *heights = plain.expansion(np.vstack([plain.z, other.z[further]])).value
            further[further] = plain.are_regular(other.z[further]) & np.less(heights, top)
        ends.values[further] = other.values[further]
        return ends

    def _simulated(self, find: _Finder, falls: Array, level: float) -> Array:
        """For each end, how many times the fall of the χ² law its own is.

        Smaller samples stand in for the data. At an edge or a boundary the law of the ratio does
        not change with their size, if the members lie further out in step. Elsewhere its excess
        over the χ² law falls as 1/n.
        """
        surface = self._surface
        size, factors = max(surface.count / MOST_ROWS, 1), np.ones(len(falls))
        lasting = bool(self._at_limits) or surface.walls.any()
        far = find(surface, Cutoff(_FURTHER * falls * (size if lasting else 1), 20 * _ACCURACY))
        known = np.isfinite(far.z.sum(axis=1) + far.normals.sum(axis=1)) & far.normals.any(axis=1)
        if known.any():
            found = simulated_falls(surface, far.z[known], far.normals[known], level)
            # A lower cutoff would shorten only intervals that reach a boundary, and miss more.
            factors[known] += np.fmax(found / fall_at(level) - 1, 0) / (1 if lasting else size)
        return factors
