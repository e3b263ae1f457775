"""One family and many samples, each in working units of its own."""

from dataclasses import replace

import numpy as np

from momentry.data.samples.many_samples import Samples
from momentry.data.samples.sample import Sample
from momentry.estimate import policy
from momentry.estimate.batched.stacked import RaggedLikelihood
from momentry.estimate.general.problem import Problem
from momentry.estimate.units import Frame
from momentry.model.coordinates import coordinates_of
from momentry.model.family import Family
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array
from momentry.reading.ragged import Ragged

#: A step this short in every coordinate leaves an error of about its square, and changes the
#: standard errors by about its length.
_SHORT_STEP = 2e-3
#: Newton's method starts with this damping, takes at most so many steps, and gives up a lane that
#: gains less than this in several.
_DAMPING, _ITERATIONS, _CREEP = 1e-4, 60, 1e-7


class Batch:
    """What a `Problem` is for one sample. ``samples`` are in working units."""

    def __init__(self, family: Family, data: Samples) -> None:
        self.family, self.k, self.coordinates = (
            family,
            len(family.components),
            coordinates_of(family),
        )
        mean, sd = data.spread
        self.frame = Frame.unchanged(family, len(data))
        if not data.kind.rigid:
            self.frame = Frame.around(family, mean[:, None], sd[:, None])
        origin, unit = self.frame.origin[:, 0], self.frame.unit[:, 0]
        self.mean, self.sd = (mean - origin) / unit, sd / unit
        least = data.points.reduced(np.minimum, data.points.frequencies)
        usual = data.counts / data.points.lengths / policy.MOST_MEAN_FREQUENCY
        #: For each group, the frequency that the search takes for one row.
        self.weight = np.minimum(1, np.maximum(least, usual))
        self.samples = data.in_units(origin, unit) if origin.any() or (unit != 1).any() else data
        if (self.weight != 1).any():
            self.samples = self.samples.changed(self._per_row)
        self.likelihood = self.likelihood_with(stretch=1)

    def __len__(self) -> int:
        return len(self.samples)

    def _per_row(self, tables: Ragged) -> Ragged:
        return replace(tables, frequencies=tables.frequencies / tables.each(self.weight))

    def likelihood_with(self, stretch: float) -> RaggedLikelihood:
        own = self.samples
        return RaggedLikelihood(self.coordinates, own.kind, own.records, own.divisor, stretch)

    def ascended(
        self,
        likelihood: RaggedLikelihood,
        z: Array,
        groups: Array,
        tolerance: float,
        steps: int = 0,
    ) -> newton.Ascent:
        """Newton's method from each start, on its group; to the end, unless ``steps`` are given."""

        def objective(points: Array, lanes: Array) -> newton.Expansion:
            found = likelihood.expansion(points, groups[lanes])
            if not self.samples.signed:
                return found
            # Squared scores say nothing where records cancel, so curvatures size the steps.
            return found._replace(metric=np.abs(found.hessian) * np.eye(z.shape[1]))

        return newton.ascend(
            objective,
            z,
            self.coordinates.bounds,
            size=float(np.median(self.samples.counts)),
            tolerance=tolerance,
            iterations=steps or _ITERATIONS,
            damping=_DAMPING,
            creep=max(tolerance / 10, _CREEP),
            short=_SHORT_STEP,
        )


class Lane(Problem):
    """One group of a batch, with as much of a problem as inference on a maximum takes."""

    def __init__(self, batch: Batch, group: int) -> None:
        self.family, self.k, self.coordinates = batch.family, batch.k, batch.coordinates
        self.frame = batch.frame.taking(group)
        self.sample = Sample(count=float(batch.samples.counts[group]))
