"""The default intervals of a fit in one column, which invert the test of the likelihood ratio.

The χ² law of that ratio holds only in the limit. Where the likelihood is regular it is corrected by
r*. At an edge, a corner or a boundary, and where components overlap, the ratio is simulated.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import compress

import numpy as np

from momentry.data.samples.sample import Sample
from momentry.estimate import effort
from momentry.estimate.calibration.adjusted_root import AdjustedRoot, Covariances
from momentry.estimate.calibration.simulated_ratio import MOST_ROWS, simulated_falls
from momentry.estimate.general.general_surface import GeneralSurface
from momentry.estimate.general.problem import Problem
from momentry.estimate.general.stage import CHEAP_NEWTON_PARAMETERS
from momentry.estimate.inference import derived, profile
from momentry.estimate.inference.design import Design
from momentry.estimate.inference.held import Cutoff, Ends, fall_at
from momentry.model.coordinates import coordinates_of
from momentry.model.distribution import Distribution
from momentry.model.entries import as_numbers, number_names
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.numeric.ndarrays import Array

#: Wald's intervals hold from so many rows on, if no logarithm or logit has an error past this.
_WALD_ROWS, _WALD_ERROR = 1000, 0.1
#: In a mixture, r* is trusted while it differs from r by no more than this.
_SMALL_SHIFT = 0.3
#: Samples are drawn at this many times the fall of the χ² law, about where a calibrated end lies.
_FURTHER = 1.5


def needs_calibration(family: Family, rows: Sample, params: Values, stderr: Values) -> bool:
    """Whether Wald's intervals are in doubt for this maximum, and better ones are within reach."""
    if family.dim > 1 or family.ties or family.takes_labels:
        return False
    if not 0 < family.size <= CHEAP_NEWTON_PARAMETERS:
        return False
    coordinates = coordinates_of(family)
    if (
        coordinates.whole.any()
        or not {"cdf", rows.needs} <= family.offers
        or rows.fractional
        or rows.offset is not None
        or family.size**2 * len(rows.records) > effort.FOLLOWED_WORK
    ):
        return False
    with np.errstate(all="ignore"):
        errors = family.pack(stderr) / np.abs(coordinates.slopes(family.pack(params)[None])[0][0])
    is_sharp = np.where(coordinates.linear, np.isfinite(errors), errors < _WALD_ERROR).all()
    return not (is_sharp and (rows.count or 0) >= _WALD_ROWS)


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
        self._design, self._member = design, Distribution(family, dict(params))
        with np.errstate(all="ignore"):
            self._surface = surface = GeneralSurface(Problem(family, rows), params, free_edges=True)
            self._rivals = np.reshape(
                list(map(surface.problem.position, rivals)), (-1, family.size)
            )
        lost = np.isnan(as_numbers(family, stderr))
        lost[: family.size] &= ~surface.corners
        self._at_limits = list(compress(number_names(family), lost))
        self._is_mixture = len(family.components) > 1

    @cached_property
    def _covariances(self) -> Covariances | None:
        """None where the likelihood is not smooth about a maximum inside the domain."""
        surface = self._surface
        return None if self._at_limits or surface.corners.any() else Covariances(surface)

    def intervals(self, level: float) -> profile.Intervals:
        """For all of the fit's numbers."""
        names = number_names(self._surface.family)
        wanted = profile.movable(self._surface, names)
        find = partial(profile.ends_of, self._surface, wanted, rivals=self._rivals)
        stretches = np.ones(len(names))
        if design := self._design:
            stretches = design.stretches(self._surface.family, level) / design.weighting_effect
        return profile.named(
            self._surface, names, wanted, self._ends(find, stretches[wanted], level)
        )

    def of_functions(self, quantities: Sequence[derived.Quantity], level: float) -> Array:
        """Of shape (quantities, 2)."""
        region = derived.by_likelihood(self._surface, self._at_limits, level, self._rivals)
        stretches = np.ones(len(quantities))
        if design := self._design:
            stretches = derived.stretches(design, quantities, self._member, level)
            stretches /= design.weighting_effect
        ends = self._ends(partial(derived.ends_of, region, quantities), stretches, level)
        return ends.values.reshape(-1, 2)

    @np.errstate(all="ignore")
    def _ends(self, find: Callable[[Cutoff], Ends], stretches: Array, level: float) -> Ends:
        """Each quantity's falls are ``stretches`` times those of a plain sample."""
        surface, fall, stretches = self._surface, fall_at(level), stretches.repeat(2)
        heights = surface.expansion(np.vstack([surface.z, self._rivals])).value
        if self._covariances and not (heights[1:] > heights[0] - 2 * fall).any():
            found = find(cutoff := AdjustedRoot(self._covariances, fall * stretches))
            if (np.abs(cutoff.shifts) < (_SMALL_SHIFT if self._is_mixture else np.inf)).all():
                return found
        if surface.problem.data.needs in surface.family.derived_formulas:
            # A density that comes from an inversion is too slow for a thousand further fits.
            return find(Cutoff(fall * stretches))
        # Smaller samples stand in for the data. At an edge or a boundary the law of the ratio does
        # not change with their size, if the members lie further out in step. Elsewhere its excess
        # over the χ² law falls as 1/n.
        size = max(surface.count / MOST_ROWS, 1)
        lasting = bool(self._at_limits) or surface.walls.any()
        far = find(Cutoff(_FURTHER * fall * stretches * (size if lasting else 1)))
        falls, known = np.full(len(stretches), fall), np.isfinite(far.z.sum(1) + far.normals.sum(1))
        if (known := known & far.normals.any(axis=1)).any():
            excess = simulated_falls(surface, far.z[known], far.normals[known], level) - fall
            # A lower cutoff would shorten only intervals that reach a boundary, and miss more.
            falls[known] += np.fmax(excess, 0) / (1 if lasting else size)
        return find(Cutoff(falls * stretches))
