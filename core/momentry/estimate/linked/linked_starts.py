"""Where the search for a regression starts: at the fit without covariates, and at partitions."""

import contextlib
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from momentry.data.samples.exact_rows import Rows
from momentry.data.samples.observed import Observed
from momentry.data.samples.sample import Sample
from momentry.errors import DataError
from momentry.estimate import effort
from momentry.estimate.engine import Estimator, Request
from momentry.estimate.general.finishing import released
from momentry.estimate.general.likelihood import Likelihood
from momentry.estimate.linked.linked_problem import LinkedProblem, linked_coordinates
from momentry.estimate.linked.linked_stage import LinkedStage
from momentry.estimate.outcome import Estimate
from momentry.estimate.search import partition_starts
from momentry.model.distribution import Distribution, plain
from momentry.model.family import Family
from momentry.model.parameters import Values
from momentry.model.regression import Regression
from momentry.numeric import newton
from momentry.numeric.ndarrays import Array
from momentry.reading.table import Table

#: Beside the few rows that a line is drawn through, all the others weigh one of these in all.
_LEAKS = (0.003, 0.03, 0.3)
#: A component takes so many steps towards the rows of its class.
_STEPS = 8


class Starts(LinkedStage):
    """A stage that also proposes states. All is in working units."""

    def __init__(
        self, problem: LinkedProblem, sample: Sample, rng: np.random.Generator, estimator: Estimator
    ) -> None:
        super().__init__(problem, sample, rng)
        self.estimator = estimator

    def _fitted(self, family: Family, sample: Sample) -> Estimate:
        """Without the covariates."""
        rows = sample.without_covariates(family)
        if isinstance(rows, Observed) and rows.needs == "logpdf" and not rows.conditions:
            rows = Rows.of_table(rows.ends.with_values(rows.ends.values[:, :1]))
        return self.estimator(family, rows, Request())

    @cached_property
    def null(self) -> Estimate:
        return self._fitted(self.family.base, self.sample)

    def without_slopes(self, member: Values) -> Array:
        return self.family.pack(self.family.without_slopes(member))

    @np.errstate(all="ignore")
    def first(self) -> Array:
        """The fit without covariates and its rivals; and for a mixture, fits to partitions."""
        members = [
            self.null.params,
            *(rival.state for rival in self.null.rivals[: effort.SHORTLIST]),
        ]
        z = self._z(np.array(list(map(self.without_slopes, members))))
        states = self.coordinates.parameters(released(self.coordinates, z))
        if self.k == 1:
            return states
        return np.concatenate([states, self.from_partitions(self._partitions())])

    def with_shapes_held(self, state: Array) -> Array:
        """Maxima with the unbounded parameters that have no slopes held: as they are, and near 0.

        A free shape can lead a climb from afar past a regular maximum, to an end on a row.
        """
        held = self.coordinates.linear & np.isin(self.family.entry_names, self.family.base.names)
        if not held.any():
            return state[None][:0]
        z = self._z(state[None]) * np.where(held, np.array([[1], [0.01]]), 1)
        found = self.ascended(z, effort.NEGLIGIBLE, effort.NEAR_STEPS, frozen=held)
        return self.coordinates.parameters(found.z[np.isfinite(found.value)])

    def from_residuals(self, state: Array) -> Array:
        """With its slopes, and the rest fitted afresh to the rows moved to the mean covariates.

        The shape that suits the values as they lie may be far from that of the residuals, and a
        search cannot come back from a limit such as a t's Gaussian one.
        """
        base, values = self.family.base, self.family.unpack(state)
        centre = plain(self.family.intercepts(values))
        with contextlib.suppress(DataError), np.errstate(all="ignore"):
            levels = self._levels(self.family, state)
            some = self.rng.permutation(len(levels))[: effort.COARSE_ROWS]
            x = Distribution(base, centre).ppf(levels[some])
            rows = Rows.of_table(Table(x[np.isfinite(x), None]))
            found = self.family.without_slopes(self.estimator(base, rows, Request()).params)
            kept = {name: values[name] for name in self.family.covariate_of}
            return self.family.pack(found | kept)[None]
        return state[None][:0]

    def _levels(self, family: Family, theta: Array) -> Array:
        """For each record, one of the levels P(X ≤ x) that it allows."""
        assert isinstance(self.sample, Observed)
        low, high = self.sample.levels(Distribution(family, plain(family.unpack(theta)))).values.T
        drawn: Array = low + (high - low) * self.rng.random(len(low))
        return np.nan_to_num(drawn).clip(1e-9, 1 - 1e-9)

    # Components that are fitted to classes

    @cached_property
    def _kinds(self) -> dict[Family, list[int]]:
        """The components that have parameters, by their family."""
        found: dict[Family, list[int]] = {}
        for c, part in enumerate(self.family.parts):
            if part.family.size:
                found.setdefault(part.family, []).append(c)
        return found

    @cached_property
    def _free(self) -> list[int]:
        return [c for members in self._kinds.values() for c in members]

    @cached_property
    def _possible(self) -> Array:
        """Which records each component can have given."""
        if not isinstance(self.sample, Observed) or self.sample.blurred:
            return np.ones((self.k, len(self.records)), dtype=bool)
        low, high = self.records.values.T[:2]
        atomic = self.family.support[0].on_atom(low)
        return np.array(
            [
                np.where(
                    low == high,
                    own.contains(low) & (own.on_atom(low) | ~atomic),
                    (high >= own.ends[0]) & (low < own.ends[1]),
                )
                for own in (part.family.support[0] for part in self.family.parts)
            ]
        )

    def _climbed(self, kind: Family, z: Array, shares: Array, steps: int) -> Array:
        """Lanes of one kind of component, each on its own shares of the records."""
        rows = self._possible[self._kinds[kind][0]]
        sample = self.sample.reweighted(self.records.frequencies * rows)
        coordinates, frequencies = (
            linked_coordinates(kind),
            (shares * self.records.frequencies)[:, rows],
        )
        frequencies *= self.count / frequencies.sum(axis=1, keepdims=True)
        return newton.ascend(
            Likelihood(coordinates, sample, frequencies).expansion,
            z + np.zeros((len(shares), 1)),
            coordinates.bounds,
            size=self.count,
            tolerance=effort.NEGLIGIBLE * self.count,
            iterations=steps,
        ).z

    @cached_property
    def _wide(self) -> dict[Family, Array]:
        """The coordinates of each kind, fitted alone to all the rows that it can have given."""
        found = {}
        for kind, (first, *_) in self._kinds.items():
            rows = self.sample.reweighted(self.records.frequencies * self._possible[first])
            try:
                member = self._fitted(kind.unlinked, rows).params
            except DataError:
                member = self.family.base.components[first].part.values(self.null.params)
            values = kind.without_slopes(member) if isinstance(kind, Regression) else member
            z = released(coordinates := linked_coordinates(kind), coordinates.of(kind.pack(values)))
            found[kind] = self._climbed(
                kind, z, np.ones((1, len(self.records))), effort.NEAR_STEPS
            )[0]
        return found

    @np.errstate(all="ignore")
    def from_partitions(self, partitions: Array) -> Array:
        """A class of only a few rows stands for the line through them, and gets a fair weight."""
        partitions = partitions * self._possible + 1e-40
        masses = partitions @ self.records.frequencies / self.count
        masses = np.maximum(
            masses, (1 - masses.sum(axis=1, keepdims=True)) / self.k + 1 / self.count
        )
        states = np.array([self.without_slopes(self._with_weights(own)) for own in masses])
        totals, uses = np.zeros(states.shape), np.zeros(states.shape[1])
        for kind, members in self._kinds.items():
            shares = partitions[:, members].reshape(-1, len(self.records))
            z = self._climbed(kind, self._wide[kind], shares, _STEPS)
            theta = linked_coordinates(kind).parameters(z).reshape(len(states), len(members), -1)
            for own, c in zip(theta.swapaxes(0, 1), members, strict=True):
                where = self.family.positions(self.family.parts[c])
                totals[:, where] += own
                uses[where] += 1
        return np.where(uses > 0, totals / uses, states)

    def _with_weights(self, masses: Array) -> Values:
        base, member = self.family.base, dict(self.null.params)
        for simplex in base.simplexes:
            names = (*simplex.free, simplex.rest)
            own = (
                np.array([[name in c.weights for c in base.components] for name in names]) @ masses
            )
            if own.all():
                member |= zip(names, float(simplex.total) * own / own.sum(), strict=True)
        return member

    # Partitions

    @cached_property
    def _linked(self) -> Array:
        """The components that have slopes of their own."""
        return np.flatnonzero(self._slopes)

    @cached_property
    def _residuals(self) -> Array:
        """Gaussian scores about one component that is fitted to all; without a cdf, the values."""
        kind = self.family.parts[self._linked[0]].family
        if "cdf" not in kind.offers:
            return self.points.x
        theta = linked_coordinates(kind).parameters(self._wide[kind])
        return np.asarray(ndtri(self._levels(kind, theta)))

    def _partitions(self) -> Array:
        """Of the values, as without covariates; of the residuals; and lines through random rows."""
        base, share = self.family.base, self.lanes // 3 + 2
        if not len(self._linked):
            return partition_starts.partitions(base, self.points, share, self.rng)
        fixed = ~np.isin(np.arange(self.k), self._free)
        if len(self._free) == 1 and not self._possible[fixed].all(axis=1).any():
            # As in zero inflation, it can only leave few or most of some rows to the others.
            shares = np.where(fixed, [[0.1 / fixed.sum()], [0.7 / fixed.sum()]], [[0.9], [0.3]])
            return np.repeat(shares[..., None], len(self.records), axis=2)
        order = np.argsort(self._residuals)
        line = Table(self._residuals[order, None], self.records.frequencies[order])
        runs = partition_starts.on_a_line(line, self.k, share, self.rng)[..., order.argsort()]
        if len(self._kinds) > 1 or len(self._linked) < self.k:
            runs = np.concatenate([runs, runs[:2, ::-1], np.full(runs[:1].shape, 1 / self.k)])
        if len(self._linked) == 1 and len(self._kinds) == 1:
            return np.asarray(runs)
        lines = [[self._line(c, 1.0) for c in range(self.k)] for _ in range(self.lanes)]
        return np.concatenate([runs, lines])

    def _line(self, c: int, chances: Array | float) -> Array:
        """A class of just enough random rows to place a component, and a trace of the others."""
        chances = chances * self._possible[c] * self.records.frequencies + 1e-100
        count = min(1 + self._slopes[c] + self.rng.integers(3), len(chances))
        shares = self.rng.choice(_LEAKS) * chances / chances.sum()
        shares[self.rng.choice(len(chances), count, False, chances / chances.sum())] = 1
        return np.asarray(shares / np.maximum(self.records.frequencies, 1))

    @np.errstate(all="ignore")
    def moves(self, state: Array) -> Array:
        """One component is drawn afresh; or two trade their rows beyond a cut in a covariate."""
        (classes,), (weights,), (logs,) = self.classes(state[None])
        if len(self._free) < 2 or not len(self._linked):
            return state[None][:0]
        misfit = (-np.fmax.reduce(logs + np.log(weights), axis=0)).argsort().argsort() + 1.0
        found = np.tile(classes, (self.lanes, 1, 1))
        for i, own in enumerate(found):
            c, d = self.rng.permutation(self._free)[:2]
            if i % 4 == 3:
                j = self.rng.integers(self.covariates.shape[1])
                x, is_factor = self.covariates[:, j], self.family.covariates[j].labels is not None
                beyond = x == self.rng.choice(x) if is_factor else x > self.rng.choice(x)
                own[[c, d]] = np.where(beyond, own[[d, c]], own[[c, d]])
                continue
            # Its rows go to the others, as far as those can hold them.
            own[c] = 0
            own /= own.sum(axis=0) + 1e-100
            if i % 4 == 2:
                scores = self._residuals
                upper = scores > np.average(scores, weights=own[d] + 1e-100)
                own[c], own[d] = own[d] * upper, own[d] * ~upper
            else:
                own[c] = self._line(c, misfit**4 if i % 4 else classes[d])
        return self.from_partitions(found)
