"""One family and many samples of one column, each in working units of its own."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from momentry.data.samples.many_samples import Samples
from momentry.estimate import effort
from momentry.estimate.batched.stacked import RaggedLikelihood
from momentry.estimate.general.corners import corners_and_edges
from momentry.estimate.general.moving_ends import movers_of
from momentry.estimate.general.rough_likelihoods import is_rough
from momentry.estimate.general.stage import CHEAP_NEWTON_PARAMETERS
from momentry.estimate.general.widths import plainly_degenerate
from momentry.estimate.units import Frame, are_extreme, row_weights
from momentry.model.coordinates import coordinates_of
from momentry.model.family import Family
from momentry.model.moments.ranks import distinguishable
from momentry.model.transforms import QUARTILE_SPAN
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged


@lru_cache(maxsize=128)
def can_be_lanes(family: Family) -> bool:
    """Whether Newton's method alone can finish, and in few parameters."""
    if family.dim > 1 or family.ties or family.takes_labels or family.has_angles:
        return False
    family = family.underlying[0] if family.underlying else family
    support = family.support[0]
    return (
        "logpdf" in family.offers
        and 0 < family.size <= CHEAP_NEWTON_PARAMETERS
        and not (support.has_atoms and support.has_density)
        and not (corners_and_edges(family)[0].any() or coordinates_of(family).whole.any())
        and not is_rough(family)
        and distinguishable(family) == family.size
    )


def batch_of(family: Family, data: Samples) -> "Batch | None":
    """Of those samples that can be lanes, for a family that `can_be_lanes`; None if none can."""
    lengths = data.points.lengths
    enough = lengths >= family.size * (len(family.components) > 1 and data.kind.has_values)
    enough &= ~are_extreme(data.spread[1])
    positions = np.flatnonzero(data.usable(family) & enough & (lengths <= effort.SEARCH_ROWS))
    if not len(positions):
        return None
    data = data.taking(positions)
    if not family.underlying:
        return Batch(family, data, positions, np.zeros(len(data)))
    base, (transform,) = family.underlying
    if transform is None or (changed := data.transformed(transform)) is None:
        return None
    volumes = data.exact.reduced(np.add, transform.log_slope(data.exact.x) * data.exact.frequencies)
    return Batch(base, changed, positions, volumes)


def quantile_places(points: Ragged, levels: Array) -> Array:
    """The positions of the points at these levels, of shape (samples, levels)."""
    places = points.running_shares.searchsorted(np.arange(len(points))[:, None] + levels)
    return np.asarray(places.clip(points.starts[:-1, None], points.starts[1:, None] - 1))


class Climbs(NamedTuple):
    """For each lane: its sample, where it has ended, and the expansion there."""

    samples: Array
    z: Array
    value: Array
    gradient: Array
    hessian: Array
    metric: Array
    converged: Array
    #: Whether it is on its way to a density on a few values, and so to no maximum.
    degenerate: Array

    def taking(self, lanes: Array) -> "Climbs":
        return Climbs(*(part[lanes] for part in self))

    def joined(self, other: "Climbs") -> "Climbs":
        return Climbs(*map(np.concatenate, zip(self, other, strict=True)))

    def highest(self) -> "Climbs":
        """The best lane of each sample that has any, in their order."""
        order = np.lexsort((-self.value, self.samples))
        return self.taking(order[np.unique(self.samples[order], return_index=True)[1]])


class Batch:
    """What a `Problem` is for one sample. For a family of log X or 1/X, it is about those.

    ``positions`` are those of the samples among all that were given, and ``volumes`` what a
    transform adds to their log-likelihoods.
    """

    def __init__(self, family: Family, data: Samples, positions: Array, volumes: Array) -> None:
        self.family, self.k = family, len(family.components)
        self.coordinates, self.positions = coordinates_of(family), positions
        mean, sd = data.spread
        if not family.has_moments:
            low, mean, high = data.points.x[quantile_places(data.points, np.arange(1, 4) / 4)].T
            sd = np.where(high > low, (high - low) / QUARTILE_SPAN, sd)
        self.frame = Frame.unchanged(family, len(data))
        if not data.kind.rigid:
            self.frame = Frame.around(family, mean[:, None], sd[:, None])
        origin, unit = self.frame.origin[:, 0], self.frame.unit[:, 0]
        self.mean, self.sd = (mean - origin) / unit, sd / unit
        self._volumes = volumes - (data.exact.counts * np.log(unit) if (unit != 1).any() else 0)
        #: For each sample, the frequency that the search takes for one row.
        self.weight = row_weights(data.points)
        self.samples = data.in_units(origin, unit) if origin.any() or (unit != 1).any() else data
        if (self.weight != 1).any():
            self.samples = self.samples.changed(self._per_row)
        self.likelihood = self.likelihood_with(stretch=1)
        self._usual_count = float(np.median(self.samples.counts))

    def __len__(self) -> int:
        return len(self.samples)

    def _per_row(self, tables: Ragged) -> Ragged:
        return replace(tables, frequencies=tables.frequencies / tables.each(self.weight))

    def likelihood_with(self, stretch: float) -> RaggedLikelihood:
        own = self.samples
        return RaggedLikelihood(self.coordinates, own.kind, own.records, own.divisor, stretch)

    def log_likelihoods(self, working: Array, samples: Array) -> Array:
        """Those of the data as they were given, from those of the working samples."""
        return np.asarray(self.weight[samples] * working + self._volumes[samples])

    def is_degenerate(self, z: Array) -> Array:
        """Marks the members with a narrow component on a few rows, in a sample of usual size."""
        return plainly_degenerate(self.coordinates, self.samples.kind, self._usual_count, z)

    def climbed(
        self,
        z: Array,
        samples: Array,
        tolerance: float,
        steps: int = 60,
        likelihood: RaggedLikelihood | None = None,
    ) -> Climbs:
        """Newton's method from each start, on its sample or on another ``likelihood`` for that."""

        def objective(points: Array, lanes: Array) -> newton.Expansion:
            found = (likelihood or self.likelihood).expansion(points, samples[lanes])
            if not self.samples.signed:
                return found
            # Squared scores say nothing where records cancel, so curvatures size the steps.
            return found._replace(metric=np.abs(found.hessian) * np.eye(z.shape[1]))

        end = newton.ascend(
            objective,
            z,
            self.coordinates.bounds,
            size=self._usual_count,
            tolerance=tolerance,
            iterations=steps,
            damping=1e-4,
            creep=tolerance,
            halt=self.is_degenerate,
            # Such a last step changes the standard errors by about its length, or by that
            # over the gap between a moving end and its row.
            short=1e-4 if movers_of(self.family).any() else 2e-3,
        )
        degenerate = self.is_degenerate(end.z)
        if not self.family.has_moments:
            # Tails too heavy for moments can pay for a single density that sharpens onto one value.
            bends = np.abs(end.expansion.hessian.diagonal(0, 1, 2)).max(axis=1, initial=0)
            degenerate |= bends > 1e4 * self.samples.counts[samples]
        return Climbs(samples, end.z, *end.expansion, end.converged, degenerate)
