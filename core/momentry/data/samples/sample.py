"""The data as the estimator sees them, however they were observed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from momentry.algebra.indices import Index
from momentry.data.samples.bins import Bins
from momentry.data.samples.observations import Observations
from momentry.data.summaries.centred_moments import Moments, positions
from momentry.data.summaries.histogram import Histogram
from momentry.data.summaries.power_sums import monomials
from momentry.errors import DataError
from momentry.model.density.density import Density
from momentry.model.distribution import Distribution
from momentry.model.family import Family
from momentry.model.numeric_formulas import Derivatives
from momentry.model.parameters import Values
from momentry.model.transforms import Transforms
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

if TYPE_CHECKING:
    from momentry.data.samples.linked_rows import Covariates

_BLOCK = 1 << 14
#: Less the variance that errors have added, data keep at least this share of their own.
LEAST_VARIANCE = 0.05

#: The most rows, or twice the most cells, that plots and saved files keep.
SHOWN_ROWS = 2000
#: What a fit keeps of the data.
Shown = Table | Bins | Observations


class Scorer(NamedTuple):
    """The log-likelihood of each record under some leaves, as a function of their parameters.

    ``logs`` gives the shape (..., leaves, records), and takes jets. With ``places``, its last axis
    holds distinct values instead, and ``places`` says which of them each leaf has in each record.
    """

    logs: Callable[[Values], Array]
    places: Array | None = None
    #: In closed form, if the family has them.
    derivatives: Callable[[Values], Derivatives | None] = lambda values: None


Scorers = Callable[[Density], Scorer]


@dataclass(frozen=True, eq=False, kw_only=True)
class Sample:
    """This base class holds moments alone. A kind with a likelihood adds `records` and a `scorer`.

    ``points`` has one weighted point for each record, which stands for it in starts and moments.
    Points and moments are of the data less ``offset``. ``count`` is None where it is not known.
    """

    #: What a family must offer to give this kind a likelihood.
    needs: ClassVar[str | None] = None
    #: Whether the values themselves were seen, so that their moments are the data's.
    has_values: ClassVar[bool] = True

    count: float | None
    points: Table | None = None
    moments: Moments | None = None
    #: False where the points are only a summary of more rows.
    exact: bool = True
    offset: Array | None = None
    marginals: tuple[Histogram, ...] = ()
    columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    #: Whether some frequency that was given is not a whole number.
    fractional: bool = False
    #: Σ log(width) over cells that stand for densities. A log-likelihood is reported less this.
    log_widths: float = 0.0

    @property
    def incomplete(self) -> bool:
        """Whether some rows may have missing cells."""
        return False

    @property
    def is_survey(self) -> bool:
        """Whether the frequencies are a survey's weights. The `records` then have their powers."""
        return self.points is not None and self.points.powers is not None

    @property
    def dim(self) -> int:
        held = self.moments if self.points is None else self.points
        return held.dim if held else 0

    @property
    def covariates(self) -> "Covariates | None":
        return None

    # The likelihood

    @property
    def records(self) -> Table:
        """What was observed, with its frequencies: the terms of the likelihood."""
        raise DataError("this needs the data or their histogram, and not moments alone")

    @property
    def blur(self) -> Array | float:
        """The variance of each record's value about its point."""
        return 0.0

    @property
    def formula(self) -> str:
        """Names the function that gives the likelihood, among a leaf's others."""
        return str(self.needs)

    @property
    def pointwise(self) -> bool:
        """Whether some term is a density at a point, which feels corners and can be unbounded."""
        return self.has_values

    @property
    def sharp(self) -> bool:
        """Whether a component can gain much by narrowing onto one or two rows."""
        return self.pointwise

    @property
    def blurred(self) -> bool:
        """Whether an error spreads each value over the whole line, an atom's too."""
        return False

    @property
    def divisor(self) -> "tuple[Sample, Array | None] | None":
        """For truncated rows, what the likelihood is divided by, and each record's place in it."""
        return None

    def scorer(self, density: Density, columns: Array, records: Array) -> Scorer:
        """For the leaves of one density, each on one row of ``columns``."""
        raise NotImplementedError

    def with_density(self, family: Family) -> Array:
        """For each column, the count of values whose likelihood is a density, and so has units."""
        return np.zeros(self.dim)

    def cumulative(self, member: Distribution, x: Array) -> Array:
        """The chance that a row is at most x."""
        return member.family.cdf(x, member.params)

    # Other samples that stand for this one

    @property
    def rigid(self) -> bool:
        """Whether the sample must stay in its own units."""
        return False

    def in_units(self, origin: Array, unit: Array, weight: float) -> Self:
        """Of (x − origin)/unit, with frequencies divided by ``weight``."""
        return self

    def transformed(self, transforms: Transforms) -> "tuple[Sample, float] | None":
        """Of log X or 1/X, with what that takes from a log-likelihood; None if it is not known."""
        return None

    def absolute(self) -> Self:
        """With the offset added back, to the nearest float64."""
        return self

    def reweighted(self, frequencies: Array) -> Self:
        """With these frequencies for its records; those of 0 are left out."""
        raise NotImplementedError

    def effective(self, weighting_effect: float) -> Self:
        """With a survey's weights as the frequencies of a plain sample that tells about as much."""
        found = self.reweighted(self.records.frequencies / weighting_effect)
        return replace(found, fractional=False)

    def coarsened(self, cells: int, family: Family) -> Self:
        """With fewer records, at some loss of accuracy; the sample itself if it has few."""
        return self

    def smoothed(self, cells: int, family: Family) -> "Sample":
        """Coarsened so that the likelihood is smooth even in a corner or an edge of the density."""
        return self

    def as_values(self) -> Table | None:
        """Exact values with nearly the same likelihood, if the records are narrow intervals."""
        return None

    def finer(self) -> Self | None:
        """All the rows, if the points are a summary of rows in memory."""
        return None

    def reread(self, total: Callable[[Table], float]) -> float | None:
        """A sum over all the rows, if they can be read again in this process."""
        return None

    def detached(self) -> Self:
        """Without any hold on the caller's data."""
        return self

    def with_covariates(self, covariates: "Covariates") -> Self:
        """With this in place of its own `covariates`, for the same columns."""
        raise NotImplementedError

    def without_covariates(self, family: Family) -> "Sample":
        """The rows' values alone, as this family reads them, with their weights as frequencies."""
        return self

    def covariates_in(self, records: Array) -> Array:
        """Their columns among those of some records."""
        return records[..., :0]

    def project(self, axes: slice) -> "Sample":
        """Some of the columns."""
        return replace(self, moments=self.moments and self.moments.project(axes), notes=())

    # Checks and pictures

    def pinned(self, family: Family) -> "tuple[Family, Sample]":
        """The family without the parameters that the rows give, and the sample for it."""
        return family, self

    def under(self, family: Family) -> Self:
        """As this family reads it, or a `DataError` if the family cannot have given these data."""
        return self

    def require_enough(self, family: Family, needed: int, rank: int) -> None:
        """Raise a `DataError` unless there are ``needed`` distinct values for ``rank`` unknowns."""

    def disjoint_ends(self, family: Family) -> Table | None:
        """The records as intervals (a, b] in order, with a = b for an exact value.

        None unless they are disjoint, and all rows have one distribution.
        """
        return None

    def shown(self) -> Shown | None:
        """A summary of bounded size, for plots and saved files."""
        return None

    # Moments

    @property
    def order(self) -> int | None:
        """The highest order of the moments that are known; None if all are."""
        return self.moments.order if self.moments and self.points is None else None

    @cached_property
    def _centre_and_spread(self) -> tuple[Array, Array]:
        if self.points is not None and not (self.moments and self.moments.order > 1):
            return _mean_and_deviation(self.points, self.blur)
        assert self.moments
        low = self.moments
        if low.order < 2:
            return low.mean, np.zeros(self.dim)
        squares = [tuple(row) for row in (2 * np.eye(self.dim, dtype=int)).tolist()]
        means = low.about(low.mean, low.scale)
        variances = means[[positions(self.dim, low.order)[index] for index in squares]]
        variances = variances - means[1 : self.dim + 1] ** 2
        return low.mean, low.scale * np.sign(variances) * np.sqrt(np.abs(variances))

    @property
    def mean(self) -> Array:
        return self._centre_and_spread[0]

    @property
    def sd(self) -> Array:
        """0 where it is unknown; negative where published moments give a negative variance."""
        return self._centre_and_spread[1]

    def means(self, indices: tuple[Index, ...], centre: Array, scale: Array) -> Array:
        """The means of ((x − centre)/scale)^α."""
        if self.moments and max(map(sum, indices), default=0) <= self.moments.order:
            where = positions(self.dim, self.moments.order)
            return self.moments.about(centre, scale)[[where[index] for index in indices]]
        assert self.points
        sums = (
            block.frequencies @ monomials((block.values - centre) / scale, indices)
            for block in self.points.blocks(_BLOCK)
        )
        return np.asarray(sum(sums) / self.points.count)


def has_fractions(table: Table) -> bool:
    """Whether some frequency is not a whole number."""
    return table.weights is not None and bool(is_fraction(table.weights).any())


def is_fraction(weights: Array) -> Array:
    return np.asarray(np.abs(weights - np.rint(weights)) > 1e-9 * weights)


def _mean_and_deviation(points: Table, blur: Array | float) -> tuple[Array, Array]:
    """From differences with one row, which are 0 in a constant column, scaled against overflow."""
    shares, first = points.frequencies / points.count, points.values[len(points) // 2]
    with np.errstate(over="ignore"):
        gaps = points.values - first
    reach = np.maximum(gaps.max(axis=0), -gaps.min(axis=0))
    if not np.isfinite(reach).all():
        raise DataError("the values are too large for their moments to be held in float64")
    reach[reach == 0] = 1
    gaps /= reach
    gaps -= (shift := shares @ gaps)
    variance = shares @ np.square(gaps, out=gaps)
    if not isinstance(blur, float):
        variance = np.maximum(variance + shares @ blur / reach / reach, LEAST_VARIANCE * variance)
    return first + reach * shift, reach * np.sqrt(variance)
